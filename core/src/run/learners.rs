//! The learners for single decisions, as a job names and sets them.

use std::sync::Arc;

use offbeat_bandit::{Boosting, Compared, Decisions, Learner, Network, Settings, learn};
use offbeat_data::{Dataset, Episode};
use offbeat_evaluate::Assessment;
use offbeat_learn::algo::single::{BoostConfig, NetworkConfig, TreeConfig};
use offbeat_learn::algo::{AlgoName, ModelConfig};
use offbeat_policy::error::Result;
use offbeat_policy::rounds::Spawner;
use offbeat_policy::settings::from_table;
use offbeat_policy::task::Task;
use offbeat_policy::{Origin, TrainedPolicy};
use toml::Table;

use super::candidates::{Candidate, CandidateScore};
use super::job::Job;
use super::training::{Learned, TrainingSummary};

const LEARNERS: [(Learner, AlgoName); 6] = [
    (Learner::Today, AlgoName::Bc),
    (Learner::Constant, AlgoName::Constant),
    (Learner::Tree, AlgoName::Tree),
    (Learner::Linear, AlgoName::Linear),
    (Learner::Boost, AlgoName::Boost),
    (Learner::Network, AlgoName::Network),
];

fn name_of(learner: Learner) -> AlgoName {
    LEARNERS.iter().find(|(own, _)| *own == learner).map_or(AlgoName::Auto, |(_, algo)| *algo)
}

/// A policy with its verdict, if it has one, and what it was compared with.
pub struct Delivered {
    pub learned: Learned,
    pub assessment: Option<Assessment>,
    pub candidates: Vec<CandidateScore>,
}

impl Job {
    /// Those that it chooses among, if the log has single decisions. There are none if it names another algorithm.
    pub(crate) fn learners(&self) -> Vec<AlgoName> {
        AlgoName::SINGLE.iter().copied().filter(|algo| [AlgoName::Auto, *algo].contains(&self.algo)).collect()
    }

    /// The `[params]` that one of them takes.
    pub(crate) fn params_of(&self, algo: AlgoName) -> Table {
        self.params.clone().into_iter().filter(|(key, _)| algo == self.algo || algo.takes(key)).collect()
    }

    fn learner_settings(&self) -> Result<Settings> {
        let params = |algo: AlgoName| {
            if self.learners().contains(&algo) { self.params_of(algo) } else { Table::new() }
        };
        let TreeConfig { depth: tree_depth } = from_table(params(AlgoName::Tree), "params")?;
        let BoostConfig { depth, trees } = from_table(params(AlgoName::Boost), "params")?;
        let NetworkConfig { lr, batch_size } = from_table(params(AlgoName::Network), "params")?;
        let learners = LEARNERS.iter().filter(|(_, algo)| [AlgoName::Auto, *algo].contains(&self.algo));
        let learners = learners.filter(|(own, _)| {
            self.data.budget.is_none() || ![Learner::Today, Learner::Network].contains(own)
        });
        let updates = self.steps.try_into().unwrap_or(usize::MAX);
        Ok(Settings {
            learners: learners.map(|(learner, _)| *learner).collect(),
            tree_depth,
            boosting: Boosting { depth, trees },
            network: Network {
                hidden: self.model.widths(),
                lr: lr as f32,
                batch_size,
                updates,
                seed: self.seed,
            },
        })
    }

    /// The keys that it sets, and that do nothing on single decisions.
    pub(crate) fn keys_without_effect(&self) -> Vec<String> {
        let (usual, learners) = (Self::default(), self.learners());
        let (has_learners, has_network) = (!learners.is_empty(), learners.contains(&AlgoName::Network));
        let (ModelConfig { hidden, head, activation, init }, evaluation) = (&self.model, &self.evaluation);
        let keys = [
            ("steps", has_learners && !has_network && self.steps != usual.steps),
            ("model.hidden", has_learners && !has_network && *hidden != usual.model.hidden),
            ("model.head", has_learners && !has_network && !head.is_empty()),
            ("model.activation", has_learners && *activation != usual.model.activation),
            ("model.init", has_learners && *init != usual.model.init),
            ("device", has_learners && self.device.api().is_some()),
            ("evaluation.models", evaluation.models != usual.evaluation.models),
            ("evaluation.every", evaluation.every != usual.evaluation.every),
            ("evaluation.on_gpu", evaluation.on_gpu),
        ];
        let params =
            self.params.keys().filter(|key| has_learners && !learners.iter().any(|algo| algo.takes(key)));
        let keys = keys.into_iter().filter(|(_, is_idle)| *is_idle).map(|(key, _)| key.to_owned());
        keys.chain(params.map(|key| format!("params.{key}"))).collect()
    }

    fn learned(&self, policy: TrainedPolicy, origin: Origin, dataset: &Dataset, episodes: usize) -> Learned {
        let summary = TrainingSummary {
            steps: 0,
            kept_step: 0,
            training_episodes: episodes,
            validation_episodes: 0,
            held_out_episodes: dataset.episodes.len() - episodes,
            diverged: None,
        };
        Learned { policy: TrainedPolicy { origin, ..policy }, summary, metrics: Vec::new(), imitates: false }
    }

    /// What stands for its policy until that is learned.
    pub(crate) fn untrained(&self, dataset: &Dataset) -> Learned {
        let few = &dataset.episodes[..dataset.episodes.len().min(1000)];
        self.learned(Decisions::new(dataset, few).untrained(), self.origin(dataset, few), dataset, few.len())
    }

    /// With `judges`, the same `episodes` give the verdict.
    pub(crate) async fn learn_decisions(
        &self,
        dataset: &Dataset,
        episodes: Arc<[Episode]>,
        judges: bool,
        spawner: &Spawner,
    ) -> Result<Delivered> {
        let (log, own) = (dataset.clone(), Arc::clone(&episodes));
        let data = Task::new(1, move |_| async move { Ok(Arc::new(Decisions::new(&log, &own))) });
        let data = spawner.all([data], 0.05).await.remove(0);
        let found = learn(data, self.learner_settings()?, judges, spawner).await?;
        let score = |Compared { learner, gain, is_tried }: &Compared| {
            let algo = name_of(*learner);
            let note = match (is_tried, learner) {
                (false, _) => {
                    "It is tried only on a large log where trees beat a linear model, and must beat them on a part."
                }
                (true, Learner::Today) => "It is what the log did.",
                (true, _) => "The log cannot tell it from what it did.",
            };
            CandidateScore {
                name: if *learner == Learner::Today { "today's usual action" } else { algo.as_str() }.into(),
                candidate: Candidate {
                    algo,
                    params: if *learner == Learner::Today { Table::new() } else { self.params_of(algo) },
                },
                gain: *gain,
                note: gain.is_none().then(|| note.into()),
                chosen: *learner == found.learner,
            }
        };
        let candidates = found.compared.iter().filter(|_| self.algo == AlgoName::Auto).map(score).collect();
        let algo = name_of(found.learner).as_str().into();
        let origin = Origin { algo, sketch: dataset.sketch(&episodes), ..self.origin(dataset, &episodes) };
        Ok(Delivered {
            learned: self.learned(found.policy, origin, dataset, episodes.len()),
            assessment: found.assessment,
            candidates,
        })
    }
}
