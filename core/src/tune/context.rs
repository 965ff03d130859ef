//! Trials on a log. All learn from the same episodes and are scored by the same evaluator, whose gain is not
//! discounted. So their scores can be compared whatever their settings, and none sees a test episode.

use std::collections::BTreeMap;
use std::sync::{Arc, OnceLock};

use offbeat_bandit::{Decisions, Judge};
use offbeat_data::{Dataset, Episode, MIN_TEST_EPISODES, Split};
use offbeat_evaluate::{
    Baseline, EvalData, Evaluator, ExperimentPlan, Fit, Purpose, determined_share, quick_gain,
};
use offbeat_learn::algo::{Experience, SharedExperience};
use offbeat_learn::env::{Environment, Opener, PolicyMap};
use offbeat_learn::nn::Device;
use offbeat_policy::TrainedPolicy;
use offbeat_policy::checkpoint::Checkpoint;
use offbeat_policy::error::{Error, Result};
use offbeat_policy::random::Random;
use offbeat_policy::rounds::Rounds;
use offbeat_policy::stats::Interval;
use offbeat_policy::task::{Budget, Task};
use offbeat_policy::text::count;
use offbeat_policy::wording::{BLOCK, TRAIN};

use super::{RungScore, Score, Space, Status};
use crate::online::EvalRequest;
use crate::run::{Job, Learned, Training};

