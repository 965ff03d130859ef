//! Gradient boosting from a linear start, and one tree by itself.
//!
//! Boosted trees are symmetric, with one split for a whole level, as CatBoost's are (Prokhorenkova and others, 2018).
//! A part of the rows chooses the splits, and all give the leaves their values. A tree is deeper, and its step longer,
//! the more clearly it is not noise.

use std::array::from_fn;

use offbeat_policy::random::Random;
use offbeat_policy::task::Budget;

use crate::binned::Bins;
use crate::grow::{Grower, falls};
use crate::lanes::{self, Derivatives, Lanes, add};
use crate::linear::Linear;
use crate::loss::Sample;
use crate::model::{Forest, Model};
use crate::path::Path;
use crate::tree::{Split, Test, Tree};

/// A leaf has this many rows of no effect beside its own.
const RIDGE_ROWS: f32 = 5.0;
/// The least and the greatest share of a tree's values that is added.
const RATES: (f32, f32) = (0.08, 0.6);
/// Boosting ends when so many trees in a row have hardly lowered the validation loss.
const PATIENCE: usize = 12;
/// Splits are chosen on at least this many rows, or half of all, and on more once those show only noise.
const WINDOW: usize = 6000;

#[derive(Clone, Copy)]
pub struct Boosting {
    pub depth: usize,
    /// The most that are fitted.
    pub trees: usize,
}

/// A sample under a model that trees are added to.
struct Fit<'a, const W: usize> {
    sample: &'a Sample,
    outputs: Vec<usize>,
    columns: Vec<(usize, f32)>,
    lanes: Lanes<W>,
    derivatives: Vec<Derivatives<W>>,
    leaves: Vec<u8>,
}

impl<'a, const W: usize> Fit<'a, W> {
    fn new(sample: &'a Sample, start: &Linear, outputs: Vec<usize>) -> Self {
        let inflation =
            |column: usize| if start.is_of_cluster[column] { start.design_effect as f32 } else { 1.0 };
        let columns = sample.x.columns().into_iter().map(|column| (column, inflation(column))).collect();
        let lanes = Lanes::new(sample, &start.model, &outputs);
        Self { sample, outputs, columns, lanes, derivatives: Vec::new(), leaves: Vec::new() }
    }

