//! Two networks that each give the value Q of an action in a situation. Taking the lesser keeps one
//! network's flattering errors from being learned as facts (Fujimoto et al., 2018).

use super::{Experience, ModelConfig};
use crate::error::Result;
use crate::nn::{Device, Gradients, Learner, Stride, Tensor};
use crate::random::Random;
use crate::state::Vault;

/// They take observations and actions side by side, and give `[rows, 1]`.
pub struct Critics([Learner; 2]);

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

    /// Tracked for [`Critics::update`].
    pub fn both(&self, pairs: Tensor<2>) -> [Tensor<2>; 2] {
        self.0.each_ref().map(|critic| critic.forward(pairs.clone()))
    }

    /// The lesser value by the averaged parameters, which move slowly enough to be a target.
    pub fn target(&self, pairs: Tensor<2>) -> Tensor<2> {
        self.0[0].forward_averaged(pairs.clone()).min_pair(self.0[1].forward_averaged(pairs))
    }

    /// The lesser value by the current parameters. Only `pairs` gets a gradient from it.
    pub fn frozen(&self, pairs: Tensor<2>) -> Tensor<2> {
        self.0[0].forward_frozen(pairs.clone()).min_pair(self.0[1].forward_frozen(pairs))
    }

    pub fn keep(&mut self, vault: &mut Vault) -> Result<()> {
        self.0[0].keep("critic.0", vault)?;
        self.0[1].keep("critic.1", vault)
    }

    pub fn update(&mut self, grads: &mut Gradients) {
        self.0.iter_mut().for_each(|critic| critic.update(grads));
    }

    pub fn update_by(&mut self, grads: &mut Gradients, stride: Stride) {
        self.0.iter_mut().for_each(|critic| critic.update_by(grads, stride));
    }
}

pub fn pair(obs: Tensor<2>, actions: Tensor<2>) -> Tensor<2> {
    Tensor::cat(vec![obs, actions], 1)
}

/// The squared error, as a mean over the rows and both critics.
pub fn critic_loss([first, second]: [Tensor<2>; 2], returns: Tensor<2>) -> Tensor<1> {
    ((first - returns.clone()).square() + (second - returns).square()).mean() * 0.5
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::nn::testing::{cpu, values};

    #[test]
    fn the_loss_matches_a_hand_calculation() {
        // Errors of 1 and 0, and of -1 and 4.
        let loss = critic_loss([cpu(&[2.0, 3.0], 1), cpu(&[0.0, 7.0], 1)], cpu(&[1.0, 3.0], 1));
        assert_eq!(values(loss), [4.5]);
    }
}
