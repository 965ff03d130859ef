//! Finds out whether the past matters beyond the observation, as when an action takes effect late.
//!
//! Models that miss such an effect agree with each other, and are all wrong. So a network first
//! predicts each change and reward from the present alone. If earlier steps explain its errors, all
//! fits get those steps as further inputs. The policy still sees only its own.

use nalgebra::DMatrix;
use offbeat_data::{Dataset, shuffled};
use offbeat_policy::Scaler;
use offbeat_policy::kernel::gather;
use offbeat_policy::random::Random;
use offbeat_policy::space::Head;
use offbeat_policy::task::Budget;
use offbeat_regress::{Polynomial, Products};

use super::fit::{Inputs, Regression, Rows};
use super::horizon::time_limit;
use super::memory::Memory;
use super::sample::{Next, Sample};

/// The most steps that are looked back, and the most inputs that they may add.
const MAX_STEPS: usize = 8;
const MAX_INPUTS: usize = 96;
/// In a continuing process, the actions get running averages, and so do up to this many features.
const MAX_AVERAGED: usize = 12;
/// They are kept if they remove this share of one number's error.
const OF_AVERAGES: f64 = 0.02;
/// The test uses at most this many steps, and is not made on wider inputs than this.
const ROWS: usize = 8000;
const MAX_WIDTH: usize = 256;
const UPDATES: usize = 800;
/// The past matters if it explains this share of the errors of one number, and this share of its whole variance.
const OF_ERRORS: f64 = 0.05;
const OF_VARIANCE: f64 = 0.01;
/// The least memory that explains this share of what the best one does is taken.
const ENOUGH: f64 = 0.9;
/// A policy gets up to so many observations, if they explain this share of the variance of a change or of the reward.
const MAX_HISTORY: usize = 4;
const FOR_HISTORY: f64 = 0.25;

impl Memory {
    /// What is remembered before each of the first `rows` steps of a sample that has no memory, and after it.
    /// An episode starts as if its first observation had lasted, under the mean action, and then takes in its lead-in.
    fn of(self, sample: &Sample, rows: usize) -> [Vec<f32>; 2] {
        let (mut before, mut after, width) = (Vec::new(), Vec::new(), sample.obs_width());
        for unit in sample.units.iter().take_while(|unit| unit.rows.start < rows) {
            let first = &sample.obs[(unit.rows.start + 1) * width - self.obs..][..self.obs];
            let mut held =
                [vec![0.0; self.averages()], [first, &vec![0.0; self.action]].concat().repeat(self.steps)]
                    .concat();
            unit.lead_in.chunks_exact(sample.input_width()).for_each(|inputs| self.slide(&mut held, inputs));
            let rows: Vec<_> =
                unit.rows.clone().take_while(|row| *row < rows).map(|row| row as u32).collect();
            for inputs in sample.logged_inputs(&rows).chunks_exact(sample.input_width()) {
                before.extend(&held);
                self.slide(&mut held, inputs);
                after.extend(&held);
            }
        }
        [before, after]
    }
}

impl Sample {
    /// Gives the sample the memory that it needs, if any.
    pub async fn add_memory(&mut self, random: &mut Random, budget: &Budget) {
        let (obs, action) = (self.interface.present().len(), self.head.inputs());
        let averaged = self.pace.map_or(0, |_| action + if obs <= MAX_AVERAGED { obs } else { 0 });
        let recent = needed(self, random, budget).await.unwrap_or_default();
        let memory = Some(Memory { averaged, ..recent })
            .filter(|own| averaged > 0 && averages_help(self, *own))
            .unwrap_or(recent);
        if memory.width() == 0 {
            return;
        }
        let ([before, after], width) = (memory.of(self, self.rows()), self.obs_width());
        let join = |held: Vec<f32>, obs: &[f32]| {
            held.chunks_exact(memory.width())
                .zip(obs.chunks_exact(width))
                .flat_map(|(held, obs)| held.iter().chain(obs))
                .copied()
                .collect()
        };
        (self.obs, self.next_obs, self.memory) =
            (join(before, &self.obs), join(after, &self.next_obs), memory);
    }
}

