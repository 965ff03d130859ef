//! One model of the process: its next observation, its reward and its ending.

use offbeat_policy::Policy;
use offbeat_policy::error::Result;
use offbeat_policy::kernel::distribution::log_std;
use offbeat_policy::kernel::gather;
use offbeat_policy::random::Random;
use offbeat_policy::space::Head;
use offbeat_policy::stats::{mean, std_dev};
use offbeat_policy::task::Budget;
use serde::{Deserialize, Serialize};

use super::dynamics::{Dynamics, Rules};
use crate::fit::{Fitted, Inputs, Regression, Rows};
use crate::limits::LimitModel;
use crate::sample::{Next, Sample, Unit, with_flags};

const DYNAMICS_UPDATES: usize = 6000;
const REWARD_UPDATES: usize = 3000;
const ENDING_UPDATES: usize = 2000;
pub const UPDATES: usize = DYNAMICS_UPDATES + REWARD_UPDATES + ENDING_UPDATES;
/// Rollouts stop once each has less than this chance of still going.
const MIN_SURVIVAL: f64 = 1e-7;
/// The least and the most errors that noise is drawn from.
const SHOCKS: (usize, usize) = (30, 1000);
/// They come in runs of this many.
const RUN: usize = 10;
/// An error of more spreads comes from a spread that was too small, and must not be scaled up by another.
const MAX_SHOCK: f32 = 4.0;
/// A policy's visits are those of so many rollouts, of so many steps.
const VISITS: (usize, usize) = (32, 150);
/// Ages are grouped into this many bands, to predict endings from age alone.
const AGE_BANDS: usize = 8;

/// What the models predict, one row per step. It is the same for all of them.
pub struct Targets {
    pub(super) dynamics: Dynamics,
    moves: Vec<f32>,
    rewards: Vec<f32>,
    /// The rewards' mean and spread.
    reward_units: (f64, f64),
    endings: Vec<f32>,
}

impl Targets {
    pub fn new(sample: &Sample) -> Self {
        let (dynamics, moves) = Dynamics::of(sample);
        // Rewards are not pulled in like the other columns: rare large ones count in full.
        let (centre, spread) = (mean(&sample.rewards), std_dev(&sample.rewards));
        Self {
            dynamics,
            moves,
            rewards: sample
                .rewards
                .iter()
                .map(|reward| if spread > 0.0 { ((reward - centre) / spread) as f32 } else { 0.0 })
                .collect(),
            reward_units: (centre, spread),
            endings: sample.next.iter().map(|next| f32::from(*next == Next::Ended)).collect(),
        }
    }

