//! A log, read and indexed. It never changes, and copies share their columns.

use std::ops::Range;
use std::sync::{Arc, OnceLock};

use offbeat_policy::error::{Error, Place, Result};
use offbeat_policy::space::ActionSpace;
use offbeat_policy::stats::moments;

use super::Trend;
use super::blocks::Blocks;
use super::finding::{Finding, Severity};
use super::naming::Naming;
use super::row_source::RowSource;
use super::statistics::Statistics;
use super::store::{Bytes, Column, Sink, typed};

/// How an episode stops.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ending {
    /// A real ending: nothing could have followed.
    Terminated,
    /// Cut off by a time limit: the process would have gone on.
    Truncated,
    /// The log stops without a flag. It is treated as cut off.
    Incomplete,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Episode {
    /// Its first step. Steps are numbered episode after episode.
    pub start: usize,
    pub len: usize,
    pub ending: Ending,
    /// Whether the observation after its last step is known.
    pub has_final_obs: bool,
    /// A hash of its content; see `identity.rs`.
    pub identity: u64,
}

impl Episode {
    pub fn steps(&self) -> Range<usize> {
        self.start..self.start + self.len
    }

    pub fn last(&self) -> usize {
        self.start + self.len - 1
    }
}

/// Anything that is kept for each step is kept for at most this many, so that memory does not grow with the log.
pub const MANY_STEPS: usize = 1 << 20;

/// All of some shuffled episodes, or a sample of them if they have [`MANY_STEPS`].
pub fn few(episodes: &[Episode]) -> &[Episode] {
    let reaching = |steps: usize| {
        episodes
            .iter()
            .scan(0, |sum, episode| Some(std::mem::replace(sum, *sum + episode.len) + episode.len))
            .position(|sum| sum > steps)
    };
    reaching(MANY_STEPS).and(reaching(MANY_STEPS / 4)).map_or(episodes, |last| &episodes[..=last])
}

#[derive(Clone)]
pub struct Dataset {
    pub(crate) columns: Columns,
    /// The units that are learned from and judged: the logged episodes, or blocks of them.
    pub episodes: Arc<[Episode]>,
    pub blocks: Option<Blocks>,
    /// Those of the features, with the earlier observations of a history.
    pub obs_names: Arc<[String]>,
    /// Codes, each with the column of those that is 0 where it is forbidden.
    pub allowed: Vec<(i64, usize)>,
    pub trend: Option<Trend>,
    pub actions: ActionSpace,
    /// Whether the logged actions are in [-1, 1].
    pub normalized: bool,
    /// The time limit, where it was stated or the lengths show one.
    pub time_limit: Option<usize>,
    /// Whether every step has a believable action probability.
    pub has_probabilities: bool,
    /// Steps that the following step of their episode does not continue.
    pub chain_breaks: usize,
    /// Whether episodes differ in length and the log has no field that says why they stop.
    pub endings_unknown: bool,
    /// Whether any real ending was inferred from a lone `dones`.
    pub endings_guessed: bool,
    pub(crate) findings: Arc<[Finding]>,
    /// Worked out when first needed.
    pub(crate) statistics: Arc<OnceLock<Statistics>>,
}

impl Dataset {
    /// Everything that the data check found, the gravest first.
    pub fn findings(&self) -> &[Finding] {
        &self.findings
    }

    /// Adds what the caller found, such as a file that was named twice.
    pub fn add_findings(&mut self, more: impl IntoIterator<Item = Finding>) {
        let mut findings: Vec<_> = self.findings.iter().cloned().chain(more).collect();
        findings.sort_by_key(|finding| finding.severity);
        self.findings = findings.into();
    }

    /// Refuses a log that has a bad cell or another error, and lists them all.
    pub fn require_clean(&self) -> Result<()> {
        let mut errors = self.findings.iter().filter(|finding| finding.severity == Severity::Error);
        let Some(first) = errors.next() else { return Ok(()) };
        let lines: Vec<_> =
            [first.message.clone()].into_iter().chain(errors.map(Finding::to_string)).collect();
        Err(Error::Data(first.place.clone(), lines.join("\n")))
    }

