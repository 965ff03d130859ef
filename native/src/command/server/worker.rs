//! Runs one job or one data check in a process of its own, so that nothing it does can end the server.

use std::io::{self, BufRead, BufReader, Write};
use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::process::{Child, ChildStdin, Stdio};
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::thread;
use std::time::Duration;

use offbeat_core::run::{Failure, Job, Metrics, Progress, TrialStatus};
use offbeat_core::session::{Check, Remark};
use offbeat_core::tune::Space;
use offbeat_core::{Error, Result};
use offbeat_data::table::Preview;
use offbeat_learn::env::EnvConfig;
use offbeat_policy::error::require;
use offbeat_policy::wording;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use signal_hook::consts::{SIGINT, SIGTERM};

use super::controls;
use crate::command::terminal::print_json;
use crate::{Options, Run, RunFolder, Watcher, flags};

/// How long a job may take to reach its checkpoint once it is told to stop.
const GRACE: Duration = Duration::from_secs(60);

#[derive(Serialize, Deserialize)]
pub enum Work {
    Check,
    /// With the folder to go on in, if it has one.
    Run(Option<PathBuf>),
}

/// The first line of a worker's standard input.
#[derive(Serialize, Deserialize)]
pub struct Request {
    pub job: String,
    pub work: Work,
    /// Whether its messages name the page's controls.
    pub is_for_page: bool,
    /// It reads only in this folder.
    pub inside: PathBuf,
    pub threads: Option<NonZeroUsize>,
}

/// A line of its standard output.
#[derive(Serialize, Deserialize)]
pub enum Event {
    Progress(Progress),
    Metrics(Vec<Metrics>),
    Trial(TrialStatus),
    Warning(String),
    Folder(PathBuf),
    Columns(Preview),
    Checked(std::result::Result<Check, Failure>),
    Done(Value),
    Interrupted,
    Failed(String),
}

/// A worker's standard input. Once that is closed, however it comes about, the worker saves its run and ends.
pub struct Control(ChildStdin);

impl Control {
    pub fn end_trials(&mut self) {
        // It fails only if the process has ended.
        let _ = writeln!(self.0);
    }
}

pub struct Worker(Child);

impl Worker {
    pub fn start(request: &Request) -> Result<(Self, Control)> {
        let start = || -> io::Result<_> {
            let mut command = crate::command::program::command()?;
            let mut child = command.arg("job").stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()?;
            let mut input = child.stdin.take().ok_or(io::ErrorKind::BrokenPipe)?;
            writeln!(input, "{}", serde_json::to_string(request)?)?;
            Ok((Self(child), Control(input)))
        };
        start().map_err(|cause| failed(&cause))
    }

    /// Passes on its events until it has ended. Gives what to say if it has not said how.
    pub fn follow(mut self, take: impl FnMut(Event)) -> String {
        let lines = self
            .0
            .stdout
            .take()
            .into_iter()
            .flat_map(|own| BufReader::new(own).lines().map_while(io::Result::ok));
        lines.filter_map(|line| serde_json::from_str(&line).ok()).for_each(take);
        let status = self.0.wait().map_or_else(|cause| cause.to_string(), |status| status.to_string());
        format!(
            "the job's process ended early ({status}). It may have run out of memory: give a smaller log or model. The server's terminal may say more."
        )
    }
}

/// A server that is gone must not keep the run from its checkpoint.
fn send(event: Event) {
    let _ = print_json(&event);
}

/// Counts the lines of metrics that it has sent.
struct Reporter(AtomicUsize);

impl Watcher for Reporter {
    fn progress(&self, progress: Progress) -> Result<()> {
        send(Event::Progress(progress));
        Ok(())
    }

    fn metrics(&self, metrics: &[Metrics]) {
        if let more @ [_, ..] = &metrics[self.0.swap(metrics.len(), Relaxed)..] {
            send(Event::Metrics(more.to_vec()));
        }
    }

    fn columns(&self, preview: &Preview) {
        send(Event::Columns(preview.clone()));
    }

    fn trial(&self, trial: TrialStatus) {
        send(Event::Trial(trial));
    }

    fn say(&self, remark: Remark, message: &str) {
        // The result lists the trials.
        if !matches!(remark, Remark::Trial(_)) {
            send(Event::Warning(format!("{remark}: {message}")));
        }
    }
}

/// Whoever holds the token may read logs in the folder, but may not run code.
pub fn refuse_code(job: &Job) -> Result<()> {
    let message = "the server learns from logs, and runs no Python. Use `offbeat train` for this job.";
    let is_online = if job.is_study() { Space::new(job)?.is_online } else { job.algo.is_online() };
    require(!is_online, "algo", message)?;
    require(!job.env.as_ref().is_some_and(EnvConfig::is_python), "env.id", message)
}

fn run(job: &str, work: Work, options: Options) -> Result<Event> {
    let job = Job::from_toml(job)?;
    refuse_code(&job)?;
    let Work::Run(begun) = work else {
        return Ok(Event::Checked(crate::check(&job, options).map_err(Failure::from)));
    };
    let mut run = Run::new(&job, options)?;
    let stem = if job.is_study() { "study" } else { job.algo.as_str() };
    let folder =
        begun.as_deref().map_or_else(|| RunFolder::named_or_numbered(None, false, stem), RunFolder::open)?;
    run.restore(&folder, false)?;
    send(Event::Folder(folder.path.clone()));
    serde_json::to_value(run.finish(Some(folder))?).map(Event::Done).map_err(|cause| failed(&cause))
}

/// The worker's own process.
pub fn work() -> Result<()> {
    let line = io::stdin().lines().next().and_then(io::Result::ok).unwrap_or_default();
    let Request { job, work, is_for_page, inside, threads } = serde_json::from_str(&line)
        .map_err(|_| Error::Failed("only `offbeat serve` starts this command.".into()))?;
    wording::install(if is_for_page { controls::wording } else { flags::flag });
    let watcher = Arc::new(Reporter(0.into()));
    let options = Options { owns_thread: true, threads, inside: Some(inside), watcher, ..Options::default() };
    let (cancel, end_trials) = (Arc::clone(&options.cancel), Arc::clone(&options.end_trials));
    // A terminal sends Ctrl-C to this process too.
    for signal in [SIGINT, SIGTERM] {
        signal_hook::flag::register(signal, Arc::clone(&cancel)).map_err(|cause| failed(&cause))?;
    }
    let grace = if matches!(work, Work::Check) { Duration::ZERO } else { GRACE };
    let listen = move || {
        io::stdin().lines().map_while(io::Result::ok).for_each(|_| end_trials.store(true, Relaxed));
        cancel.store(true, Relaxed);
        thread::sleep(grace);
        std::process::exit(1)
    };
    thread::Builder::new().spawn(listen).map_err(|cause| failed(&cause))?;
    send(run(&job, work, options).unwrap_or_else(|error| match error {
        Error::Cancelled => Event::Interrupted,
        error => Event::Failed(error.to_string()),
    }));
    Ok(())
}

pub(super) fn failed(cause: &dyn std::fmt::Display) -> Error {
    Error::Failed(format!("the server failed: {cause}"))
}
