//! A study: trials of one job with different settings. The caller runs them, on threads or elsewhere, and
//! tells the [`Study`] how they went.

mod config;
mod contest;
mod importance;
mod range;
mod record;
mod space;
mod study;
mod tpe;

pub use config::TuneConfig;
pub use contest::{Contest, Entrant, Referee, play};
pub use importance::Importance;
pub(crate) use range::Range;
pub use record::{Mark, Record, Score, Status};
pub use space::Space;
pub use study::{Best, Outcome, Study};

/// The file that makes a folder a study's.
pub const STUDY_FILE: &str = "study.json";
