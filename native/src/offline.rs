//! A whole offline run: load, train, judge and report, saving as it goes.

use std::num::NonZeroUsize;
use std::time::{Duration, Instant};

use offbeat_core::data::Dataset;
use offbeat_core::env::{Actor, EnvConfig};
use offbeat_core::ope::{Assessment, Evaluation, seen_episodes};
use offbeat_core::random::Random;
use offbeat_core::report::{Report, Simulation};
use offbeat_core::run::{Event, Job, Metrics, Training, TrainingSummary};
use offbeat_core::stats::Interval;
use offbeat_core::text::{count, interval, number};
use offbeat_core::{Error, Policy, Result};
use pollster::block_on;
use serde::Serialize;

use crate::files::POLICY_FILE;
use crate::run_folder::{JOB_FILE, METRICS_FILE, REPORT_FILE, RunFolder};
use crate::sources::under;
use crate::terminal::{progress, say};
use crate::{judge, load, play};

/// Updates between two moves of the progress bar.
const BUDGET: u64 = 20;
/// A run that is killed loses at most this much of its policy.
const SAVE_EVERY: Duration = Duration::from_secs(10);
const SIMULATED_EPISODES: usize = 1000;

/// A job whose logs are read and accepted. Nothing has been written yet.
pub struct Prepared {
    dataset: Dataset,
    eval: Option<Dataset>,
    training: Training,
}

/// What `train --json` prints.
#[derive(Serialize)]
pub struct Outcome {
    run: String,
    algo: &'static str,
    #[serde(flatten)]
    pub training: TrainingSummary,
    train_seconds: f64,
    device: &'static str,
    evaluation: Option<Assessment>,
    simulation: Option<Simulation>,
}

impl Prepared {
    pub fn new(job: &Job) -> Result<Self> {
        let dataset = load::read_clean(&job.data.train, &job.data)?;
        let training = block_on(Training::new(job, &dataset, &job.device.open()?.0))?;
        let policy = training.policy();
        if let Some(env) = &job.env {
            play::check(&policy, env)?;
        }
        let mut eval = None;
        if !job.data.eval.is_empty() {
            let mut config = job.data.clone();
            config.obs.clear();
            let config = config.for_policy(&policy)?;
            let log = eval.insert(load::read_clean(&job.data.eval, &config)?);
            offbeat_core::ope::check_spaces(&policy, log)?;
            if let seen @ 1.. = seen_episodes(&policy, log) {
                say(
                    "warning",
                    &format!(
                        "the evaluation log shares {} with the training log. Those are not judged on.",
                        count(seen, "episode")
                    ),
                );
            }
        }
        Ok(Self { dataset, eval, training })
    }

    /// `logger` is the controller that made the log, where it can be played in the job's simulator.
    pub fn run(
        mut self,
        folder: &RunFolder,
        threads: Option<NonZeroUsize>,
        logger: Option<Actor>,
    ) -> Result<Outcome> {
        let job = portable(self.training.job().clone());
        let settings = job.to_toml()?;
        folder.write(JOB_FILE, &settings)?;
        let (metrics, train_seconds) = self.train(folder)?;

        let (policy, training, (device, device_name)) =
            (self.training.policy(), self.training.summary().clone(), job.device.open()?);
        let log = self.dataset.summary();
        let (mut evaluation, mut simulation) = (None, None);
        if job.evaluation.enabled && training.diverged.is_none() {
            let judged = self.eval.as_ref().unwrap_or(&self.dataset);
            evaluation = Some(judge::assess(
                Evaluation::new(&policy, judged, &job.evaluation, job.seed, &device)?,
                threads,
            )?);
        }
        if let Some(env) = job.env.as_ref().filter(|_| training.diverged.is_none()) {
            // Returns are comparable with the log's only over episodes of the same length.
            let env = if env.config.is_empty() { &EnvConfig::new(&env.id, log.time_limit) } else { env };
            simulation = simulate(&policy, logger, env, job.seed)?;
        }

        let eval_log = self.eval.as_ref().map(Dataset::summary);
        let report = Report {
            assessment: evaluation.as_ref(),
            simulation: simulation.as_ref(),
            training: Some((&training, &metrics)),
            logs: [("Data check", &log)]
                .into_iter()
                .chain(eval_log.as_ref().map(|log| ("Data check: the evaluation log", log)))
                .collect(),
            settings: Some(&settings),
        };
        folder.write(REPORT_FILE, report.to_html())?;
        let run = folder.path.display().to_string();
        Ok(Outcome {
            run,
            algo: job.algo.as_str(),
            training,
            train_seconds,
            device: device_name,
            evaluation,
            simulation,
        })
    }

