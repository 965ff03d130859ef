//! Divides the rows of a process into decisions, at the pace at which its actions change.
//!
//! A decision begins wherever an action changes. An action that is held for longer counts as several, of equal length.

use offbeat_policy::error::{Result, require};
use offbeat_policy::stats::median;
use offbeat_policy::text::count;
use offbeat_policy::wording::{HOLD, INTERVAL};

use super::order::Order;
use super::profile::Table;
use super::roles::Roles;
use crate::config::DataConfig;
use crate::finding::Finding;
use crate::recipe::Pace;

/// A pace is inferred from at least so many changes, and is at least so many rows.
const LEAST_CHANGES: usize = 10;
const LEAST_ROWS: usize = 3;
/// It leaves at least so many decisions.
const LEAST_DECISIONS: usize = 400;

/// Run after run: for how many rows each action stands.
pub struct Holds(Vec<Vec<usize>>);

fn common_divisor(a: usize, b: usize) -> usize {
    if b == 0 { a } else { common_divisor(b, a % b) }
}

/// That of the rows themselves.
pub fn row_pace(roles: &Roles, order: &Order) -> Pace {
    let seconds = order.times.as_ref().filter(|times| times.are_dates).map(|times| {
        let pause = |pair: &[u32]| times.values[pair[1] as usize] - times.values[pair[0] as usize];
        let pauses = order.episodes().flat_map(|(rows, _)| rows.windows(2).map(pause));
        median(pauses.filter(|pause| *pause > 0.0).collect())
    });
    let is_continuing = roles.episode.is_none() && roles.flags() == [None; 3];
    Pace {
        rows: 1,
        seconds: seconds.filter(|seconds| seconds.is_finite()),
        is_continuing: is_continuing && order.episodes().all(|(_, is_cut)| is_cut),
    }
}

impl Holds {
    pub fn new(table: &Table, roles: &Roles, order: &Order) -> Self {
        let of_run = |(rows, _): (&[u32], bool)| {
            let (mut lengths, mut before) = (Vec::new(), vec![f64::NAN; roles.actions.len()]);
            for row in rows.iter().map(|row| table.sheet.part_of(*row as usize, &roles.actions)) {
                let mut changes = false;
                for (before, column) in before.iter_mut().zip(&roles.actions) {
                    changes |= std::mem::replace(before, table.value(&row, *column)) != *before;
                }
                match lengths.last_mut().filter(|_| !changes) {
                    Some(length) => *length += 1,
                    None => lengths.push(1),
                }
            }
            lengths
        };
        Self(order.episodes().map(of_run).collect())
    }

    /// In ascending order. A run may begin or stop in the middle of one, so its first and last are left out.
    fn whole(&self) -> Vec<usize> {
        let mut all: Vec<_> =
            self.0.iter().flat_map(|run| run.iter().skip(1).rev().skip(1)).copied().collect();
        all.sort_unstable();
        all
    }

    /// In a continuing process, the time that nine in ten actions stand. The decisions of an episode must add up to its
    /// length, so there it is the time of which all are multiples.
    fn inferred(&self, is_continuing: bool) -> usize {
        let (whole, rows) = (self.whole(), self.0.iter().flatten().sum::<usize>());
        let found = match is_continuing {
            _ if whole.len() < LEAST_CHANGES => 1,
            true => whole[whole.len() / 10].min(rows / LEAST_DECISIONS),
            false => self.0.iter().flat_map(|run| &run[..run.len() - 1]).copied().fold(0, common_divisor),
        };
        if found < LEAST_ROWS { 1 } else { found }
    }

    /// As it is stated, or was for the policy that is judged, or as the log shows it.
    pub fn pace(
        &self,
        of_rows: Pace,
        roles: &Roles,
        config: &DataConfig,
        findings: &mut Vec<Finding>,
    ) -> Result<Pace> {
        let is_by_row = roles.propensity.is_some() || !roles.next.is_empty();
        let inherited = config.inherited_recipe.as_ref().and_then(|recipe| recipe.pace);
        let rows = match (&config.hold, inherited) {
            _ if config.comparison.is_some() => 1,
            (Some(span), _) => {
                let rows = of_rows.rows_in(span, "data.hold")?;
                let message = format!(
                    "is shorter than the time between two rows. Give at least {}, or a shorter {INTERVAL}.",
                    of_rows.span(1)
                );
                require(rows > 0, "data.hold", message)?;
                let message = "cannot join rows that each have their own probability, next observation or late reward. Leave it out.";
                require(
                    rows == 1 || !(is_by_row || config.reward_delay.is_some_and(|rows| rows > 0)),
                    "data.hold",
                    message,
                )?;
                let whole = self.whole();
                let usual = whole.get(whole.len() / 2).copied().unwrap_or(rows);
                let message = format!(
                    "is {}, but the logged actions usually change after {}, so the log does not show what holding them does. Give at most {}.",
                    of_rows.describe(rows),
                    of_rows.describe(usual),
                    of_rows.span(2 * usual)
                );
                require(rows <= 2 * usual, "data.hold", message)?;
                rows
            }
            (_, Some(own)) if own.rows > 1 => {
                let ratio = own.seconds.zip(of_rows.seconds).map_or(1.0, |(own, here)| own / here);
                (own.rows as f64 * ratio).round().max(1.0) as usize
            }
            _ if config.judges || is_by_row || config.counts_rows() => 1,
            _ => self.inferred(of_rows.is_continuing),
        };
        findings.extend((rows > 1 && config.hold.is_none() && !config.judges).then(|| {
            Finding::note(format!(
                "the logged actions mostly stand for {} or more, so a step is one decision of {}, and the policy decides that often. For another pace, give {HOLD}.",
                of_rows.describe(rows),
                count(rows, "row")
            ))
        }));
        Ok(Pace { rows, ..of_rows })
    }

    /// The rows of each decision, in the order of the runs' rows.
    pub fn decisions(&self, pace: Pace) -> impl Iterator<Item = usize> {
        self.0.iter().flatten().flat_map(move |&length| {
            let parts = ((length + pace.rows / 2) / pace.rows).max(1);
            (0..parts).map(move |part| (part + 1) * length / parts - part * length / parts)
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_hold_is_divided_evenly_and_a_short_one_stays_whole() {
        let pace = Pace { rows: 4, seconds: None, is_continuing: true };
        assert_eq!(
            Holds(vec![vec![1, 5, 11], vec![6]]).decisions(pace).collect::<Vec<_>>(),
            [1, 5, 3, 4, 4, 3, 3]
        );
    }

    #[test]
    fn the_pace_is_that_of_the_short_holds_or_of_the_grid() {
        let holds = Holds(vec![[[6].as_slice(), &[24, 30, 48, 72].repeat(5)].concat().repeat(20)]);
        assert_eq!([holds.inferred(true), holds.inferred(false)], [24, 6]);
        assert_eq!(Holds(vec![[1, 2, 1, 5].repeat(500)]).inferred(true), 1);
    }
}
