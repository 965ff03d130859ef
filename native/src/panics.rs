//! Keeps panics that end as ordinary errors off the terminal.

use std::sync::Mutex;

use offbeat_core::{Error, Result};
use offbeat_learn::nn::{Api, gpu_failure};
use offbeat_policy::panics::is_guarded;
use offbeat_policy::task::lock;

/// These report a lost or a full device by a panic, often on a thread of their own.
const GPU_LIBRARIES: [&str; 3] = ["cubecl", "cudarc", "wgpu"];

static GPU_FAILURE: Mutex<Option<String>> = Mutex::new(None);

/// From now on, any panic but those of a GPU or a guarded reader is a fault of this program, and is shown.
pub fn filter() {
    let show = std::panic::take_hook();
    std::panic::set_hook(Box::new(move |panic| {
        let file = panic.location().map_or("", |location| location.file());
        if Api::ALL.into_iter().any(Api::is_built) && GPU_LIBRARIES.iter().any(|name| file.contains(name)) {
            lock(&GPU_FAILURE).get_or_insert_with(|| panic.payload_as_str().unwrap_or_default().to_owned());
        } else if !is_guarded() {
            show(panic);
        }
    }));
}

/// Runs the command.
pub fn around(command: impl FnOnce() -> Result<()> + std::panic::UnwindSafe) -> Result<()> {
    filter();
    std::panic::catch_unwind(command)
        .map_err(|panic| of_gpu().unwrap_or_else(|| std::panic::resume_unwind(panic)))?
}

/// The first panic that was not shown since the last call.
pub fn of_gpu() -> Option<Error> {
    lock(&GPU_FAILURE).take().map(|cause| gpu_failure(&cause))
}

/// Turns a panic into an error, for a process that must go on.
pub fn catch<T>(work: impl FnOnce() -> Result<T>) -> Result<T> {
    let crashed = || Error::Failed("it crashed inside Offbeat. Standard error has the cause.".into());
    std::panic::catch_unwind(std::panic::AssertUnwindSafe(work))
        .map_err(|_| of_gpu().unwrap_or_else(crashed))?
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_panic_on_any_thread_becomes_a_failure() {
        let found = super::catch::<()>(|| {
            std::thread::scope(|scope| drop(scope.spawn(|| panic!("on purpose"))));
            Ok(())
        });
        assert!(found.is_err_and(|error| !error.is_bad_input() && error.to_string().contains("crashed")));
    }
}
