//! The chosen logs, and their data check.

use std::sync::Arc;

use futures::future::AbortHandle;
use leptos::prelude::*;
use offbeat_core::pipeline::Role;
use offbeat_core::run::{Demo, Job, Progress};
use offbeat_core::session::Check;
use offbeat_data::DataConfig;
use offbeat_data::table::Preview;
use offbeat_web::client::{Worker, unexpected_reply};
use offbeat_web::controls::DATA;
use offbeat_web::protocol::{Example, Failure, JobInputs, Log, LogFile, Reply, Request};

use super::examples;
use super::form::{Form, Values};
use crate::browser::files::log_of;
use crate::browser::server::{Checked, Facts, Server};
use crate::browser::{cores, memory, spawn};

type Result<T> = std::result::Result<T, Failure>;

/// What the page came from.
#[derive(Clone, PartialEq)]
pub enum Host {
    Static,
    /// `offbeat serve`, which has not accepted this page. Holds why.
    Unusable(String),
    Server(Server, Facts),
}

/// A log that lies on the server's machine has a name and no files.
#[derive(Clone, Default)]
pub struct Source {
    pub train: Log,
    pub eval: Log,
    pub example: Option<Example>,
}

impl Source {
    pub fn is_on_server(&self) -> bool {
        [&self.train, &self.eval].iter().any(|log| log.files.is_empty() && !log.names.is_empty())
    }

    pub fn name_in(&self, job: &mut Job) {
        (job.data.train, job.data.eval) = (self.train.names.clone(), self.eval.names.clone());
    }

