//! What each action spends of a budget. Unless the choice alone decides that, it is estimated as a reward is.

use std::sync::Arc;

use offbeat_policy::Policy;
use offbeat_policy::error::Result;
use offbeat_policy::rounds::Spawner;
use offbeat_policy::task::Budget;
use offbeat_regress::Model;

use crate::decisions::Decisions;
use crate::effects::{Effects, Learner, Settings, Without};
use crate::nuisance::{CHUNK, Nuisance};
use crate::scores::Hidden;

/// A spend is how far a row is beyond the budget.
pub enum Costs {
    ByChoice(Vec<f32>),
    Estimated {
        /// With the spends as their rewards, by division into folds.
        nuisances: Vec<Arc<Nuisance>>,
        effects: Effects,
    },
}

fn by_choice(data: &Decisions, excesses: &[f32]) -> Option<Vec<f32>> {
    let mut costs = vec![None; data.head.choices.max(1)];
    let is_same = data
        .choices
        .iter()
        .zip(excesses)
        .all(|(choice, own)| costs[usize::from(*choice)].get_or_insert(*own) == own);
    let most = excesses.iter().copied().fold(f32::MIN, f32::max);
    is_same.then(|| costs.into_iter().map(|own| own.unwrap_or(most)).collect())
}

impl Costs {
    /// There are none without a budget.
    pub async fn fit(data: &Decisions, repeats: usize, spawner: &Spawner) -> Option<Self> {
        let excesses = data.dataset.features().budget.map(|_| data.excesses())?;
        if let Some(costs) = by_choice(data, &excesses) {
            return Some(Self::ByChoice(costs));
        }
        let nuisances =
            Nuisance::fit(&Arc::new(data.with_rewards(excesses)), repeats, &data.adjusted_columns(), spawner)
                .await;
        Some(Self::Estimated {
            effects: Effects::fit(&nuisances, &Settings::default(), spawner).await,
            nuisances,
        })
    }

    /// Its outputs are those of the `nuisance`'s effects. With it comes the spend that its 1 stands for. A tree gets one
    /// that `is_constant`, so that it stays a tree.
    pub fn model(&self, nuisance: &Nuisance, without: Without, is_constant: bool) -> (Model, f64) {
        match self {
            Self::ByChoice(costs) => {
                let (least, most) = offbeat_policy::stats::range(costs.iter().map(|own| f64::from(*own)));
                let mut bias: Vec<_> = costs[..nuisance.data.head.choices]
                    .iter()
                    .map(|own| ((f64::from(*own) - least) / (most - least).max(1e-300)) as f32)
                    .collect();
                bias.resize(nuisance.effects(), 0.0);
                (Model::constant(bias), most - least)
            }
            Self::Estimated { nuisances, effects } => (
                if is_constant {
                    effects.model(Learner::Constant, without)
                } else {
                    effects.outcome_model(without)
                },
                nuisances[0].data.reward_spread,
            ),
        }
    }

    /// A policy's at some `rows` of one fold of one division.
    pub async fn spends(
        &self,
        data: &Decisions,
        (repeat, fold): (usize, usize),
        rows: &[u32],
        policy: &Arc<dyn Policy>,
        budget: &Budget,
    ) -> Result<Vec<f32>> {
        match self {
            Self::ByChoice(costs) => {
                let (space, mut all) = (&data.dataset.actions, Vec::new());
                for rows in rows.chunks(CHUNK) {
                    let actions = policy.actions(&data.features(rows))?;
                    let choices =
                        actions.chunks_exact(space.columns().count()).cycle().map(|own| space.choice_in(own));
                    all.extend(
                        choices
                            .zip(rows)
                            .map(|(own, row)| costs[own.unwrap_or(data.choices[*row as usize].into())]),
                    );
                    budget.spend(1).await;
                }
                Ok(all)
            }
            Self::Estimated { nuisances, effects } => {
                let (nuisance, model) = (&nuisances[repeat], effects.outcome_model(Some((repeat, fold))));
                let scores = nuisance
                    .score((fold, rows), &model, std::slice::from_ref(policy), &Hidden::default(), budget)
                    .await?;
                let Decisions { rewards, reward_centre, reward_spread, .. } = &*nuisance.data;
                let spend = |(row, gain): (&u32, &f32)| {
                    (reward_centre + reward_spread * f64::from(rewards[*row as usize] + gain)) as f32
                };
                Ok(rows.iter().zip(&scores[0].gains).map(spend).collect())
            }
        }
    }
}
