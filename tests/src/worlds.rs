//! A further small world, and controllers of known quality for it and the built-in ones.

pub use offbeat_core::run::sometimes_random;
use offbeat_core::{Action, ActionSpace};
use offbeat_learn::env::inventory::ORDERS;
use offbeat_learn::env::offers::OFFERS;
use offbeat_learn::env::process::{MAX_POWER, SENSORS};
use offbeat_learn::env::{BuiltinEnv, Spec};
use offbeat_policy::random::Random;

/// An action with its log-probability, if it has one.
pub type Choice = (Action, Option<f64>);

/// A noisy linear plant. Its sensors read near 12,000, 9 and 97, and it has a valve from 0 to 10
/// and a heater from 0 to 200. The reward is for holding the first two sensors at their set points.
#[derive(Clone, Default)]
pub struct Plant {
    state: [f64; 3],
    /// The actions then change nothing, so every policy has a true gain of zero.
    pub disconnected: bool,
}

const PLANT_CENTRES: [f64; 3] = [12_000.0, 9.0, 97.0];
const PLANT_SPREADS: [f64; 3] = [400.0, 0.5, 2.0];
pub const PLANT_HALF_RANGES: [f64; 2] = [5.0, 100.0];

impl Plant {
    pub fn disconnected() -> Self {
        Self { disconnected: true, ..Self::default() }
    }

    /// Feedback of strength `gain` plus Gaussian noise, both in normalised units. 0.8 is about the
    /// best gain, and a negative one is harmful. Samples are not clipped.
    pub fn controller(gain: f64, noise: f64) -> impl Fn(&[f64], &mut Random) -> Choice {
        move |obs, random| {
            let feedback = |i: usize| -gain * (obs[i] - PLANT_CENTRES[i]) / PLANT_SPREADS[i];
            let (action, log_prob) =
                noisy(&[feedback(0), feedback(1)].map(|mean| mean.clamp(-1.0, 1.0)), noise, random);
            let log_stretch: f64 = PLANT_HALF_RANGES.iter().map(|half| half.ln()).sum();
            let action =
                action.iter().zip(PLANT_HALF_RANGES).map(|(value, half)| (value + 1.0) * half).collect();
            (Action::Continuous(action), log_prob.map(|log_prob| log_prob - log_stretch))
        }
    }
}

impl BuiltinEnv for Plant {
    fn spec(&self) -> Spec {
        Spec {
            obs_width: 3,
            actions: ActionSpace::continuous(vec![0.0; 2], vec![10.0, 200.0]),
            time_limit: 60,
        }
    }

    fn reset(&mut self, random: &mut Random) {
        self.state = [(); 3].map(|()| 0.7 * random.normal());
    }

    fn step(&mut self, action: &[f64], random: &mut Random) -> (f64, bool) {
        let push = [0, 1].map(|i| {
            if self.disconnected { 0.0 } else { (action[i] / PLANT_HALF_RANGES[i] - 1.0).clamp(-1.0, 1.0) }
        });
        let [a, b, c] = self.state;
        self.state = [0.85 * a + 0.1 * c + 0.5 * push[0], 0.8 * b + 0.1 * a + 0.5 * push[1], 0.9 * c]
            .map(|value| value + 0.25 * random.normal());
        (-(a * a + b * b) - 0.1 * (push[0].powi(2) + push[1].powi(2)), false)
    }

    fn obs(&self) -> Vec<f64> {
        (0..3).map(|i| PLANT_CENTRES[i] + PLANT_SPREADS[i] * self.state[i]).collect()
    }
}

/// For the inventory: orders up to `level`, of which about 11 is best, but at random with the chance `chance`.
pub fn stocker(level: f64, chance: f64) -> impl Fn(&[f64], &mut Random) -> Choice {
    move |obs, random| {
        sometimes_random(&ORDERS, ((level - obs[0]) / 5.0).round().clamp(0.0, 3.0) as usize, chance, random)
    }
}

/// For the offers: makes offer 10, but a random one with the chance `chance`.
pub fn offerer(chance: f64) -> impl Fn(&[f64], &mut Random) -> Choice {
    move |_, random| sometimes_random(&OFFERS, 0, chance, random)
}

/// For the process: offsets the share `skill` of what temperature, feed and last setting will bring.
pub fn heater(skill: f64, noise: f64) -> impl Fn(&[f64], &mut Random) -> Choice {
    move |obs, random| {
        let [temperature, feed] = [0, 1].map(|index| (obs[index] - SENSORS[index].0) / SENSORS[index].1);
        let wanted = skill * (-0.4 * temperature + 0.6 * feed - 0.3 * (2.0 * obs[3] / MAX_POWER - 1.0));
        let (setting, _) = noisy(&[wanted.clamp(-1.0, 1.0)], noise, random);
        (Action::Continuous(vec![(setting[0].clamp(-1.0, 1.0) + 1.0) / 2.0 * MAX_POWER]), None)
    }
}

/// For CartPole. A `damping` of 0.5 balances well, and one of 0 overshoots.
pub fn balancer(damping: f64, chance: f64) -> impl Fn(&[f64], &mut Random) -> Choice {
    move |obs, random| sometimes_random(&[0, 1], usize::from(obs[2] + damping * obs[3] > 0.0), chance, random)
}

/// For Pendulum: pumps energy in until it is near the top, and then holds it there.
pub fn swinger(noise: f64) -> impl Fn(&[f64], &mut Random) -> Choice {
    weak_swinger(1.0, noise)
}

/// The same with the share `strength` of the torque.
pub fn weak_swinger(strength: f64, noise: f64) -> impl Fn(&[f64], &mut Random) -> Choice {
    move |obs, random| {
        let (angle, spin) = (obs[1].atan2(obs[0]), obs[2]);
        let lacking = 15.0 * (1.0 - obs[0]) - spin * spin / 2.0;
        let torque = if obs[0] > 0.85 { -10.0 * angle - 2.0 * spin } else { 0.5 * lacking * spin };
        let (action, _) = noisy(&[strength * torque.clamp(-2.0, 2.0)], noise, random);
        (Action::Continuous(vec![action[0].clamp(-2.0, 2.0)]), None)
    }
}

fn noisy(means: &[f64], noise: f64, random: &mut Random) -> (Vec<f64>, Option<f64>) {
    let draws: Vec<_> = means.iter().map(|_| random.normal()).collect();
    let log_prob = draws.iter().map(|z| -0.5 * z * z - (noise * std::f64::consts::TAU.sqrt()).ln()).sum();
    (means.iter().zip(draws).map(|(mean, z)| mean + noise * z).collect(), (noise > 0.0).then_some(log_prob))
}
