//! The routes under `/api/jobs`.

use std::sync::Arc;

use crate::files::{MAX_JOB_BYTES, unreadable};
use crate::require_log;
use crate::sources::Sources;
use axum::Json;
use axum::body::{Body, to_bytes};
use axum::extract::rejection::QueryRejection;
use axum::extract::{Path, Query, State};
use axum::http::StatusCode;
use offbeat_core::Error;
use offbeat_core::run::{JobStatus, JobText};
use offbeat_core::session::{JOB_FILE, METRICS_FILE, POLICY_FILE, REPORT_FILE};
use offbeat_core::tune::Study;
use offbeat_learn::env::EnvConfig;
use offbeat_policy::text::size;
use serde::Deserialize;
use serde_json::{Value, json};

use super::queue::{Entry, MAX_WAITING};
use super::{Answer, Context, Refusal, Shared, blocking, secret};

const FILES: [&str; 4] = [JOB_FILE, POLICY_FILE, METRICS_FILE, REPORT_FILE];

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Since {
    /// Only metrics of later updates are wanted.
    #[serde(default)]
    after: u64,
}

fn find(shared: &Shared, id: &str) -> Answer<Arc<Entry>> {
    let message = "the server does not know this job; it may have been started anew. Runs that finished are in its runs/ folder.";
    shared.queue.find(id).ok_or_else(|| Refusal(StatusCode::NOT_FOUND, message.into()))
}

pub async fn submit(State(shared): Context, body: Body) -> Answer<(StatusCode, Json<JobStatus>)> {
    let bytes = to_bytes(body, MAX_JOB_BYTES as usize).await.map_err(|_| {
        let message = format!(
            "a job may be at most {}. Name a folder, and not each of its files.",
            size(MAX_JOB_BYTES as f64)
        );
        Refusal(StatusCode::PAYLOAD_TOO_LARGE, message)
    })?;
    let folder = shared.folder.clone();
    // The paths are looked up again when the job starts. This only spares a wrong one the wait.
    let job = blocking(move || {
        let text = JobText::from_file("job", &bytes)?;
        let job = text.unchecked_job().map_err(|error| text.locate(error))?;
        let is_online = match job.is_study() {
            true => Study::new(&job).map_err(|error| text.locate(error))?.space.is_online,
            false => text.job()?.algo.is_online(),
        };
        // Whoever holds the token may read logs in the folder, but may not run code.
        for (key, is_refused) in
            [("algo", is_online), ("env.id", job.env.as_ref().is_some_and(EnvConfig::is_python))]
        {
            if is_refused {
                let message =
                    "the server learns from logs, and runs no Python. Use `offbeat train` for this job.";
                return Err(Error::Setting(key.into(), message.into()));
            }
        }
        require_log(&job.data.train)?;
        Sources::find(&job.data.train, Some(&folder))?;
        Sources::find(&job.data.eval, Some(&folder))?;
        Ok(job)
    })
    .await?;
    let entry = shared.queue.add(secret()?, job).ok_or_else(|| {
        let message = format!("{MAX_WAITING} jobs are waiting already. Cancel one, or send this one later.");
        Refusal(StatusCode::TOO_MANY_REQUESTS, message)
    })?;
    Ok((StatusCode::CREATED, Json(shared.queue.status(&entry, 0))))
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
    entry.cancel();
    Ok(Json(shared.queue.status(&entry, u64::MAX)))
}

/// Always sent as plain bytes, so that no browser shows one as a page of this server.
pub async fn file(State(shared): Context, Path((id, name)): Path<(String, String)>) -> Answer<Vec<u8>> {
    let entry = find(&shared, &id)?;
    let path = entry.folder.get().filter(|_| FILES.contains(&name.as_str())).map(|folder| folder.join(&name));
    let path = path.filter(|path| path.exists()).ok_or_else(|| {
        Refusal(
            StatusCode::NOT_FOUND,
            format!("the job has no file {name:?}. Once it is done, it has {}.", FILES.join(", ")),
        )
    })?;
    blocking(move || std::fs::read(&path).map_err(|cause| unreadable(&path, &cause))).await
}
