//! Environments, hooks, policies and the link to Ray, which are written in Python, each in a process of its own.

mod env;
mod function;
mod hook;
mod process;

pub use env::{open, open_whole};
pub use function::PythonFunction;
pub use hook::PythonHook;
pub use process::{Process, START_SECONDS};
