//! A log, read and indexed. It never changes, and copies share their columns.

use std::sync::{Arc, OnceLock};

use offbeat_policy::error::{Error, Result};
use offbeat_policy::kernel::append;
use offbeat_policy::space::ActionSpace;
use offbeat_policy::stats::moments;

use super::Trend;
use super::blocks::Blocks;
use super::episode::{Ending, Episode, few};
use super::features::{Features, LIMIT_VALUES};
use super::finding::{Finding, Severity};
use super::recipe::{Pace, Recipe, Span};
use super::statistics::Statistics;
use super::view::{Columns, View};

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
    /// What the reward counts, and what a gain is added up over.
    pub(crate) wording: (Option<String>, Option<Span>),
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
        self.columns.windows()
    }

    /// Whether each step is a decision of its own, after which nothing follows.
    pub fn has_single_decisions(&self) -> bool {
        let (view, ends) = (self.view(), |episode: &Episode| episode.ending == Ending::Terminated);
        self.episodes.len() == view.steps().len()
            && self.blocks.is_none()
            && self.columns.earlier == 0
            && (!view.has_next_obs() || self.time_limit == Some(1) || self.episodes.iter().all(ends))
    }

    /// Whether an episode really ended before the time limit. An ending at the limit is none: nothing
    /// in the observation predicts it, and a model that took it for one would end episodes at random.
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
        let (mean, std_dev) =
            moments(|| episodes.iter().flat_map(Episode::steps).map(|step| view.reward(step) - first));
        let can_stop = episodes.iter().any(|episode| episode.len > 1)
            && episodes.iter().any(|episode| self.ends_early(episode));
        std_dev.max(if can_stop { (first + mean).abs() } else { 0.0 })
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

impl Dataset {
    pub fn features(&self) -> &Features {
        &self.columns.naming.features
    }

    /// Present for a table of a continuing process, whose episodes are blocks of one length.
    pub fn continuing_pace(&self) -> Option<Pace> {
        self.columns.naming.recipe.as_ref()?.pace.filter(|pace| pace.is_continuing && self.blocks.is_some())
    }

    /// Present for a table.
    pub fn table_recipe(&self) -> Option<&Recipe> {
        self.columns.naming.recipe.as_ref()
    }

    /// The episodes as they were logged, also where they are cut into blocks.
    pub fn logged(&self) -> &[Episode] {
        self.blocks.as_ref().map_or(&self.episodes, |blocks| &blocks.logged)
    }

    /// One of the numbers that are stored for a step beside its features.
    pub fn stored(&self, step: usize, place: usize) -> f32 {
        self.columns.view().obs(step)[place]
    }

    /// How many observations a step's features hold.
    pub fn history(&self) -> usize {
        self.columns.earlier + 1
    }

    /// The features that a policy takes at some steps, row after row.
    pub fn policy_rows(&self, steps: &[usize]) -> Vec<f64> {
        let (view, features) = (self.view(), self.features());
        let stored = steps.iter().flat_map(|step| view.obs(*step).chunks_exact(self.columns.obs_width));
        stored
            .flat_map(|own| features.sources[..features.own].iter().map(|source| f64::from(source.of(own))))
            .collect()
    }

    /// The numbers of a logged action, in the user's units.
    pub fn action_numbers(&self, step: usize) -> impl Iterator<Item = f64> {
        let mut amounts = 0..;
        self.actions.columns().zip(self.view().action(step)).map(move |(is_code, &value)| {
            if is_code { value } else { self.in_user_units(amounts.next().unwrap_or_default(), value) }
        })
    }

    /// The rows for which a decision stands.
    pub fn hold(&self) -> usize {
        self.columns.naming.recipe.as_ref().and_then(|recipe| recipe.pace).map_or(1, |pace| pace.rows)
    }

    /// A step's rows, and for each limit the share of them that break it, and by how much some of them do.
    pub fn breaches(&self, step: usize) -> (f32, &[[f32; 1 + LIMIT_VALUES]]) {
        let stored = self.view().obs(step);
        let own = stored[stored.len() - self.features().limits_width()..].split_first();
        own.map_or((1.0, &[]), |(rows, limits)| (*rows, limits.as_chunks().0))
    }

    /// Appends the features of a stored observation, which is a whole window.
    #[inline]
    pub fn extend_features(&self, stored: &[f32], values: &mut Vec<f32>) {
        let (features, width) = (self.features(), self.columns.obs_width);
        if features.is_plain {
            return append(values, stored);
        }
        for step in stored.chunks_exact(width) {
            values.extend(features.sources[..features.used()].iter().map(|source| source.of(step)));
        }
    }

    /// One of them.
    #[inline]
    pub fn feature(&self, stored: &[f32], index: usize) -> f32 {
        let (features, width) = (self.features(), self.columns.obs_width);
        features.sources[index % features.used()].of(&stored[index / features.used() * width..])
    }

    /// The same log with some left-out features among the covariates.
    pub fn with_covariates(&self, added: &[usize]) -> Self {
        let (mut dataset, mut naming) = (self.clone(), (*self.columns.naming).clone());
        let (own, features) = (self.features(), &mut naming.features);
        let kept = (0..own.used()).chain(added.iter().copied());
        (features.names, features.sources) = kept.map(|at| (own.names[at].clone(), own.sources[at])).unzip();
        features.fixed.resize(own.fixed.len() + added.len(), 0.0);
        features.is_plain = false;
        dataset.obs_names = features.window_names(self.columns.earlier).into();
        dataset.allowed.iter_mut().for_each(|(_, flag)| *flag += self.columns.earlier * added.len());
        dataset.columns.naming = naming.into();
        dataset
    }
}

/// What a normalised action stands for between its limits. It is not clipped.
#[inline]
pub(crate) fn stretch(normalized: f64, (low, high): (f64, f64)) -> f64 {
    low + (normalized + 1.0) / 2.0 * (high - low)
}
