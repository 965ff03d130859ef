//! Draws the verdict from a policy's scores.

use std::sync::Arc;

use offbeat_data::{MIN_TEST_EPISODES, Segments};
use offbeat_evaluate::decisions::{Clusters, DecisionFacts, DecisionReason};
use offbeat_evaluate::{Assessment, EstimatorRow, ExperimentPlan, Latest, Reason, Segment, Verdict};
use offbeat_policy::stats::Interval;

use crate::decisions::Decisions;
use crate::nuisance::Nuisance;
use crate::overlap::Probabilities;
use crate::robustness::robustness;
use crate::scores::{Counts, Scores};
use crate::tally::Mean;

/// The share that cross-fitting adds to the variance, up to a gain of so many standard errors.
const SHARED: (f64, f64) = (0.4, 3.0);
/// A variance that rests on no more rows than this is not to be trusted.
const FEW_ROWS: f64 = 20.0;
/// Two stretches of time differ from this many standard errors.
const DRIFT: f64 = 2.7;
/// Recent practice is at least this many rows, and a sixteenth of the log.
const LEAST_RECENT: usize = 100;

pub struct Scored<'a> {
    pub nuisances: &'a [Arc<Nuisance>],
    /// By division and fold. They may be of only the first rows.
    pub scores: &'a [Vec<Scores>],
}

impl Scored<'_> {
    fn data(&self) -> &Decisions {
        &self.nuisances[0].data
    }

    /// Of what `value` makes of each row and its score, over some steps.
    fn mean_of(
        &self,
        steps: std::ops::Range<u32>,
        read: fn(&Scores) -> &Vec<f32>,
        value: impl Fn(usize, f32) -> f32,
    ) -> Mean {
        self.mean_where(&|row| steps.contains(&self.data().steps[row]), read, value)
    }

    fn mean_where(
        &self,
        is_wanted: &dyn Fn(usize) -> bool,
        read: fn(&Scores) -> &Vec<f32>,
        value: impl Fn(usize, f32) -> f32,
    ) -> Mean {
        let data = self.data();
        let of_division = |(nuisance, scores): (&Arc<Nuisance>, &Vec<Scores>)| {
            Mean::of(|| {
                let mut rest: Vec<_> = scores.iter().map(|own| read(own).iter()).collect();
                let rows = nuisance
                    .folds
                    .by_row
                    .iter()
                    .enumerate()
                    .filter_map(move |(row, fold)| Some((row, *rest[usize::from(*fold)].next()?)));
                rows.filter(|(row, _)| is_wanted(*row))
                    .map(|(row, score)| (data.unit_of(row), value(row, score)))
            })
        };
        Mean::average(&self.nuisances.iter().zip(self.scores).map(of_division).collect::<Vec<_>>())
    }

    pub fn mean(&self, since: u32, read: fn(&Scores) -> &Vec<f32>) -> Mean {
        self.mean_of(since..u32::MAX, read, |_, score| score)
    }

    fn counts(&self) -> Counts {
        let mut counts = Counts::default();
        self.scores[0].iter().for_each(|own| counts.add(own.counts));
        counts
    }

    /// The rows of one of so many `groups`, and their gain.
    pub fn gain_among(
        &self,
        since: u32,
        is_in: &dyn Fn(usize) -> bool,
        groups: usize,
        is_cross_fitted: bool,
    ) -> (usize, Option<Interval>) {
        let data = self.data();
        let mean = self.mean_where(
            &|row| data.steps[row] >= since && is_in(row),
            |own| &own.gains,
            |_, score| score,
        );
        let mean = widen_for_rare_errors(mean, self.counts(), data.rows());
        let mean = if is_cross_fitted { widen_for_learning(mean) } else { mean };
        (mean.rows, mean.among(groups, data.reward_spread).filter(|_| mean.rows >= MIN_TEST_EPISODES))
    }

    pub fn segments(&self, since: u32, is_cross_fitted: bool) -> Vec<Segment> {
        let data = self.data();
        let Some(Segments { labels, place, .. }) = &data.dataset.features().segments else {
            return Vec::new();
        };
        let codes: Vec<_> =
            data.steps.iter().map(|step| data.dataset.stored(*step as usize, *place) as u8).collect();
        let segment = |(at, label): (usize, &String)| {
            let (rows, gain) =
                self.gain_among(since, &|row| usize::from(codes[row]) == at, labels.len(), is_cross_fitted);
            Segment { label: label.clone(), rows, gain }
        };
        labels.iter().enumerate().map(segment).collect()
    }

    /// The first step of recent practice: the longest end of the log whose own end has no other gain. The scores
    /// show a large change, and the model alone shows a change of the logger that is smaller than their noise.
    fn recent(&self) -> u32 {
        let mut steps = if self.data().has_trend() { self.data().steps.clone() } else { return 0 };
        steps.sort_unstable();
        let lengths = (0..5).map(|halvings| steps.len() >> halvings).filter(|rows| *rows >= LEAST_RECENT);
        let starts: Vec<_> = lengths.map(|rows| steps[steps.len() - rows]).collect();
        let changes = |first: u32, later: u32| {
            let change = |read: fn(&Scores) -> &Vec<f32>| {
                let [before, after] =
                    [first..later, later..u32::MAX].map(|steps| self.mean_of(steps, read, |_, score| score));
                let is_known = before.freedom.min(after.freedom) >= 4.0;
                Mean {
                    value: if is_known { after.value - before.value } else { 0.0 },
                    variance: after.variance + before.variance,
                    ..after
                }
            };
            let (scored, modelled) = (change(|own| &own.gains), change(|own| &own.modelled));
            let error = self.mean(first, |own| &own.gains).variance.sqrt();
            scored.z().abs() > DRIFT || (modelled.z().abs() > DRIFT && modelled.value.abs() > 1.5 * error)
        };
        let is_steady = |at: &usize| starts[at + 1..].iter().all(|later| !changes(starts[*at], *later));
        (1..starts.len()).find(is_steady).filter(|_| !is_steady(&0)).map_or(0, |at| starts[at])
    }
}

