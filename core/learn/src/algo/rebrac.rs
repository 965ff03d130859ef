//! ReBRAC (Tarasov et al., 2023, "Revisiting the Minimalist Approach to Offline Reinforcement Learning").
//!
//! Its penalties and layer normalisation are those of `td3bc.rs`, with the departures listed there. This adds the
//! rest: deeper critics, and a policy that is updated less often than they are. The paper's batch of 1,024 is not
//! the default, since it overfits a log of a few thousand steps.

use offbeat_policy::checkpoint::Checkpoint;
use offbeat_policy::error::{Result, require};
use offbeat_policy::random::Random;
use serde::{Deserialize, Serialize};

use super::td3bc::{Td3bc, Td3bcConfig};
use super::{Algorithm, Experience, ModelConfig, OfflineConfig, UpdateSize};
use crate::nn::{Learner, Tensor};

/// All but the last are as in [`Td3bcConfig`].
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct RebracConfig {
    pub lr: f64,
    pub batch_size: usize,
    pub gamma: f64,
    pub n_step: usize,
    pub actor_penalty: f64,
    pub critic_penalty: f64,
    pub target_noise: f64,
    /// The critics' updates for each of the policy's, from 1. Higher lets them settle first.
    pub policy_delay: u64,
}

impl Default for RebracConfig {
    fn default() -> Self {
        let Td3bcConfig { lr, batch_size, gamma, n_step, actor_penalty, critic_penalty, target_noise } =
            Td3bcConfig::default();
        Self { lr, batch_size, gamma, n_step, actor_penalty, critic_penalty, target_noise, policy_delay: 2 }
    }
}

impl RebracConfig {
    fn shared(&self) -> Td3bcConfig {
        let Self { lr, batch_size, gamma, n_step, actor_penalty, critic_penalty, target_noise, .. } = *self;
        Td3bcConfig { lr, batch_size, gamma, n_step, actor_penalty, critic_penalty, target_noise }
    }
}

impl OfflineConfig for RebracConfig {
    const LABEL: &str = "Better amounts, with deeper critics (ReBRAC)";

    fn validated(self) -> Result<Self> {
        self.shared().validated()?;
        require((1..=100).contains(&self.policy_delay), "params.policy_delay", "must be from 1 to 100.")
            .map(|()| self)
    }

    fn update_size(&self, _: bool) -> UpdateSize {
        UpdateSize { batch: self.batch_size, networks: 3, passes: 8 }
    }

    fn start(
        &mut self,
        model: &ModelConfig,
        experience: &Experience,
        random: &mut Random,
    ) -> Result<Box<dyn Algorithm>> {
        let mut deeper = model.clone();
        deeper.hidden.extend(model.hidden.last());
        let inner = Td3bc::new(self.shared(), ("rebrac", [model, &deeper]), experience, random)?;
        Ok(Box::new(Rebrac { inner, delay: self.policy_delay, updates: 0 }))
    }
}

struct Rebrac {
    inner: Td3bc,
    delay: u64,
    updates: u64,
}

impl Algorithm for Rebrac {
    fn update(&mut self, experience: &Experience, randoms: &mut [Random]) -> Vec<(&'static str, Tensor<1>)> {
        let with_actor = self.updates.is_multiple_of(self.delay);
        self.updates += 1;
        self.inner.step(experience, with_actor, randoms)
    }

    fn actor(&self) -> &Learner {
        self.inner.actor()
    }

    fn save_or_load(&mut self, checkpoint: &mut Checkpoint) -> Result<()> {
        checkpoint.value("updates", &mut self.updates)?;
        self.inner.save_or_load(checkpoint)
    }
}
