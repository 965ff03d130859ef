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

/// All in which the members of a stack may differ.
pub struct Parts<'a> {
    /// The `[params]` that reach an update only through the others here.
    pub keys: &'static [&'static str],
    pub learners: Vec<&'a mut Learner>,
    /// Each is `[members, 1]`.
    pub numbers: Vec<&'a mut Tensor<2>>,
}

/// An algorithm that learns a policy from a log.
pub trait Algorithm: Send {
    /// One gradient update, on a batch that it draws itself. Gives its losses by name, unread. There is one of the
    /// `randoms`, and one number in a loss, unless it has [`Algorithm::parts`] and is a stack.
    fn update(&mut self, experience: &Experience, randoms: &mut [Random]) -> Vec<(&'static str, Tensor<1>)>;

    /// If it has any, a GPU can train several at once.
    fn parts(&mut self) -> Option<Parts<'_>> {
        None
    }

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