    /// Trains to the end. Gives the metrics, and the seconds spent on updates.
    fn train(&mut self, folder: &RunFolder) -> Result<(Vec<Metrics>, f64)> {
        let bar = progress("Learning", self.training.job().steps, "{human_pos} of {human_len} updates");
        let (mut metrics, mut spent, mut saved) = (Vec::new(), Duration::ZERO, Instant::now());
        while !self.training.is_done() {
            let started = Instant::now();
            let events = block_on(self.training.step(BUDGET))?;
            spent += started.elapsed();
            metrics.extend(
                events
                    .into_iter()
                    .filter_map(|event| if let Event::Metrics(line) = event { Some(line) } else { None }),
            );
            bar.set_position(self.training.summary().steps);
            if self.training.is_done() || saved.elapsed() >= SAVE_EVERY {
                folder.write(POLICY_FILE, self.training.policy().to_bytes()?)?;
                let lines = metrics
                    .iter()
                    .map(|line| serde_json::to_string(line).map(|line| line + "\n"))
                    .collect::<serde_json::Result<String>>();
                folder.write(
                    METRICS_FILE,
                    lines
                        .map_err(|cause| Error::Failed(format!("the metrics cannot be written: {cause}")))?,
                )?;
                saved = Instant::now();
            }
        }
        Ok((metrics, spent.as_secs_f64()))
    }
}

/// The job with absolute paths, so that it repeats the run from any folder.
fn portable(mut job: Job) -> Job {
    if let Ok(here) = std::env::current_dir() {
        job.data
            .train
            .iter_mut()
            .chain(&mut job.data.eval)
            .for_each(|pattern| *pattern = under(&here, pattern));
    }
    job
}

fn simulate(
    policy: &Policy,
    logger: Option<Actor>,
    env: &EnvConfig,
    seed: u64,
) -> Result<Option<Simulation>> {
    let returns = |actor: Actor| {
        play::episodes(env, actor, SIMULATED_EPISODES, Random::new(seed, "simulation").seed(), None)
    };
    let (own, logged) = (
        returns(&|obs, _| Ok((policy.act(obs)?, None)))?,
        logger.map(returns).transpose()?.unwrap_or_default(),
    );
    let gains: Vec<_> = own.iter().zip(&logged).map(|(own, logged)| own - logged).collect();
    let (behaviour, gain) = (Interval::of_mean(&logged), Interval::of_mean(&gains));
    Ok(Interval::of_mean(&own).map(|policy| Simulation {
        env: env.id.clone(),
        episodes: own.len(),
        policy,
        behaviour,
        gain,
    }))
}

impl Outcome {
    pub fn describe(&self, folder: &RunFolder) -> String {
        let TrainingSummary { steps, training_episodes, .. } = self.training;
        let updates = count(steps as usize, "update");
        let mut text = format!(
            "Trained {} on {} for {updates} in {:.1} s.\n\n",
            self.algo,
            count(training_episodes, "episode"),
            self.train_seconds
        );
        if let Some(assessment) = &self.evaluation {
            let truth = self
                .simulation
                .as_ref()
                .filter(|truth| truth.gain.is_some())
                .map(|truth| [truth.behaviour, Some(truth.policy), truth.gain]);
            text += &judge::describe(assessment, truth);
        }
        match &self.simulation {
            Some(Simulation { gain: Some(_), episodes, .. }) => {
                text += &format!(
                    "The true values are from {} each in the simulator.\n",
                    count(*episodes, "episode")
                )
            }
            Some(Simulation { env, policy, .. }) => {
                text += &format!(
                    "In the simulator {env} the policy earned {} per episode.\n",
                    interval(policy, number)
                )
            }
            None => {}
        }
        format!("{}\n\n{}", text.trim_end(), folder.describe())
    }
}
