//! Keeps large logs as mapped columns, so that they are parsed once and need not fit in memory.
//!
//! An entry `ID/` belongs to what the user named, and is changed only under the lock `ID.lock`. It holds a
//! folder for each choice of columns, and inside that one for each way to resolve them.

mod fingerprint;
mod folder;

use std::fs::{self, File, TryLockError};
use std::io;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use fingerprint::Fingerprint;
pub use folder::Folder;
use offbeat_core::Result;
use offbeat_core::run::Progress;
use offbeat_core::session::Remark;
use offbeat_data::{DataConfig, Dataset, Parsed};
use offbeat_policy::text::size;
use xxhash_rust::xxh3::xxh3_64;

use crate::options::{Options, Watcher};

/// A smaller log is parsed in a moment, and kept in memory.
const LEAST_BYTES: u64 = 16 << 20;
/// The most ways to read one log that are kept.
const KEPT: usize = 3;
/// An entry that is not used for this long is removed when another is made.
const LIFE: Duration = Duration::from_secs(30 * 86_400);

/// `None` if the cache is turned off.
pub fn root() -> Option<PathBuf> {
    match std::env::var_os("OFFBEAT_CACHE").filter(|folder| !folder.is_empty()) {
        Some(folder) => (folder != "off").then(|| folder.into()),
        None => Some(dirs::cache_dir().unwrap_or_else(std::env::temp_dir).join("offbeat").join("logs")),
    }
}

/// Only names that this module gives are ever removed, whatever else the folder holds.
fn children(folder: &Path) -> Vec<PathBuf> {
    let is_own = |name: &str| name.len() == 16 && name.bytes().all(|byte| byte.is_ascii_hexdigit());
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    let mut found: Vec<_> = entries
        .filter(|entry| is_own(&entry.file_name().to_string_lossy()))
        .map(|entry| entry.path())
        .collect();
    found.sort_by_cached_key(|path| {
        std::cmp::Reverse(path.metadata().and_then(|metadata| metadata.modified()).ok())
    });
    found
}

fn bytes_in(path: &Path) -> u64 {
    match fs::read_dir(path) {
        Ok(entries) => entries.flatten().map(|entry| bytes_in(&entry.path())).sum(),
        Err(_) => path.metadata().map_or(0, |metadata| metadata.len()),
    }
}

fn lock_of(entry: &Path) -> io::Result<File> {
    File::options().create(true).write(true).truncate(false).open(entry.with_extension("lock"))
}

/// The folder for some settings, with room made for it among the others.
fn make_room(parent: &Path, place: &Path) -> Result<Folder> {
    children(parent)
        .iter()
        .filter(|other| *other != place)
        .skip(KEPT - 1)
        .for_each(|old| drop(fs::remove_dir_all(old)));
    Folder::create(place)
}

pub struct Listed {
    pub entry: PathBuf,
    pub files: Vec<PathBuf>,
    pub bytes: u64,
}

pub fn list(root: &Path) -> Vec<Listed> {
    let listed = |entry: PathBuf| {
        let has_lock = entry.with_extension("lock").exists();
        has_lock.then(|| Listed {
            files: Fingerprint::read(&entry).map_or(Vec::new(), |fingerprint| fingerprint.paths),
            bytes: bytes_in(&entry),
            entry,
        })
    };
    children(root).into_iter().filter_map(listed).collect()
}

/// Whether the entry is gone. One that is being made stays.
pub fn remove(entry: &Path) -> bool {
    lock_of(entry).is_ok_and(|lock| lock.try_lock().is_ok() && fs::remove_dir_all(entry).is_ok())
}

/// Removes what nobody will come back to.
fn tidy(root: &Path) {
    for Listed { entry, files, .. } in list(root) {
        let unused = entry
            .with_extension("lock")
            .metadata()
            .and_then(|lock| lock.modified())
            .is_ok_and(|used| used.elapsed().is_ok_and(|age| age > LIFE));
        if unused
            || !files.iter().any(|file| file.exists())
            || !children(&entry).iter().any(|folder| Folder::is_finished(folder))
        {
            remove(&entry);
        }
    }
}

pub struct Entry {
    path: PathBuf,
    fingerprint: Fingerprint,
    /// The system lets go of it if the process dies.
    _lock: File,
}

