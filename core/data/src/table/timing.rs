//! Whether a column was recorded before the decision or after it, as far as its name and its values say. A
//! post-treatment variable among the inputs is leakage.

use std::collections::HashMap;

use offbeat_policy::stats::{correlation, median, std_dev};

use super::excerpt::Excerpt;
use super::formula::When;
use super::groups::Groups;
use super::names::{EARLIER, LATER, REWARDS, is_among, is_known_before, mentions, nouns, words};
use super::outcomes::Outcomes;
use super::profile::{Kind, Table};
use super::roles::Roles;
use super::screen::{centred, residuals};

/// Besides the words for a reward.
const RESULTS: &str = "response responded bought sold redeemed churned refunded recommended";
/// As the whole name of a yes or no, these are what came of a decision.
const EVENTS: &str = "bought purchase purchased converted conversion click clicked visit visited response responded redeemed churn churned refunded accepted opened returned sold survived died death recovered readmitted success outcome result";
/// In a reward's formula, these are results too.
const TERMS: &str = "units quantity qty volume demand orders energy power kwh fuel steam waste scrap defects output throughput penalty spend spent income purity quality";
/// A column that follows the reward this closely is another spelling of it.
const CLOSE: f64 = 0.98;
/// One that follows it this closely may be a result, or only a good forecast.
const NEAR: f64 = 0.8;
/// Fewer rows than these can agree by chance.
const ENOUGH: usize = 20;
/// The reward is compared with a sum of at most this many columns.
const SUMMED: usize = 8;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Timing {
    Before,
    Unknown,
    /// One sign says that it is a result.
    LikelyAfter,
    /// Two signs do, or one that leaves no doubt.
    After,
}

pub struct TimingEvidence<'a> {
    pub table: &'a Table,
    pub roles: &'a Roles,
    pub excerpt: &'a Excerpt,
    pub outcomes: &'a Outcomes,
    /// Those of the excerpt's rows.
    pub rewards: &'a [f64],
    pub is_independent: bool,
    /// A reward that stands in a later row is made of what was known in that row.
    pub is_delayed: bool,
}

