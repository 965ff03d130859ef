//! The report's section on what the policy does differently, and why.

use offbeat_evaluate::explain::{APART, Band, Explanation, Input, MAX_INPUTS};
use offbeat_policy::text::{count, percent};

use super::charts::{Curves, Series};
use super::html::{figures, paragraph, table};

/// Inputs that the table lists.
const LISTED: usize = 10;

pub fn section(found: &Explanation) -> String {
    let units = if found.outside.is_some() { "steps" } else { "decisions" };
    let figure = |label: &str, share: f64| [label.to_owned(), percent(share), format!("of {units}")];
    let mut body = figures(
        [
            figure("Not the logger's usual action", found.differs),
            figure("Hardly ever tried there", found.untried),
        ]
        .into_iter()
        .chain(found.beyond.map(|share| figure("Beyond all logged actions", share)))
        .chain(found.outside.map(|share| figure("Drives inputs out of the logged range", share))),
    );
    if found.action.is_some() {
        body += &paragraph(
            "quiet",
            &format!("Amounts count as different from {APART} spreads of the logged actions apart."),
        );
    }
    body += "<h3>Which inputs drive it</h3>";
    if found.inputs.is_empty() {
        body += &paragraph("", &format!("This is measured for policies of 1 to {MAX_INPUTS} inputs."));
    } else {
        let rows =
            found.inputs.iter().take(LISTED).map(|input| vec![input.name.clone(), percent(input.influence)]);
        body += &table("", &["Input", &format!("Share of {units} whose action changes")], rows);
        let rest = match found.inputs.len().saturating_sub(LISTED) {
            0 => String::new(),
            rest => format!(" Not listed: {} with less influence.", count(rest, "input")),
        };
        body += &paragraph(
            "quiet",
            &format!(
                "Each input in turn is given its value from another row. This shows what the policy uses, not what causes reward.{rest}"
            ),
        );
        let profiled = found.inputs.iter().filter(|input| !input.profile.is_empty());
        let charts: String = profiled.map(|input| profile(input, found.action.as_deref(), units)).collect();
        if !charts.is_empty() {
            body += &format!("<h3>Where it differs</h3><div class=\"charts\">{charts}</div>");
        }
    }
    format!("<section><h2>How the policy differs from the log</h2>{body}</section>")
}

fn profile(input: &Input, action: Option<&str>, units: &str) -> String {
    let figure =
        |up: &str, names: [&str; 2], covers: &[f64], read: fn(&Band) -> Option<[f64; 2]>, caption: &str| {
            let series = [0, 1].map(|index| Series {
                class: ["first", "second"][index],
                name: names[index].to_owned(),
                points: input.profile.iter().filter_map(|band| Some((band.at, read(band)?[index]))).collect(),
            });
            let (title, across) = (&format!("{up} against {}", input.name), &input.name);
            let chart =
                Curves { title, across, up, series: &series, covers: (&[], covers), codes: None, mark: None };
            format!("<figure>{}<figcaption>{caption}</figcaption></figure>", chart.to_svg())
        };
    let amounts = action.map(|action| {
        let read = |band: &Band| band.amounts.map(|[logged, own]| [own, logged]);
        let caption =
            "The mean action of <i class=\"first\">the policy</i> and of <i class=\"second\">the log</i>.";
        figure(action, ["policy", "log"], &[], read, caption)
    });
    let read = |band: &Band| Some([100.0 * band.differs, 100.0 * band.untried]);
    let caption = "How often the action is <i class=\"first\">not the usual one</i>, and <i class=\"second\">hardly ever tried</i>.";
    amounts.unwrap_or_default()
        + &figure(&format!("% of {units}"), ["not usual", "untried"], &[0.0, 100.0], read, caption)
}
