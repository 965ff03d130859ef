//! A verdict with the logs that it rests on.

use offbeat_data::Dataset;
use offbeat_evaluate::Assessment;

use crate::report::Report;

pub struct Judged {
    pub assessment: Assessment,
    /// Each under the heading of its data check.
    pub logs: Vec<(&'static str, Dataset)>,
}

impl Judged {
    pub fn report(&self) -> String {
        let summaries: Vec<_> = self.logs.iter().map(|(_, log)| log.summary()).collect();
        let logs = self.logs.iter().map(|own| own.0).zip(&summaries).collect();
        Report {
            assessment: Some(&self.assessment),
            simulation: None,
            training: None,
            candidates: &[],
            warnings: &[],
            logs,
            settings: None,
        }
        .to_html()
    }
}