/// Whether the averages of a `memory` predict some change, or the reward, beyond the rest of it.
fn averages_help(sample: &Sample, memory: Memory) -> bool {
    let (taken, width) = (sample.rows().min(ROWS), sample.obs_width());
    let rows: Vec<_> = (0..taken as u32).filter(|&row| sample.next[row as usize] == Next::Known).collect();
    let of_row = |&row: &u32| {
        let end = (row as usize + 1) * width - sample.interface.present().len() + sample.own;
        sample.next_obs[end - sample.own..end].iter().copied().chain([sample.rewards[row as usize] as f32])
    };
    let (now, targets): (_, Vec<_>) = (sample.logged_inputs(&rows), rows.iter().flat_map(of_row).collect());
    let past = gather(&memory.of(sample, taken)[0], memory.width(), &rows);
    let errors = |skipped: usize| {
        let each = past.chunks_exact(memory.width()).zip(now.chunks_exact(sample.input_width()));
        let inputs: Vec<_> =
            each.flat_map(|(past, now)| past[skipped..].iter().chain(now)).copied().collect();
        Polynomial::fit(&inputs, inputs.len() / rows.len(), &targets, Products::OfLast(sample.input_width()))
            .errors
    };
    !rows.is_empty()
        && errors(0)
            .iter()
            .zip(errors(memory.averages()))
            .any(|(with, without)| *with < (1.0 - OF_AVERAGES) * without)
}

/// The errors of a prediction from the present at `rows`, one column per step, in standard units.
async fn errors(sample: &Sample, rows: &[u32], random: &mut Random, budget: &Budget) -> DMatrix<f64> {
    let (present, last) = (sample.interface.present(), rows[rows.len() - 1] as usize);
    let outcome = |row: usize, column: usize| match present.clone().nth(column) {
        Some(column) => f64::from(
            sample.next_obs[row * sample.obs_width() + column]
                - sample.obs[row * sample.obs_width() + column],
        ),
        None => sample.rewards[row],
    };
    let width = present.len() + 1;
    let scaler = Scaler::fit(rows.len(), width, |row, column| outcome(rows[row] as usize, column));
    let cells = (0..=last).flat_map(|row| (0..width).map(move |column| (row, column)));
    let targets: Vec<_> = cells.map(|(row, column)| scaler.scale(column, outcome(row, column))).collect();
    let (check, learn) = rows.split_at(rows.len() / 4);
    let regression = Regression {
        given: Inputs::Action,
        targets: &targets,
        head: Some(Head::gaussian(width)),
        updates: UPDATES,
    };
    let fitted =
        regression.fit(sample, &Rows { learn: learn.into(), check: check.into() }, random, budget).await;
    let (outputs, targets) = (fitted.predict(&sample.logged_inputs(rows)), gather(&targets, width, rows));
    DMatrix::from_fn(width, rows.len(), |column, row| {
        f64::from(targets[row * width + column] - outputs[2 * row * width + column])
    })
}

/// Each number's mean squared error, as a share of its variance: with each memory, and first with none.
type Errors = Vec<(Memory, Vec<f64>)>;

/// With the number of steps that they are from.
async fn errors_by_memory(sample: &Sample, random: &mut Random, budget: &Budget) -> Option<(Errors, usize)> {
    let (inputs, action, taken) = (sample.input_width(), sample.head.inputs(), sample.rows().min(ROWS));
    let obs =
        Some(sample.interface.present().len()).filter(|obs| 2 * (obs + action) <= MAX_INPUTS).unwrap_or(0);
    let most = Memory {
        averaged: 0,
        steps: MAX_STEPS.min(MAX_INPUTS / (obs + action)).min(sample.longest_horizon() - 1),
        obs,
        action,
    };
    let rows: Vec<_> = (0..taken as u32).filter(|&row| sample.next[row as usize] == Next::Known).collect();
    if most.steps == 0 || inputs > MAX_WIDTH || rows.len() < 2 * (inputs + most.width()) {
        return None;
    }
    let errors = errors(sample, &rows, random, budget).await;
    let (now, past) = (sample.logged_inputs(&rows), gather(&most.of(sample, taken)[0], most.width(), &rows));
    let each = now.chunks_exact(inputs).zip(past.chunks_exact(most.width()));
    let values =
        each.flat_map(|(now, past)| [&[1.0], now, past].into_iter().flatten()).map(|&value| f64::from(value));
    let features = DMatrix::from_iterator(1 + inputs + most.width(), rows.len(), values);
    let (gram, moments) = (&features * features.transpose(), features * errors.transpose());

    // Each number's mean squared error on new steps, after a linear fit to the present and a memory.
    let left = |memory: Memory| {
        let slot = |age: usize| 1 + inputs + (most.steps + 1 - age) * (obs + action);
        let past = (1..=memory.steps).flat_map(|age| slot(age) - action - memory.obs..slot(age));
        let used: Vec<_> = (0..=inputs).chain(past).collect();
        let (size, count, moments) = (used.len(), rows.len() as f64, moments.select_rows(&used));
        let weights = (gram.select_rows(&used).select_columns(&used)
            + DMatrix::identity(size, size) * (1e-4 * count))
            .cholesky()?
            .solve(&moments);
        let of_column = |column: usize| {
            errors.row(column).norm_squared() - weights.column(column).dot(&moments.column(column))
        };
        Some(
            (0..errors.nrows())
                .map(|column| of_column(column) * count / (count - size as f64).powi(2))
                .collect::<Vec<_>>(),
        )
    };
    let options =
        (1..=most.steps).flat_map(|steps| [0, obs].map(|obs| Memory { averaged: 0, steps, obs, action }));
    let without = (Memory::default(), left(Memory::default())?);
    Some((
        [without].into_iter().chain(options.filter_map(|memory| Some((memory, left(memory)?)))).collect(),
        rows.len(),
    ))
}

