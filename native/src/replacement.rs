//! Replaces the run in a folder so that a kill at any moment leaves the old one whole, or the new one.
//!
//! The new run is written to a folder inside. Renaming that folder decides for the new run. Each later step can be
//! done again, and whoever next opens the run does what is left.

use std::path::{Path, PathBuf};
use std::{fs, io};

use offbeat_core::Result;

use crate::files::unwritable;
use crate::run_files::{entries, own_files};

/// The new run's folder while it is written, while the old files are removed, and while its own are moved out.
pub const UNFINISHED: &str = ".unfinished";
const FINISHED: &str = ".finished";
const MOVING: &str = ".moving";

/// The folder that the run in `work` belongs in.
pub fn home(work: &Path) -> &Path {
    let around = work.parent().filter(|_| work.ends_with(UNFINISHED));
    around.map_or(work, |home| if home.as_os_str().is_empty() { Path::new(".") } else { home })
}

/// Gives an empty folder for the run that is to replace that in `home`.
pub fn begin(home: &Path) -> Result<PathBuf> {
    let work = home.join(UNFINISHED);
    remove(&work)
        .and_then(|()| fs::create_dir(&work))
        .map_err(|cause| unwritable(&work, &cause))
        .map(|()| work)
}

pub fn commit(home: &Path) -> Result<()> {
    fs::rename(home.join(UNFINISHED), home.join(FINISHED)).map_err(|cause| unwritable(home, &cause))?;
    complete(home)
}

/// Whether a kill has left steps to do.
pub fn is_pending(home: &Path) -> bool {
    [FINISHED, MOVING].iter().any(|name| home.join(name).is_dir())
}

pub fn complete(home: &Path) -> Result<()> {
    let (finished, moving) = (home.join(FINISHED), home.join(MOVING));
    let steps = || {
        if finished.is_dir() {
            // A file that has a successor stays until that takes its place.
            let has_successor =
                |old: &Path| old.strip_prefix(home).is_ok_and(|name| finished.join(name).is_file());
            own_files(home).iter().filter(|old| !has_successor(old)).try_for_each(|old| remove(old))?;
            fs::rename(&finished, &moving)?;
        }
        if moving.is_dir() { move_into(&moving, home) } else { Ok(()) }
    };
    steps().map_err(|cause| unwritable(home, &cause))
}

fn remove(path: &Path) -> io::Result<()> {
    match path.symlink_metadata() {
        Ok(found) if found.is_dir() => fs::remove_dir_all(path),
        Ok(_) => fs::remove_file(path),
        Err(_) => Ok(()),
    }
}

fn move_into(from: &Path, to: &Path) -> io::Result<()> {
    for entry in entries(from) {
        let place = to.join(entry.file_name().unwrap_or_default());
        if entry.is_dir() && place.is_dir() {
            move_into(&entry, &place)
        } else {
            fs::rename(&entry, &place)
        }?;
    }
    fs::remove_dir(from)
}
