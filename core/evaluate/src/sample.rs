//! The episodes that a policy is judged on, copied into scaled, dense rows.

use std::ops::Range;
use std::sync::{Arc, OnceLock};

use offbeat_data::{Dataset, Ending, Episode, MIN_TEST_EPISODES, Pace};
use offbeat_policy::error::{Error, Result};
use offbeat_policy::kernel::fit::Accelerator;
use offbeat_policy::kernel::{append, gather};
use offbeat_policy::random::Random;
use offbeat_policy::space::{ActionSpace, Head};
use offbeat_policy::stats::{mean, range, std_dev};
use offbeat_policy::text::actions;
use offbeat_policy::{Interface, Policy};

use super::horizon::horizons;
use super::limit_data::LimitData;
use super::memory::{LEAD_IN, Memory};

/// On a large log, episodes are taken until they hold this many steps, or this many numbers.
pub const MAX_ROWS: usize = 200_000;
pub const MAX_CELLS: usize = 20_000_000;

/// What followed a step.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Next {
    /// The observation in [`Sample::next_obs`].
    Known,
    /// A real ending.
    Ended,
    /// The log does not say.
    Unknown,
}

/// One episode: an independent unit of evidence.
#[derive(Clone, Debug)]
pub struct Unit {
    pub rows: Range<usize>,
    /// The place of its first step in its log.
    pub start: usize,
    pub horizon: usize,
    pub logged_return: f64,
    /// False if the log merely stops during it, so that its last step is no final step.
    pub is_whole: bool,
    /// In a continuing process: the steps just before it, as [`Sample::inputs`] has them without a memory.
    pub lead_in: Vec<f32>,
    /// That of its first step. A block has none unless most of its steps are in it.
    pub segment: Option<usize>,
}

/// A device that does the fits in place of the CPU's kernels.
pub struct Gpu {
    pub device: Arc<dyn Accelerator>,
    /// Once there is one, no fit may be used.
    pub failure: OnceLock<String>,
}

pub struct Sample {
    /// Fitted to these episodes. Its choices are those of the log and of the policies together.
    pub interface: Interface,
    pub head: Head,
    pub units: Vec<Unit>,
    /// So many of the first units are judged. The others are auxiliary: they only help to fit the models.
    pub judged: usize,
    pub memory: Memory,
    /// Each row holds the memory, and then the columns of `interface`.
    pub obs: Vec<f32>,
    pub next_obs: Vec<f32>,
    pub next: Vec<Next>,
    /// The logged actions, as targets of `head`.
    pub actions: Vec<f32>,
    /// The logged actions in the user's units, not clipped.
    pub raw_actions: Vec<f64>,
    /// Their log-probabilities in those units, if the log has them.
    pub log_probs: Option<Vec<f64>>,
    pub rewards: Vec<f64>,
    /// Which steps are final ones, if those are rewarded unlike the rest, as a batch is paid its yield.
    pub final_steps: Option<Vec<bool>>,
    /// Whether real endings were inferred from a lone `dones`.
    pub endings_guessed: bool,
    /// Per episode of the whole log, the reward that lies beyond the range of these episodes' rewards.
    pub unseen_reward: f64,
    /// Whether the episodes are blocks of an unbroken log.
    pub are_blocks: bool,
    /// Present if they are of a table of a continuing process.
    pub pace: Option<Pace>,
    /// The numbers of the action before each step's, or NaN at an episode's start.
    pub previous: Vec<f64>,
    pub limits: LimitData,
    pub segments: Vec<String>,
    pub reward_range: (f64, f64),
    /// The range of each of a step's features over the whole log, in standard units, if it has taken those.
    pub seen: Vec<(f64, f64)>,
    /// How many of a step's features the policies take.
    pub own: usize,
    pub gpu: Option<Gpu>,
}

impl Sample {
    /// `episodes` must be in random order, since only the first ones are taken, until they hold `rows` steps.
    pub fn new(
        space: &ActionSpace,
        dataset: &Dataset,
        episodes: &[Episode],
        time_limit: usize,
        rows: usize,
        seed: u64,
    ) -> Self {
        let (view, episodes) = (dataset.view(), first_of(dataset, episodes, rows));
        let mut interface = dataset.judging_interface(&steps_of(episodes));
        interface.actions.include(space);
        let mut sample = Self {
            head: interface.actions.head(),
            interface,
            units: Vec::new(),
            judged: episodes.len(),
            memory: Memory::default(),
            obs: Vec::new(),
            next_obs: Vec::new(),
            next: Vec::new(),
            actions: Vec::new(),
            raw_actions: Vec::new(),
            log_probs: Some(Vec::new()),
            rewards: Vec::new(),
            final_steps: None,
            endings_guessed: dataset.endings_guessed,
            unseen_reward: 0.0,
            gpu: None,
            are_blocks: dataset.blocks.is_some(),
            pace: dataset.continuing_pace(),
            previous: Vec::new(),
            limits: LimitData::new(dataset, &[]),
            segments: dataset.features().segments.as_ref().map_or(Vec::new(), |own| own.labels.clone()),
            own: dataset.features().own,
            reward_range: (0.0, 0.0),
            seen: Vec::new(),
        };
        sample.extend(dataset, episodes, (time_limit, rows), seed);
        let (low, high) = sample.reward_range;
        let beyond =
            view.steps().map(|step| view.reward(step)).map(|reward| (reward - reward.clamp(low, high)).abs());
        sample.unseen_reward = beyond.sum::<f64>() / dataset.episodes.len() as f64;
        sample
    }