/// Takes a trial's score at a rung, and says whether it goes on.
pub type Pruner<'a> = &'a (dyn Fn(RungScore) -> Result<bool> + 'a);

/// Scores policies by their mean return. All trials get the same starts, and the `winner` gets others.
pub fn play(
    space: &Space,
    policies: Vec<TrainedPolicy>,
    env: &mut dyn Environment,
    winner: bool,
) -> Result<Score> {
    let (purpose, episodes) =
        if winner { ("winner", space.config.fresh_episodes()) } else { ("trials", space.config.episodes()) };
    let policy_map = PolicyMap::new(policies, env.env_spec(), &mut Vec::new())?;
    let request = EvalRequest { policy_map, episodes, seed: Random::new(space.job.seed, purpose).seed() };
    let estimate = Interval::of_returns(&request.run(env)?.returns);
    let estimate = estimate.ok_or_else(|| {
        Error::Failed("its returns are too large to add up. Scale the rewards down.".into())
    })?;
    Ok(Score {
        status: Status::Complete,
        score: Some(estimate.value),
        estimate: Some(estimate),
        ..Score::default()
    })
}

/// One way to read the log, ready for any number of trials at once.
pub struct TrialContext {
    split: Split,
    shared: SharedExperience,
    /// Absent if a simulator gives the scores.
    data: Option<Arc<EvalData>>,
    evaluator: OnceLock<Evaluator>,
    /// In place of both, for single decisions.
    judge: Option<Judge>,

    /// Why the log can judge no trial, if so.
    pub obstacles: Vec<String>,
}

/// The episodes of `other` at the places of `episodes`.
fn counterparts(episodes: &[Episode], other: &BTreeMap<(usize, usize), Episode>) -> Result<Vec<Episode>> {
    let message = "a trial's setting changes which episodes the log has, so its score could not be compared. Give it outside `[search]`.";
    let found = episodes.iter().map(|episode| other.get(&(episode.start, episode.len)).copied());
    found.collect::<Option<_>>().ok_or_else(|| Error::Setting("data".into(), message.into()))
}

fn split(job: &Job, log: &Dataset) -> Split {
    let split = Split::of(log, if job.judges_own_log() { job.test_share() } else { 0.0 }, job.seed);
    if job.env.is_some() { split } else { split.for_choosing() }
}

/// Why a log can judge none of a study's trials, if so.
pub async fn obstacles(job: &Job, log: &Dataset) -> Vec<String> {
    obstacles_with(job, log, &split(job, log).validation).await
}

async fn obstacles_with(job: &Job, log: &Dataset, validation: &[Episode]) -> Vec<String> {
    let baseline = Baseline::new(&log.actions, log, validation, None);
    if job.env.is_some() {
        Vec::new()
    } else if validation.len() < MIN_TEST_EPISODES {
        let least = MIN_TEST_EPISODES * (2 + usize::from(job.judges_own_log()));
        let (unit, cut) = match log.has_single_decisions() {
            true => ("row", String::new()),
            false => ("episode", format!(" cut long ones with {BLOCK},")),
        };
        vec![format!(
            "A study needs {MIN_TEST_EPISODES} {unit}s to score trials on, beside those to learn from and for the verdict: at least {least} in all. This log has {}, of which {} can be spared. Log more,{cut} or use {TRAIN}, which makes the most of a small log.",
            count(log.episodes.len(), unit),
            validation.len()
        )]
    } else if !baseline.can_evaluate {
        baseline.reasons().iter().map(ToString::to_string).collect()
    } else if determined_share(log, job.seed).await.is_some() {
        let plan = ExperimentPlan::new(log, &log.actions).describe();
        vec![format!(
            "The observations determine the logged actions, so this log cannot show what other actions would do. {plan}"
        )]
    } else {
        Vec::new()
    }
}

impl TrialContext {
    /// `base` is the log as the study's own job reads it, and decides the split. `log` is it as the trials do.
    pub async fn new(space: &Space, base: &Dataset, log: &Dataset, device: &Device) -> Result<Self> {
        log.require_clean()?;
        let (job, is_played) = (&space.job, space.job.env.is_some());
        let Split { training, validation, test } = split(job, base);
        let own = log.episodes.iter().map(|episode| ((episode.start, episode.len), *episode)).collect();
        let [training, validation, test] = [training, validation, test].map(|part| counterparts(&part, &own));
        let split = Split { training: training?, validation: validation?, test: test? };

        let obstacles = obstacles_with(job, log, &split.validation).await;
        let data = || job.eval_data(&log.actions, (log, &split.validation), None, job.seed, device);
        let (is_judged, mut judge) = (!is_played && obstacles.is_empty(), None);
        if is_judged && log.has_single_decisions() {
            let data = Arc::new(Decisions::new(log, &split.validation));
            judge = Some(
                Rounds::new(|spawner| async move { Ok(Judge::fit(&data, true, &spawner).await) })
                    .finish()
                    .await?,
            );
        }
        Ok(Self {
            shared: Experience::new(log.clone(), &split.training, &split.validation, device.clone()).into(),
            data: (is_judged && judge.is_none()).then(data),
            evaluator: OnceLock::new(),
            judge,

            split,
            obstacles,
        })
    }

    pub fn log(&self) -> &Dataset {
        &self.shared.experience.dataset
    }

    /// Tells apart the ways to read a log.
    pub fn name(&self) -> String {
        let (dataset, actions) = (self.log(), format!("{:?}", self.log().actions));
        format!("{:016x}", xxhash_rust::xxh3::xxh3_64_with_seed(actions.as_bytes(), dataset.digest()))
    }

    /// The work of fitting its evaluator. There is none if it has one, or needs none.
    pub fn fitting(&self, job: &Job) -> Vec<Task<Fit>> {
        self.data
            .iter()
            .filter(|_| self.evaluator.get().is_none())
            .flat_map(|data| data.tasks(&job.evaluation))
            .collect()
    }

    /// Takes the results of that.
    pub fn take_fits(&self, fits: Vec<Fit>) {
        if let Some(evaluator) = self.data.clone().and_then(|data| Evaluator::new(data, fits)) {
            self.evaluator.get_or_init(|| evaluator);
        }
    }

    /// Begins a trial.
    pub async fn begin<'a>(
        &'a self,
        space: &'a Space,
        job: &Job,
        open: Opener<'_>,
    ) -> Result<OfflineTrial<'a>> {
        let learner = match self.log().has_single_decisions() && !job.learners().is_empty() {
            true => TrialLearner::Effects(job.clone().into(), job.untrained(self.log()).into()),
            false => TrialLearner::Network(Training::on(job, &self.shared, &self.split).await?.into()),
        };
        let env = job.env.as_ref().map(|env| open(&env.as_long_as(self.log().time_limit))).transpose()?;
        env.as_ref()
            .map(|env| PolicyMap::new(vec![learner.learned().policy], env.env_spec(), &mut Vec::new()))
            .transpose()?;
        Ok(OfflineTrial { context: self, space, learner, env })
    }
}

