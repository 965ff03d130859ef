//! The report's sections for a decision: the rule, the budget and the segments.

use offbeat_evaluate::{Assessment, BudgetPoint};

use super::brief::{Table, tables};
use super::charts::{Curves, Series, gains};
use super::html::{escape, paragraph, table};

fn section(Table { title, lines, rows, note }: Table, chart: String) -> String {
    let lines: String = lines.iter().map(|line| paragraph("", line)).collect();
    let rows = rows.split_first().map(|(headings, rows)| {
        table("", &headings.iter().map(String::as_str).collect::<Vec<_>>(), rows.to_vec())
    });
    let note = note.map(|own| paragraph("quiet", &own));
    format!(
        "<section><h2>{}</h2>{lines}{}{chart}{}</section>",
        escape(&title),
        rows.unwrap_or_default(),
        note.unwrap_or_default()
    )
}

fn budget_curve(assessment: &Assessment) -> String {
    let series = |class, name: &str, read: fn(&BudgetPoint) -> f64| Series {
        class,
        name: name.into(),
        points: assessment.budget_curve.iter().map(|own| (own.spend, read(own))).collect(),
    };
    let series = [
        series("first", "gain", |own| own.gain.value),
        series("band", "at least", |own| own.gain.low),
        series("band", "at most", |own| own.gain.high),
    ];
    let mark = assessment.budget.first().and_then(|own| own.budget).map(|own| own.bound);
    let curves = Curves {
        title: "Gain against spend",
        across: "mean spend per decision",
        up: "gain per decision",
        series: &series,
        covers: (&[], &[0.0]),
        codes: None,
        mark,
    };
    let caption = "The best gain for each spend, with its 95% band. The upright line is the budget. The curve ends where more spend earns no more.";
    if assessment.budget_curve.len() < 2 {
        String::new()
    } else {
        format!("<figure>{}<figcaption>{caption}</figcaption></figure>", curves.to_svg())
    }
}

pub fn sections(assessment: &Assessment) -> String {
    let segments: Vec<_> = assessment
        .segments
        .iter()
        .filter_map(|own| Some(("method", &own.label[..], assessment.shown(own.gain)?)))
        .collect();
    let charts = [
        String::new(),
        budget_curve(assessment),
        if segments.is_empty() { String::new() } else { gains(&segments) },
    ];
    tables(assessment)
        .into_iter()
        .zip(charts)
        .filter_map(|(table, chart)| Some(section(table?, chart)))
        .collect()
}
