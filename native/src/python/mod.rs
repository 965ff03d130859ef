//! Environments, hooks, policies and the link to Ray, which are written in Python. Each runs in a process of its own, or in
//! the Python that has called Offbeat.

mod env;
mod function;
mod hook;
mod link;
mod process;
mod transport;

pub use env::{open, open_whole};
pub use function::PythonFunction;
pub use hook::PythonHook;
pub use link::{Link, START_SECONDS};
pub use transport::{Caller, MODULES, Transport};
