//! A run: the job that describes it, and the state machine that trains its policy.

mod agents;
mod candidates;
mod demo;
mod design;
mod device;
mod job;
mod job_text;
mod keeper;
mod simulation;
mod training;

pub(crate) use agents::{Counting, Role};
pub(crate) use candidates::best;
pub use candidates::{Candidate, Standing};
pub use demo::{Demo, sometimes_random};
pub(crate) use design::Design;
pub use device::{DeviceChoice, Opened};
pub use job::Job;
pub use job_text::JobText;
pub use simulation::Simulation;
pub(crate) use simulation::Trial;
pub use training::{Learned, Metrics, Training, TrainingSummary};
