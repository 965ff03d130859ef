//! Takes files that are dropped or chosen: a log, new rows, a policy or a run folder.

use leptos::prelude::*;
use offbeat_core::pipeline::Role;
use offbeat_core::report::html::is_inert;
use offbeat_core::report::sections;
use offbeat_core::session::{
    CHECKPOINT, JOB_FILE, METRICS_FILE, OUTCOME_FILE, POLICIES, POLICY_FILE, REPORT_FILE, STUDY_FILE,
};
use offbeat_core::{Error, Place, Result};
use offbeat_policy::TrainedPolicy;
use offbeat_policy::text::size;
use offbeat_web::protocol::{LogFile, RunFiles};
use serde_json::{Map, Value};

use super::{App, Step};
use crate::browser::files::contents;
use crate::browser::memory;
use crate::browser::store::Content;

fn refuse(file: &LogFile, message: impl ToString) -> Error {
    Error::Data(Place::in_file(&file.name), message.to_string())
}

async fn read(file: &LogFile) -> Result<Vec<u8>> {
    let most = memory() / 8.0;
    if file.blob.size() > most {
        return Err(refuse(
            file,
            format!("is over {}, too large to open here. Give a run's {POLICY_FILE}.", size(most)),
        ));
    }
    contents(file).await
}

async fn read_policy(file: &LogFile) -> Result<Vec<u8>> {
    let bytes = read(file).await?;
    TrainedPolicy::from_bytes(&bytes).map(|_| bytes).map_err(|error| refuse(file, error))
}

/// The files of one run, given as their folder or by themselves.
struct RunFolder<'a> {
    files: &'a [LogFile],
    /// Empty, or the folder's name and `/`.
    prefix: &'a str,
    /// It may be absent from one that has not finished.
    policy: Option<&'a LogFile>,
}

impl<'a> RunFolder<'a> {
    fn of(files: &'a [LogFile]) -> Option<Self> {
        let job = files
            .iter()
            .find(|file| file.name.split_once('/').map_or(&*file.name, |(_, rest)| rest) == JOB_FILE)?;
        let prefix = job.name.strip_suffix(JOB_FILE)?;
        let is_policy = |name: &str| {
            name == POLICY_FILE || (name.starts_with(POLICIES) && name.ends_with(".safetensors"))
        };
        let policies = files.iter().filter(|file| file.name.strip_prefix(prefix).is_some_and(is_policy));
        let is_state = |name: &str| {
            name == STUDY_FILE || name.split_once('/').is_some_and(|(inner, _)| inner == CHECKPOINT)
        };
        let is_begun = files.iter().any(|file| file.name.strip_prefix(prefix).is_some_and(is_state));
        Some(Self { files, prefix, policy: policies.min_by_key(|file| &file.name) })
            .filter(|own| own.policy.is_some() || is_begun)
    }

    /// It is empty if the file is not there.
    async fn text(&self, name: &str) -> Result<String> {
        match self.files.iter().find(|file| file.name.strip_prefix(self.prefix) == Some(name)) {
            Some(file) => Ok(String::from_utf8_lossy(&read(file).await?).into()),
            None => Ok(String::new()),
        }
    }

    /// Its name, and what to store. One that has not finished is only its policy.
    async fn read(&self) -> Result<(String, Content)> {
        let name = self.prefix.strip_suffix('/').unwrap_or(POLICY_FILE).to_owned();
        let message =
            "this run has no policy. If it was cut off, the command `offbeat resume` goes on with it.";
        let file = self.policy.ok_or_else(|| Error::Data(Place::in_file(&name), message.into()))?;
        let (policy, report) = (read_policy(file).await?, self.text(REPORT_FILE).await?);
        if sections(&report).next().is_none() {
            return Ok((name, Content::Policy(policy)));
        } else if !sections(&report).all(is_inert) {
            let message = format!(
                "is not as Offbeat wrote it, so the run is not opened. Open its {POLICY_FILE} alone."
            );
            return Err(Error::Data(Place::in_file(format!("{}{REPORT_FILE}", self.prefix)), message));
        }
        let mut outcome: Map<_, _> =
            serde_json::from_str(&self.text(OUTCOME_FILE).await?).unwrap_or_default();
        outcome.insert("run".into(), name.clone().into());
        let (job, metrics) = (self.text(JOB_FILE).await?, self.text(METRICS_FILE).await?);
        Ok((
            name,
            Content::Finished(RunFiles {
                job,
                policy,
                metrics,
                report,
                outcome: Value::from(outcome).to_string(),
            }),
        ))
    }
}

impl App {
    /// Takes files as what they are. A table is new rows where those are asked for, and else a log.
    pub async fn open(self, files: Result<Vec<LogFile>>) {
        let wants_rows = self.step.get_untracked() == Step::Use && untrack(|| self.runs.current()).is_some();
        if let Some(folder) = files.as_deref().ok().and_then(RunFolder::of) {
            return self.show(folder.read().await).await;
        }
        match files {
            Ok(mut files) if files.len() == 1 && files[0].name.ends_with(".safetensors") => {
                self.open_policy(files.remove(0)).await
            }
            Ok(files) if wants_rows => self.rows.set(Some(files)),
            Err(error) if wants_rows => self.runs.notice.set(Some(error.to_string())),
            files => {
                self.data.choose(Role::Train, files);
                self.go(Step::Data);
            }
        }
    }

    pub async fn open_policy(self, file: LogFile) {
        self.show(read_policy(&file).await.map(|bytes| (file.name, Content::Policy(bytes)))).await;
    }

    async fn show(self, opened: Result<(String, Content)>) {
        self.runs.notice.set(opened.as_ref().err().map(Error::to_string));
        if let Ok((name, content)) = opened {
            let step = if matches!(content, Content::Policy(_)) { Step::Use } else { Step::Verdict };
            self.runs.selected.set(Some(self.keep(name, content).await));
            self.go(step);
        }
    }
}
