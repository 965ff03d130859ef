//! The local server: the embedded page, and a job API for it. `docs/server.md` describes the routes.

#[expect(dead_code, reason = "the server only words settings, and draws no field")]
#[path = "../../../../web/src/controls.rs"]
mod controls;
mod guard;
mod jobs;
mod page;
mod queue;
mod stored;
mod uploads;
mod worker;

use std::net::{Ipv4Addr, TcpListener};
use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::sync::Arc;

use std::sync::atomic::AtomicBool;

use crate::command::interrupt;
use crate::files::{MAX_JOB_BYTES, unreadable};
use axum::extract::State;
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post, put};
use axum::{Json, Router, middleware};
use offbeat_core::{Error, Result};
use offbeat_learn::nn::Api;
pub use page::is_embedded as has_page;
use queue::Queue;
use serde_json::{Value, json};
use worker::failed;
pub use worker::work;

/// What all requests share.
struct Shared {
    port: u16,
    token: String,
    /// The working folder, without links. Nothing outside it is read.
    folder: PathBuf,
    threads: Option<NonZeroUsize>,
    queue: Queue,
}

type Context = State<Arc<Shared>>;

/// A request that is not carried out, answered as `{"error": message}`.
struct Refusal(StatusCode, String);

type Answer<T> = std::result::Result<T, Refusal>;

impl From<Error> for Refusal {
    fn from(error: Error) -> Self {
        let status =
            if error.is_bad_input() { StatusCode::BAD_REQUEST } else { StatusCode::INTERNAL_SERVER_ERROR };
        Self(status, error.to_string())
    }
}

impl IntoResponse for Refusal {
    fn into_response(self) -> Response {
        (self.0, Json(json!({ "error": self.1 }))).into_response()
    }
}

/// Does work that waits for the disk, without holding up other requests.
async fn blocking<T: Send + 'static>(work: impl FnOnce() -> Result<T> + Send + 'static) -> Answer<T> {
    Ok(tokio::task::spawn_blocking(work).await.map_err(|cause| failed(&cause))??)
}

/// 128 random bits as text.
fn secret() -> Result<String> {
    let mut bytes = [0; 16];
    getrandom::fill(&mut bytes).map_err(|cause| failed(&cause))?;
    Ok(format!("{:032x}", u128::from_le_bytes(bytes)))
}

pub struct Server {
    listener: TcpListener,
    shared: Arc<Shared>,
}

impl Server {
    /// Listens on the loopback address only. Port 0 takes any free one.
    pub fn bind(port: u16, threads: Option<NonZeroUsize>) -> Result<Self> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port)).map_err(|cause| {
            let remedy = "Stop the program that has it, or give another --port.";
            Error::Setting("port".into(), format!("port {port} cannot be used ({cause}). {remedy}"))
        })?;
        let port = listener.local_addr().map_err(|cause| failed(&cause))?.port();
        let folder = std::fs::canonicalize(".").map_err(|cause| unreadable(".".as_ref(), &cause))?;
        let queue = Queue::start(folder.clone(), threads)?;
        Ok(Self { listener, shared: Arc::new(Shared { port, token: secret()?, folder, threads, queue }) })
    }

    /// What [`describe`] tells the page, with the address and the token.
    pub fn facts(&self) -> Value {
        let Shared { port, token, .. } = &*self.shared;
        let mut facts = facts(&self.shared);
        // A fragment is never sent to a server, so the token stays out of logs and referrers.
        facts["url"] = format!("http://127.0.0.1:{port}/#token={token}").into();
        facts["token"] = token.as_str().into();
        facts
    }

    /// Serves until the process is stopped.
    pub fn run(self) -> Result<()> {
        let (shared, stop) = (Arc::clone(&self.shared), Arc::new(AtomicBool::new(false)));
        interrupt::listen(Arc::clone(&stop));
        let watch = move || {
            interrupt::wait_for(&stop);
            shared.queue.stop()
        };
        std::thread::Builder::new().spawn(watch).map_err(|cause| failed(&cause))?;
        let routes = Router::new()
            .route("/api", get(describe))
            .route("/api/uploads/{batch}/{*name}", put(uploads::store))
            .route("/api/jobs", get(jobs::list).post(jobs::submit))
            .route("/api/jobs/{id}", get(jobs::status).delete(jobs::cancel))
            .route("/api/check", post(jobs::check))
            .route("/api/jobs/{id}/resume", post(jobs::resume))
            .route("/api/jobs/{id}/end-trials", post(jobs::end_trials))
            .route("/api/jobs/{id}/files/{name}", get(jobs::file))
            .fallback(get(page::file))
            .layer(middleware::from_fn_with_state(Arc::clone(&self.shared), guard::check))
            .with_state(self.shared);
        let serve = || {
            self.listener.set_nonblocking(true)?;
            let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
            runtime.block_on(async {
                axum::serve(tokio::net::TcpListener::from_std(self.listener)?, routes).await
            })
        };
        serve().map_err(|cause| failed(&cause))
    }
}

/// Those that a job can name here.
fn devices() -> Vec<Value> {
    let gpus = Api::ALL.into_iter().filter_map(|api| Some((api.name(), api.open().ok()?.name.as_str())));
    [("cpu", "CPU")]
        .into_iter()
        .chain(gpus)
        .map(|(device, name)| json!({ "device": device, "name": name }))
        .collect()
}

fn facts(shared: &Shared) -> Value {
    json!({
        "devices": devices(),
        "version": env!("CARGO_PKG_VERSION"),
        "folder": shared.folder.display().to_string(),
        "limits": { "file_bytes": uploads::MAX_BYTES, "job_bytes": MAX_JOB_BYTES, "waiting_jobs": queue::MAX_WAITING },
    })
}

async fn describe(State(shared): Context) -> Json<Value> {
    Json(facts(&shared))
}