    /// Its observations are whole windows of stored numbers.
    pub fn view(&self) -> View<'_> {
        let (view, columns) = (self.columns.view(), &self.columns);
        if columns.earlier == 0 {
            return view;
        }
        let (obs, starts) = (typed::<f32>(&columns.windows), typed(&columns.window_starts));
        let obs_width = view.obs_width * (columns.earlier + 1);
        View { obs, next_obs: &obs[view.obs_width..], obs_rows: starts, obs_width, ..view }
    }

    /// Whether an episode really ended before the time limit. An ending at the limit is none: nothing
    /// in the observation foretells it, and a model that took it for one would end episodes at random.
    pub fn ends_early(&self, episode: &Episode) -> bool {
        episode.ending == Ending::Terminated
            && (self.blocks.is_some() || Some(episode.len) != self.time_limit)
    }

    /// The spread of the rewards of some episodes, or their mean where that is more and an ending can
    /// stop them. It is 0 if all steps turned out alike, so that nothing shows what an action changes.
    pub fn reward_size(&self, episodes: &[Episode]) -> f64 {
        let (view, episodes) = (self.view(), few(episodes));
        // Measured from the first, so that equal rewards have no spread at all.
        let first = episodes.first().map_or(0.0, |episode| view.reward(episode.start));
        let (mean, deviation) =
            moments(|| episodes.iter().flat_map(Episode::steps).map(|step| view.reward(step) - first));
        let can_stop = episodes.iter().any(|episode| episode.len > 1)
            && episodes.iter().any(|episode| self.ends_early(episode));
        deviation.max(if can_stop { (first + mean).abs() } else { 0.0 })
    }

    /// One amount of a logged action in the user's units, before it is cut to the limits.
    #[inline]
    pub fn in_user_units(&self, amount: usize, logged: f64) -> f64 {
        let (low, high) = self.actions.limits();
        if self.normalized { stretch(logged, (low[amount], high[amount])) } else { logged }
    }

    /// The amounts of a logged action as they took effect: in the user's units and within the limits.
    #[inline]
    pub fn applied(&self, logged: &[f64]) -> impl Iterator<Item = f64> {
        let (low, high) = self.actions.limits();
        let amounts = self.actions.amounts_in(logged).enumerate();
        amounts.map(|(amount, logged)| self.in_user_units(amount, logged).clamp(low[amount], high[amount]))
    }
}

/// What a normalised action stands for between its limits. It is not clipped.
#[inline]
pub(crate) fn stretch(normalized: f64, (low, high): (f64, f64)) -> f64 {
    low + (normalized + 1.0) / 2.0 * (high - low)
}

/// The sealed columns, as [`super::Column`] describes them.
#[derive(Clone)]
pub(crate) struct Columns {
    pub obs: Bytes,
    pub next_obs: Bytes,
    pub actions: Bytes,
    pub rewards: Bytes,
    pub log_probs: Bytes,
    pub origins: Bytes,
    pub keys: Bytes,
    pub order: Bytes,
    pub windows: Bytes,
    pub window_starts: Bytes,
    /// The observations of a window before the present one.
    pub earlier: usize,
    pub obs_width: usize,
    pub action_width: usize,
    pub files: Arc<[String]>,
    pub naming: Arc<Naming>,
}

impl Columns {
    pub fn with_windows(&self, earlier: usize, sink: &mut dyn Sink) -> Result<Self> {
        Ok(Self {
            windows: sink.seal(Column::Windows)?,
            window_starts: sink.seal(Column::WindowStarts)?,
            earlier,
            ..self.clone()
        })
    }

    pub fn bytes(&self) -> usize {
        let all = [
            &self.obs,
            &self.next_obs,
            &self.actions,
            &self.rewards,
            &self.log_probs,
            &self.origins,
            &self.keys,
            &self.order,
            &self.windows,
            &self.window_starts,
        ];
        all.iter().map(|column| (***column).as_ref().len()).sum()
    }

