//! What keeps a policy's amounts within a process's limits, whatever its network says.
//!
//! Each limit has a linear model of its quantity, and an action that the model expects to break it is moved to the
//! nearest one that does not: the safety layer of Dalal and others (2018), "Safe Exploration in Continuous Action Spaces".

use serde::{Deserialize, Serialize};

/// An action is moved within each guard and then within its bounds, this many times over.
pub const ROUNDS: usize = 12;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Constraints {
    pub guards: Vec<Guard>,
    /// For each amount, the largest change from the previous action. It is empty unless the policy takes that.
    pub max_moves: Vec<Option<f64>>,
}

/// The sum of its terms must not be above 0. Features and amounts are in standard units.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Guard {
    pub limit: String,
    pub features: Vec<f32>,
    /// These have the length 1.
    pub amounts: Vec<f32>,
    /// With a margin for the model's error.
    pub constant: f32,
}

impl Constraints {
    pub fn is_empty(&self) -> bool {
        self.guards.is_empty() && self.max_moves.is_empty()
    }

    pub(super) fn fit(&self, inputs: usize, amounts: usize) -> bool {
        [0, amounts].contains(&self.max_moves.len())
            && self.max_moves.iter().flatten().all(|size| *size > 0.0)
            && self
                .guards
                .iter()
                .all(|own| amounts > 0 && [own.features.len(), own.amounts.len()] == [inputs, amounts])
    }
}
