//! What a job will take, worked out from its sizes before it starts.

use crate::run::{Candidate, Job};
use crate::tune::Study;
use offbeat_data::Shape;
use offbeat_policy::error::Result;
use offbeat_policy::space::Head;

/// Indices, returns and weights that training keeps for each step of the log.
const BYTES_PER_STEP: f64 = 24.0;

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
        let candidates = Candidate::all(job, Head { choices: log.choices, amounts: log.amounts })?;
        let widths = [&[log.obs_dim], &job.model.widths()[..], &[log.outputs]].concat();
        let weights: f64 = widths.windows(2).map(|pair| pair[0] as f64 * pair[1] as f64).sum();
        let (mut numbers, mut per_update, candidate_count) = (0.0f64, 0.0, candidates.len());
        for Candidate { algo, params } in candidates {
            let load = algo.config(params)?.load(log.amounts == 0);
            let (rows, networks) = ((load.batch * load.passes) as f64, load.networks as f64);
            // Six copies of the weights: themselves, their gradient, Adam's two, the average and the kept one.
            numbers =
                numbers.max(6.0 * networks * weights + 2.0 * rows * widths.iter().sum::<usize>() as f64);
            // The backward pass costs twice the forward pass.
            per_update += 3.0 * rows * weights / candidate_count as f64;
        }
        // Each jury's steps, and the policies that it hears.
        let (crosses, mut evaluators) = (job.cross_fits(log), Vec::new());
        if crosses {
            evaluators.extend([(log.steps / 2, 2 * candidate_count); 2]);
        } else if candidate_count > 1 {
            evaluators.push((log.steps / 4, candidate_count));
        }
        let held_out =
            (job.judges_own_log() && !crosses).then(|| (log.steps as f64 * job.test_share()) as usize);
        evaluators.extend(eval.map(|eval| eval.steps).or(held_out).map(|steps| (steps, 1)));
        let costs =
            || evaluators.iter().map(|&(steps, policies)| job.evaluation.cost(steps, log, policies, weights));
        let logs = (log.bytes + eval.map_or(0, |eval| eval.bytes)) as f64;
        Ok(Self {
            bytes: logs
                + BYTES_PER_STEP * log.steps as f64
                + 4.0 * numbers
                + costs().map(|cost| cost.0).sum::<f64>(),
            per_update,
            updates: job
                .steps
                .saturating_mul(if crosses { 2 * candidate_count + 1 } else { candidate_count } as u64),
            judging: costs().map(|cost| cost.1).sum(),
        })
    }

    /// That of a study on one thread, if none of its trials is stopped. Each is heard at every rung.
    pub fn of_study(study: &Study, log: &Shape, eval: Option<&Shape>) -> Result<Self> {
        let samples = study.space.samples()?;
        let costs = samples.iter().map(|job| Self::new(job, log, eval)).collect::<Result<Vec<_>>>()?;
        let mean = |part: fn(&Self) -> f64| costs.iter().map(part).sum::<f64>() / costs.len().max(1) as f64;
        let folds = study.total() * (1 + study.space.rungs.len());
        let (bytes, judging) = study.space.job.evaluation.cost(log.steps / 4, log, folds, 0.0);
        Ok(Self {
            bytes: bytes + costs.iter().map(|cost| cost.bytes).fold(0.0, f64::max),
            per_update: mean(|cost| cost.per_update),
            updates: (mean(|cost| cost.updates as f64) * study.total() as f64) as u64,
            judging: judging + mean(|cost| cost.judging),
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
            },
            None,
        )
        .unwrap()
    }

    #[test]
    fn a_small_job_matches_a_hand_calculation() {
        // 4·10 + 10·2 = 60 weights, and 16 values for each of 100 rows: 360 + 3,200 numbers.
        let found =
            cost(&["algo=bc", "model.hidden=[10]", "params.batch_size=100", "evaluation.enabled=false"]);
        assert_eq!(found, Cost { bytes: 98_240.0, per_update: 18_000.0, updates: 10_000, judging: 0.0 });
    }
}
