//! Fits a small network to predict something about the logged steps, stopping before it overfits.

use offbeat_policy::kernel::distribution::raw_of;
use offbeat_policy::kernel::fit::{CpuLearner, DeviceLearner};
use offbeat_policy::kernel::initial::initial_params;
use offbeat_policy::kernel::{Mlp, gather};
use offbeat_policy::random::Random;
use offbeat_policy::space::Head;
use offbeat_policy::task::Budget;
use offbeat_regress::{Polynomial, Products};
use serde::{Deserialize, Serialize};

use super::sample::{Gpu, Next, Sample, with_flags};

pub const HIDDEN: [usize; 2] = [64, 64];
pub const BATCH: usize = 128;
pub const RATE: f32 = 3e-3;
/// The fit is checked after this many updates, and after each further tenth of those done.
const CHECK_EVERY: usize = 50;
/// It stops when the best check lies this many updates back, and in the first half.
const PATIENCE: usize = 800;
const CHECK_ROWS: usize = 2048;
/// One wild step counts for no more than this in a check, per number predicted.
const WORST_LOSS: f32 = 12.0;
/// A network must be this much likelier than a line, in the logarithm and per number predicted.
const LEAD: f64 = 0.01;

/// What a network sees beside the observation.
#[derive(Clone, Copy)]
pub enum Inputs<'a> {
    Nothing,
    Action,
    /// One flag per step of the sample.
    ActionAndFlag(&'a [bool]),
}

/// What a network is asked to predict.
pub struct Regression<'a> {
    pub given: Inputs<'a>,
    /// One row per step of the sample.
    pub targets: &'a [f32],
    /// The targets' distribution, or `None` for the mean of one number.
    pub head: Option<Head>,
    pub updates: usize,
}

/// The steps to learn from, and those of other episodes that say when to stop.
pub struct Rows {
    pub learn: Vec<u32>,
    pub check: Vec<u32>,
}

impl Rows {
    /// A bootstrap resample of the sample's several judged episodes, in ascending order. The rows to learn from are
    /// its own and those of a resample of the auxiliary episodes, and the other judged ones check.
    pub fn resample(sample: &Sample, random: &mut Random) -> (Vec<usize>, Self) {
        let all: Vec<_> = (0..sample.units.len()).collect();
        let ((judged, auxiliary), mut drawn, mut left_out) =
            (all.split_at(sample.judged), Vec::new(), Vec::new());
        // Without an episode that is left out, nothing would stop the fit.
        while left_out.is_empty() {
            drawn = random.resample(judged, judged.len());
            drawn.sort_unstable();
            left_out.extend(judged.iter().filter(|unit| drawn.binary_search(unit).is_err()));
        }
        let learn = sample.rows_of(drawn.iter().copied().chain(random.resample(auxiliary, auxiliary.len())));
        (drawn, Self { learn, check: sample.rows_of(left_out) })
    }

    /// Those whose next observation is known.
    pub fn known(&self, sample: &Sample) -> Self {
        let known = |rows: &[u32]| {
            rows.iter().copied().filter(|&row| sample.next[row as usize] == Next::Known).collect()
        };
        Self { learn: known(&self.learn), check: known(&self.check) }
    }
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Fitted {
    inputs: usize,
    outputs: usize,
    params: Vec<f32>,
    /// It stands in for the network. `params` then has the raw spreads of the Gaussians, or none if they are 1.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    polynomial: Option<Polynomial>,
}

impl Fitted {
    pub fn is_polynomial(&self) -> bool {
        self.polynomial.is_some()
    }

    pub fn predict(&self, inputs: &[f32]) -> Vec<f32> {
        let Some(polynomial) = &self.polynomial else {
            return Mlp::new(self.inputs, &HIDDEN, self.outputs).forward(&self.params, inputs);
        };
        let (means, mut outputs) = (polynomial.predict(inputs), Vec::new());
        for means in means.chunks_exact(polynomial.errors.len()) {
            outputs
                .extend(means.iter().chain(&self.params).chain(std::iter::repeat(&0.0)).take(self.outputs));
        }
        outputs
    }
}

enum Fitter<'a> {
    Cpu(CpuLearner),
    Gpu(Box<dyn DeviceLearner>, &'a Gpu),
}

/// The derivatives of the mean squared error.
pub fn squared_error_slopes(outputs: &[f32], targets: &[f32]) -> Vec<f32> {
    outputs
        .iter()
        .zip(targets)
        .map(|(output, target)| 2.0 * (output - target) / outputs.len() as f32)
        .collect()
}

impl Regression<'_> {
    fn examples(&self, sample: &Sample, rows: &[u32]) -> (Vec<f32>, Vec<f32>) {
        let inputs = match self.given {
            Inputs::Nothing => sample.without_averages(&gather(&sample.obs, sample.obs_width(), rows)),
            Inputs::Action => sample.logged_inputs(rows),
            Inputs::ActionAndFlag(flags) => with_flags(
                &sample.logged_inputs(rows),
                sample.input_width(),
                rows.iter().map(|&row| flags[row as usize]),
            ),
        };
        (inputs, gather(self.targets, self.head.map_or(1, Head::targets), rows))
    }

