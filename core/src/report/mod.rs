//! `report.html`: one file that needs no script, no network and no other file.

mod charts;
mod data_check;
mod html;
mod learning;
mod verdict;

use serde::Serialize;

use crate::data::Summary;
use crate::ope::Assessment;
use crate::run::{Metrics, TrainingSummary};
use crate::stats::Interval;
use html::escape;

/// Everything that a report can show. Parts that are absent are left out.
pub struct Report<'a> {
    pub assessment: Option<&'a Assessment>,
    pub simulation: Option<&'a Simulation>,
    pub training: Option<(&'a TrainingSummary, &'a [Metrics])>,
    /// Each log, under its heading.
    pub logs: Vec<(&'a str, &'a Summary)>,
    /// The job as TOML.
    pub settings: Option<&'a str>,
}

/// What really happened when the policy was played in a simulator.
#[derive(Clone, Debug, Serialize)]
pub struct Simulation {
    pub env: String,
    pub episodes: usize,
    pub policy: Interval,
    /// Known only where the logger can be played too.
    pub behaviour: Option<Interval>,
    pub gain: Option<Interval>,
}

impl Report<'_> {
    pub fn to_html(&self) -> String {
        let mut body = verdict::headline(self);
        if let Some(assessment) = self.assessment.filter(|assessment| assessment.behaviour.is_some()) {
            body += &verdict::gain(assessment, self.simulation);
        }
        if let Some((summary, metrics)) = self.training {
            body += &learning::section(summary, metrics);
        }
        for (heading, summary) in &self.logs {
            body += &data_check::section(heading, summary);
        }
        if let Some(settings) = self.settings {
            body += &format!(
                "<section><h2>Settings</h2><p>These are also in <code>job.toml</code>. <code>offbeat train job.toml</code> repeats the run.</p><pre>{}</pre></section>",
                escape(settings)
            );
        }
        format!(
            "<!DOCTYPE html>\n<html lang=\"en\"><head><meta charset=\"utf-8\">\
             <meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\
             <meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; style-src 'unsafe-inline'\">\
             <title>Offbeat report</title><style>{}</style></head>\n<body><main>{body}\
             <footer>Made by Offbeat {}</footer></main></body></html>\n",
            include_str!("style.css"),
            env!("CARGO_PKG_VERSION")
        )
    }
}
