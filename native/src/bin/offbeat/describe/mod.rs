//! Results in words, for a person.

mod offline;
mod online;
mod study;
pub mod verdict;

use std::path::Path;

use offbeat::Finished;
use offbeat_core::session::{Outcome, POLICIES, POLICY_FILE, REPORT_FILE};

/// What a run found, and where its policy and its report are.
pub fn run(Finished { outcome, files, .. }: &Finished) -> String {
    let home = files.home().unwrap_or(Path::new(""));
    let report = format!("Report: {}", home.join(REPORT_FILE).display());
    let found = match outcome {
        Outcome::Offline(outcome) => offline::describe(outcome, home),
        Outcome::Online { train_seconds, outcome, .. } => online::describe(outcome, *train_seconds),
        Outcome::Study(outcome) if outcome.best.is_none() => {
            return format!("{}\n{report}", study::describe(outcome, home));
        }
        Outcome::Study(outcome) => study::describe(outcome, home),
        Outcome::Trial(_) => String::new(),
    };
    let (what, name) =
        if files.policy_names().is_empty() { ("Policy", POLICY_FILE) } else { ("Policies", POLICIES) };
    format!("{}\n\n{what}: {}\n{report}\n", found.trim_end(), home.join(name).display())
}