    /// Widens the ranges that rollouts keep to, from those of these episodes to those of their whole log.
    pub fn take_ranges(&mut self, dataset: &Dataset) {
        let view = dataset.view();
        let all: Vec<_> =
            view.steps().step_by(view.steps().len() / MAX_ROWS + 1).map(|step| step as u32).collect();
        let (whole, own) = (dataset.judging_interface(&all), &self.interface);
        let scaled = |at: usize, value: f64| f64::from(own.obs_scaler.scale(at, value));
        self.seen =
            own.present().map(|at| (scaled(at, whole.obs_low[at]), scaled(at, whole.obs_high[at]))).collect();
        self.reward_range =
            range(view.steps().map(|step| view.reward(step)).chain(self.rewards.iter().copied()));
    }

    /// Takes in further `episodes` as [`Sample::new`] does, of a log with the same columns.
    pub fn extend(
        &mut self,
        dataset: &Dataset,
        episodes: &[Episode],
        (time_limit, rows): (usize, usize),
        seed: u64,
    ) {
        let (view, episodes) = (dataset.view(), first_of(dataset, episodes, rows));
        let steps = steps_of(episodes);
        let log_probs = steps.iter().map(|&step| view.log_prob(step as usize) - log_stretch(dataset));
        self.log_probs.take_if(|_| !dataset.has_probabilities);
        if let Some(all) = &mut self.log_probs {
            all.extend(log_probs);
        }
        self.limits.extend(dataset, &steps);
        let lengths: Vec<_> =
            episodes.iter().map(|episode| (episode.len, dataset.ends_early(episode))).collect();
        let horizons = horizons(&lengths, time_limit, &mut Random::new(seed, "horizons"));
        for (episode, horizon) in episodes.iter().zip(horizons) {
            let last = match episode.has_final_obs {
                _ if dataset.ends_early(episode) || time_limit == 1 => Next::Ended,
                true => Next::Known,
                false => Next::Unknown,
            };
            let lead_in = self
                .pace
                .map(|_| self.inputs_at(dataset, episode.start.saturating_sub(LEAD_IN)..episode.start));
            self.units.push(Unit {
                lead_in: lead_in.unwrap_or_default(),
                segment: segment_of(dataset, episode),
                rows: self.rows()..self.rows() + episode.len,
                start: episode.start,
                horizon,
                logged_return: view.episode_return(episode),
                is_whole: episode.ending != Ending::Incomplete || episode.len == time_limit,
            });
            for step in episode.steps() {
                self.push(dataset, step, if step == episode.last() { last } else { Next::Known });
                let is_known = step > episode.start || (self.are_blocks && step > 0);
                self.previous.extend(
                    dataset
                        .action_numbers(step.saturating_sub(1))
                        .map(|number| if is_known { number } else { f64::NAN }),
                );
            }
        }
        self.reward_range = range(self.rewards.iter().copied());
        self.final_steps = self.find_final_steps().filter(|_| self.pace.is_none());
    }

