//! How a model moves from one observation to the next.

use std::collections::HashMap;

use offbeat_policy::Scaler;
use offbeat_policy::kernel::distribution::{log_std, log_sum_exp};
use offbeat_policy::random::Random;
use offbeat_policy::space::Head;
use offbeat_policy::stats::range;

use offbeat_regress::{COMPONENTS, Components};

use crate::sample::{Next, Sample};

/// A log has few states if there are at most this many, with this many steps for each.
const MAX_STATES: usize = 128;
const STEPS_PER_STATE: usize = 30;
/// A step leaves the logged range if it is heading past it by this share of a usual change.
const OVERSHOOT: f64 = 0.25;

/// A component's range is stretched by this factor. It is that of a fold alone, and a corner where two set-points are
/// both high lies at its very end.
const JOINT_ROOM: f32 = 1.3;

/// How a rollout goes on.
#[derive(Clone, Copy, PartialEq)]
pub enum Rules {
    /// It may end, and stays within the logged range.
    Usual,
    WithoutEndings,
    /// It may leave the logged range by up to that range's width.
    Extrapolating,
}

/// The ranges of the measurements' principal components. A quantity that many sensors show faintly can be far from
/// anything logged while each of them is within its own range.
pub struct JointRange {
    components: Components,
    ranges: Vec<(f64, f64)>,
}

impl JointRange {
    fn new(sample: &Sample, first: usize) -> Self {
        let components = Components::fit(&sample.obs, sample.obs_width(), first..first + sample.own);
        let scores: Vec<_> =
            sample.obs.chunks_exact(sample.obs_width()).map(|row| components.scores(row)).collect();
        Self {
            components,
            ranges: (0..COMPONENTS)
                .map(|at| range(scores.iter().map(|own| (JOINT_ROOM * own[at]).into())))
                .collect(),
        }
    }

    fn holds(&self, obs: &[f32]) -> bool {
        self.components
            .scores(obs)
            .iter()
            .zip(&self.ranges)
            .all(|(score, (low, high))| (*low..=*high).contains(&(*score).into()))
    }
}

pub enum Dynamics {
    /// Each column of the present observation changes by a Gaussian amount, and stays within its logged
    /// range. A flag, which has only two values, takes one of them. Earlier observations slide back.
    Gaussian { changes: Scaler, ranges: Vec<(f64, f64)>, flags: Vec<bool>, joint: Option<JointRange> },
    /// The next observation is one of these. Noise on each column would make impossible ones, such
    /// as a one-hot code with two ones.
    Categorical { states: Vec<Vec<f32>> },
}

impl Dynamics {
    /// The dynamics that suit the sample, and each step's target for [`Dynamics::head`].
    pub fn of(sample: &Sample) -> (Self, Vec<f32>) {
        Self::categorical(sample).unwrap_or_else(|| Self::gaussian(sample))
    }

    fn categorical(sample: &Sample) -> Option<(Self, Vec<f32>)> {
        let (mut indices, mut states, mut targets) = (HashMap::new(), Vec::new(), Vec::new());
        for next in sample.next_obs.chunks_exact(sample.obs_width()) {
            let index = *indices.entry(bytemuck::cast_slice::<_, u32>(next)).or_insert_with(|| {
                states.push(next.to_vec());
                states.len() - 1
            });
            if index >= MAX_STATES.min(sample.rows() / STEPS_PER_STATE) {
                return None;
            }
            targets.push(index as f32);
        }
        Some((Self::Categorical { states }, targets))
    }

    fn gaussian(sample: &Sample) -> (Self, Vec<f32>) {
        let width = sample.obs_width();
        let present = width - sample.interface.present().len()..width;
        let change = |row: usize, column: usize| {
            let cell = row * width + present.start + column;
            f64::from(sample.next_obs[cell] - sample.obs[cell])
        };
        let known: Vec<_> = (0..sample.rows()).filter(|&row| sample.next[row] == Next::Known).collect();
        let changes = Scaler::fit(known.len(), present.len(), |row, column| change(known[row], column));
        let cells = (0..sample.rows()).flat_map(|row| (0..present.len()).map(move |column| (row, column)));
        let targets = cells.map(|(row, column)| changes.scale(column, change(row, column))).collect();
        let values = |column: usize| {
            sample
                .obs
                .iter()
                .chain(&sample.next_obs)
                .skip(column)
                .step_by(width)
                .map(|&value| f64::from(value))
        };
        let seen = |column: usize| {
            sample.seen.get(column - present.start).into_iter().flat_map(|own| <[f64; 2]>::from(*own))
        };
        let ranges: Vec<_> =
            present.clone().map(|column| range(values(column).chain(seen(column)))).collect();
        let is_flag =
            |(column, &(low, high))| low < high && values(column).all(|value| value == low || value == high);
        let flags = present.clone().zip(&ranges).map(is_flag).collect();
        let joint = sample.pace.map(|_| JointRange::new(sample, present.start));
        (Self::Gaussian { changes, ranges, flags, joint }, targets)
    }

    pub fn head(&self) -> Head {
        match self {
            Self::Gaussian { ranges, .. } => Head::gaussian(ranges.len()),
            Self::Categorical { states } => Head::categorical(states.len()),
        }
    }

    /// Moves one observation on by a model's inputs and outputs. Says whether a measurement was heading out of its logged
    /// range, and whether they were out of theirs together. The noise is the `shock`, or if there is none, independent and normal.
    pub fn advance(
        &self,
        (sample, rules, shock): (&Sample, Rules, Option<&[f32]>),
        obs: &mut [f32],
        (inputs, outputs): (&[f32], &[f32]),
        noise: &mut Random,
    ) -> (bool, bool) {
        let (mut outside, mut together, memory) = (false, false, sample.memory);
        match self {
            Self::Gaussian { changes, ranges, flags, joint } => {
                together = joint.as_ref().is_some_and(|range| !range.holds(obs));
                memory.slide(obs, inputs);
                let obs = &mut obs[memory.width()..];
                let present = obs.len() - ranges.len();
                if present > 0 {
                    obs.copy_within(ranges.len().., 0);
                }
                for (column, (value, &(low, high))) in obs[present..].iter_mut().zip(ranges).enumerate() {
                    let (expected, usual) = (
                        f64::from(*value) + changes.unscale(column, outputs[column]),
                        changes.spread[column],
                    );
                    if flags[column] {
                        *value = if noise.uniform(low, high) < expected { high } else { low } as f32;
                        continue;
                    }
                    // A trend runs out of its range by itself.
                    let is_measured = column < sample.own || sample.pace.is_none();
                    outside |=
                        is_measured && (expected - high).max(low - expected) > OVERSHOOT * usual + 1e-4;
                    let draw = shock.map_or_else(|| noise.normal(), |shock| shock[column].into());
                    let noise = usual * f64::from(log_std(outputs[ranges.len() + column]).exp()) * draw;
                    let room = if rules == Rules::Extrapolating && is_measured { high - low } else { 0.0 };
                    *value = (expected + noise).clamp(low - room, high + room) as f32;
                }
            }
            Self::Categorical { states } => {
                let (total, mut left) = (log_sum_exp(outputs), noise.uniform(0.0, 1.0) as f32);
                let drawn = outputs.iter().position(|logit| {
                    left -= (logit - total).exp();
                    left < 0.0
                });
                obs.copy_from_slice(&states[drawn.unwrap_or(0)]);
            }
        }
        (outside, together)
    }
}
