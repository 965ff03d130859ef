//! Streams the files of a handed-over log to `runs/uploads/`.

use std::fs;

use crate::files::{AtomicFile, refuse, unwritable};
use crate::sources::require_inside;
use axum::Json;
use axum::body::{Body, HttpBody};
use axum::extract::{Path, State};
use axum::http::StatusCode;
use futures_util::StreamExt;
use offbeat_core::run::UPLOAD_FOLDER;
use offbeat_policy::text::size;
use serde_json::{Value, json};

use super::stored::is_plain;
use super::{Answer, Context, Refusal, blocking};

pub const MAX_BYTES: u64 = 100_000_000_000;

pub async fn store(
    State(shared): Context,
    Path((batch, name)): Path<(String, String)>,
    body: Body,
) -> Answer<(StatusCode, Json<Value>)> {
    if !is_plain(&batch) || !name.split('/').all(is_plain) {
        return Err(refuse(
            name.as_ref(),
            "cannot be the name of an upload. Give a relative name without `..`.",
        )
        .into());
    }
    let within_limit = |bytes: u64| {
        let remedy = "Put it under the server's folder, and name its path.";
        let refusal = || {
            format!(
                "{name}: is larger than {}, the most that one upload may be. {remedy}",
                size(MAX_BYTES as f64)
            )
        };
        if bytes <= MAX_BYTES { Ok(()) } else { Err(Refusal(StatusCode::PAYLOAD_TOO_LARGE, refusal())) }
    };
    within_limit(body.size_hint().lower())?;

    let stored = format!("{UPLOAD_FOLDER}/{batch}/{name}");
    let path = std::path::Path::new(&stored);
    require_inside(&shared.folder, path, path)?;
    path.parent().map(fs::create_dir_all).transpose().map_err(|cause| unwritable(path, &cause))?;
    let (mut file, mut chunks, mut bytes) = (AtomicFile::create(path)?, body.into_data_stream(), 0);
    while let Some(chunk) = chunks.next().await {
        let chunk = chunk.map_err(|cause| {
            refuse(name.as_ref(), format!("did not arrive whole ({cause}). Send it again."))
        })?;
        bytes += chunk.len() as u64;
        within_limit(bytes)?;
        file.write(&chunk)?;
    }
    blocking(|| file.finish()).await?;
    Ok((StatusCode::CREATED, Json(json!({ "path": stored, "bytes": bytes }))))
}
