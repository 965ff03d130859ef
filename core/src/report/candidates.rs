//! The report's section on what `auto` tried.

use super::charts::gains;
use super::html::{paragraph, table};
use crate::run::CandidateScore;

pub fn section(candidate_scores: &[CandidateScore]) -> String {
    let chosen = candidate_scores.iter().find(|one| one.chosen);
    let mut body = paragraph("", &chosen.map(|one| one.why(candidate_scores)).unwrap_or_default());
    let class = |one: &CandidateScore| if one.chosen { "headline" } else { "method" };
    let scored: Vec<_> =
        candidate_scores.iter().filter_map(|one| Some((class(one), &one.name[..], one.gain?))).collect();
    if !scored.is_empty() {
        body += &gains(&scored);
        body += &paragraph(
            "quiet",
            &format!(
                "Each gain is from {} that the candidate did not learn from. The best of several is overestimated for being the best, so the verdict does not rest on these figures.",
                if CandidateScore::are_of_decisions(candidate_scores) { "decisions" } else { "episodes" }
            ),
        );
    }
    let unscored: Vec<_> =
        candidate_scores.iter().filter_map(|one| Some(vec![one.name.clone(), one.note.clone()?])).collect();
    if !unscored.is_empty() {
        body += &table("methods", &["Set aside", "Why"], unscored);
    }
    format!("<section><h2>Candidates</h2>{body}</section>")
}
