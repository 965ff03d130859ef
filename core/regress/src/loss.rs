//! What a model is fitted to.

use offbeat_policy::kernel::distribution::log_sum_exp;

use crate::binned::Binned;
use crate::model::Model;

/// Models give their outputs for this many rows at a time.
pub const CHUNK: usize = 1024;

pub enum Loss {
    /// The squared error of a sum of some outputs, each times a factor of the row's own. With one output and the
    /// factor 1 it is plain regression, and with centred actions as factors it is the R-learner's.
    Squares {
        targets: Vec<f32>,
        /// Equally many for each row: an output, and its factor.
        terms: Vec<(u32, f32)>,
    },
    /// Twice the negative log-probability of each row's class, where the outputs are logits.
    CrossEntropy { classes: Vec<u16> },
}

pub struct Sample {
    pub x: Binned,
    pub loss: Loss,
    pub outputs: usize,
    /// By row, with the rows of one together. It is empty if they are independent.
    pub clusters: Vec<u32>,
}

impl Sample {
    pub(crate) fn terms(&self, row: usize) -> &[(u32, f32)] {
        let Loss::Squares { terms, .. } = &self.loss else { return &[] };
        let width = terms.len() / self.x.rows;
        &terms[row * width..][..width]
    }

    /// A row's target, less what its `outputs` predict.
    pub(crate) fn residual(&self, row: usize, targets: &[f32], outputs: &[f32]) -> f32 {
        self.terms(row)
            .iter()
            .fold(targets[row], |rest, (output, factor)| rest - factor * outputs[*output as usize])
    }

    /// Gives `visit` each of the first `rows` with its outputs.
    pub(crate) fn for_each(&self, model: &Model, rows: usize, mut visit: impl FnMut(usize, &[f32])) {
        for start in (0..rows).step_by(CHUNK) {
            let outputs = model.predict(&self.x, start..rows.min(start + CHUNK));
            (start..).zip(outputs.chunks_exact(self.outputs)).for_each(|(row, outputs)| visit(row, outputs));
        }
    }

    /// The sum over the first `rows`.
    pub(crate) fn loss_of(&self, model: &Model, rows: usize) -> f64 {
        let mut total = 0.0;
        self.for_each(model, rows.min(self.x.rows), |row, outputs| {
            total += f64::from(match &self.loss {
                Loss::Squares { targets, .. } => self.residual(row, targets, outputs).powi(2),
                Loss::CrossEntropy { classes } => {
                    2.0 * (log_sum_exp(outputs) - outputs[usize::from(classes[row])])
                }
            });
        });
        total
    }

    /// How many times the variance of a sum of `values` is that of independent rows (Kish, 1965). It is at least 1.
    pub(crate) fn design_effect(&self, values: impl Iterator<Item = (usize, f32)>) -> f32 {
        if self.clusters.is_empty() {
            return 1.0;
        }
        let (mut within, mut between, mut sum, mut cluster) = (0.0, 0.0, 0.0, u32::MAX);
        for (row, value) in values {
            if std::mem::replace(&mut cluster, self.clusters[row]) != cluster {
                (between, sum) = (between + sum * sum, 0.0);
            }
            (within, sum) = (within + value * value, sum + value);
        }
        ((between + sum * sum) / within).max(1.0)
    }

    /// By column: whether it hardly varies within a cluster, so that only whole clusters are evidence about it.
    pub(crate) fn cluster_columns(&self) -> Vec<bool> {
        let is_steady = |bins: &Vec<u8>| {
            let inside = bins.windows(2).zip(self.clusters.windows(2)).filter(|(_, pair)| pair[0] == pair[1]);
            let changes = bins.windows(2).filter(|pair| pair[0] != pair[1]).count();
            !self.clusters.is_empty() && 2 * inside.filter(|(pair, _)| pair[0] != pair[1]).count() < changes
        };
        self.x.bins.iter().map(is_steady).collect()
    }
}
