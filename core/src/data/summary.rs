//! The figures that describe a log, for `inspect` and the report.

use serde::{Deserialize, Serialize};

use super::dataset::{Dataset, Ending};
use super::finding::Finding;
use crate::policy::Labels;
use crate::space::{ActionSpace, Head};
use crate::stats::{Histogram, mean, range};
use crate::text::number;

const COLUMN_BINS: usize = 24;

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
}

/// One column over its finite values. The figures are absent if it has none.
#[derive(Clone, Debug, Serialize)]
pub struct ColumnSummary {
    pub name: String,
    pub mean: Option<f64>,
    pub min: Option<f64>,
    pub max: Option<f64>,
    #[serde(skip)]
    pub histogram: Histogram,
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
    #[serde(skip)]
    pub returns: Vec<f64>,
}

impl ColumnSummary {
    /// The least, the mean and the greatest, as text.
    pub fn figures(&self) -> [String; 3] {
        [self.min, self.mean, self.max].map(|figure| figure.map_or("–".to_owned(), number))
    }
}

impl Summary {
    /// The episodes' lengths as text: `200`, or `137 to 200`.
    pub fn lengths(&self) -> String {
        let [least, most] = [self.min_length, self.max_length].map(|len| number(len as f64));
        if least == most { least } else { format!("{least} to {most}") }
    }
}

/// The count, sum, least and greatest of the finite values of several columns, and whether all are whole.
struct Totals(Vec<(usize, f64, f64, f64, bool)>);

impl Totals {
    fn new(width: usize) -> Self {
        Self(vec![(0, 0.0, f64::INFINITY, f64::NEG_INFINITY, true); width])
    }

    fn add<T: Copy + Into<f64>>(&mut self, row: &[T]) {
        for ((count, sum, min, max, whole), value) in
            self.0.iter_mut().zip(row.iter().map(|&value| value.into()))
        {
            if (value as f32).is_finite() {
                (*count, *sum, *min, *max) = (*count + 1, *sum + value, min.min(value), max.max(value));
                *whole = *whole && value.fract() == 0.0;
            }
        }
    }

    fn column(&self, index: usize, name: String) -> ColumnSummary {
        let (count, sum, min, max, whole) = self.0[index];
        let histogram = Histogram::new((min, max), whole, COLUMN_BINS);
        let [mean, min, max] = [sum / count as f64, min, max].map(|figure| (count > 0).then_some(figure));
        ColumnSummary { name, mean, min, max, histogram }
    }
}

impl Dataset {
    pub fn shape(&self) -> Shape {
        let (view, outputs, bytes) = (self.view(), self.actions.head().outputs(), self.columns.bytes());

        let Head { choices, amounts } = self.actions.head();
        Shape {
            episodes: self.episodes.len(),
            steps: view.steps().len(),
            obs_dim: view.obs_width,
            outputs,
            choices,
            amounts,
            bytes,
        }
    }

    pub fn summary(&self) -> Summary {
        let view = self.columns.view();
        let (episodes, time_limit) = match &self.blocks {
            Some(blocks) => (&blocks.logged, blocks.time_limit),
            None => (&self.episodes, self.time_limit),
        };
        let [mut obs, mut actions, mut reward] = [view.obs_width, view.action_width, 1].map(Totals::new);
        for step in view.steps() {
            obs.add(view.obs(step));
            actions.add(view.action(step));
            reward.add(&[view.reward(step)]);
        }
        let mut obs: Vec<_> = self.obs_names[self.obs_names.len() - view.obs_width..]
            .iter()
            .enumerate()
            .map(|(index, name)| obs.column(index, name.clone()))
            .collect();
        let mut actions: Vec<_> =
            (0..view.action_width).map(|index| actions.column(index, view.action_name(index))).collect();
        let mut reward = reward.column(0, view.naming.of("rewards").into());
        for step in view.steps() {
            obs.iter_mut()
                .zip(view.obs(step))
                .for_each(|(column, &value)| column.histogram.add(value.into()));
            actions
                .iter_mut()
                .zip(view.action(step))
                .for_each(|(column, &value)| column.histogram.add(value));
            reward.histogram.add(view.reward(step));
        }
        let returns: Vec<_> = episodes.iter().map(|episode| view.episode_return(episode)).collect();
        let (shortest, longest) = range(episodes.iter().map(|episode| episode.len as f64));
        let ended = |ending: Ending| episodes.iter().filter(|episode| episode.ending == ending).count();
        let inputs = view.naming.labels.inputs(&self.obs_names[self.obs_names.len() - view.obs_width..], 0);
        Summary {
            episodes: episodes.len(),
            steps: view.steps().len(),
            obs_dim: inputs.len(),
            action_kind: self.actions.kind(),
            mean_episode_return: mean(&returns),
            obs_mean: inputs
                .iter()
                .map(|input| obs[input.columns.start].mean.filter(|_| input.labels.is_empty()))
                .collect(),
            labels: view.naming.labels.clone(),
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
            returns,
        }
    }
}