/// Each fold's rows shape the policies that the others judge, so the folds' luck is shared. That adds to the variance
/// where the gain is not clear, and nothing where it is.
pub fn widen_for_learning(gain: Mean) -> Mean {
    let more = SHARED.0 * (SHARED.1 / gain.z().abs()).min(1.0);
    Mean { variance: gain.variance * (1.0 + more), ..gain }
}

/// A seldom taken action may just not have met a rare reward, and its scores then vary far less than they could. So
/// where the variance rests on few rows, it is at least that of the same errors dealt among the actions at random.
/// `counts` are of `all` rows.
fn widen_for_rare_errors(gain: Mean, counts: Counts, all: usize) -> Mean {
    let (dealt, rows) = (
        counts.null_squares / all as f64 / gain.rows as f64,
        counts.null_squares.powi(2) / counts.null_fourths,
    );
    Mean { variance: gain.variance + (FEW_ROWS / rows).min(1.0) * (dealt - gain.variance).max(0.0), ..gain }
}

/// Why nothing can be estimated at all.
fn obstacle(nuisance: &Nuisance, facts: &DecisionFacts) -> Option<DecisionReason> {
    let data = &nuisance.data;
    match &facts.clusters {
        _ if data.rows() < MIN_TEST_EPISODES => {
            Some(DecisionReason::TooFew { unseen: data.rows(), all: data.dataset.episodes.len() })
        }
        Some(clusters) if clusters.count < MIN_TEST_EPISODES => {
            Some(DecisionReason::TooFewClusters(clusters.clone()))
        }
        _ if data.reward_spread == 0.0 => {
            Some(DecisionReason::ConstantReward { reward: facts.reward.clone() })
        }
        _ => (nuisance.probabilities == Probabilities::Misfit(true))
            .then_some(DecisionReason::Misfit { say_more: true }),
    }
}

