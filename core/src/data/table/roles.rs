//! What each column of a table is for.

use super::formula::Formula;
use super::profile::{Kind, Table};
use crate::data::config::DataConfig;
use crate::data::finding::Finding;
use crate::error::{Error, Result, require};
use crate::text::list_names;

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
            Self::Identifier => "looks like an identifier or free text",
            Self::Time => "is a date or a time",
            Self::Empty => "is mostly blank, or one word throughout",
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
    /// Columns of numbers that are read as categories.
    pub categories: Vec<usize>,
    pub ignored: Vec<usize>,
    pub left_out: Vec<(usize, Reason)>,
    /// Each guess, as the flag that would state it and its columns.
    pub guessed: Vec<(&'static str, Vec<usize>)>,
    /// Whether the action or the reward was guessed from a name that could mean something else.
    pub is_unsure: bool,
}

impl Roles {
    pub fn take_stated(&mut self, table: &Table, config: &DataConfig) -> Result<()> {
        for (columns, key, names) in [
            (&mut self.ignored, "data.ignore", &config.ignore),
            (&mut self.actions, "data.action", &config.action),
            (&mut self.inputs, "data.obs", &config.obs),
            (&mut self.allowed, "data.allowed", &config.allowed),
            (&mut self.categories, "data.categories", &config.categories),
        ] {
            for column in names.iter().map(|name| table.find(key, name)).collect::<Result<Vec<_>>>()?.concat()
            {
                require(
                    !columns.contains(&column),
                    key,
                    format!("names {:?} twice. Name it once.", table.name(column)),
                )?;
                columns.push(column);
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
        let formula = config.reward.as_ref().map(|text| Formula::new(text, &table.sheet.names));
        self.reward = formula.transpose().map_err(|message| Error::Setting("data.reward".into(), message))?;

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
        clash("data.obs", &self.inputs, &self.actions, "the action")?;
        clash("data.ignore", &self.ignored, &self.actions, "the action")?;
        clash("data.ignore", &self.ignored, &self.inputs, "an input")
    }

    pub fn reward_columns(&self) -> Vec<usize> {
        self.reward.as_ref().map_or(Vec::new(), Formula::columns)
    }

    pub fn flags(&self) -> [Option<usize>; 3] {
        [self.terminated, self.truncated, self.done]
    }

    /// Whether a column has a role, or is not to get one.
    pub fn is_taken(&self, column: usize) -> bool {
        let singles = [self.episode, self.time, self.clock, self.propensity];
        singles.into_iter().chain(self.flags()).any(|own| own == Some(column))
            || [&self.inputs, &self.next, &self.actions, &self.allowed, &self.ignored]
                .iter()
                .any(|list| list.contains(&column))
    }

    /// Refuses roles that are missing, or whose columns cannot fill them.
    pub fn require(&self, table: &Table) -> Result<()> {
        let missing = [
            (self.actions.is_empty(), "the decision that was made", "--action"),
            (self.reward.is_none(), "what it earned", "--reward"),
        ];
        let (what, flags): (Vec<_>, Vec<_>) =
            missing.iter().filter(|missing| missing.0).map(|missing| (missing.1, missing.2)).unzip();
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
            ("data.reward", &self.reward_columns()[..], "numbers"),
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
        self.actions.iter().chain(&self.time).try_for_each(|&column| table.require_clear(column))
    }

    /// Shows every guess.
    pub fn findings(&self, table: &Table) -> Vec<Finding> {
        let guess = |(flag, columns): &(&str, Vec<usize>)| match (*flag, &self.reward) {
            ("--reward", Some(formula)) => format!("{flag} {:?}", formula.text),
            _ => format!("{flag} {}", list_names(&table.names(columns))),
        };
        let guesses: Vec<_> =
            self.guessed.iter().filter(|(_, columns)| !columns.is_empty()).map(guess).collect();
        let mut findings = Vec::new();
        if !guesses.is_empty() {
            let message = format!(
                "the columns' roles were guessed as {}. To change one, give its flag.",
                guesses.join("; ")
            );
            findings.push(if self.is_unsure { Finding::warning(message) } else { Finding::note(message) });
        }
        for reason in Reason::ALL {
            let columns: Vec<_> =
                self.left_out.iter().filter(|(_, own)| *own == reason).map(|(column, _)| *column).collect();
            let (each, names) =
                (if columns.len() > 1 { "each" } else { "it" }, list_names(&table.names(&columns)));
            let start = format!("left out of the inputs, since {each} {}: {names}.", reason.describe());
            findings.extend(match reason {
                _ if columns.is_empty() => None,
                Reason::Later => Some(Finding::warning(format!(
                    "{start} Name in --obs whatever was known before deciding: without a cause of the decision, the verdict can be biased."
                ))),
                _ => Some(Finding::note(start)),
            });
        }
        findings
    }
}
