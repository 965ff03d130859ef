//! The routes under `/api/jobs`.

use std::sync::Arc;

use axum::Json;
use axum::body::{Body, to_bytes};
use axum::extract::rejection::QueryRejection;
use axum::extract::{Path, Query, State};
use axum::http::StatusCode;
use offbeat_core::run::{Failure, Job, JobState, JobStatus, JobText};
use offbeat_core::session::{JOB_FILE, METRICS_FILE, POLICY_FILE, REPORT_FILE};
use offbeat_core::tune::Study;
use offbeat_policy::text::size;
use serde::Deserialize;
use serde_json::{Value, json};

use super::queue::{Entry, MAX_WAITING};
use super::stored::StoredJob;
use super::worker::{Event, Request, Work, Worker, refuse_code};
use super::{Answer, Context, Refusal, Shared, blocking, secret};
use crate::files::{MAX_JOB_BYTES, unreadable};
use crate::require_log;
use crate::sources::Sources;

const FILES: [&str; 4] = [JOB_FILE, POLICY_FILE, METRICS_FILE, REPORT_FILE];

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Since {
    /// Only metrics of later updates are wanted.
    #[serde(default)]
    after: u64,
}

#[derive(Deserialize)]
pub struct Wording {
    /// With `page`, messages name the page's controls.
    wording: Option<String>,
}

impl Wording {
    fn is_for_page(&self) -> bool {
        self.wording.as_deref() == Some("page")
    }
}

fn find(shared: &Shared, id: &str) -> Answer<Arc<Entry>> {
    let message = "the server does not know this job. Start it in the folder where it ran the job.";
    shared.queue.find(id).ok_or_else(|| Refusal(StatusCode::NOT_FOUND, message.into()))
}

async fn accept(shared: &Shared, body: Body) -> Answer<Job> {
    let bytes = to_bytes(body, MAX_JOB_BYTES as usize).await.map_err(|_| {
        let message = format!(
            "a job may be at most {}. Name a folder, and not each of its files.",
            size(MAX_JOB_BYTES as f64)
        );
        Refusal(StatusCode::PAYLOAD_TOO_LARGE, message)
    })?;
    let folder = shared.folder.clone();
    // The paths are looked up again when the job starts. This only spares a wrong one the wait.
    blocking(move || {
        let text = JobText::from_file("job", &bytes)?;
        let job = text.unchecked_job().map_err(|error| text.locate(error))?;
        if job.is_study() { Study::new(&job).map(drop) } else { job.validate() }
            .map_err(|error| text.locate(error))?;
        refuse_code(&job)?;
        require_log(&job.data.train)?;
        Sources::find(&job.data.train, Some(&folder))?;
        Sources::find(&job.data.eval, Some(&folder))?;
        Ok(job)
    })
    .await
}

fn enqueue(shared: &Shared, entry: &Arc<Entry>) -> Answer<Json<JobStatus>> {
    if !shared.queue.add(entry)? {
        let message = format!("{MAX_WAITING} jobs are waiting already. Cancel one, or send this one later.");
        return Err(Refusal(StatusCode::TOO_MANY_REQUESTS, message));
    }
    Ok(Json(shared.queue.status(entry, 0)))
}

pub async fn submit(
    State(shared): Context,
    wording: Query<Wording>,
    body: Body,
) -> Answer<(StatusCode, Json<JobStatus>)> {
    let job = accept(&shared, body).await?;
    let status =
        JobStatus { id: secret()?, logs: job.data.train.clone(), steps: job.steps, ..JobStatus::default() };
    let entry = Entry::new(StoredJob::new(job.to_toml()?, wording.is_for_page(), status));
    Ok((StatusCode::CREATED, enqueue(&shared, &entry)?))
}

/// It does not wait for other jobs, and ends if its request is given up.
pub async fn check(State(shared): Context, wording: Query<Wording>, body: Body) -> Answer<Json<Value>> {
    let (job, inside) = (accept(&shared, body).await?.to_toml()?, shared.folder.clone());
    let request = Request {
        job,
        work: Work::Check,
        is_for_page: wording.is_for_page(),
        inside,
        threads: shared.threads,
    };
    let (worker, _control) = Worker::start(&request)?;
    blocking(move || {
        let (mut columns, mut check) = (None, None);
        let ended = worker.follow(|event| match event {
            Event::Columns(preview) => drop(columns.get_or_insert(preview)),
            Event::Checked(found) => check = Some(found),
            _ => {}
        });
        let check = check.unwrap_or(Err(Failure::other(ended)));
        Ok(Json(json!({ "columns": columns, "check": check.as_ref().ok(), "failure": check.as_ref().err() })))
    })
    .await
}

pub async fn resume(State(shared): Context, Path(id): Path<String>) -> Answer<Json<JobStatus>> {
    let entry = find(&shared, &id)?;
    match entry.state() {
        JobState::Interrupted | JobState::Cancelled | JobState::Failed => enqueue(&shared, &entry),
        _ => Ok(Json(shared.queue.status(&entry, u64::MAX))),
    }
}

pub async fn end_trials(State(shared): Context, Path(id): Path<String>) -> Answer<Json<JobStatus>> {
    let entry = find(&shared, &id)?;
    if !entry.end_trials() {
        return Err(Refusal(StatusCode::CONFLICT, "this job is no study whose trials are running.".into()));
    }
    Ok(Json(shared.queue.status(&entry, u64::MAX)))
}

pub async fn list(State(shared): Context) -> Json<Value> {
    let statuses: Vec<_> =
        shared.queue.all().iter().map(|entry| shared.queue.status(entry, u64::MAX)).collect();
    Json(json!({ "jobs": statuses }))
}

pub async fn status(
    State(shared): Context,
    Path(id): Path<String>,
    since: Result<Query<Since>, QueryRejection>,
) -> Answer<Json<JobStatus>> {
    let since = since
        .map_err(|cause| Refusal(StatusCode::BAD_REQUEST, format!("{cause}. Give only ?after=UPDATE.")))?;
    Ok(Json(shared.queue.status(&find(&shared, &id)?, since.after)))
}

pub async fn cancel(State(shared): Context, Path(id): Path<String>) -> Answer<Json<JobStatus>> {
    let entry = find(&shared, &id)?;
    entry.stop(JobState::Cancelled);
    Ok(Json(shared.queue.status(&entry, u64::MAX)))
}

/// Always sent as plain bytes, so that no browser shows one as a page of this server.
pub async fn file(State(shared): Context, Path((id, name)): Path<(String, String)>) -> Answer<Vec<u8>> {
    let entry = find(&shared, &id)?;
    let path = entry.folder().filter(|_| FILES.contains(&name.as_str())).map(|folder| folder.join(&name));
    let path = path.filter(|path| path.exists()).ok_or_else(|| {
        Refusal(
            StatusCode::NOT_FOUND,
            format!("the job has no file {name:?}. Once it is done, it has {}.", FILES.join(", ")),
        )
    })?;
    blocking(move || std::fs::read(&path).map_err(|cause| unreadable(&path, &cause))).await
}
