//! The report's account of a log: its size, what the check found, and its columns.

use offbeat_data::{ColumnSummary, Finding, Summary};
use offbeat_policy::stats::Histogram;
use offbeat_policy::text::{count, number};

use super::charts::histogram;
use super::html::{escape, figures, prose, table};

const RETURN_BINS: usize = 45;
/// Columns beyond this many are folded away.
const OPEN_COLUMNS: usize = 12;
/// Of those, this many get a histogram, and the rest a row in a table.
const DRAWN_COLUMNS: usize = 288;

pub fn section(heading: &str, log: &Summary) -> String {
    let probabilities = if log.has_probabilities { "with probabilities" } else { "without probabilities" };
    let of_episodes = [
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
    ];
    let sizes = match log.has_single_decisions {
        true => vec![
            ["Decisions".into(), number(log.steps as f64), format!("from {}", count(log.files, "file"))],
            ["Mean reward".into(), number(log.mean_episode_return), "per decision".into()],
        ],
        false => of_episodes.into(),
    };
    let overview =
        figures(sizes.into_iter().chain([["Actions".into(), log.action_kind.into(), probabilities.into()]]));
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
    let columns: Vec<_> = log.actions.iter().chain([&log.reward]).chain(&log.obs).collect();
    let charts = |columns: &[&ColumnSummary]| {
        format!(
            "<div class=\"charts\">{}</div>",
            columns.iter().map(|own| column(own, log)).collect::<String>()
        )
    };
    let (first, rest) = columns.split_at(columns.len().min(OPEN_COLUMNS));
    let mut shown = charts(first);
    if !rest.is_empty() {
        let (drawn, listed) = rest.split_at(rest.len().min(DRAWN_COLUMNS));
        let row =
            |column: &&ColumnSummary| [column.name.clone()].into_iter().chain(column.figures()).collect();
        let listed = (!listed.is_empty())
            .then(|| table("columns", &["Column", "Least", "Mean", "Greatest"], listed.iter().map(row)));
        shown += &format!(
            "<details><summary>{}</summary>{}{}</details>",
            count(rest.len(), "more column"),
            charts(drawn),
            listed.unwrap_or_default()
        );
    }
    let returns = (!log.has_single_decisions).then(|| {
        let chart = histogram(&Histogram::of(&log.returns, RETURN_BINS), "total reward (return)", "episode");
        format!("<h3>Episodes by their total reward</h3>{chart}")
    });
    format!(
        "<section><h2>{}</h2>{overview}{findings}{}<h3>Columns, as logged</h3>{shown}<p class=\"quiet\">In your units, actions are {}.</p></section>",
        escape(heading),
        returns.unwrap_or_default(),
        escape(&log.labels.describe(&log.action_space))
    )
}

fn column(column: &ColumnSummary, log: &Summary) -> String {
    let [least, mean, greatest] = column.figures();
    let chart = histogram(
        &column.histogram,
        &column.name,
        if log.has_single_decisions { "decision" } else { "step" },
    );
    let name = escape(&column.name);
    let legend = log
        .actions
        .iter()
        .position(|action| std::ptr::eq(action, column))
        .map(|index| log.labels.legend(index));
    let about = legend
        .filter(|legend| !legend.is_empty())
        .unwrap_or_else(|| format!(" {least} to {greatest}, mean {mean}"));
    format!("<figure><figcaption><b>{name}</b>{}</figcaption>{chart}</figure>", escape(&about))
}
