//! Sorts a table's rows into episodes, in the order of time.

use std::collections::{HashMap, HashSet};

use super::dates;
use super::profile::Table;
use super::roles::{Reason, Roles};
use super::settings::{Rows, Span};
use super::times::{Times, sorted};
use crate::data::config::DataConfig;
use crate::data::finding::{Finding, Tally};
use crate::data::names::by_name;
use crate::error::{Result, require};
use crate::stats::{correlation, median};
use crate::text::count;

/// Whether rows follow from one another is judged on this many of them, and of their columns.
const LOOKED_AT: (usize, usize) = (5000, 30);

#[derive(Default)]
pub struct Order {
    /// Episode after episode.
    pub rows: Vec<u32>,
    /// Where each episode ends among them, and whether it was cut off there by a gap or the log's end.
    ends: Vec<(u32, bool)>,
    /// Rows without a usable time or episode, each with that column.
    pub unplaced: Vec<(usize, usize)>,
    /// What holds for a table without an episode column.
    pub rows_are: Option<Rows>,
    pub is_independent: bool,
}

impl Order {
    pub fn episodes(&self) -> impl Iterator<Item = (&[u32], bool)> {
        let mut start = 0;
        self.ends.iter().map(move |&(end, is_cut)| {
            (&self.rows[std::mem::replace(&mut start, end as usize)..end as usize], is_cut)
        })
    }
}

struct Sorter<'a> {
    table: &'a Table,
    roles: &'a Roles,
    times: Option<Times>,
    /// By row: its file, and whether it has an end flag.
    facts: Vec<(u32, bool)>,
    /// The rows that stand before one without a place.
    cut_after: HashSet<u32>,
    restarts: usize,
    ties: Tally,
}

