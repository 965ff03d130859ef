//! Gives a policy what it takes, from one step's observation after another.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::named::{Given, JsonReader};
use super::{TrainedPolicy, fold};
use crate::error::{Error, Result};
use crate::space::list_names;

/// The latest observations of one episode.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct History {
    window: Vec<f64>,
}

impl History {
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

    /// The latest step's features, of which there are `width`. There are none before the first.
    pub fn latest(&self, width: usize) -> &[f64] {
        &self.window[self.window.len().saturating_sub(width)..]
    }

    /// Takes in a JSON observation, and gives the features that the policy takes. It may leave out the flags of
    /// allowed choices only if `mask` stands in for them.
    pub fn observe(&mut self, reader: &JsonReader, obs: &Value, mask: Option<&[bool]>) -> Result<&[f64]> {
        let interface = &reader.policy.interface;
        let mask = mask.map(|mask| (mask, interface.mask_flags()));
        let flag = |&(code, column): &(i64, usize)| {
            let (mask, flags) = mask.as_ref()?;
            let choice = flags.iter().position(|flag| *flag == code);
            // A mask of the wrong length is refused when the policy acts.
            let is_set = choice.is_some_and(|choice| mask.get(choice) != Some(&false));
            Some((column - interface.present().start, f64::from(is_set)))
        };
        let optional: Vec<_> = interface.allowed.iter().filter_map(flag).collect();
        match reader.read(obs, &optional, self.latest(interface.present().len()))? {
            Given::Step(obs) => return Ok(self.push(&obs, interface.earlier)),
            Given::Window(window) => self.window = window,
        }
        Ok(&self.window)
    }
}

impl TrainedPolicy {
    /// The numbers of an action that is given as it is answered, or by name. Only its amounts count, so a code is NaN.
    #[doc(hidden)]
    pub fn previous_amounts(&self, given: &Value) -> Result<Vec<f64>> {
        let (space, width) = (self.action_space(), self.action_space().columns().count());
        let names: Vec<_> =
            (0..width).map(|index| self.labels().action_name("action", index, width)).collect();
        let number = |(index, is_code): (usize, bool)| {
            let value = match given {
                Value::Array(all) => all.get(index).filter(|_| all.len() == width),
                Value::Object(all) => {
                    all.iter().find(|(name, _)| fold(name) == fold(&names[index])).map(|(_, own)| own)
                }
                only => Some(only).filter(|_| width == 1),
            };
            if is_code { Some(f64::NAN) } else { value?.as_f64() }
        };
        space.columns().enumerate().map(number).collect::<Option<_>>().ok_or_else(|| {
            Error::Observation(format!(
                "`previous` must hold a number for each of {}, as an answer does.",
                list_names(&names)
            ))
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_first_observation_fills_the_window_and_then_it_slides() {
        let mut history = History::default();
        assert_eq!(history.push(&[1.0, 2.0], 2), [1.0, 2.0, 1.0, 2.0, 1.0, 2.0]);
        history.push(&[3.0, 4.0], 2);
        assert_eq!(history.push(&[5.0, 6.0], 2), [1.0, 2.0, 3.0, 4.0, 5.0, 6.0]);
    }
}
