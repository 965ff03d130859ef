//! Ridge regression on some inputs and on their products.
//!
//! Each output has one penalty for the products and one for the inputs, so one that is linear gets no curvature.
//! Both are chosen by generalised cross-validation (Golub, Heath and Wahba, 1979).

use nalgebra::{DMatrix, DVector, Dyn, SymmetricEigen};
use offbeat_policy::kernel::Mlp;
use serde::{Deserialize, Serialize};

use crate::components::Components;

const MAX_PRODUCTS: usize = 250;
/// Rows are thinned out until their number times the square of the terms is at most this.
const MAX_WORK: usize = 500_000_000;
const CHUNK: usize = 512;
/// In a product, an input is cut to this many spreads, so that a far row does not decide the curvature.
const FAR: f32 = 4.0;
/// Each parameter is charged this many rows, since rows follow one another, and a resample holds them twice.
const PRICE: f64 = 2.0;

#[derive(Clone, Copy)]
pub enum Products {
    None,
    Squares,
    /// Those among so many of the last inputs. Where there is no room for all, the very last come first, or those of
    /// their principal components are taken if they predict better.
    OfLast(usize),
}

/// Its inputs are in standard units.
#[derive(Clone, Serialize, Deserialize)]
pub struct Polynomial {
    inputs: usize,
    #[serde(default)]
    components: Components,
    /// Of the inputs, and after them the components.
    pairs: Vec<[usize; 2]>,
    /// As a layer has them: output after output, the weights of the inputs and the pairs; and then the constants.
    pub params: Vec<f32>,
    /// For each output: about the mean squared error on other rows.
    pub errors: Vec<f64>,
}

/// A ridge regression for any target.
struct Ridge {
    eigen: Option<SymmetricEigen<f64, Dyn>>,
    rows: f64,
}

struct Solution {
    weights: DVector<f64>,
    freedom: f64,
    error: f64,
}

impl Ridge {
    fn new(gram: DMatrix<f64>, rows: f64) -> Self {
        Self { eigen: (!gram.is_empty()).then(|| gram.symmetric_eigen()), rows }
    }

    /// `squares` are the target's, of which `freedom` parameters have been fitted already.
    fn solve(&self, moments: &DVector<f64>, squares: f64, freedom: f64) -> Solution {
        let error = |squares: f64, freedom: f64| {
            squares.max(0.0) / self.rows / (1.0 - PRICE * freedom / self.rows).max(1e-3).powi(2)
        };
        let mut best = Solution { weights: moments * 0.0, freedom, error: error(squares, freedom) };
        let Some(SymmetricEigen { eigenvalues, eigenvectors }) = &self.eigen else { return best };
        let along = eigenvectors.tr_mul(moments);
        for penalty in (-14..4).rev().map(|power| self.rows * 10f64.powf(f64::from(power) / 2.0)) {
            let weights = along.zip_map(eigenvalues, |moment, size| moment / (size.max(0.0) + penalty));
            let explained = weights.dot(&along) + penalty * weights.norm_squared();
            let freedom = freedom + eigenvalues.map(|size| size.max(0.0) / (size.max(0.0) + penalty)).sum();
            if error(squares - explained, freedom) < best.error && PRICE * freedom < self.rows {
                best = Solution { weights, freedom, error: error(squares - explained, freedom) };
            }
        }
        Solution { weights: eigenvectors * best.weights, ..best }
    }
}

impl Polynomial {
    /// There is at least one row of `inputs` numbers, and for each the same number of `targets`.
    pub fn fit(x: &[f32], inputs: usize, targets: &[f32], products: Products) -> Self {
        let squares = (0..inputs).rev().map(|input| [input; 2]);
        let pairs: Vec<_> = match products {
            Products::None => Vec::new(),
            Products::Squares => squares.take(MAX_PRODUCTS).collect(),
            Products::OfLast(count) => {
                let with_earlier = |last| (inputs - count..last).rev().map(move |first| [first, last]);
                let others = (inputs - count..inputs).rev().flat_map(with_earlier);
                squares.take(count.min(MAX_PRODUCTS / 2)).chain(others).take(MAX_PRODUCTS).collect()
            }
        };
        let is_cut = pairs.len() == MAX_PRODUCTS;
        let plain = Self::with(x, (inputs, Components::default()), targets, pairs);
        let (Products::OfLast(count), true) = (products, is_cut) else { return plain };
        let components = Components::fit(x, inputs, inputs - count..inputs);
        let pairs = (inputs..inputs + components.count())
            .flat_map(|last| (inputs..=last).map(move |first| [first, last]));
        let other = Self::with(x, (inputs, components), targets, pairs.collect());
        let loss = |own: &Self| own.errors.iter().map(|error| error.max(1e-12).ln()).sum::<f64>();
        if loss(&other) < loss(&plain) { other } else { plain }
    }

