//! Runs in the browser's IndexedDB. `docs/files.md` describes the format.

use idb::builder::{DatabaseBuilder, ObjectStoreBuilder};
use idb::{Database, KeyPath, TransactionMode};
use leptos::prelude::window;
use offbeat_core::run::Demo;
use offbeat_web::protocol::RunFiles;
use serde::{Deserialize, Serialize};
use wasm_bindgen::JsValue;

use super::property;

/// The version of a record that this page writes, and the newest that it reads.
pub const VERSION: u32 = 1;
const RUNS: &str = "runs";
const CHOSEN: &str = "offbeat-run";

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
    /// The server's id for it, if it ran there.
    #[serde(default)]
    pub job: Option<String>,
    /// The id of the log that it learned from.
    #[serde(default)]
    pub log: String,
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

/// A number above `last` that no other tab gets.
pub async fn next_number(last: u32) -> Option<u32> {
    let counter = ObjectStoreBuilder::new(RUNS).auto_increment(true);
    let database =
        DatabaseBuilder::new("offbeat-numbers").version(1).add_object_store(counter).build().await.ok()?;
    let transaction = database.transaction(&[RUNS], TransactionMode::ReadWrite).ok()?;
    let numbers = transaction.object_store(RUNS).ok()?;
    // A store's next key is above every key that it has had.
    numbers.put(&JsValue::NULL, Some(&last.into())).ok()?;
    let number = numbers.add(&JsValue::NULL, None).ok()?;
    numbers.clear().ok()?;
    number.await.ok()?.as_f64().map(|number| number as u32)
}

/// The id of the run that this tab showed before it was reloaded.
pub fn chosen() -> Option<String> {
    window().session_storage().ok()??.get_item(CHOSEN).ok()?
}

pub fn choose(id: &str) {
    window().session_storage().into_iter().flatten().for_each(|storage| drop(storage.set_item(CHOSEN, id)));
}
