//! Guesses the roles that the user left open, from the columns' names and kinds.

use std::collections::HashSet;

use offbeat_policy::error::{Error, Result};
use offbeat_policy::text::list_names;
use offbeat_policy::wording::{ACTION, EPISODE, PROPENSITY, REWARD, TERMINATED, TIME, TRUNCATED};

use super::formula::Formula;
use super::names::{
    ACTIONS, BEGINNINGS, EARLIER, EPISODES_OR_GROUPS, LATER, NUMBERING, PERMISSIONS, PROBABILITIES, REWARDS,
    is_among, is_identifier, means, mentions, nouns, words,
};
use super::profile::{Kind, Table};
use super::roles::Roles;
use crate::actions::MAX_CODES;
use crate::config::DataConfig;
use crate::recipe::Rows;

const EPISODES: &str = "episode eps ep trajectory traj game";
const TIMES: &str = "t time step timestep timestamp ts tick date datetime";
/// These are a time only if they never recur within an episode.
const CYCLES: &str = "day week month period hour minute";
const UNITS: &str = "s sec seconds ms min utc unix local stamp";
/// Besides those of a time, the names of a column that ought to hold dates.
const MOMENTS: &str =
    "time timestamp ts date datetime when created logged recorded zeit zeitstempel datum fecha hora heure";
/// What a date is about, if it lies after the decision.
const ENDS: &str =
    "due expiry end delivery delivered shipped discharge discharged closed paid return returned death";
/// Several columns with these words are parts of one action. The word may follow what it is about, as in `heat_sp`.
const PARTS: &str = "action actions act setpoint setpoints sp command dose valve";

struct Guesser<'a> {
    table: &'a Table,
    words: Vec<Vec<String>>,
}

impl<'a> Guesser<'a> {
    fn new(table: &'a Table) -> Self {
        Self { table, words: table.sheet.names.iter().map(|name| words(name)).collect() }
    }

    /// The columns without a role that fit.
    fn free(&self, roles: &Roles, fits: impl Fn(&[String], usize) -> bool) -> Vec<usize> {
        let mut taken = roles.taken(self.table);
        roles.reward_columns().into_iter().for_each(|column| taken[column] = true);
        let is_free = |column: usize| {
            let profile = &self.table.columns[column];
            let is_one_folder = profile.distinct == 1 && self.table.sheet.of_folders.contains(&column);
            !taken[column] && profile.kind != Kind::Empty && !is_one_folder
        };
        (0..self.words.len()).filter(|&column| is_free(column) && fits(&self.words[column], column)).collect()
    }

    /// The same, for a role that an input can have too.
    fn free_or_input(&self, roles: &mut Roles, fits: impl Fn(&[String], usize) -> bool) -> Vec<usize> {
        let inputs = std::mem::take(&mut roles.inputs);
        let found = self.free(roles, fits);
        roles.inputs = inputs;
        found
    }

    fn is_flag(&self, column: usize) -> bool {
        self.table.kind(column).is_numeric()
            && self.table.columns[column].distinct
                <= 4 + 4 * usize::from(self.table.kind(column) == Kind::Truth)
    }

    fn flag(&self, roles: &Roles, list: &str) -> Option<usize> {
        self.free(roles, |words, column| means(words, list, "is episode") && self.is_flag(column))
            .first()
            .copied()
    }

    /// The columns of the surest group of words that any has, with that group's rank. Those that have no other word win.
    fn ranked(
        &self,
        roles: &Roles,
        groups: &[&str],
        letter: &str,
        fits: impl Fn(usize, &str) -> bool,
    ) -> (usize, Vec<usize>) {
        let of_group = |(rank, group): (usize, &&str)| {
            let found = self.free(roles, |words, column| {
                (mentions(words, group) || (rank == 1 && words == [letter]))
                    && ![EARLIER, LATER, PERMISSIONS, PROBABILITIES, "recommended count date"]
                        .iter()
                        .any(|list| mentions(words, list))
                    && fits(column, group)
            });
            let exact: Vec<_> =
                found.iter().copied().filter(|&column| self.words[column].len() == 1).collect();
            (rank, if exact.is_empty() { found } else { exact })
        };
        groups.iter().enumerate().map(of_group).find(|(_, found)| !found.is_empty()).unwrap_or_default()
    }

