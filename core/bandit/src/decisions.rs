//! A log's single decisions as compact columns, in an order that depends only on their content.

use std::ops::Range;
use std::sync::Arc;

use offbeat_data::{Dataset, Episode};
use offbeat_policy::space::Head;
use offbeat_policy::stats::moments;
use offbeat_policy::{Interface, Scaler};
use offbeat_regress::{Binned, Binning, Bins, Loss, Sample};
use xxhash_rust::xxh3::xxh3_64_with_seed;

/// Scalers and bins are fitted to this many rows, or fewer of a wide table.
const SAMPLE: (usize, usize) = (50_000, 20_000_000);
/// One model learns from at most this many rows, and is validated on a third as many.
const MAX_FITTED: usize = 600_000;
/// From this many rows there are four folds, and else five.
const LARGE: usize = 40_000;

#[derive(Clone)]
pub struct Decisions {
    pub(crate) dataset: Dataset,
    /// That of a network on all features, with the covariates.
    pub(crate) interface: Interface,
    pub(crate) head: Head,
    pub(crate) x: Binned,
    /// All of these go by row. Steps are in the order of time.
    pub(crate) steps: Vec<u32>,
    pub(crate) choices: Vec<u16>,
    /// These two are in standard units.
    pub(crate) amounts: Vec<f32>,
    pub(crate) rewards: Vec<f32>,
    /// The rows of one stand together. It is empty if each row is its own.
    pub(crate) clusters: Vec<u32>,
    pub(crate) reward_centre: f64,
    /// It is 0 if all rewards are equal.
    pub(crate) reward_spread: f64,
}

/// A division of the rows, which keeps each cluster whole.
pub struct Folds {
    pub count: usize,
    pub by_row: Vec<u8>,
}

impl Folds {
    pub fn rows(&self, is_wanted: impl Fn(usize) -> bool) -> Vec<u32> {
        (0..)
            .zip(&self.by_row)
            .filter(|(_, fold)| is_wanted(usize::from(**fold)))
            .map(|(row, _)| row)
            .collect()
    }

    /// The rows to fit a model to, and then those of each fold that it leaves out. Of very many, each choice of
    /// folds takes another part.
    pub fn split(&self, left_out: &[usize]) -> Vec<Vec<u32>> {
        let place =
            (left_out.iter().fold(0, |sum, fold| sum * self.count + fold + 1) as f64 * 0.618_034).fract();
        let part = |rows: Vec<u32>, most: usize| match rows.len().checked_sub(most) {
            Some(spare) => rows[(place * spare as f64) as usize..][..most].to_vec(),
            None => rows,
        };
        let held_out = left_out.iter().map(|own| part(self.rows(|fold| fold == *own), MAX_FITTED / 3));
        [part(self.rows(|fold| !left_out.contains(&fold)), MAX_FITTED)].into_iter().chain(held_out).collect()
    }
}

fn hash(value: u64, seed: usize) -> u64 {
    xxh3_64_with_seed(&value.to_le_bytes(), seed as u64)
}

/// The steps of some episodes without copies, in random order, and their clusters.
fn shuffle(dataset: &Dataset, episodes: &[Episode]) -> (Vec<u32>, Vec<u32>) {
    let mut steps: Vec<_> = episodes.iter().map(|episode| episode.start as u32).collect();
    let identity = |step: &u32| dataset.episodes[*step as usize].identity;
    steps.sort_by_cached_key(identity);
    steps.dedup_by_key(|step| identity(step));
    let (Some((_, place)), view) = (&dataset.features().clusters, dataset.view()) else {
        return (steps, Vec::new());
    };
    // A cluster stands where its first row does.
    let (mut firsts, mut count) = (vec![u32::MAX; view.steps().len().max(1)], 0);
    let mut ranked: Vec<_> = steps
        .iter()
        .map(|&step| {
            let code = view.obs(step as usize)[*place] as usize;
            firsts.resize(firsts.len().max(code + 1), u32::MAX);
            if firsts[code] == u32::MAX {
                (firsts[code], count) = (count, count + 1);
            }
            (step, firsts[code])
        })
        .collect();
    ranked.sort_by_key(|(_, cluster)| *cluster);
    ranked.into_iter().unzip()
}

/// The bins of every feature, the left-out ones too, each with the place of its stored number and its first code.
fn binning(dataset: &Dataset, mut scaler: Scaler, sample: &[u32]) -> (Binning, Vec<(usize, f32)>) {
    let (view, sources, used) = (dataset.view(), &dataset.features().sources, scaler.width());
    let value = |row: usize, feature: usize| sources[feature].of(view.obs(sample[row] as usize));
    let more = Scaler::fit_near(sample.len(), sources.len() - used, |row, at| value(row, used + at).into());
    scaler.centre.extend(more.centre);
    scaler.spread.extend(more.spread);
    let (mut columns, mut places, mut start) = (Vec::new(), Vec::new(), 0);
    for own in sources.chunk_by(|a, b| a.place == b.place).flat_map(|flags| flags.chunks(Bins::MAX - 1)) {
        columns.push(match own[0].code {
            Some(_) => Bins::Labels { features: start..start + own.len() },
            None => {
                Bins::of_numbers(start, (0..sample.len()).map(|row| value(row, start)).collect(), &scaler)
            }
        });
        places.push((own[0].place, own[0].code.unwrap_or(0) as f32));
        start += own.len();
    }
    (Binning { columns, scaler }, places)
}

/// Gives the mean and the spread that they had.
fn standardise(values: &mut [f32]) -> (f64, f64) {
    let (centre, spread) = moments(|| values.iter().map(|own| f64::from(*own)));
    values.iter_mut().for_each(|own| *own = ((f64::from(*own) - centre) / spread.max(1e-300)) as f32);
    (centre, spread)
}

