//! A log's sealed columns, and how they are read by step.

use std::ops::Range;
use std::sync::Arc;

use offbeat_policy::error::{Place, Result};

use super::episode::Episode;
use super::naming::Naming;
use super::row_source::RowSource;
use super::store::{Bytes, Column, Sink, typed};

/// The sealed columns, as [`super::Column`] describes them.
#[derive(Clone)]
pub(crate) struct Columns {
    pub obs: Bytes,
    pub next_obs: Bytes,
    pub actions: Bytes,
    pub rewards: Bytes,
    pub log_probs: Bytes,
    pub origins: Bytes,
    pub keys: Bytes,
    pub order: Bytes,
    pub windows: Bytes,
    pub window_starts: Bytes,
    /// The observations of a window before the present one.
    pub earlier: usize,
    pub obs_width: usize,
    pub action_width: usize,
    pub files: Arc<[String]>,
    pub naming: Arc<Naming>,
}

impl Columns {
    pub fn with_windows(&self, earlier: usize, sink: &mut dyn Sink) -> Result<Self> {
        Ok(Self {
            windows: sink.seal(Column::Windows)?,
            window_starts: sink.seal(Column::WindowStarts)?,
            earlier,
            ..self.clone()
        })
    }

    pub fn bytes(&self) -> usize {
        let all = [
            &self.obs,
            &self.next_obs,
            &self.actions,
            &self.rewards,
            &self.log_probs,
            &self.origins,
            &self.keys,
            &self.order,
            &self.windows,
            &self.window_starts,
        ];
        all.iter().map(|column| (***column).as_ref().len()).sum()
    }

    /// Its observations are whole windows of stored numbers.
    pub fn windows(&self) -> View<'_> {
        let view = self.view();
        if self.earlier == 0 {
            return view;
        }
        let (obs, starts) = (typed::<f32>(&self.windows), typed(&self.window_starts));
        let obs_width = view.obs_width * (self.earlier + 1);
        View { obs, next_obs: &obs[view.obs_width..], obs_rows: starts, obs_width, ..view }
    }

    /// The log as it was read, without windows.
    pub fn view(&self) -> View<'_> {
        View {
            obs: typed(&self.obs),
            next_obs: typed(&self.next_obs),
            actions: typed(&self.actions),
            rewards: typed(&self.rewards),
            log_probs: typed(&self.log_probs),
            origins: typed(&self.origins),
            keys: typed(&self.keys),
            order: typed(&self.order),
            obs_rows: typed(&self.order),
            stride: self.obs_width,
            obs_width: self.obs_width,
            action_width: self.action_width,
            files: &self.files,
            naming: &self.naming,
        }
    }
}

/// Reads a dataset by step.
#[derive(Clone, Copy)]
pub struct View<'a> {
    obs: &'a [f32],
    next_obs: &'a [f32],
    actions: &'a [f64],
    rewards: &'a [f64],
    log_probs: &'a [f64],
    origins: &'a [[u32; 4]],
    keys: &'a [[u64; 2]],
    order: &'a [u32],
    /// The row at which each step's observation starts, and the numbers in a row.
    obs_rows: &'a [u32],
    stride: usize,
    pub obs_width: usize,
    pub action_width: usize,
    files: &'a [String],
    pub naming: &'a Naming,
}

impl<'a> View<'a> {
    #[inline]
    fn row(&self, step: usize) -> usize {
        self.order[step] as usize
    }

    pub fn steps(&self) -> Range<usize> {
        0..self.order.len()
    }

    #[inline]
    pub fn obs(&self, step: usize) -> &'a [f32] {
        &self.obs[self.obs_rows[step] as usize * self.stride..][..self.obs_width]
    }

    pub fn has_next_obs(&self) -> bool {
        !self.next_obs.is_empty()
    }

    /// The observation after a step. For an episode's last step, see [`Episode::has_final_obs`] first.
    #[inline]
    pub fn next_obs(&self, step: usize) -> &'a [f32] {
        if self.has_next_obs() {
            &self.next_obs[self.obs_rows[step] as usize * self.stride..][..self.obs_width]
        } else {
            self.obs(step + 1)
        }
    }

    /// The action as it was logged.
    #[inline]
    pub fn action(&self, step: usize) -> &'a [f64] {
        &self.actions[self.row(step) * self.action_width..][..self.action_width]
    }

    #[inline]
    pub fn reward(&self, step: usize) -> f64 {
        self.rewards[self.row(step)]
    }

    /// The log-probability of the action in its logged units, or NaN.
    pub fn log_prob(&self, step: usize) -> f64 {
        self.log_probs[self.row(step)]
    }

    /// The content and the identity of a table's single decision.
    pub fn key(&self, step: usize) -> Option<[u64; 2]> {
        self.keys.get(self.row(step)).copied()
    }

    /// The undiscounted return, leaving out bad cells.
    pub fn episode_return(&self, episode: &Episode) -> f64 {
        episode.steps().map(|step| self.reward(step)).filter(|reward| reward.is_finite()).sum()
    }

    fn batch(&self, step: usize) -> usize {
        self.origins.partition_point(|origin| origin[0] as usize <= self.row(step)) - 1
    }

    /// The number of the file that a step is in.
    pub fn file(&self, step: usize) -> u32 {
        self.origins[self.batch(step)][1]
    }

    /// Orders steps as they stand in the files.
    pub fn position(&self, step: usize) -> [u32; 3] {
        let [_, position @ ..] = self.origins[self.batch(step)];
        position
    }

    /// Where a field of a step stands in the files.
    pub fn place(&self, step: usize, field: &str) -> Place {
        let (row, batch) = (self.row(step), self.batch(step));
        let [first, file, unit, before] = self.origins[batch];
        let end = self.origins.get(batch + 1).map_or(self.rewards.len(), |next| next[0] as usize);
        let (file, first) = (&self.files[file as usize], first as usize);
        RowSource { unit, before }.place_of(file, row - first, end - first).at_field(self.naming.of(field))
    }

    /// What the log calls one number of an action.
    pub fn action_name(&self, index: usize) -> String {
        self.naming.labels.action_name("actions", index, self.action_width)
    }
}
