//! A run: the job that describes it, and the state machine that trains its policy.

mod demo;
mod job;
mod job_text;
mod keeper;
mod simulation;
mod training;

pub use demo::Demo;
pub use job::{DeviceChoice, Job};
pub use job_text::JobText;
pub use simulation::Simulation;
pub(crate) use simulation::Trial;
pub use training::{Metrics, Training, TrainingSummary};
