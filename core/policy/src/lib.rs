//! Policies, their spaces and their files, and what all other parts of Offbeat's core share.
//!
//! Without the feature `train` it only opens a policy and acts. Programs use it through `offbeat-core`.

pub mod error;
pub mod kernel;
#[cfg(feature = "train")]
mod policy;
pub mod protobuf;
pub mod random;
pub mod space;
pub mod task;
mod trained;

#[cfg(feature = "train")]
pub mod checkpoint;
#[cfg(feature = "train")]
pub mod dates;
#[cfg(feature = "train")]
pub mod decode;
#[cfg(feature = "train")]
pub mod panics;
#[cfg(feature = "train")]
pub mod rounds;
#[cfg(feature = "train")]
pub mod settings;
#[cfg(feature = "train")]
pub mod stats;
#[cfg(feature = "train")]
pub mod text;
#[cfg(feature = "train")]
pub mod wording;

#[cfg(feature = "train")]
pub use policy::Policy;
pub use trained::*;
