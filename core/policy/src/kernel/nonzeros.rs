//! Where a matrix is not zero. After ReLU half of it or more is, and a product can pass over that.

use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch};

use super::matrix::{Matrix, has_many_registers};

/// The columns that one word stands for.
pub const WORD: usize = 64;
/// Fewer columns have too few zeros to pass over.
pub const LEAST_COLUMNS: usize = 32;
/// The rows that are counted to decide.
const SAMPLE: usize = 24;

/// A bit for each entry. None is set beyond the columns, which the product's unchecked reads rely on.
pub struct Nonzeros {
    /// Those of all rows for the first columns, and then for the next.
    words: Vec<u64>,
    rows: usize,
    columns: usize,
}

impl Nonzeros {
    /// Those of a `matrix` whose product has so many `columns`, if passing over its zeros pays.
    pub fn if_few(level: Level, matrix: &Matrix, columns: usize) -> Option<Self> {
        if matrix.columns < LEAST_COLUMNS || columns < WORD {
            return None;
        }
        let sample = Self::of(level, matrix, matrix.rows.min(SAMPLE));
        let (count, percent) = dispatch!(level, simd => (sample.count(), percent_that_pays(simd, columns)));
        (100 * count <= percent * sample.rows * sample.columns)
            .then(|| if sample.rows == matrix.rows { sample } else { Self::of(level, matrix, matrix.rows) })
    }

    /// Those of the first `rows`.
    pub fn of(level: Level, matrix: &Matrix, rows: usize) -> Self {
        let mut words = vec![0; matrix.columns.div_ceil(WORD) * rows];
        dispatch!(level, simd => fill(simd, matrix, rows, &mut words));
        Self { words, rows, columns: matrix.columns }
    }

    pub fn shape(&self) -> [usize; 2] {
        [self.rows, self.columns]
    }

    /// Each row's word for the columns from `block` × [`WORD`] on.
    #[inline(always)]
    pub fn block(&self, block: usize) -> &[u64] {
        &self.words[block * self.rows..][..self.rows]
    }

    #[inline(always)]
    fn count(&self) -> usize {
        self.words.iter().map(|word| word.count_ones() as usize).sum()
    }

    pub fn transposed(&self) -> Self {
        let mut words = vec![0; self.rows.div_ceil(WORD) * self.columns];
        for left in 0..self.columns.div_ceil(WORD) {
            for (own, target) in self.block(left).chunks(WORD).zip(words.chunks_exact_mut(self.columns)) {
                let mut square = [0; WORD];
                square[..own.len()].copy_from_slice(own);
                transpose(&mut square);
                target[left * WORD..].iter_mut().zip(square).for_each(|(word, found)| *word = found);
            }
        }
        Self { words, rows: self.columns, columns: self.rows }
    }
}

/// The most of the terms that are worth picking out. Each then loads a vector for every multiplication, which takes
/// longer than wide vectors take to multiply.
#[inline(always)]
fn percent_that_pays<S: Simd>(_: S, columns: usize) -> usize {
    match S::f32s::LEN {
        _ if has_many_registers::<S>() => {
            if columns > WORD {
                45
            } else {
                35
            }
        }
        8 => 60,
        _ => 70,
    }
}

#[inline(always)]
fn fill<S: Simd>(simd: S, matrix: &Matrix, rows: usize, words: &mut [u64]) {
    let (lanes, padded) = (S::f32s::LEN, matrix.padded());
    let zeros = |values: &[f32]| {
        let mut word = 0;
        for (at, vector) in values.chunks_exact(lanes).enumerate() {
            word |= S::f32s::from_slice(simd, vector).simd_eq(0.0).to_bitmask() << (at * lanes);
        }
        word
    };
    for (block, words) in words.chunks_exact_mut(rows).enumerate() {
        let own = u64::MAX >> (WORD - WORD.min(matrix.columns - block * WORD));
        for (word, row) in words.iter_mut().zip(matrix.values().chunks_exact(matrix.stride())) {
            let rest = &row[block * WORD..padded];
            *word =
                own & !if let Some(whole) = rest.first_chunk::<WORD>() { zeros(whole) } else { zeros(rest) };
        }
    }
}

/// Swaps the two quarters off the diagonal, and then those of each quarter.
fn transpose(square: &mut [u64; WORD]) {
    #[inline(always)]
    fn swap<const SIDE: usize>(square: &mut [u64; WORD]) {
        let low = u64::MAX / ((1 << SIDE) + 1);
        for pair in square.chunks_exact_mut(2 * SIDE) {
            let (upper, lower) = pair.split_at_mut(SIDE);
            for (upper, lower) in upper.iter_mut().zip(lower) {
                let differing = ((*upper >> SIDE) ^ *lower) & low;
                *upper ^= differing << SIDE;
                *lower ^= differing;
            }
        }
    }
    swap::<32>(square);
    swap::<16>(square);
    swap::<8>(square);
    swap::<4>(square);
    swap::<2>(square);
    swap::<1>(square);
}
