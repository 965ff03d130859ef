//! Drives a whole study on this machine's files: its trials, here or on a cluster, and the winner's verdict.

mod ledger;
mod ray;
mod runner;

use std::path::{Path, PathBuf};
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Mutex, mpsc};
use std::thread;
use std::time::{Duration, Instant};

use ledger::Ledger;
use offbeat_core::pipeline::{JOB_FILE, METRICS_FILE, POLICY_FILE, Pipeline, REPORT_FILE};
use offbeat_core::run::{Job, Simulation};
use offbeat_core::tune::{Outcome, Status, Study, play};
use offbeat_core::{Error, Result, report};
use offbeat_policy::text::{count, interval, list_names, number};
use pollster::block_on;
use ray::Ray;
pub use ray::on_node;
use runner::{Runner, read_learned, simulator};
use serde::Serialize;

use crate::cli::Cluster;
use crate::files::unreadable;
use crate::load::Reader;
use crate::policies::read_policies;
use crate::python::open_whole;
use crate::run_folder::{EVALUATORS, RunFolder, TRIALS};
use crate::terminal::table;
use crate::threads::lock;
use crate::{interrupt, threads, verdict};

/// The trials that the terminal lists.
const SHOWN: usize = 5;

fn trial_folder(study: &Path, trial: usize) -> PathBuf {
    study.join(TRIALS).join(trial.to_string())
}

/// A study whose job and log are accepted. Nothing has been written yet.
pub struct Prepared<'a> {
    study: Study,
    runner: Runner<'a>,
    ray: Option<Ray>,
}

/// What `tune --json` prints.
#[derive(Serialize)]
pub struct Finished {
    run: String,
    #[serde(flatten)]
    outcome: Outcome,
    #[serde(skip)]
    basis: String,
}

impl<'a> Prepared<'a> {
    /// `every` is the time between a trial's checkpoints.
    pub fn new(job: &Job, reader: Reader<'a>, every: Option<Duration>) -> Result<Self> {
        let mut study = Study::new(job)?;
        let runner = Runner::new(study.space.clone(), reader, every)?;
        runner.try_out()?;
        study.obstacles = runner.base.as_ref().map_or(Vec::new(), |base| base.obstacles.clone());
        Ok(Self { study, runner, ray: None })
    }

    pub fn connect(&mut self, cluster: &Cluster) -> Result<()> {
        self.ray = cluster
            .ray
            .as_deref()
            .map(|address| Ray::connect(address, cluster, self.runner.reader.threads))
            .transpose()?;
        Ok(())
    }

    /// Goes on with the study that `folder` holds, if it holds one.
    pub fn run(self, folder: &RunFolder) -> Result<Finished> {
        let (Self { study, runner, ray }, started) = (self, Instant::now());
        let settings = folder.settings(&study.space.job)?;
        let ledger = Ledger::open(study, &runner, folder, &settings)?;
        runner.base.iter().try_for_each(|base| runner.seat(base, &folder.path.join(EVALUATORS)))?;
        let ran = match ray {
            Some(ray) => ray.run(&runner, &ledger, &folder.path),
            None => run_here(&runner, &ledger, &folder.path),
        };
        interrupt::check(&folder.path).and(ran)?;

        let (study, winner) = ledger.close()?;
        let name = |trial| trial_folder(&folder.home, trial).display().to_string();
        let mut outcome = study.outcome(name, started.elapsed().as_secs_f64(), runner.device.name);
        let mut own = None;
        if let Some((trial, job)) = winner {
            let trial = RunFolder::open(&trial_folder(&folder.path, trial))?;
            if study.space.is_online {
                outcome.device = job.open_device(None)?.name;
                let mut env = open_whole(&simulator(&job))?;
                let found = play(&study.space, read_policies(&trial.path)?, &mut *env, true)?.estimate;
                outcome.simulation = found.map(|policy| Simulation {
                    env: simulator(&job).id,
                    episodes: study.space.config.fresh_episodes(),
                    policy,
                    behaviour: None,
                    gain: None,
                });
            } else {
                own = Some(judge(&runner, &job, &trial, &folder.path, &mut outcome)?);
            }
            let metrics = trial.path.join(METRICS_FILE);
            folder.write_policies("", &read_policies(&trial.path)?)?;
            folder.write(
                METRICS_FILE,
                std::fs::read(&metrics).map_err(|cause| unreadable(&metrics, &cause))?,
            )?;
        }
        folder.write_report(
            &study.space.job,
            &report::study::to_html(&study, &outcome, own.as_deref(), &settings),
        )?;
        folder.publish()?;
        Ok(Finished { run: folder.home.display().to_string(), outcome, basis: report::study::basis(&study) })
    }
}

