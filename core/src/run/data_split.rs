//! Which episodes a run learns from, chooses on and judges on.

use offbeat_data::{Dataset, Episode, MIN_TEST_EPISODES, Shape, Split, shuffled};
use offbeat_learn::algo::AlgoName;
use offbeat_policy::error::{Result, require};

use super::job::Job;

/// The share of episodes that are held out, unless a job sets it.
const TEST_SHARE: f64 = 0.3;
/// A log is small below this many episodes or steps.
const SMALL: (usize, usize) = (120, 5000);

pub(crate) fn is_small(log: &Shape) -> bool {
    log.episodes < SMALL.0 || log.steps < SMALL.1
}

pub struct DataSplit {
    /// That of the delivered policy.
    pub split: Split,
    /// Present in a cross-fit, where the delivered policy learns from both.
    pub halves: Option<[Vec<Episode>; 2]>,
}

impl Job {
    /// Whether the verdict is on the log that is learned from.
    pub(crate) fn judges_own_log(&self) -> bool {
        self.evaluation.enabled && self.data.eval.is_empty()
    }

    pub(crate) fn test_share(&self) -> f64 {
        self.evaluation.test_share.unwrap_or(TEST_SHARE)
    }

    /// A log is cross-fitted if it must judge or choose, and is too small to spare episodes for that.
    pub(crate) fn cross_fits(&self, log: &Shape) -> bool {
        let small = (self.evaluation.test_share.is_none() || !self.judges_own_log()) && is_small(log);
        (self.judges_own_log() || self.algo == AlgoName::Auto)
            && log.episodes >= MIN_TEST_EPISODES
            && self.evaluation.cross_fit.unwrap_or(small)
    }
}

impl DataSplit {
    /// `chooses` is whether there are several candidates.
    pub fn new(job: &Job, dataset: &Dataset, chooses: bool) -> Result<Self> {
        let episodes = shuffled(&dataset.episodes, job.seed);
        let wanted = job.cross_fits(&Shape { episodes: episodes.len(), ..dataset.shape() });
        require(
            wanted || job.evaluation.cross_fit != Some(true),
            "evaluation.cross_fit",
            format!("needs {MIN_TEST_EPISODES} episodes, and a verdict on them or `auto`. Leave it out."),
        )?;
        if wanted && (chooses || job.judges_own_log()) {
            let (first, second) = episodes.split_at(episodes.len().div_ceil(2));
            return Ok(Self {
                split: Split::of(dataset, 0.0, job.seed),
                halves: Some([first.into(), second.into()]),
            });
        }
        let split = Split::of(dataset, if job.judges_own_log() { job.test_share() } else { 0.0 }, job.seed);
        Ok(Self { split: if chooses { split.for_choosing() } else { split }, halves: None })
    }
}
