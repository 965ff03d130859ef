//! Gives a policy what it takes, from one step's observation after another.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::Policy;
use super::named::{Given, read};
use crate::error::Result;

/// The latest observations of one episode.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Session {
    window: Vec<f64>,
}

impl Session {
    /// Takes in an observation, and gives it after the `earlier` ones before it. An episode's first
    /// observation also stands in for those.
    pub fn push(&mut self, obs: &[f64], earlier: usize) -> &[f64] {
        if self.window.is_empty() {
            self.window = obs.repeat(earlier + 1);
        } else {
            self.window.drain(..obs.len());
            self.window.extend(obs);
        }
        &self.window
    }

    /// Takes in a JSON observation, and gives the list that `policy` takes. Flags of allowed choices
    /// that it leaves out are those of `mask`, or else all set.
    pub fn observe(&mut self, policy: &Policy, obs: &Value, mask: Option<&[bool]>) -> Result<&[f64]> {
        let interface = &policy.interface;
        let flag = |&(code, column): &(i64, usize)| {
            let given = interface.actions.logit_of(code).map_or(Some(&false), |choice| mask?.get(choice));
            (column - interface.present().start, f64::from(given.copied().unwrap_or(true)))
        };
        match read(policy, obs, &interface.allowed.iter().map(flag).collect::<Vec<_>>())? {
            Given::Step(obs) => return Ok(self.push(&obs, interface.earlier)),
            Given::Window(window) => self.window = window,
        }
        Ok(&self.window)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_first_observation_fills_the_window_and_then_it_slides() {
        let mut session = Session::default();
        assert_eq!(session.push(&[1.0, 2.0], 2), [1.0, 2.0, 1.0, 2.0, 1.0, 2.0]);
        session.push(&[3.0, 4.0], 2);
        assert_eq!(session.push(&[5.0, 6.0], 2), [1.0, 2.0, 3.0, 4.0, 5.0, 6.0]);
    }
}
