//! What each action changes, by the R-learner (Nie and Wager, 2021): the reward less its level is regressed on the
//! action less the logger's usual one, with coefficients that depend on the inputs.
//!
//! A model is fitted for each pair of folds, to the rows of all others. So the models that leave a fold out, and their
//! losses on their second folds, know nothing of it. They choose and make the policy that it judges.

use std::sync::Arc;

use offbeat_policy::rounds::Spawner;
use offbeat_policy::task::{Budget, Task};
use offbeat_regress::{
    Boosting, CONSTANT, LINEAR, Loss, Model, Network, Path, Sample, boost, network, one_tree,
};

use crate::nuisance::Nuisance;

/// A learner is taken in place of a simpler one if its validation loss is lower by this many times the noise, or by twice
/// that if its stage was chosen on the same rows.
const MARGIN: f64 = 1.0;
/// `auto` tries a network only if trees have beaten a linear model by this many, on so many rows.
const CLEARLY: f64 = 10.0;
const NETWORK_ROWS: usize = 8000;
/// No more models are averaged, since each slows the policy.
const MAX_AVERAGED: usize = 20;
/// A mean of networks is stored as one, with at most this many units in a layer.
const MAX_WIDTH: usize = 400;
/// A logged probability weighs a row by at most this much in learning.
const MAX_WEIGHT: f32 = 30.0;

/// The simplest comes first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Learner {
    /// The logger's usual action.
    Today,
    Constant,
    Tree,
    Linear,
    Boost,
    Network,
}

#[derive(Clone)]
pub struct Settings {
    /// Those to choose among, in order.
    pub learners: Vec<Learner>,
    pub tree_depth: usize,
    pub boosting: Boosting,
    pub network: Network,
}

impl Default for Settings {
    /// Those of a model that only serves a verdict.
    fn default() -> Self {
        Self {
            learners: vec![Learner::Constant, Learner::Linear, Learner::Boost],
            tree_depth: 3,
            boosting: Boosting { depth: 4, trees: 300 },
            network: Network { hidden: Vec::new(), lr: 0.005, batch_size: 128, updates: 10_000, seed: 0 },
        }
    }
}

impl Nuisance {
    /// How many effects a model gives.
    pub fn effects(&self) -> usize {
        self.data.head.choices
            + self.choices() * self.curves.as_ref().map_or(0, |curves| curves.basis.width())
    }

    /// The policy's inputs, and the trend, so that it can act as suits the present.
    pub fn effect_columns(&self) -> Vec<usize> {
        let features = self.data.dataset.features();
        let given = |column: &usize| {
            let feature = self.data.x.binning.columns[*column].features().start;
            feature < features.own || Some(feature) == features.trend
        };
        self.columns.iter().copied().filter(given).collect()
    }

    fn effect_sample(&self, rows: &[u32]) -> Sample {
        let (data, choices, amounts) = (&self.data, self.data.head.choices, self.data.head.amounts);
        let (mut targets, mut terms) = (Vec::with_capacity(rows.len()), Vec::new());
        for row in rows.iter().map(|row| *row as usize) {
            let (choice, root) = (
                usize::from(data.choices[row]),
                self.weights.get(row).map_or(1.0, |own| own.min(MAX_WEIGHT).sqrt()),
            );
            let mut push = |output: usize, factor: f32| terms.push((output as u32, root * factor));
            targets.push(root * self.residuals[row]);
            if self.has_many_choices() {
                push(choice, 1.0);
            } else {
                // Of two effects, one is enough.
                for other in usize::from(choices <= 2)..choices {
                    let chance = f32::from(self.chances[row * choices + other]) / f32::from(u16::MAX);
                    push(other, f32::from(other == choice) - chance);
                }
            }
            if let Some(curves) = &self.curves {
                let own = curves.basis.at(&self.moves[row * amounts..][..amounts], amounts);
                own.iter().enumerate().for_each(|(at, term)| push(choices + choice * own.len() + at, *term));
            }
        }
        data.sample(rows, &self.effect_columns(), self.effects(), Loss::Squares { targets, terms })
    }

    /// Fits a model to all folds but some, and validates it on each of those.
    pub async fn fit_effects(
        &self,
        learner: Learner,
        left_out: &[usize],
        settings: &Settings,
        budget: &Budget,
    ) -> Path {
        let samples: Vec<_> =
            self.folds.split(left_out).iter().map(|rows| self.effect_sample(rows)).collect();
        let (sample, validation) = (&samples[0], &samples[1..]);
        match learner {
            Learner::Tree => one_tree(sample, validation, settings.tree_depth, budget).await,
            Learner::Network => {
                let seed = left_out
                    .iter()
                    .fold(settings.network.seed, |seed, fold| seed.wrapping_mul(8) + *fold as u64);
                network(sample, validation, &Network { seed, ..settings.network.clone() }, budget).await
            }
            Learner::Boost => boost(sample, validation, settings.boosting, budget).await,
            _ => boost(sample, validation, Boosting { trees: 0, ..settings.boosting }, budget).await,
        }
    }
}

/// One fit of one division into folds.
struct PairFit {
    repeat: usize,
    /// Boosting's path begins with the constant and the linear model.
    learner: Learner,
    left_out: [usize; 2],
    path: Path,
}

/// The fits that know nothing of one fold of one division, or with `None` all fits.
pub type Without = Option<(usize, usize)>;

pub struct Effects {
    fits: Vec<PairFit>,
    /// How many networks can be averaged.
    networks: usize,
}

