//! The `[evaluation]` table of a job.

use offbeat_data::Shape;
use offbeat_policy::error::{Result, require};
use serde::{Deserialize, Serialize};

use super::{fit, model, sample};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct EvaluationConfig {
    /// Whether to give a verdict. If not, no episode is held out for one.
    pub enabled: bool,
    /// Whether each half of the log judges what was learned from the other. When absent, a small log's do.
    pub cross_fit: Option<bool>,
    /// The share of episodes to hold out instead, from 0.05 to 0.9. Higher judges more sharply and leaves less to train on.
    pub test_share: Option<f64>,
    /// How many models of the process to fit, from 5 to 100. Higher narrows the interval a little.
    pub models: usize,
    /// Whether those are fitted on the run's GPU. They are so small that the CPU should be faster.
    #[serde(skip_serializing_if = "offbeat_policy::settings::is_default")]
    pub on_gpu: bool,
    /// Updates between two points of the validation gain's curve, in whole thousands. A run too short for three has none.
    /// Online, it is the steps between two evaluations, and 0 lets the length of the episodes decide.
    pub every: u64,
    /// Online: the episodes of one evaluation, from 1 to 100,000.
    pub episodes: Option<usize>,
    /// Online: whether they are played while training goes on.
    pub parallel: Option<bool>,
    /// Online: whether the policy that did best is delivered, and not the last.
    pub keep_best: Option<bool>,
}

impl Default for EvaluationConfig {
    fn default() -> Self {
        Self {
            enabled: true,
            cross_fit: None,
            test_share: None,
            models: 8,
            on_gpu: false,
            every: 5000,
            episodes: None,
            parallel: None,
            keep_best: None,
        }
    }
}

impl EvaluationConfig {
    /// The keys of online training, each with whether it is given.
    pub fn online_keys(&self) -> [(&'static str, bool); 3] {
        [
            ("evaluation.episodes", self.episodes.is_some()),
            ("evaluation.parallel", self.parallel.is_some()),
            ("evaluation.keep_best", self.keep_best.is_some()),
        ]
    }

    pub fn validate_online(&self) -> Result<()> {
        for (key, given) in [
            ("evaluation.cross_fit", self.cross_fit.is_some()),
            ("evaluation.test_share", self.test_share.is_some()),
            ("evaluation.models", self.models != Self::default().models),
            ("evaluation.on_gpu", self.on_gpu),
        ] {
            require(
                !given,
                key,
                "is for a verdict from a log, which online training does not give. Leave it out.",
            )?;
        }
        for (key, given) in self.online_keys().into_iter().chain([("evaluation.every", self.every > 0)]) {
            require(
                self.enabled || !given,
                key,
                "is given, but evaluation is turned off. Leave one of the two out.",
            )?;
        }
        let in_range = self.episodes.is_none_or(|episodes| (1..=100_000).contains(&episodes));
        require(in_range, "evaluation.episodes", "must be from 1 to 100000.")
    }

    pub fn validate(&self) -> Result<()> {
        let (key, share) = ("evaluation.test_share", self.test_share);
        require(share.is_none_or(|share| (0.05..=0.9).contains(&share)), key, "must be from 0.05 to 0.9.")?;
        let message = "a cross-fit holds no episodes out. Leave out this or `evaluation.cross_fit`.";
        require(share.is_none() || self.cross_fit != Some(true), key, message)?;
        require(
            self.every > 0 && self.every.is_multiple_of(1000),
            "evaluation.every",
            "must be 1000, 2000 and so on.",
        )?;
        require(
            self.enabled || !self.on_gpu,
            "evaluation.on_gpu",
            "is given, but evaluation is turned off. Leave one of the two out.",
        )?;
        require((5..=100).contains(&self.models), "evaluation.models", "must be from 5 to 100.")
    }

    /// About the most bytes and multiplications that one evaluator takes, for `policies` of so many
    /// `weights` on `steps` of a log.
    pub fn cost(&self, steps: usize, log: &Shape, policies: usize, weights: f64) -> (f64, f64) {
        let rows = steps.min(sample::MAX_ROWS).min(sample::MAX_CELLS / log.obs_dim.max(1)) as f64;
        let [first, second] = fit::HIDDEN.map(|width| width as f64);
        let own = first * (second + (3 * log.obs_dim + log.outputs) as f64);
        let fitting = (model::EXPECTED_WORK * fit::BATCH) as f64 * 3.0 * own;
        let playing = rows.max(model::ROLLOUT_STEPS as f64) * (weights + 8.0 * own);
        (
            rows * (16.0 * log.obs_dim as f64 + 200.0),
            (self.models + 1) as f64 * (fitting + policies as f64 * playing),
        )
    }
}
