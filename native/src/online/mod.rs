//! Drives a whole online run on this machine's files, threads and processes, saving as it goes.

mod eval_worker;
mod events;

use std::num::NonZeroUsize;
use std::path::Path;
use std::time::Instant;

use eval_worker::ThreadEvalWorker;
use events::Events;
use indicatif::ProgressBar;
use offbeat_core::online::{EvalWorker, Iteration, LocalEvalWorker, Outcome, Setup, Training, with_defaults};
use offbeat_core::pipeline::{METRICS_FILE, REPORT_FILE};
use offbeat_core::run::{Job, Metrics, Opened};
use offbeat_core::{Error, Result, report};
use offbeat_data::DataConfig;
use offbeat_learn::env::EnvConfig;
use offbeat_policy::checkpoint::Checkpoint;
use offbeat_policy::text::{count, interval, list_names, number};
use pollster::block_on;
use serde::Serialize;

use crate::checkpoint::CheckpointFiles;
use crate::load::Reader;
use crate::policies::read_policies;
use crate::python::{self, PythonHook};
use crate::run_folder::{CHECKPOINT, EVENTS, RunFolder, SAVE_EVERY};
use crate::terminal::{say, say_once, steps_bar, table};
use crate::watcher::Watcher;
use crate::{interrupt, threads};

/// The rounds of a built-in environment between two looks at the clock.
const BUDGET: usize = 32;

/// Sees a trial after each of its reports, and may cut it short.
pub type Overseer<'a> = Option<&'a mut dyn FnMut(&mut Training) -> Result<()>>;

/// A job whose environment is open and checked. Nothing has been written yet.
pub struct Prepared {
    training: Training,
    device: &'static str,
}

/// What `train --json` prints.
#[derive(Serialize)]
pub struct Finished {
    run: String,
    train_seconds: f64,
    device: &'static str,
    #[serde(flatten)]
    pub outcome: Outcome,
}

fn eval_worker(job: &Job, env: &EnvConfig) -> Result<Box<dyn EvalWorker>> {
    let env = EnvConfig { workers: None, ..env.clone() };
    Ok(match job.evaluation.parallel {
        Some(true) => Box::new(ThreadEvalWorker::start(env)?),
        _ => Box::new(LocalEvalWorker::new(python::open_whole(&env)?)),
    })
}

impl Prepared {
    pub fn new(job: &Job, threads: Option<NonZeroUsize>, watcher: &dyn Watcher) -> Result<Self> {
        let ((mut job, mut env), Opened { device, name, .. }) =
            (with_defaults(job)?, watcher.open_device(job, None)?);
        if env.is_python() {
            env.workers.get_or_insert(env.count.unwrap_or(1).min(threads::count(threads)).min(16));
            job.env = Some(env.clone());
        }
        let starts = job
            .start_from
            .as_deref()
            .map(|path| read_policies(Path::new(path)))
            .transpose()?
            .unwrap_or_default();
        let hooks = job
            .hook_class()?
            .map(PythonHook::open)
            .transpose()?
            .into_iter()
            .map(|hook| Box::new(hook) as _)
            .collect();
        let setup = Setup::new(
            python::open(&env)?,
            job.evaluation.enabled.then(|| eval_worker(&job, &env)).transpose()?,
        );
        let reader = Reader { inside: None, threads, watcher };
        let read = &mut |config: &DataConfig| reader.read_clean(&config.train, config);
        Ok(Self {
            training: Training::new(&job, &device, Setup { starts, hooks, read: Some(read), ..setup })?,
            device: name,
        })
    }

    pub fn save_or_load(&mut self, checkpoint: &mut Checkpoint) -> Result<()> {
        self.training.save_or_load(checkpoint)
    }

    pub fn kept_steps(&self) -> u64 {
        self.training.steps()
    }

    pub fn reported_steps(&self) -> u64 {
        self.training.iterations().last().map_or(0, |line| line.step)
    }

    /// After an error, too, the folder holds what was learned.
    pub fn run(
        self,
        folder: &RunFolder,
        checkpoints: &mut CheckpointFiles,
        overseer: Overseer,
    ) -> Result<Finished> {
        let Self { mut training, device } = self;
        let settings = folder.settings(training.job())?;
        folder.write_job(&settings)?;
        folder.remove(REPORT_FILE)?;
        let is_alone = overseer.is_none();
        let trained = train(&mut training, folder, (checkpoints, &settings), overseer);
        let (outcome, failure) = (training.outcome(), trained.as_ref().err().map(Error::to_string));
        let saved = save(&training, folder).and_then(|()| {
            folder.write_report(
                training.job(),
                &report::online::to_html(&outcome, training.iterations(), &settings, failure.as_deref()),
            )
        });
        if failure.is_some() && saved.is_ok() && is_alone && !interrupt::is_asked() {
            say(
                "note",
                &format!(
                    "the run stops, and {} keeps the policy of step {} and the last checkpoint.",
                    folder.path.display(),
                    number(outcome.kept_step as f64)
                ),
            );
        }
        let train_seconds = trained.map(|()| checkpoints.spent.as_secs_f64())?;
        saved.and_then(|()| folder.publish()).map(|()| Finished {
            run: folder.home.display().to_string(),
            train_seconds,
            device,
            outcome,
        })
    }
}

