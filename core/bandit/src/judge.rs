//! The fitted models that judge any policy on some decisions.

use std::sync::Arc;

use offbeat_data::{Dataset, Episode, MIN_TEST_EPISODES};
use offbeat_evaluate::decisions::{DecisionFacts, DecisionReason};
use offbeat_evaluate::limits::LimitShare;
use offbeat_evaluate::{Assessment, Question, Reason, Verdict, ask};
use offbeat_policy::Policy;
use offbeat_policy::error::Result;
use offbeat_policy::rounds::{Spawner, Work};
use offbeat_policy::stats::Interval;
use offbeat_policy::task::Task;
use offbeat_regress::Model;

use crate::costs::Costs;
use crate::decisions::Decisions;
use crate::effects::{Effects, Settings};
use crate::explain::explain;
use crate::leaves::readable;
use crate::nuisance::{CHUNK, Nuisance};
use crate::scores::{Hidden, Scores};
use crate::tally::Mean;
use crate::verdict::{Scored, conclude};

/// A small log is divided into folds several times, until so many rows have been scored, so that no figure hangs on
/// one division. A row of more than so many columns counts as several.
const REPEATS: (usize, usize, usize) = (6, 30_000, 25);
/// A guess about a column is first tried on this many rows of each fold, with the models as they are.
const SCREENED: usize = 10_000;

/// By division, and then by fold.
pub type FoldPolicies = Vec<Vec<Arc<dyn Policy>>>;

#[derive(Clone)]
pub struct Judge {
    pub(crate) nuisances: Vec<Arc<Nuisance>>,
    /// By division and fold: the effects, from the other folds.
    pub(crate) models: Vec<Vec<Arc<Model>>>,
    pub(crate) costs: Option<Arc<Costs>>,
    /// The policy that gains are over, if not the logger.
    against: Option<Arc<dyn Policy>>,
}

impl Judge {
    /// Unless it `repeats`, there is one division into folds.
    pub fn fit<'a>(data: &'a Arc<Decisions>, repeats: bool, spawner: &'a Spawner) -> Work<'a, Self> {
        Box::pin(async move {
            Self::fit_with(data, repeats, &data.adjusted_columns(), &Settings::default(), spawner)
                .await
                .0
                .with_costs(spawner)
                .await
        })
    }

    pub(crate) async fn with_costs(self, spawner: &Spawner) -> Self {
        Self { costs: Costs::fit(self.data(), self.nuisances.len(), spawner).await.map(Arc::new), ..self }
    }

    /// The mean spend of the log and of the `policies` of the first division, if there is a budget.
    async fn spend(&self, policies: &[Arc<dyn Policy>], spawner: &Spawner) -> Option<LimitShare> {
        let (costs, data) = (self.costs.as_ref()?, self.data());
        let task = |(fold, policy): (usize, &Arc<dyn Policy>)| {
            let (costs, nuisance, policy) =
                (Arc::clone(costs), Arc::clone(&self.nuisances[0]), Arc::clone(policy));
            Task::new(1 + (data.rows() / CHUNK / policies.len()) as u64, move |budget| async move {
                let rows = nuisance.folds.rows(|own| own == fold);
                let spends = costs.spends(&nuisance.data, (0, fold), &rows, &policy, &budget).await?;
                Ok(Mean::of(|| {
                    rows.iter().map(|row| nuisance.data.unit_of(*row as usize)).zip(spends.iter().copied())
                }))
            })
        };
        let own = spawner
            .all(policies.iter().enumerate().map(task).collect::<Vec<_>>(), 0.2)
            .await
            .into_iter()
            .fold(Mean::default(), Mean::join);
        let (features, excesses) = (data.dataset.features(), data.excesses());
        let logged = Mean::of(|| (0..data.rows()).map(|row| (data.unit_of(row), excesses[row])));
        Some(LimitShare::of_budget(
            features.limits.last()?,
            features.budget?,
            [logged, own].map(|own| own.interval(1.0)),
        ))
    }

    pub(crate) async fn fit_with(
        data: &Arc<Decisions>,
        repeats: bool,
        columns: &[usize],
        settings: &Settings,
        spawner: &Spawner,
    ) -> (Self, Effects) {
        let repeats = if repeats {
            (REPEATS.1 / data.rows() / columns.len().div_ceil(REPEATS.2).max(1)).clamp(1, REPEATS.0)
        } else {
            1
        };
        let nuisances = Nuisance::fit(data, repeats, columns, spawner).await;
        let (effects, folds) = (Effects::fit(&nuisances, settings, spawner).await, nuisances[0].folds.count);
        let of_repeat =
            |repeat| (0..folds).map(|fold| Arc::new(effects.outcome_model(Some((repeat, fold))))).collect();
        (
            Self { models: (0..repeats).map(of_repeat).collect(), nuisances, costs: None, against: None },
            effects,
        )
    }

    fn data(&self) -> &Arc<Decisions> {
        &self.nuisances[0].data
    }

