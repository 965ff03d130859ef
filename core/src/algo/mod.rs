//! The learning algorithms, one to a file, and what they share.

mod bc;
mod experience;
mod marwil;

use serde::{Deserialize, Serialize};

use crate::error::{Result, require};
use crate::kernel::Mlp;
use crate::nn::{Learner, Tensor};
use crate::random::Random;
use crate::settings::{from_table, to_table};
pub(crate) use experience::Experience;

const MAX_LAYERS: usize = 16;
const MAX_WIDTH: usize = 4096;
const MAX_BATCH: usize = 65_536;
/// The most hidden values that one batch may make, which is 1 GiB of them.
const MAX_ACTIVATIONS: usize = 1 << 28;

/// An algorithm that learns a policy from a log.
pub(crate) trait Algorithm: Send {
    /// One gradient update, on a batch that it draws itself. Gives its losses by name, unread.
    fn update(&mut self, experience: &Experience, random: &mut Random) -> Vec<(&'static str, Tensor<1>)>;

    /// The policy's network.
    fn actor(&self) -> &Learner;

    /// How much it wants to imitate each of `experience`'s steps `indices`, or `None` if all alike.
    fn weights(&self, experience: &Experience, indices: &[u32]) -> Option<Tensor<2>>;
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum AlgoName {
    Bc,
    #[default]
    Marwil,
}

impl AlgoName {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Bc => "bc",
            Self::Marwil => "marwil",
        }
    }

    /// Checks a `[params]` table against this algorithm.
    pub(crate) fn config(self, params: toml::Table) -> Result<AlgoConfig> {
        Ok(match self {
            Self::Bc => AlgoConfig::Bc(from_table::<bc::BcConfig>(params, "params")?.validated()?),
            Self::Marwil => {
                AlgoConfig::Marwil(from_table::<marwil::MarwilConfig>(params, "params")?.validated()?)
            }
        })
    }
}

pub(crate) enum AlgoConfig {
    Bc(bc::BcConfig),
    Marwil(marwil::MarwilConfig),
}

impl AlgoConfig {
    /// The steps in an update, and how many networks of the model's size it trains.
    pub fn batch_and_networks(&self) -> (usize, usize) {
        match self {
            Self::Bc(config) => (config.batch_size, 1),
            Self::Marwil(config) => (config.batch_size, 2),
        }
    }

    pub fn check_memory(&self, model: &ModelConfig) -> Result<()> {
        let most = MAX_ACTIVATIONS / model.hidden.iter().sum::<usize>().max(1);
        require(
            self.batch_and_networks().0 <= most,
            "params.batch_size",
            format!("needs too much memory with this `model.hidden`. Give at most {most}."),
        )
    }

    /// Starts the algorithm, and gives its `[params]` with every default filled in.
    pub fn start(
        self,
        model: &ModelConfig,
        experience: &Experience,
        random: &mut Random,
    ) -> Result<(Box<dyn Algorithm>, toml::Table)> {
        Ok(match self {
            Self::Bc(config) => {
                let params = to_table(&config)?;
                (Box::new(bc::Bc::new(config, model, experience, random)), params)
            }
            Self::Marwil(config) => {
                let marwil = marwil::Marwil::new(config, model, experience, random)?;
                let params = to_table(&marwil.config)?;
                (Box::new(marwil), params)
            }
        })
    }
}

/// The `[model]` table of a job.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ModelConfig {
    /// The widths of the hidden ReLU layers; empty for a linear model. Wider fits more and is slower.
    pub hidden: Vec<usize>,
}

impl Default for ModelConfig {
    fn default() -> Self {
        Self { hidden: vec![64, 64] }
    }
}

impl ModelConfig {
    pub(crate) fn validate(&self) -> Result<()> {
        let fits = self.hidden.len() <= MAX_LAYERS
            && self.hidden.iter().all(|width| (1..=MAX_WIDTH).contains(width));
        require(
            fits,
            "model.hidden",
            format!("give at most {MAX_LAYERS} layers, each from 1 to {MAX_WIDTH} wide."),
        )
    }

    fn learner(&self, outputs: usize, lr: f64, experience: &Experience, random: &mut Random) -> Learner {
        let mlp = Mlp::new(experience.interface.obs_names.len(), &self.hidden, outputs);
        Learner::new(mlp, lr as f32, random, &experience.device)
    }
}

/// Checks the two settings that every algorithm has.
fn validate_optimiser(lr: f64, batch_size: usize) -> Result<()> {
    require(lr > 0.0 && lr.is_finite(), "params.lr", "must be above 0, such as 0.001.")?;
    require(
        (1..=MAX_BATCH).contains(&batch_size),
        "params.batch_size",
        format!("must be from 1 to {MAX_BATCH}."),
    )
}
