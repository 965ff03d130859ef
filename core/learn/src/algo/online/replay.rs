//! The latest steps, each with the rewards of up to `n_step` steps and the observation after those.

use std::collections::VecDeque;

use offbeat_policy::checkpoint::Checkpoint;
use offbeat_policy::error::Result;
use offbeat_policy::random::Random;
use serde::{Deserialize, Serialize};

use super::Step;
use super::priorities::SumTree;

/// The start of a row whose rewards are still being added up.
#[derive(Serialize, Deserialize)]
struct OpenTransition {
    row: Vec<f32>,
    reward: f64,
    discount: f64,
}

pub struct ReplayBuffer {
    /// Of an observation and of a target.
    widths: [usize; 2],
    capacity: usize,
    gamma: f64,
    n_step: usize,
    /// Each is an observation, a target, the later observation, the rewards and the later value's discount.
    rows: Vec<f32>,
    added: usize,
    /// For each stream.
    open: Vec<VecDeque<OpenTransition>>,
    priorities: Option<SumTree>,
}

/// Raw values, row after row.
#[derive(Debug, Default)]
pub struct Batch {
    pub slots: Vec<usize>,
    pub obs: Vec<f32>,
    pub targets: Vec<f32>,
    pub next_obs: Vec<f32>,
    pub rewards: Vec<f32>,
    /// 0 after a real ending, and not after a time limit.
    pub discounts: Vec<f32>,
    /// These undo the priorities' bias, and the greatest is 1 (Schaul et al., 2016). There are none without priorities.
    pub weights: Vec<f32>,
}

impl ReplayBuffer {
    pub fn new(widths: [usize; 2], capacity: usize, gamma: f64, n_step: usize, prioritized: bool) -> Self {
        let priorities = prioritized.then(|| SumTree::new(capacity));
        Self { widths, capacity, gamma, n_step, rows: Vec::new(), added: 0, open: Vec::new(), priorities }
    }

    pub fn row_width([obs, target]: [usize; 2]) -> usize {
        2 * obs + target + 2
    }

    pub fn save_or_load(&mut self, checkpoint: &mut Checkpoint) -> Result<()> {
        checkpoint.numbers("rows", &mut self.rows)?;
        checkpoint.value("added", &mut self.added)?;
        checkpoint.value("open", &mut self.open)?;
        self.priorities.iter_mut().try_for_each(|priorities| priorities.save_or_load(checkpoint))
    }

    /// Gives up the rows that still wait for rewards.
    pub fn cut_streams(&mut self) {
        self.open.clear();
    }

    pub fn is_empty(&self) -> bool {
        self.added == 0
    }

    pub fn add(&mut self, step: Step) {
        if self.open.len() <= step.stream {
            self.open.resize_with(step.stream + 1, VecDeque::new);
        }
        let (mut queue, mut row) =
            (std::mem::take(&mut self.open[step.stream]), Vec::with_capacity(Self::row_width(self.widths)));
        row.extend(step.obs.iter().map(|value| *value as f32).chain(step.target.iter().copied()));
        queue.push_back(OpenTransition { row, reward: 0.0, discount: 1.0 });
        for open in &mut queue {
            open.reward += open.discount * step.reward;
            open.discount *= if step.terminated { 0.0 } else { self.gamma };
        }
        let closed = if step.terminated || step.truncated {
            queue.len()
        } else {
            usize::from(queue.len() == self.n_step)
        };
        for OpenTransition { mut row, reward, discount } in queue.drain(..closed) {
            row.extend(step.next_obs.iter().chain(&[reward, discount]).map(|value| *value as f32));
            self.store(&row);
        }
        self.open[step.stream] = queue;
    }

    fn store(&mut self, row: &[f32]) {
        let slot = self.added % self.capacity;
        if self.added >= self.capacity {
            self.rows[slot * row.len()..][..row.len()].copy_from_slice(row);
        } else {
            // It grows as it fills, and never beyond its capacity.
            if self.rows.len() == self.rows.capacity() {
                self.rows.reserve_exact(row.len() * self.added.max(1024).min(self.capacity - self.added));
            }
            self.rows.extend_from_slice(row);
        }
        self.added += 1;
        if let Some(priorities) = &mut self.priorities {
            priorities.set(slot, priorities.greatest());
        }
    }

