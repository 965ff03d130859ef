//! Lets other threads take pieces of a kernel's work. No sum's order depends on the threads, so no result does.

use std::cell::Cell;

/// The multiplications from which handing a piece over is quicker than doing it. That is about 15 µs of work.
const LEAST_PIECE: usize = 1_500_000;

/// Threads that the caller supplies.
#[derive(Clone, Copy)]
pub struct Helpers {
    /// How many can work now, with the one that asks.
    pub count: fn() -> usize,
    pub join: Join,
}

/// Runs both to their end, at the same time if it can.
pub type Join = fn(&mut (dyn FnMut() + Send), &mut (dyn FnMut() + Send));

thread_local! {
    /// Within a piece, also that piece's share of the threads.
    static HELPERS: Cell<Option<(Helpers, Option<usize>)>> = const { Cell::new(None) };
}

/// Says how this thread's kernels get help from now on.
pub fn set_helpers(helpers: Option<Helpers>) {
    HELPERS.set(helpers.map(|helpers| (helpers, None)));
}

/// Those that are worth using for `work` multiplications.
pub fn threads(work: usize) -> usize {
    let helpers = HELPERS.get().filter(|_| work >= 2 * LEAST_PIECE);
    helpers.map_or(1, |(helpers, share)| share.unwrap_or_else(helpers.count).min(work / LEAST_PIECE))
}

/// Does `task` for all `pieces`, which together take as long as `work` multiplications. A task may share its own work.
pub fn share<T: Send>(work: usize, pieces: impl IntoIterator<Item = T>, task: impl Fn(T) + Sync) {
    let (Some((helpers, _)), threads @ 2..) = (HELPERS.get(), threads(work)) else {
        return pieces.into_iter().for_each(task);
    };
    let mut pieces: Vec<_> = pieces.into_iter().map(Some).collect();
    divide(helpers, threads, &mut pieces, &|piece| piece.take().into_iter().for_each(&task));
}

/// The same for tasks with results.
pub fn map<T: Send, R: Send>(
    work: usize,
    pieces: impl IntoIterator<Item = T>,
    task: impl Fn(T) -> R + Sync,
) -> Vec<R> {
    if threads(work) < 2 {
        return pieces.into_iter().map(task).collect();
    }
    let mut slots: Vec<_> = pieces.into_iter().map(|piece| (Some(piece), None)).collect();
    share(work, &mut slots, |(piece, result)| *result = piece.take().map(&task));
    slots.into_iter().filter_map(|(_, result)| result).collect()
}

fn divide<T: Send>(helpers: Helpers, threads: usize, pieces: &mut [T], task: &(dyn Fn(&mut T) + Sync)) {
    if threads < 2 || pieces.len() < 2 {
        let before = HELPERS.replace(Some((helpers, Some(threads))));
        pieces.iter_mut().for_each(task);
        return HELPERS.set(before);
    }
    let (first, second) = pieces.split_at_mut((pieces.len() * (threads / 2)).div_ceil(threads));
    (helpers.join)(&mut || divide(helpers, threads / 2, first, task), &mut || {
        divide(helpers, threads - threads / 2, second, task);
    });
}
