//! The folder that holds a run's files. One that is in use is never written to unasked.

use std::fs::{self, File, TryLockError};
use std::io::{ErrorKind, Seek, Write};
use std::path::{Path, PathBuf};

use offbeat_core::Result;
use offbeat_core::run::Job;
use offbeat_core::session::{
    CHECKPOINT, EVALUATORS, JOB_FILE, POLICIES, REPORT_FILE, STUDY_FILE, Storage, trial_folder,
};
use offbeat_policy::wording::{OUT, OVERWRITE, RESUME};

use crate::files::{AtomicFile, RUNS, TEMPORARY, read_up_to, refuse, unreadable, unwritable};
use crate::run_files::{LOCK, entries, holds_a_run, own_files, several};
use crate::{job_file, replacement, report_file};

const MAX_FILE_BYTES: u64 = 1 << 30;

/// What the folder of evaluators is called in a study of version 1.
const EVALUATORS_V1: &str = "juries";

pub struct RunFolder {
    /// Where its files are written, and where they are once it has finished. Those differ while it replaces a run.
    pub path: PathBuf,
    pub home: PathBuf,
    /// That of `home`. The system lets go of it if the process dies.
    lock: Option<File>,
}

fn in_use(path: &Path) -> offbeat_core::Error {
    refuse(
        path,
        format!(
            "already exists and is not empty. Give another {OUT}, add {OVERWRITE} to replace the run in it, or go on with {}.",
            RESUME.with(&[path.to_string_lossy()])
        ),
    )
}

fn is_temporary(path: &Path) -> bool {
    path.file_name().is_some_and(|name| name.to_string_lossy().starts_with(TEMPORARY))
}

impl RunFolder {
    /// Refuses a folder that is in use, before any time is spent. `inputs` are the files that the command reads.
    pub fn check(path: &Path, overwrite: bool, inputs: &[PathBuf]) -> Result<()> {
        if !path.exists() {
            return Ok(());
        }
        if !path.is_dir() {
            return Err(refuse(path, format!("is a file. Give a folder as {OUT}.")));
        }
        fs::read_dir(path).map_err(|cause| unreadable(path, &cause))?;
        let is_empty = entries(path).iter().all(|entry| is_temporary(entry) || entry.ends_with(LOCK));
        if is_empty || !overwrite {
            return if is_empty { Ok(()) } else { Err(in_use(path)) };
        }
        let inputs: Vec<_> = inputs.iter().flat_map(|input| input.canonicalize()).collect();
        let is_input = |own: &PathBuf| {
            own.canonicalize().is_ok_and(|own| inputs.iter().any(|input| input.starts_with(&own)))
        };
        match own_files(path).into_iter().find(is_input) {
            Some(input) => Err(refuse(
                &input,
                format!("is read by this command, and {OVERWRITE} would replace it. Give another {OUT}."),
            )),
            None if path.join(JOB_FILE).exists() && !holds_a_run(path) => Err(refuse(
                &path.join(JOB_FILE),
                format!("is not that of a run, and {OVERWRITE} would replace it. Give another {OUT}."),
            )),
            None => Ok(()),
        }
    }

    /// Takes a folder for a new run. With `overwrite`, that replaces the one in it once it has finished.
    pub fn claim(path: &Path, overwrite: bool) -> Result<Self> {
        Self::check(path, overwrite, &[])?;
        let folder = Self::open(path)?;
        // Another run may have begun and ended before the lock was had.
        Self::check(path, overwrite, &[])?;
        if own_files(path).is_empty() {
            Ok(folder)
        } else {
            Ok(Self { path: replacement::begin(path)?, ..folder })
        }
    }

    /// Puts a finished run in the place of the one that it replaces, if there is one.
    pub(crate) fn publish(&self) -> Result<()> {
        if self.path == self.home { Ok(()) } else { replacement::commit(&self.home) }
    }

    /// Takes a folder as it is, unless another process works in it, and clears what a kill has left.
    pub fn open(work: &Path) -> Result<Self> {
        let path = replacement::home(work);
        let open = || File::options().create(true).write(true).truncate(false).open(path.join(LOCK));
        let lock =
            fs::create_dir_all(path).and_then(|()| open()).map_err(|cause| unwritable(path, &cause))?;
        match lock.try_lock() {
            Err(TryLockError::WouldBlock) => {
                return Err(refuse(path, "another Offbeat is working in it. Wait for that one, or stop it."));
            }
            // Some network drives have no locks.
            Err(TryLockError::Error(_)) => {}
            Ok(()) => {
                let all = ["", CHECKPOINT, POLICIES].into_iter().flat_map(|inner| entries(&work.join(inner)));
                all.filter(|file| is_temporary(file)).for_each(|file| drop(fs::remove_file(file)));
            }
        }
        replacement::complete(path)?;
        if work.join(STUDY_FILE).exists() {
            // If there is nothing to rename, the evaluators are fitted again.
            let _ = fs::rename(work.join(EVALUATORS_V1), work.join(EVALUATORS));
        }
        Ok(Self { path: work.to_owned(), home: path.to_owned(), lock: Some(lock) })
    }

