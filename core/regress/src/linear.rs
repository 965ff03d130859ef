//! A linear model whose shrinkage is learned from the data, so that it needs no validation.
//!
//! Each coefficient has a prior that is a mixture of normals around 0 (Kim, Wang, Carbonetto and Stephens, 2024), and is
//! set to its posterior mean in turn. The numbers' slopes share one mixture, and the labels of each category another.
//! So it acts as the lasso does where few inputs matter, and as ridge regression does where all do.

use offbeat_policy::kernel::exp;
use offbeat_policy::task::Budget;

use crate::binned::Bins;
use crate::lanes::curvature;
use crate::loss::{Loss, Sample};
use crate::model::Model;

/// The variances of a mixture, in those of the estimate of one output's mean.
const VARIANCES: [f64; 8] = [0.0, 3.0, 15.0, 80.0, 500.0, 5e3, 1e5, 1e8];
/// Coefficients that each part of a mixture has before any is seen.
const PSEUDO_COUNTS: [f64; 8] = [1.0, 0.1, 0.1, 0.1, 0.05, 0.05, 0.02, 0.02];
const MAX_SWEEPS: usize = 12;

struct Prior {
    weights: [f64; 8],
    /// For each estimate since the weights were last fitted: its likelihood under each part.
    likelihoods: Vec<[f64; 8]>,
}

impl Prior {
    fn new() -> Self {
        Self { weights: PSEUDO_COUNTS, likelihoods: Vec::new() }
    }

    /// The posterior mean. `unit` is that of [`VARIANCES`].
    fn shrink(&mut self, estimate: f64, variance: f64, unit: f64) -> f64 {
        let totals = VARIANCES.map(|own| own * unit + variance);
        let likelihoods = totals.map(|total| {
            (totals[7] / total).sqrt()
                * (0.5 * estimate * estimate * (1.0 / totals[7] - 1.0 / total)).max(-200.0).exp()
        });
        self.likelihoods.push(likelihoods);
        let parts =
            || (0..8).map(|part| (self.weights[part] * likelihoods[part], 1.0 - variance / totals[part]));
        estimate * parts().map(|(weight, kept)| weight * kept).sum::<f64>()
            / parts().map(|part| part.0).sum::<f64>()
    }

    /// By expectation maximisation.
    fn refit(&mut self) {
        for _ in 0..10 {
            let mut counts = PSEUDO_COUNTS;
            for likelihoods in &self.likelihoods {
                let joint: [f64; 8] = std::array::from_fn(|part| self.weights[part] * likelihoods[part]);
                let share = joint.iter().sum::<f64>().recip();
                counts.iter_mut().zip(joint).for_each(|(count, joint)| *count += joint * share);
            }
            self.weights = counts;
        }
        self.likelihoods.clear();
    }
}

/// The rows that one output has a part in, and the loss there as a parabola in that output.
#[derive(Default)]
struct Working {
    /// Empty if that is all rows.
    rows: Vec<u32>,
    factors: Vec<f32>,
    slopes: Vec<f32>,
    curvatures: Vec<f32>,
    changes: Vec<f32>,
}

impl Working {
    fn row(&self, at: usize) -> usize {
        self.rows.get(at).map_or(at, |row| *row as usize)
    }

    /// For each bin: the sums of the slopes, the curvatures and the squared slopes.
    fn sums(&self, bins: &[u8]) -> [[f32; 4]; 256] {
        let mut sums = [[0.0; 4]; 256];
        for ((bin, &slope), &curvature) in bins.iter().zip(&self.slopes).zip(&self.curvatures) {
            let own = &mut sums[usize::from(*bin)];
            *own = [own[0] + slope, own[1] + curvature, own[2] + slope * slope, own[3]];
        }
        sums
    }

    fn change(&mut self, bins: &[u8], by_bin: &[f32; 256]) {
        for (((bin, slope), curvature), change) in
            bins.iter().zip(&mut self.slopes).zip(&self.curvatures).zip(&mut self.changes)
        {
            let own = by_bin[usize::from(*bin)];
            (*slope, *change) = (*slope - curvature * own, *change + own);
        }
    }
}

pub struct Linear<'a> {
    sample: &'a Sample,
    pub model: Model,
    /// Each output's constant, apart from where it began and from the centres of the numbers.
    constants: Vec<f32>,
    outputs: Vec<Working>,
    /// The residuals, or the logits row after row.
    state: Vec<f32>,
    /// Those of the constants, of the numbers, and then by column.
    priors: Vec<Prior>,
    /// The squared slopes over the curvatures, which is the residuals' variance.
    pub dispersion: f64,
    pub design_effect: f64,
    pub is_of_cluster: Vec<bool>,
}