    /// An example's simulator fits a policy only if the log is read as it was written.
    pub fn demo_for(&self, job: &Job) -> Option<Demo> {
        let mut reading = job.data.clone();
        (reading.train, reading.eval) = Default::default();
        match self.example {
            Some(Example::Simulated(demo)) if reading == DataConfig::default() => Some(demo),
            _ => None,
        }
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

/// What the last reading found. It stays while the logs are read again.
#[derive(Clone, Default, PartialEq)]
pub enum Status {
    #[default]
    Empty,
    /// The user stopped the reading, or only one of two logs is on the server.
    Unread,
    Checked(Arc<Check>),
    Failed(Failure),
}

impl Status {
    /// Why the logs cannot be learned from, if so.
    pub fn failure(&self) -> Option<Failure> {
        match self {
            Self::Checked(check) => check.refusal.clone(),
            Self::Failed(failure) => Some(failure.clone()),
            _ => None,
        }
    }
}

#[derive(Clone, Copy)]
pub struct Data {
    pub(super) form: Form,
    host: RwSignal<Host>,
    pub source: RwSignal<Source, LocalStorage>,
    /// The last log that had settings of its own, if another has taken its place.
    pub earlier: RwSignal<Option<(Source, Values)>, LocalStorage>,
    pub status: RwSignal<Status>,
    /// Those of a table. They stay while it is read again.
    pub columns: RwSignal<Option<Preview>>,
    pub progress: RwSignal<Option<Progress>>,
    /// Why the last choice of a separate log was not taken.
    pub eval_refusal: RwSignal<Option<String>>,
    pub reading: RwSignal<Option<AbortHandle>>,
    /// A CPU worker with nothing to do, which may still hold the logs.
    pub(super) idle: StoredValue<Option<Worker>, LocalStorage>,
    /// The ids of logs that the server has, each with its folder there.
    pub(super) uploaded: StoredValue<Vec<(String, String)>>,
}

impl Data {
    pub fn new(form: Form, host: RwSignal<Host>) -> Self {
        Self {
            form,
            host,
            source: RwSignal::new_local(Source::default()),
            earlier: RwSignal::new_local(None),
            status: RwSignal::default(),
            columns: RwSignal::default(),
            progress: RwSignal::default(),
            eval_refusal: RwSignal::default(),
            reading: RwSignal::default(),
            idle: StoredValue::new_local(None),
            uploaded: StoredValue::default(),
        }
    }

    pub fn is_reading(self) -> bool {
        self.reading.with(Option::is_some)
    }

    pub fn choose(self, role: Role, files: offbeat_core::Result<Vec<LogFile>>) {
        match files.and_then(log_of) {
            Ok(log) => self.set(role, log),
            Err(error) if role == Role::Eval => self.eval_refusal.set(Some(error.to_string())),
            Err(error) => {
                self.replace(Source::default(), Values::new());
                self.stop(Status::Failed(error.into()));
            }
        }
    }

    /// An empty path removes the log.
    pub fn name_on_server(self, role: Role, path: &str) {
        let names = Some(path.trim().to_owned()).into_iter().filter(|path| !path.is_empty()).collect();
        self.set(role, Log { id: path.into(), names, ..Log::default() });
    }

    /// No log gets another's settings unasked, whatever its name.
    fn replace(self, source: Source, values: Values) {
        let before = (self.source.get_untracked(), self.form.values.get_untracked());
        let is_own = before.1 != before.0.example.map(examples::settings).unwrap_or_default();
        if is_own || !before.0.eval.names.is_empty() {
            self.earlier.set(Some(before));
        }
        self.source.set(source);
        self.form.values.set(values);
        self.form.set_amounts(Vec::new());
        self.columns.set(None);
        self.eval_refusal.set(None);
        self.stop(Status::Empty);
    }

    pub fn set(self, role: Role, log: Log) {
        match role {
            Role::Train => self.replace(Source { train: log, ..Source::default() }, Values::new()),
            Role::Eval => self.source.write().eval = log,
        }
        self.eval_refusal.set(None);
        self.check();
    }

    /// Takes the earlier log's settings back, and `with_log` that log too.
    pub fn restore(self, with_log: bool) {
        let Some((source, values)) = self.earlier.try_update(Option::take).flatten() else { return };
        let own = Source { eval: source.eval.clone(), ..self.source.get_untracked() };
        self.replace(if with_log { source } else { own }, values);
        self.check();
    }

    pub fn load_example(self, example: Example) {
        self.replace(Source::default(), Values::new());
        self.begin(async move {
            let mut worker = Worker::start(false).await?;
            let Reply::Example(file) = worker.ask(&Request::Example(example), |_, _| ()).await? else {
                return Err(unexpected_reply());
            };
            self.source.set(Source {
                train: log_of(vec![file])?,
                eval: Log::default(),
                example: Some(example),
            });
            self.form.values.set(examples::settings(example));
            self.idle.set_value(Some(worker));
            self.read().await
        });
    }

    /// Reads the logs afresh, as the settings now say.
    pub fn check(self) {
        let Source { train, eval, .. } = self.source.get_untracked();
        if train.names.is_empty() {
            self.stop(Status::Empty);
        } else if !eval.names.is_empty() && train.files.is_empty() != eval.files.is_empty() {
            self.stop(self.job().map_or_else(Status::Failed, |_| Status::Unread));
        } else {
            self.begin(self.read());
        }
    }

    fn abort(self) {
        self.reading.try_update(Option::take).flatten().iter().for_each(AbortHandle::abort);
        self.idle.set_value(None);
        self.progress.set(None);
    }

    pub fn stop(self, status: Status) {
        self.abort();
        self.status.set(status);
    }

    fn begin(self, work: impl Future<Output = Result<Check>> + 'static) {
        self.abort();
        self.reading.set(Some(spawn(async move {
            self.status.set(work.await.map_or_else(Status::Failed, |check| Status::Checked(check.into())));
            self.reading.set(None);
        })));
    }

    fn job(self) -> Result<Job> {
        let mut job = untrack(|| self.form.job_text(DATA))?.job()?;
        self.source.with_untracked(|source| source.name_in(&mut job));
        Ok(job)
    }

    /// Checks the logs for a job, where they are. Gives a table's columns too, whatever is found.
    pub(super) async fn ask(self, job: &Job, columns: &mut Option<Preview>) -> Result<Check> {
        let source = self.source.get_untracked();
        if let (true, Host::Server(server, _)) = (source.is_on_server(), self.host.get_untracked()) {
            let Checked { columns: found, check, failure } = server.check(&job.to_toml()?).await?;
            *columns = found;
            return check.ok_or_else(|| failure.unwrap_or_else(unexpected_reply));
        }
        let mut worker = match self.idle.try_update_value(Option::take).flatten() {
            Some(worker) => worker,
            None => Worker::start(false).await?,
        };
        let request = Request::Check(source.inputs(job)?);
        let reply = worker.ask(&request, |progress, _| self.progress.set(Some(progress))).await;
        *columns = worker.columns.take();
        let Reply::Checked(check) = reply? else { return Err(unexpected_reply()) };
        self.idle.set_value(Some(worker));
        Ok(check)
    }

    async fn read(self) -> Result<Check> {
        let mut job = self.job()?;
        // Limits that were typed for an amount apply once the log has shown that it is one.
        let is_known = !untrack(|| self.form.amounts()).is_empty();
        if !is_known {
            job.data.normalized_actions.take_if(|is_set| *is_set);
        }
        let check = self.read_as(&job).await?;
        let whole = self.job()?;
        if whole == job { Ok(check) } else { self.read_as(&whole).await }
    }

    async fn read_as(self, job: &Job) -> Result<Check> {
        let mut columns = None;
        let check = self.ask(job, &mut columns).await;
        columns.into_iter().for_each(|columns| self.columns.set(Some(columns)));
        check.inspect(|check| self.form.set_amounts(check.amounts.clone()))
    }
}
