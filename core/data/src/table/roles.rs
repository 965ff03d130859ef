//! What each column of a table is for.

use std::collections::HashSet;

use offbeat_policy::error::{Error, Result, require};
use offbeat_policy::text::list_names;
use offbeat_policy::wording::{ACTION, COST, OBS, REWARD, Setting};

use super::formula::Formula;
use super::names::is_cost;
use super::profile::{Kind, Table};
use crate::config::DataConfig;
use crate::finding::Finding;

/// A guess names at most this many columns.
const NAMED: usize = 40;

/// Why a column is no input.
#[derive(Clone, Copy, PartialEq)]
pub enum Reason {
    Identifier,
    Time,
    Empty,
    Later,
}

impl Reason {
    pub const ALL: [Self; 4] = [Self::Identifier, Self::Time, Self::Empty, Self::Later];

    pub fn describe(self) -> &'static str {
        match self {
            Self::Identifier => "is an identifier or free text that predicts nothing",
            Self::Time => "is a date or a time that predicts nothing",
            Self::Empty => "is one value throughout, or mostly blank and predicts nothing",
            Self::Later => "looks recorded after the decision",
        }
    }
}

#[derive(Default)]
pub struct Roles {
    pub inputs: Vec<usize>,
    /// The columns with each input's next value, if all have one.
    pub next: Vec<usize>,
    pub actions: Vec<usize>,
    pub allowed: Vec<usize>,
    pub reward: Option<Formula>,
    pub episode: Option<usize>,
    pub time: Option<usize>,
    /// The time of day, where `time` has only the date.
    pub clock: Option<usize>,
    pub terminated: Option<usize>,
    pub truncated: Option<usize>,
    pub done: Option<usize>,
    pub propensity: Option<usize>,
    /// Columns whose labels are clusters of single decisions. They are inputs only if that is stated.
    pub clusters: Vec<usize>,
    /// Columns of numbers that are read as categories.
    pub categories: Vec<usize>,
    pub ignored: Vec<usize>,
    /// The inputs that are stated beside the guessed ones.
    pub known: Vec<usize>,
    pub left_out: Vec<(usize, Reason)>,
    /// Those that a given policy takes.
    pub required: Vec<usize>,
    /// Those that look recorded after the decision.
    pub results: Vec<usize>,
    /// Each guess, as the setting that would state it and its columns.
    pub guessed: Vec<(Setting, Vec<usize>)>,
    /// Whether the action or the reward was guessed from a name that could mean something else.
    pub is_unsure: bool,
}

impl Roles {
    pub fn take_stated(&mut self, table: &Table, config: &DataConfig) -> Result<()> {
        for (columns, key, names) in [
            (&mut self.ignored, "data.ignore", &config.ignore),
            (&mut self.actions, "data.action", &config.action),
            (&mut self.inputs, "data.obs", &config.obs),
            (&mut self.known, "data.known", &config.known),
            (&mut self.allowed, "data.allowed", &config.allowed),
            (&mut self.categories, "data.categories", &config.categories),
        ] {
            *columns = table.find_all(key, names)?;
            let mut named = HashSet::new();
            if let Some(&twice) = columns.iter().find(|column| !named.insert(**column)) {
                return Err(Error::Setting(
                    key.into(),
                    format!("names {:?} twice. Name it once.", table.name(twice)),
                ));
            }
        }
        for (column, key, name) in [
            (&mut self.episode, "data.episode", &config.episode),
            (&mut self.time, "data.time", &config.time),
            (&mut self.terminated, "data.terminated", &config.terminated),
            (&mut self.truncated, "data.truncated", &config.truncated),
            (&mut self.propensity, "data.propensity", &config.propensity),
        ] {
            *column = name.as_ref().map(|name| table.find_one(key, name)).transpose()?;
        }
        self.reward = stated_reward(table, config)?;
        self.clusters =
            config.cluster.iter().map(|name| table.find_one("data.cluster", name)).collect::<Result<_>>()?;

        let clash = |key, columns: &[usize], others: &[usize], role: &str| match columns
            .iter()
            .find(|column| others.contains(column))
        {
            Some(&both) => require(
                false,
                key,
                format!("names {:?}, which is {role}. Give it one role.", table.name(both)),
            ),
            None => Ok(()),
        };
        clash("data.known", &self.known, &self.actions, "the action")?;
        if self.inputs.is_empty() {
            self.inputs.clone_from(&self.known);
            self.inputs.sort_unstable();
        }
        let unused: Vec<_> = self.known.iter().copied().filter(|own| !self.inputs.contains(own)).collect();
        clash("data.known", &self.known, &unused, &format!("not in {OBS}"))?;
        clash("data.obs", &self.inputs, &self.actions, "the action")?;
        clash("data.cluster", &self.clusters, &self.actions, "the action")?;
        clash("data.ignore", &self.ignored, &self.actions, "the action")?;
        clash("data.ignore", &self.ignored, &self.inputs, "an input")
    }

    pub fn reward_columns(&self) -> Vec<usize> {
        self.reward.as_ref().map_or(Vec::new(), Formula::columns)
    }

    pub fn flags(&self) -> [Option<usize>; 3] {
        [self.terminated, self.truncated, self.done]
    }

