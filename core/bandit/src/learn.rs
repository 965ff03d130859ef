//! Learns a policy from all decisions, and has each fold judge one that was learned and chosen without it.

use std::sync::Arc;

use offbeat_evaluate::Assessment;
use offbeat_policy::error::Result;
use offbeat_policy::rounds::{Spawner, Work};
use offbeat_policy::stats::Interval;
use offbeat_policy::task::{Budget, Task};
use offbeat_policy::{Policy, TrainedPolicy};
use offbeat_regress::{CONSTANT, LINEAR, Model};

use crate::decisions::Decisions;
use crate::effects::{Effects, Learner, Settings, Without};
use crate::judge::Judge;
use crate::nuisance::{CHUNK, Nuisance};
use crate::scores::{Hidden, Scores};
use crate::tally::Mean;

/// Today's behaviour is kept if it beats the best learner by this many standard errors, with so many degrees of freedom.
const CLEARLY: (f64, f64) = (1.5, 15.0);

/// All learners are scored on this many rows at a time, and only the scores of one are kept.
const PART: usize = 256 * CHUNK;

/// A learner's gain on folds that it did not learn from. It has none if it was not tried, or the log cannot give one.
pub struct Compared {
    pub learner: Learner,
    pub gain: Option<Interval>,
    pub is_tried: bool,
}

pub struct Learned {
    /// It has no origin yet.
    pub policy: TrainedPolicy,
    pub learner: Learner,
    pub compared: Vec<Compared>,
    pub assessment: Option<Assessment>,
}

struct Learning {
    judge: Judge,
    effects: Effects,
    settings: Settings,
}

/// What one fold found.
struct Trial {
    /// For each learner that is tried.
    gains: Vec<Mean>,
    /// The policy of the learner that the other folds chose, with its scores.
    chosen: Arc<dyn Policy>,
    scores: Scores,
    /// Today's behaviour if that is tried, and else the same; and its gain over the chosen one.
    today: Arc<dyn Policy>,
    lead: Mean,
}

impl Learning {
    fn tried(&self) -> Vec<Learner> {
        self.settings.learners.iter().copied().filter(|learner| self.effects.has(*learner)).collect()
    }

    /// Boosted trees and networks are the mean of the pairs' models. The delivered policy of any other kind is fitted
    /// anew, and so is every tree, since a mean of trees is none.
    async fn policy(&self, learner: Learner, without: Without, budget: &Budget) -> TrainedPolicy {
        let (nuisance, fold): (&Nuisance, _) =
            (&self.judge.nuisances[without.map_or(0, |own| own.0)], without.map(|own| own.1));
        let anew = async |stage| {
            nuisance.fit_effects(learner, fold.as_slice(), &self.settings, budget).await.at(stage)
        };
        let model: Option<Model> = match (learner, without) {
            (Learner::Today, _) => None,
            (Learner::Tree, _) | (Learner::Constant, None) => Some(anew(CONSTANT).await),
            (Learner::Linear, None) => Some(anew(LINEAR).await),
            _ => Some(self.effects.model(learner, without)),
        };
        nuisance.policy(model.as_ref(), fold)
    }

    async fn try_fold(&self, repeat: usize, fold: usize, budget: &Budget) -> Result<Trial> {
        let (nuisance, tried, mut policies) =
            (&self.judge.nuisances[repeat], self.tried(), Vec::<Arc<dyn Policy>>::new());
        for learner in &tried {
            policies.push(Arc::new(self.policy(*learner, Some((repeat, fold)), budget).await));
        }
        let (rows, model) = (nuisance.folds.rows(|own| own == fold), &self.judge.models[repeat][fold]);
        let place = |wanted: Learner| tried.iter().position(|learner| *learner == wanted);
        let chosen = place(self.effects.choose(&tried, Some((repeat, fold)))).unwrap_or(0);
        let (today, mut scores) = (place(Learner::Today).unwrap_or(chosen), Scores::with_room(rows.len()));
        let (mut gains, mut lead) = (vec![Mean::default(); tried.len()], Mean::default());
        for rows in rows.chunks(PART) {
            let all = nuisance.score((fold, rows), model, &policies, &Hidden::default(), budget).await?;
            let mean = |gain: &dyn Fn(usize) -> f32| {
                Mean::of(|| {
                    rows.iter().enumerate().map(|(at, row)| (nuisance.data.unit_of(*row as usize), gain(at)))
                })
            };
            gains.iter_mut().zip(&all).for_each(|(gain, own)| *gain = gain.join(mean(&|at| own.gains[at])));
            lead = lead.join(mean(&|at| all[today].gains[at] - all[chosen].gains[at]));
            scores.extend(&all[chosen]);
        }
        Ok(Trial {
            gains,
            chosen: Arc::clone(&policies[chosen]),
            scores,
            today: Arc::clone(&policies[today]),
            lead,
        })
    }
}

