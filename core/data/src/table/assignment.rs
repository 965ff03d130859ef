//! Assigns the rows of a table to the arms of a trial, at random.
//!
//! A unit's arm follows from a hash of what tells it apart. So a store, a batch or a block of time has the same arm in
//! every table that the policy is asked about.

use std::collections::HashMap;

use offbeat_policy::error::{Error, Result};
use offbeat_policy::text::{count, percent};
use offbeat_policy::wording::{CLUSTER, COMPARE};
use offbeat_policy::{TrainedPolicy, fold};
use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

use super::guess::complete_time;
use super::profile::Table;
use super::roles::Roles;
use super::sheet::Row;
use super::times::Times;
use crate::config::DataConfig;
use crate::finding::Finding;
use crate::recipe::{Recipe, Rows};

/// A block holds so many decisions, where the policy's run has not said.
const BLOCK: usize = 12;

#[derive(Clone, Copy)]
pub struct Assignment {
    /// The chance of the policy's arm.
    pub share: f64,
    /// Unless it is given, it follows from the policy.
    pub seed: Option<u64>,
}

/// By row: the number of its block of so many `rows`.
fn blocks(
    table: &Table,
    config: &DataConfig,
    rows: usize,
    seconds: Option<f64>,
    findings: &mut Vec<Finding>,
) -> Result<Vec<u64>> {
    let mut roles =
        Roles { time: config.time.as_ref().and_then(|name| table.column(name)), ..Roles::default() };
    complete_time(&mut roles, table);
    let Some(column) = roles.time else {
        return Err(table
            .sheet
            .refuse("has no column of times, so its rows cannot be put in a trial's blocks. Add one."));
    };
    let times = Times::of(table, &roles, column, true, findings)?;
    let length = rows as f64 * seconds.filter(|_| times.are_dates).unwrap_or(1.0);
    Ok(times.values.iter().map(|time| (time / length).floor().to_bits()).collect())
}

impl Assignment {
    /// By row: whether it gets the policy.
    pub(super) fn arms(
        self,
        table: &Table,
        policy: &TrainedPolicy,
        config: &DataConfig,
        findings: &mut Vec<Finding>,
    ) -> Result<Vec<bool>> {
        let (recipe, promise) =
            (Recipe::of(policy)?.unwrap_or_default(), policy.origin.promise.clone().unwrap_or_default());
        let is_single =
            recipe.rows == Some(Rows::Independent) || recipe.key.is_some() || policy.greedy.is_some();
        let group = config
            .cluster
            .clone()
            .or(recipe.cluster)
            .or(promise.cluster)
            .or(recipe.episode.filter(|_| !is_single));
        let (keys, unit) = match group {
            Some(name) => {
                let column = table.find_one("data.cluster", &name)?;
                let key = |row| xxh3_64(fold(&table.word(&row, column).unwrap_or_default()).as_bytes());
                (table.sheet.rows().map(key).collect(), format!("each {name:?}"))
            }
            None if is_single => {
                // Equal rows are told apart by how many came before, so that sorting or filtering changes no other arm.
                let mut seen = HashMap::<u64, u64>::new();
                let key = |row: Row| {
                    let text = row.cells.iter().map(|cell| cell.text() + "\0").collect::<String>();
                    let before =
                        seen.entry(xxh3_64(text.as_bytes())).and_modify(|count| *count += 1).or_default();
                    xxh3_64_with_seed(text.as_bytes(), *before)
                };
                (table.sheet.rows().map(key).collect(), "each row".into())
            }
            None if recipe.rows == Some(Rows::Process) => {
                let rows = promise.block_rows.unwrap_or(BLOCK * recipe.pace.map_or(1, |pace| pace.rows));
                let keys = blocks(table, config, rows, recipe.pace.and_then(|pace| pace.seconds), findings)?;
                (
                    keys,
                    format!(
                        "each block of {}",
                        recipe.pace.map_or(count(rows, "row"), |pace| pace.describe(rows))
                    ),
                )
            }
            None => {
                return Err(Error::Setting(
                    "share".into(),
                    format!(
                        "an episode must stay in one arm. Name the column that tells them apart with {CLUSTER}."
                    ),
                ));
            }
        };
        findings.push(Finding::note(format!(
            "{} has a chance of {} to get the policy. The control arm gets no advice, and goes on as today. Log the arm with what follows, and then run {COMPARE}.",
            unit,
            percent(self.share)
        )));
        let seed = self.seed.unwrap_or_else(|| xxh3_64(bytemuck::cast_slice(&policy.params)));
        let is_drawn =
            |key: u64| (xxh3_64_with_seed(&key.to_le_bytes(), seed) as f64) < self.share * u64::MAX as f64;
        Ok(Vec::into_iter(keys).map(is_drawn).collect())
    }
}
