//! Runs one job in a process of its own, so that nothing it does can end the server.

use std::io::{self, BufRead, BufReader, Write};
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::process::{Child, Stdio};
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::thread;

use crate::{Options, Run, RunFolder, Watcher};
use offbeat_core::run::{Job, Metrics, Progress};
use offbeat_core::session::Remark;
use offbeat_core::{Error, Result};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::command::terminal::print_json;

/// The first line of a worker's standard input.
#[derive(Serialize, Deserialize)]
struct JobRequest {
    job: String,
    inside: PathBuf,
    threads: Option<NonZeroUsize>,
}

/// A line of its standard output.
#[derive(Serialize, Deserialize)]
pub enum Event {
    Progress(Progress),
    Metrics(Vec<Metrics>),
    Warning(String),
    Folder(PathBuf),
    Done(Value),
    Failed(String),
}

pub struct Worker(Child);

impl Worker {
    /// The job reads only `inside` a folder. Its events end when its process does.
    pub fn start(
        job: &Job,
        inside: &Path,
        threads: Option<NonZeroUsize>,
    ) -> Result<(Self, impl Iterator<Item = Event> + use<>)> {
        let request = JobRequest { job: job.to_toml()?, inside: inside.to_owned(), threads };
        let start = || -> io::Result<_> {
            let mut child = crate::command::program::command()?
                .arg("job")
                .stdin(Stdio::piped())
                .stdout(Stdio::piped())
                .spawn()?;
            child
                .stdin
                .iter()
                .try_for_each(|mut input| writeln!(input, "{}", serde_json::to_string(&request)?))?;
            Ok((child.stdout.take(), child))
        };
        let (output, child) = start().map_err(|cause| failed(&cause))?;
        let lines =
            output.into_iter().flat_map(|output| BufReader::new(output).lines().map_while(io::Result::ok));
        Ok((Self(child), lines.filter_map(|line| serde_json::from_str(&line).ok())))
    }

    pub fn kill(&mut self) {
        // It fails only if the process has ended.
        let _ = self.0.kill();
    }

    /// Gives what to say if the job has not said how it ended.
    pub fn end(mut self) -> String {
        let status = self.0.wait().map_or_else(|cause| cause.to_string(), |status| status.to_string());
        format!(
            "the job's process ended early ({status}). It may have run out of memory: give a smaller log or model. The server's terminal may say more."
        )
    }
}

/// Counts the lines of metrics that it has sent.
struct Reporter(AtomicUsize);

impl Watcher for Reporter {
    fn progress(&self, progress: Progress) -> Result<()> {
        print_json(&Event::Progress(progress)).map(drop)
    }

    fn metrics(&self, metrics: &[Metrics]) {
        if let more @ [_, ..] = &metrics[self.0.swap(metrics.len(), Relaxed)..] {
            let _ = print_json(&Event::Metrics(more.to_vec()));
        }
    }

    fn say(&self, remark: Remark, message: &str) {
        // The result lists the trials.
        if !matches!(remark, Remark::Trial(_)) {
            let _ = print_json(&Event::Warning(format!("{remark}: {message}")));
        }
    }
}

fn run(JobRequest { job, inside, threads }: JobRequest) -> Result<Value> {
    let job = Job::from_toml(&job)?;
    let run = Run::new(
        &job,
        Options {
            owns_thread: true,
            threads,
            inside: Some(inside),
            watcher: Arc::new(Reporter(0.into())),
            ..Options::default()
        },
    )?;
    let folder =
        RunFolder::named_or_numbered(None, false, if job.is_study() { "study" } else { job.algo.as_str() })?;
    print_json(&Event::Folder(folder.path.clone()))?;
    serde_json::to_value(run.finish(Some(folder))?).map_err(|cause| failed(&cause))
}

/// The worker's own process.
pub fn work() -> Result<()> {
    let line = io::stdin().lines().next().and_then(io::Result::ok).unwrap_or_default();
    let request = serde_json::from_str(&line)
        .map_err(|_| Error::Failed("only `offbeat serve` starts this command.".into()))?;
    // Standard input closes when the server ends, however that comes about.
    let watch = || {
        let _ = io::copy(&mut io::stdin(), &mut io::sink());
        std::process::exit(1)
    };
    thread::Builder::new().spawn(watch).map_err(|cause| failed(&cause))?;
    print_json(&run(request).map_or_else(|error| Event::Failed(error.to_string()), Event::Done)).map(drop)
}

pub(super) fn failed(cause: &dyn std::fmt::Display) -> Error {
    Error::Failed(format!("the server failed: {cause}"))
}
