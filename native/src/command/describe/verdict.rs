//! Puts a run's findings into words.

use std::path::Path;

use offbeat_core::report::brief::{self, Table};
use offbeat_core::run::CandidateScore;
use offbeat_core::session::JOB_FILE;
use offbeat_evaluate::Assessment;
use offbeat_policy::stats::Interval;
use offbeat_policy::text::{number, signed};
use offbeat_policy::wording::AGAIN;

use crate::command::terminal::table;

/// The candidates of `auto`, and which of them was chosen.
pub fn candidates(candidate_scores: &[CandidateScore]) -> String {
    let Some(chosen) = candidate_scores.iter().find(|one| one.chosen) else { return String::new() };
    let row = |one: &CandidateScore| match one.gain {
        Some(gain) => vec![
            one.name.clone(),
            signed(gain.value),
            format!("{} to {}", signed(gain.low), signed(gain.high)),
        ],
        None => vec![one.name.clone(), "–".into(), "set aside".into()],
    };
    let heading = ["Candidate", "Validation gain", "95% interval"].map(String::from).to_vec();
    let rows: Vec<_> = [heading].into_iter().chain(candidate_scores.iter().map(row)).collect();
    format!("{}\n{}\n\n", table(&rows), chosen.why(candidate_scores))
}

/// The verdict, its reasons and its figures. `truth` is a further column for the same three rows.
pub fn describe(assessment: &Assessment, truth: Option<[Option<Interval>; 3]>) -> String {
    let mut text = format!("{}.\n", assessment.headline());
    assessment.reasons.iter().for_each(|reason| text += &format!("{reason}\n"));
    let figures = [
        (
            assessment.reference().names()[1],
            assessment.shown(assessment.behaviour),
            number as fn(f64) -> String,
        ),
        ("Policy", assessment.shown(assessment.policy), number),
        ("Gain", assessment.shown(assessment.gain), signed),
    ];
    let mut rows = vec![[&assessment.measure(), "Estimate", "95% interval"].map(String::from).to_vec()];
    rows[0].extend(truth.map(|_| "True value".to_owned()));
    for (index, (name, estimate, show)) in figures.into_iter().enumerate() {
        let value = |found: Option<Interval>| found.map_or("–".to_owned(), |found| show(found.value));
        let range =
            estimate.map_or("–".to_owned(), |found| format!("{} to {}", show(found.low), show(found.high)));
        rows.push(
            [name.to_owned(), value(estimate), range]
                .into_iter()
                .chain(truth.map(|truth| value(truth[index])))
                .collect(),
        );
    }
    if assessment.behaviour.is_some() {
        text += &format!("\n{}\n{}\n", table(&rows), assessment.basis());
    }
    text.extend(assessment.worth.as_ref().map(|worth| format!("It is worth {}\n", worth.describe())));
    for Table { title, lines, rows, note } in brief::tables(assessment).into_iter().flatten() {
        text += &format!(
            "\n{title}\n{}{}",
            lines.iter().map(|line| format!("  {line}\n")).collect::<String>(),
            table(&rows)
        );
        text.extend(note.map(|note| note + "\n"));
    }
    text.extend(brief::trial(assessment).filter(|_| truth.is_none()).map(|trial| format!("\n{trial}\n")));
    text
}

/// A line to paste for each answer to the verdict's questions. It repeats the work in the folder `run`.
pub fn answers(assessment: &Assessment, run: &Path) -> String {
    let again = AGAIN.with(&[run.join(JOB_FILE).to_string_lossy()]);
    let mut text = String::new();
    for question in &assessment.questions {
        text += &format!("\n{}\n", question.headline());
        for (word, answer) in [("Yes:", &question.if_before), ("No: ", &question.if_after)] {
            text.extend(answer.setting().map(|flag| format!("  {word} {again} {flag}\n")));
        }
    }
    text
}
