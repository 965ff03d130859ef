//! Trials on a Ray cluster. `python/offbeat_bridge/cluster.py` hands each to Ray as a task, which starts
//! `offbeat trial` on some node.

use std::collections::BTreeMap;
use std::io::{BufRead, Read};
use std::num::NonZeroUsize;
use std::path::{Component, Path, PathBuf};
use std::{env, fs, io, process, thread};

use offbeat_core::pipeline::JOB_FILE;
use offbeat_core::run::{Job, JobText};
use offbeat_core::tune::{Record, RungScore, Score, Space};
use offbeat_core::{Error, Result};
use offbeat_learn::env::Source;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::ledger::Ledger;
use super::runner::Runner;
use super::trial_folder;
use crate::cli::Cluster;
use crate::files::unreadable;
use crate::interrupt;
use crate::job_file::absolute;
use crate::load::Reader;
use crate::python::{Process, START_SECONDS};
use crate::run_folder::{EVALUATORS, policy_files};
use crate::sources::Sources;
use crate::terminal::{Quiet, print_json};

/// Putting a large log into Ray's store may take this many seconds.
const SEND_SECONDS: f64 = 86_400.0;
/// The folder on a node under which the job's files have their paths.
const FILES: &str = "files";

/// All that goes to a node for one trial.
#[derive(Serialize, Deserialize)]
struct Order {
    job: String,
    record: Record,
    /// The score that it needs at each rung. They are those of the moment when it was sent.
    thresholds: Vec<(u64, f64)>,
    /// The name of the study's contest, which tells its log from another.
    log: Option<String>,
}

#[derive(Serialize, Deserialize)]
struct Answer {
    result: Score,
    rungs: Vec<RungScore>,
}

#[derive(Deserialize)]
struct Reply {
    /// The trials that the cluster can run at once.
    room: usize,
    /// Each with its answer, or why there is none.
    ended: Vec<(usize, Option<Answer>, String)>,
    notes: Vec<String>,
}

pub struct Ray {
    process: Process,
    is_shared: bool,
    /// The most trials at once, if the user has said.
    most: Option<NonZeroUsize>,
}

/// Where a file of this machine lies on a node.
fn on_node_path(path: &Path) -> String {
    let whole = fs::canonicalize(path.parent().unwrap_or(path))
        .unwrap_or_default()
        .join(path.file_name().unwrap_or_default());
    let parts = whole.components().filter(|part| matches!(part, Component::Normal(_)));
    parts.fold(FILES.to_owned(), |text, part| format!("{text}/{}", part.as_os_str().to_string_lossy()))
}

/// The Python files that `file` may import: those beside it, and those of the packages around and under it.
fn modules(file: &Path) -> Vec<PathBuf> {
    let is_package = |folder: &Path| folder.join("__init__.py").is_file();
    let top = file.ancestors().skip(1).take_while(|folder| is_package(folder)).last().or(file.parent());
    let (mut folders, mut files) = (Vec::from_iter(top.map(Path::to_owned)), Vec::new());
    while let Some(folder) = folders.pop() {
        for entry in fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path()) {
            if entry.extension().is_some_and(|end| end == "py") && entry.is_file() {
                files.push(entry);
            } else if is_package(&entry) && !entry.is_symlink() {
                folders.push(entry);
            }
        }
    }
    files
}

/// Gives the job the paths that its files have on a node, and lists those files.
fn pack(job: &mut Job) -> Result<Vec<PathBuf>> {
    let mut files = Sources::find(&job.data.train, None)?.files;
    job.data.train = files.iter().map(|file| on_node_path(file)).collect();
    if let Some(Ok(Source::Python { file, .. })) = job.env.as_ref().map(|env| env.source()) {
        files.extend(modules(file.as_ref()));
    }
    files.extend(job.hook_class()?.map_or(Vec::new(), |(file, _)| modules(file.as_ref())));
    files.extend(job.start_from.iter().flat_map(|start| policy_files(start.as_ref())));
    job.move_files(|_, path| on_node_path(path.as_ref()));
    Ok(files)
}

impl Ray {
    pub fn connect(address: &str, cluster: &Cluster, most: Option<NonZeroUsize>) -> Result<Self> {
        let order = json!({
            "role": "cluster", "address": address, "waits": most.is_some(),
            "cpus": cluster.ray_cpus.unwrap_or(1.0), "gpus": cluster.ray_gpus.unwrap_or(0.0),
        });
        let mut process = Process::start(
            &format!("--ray {address}"),
            "Check the cluster with `ray status`, and resume the study.",
            &order,
        )?;
        process.receive(START_SECONDS, String::new)?;
        Ok(Self { process, is_shared: cluster.shared_paths, most })
    }

