//! Target encoding: describes each of many labels by a few statistics of its rows, in place of one feature for each label.
//!
//! - Its *share* of each action. Among single decisions whose labels have the same shares, the label no longer
//!   predicts the action, so it cannot confound (Mundlak, 1978; Arkhangelsky and Imbens, 2024).
//! - Its *level* of reward, and the *effect* of each action on that.
//!
//! A row must not be described by its own reward. So episodes are put in a random order, and each is described by
//! those before it (the ordered target statistics of Prokhorenkova and others, 2018). A policy keeps the figures of
//! all of them.

use std::cell::LazyCell;

use super::outcomes::Outcomes;
use super::screen::Predicts;

/// Each label starts with this many rows of no effect.
const PRIOR: f64 = 3.0;

pub struct Embedding {
    /// What each of a label's features is.
    pub names: Vec<String>,
    /// Label after label, and row after row.
    pub vectors: Vec<f32>,
    pub by_row: Vec<f32>,
}

type Lazy<'a, T> = LazyCell<T, Box<dyn FnOnce() -> T + 'a>>;

/// The episodes that count, in a random order.
pub struct Shuffled<'a> {
    /// Most tables never need them.
    pub episodes: Lazy<'a, Vec<&'a [u32]>>,
    pub are_single: bool,
    /// By row: the one that it copies, or itself.
    pub originals: &'a [u32],
}

/// Over a label's rows: their number, their rewards, and for each of the action's numbers, it and its product with
/// the reward.
struct Sums {
    width: usize,
    values: Vec<f64>,
}

impl Sums {
    fn add(&mut self, label: usize, outcomes: &Outcomes, row: usize) {
        let reward = f64::from(outcomes.rewards[row]);
        let actions = outcomes.actions.iter().map(|values| f64::from(values[row]));
        let terms = [1.0, reward].into_iter().chain(actions.flat_map(|action| [action, action * reward]));
        self.values[label * self.width..].iter_mut().zip(terms).for_each(|(sum, term)| *sum += term);
    }

    fn of(&self, label: usize) -> (f64, f64, &[[f64; 2]]) {
        let own = &self.values[label * self.width..][..self.width];
        (own[0], own[1], own[2..].as_chunks().0)
    }
}

impl Embedding {
    /// `codes` holds each row's label, below `labels`. It gets only the features that `found` calls for.
    pub fn new(codes: &[u32], labels: usize, found: Predicts, outcomes: &Outcomes, order: &Shuffled) -> Self {
        let numbers = outcomes.actions.len();
        let [mut all, mut earlier] =
            [(); 2].map(|()| Sums { width: 2 + 2 * numbers, values: vec![0.0; labels * (2 + 2 * numbers)] });
        order
            .episodes
            .iter()
            .copied()
            .flatten()
            .for_each(|&row| all.add(codes[row as usize] as usize, outcomes, row as usize));
        let features = |label: usize, of_actions: &Sums, of_rewards: &Sums| {
            let (rows, _, actions) = of_actions.of(label);
            let shares = actions.iter().filter(|_| found.action).map(|[sum, _]| sum / rows.max(1.0));
            let (rows, reward, actions) = of_rewards.of(label);
            let effects = actions
                .iter()
                .filter(|_| found.effect)
                .map(|[sum, product]| (product - sum * reward / rows.max(1.0)) / (rows + PRIOR));
            shares
                .chain([reward / (rows + PRIOR)])
                .chain(effects)
                .map(|value| value as f32)
                .collect::<Vec<_>>()
        };
        let numbered = |name: &str, is_there: bool| -> Vec<_> {
            (1..=numbers)
                .filter(|_| is_there)
                .map(|at| if numbers == 1 { name.into() } else { format!("{name} {at}") })
                .collect()
        };
        let names = [numbered("share", found.action), vec!["level".into()], numbered("effect", found.effect)]
            .concat();
        let (width, mut by_row) = (names.len(), vec![0.0; codes.len() * names.len()]);
        for rows in order.episodes.iter() {
            let labelled = || rows.iter().map(|&row| (row as usize, codes[row as usize] as usize));
            for (row, label) in labelled() {
                // In a process, an episode's own later actions would give away how it went.
                let own = features(label, if order.are_single { &all } else { &earlier }, &earlier);
                by_row[row * width..][..width].copy_from_slice(&own);
            }
            labelled().for_each(|(row, label)| earlier.add(label, outcomes, row));
        }
        for (row, &original) in order.originals.iter().enumerate() {
            by_row.copy_within(original as usize * width..(original as usize + 1) * width, row * width);
        }
        Self { vectors: (0..labels).flat_map(|label| features(label, &all, &all)).collect(), names, by_row }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_row_is_described_by_all_actions_of_its_label_and_by_earlier_rewards_alone() {
        let outcomes =
            Outcomes { actions: vec![vec![1.0, -1.0, 1.0]], rewards: vec![4.0, 1.0, -8.0], choices: None };
        let order = Shuffled {
            episodes: LazyCell::new(Box::new(|| vec![&[0], &[1], &[2]])),
            are_single: true,
            originals: &[0, 1, 2],
        };
        let found = Predicts { action: true, effect: true, ..Predicts::default() };
        let Embedding { vectors, by_row, .. } = Embedding::new(&[0, 0, 1], 2, found, &outcomes, &order);
        // The first label has a level of 5 / (2 + 3), and an effect of (4 - 1) / (2 + 3).
        assert_eq!(vectors, [0.0, 1.0, 0.6, 1.0, -2.0, 0.0]);
        assert_eq!(by_row, [0.0, 0.0, 0.0, 0.0, 1.0, 0.0, 1.0, 0.0, 0.0]);
    }
}
