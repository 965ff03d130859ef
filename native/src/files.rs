//! Reading small files, and writing files so that they are either whole or absent.

use std::fs::File;
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};

use offbeat_core::{Error, Place, Result};
use tempfile::NamedTempFile;

/// Where runs go unless a folder is named.
pub const RUNS: &str = "runs";
pub const MAX_JOB_BYTES: u64 = 1 << 20;
/// How the name of an [`AtomicFile`] starts.
pub const TEMPORARY: &str = ".offbeat-";

/// Bad input that lies with a whole file or folder.
pub fn refuse(path: &Path, message: impl Into<String>) -> Error {
    Error::Data(Place::in_file(path.display().to_string()), message.into())
}

pub fn unreadable(path: &Path, cause: &io::Error) -> Error {
    match cause.kind() {
        io::ErrorKind::NotFound => refuse(path, "there is no such file or folder. Check the path."),
        _ => refuse(path, format!("cannot be read ({cause}). Check the path and its permissions.")),
    }
}

pub fn unwritable(path: &Path, cause: &io::Error) -> Error {
    use io::ErrorKind::{NotADirectory, NotFound, PermissionDenied};
    Error::Unwritable {
        place: Place::in_file(path.display().to_string()),
        message: format!(
            "cannot be written ({cause}). Check the folder, its permissions and the free space."
        ),
        is_bad_path: matches!(cause.kind(), NotFound | NotADirectory | PermissionDenied),
    }
}

/// The file's contents, or `None` if there are more than `limit` bytes.
pub fn read_up_to(path: &Path, limit: u64) -> Result<Option<Vec<u8>>> {
    let read = || {
        let (file, mut bytes) = (File::open(path)?, Vec::new());
        let fits =
            file.metadata()?.len() <= limit && file.take(limit + 1).read_to_end(&mut bytes)? as u64 <= limit;
        Ok(fits.then_some(bytes))
    };
    read().map_err(|cause| unreadable(path, &cause))
}

/// A file that appears under its name only once it is complete.
pub struct AtomicFile {
    path: PathBuf,
    temporary: NamedTempFile,
    replaces: bool,
}

impl AtomicFile {
    /// For a file that must not exist yet.
    pub fn create(path: &Path) -> Result<Self> {
        if path.symlink_metadata().is_ok() {
            return Err(refuse(path, "already exists. Give a new name, or remove the file."));
        }
        Ok(Self { replaces: false, ..Self::replace(path)? })
    }

    pub fn replace(path: &Path) -> Result<Self> {
        let folder = path.parent().unwrap_or(Path::new("."));
        // Made by `File`, so that it gets the usual permissions and not those of a private temporary file.
        let temporary =
            tempfile::Builder::new().prefix(TEMPORARY).make_in(folder, |name| File::create_new(name));
        Ok(Self {
            path: path.to_owned(),
            temporary: temporary.map_err(|cause| unwritable(path, &cause))?,
            replaces: true,
        })
    }

    pub fn write(&mut self, bytes: &[u8]) -> Result<()> {
        self.temporary.write_all(bytes).map_err(|cause| unwritable(&self.path, &cause))
    }

    /// Waits until the disk has it.
    pub fn sync(&self) -> Result<()> {
        self.temporary.as_file().sync_all().map_err(|cause| unwritable(&self.path, &cause))
    }

    pub fn finish(self) -> Result<()> {
        self.sync()?;
        let Self { path, temporary, replaces } = self;
        let moved = if replaces { temporary.persist(&path) } else { temporary.persist_noclobber(&path) };
        moved.map(drop).map_err(|failure| unwritable(&path, &failure.error))
    }
}
