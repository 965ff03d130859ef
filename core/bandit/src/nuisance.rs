//! The cross-fitted models of the log itself: the reward's level, and what the logger does. A row is always described
//! by models that did not learn from its fold.

use std::sync::Arc;

use offbeat_policy::kernel::distribution::{LOG_ROOT_TWO_PI, log_sum_exp};
use offbeat_policy::rounds::Spawner;
use offbeat_policy::task::{Budget, Task};
use offbeat_regress::{Binned, Boosting, Loss, MAX_LANES, Model, Network, Path, boost, network};

use crate::amounts::{self, Basis};
use crate::decisions::{Decisions, Folds};
use crate::overlap::{Probabilities, check_probabilities, is_fixed_rule, least_tried, tried_everywhere};

/// Rows go through models in chunks of this many.
pub const CHUNK: usize = 1024;
const BOOSTING: Boosting = Boosting { depth: 5, trees: 300 };
/// A model is taken in place of a simpler one if its validation loss is lower by this many times its noise.
const MARGIN: f64 = 2.0;

/// A move is measured in at least this share of the usual spread, and is cut to so many spreads.
const LEAST_SPREAD: f32 = 0.2;
const FARTHEST: f32 = 10.0;
/// An amount is determined if the logger's spread is under this share of its own, or if two folds' models of its mean
/// are so many of those spreads apart.
const DETERMINED: (f32, f32) = (0.04, 0.5);

#[derive(Clone, Copy)]
enum Target {
    Reward,
    Choice,
    Amount(usize),
    /// The distance of an amount from its mean.
    Spread(usize),
}

/// The curves over the amounts, and the moves that a policy has.
pub struct Curves {
    /// That of the effects.
    pub basis: Basis,
    /// A finer one, in which the residuals correct an effect.
    pub correction: Basis,
    pub options: Vec<f32>,
}

pub struct Nuisance {
    pub data: Arc<Decisions>,
    pub folds: Folds,
    pub columns: Vec<usize>,
    /// By fold.
    pub levels: Vec<Model>,
    pub loggers: Vec<Model>,
    /// By amount, and then by fold. Each has an output for each choice.
    pub means: Vec<Vec<Model>>,
    pub spreads: Vec<Vec<Model>>,
    /// By amount: the root of the mean squared distance from the mean.
    pub usual_spreads: Vec<f32>,
    /// And the mean distance, in those.
    mean_distances: Vec<f32>,
    /// By row: the reward less its level.
    pub residuals: Vec<f32>,
    /// By row: the chance of each choice in parts of `u16::MAX`, unless they are many.
    pub chances: Vec<u16>,
    pub moves: Vec<f32>,
    /// By row: the fitted probability of its action over the logged one. It is empty unless those fit.
    pub weights: Vec<f32>,
    pub probabilities: Probabilities,
    /// By choice: the least log-probability at which it counts as tried.
    pub least: Vec<f32>,
    /// Whether any choice is untried at any row.
    pub untried_anywhere: bool,
    /// By amount: whether what looks like the logger's variation is only the error of its model. Such a one never moves.
    pub are_determined: Vec<bool>,
    /// The logged probabilities allow no greater one.
    pub greatest_weight: f32,
    /// Whether the log shows what another action would do nowhere, or only at the edge of a rule.
    pub is_determined: bool,
    pub curves: Option<Arc<Curves>>,
}

/// The best stage of some fits together.
fn best_stage(paths: &[Path]) -> usize {
    let loss = |stage: usize| {
        paths
            .iter()
            .map(|path| path.loss(stage, 0) + MARGIN * path.noise * stage.min(2) as f64 / paths.len() as f64)
            .sum::<f64>()
    };
    (0..paths.iter().map(Path::stages).max().unwrap_or(1))
        .min_by(|a, b| loss(*a).total_cmp(&loss(*b)))
        .unwrap_or(0)
}

/// What the logger's models say of some rows.
pub struct Logger {
    /// For each row and choice.
    pub log_chances: Vec<f32>,
    /// For each amount, row and choice.
    means: Vec<Vec<f32>>,
    spreads: Vec<Vec<f32>>,
}

