//! A job with its logs, and the tasks that need nothing else. Any worker can set one up and get the
//! same results from it.

use std::collections::BTreeMap;
use std::sync::{Arc, OnceLock};

use offbeat_data::{Dataset, Episode, Split, shuffled};
use offbeat_evaluate::{Baseline, EvalData, Evaluator};
use offbeat_learn::algo::{AlgoName, SharedExperience};
use offbeat_learn::nn::Device;
use offbeat_policy::error::Result;
use offbeat_policy::task::Task;

use super::inputs::{Reader, RunInputs, read_train};
use super::learning::Learning;
use super::plan::{dry_run, plan, with_history};
use super::task_id::{EvalFold, TaskId, TaskOutput, TrainFold, TrainingId};
use crate::run::{Candidate, DataSplit, Job, Learned, Training, is_small};

pub struct RunContext {
    pub(super) inputs: RunInputs,
    pub(super) data_split: DataSplit,
    pub(super) candidates: Vec<Candidate>,

    /// The logged returns to compare with, unless evaluation is off.
    pub(super) baseline: Option<Baseline>,
    /// The training that is shown while it runs, until its task takes it.
    pub(super) first: (TrainingId, Option<Box<Training>>),

    /// The folds that have enough episodes to evaluate on, each with its episodes in random order.
    eval_folds: BTreeMap<EvalFold, Vec<Episode>>,
    eval_data: BTreeMap<EvalFold, Arc<EvalData>>,
    experiences: BTreeMap<TrainFold, Arc<OnceLock<SharedExperience>>>,
    device: Device,
}

impl RunContext {
    /// Gets the job's logs from `read`, and refuses whatever would stop the run later.
    pub async fn new(job: &Job, device: &Device, read: Reader<'_>) -> Result<Self> {
        Self::with_policy(job, read_train(job, read)?, None, device, read).await
    }

    /// With a `given` policy, the episodes that it has not seen are those to judge on.
    pub(super) async fn with_policy(
        job: &Job,
        dataset: Dataset,
        given: Option<&Learned>,
        device: &Device,
        read: Reader<'_>,
    ) -> Result<Self> {
        let mut warnings = Vec::new();
        let (job, dataset) = with_history(job.clone(), dataset, &mut warnings)?;
        let job = &job;
        let (candidates, mut data_split, determined) = plan(job, &dataset, device, &mut warnings).await?;
        if let Some(given) = given {
            data_split.halves = None;
            data_split.split.test = shuffled(&dataset.unseen(&given.policy.origin.seen), job.seed);
        }
        let (space, mut eval_folds) = (&dataset.actions, BTreeMap::new());
        let judged = data_split
            .halves
            .as_ref()
            .map_or_else(|| data_split.split.test.clone(), |halves| halves.concat());
        let mut baseline = Baseline::new(space, &dataset, &judged, None);
        baseline.determined = determined;
        if baseline.can_evaluate {
            match &data_split.halves {
                Some(halves) => {
                    eval_folds.extend([0, 1].map(|half| (EvalFold::Half(half), halves[half].clone())))
                }
                None => eval_folds.extend([(EvalFold::Test, judged)]),
            }
        } else {
            data_split.halves = None;
        }
        if data_split.halves.is_none()
            && Baseline::new(space, &dataset, &data_split.split.validation, None).can_evaluate
        {
            eval_folds.insert(EvalFold::Validation, data_split.split.validation.clone());
        }

        let id = (
            if data_split.halves.is_some() && candidates.len() > 1 {
                TrainFold::Half(0)
            } else {
                TrainFold::Main
            },
            0,
        );
        let experience = Arc::default();
        let first = Training::sharing(
            &job.of_candidate(&candidates[0]),
            &dataset,
            &split(&data_split, id.0, job.seed),
            device,
            &experience,
        )
        .await?;
        let learned = first.learned();
        let mut inputs = RunInputs::new(job.clone(), dataset.clone(), learned.clone(), warnings);
        if let Some((log, judged)) = inputs.read_eval(learned.policy.clone(), read)? {
            baseline = Baseline::new(space, &log, &judged, job.data.time_limit).unless_seen(
                &learned.policy,
                &log,
                &judged,
            );
            let is_alike =
                log.obs_names == dataset.obs_names && log.features().limits == dataset.features().limits;
            if baseline.can_evaluate && is_alike && is_small(&log.shape()) {
                eval_folds.insert(EvalFold::TestWithTraining, judged.clone());
            }
            eval_folds.extend(baseline.can_evaluate.then_some((EvalFold::Test, judged)));
        }

        let job = &mut inputs.job;
        if job.algo != AlgoName::Auto {
            job.params.clone_from(&first.job().params);
            if data_split.halves.is_some() {
                // A default that follows the episodes stays open, since each half has its own.
                let other = dry_run(&job.of_candidate(&candidates[0]), &dataset, device).await?;
                job.params.retain(|key, value| other.job().params.get(key) == Some(value));
            }
        }
        if data_split.halves.is_some() {
            job.evaluation.cross_fit = Some(true);
        } else if !data_split.split.test.is_empty() {
            job.evaluation.test_share = Some(job.test_share());
        }
        Ok(Self {
            baseline: job.evaluation.enabled.then_some(baseline),
            inputs,
            data_split,
            candidates,
            first: (id, Some(Box::new(first))),

            eval_folds,
            eval_data: BTreeMap::new(),
            experiences: [(id.0, experience)].into(),
            device: device.clone(),
        })
    }

