//! The columns that every batch of a log must have.

use offbeat_policy::error::{Error, Place, Result};
use offbeat_policy::text::count;

use crate::batch::{Batch, Part, column_names, describe};
use crate::config::DataConfig;
use crate::selection::{MAX_OBS_WIDTH, Selection};

/// The most numbers that an action may have.
const MAX_ACTION_WIDTH: usize = 1024;

pub struct Layout {
    obs: Vec<Part>,
    actions: Vec<Part>,
    has_next_obs: bool,
    pub action_width: usize,
    pub selection: Selection,
}

impl Layout {
    /// Takes the layout from a log's first batch.
    pub fn new(batch: &Batch, config: &DataConfig, place: &Place) -> Result<Self> {
        let refuse = |field: &str, message: String| Error::Data(place.clone().at_field(field), message);
        for (field, width, limit) in
            [("obs", batch.obs.width(), MAX_OBS_WIDTH), ("actions", batch.actions.width(), MAX_ACTION_WIDTH)]
        {
            if !(1..=limit).contains(&width) {
                return Err(refuse(
                    field,
                    format!("has {} per step. Log from 1 to {limit}.", count(width, "number")),
                ));
            }
        }
        Ok(Self {
            selection: Selection::new(column_names(&batch.obs.parts), config, place)?,
            obs: batch.obs.parts.to_vec(),
            actions: batch.actions.parts.to_vec(),
            has_next_obs: batch.next_obs.is_some(),
            action_width: batch.actions.width(),
        })
    }

    /// Refuses a batch whose columns differ from those of the first.
    pub fn check(&self, batch: &Batch, place: impl Fn() -> Place) -> Result<()> {
        let refuse = |field: &str, problem: String| {
            Err(Error::Data(
                place().at_field(field),
                format!(
                    "{problem} Every step must have the same columns: correct the line, or read these logs separately."
                ),
            ))
        };
        for (field, table) in [("obs", Some(&batch.obs)), ("new_obs", batch.next_obs.as_ref())] {
            if let Some(table) = table.filter(|table| table.parts[..] != self.obs) {
                let [found, expected] = [describe(&table.parts), describe(&self.obs)];
                return refuse(field, format!("has {found}, but the first `obs` had {expected}."));
            }
        }
        if batch.next_obs.is_some() != self.has_next_obs {
            return refuse("new_obs", "is in some lines and not in others.".into());
        }
        if batch.actions.width() != self.action_width {
            return refuse(
                "actions",
                format!(
                    "has {} per step, but the first had {}.",
                    count(batch.actions.width(), "number"),
                    self.action_width
                ),
            );
        }
        if self.actions.len().min(batch.actions.parts.len()) > 1 && batch.actions.parts[..] != self.actions {
            let [found, expected] = [describe(&batch.actions.parts), describe(&self.actions)];
            return refuse("actions", format!("has {found}, but the first had {expected}."));
        }
        Ok(())
    }

    /// Whether observations are tuples, which settles how a square table of them is read.
    pub fn is_tuple(&self) -> bool {
        self.obs[0].name.starts_with("obs.0")
    }
}
