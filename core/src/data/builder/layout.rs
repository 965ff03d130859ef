//! The columns that every batch of a log must have, and those of them that are used.

use crate::data::batch::{Batch, Part, column_names, describe, is_part_of};
use crate::data::config::DataConfig;
use crate::data::masks::USUAL_KEY;
use crate::error::{Error, Place, Result, require};
use crate::space::list_names;
use crate::text::count;

/// The most numbers that an observation may have.
const MAX_OBS_WIDTH: usize = 16_384;
/// The most numbers that an action may have.
const MAX_ACTION_WIDTH: usize = 1024;

pub struct Layout {
    obs: Vec<Part>,
    actions: Vec<Part>,
    has_next_obs: bool,
    pub action_width: usize,
    /// The observation columns that are used, and their names.
    pub selected: Vec<usize>,
    pub names: Vec<String>,
    /// Those of them that say which choices were allowed.
    pub flags: Vec<usize>,
    /// The names of the columns that are not used.
    pub unused: Vec<String>,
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
        let all = column_names(&batch.obs.parts);
        let find = |name: &String| {
            let found: Vec<_> = match all.iter().position(|column| column == name) {
                Some(index) => vec![index],
                None => (0..all.len()).filter(|&index| is_part_of(&all[index], name)).collect(),
            };
            let message = || {
                format!(
                    "has no column {name:?}. Its columns are {}; use those names, or a log that has this one.",
                    list_names(&all)
                )
            };
            if found.is_empty() { Err(refuse("obs", message())) } else { Ok(found) }
        };
        let [wanted, ignored] =
            [&config.obs, &config.ignore].map(|names| names.iter().map(find).collect::<Result<Vec<_>>>());
        let (mut selected, ignored) = (wanted?.concat(), ignored?.concat());
        if config.obs.is_empty() {
            selected = (0..all.len()).filter(|index| !ignored.contains(index)).collect();
        }
        if let Some(both) = selected.iter().find(|column| ignored.contains(column)) {
            let message =
                format!("leaves out {:?}, which `data.obs` names. Keep it in one of them.", all[*both]);
            return Err(Error::Setting("data.ignore".into(), message));
        }
        if let Some(twice) =
            (1..selected.len()).find(|&at| !config.obs.is_empty() && selected[..at].contains(&selected[at]))
        {
            return Err(Error::Setting(
                "data.obs".into(),
                format!("names {:?} twice. Name it once.", all[selected[twice]]),
            ));
        }
        if selected.is_empty() {
            return Err(Error::Setting(
                "data.ignore".into(),
                "leaves no observation column. Keep at least one.".into(),
            ));
        }
        let usual = || {
            let found = find(&USUAL_KEY.to_owned()).unwrap_or_default();
            if !config.judges && !found.iter().any(|column| ignored.contains(column)) {
                found
            } else {
                Vec::new()
            }
        };
        let named = config.allowed.iter().map(find).collect::<Result<Vec<_>>>()?.concat();
        let mut flags = Vec::new();
        for column in if named.is_empty() { usual() } else { named } {
            if !selected.contains(&column) {
                selected.push(column);
            }
            let at = selected.iter().position(|own| *own == column).unwrap_or_default();
            require(
                !flags.contains(&at),
                "data.allowed",
                format!("names {:?} twice. Name it once.", all[column]),
            )?;
            flags.push(at);
        }
        require(
            selected.len() * config.history.unwrap_or(1) <= MAX_OBS_WIDTH,
            "data.history",
            format!("gives the policy over {MAX_OBS_WIDTH} inputs. Lower it, or use fewer columns."),
        )?;
        Ok(Self {
            flags,
            obs: batch.obs.parts.to_vec(),
            actions: batch.actions.parts.to_vec(),
            has_next_obs: batch.next_obs.is_some(),
            action_width: batch.actions.width(),
            names: selected.iter().map(|&index| all[index].clone()).collect(),
            unused: (0..all.len())
                .filter(|index| !selected.contains(index))
                .map(|index| all[index].clone())
                .collect(),
            selected,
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