    fn grower(&self, rows: std::ops::Range<usize>) -> Grower<'_, W> {
        let (derivatives, mut sums) = (&self.derivatives[rows.clone()], [[0.0; W]; 2]);
        derivatives
            .iter()
            .for_each(|[slopes, curvatures]| add(&mut sums, &[slopes.map(|it| it * it), *curvatures]));
        let [squares, curvatures] = sums.map(|sums| sums.iter().sum::<f32>());
        Grower {
            x: &self.sample.x,
            columns: &self.columns,
            nodes: vec![0; rows.len()],
            ridge: sums[1].map(|sum| RIDGE_ROWS * sum / rows.len() as f32 + 1e-9),
            dispersion: (squares / curvatures).max(1e-12),
            rows,
            derivatives,
        }
    }

    /// Two numbers may matter only together, so that neither is a good first split. This one is at a random row, of a
    /// column that was `useful` below the first level before, or now and then of any.
    fn exploring_split(&self, useful: &[usize], random: &mut Random) -> Option<Split> {
        let any = self.columns[random.below(self.columns.len())].0;
        let (column, x) =
            (useful.get(random.below(useful.len() + 2)).copied().unwrap_or(any), &self.sample.x);
        let mut bins = [(); 3].map(|()| x.bins[column][random.below(x.rows)]);
        bins.sort_unstable();
        let cut = bins[random.below(4).div_ceil(2)].min((x.binning.columns[column].count() - 2) as u8);
        matches!(x.binning.columns[column], Bins::Number { .. })
            .then_some(Split { column, test: Test::Above(cut) })
    }

    /// By leaf.
    fn sums(&self) -> [Derivatives<W>; 256] {
        let mut sums = [[[0.0; W]; 2]; 256];
        self.leaves
            .iter()
            .zip(&self.derivatives)
            .for_each(|(leaf, own)| add(&mut sums[usize::from(*leaf)], own));
        sums
    }

    /// Takes each lane a share of Newton's step in each leaf, and gives those steps.
    fn step(
        &mut self,
        tree: &mut Tree,
        sums: &[Derivatives<W>],
        ridge: [f32; W],
        rates: [f32; W],
    ) -> [[f32; W]; 256] {
        let (mut values, lanes) = ([[0.0; W]; 256], self.outputs.len());
        tree.leaves.resize(lanes << tree.depth, 0.0);
        for ((own, [slopes, curvatures]), leaf) in
            values.iter_mut().zip(sums).zip(tree.leaves.chunks_exact_mut(lanes))
        {
            for (lane, total) in leaf.iter_mut().enumerate() {
                own[lane] = rates[lane] * slopes[lane] / (curvatures[lane] + ridge[lane]);
                *total += own[lane];
            }
        }
        self.lanes.step(&self.leaves, &values);
        values
    }

    async fn boost(mut self, validation: &[Sample], settings: Boosting, path: &mut Path, budget: &Budget) {
        let (x, lanes, mut trees) = (&self.sample.x, self.outputs.len() as f32, Vec::new());
        let start = &path.models[path.models.len() - 1];
        let mut held_out: Vec<_> =
            validation.iter().map(|own| Lanes::<W>::new(own, start, &self.outputs)).collect();
        let mut bests = vec![held_out.iter().map(Lanes::loss).sum::<f64>()];
        let mut window = (x.rows / 16).max(WINDOW).min(x.rows.div_ceil(2));
        let (mut useful, random) = (Vec::new(), &mut Random::new(x.rows as u64, "trees"));
        while trees.len() < settings.trees {
            self.lanes.derivatives(&mut self.derivatives);
            let first = random.below(x.rows).saturating_sub(window / 2).min(x.rows - window);
            let (mut grower, mut splits) = (self.grower(first..first + window), Vec::new());
            let (ridge, dispersion) = (grower.ridge, grower.dispersion);
            for level in 0..settings.depth {
                let (gain, mut split) = grower.best(1 << level, 1 << level).swap_remove(0);
                let parameters = lanes * (1 << level) as f32;
                let chance = dispersion * (parameters + 3.0 * (2.0 * parameters).sqrt() + 4.0);
                if level >= 2 && gain < chance {
                    break;
                }
                if level == 0 && gain < 2.0 * chance && trees.len() % 2 == 1 {
                    split = self.exploring_split(&useful, random).unwrap_or(split);
                }
                if level > 0 && gain > 1.5 * chance {
                    useful.extend(
                        [splits.last(), Some(&split)]
                            .map(|own| own.map(|own: &Split| own.column))
                            .into_iter()
                            .flatten(),
                    );
                }
                splits.push(split);
                grower.descend(&splits[level..]);
            }
            let mut tree = Tree { depth: splits.len(), splits, leaves: Vec::new() };
            tree.find_leaves(x, 0..x.rows, &mut self.leaves);
            let sums = &self.sums()[..1 << tree.depth];
            // As by James and Stein: of a lane's gain, so much is that of chance.
            let chance = dispersion * (sums.len() as f32 + 4.0 * tree.depth as f32 / lanes);
            let gains: [f32; W] = from_fn(|lane| sums.iter().map(|own| falls(own, &ridge)[lane]).sum());
            let rates = gains.map(|gain| (RATES.1 * (1.0 - chance / gain)).max(RATES.0));
            if gains.iter().all(|gain| *gain < 2.0 * chance) {
                window = (2 * window).min(x.rows.div_ceil(2));
            }
            let values = self.step(&mut tree, sums, ridge, rates);
            for (sample, own) in validation.iter().zip(&mut held_out) {
                tree.find_leaves(&sample.x, 0..sample.x.rows, &mut self.leaves);
                own.step(&self.leaves, &values);
            }
            trees.push(tree);
            path.losses.push(held_out.iter().map(Lanes::loss).collect());
            let best = bests[bests.len() - 1].min(path.losses[path.losses.len() - 1].iter().sum());
            bests.push(best);
            let least = (0.01 * (bests[0] - best)).min(0.005 * best).max(dispersion.into());
            if trees.len() >= PATIENCE && bests[trees.len() - PATIENCE] - best < least {
                break;
            }
            budget.spend(1 + x.rows / 10_000).await;
        }
        path.forest = Some(Forest { outputs: self.outputs, trees });
    }

    async fn grow(mut self, depth: usize, model: &mut Model, budget: &Budget) {
        self.lanes.derivatives(&mut self.derivatives);
        let (rows, lanes) = (self.sample.x.rows, self.outputs.len() as f32);
        let (mut grower, mut tree) =
            (self.grower(0..rows), Tree { depth: 0, splits: Vec::new(), leaves: Vec::new() });
        // The best of all cuts hardly ever gains more than this by chance.
        let chance =
            grower.dispersion * (lanes + 2.0 * lanes.sqrt() + 2.0 * (20.0 * self.columns.len() as f32).ln());
        while tree.depth < depth {
            let best = grower.best(1 << tree.depth, 1);
            if best.iter().all(|(gain, _)| *gain < chance) {
                break;
            }
            let kept = |(gain, own): (f32, Split)| {
                if gain < chance { Split { test: Test::Above(u8::MAX), ..own } } else { own }
            };
            let splits: Vec<_> = best.into_iter().map(kept).collect();
            grower.descend(&splits);
            tree.splits.extend(splits);
            tree.depth += 1;
            budget.spend(1 + rows / 10_000).await;
        }
        let Grower { nodes, ridge, .. } = grower;
        self.leaves = nodes;
        // The lanes affect each other, so they are brought to their values in several steps.
        for _ in 0..4 {
            let sums = self.sums();
            self.step(&mut tree, &sums, ridge, [RATES.1; W]);
            self.lanes.derivatives(&mut self.derivatives);
        }
        model.forests.extend((tree.depth > 0).then(|| Forest { outputs: self.outputs, trees: vec![tree] }));
    }
}

