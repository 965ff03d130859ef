//! Begins a run or a study in a folder, or goes on with one. The command and the Python package both do it so.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use offbeat_core::Result;
use offbeat_core::run::{Job, JobText};
use offbeat_core::session::{JOB_FILE, Remark, STUDY_FILE, TRIALS};
use offbeat_core::tune::Space;
use offbeat_policy::text::number;
use offbeat_policy::wording::{self, PREVIOUS, RAY, RESUME, STEPS, TRAIN, TUNE};

use crate::files::refuse;
use crate::job_file::{anchor, paths, read_job};
use crate::options::Options;
use crate::policies::{read_as_before, read_policies, read_policy};
use crate::replacement;
use crate::run::Run;
use crate::run_files::{holds_a_run, policy_files};
use crate::run_folder::RunFolder;
use crate::sources::Sources;

/// A new run or study.
pub struct Request<'a> {
    pub text: JobText,
    /// The file that it began with.
    pub file: Option<&'a Path>,
    /// Without it, the folder is a numbered one.
    pub out: Option<&'a Path>,
    pub overwrite: bool,
}

/// What changes when a run or a study goes on.
#[derive(Default, serde::Deserialize)]
#[serde(default)]
pub struct Resumption {
    pub steps: Option<u64>,
    pub trials: Option<u64>,
    pub previous: bool,
    pub device: Option<String>,
    /// Where its logs, its environment and its hooks are now, by dotted key.
    pub settings: serde_json::Map<String, serde_json::Value>,
}

impl Request<'_> {
    fn anchored(&self, mut job: Job) -> Job {
        self.file.and_then(Path::parent).into_iter().for_each(|folder| anchor(&mut job, folder, &self.text));
        job
    }

    /// Refuses a folder that is in use, or that holds what the job reads, before any time is spent.
    fn check_folder(&self, job: &Job) -> Result<()> {
        let logs = [&job.data.train, &job.data.eval]
            .map(|patterns| Sources::find(patterns, None).unwrap_or_default().files);
        let starts = job.start_from.iter().flat_map(|path| policy_files(path.as_ref()));
        let named = paths(job).into_iter().map(PathBuf::from).chain(self.file.map(Path::to_owned));
        let inputs: Vec<_> = named.chain(logs.concat()).chain(starts).collect();
        self.out.map_or(Ok(()), |out| RunFolder::check(out, self.overwrite, &inputs))
    }

    pub fn train(&self, options: Options) -> Result<(Run, RunFolder)> {
        let mut job = self.anchored(self.text.job()?);
        if job.is_study() {
            options.watcher.say(
                Remark::Warning,
                &format!("`[search]` and `[tune]` are for {TUNE}. This is one run, without them."),
            );
            (job.search, job.tune) = Default::default();
        }
        self.check_folder(&job)?;
        let run = Run::new(&job, options).map_err(|error| self.text.locate(error))?;
        Ok((run, RunFolder::named_or_numbered(self.out, self.overwrite, job.algo.as_str())?))
    }

    /// The same request goes on with a study that was cut off.
    pub fn tune(&self, options: Options) -> Result<(Run, RunFolder)> {
        let locate = |error| self.text.locate(error);
        let mut job = self.anchored(self.text.unchecked_job().map_err(locate)?);
        let begun = self.out.filter(|out| !self.overwrite && out.join(STUDY_FILE).exists());
        match begun {
            Some(folder) => read_as_before(&mut job, folder)?,
            None => self.check_folder(&job)?,
        }
        // A job without a search would otherwise be one run.
        Space::new(&job).map_err(locate)?;
        let study = Run::new(&job, options).map_err(locate)?;
        Ok((
            study,
            begun.map_or_else(
                || RunFolder::named_or_numbered(self.out, self.overwrite, "study"),
                RunFolder::open,
            )?,
        ))
    }
}

