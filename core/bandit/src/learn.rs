//! Learns a policy from all decisions, and has each fold judge one that was learned and chosen without it.

use std::sync::Arc;

use offbeat_evaluate::limits::spend;
use offbeat_evaluate::readable::Readable;
use offbeat_evaluate::{Assessment, BudgetPoint};
use offbeat_policy::error::Result;
use offbeat_policy::rounds::{Spawner, Work};
use offbeat_policy::stats::Interval;
use offbeat_policy::task::{Budget, Task};
use offbeat_policy::{Policy, TrainedPolicy};
use offbeat_regress::{CONSTANT, LINEAR, Model};

use crate::decisions::Decisions;
use crate::effects::{Effects, Learner, Settings, Without};
use crate::judge::Judge;
use crate::leaves::readable;
use crate::nuisance::{CHUNK, Nuisance};
use crate::pricing::Pricing;
use crate::scores::{Hidden, Scores};
use crate::tally::Mean;
use crate::verdict::{Scored, widen_for_learning};

/// Today's behaviour is kept if it beats the best learner by this many standard errors, with so many degrees of freedom.
const CLEARLY: (f64, f64) = (1.5, 15.0);

/// All learners are scored on this many rows at a time, and only the scores of one are kept.
const PART: usize = 256 * CHUNK;

/// The curve of the gain over the budget has so many points, each from at most so many rows of a fold.
const CURVE: (usize, usize) = (9, 20_000);
/// Those that can be put in words.
const SMALL: [Learner; 3] = [Learner::Constant, Learner::Tree, Learner::Linear];
/// A linear rule is small with up to so many features.
const FEW_FEATURES: usize = 12;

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
    /// For each learner that is tried: the chosen one's gain over it, and its policy if that is small.
    behind: Vec<Mean>,
    small: Vec<Option<Arc<dyn Policy>>>,
    /// The spend and the gain under other budgets.
    curve: Vec<[Mean; 2]>,
}

impl Learning {
    fn tried(&self) -> Vec<Learner> {
        self.settings.learners.iter().copied().filter(|learner| self.effects.has(*learner)).collect()
    }

    /// Under a budget, the best that can give an action to some rows and not to all.
    fn choose(&self, without: Without) -> Learner {
        let mut tried = self.tried();
        if self.judge.costs.is_some() && tried.contains(&Learner::Linear) {
            tried.retain(|own| *own >= Learner::Linear);
        }
        self.effects.choose(&tried, without)
    }

    fn nuisance(&self, without: Without) -> &Nuisance {
        &self.judge.nuisances[without.map_or(0, |own| own.0)]
    }

    /// Boosted trees and networks are the mean of the pairs' models. The delivered policy of any other kind is fitted
    /// anew, and so is every tree, since a mean of trees is none.
    async fn model(&self, learner: Learner, without: Without, budget: &Budget) -> Option<Model> {
        let fold = without.map(|own| own.1);
        let anew = async |stage| {
            self.nuisance(without)
                .fit_effects(learner, fold.as_slice(), &self.settings, budget)
                .await
                .at(stage)
        };
        match (learner, without) {
            (Learner::Today, _) => None,
            (Learner::Tree, _) | (Learner::Constant, None) => Some(anew(CONSTANT).await),
            (Learner::Linear, None) => Some(anew(LINEAR).await),
            _ => Some(self.effects.model(learner, without)),
        }
    }

    /// Present under a budget.
    async fn pricing(
        &self,
        learner: Learner,
        model: Option<&Model>,
        without: Without,
        budget: &Budget,
    ) -> Option<Pricing<'_>> {
        Some(
            Pricing::new(
                self.nuisance(without),
                self.judge.costs.as_ref()?,
                (model?, learner < Learner::Linear),
                without,
                budget,
            )
            .await,
        )
    }

    async fn policy(&self, learner: Learner, without: Without, budget: &Budget) -> Result<TrainedPolicy> {
        let (nuisance, model) = (self.nuisance(without), self.model(learner, without, budget).await);
        let (policy, effects) = match self.pricing(learner, model.as_ref(), without, budget).await {
            Some(pricing) => (pricing.policy(budget).await?, model),
            None => (
                nuisance.policy(model.as_ref(), without.map(|own| own.1)),
                (model.is_none() && without.is_none()).then(|| self.effects.outcome_model(None)),
            ),
        };
        Ok(if without.is_none() { nuisance.with_rewards(policy, effects.as_ref()) } else { policy })
    }

    /// That of one fold of the first division, if there is a budget.
    async fn curve(&self, learner: Learner, fold: usize, budget: &Budget) -> Result<Vec<[Mean; 2]>> {
        let (nuisance, without) = (&self.judge.nuisances[0], Some((0, fold)));
        let Some(costs) = &self.judge.costs else { return Ok(Vec::new()) };
        let model = self.model(learner, without, budget).await;
        let policies = self
            .pricing(learner, model.as_ref(), without, budget)
            .await
            .map_or(Vec::new(), |own| own.curve(CURVE.0));
        let (mut rows, mut curve) = (nuisance.folds.rows(|own| own == fold), Vec::new());
        rows.truncate(CURVE.1);
        let scores = nuisance
            .score((fold, &rows), &self.judge.models[0][fold], &policies, &Hidden::default(), budget)
            .await?;
        for (policy, scores) in policies.iter().zip(scores) {
            let spends = costs.spends(&nuisance.data, (0, fold), &rows, policy, budget).await?;
            curve.push([spends, scores.gains].map(|own| {
                Mean::of(|| {
                    rows.iter().map(|row| nuisance.data.unit_of(*row as usize)).zip(own.iter().copied())
                })
            }));
        }
        Ok(curve)
    }

    async fn try_fold(&self, repeat: usize, fold: usize, budget: &Budget) -> Result<Trial> {
        let (nuisance, tried, mut policies) =
            (&self.judge.nuisances[repeat], self.tried(), Vec::<Arc<dyn Policy>>::new());
        for learner in &tried {
            policies.push(Arc::new(self.policy(*learner, Some((repeat, fold)), budget).await?));
        }
        let (rows, model) = (nuisance.folds.rows(|own| own == fold), &self.judge.models[repeat][fold]);
        let place = |wanted: Learner| tried.iter().position(|learner| *learner == wanted);
        let chosen = place(self.choose(Some((repeat, fold)))).unwrap_or(0);
        let (today, mut scores) = (place(Learner::Today).unwrap_or(chosen), Scores::with_room(rows.len()));
        let (mut gains, mut lead) = (vec![Mean::default(); tried.len()], Mean::default());
        let mut behind = gains.clone();
        for rows in rows.chunks(PART) {
            let all = nuisance.score((fold, rows), model, &policies, &Hidden::default(), budget).await?;
            let mean = |gain: &dyn Fn(usize) -> f32| {
                Mean::of(|| {
                    rows.iter().enumerate().map(|(at, row)| (nuisance.data.unit_of(*row as usize), gain(at)))
                })
            };
            gains.iter_mut().zip(&all).for_each(|(gain, own)| *gain = gain.join(mean(&|at| own.gains[at])));
            lead = lead.join(mean(&|at| all[today].gains[at] - all[chosen].gains[at]));
            for ((behind, own), _) in
                behind.iter_mut().zip(&all).zip(&tried).filter(|(_, learner)| SMALL.contains(learner))
            {
                *behind = behind.join(mean(&|at| all[chosen].gains[at] - own.gains[at]));
            }
            scores.extend(&all[chosen]);
        }
        Ok(Trial {
            gains,
            chosen: Arc::clone(&policies[chosen]),
            scores,
            today: Arc::clone(&policies[today]),
            lead,
            behind,
            small: policies
                .iter()
                .zip(&tried)
                .map(|(own, learner)| SMALL.contains(learner).then(|| Arc::clone(own)))
                .collect(),
            curve: if repeat == 0 { self.curve(tried[chosen], fold, budget).await? } else { Vec::new() },
        })
    }
}

