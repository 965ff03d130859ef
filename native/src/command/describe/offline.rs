//! What a run on a log found.

use std::path::Path;

use offbeat_core::pipeline::{Outcome, Recommendation};
use offbeat_core::report::brief::keep;
use offbeat_core::run::{Simulation, TrainingSummary};
use offbeat_policy::text::{count, interval, number};

use super::verdict;

pub fn describe(outcome: &Outcome, home: &Path) -> String {
    let TrainingSummary { steps, training_episodes, .. } = outcome.training;
    let is_single = steps == 0 || outcome.evaluation.as_ref().is_some_and(|found| found.decisions.is_some());
    let updates = if steps > 0 { format!(" for {}", count(steps as usize, "update")) } else { String::new() };
    let others =
        !outcome.candidates.is_empty() || outcome.evaluation.as_ref().is_some_and(|found| found.cross_fitted);
    let mut text = format!(
        "{}Trained {} on {}{updates}{} in {:.1} s.\n\n",
        verdict::candidates(&outcome.candidates),
        outcome.algo,
        count(training_episodes, if is_single { "decision" } else { "episode" }),
        if others { ", and the policies that it was compared with," } else { "" },
        outcome.train_seconds
    );
    if let Some(assessment) = &outcome.evaluation {
        let truth = outcome
            .simulation
            .as_ref()
            .filter(|truth| truth.gain.is_some())
            .map(|truth| [truth.behaviour, Some(truth.policy), truth.gain]);
        text += &verdict::describe(assessment, truth);
    }
    match &outcome.simulation {
        Some(Simulation { gain: Some(_), episodes, .. }) => {
            text +=
                &format!("The true values are from {} each in the simulator.\n", count(*episodes, "episode"))
        }
        Some(Simulation { env, policy, .. }) => {
            text += &format!(
                "In the simulator {env} the policy earned {} per episode.\n",
                interval(policy, number)
            )
        }
        None => {}
    }
    let answers = outcome.evaluation.as_ref().map_or(String::new(), |found| verdict::answers(found, home));
    text += &answers;
    if outcome.recommendation == Some(Recommendation::KeepCurrent) && answers.is_empty() {
        text = format!("{}\n{}", text.trim_end(), keep(outcome.evaluation.as_ref()));
    }
    text
}
