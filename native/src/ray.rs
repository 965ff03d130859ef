//! Trials on a Ray cluster. `python/offbeat_bridge/cluster.py` hands each to Ray as a task, which starts
//! `offbeat trial` on some node.

use std::collections::BTreeMap;
use std::fs;
use std::num::NonZeroUsize;
use std::path::{Component, Path, PathBuf};
use std::sync::Mutex;
use std::time::Duration;

use offbeat_core::run::Job;
use offbeat_core::session::{Host, Remark, Storage, StudyRun, TrialRunner, trial_folder};
use offbeat_core::tune::{Record, RungScore, Score, Space};
use offbeat_core::{Error, Result};
use offbeat_learn::env::Source;
use offbeat_policy::task::lock;
use offbeat_policy::wording::{RAY, SHARED_PATHS};
use pollster::block_on;
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::driver::Driver;
use crate::job_file::absolute;
use crate::options::{Cluster, Options};
use crate::python::{Link, START_SECONDS};
use crate::run_files::policy_files;
use crate::run_folder::RunFolder;
use crate::sources::Sources;

/// Putting a large log into Ray's store may take this many seconds.
const SEND_SECONDS: f64 = 86_400.0;
/// The folder on a node under which the job's files have their paths.
const FILES: &str = "files";

/// All that goes to a node for one trial.
#[derive(Serialize, Deserialize)]
pub struct TrialRequest {
    job: String,
    record: Record,
    /// The score that it needs at each rung. They are those of the moment when it was sent.
    thresholds: Vec<(u64, f64)>,
    /// The name of the study's context, which tells its log from another.
    log: Option<String>,
}

#[derive(Serialize, Deserialize)]
pub struct Answer {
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

pub(crate) struct Ray {
    link: Link,
    cluster: Cluster,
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
    pub fn connect(cluster: &Cluster, options: &Options) -> Result<Self> {
        let (address, most) = (&cluster.address, options.threads);
        let spec = json!({
            "role": "cluster", "address": address, "waits": most.is_some(),
            "cpus": cluster.cpus, "gpus": cluster.gpus,
        });
        let mut link = Link::start(
            &RAY.with(&[address]),
            "Check the cluster with `ray status`, and resume the study.",
            &spec,
            options,
        )?;
        link.receive(START_SECONDS, String::new)?;
        Ok(Self { link, cluster: cluster.clone(), most })
    }

    fn ask(&mut self, request: &serde_json::Value, seconds: f64) -> Result<Reply> {
        self.link.send(request.to_string().as_bytes());
        // Once it is connected, a fault lies with the cluster and not with the user's input.
        self.link.receive(seconds, String::new).map_err(|error| Error::Failed(error.to_string()))?;
        self.link.json()
    }

    pub fn run(mut self, study: &StudyRun, storage: &dyn Storage, driver: &Driver) -> Result<()> {
        let needs_folder =
            || Error::Setting("out".into(), "a study on a cluster needs a folder. Give one.".into());
        let (runner, home) = (&study.runner, storage.folder().ok_or_else(needs_folder)?);
        let (mut job, mut files) = (absolute(runner.space.job.clone()), BTreeMap::new());
        let mut program = self.cluster.program.clone();
        if !self.cluster.shares_paths {
            files.extend(pack(&mut job)?.into_iter().map(|file| (on_node_path(&file), file)));
            files.extend(
                program
                    .as_mut()
                    .map(|own| ("offbeat".to_owned(), std::mem::replace(own, "./offbeat".into()))),
            );
        }
        let log = runner.base.as_ref().map(|base| base.name());
        let evaluator = runner.base.iter().map(|base| TrialRunner::evaluator_file(base));
        files.extend(evaluator.map(|name| (name.clone(), home.join(name))).filter(|(_, file)| file.exists()));
        let files: BTreeMap<_, _> =
            files.into_iter().map(|(name, file)| (name, file.display().to_string())).collect();
        let setup = json!({ "program": program.map(|own| own.display().to_string()), "files": files });
        let (mut room, job, mut running) =
            (self.ask(&setup, SEND_SECONDS)?.room, job.to_toml()?, BTreeMap::new());

        while study.left() > 0 {
            driver.require_going_on()?;
            let mut start = Vec::new();
            // More than there is room for would only be chosen on less knowledge.
            while running.len() < self.most.map_or(room.max(1), NonZeroUsize::get).min(study.left())
                && let Some(record) = study.ask(storage, driver)?
            {
                let (trial, folder) = (record.trial, trial_folder(home, record.trial).display().to_string());
                running.insert(trial, record.clone());
                start.push(json!([
                    trial,
                    folder,
                    TrialRequest {
                        job: job.clone(),
                        thresholds: study.thresholds(trial),
                        record,
                        log: log.clone()
                    }
                ]));
            }
            let reply = self.ask(&json!({ "start": start }), 5.0 * START_SECONDS)?;
            reply.notes.iter().for_each(|note| driver.say(Remark::Ray, note));
            for (trial, answer, problem) in reply.ended {
                let record = running.remove(&trial).ok_or_else(|| self.link.garbled())?;
                let Answer { result, rungs } =
                    answer.unwrap_or(Answer { result: Score::failed(problem), rungs: Vec::new() });
                rungs.into_iter().try_for_each(|at_rung| study.at_rung(trial, at_rung, storage).map(drop))?;
                study.tell(&record, result, storage, driver)?;
            }
            room = reply.room;
        }
        Ok(())
    }
}

/// Runs one trial on a node, in `folder`. The working folder holds what the study has sent.
pub fn run_trial(folder: &Path, request: TrialRequest, options: Options) -> Result<Answer> {
    let TrialRequest { job, record, thresholds, log } = request;
    // Ray begins a lost trial again, so a checkpoint would never be read.
    let checkpoint_every = Some(Duration::from_secs(u32::MAX.into()));
    let driver = Driver::new(Options { threads: Some(NonZeroUsize::MIN), checkpoint_every, ..options })
        .in_trial(&record);
    let runner = block_on(TrialRunner::new(Space::new(&Job::from_toml(&job)?)?, &driver))?;
    if runner.base.as_ref().map(|base| base.name()) != log {
        return Err(Error::Failed(format!(
            "this node has another log at the job's paths. Leave out {SHARED_PATHS}."
        )));
    }
    let rungs = Mutex::new(Vec::new());
    let pruner = &|at_rung: RungScore| {
        lock(&rungs).push(at_rung);
        Ok(at_rung.passes(
            thresholds.iter().find(|(step, _)| *step == at_rung.step).map(|(_, threshold)| *threshold),
        ))
    };
    let storages: [&dyn Storage; 2] = [&RunFolder::open(folder)?, &RunFolder::at(".".as_ref())];
    let result = block_on(runner.run(&record, storages, pruner, &driver))?;
    Ok(Answer { result, rungs: lock(&rungs).clone() })
}
