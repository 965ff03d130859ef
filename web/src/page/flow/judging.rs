//! Has a worker give a verdict without training.

use futures::future::AbortHandle;
use leptos::prelude::*;
use offbeat_core::Error;
use offbeat_core::judging::Design;
use offbeat_web::client::{Worker, unexpected_reply};
use offbeat_web::controls::DATA;
use offbeat_web::protocol::{Failure, JobInputs, Log, Reply, Request, Subject};

use super::data::Source;
use super::form::Form;
use super::runs::Run;
use crate::browser::spawn;

type Result<T> = std::result::Result<T, Failure>;

#[derive(Clone, Default)]
pub enum State {
    #[default]
    Idle,
    /// With the share that is done, once that is known.
    Working(Option<f64>),
    /// With the report.
    Done(Result<String>),
}

#[derive(Clone, Copy, Default)]
pub struct Judging {
    pub state: RwSignal<State>,
    work: StoredValue<Option<AbortHandle>>,
}

impl Judging {
    pub fn stop(self) {
        self.work.try_update_value(Option::take).flatten().iter().for_each(AbortHandle::abort);
        self.state.try_set(State::Idle);
    }

    pub fn failure(self) -> Option<Failure> {
        if let State::Done(Err(failure)) = &*self.state.read() { Some(failure.clone()) } else { None }
    }

    pub fn start(self, request: impl FnOnce() -> Result<Request>) {
        self.stop();
        self.state.set(State::Working(None));
        let request = untrack(request);
        let ask = async move {
            let (request, mut worker) = (request?, Worker::start(false).await?);
            match worker
                .ask(&request, |progress, _| self.state.set(State::Working(Some(progress.share()))))
                .await?
            {
                Reply::Judged(report) => Ok(report),
                _ => Err(unexpected_reply()),
            }
        };
        self.work.set_value(Some(spawn(async move { self.state.set(State::Done(ask.await)) })));
    }
}

/// `form` says how the logs are read.
pub fn inputs(form: Form, before: Log, log: Log) -> Result<JobInputs> {
    let (source, mut job) = (Source { train: before, eval: log, example: None }, form.job_text(DATA)?.job()?);
    source.name_in(&mut job);
    source.inputs(&job)
}

pub fn of_run(run: &Run) -> Subject {
    Subject::Trained(run.policy_bytes().to_vec(), run.name())
}

pub fn own_policy(form: Form) -> Result<Subject> {
    match [form.lines("rule"), form.lines("proposed")] {
        [rules, columns] if rules.is_empty() == columns.is_empty() => {
            Err(Error::Setting("rule".into(), "give either a rule or a column.".into()).into())
        }
        [rules, columns] => {
            Ok(if rules.is_empty() { Subject::Columns(columns) } else { Subject::Rules(rules) })
        }
    }
}

pub fn against(form: Form) -> Option<Subject> {
    Some(form.lines("against")).filter(|rules| !rules.is_empty()).map(Subject::Rules)
}

pub fn arms(form: Form) -> Result<Design> {
    let [column, control] = ["arm", "control"].map(|key| form.lines(key).pop().unwrap_or(key.into()));
    Ok(Design::Arms { column, control, share: form.share("planned")? })
}
