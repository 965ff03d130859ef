//! Doubly robust scores (Dudík, Langford and Li, 2011). A row's score for an action is the model's reward for it, plus
//! the model's error at that row times a weight. For a choice, the weight is one over its probability if it was
//! taken, and else 0. For amounts, it is the kernel that projects the errors onto a basis, at the policy's move.

use std::sync::Arc;

use offbeat_policy::Policy;
use offbeat_policy::error::Result;
use offbeat_policy::task::Budget;
use offbeat_regress::{Binned, Bins, Model};

use crate::amounts::squared_distance;
use crate::nuisance::{CHUNK, Logger, Nuisance};

/// A move counts as tried within this many spreads of one that a policy of this log could make.
const NEAR: f32 = 0.75;

/// Sums over some rows.
#[derive(Clone, Copy, Default)]
pub struct Counts {
    /// The rows at which the policy's action was never tried, and those at which only one action was.
    pub untried: usize,
    pub determined: usize,
    /// The policy's weights and their squares, and the model's squared errors.
    pub weights: f64,
    pub squared_weights: f64,
    pub squared_errors: f64,
    /// The second and the fourth moments of the errors' part in the scores, if each error might have had any action.
    pub null_squares: f64,
    pub null_fourths: f64,
}

impl Counts {
    pub fn add(&mut self, other: Self) {
        (self.untried, self.determined) = (self.untried + other.untried, self.determined + other.determined);
        self.weights += other.weights;
        self.squared_weights += other.squared_weights;
        self.squared_errors += other.squared_errors;
        self.null_squares += other.null_squares;
        self.null_fourths += other.null_fourths;
    }
}

/// One policy's gain over the logged action at each of some rows, in standard units.
#[derive(Clone, Default)]
pub struct Scores {
    pub gains: Vec<f32>,
    /// By the weights alone.
    pub weighted: Vec<f32>,
    /// By the model alone. It is empty unless the log has a trend.
    pub modelled: Vec<f32>,
    pub counts: Counts,
}

impl Scores {
    pub fn with_room(rows: usize) -> Self {
        Self { gains: Vec::with_capacity(rows), weighted: Vec::with_capacity(rows), ..Self::default() }
    }

    /// Makes them the gains over an `other` policy. Where the two do the same, no error enters.
    pub fn subtract(&mut self, other: &Self) {
        let differs = self.gains.iter().zip(&other.gains).filter(|(own, other)| own != other).count() as f64
            / self.gains.len().max(1) as f64;
        for (own, other) in [
            (&mut self.gains, &other.gains),
            (&mut self.weighted, &other.weighted),
            (&mut self.modelled, &other.modelled),
        ] {
            own.iter_mut().zip(other).for_each(|(own, other)| *own -= other);
        }
        let (own, other) = (&mut self.counts, other.counts);
        own.untried = own.untried.max(other.untried);
        own.null_squares = differs * (own.null_squares + other.null_squares);
        own.null_fourths = differs * (own.null_fourths + other.null_fourths);
    }

    pub fn extend(&mut self, more: &Self) {
        self.gains.extend(&more.gains);
        self.weighted.extend(&more.weighted);
        self.modelled.extend(&more.modelled);
        self.counts.add(more.counts);
    }
}

/// The columns that a policy and the models do not see as they were logged.
#[derive(Clone, Default)]
pub struct Hidden {
    /// Each row's policy gets these features of another row.
    pub features: Vec<usize>,
    /// The models get a usual value of these columns.
    pub columns: Vec<usize>,
}

/// An action in standard units.
struct Step<'a> {
    choice: usize,
    /// The basis of the effects and that of the correction, at its move.
    terms: [&'a [f32]; 2],
}

/// The models' figures for some rows.
pub struct Chunk<'a> {
    nuisance: &'a Nuisance,
    rows: &'a [u32],
    pub logger: Logger,
    effects: Vec<f32>,
    /// The functions of both bases at the logged moves.
    terms: [Vec<f32>; 2],
    /// The model's, by row.
    errors: Vec<f32>,
    determined: usize,
}

fn dot(a: &[f32], b: &[f32]) -> f32 {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}

