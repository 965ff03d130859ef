//! Checks the ranges of the settings that several algorithms have.

use offbeat_policy::error::{Result, require};

const MAX_BATCH: usize = 65_536;

/// Checks the two settings that every algorithm has.
pub fn validate_optimiser(lr: f64, batch_size: usize) -> Result<()> {
    require(lr > 0.0 && lr.is_finite(), "params.lr", "must be above 0, such as 0.001.")?;
    require(
        (1..=MAX_BATCH).contains(&batch_size),
        "params.batch_size",
        format!("must be from 1 to {MAX_BATCH}."),
    )
}

/// Checks the range of the setting `key` of `[params]`.
pub fn within(value: f64, low: f64, high: f64, key: &str) -> Result<()> {
    require((low..=high).contains(&value), &format!("params.{key}"), format!("must be from {low} to {high}."))
}

/// Checks the two settings of `Returns`.
pub fn validate_returns(gamma: f64, n_step: usize) -> Result<()> {
    within(gamma, 0.0, 1.0, "gamma")?;
    require(n_step > 0, "params.n_step", "must be at least 1.")
}

pub fn positive(value: f64, key: &str) -> Result<()> {
    require(value > 0.0 && value <= 1e9, &format!("params.{key}"), "must be above 0, and at most 1e9.")
}
