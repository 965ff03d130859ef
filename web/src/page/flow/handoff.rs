//! Hands a job to `offbeat serve`, follows it, and brings the result back.

use std::time::Duration;

use futures::channel::oneshot;
use leptos::prelude::*;
use offbeat_core::run::{Job, JobState, JobStatus, Progress, UPLOAD_FOLDER};
use offbeat_core::session::{JOB_FILE, METRICS_FILE, POLICY_FILE, REPORT_FILE};
use offbeat_policy::text::size;
use offbeat_web::protocol::{Failure, Log, RunFiles, no_winner};
use wasm_bindgen_futures::spawn_local;

use super::data::{Host, title};
use super::live::{Activity, Live};
use super::{App, Step};
use crate::browser::files::require_readable;
use crate::browser::server::{Facts, Server, ServerError};
use crate::browser::store::{Content, Record};
use crate::browser::{sleep, unique_name};

const PLACE: &str = "the native program";
const POLL: Duration = Duration::from_millis(200);
const RETRY: Duration = Duration::from_secs(2);

impl App {
    pub fn hand_off(self, server: Server, facts: Facts, mut job: Job) {
        let source = self.data.source.get_untracked();
        self.begin(&job.clone(), false, move |live| async move {
            live.state.write().place = PLACE;
            let id = loop {
                let was_sent =
                    self.data.uploaded.with_value(|all| all.iter().any(|(id, _)| *id == source.train.id));
                job.data.train = self.send(&source.train, &server, &facts, &live).await?;
                job.data.eval = self.send(&source.eval, &server, &facts, &live).await?;
                match submit(server.clone(), job.to_toml()?).await {
                    // Earlier uploads may have been removed from the server.
                    Err(ServerError { status: 400, .. }) if was_sent => {
                        self.data.uploaded.set_value(Vec::new())
                    }
                    answer => break answer?,
                }
            };
            live.state.write().handed = Some(id.clone());
            self.runs
                .save(&live.record_with(Content::Handed { job: id.clone(), steps: job.steps as f64 }))
                .await;
            collect(&server, &id, &live).await
        });
    }

    /// Uploads a log unless the server has it, and gives its paths there.
    async fn send(
        self,
        log: &Log,
        server: &Server,
        facts: &Facts,
        live: &Live,
    ) -> Result<Vec<String>, Failure> {
        if log.files.is_empty() {
            return Ok(log.names.clone());
        }
        if let Some(file) = log.files.iter().find(|file| file.blob.size() > facts.limits.file_bytes) {
            let (name, limit) = (&file.name, size(facts.limits.file_bytes));
            return Err(Failure::other(format!(
                "{name}: an upload may be at most {limit}. Name its path on the server instead."
            )));
        }
        let known = self.data.uploaded.with_value(|all| all.iter().find(|(id, _)| *id == log.id).cloned());
        let batch = known.clone().map_or_else(unique_name, |(_, batch)| batch);
        if known.is_none() {
            let (mut before, total) = (0.0, log.bytes() as u64);
            for file in &log.files {
                let sent = |bytes| {
                    live.advance(
                        Activity::Sending(Progress::reading((before + bytes) as u64, total)),
                        Vec::new(),
                    )
                };
                require_readable(file).await?;
                server.upload(&batch, file, sent).await?;
                before += file.blob.size();
            }
            self.data.uploaded.update_value(|all| all.push((log.id.clone(), batch.clone())));
        }
        Ok(log.names.iter().map(|name| format!("{UPLOAD_FOLDER}/{batch}/{name}")).collect())
    }

    fn take_up(self, server: Server, record: Record) {
        let Content::Handed { job, steps } = record.content.clone() else { return };
        self.follow(record, steps as u64, false, |live| async move {
            live.state.update(|state| (state.place, state.handed) = (PLACE, Some(job.clone())));
            collect(&server, &job, &live).await
        });
    }

    /// Takes up the jobs that an earlier tab handed over.
    pub(super) async fn follow_handed_jobs(self, server: &Server) {
        let handed = self.runs.handed.try_update_value(std::mem::take).unwrap_or_default();
        if !handed.is_empty() && self.step.get_untracked() == Step::Data {
            self.go(Step::Train);
        }
        let mut others = Vec::new();
        for record in handed {
            if let Content::Handed { job, .. } = &record.content {
                others.push(job.clone());
            }
            self.take_up(server.clone(), record);
        }
        let mut jobs = server.jobs().await.unwrap_or_default();
        others.extend(self.runs.all.get_untracked().iter().filter_map(|run| run.record.job.clone()));
        others.extend(self.live.get_untracked().iter().filter_map(|live| live.state.get_untracked().handed));
        jobs.retain(|job| {
            !matches!(job.state, JobState::Failed | JobState::Cancelled) && !others.contains(&job.id)
        });
        self.server_jobs.set(jobs);
    }