    fn check_loss(&self, outputs: &[f32], targets: &[f32]) -> f64 {
        let Some(head) = self.head else {
            return outputs
                .iter()
                .zip(targets)
                .map(|(output, target)| f64::from(output - target).powi(2))
                .sum();
        };
        let mut output_grads = vec![0.0; head.outputs()];
        let rows = outputs.chunks_exact(head.outputs()).zip(targets.chunks_exact(head.targets()));
        rows.map(|(outputs, target)| {
            f64::from((-head.row(outputs, target, &mut output_grads)).min(WORST_LOSS * target.len() as f32))
        })
        .sum()
    }

    /// The derivatives of a batch's mean loss by its outputs.
    fn output_grads(&self, outputs: &[f32], targets: &[f32]) -> Vec<f32> {
        let Some(head) = self.head else { return squared_error_slopes(outputs, targets) };
        let mut output_grads = vec![0.0; outputs.len()];
        let rows = outputs.chunks_exact(head.outputs()).zip(targets.chunks_exact(head.targets()));
        for ((outputs, target), output_grads) in rows.zip(output_grads.chunks_exact_mut(head.outputs())) {
            head.row(outputs, target, output_grads);
        }
        output_grads.iter_mut().for_each(|grad| *grad /= -(BATCH as f32));
        output_grads
    }

    /// Makes some updates, and gives the average of the parameters unless the device has failed.
    async fn train(
        &self,
        fitter: &mut Fitter<'_>,
        batches: impl ExactSizeIterator<Item = (Vec<f32>, Vec<f32>)>,
        budget: &Budget,
    ) -> Option<Vec<f32>> {
        match fitter {
            Fitter::Cpu(learner) => {
                for (inputs, targets) in batches {
                    learner.update(&inputs, |outputs| self.output_grads(&outputs, &targets));
                    budget.spend(1).await;
                }
                Some(learner.average.clone())
            }
            Fitter::Gpu(learner, gpu) => {
                budget.spend(batches.len()).await;
                let params = learner.train(batches.map(Into::into).collect(), self.head).await;
                params.map_err(|error| gpu.failure.get_or_init(|| error.to_string())).ok()
            }
        }
    }

    /// The same by ridge regression, for a head without choices.
    pub fn fit_polynomial(&self, sample: &Sample, rows: &[u32]) -> Fitted {
        let (x, targets) = self.examples(sample, rows);
        let (inputs, outputs) = (x.len() / rows.len(), self.head.map_or(1, Head::outputs));
        Fitted {
            inputs,
            outputs,
            params: Vec::new(),
            polynomial: Some(Polynomial::fit(
                &x,
                inputs,
                &targets,
                Products::OfLast(inputs - sample.memory.width()),
            )),
        }
    }

    /// A line with even noise, unless the `network` clearly predicts better. Where rows are few, a network's shape is chance.
    pub fn or_linear(&self, sample: &Sample, rows: &Rows, network: Fitted) -> Fitted {
        if rows.check.is_empty() || self.head.is_none_or(|head| head.choices > 0) {
            return network;
        }
        let (x, targets) = self.examples(sample, &rows.learn);
        let line = Polynomial::fit(&x, network.inputs, &targets, Products::None);
        let params = line.errors.iter().map(|error| raw_of(0.5 * error.ln() as f32)).collect();
        let linear = Fitted { params, polynomial: Some(line), ..network };
        let check: Vec<_> =
            rows.check.iter().copied().step_by(rows.check.len().div_ceil(4 * CHECK_ROWS)).collect();
        let (x, targets) = self.examples(sample, &check);
        let [own, other] = [&network, &linear].map(|one| self.check_loss(&one.predict(&x), &targets));
        if other - own <= LEAD * targets.len() as f64 { linear } else { network }
    }

    /// `rows.learn` must not be empty. Without `rows.check`, all updates are made.
    pub async fn fit(&self, sample: &Sample, rows: &Rows, random: &mut Random, budget: &Budget) -> Fitted {
        let width = self.examples(sample, &[0]).0.len();
        let mlp = Mlp::new(width, &HIDDEN, self.head.map_or(1, Head::outputs));
        let mut best = initial_params(&mlp, random);
        let mut fitter = match &sample.gpu {
            None => Fitter::Cpu(CpuLearner::new(mlp.clone(), best.clone(), RATE)),
            Some(gpu) => Fitter::Gpu(gpu.device.learner(mlp.clone(), best.clone(), RATE), gpu),
        };
        let check = if rows.check.len() > CHECK_ROWS {
            &random.resample(&rows.check, CHECK_ROWS)
        } else {
            &rows.check
        };
        let (check_inputs, check_targets) = self.examples(sample, check);

        let (mut best_loss, mut best_at, mut done) = (f64::INFINITY, 0, 0);
        while done < self.updates && done - best_at <= PATIENCE.max(best_at) {
            let round = CHECK_EVERY.max(done / 10).min(self.updates - done);
            let batches = (0..round).map(|_| self.examples(sample, &random.resample(&rows.learn, BATCH)));
            done += round;
            let Some(params) = self.train(&mut fitter, batches, budget).await else { break };
            let loss = self.check_loss(&mlp.forward(&params, &check_inputs), &check_targets);
            if loss <= best_loss && params.iter().all(|param| param.is_finite()) {
                (best, best_loss, best_at) = (params, loss, done);
            }
        }
        budget.spend(self.updates - done).await;
        Fitted { inputs: width, outputs: mlp.outputs(), params: best, polynomial: None }
    }
}