impl<'a> Linear<'a> {
    /// A classifier begins at the classes' frequencies.
    pub fn new(sample: &'a Sample) -> Self {
        let (rows, mut bias) = (sample.x.rows, vec![0.0; sample.outputs]);
        let mut outputs: Vec<_> = (0..sample.outputs).map(|_| Working::default()).collect();
        let state = match &sample.loss {
            Loss::Squares { targets, .. } => {
                for row in 0..rows {
                    for &(output, factor) in sample.terms(row) {
                        outputs[output as usize].rows.push(row as u32);
                        outputs[output as usize].factors.push(factor);
                    }
                }
                outputs.iter_mut().filter(|own| own.rows.len() == rows).for_each(|own| own.rows = Vec::new());
                targets.clone()
            }
            Loss::CrossEntropy { classes } => {
                classes.iter().for_each(|class| bias[usize::from(*class)] += 1.0);
                bias.iter_mut().for_each(|count| *count = ((*count + 0.25) / (rows + 1) as f32).ln());
                Vec::new()
            }
        };
        Self {
            sample,
            model: Model::constant(bias),
            constants: vec![0.0; sample.outputs],
            outputs,
            state,
            priors: (0..2 + sample.x.bins.len()).map(|_| Prior::new()).collect(),
            dispersion: 1.0,
            design_effect: 1.0,
            is_of_cluster: sample.cluster_columns(),
        }
    }

    fn begin(&mut self, output: usize) {
        let (own, width) = (&mut self.outputs[output], self.sample.outputs);
        (own.slopes, own.curvatures) = match &self.sample.loss {
            Loss::Squares { .. } => own
                .factors
                .iter()
                .enumerate()
                .map(|(at, factor)| (factor * self.state[own.row(at)], factor * factor))
                .unzip(),
            // Of two logits, one is enough.
            Loss::CrossEntropy { .. } if width <= 2 && output == 0 => Default::default(),
            Loss::CrossEntropy { classes } => {
                let of_row = |(logits, class): (&[f32], &u16)| {
                    let chance = logits.iter().map(|other| exp(other - logits[output])).sum::<f32>().recip();
                    let slope = f32::from(usize::from(*class) == output) - chance;
                    (slope, curvature(chance, slope))
                };
                self.state.chunks_exact(width).zip(classes).map(of_row).unzip()
            }
        };
        own.changes = vec![0.0; own.slopes.len()];
    }

    fn end(&mut self, output: usize) {
        let own = &mut self.outputs[output];
        for (at, change) in own.changes.iter().enumerate() {
            match own.factors.get(at) {
                Some(factor) => self.state[own.row(at)] -= factor * change,
                None => self.state[at * self.sample.outputs + output] += change,
            }
        }
        (own.slopes, own.curvatures, own.changes) = Default::default();
    }

    /// Measures the noise, and gives the unit of the priors' variances.
    fn measure(&mut self) -> f64 {
        let (mut squares, mut curvatures, mut effects, mut used) = (0.0, 0.0, 0.0, 0.0);
        for output in 0..self.sample.outputs {
            self.begin(output);
            let own = &self.outputs[output];
            let [square, curvature] = [(&own.slopes, 2), (&own.curvatures, 1)]
                .map(|(values, power)| values.iter().map(|value| f64::from(*value).powi(power)).sum::<f64>());
            let effect = self
                .sample
                .design_effect(own.slopes.iter().enumerate().map(|(at, slope)| (own.row(at), *slope)));
            (squares, curvatures) = (squares + square, curvatures + curvature);
            (effects, used) = (effects + square * f64::from(effect), used + f64::from(curvature > 0.0));
            self.end(output);
        }
        (self.dispersion, self.design_effect) =
            ((squares / curvatures).max(1e-9), (effects / squares).max(1.0));
        self.dispersion * used / curvatures
    }

