//! The report of an online run, and the curves that the page shows while one learns.

use std::collections::BTreeSet;

use offbeat_policy::stats::mean;
use offbeat_policy::text::{count, interval, list_names, number};
use offbeat_policy::wording::EVALUATE;

use super::charts::{Curves, Series};
use super::html::{escape, figures, paragraph, table};
use crate::online::{Iteration, Outcome};

/// More points than a chart has pixels would only slow the page.
const MAX_POINTS: usize = 300;
const MAX_CHARTS: usize = 24;

/// What a metric should look like, by the last part of its name.
const CAPTIONS: [(&str, &str); 9] = [
    ("return", "The mean return of one agent. It should rise, unless the others gain at its cost."),
    ("episode_length", "The steps of an episode in training."),
    ("policy_loss", "It need not fall, since what it measures moves as the policy learns."),
    ("value_loss", "How far results were from what was expected. It should level out."),
    (
        "critic_loss",
        "How far results were from what was expected of each action. If it keeps climbing, lower the learning rate.",
    ),
    (
        "entropy",
        "How random the actions are. If it collapses before the return rises, the policy has stopped exploring.",
    ),
    ("kl", "How far one batch moved the policy. Above 0.05 for long, lower the learning rate or the epochs."),
    ("temperature", "What randomness is worth. It should settle."),
    ("epsilon", "The share of random choices."),
];

fn series(class: &'static str, name: &str, lines: &[Iteration], key: &str) -> Series {
    let all: Vec<_> =
        lines.iter().filter_map(|line| Some((line.step as f64, *line.metrics.get(key)?))).collect();
    let merged = |near: &[(f64, f64)]| {
        (near[near.len() - 1].0, mean(&near.iter().map(|point| point.1).collect::<Vec<_>>()))
    };
    Series {
        class,
        name: name.to_owned(),
        points: all.chunks(all.len().div_ceil(MAX_POINTS).max(1)).map(merged).collect(),
    }
}

fn figure(
    title: &str,
    up: &str,
    mut series: Vec<Series>,
    steps: u64,
    mark: Option<u64>,
    caption: &str,
) -> String {
    series.retain(|series| !series.points.is_empty());
    if series.is_empty() {
        return String::new();
    }
    let (covers, mark) = ((&[0.0, steps as f64][..], &[][..]), mark.map(|step| step as f64));
    let chart = Curves { title, across: "steps", up, series: &series, covers, codes: None, mark }.to_svg();
    format!("<figure><h3>{}</h3>{chart}<figcaption>{caption}</figcaption></figure>", escape(title))
}

/// The return, and below it the other metrics, over a run of `steps`.
pub fn curves(outcome: &Outcome, lines: &[Iteration], steps: u64) -> String {
    let points = outcome.evaluations.iter().map(|found| (found.step as f64, found.mean_return)).collect();
    let returns = vec![
        series("first", "training", lines, "episode_return"),
        Series { class: "second", name: "evaluation".into(), points },
    ];
    let mark = (!outcome.evaluations.is_empty()).then_some(outcome.kept_step);
    let caption = format!(
        "In <i class=\"first\">training</i>, where the policy tries things out{} It should rise and level out. If it is still rising, train for more steps.",
        if mark.is_some() {
            ", and in <i class=\"second\">evaluation</i>, where it does not. The dashed line marks the policy that is kept."
        } else {
            "."
        }
    );
    let keys: BTreeSet<_> = lines.iter().flat_map(|line| line.metrics.keys()).collect();
    let is_shown = |key: &&String| {
        !["episode_return", "evaluation_", "agent/"].iter().any(|start| key.starts_with(start))
    };
    let mut keys: Vec<_> = keys.into_iter().filter(is_shown).collect();
    keys.sort_by_key(|key| {
        (!key.ends_with("/return"), !key.starts_with("custom/"), !key.starts_with("info/"))
    });
    let small = |key: &&String| {
        let caption = match key.split_once('/') {
            Some(("info", _)) => "The mean of this number in the environment's info.",
            Some(("custom", _)) => "From a hook.",
            _ => CAPTIONS
                .iter()
                .find(|(name, _)| key.rsplit('/').next() == Some(name))
                .map_or("", |(_, caption)| caption),
        };
        figure(key, "", vec![series("first", "value", lines, key)], steps, None, caption)
    };
    let more = (keys.len() > MAX_CHARTS)
        .then(|| paragraph("quiet", "The other metrics are in `metrics.jsonl`, and in TensorBoard."));
    format!(
        "{}<div class=\"charts\">{}</div>{}",
        figure("Return", "reward per episode", returns, steps, mark, &caption),
        keys.iter().take(MAX_CHARTS).map(small).collect::<String>(),
        more.unwrap_or_default()
    )
}

/// `report.html`. `failure` is why the run ended early, if it did.
pub fn to_html(outcome: &Outcome, lines: &[Iteration], settings: &str, failure: Option<&str>) -> String {
    let (tone, title) = match (failure, &outcome.simulation) {
        (Some(_), _) => ("worse", "Training stopped on an error".to_owned()),
        (_, Some(found)) => {
            ("open", format!("The policy earns {} per episode in the simulator", number(found.policy.value)))
        }
        _ => ("open", "The policy is trained, and was not evaluated".to_owned()),
    };
    let earned = outcome.simulation.iter().map(|found| {
        let detail = format!(
            "{} to {}, on {}",
            number(found.policy.low),
            number(found.policy.high),
            count(found.episodes, "fresh episode")
        );
        ["Mean return".to_owned(), number(found.policy.value), detail]
    });
    let done = [
        [
            format!("Steps of {}", outcome.algo.to_uppercase()),
            number(outcome.steps as f64),
            count(outcome.episodes as usize, "episode"),
        ],
        [
            "Kept from step".to_owned(),
            number(outcome.kept_step as f64),
            count(outcome.evaluations.len(), "evaluation"),
        ],
    ];
    let mut body = format!(
        "<section class=\"verdict {tone}\"><h1>{}</h1>{}",
        escape(&title),
        figures(earned.chain(done))
    );
    body.extend(failure.map(|failure| format!("<pre>{}</pre>", escape(failure))));
    body.extend(outcome.stopped_by_hook.then(|| paragraph("", "A hook ended the run.")));
    body.extend(outcome.warnings.iter().map(|warning| paragraph("", &format!("Warning: {warning}"))));
    body += &paragraph(
        "quiet",
        &format!(
            "A simulator is not the real process. Try the policy there with care, and judge it on a log with {EVALUATE}."
        ),
    );
    body += "</section>";
    if outcome.policies.iter().map(|policy| policy.agents.len()).sum::<usize>() > 1 {
        let rows = outcome.policies.iter().map(|policy| {
            let earned = policy.mean_return.map_or("not measured".into(), |earned| interval(&earned, number));
            vec![policy.name.clone(), list_names(&policy.agents), earned]
        });
        body += &format!(
            "<section><h2>Policies</h2>{}</section>",
            table("", &["Policy", "Agents", "Return of one agent"], rows)
        );
    }
    body += &format!("<section><h2>Learning curves</h2>{}</section>", curves(outcome, lines, outcome.steps));
    super::page(body, Some(settings))
}