    /// For each fold of the first division, the steps of all the others.
    pub fn training_steps(&self) -> Vec<Vec<u32>> {
        let (folds, steps) = (&self.nuisances[0].folds, &self.data().steps);
        (0..folds.count)
            .map(|own| folds.rows(|fold| fold != own).iter().map(|row| steps[*row as usize]).collect())
            .collect()
    }

    /// Scores the first `most` rows of each fold.
    pub(crate) async fn scores(
        &self,
        policies: &FoldPolicies,
        hidden: &Hidden,
        most: usize,
        spawner: &Spawner,
    ) -> Vec<Vec<Scores>> {
        let mut tasks = Vec::new();
        for ((nuisance, models), policies) in self.nuisances.iter().zip(&self.models).zip(policies) {
            for (fold, (model, policy)) in models.iter().cloned().zip(policies.iter().cloned()).enumerate() {
                let (nuisance, hidden) = (Arc::clone(nuisance), hidden.clone());
                let policies: Vec<_> = [policy].into_iter().chain(self.against.clone()).collect();
                tasks.push(Task::new(
                    1 + (nuisance.data.rows() / CHUNK / models.len()) as u64,
                    move |budget| async move {
                        let rows = nuisance.folds.rows(|own| own == fold);
                        let rows = (fold, &rows[..rows.len().min(most)]);
                        let mut all =
                            nuisance.score(rows, &model, &policies, &hidden, &budget).await?.into_iter();
                        let mut own = all.next().unwrap_or_default();
                        all.for_each(|other| own.subtract(&other));
                        Ok(own)
                    },
                ));
            }
        }
        let mut all = spawner.all(tasks, 0.5).await.into_iter();
        policies.iter().map(|own| all.by_ref().take(own.len()).collect()).collect()
    }

    fn everywhere(&self, policy: &Arc<dyn Policy>) -> FoldPolicies {
        self.models.iter().map(|models| vec![Arc::clone(policy); models.len()]).collect()
    }

