//! The report's account of a log: its size, what the check found, and its columns.

use offbeat_data::{ColumnSummary, Finding, Summary};
use offbeat_policy::Encoding;
use offbeat_policy::stats::{Bin, Histogram};
use offbeat_policy::text::{count, number};

use super::charts::{histogram, labelled_bars};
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
    let columns = columns(log);
    let charts = |columns: &[Column]| {
        format!(
            "<div class=\"charts\">{}</div>",
            columns.iter().map(|own| figure(own, log)).collect::<String>()
        )
    };
    let (first, rest) = columns.split_at(columns.len().min(OPEN_COLUMNS));
    let mut shown = charts(first);
    if !rest.is_empty() {
        let (drawn, listed) = rest.split_at(rest.len().min(DRAWN_COLUMNS));
        let row = |column: &Column| match column {
            Column::Numbers(own) => [own.name.clone()].into_iter().chain(own.figures()).collect(),
            Column::Labels(name, labels, _) => {
                vec![(*name).into(), String::new(), count(*labels, "label"), String::new()]
            }
        };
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

enum Column<'a> {
    Numbers(&'a ColumnSummary),
    /// Its name, the number of its labels, and how often each occurs if that is known.
    Labels(&'a str, usize, Vec<(String, usize)>),
}

fn columns(log: &Summary) -> Vec<Column<'_>> {
    let actions = log.actions.iter().enumerate().map(|(index, column)| {
        let labels = log.labels.actions.get(index).map_or(0, |own| own.labels.len());
        let counted = |bin: Bin| Some((log.labels.label(index, bin.only?)?.to_owned(), bin.count));
        let counts: Option<_> = column.histogram.bins().filter(|bin| bin.count > 0).map(counted).collect();
        if labels == 0 {
            Column::Numbers(column)
        } else {
            Column::Labels(&column.name, labels, counts.unwrap_or_default())
        }
    });
    let inputs = log.inputs.iter().map(|input| {
        let own = &log.obs[input.columns.clone()];
        let times = |flag: &ColumnSummary| (flag.mean.unwrap_or(0.0) * log.steps as f64).round() as usize;
        match &input.encoding {
            Encoding::Number { .. } => Column::Numbers(&own[0]),
            Encoding::OneHot { labels } => Column::Labels(
                &input.name,
                labels.len(),
                labels.iter().cloned().zip(own.iter().map(times)).collect(),
            ),
            Encoding::Embedding { labels, .. } => Column::Labels(&input.name, labels.len(), Vec::new()),
        }
    });
    actions.chain([Column::Numbers(&log.reward)]).chain(inputs).collect()
}

fn figure(column: &Column, log: &Summary) -> String {
    let counted = if log.has_single_decisions { "decision" } else { "step" };
    let (name, about, chart) = match column {
        Column::Numbers(own) => {
            let [least, mean, greatest] = own.figures();
            (
                &*own.name,
                format!("{least} to {greatest}, mean {mean}"),
                histogram(&own.histogram, &own.name, counted),
            )
        }
        Column::Labels(name, labels, counts) if counts.is_empty() => {
            (*name, count(*labels, "label"), String::new())
        }
        Column::Labels(name, labels, counts) => {
            (*name, count(*labels, "label"), labelled_bars(counts.clone(), name, counted))
        }
    };
    format!("<figure><figcaption><b>{}</b> {about}</figcaption>{chart}</figure>", escape(name))
}
