//! How large a trial must be to confirm a gain, by the log's own noise.

use offbeat_data::{Dataset, Pace};
use offbeat_policy::stats::{correlation, normal_quantile};
use offbeat_policy::text::{count, duration};
use serde::Serialize;

use super::observations::{Covariate, Observation, SETTLING, Unit, adjusted, arms};
use super::sequence::radius;

/// The chance that it does.
const POWER: f64 = 0.8;
/// The noise is measured on about so many observations.
const SAMPLE: usize = 10_000;
/// A process has forgotten where its rewards are correlated by less than this. A block has at least so many decisions.
const FORGOTTEN: f64 = 0.3;
const LEAST_STEPS: usize = 4;
const LEAST_UNITS: f64 = 12.0;
const MOST_UNITS: f64 = 1e9;

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct TrialPlan {
    /// What is assigned at random, and how many of those, half of them to the policy.
    pub unit: Unit,
    pub size: usize,
    /// The rows in a block.
    pub block_rows: Option<usize>,
    /// How long that takes at the log's pace, if it has dates.
    pub seconds: Option<f64>,
    /// The gain that it would confirm four times in five.
    pub gain: f64,
    #[serde(skip)]
    pace: Option<Pace>,
}

/// In steps: so long that the process forgets the block before while it settles, within the log's own blocks.
fn block_length(dataset: &Dataset) -> usize {
    let (view, most) = (dataset.view(), dataset.blocks.as_ref().map_or(LEAST_STEPS, |blocks| blocks.length));
    let is_forgotten = |lag: &usize| {
        let steps = dataset
            .logged()
            .iter()
            .flat_map(|own| own.start..(own.start + own.len).saturating_sub(*lag))
            .take(SAMPLE);
        let (now, later): (Vec<_>, Vec<_>) =
            steps.map(|step| (view.reward(step), view.reward(step + lag))).unzip();
        correlation(&now, &later) < FORGOTTEN
    };
    (1..=most / SETTLING).find(is_forgotten).map_or(most, |lag| SETTLING * lag).max(LEAST_STEPS)
}

/// The variance of the mean of one unit, and how many the log has.
fn noise(dataset: &Dataset, length: Option<usize>) -> (f64, f64) {
    let logged = dataset.logged();
    let (all, units): (Vec<_>, _) = match length {
        Some(length) => {
            let starts = logged.iter().flat_map(|own| own.steps().step_by(length).take(own.len / length));
            (
                starts
                    .take(SAMPLE)
                    .map(|start| Observation::block(start..start + length, length / SETTLING))
                    .collect(),
                1,
            )
        }
        None => {
            let every = logged.len().div_ceil(SAMPLE) | 1;
            let all = logged.iter().map(|own| Observation::whole(dataset, own.steps()));
            let is_clustered = dataset.features().clusters.is_some();
            let every = if is_clustered {
                every.min(all.clone().map(|own| own.unit).max().unwrap_or(0) / 200 + 1)
            } else {
                every
            };
            (
                all.enumerate()
                    .filter(|(at, own)| if is_clustered { own.unit } else { *at } % every == 0)
                    .map(|own| own.1)
                    .collect(),
                every,
            )
        }
    };
    let rewards: Vec<_> = all.iter().map(|own| own.reward(&[dataset])).collect();
    let covariates = if length.is_some() { Vec::new() } else { Covariate::all(&[dataset]) };
    let arm = arms(all.iter().zip(adjusted(&[dataset], &all, &covariates, &rewards)))[0];
    (arm.variance * arm.units as f64, (arm.units * units) as f64)
}

impl TrialPlan {
    /// The `gain` is per decision, per episode, or per step of a block. There is none that could confirm a tiny one.
    pub fn new(dataset: &Dataset, gain: f64) -> Option<Self> {
        let unit = Unit::of(dataset);
        let length = (unit == Unit::Block).then(|| block_length(dataset));
        let (variance, logged) = noise(dataset, length);
        let share = unit.share();
        let is_enough = |size: &f64| {
            let radius = radius(share * size, share * size - 2.0, unit.scale(Some(*size as usize)), 1);
            radius.is_some_and(|own| {
                (own + normal_quantile(1.0 - POWER)) * (4.0 * variance / size).sqrt() <= gain
            })
        };
        let sizes = std::iter::successors(Some(LEAST_UNITS / share), |size| Some((size * 1.03).ceil()));
        let size = sizes.take_while(|size| *size < MOST_UNITS).find(is_enough)?;
        let digit = 10f64.powf((size.log10().floor() - 1.0).max(0.0));
        let (size, pace) = ((size / digit).ceil() * digit, dataset.continuing_pace());
        let block_rows = length.map(|steps| steps * dataset.hold());
        let seconds = match block_rows {
            Some(rows) => pace.and_then(|own| own.seconds).map(|each| size * rows as f64 * each),
            None => {
                dataset.features().seconds.filter(|_| unit != Unit::Cluster).map(|all| all * size / logged)
            }
        };
        Some(Self { unit, size: size as usize, block_rows, seconds, gain, pace })
    }

    /// Such as `24 blocks of 1d, which is 24 days`.
    pub fn describe(&self) -> String {
        let block = self
            .block_rows
            .map(|rows| format!(" of {}", self.pace.map_or(count(rows, "step"), |pace| pace.describe(rows))));
        let time = self.seconds.map(|seconds| format!(", which takes about {}", duration(seconds)));
        count(self.size, self.unit.noun()) + &block.unwrap_or_default() + &time.unwrap_or_default()
    }
}
