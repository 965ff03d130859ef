//! Lets the evaluation, which has no tensors, fit its networks on a device.

use std::pin::Pin;
use std::sync::Arc;

use offbeat_policy::error::Result;
use offbeat_policy::kernel::Mlp;
use offbeat_policy::kernel::fit::{Accelerator, DeviceLearner};
use offbeat_policy::space::Head;

use super::formula::{Formula, SquaredError};
use super::head::Distribution;
use super::learner::Learner;
use super::{Device, matrix, read};

struct OnDevice(Device);

pub fn accelerator(device: &Device) -> Arc<dyn Accelerator> {
    Arc::new(OnDevice(device.clone()))
}

impl Accelerator for OnDevice {
    fn learner(&self, mlp: Mlp, params: Vec<f32>, lr: f32) -> Box<dyn DeviceLearner> {
        Box::new(Regressor(Learner::new(mlp, params, lr, &self.0), self.0.clone()))
    }
}

struct Regressor(Learner, Device);

impl DeviceLearner for Regressor {
    fn update(&mut self, inputs: Vec<f32>, targets: Vec<f32>, head: Option<Head>) {
        let Self(learner, device) = self;
        let outputs = learner.forward(matrix(inputs, learner.mlp.inputs(), device));
        let targets = matrix(targets, head.map_or(1, Head::targets), device);
        let loss = match head {
            Some(head) => -head.log_prob(outputs, targets).mean(),
            None => SquaredError.mean([outputs], [targets]),
        };
        learner.update(&mut loss.backward());
    }

    fn average(&self) -> Pin<Box<dyn Future<Output = Result<Vec<f32>>> + Send>> {
        Box::pin(read(self.0.average()))
    }
}
