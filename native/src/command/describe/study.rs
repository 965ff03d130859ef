//! What a study found.

use std::path::Path;

use offbeat_core::session::trial_folder;
use offbeat_core::tune::{Outcome, Status};
use offbeat_policy::text::{count, interval, list_names, number};

use super::verdict;
use crate::command::terminal::table;

/// The trials that are listed.
const SHOWN: usize = 5;

pub fn describe(outcome: &Outcome, home: &Path) -> String {
    let Outcome { best, trials, importance, reasons, evaluation, simulation, .. } = outcome;
    let counts = [Status::Complete, Status::Stopped, Status::Unjudged, Status::Failed].map(|status| {
        let own = trials.iter().filter(|record| record.result.status == status).count();
        (own > 0).then(|| format!(", {own} {}", status.as_str()))
    });
    let reasons: String = reasons.iter().map(|reason| format!("{reason}\n")).collect();
    let mut text =
        format!("{}{}.\n", count(trials.len(), "trial"), counts.into_iter().flatten().collect::<String>());
    let Some(best) = best else {
        return format!("{text}The study has no winner.\n{reasons}");
    };
    let mut ranking: Vec<_> =
        trials.iter().filter_map(|record| Some((record, record.result.score?))).collect();
    ranking.sort_by(|a, b| b.1.total_cmp(&a.1));
    ranking.truncate(SHOWN);
    let rows = ranking.iter().map(|(record, score)| vec![record.trial.to_string(), number(*score)]);
    let rows = table(&[vec!["Trial".into(), "Score".into()]].into_iter().chain(rows).collect::<Vec<_>>());
    let settings =
        ["Settings".to_owned()].into_iter().chain(ranking.iter().map(|(record, _)| record.settings()));
    text += "\n";
    text.extend(rows.lines().zip(settings).map(|(row, settings)| format!("{row}   {settings}\n")));
    text += &format!("\n{}\n{reasons}", outcome.basis);
    let clear: Vec<_> = importance.iter().filter(|one| one.clear).map(|one| &one.key).collect();
    if !clear.is_empty() {
        text += &format!("What clearly mattered: {}.\n", list_names(&clear));
    }
    text += &format!("\nTrial {} won.\n", best.trial);
    text.extend(evaluation.as_ref().map(|found| {
        format!(
            "\n{}{}",
            verdict::describe(found, None),
            verdict::answers(found, &trial_folder(home, best.trial))
        )
    }));
    if let Some(found) = simulation {
        text += &format!(
            "On {} in the simulator it earned {}.\n",
            count(found.episodes, "fresh episode"),
            interval(&found.policy, number)
        );
    }
    text
}