    /// The log as it was read, without windows.
    pub fn view(&self) -> View<'_> {
        View {
            obs: typed(&self.obs),
            next_obs: typed(&self.next_obs),
            actions: typed(&self.actions),
            rewards: typed(&self.rewards),
            log_probs: typed(&self.log_probs),
            origins: typed(&self.origins),
            keys: typed(&self.keys),
            order: typed(&self.order),
            obs_rows: typed(&self.order),
            stride: self.obs_width,
            obs_width: self.obs_width,
            action_width: self.action_width,
            files: &self.files,
            naming: &self.naming,
        }
    }
}

/// Reads a dataset by step.
#[derive(Clone, Copy)]
pub struct View<'a> {
    obs: &'a [f32],
    next_obs: &'a [f32],
    actions: &'a [f64],
    rewards: &'a [f64],
    log_probs: &'a [f64],
    origins: &'a [[u32; 4]],
    keys: &'a [[u64; 2]],
    order: &'a [u32],
    /// The row at which each step's observation starts, and the numbers in a row.
    obs_rows: &'a [u32],
    stride: usize,
    pub obs_width: usize,
    pub action_width: usize,
    files: &'a [String],
    pub naming: &'a Naming,
}

impl<'a> View<'a> {
    #[inline]
    fn row(&self, step: usize) -> usize {
        self.order[step] as usize
    }

    pub fn steps(&self) -> Range<usize> {
        0..self.order.len()
    }

    #[inline]
    pub fn obs(&self, step: usize) -> &'a [f32] {
        &self.obs[self.obs_rows[step] as usize * self.stride..][..self.obs_width]
    }

    pub fn has_next_obs(&self) -> bool {
        !self.next_obs.is_empty()
    }

    /// The observation after a step. For an episode's last step, see [`Episode::has_final_obs`] first.
    #[inline]
    pub fn next_obs(&self, step: usize) -> &'a [f32] {
        if self.has_next_obs() {
            &self.next_obs[self.obs_rows[step] as usize * self.stride..][..self.obs_width]
        } else {
            self.obs(step + 1)
        }
    }

    /// The action as it was logged.
    #[inline]
    pub fn action(&self, step: usize) -> &'a [f64] {
        &self.actions[self.row(step) * self.action_width..][..self.action_width]
    }

    #[inline]
    pub fn reward(&self, step: usize) -> f64 {
        self.rewards[self.row(step)]
    }

    /// The log-probability of the action in its logged units, or NaN.
    pub fn log_prob(&self, step: usize) -> f64 {
        self.log_probs[self.row(step)]
    }

    /// The content and the identity of a table's single decision.
    pub fn key(&self, step: usize) -> Option<[u64; 2]> {
        self.keys.get(self.row(step)).copied()
    }

    /// The undiscounted return, leaving out bad cells.
    pub fn episode_return(&self, episode: &Episode) -> f64 {
        episode.steps().map(|step| self.reward(step)).filter(|reward| reward.is_finite()).sum()
    }

    fn batch(&self, step: usize) -> usize {
        self.origins.partition_point(|origin| origin[0] as usize <= self.row(step)) - 1
    }

    /// The number of the file that a step is in.
    pub fn file(&self, step: usize) -> u32 {
        self.origins[self.batch(step)][1]
    }

    /// Orders steps as they stand in the files.
    pub fn position(&self, step: usize) -> [u32; 3] {
        let [_, position @ ..] = self.origins[self.batch(step)];
        position
    }

    /// Where a field of a step stands in the files.
    pub fn place(&self, step: usize, field: &str) -> Place {
        let (row, batch) = (self.row(step), self.batch(step));
        let [first, file, unit, before] = self.origins[batch];
        let end = self.origins.get(batch + 1).map_or(self.rewards.len(), |next| next[0] as usize);
        let (file, first) = (&self.files[file as usize], first as usize);
        RowSource { unit, before }.place_of(file, row - first, end - first).at_field(self.naming.of(field))
    }

    /// What the log calls one number of an action.
    pub fn action_name(&self, index: usize) -> String {
        self.naming.labels.action_name("actions", index, self.action_width)
    }
}
