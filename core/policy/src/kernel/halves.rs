//! Lets a second thread take one of two pieces of work. How work is cut never depends on whether there is a
//! second thread, so neither does the result.

use std::cell::Cell;

/// The multiplications from which handing over half is quicker than doing it. That is about 30 µs of work.
pub const LEAST_WORK: usize = 3_000_000;

/// Runs both to their end, at the same time if it can.
pub type Join = fn(&mut (dyn FnMut() + Send), &mut (dyn FnMut() + Send));

thread_local! {
    static JOIN: Cell<Option<Join>> = const { Cell::new(None) };
}

/// Says how this thread's kernels get help from now on.
pub fn set_join(join: Option<Join>) {
    JOIN.set(join);
}

/// Does `task` for both pieces, which together take as long as `work` multiplications.
pub fn share<T: Send, R: Send>(work: usize, pieces: [T; 2], task: impl Fn(T) -> R + Sync) -> [R; 2] {
    let Some(join) = JOIN.get().filter(|_| work >= LEAST_WORK) else { return pieces.map(task) };
    let [mut first, mut second] = pieces.map(|piece| (Some(piece), None));
    let run = |(piece, result): &mut (Option<T>, Option<R>)| *result = piece.take().map(&task);
    // The helper is busy, so the pieces are not shared again.
    JOIN.set(None);
    join(&mut || run(&mut first), &mut || run(&mut second));
    JOIN.set(Some(join));
    [first, second].map(|(_, result)| result.expect("a join runs both"))
}
