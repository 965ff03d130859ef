//! What a log holds.

use offbeat_data::{ColumnSummary, Summary};
use offbeat_policy::text::{count, number};

use crate::command::terminal::table;

/// Observation columns beyond this many are only in the JSON.
const MAX_COLUMNS: usize = 40;

pub fn describe(log: &Summary) -> String {
    let row = |column: &ColumnSummary| [column.name.clone()].into_iter().chain(column.figures()).collect();
    let columns = log.obs.iter().take(MAX_COLUMNS).chain(&log.actions).chain([&log.reward]);
    let rows: Vec<_> = [["Column", "Least", "Mean", "Greatest"].map(String::from).to_vec()]
        .into_iter()
        .chain(columns.map(row))
        .collect();
    let more = match log.obs.len().saturating_sub(MAX_COLUMNS) {
        0 => String::new(),
        more => format!("  and {}, which the JSON lists\n", count(more, "more observation column")),
    };
    let (files, mean) = (count(log.files, "file"), number(log.mean_episode_return));
    let size = if log.has_single_decisions {
        format!("{}, in {files}\nMean reward: {mean}", count(log.steps, "single decision"))
    } else {
        format!(
            "{} and {}, in {files}\n\
             Steps per episode: {}\n\
             Endings: {} real, {} at a time limit, {} without a flag\n\
             Mean return: {mean}",
            count(log.episodes, "episode"),
            count(log.steps, "step"),
            log.lengths(),
            log.terminated,
            log.truncated,
            log.incomplete,
        )
    };
    format!(
        "{size}\nActions: {}, {}, {} probabilities\n\n{}{more}",
        log.action_kind,
        log.labels.describe(&log.action_space),
        if log.has_probabilities { "with" } else { "without usable" },
        table(&rows)
    )
}