impl Sorter<'_> {
    fn time(&self, row: &u32) -> f64 {
        self.times.as_ref().map_or(0.0, |times| times.values[*row as usize])
    }

    fn same_file(&self, a: &u32, b: &u32) -> bool {
        self.facts[*a as usize].0 == self.facts[*b as usize].0
    }

    /// The rows of each episode id in file order, and the rows that have no place.
    fn groups(&mut self, unplaced: &mut Vec<(usize, usize)>) -> Vec<(String, Vec<u32>)> {
        let (mut groups, mut places) = (Vec::<(String, Vec<u32>)>::new(), HashMap::<String, usize>::new());
        for (index, row) in self.table.sheet.rows().enumerate() {
            let ends =
                self.roles.flags().into_iter().flatten().any(|column| self.table.number(&row, column) == 1.0);
            self.facts.push((row.file as u32, ends));
            let id = self.roles.episode.map(|column| row.cells[column].text()).unwrap_or_default();
            let no_time = self.roles.time.filter(|_| !self.time(&(index as u32)).is_finite());
            if let Some(column) = self.roles.episode.filter(|_| id.is_empty()).or(no_time) {
                let is_clock = self.roles.clock.filter(|clock| {
                    Some(column) == no_time && dates::clock(&row.cells[*clock].text()).is_none()
                });
                unplaced.push((index, is_clock.unwrap_or(column)));
                let before = places.get(&*id).and_then(|&place| groups[place].1.last().copied());
                self.cut_after.extend(before.or((index as u32).checked_sub(1).filter(|_| id.is_empty())));
            } else if let Some(&place) = places.get(&*id) {
                groups[place].1.push(index as u32);
            } else {
                places.insert(id.clone().into_owned(), groups.len());
                groups.push((id.into_owned(), vec![index as u32]));
            }
        }
        groups
    }

    /// One id's rows in the order of time. They are several runs if the time starts anew, or without a time in each file.
    fn runs(&mut self, rows: Vec<u32>) -> Vec<Vec<u32>> {
        let Some(times) = &self.times else {
            return rows.chunk_by(|a, b| self.same_file(a, b)).map(<[_]>::to_vec).collect();
        };
        let in_order = sorted(rows.clone(), &times.values);
        let ties: Vec<_> = in_order
            .windows(2)
            .filter(|pair| self.time(&pair[0]) == self.time(&pair[1]))
            .map(|pair| pair[1])
            .collect();
        let (first, goes_on) = (self.time(&in_order[0]), |a: &u32, b: &u32| self.time(a) < self.time(b));
        let starts_anew = |pair: &[u32]| {
            goes_on(&pair[0], &pair[1]) || self.time(&pair[1]) == first || !self.same_file(&pair[0], &pair[1])
        };
        let may_restart =
            !ties.is_empty() && !times.are_dates && rows.windows(2).any(|pair| goes_on(&pair[0], &pair[1]));
        if may_restart && rows.windows(2).all(starts_anew) {
            let runs: Vec<_> = rows.chunk_by(goes_on).map(<[_]>::to_vec).collect();
            self.restarts += runs.len() - 1;
            return runs;
        }
        let column = self.roles.time.unwrap_or_default();
        ties.iter().for_each(|&row| {
            self.ties.add(|| self.table.sheet.place(&self.table.sheet.row(row as usize), column))
        });
        vec![in_order]
    }

    /// Whether an input can be foretold from the row before. One that only rises, as a sorted one does, shows nothing.
    fn follow_one_another(&self, rows: &[u32]) -> bool {
        let rows: Vec<_> =
            rows.iter().take(LOOKED_AT.0).map(|&row| self.table.sheet.row(row as usize)).collect();
        let series = |columns: &[usize]| -> Vec<Vec<f64>> {
            let numeric =
                columns.iter().filter(|&&column| self.table.kind(column).is_numeric()).take(LOOKED_AT.1);
            let values = numeric
                .map(|&column| rows.iter().map(|row| self.table.number(row, column)).collect::<Vec<_>>());
            values.filter(|values| !values.is_sorted() && !values.iter().rev().is_sorted()).collect()
        };
        let (inputs, actions, least) = (
            series(&self.roles.inputs),
            series(&self.roles.actions),
            (5.0 / (rows.len() as f64).sqrt()).clamp(0.2, 0.7),
        );
        let foretells = |before: &[f64], after: &[f64]| {
            let (before, after): (Vec<_>, Vec<_>) =
                before.iter().zip(&after[1..]).filter(|(a, b)| a.is_finite() && b.is_finite()).unzip();
            correlation(&before, &after).abs() > least
        };
        inputs.iter().any(|after| inputs.iter().chain(&actions).any(|before| foretells(before, after)))
    }

    fn guess_rows(&self, runs: &[Vec<u32>], findings: &mut Vec<Finding>) -> Rows {
        let flagged = self.facts.iter().filter(|(_, ends)| *ends).count();
        if flagged == self.facts.len() {
            return Rows::Independent;
        } else if flagged > 0 || self.restarts > 0 || !self.roles.next.is_empty() {
            return Rows::Process;
        }
        let is_process = 20 * self.ties.count < self.facts.len() && self.follow_one_another(&runs.concat());
        let recurs = |&&(column, reason): &&(usize, Reason)| {
            let mut seen = HashSet::new();
            reason == Reason::Identifier
                && !self.table.sheet.rows().all(|row| seen.insert(row.cells[column].text().into_owned()))
        };
        let by_id = self.roles.left_out.iter().find(recurs).map_or(String::new(), |&(column, _)| {
            format!(
                " If the rows of one {0:?} form a sequence, give --episode {0:?}.",
                self.table.name(column)
            )
        });
        findings.push(Finding::warning(if is_process {
            format!("there is no episode column, and each row follows from the one before, so they were read as one running process. If each stands alone, give --rows independent.{by_id}")
        } else {
            format!("there is no episode column, so each row was read as a decision of its own that changes nothing later. Give --rows independent to confirm that, or --rows process if the rows follow one running process.{by_id}")
        }));
        if is_process { Rows::Process } else { Rows::Independent }
    }

    /// The time between rows beyond which some are missing, and whether the rows are evenly spaced.
    fn usual_gap(&self, runs: &[Vec<u32>]) -> Option<(f64, bool)> {
        let pauses =
            runs.iter().flat_map(|run| run.windows(2)).map(|pair| self.time(&pair[1]) - self.time(&pair[0]));
        let pauses: Vec<_> = pauses.filter(|pause| *pause > 0.0).collect();
        let usual = Some(median(pauses.clone())).filter(|_| !pauses.is_empty())?;
        let is_even = 10 * pauses.iter().filter(|pause| (*pause / usual - 1.0).abs() < 0.15).count()
            >= 9 * pauses.len();
        Some((usual * if is_even { 1.5 } else { 5.0 }, is_even))
    }
}

