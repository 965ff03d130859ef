//! Amounts as *moves*: how many of the logger's spreads each lies from the logger's mean in that situation.

use offbeat_policy::kernel::distribution::argmax;

/// A policy moves several amounts by at most this many spreads.
const REACH: f32 = 2.0;
/// A polynomial is level beyond this many, so that a few far rows do not bend it, unless over one in so many lie there.
const FAR: (f32, usize) = (3.5, 400);
/// A basis is fitted to this many rows.
const SAMPLE: usize = 100_000;

/// Functions of a move that have the mean 0 and the variance 1 over the logged ones, and are uncorrelated.
pub struct Basis {
    /// Each raw term is a product of the amounts at these places.
    products: Vec<Vec<usize>>,
    /// And then one is how far an amount is above a knot.
    knots: Vec<(usize, f32)>,
    /// By amount: the least and the greatest move that are told apart.
    ranges: Vec<(f32, f32)>,
    means: Vec<f32>,
    /// For each function, its weight of each raw term.
    weights: Vec<Vec<f32>>,
}

fn dot(a: &[f32], b: &[f32]) -> f32 {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}

fn sorted(moves: &[f32], amounts: usize, amount: usize) -> Vec<f32> {
    let mut values: Vec<_> = moves.iter().skip(amount).step_by(amounts).take(SAMPLE).copied().collect();
    values.sort_unstable_by(f32::total_cmp);
    values
}

impl Basis {
    /// Polynomials up to a `degree` in each of so many `amounts`, and so many `knots` for each. There are products of
    /// two amounts where those are few. `weights` has one for each of the `moves`, or none.
    pub fn new(moves: &[f32], weights: &[f32], amounts: usize, degree: usize, knots: usize) -> Self {
        let powers = (1..=degree).flat_map(|power| (0..amounts).map(move |amount| vec![amount; power]));
        let pairs = (0..amounts)
            .filter(|_| amounts <= 4)
            .flat_map(|second| (0..second).map(move |first| vec![first, second]));
        let at_quantiles = |amount| {
            let values = sorted(moves, amounts, amount);
            (1..=knots).map(move |knot| (amount, values[values.len() * (2 * knot - 1) / (2 * knots)]))
        };
        let (products, knots) =
            (powers.chain(pairs).collect(), (0..amounts).flat_map(at_quantiles).collect());
        let range = |amount| {
            let values = sorted(moves, amounts, amount);
            let outer = (values.len() / FAR.1 + 2).min((values.len() - 1) / 2);
            (values[outer].min(-FAR.0), values[values.len() - 1 - outer].max(FAR.0))
        };
        let ranges = (0..amounts).map(range).collect();
        let mut basis = Self { products, knots, ranges, means: Vec::new(), weights: Vec::new() };
        let width = basis.products.len() + basis.knots.len();
        let (mut raw, mut total, mut sums, mut products) =
            (Vec::new(), 0.0, vec![0.0; width], vec![0.0; width * width]);
        for (row, own) in moves.chunks_exact(amounts).take(SAMPLE).enumerate() {
            let weight = weights.get(row).map_or(1.0, |weight| f64::from(*weight));
            basis.raw(own, &mut raw);
            total += weight;
            for ((sum, products), first) in sums.iter_mut().zip(products.chunks_exact_mut(width)).zip(&raw) {
                let first = weight * f64::from(*first);
                *sum += first;
                products
                    .iter_mut()
                    .zip(&raw)
                    .for_each(|(product, second)| *product += first * f64::from(*second));
            }
        }
        let covariances: Vec<_> = (0..width * width)
            .map(|at| (products[at] - sums[at / width] * sums[at % width] / total) / total)
            .collect();
        let covariance = |a: &[f64], b: &[f64]| {
            let along = |row: &[f64]| row.iter().zip(b).map(|(value, b)| value * b).sum::<f64>();
            covariances.chunks_exact(width).zip(a).map(|(row, a)| a * along(row)).sum::<f64>()
        };
        // Gram and Schmidt's method. A term that the earlier ones all but hold is left out.
        let mut found: Vec<Vec<f64>> = Vec::new();
        for term in 0..width {
            let mut own: Vec<_> = (0..width).map(|at| f64::from(at == term)).collect();
            for earlier in &found {
                let along = covariance(&own, earlier);
                own.iter_mut().zip(earlier).for_each(|(own, earlier)| *own -= along * earlier);
            }
            let variance = covariance(&own, &own);
            if variance > 1e-5 * covariances[term * width + term] + 1e-9 {
                found.push(own.iter().map(|weight| weight / variance.sqrt()).collect());
            } else if term == 0 {
                found.push(vec![0.0; width]);
            }
        }
        basis.means = sums.iter().map(|sum| (sum / total) as f32).collect();
        basis.weights =
            found.into_iter().map(|own| own.into_iter().map(|weight| weight as f32).collect()).collect();
        basis
    }