impl TimingEvidence<'_> {
    /// That of each of `columns`.
    pub fn timings(&self, columns: &[usize]) -> Vec<Timing> {
        let (table, roles) = (self.table, self.roles);
        let mut parts =
            roles.reward.as_ref().map_or(Vec::new(), |formula| formula.columns_at(&[When::Now, When::Last]));
        parts.retain(|column| !roles.actions.contains(column));
        let is_result = |words: &[String]| {
            let is_listed = |word: &String| {
                word != "score" && REWARDS.iter().chain([&RESULTS]).any(|list| is_among(word, list))
            };
            words.iter().any(is_listed)
                && !mentions(words, EARLIER)
                && !mentions(words, "region segment tier country center centre channel")
        };
        let named: Vec<_> =
            columns.iter().copied().filter(|&column| is_result(&words(table.name(column)))).collect();
        let (terms, actions) = (
            self.terms(&named),
            roles.actions.iter().flat_map(|&column| nouns(table.name(column))).collect::<Vec<_>>(),
        );
        let mut uses = HashMap::<_, usize>::new();
        table
            .sheet
            .names
            .iter()
            .flat_map(|name| words(name))
            .for_each(|word| *uses.entry(word).or_default() += 1);
        let timing = |&column: &usize| {
            let (words, values) = (words(table.name(column)), &self.excerpt.columns[column]);
            let (is_part, is_named) = (parts.contains(&column), is_result(&words));
            let is_before = (is_known_before(&words) && !is_named)
                || table.sheet.of_folders.contains(&column)
                || [roles.time, roles.clock].contains(&Some(column));
            let is_sole_part =
                parts == [column] && (self.is_independent || roles.reward_columns().len() == 1);
            // In a process, the reward may well follow from the state alone.
            let is_compared = self.is_independent && table.kind(column).is_numeric();
            let is_event = matches!(&words[..], [word] if is_among(word, EVENTS))
                && table.columns[column].distinct <= 2
                && table.kind(column) != Kind::Text;
            // Such as `after_hours` or `next_flight`, with no other column for the same thing before.
            let may_be_plan = self.is_independent
                && !is_named
                && !is_part
                && matches!(&words[..], [first, .., last] if is_among(first, LATER) && uses[last] == 1);
            if self.is_delayed && !mentions(&words, LATER) {
                return if is_before { Timing::Before } else { Timing::Unknown };
            } else if (mentions(&words, LATER) && !may_be_plan) || is_sole_part {
                return Timing::After;
            } else if is_before {
                return Timing::Before;
            } else if is_event || (is_compared && follows(values, self.rewards)) {
                return Timing::After;
            }
            // A name such as `annual_revenue` may well be that of a good forecast.
            let is_near = || {
                let (values, rewards) = known_pairs(values, self.rewards);
                let is_plain =
                    |noun: &String| is_among(noun, "net gross") || is_result(std::slice::from_ref(noun));
                (is_part || nouns(table.name(column)).iter().all(is_plain))
                    && is_compared
                    && values.len() >= ENOUGH
                    && correlation(&values, &rewards).abs() > NEAR
            };
            let is_about_action = words.iter().any(|word| actions.contains(word));
            let signs = usize::from(is_part || may_be_plan)
                + usize::from(is_named || (is_part && mentions(&words, TERMS)));
            match signs {
                0 if is_about_action && self.follows_action(column) => Timing::After,
                0 => Timing::Unknown,
                1 if !(terms.contains(&column) || is_near() || self.follows_action(column)) => {
                    Timing::LikelyAfter
                }
                _ => Timing::After,
            }
        };
        columns.iter().map(timing).collect()
    }

    /// Those of some columns that the reward is a sum of, beside the action.
    fn terms(&self, columns: &[usize]) -> Vec<usize> {
        let columns: Vec<_> = columns
            .iter()
            .copied()
            .filter(|&column| self.table.kind(column).is_numeric())
            .take(SUMMED)
            .collect();
        let rest = |without: Option<usize>| {
            let own = columns
                .iter()
                .filter(|column| Some(**column) != without)
                .map(|&column| centred(&self.excerpt.columns[column]));
            let actions = self.outcomes.actions.iter().map(|values| centred(&self.excerpt.of(values)));
            std_dev(&residuals(&centred(self.rewards), &own.chain(actions).collect::<Vec<_>>()))
        };
        let least = rest(None) + 1e-9 * std_dev(&centred(self.rewards));
        let is_sum = self.rewards.len() >= ENOUGH && least < 0.2 * std_dev(&centred(self.rewards));
        columns.iter().copied().filter(|&column| is_sum && rest(Some(column)) > 2.0 * least).collect()
    }

    /// Whether the action says what the column holds.
    fn follows_action(&self, column: usize) -> bool {
        let values = &self.excerpt.columns;
        self.roles.actions.iter().any(|&action| is_function_of(&values[column], &values[action]))
    }
}

/// Whether values vary, and each of a few `others` always has the same one.
pub fn is_function_of(values: &[f64], others: &[f64]) -> bool {
    let [own, theirs] = [values, others].map(|values| Groups::of_labels(values.iter().copied()));
    let pairs = own.codes.iter().zip(&theirs.codes);
    let pairs = pairs.map(|(own, other)| f64::from(*own) * theirs.count as f64 + f64::from(*other));
    values.len() >= ENOUGH
        && (2..=theirs.count).contains(&own.count)
        && 10 * theirs.count <= values.len()
        && Groups::of_labels(pairs).count == theirs.count
}

fn known_pairs(values: &[f64], rewards: &[f64]) -> (Vec<f64>, Vec<f64>) {
    values.iter().zip(rewards).filter(|(a, b)| a.is_finite() && b.is_finite()).unzip()
}

/// Whether values follow others closely, or leave 0 only where those leave their usual value.
pub fn follows(values: &[f64], others: &[f64]) -> bool {
    let (values, others) = known_pairs(values, others);
    let rests_alike = |usual: f64| {
        let moved = values.iter().filter(|value| **value != 0.0).count();
        let resting = others.iter().filter(|other| **other == usual).count();
        // Were they independent, this would hardly ever be so.
        let surprise = moved as f64 * -(1.0 - resting as f64 / others.len() as f64).ln();
        moved >= 10
            && resting >= 10
            && surprise > 20.0
            && values.iter().zip(&others).all(|(value, other)| *value == 0.0 || *other != usual)
    };
    values.len() >= ENOUGH
        && (correlation(&values, &others).abs() > CLOSE
            || rests_alike(0.0)
            || rests_alike(median(others.clone())))
}
