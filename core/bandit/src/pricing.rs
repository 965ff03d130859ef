//! Keeps a policy to a budget, by the least price on its spend at which it does (a Lagrange multiplier).
//!
//! Each row then takes the action whose effect less its price is the greatest. Over all prices, that traces the
//! multi-armed Qini curve of Sverdrup, Wu, Athey and Wager (2023).

use std::sync::Arc;

use offbeat_policy::error::Result;
use offbeat_policy::greedy::UNTRIED;
use offbeat_policy::kernel::distribution::argmax;
use offbeat_policy::random::Random;
use offbeat_policy::task::Budget;
use offbeat_policy::{Policy, TrainedPolicy};
use offbeat_regress::Model;

use crate::costs::Costs;
use crate::effects::Without;
use crate::nuisance::{CHUNK, Nuisance};

/// The price is found on at most so many rows, and so many of their actions.
const SAMPLE: (usize, usize) = (100_000, 1_000_000);
/// The least and the greatest price above 0, in spreads of the reward.
const PRICES: (f32, f32) = (1e-6, 100.0);
const HALVINGS: usize = 28;
/// Rows with equal effects are told apart by a random sum of their inputs, of this size. Otherwise all or none would get
/// an action that some can have.
const TIE_BREAK: f32 = 1e-4;

pub struct Pricing<'a> {
    nuisance: &'a Nuisance,
    costs: &'a Costs,
    without: Without,
    effects: Model,
    /// The model of the spends, and what its 1 stands for.
    spends: (Model, f64),
    /// By row and action: its effect, or -∞ where it is ruled out, and its modelled spend.
    values: Vec<f32>,
    prices: Vec<f32>,
    rows: usize,
}

/// Appends what a policy's model gives each action at some rows.
fn extend(policy: &TrainedPolicy, features: &[f64], values: &mut Vec<f32>) {
    for effects in policy.effects(features).chunks_exact(policy.mlp.outputs()) {
        policy.greedy.iter().for_each(|own| own.extend_values(policy.action_space().head(), effects, values));
    }
}

impl<'a> Pricing<'a> {
    /// A tree stays one.
    pub async fn new(
        nuisance: &'a Nuisance,
        costs: &'a Costs,
        (effects, is_tree): (&Model, bool),
        without: Without,
        budget: &Budget,
    ) -> Self {
        let (data, fold) = (&nuisance.data, without.map(|own| own.1));
        let noise = Model::random(
            nuisance.effects(),
            &data.x.binning,
            &nuisance.effect_columns(),
            &mut Random::new(0, "ties"),
        );
        let effects = if is_tree { effects.clone() } else { effects.plus(TIE_BREAK, &noise) };
        let spends = costs.model(nuisance, without, is_tree);
        let [policy, priced] = [&effects, &spends.0].map(|own| nuisance.policy(Some(own), fold));
        let moves = nuisance.curves.as_ref().map_or(1, |own| own.options.len() / data.head.amounts);
        let rows = Vec::from_iter(
            0..data.rows().min(SAMPLE.0).min(SAMPLE.1 / moves / nuisance.choices()).max(1) as u32,
        );
        let (mut values, mut prices) = (Vec::new(), Vec::new());
        for features in rows.chunks(CHUNK).map(|rows| data.features(rows)) {
            let start = values.len();
            extend(&policy, &features, &mut values);
            extend(&priced, &features, &mut prices);
            let outputs = policy.outputs(&features);
            for (values, outputs) in values[start..]
                .chunks_exact_mut(moves * nuisance.choices())
                .zip(outputs.chunks_exact(data.head.outputs()))
            {
                let logits = &outputs[..data.head.choices];
                for (choice, _) in logits
                    .iter()
                    .enumerate()
                    .filter(|(at, own)| **own < UNTRIED / 2.0 && *at != argmax(logits))
                {
                    values[choice * moves..][..moves].fill(f32::NEG_INFINITY);
                }
            }
            budget.spend(1).await;
        }
        Self {
            nuisance,
            costs,
            without,
            effects,
            spends,
            rows: values.len() / moves / nuisance.choices(),
            values,
            prices,
        }
    }

    /// The mean spend at a `price` by the model, up to a constant.
    fn modelled(&self, price: f32) -> f64 {
        let spend = |(values, prices): (&[f32], &[f32])| {
            let net = values.iter().zip(prices).map(|(value, own)| (value - price * own, *own));
            f64::from(net.reduce(|best, own| if own.0 > best.0 { own } else { best }).unwrap_or_default().1)
        };
        let width = self.values.len() / self.rows;
        self.spends.1
            * self.values.chunks_exact(width).zip(self.prices.chunks_exact(width)).map(spend).sum::<f64>()
            / self.rows as f64
    }

    /// The least at which the modelled spend is at most this much.
    fn price_for(&self, most: f64) -> f32 {
        if self.modelled(0.0) <= most {
            return 0.0;
        }
        let halve = |(low, high): (f32, f32), _| match (low * high).sqrt() {
            middle if self.modelled(middle) <= most => (low, middle),
            middle => (middle, high),
        };
        // Just past a tie, so that rounding cannot decide it the other way.
        (0..HALVINGS).fold(PRICES, halve).1 * (1.0 + 1e-5)
    }

    fn policy_at(&self, price: f32) -> TrainedPolicy {
        self.nuisance.policy(Some(&self.effects.plus(-price, &self.spends.0)), self.without.map(|own| own.1))
    }

    /// The policy that spends what the budget allows. The model's constant is found from the doubly robust spend.
    pub async fn policy(&self, budget: &Budget) -> Result<TrainedPolicy> {
        let (mut price, folds) = (0.0, &self.nuisance.folds);
        let repeat = self.without.map_or(0, |own| own.0);
        for _ in 0..1 + usize::from(matches!(self.costs, Costs::Estimated { .. })) {
            let (policy, mut all): (Arc<dyn Policy>, _) = (Arc::new(self.policy_at(price)), Vec::new());
            for fold in 0..folds.count {
                let mut rows = folds.rows(|own| own == fold);
                rows.retain(|row| self.rows == 1 || (*row as usize) < self.rows);
                all.extend(
                    self.costs.spends(&self.nuisance.data, (repeat, fold), &rows, &policy, budget).await?,
                );
            }
            let spent = all.iter().map(|own| f64::from(*own)).sum::<f64>() / all.len() as f64;
            price = self.price_for(self.modelled(price) - spent + 1e-6 * self.spends.1);
        }
        Ok(self.policy_at(price))
    }

    /// So many policies, whose spends are evenly spaced from the least to that without a price.
    pub fn curve(&self, points: usize) -> Vec<Arc<dyn Policy>> {
        let [least, most] = [PRICES.1, 0.0].map(|price| self.modelled(price));
        let at = |point: usize| least + (most - least) * (point as f64 / (points - 1) as f64 + 1e-9);
        (0..points).map(|point| Arc::new(self.policy_at(self.price_for(at(point)))) as _).collect()
    }
}