    pub fn width(&self) -> usize {
        self.weights.len()
    }

    fn raw(&self, own: &[f32], raw: &mut Vec<f32>) {
        let near = |amount: usize| own[amount].clamp(self.ranges[amount].0, self.ranges[amount].1);
        raw.clear();
        raw.extend(
            self.products.iter().map(|places| places.iter().map(|amount| near(*amount)).product::<f32>()),
        );
        raw.extend(self.knots.iter().map(|(amount, knot)| (near(*amount) - knot).max(0.0)));
    }

    /// The functions at each of some moves, move after move.
    pub fn at(&self, moves: &[f32], amounts: usize) -> Vec<f32> {
        let (mut raw, mut all) = (Vec::new(), Vec::new());
        for own in moves.chunks_exact(amounts) {
            self.raw(own, &mut raw);
            raw.iter_mut().zip(&self.means).for_each(|(raw, mean)| *raw -= mean);
            all.extend(self.weights.iter().map(|weights| dot(weights, &raw)));
        }
        all
    }
}

pub fn squared_distance(a: &[f32], b: &[f32]) -> f32 {
    a.iter().zip(b).map(|(a, b)| (a - b) * (a - b)).sum()
}

/// The moves that a policy chooses from: logged ones within reach, spread evenly. The first is the least.
pub fn options(moves: &[f32], amounts: usize) -> Vec<f32> {
    let moves = &moves[..moves.len().min(5000 * amounts)];
    let (linear, origin) = (Basis::new(moves, &[], amounts, 1, 0), vec![0.0; amounts]);
    let whitened = linear.at(moves, amounts);
    let sizes: Vec<_> = whitened
        .chunks_exact(linear.width())
        .map(|own| squared_distance(&own[..amounts.min(own.len())], &origin))
        .collect();
    // The outermost have too few rows around them. Of many amounts, hardly any move is within two spreads, and of one
    // that is usually 0, none but that.
    let ranked = sorted(&sizes, 1, 0);
    let outer = ranked[ranked.len() * 96 / 100];
    let most = if amounts == 1 { outer } else { (REACH * REACH).clamp(ranked[ranked.len() * 2 / 5], outer) };
    let near: Vec<_> = moves
        .chunks_exact(amounts)
        .zip(sizes)
        .filter(|(_, size)| *size <= most)
        .map(|(own, _)| own)
        .collect();
    let mut distances = vec![f32::MAX; near.len()];
    let mut next = argmax(&near.iter().map(|own| -squared_distance(own, &origin)).collect::<Vec<_>>());
    let mut chosen = Vec::new();
    // Each is the farthest from those before it.
    while chosen.len() < amounts * if amounts == 1 { 40 } else { 200 } && distances[next] > 1e-4 {
        chosen.extend(near[next]);
        distances
            .iter_mut()
            .zip(&near)
            .for_each(|(least, own)| *least = least.min(squared_distance(own, near[next])));
        next = argmax(&distances);
    }
    chosen
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_basis_matches_a_hand_calculation() {
        // Over -1, 0 and 1, a move has the variance 2/3, and its square the mean 2/3 and the variance 2/9.
        let found = Basis::new(&[-1.0, 0.0, 1.0], &[], 1, 4, 0).at(&[1.0], 1);
        assert!(
            found.len() == 2
                && (found[0] - 1.5f32.sqrt()).abs() < 1e-6
                && (found[1] - 0.5f32.sqrt()).abs() < 1e-6
        );
    }

    #[test]
    fn a_policy_moves_only_as_the_log_did() {
        let mut found = options(&[[-1.0, 1.0].repeat(50), vec![9.0]].concat(), 1);
        found.sort_by(f32::total_cmp);
        assert_eq!(found, [-1.0, 1.0]);
    }
}
