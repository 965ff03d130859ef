//! What a job will take, worked out from its sizes before it starts.

use offbeat_data::Shape;
use offbeat_learn::algo::{AlgoConfig, AlgoName, OnlineConfig, UpdateSize};
use offbeat_policy::error::Result;
use offbeat_policy::space::Head;

use super::candidates::Candidate;
use super::job::Job;

/// Indices, returns and weights that training keeps for each step of the log.
const BYTES_PER_STEP: f64 = 24.0;

/// The same for a single decision, and the multiplications that take as long as all fits do for one of its numbers.
const BYTES_PER_DECISION: f64 = 150.0;
const WORK_PER_CELL: f64 = 5e4;

/// What one update asks of a device.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(super) struct Demand {
    pub multiplications: f64,
    /// The numbers in its largest buffer, and in all of them.
    pub largest: f64,
    pub numbers: f64,
}

fn weights(widths: &[usize]) -> f64 {
    widths.windows(2).map(|pair| pair[0] as f64 * pair[1] as f64).sum()
}

impl Demand {
    fn new(UpdateSize { batch, networks, passes }: UpdateSize, widths: &[usize]) -> Self {
        let weights = weights(widths);
        let (rows, widest) =
            (batch as f64 * passes as f64, widths.iter().max().map_or(0.0, |most| *most as f64));
        // Twin critics share a buffer, and CQL's draws go through them together.
        let together = batch as f64 * (if networks > 2 { passes - 4 } else { 1 }).max(networks.min(2)) as f64;
        Self {
            // The backward pass costs twice the forward pass.
            multiplications: 3.0 * rows * weights,
            largest: (together * widest).max(2.0 * weights).max(1.0),
            // Six copies of the weights: themselves, their gradient, Adam's two, the average and the kept one.
            numbers: 6.0 * networks as f64 * weights + 3.0 * rows * widths.iter().sum::<usize>() as f64,
        }
    }
}

impl Job {
    /// Those of its networks' layers. Without a log, only the hidden ones count.
    fn widths(&self, log: Option<&Shape>) -> Vec<usize> {
        let hidden = self.model.widths();
        log.map_or(hidden.clone(), |log| [&[log.obs_dim], &hidden[..], &[log.outputs]].concat())
    }

    /// Whether it is known to use the learners for single decisions.
    pub(super) fn fits_effects(&self, log: Option<&Shape>) -> bool {
        let is_single = log.is_some_and(|log| log.has_single_decisions);
        (AlgoName::SINGLE.contains(&self.algo) && !self.algo.is_searched())
            || (is_single && !self.learners().is_empty())
    }

    /// One for each candidate.
    fn update_sizes(&self, log: Option<&Shape>) -> Result<Vec<UpdateSize>> {
        if self.algo.is_online() {
            return Ok(vec![OnlineConfig::new(self.algo, self.params.clone())?.update_size()]);
        }
        if self.fits_effects(log) {
            let network = self.learners().contains(&AlgoName::Network).then_some(UpdateSize {
                batch: 128,
                networks: 1,
                passes: 1,
            });
            return Ok(Vec::from_iter(network));
        }
        let head = log.map_or(Head::gaussian(1), |log| Head { choices: log.choices, amounts: log.amounts });
        let size =
            |Candidate { algo, params }| Ok(AlgoConfig::new(algo, params)?.update_size(head.amounts == 0));
        self.candidates(head)?.into_iter().map(size).collect()
    }

    /// The mean work of its candidates, and the most memory.
    pub(super) fn demand(&self, log: Option<&Shape>) -> Result<Demand> {
        let (sizes, widths) = (self.update_sizes(log)?, self.widths(log));
        let count = sizes.len() as f64;
        Ok(sizes.into_iter().map(|size| Demand::new(size, &widths)).fold(Demand::default(), |all, one| {
            Demand {
                multiplications: all.multiplications + one.multiplications / count,
                largest: all.largest.max(one.largest),
                numbers: all.numbers.max(one.numbers),
            }
        }))
    }

