//! The report's learning curves, each with what it should look like.

use offbeat_policy::stats::Interval;
use offbeat_policy::text::{count, number};

use super::charts::{Curves, Series};
use super::html::paragraph;
use crate::run::{Learned, Metrics};

/// The curves over `steps` updates, with a mark at the update `kept`.
pub fn curves(metrics: &[Metrics], steps: u64, kept: Option<u64>) -> String {
    // More points than a chart has pixels would only slow the page.
    let thinned = || metrics.iter().rev().step_by(metrics.len().div_ceil(400).max(1)).rev();
    let series = |class, name: &str, read: &dyn Fn(&Metrics) -> Option<f64>| {
        let point = |line: &Metrics| Some((line.step as f64, read(line).filter(|value| value.is_finite())?));
        Series { class, name: name.to_owned(), points: thinned().filter_map(point).collect() }
    };
    let loss =
        |name: &str| vec![series("first", "loss", &|line| line.losses.get(name).map(|&loss| loss.into()))];
    let errors = vec![
        series("first", "training", &|line| Some(line.training_error)),
        series("second", "validation", &|line| line.validation_error),
    ];
    let figure = |title: &str, up: &str, series: Vec<Series>, mark: Option<u64>, caption: &str| {
        if series[0].points.is_empty() {
            return String::new();
        }
        let (covers, mark) = ((&[0.0, steps as f64][..], &[][..]), mark.map(|step| step as f64));
        let chart =
            Curves { title, across: "updates", up, series: &series, covers, codes: None, mark }.to_svg();
        let marked = if mark.is_some() { " The dashed line marks the policy that was kept." } else { "" };
        format!("<figure><h3>{title}</h3>{chart}<figcaption>{caption}{marked}</figcaption></figure>")
    };
    let bound = |class, name, read: fn(Interval) -> f64| {
        let point = |line: &Metrics| Some((line.step as f64, read(line.validation_gain?)));
        Series { class, name: String::from(name), points: metrics.iter().filter_map(point).collect() }
    };
    let gains = vec![
        bound("first", "gain", |gain| gain.value),
        bound("second", "lower bound", |gain| gain.low),
        bound("second", "upper bound", |gain| gain.high),
    ];
    let figures = [
        figure(
            "Validation gain",
            "reward per episode",
            gains,
            None,
            "<i class=\"first\">The gain</i> on episodes that the policy did not learn from, with <i class=\"second\">its interval</i>. If it has peaked, train for fewer updates. A point is missing where the log could not tell.",
        ),
        figure(
            "Imitation error",
            "squared error",
            errors,
            kept,
            "How far the policy is from the logged actions, on <i class=\"first\">training</i> and on <i class=\"second\">validation</i> episodes. With BC and MARWIL both should fall, and with the others both may rise. If they drift apart, the policy is learning noise.",
        ),
        figure(
            "Policy loss",
            "loss",
            loss("policy_loss"),
            None,
            "It should level out. A loss that keeps climbing means that the learning rate is too high.",
        ),
        figure(
            "Value loss",
            "squared standard units",
            loss("value_loss"),
            None,
            "How far results were from what was expected. It levels out at the part that is noise, or is due to the actions.",
        ),
        figure(
            "Critic loss",
            "squared standard units",
            loss("critic_loss"),
            None,
            "How far results were from what was expected of each action. It levels out at the part that is noise. If it keeps climbing, the values are running away: keep the policy nearer to the log.",
        ),
    ];
    format!("<div class=\"charts\">{}</div>", figures.concat())
}

pub(super) fn section(Learned { summary, metrics, imitates, .. }: &Learned) -> String {
    let kept = match summary.validation_episodes {
        _ if !imitates => {
            "This method aims at reward and not at the log, so its imitation error may rise, and the latest policy was kept."
                .to_owned()
        }
        0 => "There were too few episodes to set any aside for validation, so the latest policy was kept."
            .to_owned(),
        episodes => format!(
            "The policy of update {} was kept: the latest that was as good as any on {}.",
            number(summary.kept_step as f64),
            count(episodes, "validation episode")
        ),
    };
    let text = format!(
        "{} on {}. {kept}",
        count(summary.steps as usize, "update"),
        count(summary.training_episodes, "episode")
    );
    let curves = curves(metrics, summary.steps, Some(summary.kept_step));
    format!("<section><h2>Learning curves</h2>{}{curves}</section>", paragraph("", &text))
}
