//! What was measured in a trial, and what the inputs explain of it.

use std::collections::BTreeMap;
use std::ops::Range;

use offbeat_data::Dataset;
use offbeat_policy::Scaler;
use offbeat_policy::stats::{correlation, mean, std_dev};
use offbeat_regress::{Polynomial, Products};
use serde::Serialize;

use super::sequence::Arm;

/// The first part of a block, one in this many, is left out while the process settles.
pub const SETTLING: usize = 4;
/// A regression learns from at most so many observations, and so many features.
const MOST: (usize, usize) = (20_000, 100);
/// Under so many observations it has more folds.
const FEW: usize = 2000;

/// What is assigned to an arm as a whole.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Unit {
    Decision,
    Cluster,
    Episode,
    Block,
}

impl Unit {
    pub fn of(dataset: &Dataset) -> Self {
        let is_continuing = dataset.features().is_compared
            && dataset.table_recipe().and_then(|own| own.pace).is_some_and(|pace| pace.is_continuing);
        match () {
            () if !dataset.has_single_decisions() && (dataset.blocks.is_some() || is_continuing) => {
                Self::Block
            }
            () if !dataset.has_single_decisions() => Self::Episode,
            () if dataset.features().clusters.is_some() => Self::Cluster,
            () => Self::Decision,
        }
    }

    pub fn noun(self) -> &'static str {
        ["decision", "cluster", "episode", "block"][self as usize]
    }

    /// How many independent ones each is worth. Blocks in a row that have the same arm count as one.
    pub fn share(self) -> f64 {
        if self == Self::Block { 0.5 } else { 1.0 }
    }

    /// That of a confidence sequence which is narrowest at the `planned` size, or else at a usual one.
    pub fn scale(self, planned: Option<usize>) -> f64 {
        self.share() * planned.unwrap_or([1600, 40, 80, 32][self as usize]) as f64 / 8.0
    }
}

#[derive(Clone)]
pub struct Observation {
    /// Its place among the logs.
    pub log: usize,
    pub steps: Range<usize>,
    /// The step whose inputs were known before it.
    pub known: usize,
    /// Those of one are not independent.
    pub unit: usize,
    pub is_treated: bool,
    pub weight: f64,
}

impl Observation {
    /// A decision or an episode.
    pub fn whole(dataset: &Dataset, steps: Range<usize>) -> Self {
        let cluster = dataset
            .features()
            .clusters
            .as_ref()
            .map(|(_, place)| dataset.stored(steps.start, *place) as usize);
        Self {
            log: 0,
            known: steps.start,
            unit: cluster.unwrap_or(steps.start),
            steps,
            is_treated: false,
            weight: 1.0,
        }
    }

    /// The `steps` of a block, less the first `settling` ones.
    pub fn block(steps: Range<usize>, settling: usize) -> Self {
        let (known, unit) = (steps.start.saturating_sub(1), steps.start);
        Self {
            log: 0,
            known,
            unit,
            is_treated: false,
            weight: (steps.len() - settling) as f64,
            steps: steps.start + settling..steps.end,
        }
    }

    /// A block's mean reward, or else the return.
    pub fn reward(&self, logs: &[&Dataset]) -> f64 {
        self.steps.clone().map(|step| logs[self.log].view().reward(step)).sum::<f64>() / self.weight
    }
}

/// The mean of the `values` in the control arm and in the other.
pub fn arms<'a>(values: impl Iterator<Item = (&'a Observation, f64)>) -> [Arm; 2] {
    let mut units = [BTreeMap::<_, (f64, f64)>::new(), BTreeMap::new()];
    for (own, value) in values {
        let (sum, weight) = units[usize::from(own.is_treated)].entry(own.unit).or_default();
        (*sum, *weight) = (*sum + own.weight * value, *weight + own.weight);
    }
    units.map(|own| Arm::of(&own.into_values().collect::<Vec<_>>()))
}

/// One feature of several logs.
pub struct Covariate {
    pub name: String,
    /// By log.
    pub places: Vec<usize>,
}