    /// The mean of the values of each segment's units, or NaN if it has none.
    pub fn by_segment<'a>(&self, values: impl Iterator<Item = (&'a Unit, f64)>) -> Vec<f64> {
        let mut sums = vec![(0.0, 0.0); self.segments.len()];
        for (unit, value) in values {
            unit.segment
                .and_then(|own| sums.get_mut(own))
                .into_iter()
                .for_each(|own| *own = (own.0 + value, own.1 + 1.0));
        }
        sums.into_iter().map(|(sum, count)| sum / count).collect()
    }

    pub fn judged_units(&self) -> &[Unit] {
        &self.units[..self.judged]
    }

    /// Final steps are special if the reward changes into them far more than into the step before,
    /// or always the same way.
    fn find_final_steps(&self) -> Option<Vec<bool>> {
        let reaches_horizon = |unit: &&Unit| unit.is_whole && self.next[unit.rows.end - 1] != Next::Ended;
        let changes = |back: usize| -> Vec<_> {
            let units = self.units.iter().filter(reaches_horizon).filter(|unit| unit.rows.len() > back);
            units
                .map(|unit| self.rewards[unit.rows.end - back] - self.rewards[unit.rows.end - back - 1])
                .collect()
        };
        let (last, earlier) = (changes(1), (2..=6).flat_map(changes).collect::<Vec<_>>());
        let size = |changes: &[f64]| mean(&changes.iter().map(|change| change * change).collect::<Vec<_>>());
        let shifts = (mean(&last) - mean(&earlier)).abs()
            > 5.0 * std_dev(&last).max(std_dev(&earlier)) / (last.len() as f64).sqrt();
        (shifts || (!earlier.is_empty() && size(&last) > 6.0 * size(&earlier))).then(|| {
            let mut flags = vec![false; self.rows()];
            self.units.iter().filter(reaches_horizon).for_each(|unit| flags[unit.rows.end - 1] = true);
            flags
        })
    }

    fn inputs_at(&self, dataset: &Dataset, steps: Range<usize>) -> Vec<f32> {
        let (view, mut obs, mut actions) = (dataset.view(), Vec::new(), Vec::new());
        for step in steps {
            dataset.extend_features(view.obs(step), &mut obs);
            dataset.extend_target(&self.interface, view.action(step), &mut actions);
        }
        self.interface.obs_scaler.scale_rows(&mut obs);
        self.inputs(&obs, &actions)
    }

    fn push(&mut self, dataset: &Dataset, step: usize, next: Next) {
        let view = dataset.view();
        let after = if next == Next::Known { view.next_obs(step) } else { view.obs(step) };
        for (stored, scaled) in [(view.obs(step), &mut self.obs), (after, &mut self.next_obs)] {
            let start = scaled.len();
            dataset.extend_features(stored, scaled);
            self.interface.obs_scaler.scale_rows(&mut scaled[start..]);
        }
        self.next.push(next);
        dataset.extend_target(&self.interface, view.action(step), &mut self.actions);
        self.raw_actions.extend(dataset.action_numbers(step));
        self.rewards.push(view.reward(step));
    }

    pub fn rows(&self) -> usize {
        self.rewards.len()
    }

    pub fn obs_width(&self) -> usize {
        self.memory.width() + self.interface.obs_names.len()
    }

    pub fn longest_horizon(&self) -> usize {
        self.units.iter().map(|unit| unit.horizon).max().unwrap_or(0)
    }

    /// Whether the policy's actions can change how long an episode lasts.
    pub fn has_endings(&self) -> bool {
        self.longest_horizon() > 1 && self.next.contains(&Next::Ended)
    }

    /// The rows of the units `indices`.
    pub fn rows_of(&self, indices: impl IntoIterator<Item = usize>) -> Vec<u32> {
        indices.into_iter().flat_map(|unit| self.units[unit].rows.clone()).map(|row| row as u32).collect()
    }

    /// Observations as a logger can have known them.
    pub fn without_averages(&self, obs: &[f32]) -> Vec<f32> {
        let mut rows = Vec::with_capacity(obs.len());
        obs.chunks_exact(self.obs_width()).for_each(|row| append(&mut rows, &row[self.memory.averages()..]));
        rows
    }

    /// Scaled observations in the user's units, without the memory.
    pub fn unscaled(&self, obs: &[f32]) -> Vec<f64> {
        let (scaler, mut raw) = (&self.interface.obs_scaler, Vec::with_capacity(obs.len()));
        for row in obs.chunks_exact(self.obs_width()) {
            raw.extend(
                row[self.memory.width()..]
                    .iter()
                    .enumerate()
                    .map(|(column, &value)| scaler.unscale(column, value)),
            );
        }
        raw
    }

    /// Scaled observations as a policy's rows. It is not given the covariates.
    pub fn policy_rows(&self, policy: &dyn Policy, obs: &[f32]) -> Vec<f64> {
        let (raw, all, own) = (self.unscaled(obs), self.interface.present().len(), policy.step_names().len());
        if own == all { raw } else { raw.chunks_exact(all).flat_map(|step| &step[..own]).copied().collect() }
    }

    /// The numbers of the actions that a policy takes at scaled observations, each after a `previous` one if there are
    /// any, or with `random` of those that it draws.
    pub fn policy_numbers(
        &self,
        policy: &dyn Policy,
        (obs, previous): (&[f32], &[f64]),
        random: Option<&mut Random>,
    ) -> Result<Vec<f64>> {
        let (rows, space) = (self.policy_rows(policy, obs), &self.interface.actions);
        let numbers = random
            .map_or_else(|| policy.actions_after(&rows, previous), |random| policy.sample(&rows, random))?;
        let width = space.columns().count();
        let fits = numbers.len() == obs.len() / self.obs_width() * width
            && numbers.chunks_exact(width).all(|action| space.choice_in(action).is_some());
        if fits {
            return Ok(numbers);
        }
        Err(Error::Failed(format!(
            "the policy must give one action for each row, among {}.",
            actions(policy.action_space())
        )))
    }

    /// The same as targets of `head`, after no action.
    pub fn policy_actions(
        &self,
        policy: &dyn Policy,
        obs: &[f32],
        random: Option<&mut Random>,
    ) -> Result<Vec<f32>> {
        self.policy_numbers(policy, (obs, &[]), random).map(|numbers| self.targets(&numbers))
    }

    /// Those that it takes at the logged steps.
    pub fn policy_at_steps(&self, policy: &dyn Policy) -> Result<Vec<f64>> {
        self.policy_numbers(policy, (&self.obs, &self.previous), None)
    }

    /// The numbers of the actions before some steps.
    pub fn previous_of(&self, rows: &[u32]) -> Vec<f64> {
        let width = self.interface.actions.columns().count();
        rows.iter().flat_map(|row| &self.previous[*row as usize * width..][..width]).copied().collect()
    }

    /// The numbers of actions as targets of `head`.
    pub fn targets(&self, numbers: &[f64]) -> Vec<f32> {
        let (Interface { actions, action_scaler, .. }, mut targets) = (&self.interface, Vec::new());
        for action in numbers.chunks_exact(actions.columns().count()) {
            targets.extend(
                actions.choice_in(action).filter(|_| self.head.choices > 0).map(|choice| choice as f32),
            );
            targets.extend(
                actions
                    .amounts_in(action)
                    .enumerate()
                    .map(|(index, amount)| action_scaler.scale(index, amount)),
            );
        }
        targets
    }

    /// The least and the greatest mean return that rewards in the logged range allow.
    pub fn possible_returns(&self) -> (f64, f64) {
        let (low, high) = self.reward_range;
        let horizon =
            self.units.iter().map(|unit| unit.horizon).sum::<usize>() as f64 / self.units.len() as f64;
        let shortest = if self.has_endings() { 1.0 } else { horizon };
        ((low * horizon).min(low * shortest), (high * horizon).max(high * shortest))
    }

    /// The width of [`Sample::inputs`].
    pub fn input_width(&self) -> usize {
        self.obs_width() + self.head.inputs()
    }

    /// Observations and actions side by side, with a choice as one column per code.
    pub fn inputs(&self, obs: &[f32], actions: &[f32]) -> Vec<f32> {
        self.head.beside(obs, self.obs_width(), actions)
    }

    /// [`Sample::inputs`] of the logged steps `rows`.
    pub fn logged_inputs(&self, rows: &[u32]) -> Vec<f32> {
        self.inputs(
            &gather(&self.obs, self.obs_width(), rows),
            &gather(&self.actions, self.head.targets(), rows),
        )
    }
}

