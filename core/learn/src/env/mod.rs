//! Environments, which exchange batches of requests and replies, and the built-in ones.

mod adapter;
mod builtin;
mod cartpole;
mod checked;
mod config;
pub mod inventory;
mod market;
pub mod offers;
mod pendulum;
mod policy_map;
pub mod process;
mod protocol;
mod rollout;

pub use adapter::{ObsAdapter, ObsHistory};
pub use builtin::{BuiltinEnv, Simulator, Spec};
pub use checked::{CheckedEnv, check};
pub use config::{ENDLESS, EnvConfig, IN_MEMORY, Opener, Source};
pub use policy_map::{Assignment, PolicyMap, fit, matches};
pub use protocol::{Agent, AgentStep, Command, EnvSpec, Environment, Part, SubEnv};
pub use rollout::{Actor, EpisodeResult, Rollout};
