//! Behaviour cloning: make the logged actions as likely as possible.
//!
//! It copies the log without its noise, and does not look at rewards.

use offbeat_policy::checkpoint::Checkpoint;
use offbeat_policy::error::Result;
use offbeat_policy::random::Random;
use serde::{Deserialize, Serialize};

use super::ranges::validate_optimiser;
use super::{Algorithm, Experience, ModelConfig, OfflineConfig, Parts, UpdateSize};
use crate::nn::{Distribution, Formula, Head, Learner, Scaled, Tensor};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct BcConfig {
    /// Adam's learning rate, above 0. Higher learns faster and less steadily.
    pub lr: f64,
    /// Steps per update, from 1 to 65,536. Higher is steadier and slower.
    pub batch_size: usize,
}

impl Default for BcConfig {
    fn default() -> Self {
        Self { lr: 1e-3, batch_size: 256 }
    }
}

impl OfflineConfig for BcConfig {
    const LABEL: &str = "Copy the log (BC)";

    fn validated(self) -> Result<Self> {
        validate_optimiser(self.lr, self.batch_size).map(|()| self)
    }

    fn update_size(&self, _: bool) -> UpdateSize {
        UpdateSize { batch: self.batch_size, networks: 1, passes: 1 }
    }

    fn start(
        &mut self,
        model: &ModelConfig,
        experience: &Experience,
        random: &mut Random,
    ) -> Result<Box<dyn Algorithm>> {
        Ok(Box::new(Bc::new(self.clone(), model, experience, random)))
    }
}

pub struct Bc {
    config: BcConfig,
    actor: Learner,
}

impl Bc {
    pub fn new(config: BcConfig, model: &ModelConfig, experience: &Experience, random: &mut Random) -> Self {
        Self { actor: model.learner(experience.head.outputs(), config.lr, experience, random), config }
    }
}

/// The mean negative log-likelihood of the actions.
fn loss(members: usize, head: Head, outputs: Tensor<2>, actions: Tensor<2>) -> Tensor<1> {
    Scaled(-1.0).means(members, [head.log_prob(outputs, actions)], [])
}

impl Algorithm for Bc {
    fn update(&mut self, experience: &Experience, randoms: &mut [Random]) -> Vec<(&'static str, Tensor<1>)> {
        let batch = experience.sample(self.config.batch_size, randoms);
        let outputs = batch.among_allowed(self.actor.forward(batch.obs()));
        let loss = loss(batch.members, experience.head, outputs, batch.actions());
        self.actor.update(&mut loss.backward());
        vec![("policy_loss", loss.without_autodiff())]
    }

    fn parts(&mut self) -> Option<Parts<'_>> {
        Some(Parts { keys: &["lr"], learners: vec![&mut self.actor], numbers: Vec::new() })
    }

    fn actor(&self) -> &Learner {
        &self.actor
    }

    fn save_or_load(&mut self, checkpoint: &mut Checkpoint) -> Result<()> {
        self.actor.save_or_load("actor", checkpoint)
    }

    fn imitates(&self) -> bool {
        true
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::nn::testing::{assert_close, cpu, values};

    #[test]
    fn discrete_loss_matches_a_hand_calculation() {
        // The logged actions have probabilities 3/4 and 1/2: (0.287682 + 0.693147) / 2.
        let outputs = cpu(&[0.0, 3f32.ln(), 2.0, 2.0], 2);
        assert_close(&values(loss(1, Head::categorical(2), outputs, cpu(&[1.0, 0.0], 1))), &[0.490_415]);
    }

    #[test]
    fn continuous_loss_matches_a_hand_calculation() {
        // Two numbers of spread 1 that miss by 1 and 2: 1/2 + 4/2 + ln(2π).
        let outputs = cpu(&[1.0, -1.0, 0.0, 0.0], 4);
        assert_close(&values(loss(1, Head::gaussian(2), outputs, cpu(&[0.0, 1.0], 2))), &[4.337_877]);
    }
}
