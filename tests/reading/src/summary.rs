//! Reads a table in memory, for the tests of what it is read as.

use offbeat_data::{Dataset, Summary};
use offbeat_policy::error::Result;
use serde_json::{Value, json};

use crate::{assert_holds, config, load_files};

pub fn read(bytes: impl AsRef<[u8]>, settings: &[&str]) -> Result<Dataset> {
    load_files(&[("log.csv", bytes.as_ref())], &config(settings), 1 << 16)
}

#[track_caller]
pub fn clean(bytes: impl AsRef<[u8]>, settings: &[&str]) -> Summary {
    let dataset = read(bytes, settings).unwrap();
    dataset.require_clean().unwrap();
    dataset.summary()
}

#[track_caller]
pub fn refused(bytes: impl AsRef<[u8]>, settings: &[&str], parts: &[&str]) {
    let error = read(bytes, settings).and_then(|dataset| dataset.require_clean()).unwrap_err();
    assert!(error.is_bad_input());
    assert_holds(&error.to_string(), parts);
}

/// All that a table was read as, but for what was said about it.
pub fn content(log: &Summary) -> Value {
    json!([log.returns, log.obs, log.actions, log.labels, log.terminated, log.truncated])
}

pub fn names(log: &Summary) -> Vec<&str> {
    log.obs.iter().map(|column| &*column.name).collect()
}

#[track_caller]
pub fn says(log: &Summary, parts: &[&str]) {
    assert_holds(&log.warnings.join("\n"), parts);
}
