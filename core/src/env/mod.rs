//! Environments, which exchange batches of requests and replies, and the built-in ones.

mod cartpole;
pub mod inventory;
pub mod offers;
mod pendulum;
pub mod process;
mod rollout;
mod world;

use serde::{Deserialize, Serialize};

use crate::error::{Error, Result, require};
use crate::settings::from_table;
use crate::space::{Action, ActionSpace};
pub use rollout::{Actor, Rollout, check_fit};
pub use world::{Simulator, World};

/// The longest episode that a built-in environment may be asked for.
const MAX_TIME_LIMIT: usize = 100_000;

/// What an environment takes and gives.
#[derive(Clone, Debug)]
pub struct Spec {
    pub obs_width: usize,
    pub actions: ActionSpace,
    pub time_limit: usize,
}

/// An order to one of an environment's copies, which are numbered by `slot`.
#[derive(Clone, Debug)]
pub enum Request {
    Reset { slot: usize, seed: u64 },
    Step { slot: usize, action: Action },
}

#[derive(Clone, Debug, Default)]
pub struct Reply {
    pub obs: Vec<f64>,
    pub reward: f64,
    /// A real ending.
    pub terminated: bool,
    /// The time limit.
    pub truncated: bool,
}

pub trait Environment {
    fn spec(&self) -> Spec;
    /// One reply per request, in the same order.
    fn exchange(&mut self, requests: &[Request]) -> Result<Vec<Reply>>;
}

/// The `[env]` table of a job: a simulator to check a policy on.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct EnvConfig {
    /// The name of a built-in one.
    pub id: String,
    /// The environment's own settings. The built-in ones take `time_limit`.
    pub config: toml::Table,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct BuiltInConfig {
    time_limit: Option<usize>,
}

impl EnvConfig {
    pub fn new(id: &str, time_limit: Option<usize>) -> Self {
        let config = time_limit
            .map(|limit| ("time_limit".to_owned(), i64::try_from(limit).unwrap_or(i64::MAX).into()));
        Self { id: id.to_owned(), config: config.into_iter().collect() }
    }

    pub fn build(&self) -> Result<Box<dyn Environment>> {
        let BuiltInConfig { time_limit } = from_table(self.config.clone(), "env.config")?;
        let in_range = time_limit.is_none_or(|limit| (1..=MAX_TIME_LIMIT).contains(&limit));
        require(in_range, "env.config.time_limit", format!("must be from 1 to {MAX_TIME_LIMIT}."))?;
        match self.id.to_lowercase().as_str() {
            "cartpole" | "cartpole-v1" => {
                Ok(Box::new(Simulator::new(cartpole::CartPole::default(), time_limit)))
            }
            "pendulum" | "pendulum-v1" => {
                Ok(Box::new(Simulator::new(pendulum::Pendulum::default(), time_limit)))
            }
            "process" => Ok(Box::new(Simulator::new(process::Process::default(), time_limit))),
            "inventory" => Ok(Box::new(Simulator::new(inventory::Inventory::default(), time_limit))),
            "offers" => Ok(Box::new(Simulator::new(offers::Offers::default(), time_limit))),
            _ => Err(Error::Setting(
                "env.id".into(),
                format!(
                    "there is no environment {:?}. Use one of: cartpole, pendulum, process, inventory, offers.",
                    self.id
                ),
            )),
        }
    }
}
