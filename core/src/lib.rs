//! Offbeat learns a policy from logged decisions and says whether it beats the log.
//!
//! The supported interface of this crate opens a trained policy and acts. It needs no feature, so
//! `default-features = false` leaves out the training stack.
//!
//! ```no_run
//! let policy = offbeat_core::Policy::from_bytes(&std::fs::read("runs/demo-1/policy.safetensors")?)?;
//! println!("{:?}", policy.act(&[0.0, 0.1, 0.02, -0.1])?);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! With the default feature `train`, the module `online` trains in a simulator, with hooks, an environment or an
//! algorithm of your own.
//!
//! Items hidden from this documentation serve Offbeat's own command and page. They are not a
//! public interface, and those front ends pin this crate's exact version.

#![warn(missing_docs)]

pub use offbeat_policy::TrainedPolicy as Policy;
pub use offbeat_policy::error::{Error, Place, Result};
pub use offbeat_policy::space::{Action, ActionSpace};

#[cfg(feature = "train")]
pub mod online;

#[cfg(feature = "train")]
#[doc(hidden)]
pub mod judging;
#[cfg(feature = "train")]
#[doc(hidden)]
pub mod pipeline;
#[cfg(feature = "train")]
#[doc(hidden)]
pub mod report;
#[cfg(feature = "train")]
#[doc(hidden)]
pub mod run;
#[cfg(feature = "train")]
#[doc(hidden)]
pub mod session;
#[cfg(feature = "train")]
#[doc(hidden)]
pub mod tune;
