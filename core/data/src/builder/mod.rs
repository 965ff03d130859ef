//! Streams batches into a sink, as the columns of a [`Parsed`] log.

mod cells;
mod layout;
mod order;
mod repair;
mod rewrites;

use bytemuck::cast_slice;
pub use cells::{Cells, remedy, usable, wanted};
use layout::Layout;
use offbeat_policy::error::{Error, Place, Result};
use offbeat_policy::space::list_names;
use offbeat_policy::text::count;
use offbeat_policy::wording::{BAD_CELLS, IGNORE, LOG_POLICY};
use order::OrderFaults;
use repair::Repair;
use rewrites::Rewrites;

use super::actions::Spelling;
use super::batch::Batch;
use super::config::DataConfig;
use super::episodes::{Grouper, Taken};
use super::features::Features;
use super::finding::Finding;
use super::naming::Naming;
use super::parsed::{Facts, Parsed, Terms};
use super::row_source::RowSource;
use super::store::{Column, Sink};
use crate::recipe::BadCells;

/// Steps are indexed by u32.
const MAX_ROWS: usize = u32::MAX as usize;
/// Rows are handed to the sink once this many observation numbers have gathered.
const FLUSH_AT: usize = 1 << 14;

/// Rows that the sink does not have yet.
#[derive(Default)]
struct Pending {
    obs: Vec<f32>,
    next_obs: Vec<f32>,
    actions: Vec<f64>,
    rewards: Vec<f64>,
    log_probs: Vec<f64>,
    origins: Vec<[u32; 4]>,
}

impl Pending {
    #[inline]
    fn add(&mut self, batch: &Batch, row: usize, selected: &[usize]) {
        for (table, stored) in
            [(Some(&batch.obs), &mut self.obs), (batch.next_obs.as_ref(), &mut self.next_obs)]
        {
            if let Some(values) = table.map(|table| table.row(row)) {
                stored.extend(selected.iter().map(|&column| values[column] as f32));
            }
        }
        self.actions.extend_from_slice(batch.actions.row(row));
        self.rewards.push(batch.rewards[row]);
        // The logarithm is preferred to the plain probability.
        let log_prob = batch.log_prob.as_ref().map(|values| values[row]);
        let log_prob = log_prob.or_else(|| batch.prob.as_ref().map(|values| values[row].ln()));
        self.log_probs.push(log_prob.filter(|value| value.is_finite()).unwrap_or(f64::NAN));
    }
}

pub struct Builder {
    pub config: DataConfig,
    /// What the user's settings mean for a table, before its reader changes them.
    terms: Terms,
    pub sink: Box<dyn Sink>,
    /// Set for a table, whose reader has listed its bad cells.
    pub naming: Option<Naming>,
    /// The action limits that a file states, in the user's units.
    pub limits: Option<(Vec<f64>, Vec<f64>)>,
    pub repair: Repair,
    pending: Pending,
    layout: Option<Layout>,
    grouper: Grouper,
    rewrites: Rewrites,
    pub cells: Cells,
    spelling: Spelling,
    order: OrderFaults,
    /// Whether any line has a field for an end flag.
    pub has_flags: bool,
    policies: Vec<String>,
    pub rows: usize,
    pub files: Vec<String>,
    pub findings: Vec<Finding>,
}

impl Builder {
    pub fn new(config: DataConfig, sink: Box<dyn Sink>) -> Self {
        Self {
            terms: Terms::of_table(&config),
            config,
            sink,
            naming: None,
            limits: None,
            repair: Repair::default(),
            pending: Pending::default(),
            layout: None,
            grouper: Grouper::default(),
            rewrites: Rewrites::default(),
            cells: Cells::default(),
            spelling: Spelling { integers: true, scalar: true },
            order: OrderFaults::default(),
            has_flags: false,
            policies: Vec::new(),
            rows: 0,
            files: Vec::new(),
            findings: Vec::new(),
        }
    }

    pub fn obs_is_tuple(&self) -> bool {
        self.layout.as_ref().is_some_and(Layout::is_tuple)
    }

    pub fn has_layout(&self) -> bool {
        self.layout.is_some()
    }

    pub fn has_steps(&self) -> bool {
        !self.policies.is_empty()
    }

    /// Cuts off the episode of a table's one-row batch, since a row of it is left out.
    pub fn cut_off(&mut self, batch: &Batch) {
        self.grouper.leave_out(batch, 0, 0);
    }