    /// It is not empty. `beta` is how much of the priorities' bias the weights undo.
    pub fn sample(&self, size: usize, beta: f64, random: &mut Random) -> Batch {
        let mut batch = Batch::default();
        if let Some(priorities) = &self.priorities {
            // One draw from each of `size` equal shares of the total.
            batch.slots.extend(
                (0..size).map(|at| priorities.find((at as f64 + random.uniform(0.0, 1.0)) / size as f64)),
            );
            let weights: Vec<_> =
                batch.slots.iter().map(|slot| (priorities.get(*slot) as f32).powf(-beta as f32)).collect();
            let greatest = weights.iter().copied().fold(0.0, f32::max);
            batch.weights.extend(weights.iter().map(|weight| weight / greatest));
        } else {
            batch.slots.extend((0..size).map(|_| random.below(self.added.min(self.capacity))));
        }
        let ([obs, target], width) = (self.widths, Self::row_width(self.widths));
        for (column, start, own) in [
            (&mut batch.obs, 0, obs),
            (&mut batch.targets, obs, target),
            (&mut batch.next_obs, obs + target, obs),
            (&mut batch.rewards, width - 2, 1),
            (&mut batch.discounts, width - 1, 1),
        ] {
            column.reserve_exact(size * own);
            batch.slots.iter().for_each(|slot| {
                offbeat_policy::kernel::append(column, &self.rows[slot * width + start..][..own])
            });
        }
        batch
    }

    pub fn prioritize(&mut self, slots: &[usize], values: impl Iterator<Item = f64>) {
        if let Some(priorities) = &mut self.priorities {
            slots.iter().zip(values).for_each(|(slot, value)| priorities.set(*slot, value));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn add(
        replay: &mut ReplayBuffer,
        stream: usize,
        obs: f64,
        reward: f64,
        [terminated, truncated]: [bool; 2],
    ) {
        replay.add(Step {
            stream,
            obs: &[obs],
            target: &[0.0],
            reward,
            next_obs: &[obs + 1.0],
            joint: [&[]; 2],
            terminated,
            truncated,
        });
    }

    #[test]
    fn a_time_limit_keeps_the_later_value_and_an_ending_does_not() {
        let mut replay = ReplayBuffer::new([1, 1], 10, 0.5, 2, false);
        for (step, reward) in [(0.0, 1.0), (1.0, 2.0), (2.0, 4.0)] {
            add(&mut replay, 0, step, reward, [false, step == 2.0]);
            add(&mut replay, 5, 10.0 + step, reward, [step == 2.0, false]);
        }
        let expected = [
            [0.0, 0.0, 2.0, 2.0, 0.25],
            [10.0, 0.0, 12.0, 2.0, 0.25],
            [1.0, 0.0, 3.0, 4.0, 0.25],
            [2.0, 0.0, 3.0, 4.0, 0.5],
            [11.0, 0.0, 13.0, 4.0, 0.0],
            [12.0, 0.0, 13.0, 4.0, 0.0],
        ];
        assert_eq!(replay.rows, expected.concat());
    }

    #[test]
    fn a_ring_gives_only_its_latest_steps_and_stops_growing() {
        let mut random = Random::new(1, "test");
        for (capacity, prioritized) in
            [1, 2, 3, 50, 1500].into_iter().flat_map(|capacity| [(capacity, false), (capacity, true)])
        {
            let mut replay = ReplayBuffer::new([1, 1], capacity, 0.9, 1, prioritized);
            for added in 0..3 * capacity {
                add(&mut replay, 0, added as f64, 1.0, [false; 2]);
                let batch = replay.sample(8, 1.0, &mut random);
                let latest = (added + 1).saturating_sub(capacity) as f32..=added as f32;
                assert!(
                    batch
                        .obs
                        .iter()
                        .zip(&batch.next_obs)
                        .all(|(obs, later)| latest.contains(obs) && *later == obs + 1.0)
                );
                assert!(batch.weights.iter().all(|weight| (0.0..=1.0).contains(weight)));
                replay.prioritize(&batch.slots, std::iter::repeat_with(|| (30.0 * random.normal()).exp()));
            }
            assert_eq!(replay.rows.capacity(), 5 * capacity);
        }
    }

    #[test]
    fn full_weights_undo_the_priorities() {
        let mut replay = ReplayBuffer::new([1, 1], 2, 0.9, 1, true);
        (0..2).for_each(|step| add(&mut replay, 0, f64::from(step), 1.0, [false; 2]));
        replay.prioritize(&[0, 1], [1.0, 3.0].into_iter());
        let batch = replay.sample(4, 1.0, &mut Random::new(1, "test"));
        assert_eq!(batch.slots, [0, 1, 1, 1]);
        crate::nn::testing::assert_close(&batch.weights, &[1.0, 0.333_333, 0.333_333, 0.333_333]);
    }
}