    fn ask(&mut self, request: &serde_json::Value, seconds: f64) -> Result<Reply> {
        self.process.send(request.to_string().as_bytes());
        // Once it is connected, a fault lies with the cluster and not with the user's input.
        self.process.receive(seconds, String::new).map_err(|error| Error::Failed(error.to_string()))?;
        self.process.json()
    }

    pub fn run(mut self, runner: &Runner, ledger: &Ledger, study: &Path) -> Result<()> {
        let (mut job, mut files) = (absolute(runner.space.job.clone()), BTreeMap::new());
        let mut program = env::current_exe().map_err(|cause| unreadable("offbeat".as_ref(), &cause))?;
        if !self.is_shared {
            files.extend(pack(&mut job)?.into_iter().map(|file| (on_node_path(&file), file)));
            files.insert("offbeat".to_owned(), std::mem::replace(&mut program, "./offbeat".into()));
        }
        let log = runner.base.as_ref().map(|base| base.name());
        let evaluator = log.iter().map(|name| format!("{EVALUATORS}/{name}.state"));
        files
            .extend(evaluator.map(|name| (name.clone(), study.join(name))).filter(|(_, file)| file.exists()));
        let files: BTreeMap<_, _> =
            files.into_iter().map(|(name, file)| (name, file.display().to_string())).collect();
        let setup = json!({ "program": program.display().to_string(), "files": files });
        let (mut room, job, mut running) =
            (self.ask(&setup, SEND_SECONDS)?.room, job.to_toml()?, BTreeMap::new());

        while ledger.left() > 0 {
            interrupt::check(study).and_then(|()| ledger.show())?;
            let mut start = Vec::new();
            // More than there is room for would only be chosen on less knowledge.
            while running.len() < self.most.map_or(room.max(1), NonZeroUsize::get).min(ledger.left())
                && let Some(record) = ledger.ask()?
            {
                let (trial, folder) = (record.trial, trial_folder(study, record.trial).display().to_string());
                running.insert(trial, record.clone());
                start.push(json!([
                    trial,
                    folder,
                    Order {
                        job: job.clone(),
                        thresholds: ledger.thresholds(trial),
                        record,
                        log: log.clone()
                    }
                ]));
            }
            let reply = self.ask(&json!({ "start": start }), 5.0 * START_SECONDS)?;
            reply.notes.iter().for_each(|note| runner.reader.watcher.say("ray", note));
            for (trial, answer, problem) in reply.ended {
                let record = running.remove(&trial).ok_or_else(|| self.process.garbled())?;
                let Answer { result, rungs } =
                    answer.unwrap_or(Answer { result: Score::failed(problem), rungs: Vec::new() });
                rungs.into_iter().try_for_each(|at_rung| ledger.at_rung(trial, at_rung).map(drop))?;
                ledger.tell(&record, result)?;
            }
            room = reply.room;
        }
        Ok(())
    }
}

/// `offbeat trial` takes a line with a folder and an order, and ends as soon as its input is closed.
pub fn on_node() -> Result<()> {
    let line = io::stdin().lock().lines().next().and_then(io::Result::ok).unwrap_or_default();
    let (folder, Order { job, record, thresholds, log }): (PathBuf, _) = serde_json::from_str(&line)
        .map_err(|_| {
            Error::Failed("this command serves `offbeat tune --ray`, of the same version. Use that.".into())
        })?;
    thread::spawn(|| {
        let _ = io::stdin().read_to_end(&mut Vec::new());
        process::exit(1);
    });
    let space = Space::new(&JobText::from_file(JOB_FILE, job.as_bytes())?.unchecked_job()?)?;
    let reader = Reader { inside: None, threads: Some(NonZeroUsize::MIN), watcher: &Quiet };
    // Ray begins a lost trial again, so a checkpoint would never be read.
    let runner = Runner::new(space, reader, Some(std::time::Duration::from_secs(u32::MAX.into())))?;
    if runner.base.as_ref().map(|base| base.name()) != log {
        return Err(Error::Failed(
            "this node has another log at the job's paths. Leave out --shared-paths.".into(),
        ));
    }
    let mut rungs = Vec::new();
    let pruner = &mut |at_rung: RungScore| {
        rungs.push(at_rung);
        Ok(at_rung.passes(
            thresholds.iter().find(|(step, _)| *step == at_rung.step).map(|(_, threshold)| *threshold),
        ))
    };
    let result = runner.run(&record, &folder, EVALUATORS.as_ref(), pruner)?;
    print_json(&Answer { result, rungs }).map(drop)
}