/// Also gives the first step that it rests on.
pub fn conclude(scored: &Scored, is_cross_fitted: bool) -> (Assessment, u32) {
    let (nuisance, data, since) = (&scored.nuisances[0], scored.data(), scored.recent());
    let counts = scored.counts();
    let [untried, determined] =
        [counts.untried, counts.determined].map(|rows| rows as f64 / data.rows() as f64);
    let is_logged = nuisance.probabilities == Probabilities::Fit;
    let clusters = data
        .dataset
        .features()
        .clusters
        .as_ref()
        .map(|(column, _)| Clusters { column: column.clone(), count: data.units() });
    let mut facts = DecisionFacts {
        clusters,
        logged_probabilities: is_logged,
        untried,
        ..DecisionFacts::new(&data.dataset)
    };
    let reward = facts.reward.clone();

    let level = |read, share: f32| {
        let found = scored
            .mean_of(since..u32::MAX, read, |row, gain| data.rewards[row] + share * gain)
            .interval(data.reward_spread)?;
        let [value, low, high] =
            [found.value, found.low, found.high].map(|figure| figure + data.reward_centre);
        Some(Interval { value, low, high })
    };
    let gain = |since, read| {
        let mean = widen_for_rare_errors(scored.mean(since, read), counts, data.rows());
        if is_cross_fitted { widen_for_learning(mean) } else { mean }
    };
    let (mean, behaviour) = (gain(since, |own| &own.gains), level(|own| &own.gains, 0.0));
    let mut assessment =
        Assessment { cross_fitted: is_cross_fitted, ..Assessment::open(behaviour, mean.rows, mean.rows) };
    let found = mean.interval(data.reward_spread).filter(|gain| gain.low < gain.high);
    let is_clear = found.is_some_and(|gain| gain.low > 0.0 || gain.high < 0.0);
    let uncovered = match () {
        () if nuisance.is_determined => Some(DecisionReason::Determined { share: determined }),
        () if found.is_none() || (untried > 0.5 && !is_clear) => {
            Some(DecisionReason::Untried { rows: counts.untried, share: untried })
        }
        () => None,
    };
    let (obstacle, mut reasons) = (obstacle(nuisance, &facts), Vec::new());
    if obstacle.is_none() && uncovered.is_some() {
        assessment.trial = Some(ExperimentPlan::new(&data.dataset, &data.dataset.actions));
    }
    match (obstacle.or(uncovered), found) {
        (None, Some(found)) => {
            let reason;
            (assessment.verdict, reason) = match () {
                () if found.low > 0.0 => {
                    (Verdict::Better, DecisionReason::Gain { reward: reward.clone(), least: found.low })
                }
                () if found.high < 0.0 => {
                    (Verdict::Worse, DecisionReason::Loss { reward: reward.clone(), least: -found.high })
                }
                () => (
                    Verdict::NoClearDifference,
                    DecisionReason::Inconclusive { reward: reward.clone(), gain: found },
                ),
            };
            (assessment.policy, assessment.gain, assessment.gain_per_step) =
                (level(|own| &own.gains, 1.0), Some(found), Some(found));
            facts.robustness = (is_clear && !is_logged).then(|| robustness(data, mean.value, counts));
            let whole = gain(0, |own| &own.gains).interval(data.reward_spread).filter(|_| since > 0);
            assessment.latest = whole.and(behaviour).map(|behaviour| Latest {
                episodes: mean.rows,
                behaviour,
                gain: Some(found),
            });
            let is_own = is_cross_fitted && untried < determined;
            reasons.extend(
                [
                    Some(reason),
                    whole.map(|whole| DecisionReason::Recent { rows: mean.rows, whole }),
                    (untried >= 0.005)
                        .then_some(DecisionReason::Untried { rows: counts.untried, share: untried }),
                    (is_own && determined >= 0.005)
                        .then_some(DecisionReason::Kept { rows: counts.determined, share: determined }),
                    (nuisance.probabilities == Probabilities::Misfit(false))
                        .then_some(DecisionReason::Misfit { say_more: false }),
                    facts.robustness.clone().map(|robustness| DecisionReason::Unlogged {
                        reward,
                        is_gain: found.low > 0.0,
                        robustness,
                    }),
                ]
                .into_iter()
                .flatten(),
            );
            let (ess, source) = (
                Some(counts.weights.powi(2) / counts.squared_weights),
                if is_logged { "logged" } else { "fitted" },
            );
            let note = format!("A model of the reward, corrected by the {source} probabilities.");
            let headline = EstimatorRow::new("dr", "Doubly robust", assessment.policy, Some(found), note);
            let (weighted, note) = (
                gain(since, |own| &own.weighted).interval(data.reward_spread),
                format!("The {source} probabilities alone."),
            );
            let check = EstimatorRow::new(
                "is",
                "Importance sampling",
                level(|own| &own.weighted, 1.0),
                weighted,
                note,
            );
            assessment.estimators =
                vec![EstimatorRow { ess, counted: true, ..headline }, EstimatorRow { ess, ..check }];
        }
        (reason, _) => reasons.extend(reason),
    }
    let trial = assessment.trial.clone().map(|plan| Reason::Trial(plan.into()));
    assessment.reasons = reasons.into_iter().map(Reason::Decisions).chain(trial).collect();
    (Assessment { decisions: Some(facts), ..assessment }, since)
}
