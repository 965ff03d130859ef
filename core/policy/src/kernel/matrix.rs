//! A matrix whose rows begin at cache lines and hold whole vectors.

use std::cell::RefCell;

use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch};

use super::parallel::{share, threads};

/// Numbers in the widest vector, and in one cache line.
pub const LANES: usize = 16;
/// Moving a number takes about as long as this many multiplications in a layer.
pub const MOVE: usize = 24;
/// When no spare buffer fits, the oldest are freed down to this many, with this many numbers in all.
const SPARE_BUFFERS: usize = 64;
const SPARE_NUMBERS: usize = 1 << 20;

thread_local! {
    /// The latest last. An update needs the sizes that the one before it did, and so neither allocates nor clears.
    static SPARE: RefCell<Vec<Vec<f32>>> = const { RefCell::new(Vec::new()) };
}

/// Whether there are 32 vector registers, and not 16.
#[inline(always)]
pub fn has_many_registers<S: Simd>() -> bool {
    S::f32s::LEN == 16 || cfg!(target_arch = "aarch64")
}

/// Each row is padded with zeros.
#[derive(Debug)]
pub struct Matrix {
    buffer: Vec<f32>,
    start: usize,
    /// The list that the buffer came from. In another thread's it would pile up unused.
    home: usize,
    pub rows: usize,
    pub columns: usize,
    stride: usize,
}

impl Drop for Matrix {
    fn drop(&mut self) {
        // Only a thread that is ending has no list.
        let _ = SPARE.try_with(|spare| {
            if spare.as_ptr().addr() == self.home {
                spare.borrow_mut().push(std::mem::take(&mut self.buffer));
            }
        });
    }
}

fn buffer(len: usize) -> Vec<f32> {
    SPARE.with_borrow_mut(|spare| {
        if let Some(at) = spare.iter().rposition(|buffer| (len..=len + len / 2).contains(&buffer.len())) {
            return spare.remove(at);
        }
        while spare.len() > SPARE_BUFFERS || spare.iter().map(Vec::len).sum::<usize>() > SPARE_NUMBERS {
            spare.remove(0);
        }
        vec![0.0; len]
    })
}

impl Matrix {
    /// It holds whatever an earlier batch left. The caller fills each row with its padding.
    pub fn unset(rows: usize, columns: usize) -> Self {
        // Long rows take an odd number of cache lines, so that a part of each uses all cache sets.
        let padded = columns.next_multiple_of(LANES);
        Self::with_stride(rows, columns, if columns > 8 * LANES { padded | LANES } else { padded })
    }

    fn with_stride(rows: usize, columns: usize, stride: usize) -> Self {
        let (home, buffer) = (SPARE.with(|spare| spare.as_ptr().addr()), buffer(rows * stride + LANES));
        let start = buffer.as_ptr().align_offset(LANES * size_of::<f32>()).min(LANES);
        Self { buffer, start, home, rows, columns, stride }
    }

    /// The same as [`Matrix::from_rows`] without padding, so it serves only as a left factor.
    pub fn unpadded(values: &[f32], columns: usize) -> Self {
        let mut matrix = Self::with_stride(values.len() / columns, columns, columns);
        matrix.values_mut().copy_from_slice(values);
        matrix
    }

    /// From values stored row after row.
    pub fn from_rows(level: Level, values: &[f32], columns: usize) -> Self {
        let mut matrix = Self::unset(values.len() / columns, columns);
        let (stride, whole) = (matrix.stride(), columns / LANES * LANES);
        let work = values.len().saturating_mul(MOVE);
        let each = matrix.rows.div_ceil(threads(work));
        share(
            work,
            values.chunks(each * columns).zip(matrix.values_mut().chunks_mut(each * stride)),
            |(values, target)| {
                if stride == columns {
                    target.copy_from_slice(values);
                } else {
                    dispatch!(level, simd => copy_rows(simd, values, [columns, whole, stride], target));
                }
            },
        );
        matrix
    }

    /// With a row for each of the `columns` of `values`.
    pub fn transposed(level: Level, values: &[f32], columns: usize) -> Self {
        let mut matrix = Self::unset(columns, values.len() / columns);
        let (steps, work) = ([columns, matrix.stride()], values.len().saturating_mul(MOVE));
        let each = columns.div_ceil(threads(work)).next_multiple_of(LANES);
        share(work, matrix.values_mut().chunks_mut(each * steps[1]).enumerate(), |(piece, target)| {
            dispatch!(level, simd => transpose(simd, values, piece * each, steps, target));
        });
        matrix
    }