impl<'a> Chunk<'a> {
    pub fn new(
        nuisance: &'a Nuisance,
        fold: usize,
        model: &Model,
        rows: &'a [u32],
        hidden: &[usize],
    ) -> Self {
        let (data, choices, amounts) = (&nuisance.data, nuisance.choices(), nuisance.data.head.amounts);
        let mut x = data.x.select(rows, &nuisance.columns);
        hidden.iter().for_each(|column| make_usual(&mut x, *column));
        let (logger, effects, levels) = (
            nuisance.logger(fold, &x),
            model.predict(&x, 0..x.rows),
            nuisance.levels[fold].predict(&x, 0..x.rows),
        );
        let mut chunk = Self {
            nuisance,
            rows,
            logger,
            effects,
            terms: Default::default(),

            errors: Vec::new(),
            determined: 0,
        };
        let logged = |at: usize| {
            (usize::from(data.choices[rows[at] as usize]), &data.amounts[rows[at] as usize * amounts..])
        };
        let moves: Vec<_> = (0..rows.len())
            .flat_map(|at| {
                chunk
                    .moves(at, logged(at).0, logged(at).1.iter().copied())
                    .zip(&nuisance.are_determined)
                    .map(|(own, is_determined)| if *is_determined { 0.0 } else { own })
            })
            .collect();
        chunk.terms = chunk.terms_at(&moves);
        for (at, (row, log_chances)) in
            rows.iter().zip(chunk.logger.log_chances.chunks_exact(choices)).enumerate()
        {
            // The level holds the effect of the logger's usual mix of choices.
            let own = chunk.effects[at * nuisance.effects()..][..data.head.choices].iter().zip(log_chances);
            let usual = if nuisance.has_many_choices() {
                0.0
            } else {
                own.map(|(effect, chance)| effect * chance.exp()).sum()
            };
            let step = Step { choice: logged(at).0, terms: chunk.terms_of(&chunk.terms, at) };
            let error = data.rewards[*row as usize] - levels[at] - chunk.effect(at, &step) + usual;
            let tried = log_chances
                .iter()
                .zip(&nuisance.least)
                .filter(|(chance, least)| chance >= least)
                .take(2)
                .count();
            chunk.determined += usize::from(tried < 2 && nuisance.are_determined.iter().all(|own| *own));

            chunk.errors.push(error);
        }
        chunk
    }

    fn moves(
        &self,
        at: usize,
        choice: usize,
        amounts: impl Iterator<Item = f32>,
    ) -> impl Iterator<Item = f32> {
        let place = at * self.nuisance.choices() + choice;
        (0..self.nuisance.data.head.amounts)
            .zip(amounts)
            .map(move |(amount, value)| self.logger.move_of(self.nuisance, place, amount, value).0)
    }

    fn terms_at(&self, moves: &[f32]) -> [Vec<f32>; 2] {
        let bases = self.nuisance.curves.as_ref().map(|curves| [&curves.basis, &curves.correction]);
        bases
            .map(|bases| bases.map(|basis| basis.at(moves, self.nuisance.data.head.amounts)))
            .unwrap_or_default()
    }

