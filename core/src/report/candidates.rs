//! The report's section on what `auto` tried.

use super::charts::gains;
use super::html::{paragraph, table};
use crate::run::Standing;

pub fn section(standings: &[Standing]) -> String {
    let chosen = standings.iter().find(|one| one.chosen);
    let mut body = paragraph("", &chosen.map(Standing::why).unwrap_or_default());
    let class = |one: &Standing| if one.chosen { "headline" } else { "method" };
    let scored: Vec<_> =
        standings.iter().filter_map(|one| Some((class(one), &one.name[..], one.gain?))).collect();
    if !scored.is_empty() {
        body += &gains(&scored);
        body += &paragraph(
            "quiet",
            "Each gain is from episodes that the candidate did not learn from. The best of several is flattered by being the best, so the verdict does not rest on these figures.",
        );
    }
    let unscored: Vec<_> =
        standings.iter().filter_map(|one| Some(vec![one.name.clone(), one.note.clone()?])).collect();
    if !unscored.is_empty() {
        body += &table("methods", &["Set aside", "Why"], unscored);
    }
    format!("<section><h2>Candidates</h2>{body}</section>")
}
