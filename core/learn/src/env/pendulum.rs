//! Swing a pendulum up and hold it there with a weak torque, as in Gymnasium's Pendulum-v1.

use std::f64::consts::{PI, TAU};

use offbeat_policy::random::Random;
use offbeat_policy::space::ActionSpace;

use super::{BuiltinEnv, Spec};

const GRAVITY: f64 = 10.0;
const MAX_TORQUE: f64 = 2.0;
const MAX_SPIN: f64 = 8.0;
const SECONDS_PER_STEP: f64 = 0.05;

/// A rod of mass 1 and length 1. The angle is 0 when it is upright.
#[derive(Clone, Default)]
pub struct Pendulum {
    angle: f64,
    spin: f64,
}

impl BuiltinEnv for Pendulum {
    fn spec(&self) -> Spec {
        Spec {
            obs_width: 3,
            actions: ActionSpace::continuous(vec![-MAX_TORQUE], vec![MAX_TORQUE]),
            time_limit: 200,
        }
    }

    fn reset(&mut self, random: &mut Random) {
        *self = Self { angle: random.uniform(-PI, PI), spin: random.uniform(-1.0, 1.0) };
    }

    fn step(&mut self, action: &[f64], _: &mut Random) -> (f64, bool) {
        let torque = action[0].clamp(-MAX_TORQUE, MAX_TORQUE);
        let from_upright = (self.angle + PI).rem_euclid(TAU) - PI;
        let cost = from_upright.powi(2) + 0.1 * self.spin.powi(2) + 0.001 * torque.powi(2);
        let spin_change = 1.5 * GRAVITY * self.angle.sin() + 3.0 * torque;
        self.spin = (self.spin + SECONDS_PER_STEP * spin_change).clamp(-MAX_SPIN, MAX_SPIN);
        self.angle += SECONDS_PER_STEP * self.spin;
        (-cost, false)
    }

    fn state(&mut self) -> Vec<&mut f64> {
        vec![&mut self.angle, &mut self.spin]
    }

    fn obs(&self) -> Vec<f64> {
        vec![self.angle.cos(), self.angle.sin(), self.spin]
    }
}
