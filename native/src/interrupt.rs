//! Ctrl-C and a request to end. The first lets a run write its checkpoint, and the second ends it at once.

use std::path::Path;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, LazyLock};
use std::thread;
use std::time::Duration;

use offbeat_core::{Error, Result};
use signal_hook::consts::{SIGINT, SIGTERM};
use signal_hook::flag;

use crate::flags::quoted;
use crate::terminal::say;

static ASKED: LazyLock<Arc<AtomicBool>> = LazyLock::new(Arc::default);

/// Until this is called, either ends the process at once. So it does where the system refuses a handler.
pub fn listen() {
    for signal in [SIGINT, SIGTERM] {
        let _ = flag::register_conditional_default(signal, ASKED.clone())
            .and_then(|_| flag::register(signal, ASKED.clone()));
    }
    let _ = thread::Builder::new().spawn(|| {
        while !is_asked() {
            thread::sleep(Duration::from_millis(100));
        }
        thread::sleep(Duration::from_millis(500));
        say("note", "stopping at the next checkpoint. Ctrl-C again stops at once, and keeps the last one.");
    });
}

pub fn is_asked() -> bool {
    ASKED.load(Relaxed)
}

/// Ends the work in `folder` if that was asked for.
pub fn check(folder: &Path) -> Result<()> {
    match is_asked() {
        true => Err(Error::Failed(format!(
            "interrupted, and saved. Go on with: offbeat resume {}",
            quoted(&folder.display().to_string())
        ))),
        false => Ok(()),
    }
}
