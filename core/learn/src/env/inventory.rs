//! A shop that orders 0, 5, 10 or 15 items a day, and sells to a random demand of about 6.

use offbeat_policy::random::Random;
use offbeat_policy::space::ActionSpace;

use super::{BuiltinEnv, Spec};

pub const ORDERS: [i64; 4] = [0, 5, 10, 15];
const CAPACITY: f64 = 40.0;
/// Per item: what a sale brings, what an order costs, and what a night in stock costs.
const PRICE: f64 = 3.0;
const COST: f64 = 1.0;
const HOLDING: f64 = 0.3;

#[derive(Clone, Default)]
pub struct Inventory {
    stock: f64,
}

impl BuiltinEnv for Inventory {
    fn spec(&self) -> Spec {
        Spec { obs_width: 1, actions: ActionSpace::discrete(ORDERS.to_vec()), time_limit: 40 }
    }

    fn reset(&mut self, random: &mut Random) {
        self.stock = random.uniform(0.0, 15.0);
    }

    fn step(&mut self, action: &[f64], random: &mut Random) -> (f64, bool) {
        let stock = (self.stock + action[0]).min(CAPACITY);
        let sold = stock.min((6.0 + 3.0 * random.normal()).max(0.0));
        self.stock = stock - sold;
        (PRICE * sold - COST * action[0] - HOLDING * self.stock, false)
    }

    fn state(&mut self) -> Vec<&mut f64> {
        vec![&mut self.stock]
    }

    fn obs(&self) -> Vec<f64> {
        vec![self.stock]
    }
}
