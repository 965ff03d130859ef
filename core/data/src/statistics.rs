//! Each column's figures over the whole log.

use offbeat_policy::stats::Histogram;
use offbeat_policy::text::number;
use serde::{Deserialize, Serialize};

pub const COLUMN_BINS: usize = 24;

/// One column over its finite values. The figures are absent if it has none.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ColumnSummary {
    pub name: String,
    pub mean: Option<f64>,
    pub min: Option<f64>,
    pub max: Option<f64>,
    #[serde(skip)]
    pub histogram: Histogram,
}

impl ColumnSummary {
    /// Of one that is `set` in so many of `all` steps.
    pub(crate) fn of_flag(name: &str, set: usize, all: usize) -> Self {
        let (min, max) = (f64::from(set == all), f64::from(set > 0));
        let mut histogram = Histogram::new((min, max), true, COLUMN_BINS);
        histogram.add_times(0.0, all - set);
        histogram.add_times(1.0, set);
        let [mean, min, max] = [set as f64 / all as f64, min, max].map(|figure| (all > 0).then_some(figure));
        Self { name: name.into(), mean, min, max, histogram }
    }

    /// The least and the greatest value.
    pub fn range(&self) -> (f64, f64) {
        self.min.zip(self.max).unwrap_or_default()
    }

    /// The least, the mean and the greatest, as text.
    pub fn figures(&self) -> [String; 3] {
        [self.min, self.mean, self.max].map(|figure| figure.map_or("–".to_owned(), number))
    }
}

#[derive(Clone)]
pub struct Statistics {
    /// Those of one step.
    pub obs: Vec<ColumnSummary>,
    pub actions: Vec<ColumnSummary>,
    pub reward: ColumnSummary,
}

/// The columns with their histograms, which the JSON that users get leaves out.
pub type Stored = Vec<(ColumnSummary, Histogram)>;

impl Statistics {
    pub fn to_stored(&self) -> Stored {
        self.obs
            .iter()
            .chain(&self.actions)
            .chain([&self.reward])
            .map(|column| (column.clone(), column.histogram.clone()))
            .collect()
    }

    pub fn from_stored(stored: Stored, obs_width: usize) -> Option<Self> {
        let mut obs: Vec<_> =
            stored.into_iter().map(|(column, histogram)| ColumnSummary { histogram, ..column }).collect();
        let reward = obs.pop()?;
        Some(Self { actions: obs.split_off(obs_width.min(obs.len())), obs, reward })
    }
}
