//! Logs for tests, and reading them in memory.

pub mod damage;
#[path = "../../../native/src/flags.rs"]
pub mod flags;
pub mod rllib;
pub mod summary;
pub mod tables;

use offbeat_data::{DataConfig, Dataset, Loader, MemorySink};
use offbeat_policy::error::Result;
use offbeat_policy::settings::{assigned, from_table, singles_as_lists};
use offbeat_policy::wording;
use serde_json::Value;

/// From settings such as `data.reward=profit`.
pub fn config(settings: &[&str]) -> DataConfig {
    let pair = |setting: &&str| {
        let (key, value) = setting.trim_start_matches("data.").split_once('=').unwrap();
        (key.to_owned(), assigned(value))
    };
    let mut table = settings.iter().map(pair).collect();
    singles_as_lists::<DataConfig>(&mut table).unwrap();
    from_table(table, "data").unwrap()
}

/// Loads files given as their names and contents, `chunk` bytes at a time.
pub fn load_files(files: &[(&str, &[u8])], config: &DataConfig, chunk: usize) -> Result<Dataset> {
    // Messages are then those of the command.
    wording::install(flags::flag);
    let mut loader = Loader::new(config, MemorySink::default())?;
    for (name, bytes) in files {
        loader.begin_file(name);
        bytes.chunks(chunk).try_for_each(|bytes| loader.feed(bytes))?;
        loader.end_file()?;
    }
    loader.finish()
}

/// Loads the text of one file named `log.json`.
pub fn load(text: &str, config: &DataConfig) -> Result<Dataset> {
    load_files(&[("log.json", text.as_bytes())], config, 1 << 18)
}

#[track_caller]
pub fn assert_holds(text: &str, parts: &[&str]) {
    for part in parts {
        assert!(text.contains(part), "{part:?} is not in: {text}");
    }
}

/// JSON lines.
pub fn lines(records: impl IntoIterator<Item = Value>) -> String {
    records.into_iter().map(|record| format!("{record}\n")).collect()
}
