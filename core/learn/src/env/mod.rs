//! Environments, which exchange batches of requests and replies, and the built-in ones.

mod adapter;
mod cartpole;
mod config;
mod guard;
pub mod inventory;
mod market;
pub mod offers;
mod pendulum;
mod policy_map;
pub mod process;
mod protocol;
mod rollout;
mod world;

pub use adapter::{ObsAdapter, ObsHistory};
pub use config::{ENDLESS, EnvConfig, Opener, Source};
pub use guard::{CheckedEnv, check};
pub use policy_map::{Assignment, PolicyMap, fit, matches};
pub use protocol::{Agent, AgentStep, Command, EnvSpec, Environment, Part, SubEnv};
pub use rollout::{Actor, Played, Rollout};
pub use world::{Simulator, Spec, World};
