//! Runs in the browser's IndexedDB. `docs/files.md` describes the format.

use idb::builder::{DatabaseBuilder, ObjectStoreBuilder};
use idb::{Database, KeyPath, TransactionMode};
use offbeat_core::run::Demo;
use offbeat_web::protocol::RunFiles;
use serde::{Deserialize, Serialize};
use wasm_bindgen::JsValue;

use super::property;

/// The version of a record that this page writes, and the newest that it reads.
pub const VERSION: u32 = 1;
const RUNS: &str = "runs";

type Result<T> = std::result::Result<T, String>;

#[derive(Clone, Serialize, Deserialize)]
pub struct Record {
    pub version: u32,
    pub id: String,
    pub number: u32,
    /// The name of its log, or of its policy file.
    pub source: String,
    /// Seconds since 1970.
    pub created: f64,
    pub demo: Option<Demo>,
    /// What happened on the way, such as a change of device.
    pub notes: Vec<String>,
    pub content: Content,
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Content {
    Finished(RunFiles),
    /// A policy file that was opened.
    Policy(#[serde(with = "serde_bytes")] Vec<u8>),
    /// A job that the server has. `steps` are its updates.
    Handed {
        job: String,
        steps: f64,
    },
}

async fn open() -> std::result::Result<Database, idb::Error> {
    let runs = ObjectStoreBuilder::new(RUNS).key_path(Some(KeyPath::new_single("id")));
    DatabaseBuilder::new("offbeat").version(1).add_object_store(runs).build().await
}

/// Every record, or why it cannot be opened.
pub async fn all() -> Result<Vec<Result<Record>>> {
    let read = async {
        let database = open().await?;
        let transaction = database.transaction(&[RUNS], TransactionMode::ReadOnly)?;
        transaction.object_store(RUNS)?.get_all(None, None)?.await
    };
    let record = |value: JsValue| match property(&value, "version").and_then(|version| version.as_f64()) {
        Some(version) if version > f64::from(VERSION) => {
            Err(format!("it has format version {version}, and this page reads up to version {VERSION}"))
        }
        _ => serde_wasm_bindgen::from_value(value).map_err(|cause| format!("it is damaged ({cause})")),
    };
    Ok(read.await.map_err(|cause: idb::Error| cause.to_string())?.into_iter().map(record).collect())
}

/// Stores `record` under `id`, or removes what is there. It is on disk when this returns.
pub async fn set(id: &str, record: Option<&Record>) -> Result<()> {
    let value = record.map(serde_wasm_bindgen::to_value).transpose().map_err(|cause| cause.to_string())?;
    let write = async {
        let database = open().await?;
        let transaction = database.transaction(&[RUNS], TransactionMode::ReadWrite)?;
        let runs = transaction.object_store(RUNS)?;
        match &value {
            Some(value) => drop(runs.put(value, None)?),
            None => drop(runs.delete(JsValue::from(id))?),
        }
        transaction.await
    };
    match write.await {
        Ok(result) if result.is_committed() => Ok(()),
        Ok(_) => Err("its storage may be full".into()),
        Err(cause) => Err(cause.to_string()),
    }
}