    /// Adds a batch that stands at `row_source` in the file with the number `file`.
    pub fn push(&mut self, batch: &mut Batch, file: usize, row_source: RowSource) -> Result<()> {
        let name = batch.policy.as_deref().unwrap_or("default_policy");
        let policy = self.policies.iter().position(|known| known == name).unwrap_or_else(|| {
            self.policies.push(name.to_owned());
            self.policies.len() - 1
        });
        if self.config.policy.as_ref().is_some_and(|wanted| wanted != name) {
            return Ok(());
        }
        let (name, rows) = (&self.files[file], batch.rows());
        let at_line = || row_source.place(name);
        let layout = match &mut self.layout {
            Some(layout) => layout,
            empty => empty.insert(Layout::new(batch, &self.config, &at_line())?),
        };
        layout.check(batch, at_line).map_err(|error| match error {
            Error::Data(place, message) if self.policies.len() > 1 => {
                Error::Data(place, format!("{message} {}", choose(&self.policies)))
            }
            error => error,
        })?;
        if batch.rows() > MAX_ROWS - self.rows {
            return Err(Error::Data(
                at_line(),
                format!("the log has more than {}. Give fewer files.", count(MAX_ROWS, "step")),
            ));
        }
        self.spelling.integers &= batch.actions.integers;
        self.spelling.scalar &= batch.actions.scalar;
        self.has_flags |= batch.terminated.is_some() || batch.truncated.is_some() || batch.done.is_some();

        let (bad_cells, mut row, mut follows) = (self.config.bad_cells.unwrap_or_default(), 0, None);
        while row < rows {
            let at_row = || row_source.place_of(name, row, rows);
            let place = |field: &str| at_row().at_field(field);
            if batch.may_be_rewritten && self.rewrites.has(batch, row, file, name) {
                self.order.rewrites.add(at_row);
                row += 1;
                continue;
            }
            // A table's reader has filled its inputs.
            if bad_cells == BadCells::Fill && self.naming.is_none() {
                self.repair.fill(batch, row, policy, &layout.selection.columns, at_row);
            }
            if bad_cells != BadCells::Refuse
                && self.repair.drops(batch, row, &layout.selection.columns, at_row)
            {
                self.grouper.leave_out(batch, row, policy);
                row += 1;
                continue;
            }
            match self.grouper.take(batch, row, policy, file) {
                Taken::Repeats(repeats) => {
                    (0..repeats).for_each(|_| self.order.repeats.add(at_line));
                    row += repeats;
                    continue;
                }
                Taken::OutOfOrder => self.order.backwards.add(|| place("t")),
                // Next observations show a gap more surely than `t` does.
                Taken::AfterGap if batch.next_obs.is_none() => self.order.gaps.add(|| place("t")),
                Taken::AfterGap | Taken::InOrder => {}
            }
            if follows.replace(row + 1) != Some(row) {
                self.pending.origins.push([
                    self.rows as u32,
                    file as u32,
                    row_source.unit,
                    row_source.after(row).before,
                ]);
            }
            let is_checked = bad_cells != BadCells::Refuse || self.naming.is_some();
            if !is_checked {
                self.cells.check(batch, row, layout, place);
            }
            self.pending.add(batch, row, &layout.selection.columns);
            self.rows += 1;
            row += 1;
        }
        if self.pending.obs.len() >= FLUSH_AT { self.flush() } else { Ok(()) }
    }

    fn flush(&mut self) -> Result<()> {
        fn drain<T: bytemuck::Pod>(sink: &mut dyn Sink, column: Column, values: &mut Vec<T>) -> Result<()> {
            sink.append(column, cast_slice(values))?;
            values.clear();
            Ok(())
        }
        let (sink, pending) = (&mut *self.sink, &mut self.pending);
        drain(sink, Column::Obs, &mut pending.obs)?;
        drain(sink, Column::NextObs, &mut pending.next_obs)?;
        drain(sink, Column::Actions, &mut pending.actions)?;
        drain(sink, Column::Rewards, &mut pending.rewards)?;
        drain(sink, Column::LogProbs, &mut pending.log_probs)?;
        drain(sink, Column::Origins, &mut pending.origins)
    }

    /// About the size of the columns so far, counting next observations whether or not there are any.
    pub fn bytes(&self) -> u64 {
        let row = self
            .layout
            .as_ref()
            .map_or(0, |layout| 8 * (layout.selection.names.len() + layout.action_width) + 32);
        self.rows as u64 * row as u64
    }

    pub fn finish(mut self) -> Result<Parsed> {
        self.flush()?;
        self.grouper.settle_pieces();
        let Self { config, mut sink, mut grouper, mut findings, policies, .. } = self;
        let Some(layout) = self.layout else {
            return Err(match config.policy {
                Some(wanted) => Error::Setting(
                    "data.policy".into(),
                    format!("the log has no policy {wanted:?}. {}", choose(&policies)),
                ),
                None => Error::Data(
                    Place::default(),
                    "no log was given. Name a file, a folder, a glob or an archive.".into(),
                ),
            });
        };
        if self.rows == 0 {
            let message = format!(
                "every row has a bad cell, so none is left. Run without {BAD_CELLS} to see them, and leave their column out with {IGNORE}."
            );
            return Err(Error::Data(Place::in_file(&self.files[0]), message));
        }
        grouper.write(&mut *sink)?;
        findings.extend(self.cells.findings());
        findings.extend(self.repair.findings(self.rows));
        let gaps = self.order.gaps.count;
        findings.extend(self.order.findings(grouper.restarts));
        if policies.len() > 1 && config.policy.is_none() {
            findings.push(Finding::error(format!(
                "the log mixes the steps of several policies. {}",
                choose(&policies)
            )));
        }
        let unused = layout.selection.unused();
        if !unused.is_empty() {
            findings.push(Finding::note(format!(
                "these observation columns are not used: {}.",
                list_names(&unused)
            )));
        }
        let plain = || Naming { features: Features::plain(&layout.selection.names), ..Naming::default() };
        let naming = self.naming.clone().unwrap_or_else(plain);
        let facts = Facts {
            preview: None,
            terms: if self.naming.is_some() { self.terms } else { Terms::of_steps(&config) },
            decided: self.naming.is_some().then_some((
                config.action_kind,
                config.allowed,
                config.inherited_codes,
            )),
            selection: layout.selection,
            action_width: layout.action_width,
            spelling: self.spelling,
            has_flags: self.has_flags,
            gaps,
            limits: self.limits,
            files: self.files,
            naming,
            findings,
        };
        Parsed::new(facts, &mut *sink)
    }
}

fn choose(policies: &[String]) -> String {
    format!("Choose one of {} with {LOG_POLICY}.", list_names(policies))
}
