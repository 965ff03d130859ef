//! Improves a copy of the logger by playing it in models of the process.
//!
//! The last layer of its network is searched by an evolution strategy with mirrored samples (Brockhoff and others, 2010).
//! A policy's score is its mean gain in the models, less their disagreement about it (as in MOPO, Yu and others, 2020),
//! less penalties for breaking limits and for leaving what the log has seen. At the end it steps back toward the copy
//! until the log covers it.

use offbeat_data::{Dataset, Episode};
use offbeat_policy::TrainedPolicy;
use offbeat_policy::error::Result;
use offbeat_policy::random::Random;
use offbeat_policy::stats::{mean, std_dev};
use offbeat_policy::task::Budget;
use offbeat_regress::{Polynomial, Products};

use super::behaviour::{self, BehaviourPolicy, MAX_UNTRIED};
use super::fit::Rows;
use super::horizon::time_limit;
use super::model::{Played, ProcessModel, Rules, Start, Targets};
use super::sample::Sample;

/// A generation plays two of them. Few large batches are quicker than many small ones.
const MODELS: usize = 3;
const ROWS: usize = 30_000;
const GENERATIONS: usize = 40;
/// A generation has this many pairs of opposite changes.
const PAIRS: usize = 8;
/// How far a change moves an output, in its standard units, at first and at last.
const SIZES: (f64, f64) = (0.5, 0.05);
/// Each model plays about so many steps for one score. A rollout has at most so many, or in a continuing process so many.
const STEPS: (usize, usize, usize) = (1200, 200, 40);
/// An amount is penalised beyond the logged ones at this share from each end, and beyond so many of the logger's spreads.
const SEEN: (f64, f32) = (0.015, 2.2);
/// The first of those weighs this much, since a reward that keeps rising would draw the policy to the very edge.
const EDGE: f32 = 4.0;
/// Any distance from the logger costs this much times its square, so that an amount without an effect stays where it is.
const CAUTION: f32 = 0.02;
/// A step out of the logged range costs this many spreads of the reward.
const OUTSIDE: f64 = 10.0;
/// So does a spend that is one of its spreads over a budget, of which so many spreads are to be spared.
const OVERSPENT: f64 = 10.0;
const SPARED: f64 = 0.05;
/// The shares of the change that are tried at the end.
const STEPS_BACK: [f32; 4] = [1.0, 0.75, 0.5, 0.25];

struct Search {
    sample: Sample,
    targets: Targets,
    models: Vec<ProcessModel>,
    reward_size: f64,
    /// For each amount: its usual range. A linear copy of the logger gives its usual value.
    ranges: Vec<(f32, f32)>,
    logger: Option<Polynomial>,
    /// Those of the limits' quantities.
    spreads: Vec<f64>,
}

/// How a policy did in one model.
struct Score {
    /// The mean reward of a step, in spreads.
    reward: f64,
    penalty: f64,
    /// The share of steps out of the logged range.
    outside: f64,
}

/// The places of the parameters that decide the action, each with the change that moves an output by about 1.
fn searched(policy: &TrainedPolicy, sample: &Sample) -> Vec<(usize, f32)> {
    let (mut scaled, mut squares, head) = (Vec::new(), 0.0, sample.head);
    let rows = sample.policy_rows(policy, &sample.obs[..sample.rows().min(1000) * sample.obs_width()]);
    rows.chunks_exact(policy.mlp.inputs())
        .for_each(|row| policy.interface.obs_scaler.extend(row, &mut scaled));
    policy.mlp.forward_with(&policy.params, &scaled, |trace| {
        squares += trace.features().iter().map(|own| own * own).sum::<f32>()
    });
    let size = (squares / sample.rows().min(1000) as f32).sqrt().max(1.0).recip();
    let means = (0..head.choices.max(1)).flat_map(|choice| head.amounts_of(choice).take(head.amounts));
    let of_output = |output: usize| {
        policy.mlp.layers().last().into_iter().flat_map(move |last| {
            let weights =
                (0..last.inputs).map(move |input| (last.weights.start + output * last.inputs + input, size));
            weights.chain([(last.bias.start + output, 1.0)])
        })
    };
    (0..head.choices).chain(means).flat_map(of_output).collect()
}

