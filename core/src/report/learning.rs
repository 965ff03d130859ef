//! The report's learning curves, each with what it should look like.

use super::charts::{Series, curves};
use super::html::paragraph;
use crate::run::{Metrics, TrainingSummary};
use crate::text::{count, number};

pub fn section(summary: &TrainingSummary, metrics: &[Metrics]) -> String {
    let series = |read: &dyn Fn(&Metrics) -> Option<f64>| -> Vec<_> {
        metrics
            .iter()
            .filter_map(|line| Some((line.step as f64, read(line).filter(|value| value.is_finite())?)))
            .collect()
    };
    let loss = |name: &str| series(&|line| line.losses.get(name).map(|&loss| loss.into()));
    let errors = vec![
        ("first", series(&|line| Some(line.training_error))),
        ("second", series(&|line| line.validation_error)),
    ];
    let charts = [
        (
            "Imitation error",
            errors,
            "On <i class=\"first\">training</i> and on <i class=\"second\">validation</i> episodes. Both should fall. If only the first does, the policy is learning noise. The dashed line marks the policy that was kept.",
        ),
        (
            "Policy loss",
            vec![("first", loss("policy_loss"))],
            "It should level out. A loss that keeps climbing means that the learning rate is too high.",
        ),
        (
            "Value loss",
            vec![("first", loss("value_loss"))],
            "How far results were from what was expected. It levels out at the part that is luck, or is due to the actions.",
        ),
    ];
    let figure = |(index, (title, mut series, caption)): (usize, (&str, Vec<Series>, &str))| {
        series.retain(|(_, points)| !points.is_empty());
        let mark = (index == 0).then_some(summary.kept_step as f64);
        (!series.is_empty()).then(|| {
            format!(
                "<figure><h3>{title}</h3>{}<figcaption>{caption}</figcaption></figure>",
                curves(title, &series, mark)
            )
        })
    };
    let kept = match summary.validation_episodes {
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
    let figures: String = charts.into_iter().enumerate().filter_map(figure).collect();
    format!(
        "<section><h2>Learning curves</h2>{}<div class=\"charts\">{figures}</div></section>",
        paragraph("", &text)
    )
}