    /// Refits one output's constant, or its terms for a `column`. Gives about how much the loss has changed.
    fn step(&mut self, output: usize, column: Option<usize>, unit: f64) -> f64 {
        let (own, x) = (&mut self.outputs[output], &self.sample.x);
        let bins: std::borrow::Cow<[u8]> = match column {
            None => (0..own.slopes.len()).map(|at| at as u8).collect(),
            Some(column) if own.rows.is_empty() => x.bins[column][..own.slopes.len()].into(),
            Some(column) => own.rows.iter().map(|row| x.bins[column][*row as usize]).collect(),
        };
        let (sums, mut by_bin, mut change) = (own.sums(&bins), [0.0; 256], 0.0);
        let inflation =
            if column.is_none_or(|column| self.is_of_cluster[column]) { self.design_effect } else { 1.0 };
        // A few large slopes, as of a rare reward, are less evidence than the same sum of many.
        let mut refit = |prior: &mut Prior, value: &mut f32, [slope, curvature, squares]: [f64; 3]| {
            if curvature < 1e-9 {
                return 0.0;
            }
            let variance = inflation * (self.dispersion / curvature).max(squares / (curvature * curvature));
            let step =
                prior.shrink(f64::from(*value) + slope / curvature, variance, unit) - f64::from(*value);
            (*value, change) = (*value + step as f32, change + step * step * curvature);
            step as f32
        };
        let along = |values: &mut dyn Iterator<Item = f32>| {
            sums.iter().zip(values).fold([0.0; 3], |[slope, curvature, squares], (own, value)| {
                let [value, a, b, c] = [value, own[0], own[1], own[2]].map(f64::from);
                [slope + a * value, curvature + b * value * value, squares + c * value * value]
            })
        };
        let (outputs, bias) = (self.sample.outputs, &mut self.model.bias[output]);
        match column.map(|column| (column, &x.binning.columns[column])) {
            None => {
                by_bin.fill(refit(
                    &mut self.priors[0],
                    &mut self.constants[output],
                    along(&mut std::iter::repeat(1.0)),
                ));
                *bias += by_bin[0];
            }
            Some((column, Bins::Number { means, .. })) => {
                let weigh = |(total, weight): (f32, f32), (own, mean): (&[f32; 4], &f32)| {
                    (total + own[1] * mean, weight + own[1])
                };
                let (total, weight) = sums.iter().zip(means).fold((0.0, 1e-12), weigh);
                let centred = || means.iter().map(|mean| mean - total / weight);
                let slopes = self.model.terms.entry(column).or_insert_with(|| vec![0.0; outputs]);
                let step = refit(&mut self.priors[1], &mut slopes[output], along(&mut centred()));
                by_bin.iter_mut().zip(centred()).for_each(|(change, value)| *change = step * value);
                *bias -= step * total / weight;
            }
            Some((column, labels)) => {
                let values =
                    self.model.terms.entry(column).or_insert_with(|| vec![0.0; outputs * labels.count()]);
                for ((value, own), change) in
                    values[output * labels.count()..][..labels.count()].iter_mut().zip(&sums).zip(&mut by_bin)
                {
                    *change =
                        refit(&mut self.priors[2 + column], value, [own[0], own[1], own[2]].map(f64::from));
                }
            }
        }
        own.change(&bins, &by_bin);
        change
    }

    /// Goes on from the model so far, with the constants and some columns.
    pub async fn fit(&mut self, columns: &[usize], budget: &Budget) {
        if let Loss::CrossEntropy { .. } = self.sample.loss {
            if columns.is_empty() {
                return;
            }
            self.state = self.model.predict(&self.sample.x, 0..self.sample.x.rows);
        }
        let (mut unit, mut total) = (0.0, 0.0);
        for sweep in 0..MAX_SWEEPS {
            if sweep < 3 {
                unit = self.measure();
            }
            let mut change = 0.0;
            for output in (0..self.sample.outputs).filter(|_| unit.is_finite()) {
                self.begin(output);
                let rows = self.outputs[output].slopes.len();
                for column in [None].into_iter().chain(columns.iter().copied().map(Some)).filter(|_| rows > 0)
                {
                    change += self.step(output, column, unit);
                    budget.spend(rows / 50_000).await;
                }
                self.end(output);
            }
            self.priors.iter_mut().for_each(Prior::refit);
            total += change;
            if sweep > 0
                && change
                    < 0.5 * self.dispersion
                        + (1e-3 * total).min(1e-4 * self.dispersion * self.sample.x.rows as f64)
            {
                break;
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_posterior_mean_matches_a_hand_calculation() {
        // Half of the prior is 0, and half has the variance 3. At 2 ± 1 their likelihoods are e⁻² and e⁻⁰·⁵ / 2, so the
        // second has 69.1% of the posterior, and keeps three quarters of the estimate.
        let mut prior = Prior { weights: [1.0, 1.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0], likelihoods: Vec::new() };
        assert!((prior.shrink(2.0, 1.0, 1.0) - 0.691_44 * 0.75 * 2.0).abs() < 1e-4);
    }
}
