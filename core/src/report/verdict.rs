//! The report's first two sections: the verdict in words, and the gain as a picture.

use offbeat_data::Severity;
use offbeat_evaluate::{Assessment, EstimatorRow, Reason, Verdict};
use offbeat_policy::stats::Interval;
use offbeat_policy::text::{count, interval, number, signed};
use offbeat_policy::wording::EVALUATE;

use super::html::{figures, paragraph, table};
use super::{Report, brief, charts};
use crate::run::Simulation;

/// What is doubtful about the job and its logs, and what a simulator found.
fn remarks(report: &Report) -> String {
    let mut text: String =
        report.warnings.iter().map(|warning| paragraph("quiet", &format!("Warning: {warning}"))).collect();
    let warnings = report
        .logs
        .iter()
        .flat_map(|(_, log)| &log.findings)
        .filter(|finding| finding.severity == Severity::Warning)
        .count();
    if warnings > 0 {
        text += &paragraph(
            "quiet",
            &format!("The data check below has {} that may affect this.", count(warnings, "warning")),
        );
    }
    if let Some(Simulation { env, episodes, policy, .. }) = report.simulation {
        let played = format!(
            "In the simulator `{env}` the policy earned {} per episode, over {}.",
            interval(policy, number),
            count(*episodes, "episode")
        );
        text += &paragraph("", &played);
    }
    text
}

/// The five things that a decision needs. They fit on one printed page.
fn summary(assessment: &Assessment, remarks: &str) -> String {
    let prose = |texts: Vec<String>| texts.iter().map(|text| paragraph("", text)).collect::<String>();
    let caveat = match &assessment.decisions {
        _ if assessment.comparison.is_some() => "",
        Some(facts) if facts.logged_probabilities => {
            "The logged probabilities allow for all that the logger acted on."
        }
        _ => "If the logger acted on something that the log does not hold, any estimate can be biased.",
    };
    let other =
        assessment.against.as_ref().map_or(String::new(), |name| format!("The other policy is {name}. "));
    let parts = [
        ("What to change", prose(Vec::from_iter(brief::change(assessment)))),
        (
            "What it is worth",
            brief::worth(assessment).map_or(String::new(), |text| paragraph("worth", &text)),
        ),
        ("How sure that is", prose(assessment.reasons.iter().map(Reason::to_string).collect())),
        ("What it rests on", paragraph("", &format!("{other}{} {caveat}", assessment.basis())) + remarks),
        ("What to do next", prose(brief::next(assessment))),
    ];
    let parts = parts
        .iter()
        .filter(|(_, text)| !text.is_empty())
        .map(|(title, text)| format!("<dt>{title}</dt><dd>{text}</dd>"));
    format!("<dl class=\"summary\">{}</dl>", parts.collect::<String>())
}

pub fn headline(report: &Report) -> String {
    let diverged = report.training.and_then(|learned| learned.summary.diverged.as_deref());
    let (class, title, text) = match (report.assessment, diverged) {
        (Some(assessment), _) => {
            let class = match assessment.verdict {
                Verdict::Better => "better",
                Verdict::Worse => "worse",
                Verdict::NoClearDifference | Verdict::CannotTell => "open",
            };
            (class, assessment.headline(), summary(assessment, &remarks(report)))
        }
        (None, Some(diverged)) => (
            "worse",
            "Training diverged, so the policy was not judged".into(),
            paragraph("", diverged) + &remarks(report),
        ),
        (None, None) => (
            "open",
            "The policy has not been judged".into(),
            paragraph("", &format!("Run {EVALUATE} on a log that training has not seen.")) + &remarks(report),
        ),
    };
    format!("<section class=\"verdict {class}\"><h1>{title}</h1>{text}</section>")
}

/// Unless the `reward_varies`, a policy gains only by more steps, and nothing in each.
pub fn gain(assessment: &Assessment, simulation: Option<&Simulation>, reward_varies: bool) -> String {
    let figure = |label: &str, found: Option<Interval>, show: fn(f64) -> String| match assessment.shown(found)
    {
        Some(found) => {
            [label.to_owned(), show(found.value), format!("{} to {}", show(found.low), show(found.high))]
        }
        None => [label.to_owned(), "–".to_owned(), "no figure".to_owned()],
    };
    let mut body = figures(
        [
            figure(assessment.reference().names()[1], assessment.behaviour, number),
            figure("Policy", assessment.policy, number),
            figure("Gain", assessment.gain, signed),
        ]
        .into_iter()
        .chain(
            (reward_varies && assessment.decisions.is_none() && assessment.process.is_none())
                .then(|| figure("Gain per step", assessment.gain_per_step, signed)),
        ),
    );
    if let Some(gain) = assessment.gain {
        let counted = assessment.estimators.iter().filter(|estimator| {
            estimator.counted && assessment.decisions.is_none() && assessment.process.is_none()
        });
        let methods = counted.filter_map(|estimator| Some(("method", estimator.label, estimator.gain?)));
        let latest = assessment
            .latest
            .filter(|_| assessment.decisions.is_none())
            .and_then(|latest| Some(("method", "Over the last episodes", latest.gain?)));
        let truth = simulation.and_then(|simulation| Some(("truth", "True gain", simulation.gain?)));
        body += &charts::gains(
            &[("headline", "Estimated gain", gain)]
                .into_iter()
                .chain(methods)
                .chain(latest)
                .chain(truth)
                .filter_map(|(class, name, gain)| Some((class, name, assessment.shown(Some(gain))?)))
                .collect::<Vec<_>>(),
        );
    }
    body += &paragraph("quiet", &format!("{}, with 95% intervals.", assessment.measure()));
    if !assessment.estimators.is_empty() {
        let methods = table(
            "methods",
            &["Method", "Role", "Policy", "Gain", "Note"],
            assessment.estimators.iter().map(|row| method_row(assessment, row)),
        );
        body += &format!("<details><summary>Every method, and the cross-checks</summary>{methods}</details>");
    }
    format!("<section><h2>Gain per {}</h2>{body}</section>", assessment.unit())
}

fn method_row(assessment: &Assessment, estimator: &EstimatorRow) -> Vec<String> {
    let shown = |found: Option<Interval>, show| {
        assessment.shown(found).map_or("–".to_owned(), |found| interval(&found, show))
    };
    let role = match estimator.value {
        _ if estimator.counted => "counted",
        Some(_) => "cross-check",
        None => "set aside",
    };
    vec![
        estimator.label.to_owned(),
        role.to_owned(),
        shown(estimator.policy(), number),
        shown(estimator.gain, signed),
        estimator.note.clone(),
    ]
}