impl Logger {
    /// An amount as a move, and the spread that it is in. `at` is the place of a row's choice.
    pub fn move_of(&self, nuisance: &Nuisance, at: usize, amount: usize, value: f32) -> (f32, f32) {
        let spread = self.spreads[amount][at].max(LEAST_SPREAD * nuisance.usual_spreads[amount]).max(1e-6);
        let distance = value - self.means[amount][at];
        if nuisance.are_determined[amount] {
            let is_usual = distance.abs() <= (3.0 * nuisance.usual_spreads[amount]).max(DETERMINED.0);
            return (if is_usual { 0.0 } else { FARTHEST }, spread);
        }
        ((distance / spread).clamp(-FARTHEST, FARTHEST), spread)
    }
}

impl Nuisance {
    pub fn choices(&self) -> usize {
        self.data.head.choices.max(1)
    }

    pub fn has_many_choices(&self) -> bool {
        self.choices() > MAX_LANES
    }

    pub fn logger(&self, fold: usize, x: &Binned) -> Logger {
        let mut log_chances = self.loggers[fold].predict(x, 0..x.rows);
        for logits in log_chances.chunks_exact_mut(self.choices()) {
            let total = log_sum_exp(logits);
            logits.iter_mut().for_each(|logit| *logit -= total);
        }
        let [means, spreads] = [&self.means, &self.spreads]
            .map(|all| all.iter().map(|own| own[fold].predict(x, 0..x.rows)).collect());
        Logger { log_chances, means, spreads }
    }

    async fn fit_one(&self, target: Target, fold: usize, budget: &Budget) -> Path {
        let (data, amounts) = (&self.data, self.data.head.amounts);
        let sample = |rows: Vec<u32>| {
            let each = || rows.iter().map(|row| *row as usize);
            let squares = |value: &dyn Fn(usize) -> f32, by_choice: bool| Loss::Squares {
                targets: each().map(value).collect(),
                terms: each()
                    .map(|row| (if by_choice { data.choices[row].into() } else { 0 }, 1.0))
                    .collect(),
            };
            let loss = match target {
                Target::Reward => squares(&|row| data.rewards[row], false),
                Target::Choice => {
                    Loss::CrossEntropy { classes: each().map(|row| data.choices[row]).collect() }
                }
                Target::Amount(amount) => squares(&|row| data.amounts[row * amounts + amount], true),

                Target::Spread(amount) => squares(
                    &|row| self.moves[row * amounts + amount].abs() / self.mean_distances[amount],
                    true,
                ),
            };
            data.sample(
                &rows,
                &self.columns,
                if matches!(target, Target::Reward) { 1 } else { self.choices() },
                loss,
            )
        };
        let samples: Vec<_> = self.folds.split(&[fold]).into_iter().map(sample).collect();
        if matches!(target, Target::Choice) && self.has_many_choices() {
            let settings =
                Network { hidden: vec![32], lr: 0.01, batch_size: 128, updates: 3000, seed: fold as u64 };
            return network(&samples[0], &samples[1..], &settings, budget).await;
        }
        boost(&samples[0], &samples[1..], BOOSTING, budget).await
    }

    /// For each of `all`, and each target: a model for each fold.
    async fn fit_models(
        all: &[Arc<Self>],
        targets: &[Target],
        spawner: &Spawner,
        share: f64,
    ) -> Vec<Vec<Model>> {
        let count = all[0].folds.count;
        let fits = all.iter().flat_map(|own| {
            targets.iter().flat_map(move |target| (0..count).map(move |fold| (own, *target, fold)))
        });
        let task = |(own, target, fold): (&Arc<Self>, _, _)| {
            let own = Arc::clone(own);
            Task::new(40 * (1 + own.data.rows().min(1_000_000) as u64 / 10_000), move |budget| async move {
                Ok(own.fit_one(target, fold, &budget).await)
            })
        };
        let paths = spawner.all(fits.map(task).collect::<Vec<_>>(), share).await;
        paths
            .chunks(count)
            .map(|paths| paths.iter().map(|path| path.at(best_stage(paths))).collect())
            .collect()
    }

    /// Gives `visit` each chunk of a fold's rows.
    async fn for_chunks(&self, budget: &Budget, mut visit: impl FnMut(usize, &[u32], &Binned) + Send) {
        for fold in 0..self.folds.count {
            for rows in self.folds.rows(|own| own == fold).chunks(CHUNK) {
                visit(fold, rows, &self.data.x.select(rows, &self.columns));
                budget.spend(1).await;
            }
        }
    }

