//! What an algorithm that learns from a log has to supply.

use offbeat_policy::checkpoint::Checkpoint;
use offbeat_policy::error::Result;
use offbeat_policy::random::Random;
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::batch::Batch;
use super::experience::Experience;
use super::model::{ModelConfig, UpdateSize};
use crate::nn::{Learner, Tensor};

/// Its `[params]`. Derive serde's traits with `#[serde(default, deny_unknown_fields)]`.
pub trait OfflineConfig: Default + Serialize + DeserializeOwned {
    /// What the page and the command's help call the algorithm.
    const LABEL: &str;

    /// Checks each setting's range.
    fn validated(self) -> Result<Self>;

    /// For actions that are `discrete` or not.
    fn update_size(&self, discrete: bool) -> UpdateSize;

    /// Makes the networks, or refuses actions that it cannot learn. It fills in the defaults that depend on the log.
    fn start(
        &mut self,
        model: &ModelConfig,
        experience: &Experience,
        random: &mut Random,
    ) -> Result<Box<dyn Algorithm>>;
}

/// An algorithm that learns a policy from a log.
pub trait Algorithm: Send {
    /// One gradient update, on a batch that it draws itself. Gives its losses by name, unread.
    fn update(&mut self, experience: &Experience, random: &mut Random) -> Vec<(&'static str, Tensor<1>)>;

    /// The policy's network.
    fn actor(&self) -> &Learner;

    /// All that updates change.
    fn save_or_load(&mut self, checkpoint: &mut Checkpoint) -> Result<()>;

    /// Whether it aims to act as the log did, as BC and MARWIL do. Its run then stops early by the validation error.
    /// If it follows critics, which keep improving, a policy that is nearer to the log is no better.
    fn imitates(&self) -> bool {
        false
    }

    /// How much imitating each step of a batch matters, `[rows, 1]`, unless all matter alike. This weighs the reported
    /// errors and early stopping, and not the loss.
    fn weights(&self, _batch: &Batch) -> Option<Tensor<2>> {
        None
    }
}