/// As many as hold `rows` steps.
fn first_of<'a>(dataset: &Dataset, episodes: &'a [Episode], rows: usize) -> &'a [Episode] {
    let cap = rows.min(MAX_CELLS / dataset.obs_names.len());
    let before = episodes.iter().scan(0, |rows, episode| Some(std::mem::replace(rows, *rows + episode.len)));
    let taken = before.take_while(|rows| *rows < cap).count().max(MIN_TEST_EPISODES);
    &episodes[..taken.min(episodes.len())]
}

fn segment_of(dataset: &Dataset, episode: &Episode) -> Option<usize> {
    let place = dataset.features().segments.as_ref()?.place;
    let first = dataset.stored(episode.start, place);
    let alike = episode.steps().filter(|step| dataset.stored(*step, place) == first).count();
    (dataset.blocks.is_none() || 3 * alike >= 2 * episode.len).then_some(first as usize)
}

fn steps_of(episodes: &[Episode]) -> Vec<u32> {
    episodes.iter().flat_map(Episode::steps).map(|step| step as u32).collect()
}

/// The logarithm of the factor by which the user's units stretch the logged ones.
fn log_stretch(dataset: &Dataset) -> f64 {
    let (low, high) = dataset.actions.limits();
    low.iter().zip(high).filter(|_| dataset.normalized).map(|(low, high)| ((high - low) / 2.0).ln()).sum()
}

/// A matrix that is `width` wide, with one more column. A set flag stands out as a rare scaled value would.
pub fn with_flags(values: &[f32], width: usize, flags: impl Iterator<Item = bool>) -> Vec<f32> {
    values
        .chunks_exact(width)
        .zip(flags)
        .flat_map(|(row, flag)| row.iter().copied().chain([4.0 * f32::from(flag)]))
        .collect()
}