    /// The gain of a policy that has seen none of these decisions, or the first reason why there is none.
    pub fn gain<'a>(
        &'a self,
        policy: Arc<dyn Policy>,
        spawner: &'a Spawner,
    ) -> Work<'a, std::result::Result<Interval, Reason>> {
        Box::pin(async move {
            let scores =
                self.scores(&self.everywhere(&policy), &Hidden::default(), usize::MAX, spawner).await;
            let mut found = conclude(&Scored { nuisances: &self.nuisances, scores: &scores }, false).0;
            found.gain.ok_or_else(|| found.reasons.remove(0))
        })
    }

    /// The verdict on such a policy.
    async fn assess(&self, policy: Arc<dyn Policy>, spawner: &Spawner) -> Result<Assessment> {
        let policies = self.everywhere(&policy);
        let scores = self.scores(&policies, &Hidden::default(), usize::MAX, spawner).await;
        self.decide(&policies, scores, &*policy, false, spawner).await
    }

    /// The same for its gain over an `other`.
    async fn assess_against(
        &self,
        policy: Arc<dyn Policy>,
        other: Arc<dyn Policy>,
        spawner: &Spawner,
    ) -> Result<Assessment> {
        let mut alone = Vec::new();
        for policies in [&policy, &other].map(|own| self.everywhere(own)) {
            let scores = self.scores(&policies, &Hidden::default(), usize::MAX, spawner).await;
            let mut found = conclude(&Scored { nuisances: &self.nuisances, scores: &scores }, false).0;
            found.budget.extend(self.spend(&policies[0], spawner).await);
            alone.push((found, scores.into_iter().flatten().map(|own| own.gains).collect::<Vec<_>>()));
        }
        let (own, theirs) = (&alone[0].0, &alone[1].0);
        if let Some(open) = own.unless_both_judged(theirs) {
            return Ok(open);
        }
        let mut found = if alone[0].1 == alone[1].1 {
            let gain = Some(Interval { value: 0.0, low: 0.0, high: 0.0 });
            Assessment {
                verdict: Verdict::NoClearDifference,
                reasons: vec![Reason::SameActions],
                gain,
                gain_per_step: gain,
                ..own.clone()
            }
        } else {
            Self { against: Some(other), costs: None, ..self.clone() }.assess(policy, spawner).await?
        };
        for (row, alone) in found.estimators.iter_mut().zip(&own.estimators) {
            (row.value, row.low, row.high) = (alone.value, alone.low, alone.high);
        }
        (found.behaviour, found.policy) = (theirs.policy, own.policy);
        found.hold_to(own.limits_against(theirs));
        Ok(found)
    }

    /// The verdict on a policy that was learned from all of them. Each fold judges one that was learned in the same way
    /// from its [`Judge::training_steps`].
    pub fn assess_by_fold<'a>(
        &'a self,
        by_fold: Vec<Arc<dyn Policy>>,
        delivered: &'a dyn Policy,
        spawner: &'a Spawner,
    ) -> Work<'a, Result<Assessment>> {
        Box::pin(async move {
            let policies = vec![by_fold];
            let scores = self.scores(&policies, &Hidden::default(), usize::MAX, spawner).await;
            self.decide(&policies, scores, delivered, true, spawner).await
        })
    }

    pub(crate) async fn decide(
        &self,
        policies: &FoldPolicies,
        scores: Vec<Vec<Scores>>,
        delivered: &dyn Policy,
        is_cross_fitted: bool,
        spawner: &Spawner,
    ) -> Result<Assessment> {
        let scored = Scored { nuisances: &self.nuisances, scores: &scores };
        let (mut assessment, since) = conclude(&scored, is_cross_fitted);
        let (gain, data) = (scored.mean(since, |own| &own.gains), self.data());
        assessment.segments = scored.segments(since, is_cross_fitted);
        assessment.rule = delivered
            .trained()
            .map(|own| readable(own, &scored, since, is_cross_fitted))
            .transpose()?
            .flatten();
        if assessment.gain.is_none() {
            let leaves =
                assessment.rule.iter_mut().flat_map(|rule| &mut rule.leaves).map(|leaf| &mut leaf.gain);
            assessment
                .segments
                .iter_mut()
                .map(|own| &mut own.gain)
                .chain(leaves)
                .for_each(|gain| *gain = None);
        }
        drop(scores);
        assessment.explanation = Some(explain(&self.nuisances[0], &self.models[0][0], delivered)?);
        let mut others = Vec::new();
        for set in Question::candidates(&assessment, data.dataset.features()) {
            let features: Vec<_> = set.iter().flat_map(|own| own.features.clone()).collect();
            let columns = set.iter().flat_map(|own| data.columns_of(&own.features)).collect();
            let other = self
                .under_other_timing(
                    &policies[..1].to_vec(),
                    Hidden { features, columns },
                    (gain, since),
                    spawner,
                )
                .await;
            others.push(other.interval(data.reward_spread));
        }
        ask(&mut assessment, data.dataset.features(), others);
        assessment.hold_to(Vec::from_iter(self.spend(&policies[0], spawner).await));
        Ok(assessment)
    }

    /// The `gain` since some step, if some inputs were recorded after the decision, or some other columns before it.
    async fn under_other_timing(
        &self,
        policies: &FoldPolicies,
        hidden: Hidden,
        (gain, since): (Mean, u32),
        spawner: &Spawner,
    ) -> Mean {
        let (mut columns, mut features) = (self.nuisances[0].columns.clone(), Vec::new());
        if columns.contains(&hidden.columns[0]) {
            let scores = self.scores(policies, &hidden, SCREENED, spawner).await;
            let rough = Scored { nuisances: &self.nuisances, scores: &scores }.mean(since, |own| &own.gains);
            if rough.z() > 5.0 || rough.value - rough.variance.sqrt() > 0.75 * gain.value {
                return Mean { value: rough.value, ..gain };
            }
            columns.retain(|column| !hidden.columns.contains(column));
            features = hidden.features;
        } else {
            columns.extend(hidden.columns);
        }
        let other = Self {
            against: self.against.clone(),
            ..Self::fit_with(self.data(), false, &columns, &Settings::default(), spawner).await.0
        };
        let scores =
            other.scores(policies, &Hidden { features, columns: Vec::new() }, usize::MAX, spawner).await;
        Scored { nuisances: &other.nuisances, scores: &scores }.mean(since, |own| &own.gains)
    }
}

/// The verdict on a policy, from some `episodes` that its training has not seen. Its gain is over the log, or `against`
/// another policy.
pub fn evaluate(
    (policy, against): (Arc<dyn Policy>, Option<Arc<dyn Policy>>),
    dataset: Dataset,
    episodes: Vec<Episode>,
    spawner: &Spawner,
) -> Work<'_, Result<Assessment>> {
    Box::pin(async move {
        let (unseen, all) = (episodes.len(), dataset.episodes.len());
        let reason = match policy
            .origin()
            .and_then(|origin| dataset.overlap(&episodes, origin.sketch.as_ref()?))
        {
            _ if unseen < MIN_TEST_EPISODES => Reason::Decisions(DecisionReason::TooFew { unseen, all }),
            Some(share) => Reason::SeenSteps { share },
            None => {
                let data =
                    Task::new(1, move |_| async move { Ok(Arc::new(Decisions::new(&dataset, &episodes))) });
                let data = spawner.all([data], 0.05).await.remove(0);
                let judge = Judge::fit(&data, true, spawner).await;
                return match against {
                    Some(other) => judge.assess_against(policy, other, spawner).await,
                    None => judge.assess(policy, spawner).await,
                };
            }
        };
        let rewards: Vec<_> = episodes.iter().map(|episode| dataset.view().reward(episode.start)).collect();
        Ok(Assessment {
            reasons: vec![reason],
            decisions: Some(DecisionFacts::new(&dataset)),
            ..Assessment::open(Interval::of_mean(&rewards), unseen, unseen)
        })
    })
}