impl Effects {
    pub async fn fit(all: &[Arc<Nuisance>], settings: &Settings, spawner: &Spawner) -> Self {
        let networks =
            (MAX_WIDTH / settings.network.hidden.iter().max().unwrap_or(&1)).clamp(1, MAX_AVERAGED);
        let (count, mut effects) = (all[0].folds.count, Self { fits: Vec::new(), networks });
        let mut pairs: Vec<_> =
            (0..count).flat_map(|second| (0..second).map(move |first| [first, second])).collect();
        pairs.sort_by_key(|pair| ![[0, 1], [2, 3]].contains(pair));
        let wanted = |learner: &Learner| *learner == Learner::Boost || settings.learners.contains(learner);
        let learners: Vec<_> = [Learner::Boost, Learner::Tree].into_iter().filter(wanted).collect();
        effects.add(all, &learners, &pairs, settings, spawner).await;
        let is_alone = settings.learners == [Learner::Network];
        let [linear, boosted] =
            [Learner::Linear, Learner::Boost].map(|learner| effects.best(learner, None).1);
        if is_alone
            || (wanted(&Learner::Network)
                && all[0].data.rows() >= NETWORK_ROWS
                && boosted < linear - CLEARLY * effects.noise())
        {
            // A network is slow, so it must first win on two pairs.
            effects.add(all, &[Learner::Network], &pairs[..2], settings, spawner).await;
            let loss = |learner| {
                let fits = effects.fits(learner, None).take(2);
                fits.map(|fit| fit.path.loss(usize::MAX, 0) + fit.path.loss(usize::MAX, 1)).sum::<f64>()
            };
            if is_alone || loss(Learner::Network) < loss(Learner::Boost) {
                effects.add(all, &[Learner::Network], &pairs[2..], settings, spawner).await;
            } else {
                effects.fits.retain(|fit| fit.learner != Learner::Network);
            }
        }
        effects
    }

    async fn add(
        &mut self,
        all: &[Arc<Nuisance>],
        learners: &[Learner],
        pairs: &[[usize; 2]],
        settings: &Settings,
        spawner: &Spawner,
    ) {
        let mut tasks = Vec::new();
        for (&learner, repeat) in
            learners.iter().flat_map(|learner| (0..all.len()).map(move |repeat| (learner, repeat)))
        {
            for &left_out in pairs {
                let (nuisance, settings) = (Arc::clone(&all[repeat]), settings.clone());
                let work = if learner == Learner::Tree { 3 } else { 30 }
                    * (1 + nuisance.data.rows().min(2_000_000) as u64 / 20_000);
                tasks.push(Task::new(work, move |budget| async move {
                    Ok(PairFit {
                        repeat,
                        learner,
                        left_out,
                        path: nuisance.fit_effects(learner, &left_out, &settings, &budget).await,
                    })
                }));
            }
        }
        self.fits.extend(spawner.all(tasks, 0.5).await);
    }

    fn fits(&self, learner: Learner, without: Without) -> impl Iterator<Item = &PairFit> {
        let fitted =
            if matches!(learner, Learner::Tree | Learner::Network) { learner } else { Learner::Boost };
        self.fits.iter().filter(move |fit| {
            fit.learner == fitted
                && without.is_none_or(|(repeat, fold)| fit.repeat == repeat && fit.left_out.contains(&fold))
        })
    }

    pub fn has(&self, learner: Learner) -> bool {
        self.fits(learner, None).next().is_some()
    }

    fn noise(&self) -> f64 {
        self.fits[0].path.noise
    }

    /// A learner's best stage, and its validation loss there as if each row had counted once.
    fn best(&self, learner: Learner, without: Without) -> (usize, f64) {
        let sides =
            |fit: &PairFit| [0, 1].map(|side| without.is_none_or(|(_, fold)| fit.left_out[side] != fold));
        let times = if without.is_some() {
            1
        } else {
            self.fits(learner, None).filter(|fit| fit.left_out[0] == 0).count()
        };
        let loss = |stage: usize| {
            let of_fit = |fit: &PairFit| {
                (0..2).filter(|side| sides(fit)[*side]).map(|side| fit.path.loss(stage, side)).sum::<f64>()
            };
            (stage, self.fits(learner, without).map(of_fit).sum::<f64>() / times as f64)
        };
        let stages = match learner {
            Learner::Linear => LINEAR..LINEAR + 1,
            Learner::Boost | Learner::Network => {
                LINEAR..self.fits(learner, without).map(|fit| fit.path.stages()).max().unwrap_or(0)
            }
            _ => CONSTANT..CONSTANT + 1,
        };
        stages.map(loss).min_by(|a, b| a.1.total_cmp(&b.1)).unwrap_or_else(|| loss(CONSTANT))
    }

    /// The one of some `learners` whose effects are the best.
    pub fn choose(&self, learners: &[Learner], without: Without) -> Learner {
        let fitted =
            learners.iter().copied().filter(|learner| *learner != Learner::Today && self.has(*learner));
        let losses = fitted.map(|learner| (learner, self.best(learner, without).1));
        let margin = |learner| MARGIN * self.noise() * if learner >= Learner::Boost { 2.0 } else { 1.0 };
        let best = losses.reduce(|best, own| if own.1 < best.1 - margin(own.0) { own } else { best });
        best.map_or(Learner::Constant, |(learner, _)| learner)
    }

    /// The mean of a learner's models at its best stage.
    pub fn model(&self, learner: Learner, without: Without) -> Model {
        let stage = self.best(learner, without).0;
        let most = if learner == Learner::Network { self.networks } else { MAX_AVERAGED };
        Model::mean(self.fits(learner, without).take(most).map(|fit| fit.path.at(stage)))
    }

    /// The best model for a fold's scores, whatever policy they judge.
    pub fn outcome_model(&self, without: Without) -> Model {
        self.model(
            self.choose(&[Learner::Constant, Learner::Linear, Learner::Boost, Learner::Network], without),
            without,
        )
    }
}
