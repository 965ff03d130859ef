//! What a cache entry was made from. Any difference makes it stale.

use std::fs::{self, Metadata};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use offbeat_data::READER_VERSION;
use offbeat_policy::wording::OBS;
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64;

/// That of the entries' layout.
const VERSION: u32 = 2;
const FILE: &str = "sources.json";

#[derive(PartialEq, Serialize, Deserialize)]
struct State {
    size: u64,
    modified: SystemTime,
    /// Where the system has it, the time of the last change, which a copy cannot set back.
    changed: (i64, i64),
}

impl State {
    /// `None` for a pipe, which cannot be read twice.
    fn of(path: &Path) -> Option<Self> {
        let metadata = path.metadata().ok().filter(Metadata::is_file)?;
        #[cfg(unix)]
        let changed = {
            use std::os::unix::fs::MetadataExt;
            (metadata.ctime(), metadata.ctime_nsec())
        };
        #[cfg(not(unix))]
        let changed = (0, 0);
        Some(Self { size: metadata.len(), modified: metadata.modified().ok()?, changed })
    }
}

#[derive(PartialEq, Serialize, Deserialize)]
pub struct Fingerprint {
    version: u32,
    /// Another build may read the same files differently, and another front end words the findings differently.
    reader: [String; 2],
    pub paths: Vec<PathBuf>,
    states: Vec<State>,
}

impl Fingerprint {
    pub fn of(files: &[PathBuf]) -> Option<Self> {
        Some(Self {
            version: VERSION,
            reader: [READER_VERSION.into(), OBS.to_string()],
            paths: files
                .iter()
                .map(|file| fs::canonicalize(file).ok().filter(|path| path.to_str().is_some()))
                .collect::<Option<_>>()?,
            states: files.iter().map(|file| State::of(file)).collect::<Option<_>>()?,
        })
    }

    pub fn bytes(&self) -> u64 {
        self.states.iter().map(|state| state.size).sum()
    }

    /// The entry of what the user named. A folder that gains files keeps it, so its stale contents are replaced.
    pub fn name(patterns: &[String]) -> String {
        let real =
            |pattern: &String| fs::canonicalize(pattern).or_else(|_| std::path::absolute(pattern)).ok();
        format!("{:016x}", xxh3_64(format!("{:?}", patterns.iter().map(real).collect::<Vec<_>>()).as_bytes()))
    }

    pub fn read(entry: &Path) -> Option<Self> {
        serde_json::from_slice(&fs::read(entry.join(FILE)).ok()?).ok()
    }

    pub fn write(&self, entry: &Path) -> std::io::Result<()> {
        fs::write(entry.join(FILE), serde_json::to_vec(self)?)
    }
}
