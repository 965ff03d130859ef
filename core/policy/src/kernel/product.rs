//! The product of two matrices, with the bias and the activation applied while sums are in registers.
//!
//! Each sum takes its terms in the same order, whether or not the zeros among them are passed over.

#![allow(unsafe_code, clippy::needless_range_loop)]

use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch};

use super::matrix::{MOVE, Matrix, has_many_registers};
use super::nonzeros::{Nonzeros, WORD};
use super::parallel::{share, threads};

/// The left factor, whose entry (`row`, `term`) is at `row * row_step + term * term_step`.
#[derive(Clone, Copy)]
pub struct Left<'a> {
    values: &'a [f32],
    row_step: usize,
    term_step: usize,
    rows: usize,
    nonzeros: Option<&'a Nonzeros>,
}

impl<'a> Left<'a> {
    pub fn of(matrix: &'a Matrix, nonzeros: Option<&'a Nonzeros>) -> Self {
        Self { values: matrix.values(), row_step: matrix.stride(), term_step: 1, rows: matrix.rows, nonzeros }
    }

    /// `nonzeros` are those of the transpose.
    pub fn transposed(matrix: &'a Matrix, nonzeros: Option<&'a Nonzeros>) -> Self {
        Self {
            values: matrix.values(),
            row_step: 1,
            term_step: matrix.stride(),
            rows: matrix.columns,
            nonzeros,
        }
    }
}

/// What happens to a sum before it is stored.
#[derive(Clone, Copy)]
pub struct Finish<'a> {
    /// One row, which is added to all.
    pub bias: Option<&'a Matrix>,
    /// Raised to at least this: 0 is ReLU, and minus infinity changes nothing.
    pub floor: f32,
    /// Zeroed where this is not positive, which is ReLU's derivative.
    pub gate: Option<&'a Matrix>,
    /// Whether the sums go on from what the output holds.
    pub accumulates: bool,
}

impl Finish<'_> {
    pub const NOTHING: Self = Self { bias: None, floor: f32::NEG_INFINITY, gate: None, accumulates: false };
}

pub fn product(level: Level, left: Left, right: &Matrix, finish: Finish) -> Matrix {
    let mut output = Matrix::unset(left.rows, right.columns);
    let stride = output.stride();
    product_into(level, left, right, finish, (output.values_mut(), stride));
    output
}

/// `output` has `stride` numbers for each row. Threads take some rows each.
pub fn product_into(
    level: Level,
    left: Left,
    right: &Matrix,
    finish: Finish,
    (output, stride): (&mut [f32], usize),
) {
    let last = (left.rows - 1) * left.row_step + (right.rows - 1) * left.term_step;
    assert!(
        last < left.values.len()
            && left.nonzeros.is_none_or(|own| own.shape() == [left.rows, right.rows])
            && right.padded() <= stride.min(right.stride())
            && output.len() == left.rows * stride,
        "the factors and the output must fit each other"
    );
    let work = output.len().saturating_mul(right.rows + MOVE);
    let [bias, gate] = [finish.bias, finish.gate].map(|own| own.map_or(&[][..], Matrix::values));
    assert!(
        (bias.is_empty() || bias.len() >= right.padded()) && (gate.is_empty() || gate.len() == output.len()),
        "the bias and the gate must fit the output"
    );
    let each = left.rows.div_ceil(threads(work));
    share(work, output.chunks_mut(each * stride).enumerate(), |(piece, output)| {
        let rows = each.min(left.rows - piece * each);
        let job = Product {
            left: Left { values: &left.values[piece * each * left.row_step..], rows, ..left },
            right: right.values(),
            shape: [right.rows, right.padded(), right.stride()],
            bias,
            gate: gate.get(piece * each * stride..).unwrap_or_default(),
            finish,
            stride,
        };
        // A word's terms at a time keep their part of the right factor in the first cache. Dense rows that lie as they
        // are read come fast enough from the second.
        let terms = if left.nonzeros.is_none() && left.term_step == 1 { 4 * WORD } else { WORD };
        for (block, from) in (0..right.rows).step_by(terms).enumerate() {
            let job = job.of_terms(from, terms);
            match left.nonzeros.map(|nonzeros| &nonzeros.block(block)[piece * each..][..rows]) {
                Some(words) => dispatch!(level, simd => job.sparse(simd, words, output)),
                None => dispatch!(level, simd => job.dense(simd, output)),
            }
        }
    });
}

/// Computes some rows. Its reads and writes are unchecked, since checks would cost as much as the sums. They rely on what
/// [`product_into`] asserted, on rows and terms being in range, and on strips ending within the padded columns.
#[derive(Clone, Copy)]
struct Product<'a> {
    /// Of these rows alone.
    left: Left<'a>,
    right: &'a [f32],
    /// The right factor's rows, padded columns and stride.
    shape: [usize; 3],
    /// Empty if there is none.
    bias: &'a [f32],
    gate: &'a [f32],
    finish: Finish<'a>,
    /// That of the output and the gate.
    stride: usize,
}

