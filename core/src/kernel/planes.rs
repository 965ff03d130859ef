//! A batch stored one feature after another, so that vectors run along the batch.
//!
//! Layers of any width, even one or two, then fill the vector registers.

/// Numbers in the widest vector, and in one cache line.
pub const LANES: usize = 16;

/// One plane per feature, each holding that feature for every row and then padding.
#[derive(Debug)]
pub struct Planes {
    buffer: Vec<f32>,
    start: usize,
    pub width: usize,
    pub rows: usize,
}

impl Planes {
    pub fn zeros(width: usize, rows: usize) -> Self {
        let mut planes = Self { buffer: Vec::new(), start: 0, width, rows };
        planes.buffer = vec![0.0; width * planes.stride() + LANES];
        planes.start = planes.buffer.as_ptr().align_offset(LANES * size_of::<f32>()).min(LANES);
        planes
    }

    /// From values stored row after row.
    pub fn from_rows(values: &[f32], width: usize) -> Self {
        let mut planes = Self::zeros(width, values.len() / width);
        let stride = planes.stride();
        for (feature, plane) in planes.values_mut().chunks_exact_mut(stride).enumerate() {
            for (cell, row) in plane.iter_mut().zip(values.chunks_exact(width)) {
                *cell = row[feature];
            }
        }
        planes
    }

    /// The values row after row.
    pub fn to_rows(&self) -> Vec<f32> {
        let mut values = vec![0.0; self.rows * self.width];
        for (feature, plane) in self.values().chunks_exact(self.stride()).enumerate() {
            for (cell, row) in plane.iter().zip(values.chunks_exact_mut(self.width)) {
                row[feature] = *cell;
            }
        }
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
