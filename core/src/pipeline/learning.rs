//! The task that trains one network.

use std::sync::{Arc, OnceLock};

use offbeat_data::{Dataset, Split, shuffled};
use offbeat_evaluate::{Evaluator, Purpose, keep_to_support, quick_gain};
use offbeat_learn::algo::SharedExperience;
use offbeat_learn::nn::Device;
use offbeat_policy::task::{Budget, Task};

use super::checkpoints::CheckpointStore;
use super::inputs::Live;
use super::task_id::TrainingId;
use crate::run::{Job, Learned, Training};

pub struct Learning {
    pub id: TrainingId,
    /// It names one algorithm.
    pub job: Job,
    pub dataset: Dataset,
    pub split: Split,
    /// That of all who learn from this split.
    pub experience: Arc<OnceLock<SharedExperience>>,
    pub device: Device,
    pub checkpoints: Arc<CheckpointStore>,
    /// Present if it has begun, and is the one that is shown.
    pub shown: Option<(Box<Training>, Live)>,
    /// With one, it also estimates the gain at intervals.
    pub evaluator: Option<Arc<Evaluator>>,
    /// Whether the policy is moved toward the logger at the end, as far as the log needs to cover it.
    pub steps_back: bool,
}

impl Learning {
    pub fn task(self) -> Task<Learned> {
        let Self { id, job, dataset, split, experience, device, checkpoints, shown, evaluator, steps_back } =
            self;
        let (begun, live) = shown.unzip();
        Task::new(job.steps, |budget| async move {
            let mut training = match begun {
                Some(training) => *training,
                None => Training::sharing(&job, &dataset, &split, &device, &experience).await?,
            };
            checkpoints.restore(id, &mut training)?;
            let show = |training: &Training| {
                live.iter().flat_map(|live| live.lock()).for_each(|mut live| training.refresh(&mut live));
            };
            show(&training);
            budget.spend(training.summary().steps as usize).await;
            while !training.is_done() {
                checkpoints.offer(id, &mut training)?;
                let (lines, before) = (training.metrics().len(), training.summary().steps);
                training.step(1).await?;
                let reported = training.metrics().len() > lines;
                if let Some(evaluator) = evaluator
                    .as_ref()
                    .filter(|_| reported && training.summary().steps.is_multiple_of(job.evaluation.every))
                {
                    let policy = training.policy();
                    let estimates =
                        evaluator.estimate(Arc::new(policy), Purpose::Compare, &Budget::unlimited()).await?;
                    training.note_gain(quick_gain(&[&estimates]).ok());
                }
                if reported || training.is_done() {
                    show(&training);
                }
                budget.spend((training.summary().steps - before).max(1) as usize).await;
            }
            let mut learned = training.learned();
            if steps_back
                && (job.algo.is_searched() || !learned.imitates)
                && learned.summary.diverged.is_none()
            {
                let episodes = shuffled(&split.training, job.seed);
                learned.policy = keep_to_support(learned.policy, &dataset, &episodes, job.seed)?;
            }
            Ok(learned)
        })
    }
}
