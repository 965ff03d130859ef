//! A second thread that takes half of each large layer, while a core would otherwise be idle.

use std::cell::{Cell, OnceCell};
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use offbeat_learn::nn::set_join;
use rayon_core::{ThreadPool, ThreadPoolBuilder};

use crate::threads;

/// How long it looks for more before it sleeps. Waking it takes about as long as a half does.
const PATIENCE: Duration = Duration::from_micros(500);

thread_local! {
    /// This thread and its helper, which ends with it. There is none if it is in another pool.
    static POOL: OnceCell<Option<ThreadPool>> = const { OnceCell::new() };
    static CORES: Cell<usize> = const { Cell::new(1) };
    static IS_AWAKE: Arc<AtomicBool> = Arc::default();
}

/// Helps this thread with `work`, within so many `cores`.
pub fn during<T>(cores: usize, work: impl FnOnce() -> T) -> T {
    // As a member of the pool, this thread takes its other half back if the helper is late.
    let build = || ThreadPoolBuilder::new().num_threads(2).use_current_thread().build().ok();
    if cores > 1 && POOL.with(|pool| pool.get_or_init(build).is_some()) {
        CORES.set(cores);
        set_join(Some(join));
    }
    let result = work();
    set_join(None);
    result
}

fn stay_awake(is_awake: &AtomicBool) {
    let mut busy = Instant::now();
    while busy.elapsed() < PATIENCE {
        match rayon_core::yield_now() {
            Some(rayon_core::Yield::Executed) => busy = Instant::now(),
            _ => std::thread::yield_now(),
        }
    }
    is_awake.store(false, Relaxed);
}

fn join(first: &mut (dyn FnMut() + Send), second: &mut (dyn FnMut() + Send)) {
    if threads::at_work() >= CORES.get() {
        first();
        return second();
    }
    if let Some(is_awake) =
        IS_AWAKE.with(|is_awake| (!is_awake.swap(true, Relaxed)).then(|| Arc::clone(is_awake)))
    {
        // The helper takes the oldest job first, so this one never falls to the thread that it helps.
        rayon_core::spawn(move || stay_awake(&is_awake));
    }
    rayon_core::join(first, second);
}