    /// Whether a column's name says that it is one of `group`, and not just something about one, as `treatment_cost`
    /// or `arm_length` does.
    fn is_action(&self, column: usize, group: &str) -> bool {
        let (profile, words, nouns) =
            (&self.table.columns[column], &self.words[column], nouns(self.table.name(column)));
        let is_part = |word: &String| is_among(word, group) && is_among(word, PARTS);
        let is_named = match &nouns[..] {
            _ if words.len() == 1 => true,
            [_] if group == ACTIONS[ACTIONS.len() - 1] => {
                !is_identifier(words) && !mentions(words, "value total type")
            }
            [_] => true,
            [first, .., last] => {
                let siblings = || self.words.iter().filter(|other| other.first() == Some(first)).count();
                is_part(last)
                    || nouns.iter().all(|noun| ACTIONS.iter().any(|list| is_among(noun, list)))
                    || (is_part(first) && (group == ACTIONS[3] || (group == ACTIONS[0] && siblings() > 1)))
            }
            [] => false,
        };
        let are_labels = profile.kind == Kind::Text || is_identifier(words);
        is_named
            && !matches!(profile.kind, Kind::Date | Kind::Clock)
            && !(are_labels
                && (profile.distinct > MAX_CODES
                    || (profile.distinct > 20 && 2 * profile.distinct > profile.filled)))
            && !REWARDS.iter().any(|list| mentions(words, list))
    }

    fn time(&self, roles: &mut Roles) -> Option<usize> {
        let table = self.table;
        let is_plain =
            |words: &[String]| ![EARLIER, LATER, BEGINNINGS, ENDS].iter().any(|list| mentions(words, list));
        let dates = self.free_or_input(roles, |words, column| {
            let is_filled =
                20 * table.columns[column].filled >= 19 * table.sheet.len() || means(words, TIMES, UNITS);
            table.kind(column) == Kind::Date && is_plain(words) && is_filled
        });
        let named = dates.iter().copied().find(|&column| means(&self.words[column], TIMES, UNITS));
        let numbers = |list| {
            self.free(roles, |words, column| {
                table.kind(column) == Kind::Number && means(words, list, &format!("{UNITS} {NUMBERING}"))
            })
        };
        let never_recurs = |column: &usize| {
            let mut seen = HashSet::new();
            table.sheet.rows().all(|row| {
                seen.insert(
                    [roles.episode, Some(*column)].map(|at| at.map(|at| row.cells[at].text().into_owned())),
                )
            })
        };
        // A capital T is more often a temperature.
        let counter =
            numbers(TIMES).into_iter().find(|&column| table.name(column) != "T" || self.is_whole(column));
        let date = named.or(dates.first().copied());
        if roles.episode.is_some() { counter.or(date) } else { date.or(counter) }
            .or_else(|| numbers(CYCLES).into_iter().find(never_recurs))
    }

    fn is_whole(&self, column: usize) -> bool {
        let values = || self.table.sheet.rows().take(5000).map(|row| self.table.number(&row, column));
        values().all(|value| value.fract() == 0.0) && values().any(|value| value == 0.0 || value == 1.0)
    }

    /// Refuses a column that ought to give the rows' order, and cannot be read.
    fn require_readable_time(&self, roles: &Roles) -> Result<()> {
        let table = self.table;
        let is_unread = |words: &[String], column: usize| {
            let has_digits = || {
                table
                    .sample(50)
                    .filter(|row| row.cells[column].text().contains(|sign: char| sign.is_ascii_digit()))
                    .count()
            };
            table.kind(column) == Kind::Text
                && table.columns[column].distinct > 12
                && (means(words, MOMENTS, &format!("{UNITS} at on event log sample")) || words == ["t"])
                && !roles.categories.contains(&column)
                && 2 * has_digits() > table.sample(50).count()
        };
        let Some(&column) = self.free(roles, is_unread).first() else { return Ok(()) };
        let is_odd = |text: &str| !text.is_empty() && offbeat_policy::dates::readings(text) == [None; 2];
        let row = table
            .sheet
            .rows()
            .find(|row| is_odd(&row.cells[column].text()))
            .unwrap_or_else(|| table.sheet.row(0));
        let message = format!(
            "{:?} cannot be read as a time, and the rows' order and any season depend on it. Write dates as 2024-01-31 14:30.",
            row.cells[column].text()
        );
        Err(Error::Data(table.sheet.place(&row, column), message))
    }
}

/// Guesses the time alone, and the time of day beside it.
pub fn complete_time(roles: &mut Roles, table: &Table) {
    let guesser = Guesser::new(table);
    if roles.time.is_none() {
        roles.time = guesser.time(roles);
        roles.guessed.push((TIME, Vec::from_iter(roles.time)));
    }
    if roles.time.is_some_and(|time| {
        table.kind(time) == Kind::Date
            && !table.sheet.rows().take(100).any(|row| row.cells[time].text().contains(':'))
    }) {
        roles.clock =
            guesser.free_or_input(roles, |_, column| table.kind(column) == Kind::Clock).first().copied();
    }
}

/// Guesses a lone `done`, for which there is no setting.
pub fn complete_done(roles: &mut Roles, table: &Table) {
    roles.done = Guesser::new(table).flag(roles, "done dones");
}

