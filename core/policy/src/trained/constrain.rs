//! Brings an action within a policy's constraints.

use super::Interface;
use super::constraints::{Guard, ROUNDS};

impl Interface {
    /// The least and the greatest value of each amount after the numbers of a `previous` action, of which any may be NaN
    /// or missing.
    pub fn bounds(&self, previous: &[f64]) -> impl Iterator<Item = (f64, f64)> {
        let ((low, high), mut previous) = (self.actions.limits(), self.actions.amounts_in(previous));
        low.iter().zip(high).enumerate().map(move |(amount, (&low, &high))| {
            let size = self.constraints.max_moves.get(amount).copied().flatten();
            match previous.next().filter(|before| !before.is_nan()).zip(size) {
                Some((before, size)) => ((before - size).clamp(low, high), (before + size).clamp(low, high)),
                None => (low, high),
            }
        })
    }

    /// How far some `amounts` are beyond a guard.
    pub(super) fn excess(&self, guard: &Guard, obs: &[f64], amounts: &[f64]) -> f64 {
        let sum = |weights: &[f32], values: &[f64], scaler: &super::Scaler| {
            let terms = weights.iter().zip(values).enumerate();
            terms.map(|(at, (weight, value))| f64::from(weight * scaler.scale(at, *value))).sum::<f64>()
        };
        f64::from(guard.constant)
            + sum(&guard.features, obs, &self.obs_scaler)
            + sum(&guard.amounts, amounts, &self.action_scaler)
    }

    /// Brings the `numbers` of an action within the constraints, for one row of features.
    pub(super) fn constrain(&self, obs: &[f64], previous: &[f64], numbers: &mut [f64]) {
        if self.constraints.is_empty() {
            return;
        }
        let mut amounts: smallvec::SmallVec<[f64; 8]> = self.actions.amounts_in(numbers).collect();
        let clip = |amounts: &mut [f64]| {
            amounts
                .iter_mut()
                .zip(self.bounds(previous))
                .for_each(|(own, (low, high))| *own = own.clamp(low, high));
        };
        clip(&mut amounts);
        for _ in 0..ROUNDS {
            let mut has_moved = false;
            for guard in &self.constraints.guards {
                let excess = self.excess(guard, obs, &amounts);
                if excess > 1e-6 {
                    let directions = guard.amounts.iter().zip(&self.action_scaler.spread);
                    amounts
                        .iter_mut()
                        .zip(directions)
                        .for_each(|(own, (weight, spread))| *own -= excess * f64::from(*weight) * spread);
                    clip(&mut amounts);
                    has_moved = true;
                }
            }
            if !has_moved {
                break;
            }
        }
        let places = numbers.iter_mut().zip(self.actions.columns()).filter(|(_, is_code)| !is_code);
        places.zip(amounts).for_each(|((number, _), amount)| *number = amount);
    }

    /// The same for many rows. There is a `previous` action for each, or for none.
    pub fn constrain_all(&self, rows: &[f64], previous: &[f64], mut numbers: Vec<f64>) -> Vec<f64> {
        let (width, inputs) = (self.actions.columns().count(), self.obs_names.len());
        for (at, own) in
            numbers.chunks_exact_mut(width).enumerate().take_while(|_| !self.constraints.is_empty())
        {
            self.constrain(
                &rows[at * inputs..][..inputs],
                previous.get(at * width..(at + 1) * width).unwrap_or(&[]),
                own,
            );
        }
        numbers
    }
}

#[cfg(test)]
mod tests {
    use super::super::TrainedPolicy;
    use super::super::constraints::Constraints;
    use super::super::tests::valve;
    use super::*;

    #[test]
    fn a_guard_and_a_move_match_a_hand_calculation() {
        // The valve may be at most 5 + 2 (1 - pos[0]). By itself it would be 9 at a temperature of 120.
        let guard = Guard {
            limit: "flow <= 1".into(),
            features: vec![1.0, 0.0, 0.0],
            amounts: vec![1.0],
            constant: -1.0,
        };
        let mut policy = valve();
        policy.interface.constraints = Constraints { guards: vec![guard], max_moves: vec![Some(1.5)] };
        let policy = TrainedPolicy::from_bytes(&policy.to_bytes().unwrap()).unwrap();
        let act = |position, previous: &[f64]| {
            policy.act_within(&[position, 0.0, 120.0], None, previous).unwrap().numbers()[0]
        };
        assert_eq!([act(-2.0, &[]), act(0.5, &[]), act(0.5, &[f64::NAN])], [9.0, 6.0, 6.0]);
        // The move comes before the guard, and the action's own limits before both.
        assert_eq!([act(0.5, &[2.0]), act(0.5, &[9.0]), act(0.5, &[30.0])], [3.5, 7.5, 10.0]);
    }
}
