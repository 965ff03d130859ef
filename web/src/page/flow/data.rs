//! The chosen logs, and their data check.

use std::sync::Arc;

use futures::future::AbortHandle;
use leptos::prelude::*;
use offbeat_core::Result;
use offbeat_core::pipeline::Role;
use offbeat_core::run::{Demo, Job, Progress};
use offbeat_data::DataConfig;
use offbeat_data::table::Preview;
use offbeat_web::client::{Worker, unexpected_reply};
use offbeat_web::protocol::{Check, Failure, JobInputs, Log, LogFile, Reply, Request};

use super::fields::{DATA, EXAMPLE};
use super::form::Form;
use crate::browser::files::log_of;
use crate::browser::{cores, memory, spawn};

/// A log that lies on the server's machine has a name and no files.
#[derive(Clone, Default)]
pub struct Source {
    pub train: Log,
    pub eval: Log,
    pub demo: Option<Demo>,
}

impl Source {
    pub fn is_on_server(&self) -> bool {
        [&self.train, &self.eval].iter().any(|log| log.files.is_empty() && !log.names.is_empty())
    }

    /// Puts the logs' names into a job, as they would be if they lay beside it.
    pub fn name_in(&self, job: &mut Job) {
        let apart = |name: &String| {
            let clashes = !self.eval.files.is_empty() && self.train.names.contains(name);
            if clashes { format!("evaluation/{name}") } else { name.clone() }
        };
        (job.data.train, job.data.eval) =
            (self.train.names.clone(), self.eval.names.iter().map(apart).collect());
    }

    /// An example's simulator fits a policy only if the log is read as it was written.
    pub fn demo_for(&self, job: &Job) -> Option<Demo> {
        let mut reading = job.data.clone();
        (reading.train, reading.eval) = Default::default();
        self.demo.filter(|_| reading == DataConfig::default())
    }

    pub fn inputs(&self, job: &Job) -> Result<JobInputs> {
        Ok(JobInputs {
            job: job.to_toml()?,
            train: self.train.clone(),
            eval: self.eval.clone(),
            demo: self.demo_for(job),
            memory: memory(),
            cores: cores(),
        })
    }
}

pub fn title(log: &Log) -> String {
    match &log.names[..] {
        [] => String::new(),
        [only] => only.clone(),
        [first, rest @ ..] => format!("{first} and {} more", rest.len()),
    }
}

#[derive(Clone, Default, PartialEq)]
pub enum Status {
    #[default]
    Empty,
    Reading,
    /// The user stopped the reading, or the log is on the server.
    Unread,
    Checked(Arc<Check>),
    Failed(Failure),
}

#[derive(Clone, Copy)]
pub struct Data {
    pub(super) form: Form,
    pub source: RwSignal<Source, LocalStorage>,
    pub status: RwSignal<Status>,
    /// Those of a table. They stay while it is read again.
    pub columns: RwSignal<Option<Preview>>,
    pub progress: RwSignal<Option<Progress>>,
    /// Why the last choice of a separate log was not taken.
    pub eval_refusal: RwSignal<Option<String>>,
    reading: StoredValue<Option<AbortHandle>>,
    /// A CPU worker with nothing to do, which may still hold the logs.
    pub(super) idle: StoredValue<Option<Worker>, LocalStorage>,
    /// The ids of logs that the server has, each with its folder there.
    pub(super) uploaded: StoredValue<Vec<(String, String)>>,
}

impl Data {
    pub fn new(form: Form) -> Self {
        Self {
            form,
            source: RwSignal::new_local(Source::default()),
            status: RwSignal::default(),
            columns: RwSignal::default(),
            progress: RwSignal::default(),
            eval_refusal: RwSignal::default(),
            reading: StoredValue::default(),
            idle: StoredValue::new_local(None),
            uploaded: StoredValue::default(),
        }
    }

    pub fn choose(self, role: Role, files: Result<Vec<LogFile>>) {
        match files.and_then(log_of) {
            Ok(log) => self.set(role, log),
            Err(error) if role == Role::Eval => self.eval_refusal.set(Some(error.to_string())),
            Err(error) => {
                self.set(role, Log::default());
                self.stop(Status::Failed(error.into()));
            }
        }
    }

    /// An empty path removes the log.
    pub fn name_on_server(self, role: Role, path: &str) {
        let names = Some(path.trim().to_owned()).into_iter().filter(|path| !path.is_empty()).collect();
        self.set(role, Log { names, ..Log::default() });
    }

    pub fn set(self, role: Role, log: Log) {
        self.eval_refusal.set(None);
        if role == Role::Train {
            self.form.preset(&[]);
            self.columns.set(None);
            // A corrected file keeps its settings. Another log must not get this one's units.
            if self.source.with_untracked(|source| source.train.names != log.names) {
                self.form.clear(DATA);
                self.source.set(Source::default());
            }
        }
        self.source.update(|source| match role {
            Role::Train => (source.train, source.demo) = (log, None),
            Role::Eval => source.eval = log,
        });
        self.check();
    }

    pub fn load_example(self, demo: Demo) {
        self.form.clear(DATA);
        self.form.preset(EXAMPLE);
        self.columns.set(None);
        self.source.set(Source::default());
        self.begin(async move {
            let mut worker = Worker::start(false).await?;
            let Reply::Example(file) = worker.ask(&Request::Example(demo), |_, _| ()).await? else {
                return Err(unexpected_reply());
            };
            let train = log_of(vec![file])?;
            self.source.set(Source { train, eval: Log::default(), demo: Some(demo) });
            self.read(worker).await
        });
    }

    /// Reads the logs afresh, as the settings now say.
    pub fn check(self) {
        match self.source.with_untracked(|source| (source.train.names.is_empty(), source.is_on_server())) {
            (true, _) => self.stop(Status::Empty),
            (_, true) => {
                self.stop(self.job().map_or_else(|error| Status::Failed(error.into()), |_| Status::Unread))
            }
            _ => self.begin(async move { self.read(Worker::start(false).await?).await }),
        }
    }

    pub fn stop(self, status: Status) {
        self.reading.with_value(|reading| reading.iter().for_each(AbortHandle::abort));
        self.idle.set_value(None);
        self.progress.set(None);
        self.status.set(status);
    }

    fn begin(self, work: impl Future<Output = std::result::Result<Check, Failure>> + 'static) {
        self.stop(Status::Reading);
        let work = async move {
            self.status.set(work.await.map_or_else(Status::Failed, |check| Status::Checked(check.into())))
        };
        self.reading.set_value(Some(spawn(work)));
    }

    fn job(self) -> Result<Job> {
        let mut job = untrack(|| self.form.job_text(DATA))?.job()?;
        self.source.with_untracked(|source| source.name_in(&mut job));
        Ok(job)
    }

    async fn read(self, mut worker: Worker) -> std::result::Result<Check, Failure> {
        let request = Request::Check(self.source.get_untracked().inputs(&self.job()?)?);
        let reply = worker.ask(&request, |progress, _| self.progress.set(Some(progress))).await;
        worker.columns.take().into_iter().for_each(|columns| self.columns.set(Some(columns)));
        let Reply::Checked(check) = reply? else { return Err(unexpected_reply()) };
        self.idle.set_value(Some(worker));
        Ok(check)
    }
}
