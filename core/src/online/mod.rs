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
mod eval_worker;
mod hook;
mod metrics;
#[doc(hidden)]
mod outcome;
mod own_algorithm;
mod own_env;
mod run;
#[doc(hidden)]
mod selection;
#[doc(hidden)]
mod setup;
mod trainer;
#[doc(hidden)]
mod training;

#[doc(hidden)]
pub use eval_worker::{EvalRequest, EvalResult, EvalWorker, LocalEvalWorker};
pub use hook::{Control, Episode, Hook, Iteration};
#[doc(hidden)]
pub use outcome::{Outcome, PolicyReturn};
pub use own_algorithm::{Algorithm, Model, Transition};
pub use own_env::{Env, Reply};
pub use run::{Run, Trained};
#[doc(hidden)]
pub use selection::Evaluated;
#[doc(hidden)]
pub use setup::{Setup, with_defaults};
#[doc(hidden)]
pub use training::Training;
