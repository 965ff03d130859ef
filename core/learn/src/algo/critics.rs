//! Two networks that each give the value Q of an action in a situation. Taking the lesser, as in clipped
//! double Q-learning, keeps one network's overestimates from being learned (Fujimoto et al., 2018).

use offbeat_policy::checkpoint::Checkpoint;
use offbeat_policy::error::Result;
use offbeat_policy::random::Random;

use super::{Experience, ModelConfig};
use crate::nn::{Device, Formula, Gradients, Learner, SquaredError, StepSize, Tensor, Values, twins};

/// They take observations and actions as [`twins`] does.
pub struct Critics(pub [Learner; 2]);

impl Critics {
    pub fn new(
        model: &ModelConfig,
        layer_norm: bool,
        lr: f64,
        experience: &Experience,
        random: &mut Random,
    ) -> Self {
        let inputs = experience.interface.obs_names.len() + experience.head.inputs();
        let mut critics = Self::sized(model, inputs, lr, random, &experience.device);
        critics.0.iter_mut().for_each(|critic| critic.mlp.layer_norm = layer_norm);
        critics
    }

    pub fn sized(model: &ModelConfig, inputs: usize, lr: f64, random: &mut Random, device: &Device) -> Self {
        Self([(); 2].map(|()| model.sized([inputs, 1], lr, random, device)))
    }

    /// `[rows, 2]`, tracked for [`Critics::update`].
    pub fn both(&self, obs: Tensor<2>, actions: Tensor<2>) -> Tensor<2> {
        twins(&self.0[0].mlp, self.0.each_ref().map(Learner::params), [obs, actions], Values::Both)
    }

    /// The lesser value by the averaged parameters, which move slowly enough to be a target.
    pub fn target(&self, obs: Tensor<2>, actions: Tensor<2>) -> Tensor<2> {
        twins(&self.0[0].mlp, self.0.each_ref().map(Learner::average), [obs, actions], Values::Min)
    }

    /// The lesser value by the current parameters. Only `actions` gets a gradient from it.
    pub fn frozen(&self, obs: Tensor<2>, actions: Tensor<2>) -> Tensor<2> {
        let params = self.0.each_ref().map(|critic| critic.params().without_autodiff());
        twins(&self.0[0].mlp, params, [obs, actions], Values::Min)
    }

    pub fn save_or_load(&mut self, checkpoint: &mut Checkpoint) -> Result<()> {
        self.0[0].save_or_load("critic.0", checkpoint)?;
        self.0[1].save_or_load("critic.1", checkpoint)
    }

    pub fn update(&mut self, grads: &mut Gradients) {
        self.0.iter_mut().for_each(|critic| critic.update(grads));
    }

    pub fn update_by(&mut self, grads: &mut Gradients, step_size: StepSize) {
        self.0.iter_mut().for_each(|critic| critic.update_by(grads, step_size));
    }
}

/// The squared error, as a mean over each member's rows and both critics.
pub fn critic_loss(members: usize, both: Tensor<2>, returns: Tensor<2>) -> Tensor<1> {
    SquaredError.means(members, [both], [returns])
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::nn::testing::{cpu, values};

    #[test]
    fn the_loss_matches_a_hand_calculation() {
        // Errors of 1 and 0, and of -1 and 4.
        let loss = critic_loss(1, cpu(&[2.0, 0.0, 3.0, 7.0], 2), cpu(&[1.0, 3.0], 1));
        assert_eq!(values(loss), [4.5]);
    }
}