fn save(training: &Training, folder: &RunFolder) -> Result<()> {
    folder.write_policies("", training.kept().1)?;
    folder.write_policies(CHECKPOINT, training.latest())?;
    folder.write(METRICS_FILE, Metrics::to_lines(training.iterations()))
}

fn train(
    training: &mut Training,
    folder: &RunFolder,
    (checkpoints, job): (&mut CheckpointFiles, &str),
    mut overseer: Overseer,
) -> Result<()> {
    let mut events =
        Events::create(&folder.path.join(EVENTS), training.steps(), training.evaluations().len())?;
    let bar = if overseer.is_some() { ProgressBar::hidden() } else { steps_bar(training.job().steps) };
    let budget = if training.job().env.as_ref().is_some_and(EnvConfig::is_python) { 1 } else { BUDGET };
    let (mut next_save, mut said, mut has_last) = (Instant::now(), 0, false);
    loop {
        for warning in &training.warnings[std::mem::replace(&mut said, training.warnings.len())..] {
            bar.suspend(|| say_once("warning", warning));
        }
        let started = Instant::now();
        let is_due = if training.is_done() { Ok(false) } else { block_on(training.learn(budget)) };
        checkpoints.spent += started.elapsed();
        // The last comes before the last report, so that a longer run can go on from it. A trial needs none.
        let is_last = training.is_spent() && !std::mem::replace(&mut has_last, true);
        let is_closing = training.is_spent() && overseer.is_some();
        if is_due.is_ok() && !is_closing && (is_last || checkpoints.is_due()) {
            checkpoints.write(job, |checkpoint| training.save_or_load(checkpoint))?;
            interrupt::check(&folder.path)?;
        }
        if training.is_done() {
            return Ok(());
        }
        bar.set_position(training.steps());
        let reported = is_due
            .and_then(|is_due| if is_due { block_on(training.report()).map(|()| true) } else { Ok(false) });
        for (step, policies) in training.checkpoints.drain(..) {
            folder.write_policies(&format!("{CHECKPOINT}-{step}"), &policies)?;
        }
        let (true, Some(line)) = (reported?, training.iterations().last()) else { continue };
        events.add(line, training.evaluations())?;
        returns(line).into_iter().for_each(|text| bar.set_message(text));
        overseer.as_mut().filter(|_| !training.is_done()).map(|oversee| oversee(training)).transpose()?;
        if let started = Instant::now()
            && started >= next_save
        {
            save(training, folder)?;
            // Saving takes a twentieth of the time at most.
            next_save = started + SAVE_EVERY.max(20 * started.elapsed());
        }
    }
}

/// The latest return, and that of each policy.
fn returns(line: &Iteration) -> Option<String> {
    let own = |(name, value): (&String, &f64)| {
        Some(format!(", {} {}", name.strip_prefix("policy/")?.strip_suffix("/return")?, number(*value)))
    };
    Some(format!(
        "return {}{}",
        number(*line.metrics.get("episode_return")?),
        line.metrics.iter().filter_map(own).collect::<String>()
    ))
}

impl Finished {
    pub fn describe(&self, folder: &RunFolder) -> String {
        let Outcome { algo, steps, episodes, kept_step, simulation, policies, .. } = &self.outcome;
        let mut text = format!(
            "Trained {algo} for {} and {} in {:.1} s{}.\n",
            count(*steps as usize, "step"),
            count(*episodes as usize, "episode"),
            self.train_seconds,
            if self.outcome.stopped_by_hook { ", until a hook stopped it" } else { "" }
        );
        if let Some(found) = simulation {
            let (earned, fresh) = (interval(&found.policy, number), count(found.episodes, "fresh episode"));
            text += &format!(
                "Kept from step {}: a mean return of {earned} on {fresh}.\n",
                number(*kept_step as f64)
            );
        }
        if policies.len() > 1 {
            let rows = policies.iter().map(|policy| {
                let earned = policy.mean_return.map(|earned| interval(&earned, number)).unwrap_or_default();
                let agents = if policy.agents.len() > 3 {
                    count(policy.agents.len(), "agent")
                } else {
                    list_names(&policy.agents)
                };
                vec![policy.name.clone(), agents, earned]
            });
            let heading = ["Policy", "Agents", "Return of one agent"].map(String::from).to_vec();
            text += &format!("\n{}", table(&[heading].into_iter().chain(rows).collect::<Vec<_>>()));
        }
        format!("{text}\n{}", folder.describe())
    }
}
