//! A policy for single decisions that takes the action with the greatest estimated effect, among those that the
//! logger tried in such a situation. Where it tried only one, that stays.
//!
//! The policy's network and its trees give the effects: one for each choice, and then for each choice, or once if there
//! is none, the coefficients of a curve over the amounts.

use serde::{Deserialize, Serialize};

use super::trees::{Features, Forest};
use crate::kernel::Mlp;
use crate::kernel::distribution::{argmax, log_sum_exp};
use crate::space::Head;

/// A logit is this many times an effect, so that exploring all but always starts from the best choice.
pub const SHARPNESS: f32 = 1000.0;
/// Untried choices come after all others, in the order of their propensity.
pub const UNTRIED: f32 = -1e6;
/// The output for the spread of an amount, which hardly varies unless a trial says so.
pub const NARROW: f32 = -3.0;

/// A ReLU network on a policy's scaled features, plus trees. Without hidden layers the network is linear.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Regressor {
    pub hidden: Vec<usize>,
    pub params: Vec<f32>,
    pub forests: Vec<Forest>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Propensity {
    /// Gives the logger's logits.
    pub model: Regressor,
    /// For each choice: the least log-probability at which it counts as tried.
    pub least: Vec<f32>,
}

/// An amount is the logger's mean plus a *move* times the logger's spread.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Moves {
    /// For each amount, with an output for each choice, in standard units.
    pub means: Vec<Regressor>,
    pub spreads: Vec<Regressor>,
    /// Move after move: its size for each amount, and the terms of the curve there.
    pub sizes: Vec<f32>,
    pub terms: Vec<f32>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Greedy {
    /// These add to the outputs of the policy's network.
    pub forests: Vec<Forest>,
    /// Absent if every choice was tried everywhere.
    pub propensity: Option<Propensity>,
    pub moves: Option<Moves>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub rewards: Option<RewardModel>,
}

/// What turns the effects of choices into rewards.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct RewardModel {
    /// Of the logged rewards. The models are in those units.
    pub centre: f64,
    pub spread: f64,
    /// The reward under the logger's mix of choices, and the logits of that mix unless the choices are many.
    pub level: Regressor,
    pub logger: Option<Regressor>,
    /// Present if the policy's own are not those on the reward alone, as under a budget.
    pub effects: Option<Regressor>,
}

/// Some rows, as networks and as trees take them.
pub struct Batch<'a> {
    pub scaled: &'a [f32],
    pub features: Features,
    pub rows: usize,
}

impl Batch<'_> {
    pub(super) fn predict(&self, mlp: &Mlp, params: &[f32], forests: &[Forest]) -> Vec<f32> {
        let mut outputs =
            if self.scaled.is_empty() { params.to_vec() } else { mlp.forward(params, self.scaled) };
        forests.iter().for_each(|forest| forest.add_to(&self.features, &mut outputs));
        outputs
    }
}

impl Regressor {
    pub(super) fn predict(&self, batch: &Batch, outputs: usize) -> Vec<f32> {
        let mlp = Mlp::new(batch.scaled.len() / batch.rows, &self.hidden, outputs);
        batch.predict(&mlp, &self.params, &self.forests)
    }

    fn fits(&self, inputs: usize, outputs: usize) -> bool {
        self.hidden.iter().all(|width| inputs > 0 && (1..=self.params.len()).contains(width))
            && Mlp::new(inputs, &self.hidden, outputs)
                .layers()
                .last()
                .is_some_and(|last| last.bias.end == self.params.len())
            && self.forests.iter().all(|forest| forest.fits(inputs, outputs))
    }
}

impl Moves {
    pub fn count(&self) -> usize {
        self.sizes.len() / self.means.len().max(1)
    }

    /// The terms of one curve.
    pub fn width(&self) -> usize {
        self.terms.len() / self.count().max(1)
    }
}

impl Greedy {
    /// How many outputs the policy's network has.
    pub fn effects(&self, head: Head) -> usize {
        head.choices + head.choices.max(1) * self.moves.as_ref().map_or(0, Moves::width)
    }

    /// Appends the worth of each action, given one row's `effects`: choice after choice, that of each move.
    pub fn extend_values(&self, head: Head, effects: &[f32], values: &mut Vec<f32>) {
        let Some(moves) = &self.moves else { return values.extend(effects) };
        for (choice, curve) in effects[head.choices..].chunks_exact(moves.width()).enumerate() {
            let own = effects[..head.choices].get(choice).unwrap_or(&0.0);
            let value =
                |terms: &[f32]| own + terms.iter().zip(curve).map(|(term, slope)| term * slope).sum::<f32>();
            values.extend(moves.terms.chunks_exact(curve.len()).map(value));
        }
    }

    pub(super) fn fits(&self, inputs: usize, head: Head) -> bool {
        let has_moves = |moves: &Moves| {
            [moves.means.len(), moves.spreads.len()] == [head.amounts; 2]
                && moves
                    .means
                    .iter()
                    .chain(&moves.spreads)
                    .all(|model| model.fits(inputs, head.choices.max(1)))
                && moves.count() * moves.width() > 0
                && moves.sizes.len() == moves.count() * head.amounts
                && moves.terms.len() == moves.count() * moves.width()
        };
        let has_choices = |Propensity { model, least }: &Propensity| {
            head.choices > 0 && least.len() == head.choices && model.fits(inputs, head.choices)
        };
        let has_rewards = |RewardModel { level, logger, effects, .. }: &RewardModel| {
            head.amounts == 0
                && level.fits(inputs, 1)
                && logger.iter().chain(effects).all(|own| own.fits(inputs, head.choices))
        };
        self.forests.iter().all(|forest| forest.fits(inputs, self.effects(head)))
            && self.rewards.as_ref().is_none_or(has_rewards)
            && self.propensity.as_ref().is_none_or(has_choices)
            && self.moves.as_ref().map_or(head.amounts == 0, |moves| head.amounts > 0 && has_moves(moves))
    }

