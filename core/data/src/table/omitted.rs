//! Stops a run on what no input holds, if it predicts both the action and the reward.

use std::collections::BTreeMap;

use offbeat_policy::wording::{EPISODE, IGNORE, INDEPENDENT_ROWS, OBS, TRUNCATED};

use super::groups::Groups;
use super::inputs::Selector;
use super::names::{EPISODES_OR_GROUPS, mentions, words};
use super::numbers;
use super::profile::label_value;
use super::roles::Roles;
use super::scale::Scale;
use super::screen::Screen;
use super::timing::Timing;
use crate::finding::Finding;

/// This many of the words in free text are tested, and the times between so many columns of dates.
const WORDS: usize = 24;
const DATES: usize = 5;
/// Ids often rise with the time, which is adjusted for by itself. It is taken out in this many parts.
const PERIODS: usize = 64;
/// What is all but an input still predicts a little, since inputs are taken in eighths. It must explain this share
/// of the action.
pub const LEAST_SHARE: f64 = 0.02;

/// The ways in which some texts fall into groups: by their number, their first and last word, and each common word.
fn groupings(texts: &[String]) -> Vec<Groups> {
    fn words(text: &str) -> impl DoubleEndedIterator<Item = &str> {
        text.split(|sign: char| !sign.is_alphabetic()).filter(|word| !word.is_empty())
    }
    let mut rows = BTreeMap::<_, Vec<_>>::new();
    for (row, text) in texts.iter().enumerate() {
        words(text).for_each(|word| rows.entry(word).or_default().push(row));
    }
    let mut common: Vec<_> = rows.into_values().collect();
    common.iter_mut().for_each(Vec::dedup);
    common.sort_by_key(|rows| rows.len().abs_diff(texts.len() / 2));
    let has_word = |rows: &Vec<usize>| {
        Groups::of_labels((0..texts.len()).map(|row| rows.binary_search(&row).is_ok().into()))
    };
    let mut numbers: Vec<_> = texts.iter().map(|text| numbers::first_in(text).unwrap_or(f64::NAN)).collect();
    // Ids that merely rise or fall say no more than the rows' order.
    let rises = numbers.windows(2).filter(|pair| pair[1] > pair[0]).count();
    let falls = numbers.windows(2).filter(|pair| pair[1] < pair[0]).count();
    if 10 * rises.max(falls) > 9 * texts.len() {
        numbers.clear();
    }
    let label = |word: Option<&str>| word.map_or(f64::NAN, label_value);
    let first = Groups::of_labels(texts.iter().map(|text| label(words(text).next())));
    let last = Groups::of_labels(texts.iter().map(|text| label(words(text).next_back())));
    [Groups::of_amounts(&numbers), first, last]
        .into_iter()
        .chain(common.iter().take(WORDS).map(has_word))
        .collect()
}

impl Selector<'_> {
    /// Whether something in the cells of a column of ids or free text predicts both, beside the time.
    pub fn text_confounds(&self, column: usize, roles: &Roles) -> bool {
        let (table, rows) = (self.table, &self.excerpt.rows);
        // A wide table's rows are slow to unpack, and this is done for each such column.
        let most = (20_000_000 / table.columns.len().pow(2)).max(300);
        let text = |&row: &u32| table.sheet.row(row as usize).cells[column].text().to_lowercase();
        let texts: Vec<_> = rows.iter().take(most).map(text).collect();
        let mut screen = self.screen.clone();
        if let Some(time) = roles.time {
            screen.add(&Groups::of_quantiles(&self.excerpt.columns[time], PERIODS));
        }
        groupings(&texts).iter().any(|groups| screen.test(groups).both())
    }

    /// The error for such a column.
    pub fn refuse_text(&self, column: usize, roles: &Roles) -> Option<Finding> {
        let table = self.table;
        let row = table.sheet.rows().find(|row| !row.cells[column].is_blank())?;
        let otherwise = match table.names(&roles.inputs) {
            names if names.is_empty() => String::new(),
            names => {
                format!(" Only if it was recorded after the decision, give `{}`.", OBS.with(&names))
            }
        };
        let message = format!(
            "this column predicts both the action and the reward, so a verdict without it could be false. But cells such as {:?} are neither amounts nor labels that recur. Add what they say as a column of plain numbers or of a few labels.{otherwise}",
            format!("{:.60}", row.cells[column].text())
        );
        Some(Finding::error(message).at(table.sheet.place(&row, column)))
    }

    /// An error if the time between two of `columns` predicts both, as a booking's lead time can.
    pub fn refuse_interval(&self, columns: &[usize]) -> Option<Finding> {
        let (table, values) = (self.table, &self.excerpt.columns);
        let is_date =
            |&&column: &&usize| self.scales[column] == Scale::Date && self.timings[column] != Timing::After;
        let dates: Vec<_> = columns.iter().filter(is_date).take(DATES).copied().collect();
        let confounds = |&(from, to): &(usize, usize)| {
            let between: Vec<_> = values[to].iter().zip(&values[from]).map(|(to, from)| to - from).collect();
            let found = self.screen.test(&Groups::of_amounts(&between));
            table.kind(from) == table.kind(to) && found.both() && found.share > LEAST_SHARE
        };
        let mut pairs = (0..dates.len()).flat_map(|to| (0..to).map(move |from| (from, to)));
        let (from, to) = pairs.find_map(|(from, to)| Some((dates[from], dates[to])).filter(confounds))?;
        let message = format!(
            "the time from {:?} to this predicts both the action and the reward, so a verdict without it could be false. Add it as a column of numbers. Only if this was recorded after the decision, give `{}`.",
            table.name(from),
            IGNORE.with(&[table.name(to)])
        );
        Some(Finding::error(message).at(table.sheet.place(&table.sheet.row(0), to)))
    }

    /// An error if a column that was guessed to join rows into episodes, or to part them, predicts both. It is for
    /// rows that do not follow from one another, so that the guess rests on a name alone.
    pub fn refuse_guessed_episodes(&self, roles: &Roles) -> Option<Finding> {
        let (table, screen) = (self.table, Screen::of_single_decisions(self.screen));
        let episode =
            roles.episode.filter(|&column| mentions(&words(table.name(column)), EPISODES_OR_GROUPS));
        [(EPISODE, episode), (TRUNCATED, roles.truncated)].into_iter().find_map(|(name, column)| {
            let column = column.filter(|_| roles.was_guessed(name))?;
            let found = screen.test(&Groups::of_labels(self.excerpt.columns[column].iter().copied()));
            let message = format!(
                "this column predicts both the action and the reward, and no row follows from the one before. If each row stands alone, give `{INDEPENDENT_ROWS}`, which makes it an input. If it marks runs in which decisions have later effects, give `{}`.",
                name.with(&[table.name(column)])
            );
            (found.both() && found.share > LEAST_SHARE)
                .then(|| Finding::error(message).at(table.sheet.place(&table.sheet.row(0), column)))
        })
    }
}