/// The narrowest memory that is worth about as much as the best.
fn least_enough(options: Vec<(Memory, f64)>, least: f64) -> Option<Memory> {
    let best = options.iter().map(|(_, worth)| *worth).fold(0.0, f64::max);
    let enough = options.into_iter().filter(|(_, worth)| best > least && *worth > ENOUGH * best);
    enough.map(|(memory, _)| memory).min_by_key(|memory| memory.width())
}

async fn needed(sample: &Sample, random: &mut Random, budget: &Budget) -> Option<Memory> {
    let (errors, rows) = errors_by_memory(sample, random, budget).await?;
    let worth = |(memory, with): &(Memory, Vec<f64>)| {
        // On few steps a wide memory explains some errors by chance.
        let least = OF_ERRORS + 2.0 * memory.width() as f64 / rows as f64;
        let gains = errors[0].1.iter().zip(with).map(|(without, with)| (without - with, without));
        let gains = gains.filter(|(gain, without)| *gain > OF_VARIANCE.max(least * *without));
        (*memory, gains.map(|(gain, without)| gain / without).sum::<f64>())
    };
    least_enough(errors.iter().map(worth).collect(), 0.0)
}

/// How many observations a policy needs, if earlier ones show what the latest does not, such as a speed.
/// A process whose decisions are held gets none, since it has time to settle.
pub fn needed_history(dataset: &Dataset, seed: u64) -> Option<usize> {
    if dataset.hold() > 1 {
        return None;
    }
    let (episodes, random) = (shuffled(&dataset.episodes, seed), &mut Random::new(seed, "history"));
    let sample = Sample::new(&dataset.actions, dataset, &episodes, time_limit(dataset, None), ROWS, seed);
    let (errors, _) = Budget::at_once(async |budget| errors_by_memory(&sample, random, budget).await)?;
    // The policy is not given its earlier actions, so what those explain does not count.
    let worth = |pair: &[(Memory, Vec<f64>); 2]| {
        let [(_, by_actions), (memory, by_both)] = pair;
        let gains = by_actions.iter().zip(by_both).enumerate();
        let own = gains.filter(|(at, _)| *at < sample.own || *at == by_both.len() - 1);
        (*memory, own.map(|(_, (without, with))| without - with).fold(0.0, f64::max))
    };
    let options = errors[1..].as_chunks().0.iter().take(MAX_HISTORY - 1).map(worth);
    least_enough(options.collect(), FOR_HISTORY).map(|memory| memory.steps + 1)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_memory_slides_and_leaves_the_rest_alone() {
        let mut obs = [-2.0, 38.0, 1.0, 2.0, 3.0, 4.0, 5.0];
        Memory { averaged: 1, steps: 2, obs: 1, action: 1 }.slide(&mut obs, &[1.0, 2.0, 3.0, 4.0, 5.0, 6.0]);
        assert_eq!(obs, [-1.0, 37.0, 3.0, 4.0, 5.0, 6.0, 5.0]);
    }
}
