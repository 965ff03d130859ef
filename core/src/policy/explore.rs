//! The distribution that a policy was trained as, for varied actions and their probabilities.

use super::{Interface, Policy};
use crate::error::Result;
use crate::kernel::distribution::{gaussian, log_spread, log_sum_exp};
use crate::random::Random;
use crate::space::{Action, ActionSpace};
use crate::stats::normal_tail;

impl Policy {
    /// An action drawn from the policy's training distribution, and its log-probability.
    ///
    /// For continuous actions this is the log density in the user's units. A number that is cut to
    /// a limit contributes the probability of landing beyond that limit.
    #[doc(hidden)]
    pub fn explore(&self, obs: &[f64], mask: Option<&[bool]>, random: &mut Random) -> Result<(Action, f64)> {
        let outputs = self.checked_outputs(obs, mask)?;
        let mut drawn = outputs.clone();
        draw(&self.interface.actions, &mut drawn, random);
        let action = self.interface.action(&drawn);
        let log_prob = log_density(&self.interface, &outputs, &action.numbers(), true);
        Ok((action, log_prob))
    }
}

/// Changes one row of network outputs so that its most likely action is a random draw from it.
pub fn draw(actions: &ActionSpace, outputs: &mut [f32], random: &mut Random) {
    match actions {
        // The greatest of the logits plus Gumbel noise is a draw from their softmax.
        ActionSpace::Discrete { .. } => {
            outputs.iter_mut().for_each(|logit| *logit -= (-random.uniform(1e-300, 1.0).ln()).ln() as f32);
        }
        ActionSpace::Continuous { low, .. } => {
            let (means, spreads) = outputs.split_at_mut(low.len());
            for (mean, raw) in means.iter_mut().zip(spreads) {
                *mean += log_spread(*raw).exp() * random.normal() as f32;
            }
        }
    }
}

/// The log-probability of `action`, in the user's codes or units, under one row of outputs.
/// With `cut`, a number on a limit stands for all draws beyond it.
pub fn log_density(interface: &Interface, outputs: &[f32], action: &[f64], cut: bool) -> f64 {
    match &interface.actions {
        ActionSpace::Discrete { codes } => codes
            .binary_search(&(action[0] as i64))
            .map_or(f64::NEG_INFINITY, |index| f64::from(outputs[index] - log_sum_exp(outputs))),
        ActionSpace::Continuous { low, high } => {
            let scaler = &interface.action_scaler;
            let of_column = |i: usize| {
                let (mean, raw, value) = (outputs[i], outputs[low.len() + i], scaler.scale(i, action[i]));
                let z = f64::from((value - mean) / log_spread(raw).exp());
                match action[i] {
                    at if cut && at >= high[i] => normal_tail(z).max(f64::MIN_POSITIVE).ln(),
                    at if cut && at <= low[i] => normal_tail(-z).max(f64::MIN_POSITIVE).ln(),
                    _ => f64::from(gaussian(mean, raw, value)[0]) - scaler.spread[i].ln(),
                }
            };
            (0..low.len()).filter(|&i| scaler.spread[i] > 0.0).map(of_column).sum()
        }
    }
}

#[cfg(test)]
mod tests {
    use super::super::tests::valve;
    use super::*;

    #[test]
    fn densities_are_in_the_users_units() {
        // Mean 5 and spread 2: one spread away the density is exp(-1/2) / (2 √(2π)).
        let density = |action, cut| log_density(&valve().interface, &[0.0, 0.0], &[action], cut).exp();
        assert!((density(7.0, true) - 0.120_985).abs() < 1e-5);
        // The limit lies 2.5 spreads away.
        assert!((density(10.0, true) - 0.006_209_7).abs() < 1e-6);
        assert!((density(10.0, false) - 0.008_764_2).abs() < 1e-6);
    }

    #[test]
    fn choices_are_drawn_as_often_as_their_probability() {
        let (actions, mut random) = (ActionSpace::Discrete { codes: vec![0, 1] }, Random::new(1, "test"));
        let second = |_: &usize| {
            let mut logits = [0.0, 3f32.ln()];
            draw(&actions, &mut logits, &mut random);
            logits[1] > logits[0]
        };
        assert!((0..20_000).filter(second).count().abs_diff(15_000) < 250);
    }
}
