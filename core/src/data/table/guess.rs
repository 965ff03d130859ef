//! Guesses the roles that the user left open, from the columns' names and kinds.

use std::collections::HashSet;

use super::formula::Formula;
use super::profile::{Kind, Table};
use super::roles::{Reason, Roles};
use crate::data::config::DataConfig;

/// Words, the surest first. The first group can mean nothing else.
pub const ACTIONS: [&str; 7] = [
    "action actions",
    "act decision treatment choice arm variant",
    "offer offered",
    "setpoint setpoints sp",
    "control command dose valve",
    "discount promotion coupon campaign order",
    "price",
];
pub const REWARDS: [&str; 8] = [
    "reward rewards",
    "profit pnl rew",
    "payoff margin",
    "yield",
    "revenue sales",
    "outcome result score",
    "converted conversion clicked click purchased accepted",
    "cost loss",
];
const EPISODES: &str = "episode eps ep trajectory traj run batch session game lot";
const TIMES: &str = "t time step timestep timestamp ts tick date datetime";
/// These are a time only if they never recur within an episode.
const CYCLES: &str = "day week month period hour minute";
const UNITS: &str = "s sec seconds ms min utc unix local stamp";
const NUMBERING: &str = "id no nr num number index idx";
const IDENTIFIERS: &str = "id uuid guid unnamed";
const PROBABILITIES: &str = "propensity pscore prob probability logp logprob";
pub const PERMISSIONS: &str = "allowed allow eligible permitted can mask";
/// A column with one of these is about the past or the plan, and so neither the decision nor its result.
pub const EARLIER: &str = "prev previous last prior past lag lifetime ytd history historical avg average mean expected forecast predicted planned target unit credit risk competitor";
pub const LATER: &str = "next after post";
/// Text with more different values than this is no category, unless the user says so.
const MANY_LABELS: usize = 100;

/// The words of a name in lower case, with runs of digits as words of their own.
pub fn words(name: &str) -> Vec<String> {
    let letters: Vec<_> = name.chars().collect();
    let joins = |a: &char, b: &char| {
        a.is_alphanumeric()
            && b.is_alphanumeric()
            && a.is_numeric() == b.is_numeric()
            && !(a.is_lowercase() && b.is_uppercase())
    };
    let words = letters
        .chunk_by(joins)
        .filter(|word| word[0].is_alphanumeric())
        .map(|word| String::from_iter(word).to_lowercase());
    let joined = words.collect::<Vec<_>>().join(" ").replace("set point", "setpoint").replace("pn l", "pnl");
    joined.split_whitespace().map(str::to_owned).collect()
}

pub fn is_among(word: &str, list: &str) -> bool {
    list.split(' ').any(|known| known == word)
}

pub fn mentions(words: &[String], list: &str) -> bool {
    words.iter().any(|word| is_among(word, list))
}