    /// The policy networks that it trains on a `log`.
    pub(super) fn networks(&self, log: &Shape) -> Result<usize> {
        let candidates = self.update_sizes(Some(log))?.len();
        Ok(match log.has_single_decisions {
            true if self.fits_effects(Some(log)) => 0,
            true if self.judges_own_log() => 6,
            true => 1,
            false if self.cross_fits(log) => 2 * candidates + 1,
            false => candidates,
        })
    }

    /// About the bytes that one training's networks take, with their optimisers and a batch.
    pub fn network_bytes(&self, log: Option<&Shape>) -> f64 {
        self.demand(log).map_or(0.0, |demand| 4.0 * demand.numbers)
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Cost {
    /// The logs, the networks with their optimisers, a batch on its way through them, and the evaluation.
    pub bytes: f64,
    /// Multiplications in one update, as a mean over the candidates.
    pub per_update: f64,
    /// Of all policies together.
    pub updates: u64,
    /// The most multiplications that judging can need. It stops early where the process is simple.
    pub judging: f64,
}

impl Cost {
    /// `log` is the one to learn from, and `eval` the separate one to judge on.
    pub fn new(job: &Job, log: &Shape, eval: Option<&Shape>) -> Result<Self> {
        let (demand, candidate_count) = (job.demand(Some(log))?, job.update_sizes(Some(log))?.len());
        let logs = (log.bytes + eval.map_or(0, |eval| eval.bytes)) as f64;
        let updates = job.steps.saturating_mul(job.networks(log)? as u64);
        if log.has_single_decisions {
            let rows = (log.steps + eval.map_or(0, |eval| eval.steps)) as f64;
            return Ok(Self {
                bytes: logs + rows * (BYTES_PER_DECISION + 3.0 * log.obs_dim as f64) + 4.0 * demand.numbers,
                per_update: demand.multiplications,
                updates,
                judging: rows * WORK_PER_CELL * (log.obs_dim + log.outputs) as f64,
            });
        }
        let weights = weights(&job.widths(Some(log)));
        // Each evaluator's steps, and the policies that it estimates.
        let (is_cross_fit, mut evaluators) = (job.cross_fits(log), Vec::new());
        if is_cross_fit {
            evaluators.extend([(log.steps / 2, 2 * candidate_count); 2]);
        } else if candidate_count > 1 {
            evaluators.push((log.steps / 4, candidate_count));
        }
        let held_out =
            (job.judges_own_log() && !is_cross_fit).then(|| (log.steps as f64 * job.test_share()) as usize);
        evaluators.extend(eval.map(|eval| eval.steps).or(held_out).map(|steps| (steps, 1)));
        let costs =
            || evaluators.iter().map(|&(steps, policies)| job.evaluation.cost(steps, log, policies, weights));
        Ok(Self {
            bytes: logs
                + BYTES_PER_STEP * log.steps as f64
                + 4.0 * demand.numbers
                + costs().map(|cost| cost.0).sum::<f64>(),
            per_update: demand.multiplications,
            updates,
            judging: costs().map(|cost| cost.1).sum(),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::run::JobText;

    fn cost(assignments: &[&str]) -> Cost {
        let mut text = JobText::default();
        assignments.iter().for_each(|assignment| text.assign(assignment).unwrap());
        Cost::new(
            &text.job().unwrap(),
            &Shape {
                episodes: 10,
                steps: 1000,
                obs_dim: 4,
                outputs: 2,
                choices: 2,
                amounts: 0,
                bytes: 60_000,
                has_single_decisions: false,
            },
            None,
        )
        .unwrap()
    }

    #[test]
    fn a_small_job_matches_a_hand_calculation() {
        // 4·10 + 10·2 = 60 weights, and 16 values for each of 100 rows: 360 + 4,800 numbers.
        let found =
            cost(&["algo=bc", "model.hidden=[10]", "params.batch_size=100", "evaluation.enabled=false"]);
        assert_eq!(found, Cost { bytes: 104_640.0, per_update: 18_000.0, updates: 10_000, judging: 0.0 });
    }
}
