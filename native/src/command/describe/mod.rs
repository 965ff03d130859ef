//! Results in words, for a person.

pub mod log;
mod offline;
mod online;
mod study;
pub mod verdict;

use std::path::Path;

use crate::Finished;
use offbeat_core::session::{Outcome, POLICIES, POLICY_FILE, REPORT_FILE};

/// What a run in the folder `home` found.
pub fn outcome(outcome: &Outcome, home: &Path) -> String {
    match outcome {
        Outcome::Offline(outcome) => offline::describe(outcome, home),
        Outcome::Online { train_seconds, outcome, .. } => online::describe(outcome, *train_seconds),
        Outcome::Study(outcome) => study::describe(outcome, home),
        Outcome::Trial(_) => String::new(),
    }
}

/// The same, and where its policy and its report are.
pub fn run(Finished { outcome: own, files, .. }: &Finished) -> String {
    let home = files.home().unwrap_or(Path::new(""));
    let (found, report) = (outcome(own, home), format!("Report: {}", home.join(REPORT_FILE).display()));
    if matches!(own, Outcome::Study(study) if study.best.is_none()) {
        return format!("{found}\n{report}");
    }
    let (what, name) =
        if files.policy_names().is_empty() { ("Policy", POLICY_FILE) } else { ("Policies", POLICIES) };
    format!("{}\n\n{what}: {}\n{report}\n", found.trim_end(), home.join(name).display())
}