impl Decisions {
    /// By row: how far it is beyond the budget.
    pub(crate) fn excesses(&self) -> Vec<f32> {
        self.steps.iter().map(|step| self.dataset.breaches(*step as usize).1[0][0]).collect()
    }

    /// The same decisions with other `rewards`.
    pub(crate) fn with_rewards(&self, mut rewards: Vec<f32>) -> Self {
        let (reward_centre, reward_spread) = standardise(&mut rewards);
        Self { rewards, reward_centre, reward_spread, ..self.clone() }
    }

    /// There is at least one episode.
    pub fn new(dataset: &Dataset, episodes: &[Episode]) -> Self {
        let ((steps, clusters), view) = (shuffle(dataset, episodes), dataset.view());
        let most = SAMPLE.0.min(SAMPLE.1 / dataset.features().sources.len()).max(1000);
        let sample: Vec<_> = steps.iter().copied().step_by(steps.len().div_ceil(most)).collect();
        let interface = dataset.interface(&sample, sample.len() < steps.len());
        let (binning, places) = binning(dataset, interface.obs_scaler.clone(), &sample);
        let (rows, head, first) = (steps.len(), dataset.actions.head(), view.reward(steps[0] as usize));
        let (mut bins, mut choices) =
            (vec![Vec::with_capacity(rows); places.len()], Vec::with_capacity(rows));
        let (mut amounts, mut rewards) = (Vec::with_capacity(rows * head.amounts), Vec::with_capacity(rows));
        let mut stored = Vec::new();
        for steps in steps.chunks(256) {
            stored.clear();
            for step in steps.iter().map(|step| *step as usize) {
                let scale = |(index, amount)| interface.action_scaler.scale(index, amount);
                stored.extend_from_slice(view.obs(step));
                choices.push(dataset.actions.choice_in(view.action(step)).unwrap_or_default() as u16);
                amounts.extend(dataset.applied(view.action(step)).enumerate().map(scale));
                rewards.push((view.reward(step) - first) as f32);
            }
            for ((bins, column), (place, start)) in bins.iter_mut().zip(&binning.columns).zip(&places) {
                bins.extend(
                    stored[*place..].iter().step_by(view.obs_width).map(|value| column.bin(value - start)),
                );
            }
        }
        let (centre, spread) = standardise(&mut rewards);
        Self {
            dataset: dataset.clone(),
            x: Binned { binning: Arc::new(binning), rows, bins },
            interface,
            head,
            steps,
            choices,
            amounts,
            rewards,
            clusters,
            reward_centre: first + centre,
            reward_spread: spread,
        }
    }

    pub fn rows(&self) -> usize {
        self.steps.len()
    }

    /// The clusters, or else the rows.
    pub(crate) fn units(&self) -> usize {
        self.clusters.last().map_or(self.rows(), |last| *last as usize + 1)
    }

    pub(crate) fn unit_of(&self, row: usize) -> u32 {
        self.clusters.get(row).copied().unwrap_or(row as u32)
    }

    pub(crate) fn columns_of(&self, features: &Range<usize>) -> impl Iterator<Item = usize> {
        let columns = self.x.binning.columns.iter().enumerate();
        columns.filter(|(_, bins)| features.contains(&bins.features().start)).map(|(column, _)| column)
    }

    /// The inputs and the covariates.
    pub(crate) fn adjusted_columns(&self) -> Vec<usize> {
        self.columns_of(&(0..self.dataset.features().used())).collect()
    }

    /// Each `repeat` gives another division. Every choice is dealt evenly among the folds.
    pub(crate) fn folds(&self, repeat: usize) -> Folds {
        let count = if self.rows() < LARGE { 5 } else { 4 };
        let mut firsts: Vec<u32> = (0..self.rows() as u32).collect();
        firsts.dedup_by_key(|row| self.unit_of(*row as usize));
        if repeat > 0 {
            firsts.sort_by_cached_key(|row| hash((*row).into(), repeat));
        }
        let (mut dealt, mut by_row): (Vec<_>, _) =
            ((0..self.head.choices.max(1)).collect(), vec![0; self.rows()]);
        for first in firsts.into_iter().map(|row| row as usize) {
            let dealt = &mut dealt[usize::from(self.choices[first])];
            *dealt = (*dealt + 1) % count;
            let own = (first..self.rows()).take_while(|row| self.unit_of(*row) == self.unit_of(first));
            own.for_each(|row| by_row[row] = *dealt as u8);
        }
        Folds { count, by_row }
    }

    pub(crate) fn sample(&self, rows: &[u32], columns: &[usize], outputs: usize, loss: Loss) -> Sample {
        let clusters = rows.iter().map_while(|row| self.clusters.get(*row as usize).copied()).collect();
        Sample { x: self.x.select(rows, columns), loss, outputs, clusters }
    }

    /// The features that a policy takes, row after row.
    pub(crate) fn features(&self, rows: &[u32]) -> Vec<f64> {
        let (view, features) = (self.dataset.view(), self.dataset.features());
        let mut all = Vec::with_capacity(rows.len() * features.own);
        for stored in rows.iter().map(|row| view.obs(self.steps[*row as usize] as usize)) {
            all.extend(features.sources[..features.own].iter().map(|source| f64::from(source.of(stored))));
        }
        all
    }

    /// Whether the order of time matters.
    pub(crate) fn has_trend(&self) -> bool {
        self.dataset.features().trend.is_some() || self.dataset.trend.is_some()
    }
}