enum TrialLearner {
    Network(Box<Training>),
    /// One for single decisions, which is fitted in one step.
    Effects(Box<Job>, Box<Learned>),
}

impl TrialLearner {
    fn learned(&self) -> Learned {
        match self {
            Self::Network(training) => training.learned(),
            Self::Effects(_, learned) => Learned::clone(learned),
        }
    }
}

/// A trial under way.
pub struct OfflineTrial<'a> {
    context: &'a TrialContext,
    space: &'a Space,
    learner: TrialLearner,
    env: Option<Box<dyn Environment>>,
}

impl OfflineTrial<'_> {
    /// Its policy is the one that the last score belongs to.
    pub fn learned(&self) -> Learned {
        self.learner.learned()
    }

    pub fn save_or_load(&mut self, checkpoint: &mut Checkpoint) -> Result<()> {
        match &mut self.learner {
            TrialLearner::Network(training) => training.save_or_load(checkpoint),
            TrialLearner::Effects(..) => Ok(()),
        }
    }

    async fn score(&mut self) -> Result<Score> {
        let policy = self.learned().policy;
        let gain = match (&mut self.env, self.context.evaluator.get(), self.context.judge.clone()) {
            (Some(env), ..) => return play(self.space, vec![policy], &mut **env, false),
            (_, Some(evaluator), _) => quick_gain(&[&evaluator
                .estimate(Arc::new(policy), Purpose::Compare, &Budget::unlimited())
                .await?]),
            (.., Some(judge)) => {
                Rounds::new(|spawner| async move { Ok(judge.gain(Arc::new(policy), &spawner).await) })
                    .finish()
                    .await?
            }
            _ => {
                return Ok(Score {
                    status: Status::Unjudged,
                    reason: self.context.obstacles.first().cloned(),
                    ..Score::default()
                });
            }
        };
        Ok(match gain {
            Ok(gain) => Score {
                status: Status::Complete,
                score: Some(gain.low),
                estimate: Some(gain),
                ..Score::default()
            },
            Err(reason) => {
                Score { status: Status::Unjudged, reason: Some(reason.to_string()), ..Score::default() }
            }
        })
    }

    /// Makes one update, and gives the trial's result if that was its last.
    pub async fn step(&mut self, pruner: Pruner<'_>) -> Result<Option<Score>> {
        let training = match &mut self.learner {
            TrialLearner::Network(training) => training,
            TrialLearner::Effects(job, learned) => {
                let (job, log, episodes) =
                    (job.clone(), self.context.log().clone(), self.context.split.training[..].into());
                let rounds = Rounds::new(|spawner| async move {
                    job.learn_decisions(&log, episodes, false, &spawner).await
                });
                **learned = rounds.finish().await?.learned;
                // The rows that choose the winner cannot judge it.
                learned
                    .policy
                    .origin
                    .seen
                    .extend(self.context.split.validation.iter().map(|episode| episode.identity));
                learned.policy.origin.seen.sort_unstable();
                return self.score().await.map(Some);
            }
        };
        training.step(1).await?;
        let steps = training.summary().steps;
        if training.has_no_steps_left() {
            training.close().await?;
        }
        if training.summary().diverged.is_some() {
            let reason = format!(
                "Training diverged by update {steps} and was stopped. Search lower values of `params.lr`."
            );
            return Ok(Some(Score::failed(reason).after(steps, false)));
        }
        if training.is_done() {
            return Ok(Some(self.score().await?.after(steps, false)));
        }
        // A policy is kept only at reports, so a rung is scored at the first report from its step on.
        let [before, last] =
            [2, 1].map(|back| training.metrics().iter().rev().nth(back - 1).map_or(0, |line| line.step));
        let Some(&step) =
            self.space.rungs.iter().rfind(|rung| last == steps && (before + 1..=last).contains(rung))
        else {
            return Ok(None);
        };
        let score = self.score().await?;
        Ok((!pruner(RungScore { step, score: score.score })?).then(|| score.after(steps, true)))
    }
}