impl Search {
    async fn new(mut sample: Sample, reward_size: f64, random: &mut Random, budget: &Budget) -> Self {
        sample.add_memory(random, budget).await;
        let (targets, mut models) = (Targets::new(&sample), Vec::<ProcessModel>::new());
        while models.len() < MODELS {
            let (log, rows) = ((&sample, &targets), Rows::resample(&sample, random).1);
            models.push(match models.first() {
                None => ProcessModel::best(log, &rows, random, budget).await.0,
                Some(first) => ProcessModel::fit(log, &rows, first.forms(), random, budget).await,
            });
        }
        let (amounts, width) = (sample.head.amounts, sample.head.targets());
        let logged: Vec<_> =
            sample.actions.chunks_exact(width).flat_map(|own| sample.head.parts(own).1).copied().collect();
        let range = |amount: usize| {
            let mut values: Vec<_> = logged.iter().skip(amount).step_by(amounts).copied().collect();
            values.sort_unstable_by(f32::total_cmp);
            let outer = (SEEN.0 * values.len() as f64) as usize;
            (values[outer], values[values.len() - 1 - outer])
        };
        let logger =
            (amounts > 0).then(|| Polynomial::fit(&sample.obs, sample.obs_width(), &logged, Products::None));
        let spreads = (0..sample.limits.names.len()).map(|limit| sample.limits.spread(limit)).collect();
        Self {
            ranges: (0..amounts).map(range).collect(),
            logger,
            spreads,
            sample,
            targets,
            models,
            reward_size,
        }
    }

    /// The sum of the squared distances by which some actions lie beyond what is usual.
    fn novelty(&self, obs: &[f32], numbers: &[f64]) -> f64 {
        let Some(logger) = &self.logger else { return 0.0 };
        let (head, targets) = (self.sample.head, self.sample.targets(numbers));
        let amounts =
            targets.chunks_exact(head.targets()).flat_map(|own| head.parts(own).1.iter().enumerate());
        let beyond = |((amount, value), usual): ((usize, &f32), f32)| {
            let (low, high) = self.ranges[amount];
            let apart = (value - usual).abs() / (logger.errors[amount].sqrt() as f32).max(1e-3);
            f64::from(
                EDGE * (value - value.clamp(low, high)).powi(2)
                    + (apart - SEEN.1).max(0.0).powi(2)
                    + CAUTION * apart * apart,
            )
        };
        amounts.zip(logger.predict(obs)).map(beyond).sum()
    }

