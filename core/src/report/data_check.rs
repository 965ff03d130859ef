//! The report's account of a log: its size, what the check found, and its columns.

use super::charts::histogram;
use super::html::{escape, figures, prose, table};
use crate::data::{ColumnSummary, Finding, Summary};
use crate::text::{actions, count, number};

/// Columns beyond this many are left out of the table.
const MAX_COLUMNS: usize = 200;

pub fn section(heading: &str, log: &Summary) -> String {
    let probabilities = if log.has_probabilities { "with probabilities" } else { "without probabilities" };
    let overview = figures([
        [
            "Episodes".into(),
            number(log.episodes as f64),
            format!(
                "{} ended, {} cut off",
                number(log.terminated as f64),
                number((log.truncated + log.incomplete) as f64)
            ),
        ],
        ["Steps".into(), number(log.steps as f64), format!("{} per episode", log.lengths())],
        ["Mean return".into(), number(log.mean_episode_return), format!("from {}", count(log.files, "file"))],
        ["Actions".into(), log.action_kind.into(), probabilities.into()],
    ]);
    let item = |finding: &Finding| {
        format!(
            "<li class=\"{0}\"><b>{0}</b> <span>{1}</span></li>",
            finding.severity.as_str(),
            prose(&finding.sentence())
        )
    };
    let findings = match &log.findings[..] {
        [] => "<p>The check found nothing wrong, and made no guesses.</p>".to_owned(),
        findings => format!("<ul class=\"findings\">{}</ul>", findings.iter().map(item).collect::<String>()),
    };
    let row = |column: &ColumnSummary| [column.name.clone()].into_iter().chain(column.figures()).collect();
    let columns = log.obs.iter().take(MAX_COLUMNS).chain(&log.actions).chain([&log.reward]);
    let more = match log.obs.len().saturating_sub(MAX_COLUMNS) {
        0 => String::new(),
        more => format!(" The table leaves out {}.", count(more, "observation column")),
    };
    format!(
        "<section><h2>{}</h2>{overview}{findings}<h3>Episodes by return</h3>{}<h3>Columns, as logged</h3>{}<p class=\"quiet\">In your units, actions are {}.{more}</p></section>",
        escape(heading),
        histogram(&log.returns),
        table("columns", &["Column", "Least", "Mean", "Greatest"], columns.map(row)),
        actions(&log.action_space)
    )
}