    pub(super) fn has(&self, eval_fold: EvalFold) -> bool {
        self.eval_folds.contains_key(&eval_fold)
    }

    /// `None` unless it [has](RunContext::has) the fold.
    pub(super) fn data(&mut self, eval_fold: EvalFold) -> Option<Arc<EvalData>> {
        let (episodes, RunInputs { job, dataset: own, eval, .. }) =
            (self.eval_folds.get(&eval_fold)?, &self.inputs);
        let with_training = eval_fold == EvalFold::TestWithTraining;
        let log = eval.as_ref().filter(|_| with_training || eval_fold == EvalFold::Test).unwrap_or(own);
        // The halves of a cross-fit must use separate random streams.
        let seed = job.seed.wrapping_add(u64::from(eval_fold == EvalFold::Half(1)) << 32);
        let new = || {
            let auxiliary = with_training.then(|| shuffled(&own.episodes, seed));
            let auxiliary = auxiliary.as_deref().map(|episodes| (own, episodes));
            job.eval_data(&own.actions, (log, episodes), auxiliary, seed, &self.device)
        };
        Some(Arc::clone(self.eval_data.entry(eval_fold).or_insert_with(new)))
    }

    /// The task of a training without a validation curve, or of a fit.
    pub fn task(&mut self, id: TaskId) -> Option<Task<TaskOutput>> {
        match id {
            TaskId::Learn(training) => Some(self.learning(training, None)),
            TaskId::Fit(eval_fold, index) => Some(self.data(eval_fold)?.fitting(index, TaskOutput::Fit)),
            _ => None,
        }
    }

    /// With an `evaluator`, it also estimates the gain at intervals.
    pub(super) fn learning(&mut self, id: TrainingId, evaluator: Option<Arc<Evaluator>>) -> Task<TaskOutput> {
        let RunInputs { job, dataset, live, checkpoints, .. } = &self.inputs;
        let learning = Learning {
            id,
            job: job.of_candidate(&self.candidates[id.1]),
            dataset: dataset.clone(),
            split: split(&self.data_split, id.0, job.seed),
            experience: Arc::clone(self.experiences.entry(id.0).or_default()),
            device: self.device.clone(),
            checkpoints: Arc::clone(checkpoints),
            shown: self.first.1.take_if(|_| id == self.first.0).map(|begun| (begun, Arc::clone(live))),
            evaluator,
            steps_back: self.candidates.len() > 1,
        };
        learning.task().map(|learned| TaskOutput::Learned(learned.into()))
    }
}

fn split(data_split: &DataSplit, train_fold: TrainFold, seed: u64) -> Split {
    match (train_fold, &data_split.halves) {
        (TrainFold::Half(half), Some(halves)) => Split::new(&halves[half], 0.0, seed),
        _ => data_split.split.clone(),
    }
}
