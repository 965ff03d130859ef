//! Principal components: the few quantities that many sensors measure together.

use std::ops::Range;

use nalgebra::{DMatrix, SymmetricEigen};
use serde::{Deserialize, Serialize};

pub const COMPONENTS: usize = 8;
const MAX_COLUMNS: usize = 250;
const ROWS: usize = 2000;
/// A direction with less variance than this is no quantity of its own.
const LEAST_VARIANCE: f64 = 0.01;

/// Of some columns in standard units. Each has the variance 1.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Components {
    columns: Range<usize>,
    /// Component after component, the widest first.
    weights: Vec<Vec<f32>>,
}

impl Components {
    /// `x` has at least one row of `inputs` numbers. Of too many `columns` the last are taken.
    pub fn fit(x: &[f32], inputs: usize, columns: Range<usize>) -> Self {
        let columns = columns.end - columns.len().min(MAX_COLUMNS)..columns.end;
        if columns.is_empty() {
            return Self::default();
        }
        let rows = x.chunks_exact(inputs).step_by(x.len() / inputs / ROWS + 1);
        let cells = rows.clone().flat_map(|row| &row[columns.clone()]).map(|cell| f64::from(*cell));
        let cells = DMatrix::from_iterator(columns.len(), rows.len(), cells);
        let SymmetricEigen { eigenvalues, eigenvectors } =
            (&cells * cells.transpose() / rows.len() as f64).symmetric_eigen();
        let mut order = Vec::from_iter((0..columns.len()).filter(|own| eigenvalues[*own] > LEAST_VARIANCE));
        order.sort_by(|a, b| eigenvalues[*b].total_cmp(&eigenvalues[*a]));
        let weights = |own: usize| {
            eigenvectors.column(own).iter().map(|weight| (weight / eigenvalues[own].sqrt()) as f32).collect()
        };
        Self { columns, weights: order.into_iter().take(COMPONENTS).map(weights).collect() }
    }

    pub(crate) fn count(&self) -> usize {
        self.weights.len()
    }

    /// Those beyond its count are 0.
    pub fn scores(&self, row: &[f32]) -> [f32; COMPONENTS] {
        let mut scores = [0.0; COMPONENTS];
        for (score, weights) in scores.iter_mut().zip(&self.weights) {
            *score = weights.iter().zip(&row[self.columns.clone()]).map(|(weight, cell)| weight * cell).sum();
        }
        scores
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn two_copies_of_a_column_are_one_component() {
        let found = Components::fit(&[9.0, 1.0, 1.0, 9.0, -1.0, -1.0], 3, 1..3);
        assert_eq!(found.count(), 1);
        assert!((found.scores(&[0.0, 3.0, 1.0])[0].abs() - 2.0).abs() < 1e-6);
    }
}