    fn terms_of<'b>(&self, all: &'b [Vec<f32>; 2], at: usize) -> [&'b [f32]; 2] {
        all.each_ref().map(|terms| {
            if terms.is_empty() {
                terms
            } else {
                &terms[at * terms.len() / self.rows.len()..][..terms.len() / self.rows.len()]
            }
        })
    }

    fn effect(&self, at: usize, Step { choice, terms: [terms, _] }: &Step) -> f32 {
        let (of_choices, curves) =
            self.effects[at * self.nuisance.effects()..].split_at(self.nuisance.data.head.choices);
        of_choices.get(*choice).unwrap_or(&0.0) + dot(&curves[choice * terms.len()..], terms)
    }

    /// For each row: the choice that some `actions` make unless it was never tried there, and its moves.
    pub fn steps(&self, actions: &[f64]) -> (Vec<Option<usize>>, Vec<f32>) {
        let (nuisance, space, scaler) =
            (self.nuisance, &self.nuisance.data.dataset.actions, &self.nuisance.data.interface.action_scaler);
        let (mut choices, mut moves) = (Vec::with_capacity(self.rows.len()), Vec::new());
        for (at, action) in
            actions.chunks_exact(space.columns().count()).cycle().take(self.rows.len()).enumerate()
        {
            let (choice, start) = (space.choice_in(action), moves.len());
            let is_tried = |choice: &usize| {
                self.logger.log_chances[at * nuisance.choices() + choice] >= nuisance.least[*choice]
            };
            let is_near = nuisance.curves.as_ref().is_none_or(|curves| {
                let amounts =
                    space.amounts_in(action).enumerate().map(|(index, amount)| scaler.scale(index, amount));
                moves.extend(self.moves(at, choice.unwrap_or(0), amounts));
                let own = &moves[start..];
                let is_near =
                    |option: &[f32]| squared_distance(option, own) <= NEAR * NEAR * own.len() as f32;
                curves.options.chunks_exact(own.len()).any(is_near)
            });
            choices.push(choice.filter(is_tried).filter(|_| is_near));
        }
        (choices, moves)
    }

    /// Appends the scores of some `actions`. Where one was never tried, the logged action stays.
    fn score(&self, actions: &[f64], scores: &mut Scores) {
        let (nuisance, (choices, moves)) = (self.nuisance, self.steps(actions));
        let (terms, has_trend) = (self.terms_at(&moves), nuisance.data.has_trend());
        scores.counts.determined += self.determined;
        for (at, (row, choice)) in self.rows.iter().map(|row| *row as usize).zip(choices).enumerate() {
            let logged =
                Step { choice: nuisance.data.choices[row].into(), terms: self.terms_of(&self.terms, at) };
            let (mut weight, mut expected, mut modelled) = (1.0, 1.0, 0.0);
            if let Some(choice) = choice {
                let own = Step { choice, terms: self.terms_of(&terms, at) };
                let inverse = (-self.logger.log_chances[at * nuisance.choices() + choice]).exp();
                let kernel = |terms: &[f32]| inverse * (1.0 + dot(own.terms[1], terms));
                weight = if choice == logged.choice {
                    kernel(logged.terms[1]) * nuisance.weights.get(row).unwrap_or(&1.0)
                } else {
                    0.0
                };
                expected = kernel(own.terms[1]).min(nuisance.greatest_weight);
                modelled = self.effect(at, &own) - self.effect(at, &logged);
            }
            scores.gains.push(modelled + (weight - 1.0) * self.errors[at]);
            scores.weighted.push((weight - 1.0) * nuisance.data.rewards[row]);
            scores.modelled.extend(has_trend.then_some(modelled));
            let [weights, error] = [weight, self.errors[at]].map(f64::from);
            let (untried, spread) = (usize::from(choice.is_none()), f64::from(expected - 1.0).max(0.0));
            scores.counts.add(Counts {
                untried,
                determined: 0,
                weights,
                squared_weights: weights * weights,
                squared_errors: error * error,
                null_squares: error * error * spread,
                null_fourths: error.powi(4) * spread * (spread * spread - spread + 1.0),
            });
        }
    }
}

/// Gives all rows the median of a number, or the most common label.
fn make_usual(x: &mut Binned, column: usize) {
    let mut sorted = x.bins[column].clone();
    sorted.sort_unstable();
    let usual = match x.binning.columns[column] {
        Bins::Number { .. } => sorted.get(sorted.len() / 2),
        Bins::Labels { .. } => {
            sorted.chunk_by(PartialEq::eq).max_by_key(|equal| equal.len()).map(|equal| &equal[0])
        }
    };
    x.bins[column].fill(usual.copied().unwrap_or(0));
}

impl Nuisance {
    /// The scores of some policies at some `rows` of a fold, by that fold's `model` of the effects.
    pub async fn score(
        &self,
        (fold, rows): (usize, &[u32]),
        model: &Model,
        policies: &[Arc<dyn Policy>],
        hidden: &Hidden,
        budget: &Budget,
    ) -> Result<Vec<Scores>> {
        let mut all = vec![Scores::default(); policies.len()];
        for rows in rows.chunks(CHUNK) {
            let (chunk, mut features) =
                (Chunk::new(self, fold, model, rows, &hidden.columns), self.data.features(rows));
            let width = features.len() / rows.len();
            for &feature in &hidden.features {
                (1..rows.len())
                    .for_each(|row| features.swap((row - 1) * width + feature, row * width + feature));
            }
            for (policy, scores) in policies.iter().zip(&mut all) {
                chunk.score(&policy.actions(&features)?, scores);
            }
            budget.spend(1).await;
        }
        Ok(all)
    }
}
