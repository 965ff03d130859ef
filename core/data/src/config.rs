//! How a log is to be read: the `[data]` table of a job.

use std::sync::Arc;

use offbeat_policy::error::{Error, Result, require};
use offbeat_policy::text::count;
use offbeat_policy::wording::{ACTION_HIGH, ACTION_LOW, REWARD, ROLLOUT};
use offbeat_policy::{ActionColumn, Input, Scaler, TrainedPolicy, find_label, fold};
use serde::{Deserialize, Serialize};

use super::episode::MAX_HORIZON;
use super::given::{Comparison, Given, Shared};
use super::recipe::{BadCells, Dates, Decimal, Endings, Recipe, Rows, Span};
use super::table::only_reading;

const MAX_HISTORY: usize = 64;

/// Whether an action is a choice or an amount.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ActionKind {
    Discrete,
    Continuous,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct DataConfig {
    /// Files, folders, globs or archives to learn from.
    pub train: Vec<String>,
    /// Logs to judge on. When empty, whole episodes are held out of `train`.
    pub eval: Vec<String>,
    /// The observation columns to use, in this order. When empty, all of them.
    pub obs: Vec<String>,
    /// Observation columns to leave out.
    pub ignore: Vec<String>,
    /// Observation columns that are 1 where a choice was allowed, in ascending order of its code.
    pub allowed: Vec<String>,
    /// How many of the latest observations the policy sees, from 1 to 64. Higher shows it what the present one hides.
    pub history: Option<usize>,
    /// The length of the blocks that an unbroken log is cut into. Higher counts later effects, and leaves fewer blocks.
    pub block: Option<usize>,
    /// One kind for all numbers of an action, or one for each. When empty, whole numbers are discrete.
    pub action_kind: Vec<ActionKind>,
    /// The least value of each amount, in the user's units. When empty, the least in the log.
    pub action_low: Vec<f64>,
    /// The greatest value of each amount. When empty, the greatest in the log.
    pub action_high: Vec<f64>,
    /// Whether actions were logged in [-1, 1], which stands for the range between the limits.
    pub normalized_actions: Option<bool>,
    /// An episode that ends after this many steps was cut off, whatever its flag says.
    pub time_limit: Option<usize>,
    /// Which policy's steps to read from a log that holds several.
    pub policy: Option<String>,
    pub bad_cells: Option<BadCells>,
    /// A table's columns that hold the decision. This and the keys below are guessed when absent.
    pub action: Vec<String>,
    /// A column, or a formula over columns.
    pub reward: Option<String>,
    /// In place of `reward`: what is to be made small.
    pub cost: Option<String>,
    /// How many rows after a decision its reward stands.
    pub reward_delay: Option<usize>,
    /// Columns that were known before each decision. They are inputs beside those that are guessed.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub known: Vec<String>,
    /// The column whose equal values join rows into an episode.
    pub episode: Option<String>,
    /// Among single decisions: the column whose equal values mark rows that are not independent.
    pub cluster: Option<String>,
    /// The column that orders the rows.
    pub time: Option<String>,
    /// The logger's probability of its action, or the logarithm of that.
    pub propensity: Option<String>,
    pub terminated: Option<String>,
    pub truncated: Option<String>,
    /// Columns of numbers that are only names for categories.
    pub categories: Vec<String>,
    /// How the rows relate where there is no episode column.
    pub rows: Option<Rows>,
    /// How episodes stop where no flag says so.
    pub endings: Option<Endings>,
    /// A longer time between two rows starts a new episode.
    pub gap: Option<Span>,
    /// The column of a historian's export that names each reading's sensor.
    pub tag: Option<String>,
    /// The time between two rows, which a table with times is resampled to.
    pub interval: Option<Span>,
    /// Each as `COLUMN=4h`: the column is recorded that long after what it measures.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub lag: Vec<String>,
    /// How long a decision stands, in time or in rows.
    pub hold: Option<Span>,
    /// Each as `FORMULA <= N` or `FORMULA >= N`.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub limit: Vec<String>,
    /// Each as `ACTION=N`: the largest change from one decision to the next.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub max_move: Vec<String>,
    /// As `FORMULA <= N`, on the mean per decision.
    pub budget: Option<String>,
    /// The column for each of whose values or quartiles the gain is also given.
    pub by: Option<String>,
    /// What the reward counts, such as `EUR`, or `EUR/h` for a rate.
    pub unit: Option<String>,
    /// What the gain is added up over: a number of decisions, or a period such as `day`.
    pub per: Option<Span>,
    pub decimal: Option<Decimal>,
    pub dates: Option<Dates>,
    /// The sheet of a workbook. When absent, the first visible one that holds a table.
    pub sheet: Option<String>,
    /// The user's own policies that the log is read for.
    #[serde(skip)]
    pub given: Vec<Given>,
    /// Set when the log is read to compare what was done.
    #[serde(skip)]
    pub(crate) comparison: Option<Comparison>,
    /// The inputs and the actions of the policy that is judged, and how its own table was read.
    #[serde(skip)]
    pub(crate) inherited_inputs: Vec<Input>,
    #[serde(skip)]
    pub(crate) inherited_actions: Vec<ActionColumn>,
    #[serde(skip)]
    pub(crate) inherited_recipe: Option<Recipe>,
    /// Set when the log is read to judge a policy.
    #[serde(skip)]
    pub(crate) judges: bool,
    /// Set when `normalized_actions` comes from that policy and not from the user: how its own log's
    /// actions were spread. A log that is plainly in the user's units then overrules it.
    #[serde(skip)]
    pub(crate) inherited_from: Option<Scaler>,
    /// The length of that policy's blocks, and the codes that its flags are about.
    #[serde(skip)]
    pub(crate) inherited_block: Option<usize>,
    #[serde(skip)]
    pub(crate) inherited_codes: Vec<i64>,
    /// Whether that policy's inputs were guessed, and the user has not named them since.
    #[serde(skip)]
    pub(crate) inherits_guess: bool,
    /// The settings that a table is read with in place of these, so that a stored run gets the steps that it had.
    #[serde(skip)]
    pub resumed: Option<Box<Self>>,
    /// Set in those settings.
    #[serde(skip)]
    pub(crate) is_resumed: bool,
}