    /// Those of the dynamics, the reward and the ending, each with whether there is anything to predict.
    fn regressions<'a>(&'a self, sample: &'a Sample) -> [(bool, Regression<'a>); 3] {
        let regression =
            |targets, head, updates| Regression { given: Inputs::Action, targets, head, updates };
        let given = sample.final_steps.as_deref().map_or(Inputs::Action, Inputs::ActionAndFlag);
        [
            (true, regression(&self.moves, Some(self.dynamics.head()), DYNAMICS_UPDATES)),
            (
                self.reward_units.1 > 0.0,
                Regression { given, ..regression(&self.rewards, None, REWARD_UPDATES) },
            ),
            (sample.has_endings(), regression(&self.endings, Some(Head::categorical(2)), ENDING_UPDATES)),
        ]
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Form {
    #[default]
    Network,
    /// Linear, with as much of the products of its inputs as the log bears out.
    Polynomial,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Forms {
    pub dynamics: Form,
    pub reward: Form,
}

/// What one actor's rollouts came to.
#[derive(Clone, Debug, Default)]
pub struct Played {
    pub mean_return: f64,
    /// The share of its steps that head out of the logged range.
    pub outside: f64,
    /// The part of that in which a single measurement does.
    pub singly_outside: f64,
    /// The share of the time beyond each limit.
    pub breaches: Vec<f64>,
    /// The mean return from the starts in each segment, or NaN if it has none.
    pub segments: Vec<f64>,
}

/// A rollout from a unit's first observation.
#[derive(Clone, Copy)]
pub struct Start<'a> {
    pub unit: &'a Unit,
    pub steps: usize,
}

/// A network is absent when the log leaves it nothing to predict.
#[derive(Clone, Serialize, Deserialize)]
pub struct ProcessModel {
    #[serde(alias = "motion")]
    pub(super) dynamics: Option<Fitted>,
    reward: Option<Fitted>,
    ending: Option<Fitted>,
    /// Its errors on runs of steps that it did not learn from, in its own spreads. Sensors of one thing err together,
    /// and a model that is wrong stays wrong for a while.
    #[serde(default)]
    shocks: Vec<f32>,
    #[serde(default)]
    limits: Option<LimitModel>,
}

impl ProcessModel {
    pub async fn fit(
        log @ (sample, targets): (&Sample, &Targets),
        rows: &Rows,
        forms: Forms,
        random: &mut Random,
        budget: &Budget,
    ) -> Self {
        let mut model = Self {
            dynamics: None,
            reward: None,
            ending: None,
            shocks: Vec::new(),
            limits: LimitModel::fit(sample, rows),
        };
        let (known, forms) = (rows.known(sample), [forms.dynamics, forms.reward, Form::Network]);
        let parts = [(&mut model.dynamics, &known), (&mut model.reward, rows), (&mut model.ending, rows)];
        for (((part, rows), (needed, regression)), form) in
            parts.into_iter().zip(targets.regressions(sample)).zip(forms)
        {
            match (needed && !rows.learn.is_empty(), form) {
                (true, Form::Network) => *part = Some(regression.fit(sample, rows, random, budget).await),
                (true, Form::Polynomial) => *part = Some(regression.fit_polynomial(sample, &rows.learn)),
                (false, _) => budget.spend(regression.updates).await,
            }
        }
        model.with_shocks(log, rows)
    }

    pub fn forms(&self) -> Forms {
        let [dynamics, reward] = [&self.dynamics, &self.reward].map(|part| match part {
            Some(fitted) if fitted.is_polynomial() => Form::Polynomial,
            _ => Form::Network,
        });
        Forms { dynamics, reward }
    }

    /// This one; the same with normal noise in episodes, or with a polynomial for its dynamics; and each with one for its reward.
    pub(super) fn variants(self, (sample, targets): (&Sample, &Targets), rows: &Rows) -> Vec<Self> {
        let ([(_, dynamics), (_, reward), _], mut all) = (targets.regressions(sample), vec![self.clone()]);
        if self.dynamics.is_some() && matches!(targets.dynamics, Dynamics::Gaussian { .. }) {
            all.extend(sample.pace.is_none().then(|| Self { shocks: Vec::new(), ..self.clone() }));
            let dynamics = Some(dynamics.fit_polynomial(sample, &rows.known(sample).learn));
            all.push(Self { dynamics, ..self }.with_shocks((sample, targets), rows));
        }
        if all[0].reward.is_some() {
            let reward = Some(reward.fit_polynomial(sample, &rows.learn));
            all.extend(all.clone().into_iter().map(|own| Self { reward: reward.clone(), ..own }));
        }
        all
    }

    /// That of a rollout's `step`, of `width` numbers. `run` is where the rollout is among the errors.
    pub(super) fn shock(
        &self,
        width: usize,
        step: usize,
        run: &mut usize,
        noise: &mut Random,
    ) -> Option<&[f32]> {
        (!self.shocks.is_empty()).then(|| {
            if step.is_multiple_of(RUN) {
                *run = RUN * noise.below(self.shocks.len() / width / RUN);
            }
            &self.shocks[(*run + step % RUN) * width..]
        })
    }

    fn with_shocks(self, log: (&Sample, &Targets), rows: &Rows) -> Self {
        let dynamics = self.dynamics.as_ref().filter(|_| log.1.dynamics.head().choices == 0);
        let shocks = dynamics.map(|own| shocks(log, own, &rows.known(log.0).check));
        Self { shocks: shocks.unwrap_or_default(), ..self }
    }

    /// In a continuing process: where a policy takes it, as observations and the numbers of its actions there.
    pub async fn visits(
        &self,
        log: (&Sample, &Targets),
        policy: &dyn Policy,
        budget: &Budget,
    ) -> Result<Option<(Vec<f32>, Vec<f64>)>> {
        let Some(_) = log.0.pace else { return Ok(None) };
        let (mut all, units) = ((Vec::new(), Vec::new()), log.0.units.iter().take(VISITS.0));
        let act = |obs: &[f32], previous: &[f64], _: &mut Random| {
            let numbers = log.0.policy_numbers(policy, (obs, previous), None)?;
            all.0.extend(obs);
            all.1.extend(&numbers);
            Ok(numbers)
        };
        self.play(
            log,
            units.map(|unit| Start { unit, steps: VISITS.1 }).collect(),
            Rules::WithoutEndings,
            0,
            budget,
            act,
        )
        .await?;
        Ok(Some(all))
    }

    /// `actor` takes observations and the numbers of the previous actions, and gives those of the next.
    /// If rollouts may end, rewards are weighted by the chance of still going.
    pub async fn play(
        &self,
        (sample, targets): (&Sample, &Targets),
        mut starts: Vec<Start<'_>>,
        rules: Rules,
        seed: u64,
        budget: &Budget,
        mut actor: impl FnMut(&[f32], &[f64], &mut Random) -> Result<Vec<f64>>,
    ) -> Result<Played> {
        let (dynamics, width) = (&targets.dynamics, sample.obs_width());
        // Separate streams give every actor the same process noise.
        let (mut noise, mut choices) = (Random::new(seed, "process"), Random::new(seed, "actor"));
        starts.sort_by_key(|start| std::cmp::Reverse(start.steps));
        let first_rows: Vec<_> = starts.iter().map(|start| start.unit.rows.start as u32).collect();
        let (mut obs, mut alive) = (gather(&sample.obs, width, &first_rows), vec![1.0; starts.len()]);
        let (mut returns, mut outside, mut singly, mut lived) = (vec![0.0; starts.len()], 0.0, 0.0, 0.0);
        let (mut numbers, mut breaches) =
            (sample.previous_of(&first_rows), vec![0.0; sample.limits.names.len()]);
        let (moved, mut runs) = (dynamics.head().amounts, vec![0; starts.len()]);
        for step in 0.. {
            alive.truncate(starts.partition_point(|start| start.steps > step));
            if !alive.iter().any(|alive| *alive > MIN_SURVIVAL) {
                break;
            }
            obs.truncate(alive.len() * width);
            numbers.truncate(alive.len() * sample.interface.actions.columns().count());
            numbers = actor(&obs, &numbers, &mut choices)?;
            let inputs = sample.inputs(&obs, &sample.targets(&numbers));
            self.limits
                .iter()
                .for_each(|model| model.add_breaches(&sample.limits, &inputs, &alive, &mut breaches));
            let finals =
                starts[..alive.len()].iter().map(|start| start.unit.is_whole && start.steps == step + 1);
            let rewards = self.rewards((sample, targets), &inputs, finals);
            returns
                .iter_mut()
                .zip(rewards)
                .zip(&alive)
                .for_each(|((sum, reward), alive)| *sum += reward * alive);
            lived += alive.iter().sum::<f64>();
            if let Some(ending) = self.ending.as_ref().filter(|_| rules != Rules::WithoutEndings) {
                alive
                    .iter_mut()
                    .zip(ending_chances(ending, &inputs))
                    .for_each(|(alive, chance)| *alive *= 1.0 - chance);
            }
            if let Some(network) = &self.dynamics {
                let outputs = network.predict(&inputs);
                let rows = inputs
                    .chunks_exact(sample.input_width())
                    .zip(outputs.chunks_exact(dynamics.head().outputs()));
                let each = obs.chunks_exact_mut(width).zip(rows).zip(&alive).zip(&mut runs);
                for (((obs, row), alive), run) in each {
                    let shock = self.shock(moved, step, run, &mut noise);
                    let (alone, together) = dynamics.advance((sample, rules, shock), obs, row, &mut noise);
                    outside += alive * f64::from(alone || together);
                    singly += alive * f64::from(alone);
                }
            }
            budget.spend(1 + alive.len() / 256).await;
        }
        breaches.iter_mut().for_each(|sum| *sum /= lived);
        let segments = sample.by_segment(starts.iter().map(|start| start.unit).zip(returns.iter().copied()));
        Ok(Played {
            mean_return: mean(&returns),
            outside: outside / lived,
            singly_outside: singly / lived,
            breaches,
            segments,
        })
    }

    pub(super) fn rewards(
        &self,
        (sample, targets): (&Sample, &Targets),
        inputs: &[f32],
        finals: impl ExactSizeIterator<Item = bool>,
    ) -> Vec<f64> {
        let ((centre, spread), (low, high)) = (targets.reward_units, sample.reward_range);
        let outputs = match (&self.reward, &sample.final_steps) {
            (None, _) => vec![0.0; finals.len()],
            (Some(reward), None) => reward.predict(inputs),
            (Some(reward), Some(_)) => reward.predict(&with_flags(inputs, sample.input_width(), finals)),
        };
        outputs.into_iter().map(|value| (centre + spread * f64::from(value)).clamp(low, high)).collect()
    }

    /// The share of the log loss of predicting endings from age alone that this model saves, on
    /// episodes that it did not learn from. `None` if no episode ends.
    pub fn ending_skill(&self, sample: &Sample, rows: &Rows) -> Option<f64> {
        let ending = self.ending.as_ref()?;
        let ages: Vec<_> = sample.units.iter().flat_map(|unit| 0..unit.rows.len()).collect();
        let ended = |row: u32| sample.next[row as usize] == Next::Ended;
        // Each band holds as many endings as the others.
        let mut ending_ages: Vec<_> =
            (0..sample.rows()).filter(|&row| ended(row as u32)).map(|row| ages[row]).collect();
        ending_ages.sort_unstable();
        let band = |row: u32| {
            (ending_ages.partition_point(|age| *age <= ages[row as usize]) * AGE_BANDS)
                .div_ceil(ending_ages.len())
        };
        let mut counts = [(0.5, 1.0); AGE_BANDS + 1];
        for &row in &rows.learn {
            let (endings, steps) = &mut counts[band(row)];
            (*endings, *steps) = (*endings + f64::from(ended(row)), *steps + 1.0);
        }
        let loss =
            |(&row, chance): (&u32, f64)| -if ended(row) { chance } else { 1.0 - chance }.max(1e-6).ln();
        let by_age: f64 =
            rows.check.iter().map(|row| (row, counts[band(*row)].0 / counts[band(*row)].1)).map(loss).sum();
        let by_model: f64 =
            rows.check.iter().zip(ending_chances(ending, &sample.logged_inputs(&rows.check))).map(loss).sum();
        Some(if by_age > 0.0 { 1.0 - by_model / by_age } else { 0.0 })
    }
}

/// Each column has the mean 0. There are none from too few `rows`.
fn shocks((sample, targets): (&Sample, &Targets), dynamics: &Fitted, rows: &[u32]) -> Vec<f32> {
    let runs = rows.chunks_exact(RUN).step_by(rows.len() / SHOCKS.1 + 1);
    let rows: Vec<_> = runs.flatten().copied().filter(|_| rows.len() >= SHOCKS.0).collect();
    let width = targets.dynamics.head().amounts;
    let (outputs, moves) =
        (dynamics.predict(&sample.logged_inputs(&rows)), gather(&targets.moves, width, &rows));
    let error = |(cell, moved): (usize, &f32)| {
        let own = &outputs[cell / width * 2 * width + cell % width..];
        ((moved - own[0]) / log_std(own[width]).exp()).clamp(-MAX_SHOCK, MAX_SHOCK)
    };
    let mut errors: Vec<_> = moves.iter().enumerate().map(error).collect();
    for column in 0..width {
        let centre = errors.iter().skip(column).step_by(width).sum::<f32>() / rows.len() as f32;
        errors.iter_mut().skip(column).step_by(width).for_each(|error| *error -= centre);
    }
    errors
}

fn ending_chances(ending: &Fitted, inputs: &[f32]) -> Vec<f64> {
    ending
        .predict(inputs)
        .as_chunks()
        .0
        .iter()
        .map(|[goes_on, ends]| 1.0 / (1.0 + f64::from(goes_on - ends).exp()))
        .collect()
}
