//! The figures that describe a log, for `inspect` and the report.

use offbeat_policy::space::{ActionSpace, Head};
use offbeat_policy::stats::{mean, range};
use offbeat_policy::text::number;
use offbeat_policy::{Input, Labels};
use serde::{Deserialize, Serialize};

use super::dataset::Dataset;
use super::episode::Ending;
use super::finding::Finding;
use super::statistics::{ColumnSummary, Statistics};

/// The sizes of a log that decide what a run on it costs.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Shape {
    /// Or blocks, if it is cut.
    pub episodes: usize,
    pub steps: usize,
    pub obs_dim: usize,
    /// The width of a policy network's output.
    pub outputs: usize,
    pub choices: usize,
    pub amounts: usize,
    pub bytes: usize,
    pub has_single_decisions: bool,
}

#[derive(Clone, Debug, Serialize)]
pub struct Summary {
    pub episodes: usize,
    pub steps: usize,
    pub obs_dim: usize,
    pub action_kind: &'static str,
    pub mean_episode_return: f64,
    /// Before text is encoded: a column of categories is one, and has no mean.
    pub obs_mean: Vec<Option<f64>>,
    /// Every finding, as a sentence with its place.
    pub warnings: Vec<String>,
    pub files: usize,
    pub min_length: usize,
    pub max_length: usize,
    /// Episodes that really ended.
    pub terminated: usize,
    /// Episodes that a time limit cut off.
    pub truncated: usize,
    /// Episodes without an end flag.
    pub incomplete: usize,
    pub time_limit: Option<usize>,
    /// The length of the blocks that an unbroken log is cut into.
    pub block: Option<usize>,
    /// Whether every step has a believable action probability.
    pub has_probabilities: bool,
    pub chain_breaks: usize,
    pub action_space: ActionSpace,
    #[serde(skip_serializing_if = "Labels::is_empty")]
    pub labels: Labels,
    pub obs: Vec<ColumnSummary>,
    /// As logged: not rescaled and not clipped.
    pub actions: Vec<ColumnSummary>,
    pub reward: ColumnSummary,
    pub findings: Vec<Finding>,
    /// What the columns of `obs` stand for.
    #[serde(skip)]
    pub inputs: Vec<Input>,
    #[serde(skip)]
    pub returns: Vec<f64>,
    #[serde(skip)]
    pub has_single_decisions: bool,
}

impl Summary {
    /// The episodes' lengths as text: `200`, or `137 to 200`.
    pub fn lengths(&self) -> String {
        let [least, most] = [self.min_length, self.max_length].map(|len| number(len as f64));
        if least == most { least } else { format!("{least} to {most}") }
    }
}

impl Dataset {
    pub fn shape(&self) -> Shape {
        let (view, outputs, bytes) = (self.view(), self.actions.head().outputs(), self.columns.bytes());

        let Head { choices, amounts } = self.actions.head();
        Shape {
            episodes: self.episodes.len(),
            steps: view.steps().len(),
            obs_dim: self.obs_names.len(),
            outputs,
            choices,
            amounts,
            bytes,
            has_single_decisions: self.has_single_decisions(),
        }
    }

    pub fn summary(&self) -> Summary {
        let view = self.columns.view();
        let (episodes, time_limit) = match &self.blocks {
            Some(blocks) => (&blocks.logged, blocks.time_limit),
            None => (&self.episodes, self.time_limit),
        };
        let (Statistics { mut obs, actions, reward }, features) =
            (self.statistics().clone(), self.features());
        obs.truncate(features.own);
        let returns: Vec<_> = episodes.iter().map(|episode| view.episode_return(episode)).collect();
        let (shortest, longest) = range(episodes.iter().map(|episode| episode.len as f64));
        let ended = |ending: Ending| episodes.iter().filter(|episode| episode.ending == ending).count();
        let inputs = view.naming.labels.inputs(&features.names[..features.own], 0);
        Summary {
            episodes: episodes.len(),
            steps: view.steps().len(),
            obs_dim: inputs.len(),
            action_kind: self.actions.kind(),
            mean_episode_return: mean(&returns),
            obs_mean: inputs
                .iter()
                .map(|input| obs[input.columns.start].mean.filter(|_| input.labels().is_empty()))
                .collect(),
            labels: Labels { encoded: Vec::new(), ..view.naming.labels.clone() },
            warnings: self.findings.iter().map(Finding::to_string).collect(),
            files: self.columns.files.len(),
            min_length: shortest as usize,
            max_length: longest as usize,
            terminated: ended(Ending::Terminated),
            truncated: ended(Ending::Truncated),
            incomplete: ended(Ending::Incomplete),
            time_limit,
            block: self.blocks.as_ref().map(|blocks| blocks.length),
            has_probabilities: self.has_probabilities,
            chain_breaks: self.chain_breaks,
            action_space: self.actions.clone(),
            obs,
            actions,
            reward,
            findings: self.findings.to_vec(),
            inputs,
            returns,
            has_single_decisions: self.has_single_decisions(),
        }
    }
}
