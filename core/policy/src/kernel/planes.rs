//! A batch stored one feature after another, so that vectors run along the batch.
//!
//! Layers of any width, even one or two, then fill the vector registers.

use std::cell::RefCell;

/// Numbers in the widest vector, and in one cache line.
pub const LANES: usize = 16;
/// When no spare buffer fits, the oldest are freed down to this many, with this many numbers in all.
const SPARE_BUFFERS: usize = 64;
const SPARE_NUMBERS: usize = 1 << 20;

thread_local! {
    /// The latest last. An update needs the sizes that the one before it did, and so neither allocates nor clears.
    static SPARE: RefCell<Vec<Vec<f32>>> = const { RefCell::new(Vec::new()) };
}

/// One plane per feature, each holding that feature for every row and then padding.
#[derive(Debug)]
pub struct Planes {
    buffer: Vec<f32>,
    start: usize,
    /// The list that the buffer came from. In another thread's it would pile up unused.
    home: usize,
    pub width: usize,
    pub rows: usize,
}

impl Drop for Planes {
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

impl Planes {
    /// It holds whatever an earlier batch left. The caller fills each plane with its padding.
    pub fn unset(width: usize, rows: usize) -> Self {
        let home = SPARE.with(|spare| spare.as_ptr().addr());
        let mut planes = Self { buffer: Vec::new(), start: 0, home, width, rows };
        planes.buffer = buffer(width * planes.stride() + LANES);
        planes.start = planes.buffer.as_ptr().align_offset(LANES * size_of::<f32>()).min(LANES);
        planes
    }

    /// From values stored row after row. The padding is zero.
    pub fn from_rows(values: &[f32], width: usize) -> Self {
        let mut planes = Self::unset(width, values.len() / width);
        for (feature, plane) in planes.each_mut().enumerate() {
            plane.last_chunk_mut().into_iter().for_each(|last| *last = [0.0; LANES]);
            for (cell, row) in plane.iter_mut().zip(values.chunks_exact(width)) {
                *cell = row[feature];
            }
        }
        planes
    }

    /// Each plane with its padding.
    #[inline(always)]
    pub fn each(&self) -> impl Iterator<Item = &[f32]> {
        self.values().chunks_exact(self.stride()).map(|plane| &plane[..self.padded()])
    }

    #[inline(always)]
    pub fn each_mut(&mut self) -> impl Iterator<Item = &mut [f32]> {
        let (stride, padded) = (self.stride(), self.padded());
        self.values_mut().chunks_exact_mut(stride).map(move |plane| &mut plane[..padded])
    }

    /// Appends the values row after row.
    pub fn append_to(&self, values: &mut Vec<f32>) {
        let start = values.len();
        values.resize(start + self.rows * self.width, 0.0);
        for (feature, plane) in self.each().enumerate() {
            for (cell, row) in plane.iter().zip(values[start..].chunks_exact_mut(self.width)) {
                row[feature] = *cell;
            }
        }
    }

    pub fn to_rows(&self) -> Vec<f32> {
        let mut values = Vec::new();
        self.append_to(&mut values);
        values
    }

    /// The rows, rounded up to whole vectors.
    #[inline(always)]
    pub fn padded(&self) -> usize {
        self.rows.next_multiple_of(LANES)
    }

    /// The distance between planes: an odd number of cache lines, so that they use all cache sets.
    #[inline(always)]
    pub fn stride(&self) -> usize {
        self.padded() | LANES
    }

    #[inline(always)]
    pub fn values(&self) -> &[f32] {
        &self.buffer[self.start..][..self.width * self.stride()]
    }

    #[inline(always)]
    pub fn values_mut(&mut self) -> &mut [f32] {
        let len = self.width * self.stride();
        &mut self.buffer[self.start..][..len]
    }
}
