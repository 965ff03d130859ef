//! A run: the job that describes it, and the state machine that trains its policy.

pub mod demo;
mod job;
mod job_text;
mod keeper;
mod training;

pub use job::{DeviceChoice, Job};
pub use job_text::JobText;
pub use training::{Event, Metrics, Training, TrainingSummary};
