//! Threads that take pieces of large layers, while cores would otherwise be idle.

use std::cell::{Cell, OnceCell};
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use offbeat_learn::nn::{Helpers, set_helpers};
use rayon_core::{ThreadPool, ThreadPoolBuilder};

use crate::threads;

/// How long one looks for more before it sleeps. Waking it takes about as long as a piece does.
const PATIENCE: Duration = Duration::from_micros(500);
/// The usual layers have no more pieces than this.
const MAX_THREADS: usize = 16;

thread_local! {
    /// This thread and its helpers, which end with it. There are none if it is in another pool.
    static POOL: OnceCell<Option<ThreadPool>> = const { OnceCell::new() };
    static CORES: Cell<usize> = const { Cell::new(1) };
    static ARE_AWAKE: Arc<AtomicBool> = Arc::default();
}

/// Helps this thread with `work`, within so many `cores`.
pub fn during<T>(cores: usize, work: impl FnOnce() -> T) -> T {
    CORES.set(cores);
    set_helpers(Some(Helpers { count: wake, join: |first, second| _ = rayon_core::join(first, second) }));
    let result = work();
    set_helpers(None);
    result
}

fn stay_awake(are_awake: &AtomicBool) {
    let mut busy = Instant::now();
    while busy.elapsed() < PATIENCE {
        match rayon_core::yield_now() {
            Some(rayon_core::Yield::Executed) => busy = Instant::now(),
            _ => std::thread::yield_now(),
        }
    }
    are_awake.store(false, Relaxed);
}

/// Gives the threads that can work now.
fn wake() -> usize {
    let idle = CORES.get().saturating_sub(threads::at_work());
    if idle == 0 {
        return 1;
    }
    // As a member of the pool, this thread takes a piece back if a helper is late.
    let build = || {
        ThreadPoolBuilder::new().num_threads(CORES.get().min(MAX_THREADS)).use_current_thread().build().ok()
    };
    let helpers = POOL.with(|pool| {
        pool.get_or_init(build).as_ref().map_or(0, |pool| idle.min(pool.current_num_threads() - 1))
    });
    let asleep = ARE_AWAKE.with(|own| (helpers > 0 && !own.swap(true, Relaxed)).then(|| Arc::clone(own)));
    if let Some(are_awake) = asleep {
        rayon_core::spawn_broadcast(move |thread| {
            if (1..=helpers).contains(&thread.index()) {
                stay_awake(&are_awake);
            }
        });
    }
    1 + helpers
}
