//! Varied actions with their probabilities: the distribution that a policy was trained as, and trials.

use super::{FORBIDDEN, Interface, TrainedPolicy};
use crate::error::Result;
use crate::kernel::distribution::{LOG_ROOT_TWO_PI, argmax, log_std, log_sum_exp};
use crate::random::Random;
use crate::space::Action;
use crate::stats::normal_tail;

/// How much a trial varies, unless the user says.
pub const VARIATION: f64 = 0.2;

impl TrainedPolicy {
    /// An action drawn from the policy's training distribution, and its log-probability.
    ///
    /// The share `variation` of choices is made evenly among the allowed ones, and an amount's spread
    /// is at least that share of half its range. So the copy of a logger that never varied does vary.
    ///
    /// For amounts this is the log density in the user's units. One that is cut to a limit
    /// contributes the probability of landing beyond that limit.
    #[doc(hidden)]
    pub fn explore(
        &self,
        obs: &[f64],
        (mask, previous): (Option<&[bool]>, &[f64]),
        variation: f64,
        random: &mut Random,
    ) -> Result<(Action, f64)> {
        let (mut outputs, interface) = (self.checked_outputs(obs, mask)?, &self.interface);
        let ((low, high), mut amounts) = (interface.actions.limits(), Vec::new());
        let (choices, mut log_prob) = draw_choices(interface, &mut outputs, variation, random);
        for (index, (mean, spread)) in gaussians(interface, &outputs, &choices).enumerate() {
            let (low, high) = (low[index], high[index]);
            // A mean far beyond a limit would leave no variation once it is cut.
            let mean = if variation > 0.0 { mean.clamp(low, high) } else { mean };
            let spread = spread.max(variation * (high - low) / 2.0);
            amounts.push(interface.rounded(index, mean + spread * random.normal()).clamp(low, high));
            log_prob += if interface.is_whole(index) {
                log_whole(amounts[index], (mean, spread), (low, high))
            } else {
                log_amount(amounts[index], (mean, spread), Some((low, high)))
            };
        }
        Ok((
            self.constrained(interface.actions.action(&choices, amounts.into_iter()), obs, previous),
            log_prob,
        ))
    }

    /// The same for a trial on a real process. An amount is drawn evenly, within the share `variation` of half its range
    /// from the policy's own, and within the constraints. With a variation of 0 it is [`Self::explore`].
    #[doc(hidden)]
    pub fn vary(
        &self,
        obs: &[f64],
        (mask, previous): (Option<&[bool]>, &[f64]),
        variation: f64,
        random: &mut Random,
    ) -> Result<(Action, f64)> {
        if variation == 0.0 {
            return self.explore(obs, (mask, previous), variation, random);
        }
        let (mut outputs, interface) = (self.checked_outputs(obs, mask)?, &self.interface);
        let (choices, log_prob) = draw_choices(interface, &mut outputs, variation, random);
        let (space, (low, high)) = (&interface.actions, interface.actions.limits());
        let own = space.action(&choices, interface.amounts(&outputs[space.amounts_of(&choices)]));
        let own: Vec<_> = space.amounts_in(&self.constrained(own, obs, previous).numbers()).collect();
        // How far each may go down, and up.
        let room = |(at, (least, most)): (usize, (f64, f64))| {
            [own[at] - least, most - own[at]].map(|room| room.min(variation * (high[at] - low[at]) / 2.0))
        };
        let mut rooms: Vec<_> = interface.bounds(previous).enumerate().map(room).collect();
        for guard in &interface.constraints.guards {
            let side = |at: usize| usize::from(guard.amounts[at] > 0.0);
            let rise = |at: usize| {
                f64::from(guard.amounts[at].abs()) * rooms[at][side(at)]
                    / interface.action_scaler.spread[at].max(1e-300)
            };
            let share = (-interface.excess(guard, obs, &own)
                / (0..own.len()).map(rise).sum::<f64>().max(1e-300))
            .clamp(0.0, 1.0);
            rooms.iter_mut().enumerate().for_each(|(at, room)| room[side(at)] *= share);
        }
        for (_, room) in rooms.iter_mut().enumerate().filter(|(at, _)| interface.is_whole(*at)) {
            *room = room.map(|room| room.floor() + 0.5);
        }
        let widths = rooms.iter().map(|[down, up]| down + up).filter(|width| *width > 0.0);
        let amounts = own.iter().zip(&rooms).map(|(own, [down, up])| random.uniform(own - down, own + up));
        let amounts = amounts.enumerate().map(|(at, amount)| interface.rounded(at, amount));
        Ok((space.action(&choices, amounts), log_prob - widths.map(f64::ln).sum::<f64>()))
    }
}

/// The number of each choice, and the log-probability of them all.
fn draw_choices(
    interface: &Interface,
    outputs: &mut [f32],
    variation: f64,
    random: &mut Random,
) -> (Vec<usize>, f64) {
    let (mut choices, mut log_prob) = (Vec::new(), 0.0);
    for logits in interface.actions.logits() {
        let logits = &mut outputs[logits];
        even_out(logits, variation as f32);
        choices.push(draw_choice(logits, random));
        log_prob += log_chance(logits, choices[choices.len() - 1]);
    }
    (choices, log_prob)
}

/// Changes logits so that the share `share` of the chance is spread evenly over the allowed choices.
fn even_out(logits: &mut [f32], share: f32) {
    if share == 0.0 {
        return;
    }
    let (total, allowed) = (log_sum_exp(logits), logits.iter().filter(|logit| **logit > FORBIDDEN).count());
    for logit in logits.iter_mut().filter(|logit| **logit > FORBIDDEN) {
        *logit = ((1.0 - share) * (*logit - total).exp() + share / allowed as f32).ln();
    }
}

