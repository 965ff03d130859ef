//! The client of `offbeat serve`. It speaks only to the host that the page came from.

use futures::StreamExt;
use futures::channel::mpsc;
use js_sys::{Uint8Array, encode_uri_component};
use leptos::prelude::{document, window};
use offbeat_core::run::{Cause, Failure, JobStatus};
use offbeat_core::session::Check;
use offbeat_data::table::Preview;
use offbeat_web::protocol::LogFile;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use wasm_bindgen::prelude::*;
use web_sys::{Blob, ProgressEvent, XmlHttpRequest, XmlHttpRequestResponseType};

use super::files::blob_of;

const TOKEN_KEY: &str = "offbeat-token";

#[derive(Clone, PartialEq)]
pub struct ServerError {
    /// The HTTP status, or 0 when there was no answer.
    pub status: u16,
    pub message: String,
}

impl ServerError {
    pub fn no_response() -> Self {
        Self { status: 0, message: "`offbeat serve` does not answer. Check that it is still running.".into() }
    }
}

impl From<ServerError> for Failure {
    fn from(ServerError { status, message }: ServerError) -> Self {
        Self { cause: if status == 400 { Cause::BadInput } else { Cause::Other }, key: None, message }
    }
}

type Result<T> = std::result::Result<T, ServerError>;

#[derive(Clone, PartialEq, Deserialize)]
pub struct Limits {
    pub file_bytes: f64,
}

#[derive(Clone, PartialEq, Deserialize)]
pub struct Facts {
    pub folder: String,
    pub limits: Limits,
    pub devices: Vec<Device>,
}

#[derive(Clone, PartialEq, Deserialize)]
pub struct Device {
    pub device: offbeat_core::run::DeviceChoice,
    pub name: String,
}

#[derive(Clone, PartialEq)]
pub struct Server {
    /// For a browser that gives no storage.
    token: String,
}

/// What the server finds in a job's logs.
#[derive(Deserialize)]
pub struct Checked {
    pub columns: Option<Preview>,
    pub check: Option<Check>,
    pub failure: Option<Failure>,
}

#[derive(Deserialize)]
struct Jobs {
    jobs: Vec<JobStatus>,
}

/// Stops its request when it is dropped.
struct Pending(XmlHttpRequest);

impl Drop for Pending {
    fn drop(&mut self) {
        self.0.set_onloadend(None);
        self.0.upload().iter().for_each(|upload| upload.set_onprogress(None));
        let _ = self.0.abort();
    }
}

impl Server {
    /// `None` on a static host. A token that is `given` is remembered for the next tab.
    pub fn of_this_page(given: Option<&str>) -> Option<Self> {
        document().document_element()?.get_attribute("data-host").filter(|host| host == "offbeat")?;
        let storage = window().local_storage().ok().flatten();
        if let Some((storage, token)) = storage.as_ref().zip(given) {
            let _ = storage.set_item(TOKEN_KEY, token);
        }
        Some(Self { token: given.unwrap_or_default().into() })
    }

    /// The latest that any tab was given, since each start of the server has a new one.
    fn token(&self) -> String {
        let stored =
            window().local_storage().ok().flatten().and_then(|storage| storage.get_item(TOKEN_KEY).ok()?);
        stored.as_ref().unwrap_or(&self.token).chars().filter(char::is_ascii_alphanumeric).collect()
    }

    /// Unlike `fetch`, XMLHttpRequest tells in every browser how much of a body has been `sent`.
    async fn request(
        &self,
        method: &str,
        path: &str,
        body: Option<&Blob>,
        sent: impl Fn(f64),
    ) -> Result<Vec<u8>> {
        let (sender, mut events) = mpsc::unbounded();
        let listener = Closure::<dyn Fn(ProgressEvent)>::new(move |event| drop(sender.unbounded_send(event)));
        let start = || {
            let pending = Pending(XmlHttpRequest::new()?);
            let request = &pending.0;
            request.open(method, &format!("/api{path}"))?;
            request.set_request_header("Authorization", &format!("Bearer {}", self.token()))?;
            request.set_response_type(XmlHttpRequestResponseType::Arraybuffer);
            request.set_onloadend(Some(listener.as_ref().unchecked_ref()));
            request.upload()?.set_onprogress(Some(listener.as_ref().unchecked_ref()));
            request.send_with_opt_blob(body)?;
            Ok::<_, JsValue>(pending)
        };
        let no_response = ServerError::no_response;
        let pending = start().map_err(|_| no_response())?;
        while let Some(event) =
            events.next().await.filter(|event: &ProgressEvent| event.type_() == "progress")
        {
            sent(event.loaded());
        }
        let status = pending.0.status().ok().filter(|status| *status > 0).ok_or_else(no_response)?;
        let bytes = Uint8Array::new(&pending.0.response().map_err(|_| no_response())?).to_vec();
        if status < 300 {
            return Ok(bytes);
        }
        let refusal: serde_json::Value = serde_json::from_slice(&bytes).unwrap_or_default();
        let message = refusal["error"]
            .as_str()
            .map_or(format!("The server answered with status {status}."), String::from);
        Err(ServerError { status, message })
    }

    async fn json<T: DeserializeOwned>(&self, method: &str, path: &str, body: Option<&Blob>) -> Result<T> {
        serde_json::from_slice(&self.request(method, path, body, |_| ()).await?).map_err(|cause| {
            ServerError {
                status: 500,
                message: format!("The server's answer is not understood ({cause}). Reload the page."),
            }
        })
    }

    pub async fn facts(&self) -> Result<Facts> {
        self.json("GET", "", None).await
    }

    /// Streams a file into the folder `batch` of the server's uploads.
    pub async fn upload(&self, batch: &str, file: &LogFile, sent: impl Fn(f64)) -> Result<()> {
        let name: Vec<String> = file.name.split('/').map(|part| encode_uri_component(part).into()).collect();
        self.request("PUT", &format!("/uploads/{batch}/{}", name.join("/")), Some(&file.blob), sent)
            .await
            .map(drop)
    }

    pub async fn submit(&self, job: &str) -> Result<JobStatus> {
        self.json("POST", "/jobs?wording=page", Some(&blob_of(job.as_bytes()))).await
    }

    pub async fn check(&self, job: &str) -> Result<Checked> {
        self.json("POST", "/check?wording=page", Some(&blob_of(job.as_bytes()))).await
    }

    pub async fn jobs(&self) -> Result<Vec<JobStatus>> {
        self.json("GET", "/jobs", None).await.map(|Jobs { jobs }| jobs)
    }

    /// `verb` is `resume` or `end-trials`.
    pub async fn tell(&self, job: &str, verb: &str) -> Result<JobStatus> {
        self.json("POST", &format!("/jobs/{job}/{verb}"), None).await
    }

    pub async fn status(&self, job: &str, after: u64) -> Result<JobStatus> {
        self.json("GET", &format!("/jobs/{job}?after={after}"), None).await
    }

    pub async fn cancel(&self, job: &str) -> Result<JobStatus> {
        self.json("DELETE", &format!("/jobs/{job}"), None).await
    }

    pub async fn file(&self, job: &str, name: &str) -> Result<Vec<u8>> {
        self.request("GET", &format!("/jobs/{job}/files/{name}"), None, |_| ()).await
    }
}
