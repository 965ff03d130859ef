//! A study: trials of one job with different settings. The caller runs them, on threads or elsewhere, and
//! tells the [`Study`] how they went.

mod config;
mod context;
mod cost;
mod importance;
mod range;
mod record;
mod space;
mod study;
mod tpe;

pub use config::TuneConfig;
pub use context::{OfflineTrial, Pruner, TrialContext, obstacles, play};
pub use importance::Importance;
pub(crate) use range::Range;
pub use record::{Record, RungScore, Score, Status};
pub use space::Space;
pub use study::{Best, Outcome, Study};
