//! The folder that holds a run's files. One that is in use is never written to unasked.

use std::fs::{self, File};
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use offbeat_core::Result;
use offbeat_core::pipeline::{JOB_FILE, METRICS_FILE, POLICY_FILE, REPORT_FILE};

use crate::cli::Output;
use crate::files::{Draft, refuse, unreadable, unwritable};

/// Where runs go unless a folder is named.
pub const RUNS: &str = "runs";

pub struct RunFolder {
    pub path: PathBuf,
}

fn in_use(path: &Path) -> offbeat_core::Error {
    refuse(
        path,
        "already exists and is not empty. Give another --out, or add --overwrite to replace the run in it.",
    )
}

impl RunFolder {
    /// Refuses a folder that is in use, before any time is spent.
    pub fn check(output: &Output) -> Result<()> {
        let Some(path) = output.out.as_deref().filter(|path| path.exists()) else { return Ok(()) };
        if !path.is_dir() {
            return Err(refuse(path, "is a file. Give a folder as --out."));
        }
        let is_empty = fs::read_dir(path).map_err(|cause| unreadable(path, &cause))?.next().is_none();
        if is_empty || output.overwrite { Ok(()) } else { Err(in_use(path)) }
    }

    /// Takes the folder that the user named, or else a numbered one.
    pub fn claim(output: &Output, stem: &str) -> Result<Self> {
        Self::check(output)?;
        let Some(path) = output.out.clone() else { return Self::numbered(stem) };
        fs::create_dir_all(&path).map_err(|cause| unwritable(&path, &cause))?;
        if output.overwrite {
            // An old report must not stand beside a new policy. Files that are not a run's own stay.
            for file in
                [REPORT_FILE, METRICS_FILE].map(|name| path.join(name)).iter().filter(|file| file.exists())
            {
                fs::remove_file(file).map_err(|cause| unwritable(file, &cause))?;
            }
        } else if let Err(cause) = File::create_new(path.join(JOB_FILE)) {
            // Of two runs that start at once, only one can create this file.
            return Err(if cause.kind() == ErrorKind::AlreadyExists {
                in_use(&path)
            } else {
                unwritable(&path, &cause)
            });
        }
        Ok(Self { path })
    }

    /// Takes the first free `runs/<stem>-<n>`.
    pub fn numbered(stem: &str) -> Result<Self> {
        let runs = Path::new(RUNS);
        fs::create_dir_all(runs).map_err(|cause| unwritable(runs, &cause))?;
        let mut number = 0;
        loop {
            number += 1;
            let path = runs.join(format!("{stem}-{number}"));
            match fs::create_dir(&path) {
                Ok(()) => return Ok(Self { path }),
                Err(cause) if cause.kind() == ErrorKind::AlreadyExists => {}
                Err(cause) => return Err(unwritable(&path, &cause)),
            }
        }
    }

    /// Replaces one of the run's files atomically.
    pub fn write(&self, name: &str, bytes: impl AsRef<[u8]>) -> Result<()> {
        let mut draft = Draft::replace(&self.path.join(name))?;
        draft.write(bytes.as_ref())?;
        draft.finish()
    }

    /// Where the policy and the report are, for a person.
    pub fn describe(&self) -> String {
        format!(
            "Policy: {}\nReport: {}\n",
            self.path.join(POLICY_FILE).display(),
            self.path.join(REPORT_FILE).display()
        )
    }
}
