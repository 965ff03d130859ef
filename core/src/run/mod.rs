//! A run: the job that describes it, and the state machine that trains its policy.

mod agents;
mod best_policy;
mod candidates;
mod cost;
mod data_split;
mod demo;
mod departures;
mod device;
mod failure;
mod job;
mod job_text;
mod learners;
mod placement;
mod portable;
mod progress;
mod simulation;
mod training;

pub(crate) use agents::{Counting, PolicySpec};
pub(crate) use candidates::best;
pub use candidates::{Candidate, CandidateScore};
pub use cost::Cost;
pub(crate) use data_split::DataSplit;
pub(crate) use data_split::is_small;
pub use demo::{Demo, sometimes_random};
pub use device::DeviceChoice;
pub use failure::{Cause, Failure};
pub use job::Job;
pub use job_text::JobText;
pub(crate) use learners::Delivered;
pub use placement::Opened;
pub use portable::EVALUATION;
pub use progress::{JobState, JobStatus, Next, Progress, Stage, TrialStatus, UPLOAD_FOLDER};
pub use simulation::Simulation;
pub(crate) use simulation::SimulationRun;
pub use training::{Learned, Metrics, Training, TrainingSummary};
