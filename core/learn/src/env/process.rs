//! A heated vessel whose heat arrives late, with sensors in units of very different sizes.
//!
//! What the heater is set to acts two steps later. One observation shows only its last setting, so a
//! policy needs a history of two to know all that is on its way.

use offbeat_policy::random::Random;
use offbeat_policy::space::ActionSpace;

use super::{BuiltinEnv, Spec};

/// The usual reading and its usual spread: the temperature in kelvin, the feed in m³/s, the pressure in pascal.
pub const SENSORS: [(f64, f64); 3] = [(650.0, 4.0), (2e-4, 1e-5), (1.2e6, 3e4)];
/// The heater's greatest power, in watts. Half of it holds the usual temperature.
pub const MAX_POWER: f64 = 50_000.0;

/// All but the heater are in spreads from their usual reading.
#[derive(Clone, Default)]
pub struct Process {
    temperature: f64,
    adapter: f64,
    pressure: f64,
    /// The heater's last two settings from -1 to 1, the older first.
    coming: [f64; 2],
}

impl BuiltinEnv for Process {
    fn spec(&self) -> Spec {
        Spec { obs_width: 4, actions: ActionSpace::continuous(vec![0.0], vec![MAX_POWER]), time_limit: 80 }
    }

    fn reset(&mut self, random: &mut Random) {
        *self = Self {
            temperature: random.normal(),
            adapter: random.normal(),
            pressure: random.normal(),
            coming: [0.0; 2],
        };
    }

    fn step(&mut self, action: &[f64], random: &mut Random) -> (f64, bool) {
        let heat = (2.0 * action[0] / MAX_POWER - 1.0).clamp(-1.0, 1.0);
        // The yield falls off on both sides of the usual temperature, and heat costs.
        let reward = 1200.0 / (1.0 + self.temperature.powi(2)) - 60.0 * (1.0 + heat) - 40.0 * heat * heat;
        self.pressure = 0.5 * self.pressure + 0.3 * self.temperature + 0.5 * random.normal();
        self.temperature =
            0.85 * self.temperature + 0.6 * self.coming[0] - 0.25 * self.adapter + 0.1 * random.normal();
        self.adapter = 0.95 * self.adapter + 0.3 * random.normal();
        self.coming = [self.coming[1], heat];
        (reward, false)
    }

    fn state(&mut self) -> Vec<&mut f64> {
        [&mut self.temperature, &mut self.adapter, &mut self.pressure]
            .into_iter()
            .chain(&mut self.coming)
            .collect()
    }

    fn obs(&self) -> Vec<f64> {
        let readings = [self.temperature, self.adapter, self.pressure].into_iter().zip(SENSORS);
        let readings = readings.map(|(value, (usual, spread))| usual + spread * value);
        readings.chain([(self.coming[1] + 1.0) / 2.0 * MAX_POWER]).collect()
    }
}
