//! Sorts a table's rows into episodes, in the order of time.

use std::collections::{HashMap, HashSet};

use offbeat_policy::error::{Result, require};
use offbeat_policy::stats::median;
use offbeat_policy::text::count;
use offbeat_policy::wording::{EPISODE, GAP, INDEPENDENT_ROWS, PROCESS_ROWS, TIME, TRUNCATED};
use offbeat_policy::{dates, fold};
use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::excerpt::Excerpt;
use super::profile::Table;
use super::roles::Roles;
use super::sequence::is_process;
use super::sheet::{Row, number_text};
use super::times::{Times, sorted};
use crate::config::DataConfig;
use crate::finding::{Finding, Tally};
use crate::natural_order::by_name;
use crate::recipe::{Rows, Span};

/// Whether rows follow from one another is judged on this many of them, and of their columns.
const LOOKED_AT: (usize, usize) = (5000, 30);

#[derive(Default)]
pub struct Order {
    /// Episode after episode.
    pub rows: Vec<u32>,
    /// Where each episode ends among them, and whether it was cut off there by a gap or the log's end. Single decisions
    /// need none.
    ends: Vec<(u32, bool)>,
    /// Rows without a usable time or episode, each with that column.
    pub unplaced: Vec<(usize, usize)>,
    /// What holds for a table without an episode column.
    pub rows_are: Option<Rows>,
    pub is_independent: bool,
    /// Whether the rows were read as episodes on a guess, though none follows from the one before or really ends.
    pub is_static: bool,
    pub times: Option<Times>,
}

impl Order {
    pub fn episodes(&self) -> impl Iterator<Item = (&[u32], bool)> {
        let mut start = 0;
        let singles = self
            .rows
            .chunks(1)
            .take(if self.is_independent { usize::MAX } else { 0 })
            .map(|row| (row, false));
        singles.chain(self.ends.iter().map(move |&(end, is_cut)| {
            (&self.rows[std::mem::replace(&mut start, end as usize)..end as usize], is_cut)
        }))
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
    /// The rows that equal an earlier one of their date and episode in every cell.
    copies: HashSet<u32>,
}

impl Sorter<'_> {
    fn time(&self, row: &u32) -> f64 {
        self.times.as_ref().map_or(0.0, |times| times.values[*row as usize])
    }

    fn same_file(&self, a: &u32, b: &u32) -> bool {
        self.facts[*a as usize].0 == self.facts[*b as usize].0
    }

    /// Spelled in one way.
    fn id(&self, row: &Row, column: usize) -> Option<String> {
        let word = self.table.word(row, column)?;
        let number =
            word.parse::<f64>().ok().filter(|number| number.abs() < 1e15 && !word.contains(['e', 'E']));
        Some(match number {
            Some(number) => number_text(number),
            None => fold(&word),
        })
    }

