//! Makes a policy of a model of the effects, and of the logger's models.

use offbeat_policy::greedy::{Greedy, Moves, Propensity, Regressor, RewardModel};
use offbeat_policy::kernel::Mlp;
use offbeat_policy::{Origin, TrainedPolicy};
use offbeat_regress::Model;

use crate::decisions::Decisions;
use crate::nuisance::Nuisance;

impl Decisions {
    fn stored(&self, model: &Model) -> Regressor {
        let features = self.dataset.features();
        model.to_regressor(&self.x.binning, features.own, &features.fixed)
    }

    fn policy(&self, effects: &Model, propensity: Option<Propensity>, moves: Option<Moves>) -> TrainedPolicy {
        let (Regressor { hidden, params, forests }, features) =
            (self.stored(effects), self.dataset.features());
        let greedy = Greedy { forests, propensity, moves, rewards: None };
        TrainedPolicy {
            interface: self.interface.clone().without_last(features.fixed.len()),
            mlp: Mlp::new(features.own, &hidden, greedy.effects(self.head)),
            params,
            greedy: Some(greedy),
            origin: Origin::default(),
        }
    }

    /// A policy that has learned nothing: it takes the most common choice, and the mean amounts.
    pub fn untrained(&self) -> TrainedPolicy {
        let (choices, amounts) = (self.head.choices.max(1), self.head.amounts);
        let none = vec![self.stored(&Model::constant(vec![0.0; choices])); amounts];
        let moves = Moves { means: none.clone(), spreads: none, sizes: vec![0.0; amounts], terms: vec![0.0] };
        let mut effects = vec![0.0; self.head.choices + choices * amounts.min(1)];
        self.choices
            .iter()
            .filter(|_| self.head.choices > 0)
            .for_each(|own| effects[usize::from(*own)] += 1.0 / self.rows() as f32);
        self.policy(&Model::constant(effects), None, (amounts > 0).then_some(moves))
    }
}

impl Nuisance {
    /// Lets a policy of choices say what it expects of each. It needs the `effects` unless they are its own.
    pub fn with_rewards(&self, mut policy: TrainedPolicy, effects: Option<&Model>) -> TrainedPolicy {
        let data = &self.data;
        let model = RewardModel {
            centre: data.reward_centre,
            spread: data.reward_spread,
            level: data.stored(&self.levels[0]),
            logger: (!self.has_many_choices()).then(|| data.stored(&self.loggers[0])),
            effects: effects.map(|own| data.stored(own)),
        };
        policy
            .greedy
            .iter_mut()
            .filter(|_| data.head.amounts == 0)
            .for_each(|own| own.rewards = Some(model.clone()));
        policy
    }

    /// With the logger's models of one `fold`, or else the mean of all. Without `effects` it does as the logger usually does.
    pub fn policy(&self, effects: Option<&Model>, fold: Option<usize>) -> TrainedPolicy {
        let data = &self.data;
        let of_fold = |models: &Vec<Model>| {
            fold.map_or_else(|| Model::mean(models.clone()), |fold| models[fold].clone())
        };
        let least = if effects.is_some() { self.least.clone() } else { vec![1.0; self.choices()] };
        let is_needed = data.head.choices > 1 && (effects.is_none() || self.untried_anywhere);
        let propensity = is_needed.then(|| Propensity { model: data.stored(&of_fold(&self.loggers)), least });
        let moves = self.curves.as_ref().map(|curves| {
            let [means, spreads] = [&self.means, &self.spreads]
                .map(|all| all.iter().map(|own| data.stored(&of_fold(own))).collect());
            let sizes = if effects.is_some() { curves.options.clone() } else { vec![0.0; data.head.amounts] };
            Moves { means, spreads, terms: curves.basis.at(&sizes, data.head.amounts), sizes }
        });
        data.policy(effects.unwrap_or(&Model::constant(vec![0.0; self.effects()])), propensity, moves)
    }
}
