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
mod offline;
pub mod online;
mod ranges;
mod rebrac;
mod registry;
mod returns;
pub mod single;
mod stack;
mod td3bc;

pub use batch::Batch;
pub use experience::Experience;
pub use model::{ModelConfig, UpdateSize};
pub use offline::{Algorithm, OfflineConfig, Parts};
pub use registry::{AlgoConfig, AlgoName, OFFLINE_LABELS, OnlineConfig};
pub use stack::{Member, SharedExperience, Trainee, train};