/// Calls a method of the narrowest [`Fit`] that has room, unless there is nothing for trees to do.
macro_rules! with_lanes {
    ($sample:expr, $start:expr, $($call:tt)*) => {{
        let outputs = lanes::choose($sample, &$start.model);
        match outputs.len() {
            0 => {}
            _ if $sample.x.columns().is_empty() || $sample.x.rows < 2 => {}
            1 => Fit::<1>::new($sample, $start, outputs).$($call)*.await,
            2..=4 => Fit::<4>::new($sample, $start, outputs).$($call)*.await,
            5..=8 => Box::pin(Fit::<8>::new($sample, $start, outputs).$($call)*).await,
            _ => Box::pin(Fit::<16>::new($sample, $start, outputs).$($call)*).await,
        }
    }};
}

impl Path {
    pub(crate) fn push(&mut self, model: Model, validation: &[Sample]) {
        self.losses.push(validation.iter().map(|sample| sample.loss_of(&model, usize::MAX)).collect());
        self.models.push(model);
    }
}

/// The stages are a constant, a linear model, and then that with each further tree. A classifier may have at most
/// [`lanes::MAX_LANES`] classes.
pub async fn boost(sample: &Sample, validation: &[Sample], settings: Boosting, budget: &Budget) -> Path {
    let (mut linear, mut path) = (Linear::new(sample), Path::default());
    for columns in [Vec::new(), sample.x.columns()] {
        linear.fit(&columns, budget).await;
        path.push(linear.model.clone(), validation);
    }
    path.noise = linear.dispersion * linear.design_effect;
    if settings.trees > 0 {
        with_lanes!(sample, &linear, boost(validation, settings, &mut path, budget));
    }
    path
}

/// One tree, which has only the splits that are clearly not noise.
pub async fn one_tree(sample: &Sample, validation: &[Sample], depth: usize, budget: &Budget) -> Path {
    let (mut constant, mut path) = (Linear::new(sample), Path::default());
    constant.fit(&[], budget).await;
    let mut model = constant.model.clone();
    with_lanes!(sample, &constant, grow(depth, &mut model, budget));
    path.push(model, validation);
    path
}
