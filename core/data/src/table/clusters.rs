//! Clusters of single decisions: rows that are not independent, such as all of a store that was treated as a whole.

use offbeat_policy::stats::{mean, median};

use super::excerpt::Excerpt;
use super::groups::Groups;
use super::names::{is_identifier, words};
use super::outcomes::Outcomes;
use super::profile::Table;
use super::roles::Roles;
use super::scale::Scale;
use super::screen::{autocorrelation, centred};
use super::times::Times;
use crate::MIN_TEST_EPISODES;

/// The action hardly varies within groups that explain this share of its variance.
const STEADY: f64 = 0.9;
/// Fewer labels than this, under a name that is not an id's, are more likely the logger's reasons than its units.
const UNNAMED_LABELS: usize = 20;
/// An action that is this much like the one before it was held over time.
const HELD: f64 = 0.8;
/// A column of amounts is no unit if 0 is this many times as common as its usual value.
const ZEROS: f64 = 5.0;

pub struct Clusters {
    pub column: usize,
    /// Of all rows.
    pub groups: Groups,
    /// Whether the action hardly varies within one.
    pub decide_action: bool,
}

pub struct Finder<'a> {
    pub table: &'a Table,
    pub excerpt: &'a Excerpt,
    pub outcomes: &'a Outcomes,
}

impl Finder<'_> {
    /// The groups are of the excerpt's rows.
    fn is_steady_within(&self, groups: &Groups) -> bool {
        let explains = |values: &Vec<f32>| groups.evidence(&centred(&self.excerpt.of(values))).1 >= STEADY;
        3 * groups.count <= 2 * groups.codes.len() && self.outcomes.actions.iter().all(explains)
    }

    /// A row with a blank is a cluster by itself.
    fn of_column(&self, column: usize) -> Clusters {
        let labels = self.table.sheet.rows().zip(0u32..).map(|(row, at)| {
            Some(self.table.value(&row, column))
                .filter(|value| !value.is_nan())
                .unwrap_or(-1e300 * f64::from(at + 1))
        });
        let groups = Groups::of_labels(labels);
        Clusters { column, decide_action: self.is_steady_within(&groups.among(&self.excerpt.rows)), groups }
    }

    /// Whether the action was decided once for each of a column's values, and not by a rule over their size.
    fn is_unit(&self, column: usize, scale: Scale) -> bool {
        let (profile, values) = (&self.table.columns[column], &self.excerpt.columns[column]);
        let is_named = is_identifier(&words(self.table.name(column)));
        let least = if is_named { MIN_TEST_EPISODES } else { UNNAMED_LABELS };
        let least = least.max(3 * self.outcomes.choices.as_ref().map_or(0, |choices| choices.count));
        if !matches!(scale, Scale::Amount | Scale::Category | Scale::ManyLabels)
            || profile.distinct < least
            || 10 * profile.filled < 9 * self.table.sheet.len()
            || !self.is_steady_within(&Groups::of_labels(values.iter().copied()))
        {
            return false;
        }
        let mut pairs: Vec<_> =
            values.iter().copied().zip(self.excerpt.of(&self.outcomes.actions[0])).collect();
        pairs.sort_by(|a, b| a.0.total_cmp(&b.0));
        let usual = |equal: &[(f64, f64)]| mean(&equal.iter().map(|pair| pair.1).collect::<Vec<_>>());
        let by_size: Vec<_> = pairs.chunk_by(|a, b| a.0 == b.0).map(usual).collect();
        // What an action costs or gives is 0 in all rows without it.
        let size = median(pairs.chunk_by(|a, b| a.0 == b.0).map(|equal| equal.len() as f64).collect());
        let is_result = !is_named && values.iter().filter(|own| **own == 0.0).count() as f64 > ZEROS * size;
        scale != Scale::Amount || (autocorrelation(&by_size) < 0.5 && !is_result)
    }

    /// The stretches of time over which the action was held. `rows` are all, in the order of time.
    fn of_stretches(&self, column: usize, times: &Times, rows: &[u32]) -> Option<Clusters> {
        let is_held = |values: &Vec<f32>| autocorrelation(&self.excerpt.of(values)) > HELD;
        let changes = |pair: &&[u32]| {
            self.outcomes.actions.iter().any(|all| all[pair[0] as usize] != all[pair[1] as usize])
        };
        let changes: Vec<_> =
            self.outcomes.actions.iter().all(is_held).then(|| rows.windows(2).filter(changes).collect())?;
        // Rows of one moment may just be sorted by their action.
        let at_once =
            changes.iter().filter(|pair| times.values[pair[0] as usize] == times.values[pair[1] as usize]);
        if changes.len() + 1 < MIN_TEST_EPISODES
            || 10 * at_once.count() > changes.len()
            || 2 * changes.len() > rows.len()
        {
            return None;
        }
        let (mut codes, mut passed) = (vec![0; times.values.len()], 0);
        for &row in rows {
            passed += usize::from(changes.get(passed).is_some_and(|pair| pair[1] == row));
            codes[row as usize] = passed as u32;
        }
        Some(Clusters { column, groups: Groups { codes, count: passed + 1 }, decide_action: true })
    }

    /// The stated clusters, or else the largest that decide the action. Their columns are noted in `roles`.
    pub fn find(&self, roles: &mut Roles, times: Option<(&Times, &[u32])>) -> Option<Clusters> {
        if let Some(&column) = roles.clusters.first() {
            return Some(self.of_column(column));
        }
        let (taken, rewards) = (roles.taken(self.table), roles.reward_columns());
        let is_open =
            |column: &usize| (!taken[*column] || roles.inputs.contains(column)) && !rewards.contains(column);
        let scaled = (0..taken.len())
            .filter(is_open)
            .map(|column| (column, Scale::of(self.table, roles, self.excerpt, column)));
        let units: Vec<_> = scaled
            .filter(|(column, scale)| !self.outcomes.actions.is_empty() && self.is_unit(*column, *scale))
            .collect();
        // A store's size may tell the stores apart, and is a cause of their decisions all the same.
        roles
            .clusters
            .extend(units.iter().filter(|(_, scale)| *scale != Scale::Amount).map(|(column, _)| column));
        let largest = units
            .iter()
            .min_by_key(|(column, scale)| (*scale == Scale::Amount, self.table.columns[*column].distinct));
        let stretches = || {
            roles.time.zip(times).and_then(|(column, (times, rows))| self.of_stretches(column, times, rows))
        };
        largest.map(|(column, _)| self.of_column(*column)).or_else(stretches)
    }
}