fn join(means: impl Iterator<Item = Mean>) -> Mean {
    means.fold(Mean::default(), Mean::join)
}

/// With `judges`, it also gives the verdict.
pub fn learn(
    data: Arc<Decisions>,
    settings: Settings,
    judges: bool,
    spawner: &Spawner,
) -> Work<'_, Result<Learned>> {
    Box::pin(async move {
        let repeats = settings.learners != [Learner::Network];
        let (judge, effects) =
            Judge::fit_with(&data, repeats, &data.adjusted_columns(), &settings, spawner).await;
        let (repeats, folds) = (judge.models.len(), judge.models[0].len());
        let learning = Arc::new(Learning { judge, effects, settings });
        let (tried, work) = (learning.tried(), 1 + (data.rows() / CHUNK / folds) as u64);
        let trial = |at: usize| {
            let learning = Arc::clone(&learning);
            Task::new(
                work,
                move |budget| async move { learning.try_fold(at / folds, at % folds, &budget).await },
            )
        };
        let trials = spawner.all((0..repeats * folds).map(trial).collect::<Vec<_>>(), 0.7).await;
        let overall = |read: &dyn Fn(&Trial) -> Mean| {
            Mean::average(
                &trials.chunks(folds).map(|trials| join(trials.iter().map(read))).collect::<Vec<_>>(),
            )
        };
        let compare = |learner: &Learner| {
            let place = tried.iter().position(|own| own == learner);
            let gain = place.and_then(|at| overall(&|trial| trial.gains[at]).interval(data.reward_spread));
            Compared {
                learner: *learner,
                gain: gain.filter(|gain| gain.low < gain.high),
                is_tried: place.is_some(),
            }
        };
        let compared = learning.settings.learners.iter().map(compare).collect();
        let is_determined = learning.judge.nuisances[0].is_determined;
        let keeps = |lead: Mean| {
            tried.contains(&Learner::Today)
                && (is_determined || (lead.z() > CLEARLY.0 && lead.freedom >= CLEARLY.1))
        };
        let is_kept = keeps(overall(&|trial| trial.lead));
        let learner = if is_kept { Learner::Today } else { learning.effects.choose(&tried, None) };
        let own = Arc::clone(&learning);
        let delivered =
            Task::new(work, move |budget| async move { Ok(own.policy(learner, None, &budget).await) });
        let policy = spawner.all([delivered], 0.3).await.remove(0);

        let mut assessment = None;
        if judges {
            let (mut policies, mut scores, mut is_any_kept) =
                (vec![Vec::new(); repeats], vec![Vec::new(); repeats], false);
            let leads: Vec<_> = trials.iter().map(|trial| trial.lead).collect();
            for (at, trial) in trials.into_iter().enumerate() {
                let others = (0..leads.len()).filter(|other| other / folds == at / folds && *other != at);
                let is_kept = keeps(join(others.map(|other| leads[other])));
                policies[at / folds].push(if is_kept { trial.today } else { trial.chosen });
                scores[at / folds].push(trial.scores);
                is_any_kept |= is_kept;
            }
            if is_any_kept {
                scores.clear();
                scores = learning.judge.scores(&policies, &Hidden::default(), usize::MAX, spawner).await;
            }
            assessment = Some(learning.judge.decide(&policies, scores, &policy, true, spawner).await?);
        }
        Ok(Learned { policy, learner, compared, assessment })
    })
}
