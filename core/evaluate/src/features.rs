//! The features of linear fitted Q: a constant, the inputs, and the last hidden layer of a network
//! that was fitted to the policy's Q at three discounts.

use nalgebra::DMatrix;
use offbeat_policy::kernel::fit::CpuLearner;
use offbeat_policy::kernel::initial::initial_params;
use offbeat_policy::kernel::{Mlp, gather};
use offbeat_policy::random::Random;
use offbeat_policy::stats::{mean, std_dev};
use offbeat_policy::task::Budget;

use super::fit::{BATCH, HIDDEN, RATE, squared_error_slopes};
use super::sample::{Next, Sample};

pub const UPDATES: usize = 3000;
const DISCOUNTS: [f32; 3] = [0.0, 0.8, 0.95];
/// A small log gets no more passes than this, or the features would learn its noise.
const MAX_PASSES: usize = 60;
/// Wider inputs enter only through the network, which keeps the solve small.
const MAX_DIRECT_INPUTS: usize = 128;

pub struct Features {
    mlp: Mlp,
    params: Vec<f32>,
}

impl Features {
    /// `rows` are the steps whose outcome is known, and `next_actions` the policy's at each next observation.
    pub async fn learn(
        sample: &Sample,
        rows: &[u32],
        next_actions: &[f32],
        random: &mut Random,
        budget: &Budget,
    ) -> Self {
        let mlp = Mlp::new(sample.input_width(), &HIDDEN, DISCOUNTS.len());
        let mut learner = CpuLearner::new(mlp.clone(), initial_params(&mlp, random), RATE);
        // Each output is a mean reward per step, in standard units. After an ending the reward is 0.
        let centre = mean(&sample.rewards);
        let spread = std_dev(&sample.rewards)
            .max(if sample.has_endings() { 0.3 * centre.abs() } else { 0.0 })
            .max(1e-300);
        let standard = |reward: f64| ((reward - centre) / spread).clamp(-1e3, 1e3) as f32;
        let after_ending = if sample.has_endings() { standard(0.0) } else { 0.0 };

        for _ in 0..UPDATES.min(MAX_PASSES * rows.len() / BATCH) {
            let batch = random.resample(rows, BATCH);
            let next = sample.inputs(
                &gather(&sample.next_obs, sample.obs_width(), &batch),
                &gather(next_actions, sample.head.targets(), &batch),
            );
            let terms = |&row: &u32| {
                let (reward, ended) =
                    (standard(sample.rewards[row as usize]), sample.next[row as usize] == Next::Ended);
                DISCOUNTS.map(|discount| {
                    let now = (1.0 - discount) * reward;
                    if ended { (now + discount * after_ending, 0.0) } else { (now, discount) }
                })
            };
            let later = batch.iter().flat_map(terms).zip(mlp.forward(&learner.average, &next));
            let targets: Vec<_> = later.map(|((known, carried), later)| known + carried * later).collect();
            learner.update(&sample.logged_inputs(&batch), |outputs| squared_error_slopes(&outputs, &targets));
            budget.spend(1).await;
        }
        Self { mlp, params: learner.average }
    }

    /// The features of `inputs`, one column per row of them.
    pub fn of(&self, inputs: &[f32]) -> DMatrix<f64> {
        let (width, hidden) = (self.mlp.inputs(), HIDDEN[HIDDEN.len() - 1]);
        let direct = if width <= MAX_DIRECT_INPUTS { width } else { 0 };
        let mut learned = Vec::new();
        self.mlp.forward_with(&self.params, inputs, |trace| learned.extend(trace.features()));
        let rows = inputs.chunks_exact(width).zip(learned.chunks_exact(hidden));
        let values = rows
            .flat_map(|(input, learned)| [&[1.0], &input[..direct], learned].into_iter().flatten())
            .map(|&value| f64::from(value));
        DMatrix::from_iterator(1 + direct + hidden, inputs.len() / width, values)
    }
}
