//! How a column's values compare with each other: as amounts, as labels or not at all.

use super::excerpt::Excerpt;
use super::groups::Groups;
use super::names::{is_identifier, is_index, words};
use super::profile::{Kind, Table};
use super::roles::Roles;

/// With more labels than this, a column is described by statistics, and not by a flag for each.
pub const MANY_LABELS: usize = 100;
/// An identifier with no more labels than this is an input whatever it predicts.
const FEW_LABELS: usize = 20;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Scale {
    Amount,
    Category,
    /// Labels that recur, but so many that they are inputs only if they predict something.
    ManyLabels,
    /// Labels that hardly recur.
    Unique,
    /// The rows' own numbers.
    Counter,
    Date,
    Constant,
}

impl Scale {
    pub fn of(table: &Table, roles: &Roles, excerpt: &Excerpt, column: usize) -> Self {
        let (profile, words, values) =
            (&table.columns[column], words(table.name(column)), &excerpt.columns[column]);
        let is_named = is_identifier(&words) && !profile.has_fractions && profile.kind == Kind::Number;
        let is_whole = profile.kind == Kind::Number && !profile.has_fractions;
        let counts = || {
            let steps = values.windows(2).filter(|pair| (pair[1] - pair[0]).abs() == 1.0);
            let is_rising = [1.0, -1.0].iter().any(|step| {
                10 * steps.clone().filter(|pair| pair[1] - pair[0] == *step).count() > 9 * values.len()
            });
            values.len() > 20 && is_rising && 2 * profile.distinct > profile.filled.min(2048)
        };
        let hardly_recurs = words != ["index"] || 2 * profile.distinct > profile.filled.min(2048);
        let is_stated = roles.categories.contains(&column);
        match profile.kind {
            Kind::Empty => Self::Constant,
            _ if is_stated && profile.distinct <= MANY_LABELS => Self::Category,
            _ if is_stated => Self::ManyLabels,
            _ if profile.distinct == 1 && profile.filled == table.sheet.len() => Self::Constant,
            Kind::Date | Kind::Clock => Self::Date,
            _ if is_whole && (counts() || (is_index(&words) && hardly_recurs)) => Self::Counter,
            Kind::Number | Kind::Truth if !is_named && !profile.is_padded => Self::Amount,
            _ => {
                let sizes = Groups::of_labels(values.iter().copied().filter(|value| !value.is_nan())).sizes();
                let (rows, alone) =
                    (sizes.iter().sum::<usize>(), sizes.iter().filter(|size| **size == 1).count());
                let are_words = profile.kind == Kind::Text && !is_identifier(&words);
                let most = if are_words && 2 * sizes.len() <= rows { MANY_LABELS } else { FEW_LABELS };
                match sizes.len() {
                    _ if is_named && sizes.len() > 2 && alone == rows => Self::Unique,
                    labels if labels <= most && profile.distinct <= 4 * MANY_LABELS => Self::Category,
                    _ if 5 * alone > 4 * rows => Self::Unique,
                    _ => Self::ManyLabels,
                }
            }
        }
    }
}