/// The greatest of the logits plus Gumbel noise is a draw from their softmax.
pub fn draw_choice(logits: &[f32], random: &mut Random) -> usize {
    let noisy = logits.iter().map(|logit| logit - (-random.uniform(1e-300, 1.0).ln()).ln() as f32);
    argmax(&noisy.collect::<smallvec::SmallVec<[f32; 16]>>())
}

fn log_chance(logits: &[f32], choice: usize) -> f64 {
    logits.get(choice).map_or(0.0, |logit| f64::from(logit - log_sum_exp(logits)))
}

/// The mean and the spread of each amount of a choice, in the user's units.
fn gaussians(interface: &Interface, outputs: &[f32], choices: &[usize]) -> impl Iterator<Item = (f64, f64)> {
    let (head, scaler) = (interface.actions.head(), &interface.action_scaler);
    let own = &outputs[interface.actions.amounts_of(choices)];
    (0..head.amounts).map(move |i| {
        (scaler.unscale(i, own[i]), scaler.spread[i] * f64::from(log_std(own[head.amounts + i]).exp()))
    })
}

/// With `cut`, a value on one of those limits stands for all draws beyond it.
fn log_amount(value: f64, (mean, spread): (f64, f64), cut: Option<(f64, f64)>) -> f64 {
    let z = (value - mean) / spread;
    match cut {
        _ if spread == 0.0 => 0.0,
        Some((_, high)) if value >= high => normal_tail(z).max(f64::MIN_POSITIVE).ln(),
        Some((low, _)) if value <= low => normal_tail(-z).max(f64::MIN_POSITIVE).ln(),
        _ => -0.5 * z * z - spread.ln() - f64::from(LOG_ROOT_TWO_PI),
    }
}

/// The log-probability of all draws that are rounded, or cut, to `value`.
fn log_whole(value: f64, (mean, spread): (f64, f64), (low, high): (f64, f64)) -> f64 {
    let beyond = |edge: f64| normal_tail((edge - mean) / spread);
    let from = if value <= low { 1.0 } else { beyond(value - 0.5) };
    (from - if value >= high { 0.0 } else { beyond(value + 0.5) }).max(f64::MIN_POSITIVE).ln()
}

impl Interface {
    /// The numbers of the action for each row of outputs: the most likely one, or with `random` a draw.
    pub fn act(&self, mut outputs: Vec<f32>, mut random: Option<&mut Random>) -> Vec<f64> {
        let (space, mut numbers, mut choices) = (&self.actions, Vec::new(), Vec::new());
        for row in outputs.chunks_exact_mut(space.outputs()) {
            choices.clear();
            choices.extend(space.logits().map(|logits| match &mut random {
                Some(random) => draw_choice(&row[logits], random),
                None => argmax(&row[logits]),
            }));
            let (means, spreads) = row[space.amounts_of(&choices)].split_at_mut(self.action_scaler.width());
            if let Some(random) = &mut random {
                for (mean, raw) in means.iter_mut().zip(spreads) {
                    *mean += log_std(*raw).exp() * random.normal() as f32;
                }
            }
            space.write(&choices, self.amounts(means), &mut numbers);
        }
        numbers
    }
}

/// The log-probability of `action`, in the user's codes and units, under one row of outputs.
/// With `cut`, an amount on a limit stands for all draws beyond it.
pub fn log_density(interface: &Interface, outputs: &[f32], action: &[f64], cut: bool) -> f64 {
    let (space, (low, high)) = (&interface.actions, interface.actions.limits());
    let Some(choice) = space.choice_in(action) else { return f64::NEG_INFINITY };
    let choices = [choice];
    let amounts = space.amounts_in(action).zip(gaussians(interface, outputs, &choices)).enumerate();
    let amounts =
        amounts.map(|(i, (value, gaussian))| log_amount(value, gaussian, cut.then(|| (low[i], high[i]))));
    log_chance(&outputs[..space.head().choices], choice) + amounts.sum::<f64>()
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
    fn whole_amounts_stay_whole_and_have_probabilities() {
        let (mut policy, random) = (valve(), &mut Random::new(1, "test"));
        policy.interface.whole = vec![true];
        assert_eq!(policy.act(&[0.0, 0.0, 103.0]).unwrap().numbers(), [6.0]);
        // A quarter of a spread on each side of the mean.
        assert!((log_whole(5.0, (5.0, 2.0), (0.0, 10.0)).exp() - 0.197_413).abs() < 1e-5);
        for _ in 0..50 {
            // 5 may move by 1.5, so it is 4, 5 or 6.
            let (action, log_prob) = policy.vary(&[0.0, 0.0, 100.0], (None, &[]), 0.3, random).unwrap();
            assert!(
                [4.0, 5.0, 6.0].contains(&action.numbers()[0]) && (log_prob.exp() - 1.0 / 3.0).abs() < 1e-9
            );
            assert_eq!(
                policy.explore(&[0.0, 0.0, 100.0], (None, &[]), 0.3, random).unwrap().0.numbers()[0].fract(),
                0.0
            );
        }
    }

    #[test]
    fn choices_are_drawn_as_often_as_their_probability() {
        let mut random = Random::new(1, "test");
        let second = |_: &usize| draw_choice(&[0.0, 3f32.ln()], &mut random) == 1;
        assert!((0..20_000).filter(second).count().abs_diff(15_000) < 250);
    }

    #[test]
    fn a_trial_shares_its_variation_among_the_allowed_choices() {
        let mut logits = [50.0, FORBIDDEN, 0.0];
        even_out(&mut logits, 0.2);
        assert_eq!(logits.map(|logit| (100.0 * logit.exp()).round()), [90.0, 0.0, 10.0]);
    }
}