/// Splits each of some `NAME=VALUE`.
pub(crate) fn named_values<'a>(
    key: &str,
    all: &'a [String],
    example: &str,
) -> Result<Vec<(&'a str, &'a str)>> {
    let mut found: Vec<(&str, &str)> = Vec::new();
    for text in all {
        let message = format!("has {text:?}. Write a column's name, `=` and a value, as in `{example}`.");
        let (name, value) = text.rsplit_once('=').ok_or_else(|| Error::Setting(key.into(), message))?;
        let is_new = found.iter().all(|(other, _)| fold(other) != fold(name));
        require(is_new, key, format!("names {name:?} twice. Name it once."))?;
        found.push((name.trim(), value.trim()));
    }
    Ok(found)
}

impl DataConfig {
    pub fn validate(&self) -> Result<()> {
        let (low, high) = (&self.action_low, &self.action_high);
        require(
            low.len() == high.len(),
            "data.action_high",
            format!(
                "gives {} for {}. Give {ACTION_LOW} and {ACTION_HIGH} one number per action.",
                count(high.len(), "upper limit"),
                count(low.len(), "lower limit")
            ),
        )?;
        for (index, (low, high)) in low.iter().zip(high).enumerate() {
            let usable = low < high && low.abs().max(high.abs()) < f64::from(f32::MAX);
            let message = format!(
                "`actions[{index}]` has the limits {low} and {high}. Give finite limits, the lower one first."
            );
            require(usable, "data.action_low", message)?;
        }
        require(
            self.normalized_actions != Some(true) || !low.is_empty(),
            "data.normalized_actions",
            format!(
                "the log does not say what -1 and 1 stand for. Give the real limits with {ACTION_LOW} and {ACTION_HIGH}."
            ),
        )?;
        require(
            self.action_kind.is_empty()
                || self.action_kind.contains(&ActionKind::Continuous)
                || low.is_empty(),
            "data.action_low",
            "discrete actions have no limits. Leave them out.",
        )?;
        let message = format!("must be from 1 to {MAX_HISTORY}.");
        require(
            self.history.is_none_or(|steps| (1..=MAX_HISTORY).contains(&steps)),
            "data.history",
            message,
        )?;
        let message = format!("must be from 2 to {MAX_HORIZON}.");
        require(self.block.is_none_or(|steps| (2..=MAX_HORIZON).contains(&steps)), "data.block", message)?;
        require(self.time_limit != Some(0), "data.time_limit", "must be at least 1.")?;
        require(
            self.episode.is_none() || self.rows.is_none(),
            "data.rows",
            "is for a table without an episode column. Give either it or `data.episode`.",
        )?;
        require(
            self.reward.is_none() || self.cost.is_none(),
            "data.cost",
            format!(
                "stands in place of the reward. Give one of the two; a formula can hold both, as in {}.",
                REWARD.with(&["sales - cost"])
            ),
        )?;
        named_values("data.lag", &self.lag, "purity=4h")?;
        self.max_moves()?;
        let both = self.ignore.iter().find(|name| self.obs.contains(name));
        let message = format!(
            "names {:?}, which `data.obs` names too. Keep it in one of them.",
            both.map_or("", |name| name)
        );
        require(both.is_none(), "data.ignore", message)
    }