    /// Makes `moves` the distances from the means, for the spreads to be fitted to.
    async fn centre_amounts(mut self, budget: &Budget) -> Self {
        let (mut moves, amounts) = (self.data.amounts.clone(), self.data.head.amounts);
        self.for_chunks(budget, |fold, rows, x| {
            for (amount, means) in self.means.iter().map(|own| own[fold].predict(x, 0..x.rows)).enumerate() {
                for (row, means) in
                    rows.iter().map(|row| *row as usize).zip(means.chunks_exact(self.choices()))
                {
                    moves[row * amounts + amount] -= means[usize::from(self.data.choices[row])];
                }
            }
        })
        .await;
        let squares =
            |amount| moves.iter().skip(amount).step_by(amounts).map(|own| f64::from(own * own)).sum::<f64>();
        self.usual_spreads =
            (0..amounts).map(|amount| (squares(amount) / self.data.rows() as f64).sqrt() as f32).collect();
        let distances =
            |amount| moves.iter().skip(amount).step_by(amounts).map(|own| f64::from(own.abs())).sum::<f64>();
        self.mean_distances = (0..amounts)
            .map(|amount| {
                ((distances(amount) / self.data.rows() as f64) as f32 / self.usual_spreads[amount]).max(0.05)
            })
            .collect();
        let rows: Vec<_> = (0..self.data.rows().min(CHUNK) as u32).collect();
        let x = self.data.x.select(&rows, &self.columns);
        let is_determined = |(models, spread): (&Vec<Model>, &f32)| {
            let [first, second] = [0, 1].map(|fold| models[fold].predict(&x, 0..x.rows));
            let apart = (amounts::squared_distance(&first, &second) / first.len() as f32).sqrt();
            *spread < DETERMINED.0 || (*spread < 0.5 && apart > DETERMINED.1 * spread)
        };
        self.are_determined = self.means.iter().zip(&self.usual_spreads).map(is_determined).collect();
        Self { moves, ..self }
    }

    /// Works out all that goes by row.
    async fn describe_rows(mut self, budget: &Budget) -> Self {
        let (data, choices) = (Arc::clone(&self.data), self.choices());
        let (amounts, kept) = (data.head.amounts, if self.has_many_choices() { 0 } else { choices });
        let (mut residuals, mut moves) = (data.rewards.clone(), std::mem::take(&mut self.moves));
        let (mut chances, mut own_chances) = (vec![0.0; data.rows() * kept], vec![0.0; data.rows()]);
        let mut lowest = vec![0f32; choices];
        let mut log_ratios = vec![0.0; if data.dataset.has_probabilities { data.rows() } else { 0 }];
        self.for_chunks(budget, |fold, rows, x| {
            let (levels, logger, view) =
                (self.levels[fold].predict(x, 0..x.rows), self.logger(fold, x), data.dataset.view());
            for (at, row) in rows.iter().map(|row| *row as usize).enumerate() {
                let (all, own) =
                    (&logger.log_chances[at * choices..], at * choices + usize::from(data.choices[row]));
                chances[row * kept..][..kept]
                    .iter_mut()
                    .zip(all)
                    .for_each(|(chance, own)| *chance = own.exp());
                lowest.iter_mut().zip(all).for_each(|(lowest, own)| *lowest = lowest.min(*own));
                (residuals[row], own_chances[row]) = (residuals[row] - levels[at], logger.log_chances[own]);
                let mut log_density = own_chances[row];
                for amount in 0..amounts {
                    let (size, spread) =
                        logger.move_of(&self, own, amount, data.amounts[row * amounts + amount]);
                    let size = if self.are_determined[amount] { 0.0 } else { size };
                    let spread = spread * data.interface.action_scaler.spread[amount] as f32;
                    (moves[row * amounts + amount], log_density) =
                        (size, log_density - 0.5 * size * size - spread.ln() - LOG_ROOT_TWO_PI);
                }
                if let Some(ratio) = log_ratios.get_mut(row) {
                    *ratio = log_density - view.log_prob(data.steps[row] as usize) as f32;
                }
            }
        })
        .await;
        self.least = least_tried(&data, &own_chances, &chances);
        self.probabilities = check_probabilities(&data, &log_ratios);
        if self.probabilities == Probabilities::Fit {
            self.weights = log_ratios.into_iter().map(f32::exp).collect();
        }
        if self.probabilities == Probabilities::Fit && amounts == 0 {
            let everywhere;
            (everywhere, self.greatest_weight) = tried_everywhere(&data);
            self.least
                .iter_mut()
                .zip(everywhere)
                .filter(|(_, is_tried)| *is_tried)
                .for_each(|(least, _)| *least = f32::MIN);
        }
        self.untried_anywhere = lowest.iter().zip(&self.least).any(|(lowest, least)| lowest < least);
        let has_one = self.least.iter().filter(|least| **least <= 0.0).count() < 2;
        self.is_determined = self.are_determined.iter().all(|own| *own)
            && (has_one || is_fixed_rule(&data, &chances, &self.least, !self.weights.is_empty()));
        if amounts > 0 {
            let basis = |degree, knots| Basis::new(&moves, &self.weights, amounts, degree, knots);
            let knots = ((data.units() as f64).cbrt() / (2 * amounts * choices) as f64) as usize;
            let (degree, options) =
                ([4, 3].get(amounts - 1).copied().unwrap_or(2), amounts::options(&moves, amounts));
            self.curves = Some(Arc::new(Curves {
                basis: basis(degree, 0),
                correction: basis(2, knots.min(30)),
                options,
            }));
        }
        drop(own_chances);
        let chances = chances.iter().map(|chance| (chance * f32::from(u16::MAX)).round() as u16).collect();
        Self { residuals, chances, moves, ..self }
    }