fn run_here(runner: &Runner, ledger: &Ledger, study: &Path) -> Result<()> {
    let (failure, (alive, ended)) = (Mutex::new(None), mpsc::channel::<()>());
    let note = |result: Result<()>| {
        if let Err(error) = result {
            lock(&failure).get_or_insert(error);
            runner.halted.store(true, Relaxed);
        }
    };
    let work = || {
        while let Some(record) = ledger.ask()?.filter(|_| !runner.halted.load(Relaxed)) {
            let pruner = &mut |at_rung| ledger.at_rung(record.trial, at_rung);
            ledger.tell(
                &record,
                runner.run(&record, &trial_folder(study, record.trial), &study.join(EVALUATORS), pruner)?,
            )?;
        }
        Ok(())
    };
    thread::scope(|scope| {
        let watch = || {
            let ended = ended;
            while ended.recv_timeout(Duration::from_millis(100)) == Err(mpsc::RecvTimeoutError::Timeout) {
                note(ledger.show());
            }
        };
        let watching = thread::Builder::new().spawn_scoped(scope, watch);
        note(watching.map(drop).map_err(|cause| Error::Failed(format!("no thread can be started: {cause}"))));
        threads::side_by_side(threads::count(runner.reader.threads).min(ledger.left()), &|| note(work()));
        drop(alive);
    });
    lock(&failure).take().map_or(Ok(()), Err)
}

/// Gives the winner of a study on a log its verdict, and its report.
fn judge(
    runner: &Runner,
    job: &Job,
    trial: &RunFolder,
    study: &Path,
    outcome: &mut Outcome,
) -> Result<String> {
    let (read, watcher) = (&mut |role, config: &_| runner.log(job, role, config), runner.reader.watcher);
    let mut pipeline = block_on(Pipeline::of_winner(
        job,
        read_learned(&trial.path)?,
        &runner.device.device,
        read,
        &open_whole,
    ))?;
    while block_on(pipeline.advance())? {
        let monitor = pipeline.monitor();
        threads::run(pipeline.tasks(), runner.reader.threads, || {
            interrupt::check(study).and_then(|()| watcher.progress(monitor.progress()))
        })?;
    }
    let (found, job_file) = (pipeline.outcome(0.0, outcome.device), trial.path.join(JOB_FILE));
    let report =
        pipeline.report(&std::fs::read_to_string(&job_file).map_err(|cause| unreadable(&job_file, &cause))?);
    (outcome.evaluation, outcome.simulation) = (found.evaluation, found.simulation);
    trial.write(POLICY_FILE, pipeline.learned().policy.to_bytes()?)?;
    trial.write_report(job, &report).map(|()| report)
}

impl Finished {
    pub fn describe(&self, folder: &RunFolder) -> String {
        let Outcome { best, trials, importance, reasons, evaluation, simulation, .. } = &self.outcome;
        let tally = [Status::Complete, Status::Stopped, Status::Unjudged, Status::Failed].map(|status| {
            let own = trials.iter().filter(|record| record.result.status == status).count();
            (own > 0).then(|| format!(", {own} {}", status.as_str()))
        });
        let reasons: String = reasons.iter().map(|reason| format!("{reason}\n")).collect();
        let mut text =
            format!("{}{}.\n", count(trials.len(), "trial"), tally.into_iter().flatten().collect::<String>());
        let Some(best) = best else {
            return format!(
                "{text}The study has no winner.\n{reasons}\nReport: {}",
                folder.home.join(REPORT_FILE).display()
            );
        };
        let mut ranking: Vec<_> =
            trials.iter().filter_map(|record| Some((record, record.result.score?))).collect();
        ranking.sort_by(|a, b| b.1.total_cmp(&a.1));
        ranking.truncate(SHOWN);
        let rows = ranking.iter().map(|(record, score)| vec![record.trial.to_string(), number(*score)]);
        let rows = table(&[vec!["Trial".into(), "Score".into()]].into_iter().chain(rows).collect::<Vec<_>>());
        let settings =
            ["Settings".to_owned()].into_iter().chain(ranking.iter().map(|(record, _)| record.settings()));
        text += "\n";
        text.extend(rows.lines().zip(settings).map(|(row, settings)| format!("{row}   {settings}\n")));
        text += &format!("\n{}\n{reasons}", self.basis);
        let clear: Vec<_> = importance.iter().filter(|one| one.clear).map(|one| &one.key).collect();
        if !clear.is_empty() {
            text += &format!("What clearly mattered: {}.\n", list_names(&clear));
        }
        text += &format!("\nTrial {} won.\n", best.trial);
        text.extend(evaluation.as_ref().map(|found| {
            format!(
                "\n{}{}",
                verdict::describe(found, None),
                verdict::answers(found, "train", &trial_folder(&folder.home, best.trial))
            )
        }));
        if let Some(found) = simulation {
            text += &format!(
                "On {} in the simulator it earned {}.\n",
                count(found.episodes, "fresh episode"),
                interval(&found.policy, number)
            );
        }
        format!("{}\n\n{}", text.trim_end(), folder.describe())
    }
}
