//! `report.html`: one file that needs no script, no network and no other file. The page shows the
//! same pieces.

pub mod brief;
mod candidates;
pub mod charts;
pub mod data_check;
mod decision;
mod explanation;
pub mod html;
pub mod learning;
pub mod online;
mod process;
pub mod response;
pub mod study;
mod svg;
mod verdict;

use html::escape;
use offbeat_data::Summary;
use offbeat_evaluate::Assessment;

use crate::run::{CandidateScore, Learned, Simulation};

/// Everything that a report can show. Parts that are absent are left out.
pub struct Report<'a> {
    pub assessment: Option<&'a Assessment>,
    pub simulation: Option<&'a Simulation>,
    pub training: Option<&'a Learned>,
    pub candidates: &'a [CandidateScore],
    /// What is doubtful about the job.
    pub warnings: &'a [String],
    /// Each log, under its heading.
    pub logs: Vec<(&'a str, &'a Summary)>,
    /// The job as TOML.
    pub settings: Option<&'a str>,
}

/// The sections of a report, each as HTML, for a page that has the report's style sheet.
pub fn sections(report: &str) -> impl Iterator<Item = &str> {
    let body = report.split_once("<main>").map_or("", |(_, body)| body);
    body.split_inclusive("</section>").filter(|part| part.ends_with("</section>"))
}

impl Report<'_> {
    pub fn to_html(&self) -> String {
        let mut body = verdict::headline(self);
        if let Some(assessment) = self.assessment.filter(|assessment| assessment.behaviour.is_some()) {
            let varies = |(_, log): &(_, &Summary)| log.reward.min != log.reward.max;
            body += &verdict::gain(assessment, self.simulation, self.logs.iter().all(varies));
        }
        if let Some(assessment @ Assessment { limits, process, back_test, .. }) = self.assessment {
            body += &decision::sections(assessment);
            body.extend((!limits.is_empty()).then(|| process::limits(assessment)));
            body.extend(back_test.as_ref().map(|found| process::back_test(process.as_ref(), found)));
        }
        if !self.candidates.is_empty() {
            body += &candidates::section(self.candidates);
        }
        body.extend(self.assessment.and_then(|found| found.explanation.as_ref()).map(explanation::section));
        body.extend(self.training.filter(|learned| learned.policy.greedy.is_none()).map(learning::section));
        for (heading, summary) in &self.logs {
            body += &data_check::section(heading, summary);
        }
        page(body, self.settings)
    }
}

/// The whole file around its sections.
fn page(mut body: String, settings: Option<&str>) -> String {
    if let Some(settings) = settings {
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