pub fn resume(path: &Path, asked: &Resumption, options: Options) -> Result<(Run, RunFolder)> {
    let watcher = Arc::clone(&options.watcher);
    if replacement::is_pending(path) {
        RunFolder::open(path)?;
    }
    let home = replacement::home(path);
    if !holds_a_run(path) {
        return Err(refuse(
            path,
            format!(
                "is not the folder of a run or a study, which has a {JOB_FILE} beside a checkpoint or a policy. Check the path, or begin with {TRAIN}."
            ),
        ));
    }
    let whole = path.canonicalize().unwrap_or_default();
    if whole
        .parent()
        .is_some_and(|trials| trials.ends_with(TRIALS) && trials.with_file_name(STUDY_FILE).exists())
    {
        return Err(refuse(
            path,
            format!(
                "is a trial, whose policy must stay the one that was scored. Resume its study, or give its {JOB_FILE} to {TRAIN}."
            ),
        ));
    }
    let mut text = read_job(&path.join(JOB_FILE))?;
    let begun = text.unchecked_job().map_err(|error| text.locate(error))?;
    for (flag, is_given, is_for_study) in [
        (STEPS, asked.steps.is_some(), false),
        (PREVIOUS, asked.previous, false),
        (wording::TRIALS, asked.trials.is_some(), true),
        (RAY, options.cluster.is_some(), true),
    ] {
        if is_given && is_for_study != begun.is_study() {
            let (kind, instead) =
                if is_for_study { ("one run", STEPS) } else { ("a study", wording::TRIALS) };
            return Err(refuse(
                path,
                format!("holds {kind}, so {flag} has no use. Leave it out; {instead} makes it longer."),
            ));
        }
    }
    if begun.is_study() && !path.join(STUDY_FILE).exists() && read_policies(path).is_ok() {
        return Err(refuse(
            path,
            format!(
                "has a study's winner but no {STUDY_FILE}, so its trials cannot go on. Give its {JOB_FILE} to {TUNE} for a new study."
            ),
        ));
    }
    asked.settings.iter().try_for_each(|(key, value)| text.set_json(key, value.clone()))?;
    text.set("steps", asked.steps.map(u64::cast_signed))?;
    text.set("device", asked.device.clone())?;
    let is_on_cpu = matches!(asked.device.as_deref(), Some("cpu" | "auto"));
    text.set("evaluation.on_gpu", (is_on_cpu && begun.evaluation.on_gpu).then_some(false))?;
    text.set("tune.trials", asked.trials.map(u64::cast_signed))?;
    let mut job = if begun.is_study() { text.unchecked_job() } else { text.job() }?;
    // A demo's log lies with its run, wherever that is.
    let has_own_log = job.data.train.iter().any(|log| home != path && path.join(log).is_file());
    anchor(&mut job, if has_own_log { path } else { home }, &text);
    let (folder, unfinished) = (RunFolder::open(path)?, path.join(replacement::UNFINISHED));
    if holds_a_run(&unfinished) {
        let command = RESUME.with(&[unfinished.to_string_lossy()]);
        watcher.say(
            Remark::Note,
            &format!(
                "a run that was to replace this one did not finish. To go on with that instead: {command}"
            ),
        );
    }
    read_as_before(&mut job, path)?;
    let mut run = Run::new(&job, options).map_err(|error| text.locate(error))?;
    match run.restore(&folder, asked.previous).map_err(|error| text.locate(error))? {
        Some(steps) => watcher.say(Remark::Note, &format!("going on from step {}.", number(steps as f64))),
        None if job.is_study() => {}
        None => watcher.say(Remark::Note, "there is no checkpoint yet, so the run starts again."),
    }
    if job.steps != begun.steps && read_policy(path, None).is_ok_and(|policy| policy.was_judged()) {
        watcher.say(
            Remark::Warning,
            "this run has had a verdict, and the next is on the same episodes. Extending it until the verdict is `better` would invite a false one.",
        );
    }
    Ok((run, folder))
}