    /// Makes one of [`App::server_jobs`] a run of this browser.
    pub fn adopt(self, job: JobStatus) {
        let Host::Server(server, _) = self.host.get_untracked() else { return };
        self.server_jobs.write().retain(|other| other.id != job.id);
        spawn_local(async move {
            let record = self
                .new_record(job_title(&job), Content::Handed { job: job.id, steps: job.steps as f64 })
                .await;
            self.runs.save(&record).await;
            self.go(Step::Train);
            self.take_up(server, record);
        });
    }

    /// The job's next status shows what came of it.
    pub fn tell_server(self, live: &Live, verb: &'static str) {
        if let (Host::Server(server, _), Some(job)) =
            (self.host.get_untracked(), live.state.get_untracked().handed)
        {
            spawn_local(async move {
                self.runs.notice.set(server.tell(&job, verb).await.err().map(|error| error.message));
            });
        }
    }

    /// Cancels the server's `job`, and forgets the record `id`.
    pub(super) fn withdraw(self, id: String, job: String) {
        spawn_local(async move {
            // A server that does not know the job is not running it, but a silent one may be.
            if let Host::Server(server, _) = self.host.get_untracked()
                && let Err(ServerError { status: 0 | 401, .. }) = server.cancel(&job).await
            {
                let text = "The server did not answer, so it may still be running the job. Reload the page once it is back, and cancel again.";
                return self.runs.notice.set(Some(text.into()));
            }
            self.runs.forget_handed(id).await;
        });
    }
}

pub fn job_title(job: &JobStatus) -> String {
    let names = job.logs.iter().filter_map(|path| path.trim_end_matches('/').rsplit('/').next());
    title(&Log { names: names.map(str::to_owned).collect(), ..Log::default() })
}

/// Gives the job's id. A job whose sender is cancelled on the way is withdrawn once it has one.
async fn submit(server: Server, job: String) -> Result<String, ServerError> {
    let (sender, receiver) = oneshot::channel();
    spawn_local(async move {
        if let Err(Ok(id)) = sender.send(server.submit(&job).await.map(|status| status.id)) {
            let _ = server.cancel(&id).await;
        }
    });
    receiver.await.unwrap_or_else(|_| Err(ServerError::no_response()))
}

async fn collect(server: &Server, job: &str, live: &Live) -> Result<RunFiles, Failure> {
    let result = loop {
        let after = live.metrics.with_untracked(|lines| lines.last().map_or(0, |line| line.step));
        let JobStatus { state, ahead, progress, metrics, trials, warnings, error, result, .. } =
            match server.status(job, after).await {
                Err(ServerError { status: 0 | 401, message }) => {
                    live.advance(Activity::Unreachable(message), Vec::new());
                    sleep(RETRY).await;
                    continue;
                }
                status => status?,
            };
        live.state.write().notes = warnings;
        if live.trials.with_untracked(|known| *known != trials) {
            live.trials.set(trials);
        }
        match state {
            JobState::Queued => live.advance(Activity::Waiting(ahead), metrics),
            JobState::Running => {
                live.advance(progress.map_or(Activity::Starting, Activity::Working), metrics)
            }
            JobState::Interrupted => live.advance(Activity::Interrupted, metrics),
            JobState::Done => break result.unwrap_or_default(),
            JobState::Failed => return Err(Failure::other(error.unwrap_or_default())),
            JobState::Cancelled => return Err(Failure::other("The job was cancelled.")),
        }
        sleep(POLL).await;
    };
    if result.get("best").is_some_and(|best| best.is_null()) {
        let reasons: Vec<_> = serde_json::from_value(result["reasons"].clone()).unwrap_or_default();
        return Err(Failure::other(no_winner(&reasons)));
    }
    let text =
        async |name| server.file(job, name).await.map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
    let files = RunFiles {
        job: text(JOB_FILE).await?,
        policy: server.file(job, POLICY_FILE).await?,
        metrics: text(METRICS_FILE).await?,
        report: text(REPORT_FILE).await?,
        outcome: result.to_string(),
    };
    // The report has the data check.
    live.state.write().notes.clear();
    Ok(files)
}