    /// Each row without its padding.
    #[inline(always)]
    pub fn each(&self) -> impl Iterator<Item = &[f32]> {
        self.values().chunks_exact(self.stride()).map(|row| &row[..self.columns])
    }

    #[inline(always)]
    pub fn each_mut(&mut self) -> impl Iterator<Item = &mut [f32]> {
        let (stride, columns) = (self.stride(), self.columns);
        self.values_mut().chunks_exact_mut(stride).map(move |row| &mut row[..columns])
    }

    pub fn to_rows(&self) -> Vec<f32> {
        let mut values = Vec::with_capacity(self.rows * self.columns);
        self.each().for_each(|row| super::append(&mut values, row));
        values
    }

    /// The columns, rounded up to whole vectors.
    #[inline(always)]
    pub fn padded(&self) -> usize {
        self.columns.next_multiple_of(LANES)
    }

    /// The distance between rows.
    #[inline(always)]
    pub fn stride(&self) -> usize {
        self.stride
    }

    #[inline(always)]
    pub fn values(&self) -> &[f32] {
        &self.buffer[self.start..][..self.rows * self.stride()]
    }

    #[inline(always)]
    pub fn values_mut(&mut self) -> &mut [f32] {
        let len = self.rows * self.stride();
        &mut self.buffer[self.start..][..len]
    }
}

/// The first `whole` of the `columns` fill cache lines.
#[inline(always)]
fn copy_rows<S: Simd>(simd: S, values: &[f32], [columns, whole, stride]: [usize; 3], target: &mut [f32]) {
    let (lanes, zero) = (S::f32s::LEN, S::f32s::splat(simd, 0.0));
    let places = S::f32s::from_fn(simd, |lane| lane as f32);
    for (row, target) in target.chunks_exact_mut(stride).enumerate() {
        let source = &values[row * columns..];
        for (target, source) in target[..whole].chunks_exact_mut(lanes).zip(source.chunks_exact(lanes)) {
            S::f32s::from_slice(simd, source).store_slice(target);
        }
        if whole == columns {
            continue;
        }
        let target = &mut target[whole..whole + LANES];
        if let Some(source) = source.get(whole..whole + LANES) {
            for at in (0..LANES).step_by(lanes) {
                let is_own = places.simd_lt((columns - whole) as f32 - at as f32);
                let vector = S::f32s::from_slice(simd, &source[at..at + lanes]);
                is_own.select(vector, zero).store_slice(&mut target[at..at + lanes]);
            }
        } else {
            target.fill(0.0);
            target.iter_mut().zip(&source[whole..columns]).for_each(|(cell, value)| *cell = *value);
        }
    }
}

/// Fills the rows of `target` with the columns of `values` from the `first` on.
#[inline(always)]
#[allow(unsafe_code, clippy::needless_range_loop)]
fn transpose<S: Simd>(
    simd: S,
    values: &[f32],
    first: usize,
    [columns, stride]: [usize; 2],
    target: &mut [f32],
) {
    let (lanes, rows) = (S::f32s::LEN, values.len() / columns);
    for (block, target) in target.chunks_mut(lanes * stride).enumerate() {
        let (left, mut done) = (first + block * lanes, 0);
        while target.len() == lanes * stride && done + lanes <= rows {
            let mut square = [S::f32s::splat(simd, 0.0); LANES];
            let source = &values[done * columns + left..][..(lanes - 1) * columns + lanes];
            let target = &mut target[done..][..(lanes - 1) * stride + lanes];
            for at in 0..lanes {
                // SAFETY: `source` ends with the last of these vectors.
                square[at] = S::f32s::from_slice(simd, unsafe {
                    source.get_unchecked(at * columns..at * columns + lanes)
                });
            }
            for _ in 0..lanes.ilog2() {
                let before = square;
                for at in 0..lanes / 2 {
                    (square[2 * at], square[2 * at + 1]) = before[at].interleave(before[at + lanes / 2]);
                }
            }
            for at in 0..lanes {
                // SAFETY: so does `target`.
                square[at].store_slice(unsafe { target.get_unchecked_mut(at * stride..at * stride + lanes) });
            }
            done += lanes;
        }
        for (at, target) in
            target.chunks_exact_mut(stride).enumerate().filter(|_| done < rows.next_multiple_of(LANES))
        {
            if rows % LANES > 0 {
                target[rows..rows.next_multiple_of(LANES)].fill(0.0);
            }
            for (cell, row) in
                target[done..rows].iter_mut().zip(values[done * columns..].chunks_exact(columns))
            {
                *cell = row[left + at];
            }
        }
    }
}
