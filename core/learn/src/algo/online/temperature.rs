//! SAC's temperature α, which is learned like any other parameter.

use offbeat_policy::checkpoint::Checkpoint;
use offbeat_policy::error::Result;
use offbeat_policy::kernel::optimiser::{AdamStep, adam};

use crate::nn::StepSize;

/// ln α stays within plus and minus this.
const LOG_LIMIT: f32 = 15.0;

pub struct Temperature {
    /// ln α, and Adam's mean and mean square for it.
    state: [[f32; 1]; 3],
    updates: u64,
}

impl Temperature {
    pub fn new(initial: f64) -> Self {
        Self { state: [[initial.ln() as f32], [0.0], [0.0]], updates: 0 }
    }

    pub fn value(&self) -> f32 {
        self.state[0][0].exp()
    }

    /// `excess` is how far the entropy lies above its target.
    pub fn update(&mut self, excess: f32, StepSize { lr, clip, .. }: StepSize) {
        self.updates += 1;
        let [log, mean, square] = &mut self.state;
        adam(AdamStep::new(lr, clip, self.updates), 0.0, [log, mean, square, &mut [0.0]], &[excess]);
        log[0] = log[0].clamp(-LOG_LIMIT, LOG_LIMIT);
    }

    pub fn save_or_load(&mut self, checkpoint: &mut Checkpoint) -> Result<()> {
        checkpoint.value("temperature", &mut self.state)?;
        checkpoint.value("temperature_updates", &mut self.updates)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::nn::testing::assert_close;

    #[test]
    fn too_much_entropy_lowers_it_by_adams_first_step() {
        let mut temperature = Temperature::new(2.0);
        temperature.update(3.0, StepSize { lr: 0.1, clip: 10.0, tau: 0.0 });
        // 2 exp(-0.1).
        assert_close(&[temperature.value()], &[1.809_675]);
    }
}
