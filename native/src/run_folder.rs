//! The folder that holds a run's files. One that is in use is never written to unasked.

use std::fs::{self, File, TryLockError};
use std::io::{ErrorKind, Seek, Write};
use std::path::{Path, PathBuf};
use std::time::Duration;

use offbeat_core::Result;
use offbeat_core::pipeline::{JOB_FILE, METRICS_FILE, POLICY_FILE, REPORT_FILE};
use offbeat_core::run::Job;
use offbeat_core::tune::STUDY_FILE;
use offbeat_policy::TrainedPolicy;

use crate::cli::Output;
use crate::files::{AtomicFile, RUNS, TEMPORARY, refuse, unreadable, unwritable};
use crate::flags::quoted;
use crate::{job_file, replacement, report_file};

/// Folders inside a run's: its policies if it has several, its latest ones, and TensorBoard's files.
pub const POLICIES: &str = "policies";
pub const CHECKPOINT: &str = "checkpoint";
pub const EVENTS: &str = "tensorboard";
/// In the checkpoint's folder: the latest state, and the one before.
pub const STATES: [&str; 2] = ["latest.state", "previous.state"];
/// Folders inside a study's.
pub const TRIALS: &str = "trials";
pub const EVALUATORS: &str = "juries";
/// It also holds the folder's own path, as of when its job was written.
const LOCK: &str = ".offbeat.lock";
/// A run that is killed loses about this much of its policy.
pub const SAVE_EVERY: Duration = Duration::from_secs(10);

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
            "already exists and is not empty. Give another --out, add --overwrite to replace the run in it, or go on with `offbeat resume {}`.",
            quoted(&path.to_string_lossy())
        ),
    )
}

/// Those of a folder in the order of their names, or none if it cannot be read.
pub fn entries(folder: &Path) -> Vec<PathBuf> {
    let mut found: Vec<_> =
        fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path()).collect();
    found.sort();
    found
}

fn is_temporary(path: &Path) -> bool {
    path.file_name().is_some_and(|name| name.to_string_lossy().starts_with(TEMPORARY))
}

fn is_checkpoint(folder: &Path) -> bool {
    let rest = folder.file_name().and_then(|name| name.to_str()?.strip_prefix(CHECKPOINT));
    rest.is_some_and(|rest| {
        rest.is_empty() || rest.strip_prefix('-').is_some_and(|step| step.parse::<u64>().is_ok())
    })
}

fn several(folder: &Path) -> Vec<PathBuf> {
    let mut files = entries(&folder.join(POLICIES));
    files.retain(|file| file.extension().is_some_and(|end| end == "safetensors"));
    files
}

/// Those of a run folder. A file is its own.
pub fn policy_files(folder: &Path) -> Vec<PathBuf> {
    if !folder.is_dir() {
        return vec![folder.to_owned()];
    }
    Some(several(folder)).filter(|files| !files.is_empty()).unwrap_or_else(|| vec![folder.join(POLICY_FILE)])
}

/// All that a run or a study has written in a folder, but for its lock. Other files there are the user's.
pub fn own_files(path: &Path) -> Vec<PathBuf> {
    let is_trial = |folder: &PathBuf| {
        folder.file_name().is_some_and(|name| name.to_string_lossy().parse::<u64>().is_ok())
    };
    let trials = entries(&path.join(TRIALS)).into_iter().filter(is_trial).chain([path.join(EVALUATORS)]);
    let checkpoints = entries(path).into_iter().filter(|folder| folder.is_dir() && is_checkpoint(folder));
    let inner = checkpoints
        .flat_map(|folder| policy_files(&folder).into_iter().chain(STATES.map(|name| folder.join(name))));
    let events = entries(&path.join(EVENTS))
        .into_iter()
        .filter(|file| file.extension().is_some_and(|end| end == "offbeat"));
    // A study's own file comes after its trials, which are known by it.
    let own = [REPORT_FILE, METRICS_FILE, POLICY_FILE, JOB_FILE, STUDY_FILE].map(|name| path.join(name));
    let trials = trials.filter(|_| path.join(STUDY_FILE).exists());
    trials.chain(own).chain(several(path)).chain(inner).chain(events).filter(|file| file.exists()).collect()
}

/// Where a run folder was when its job was written.
pub fn written_at(folder: &Path) -> Option<PathBuf> {
    fs::read_to_string(folder.join(LOCK)).ok().filter(|path| !path.is_empty()).map(PathBuf::from)
}

