//! Finds splits from histograms of the loss's derivatives.

use std::array::from_fn;
use std::ops::Range;

use crate::binned::{Binned, Bins};
use crate::lanes::{Derivatives, add};
use crate::tree::{Split, Test, descend};

/// Columns are compared on at most this many bins. The best one is then cut on all of its own.
const COARSE_BINS: usize = 32;

pub struct Grower<'a, const W: usize> {
    pub x: &'a Binned,
    /// Each column, with the number by which chance makes its gains greater than those of independent rows.
    pub columns: &'a [(usize, f32)],
    /// The rows that choose the splits. The next two have an entry for each.
    pub rows: Range<usize>,
    pub derivatives: &'a [Derivatives<W>],
    pub nodes: Vec<u8>,
    /// Added to each leaf's curvature.
    pub ridge: [f32; W],
    /// The gain of one parameter that fits only noise.
    pub dispersion: f32,
}

/// The fall of the loss at the best value of each lane.
#[inline(always)]
pub fn falls<const W: usize>([slopes, curvatures]: &Derivatives<W>, ridge: &[f32; W]) -> [f32; W] {
    from_fn(|lane| slopes[lane] * slopes[lane] / (curvatures[lane] + ridge[lane]))
}

impl<const W: usize> Grower<'_, W> {
    /// Node after node, for each of `width` bins.
    fn histogram(&self, column: usize, nodes: usize, (width, shift): (usize, u32)) -> Vec<Derivatives<W>> {
        let mut sums = vec![[[0.0; W]; 2]; nodes * width];
        for ((bin, node), own) in
            self.x.bins[column][self.rows.clone()].iter().zip(&self.nodes).zip(self.derivatives)
        {
            add(&mut sums[usize::from(*node) * width + usize::from(bin >> shift)], own);
        }
        sums
    }

    /// The labels in the order of their values, in the node and the lane where those differ most.
    fn ranked(&self, sums: &[Derivatives<W>], width: usize) -> Vec<usize> {
        let mut best = (f32::MIN, sums, 0);
        for node in sums.chunks_exact(width) {
            for lane in 0..W {
                let fall = |[slopes, curvatures]: &Derivatives<W>| {
                    slopes[lane].powi(2) / (curvatures[lane] + self.ridge[lane])
                };
                best = Some((node.iter().map(fall).sum(), node, lane))
                    .filter(|own| own.0 > best.0)
                    .unwrap_or(best);
            }
        }
        let (_, node, lane) = best;
        let value = |label: &usize| node[*label][0][lane] / (node[*label][1][lane] + self.ridge[lane]);
        // The last bin is of no label, so a stored split cannot name it. It stays on the left.
        let mut labels: Vec<_> = (0..width - 1).collect();
        labels.sort_by(|a, b| value(a).total_cmp(&value(b)));
        [width - 1].into_iter().chain(labels).collect()
    }

    /// The best test for all the nodes of `sums` together, with its gain.
    fn cut(&self, column: usize, sums: &[Derivatives<W>], (width, shift): (usize, u32)) -> (f32, Test) {
        let is_number = matches!(self.x.binning.columns[column], Bins::Number { .. });
        let order = if is_number { (0..width).collect() } else { self.ranked(sums, width) };
        let (mut gains, mut whole) = (vec![[0.0; W]; width - 1], 0.0);
        for node in sums.chunks_exact(width) {
            let [mut total, mut left] = [[[0.0; W]; 2]; 2];
            node.iter().for_each(|own| add(&mut total, own));
            whole += falls(&total, &self.ridge).iter().sum::<f32>();
            for (gain, bin) in gains.iter_mut().zip(&order) {
                add(&mut left, &node[*bin]);
                let right = [
                    from_fn(|lane| total[0][lane] - left[0][lane]),
                    from_fn(|lane| (total[1][lane] - left[1][lane]).max(0.0)),
                ];
                let [left, right] = [&left, &right].map(|side| falls(side, &self.ridge));
                *gain = from_fn(|lane| gain[lane] + left[lane] + right[lane]);
            }
        }
        let gains = gains.iter().map(|gain| gain.iter().sum::<f32>() - whole).enumerate();
        let (last, gain) = gains.fold((0, f32::MIN), |best, own| if own.1 > best.1 { own } else { best });
        if is_number {
            return (gain, Test::Above((((last + 1) << shift) - 1) as u8));
        }
        let mut right = Box::new([false; 256]);
        order[last + 1..].iter().for_each(|label| right[*label] = true);
        // Ranking labels that differ only by chance gains 2/π for each.
        (
            gain - self.dispersion * std::f32::consts::FRAC_2_PI * (width as f32 - 3.0).max(0.0),
            Test::Among(right),
        )
    }

    /// The best split for each group of so many `together` of the `nodes`, with its gain.
    pub fn best(&self, nodes: usize, together: usize) -> Vec<(f32, Split)> {
        let layout = |column: usize, most: usize| match &self.x.binning.columns[column] {
            Bins::Number { cuts, .. } => {
                let shift = (cuts.len() / most).checked_ilog2().map_or(0, |bits| bits + 1);
                ((cuts.len() >> shift) + 1, shift)
            }
            labels => (labels.count(), 0),
        };
        let cuts = |(column, inflation): (usize, f32), most: usize| {
            let layout = layout(column, most);
            let sums = self.histogram(column, nodes, layout);
            let cuts = sums.chunks_exact(together * layout.0).map(|sums| self.cut(column, sums, layout));
            cuts.map(|(gain, test)| (gain / inflation, Split { column, test })).collect::<Vec<_>>()
        };
        let mut best = vec![(f32::MIN, self.columns[0]); nodes / together];
        for &column in self.columns {
            for (best, (gain, _)) in best.iter_mut().zip(cuts(column, COARSE_BINS)) {
                *best = if gain > best.0 { (gain, column) } else { *best };
            }
        }
        let most = if self.rows.len() < 64 * nodes { COARSE_BINS } else { 256 };
        best.iter().enumerate().map(|(group, (_, column))| cuts(*column, most).swap_remove(group)).collect()
    }

    pub fn descend(&mut self, splits: &[Split]) {
        descend(splits, self.x, self.rows.clone(), &mut self.nodes);
    }
}