    /// For each column: whether it has a role, or is not to get one.
    pub fn taken(&self, table: &Table) -> Vec<bool> {
        let singles =
            [self.episode, self.time, self.clock, self.propensity].into_iter().chain(self.flags()).flatten();
        let lists = [&self.inputs, &self.next, &self.actions, &self.allowed, &self.ignored, &self.clusters];
        let mut taken = vec![false; table.columns.len()];
        singles.chain(lists.into_iter().flatten().copied()).for_each(|column| taken[column] = true);
        taken
    }

    /// Whether nothing says that a column is the decision, or was recorded after it.
    pub fn was_known(&self, column: usize) -> bool {
        self.inputs.contains(&column)
            || ![&self.actions, &self.results, &self.reward_columns()].iter().any(|own| own.contains(&column))
    }

    /// Takes back the guess of a role.
    pub fn forget(&mut self, role: Setting) {
        self.guessed.retain(|(own, _)| *own != role);
    }

    pub fn was_guessed(&self, role: Setting) -> bool {
        self.guessed.iter().any(|(own, columns)| *own == role && !columns.is_empty())
    }

    /// Refuses roles that are missing, or whose columns cannot fill them.
    pub fn require(&self, table: &Table) -> Result<()> {
        let missing = [
            (self.actions.is_empty(), "the decision that was made", ACTION),
            (self.reward.is_none(), "what it earned", REWARD),
        ];
        let (what, flags): (Vec<_>, Vec<_>) = missing
            .iter()
            .filter(|missing| missing.0)
            .map(|missing| (missing.1, missing.2.to_string()))
            .unzip();
        if !what.is_empty() {
            let (what, flags, names) =
                (what.join(" and "), flags.join(" and "), list_names(&table.sheet.names));
            return Err(table.sheet.refuse(format!(
                "the columns' names do not say which holds {what}. Give {flags}. The columns are {names}."
            )));
        }
        let flags: Vec<_> =
            self.flags().into_iter().flatten().filter(|&column| table.kind(column) != Kind::Empty).collect();
        for (key, columns, wanted) in [
            ("data.propensity", self.propensity.as_slice(), "probabilities"),
            ("data.allowed", &self.allowed, "yes or no"),
            ("data.terminated", &flags, "yes or no"),
        ] {
            for &column in columns {
                let message = format!(
                    "{:?} must hold {wanted}, and does not. Correct it, or name another column.",
                    table.name(column)
                );
                require(table.kind(column).is_numeric(), key, message)?;
                table.require_clear(column)?;
            }
        }
        self.actions
            .iter()
            .chain(&self.time)
            .chain(&self.reward_columns())
            .try_for_each(|&column| table.require_clear(column))
    }

    /// Shows every guess.
    pub fn findings(&self, table: &Table) -> Vec<Finding> {
        let guess = |(name, columns): &(Setting, Vec<usize>)| match (*name, &self.reward) {
            (REWARD, Some(formula)) => name.with(&[&formula.text]),
            _ if columns.len() > NAMED => format!("(the inputs {})", list_names(&table.names(columns))),
            _ => name.with(&table.names(columns)),
        };
        let guesses: Vec<_> =
            self.guessed.iter().filter(|(_, columns)| !columns.is_empty()).map(guess).collect();
        let mut findings = Vec::new();
        if !guesses.is_empty() {
            let message = format!(
                "the columns' roles were guessed as `{}`. To change one, state it.",
                offbeat_policy::wording::joined(&guesses)
            );
            findings.push(if self.is_unsure { Finding::warning(message) } else { Finding::note(message) });
        }
        for reason in Reason::ALL {
            let columns: Vec<_> =
                self.left_out.iter().filter(|(_, own)| *own == reason).map(|(column, _)| *column).collect();
            let (each, names) =
                (if columns.len() > 1 { "each" } else { "it" }, list_names(&table.names(&columns)));
            findings.extend((!columns.is_empty()).then(|| {
                Finding::note(format!("left out of the inputs, since {each} {}: {names}.", reason.describe()))
            }));
        }
        findings
    }
}

/// From `data.reward` or `data.cost`.
fn stated_reward(table: &Table, config: &DataConfig) -> Result<Option<Formula>> {
    let (key, text) = match (&config.reward, &config.cost) {
        (Some(text), _) => ("data.reward", text),
        (_, Some(text)) => ("data.cost", text),
        _ => return Ok(None),
    };
    let is_inherited = config.inherited_recipe.as_ref().is_some_and(|recipe| recipe.reward == *text);
    let read = |text: &str| {
        Formula::new(text, table, is_inherited).map_err(|message| Error::Setting(key.into(), message))
    };
    let formula = read(text)?;
    match formula.plain().map(|column| table.name(column)) {
        Some(name) if config.cost.is_some() => read(&format!("-{name}")),
        None if config.cost.is_some() => read(&format!("-({text})")),
        Some(name) if is_cost(name) && !is_inherited => Err(Error::Setting(
            key.into(),
            format!(
                "{name:?} sounds like something to keep low, but a reward is made as high as possible. To make it low, give `{}` instead. To make it high, give `{}`.",
                COST.with(&[name]),
                REWARD.with(&[format!("+{name}")])
            ),
        )),
        Some(name) if text.parse::<usize>().is_ok() => read(name),
        _ => Ok(formula),
    }
    .map(Some)
}