/// # Safety
/// `V` vectors from `at` on lie within `values`.
#[inline(always)]
unsafe fn load<S: Simd, const V: usize>(simd: S, values: &[f32], at: usize) -> [S::f32s; V] {
    let (lanes, mut found) = (S::f32s::LEN, [S::f32s::splat(simd, 0.0); V]);
    debug_assert!(at + V * lanes <= values.len());
    // SAFETY: the caller's promise.
    let values = unsafe { values.get_unchecked(at..at + V * lanes) };
    for v in 0..V {
        found[v] = S::f32s::from_slice(simd, &values[v * lanes..][..lanes]);
    }
    found
}

/// # Safety
/// Likewise.
#[inline(always)]
unsafe fn store<S: Simd, const V: usize>(sums: [S::f32s; V], output: &mut [f32], at: usize) {
    let lanes = S::f32s::LEN;
    // SAFETY: the caller's promise.
    let output = unsafe { output.get_unchecked_mut(at..at + V * lanes) };
    for v in 0..V {
        sums[v].store_slice(&mut output[v * lanes..][..lanes]);
    }
}

impl Product<'_> {
    /// The part that adds up to `count` terms.
    fn of_terms(mut self, from: usize, count: usize) -> Self {
        self.left.values = &self.left.values[from * self.left.term_step..];
        self.right = &self.right[from * self.shape[2]..];
        self.finish.accumulates |= from > 0;
        if from + count < self.shape[0] {
            (self.gate, self.finish.floor) = (&[], f32::NEG_INFINITY);
        }
        self.shape[0] = count.min(self.shape[0] - from);
        self
    }

    /// A tile has as many sums as the registers hold. One sum that ends up in memory halves the speed.
    #[inline(always)]
    fn dense<S: Simd>(self, simd: S, output: &mut [f32]) {
        let mut column = 0;
        if has_many_registers::<S>() {
            self.dense_strips::<S, 6, 4>(simd, &mut column, output);
            self.dense_strips::<S, 8, 2>(simd, &mut column, output);
            self.dense_strips::<S, 8, 1>(simd, &mut column, output);
        } else if S::f32s::LEN == 8 {
            // AVX2 multiplies and adds in one step, so no register has to hold a product.
            self.dense_strips::<S, 6, 2>(simd, &mut column, output);
        } else {
            self.dense_strips::<S, 4, 2>(simd, &mut column, output);
        }
    }

    /// Fills strips of `V` vectors from `column` on while they fit, `R` rows at a time.
    #[inline(always)]
    fn dense_strips<S: Simd, const R: usize, const V: usize>(
        self,
        simd: S,
        column: &mut usize,
        output: &mut [f32],
    ) {
        while *column + V * S::f32s::LEN <= self.shape[1] {
            let mut row = 0;
            while row + R <= self.left.rows {
                self.tile::<S, R, V>(simd, row, *column, output);
                row += R;
            }
            if R > 4 && row + 4 <= self.left.rows {
                self.tile::<S, 4, V>(simd, row, *column, output);
                row += 4;
            }
            if row + 2 <= self.left.rows {
                self.tile::<S, 2, V>(simd, row, *column, output);
                row += 2;
            }
            if row < self.left.rows {
                self.tile::<S, 1, V>(simd, row, *column, output);
            }
            *column += V * S::f32s::LEN;
        }
    }

    #[inline(always)]
    fn tile<S: Simd, const R: usize, const V: usize>(
        self,
        simd: S,
        row: usize,
        column: usize,
        output: &mut [f32],
    ) {
        let mut sums = [[S::f32s::splat(simd, 0.0); V]; R];
        for r in 0..R {
            sums[r] = self.start(simd, row + r, column, output);
        }
        for term in 0..self.shape[0] {
            let strip = self.strip::<S, V>(simd, term, column);
            for r in 0..R {
                let factor = self.factor(simd, row + r, term);
                for v in 0..V {
                    sums[r][v] = strip[v].mul_add(factor, sums[r][v]);
                }
            }
        }
        self.end(simd, sums, row, column, output);
    }

    /// `words` has the terms of each row.
    #[inline(always)]
    fn sparse<S: Simd>(self, simd: S, words: &[u64], output: &mut [f32]) {
        let mut column = 0;
        self.sparse_strips::<S, 8>(simd, words, &mut column, output);
        self.sparse_strips::<S, 4>(simd, words, &mut column, output);
        self.sparse_strips::<S, 1>(simd, words, &mut column, output);
    }

    #[inline(always)]
    fn sparse_strips<S: Simd, const V: usize>(
        self,
        simd: S,
        words: &[u64],
        column: &mut usize,
        output: &mut [f32],
    ) {
        while *column + V * S::f32s::LEN <= self.shape[1] {
            for (row, &(mut word)) in words.iter().enumerate() {
                let mut sums = self.start::<S, V>(simd, row, *column, output);
                while word != 0 {
                    let term = word.trailing_zeros() as usize;
                    word &= word - 1;
                    let (factor, strip) =
                        (self.factor(simd, row, term), self.strip::<S, V>(simd, term, *column));
                    for v in 0..V {
                        sums[v] = strip[v].mul_add(factor, sums[v]);
                    }
                }
                self.end(simd, [sums], row, *column, output);
            }
            *column += V * S::f32s::LEN;
        }
    }

    #[inline(always)]
    fn factor<S: Simd>(self, simd: S, row: usize, term: usize) -> S::f32s {
        let at = row * self.left.row_step + term * self.left.term_step;
        // SAFETY: see `Product`.
        S::f32s::splat(simd, unsafe { *self.left.values.get_unchecked(at) })
    }

    #[inline(always)]
    fn strip<S: Simd, const V: usize>(self, simd: S, term: usize, column: usize) -> [S::f32s; V] {
        // SAFETY: see `Product`.
        unsafe { load(simd, self.right, term * self.shape[2] + column) }
    }

    #[inline(always)]
    fn start<S: Simd, const V: usize>(
        self,
        simd: S,
        row: usize,
        column: usize,
        output: &[f32],
    ) -> [S::f32s; V] {
        const ZEROS: [f32; 128] = [0.0; 128];
        let (values, at) = match (self.finish.accumulates, self.bias) {
            (true, _) => (output, row * self.stride + column),
            (false, []) => (&ZEROS[..V * S::f32s::LEN], 0),
            (false, bias) => (bias, column),
        };
        // SAFETY: see `Product`.
        unsafe { load(simd, values, at) }
    }

    #[inline(always)]
    fn end<S: Simd, const R: usize, const V: usize>(
        self,
        simd: S,
        mut sums: [[S::f32s; V]; R],
        row: usize,
        column: usize,
        output: &mut [f32],
    ) {
        let (zero, floor) = (S::f32s::splat(simd, 0.0), S::f32s::splat(simd, self.finish.floor));
        if !self.gate.is_empty() {
            for r in 0..R {
                // SAFETY: see `Product`.
                let gates = unsafe { load::<S, V>(simd, self.gate, (row + r) * self.stride + column) };
                for v in 0..V {
                    sums[r][v] = gates[v].simd_gt(zero).select(sums[r][v], zero);
                }
            }
        }
        for r in 0..R {
            for v in 0..V {
                // Written as a comparison so that NaN passes through, and divergence shows.
                sums[r][v] = sums[r][v].simd_lt(floor).select(floor, sums[r][v]);
            }
            // SAFETY: see `Product`.
            unsafe { store::<S, V>(sums[r], output, (row + r) * self.stride + column) };
        }
    }
}

