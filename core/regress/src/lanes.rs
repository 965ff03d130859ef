//! A sample's loss as a function of the few outputs that trees change, which are the *lanes* of a vector.

use std::array::from_fn;

use offbeat_policy::kernel::exp;

use crate::loss::{Loss, Sample};
use crate::model::Model;

/// Trees change at most this many outputs.
pub const MAX_LANES: usize = 16;

/// By lane: half the loss's downward slope, and half its curvature.
pub type Derivatives<const W: usize> = [[f32; W]; 2];

/// That of the cross-entropy, raised where Newton's step would leap.
#[inline(always)]
pub fn curvature(chance: f32, slope: f32) -> f32 {
    (chance * (1.0 - chance)).max(0.25 * slope.abs())
}

#[inline(always)]
pub fn add<const W: usize>(sums: &mut Derivatives<W>, more: &Derivatives<W>) {
    *sums = from_fn(|order| from_fn(|lane| sums[order][lane] + more[order][lane]));
}

/// The outputs that get a lane. Of too many, they are those that `start` most often finds the greatest.
pub fn choose(sample: &Sample, start: &Model) -> Vec<usize> {
    let mut outputs: Vec<_> = match &sample.loss {
        Loss::CrossEntropy { .. } => (usize::from(sample.outputs <= 2)..sample.outputs).collect(),
        Loss::Squares { terms, .. } => {
            let mut is_used = vec![false; sample.outputs];
            terms.iter().for_each(|(output, _)| is_used[*output as usize] = true);
            (0..sample.outputs).filter(|output| is_used[*output]).collect()
        }
    };
    if outputs.len() > MAX_LANES {
        let mut tops = vec![Vec::new(); sample.outputs];
        sample.for_each(start, sample.x.rows.min(200), |_, own| {
            tops.iter_mut().zip(own).for_each(|(all, own)| all.push(*own))
        });
        let top = |output: &usize| tops[*output].iter().copied().fold(f32::MIN, f32::max);
        outputs.sort_by(|a, b| top(b).total_cmp(&top(a)));
        outputs.truncate(MAX_LANES);
        outputs.sort_unstable();
    }
    outputs
}

pub struct Lanes<const W: usize> {
    /// By row: its residual, or the lane of its class.
    targets: Vec<f32>,
    /// By row: its factors, or its logits.
    vectors: Vec<[f32; W]>,
    is_squares: bool,
}

impl<const W: usize> Lanes<W> {
    /// As they are at the model `start`.
    pub fn new(sample: &Sample, start: &Model, outputs: &[usize]) -> Self {
        let (rows, mut lane_of) = (sample.x.rows, vec![W; sample.outputs]);
        outputs.iter().enumerate().for_each(|(lane, output)| lane_of[*output] = lane);
        let (mut targets, mut vectors) = (Vec::with_capacity(rows), Vec::with_capacity(rows));
        sample.for_each(start, rows, |row, own| match &sample.loss {
            Loss::Squares { targets: all, .. } => {
                let mut factors = [0.0; W];
                for &(output, factor) in sample.terms(row) {
                    factors.get_mut(lane_of[output as usize]).into_iter().for_each(|own| *own = factor);
                }
                targets.push(sample.residual(row, all, own));
                vectors.push(factors);
            }
            Loss::CrossEntropy { classes } => {
                // A lone lane holds the log odds.
                let base = if W == 1 { own[0] } else { own.iter().copied().fold(f32::MIN, f32::max) };
                targets.push(lane_of[usize::from(classes[row])] as f32);
                vectors
                    .push(from_fn(|lane| outputs.get(lane).map_or(f32::MIN, |output| own[*output] - base)));
            }
        });
        Self { targets, vectors, is_squares: matches!(sample.loss, Loss::Squares { .. }) }
    }

    /// Each lane's chance, and that of a class without one.
    #[inline(always)]
    fn chances(logits: &[f32; W]) -> ([f32; W], f32) {
        let odds = logits.map(exp);
        let share = (odds.iter().sum::<f32>() + f32::from(W == 1)).recip();
        (odds.map(|odds| odds * share), share)
    }

    pub fn derivatives(&self, all: &mut Vec<Derivatives<W>>) {
        let rows = self.targets.iter().zip(&self.vectors);
        all.clear();
        if self.is_squares {
            return all.extend(
                rows.map(|(residual, factors)| [factors.map(|it| it * residual), factors.map(|it| it * it)]),
            );
        }
        all.extend(rows.map(|(class, logits)| {
            let chances = Self::chances(logits).0;
            let slopes = from_fn(|lane| f32::from(lane as f32 == *class) - chances[lane]);
            [slopes, from_fn(|lane| curvature(chances[lane], slopes[lane]))]
        }));
    }

    /// Adds to each row the `values` of its leaf.
    pub fn step(&mut self, leaves: &[u8], values: &[[f32; W]; 256]) {
        let own = leaves.iter().map(|leaf| &values[usize::from(*leaf)]);
        if self.is_squares {
            for ((residual, factors), own) in self.targets.iter_mut().zip(&self.vectors).zip(own) {
                *residual -= factors.iter().zip(own).map(|(factor, value)| factor * value).sum::<f32>();
            }
        } else {
            self.vectors
                .iter_mut()
                .zip(own)
                .for_each(|(logits, own)| *logits = from_fn(|lane| logits[lane] + own[lane]));
        }
    }

    pub fn loss(&self) -> f64 {
        if self.is_squares {
            return self
                .targets
                .chunks(512)
                .map(|part| f64::from(offbeat_policy::kernel::total(part, |it| it * it)))
                .sum();
        }
        let chance = |(class, logits): (&f32, &[f32; W])| {
            let (chances, other) = Self::chances(logits);
            f64::from(chances.get(*class as usize).unwrap_or(&other).max(1e-15))
        };
        // One logarithm serves a product of several.
        let parts = self.targets.chunks(16).zip(self.vectors.chunks(16));
        parts
            .map(|(classes, logits)| -2.0 * classes.iter().zip(logits).map(chance).product::<f64>().ln())
            .sum()
    }
}
