//! A log whose rows are in columns and sorted into episodes. Reading it took long; what the settings for
//! actions, endings and history make of it does not, so one of these serves them all.

use std::sync::Arc;

use offbeat_policy::error::{Place, Result};
use offbeat_policy::wording::{ACTION_HIGH, ACTION_LOW};
use serde::{Deserialize, Serialize};

use super::actions::{self, Spelling};
use super::config::{ActionKind, DataConfig};
use super::dataset::Dataset;
use super::episode::Episode;
use super::episodes::Flag;
use super::finding::Finding;
use super::naming::Naming;
use super::period::Period;
use super::selection::{Selection, require_room};
use super::store::{Bytes, Column, Sink, typed};
use super::table::Preview;
use super::view::Columns;
use super::{Trend, blocks, checks, endings, identity, masks, outliers};

/// The settings that decided what was read, apart from the choice of observation columns in a log of steps.
#[derive(PartialEq, Serialize, Deserialize)]
pub struct Terms(String);

impl Terms {
    pub fn of_steps(config: &DataConfig) -> Self {
        Self(format!("{:?}", (&config.policy, config.bad_cells.unwrap_or_default(), config.table_key())))
    }

    pub fn of_table(config: &DataConfig) -> Self {
        let (mut rest, has_limits) = (config.clone(), !config.action_low.is_empty());
        (rest.train, rest.eval, rest.action_low, rest.action_high, rest.normalized_actions) =
            Default::default();
        (
            rest.time_limit,
            rest.block,
            rest.history,
            rest.inherited_from,
            rest.inherited_block,
            rest.max_move,
        ) = Default::default();
        Self(format!("{:?}", (rest, has_limits, config.counts_rows())))
    }
}

/// All that is known besides the columns.
#[derive(Serialize, Deserialize)]
pub struct Facts {
    pub terms: Terms,
    /// For a table: the actions' kinds, the flags of allowed choices and their codes.
    pub decided: Option<(Vec<ActionKind>, Vec<String>, Vec<i64>)>,
    pub selection: Selection,
    pub action_width: usize,
    pub spelling: Spelling,
    /// Whether any line has a field for an end flag.
    pub has_flags: bool,
    /// Steps after which `t` skips.
    pub gaps: usize,
    /// The action limits that a file states, in the user's units.
    pub limits: Option<(Vec<f64>, Vec<f64>)>,
    pub files: Vec<String>,
    pub naming: Naming,
    pub findings: Vec<Finding>,
    pub preview: Option<Preview>,
}

pub struct Parsed {
    pub(crate) columns: Columns,
    lengths: Bytes,
    pub(crate) facts: Facts,
}

impl Parsed {
    /// Seals the columns.
    pub(crate) fn new(facts: Facts, sink: &mut dyn Sink) -> Result<Self> {
        let none = Arc::new([]);
        let columns = Columns {
            obs: sink.seal(Column::Obs)?,
            next_obs: sink.seal(Column::NextObs)?,
            actions: sink.seal(Column::Actions)?,
            rewards: sink.seal(Column::Rewards)?,
            log_probs: sink.seal(Column::LogProbs)?,
            origins: sink.seal(Column::Origins)?,
            keys: sink.seal(Column::Keys)?,
            order: sink.seal(Column::Order)?,
            windows: none.clone(),
            window_starts: none,
            earlier: 0,
            obs_width: facts.selection.columns.len(),
            action_width: facts.action_width,
            files: facts.files[..].into(),
            naming: facts.naming.clone().into(),
        };
        Ok(Self { columns, lengths: sink.seal(Column::Lengths)?, facts })
    }

    /// The columns and their roles, if it is a table.
    pub fn preview(&self) -> Option<&Preview> {
        self.facts.preview.as_ref()
    }

    /// Whether reading the same files with `config` would give these columns again.
    pub fn suits(&self, config: &DataConfig) -> bool {
        let Facts { terms, selection: own, decided, .. } = &self.facts;
        let selects_alike =
            |other: Selection| (other.columns, other.flags) == (own.columns.clone(), own.flags.clone());
        match decided {
            Some(_) => *terms == Terms::of_table(config),
            None => {
                *terms == Terms::of_steps(config)
                    && Selection::new(own.all.clone(), config, &Place::default()).is_ok_and(selects_alike)
            }
        }
    }

