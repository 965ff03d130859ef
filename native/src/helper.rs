//! A second thread that takes half of each large layer, while a core would otherwise be idle.

use std::num::NonZeroUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::time::{Duration, Instant};

use crate::threads;

/// How long it looks for more before it sleeps. Waking it takes about as long as a half does.
const PATIENCE: Duration = Duration::from_micros(500);

static CORES: AtomicUsize = AtomicUsize::new(1);
static IS_AWAKE: AtomicBool = AtomicBool::new(false);

/// Helps the thread that calls this, which is the main one.
pub fn offer(threads: Option<NonZeroUsize>) {
    CORES.store(threads::count(threads), Relaxed);
    // As a member of the pool, this thread takes its other half back if the helper is late.
    let pool = || rayon_core::ThreadPoolBuilder::new().num_threads(2).use_current_thread().build_global();
    if CORES.load(Relaxed) > 1 && pool().is_ok() {
        offbeat_learn::nn::set_join(Some(join));
    }
}

fn stay_awake() {
    let mut busy = Instant::now();
    while busy.elapsed() < PATIENCE {
        match rayon_core::yield_now() {
            Some(rayon_core::Yield::Executed) => busy = Instant::now(),
            _ => std::thread::yield_now(),
        }
    }
    IS_AWAKE.store(false, Relaxed);
}

fn join(first: &mut (dyn FnMut() + Send), second: &mut (dyn FnMut() + Send)) {
    if threads::at_work() >= CORES.load(Relaxed) {
        first();
        return second();
    }
    if !IS_AWAKE.swap(true, Relaxed) {
        // The helper takes the oldest job first, so this one never falls to the main thread.
        rayon_core::spawn(stay_awake);
    }
    rayon_core::join(first, second);
}
