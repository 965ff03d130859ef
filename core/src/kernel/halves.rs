//! Lets a second thread take half of a large layer's outputs. Each sum is still made by one thread in one order,
//! so the result does not depend on whether there is a second.

use std::cell::Cell;

/// The multiplications from which handing over half is quicker than doing it. That is about 40 µs of work.
const LEAST_WORK: usize = 2_000_000;
/// A half is a whole number of any kernel's tiles.
const TILE: usize = 4;

/// Runs both to their end, at the same time if it can.
pub type Join = fn(&mut (dyn FnMut() + Send), &mut (dyn FnMut() + Send));

thread_local! {
    static JOIN: Cell<Option<Join>> = const { Cell::new(None) };
}

/// Says how this thread's kernels get help from now on.
#[cfg(feature = "train")]
pub fn set_join(join: Option<Join>) {
    JOIN.set(join);
}

/// Fills `values`, which has `width` numbers for each output and takes `work` multiplications. `fill` gets a
/// run of whole outputs, and the number of its first.
pub fn share(work: usize, values: &mut [f32], width: usize, fill: impl Fn(usize, &mut [f32]) + Sync) {
    let middle = values.len() / width / (2 * TILE) * TILE;
    match JOIN.get().filter(|_| work >= LEAST_WORK && middle > 0) {
        None => fill(0, values),
        Some(join) => {
            let (first, second) = values.split_at_mut(middle * width);
            join(&mut || fill(0, first), &mut || fill(middle, second));
        }
    }
}