    /// The user's settings, with what the files add to them.
    fn complete(&self, config: &DataConfig, findings: &mut Vec<Finding>) -> DataConfig {
        let mut config = config.clone();
        if let Some(decided) = &self.facts.decided {
            (config.action_kind, config.allowed, config.inherited_codes) = decided.clone();
        }
        let is_open = config.action_low.is_empty() && !config.action_kind.contains(&ActionKind::Discrete);
        if let Some(limits) =
            self.facts.limits.clone().filter(|(low, _)| is_open && low.len() == self.facts.action_width)
        {
            (config.action_low, config.action_high) = limits;
            config.normalized_actions.get_or_insert(false);
            findings.push(Finding::note(
                format!("the action limits are those that the dataset states. To narrow them, give {ACTION_LOW} and {ACTION_HIGH}."),
            ));
        }
        config
    }

    /// Works out endings and the action space, and checks the log. `sink` takes the columns of a history.
    pub fn resolve(&self, config: &DataConfig, sink: &mut dyn Sink) -> Result<Dataset> {
        let Facts { selection: Selection { names, flags, .. }, spelling, has_flags, gaps, .. } = &self.facts;
        let mut findings = self.facts.findings.clone();
        let (config, view) = (self.complete(config, &mut findings), self.columns.view());
        let features = &self.facts.naming.features;
        require_room(features.used(), config.history)?;
        let flagged: Vec<_> = typed::<[u32; 2]>(&self.lengths)
            .iter()
            .map(|&[len, flag]| (len as usize, Flag::ALL[flag as usize]))
            .collect();
        let (mut logged, time_limit) =
            endings::resolve(&flagged, config.time_limit, view.has_next_obs(), &mut findings)?;
        let episodes = Arc::make_mut(&mut logged);
        let (actions, normalized) = actions::resolve(view, spelling, &config, &mut findings)?;
        let has_probabilities = checks::probabilities(view, &actions, &mut findings);
        let chain_breaks = gaps + checks::chain_breaks(view, episodes, &mut findings);
        let allowed = masks::resolve(view, (flags, names), &actions, &config, &mut findings);
        let pace = self
            .facts
            .naming
            .recipe
            .as_ref()
            .and_then(|recipe| recipe.pace)
            .filter(|pace| pace.is_continuing);
        let block = blocks::length(episodes, &config, pace)?;
        // In a log without flags, only a dropped row or a pause cuts an episode off. That says nothing of the others.
        let is_uncut = |(_, (_, flag)): &(&Episode, &(usize, Flag))| *has_flags || *flag != Flag::Truncated;
        let uncut = episodes.iter().zip(&flagged).filter(is_uncut).map(|(episode, _)| episode);
        let endings_unknown = block.is_none() && endings::are_unknown(uncut, *has_flags, &mut findings);
        let endings_guessed =
            flagged.iter().any(|&(len, flag)| flag == Flag::Done && Some(len) != time_limit);
        drop(flagged);
        outliers::check(view, names, &mut findings);
        checks::distrust_resets(view, episodes, &mut findings);
        checks::constant_actions(view, &mut findings);
        identity::assign(view, episodes, &mut findings);

        let said = findings.len();
        let episodes = block.map_or(logged.clone(), |length| {
            blocks::cut(view, &logged, (length, pace.is_some()), &mut findings).into()
        });
        let trend = Trend::of(view, &episodes);
        // The verdict on single decisions follows a trend by itself.
        findings.extend(trend.filter(|_| episodes.len() < view.steps().len()).map(Trend::finding));
        // A comparison uses neither.
        if features.is_compared {
            findings.truncate(said);
        }
        findings.sort_by_key(|finding| finding.severity);
        let feature = |place: usize| features.sources.partition_point(|source| source.place < place);
        let recipe = self.facts.naming.recipe.as_ref();
        let dataset = Dataset {
            wording: recipe
                .map_or((config.unit.clone(), config.per.clone()), |own| (own.unit.clone(), own.per.clone())),
            columns: self.columns.clone(),
            episodes,
            blocks: block.map(|length| blocks::Blocks { length, logged, time_limit }),
            obs_names: features.window_names(0).into(),
            allowed: allowed.iter().map(|(code, place)| (*code, feature(*place))).collect(),
            trend,
            actions,
            normalized,
            time_limit: block.or(time_limit),
            has_probabilities,
            chain_breaks,
            endings_unknown,
            endings_guessed,
            findings: findings.into(),
            statistics: Arc::default(),
        };
        let dataset = dataset.with_windows(config.history.unwrap_or(1) - 1, sink)?;
        Period::of(&dataset).map(|_| dataset)
    }
}