    /// Without its lock.
    pub fn at(path: &Path) -> Self {
        Self { path: path.to_owned(), home: path.to_owned(), lock: None }
    }

    /// Takes the folder `out`, or without one the first free `runs/<stem>-<n>`.
    pub fn named_or_numbered(out: Option<&Path>, overwrite: bool, stem: &str) -> Result<Self> {
        if let Some(out) = out {
            return Self::claim(out, overwrite);
        }
        let runs = Path::new(RUNS);
        fs::create_dir_all(runs).map_err(|cause| unwritable(runs, &cause))?;
        let mut number = 0;
        loop {
            number += 1;
            let path = runs.join(format!("{stem}-{number}"));
            match fs::create_dir(&path) {
                Ok(()) => return Self::open(&path),
                Err(cause) if cause.kind() == ErrorKind::AlreadyExists => {}
                Err(cause) => return Err(unwritable(&path, &cause)),
            }
        }
    }

    /// Copies this run, and no file of the user's, to a new folder.
    pub fn copy_to(&self, out: &Path, overwrite: bool) -> Result<()> {
        let (mut files, text) = (own_files(&self.path), job_file::read_job(&self.path.join(JOB_FILE))?);
        let (mut job, copy) = (text.unchecked_job()?, Self::claim(out, overwrite)?);
        while let Some(file) = files.pop() {
            let to = copy.path.join(file.strip_prefix(&self.path).unwrap_or(&file));
            let write = || to.parent().map_or(Ok(()), fs::create_dir_all).and_then(|()| fs::copy(&file, &to));
            match file.is_dir() {
                true => files.extend(entries(&file)),
                false => drop(write().map_err(|cause| unwritable(&to, &cause))?),
            }
        }
        job_file::anchor(&mut job, &self.path, &text);
        copy.write_job(&copy.job_text(&job)?)?;
        copy.publish()
    }

    fn real_home(&self) -> PathBuf {
        let real = self.path.canonicalize().unwrap_or_default();
        real.components().filter(|part| part.as_os_str() != replacement::UNFINISHED).collect()
    }
}

impl Storage for RunFolder {
    fn has(&self, name: &str) -> bool {
        self.path.join(name).exists()
    }

    fn read(&self, name: &str) -> Result<Vec<u8>> {
        let path = self.path.join(name);
        read_up_to(&path, MAX_FILE_BYTES)?
            .ok_or_else(|| refuse(&path, "is too large to be a file of a run. Remove it."))
    }

    fn write(&self, name: &str, bytes: &[u8]) -> Result<()> {
        if let Some(inner) = name.rsplit_once('/').map(|(inner, _)| self.path.join(inner)) {
            fs::create_dir_all(&inner).map_err(|cause| unwritable(&inner, &cause))?;
        }
        let mut file = AtomicFile::replace(&self.path.join(name))?;
        file.write(bytes)?;
        file.finish()
    }

    fn remove(&self, name: &str) -> Result<()> {
        let old = Some(self.path.join(name)).filter(|old| old.exists());
        old.map_or(Ok(()), |old| fs::remove_file(&old).map_err(|cause| unwritable(&old, &cause)))
    }

    fn policy_names(&self) -> Vec<String> {
        let name = |file: &PathBuf| Some(format!("{POLICIES}/{}", file.file_name()?.display()));
        several(&self.path).iter().filter_map(name).collect()
    }

    fn trial(&self, trial: usize) -> Result<Box<dyn Storage>> {
        Ok(Box::new(Self::open(&trial_folder(&self.path, trial))?))
    }

    fn folder(&self) -> Option<&Path> {
        Some(&self.path)
    }

    fn home(&self) -> Option<&Path> {
        Some(&self.home)
    }

    fn job_text(&self, job: &Job) -> Result<String> {
        job_file::relative(job.clone(), &self.path, &self.real_home()).to_toml()
    }

    fn write_job(&self, text: &str) -> Result<()> {
        let note = |mut lock: &File| {
            lock.set_len(0)?;
            lock.rewind()?;
            lock.write_all(self.real_home().as_os_str().as_encoded_bytes())
        };
        self.lock.as_ref().map(note).transpose().map_err(|cause| unwritable(&self.home, &cause))?;
        self.write(JOB_FILE, text.as_bytes())
    }

    fn write_report(&self, job: &Job, html: &str) -> Result<()> {
        let own = [&self.path, &self.home].map(|path| path.display().to_string());
        let html = report_file::without_folders(html, &[&job_file::paths(job)[..], &own].concat());
        self.write(REPORT_FILE, html.as_bytes())
    }
}