impl RunFolder {
    /// Refuses a folder that is in use, before any time is spent. `inputs` are the files that the command reads.
    pub fn check(output: &Output, inputs: &[PathBuf]) -> Result<()> {
        let Some(path) = output.out.as_deref().filter(|path| path.exists()) else { return Ok(()) };
        if !path.is_dir() {
            return Err(refuse(path, "is a file. Give a folder as --out."));
        }
        fs::read_dir(path).map_err(|cause| unreadable(path, &cause))?;
        let is_empty = entries(path).iter().all(|entry| is_temporary(entry) || entry.ends_with(LOCK));
        if is_empty || !output.overwrite {
            return if is_empty { Ok(()) } else { Err(in_use(path)) };
        }
        let inputs: Vec<_> = inputs.iter().flat_map(|input| input.canonicalize()).collect();
        let is_input = |own: &PathBuf| {
            own.canonicalize().is_ok_and(|own| inputs.iter().any(|input| input.starts_with(&own)))
        };
        match own_files(path).into_iter().find(is_input) {
            Some(input) => Err(refuse(
                &input,
                "is read by this command, and --overwrite would replace it. Give another --out.",
            )),
            None if path.join(JOB_FILE).exists() && !Self::holds_a_run(path) => Err(refuse(
                &path.join(JOB_FILE),
                "is not that of a run, and --overwrite would replace it. Give another --out.",
            )),
            None => Ok(()),
        }
    }

    /// A folder with nothing but the user's own job file does not.
    pub fn holds_a_run(path: &Path) -> bool {
        let own = [LOCK, CHECKPOINT, STUDY_FILE, POLICY_FILE, POLICIES];
        path.join(JOB_FILE).is_file() && own.iter().any(|name| path.join(name).exists())
    }

    /// Takes the folder that the user named, or else a numbered one.
    pub fn claim(output: &Output, stem: &str) -> Result<Self> {
        Self::check(output, &[])?;
        let Some(path) = output.out.clone() else { return Self::numbered(stem) };
        let folder = Self::open(&path)?;
        // Another run may have begun and ended before the lock was had.
        Self::check(output, &[])?;
        if own_files(&path).is_empty() {
            Ok(folder)
        } else {
            Ok(Self { path: replacement::begin(&path)?, ..folder })
        }
    }

    /// Puts a finished run in the place of the one that it replaces, if there is one.
    pub fn publish(&self) -> Result<()> {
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
        Ok(Self { path: work.to_owned(), home: path.to_owned(), lock: Some(lock) })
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
                Ok(()) => return Self::open(&path),
                Err(cause) if cause.kind() == ErrorKind::AlreadyExists => {}
                Err(cause) => return Err(unwritable(&path, &cause)),
            }
        }
    }

    /// Replaces one of the run's files atomically.
    pub fn write(&self, name: &str, bytes: impl AsRef<[u8]>) -> Result<()> {
        let mut file = AtomicFile::replace(&self.path.join(name))?;
        file.write(bytes.as_ref())?;
        file.finish()
    }

    /// The job as this folder's `job.toml` holds it.
    pub fn settings(&self, job: &Job) -> Result<String> {
        job_file::relative(job.clone(), &self.path, &self.real_home()).to_toml()
    }

    fn real_home(&self) -> PathBuf {
        let real = self.path.canonicalize().unwrap_or_default();
        real.components().filter(|part| part.as_os_str() != replacement::UNFINISHED).collect()
    }

    pub fn write_job(&self, settings: &str) -> Result<()> {
        let note = |mut lock: &File| {
            lock.set_len(0)?;
            lock.rewind()?;
            lock.write_all(self.real_home().as_os_str().as_encoded_bytes())
        };
        self.lock.as_ref().map(note).transpose().map_err(|cause| unwritable(&self.home, &cause))?;
        self.write(JOB_FILE, settings)
    }

    pub fn write_report(&self, job: &Job, html: &str) -> Result<()> {
        let own = [&self.path, &self.home].map(|path| path.display().to_string());
        self.write(
            REPORT_FILE,
            report_file::without_folders(html, &[&job_file::paths(job)[..], &own].concat()),
        )
    }

    /// Writes one policy or several into a folder `inside` this one, as [`policy_files`] finds them.
    pub fn write_policies(&self, inside: &str, policies: &[TrainedPolicy]) -> Result<()> {
        let (is_alone, folder) = (policies.len() == 1, self.path.join(inside));
        let path = if is_alone { folder } else { folder.join(POLICIES) };
        let own = Self { home: path.clone(), path, lock: None };
        fs::create_dir_all(&own.path).map_err(|cause| unwritable(&own.path, &cause))?;
        for policy in policies {
            let name = policy
                .name()
                .filter(|_| !is_alone)
                .map_or(POLICY_FILE.to_owned(), |name| format!("{name}.safetensors"));
            own.write(&name, policy.to_bytes()?)?;
        }
        Ok(())
    }

    /// Removes one of the run's files, if it is there.
    pub fn remove(&self, name: impl AsRef<Path>) -> Result<()> {
        let old = Some(self.path.join(name)).filter(|old| old.exists());
        old.map_or(Ok(()), |old| fs::remove_file(&old).map_err(|cause| unwritable(&old, &cause)))
    }

    /// Where the policy and the report are, for a person.
    pub fn describe(&self) -> String {
        let (what, name) =
            if several(&self.home).is_empty() { ("Policy", POLICY_FILE) } else { ("Policies", POLICIES) };
        format!(
            "{what}: {}\nReport: {}\n",
            self.home.join(name).display(),
            self.home.join(REPORT_FILE).display()
        )
    }
}