/// All roles but those of the inputs.
pub fn complete(roles: &mut Roles, table: &Table, config: &DataConfig) -> Result<()> {
    let guesser = Guesser::new(table);
    let is_probability = |words: &[String], column| {
        table.kind(column) == Kind::Number
            && means(
                words,
                PROBABILITIES,
                "action actions log behavior behaviour logging logger score treatment assignment",
            )
    };
    // Where each row stands alone, a flag that varies ends nothing.
    let ends = |column: &usize| {
        config.rows != Some(Rows::Independent) || config.is_resumed || table.columns[*column].distinct == 1
    };
    let found = [
        guesser
            .flag(roles, "terminated terminateds terminal terminals termination terminations")
            .filter(ends),
        guesser.flag(roles, "truncated truncateds truncation truncations timeout timeouts").filter(ends),
        guesser.free(roles, is_probability).first().copied(),
    ];
    let open = [
        (&mut roles.terminated, TERMINATED),
        (&mut roles.truncated, TRUNCATED),
        (&mut roles.propensity, PROPENSITY),
    ];
    for ((role, name), found) in open.into_iter().zip(found).filter(|((role, _), _)| role.is_none()) {
        *role = found;
        roles.guessed.push((name, Vec::from_iter(found)));
    }
    complete_done(roles, table);
    roles.done = roles.done.filter(ends);
    if roles.episode.is_none() && config.rows.is_none() && config.cluster.is_none() {
        let is_episode = |words: &[String], column: usize| {
            [EPISODES, EPISODES_OR_GROUPS].iter().any(|list| means(words, list, NUMBERING))
                && table.kind(column) != Kind::Truth
        };
        roles.episode = guesser.free(roles, is_episode).first().copied();
        roles.guessed.push((EPISODE, Vec::from_iter(roles.episode)));
    }
    complete_time(roles, table);
    if roles.time.is_none() && !config.is_resumed {
        guesser.require_readable_time(roles)?;
    }
    if roles.actions.is_empty() {
        action(roles, &guesser)?;
    }
    if roles.reward.is_none()
        && let (rank, found) = guesser.ranked(roles, &REWARDS, "r", |column, _| {
            table.kind(column).is_numeric() && !is_identifier(&guesser.words[column])
        })
        && let [column] = found[..]
    {
        let sign = if super::names::is_cost(table.name(column)) { "-" } else { "" };
        roles.reward = Formula::new(&format!("{sign}{}", table.name(column)), table, false).ok();
        roles.is_unsure |= rank > 0;
        roles.guessed.insert(usize::from(config.action.is_empty()), (REWARD, vec![column]));
    }
    if roles.allowed.is_empty() && !config.judges && roles.actions.len() == 1 {
        roles.allowed = guesser.free_or_input(roles, |words, column| {
            words.len() > 1 && mentions(words, PERMISSIONS) && guesser.is_flag(column)
        });
    }
    Ok(())
}

fn action(roles: &mut Roles, guesser: &Guesser) -> Result<()> {
    // A reward's formula may well hold the action, as in `price * sold`.
    let reward = roles.reward.take_if(|formula| formula.columns().len() > 1);
    let (rank, found) =
        guesser.ranked(roles, &ACTIONS, "a", |column, group| guesser.is_action(column, group));
    roles.reward = roles.reward.take().or(reward);
    let is_part = |&column: &usize| {
        let words = &guesser.words[column];
        mentions(words, PARTS) || words.last().is_some_and(|last| last.starts_with(char::is_numeric))
    };
    if found.len() > 1 && !found.iter().all(is_part) {
        let names = guesser.table.names(&found);
        return Err(guesser.table.sheet.refuse(format!(
            "each of {} could be the decision that was made. Name it, as in `{}`.",
            list_names(&names),
            ACTION.with(&names[..1])
        )));
    }
    (roles.actions, roles.is_unsure) = (found, rank > 0);
    roles.guessed.insert(0, (ACTION, roles.actions.clone()));
    Ok(())
}

/// Where each of `inputs` has a column with its next value, makes them the inputs and those the next values.
pub fn complete_next(roles: &mut Roles, table: &Table, inputs: &[usize]) {
    let guesser = Guesser::new(table);
    let rest = |column: usize| {
        guesser.words[column].iter().filter(|word| !is_among(word, "next new")).collect::<Vec<_>>()
    };
    let nexts = guesser.free(roles, |words, _| mentions(words, "next new"));
    let by_name: std::collections::HashMap<_, _> =
        nexts.iter().rev().map(|&column| (rest(column), column)).collect();
    let rewards = roles.reward_columns();
    let is_present = |column: &usize| nexts.binary_search(column).is_err() && !rewards.contains(column);
    let present: Vec<_> = inputs.iter().copied().filter(is_present).collect();
    let next = present.iter().map(|&input| by_name.get(&rest(input)).copied()).collect::<Option<Vec<_>>>();
    if let Some(next) = next.filter(|next| !next.is_empty() && roles.allowed.is_empty()) {
        (roles.inputs, roles.next) = (present, next);
    }
}
