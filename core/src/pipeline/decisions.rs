//! A run on single decisions. All of them are learned from and judged on, by cross-fitting, unless the job holds some
//! out or has a log of its own to judge on.

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use offbeat_bandit::{Decisions, Judge, evaluate};
use offbeat_data::{Dataset, Episode, Split};
use offbeat_evaluate::Assessment;
use offbeat_learn::algo::AlgoName;
use offbeat_learn::nn::Device;
use offbeat_policy::Policy;
use offbeat_policy::error::{Result, require};
use offbeat_policy::rounds::{Next, Rounds, Spawner};
use offbeat_policy::space::list_names;
use offbeat_policy::task::Task;

use super::inputs::{Reader, RunInputs};
use super::learning::Learning;
use super::monitor::{Monitor, Totals};
use super::schedule::{Schedule, Tasks};
use super::task_id::{TaskId, TaskOutput, TrainFold};
use crate::run::{CandidateScore, Delivered, Job, Learned, Training};

/// Where the policy comes from.
enum Source {
    /// A study.
    Given(Box<Learned>),
    /// The learners for single decisions, on these.
    Learners(Arc<[Episode]>),
    /// One of the algorithms for episodes.
    Algorithm(Box<Learning>),
}

pub struct DecisionSchedule {
    inputs: RunInputs,
    rounds: Rounds<Delivered>,
    span: Range<f64>,
    /// Set when the next round is that of the networks.
    trains: Arc<AtomicBool>,
    delivered: Option<Delivered>,
}

/// Trains a network on all decisions, and if it `judges`, one without each fold.
async fn train(main: Learning, judges: bool, trains: &AtomicBool, spawner: &Spawner) -> Result<Delivered> {
    let (mut judge, mut others) = (None, Vec::new());
    if judges {
        let dataset = main.dataset.clone();
        let data =
            Task::new(1, move |_| async move { Ok(Arc::new(Decisions::new(&dataset, &dataset.episodes))) });
        let judge =
            judge.insert(Judge::fit(&spawner.all([data], 0.01).await.remove(0), false, spawner).await);
        for (fold, steps) in judge.training_steps().into_iter().enumerate() {
            let episodes: Vec<_> =
                steps.into_iter().map(|step| main.dataset.episodes[step as usize]).collect();
            let episodes = if episodes.is_empty() { &main.split.training } else { &episodes };
            others.push(Learning {
                steps_back: false,
                experience: Arc::default(),
                id: (TrainFold::Without(fold), 0),
                job: main.job.clone(),
                dataset: main.dataset.clone(),
                split: Split::new(episodes, 0.0, main.job.seed),
                device: main.device.clone(),
                checkpoints: Arc::clone(&main.checkpoints),
                shown: None,
                evaluator: None,
            });
        }
    }
    trains.store(true, Relaxed);
    let mut all =
        spawner.all([main].into_iter().chain(others).map(Learning::task).collect::<Vec<_>>(), 0.5).await;
    let (learned, mut assessment) = (all.remove(0), None);
    if let Some(judge) = judge.filter(|_| learned.summary.diverged.is_none()) {
        let by_fold = all.into_iter().map(|own| Arc::new(own.policy) as Arc<dyn Policy>).collect();
        assessment = Some(judge.assess_by_fold(by_fold, &learned.policy, spawner).await?);
    }
    Ok(Delivered { learned, assessment, candidates: Vec::new() })
}