    /// Each action's name with its largest move.
    pub fn max_moves(&self) -> Result<Vec<(&str, f64)>> {
        let size = |(name, text): (_, &str)| {
            let size = text.parse().ok().or(only_reading(text)).filter(|size| (1e-30..1e30).contains(size));
            let message = format!(
                "gives {name:?} the move {text:?}. Give a number above 0, with a point for decimals."
            );
            Ok((name, size.ok_or_else(|| Error::Setting("data.max_move".into(), message))?))
        };
        named_values("data.max_move", &self.max_move, "feed_sp=0.5")?.into_iter().map(size).collect()
    }

    /// Whether a setting counts a table's rows, so that those must stay its steps.
    pub(crate) fn counts_rows(&self) -> bool {
        [self.time_limit, self.block, self.history, self.reward_delay].iter().any(Option::is_some)
    }

    /// Text that is the same for settings that read a log in the same way.
    pub fn reading(&self) -> String {
        format!("{:?}", Self { train: Vec::new(), eval: Vec::new(), ..self.clone() })
    }

    /// Whether what is read depends on the files and the job's keys alone.
    pub fn can_be_cached(&self) -> bool {
        self.given.is_empty() && self.comparison.is_none()
    }

    /// The first key that is set and has a meaning only for a table.
    pub(crate) fn table_key(&self) -> Option<&'static str> {
        let keys = [
            ("data.action", !self.action.is_empty()),
            ("data.reward", self.reward.is_some()),
            ("data.cost", self.cost.is_some()),
            ("data.reward_delay", self.reward_delay.is_some()),
            ("data.episode", self.episode.is_some()),
            ("data.cluster", self.cluster.is_some()),
            ("data.time", self.time.is_some()),
            ("data.propensity", self.propensity.is_some()),
            ("data.terminated", self.terminated.is_some()),
            ("data.truncated", self.truncated.is_some()),
            ("data.categories", !self.categories.is_empty()),
            ("data.known", !self.known.is_empty()),
            ("data.rows", self.rows.is_some()),
            ("data.endings", self.endings.is_some()),
            ("data.gap", self.gap.is_some()),
            ("data.tag", self.tag.is_some()),
            ("data.interval", self.interval.is_some()),
            ("data.lag", !self.lag.is_empty()),
            ("data.hold", self.hold.is_some()),
            ("data.limit", !self.limit.is_empty()),
            ("data.budget", self.budget.is_some()),
            ("data.by", self.by.is_some()),
            ("data.decimal", self.decimal.is_some()),
            ("data.dates", self.dates.is_some()),
            ("data.sheet", self.sheet.is_some()),
        ];
        keys.into_iter().find(|(_, is_set)| *is_set).map(|(key, _)| key)
    }

    /// Fills in what the user left open from the way that `policy`'s own log was read, and selects
    /// the policy's columns. `obs` may name other columns to stand in for them.
    pub fn for_policy(mut self, policy: &TrainedPolicy) -> Result<Self> {
        let (inputs, interface, origin) = (policy.step_inputs(), &policy.interface, &policy.origin);
        let message = format!(
            "a log cannot judge or train a policy that makes several choices independently. Use {ROLLOUT}."
        );
        require(
            !matches!(interface.actions, offbeat_policy::space::ActionSpace::Factored { .. }),
            "data",
            message,
        )?;
        let mut names: Vec<_> = inputs.iter().map(|input| input.source().to_owned()).collect();
        names.dedup();
        self.resumed = None;
        (self.inherited_inputs, self.inherited_actions) = (inputs.clone(), interface.labels.actions.clone());
        self.inherited_recipe = Recipe::of(policy)?;
        self.bad_cells =
            self.bad_cells.or(self.inherited_recipe.as_ref().and_then(|recipe| recipe.bad_cells));
        if let Some(used) = self.ignore.iter().find(|name| names.contains(name)) {
            return Err(Error::Setting(
                "data.ignore".into(),
                format!("the policy needs {used:?}. Do not leave it out."),
            ));
        }
        let ignored = std::mem::take(&mut self.ignore);
        if let Some(recipe) = &mut self.inherited_recipe {
            recipe.ignore.retain(|name| find_label(&ignored, name).is_none());
            recipe.ignore.extend(ignored);
        }
        self.judges = true;
        self.inherits_guess =
            self.obs.is_empty() && self.inherited_recipe.as_ref().is_some_and(|recipe| recipe.inputs_guessed);
        if self.obs.is_empty() {
            self.obs.clone_from(&names);
        }
        let (low, high) = interface.actions.limits();
        if self.normalized_actions.is_none() && origin.normalized_actions {
            self.normalized_actions = Some(true);
            self.inherited_from = Some(interface.action_scaler.clone());
        }
        if self.action_low.is_empty() && self.action_high.is_empty() && origin.stated_limits {
            (self.action_low, self.action_high) = (low.to_vec(), high.to_vec());
        }

        let kind = |is_code| if is_code { ActionKind::Discrete } else { ActionKind::Continuous };
        let mut kinds: Vec<_> = interface.actions.columns().map(kind).collect();
        let message =
            format!("the policy's actions are {}. Leave this setting out.", interface.actions.kind());
        require(
            self.action_kind.iter().cycle().zip(&kinds).all(|(given, own)| given == own),
            "data.action_kind",
            message,
        )?;
        if kinds.iter().all(|kind| *kind == kinds[0]) {
            kinds.truncate(1);
        }
        self.action_kind = kinds;

        let message = "is part of the policy, and set when that is trained. Leave it out.";
        require(self.max_move.is_empty(), "data.max_move", message)?;
        require(self.hold.is_none(), "data.hold", message)?;

        let history = interface.earlier + 1;
        let message = format!("the policy sees {}. Leave this setting out.", count(history, "observation"));
        require(self.history.is_none_or(|given| given == history), "data.history", message)?;
        self.history = (history > 1).then_some(history);

        let message = "must be that of the policy's own log, or the steps it was trained on are not recognised. Leave it out.";
        require(origin.block.zip(self.block).is_none_or(|(own, given)| own == given), "data.block", message)?;
        self.inherited_block = origin.block;

        let message = "the policy was trained without allowed choices. Train it again with this setting.";
        require(self.allowed.is_empty() || !interface.allowed.is_empty(), "data.allowed", message)?;
        self.inherited_codes = interface.allowed.iter().map(|(code, _)| *code).collect();
        if self.allowed.is_empty() {
            let stand_ins = if self.obs.len() == names.len() { &self.obs } else { &names };
            let name = |(_, column): &(i64, usize)| {
                let column = column - interface.present().start;
                let source = inputs[inputs.partition_point(|input| input.columns.end <= column)].source();
                stand_ins[names.iter().position(|name| name == source).unwrap_or_default()].clone()
            };
            self.allowed = interface.allowed.iter().map(name).collect();
        }
        Ok(self)
    }

    /// For the log of a trial with an `arm` column, or else one from before or after a change. What the user left open
    /// is as it was for the `policy`.
    pub fn for_comparison(mut self, arm: Option<&str>, policy: Option<&Arc<TrainedPolicy>>) -> Result<Self> {
        for (key, is_set) in [
            ("data.hold", self.hold.is_some()),
            ("data.max_move", !self.max_move.is_empty()),
            ("data.history", self.history.is_some()),
            ("data.block", self.block.is_some()),
            ("data.propensity", self.propensity.is_some()),
        ] {
            require(!is_set, key, "has no part in a comparison of what was done. Leave it out.")?;
        }
        if let Some((policy, recipe)) = policy.zip(policy.map(|own| Recipe::of(own)).transpose()?.flatten()) {
            if self.obs.is_empty() && recipe.rows == Some(Rows::Independent) {
                self.obs = policy.step_inputs().iter().map(|input| input.source().to_owned()).collect();
                self.obs.dedup();
                self.obs.retain(|name| !self.ignore.contains(name));
            }
            let cluster = policy.origin.promise.as_ref().and_then(|own| own.cluster.clone());
            self = self.read_like(Recipe { cluster: recipe.cluster.or(cluster), ..recipe });
        }
        if arm.is_some() {
            (self.action_kind, self.action_low, self.action_high) =
                (vec![ActionKind::Discrete], Vec::new(), Vec::new());
        }
        let policy = policy.map(|own| Shared(Arc::clone(own)));
        Ok(Self { comparison: Some(Comparison { arm: arm.map(str::to_owned), policy }), ..self })
    }

    /// With the roles of another table.
    #[must_use]
    pub fn read_like(self, recipe: Recipe) -> Self {
        let ignore = [recipe.ignore, self.ignore.clone()].concat();
        let recipe = Recipe { key: None, propensity: None, ignore, ..recipe };
        Self { bad_cells: self.bad_cells.or(recipe.bad_cells), inherited_recipe: Some(recipe), ..self }
    }

    /// Sets the keys that the user left open, for a table with the columns `names`.
    pub(crate) fn fill_in(&mut self, recipe: Recipe, names: &[String]) {
        let is_there = |name: &String| find_label(names, name).is_some();
        self.ignore =
            recipe.ignore.into_iter().filter(|name| is_there(name) && !self.obs.contains(name)).collect();
        self.ignore.sort();
        self.ignore.dedup();
        if self.known.is_empty() {
            self.known = recipe.known.into_iter().filter(|name| self.obs.contains(name)).collect();
        }
        self.unit = self.unit.take().or(recipe.unit);
        self.per = self.per.take().or(recipe.per);
        if self.action.is_empty() {
            self.action = recipe.action;
        }
        if self.episode.is_none() && self.rows.is_none() {
            (self.episode, self.rows) = (recipe.episode, recipe.rows);
        }
        let (is_wide, tag) = (recipe.tag.is_none(), recipe.tag.filter(is_there));
        if tag.is_some() || self.tag.is_some() || is_wide {
            self.interval = self.interval.take().or(recipe.interval);
        }
        if self.lag.is_empty() {
            self.lag = recipe.lag;
        }
        if self.limit.is_empty() {
            self.limit = recipe.limit;
        }
        let is_ordered = self.rows != Some(Rows::Independent);
        for (own, inherited) in [
            (&mut self.reward, self.cost.is_none().then_some(recipe.reward)),
            (&mut self.time, recipe.time.filter(|name| is_ordered || is_there(name))),
            (&mut self.propensity, recipe.propensity.filter(is_there)),
            (&mut self.cluster, recipe.cluster),
            (&mut self.terminated, recipe.terminated),
            (&mut self.truncated, recipe.truncated),
            (&mut self.tag, tag),
            (&mut self.budget, recipe.budget),
        ] {
            *own = own.take().or(inherited);
        }
        self.reward_delay = self.reward_delay.or(recipe.reward_delay);
        self.endings = self.endings.or(recipe.endings);
        self.gap = self.gap.take().or(recipe.gap);
    }

    /// Has a table read as it was for `policy`, which a stored run has learned from it so far. A run of version 1
    /// chose its inputs and told its rows apart in other ways than a new one would.
    pub fn resume_as(&mut self, policy: &TrainedPolicy) -> Result<()> {
        if Recipe::of(policy)?.is_some_and(|recipe| recipe.version < Recipe::VERSION) {
            let own =
                Self { obs: Vec::new(), allowed: Vec::new(), history: None, block: None, ..self.clone() }
                    .for_policy(policy)?;
            self.resumed = Some(Box::new(Self { is_resumed: true, ..own }));
        }
        Ok(())
    }
}
