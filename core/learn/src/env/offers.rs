//! One decision: which of the offers 10, 20 and 30 to make to a customer with two traits.

use offbeat_policy::random::Random;
use offbeat_policy::space::ActionSpace;

use super::{BuiltinEnv, Spec};

pub const OFFERS: [i64; 3] = [10, 20, 30];

/// Offer 20 pays more than 10 if the first trait is above 0, and offer 30 if the second is beyond ±1.
#[derive(Clone, Default)]
pub struct Offers([f64; 2]);

impl BuiltinEnv for Offers {
    fn spec(&self) -> Spec {
        Spec { obs_width: 2, actions: ActionSpace::discrete(OFFERS.to_vec()), time_limit: 1 }
    }

    fn reset(&mut self, random: &mut Random) {
        self.0 = [random.normal(), random.normal()];
    }

    fn step(&mut self, action: &[f64], random: &mut Random) -> (f64, bool) {
        let profit = match action[0] as i64 {
            20 => self.0[0],
            30 => self.0[1].abs() - 1.0,
            _ => 0.0,
        };
        (100.0 + 20.0 * (profit + random.normal()), true)
    }

    fn state(&mut self) -> Vec<&mut f64> {
        self.0.iter_mut().collect()
    }

    fn obs(&self) -> Vec<f64> {
        self.0.to_vec()
    }
}