    /// The rows of each episode id in file order, and the rows that have no place.
    fn groups(&mut self, unplaced: &mut Vec<(usize, usize)>) -> Vec<(String, Vec<u32>)> {
        let (mut groups, mut places) = (Vec::<(String, Vec<u32>)>::new(), HashMap::<String, usize>::new());
        let wanted: Vec<_> =
            self.roles.flags().into_iter().chain([self.roles.episode, self.roles.clock]).flatten().collect();
        for (index, row) in
            (0..self.table.sheet.len()).map(|row| (row, self.table.sheet.part_of(row, &wanted)))
        {
            let ends =
                self.roles.flags().into_iter().flatten().any(|column| self.table.number(&row, column) == 1.0);
            self.facts.push((row.file as u32, ends));
            let id = self.roles.episode.and_then(|column| self.id(&row, column)).unwrap_or_default();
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
                places.insert(id.clone(), groups.len());
                groups.push((id, vec![index as u32]));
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
        for equal in in_order
            .chunk_by(|a, b| times.values[*a as usize] == times.values[*b as usize])
            .filter(|equal| times.are_dates && equal.len() > 1)
        {
            let mut seen = HashSet::new();
            let cells = |row: u32| {
                self.table
                    .sheet
                    .row(row as usize)
                    .cells
                    .iter()
                    .fold(0, |hash, cell| xxh3_64_with_seed(cell.text().as_bytes(), hash))
            };
            self.copies.extend(equal.iter().filter(|row| !seen.insert(cells(**row))));
        }
        ties.iter().filter(|row| !self.copies.contains(row)).for_each(|&row| {
            self.ties.add(|| self.table.sheet.place(&self.table.sheet.row(row as usize), column))
        });
        vec![in_order]
    }

    fn follow_one_another(&self, runs: &[Vec<u32>], amounts: &[usize]) -> bool {
        let rows: Vec<_> = runs
            .iter()
            .flatten()
            .copied()
            .filter(|row| !self.copies.contains(row))
            .take(LOOKED_AT.0)
            .collect();
        let Excerpt { columns, .. } = Excerpt::new(self.table, &rows, LOOKED_AT.0);
        let inputs: Vec<_> = amounts.iter().take(LOOKED_AT.1).map(|&column| &columns[column][..]).collect();
        let of_action = |&column: &usize| {
            let values = &columns[column];
            let is_first = |value: &f64| f64::from(*value == values[0]);
            if self.table.kind(column).is_numeric() {
                values.clone()
            } else {
                values.iter().map(is_first).collect()
            }
        };
        let actions: Vec<_> = self.roles.actions.iter().take(LOOKED_AT.1).map(of_action).collect();
        is_process(&inputs, &actions, self.usual_gap(runs).is_some_and(|(_, is_even)| is_even))
    }

    /// `recurring` is an identifier whose values recur.
    fn guess_rows(
        &self,
        runs: &[Vec<u32>],
        (amounts, recurring): (&[usize], Option<usize>),
        findings: &mut Vec<Finding>,
    ) -> Rows {
        let flagged = self.facts.iter().filter(|(_, ends)| *ends).count();
        let looks_back = self.roles.reward.as_ref().is_some_and(|formula| formula.looks_back());
        if flagged == self.facts.len() {
            return Rows::Independent;
        } else if flagged > 0 || self.restarts > 0 || !self.roles.next.is_empty() || looks_back {
            return Rows::Process;
        }
        let is_process = 20 * self.ties.count < self.facts.len() && self.follow_one_another(runs, amounts);
        let by_id = recurring.map_or(String::new(), |column| {
            let name = self.table.name(column);
            format!(" If the rows of one {name:?} form a sequence, give {}.", EPISODE.with(&[name]))
        });
        findings.push(Finding::warning(if is_process {
            format!("there is no episode column, and each row follows from the one before, so they were read as one running process. If each stands alone, give {INDEPENDENT_ROWS}.{by_id}")
        } else {
            format!("there is no episode column, so each row was read as a decision of its own that changes nothing later. Give {INDEPENDENT_ROWS} to confirm that, or {PROCESS_ROWS} if the rows follow one running process.{by_id}")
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

/// `timing_evidence` holds the inputs that are amounts, and an identifier whose values recur.
pub fn arrange(
    table: &Table,
    roles: &Roles,
    timing_evidence: (&[usize], Option<usize>),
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
        format!("needs a column of times. Name it with {TIME}."),
    )?;
    let mut sorter = Sorter {
        table,
        roles,
        times,
        facts: Vec::new(),
        cut_after: HashSet::new(),
        restarts: 0,
        ties: Tally::default(),
        copies: HashSet::new(),
    };
    let mut order = Order::default();
    let mut groups = sorter.groups(&mut order.unplaced);
    if sorter.times.is_some() {
        let start = |rows: &[u32]| rows.iter().map(|row| sorter.time(row)).fold(f64::INFINITY, f64::min);
        let mut keyed: Vec<_> = groups.into_iter().map(|group| (start(&group.1), group)).collect();
        keyed.sort_by(|a, b| a.0.total_cmp(&b.0).then_with(|| by_name(&a.1.0, &b.1.0)));
        groups = keyed.into_iter().map(|(_, group)| group).collect();
    }
    let mut runs: Vec<_> = groups.into_iter().flat_map(|(_, rows)| sorter.runs(rows)).collect();
    order.rows_are = roles.episode.is_none().then(|| {
        let stated = config.rows.or(config.cluster.as_ref().map(|_| Rows::Independent));
        stated.unwrap_or_else(|| sorter.guess_rows(&runs, timing_evidence, findings))
    });
    let stand_alone = roles.episode.is_some() && runs.iter().all(|run| run.len() == 1);
    order.is_independent = order.rows_are == Some(Rows::Independent) || stand_alone;
    let message = format!(
        "is for rows that each stand alone. Episodes are clusters already, so leave it out, or give {INDEPENDENT_ROWS}."
    );
    require(order.is_independent || config.cluster.is_none(), "data.cluster", message)?;
    if order.is_independent {
        let later = [
            ("data.gap", stated_gap.is_some()),
            ("data.reward_delay", config.reward_delay.is_some_and(|rows| rows > 0)),
            ("data.endings", config.endings.is_some()),
        ];
        later.iter().try_for_each(|(key, is_set)| require(!is_set, key, format!("has no meaning where each row stands alone. Leave it out, or give {EPISODE} or {PROCESS_ROWS}.")))?;
        order.rows = runs.concat();
        // A single decision needs no time.
        let is_undated = |&mut (row, column): &mut (usize, usize)| {
            Some(column) != roles.episode && table.is_blank(&table.sheet.row(row), column)
        };
        order.rows.extend(order.unplaced.extract_if(.., is_undated).map(|(row, _)| row as u32));

        return Ok(Order { times: sorter.times, ..order });
    }
    order.is_static = [EPISODE, TRUNCATED].iter().any(|role| roles.was_guessed(*role))
        && config.rows.is_none()
        && roles.next.is_empty()
        && roles.terminated.or(roles.done).is_none()
        && !sorter.follow_one_another(&runs, timing_evidence.0);
    runs.iter_mut().for_each(|run| run.retain(|row| !sorter.copies.contains(row)));
    findings.extend((!sorter.copies.is_empty()).then(|| {
        Finding::warning(format!(
            "the log holds exact copies of other rows ({}). Each is used once. Check that no file was copied.",
            count(sorter.copies.len(), "row")
        ))
    }));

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
            Finding::note(format!("{start}, so a new episode starts. To allow longer pauses, give {GAP}."))
        } else {
            Finding::warning(format!(
                "{start}, but counts as the next step. To start a new episode there, give {}.",
                GAP.with(&[&gap])
            ))
        }
    }));
    findings.extend((sorter.restarts > 0).then(|| {
        Finding::note(format!("{} began where the time started anew.", count(sorter.restarts, "episode")))
    }));
    let is_grave = !are_dates && 20 * sorter.ties.count > order.rows.len();
    findings.extend(sorter.ties.finding(|amount| {
        let start =
            format!("is also the time of another row of its episode ({} in all)", count(amount, "row"));
        if is_grave {
            Finding::error(format!(
                "{start}. Give {EPISODE} a column that tells the runs apart, or {INDEPENDENT_ROWS}."
            ))
        } else {
            Finding::warning(format!(
                "{start}, so these keep the file's order. Check that {EPISODE} tells the runs apart."
            ))
        }
    }));
    Ok(Order { times: sorter.times, ..order })
}