    fn with(
        x: &[f32],
        (inputs, components): (usize, Components),
        targets: &[f32],
        pairs: Vec<[usize; 2]>,
    ) -> Self {
        let mut model = Self { inputs, components, pairs, params: Vec::new(), errors: Vec::new() };
        let (terms, outputs) = (model.terms(), targets.len() / (x.len() / inputs));
        let every = (x.len() / inputs).div_ceil((MAX_WORK / terms.pow(2)).max(2000));
        let rows: Vec<_> = x.chunks_exact(inputs).zip(targets.chunks_exact(outputs)).step_by(every).collect();
        let (width, count) = (terms + outputs, rows.len() as f64);
        let (mut sums, mut gram, mut cells) =
            (DVector::zeros(width), DMatrix::zeros(width, width), Vec::new());
        for rows in rows.chunks(CHUNK) {
            cells.clear();
            for (row, targets) in rows {
                model.expand(row, &mut cells);
                cells.extend(*targets);
            }
            let columns = DMatrix::from_iterator(width, rows.len(), cells.iter().copied().map(f64::from));
            sums += columns.column_sum();
            gram += &columns * columns.transpose();
        }
        gram.ger(-1.0 / count, &sums, &sums, 1.0);

        let part = |rows: std::ops::Range<usize>, columns: std::ops::Range<usize>| {
            gram.view_range(rows, columns).into_owned()
        };
        let (linear, mixed) = (part(0..inputs, 0..inputs), part(0..inputs, inputs..width));
        let steady = (&linear + DMatrix::identity(inputs, inputs) * (1e-7 * count)).cholesky();
        // The products and the targets, beside what the inputs explain of them.
        let explained = mixed.tr_mul(&steady.map_or(&mixed * 0.0, |factors| factors.solve(&mixed)));
        let (rest, pairs) = (part(inputs..width, inputs..width) - explained, model.pairs.len());
        let of_pairs = Ridge::new(rest.view_range(0..pairs, 0..pairs).into(), count);
        let (of_inputs, mut constants) = (Ridge::new(linear, count), Vec::new());
        for output in 0..outputs {
            let (own, taken) = (pairs + output, 1.0 + inputs as f64);
            let curved = of_pairs.solve(&rest.column(own).rows(0, pairs).into(), rest[(own, own)], taken);
            // The target less its products, as weights of all columns.
            let mut less = DVector::zeros(width);
            less.rows_mut(inputs, pairs).copy_from(&-&curved.weights);
            less[terms + output] = 1.0;
            let moments = &gram * &less;
            let freedom = curved.freedom - inputs as f64;
            let straight = of_inputs.solve(&moments.rows(0, inputs).into(), moments.dot(&less), freedom);
            less.rows_mut(0, inputs).copy_from(&-&straight.weights);
            model.params.extend(less.rows(0, terms).iter().map(|weight| -*weight as f32));
            constants.push((less.dot(&sums) / count) as f32);
            model.errors.push(straight.error);
        }
        model.params.extend(constants);
        model
    }

    fn terms(&self) -> usize {
        self.inputs + self.pairs.len()
    }

    fn expand(&self, row: &[f32], terms: &mut Vec<f32>) {
        terms.extend(row);
        let scores = self.components.scores(row);
        let near = |at: usize| row.get(at).unwrap_or_else(|| &scores[at - row.len()]).clamp(-FAR, FAR);
        terms.extend(self.pairs.iter().map(|[first, second]| near(*first) * near(*second)));
    }

    /// Row after row.
    pub fn predict(&self, x: &[f32]) -> Vec<f32> {
        let (layer, mut terms, mut all) =
            (Mlp::new(self.terms(), &[], self.errors.len()), Vec::new(), Vec::new());
        for rows in x.chunks(CHUNK * self.inputs) {
            terms.clear();
            rows.chunks_exact(self.inputs).for_each(|row| self.expand(row, &mut terms));
            all.extend(layer.forward(&self.params, &terms));
        }
        all
    }
}

#[cfg(test)]
mod tests {
    use offbeat_policy::random::Random;

    use super::*;

    #[test]
    fn a_line_matches_a_hand_calculation() {
        // Each of the two inputs has the targets 1 ± 1 and 5 ± 1. The error is 1 over (1 - 2 × 2 / 400)².
        let found = Polynomial::fit(
            &[-1.0, -1.0, 1.0, 1.0].repeat(100),
            1,
            &[0.0, 2.0, 4.0, 6.0].repeat(100),
            Products::None,
        );
        assert!((found.params[0] - 2.0).abs() < 0.01 && (found.params[1] - 3.0).abs() < 1e-6);
        assert!((found.errors[0] - 1.0203).abs() < 1e-3, "{:?}", found.errors);
    }

    #[test]
    fn the_square_of_a_faint_quantity_that_thirty_sensors_share_is_found() {
        let random = &mut Random::new(1, "test");
        let row = |strong: f32, faint: f32| (0..30).map(move |at| strong + [0.2, -0.2][at % 2] * faint);
        let (mut x, mut targets) = (Vec::new(), Vec::new());
        for _ in 0..2000 {
            let [strong, faint, noise] = [(); 3].map(|()| random.normal() as f32);
            x.extend(row(strong, faint).map(|cell| cell + 0.2 * random.normal() as f32));
            targets.push(faint * faint + 2.0 * noise);
        }
        let found = Polynomial::fit(&x, 30, &targets, Products::OfLast(30));
        assert!((found.predict(&Vec::from_iter(row(0.0, 3.0)))[0] - 9.0).abs() < 2.0);
    }

    #[test]
    fn a_product_is_found_and_a_linear_output_stays_straight() {
        let random = &mut Random::new(1, "test");
        let x: Vec<_> = (0..6 * 400).map(|_| random.normal() as f32).collect();
        let truth = |row: &[f32]| [row[0] * row[5] - row[1], 2.0 * row[2] + 1.0];
        let targets: Vec<_> =
            x.chunks(6).flat_map(truth).map(|mean| mean + 0.3 * random.normal() as f32).collect();
        let found = Polynomial::fit(&x, 6, &targets, Products::OfLast(6));
        let far = [2.0, -1.0, 3.0, 2.0, -2.0, 1.5];
        assert!(
            found.predict(&far).iter().zip(truth(&far)).all(|(found, truth)| (found - truth).abs() < 0.4)
        );
        assert!(found.params[27 + 6..2 * 27].iter().all(|weight| weight.abs() < 0.01));
    }
}
