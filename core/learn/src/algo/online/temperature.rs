//! SAC's temperature α, which is learned on the device like any other parameter.

use offbeat_policy::checkpoint::Checkpoint;
use offbeat_policy::error::Result;
use offbeat_policy::kernel::optimiser::AdamStep;

use crate::nn::{Device, StepSize, Tensor, adam_step, read, vector};

/// ln α stays within plus and minus this.
const LOG_LIMIT: f32 = 15.0;

pub struct Temperature {
    /// ln α, and Adam's mean and mean square for it.
    state: [Tensor<1>; 3],
    updates: u64,
}

impl Temperature {
    pub fn new(initial: f64, device: &Device) -> Self {
        Self { state: [initial.ln() as f32, 0.0, 0.0].map(|value| vector(vec![value], device)), updates: 0 }
    }

    pub fn value(&self) -> Tensor<1> {
        self.state[0].clone().exp()
    }

    /// `excess` is how far the entropy lies above its target.
    pub fn update(&mut self, excess: Tensor<1>, StepSize { lr, clip, .. }: StepSize) {
        self.updates += 1;
        let [log, mean, square] = self.state.clone();
        let step = AdamStep::new(lr, clip, self.updates);
        let [log, mean, square, _] = adam_step(step, 0.0, [log.clone(), mean, square, log], excess);
        self.state = [log.clamp(-LOG_LIMIT, LOG_LIMIT), mean, square];
    }

    pub fn save_or_load(&mut self, checkpoint: &mut Checkpoint) -> Result<()> {
        let mut plain = [[0.0]; 3];
        for (value, tensor) in plain.iter_mut().zip(&self.state) {
            *value = [pollster::block_on(read(tensor.clone()))?[0]];
        }
        checkpoint.value("temperature", &mut plain)?;
        self.state = plain.map(|value| vector(value.into(), &self.state[0].device()));
        checkpoint.value("temperature_updates", &mut self.updates)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::nn::testing::{assert_close, values};

    #[test]
    fn too_much_entropy_lowers_it_by_adams_first_step() {
        let mut temperature = Temperature::new(2.0, &Device::flex());
        temperature.update(vector(vec![3.0], &Device::flex()), StepSize { lr: 0.1, clip: 10.0, tau: 0.0 });
        // 2 exp(-0.1).
        assert_close(&values(temperature.value()), &[1.809_675]);
    }
}
