//! The tree-structured Parzen estimator (Bergstra et al., 2011, "Algorithms for Hyper-Parameter Optimization"):
//! fit one density to the best trials and one to the rest, draw from the first, and take the draw with the
//! greatest ratio of the two.
//!
//! Each trial is one kernel over all keys together, so that keys which act together are found. Widths come from
//! the distance to the neighbours, and better trials weigh more (Watanabe, 2023, "Tree-Structured Parzen
//! Estimator: Understanding Its Algorithm Components and Their Roles for Better Empirical Performance").

use offbeat_policy::random::Random;
use offbeat_policy::stats::normal_tail;

/// Trials before the first that is not drawn at random.
pub const STARTUP: usize = 10;
const DRAWS: usize = 24;
/// The share of the trials that count as good, and the most.
const GOOD: (f64, usize) = (0.1, 25);
/// No kernel is narrower than the number of kernels to minus this power. Higher closes in sooner, and is caught
/// more often in a valley that is not the deepest.
const NARROWING: f64 = 1.15;

/// A share of each range, or none where the trial does not use the key.
pub type Point = Vec<Option<f64>>;

/// One kernel along one key.
#[derive(Clone, Copy)]
enum Kernel {
    Flat,
    /// A Gaussian that is cut off at 0 and 1.
    Gaussian {
        centre: f64,
        width: f64,
    },
    /// One of so many choices, and with the chance `smoothing` any of them.
    Categorical {
        choice: usize,
        of: usize,
        smoothing: f64,
    },
}

impl Kernel {
    fn draw(self, random: &mut Random) -> f64 {
        match self {
            Self::Gaussian { centre, width } => loop {
                let share = centre + width * random.normal();
                if (0.0..1.0).contains(&share) {
                    break share;
                }
            },
            Self::Categorical { choice, of, smoothing } if random.uniform(0.0, 1.0) >= smoothing => {
                (choice as f64 + 0.5) / of as f64
            }
            _ => random.uniform(0.0, 1.0),
        }
    }

    fn density(self, share: f64) -> f64 {
        match self {
            Self::Flat => 1.0,
            Self::Gaussian { centre, width } => {
                let inside = 1.0 - normal_tail(centre / width) - normal_tail((1.0 - centre) / width);
                (-0.5 * ((share - centre) / width).powi(2)).exp()
                    / (width * inside * std::f64::consts::TAU.sqrt())
            }
            Self::Categorical { choice, of, smoothing } => {
                smoothing + (1.0 - smoothing) * of as f64 * f64::from((share * of as f64) as usize == choice)
            }
        }
    }
}

/// Kernels with their weights, which add up to 1. The last is flat.
struct Mixture(Vec<(f64, Vec<Kernel>)>);

impl Mixture {
    fn new(points: &[Point], choices: &[usize], weight: impl Fn(usize) -> f64) -> Self {
        let mut kernels: Vec<_> = (0..=points.len())
            .map(|at| (if at < points.len() { weight(at) } else { 1.0 }, vec![Kernel::Flat; choices.len()]))
            .collect();
        for (key, &of) in choices.iter().enumerate() {
            let mut used: Vec<_> =
                points.iter().enumerate().filter_map(|(at, point)| Some((point[key]?, at))).collect();
            used.sort_by(|a, b| a.0.total_cmp(&b.0));
            let least = (used.len() as f64 + 2.0).powf(-NARROWING).max(0.01);
            for (place, &(centre, at)) in used.iter().enumerate() {
                let near = [used[..place].last(), used.get(place + 1)].into_iter().flatten();
                let gap = near.map(|(other, _)| (other - centre).abs()).fold(0.0, f64::max);
                kernels[at].1[key] = match of {
                    0 => Kernel::Gaussian { centre, width: gap.max(least) },
                    _ => Kernel::Categorical {
                        choice: (centre * of as f64) as usize,
                        of,
                        smoothing: of as f64 / (used.len() + of + 1) as f64,
                    },
                };
            }
        }
        let total: f64 = kernels.iter().map(|kernel| kernel.0).sum();
        kernels.iter_mut().for_each(|kernel| kernel.0 /= total);
        Self(kernels)
    }

    fn draw(&self, random: &mut Random) -> Vec<f64> {
        let mut left = random.uniform(0.0, 1.0);
        let found = self.0.iter().find(|(weight, _)| {
            left -= weight;
            left < 0.0
        });
        found.unwrap_or(&self.0[0]).1.iter().map(|kernel| kernel.draw(random)).collect()
    }

    fn density(&self, point: &[f64]) -> f64 {
        let own = |kernels: &[Kernel]| {
            kernels.iter().zip(point).map(|(kernel, share)| kernel.density(*share)).product::<f64>()
        };
        self.0.iter().map(|(weight, kernels)| weight * own(kernels)).sum()
    }
}

/// Draws, the most promising first. `ranked` has the best trial first, and `scored` of them have a score. Those
/// that still run count as bad, so that parallel trials differ. `choices` is 0 for a range of numbers.
pub fn propose(ranked: &[Point], scored: usize, choices: &[usize], random: &mut Random) -> Vec<Vec<f64>> {
    let count = ((GOOD.0 * ranked.len() as f64).ceil() as usize).min(GOOD.1).min(scored);
    let good =
        Mixture::new(&ranked[..count], choices, |rank| 2.0 * (count - rank) as f64 / (count + 1) as f64);
    let bad = Mixture::new(&ranked[count..], choices, |_| 1.0);
    let rated = |point: Vec<f64>| (good.density(&point) / bad.density(&point), point);
    let mut draws: Vec<_> = (0..DRAWS).map(|_| rated(good.draw(random))).collect();
    draws.sort_by(|a, b| b.0.total_cmp(&a.0));
    draws.into_iter().map(|(_, point)| point).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_mixture_is_a_density_and_its_draws_follow_it() {
        let points = [0.0, 0.1, 0.9].map(|share| vec![Some(share), Some(0.25)]);
        let (mixture, mut random) = (Mixture::new(&points, &[0, 2], |_| 1.0), Random::new(1, "test"));
        let mass = |until: usize| {
            let cell =
                |at: usize| [0.25, 0.75].map(|choice| mixture.density(&[(at as f64 + 0.5) / 1000.0, choice]));
            (0..until).flat_map(cell).sum::<f64>() / 2000.0
        };
        let low = (0..20_000).filter(|_| mixture.draw(&mut random)[0] < 0.2).count() as f64 / 20_000.0;
        assert!((mass(1000) - 1.0).abs() < 1e-4 && (mass(200) - low).abs() < 0.015);
    }
}
