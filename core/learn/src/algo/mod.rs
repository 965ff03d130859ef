//! The learning algorithms, one to a file, and what they share.

mod advantage;
mod amounts;
mod batch;
mod bc;
mod cql;
mod critics;
mod experience;
mod iql;
mod marwil;
mod model;
pub mod online;
mod returns;
mod td3bc;

use offbeat_policy::wording::ENV;
use serde::{Deserialize, Serialize};

use crate::nn::{Learner, Tensor};
pub use batch::Batch;
pub use experience::Experience;
pub use model::ModelConfig;
use offbeat_policy::checkpoint::Checkpoint;
use offbeat_policy::error::{Error, Result, require};
use offbeat_policy::random::Random;
use offbeat_policy::settings::{NO_SUCH_KEY, from_table, to_table};

const MAX_BATCH: usize = 65_536;

/// An algorithm that learns a policy from a log.
pub trait Algorithm: Send {
    /// One gradient update, on a batch that it draws itself. Gives its losses by name, unread.
    fn update(&mut self, experience: &Experience, random: &mut Random) -> Vec<(&'static str, Tensor<1>)>;

    /// The policy's network.
    fn actor(&self) -> &Learner;

    /// All that updates change.
    fn save_or_load(&mut self, checkpoint: &mut Checkpoint) -> Result<()>;

    /// Whether it aims to act as the log did. If it aims to earn the most by its critics, which keep
    /// improving, a policy that is nearer to the log is no better.
    fn imitates(&self) -> bool {
        false
    }

    /// How much imitating each step of a batch matters, `[rows, 1]`, unless all matter alike.
    fn weights(&self, _batch: &Batch) -> Option<Tensor<2>> {
        None
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum AlgoName {
    /// Trains several of the others, and chooses one.
    #[default]
    Auto,
    Bc,
    Marwil,
    Iql,
    Cql,
    Td3bc,
    Sac,
    Ppo,
    Dqn,
}

impl AlgoName {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Auto => "auto",
            Self::Bc => "bc",
            Self::Marwil => "marwil",
            Self::Iql => "iql",
            Self::Cql => "cql",
            Self::Td3bc => "td3bc",
            Self::Sac => "sac",
            Self::Ppo => "ppo",
            Self::Dqn => "dqn",
        }
    }

    /// Whether it learns in an environment, and not from a log.
    pub fn is_online(self) -> bool {
        matches!(self, Self::Sac | Self::Ppo | Self::Dqn)
    }

    /// Whether its `[params]` have this key.
    pub fn takes(self, key: &str) -> bool {
        let params = toml::Table::from_iter([(key.to_owned(), 1.into())]);
        let found = match self.is_online() {
            true => online::OnlineConfig::new(self, params).map(drop),
            false => self.config(params).map(drop),
        };
        !matches!(found, Err(Error::Setting(_, message)) if message.starts_with(NO_SUCH_KEY))
    }

    /// Checks a `[params]` table against this algorithm.
    pub fn config(self, params: toml::Table) -> Result<AlgoConfig> {
        Ok(match self {
            Self::Auto => {
                return Err(Error::Failed("auto has no settings but those of its candidates".into()));
            }
            Self::Sac | Self::Ppo | Self::Dqn => {
                let message = format!(
                    "learns in a simulator, which {ENV} names. For a log, use auto, iql, marwil, td3bc, cql or bc."
                );
                return Err(Error::Setting("algo".into(), format!("{} {message}", self.as_str())));
            }
            Self::Bc => AlgoConfig::Bc(from_table::<bc::BcConfig>(params, "params")?.validated()?),
            Self::Marwil => {
                AlgoConfig::Marwil(from_table::<marwil::MarwilConfig>(params, "params")?.validated()?)
            }
            Self::Iql => AlgoConfig::Iql(from_table::<iql::IqlConfig>(params, "params")?.validated()?),
            Self::Cql => AlgoConfig::Cql(from_table::<cql::CqlConfig>(params, "params")?.validated()?),
            Self::Td3bc => {
                AlgoConfig::Td3bc(from_table::<td3bc::Td3bcConfig>(params, "params")?.validated()?)
            }
        })
    }
}

pub enum AlgoConfig {
    Bc(bc::BcConfig),
    Marwil(marwil::MarwilConfig),
    Iql(iql::IqlConfig),
    Cql(cql::CqlConfig),
    Td3bc(td3bc::Td3bcConfig),
}

/// How much one update does.
pub struct UpdateSize {
    pub batch: usize,
    /// The networks of the model's size that it trains.
    pub networks: usize,
    /// For each step of the batch, about how many rows go forward and back through one of them.
    pub passes: usize,
}

impl AlgoConfig {
    pub fn load(&self, discrete: bool) -> UpdateSize {
        let (batch, networks, passes) = match self {
            Self::Bc(config) => (config.batch_size, 1, 1),
            Self::Marwil(config) => (config.batch_size, 2, 2),
            Self::Iql(config) => (config.batch_size, 4, 5),
            Self::Cql(config) if discrete => (config.batch_size, 2, 2),
            Self::Cql(config) => (config.batch_size, 3, 6 + 6 * config.samples()),
            Self::Td3bc(config) => (config.batch_size, 3, 6),
        };
        UpdateSize { batch, networks, passes }
    }

    /// Until the log is read, its actions count as `discrete`, which never needs more.
    pub fn check_memory(&self, model: &ModelConfig, discrete: bool) -> Result<()> {
        let UpdateSize { batch, networks, passes } = self.load(discrete);
        model.check_batch(batch, passes / networks)
    }

    /// Starts the algorithm, and gives its `[params]` with every default filled in.
    pub fn start(
        self,
        model: &ModelConfig,
        experience: &Experience,
        random: &mut Random,
    ) -> Result<(Box<dyn Algorithm>, toml::Table)> {
        self.check_memory(model, experience.head.amounts == 0)?;
        let (params, algorithm): (_, Box<dyn Algorithm>) = match self {
            Self::Bc(config) => (to_table(&config), Box::new(bc::Bc::new(config, model, experience, random))),
            Self::Marwil(config) => {
                let marwil = marwil::Marwil::new(config, model, experience, random)?;
                (to_table(&marwil.config), Box::new(marwil))
            }
            Self::Iql(config) => {
                (to_table(&config), Box::new(iql::Iql::new(config, model, experience, random)))
            }
            Self::Cql(config) => {
                let cql = cql::Cql::new(config, model, experience, random)?;
                (to_table(&cql.config), Box::new(cql))
            }
            Self::Td3bc(config) => {
                (to_table(&config), Box::new(td3bc::Td3bc::new(config, model, experience, random)?))
            }
        };
        Ok((algorithm, params?))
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

/// Checks the range of the setting `key` of `[params]`.
fn within(value: f64, low: f64, high: f64, key: &str) -> Result<()> {
    require((low..=high).contains(&value), &format!("params.{key}"), format!("must be from {low} to {high}."))
}

/// Checks the two settings of [`returns::Returns`].
fn validate_returns(gamma: f64, n_step: usize) -> Result<()> {
    within(gamma, 0.0, 1.0, "gamma")?;
    require(n_step > 0, "params.n_step", "must be at least 1.")
}