#[cfg(test)]
mod tests {
    use super::super::levels;
    use super::*;

    #[test]
    fn passing_over_zeros_changes_no_sum() {
        // Small whole numbers make every sum exact. A third are zero.
        let whole =
            |count: usize| -> Vec<f32> { (0..count).map(|i| ((i * i + i / 5) % 3) as f32 - 1.0).collect() };
        for level in levels() {
            for [rows, terms, columns] in
                [[1, 1, 1], [7, 64, 64], [65, 33, 100], [11, 300, 215], [130, 129, 17]]
            {
                let [a, b, bias, gate] = [rows * terms, terms * columns, columns, rows * columns].map(whole);
                let cell = |at: usize| {
                    let sum: f32 = (0..terms)
                        .map(|term| a[at / columns * terms + term] * b[term * columns + at % columns])
                        .sum();
                    if gate[at] > 0.0 { (sum + bias[at % columns]).max(-2.0) } else { 0.0 }
                };
                let expected: Vec<_> = (0..rows * columns).map(cell).collect();
                let [b, bias, gate] =
                    [&b, &bias, &gate].map(|values| Matrix::from_rows(level, values, columns));
                let finish = Finish { bias: Some(&bias), floor: -2.0, gate: Some(&gate), accumulates: false };
                let (own, turned) =
                    (Matrix::from_rows(level, &a, terms), Matrix::transposed(level, &a, terms));
                let bits =
                    [Nonzeros::of(level, &own, rows), Nonzeros::of(level, &turned, terms).transposed()];
                for left in [
                    Left::of(&own, None),
                    Left::of(&own, Some(&bits[0])),
                    Left::transposed(&turned, None),
                    Left::transposed(&turned, Some(&bits[1])),
                ] {
                    assert_eq!(
                        product(level, left, &b, finish).to_rows(),
                        expected,
                        "{rows} × {terms} × {columns}"
                    );
                }
            }
        }
    }
}