impl DecisionSchedule {
    /// With a `given` policy, the decisions that it has not seen are those to judge on.
    pub async fn new(
        job: &Job,
        dataset: Dataset,
        given: Option<Learned>,
        device: &Device,
        read: Reader<'_>,
    ) -> Result<Self> {
        offbeat_evaluate::limits::require_none(&job.data)?;
        let is_priced = !job.learners().is_empty() && job.algo != AlgoName::Network;
        let message = "on single decisions, only auto, constant, tree, linear and boost can keep to one. Choose one of those.";
        require(is_priced || job.data.budget.is_none(), "data.budget", message)?;
        let is_set_apart = job.evaluation.test_share.is_some() || job.evaluation.cross_fit == Some(false);
        let share = if job.judges_own_log() && is_set_apart { job.test_share() } else { 0.0 };
        let mut split =
            (share > 0.0 || job.learners().is_empty()).then(|| Split::of(&dataset, share, job.seed));
        let mut begun = None;
        let first = match (&given, &split) {
            (Some(given), _) => given.clone(),
            (_, Some(split)) if job.learners().is_empty() => {
                begun.insert(Training::new(job, &dataset, split, device).await?).learned()
            }
            _ => job.untrained(&dataset),
        };
        let idle = Some(job.keys_without_effect()).filter(|keys| !keys.is_empty());
        let warning = idle.map(|keys| {
            format!(
                "on single decisions, these settings have no effect with {}: {}.",
                job.algo.as_str(),
                list_names(&keys)
            )
        });
        let mut inputs = RunInputs::new(job.clone(), dataset.clone(), first.clone(), Vec::from_iter(warning));
        let mut test = inputs.read_eval(first.policy, read)?;
        let message = "has episodes of several steps, but the log to learn from has single decisions. Give one of the same kind.";
        require(test.as_ref().is_none_or(|(log, _)| log.has_single_decisions()), "data.eval", message)?;
        if job.judges_own_log() {
            let unseen = given.as_ref().map(|given| dataset.unseen(&given.policy.origin.seen));
            let held_out = split.as_ref().filter(|_| share > 0.0).map(|split| split.test.clone());
            test = unseen.or(held_out).map(|episodes| (dataset.clone(), episodes));
        }
        inputs.job.params = match &begun {
            Some(training) => training.job().params.clone(),
            None if job.algo == AlgoName::Auto => job.params.clone(),
            None => job.algo.single_params(job.params.clone())?,
        };
        let source = match (given, begun, split.take()) {
            (Some(given), ..) => Source::Given(given.into()),
            (_, Some(training), Some(split)) => Source::Algorithm(Box::new(Learning {
                steps_back: false,
                experience: Arc::default(),
                id: (TrainFold::Main, 0),
                job: job.clone(),
                dataset: dataset.clone(),
                split,
                device: device.clone(),
                checkpoints: Arc::clone(&inputs.checkpoints),
                shown: Some((training.into(), Arc::clone(&inputs.live))),
                evaluator: None,
            })),
            (.., Some(split)) => Source::Learners([split.training, split.validation].concat().into()),
            _ => Source::Learners(Arc::clone(&dataset.episodes)),
        };
        let (job, cross_fits) = (job.clone(), job.judges_own_log() && test.is_none());
        let trains = Arc::<AtomicBool>::default();
        let flag = Arc::clone(&trains);
        let rounds = Rounds::new(|spawner| async move {
            let mut delivered = match source {
                Source::Given(learned) => {
                    Delivered { learned: *learned, assessment: None, candidates: Vec::new() }
                }
                Source::Learners(episodes) => {
                    job.learn_decisions(&dataset, episodes, cross_fits, &spawner).await?
                }
                Source::Algorithm(main) => train(*main, cross_fits, &flag, &spawner).await?,
            };
            if let Some((log, episodes)) = test.filter(|_| delivered.learned.summary.diverged.is_none()) {
                delivered.assessment = Some(
                    evaluate((Arc::new(delivered.learned.policy.clone()), None), log, episodes, &spawner)
                        .await?,
                );
            }
            Ok(delivered)
        });
        Ok(Self { inputs, rounds, span: 0.0..0.0, trains, delivered: None })
    }
}

impl Schedule for DecisionSchedule {
    fn inputs(&self) -> &RunInputs {
        &self.inputs
    }

    fn next_round(&mut self, _: Vec<(TaskId, TaskOutput)>) -> Result<Tasks> {
        if self.delivered.is_none() {
            match self.rounds.advance()? {
                Next::Done(delivered) => self.delivered = Some(delivered),
                Next::Round(round) => {
                    self.span = round.span;
                    let id = if self.trains.swap(false, Relaxed) {
                        TaskId::Learn((TrainFold::Main, 0))
                    } else {
                        TaskId::OfRound
                    };
                    return Ok(round
                        .tasks
                        .into_iter()
                        .map(|task| (id, task.map(|()| TaskOutput::Kept)))
                        .unzip());
                }
            }
        }
        Ok(Tasks::default())
    }

    fn monitor(&self, (ids, tasks): &Tasks) -> Monitor {
        let totals = match ids.first() {
            Some(TaskId::Learn(_)) => Totals::Networks {
                updates: (0, self.inputs.job.steps.saturating_mul(ids.len() as u64)),
                judging: (0.0, 1.0),
            },
            _ => Totals::Span(self.span.clone()),
        };
        Monitor::new(&self.inputs, ids, tasks, totals)
    }

    fn delivered(&self) -> Option<&Learned> {
        Some(&self.delivered.as_ref()?.learned)
    }

    fn assessment(&self) -> Option<&Assessment> {
        self.delivered.as_ref()?.assessment.as_ref()
    }

    fn candidate_scores(&self) -> Vec<CandidateScore> {
        self.delivered.as_ref().map_or(Vec::new(), |delivered| delivered.candidates.clone())
    }
}
