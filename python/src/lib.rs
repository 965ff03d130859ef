//! `offbeat._native`, which `python/offbeat/_native.pyi` describes. It only translates between Python and the library.

mod caller;
mod errors;
mod keywords;
mod monitor;
mod policy;
mod table;
mod work;

use std::ffi::OsString;
use std::path::PathBuf;

use pyo3::prelude::*;

/// As in the command.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// Runs the command, and gives its exit status.
#[pyfunction]
fn command(py: Python, args: Vec<OsString>, interpreter: PathBuf) -> u8 {
    py.detach(|| offbeat::command::main(args, Some(interpreter)))
}

#[pymodule]
mod _native {
    #[pymodule_export]
    use super::{
        command, monitor::Monitor, policy::Policy, policy::read_policies, table::Table, work::Work,
        work::copy_run,
    };

    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");
}