impl Covariate {
    /// Those that the rows' own cells decide, and that all logs have.
    pub fn all(logs: &[&Dataset]) -> Vec<Self> {
        let stable = |log: &Dataset, name: &String| {
            let features = log.features();
            (0..features.own).find(|at| features.names[*at] == *name && features.sources[*at].is_stable)
        };
        let shared = |name: &String| {
            Some(Self {
                name: name.clone(),
                places: logs.iter().map(|log| stable(log, name)).collect::<Option<_>>()?,
            })
        };
        logs[0].features().names.iter().filter_map(shared).take(MOST.1).collect()
    }

    pub fn at(&self, logs: &[&Dataset], own: &Observation) -> f64 {
        let (log, place) = (logs[own.log], self.places[own.log]);
        f64::from(log.feature(log.view().obs(own.known), log.obs_names.len() - log.features().used() + place))
            + log.offset(place)
    }

    /// Its correlation with the arm, and the difference between the arms in standard errors.
    pub fn imbalance(&self, logs: &[&Dataset], all: &[Observation]) -> (f64, f64) {
        let some = || all.iter().step_by(all.len().div_ceil(MOST.0));
        let (values, treated): (Vec<_>, Vec<_>) =
            some().map(|own| (self.at(logs, own), f64::from(own.is_treated))).unzip();
        let [control, other] = arms(some().zip(values.iter().copied()));
        // The spread of a rare label must not be taken from an arm that hardly has it.
        let least = std_dev(&values).powi(2)
            * (1.0 / control.units as f64 + 1.0 / other.units as f64)
            * (control.units + other.units) as f64
            / values.len() as f64;
        (
            correlation(&values, &treated),
            (other.mean - control.mean) / (control.variance + other.variance).max(least).max(1e-300).sqrt(),
        )
    }
}

/// The `values` less what the covariates predict of them within an arm. Each unit's prediction is fitted to other units.
pub fn adjusted(
    logs: &[&Dataset],
    all: &[Observation],
    covariates: &[Covariate],
    values: &[f64],
) -> Vec<f64> {
    let (width, spread) = (covariates.len(), std_dev(values));
    if width == 0 || spread == 0.0 {
        return values.to_vec();
    }
    let scaler = Scaler::fit_near(all.len(), width, |row, at| covariates[at].at(logs, &all[row]));
    let row = |own: &Observation| {
        covariates.iter().enumerate().map(|(at, one)| scaler.scale(at, one.at(logs, own))).collect::<Vec<_>>()
    };
    let folds = if all.len() < FEW { 10 } else { 2 };
    let fold = |own: &Observation| ((own.unit as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 40) % folds;
    let mut predicted = vec![0.0; all.len()];
    for left_out in 0..folds {
        let (mut x, mut targets) = (Vec::new(), Vec::new());
        for arm in [false, true] {
            let learned =
                all.iter().zip(values).filter(|(own, _)| fold(own) != left_out && own.is_treated == arm);
            let (rows, own): (Vec<_>, Vec<_>) =
                learned.step_by(all.len().div_ceil(MOST.0)).map(|(own, value)| (row(own), *value)).unzip();
            let centres: Vec<_> = (0..width)
                .map(|at| rows.iter().map(|row| row[at]).sum::<f32>() / rows.len() as f32)
                .collect();
            x.extend(
                rows.iter().flat_map(|row| row.iter().zip(&centres).map(|(cell, centre)| cell - centre)),
            );
            let centre = mean(&own);
            targets.extend(own.iter().map(|value| ((value - centre) / spread) as f32));
        }
        let Some(model) = (!targets.is_empty()).then(|| Polynomial::fit(&x, width, &targets, Products::None))
        else {
            continue;
        };
        let places: Vec<_> = (0..all.len()).filter(|at| fold(&all[*at]) == left_out).collect();
        for places in places.chunks(MOST.0) {
            let found = model.predict(&places.iter().flat_map(|at| row(&all[*at])).collect::<Vec<_>>());
            places.iter().zip(found).for_each(|(at, own)| predicted[*at] = spread * f64::from(own));
        }
    }
    let centre = mean(&predicted);
    values.iter().zip(predicted).map(|(value, own)| value - own + centre).collect()
}
