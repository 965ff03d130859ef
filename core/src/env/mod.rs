//! Environments, which exchange batches of requests and replies, and the built-in ones.

mod cartpole;
mod config;
mod feed;
mod guard;
pub mod inventory;
mod market;
pub mod offers;
mod pendulum;
pub mod process;
mod protocol;
mod rollout;
mod team;
mod world;

pub use config::{ENDLESS, EnvConfig, Opener, Source};
pub(crate) use feed::{Eyes, Feed};
pub use guard::{Guarded, check};
pub use protocol::{Agent, Environment, Order, Part, Roster, Slot, Turn};
pub use rollout::{Actor, Played, Rollout};
pub use team::Team;
pub(crate) use team::{Seat, fit, matches};
pub use world::{Simulator, Spec, World};
