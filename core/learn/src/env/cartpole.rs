//! Balance a pole on a cart by pushing left (0) or right (1), as in Gymnasium's CartPole-v1.

use offbeat_policy::random::Random;
use offbeat_policy::space::ActionSpace;

use super::{BuiltinEnv, Spec};

const GRAVITY: f64 = 9.8;
const POLE_MASS: f64 = 0.1;
const TOTAL_MASS: f64 = 1.1;
const HALF_LENGTH: f64 = 0.5;
const FORCE: f64 = 10.0;
const SECONDS_PER_STEP: f64 = 0.02;
const MAX_POSITION: f64 = 2.4;
const MAX_ANGLE: f64 = 12f64.to_radians();

/// The position, the speed, the angle and the angular speed.
#[derive(Clone, Default)]
pub struct CartPole([f64; 4]);

impl BuiltinEnv for CartPole {
    fn spec(&self) -> Spec {
        Spec { obs_width: 4, actions: ActionSpace::discrete(vec![0, 1]), time_limit: 500 }
    }

    fn reset(&mut self, random: &mut Random) {
        self.0 = [(); 4].map(|()| random.uniform(-0.05, 0.05));
    }

    fn step(&mut self, action: &[f64], _: &mut Random) -> (f64, bool) {
        let [_, speed, angle, spin] = self.0;
        let (sin, cos) = angle.sin_cos();
        let force = if action[0] == 1.0 { FORCE } else { -FORCE };
        let push = (force + POLE_MASS * HALF_LENGTH * spin * spin * sin) / TOTAL_MASS;
        let spin_change =
            (GRAVITY * sin - cos * push) / (HALF_LENGTH * (4.0 / 3.0 - POLE_MASS * cos * cos / TOTAL_MASS));
        let speed_change = push - POLE_MASS * HALF_LENGTH * spin_change * cos / TOTAL_MASS;
        for (value, rate) in self.0.iter_mut().zip([speed, speed_change, spin, spin_change]) {
            *value += SECONDS_PER_STEP * rate;
        }
        (1.0, self.0[0].abs() > MAX_POSITION || self.0[2].abs() > MAX_ANGLE)
    }

    fn state(&mut self) -> Vec<&mut f64> {
        self.0.iter_mut().collect()
    }

    fn obs(&self) -> Vec<f64> {
        self.0.to_vec()
    }
}
