//! Training in a simulator, from Rust.
//!
//! A [`Run`] takes a job as `offbeat train` does. It can have [`Hook`]s, an [`Env`] of your own and an
//! [`Algorithm`] of your own. The crate's `examples` folder has one program for each.
//!
//! ```no_run
//! let trained = offbeat_core::online::Run::new("algo = 'sac'\nsteps = 10000\nenv.id = 'pendulum'")?.train()?;
//! std::fs::write("policy.safetensors", trained.policies[0].to_bytes()?)?;
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod collector;
#[doc(hidden)]
mod exam;
mod hook;
#[doc(hidden)]
mod outcome;
mod own_algorithm;
mod own_env;
mod pupil;
mod run;
#[doc(hidden)]
mod selection;
#[doc(hidden)]
mod setup;
mod tally;
#[doc(hidden)]
mod training;

#[doc(hidden)]
pub use exam::{Exam, Examiner, InTurn, Score};
pub use hook::{Control, Episode, Hook, Iteration};
#[doc(hidden)]
pub use outcome::{Outcome, Standing};
pub use own_algorithm::{Algorithm, Model, Transition};
pub use own_env::{Env, Reply};
pub use run::{Run, Trained};
#[doc(hidden)]
pub use selection::Evaluated;
#[doc(hidden)]
pub use setup::{Setup, with_defaults};
#[doc(hidden)]
pub use training::Training;
