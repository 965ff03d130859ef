//! Keeps panics that end as ordinary errors off the terminal.

use std::sync::Mutex;

use offbeat_core::{Error, Result};
use offbeat_learn::nn::{Api, gpu_failure};
use offbeat_policy::panics::is_guarded;
use offbeat_policy::task::lock;

/// These report a lost or a full device by a panic, often on a thread of their own.
const GPU_LIBRARIES: [&str; 3] = ["cubecl", "cudarc", "wgpu"];

static GPU_FAILURE: Mutex<Option<String>> = Mutex::new(None);

/// Runs the command. Any panic but those of a GPU is a fault of this program, and is shown.
pub fn around(command: impl FnOnce() -> Result<()> + std::panic::UnwindSafe) -> Result<()> {
    let show = std::panic::take_hook();
    std::panic::set_hook(Box::new(move |panic| {
        let file = panic.location().map_or("", |location| location.file());
        if Api::ALL.into_iter().any(Api::is_built) && GPU_LIBRARIES.iter().any(|name| file.contains(name)) {
            lock(&GPU_FAILURE).get_or_insert_with(|| panic.payload_as_str().unwrap_or_default().to_owned());
        } else if !is_guarded() {
            show(panic);
        }
    }));
    std::panic::catch_unwind(command)
        .map_err(|panic| of_gpu().unwrap_or_else(|| std::panic::resume_unwind(panic)))?
}

/// The first panic that was not shown since the last call.
pub fn of_gpu() -> Option<Error> {
    lock(&GPU_FAILURE).take().map(|cause| gpu_failure(&cause))
}
