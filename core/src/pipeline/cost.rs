//! What a job will take, worked out from its sizes before it starts.

use crate::data::Shape;
use crate::error::Result;
use crate::ope::Evaluation;
use crate::run::Job;

/// Multiplications in one update from which a GPU should win: a CPU then needs several
/// milliseconds, which is about what it takes to hand an update's many small operations to a GPU.
const GPU_FROM: f64 = 1e8;
/// Indices, returns and weights that training keeps for each step of the log.
const BYTES_PER_STEP: f64 = 24.0;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Cost {
    /// The logs, the networks with their optimisers, a batch on its way through them, and the evaluation.
    pub bytes: f64,
    /// Multiplications in one update of training.
    pub per_update: f64,
    pub updates: u64,
    /// The most multiplications that judging can need. It stops early where the process is simple.
    pub judging: f64,
}

impl Cost {
    /// `log` is the one to learn from, and `eval` the separate one to judge on.
    pub fn new(job: &Job, log: &Shape, eval: Option<&Shape>) -> Result<Self> {
        let load = job.algo.config(job.params.clone())?.load(log.discrete);
        let (rows, networks) = ((load.batch * load.passes) as f64, load.networks as f64);
        let widths = [&[log.obs_dim], &job.model.hidden[..], &[log.outputs]].concat();
        let weights: f64 = widths.windows(2).map(|pair| pair[0] as f64 * pair[1] as f64).sum();
        // Six copies of the weights: themselves, their gradient, Adam's two, the average and the kept one.
        let numbers = 6.0 * networks * weights + 2.0 * rows * widths.iter().sum::<usize>() as f64;
        let judged = eval.map_or((log.steps as f64 * job.evaluation.test_share) as usize, |eval| eval.steps);
        let (judging_bytes, judging) = Evaluation::cost(&job.evaluation, judged, log, weights);
        let logs = (log.bytes + eval.map_or(0, |eval| eval.bytes)) as f64;
        Ok(Self {
            bytes: logs + BYTES_PER_STEP * log.steps as f64 + 4.0 * numbers + judging_bytes,
            // The backward pass costs twice the forward pass.
            per_update: 3.0 * rows * weights,
            updates: job.steps,
            judging,
        })
    }

    /// Whether `auto` takes a GPU, given one.
    pub fn suits_a_gpu(&self) -> bool {
        self.per_update >= GPU_FROM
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
            &Shape { steps: 1000, obs_dim: 4, outputs: 2, discrete: true, bytes: 60_000 },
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

    #[test]
    fn only_a_large_update_suits_a_gpu() {
        assert!(!cost(&["steps=100000000"]).suits_a_gpu());
        assert!(cost(&["model.hidden=[512, 512]"]).suits_a_gpu());
    }
}
