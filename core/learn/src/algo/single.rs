//! The `[params]` of the learners that are only for single decisions. `offbeat-bandit` has the learners.

use offbeat_policy::error::{Result, require};
use offbeat_policy::trees::MAX_DEPTH;
use serde::{Deserialize, Serialize};

use super::ranges;

fn require_depth(depth: usize) -> Result<()> {
    require((1..=MAX_DEPTH).contains(&depth), "params.depth", format!("must be from 1 to {MAX_DEPTH}."))
}

#[derive(Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct NoParams {}

impl NoParams {
    pub fn validate(&self) -> Result<()> {
        Ok(())
    }
}

#[derive(Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct TreeConfig {
    /// The most tests on the way to a leaf, from 1 to 8. Higher tells more situations apart, and is harder to read.
    pub depth: usize,
}

impl Default for TreeConfig {
    fn default() -> Self {
        Self { depth: 3 }
    }
}

impl TreeConfig {
    pub fn validate(&self) -> Result<()> {
        require_depth(self.depth)
    }
}

#[derive(Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct BoostConfig {
    /// That of the deepest tree, from 1 to 8. Higher lets more inputs act together.
    pub depth: usize,
    /// The most trees of one fit, from 1 to 10,000. Validation usually ends it sooner.
    pub trees: usize,
}

impl Default for BoostConfig {
    fn default() -> Self {
        Self { depth: 4, trees: 300 }
    }
}

impl BoostConfig {
    pub fn validate(&self) -> Result<()> {
        require((1..=10_000).contains(&self.trees), "params.trees", "must be from 1 to 10000.")?;
        require_depth(self.depth)
    }
}

#[derive(Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct NetworkConfig {
    pub lr: f64,
    pub batch_size: usize,
}

impl Default for NetworkConfig {
    fn default() -> Self {
        Self { lr: 0.005, batch_size: 128 }
    }
}

impl NetworkConfig {
    pub fn validate(&self) -> Result<()> {
        ranges::validate_optimiser(self.lr, self.batch_size)
    }
}