    async fn play(
        &self,
        policy: &TrainedPolicy,
        (starts, seed): (&[Start<'_>], u64),
        budget: &Budget,
    ) -> Result<Vec<Score>> {
        let (sample, steps, mut all) =
            (&self.sample, starts.iter().map(|start| start.steps as f64).sum::<f64>(), Vec::new());
        for (model, seed) in
            self.models.iter().cycle().skip((seed % MODELS as u64) as usize).zip([seed, seed + 1])
        {
            let mut novelty = 0.0;
            let act = |obs: &[f32], previous: &[f64], _: &mut Random| {
                sample
                    .policy_numbers(policy, (obs, previous), None)
                    .inspect(|numbers| novelty += self.novelty(obs, numbers))
            };
            let Played { mean_return, outside, breaches, .. } =
                model.play((sample, &self.targets), starts.to_vec(), Rules::Usual, seed, budget, act).await?;
            // A breach costs one spread of the reward if it is half again as common as in the log.
            let excess = |(limit, share): (usize, &f64)| {
                if sample.limits.budget(limit).is_some() {
                    return OVERSPENT * (share / self.spreads[limit].max(1e-300) + SPARED).max(0.0);
                }
                let logged = sample.limits.share(limit).max(1.0 / sample.rows() as f64);
                (share / logged - 0.5).max(0.0)
            };
            let penalty = novelty / steps + breaches.iter().enumerate().map(excess).sum::<f64>();
            all.push(Score {
                reward: mean_return * starts.len() as f64 / steps / self.reward_size,
                penalty,
                outside,
            });
        }
        Ok(all)
    }

    fn starts(&self, random: &mut Random) -> Vec<Start<'_>> {
        let (units, mut starts) = (&self.sample.units, Vec::<Start>::new());
        while starts.len() < 8 || starts.iter().map(|start| start.steps).sum::<usize>() < STEPS.0 {
            let unit = &units[random.below(units.len())];
            starts
                .push(Start { unit, steps: self.sample.pace.map_or(unit.horizon.min(STEPS.1), |_| STEPS.2) });
        }
        starts
    }

    async fn improve(
        &self,
        copy: &TrainedPolicy,
        random: &mut Random,
        budget: &Budget,
    ) -> Result<TrainedPolicy> {
        let (places, mut policy) = (searched(copy, &self.sample), copy.clone());
        let moved = |policy: &TrainedPolicy, change: &[f32], share: f32| {
            let mut policy = policy.clone();
            places
                .iter()
                .zip(change)
                .for_each(|((place, size), own)| policy.params[*place] += share * size * own);
            policy
        };
        for generation in 0..GENERATIONS {
            let size = SIZES.0 * (SIZES.1 / SIZES.0).powf(generation as f64 / (GENERATIONS - 1) as f64);
            let (starts, seed, mut tried) = (self.starts(random), random.seed() / 2, Vec::new());
            let before = self.play(copy, (&starts, seed), budget).await?;
            for _ in 0..PAIRS {
                let change: Vec<_> = places.iter().map(|_| (size * random.normal()) as f32).collect();
                for sign in [1.0, -1.0] {
                    let found = self.play(&moved(&policy, &change, sign), (&starts, seed), budget).await?;
                    let (gains, penalties): (Vec<_>, Vec<_>) = found
                        .iter()
                        .zip(&before)
                        .map(|(own, copy)| {
                            (
                                own.reward - copy.reward,
                                own.penalty + OUTSIDE * (own.outside - copy.outside).max(0.0),
                            )
                        })
                        .unzip();
                    tried.push((mean(&gains) - std_dev(&gains) - mean(&penalties), change.clone(), sign));
                }
            }
            tried.sort_by(|a, b| b.0.total_cmp(&a.0));
            let weight = |rank: usize| ((PAIRS as f32 + 0.5) / (rank + 1) as f32).ln();
            let total: f32 = (0..PAIRS).map(weight).sum();
            for (rank, (_, change, sign)) in tried.iter().take(PAIRS).enumerate() {
                policy = moved(&policy, change, sign * weight(rank) / total);
            }
        }
        Ok(policy)
    }

    /// The furthest from `copy` toward `best` that the log covers with room to spare.
    async fn step_back(
        &self,
        copy: TrainedPolicy,
        best: &TrainedPolicy,
        random: &mut Random,
        budget: &Budget,
    ) -> Result<TrainedPolicy> {
        let sample = &self.sample;
        let logger = BehaviourPolicy::new(
            sample,
            &behaviour::fit_all(sample, behaviour::UPDATES, random, budget).await,
        );
        for share in STEPS_BACK {
            let mut policy = copy.clone();
            policy.params.iter_mut().zip(&best.params).for_each(|(own, best)| *own += share * (best - *own));
            let visits = self.models[0].visits((sample, &self.targets), &policy, budget).await?;
            if logger.coverage(sample, &policy, visits)?.untried <= MAX_UNTRIED / 2.0 {
                return Ok(policy);
            }
        }
        Ok(copy)
    }
}

/// Starts from a `copy` of the logger of some `episodes`, in random order. From under four, that is all there is.
pub fn search(
    mut copy: TrainedPolicy,
    dataset: &Dataset,
    episodes: &[Episode],
    seed: u64,
) -> Result<TrainedPolicy> {
    let (reward_size, random) = (dataset.reward_size(episodes), &mut Random::new(seed, "search"));
    if episodes.len() < 4 || reward_size == 0.0 {
        return Ok(copy);
    }
    let sample = Sample::new(&dataset.actions, dataset, episodes, time_limit(dataset, None), ROWS, seed);
    // It would be copied with every change.
    let origin = std::mem::take(&mut copy.origin);
    Budget::at_once(async |budget| {
        let search = Search::new(sample, reward_size, random, budget).await;
        let best = search.improve(&copy, random, budget).await?;
        Ok(TrainedPolicy { origin, ..search.step_back(copy, &best, random, budget).await? })
    })
}