fn join(means: impl Iterator<Item = Mean>) -> Mean {
    means.fold(Mean::default(), Mean::join)
}

async fn deliver(learning: &Arc<Learning>, learner: Learner, spawner: &Spawner) -> TrainedPolicy {
    let (own, work) = (Arc::clone(learning), 1 + (learning.judge.nuisances[0].data.rows() / CHUNK) as u64);
    spawner
        .all([Task::new(work, move |budget| async move { own.policy(learner, None, &budget).await })], 0.3)
        .await
        .remove(0)
}

/// The gain over the spend, from the `trials` of the first division.
fn budget_curve(data: &Decisions, trials: &[Trial]) -> Vec<BudgetPoint> {
    let point = |at: usize| {
        let [excess, gain] = [0, 1].map(|part| join(trials.iter().map(|trial| trial.curve[at][part])));
        Some(BudgetPoint {
            spend: spend(data.dataset.features().budget?, excess.interval(1.0)?).value,
            gain: widen_for_learning(gain).interval(data.reward_spread)?,
        })
    };
    let mut points: Vec<_> = (0..trials[0].curve.len()).filter_map(point).collect();
    points.sort_by(|a, b| a.spend.total_cmp(&b.spend));
    points.dedup();
    points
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
        let judge = judge.with_costs(spawner).await;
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
                && learning.judge.costs.is_none()
                && (is_determined || (lead.z() > CLEARLY.0 && lead.freedom >= CLEARLY.1))
        };
        let is_kept = keeps(overall(&|trial| trial.lead));
        let learner = if is_kept { Learner::Today } else { learning.choose(None) };
        let policy = deliver(&learning, learner, spawner).await;

        let mut assessment = None;
        if judges {
            let is_small = |at: &usize| {
                SMALL.contains(&tried[*at])
                    && (tried[*at] != Learner::Linear || data.dataset.features().own <= FEW_FEATURES)
            };
            let behind = |at: usize| overall(&|trial| trial.behind[at]);
            let small = (0..tried.len())
                .filter(is_small)
                .min_by(|a, b| behind(*a).value.total_cmp(&behind(*b).value))
                .filter(|_| learner >= Learner::Boost);
            let of_division = |trials: &[Trial], at: usize| {
                trials.iter().filter_map(|trial| trial.small[at].clone()).collect()
            };
            let small = small.map(|at| {
                (tried[at], behind(at), trials.chunks(folds).map(|own| of_division(own, at)).collect())
            });
            let curve = budget_curve(&data, &trials[..folds]);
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
            let found =
                assessment.insert(learning.judge.decide(&policies, scores, &policy, true, spawner).await?);
            found.budget_curve = if found.gain.is_some() { curve } else { Vec::new() };
            if let Some((learner, behind, policies)) =
                small.filter(|_| found.gain.is_some() && found.rule.is_none())
            {
                let (policy, nuisances) =
                    (deliver(&learning, learner, spawner).await, &learning.judge.nuisances);
                let scores = learning.judge.scores(&policies, &Hidden::default(), usize::MAX, spawner).await;
                let gives_up = widen_for_learning(behind).interval(data.reward_spread);
                found.rule = readable(&policy, &Scored { nuisances, scores: &scores }, 0, true)?
                    .map(|own| Readable { gives_up, ..own });
            }
            // Today's behaviour is stored as a constant, behind the logger's model.
            found.rule.take_if(|_| learner == Learner::Today);
        }
        Ok(Learned { policy, learner, compared, assessment })
    })
}