    /// Does some work on each of `all`, which nothing else holds.
    async fn each<F: Future<Output = Self> + Send + 'static>(
        all: Vec<Self>,
        spawner: &Spawner,
        work: fn(Self, Arc<Budget>) -> F,
    ) -> Vec<Self> {
        let task = |own: Self| {
            Task::new(1 + (own.data.rows() / CHUNK) as u64, move |budget| async move {
                Ok(work(own, budget).await)
            })
        };
        spawner.all(all.into_iter().map(task).collect::<Vec<_>>(), 0.05).await
    }

    /// One for each division into folds, adjusted for some `columns`.
    pub async fn fit(
        data: &Arc<Decisions>,
        repeats: usize,
        columns: &[usize],
        spawner: &Spawner,
    ) -> Vec<Arc<Self>> {
        let new = |repeat| Self {
            data: Arc::clone(data),
            folds: data.folds(repeat),
            columns: columns.to_vec(),
            levels: Vec::new(),
            loggers: Vec::new(),
            means: Vec::new(),
            spreads: Vec::new(),
            usual_spreads: Vec::new(),
            residuals: Vec::new(),
            chances: Vec::new(),
            moves: Vec::new(),
            weights: Vec::new(),
            probabilities: Probabilities::Absent,
            least: Vec::new(),
            untried_anywhere: true,
            are_determined: Vec::new(),
            greatest_weight: f32::MAX,
            mean_distances: Vec::new(),
            is_determined: false,
            curves: None,
        };
        let (shared, amounts) =
            (|all: Vec<Self>| all.into_iter().map(Arc::new).collect::<Vec<_>>(), data.head.amounts);
        let targets: Vec<_> =
            [Target::Reward, Target::Choice].into_iter().chain((0..amounts).map(Target::Amount)).collect();
        let all = shared((0..repeats).map(new).collect());
        let mut models = Self::fit_models(&all, &targets, spawner, 0.35).await.into_iter();
        let mut all: Vec<_> = all.into_iter().filter_map(Arc::into_inner).collect();
        for own in &mut all {
            (own.levels, own.loggers) =
                (models.next().unwrap_or_default(), models.next().unwrap_or_default());
            own.means = models.by_ref().take(amounts).collect();
        }
        if amounts > 0 {
            let centred = shared(
                Self::each(all, spawner, |own, budget| async move { own.centre_amounts(&budget).await })
                    .await,
            );
            let targets: Vec<_> = (0..amounts).map(Target::Spread).collect();
            let mut models = Self::fit_models(&centred, &targets, spawner, 0.1).await.into_iter();
            all = centred.into_iter().filter_map(Arc::into_inner).collect();
            all.iter_mut().for_each(|own| own.spreads = models.by_ref().take(amounts).collect());
        }
        let mut all =
            Self::each(all, spawner, |own, budget| async move { own.describe_rows(&budget).await }).await;
        // Effects from different divisions are averaged, so they need one basis.
        let curves = all[0].curves.clone();
        all.iter_mut().for_each(|own| own.curves.clone_from(&curves));
        shared(all)
    }
}