    /// The outputs that a network would have for the same actions, as [`Head`] describes them.
    pub(super) fn outputs(&self, mlp: &Mlp, params: &[f32], head: Head, batch: &Batch) -> Vec<f32> {
        let (effects, mut outputs) =
            (batch.predict(mlp, params, &self.forests), vec![NARROW; batch.rows * head.outputs()]);
        for (outputs, effects) in
            outputs.chunks_exact_mut(head.outputs()).zip(effects.chunks_exact(mlp.outputs()))
        {
            outputs
                .iter_mut()
                .zip(&effects[..head.choices])
                .for_each(|(logit, effect)| *logit = SHARPNESS * effect);
        }
        if let Some(moves) = &self.moves {
            let (choices, width, mut values) = (head.choices.max(1), moves.width(), Vec::new());
            let [means, spreads] = [&moves.means, &moves.spreads]
                .map(|models| models.iter().map(|model| model.predict(batch, choices)).collect::<Vec<_>>());
            for (row, choice) in (0..batch.rows).flat_map(|row| (0..choices).map(move |choice| (row, choice)))
            {
                let curve = &effects[row * mlp.outputs() + head.choices + choice * width..][..width];
                let value =
                    |terms: &[f32]| terms.iter().zip(curve).map(|(term, slope)| term * slope).sum::<f32>();
                values.clear();
                values.extend(moves.terms.chunks_exact(width).map(value));
                let (best, at, outputs) =
                    (argmax(&values), row * choices + choice, &mut outputs[row * head.outputs()..]);
                if head.choices > 0 {
                    outputs[choice] += SHARPNESS * values[best];
                }
                for (amount, mean) in outputs[head.amounts_of(choice)][..head.amounts].iter_mut().enumerate()
                {
                    *mean = means[amount][at]
                        + spreads[amount][at].max(0.0) * moves.sizes[best * head.amounts + amount];
                }
            }
        }
        if let Some(Propensity { model, least }) = &self.propensity {
            let logits = model.predict(batch, head.choices);
            for (outputs, logits) in
                outputs.chunks_exact_mut(head.outputs()).zip(logits.chunks_exact(head.choices))
            {
                let total = log_sum_exp(logits);
                for ((output, logit), least) in outputs.iter_mut().zip(logits).zip(least) {
                    if logit - total < *least {
                        *output = UNTRIED + SHARPNESS * (logit - total);
                    }
                }
            }
        }
        outputs
    }
}

#[cfg(test)]
mod tests {
    use super::super::TrainedPolicy;
    use super::super::tests::valve;
    use super::*;
    use crate::space::{Action, ActionSpace};

    fn linear(params: &[f32]) -> Regressor {
        Regressor { hidden: Vec::new(), params: params.to_vec(), forests: Vec::new() }
    }

    fn stored(policy: TrainedPolicy) -> TrainedPolicy {
        TrainedPolicy::from_bytes(&policy.to_bytes().unwrap()).unwrap()
    }

    #[test]
    fn the_best_choice_is_taken_only_where_it_was_tried() {
        // The second choice is the better. Its log odds were (temp - 100) / 10, which is 5% at 70.6.
        let model = linear(&[0.0, 0.0, 0.0, 0.0, 0.0, 1.0, 0.0, 0.0]);
        let propensity = Some(Propensity { model, least: vec![0.05f32.ln(); 2] });
        let mut policy =
            TrainedPolicy { greedy: Some(Greedy { propensity, ..Greedy::default() }), ..valve() };
        (policy.interface.actions, policy.interface.action_scaler) =
            (ActionSpace::discrete(vec![4, 7]), Default::default());
        policy.params = vec![0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.3];
        let policy = stored(policy);
        assert_eq!(
            [70.0, 71.0].map(|temp| policy.act(&[0.0, 0.0, temp]).unwrap()),
            [4, 7].map(Action::Discrete)
        );
    }

    #[test]
    fn an_amount_moves_from_the_loggers_to_the_top_of_its_curve() {
        // The curve is pos[0] × move - move². The logger's mean is 5 + 2 (temp - 100) / 10, and its spread 1.
        let moves = Moves {
            means: vec![linear(&[0.0, 0.0, 1.0, 0.0])],
            spreads: vec![linear(&[0.0, 0.0, 0.0, 0.5])],
            sizes: vec![-1.0, 0.0, 1.0],
            terms: vec![-1.0, 1.0, 0.0, 0.0, 1.0, 1.0],
        };
        let greedy = Some(Greedy { moves: Some(moves), ..Greedy::default() });
        let policy = stored(TrainedPolicy {
            greedy,
            params: vec![1.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, -1.0],
            ..valve()
        });
        let found = [-2.0, 0.5, 9.0].map(|slope| policy.act(&[slope, 0.0, 110.0]).unwrap().numbers()[0]);
        assert_eq!(found, [6.0, 7.0, 8.0]);
    }
}
