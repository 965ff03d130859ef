//! What every run on a log has, whatever its schedule.

use std::sync::{Arc, Mutex};

use offbeat_data::{DataConfig, Dataset, Episode, shuffled};
use offbeat_evaluate::{check_spaces, seen_episodes};
use offbeat_policy::TrainedPolicy;
use offbeat_policy::error::Result;
use offbeat_policy::text::count;

use super::checkpoints::CheckpointStore;
use crate::run::{Job, Learned};

/// Which of a job's logs is wanted.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Role {
    Train,
    Eval,
}

impl Role {
    /// The heading of its data check.
    pub fn heading(self) -> &'static str {
        if self == Self::Train { "Data check" } else { "Data check: the evaluation log" }
    }
}

/// Gives one of a job's logs, read as the settings say.
pub type Reader<'a> = &'a mut dyn FnMut(Role, &DataConfig) -> Result<Dataset>;

/// A training that others may look at while it runs.
pub type Live = Arc<Mutex<Learned>>;

pub struct RunInputs {
    /// With what was left open filled in.
    pub job: Job,
    pub dataset: Dataset,
    pub eval: Option<Dataset>,
    pub warnings: Vec<String>,
    pub live: Live,
    pub checkpoints: Arc<CheckpointStore>,
}

/// The log to learn from, once it and the job have been checked.
pub fn read_train(job: &Job, read: Reader) -> Result<Dataset> {
    job.validate()?;
    let dataset = read(Role::Train, &job.data)?;
    dataset.require_clean().map(|()| dataset)
}

impl RunInputs {
    /// `first` is the policy that is shown until there is a better one.
    pub fn new(job: Job, dataset: Dataset, first: Learned, mut warnings: Vec<String>) -> Self {
        if job.evaluation.test_share.is_some() && !job.judges_own_log() {
            warnings.push(
                "`evaluation.test_share` has no effect, since no verdict is given on this log. Leave it out."
                    .into(),
            );
        }
        Self {
            job,
            dataset,
            eval: None,
            warnings,
            live: Arc::new(Mutex::new(first)),
            checkpoints: Arc::default(),
        }
    }

    /// Reads the job's separate log to judge on, if it has one, as that of `policy`. Gives it with its new episodes.
    pub fn read_eval(
        &mut self,
        mut policy: TrainedPolicy,
        read: Reader,
    ) -> Result<Option<(Dataset, Vec<Episode>)>> {
        let mut config = if self.job.data.eval.is_empty() { return Ok(None) } else { self.job.data.clone() };
        (config.obs, config.allowed, config.block, config.hold, config.max_move) = Default::default();
        let log = self.eval.insert(read(Role::Eval, &config.for_policy(&policy)?)?);
        log.require_clean()?;
        check_spaces(&policy, log)?;
        policy.origin.seen = self.dataset.episodes.iter().map(|episode| episode.identity).collect();
        policy.origin.seen.sort_unstable();
        if let seen @ 1.. = seen_episodes(&policy, log) {
            let shared = count(seen, if log.has_single_decisions() { "decision" } else { "episode" });
            self.warnings.push(format!(
                "the evaluation log shares {shared} with the training log. Those are not judged on."
            ));
        }
        Ok(Some((log.clone(), shuffled(&log.unseen(&policy.origin.seen), self.job.seed))))
    }
}
