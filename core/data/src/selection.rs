//! The observation columns of a log that are used.

use std::collections::HashSet;

use offbeat_policy::error::{Error, Place, Result, require};
use offbeat_policy::space::list_names;
use serde::{Deserialize, Serialize};

use super::batch::is_part_of;
use super::config::DataConfig;
use super::masks::USUAL_KEY;

/// The most numbers that an observation may have.
pub const MAX_OBS_WIDTH: usize = 16_384;

#[derive(Serialize, Deserialize)]
pub struct Selection {
    /// The names of all columns.
    pub all: Vec<String>,
    /// Those that are used, and their names.
    pub columns: Vec<usize>,
    pub names: Vec<String>,
    /// Those of the used ones that say which choices were allowed.
    pub flags: Vec<usize>,
}

impl Selection {
    pub fn new(all: Vec<String>, config: &DataConfig, place: &Place) -> Result<Self> {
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
            if found.is_empty() {
                Err(Error::Data(place.clone().at_field("obs"), message()))
            } else {
                Ok(found)
            }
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
        let names = selected.iter().map(|&index| all[index].clone()).collect();
        require_room(selected.len(), config.history).map(|()| Self { all, columns: selected, names, flags })
    }

    pub fn unused(&self) -> Vec<&String> {
        let used: HashSet<_> = self.columns.iter().collect();
        self.all.iter().enumerate().filter(|(index, _)| !used.contains(index)).map(|(_, name)| name).collect()
    }
}

/// Refuses a history of steps with so many `features`, if it is too wide.
pub fn require_room(features: usize, history: Option<usize>) -> Result<()> {
    let (key, remedy) = match history {
        Some(2..) => ("data.history", "Lower it, or use fewer columns."),
        _ => ("data.obs", "Name fewer columns."),
    };
    let message = format!("gives the policy over {MAX_OBS_WIDTH} inputs. {remedy}");
    require(features * history.unwrap_or(1) <= MAX_OBS_WIDTH, key, message)
}
