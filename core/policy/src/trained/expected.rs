//! What a policy for single decisions expects of each action.

use super::TrainedPolicy;
use super::greedy::{Batch, Regressor};
use super::trees::{Features, Forest, Tree};
use crate::kernel::distribution::log_sum_exp;

impl TrainedPolicy {
    fn with_batch<T>(&self, obs: &[f64], work: impl FnOnce(&Batch) -> T) -> T {
        let (rows, mut scaled) = (obs.len().checked_div(self.mlp.inputs()).unwrap_or(1), Vec::new());
        obs.chunks_exact(self.mlp.inputs().max(1))
            .for_each(|row| self.interface.obs_scaler.extend(row, &mut scaled));
        work(&Batch { scaled: &scaled, features: Features::new(obs, rows), rows })
    }

    /// Those of at least one row of features, row after row. A policy without inputs has one row of them.
    #[doc(hidden)]
    pub fn effects(&self, obs: &[f64]) -> Vec<f32> {
        let forests = self.greedy.as_ref().map_or(&[][..], |greedy| &greedy.forests);
        self.with_batch(obs, |batch| batch.predict(&self.mlp, &self.params, forests))
    }

    /// If its effects are those of one tree or are constant: that tree, and the effects in each leaf.
    #[doc(hidden)]
    pub fn tree(&self) -> Option<(Option<&Tree>, Vec<Vec<f32>>)> {
        let (weights, bias) = self.params.split_at(self.params.len() - self.mlp.outputs());
        let greedy = self
            .greedy
            .as_ref()
            .filter(|_| self.mlp.hidden().is_empty() && weights.iter().all(|own| *own == 0.0))?;
        let [Forest { outputs, trees }] = &greedy.forests[..] else {
            return greedy.forests.is_empty().then(|| (None, vec![bias.to_vec()]));
        };
        let [tree] = &trees[..] else { return None };
        let leaf = |values: &[f32]| {
            let mut effects = bias.to_vec();
            outputs.iter().zip(values).for_each(|(output, value)| effects[*output] += value);
            effects
        };
        Some((Some(tree), tree.leaves.chunks_exact(outputs.len()).map(leaf).collect()))
    }

    /// That of each choice at one row of features, if the policy has a model of the reward.
    #[doc(hidden)]
    pub fn expected_rewards(&self, obs: &[f64]) -> Option<Vec<f64>> {
        let (model, choices) = (self.greedy.as_ref()?.rewards.as_ref()?, self.action_space().head().choices);
        let predict = |own: &Regressor, outputs| self.with_batch(obs, |batch| own.predict(batch, outputs));
        let effects = model.effects.as_ref().map_or_else(|| self.effects(obs), |own| predict(own, choices));
        let logits = model.logger.as_ref().map_or(Vec::new(), |own| predict(own, choices));
        let usual: f32 = logits
            .iter()
            .zip(&effects)
            .map(|(logit, effect)| (logit - log_sum_exp(&logits)).exp() * effect)
            .sum();
        let level = predict(&model.level, 1)[0] - usual;
        Some(effects.iter().map(|effect| model.centre + model.spread * f64::from(level + effect)).collect())
    }
}

#[cfg(test)]
mod tests {
    use super::super::greedy::{Greedy, RewardModel};
    use super::super::tests::valve;
    use super::*;
    use crate::space::ActionSpace;

    #[test]
    fn expected_rewards_match_a_hand_calculation() {
        // The effects are 0 and 1, so the logger's even mix holds 0.5 of the level of 2.
        let constant = |bias: &[f32]| Regressor {
            hidden: Vec::new(),
            params: [&vec![0.0; 3 * bias.len()], bias].concat(),
            forests: Vec::new(),
        };
        let model = RewardModel {
            centre: 10.0,
            spread: 4.0,
            level: constant(&[2.0]),
            logger: Some(constant(&[3.0, 3.0])),
            effects: None,
        };
        let greedy = Some(Greedy { rewards: Some(model), ..Greedy::default() });
        let mut policy = TrainedPolicy { greedy, params: constant(&[0.0, 1.0]).params, ..valve() };
        policy.interface.actions = ActionSpace::discrete(vec![0, 1]);
        let found = policy.expected_rewards(&[0.0, 0.0, 90.0]).unwrap();
        assert!((found[0] - 16.0).abs() < 1e-5 && (found[1] - 20.0).abs() < 1e-5);
    }
}