/// Whether a name has one of `list`, and else only words of `besides`.
fn means(words: &[String], list: &str, besides: &str) -> bool {
    mentions(words, list) && words.iter().all(|word| is_among(word, list) || is_among(word, besides))
}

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
        let rewards = roles.reward_columns();
        let is_free = |column: usize| {
            !roles.is_taken(column) && !rewards.contains(&column) && self.table.kind(column) != Kind::Empty
        };
        (0..self.words.len()).filter(|&column| fits(&self.words[column], column) && is_free(column)).collect()
    }

    fn is_flag(&self, column: usize) -> bool {
        self.table.kind(column).is_numeric() && self.table.columns[column].distinct <= 4
    }

    /// The columns of the surest group of words that any has, with that group's rank.
    fn ranked(
        &self,
        roles: &Roles,
        groups: &[&str],
        letter: &str,
        fits: impl Fn(usize) -> bool,
    ) -> (usize, Vec<usize>) {
        let of_group = |(rank, group): (usize, &&str)| {
            let found = self.free(roles, |words, column| {
                let is_other = [EARLIER, LATER, PERMISSIONS, PROBABILITIES, "recommended count date"]
                    .iter()
                    .any(|list| mentions(words, list));
                (mentions(words, group) || (rank == 1 && words == [letter])) && !is_other && fits(column)
            });
            let exact: Vec<_> =
                found.iter().copied().filter(|&column| self.words[column].len() == 1).collect();
            (rank, if exact.is_empty() { found } else { exact })
        };
        groups.iter().enumerate().map(of_group).find(|(_, found)| !found.is_empty()).unwrap_or_default()
    }

    fn is_identifier(&self, column: usize) -> bool {
        let (profile, words, rows) =
            (&self.table.columns[column], &self.words[column], self.table.sheet.len());
        let is_many = profile.distinct > MANY_LABELS
            || (profile.distinct > 20 && 2 * profile.distinct > profile.filled);
        let counts_rows = || {
            let value = |row: usize| self.table.number(&self.table.sheet.row(row), column);
            rows > 20
                && (1..rows.min(200)).all(|row| value(row) == value(row - 1) + 1.0)
                && value(rows - 1) > value(0)
        };
        let is_named = (mentions(words, IDENTIFIERS)
            && words.last().is_some_and(|last| is_among(last, IDENTIFIERS) || words[0] == "unnamed"))
            || means(words, "customer client user account patient row index key", NUMBERING) && is_many;
        is_named || (profile.kind == Kind::Text && is_many) || (profile.kind == Kind::Number && counts_rows())
    }

    fn time(&self, roles: &Roles) -> Option<usize> {
        let table = self.table;
        let is_plain = |words: &[String]| {
            ![EARLIER, LATER, "birth born dob signup since joined due expiry end"]
                .iter()
                .any(|list| mentions(words, list))
        };
        let dates = self.free(roles, |words, column| table.kind(column) == Kind::Date && is_plain(words));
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

    /// The column with an input's next value.
    fn next_of(&self, input: usize, candidates: &[usize]) -> Option<usize> {
        let rest = |column: usize| {
            self.words[column].iter().filter(|word| !is_among(word, "next new")).collect::<Vec<_>>()
        };
        candidates.iter().copied().find(|&column| rest(column) == rest(input))
    }
}

/// Guesses the time alone, and the time of day beside it.
pub fn complete_time(roles: &mut Roles, table: &Table) {
    let guesser = Guesser::new(table);
    if roles.time.is_none() {
        roles.time = guesser.time(roles);
        roles.guessed.push(("--time", Vec::from_iter(roles.time)));
    }
    if roles.time.is_some_and(|time| {
        table.kind(time) == Kind::Date
            && !table.sheet.rows().take(100).any(|row| row.cells[time].text().contains(':'))
    }) {
        roles.clock = guesser.free(roles, |_, column| table.kind(column) == Kind::Clock).first().copied();
    }
}

/// Guesses a lone `done`, for which there is no setting.
pub fn complete_done(roles: &mut Roles, table: &Table) {
    let guesser = Guesser::new(table);
    roles.done = guesser
        .free(roles, |words, column| means(words, "done dones", "is episode") && guesser.is_flag(column))
        .first()
        .copied();
}

