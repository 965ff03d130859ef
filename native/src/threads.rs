//! Runs the core's tasks on threads.

use std::num::NonZeroUsize;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex};
use std::thread;

use offbeat_core::Result;
use offbeat_data::ParseTask;
use offbeat_policy::task::Task;
use pollster::block_on;

/// About the updates between two calls of `watch`.
const BUDGET: u64 = 50;

/// All cores, unless the user has said.
pub fn count(threads: Option<NonZeroUsize>) -> usize {
    threads.or(thread::available_parallelism().ok()).map_or(1, NonZeroUsize::get)
}

thread_local! {
/// The threads that this one has started, and that have not ended.
static STARTED: Arc<AtomicUsize> = Arc::default();
}

/// This thread and those that work for it.
pub fn at_work() -> usize {
    1 + STARTED.with(|started| started.load(Relaxed))
}

pub fn side_by_side(threads: usize, work: &(dyn Fn() + Sync)) {
    let started = STARTED.with(Arc::clone);
    let counted = || {
        started.fetch_add(1, Relaxed);
        work();
        started.fetch_sub(1, Relaxed);
    };
    thread::scope(|scope| {
        for _ in 1..threads {
            // A thread that cannot start only leaves more to the others.
            let _ = thread::Builder::new().spawn_scoped(scope, counted);
        }
        work();
    });
}

pub fn run_parse_tasks(threads: usize, tasks: Vec<ParseTask>) {
    let (threads, queue) = (threads.min(tasks.len()), Mutex::new(tasks.into_iter()));
    side_by_side(threads, &|| std::iter::from_fn(|| queue.lock().ok()?.next()).for_each(|task| task()));
}

/// Runs all tasks to their end, unless `watch` asks for a pause or gives an error. It is not called again after that.
pub fn run_while<T: Send>(
    tasks: &mut [Task<T>],
    threads: Option<NonZeroUsize>,
    watch: impl FnMut() -> Result<bool> + Send,
) -> Result<()> {
    let threads = count(threads).min(tasks.len());
    let (queue, watching) = (Mutex::new(tasks.iter_mut()), Mutex::new((watch, Ok(true))));
    let next = || queue.lock().ok()?.next();
    let goes_on = || {
        watching.lock().is_ok_and(|mut watching| {
            let (watch, result) = &mut *watching;
            if *result == Ok(true) {
                *result = watch();
            }
            *result == Ok(true)
        })
    };
    let work = || {
        while let Some(task) = next() {
            while goes_on() && !block_on(task.step(BUDGET)) {}
        }
        goes_on();
    };
    side_by_side(threads, &work);
    watching.into_inner().map_or(Ok(()), |(_, result)| result.map(drop))
}