pub fn arrange(
    table: &Table,
    roles: &Roles,
    config: &DataConfig,
    findings: &mut Vec<Finding>,
) -> Result<Order> {
    let times = roles
        .time
        .map(|column| Times::of(table, roles, column, config.rows != Some(Rows::Independent), findings))
        .transpose()?;
    let are_dates = times.as_ref().is_some_and(|times| times.are_dates);
    let stated_gap = config.gap.as_ref().map(|gap| gap.length("data.gap", are_dates)).transpose()?;
    require(
        stated_gap.is_none() || times.is_some(),
        "data.gap",
        "needs a column of times. Name it with --time.",
    )?;
    let mut sorter = Sorter {
        table,
        roles,
        times,
        facts: Vec::new(),
        cut_after: HashSet::new(),
        restarts: 0,
        ties: Tally::default(),
    };
    let mut order = Order::default();
    let mut groups = sorter.groups(&mut order.unplaced);
    if sorter.times.is_some() {
        let start = |rows: &[u32]| rows.iter().map(|row| sorter.time(row)).fold(f64::INFINITY, f64::min);
        let mut keyed: Vec<_> = groups.into_iter().map(|group| (start(&group.1), group)).collect();
        keyed.sort_by(|a, b| a.0.total_cmp(&b.0).then_with(|| by_name(&a.1.0, &b.1.0)));
        groups = keyed.into_iter().map(|(_, group)| group).collect();
    }
    let runs: Vec<_> = groups.into_iter().flat_map(|(_, rows)| sorter.runs(rows)).collect();
    order.rows_are =
        roles.episode.is_none().then(|| config.rows.unwrap_or_else(|| sorter.guess_rows(&runs, findings)));
    let stand_alone = roles.episode.is_some() && runs.iter().all(|run| run.len() == 1);
    order.is_independent = order.rows_are == Some(Rows::Independent) || stand_alone;
    if order.is_independent {
        let later = [
            ("data.gap", stated_gap.is_some()),
            ("data.reward_delay", config.reward_delay.is_some_and(|rows| rows > 0)),
            ("data.endings", config.endings.is_some()),
        ];
        later.iter().try_for_each(|(key, is_set)| require(!is_set, key, "has no meaning where each row stands alone. Leave it out, or give --episode or --rows process."))?;
        order.rows = runs.concat();
        order.ends = (1..=order.rows.len() as u32).map(|end| (end, false)).collect();
        return Ok(order);
    }

    let usual = sorter.usual_gap(&runs);
    let gap =
        stated_gap.or(usual.filter(|(_, is_even)| *is_even || roles.episode.is_none()).map(|(gap, _)| gap));
    let (splits, mut gaps) = (stated_gap.is_some() || roles.episode.is_none(), Tally::default());
    for run in &runs {
        for (at, row) in run.iter().enumerate() {
            let (next, is_flagged) = (run.get(at + 1), sorter.facts[*row as usize].1);
            let pauses = next.filter(|next| {
                !is_flagged && gap.is_some_and(|gap| sorter.time(next) - sorter.time(row) > gap)
            });
            if let Some(&next) = pauses {
                gaps.add(|| {
                    table.sheet.place(&table.sheet.row(next as usize), roles.time.unwrap_or_default())
                });
            }
            order.rows.push(*row);
            let is_broken = sorter.cut_after.contains(row);
            if next.is_none() || is_flagged || is_broken || (splits && pauses.is_some()) {
                let is_cut = !is_flagged
                    && (next.is_some()
                        || is_broken
                        || (roles.episode.is_none() && sorter.restarts == 0 && config.endings.is_none()));
                order.ends.push((order.rows.len() as u32, is_cut));
            }
        }
    }
    let gap = Span::shown(gap.unwrap_or_default(), are_dates);
    findings.extend(gaps.finding(|amount| {
        let start = format!("comes over {gap} after the row before ({} in all)", count(amount, "gap"));
        if splits {
            Finding::note(format!("{start}, so a new episode starts. To allow longer pauses, give --gap."))
        } else {
            Finding::warning(format!(
                "{start}, but counts as the next step. To start a new episode there, give --gap {gap}."
            ))
        }
    }));
    findings.extend((sorter.restarts > 0).then(|| {
        Finding::note(format!("{} began where the time started anew.", count(sorter.restarts, "episode")))
    }));
    let is_grave = !are_dates && 20 * sorter.ties.count > order.rows.len();
    findings.extend(sorter.ties.finding(|amount| {
        let start = format!("is also the time of another row of its episode ({} in all)", count(amount, "row"));
        if is_grave {
            Finding::error(format!("{start}. Give --episode a column that tells the runs apart, or --rows independent."))
        } else {
            Finding::warning(format!("{start}, so these keep the file's order. Check for copied rows, and that --episode tells the runs apart."))
        }
    }));
    Ok(order)
}