pub fn complete(roles: &mut Roles, table: &Table, config: &DataConfig) {
    let guesser = Guesser::new(table);
    let flag = |roles: &Roles, list| {
        guesser
            .free(roles, |words, column| means(words, list, "is episode") && guesser.is_flag(column))
            .first()
            .copied()
    };
    let is_probability = |words: &[String], column| {
        table.kind(column) == Kind::Number
            && means(words, PROBABILITIES, "action actions log behavior behaviour logging logger")
    };
    let found = [
        flag(roles, "terminated terminateds terminal terminals termination terminations"),
        flag(roles, "truncated truncateds truncation truncations timeout timeouts"),
        guesser.free(roles, is_probability).first().copied(),
    ];
    let open = [
        (&mut roles.terminated, "--terminated"),
        (&mut roles.truncated, "--truncated"),
        (&mut roles.propensity, "--propensity"),
    ];
    for ((role, name), found) in open.into_iter().zip(found).filter(|((role, _), _)| role.is_none()) {
        *role = found;
        roles.guessed.push((name, Vec::from_iter(found)));
    }
    complete_done(roles, table);
    if roles.episode.is_none() && config.rows.is_none() {
        let is_episode = |words: &[String], column: usize| {
            means(words, EPISODES, NUMBERING) && table.kind(column) != Kind::Truth
        };
        roles.episode = guesser.free(roles, is_episode).first().copied();
        roles.guessed.push(("--episode", Vec::from_iter(roles.episode)));
    }
    complete_time(roles, table);

    if roles.actions.is_empty() {
        let fits = |column: usize| {
            let is_many = table.columns[column].distinct > MANY_LABELS && guesser.is_identifier(column);
            !matches!(table.kind(column), Kind::Date | Kind::Clock)
                && !is_many
                && !REWARDS[..7].iter().any(|list| mentions(&guesser.words[column], list))
        };
        // A reward's formula may well hold the action, as in `price * sold`.
        let reward = roles.reward.take_if(|formula| formula.columns().len() > 1);
        let (rank, found) = guesser.ranked(roles, &ACTIONS, "a", fits);
        (roles.actions, roles.is_unsure, roles.reward) = (found, rank > 0, roles.reward.take().or(reward));
        roles.guessed.insert(0, ("--action", roles.actions.clone()));
    }
    if roles.reward.is_none()
        && let (rank, found) = guesser.ranked(roles, &REWARDS, "r", |column| table.kind(column).is_numeric())
        && let [column] = found[..]
    {
        let sign = if rank == REWARDS.len() - 1 { "-" } else { "" };
        roles.reward = Formula::new(&format!("{sign}{}", table.name(column)), &table.sheet.names).ok();
        roles.is_unsure |= rank > 0;
        roles.guessed.insert(usize::from(config.action.is_empty()), ("--reward", vec![column]));
    }
    if roles.allowed.is_empty() && !config.judges && roles.actions.len() == 1 {
        roles.allowed = guesser.free(roles, |words, column| {
            words.len() > 1 && mentions(words, PERMISSIONS) && guesser.is_flag(column)
        });
    }
    inputs(roles, &guesser);
}

/// All that is left, but for identifiers and times. What is recorded later is left out once the rows' order is known.
fn inputs(roles: &mut Roles, guesser: &Guesser) {
    let table = guesser.table;
    let nexts = guesser.free(roles, |words, _| mentions(words, "next new"));
    if roles.inputs.is_empty() {
        for column in (0..table.columns.len()).filter(|&column| !roles.is_taken(column)).collect::<Vec<_>>() {
            let profile = &table.columns[column];
            match profile.kind {
                _ if roles.categories.contains(&column) => roles.inputs.push(column),
                kind if 2 * profile.filled < table.sheet.len()
                    || kind == Kind::Empty
                    || (kind == Kind::Text && profile.distinct == 1) =>
                {
                    roles.left_out.push((column, Reason::Empty))
                }
                Kind::Date | Kind::Clock => roles.left_out.push((column, Reason::Time)),
                _ if guesser.is_identifier(column) => roles.left_out.push((column, Reason::Identifier)),
                _ => roles.inputs.push(column),
            }
        }
    }
    let rewards = roles.reward_columns();
    let present: Vec<_> = roles
        .inputs
        .iter()
        .copied()
        .filter(|column| !nexts.contains(column) && !rewards.contains(column))
        .collect();
    let next = present.iter().map(|&input| guesser.next_of(input, &nexts)).collect::<Option<Vec<_>>>();
    if let Some(next) = next.filter(|next| !next.is_empty() && roles.allowed.is_empty()) {
        (roles.inputs, roles.next) = (present, next);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_split_into_words_however_they_are_joined() {
        assert_eq!(words("TIC101.SP"), ["tic", "101", "sp"]);
        assert_eq!(words("feedSetPoint (t/h)"), ["feed", "setpoint", "t", "h"]);
        assert_eq!(words("PnL_EUR"), ["pnl", "eur"]);
    }
}
