//! Ctrl-C and a request to end. The first lets a run write its checkpoint, and the second ends it at once.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::thread;
use std::time::Duration;

use signal_hook::consts::{SIGINT, SIGTERM};
use signal_hook::flag;

use crate::command::terminal::say;

/// Has either set `cancel`. Until this is called, either ends the process at once. So it does where the system
/// refuses a handler.
pub fn listen(cancel: Arc<AtomicBool>) {
    for signal in [SIGINT, SIGTERM] {
        let _ = flag::register_conditional_default(signal, cancel.clone())
            .and_then(|_| flag::register(signal, cancel.clone()));
    }
    let _ = thread::Builder::new().spawn(move || {
        wait_for(&cancel);
        thread::sleep(Duration::from_millis(500));
        say("note", "stopping at the next checkpoint. Ctrl-C again stops at once, and keeps the last one.");
    });
}

pub fn wait_for(cancel: &AtomicBool) {
    while !cancel.load(Relaxed) {
        thread::sleep(Duration::from_millis(50));
    }
}
