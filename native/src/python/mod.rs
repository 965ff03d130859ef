//! Environments and hooks that are written in Python, each in a process of its own.

mod env;
mod hook;
mod process;

pub use env::{open, open_whole};
pub use hook::PythonHook;