impl Entry {
    /// Waits while another process is at the same log. `None` if the log is not to be cached, or cannot be.
    pub fn claim(patterns: &[String], files: &[PathBuf], options: &Options) -> Result<Option<Self>> {
        let watcher = &options.watcher;
        let Some((root, fingerprint)) =
            root().zip(Fingerprint::of(files).filter(|fingerprint| fingerprint.bytes() >= LEAST_BYTES))
        else {
            return Ok(None);
        };
        let (path, mut waits) = (root.join(Fingerprint::name(patterns)), false);
        let give_up = |cause: io::Error| {
            let remedy = "Set OFFBEAT_CACHE to a folder that can be written.";
            watcher.say(
                Remark::Warning,
                &format!(
                    "the cache in {} cannot be used ({cause}), so the log is read into memory. {remedy}",
                    root.display()
                ),
            );
            Ok(None)
        };
        let mut builder = fs::DirBuilder::new();
        // Logs are the user's own business.
        #[cfg(unix)]
        std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
        let lock = match builder.recursive(true).create(&root).and_then(|()| lock_of(&path)) {
            Ok(lock) => lock,
            Err(cause) => return give_up(cause),
        };
        while let Err(refusal) = lock.try_lock() {
            if let TryLockError::Error(cause) = refusal {
                return give_up(cause);
            } else if !std::mem::replace(&mut waits, true) {
                watcher.say(Remark::Note, "another Offbeat is reading this log. Waiting for its result.");
            }
            options.show(Progress::reading(0, fingerprint.bytes()))?;
            std::thread::sleep(Duration::from_millis(50));
        }
        let _ = lock.set_modified(SystemTime::now());
        if Fingerprint::read(&path).as_ref() != Some(&fingerprint) {
            let _ = fs::remove_dir_all(&path);
            tidy(&root);
            if let Err(cause) = builder.recursive(false).create(&path).and_then(|()| fingerprint.write(&path))
            {
                return give_up(cause);
            }
        }
        Ok(Some(Self { path, fingerprint, _lock: lock }))
    }

    /// `parse` reads the files into a folder, if none holds them as `config` needs them.
    pub fn load(
        self,
        config: &DataConfig,
        parse: impl FnOnce(Folder) -> Result<Parsed>,
        watcher: &dyn Watcher,
    ) -> Result<Dataset> {
        let settings = format!("{:016x}", xxh3_64(config.reading().as_bytes()));
        let open = |path: PathBuf| {
            let parsed = Folder::open(&path).and_then(|mut folder| Parsed::open(&mut folder).ok());
            if parsed.is_none() {
                if Folder::is_finished(&path) {
                    watcher.say(Remark::Note, "the cache of this log was damaged, and is made again.");
                }
                let _ = fs::remove_dir_all(&path);
            }
            Some((path, parsed.filter(|parsed| parsed.suits(config))?))
        };
        let (path, parsed) = match children(&self.path).into_iter().find_map(open) {
            Some(found) => {
                found.1.preview().into_iter().for_each(|preview| watcher.columns(preview));
                found
            }
            None => {
                let path = self.path.join(&settings);
                let parsed =
                    self.fill(&path, parse, watcher).inspect_err(|_| drop(fs::remove_dir_all(&path)))?;
                (path, parsed)
            }
        };
        let place = path.join(settings);
        if let Some(dataset) =
            Folder::open(&place).and_then(|mut folder| Dataset::open(&parsed, &mut folder).ok())
        {
            return Ok(dataset);
        }
        let mut folder = make_room(&path, &place)?;
        let dataset = parsed.resolve(config, &mut folder)?;
        dataset.store(&mut folder)?;
        folder.finish().map(|()| dataset)
    }

    fn fill(
        &self,
        path: &Path,
        parse: impl FnOnce(Folder) -> Result<Parsed>,
        watcher: &dyn Watcher,
    ) -> Result<Parsed> {
        let (parsed, mut folder) = (parse(make_room(&self.path, path)?)?, Folder::at(path));
        if Fingerprint::of(&self.fingerprint.paths).as_ref() != Some(&self.fingerprint) {
            // What was read is a true part of a log that grows, but must not stand for it later.
            watcher
                .say(Remark::Warning, "the log changed while it was read, so it is not kept in the cache.");
            return Ok(parsed);
        }
        parsed.store(&mut folder)?;
        folder.finish()?;
        let (bytes, place) = (size(bytes_in(path) as f64), self.path.display());
        watcher.say(
            Remark::Note,
            &format!("the parsed log ({bytes}) is kept in {place}. `offbeat cache --clear` removes it."),
        );
        Ok(parsed)
    }
}
