//! The report's sections on a process: its limits, and the back-test of its models.

use offbeat_evaluate::limits::LimitShare;
use offbeat_evaluate::process::ProcessFacts;
use offbeat_evaluate::{Assessment, BackTests, Trace};
use offbeat_policy::stats::Interval;
use offbeat_policy::text::{count, fine_percent, interval, percent};

use super::charts::{Curves, Series};
use super::html::{escape, paragraph, table};

const CAPTION: &str = "<i class=\"first\">Logged</i>, and <i class=\"second\">predicted</i> from the start.";

pub fn limits(assessment: &Assessment) -> String {
    let shown = |share: Option<Interval>| share.map_or("–".into(), |share| interval(&share, fine_percent));
    let row = |own: &LimitShare| vec![own.name.clone(), shown(own.behaviour), shown(own.policy)];
    format!(
        "<section><h2>Limits</h2>{}{}</section>",
        table(
            "methods",
            &["Time beyond", assessment.reference().names()[1], "Policy"],
            assessment.limits.iter().map(row)
        ),
        paragraph(
            "quiet",
            if assessment.comparison.is_some() {
                "As measured, with 95% intervals."
            } else {
                "The policy's share is that in the models of the process. Both have 95% intervals."
            }
        )
    )
}

pub fn back_test(facts: Option<&ProcessFacts>, found: &BackTests) -> String {
    let (across, step) = match facts.map(|facts| (facts.hold as f64, facts.row_seconds)) {
        Some((hold, Some(seconds))) => ("hours ahead", hold * seconds / 3600.0),
        Some((hold, None)) => ("rows ahead", hold),
        None => ("steps ahead", 1.0),
    };
    let chart = |Trace { name, logged, predicted }: &Trace| {
        let series =
            [("first", "logged", logged), ("second", "predicted", predicted)].map(|(class, name, values)| {
                Series {
                    class,
                    name: name.into(),
                    points: values
                        .iter()
                        .enumerate()
                        .map(|(ahead, value)| (ahead as f64 * step, *value))
                        .collect(),
                }
            });
        let curves = Curves {
            title: name,
            across,
            up: "",
            series: &series,
            covers: (&[], &[]),
            codes: None,
            mark: None,
        };
        format!(
            "<figure><h3>{}</h3>{}<figcaption>{CAPTION}</figcaption></figure>",
            escape(name),
            curves.to_svg()
        )
    };
    let effects = match found.effect_error {
        0.0 => "were as predicted, to within chance".to_owned(),
        error => format!(
            "were {} {} than predicted, and that error is part of the gain's interval",
            percent(error.abs()),
            if error > 0.0 { "greater" } else { "smaller" }
        ),
    };
    let text = format!(
        "Each model predicted stretches that it had not learned from, from their first row and the logged actions alone, and took the form that did better: {} and {}. The actions' effects {effects}.",
        count(found.polynomials, "polynomial"),
        count(found.networks, "network"),
    );
    format!(
        "<section><h2>Back-test of the models</h2>{}<div class=\"charts\">{}</div></section>",
        paragraph("", &text),
        found.traces.iter().map(chart).collect::<String>()
    )
}
