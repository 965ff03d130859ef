//! Supervised fits of small networks: on the CPU's kernels, or on a device that the caller supplies.

use std::pin::Pin;

use super::mlp::Mlp;
use super::optimiser::{AdamStep, CLIP, adam, averaging};
use crate::error::Result;
use crate::space::Head;

/// A network in training, for a loss whose slopes the caller knows. The evaluation's many small networks would
/// spend a third of their time on tensors.
pub struct CpuLearner {
    mlp: Mlp,
    /// The running average of the parameters.
    pub average: Vec<f32>,
    lr: f32,
    updates: u64,
    /// The parameters, and Adam's mean and mean square.
    state: [Vec<f32>; 3],
}

impl CpuLearner {
    pub fn new(mlp: Mlp, params: Vec<f32>, lr: f32) -> Self {
        let zeros = vec![0.0; params.len()];
        Self { mlp, average: params.clone(), lr, updates: 0, state: [params, zeros.clone(), zeros] }
    }

    /// One step of Adam. `output_grads` turns the outputs for `inputs` into the loss's derivatives by them.
    pub fn update(&mut self, inputs: &[f32], output_grads: impl FnOnce(Vec<f32>) -> Vec<f32>) {
        let [params, mean, square] = &mut self.state;
        let (outputs, traces) = self.mlp.pass(params, inputs, true);
        let [Some(grads), _] = self.mlp.backward(params, &traces, &output_grads(outputs), [true, false])
        else {
            return;
        };
        self.updates += 1;
        let step = AdamStep::new(self.lr, CLIP, self.updates);
        adam(step, averaging(self.updates), [params, mean, square, &mut self.average], &grads);
    }
}

/// The same on another device.
pub trait DeviceLearner: Send {
    /// A step of Adam for each batch of inputs and targets: on the targets' negative log-likelihood under `head`, or
    /// without one on their squared error. Then it reads the running average of the parameters back.
    fn train(
        &mut self,
        batches: Vec<[Vec<f32>; 2]>,
        head: Option<Head>,
    ) -> Pin<Box<dyn Future<Output = Result<Vec<f32>>> + Send + '_>>;
}

/// A GPU, for a caller that has no tensors.
pub trait Accelerator: Send + Sync {
    fn learner(&self, mlp: Mlp, params: Vec<f32>, lr: f32) -> Box<dyn DeviceLearner>;
}
