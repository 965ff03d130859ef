//! Turns what the user named (files, folders and globs) into files, in the order they were written.

use std::collections::HashSet;
use std::fs;
use std::path::{Component, Path, PathBuf};

use offbeat_core::Result;
use offbeat_data::Finding;
use offbeat_data::names::{by_name, is_hidden, is_log_name, no_log_in_folder};
use offbeat_policy::text::list_names;

use crate::files::{RUNS, refuse, unreadable};

const GLOB_SIGNS: [char; 3] = ['*', '?', '['];

#[derive(Default)]
pub struct Sources {
    pub files: Vec<PathBuf>,
    /// Files in folders that do not look like logs.
    passed_over: Vec<String>,
    /// Files that were named more than once. They are read once.
    repeated: Vec<String>,
    visited: HashSet<PathBuf>,
    /// The server's own output, which is no log of the folder around it.
    output: Option<PathBuf>,
}

impl Sources {
    /// With `inside`, a folder's path without links, only ordinary files under it are accepted.
    pub fn find(patterns: &[String], inside: Option<&Path>) -> Result<Self> {
        let mut sources = Self { output: inside.map(|folder| folder.join(RUNS)), ..Self::default() };
        for pattern in patterns {
            let admit =
                |path: &Path| inside.map_or(Ok(()), |folder| require_inside(folder, path, pattern.as_ref()));
            admit(pattern.as_ref())?;
            for path in expand(pattern)? {
                let before = sources.files.len() + sources.repeated.len();
                sources.add(&path, &admit)?;
                if sources.files.len() + sources.repeated.len() == before {
                    return Err(refuse(&path, no_log_in_folder()));
                }
            }
        }
        Ok(sources)
    }

    /// What was left out.
    pub fn findings(&self) -> impl Iterator<Item = Finding> {
        let repeated =
            format!("these were named more than once, and were read once: {}.", list_names(&self.repeated));
        Finding::passed_over(&self.passed_over)
            .into_iter()
            .chain((!self.repeated.is_empty()).then(|| Finding::note(repeated)))
    }

    fn add(&mut self, path: &Path, admit: &dyn Fn(&Path) -> Result<()>) -> Result<()> {
        admit(path)?;
        // This also stops a link that leads back into its own folder.
        if !self.visited.insert(fs::canonicalize(path).unwrap_or_else(|_| path.to_owned())) {
            self.repeated.push(path.display().to_string());
        } else if path.is_dir() {
            let entries =
                fs::read_dir(path).and_then(|entries| entries.map(|entry| Ok(entry?.path())).collect());
            for entry in sorted(entries.map_err(|cause| unreadable(path, &cause))?) {
                let name = entry.file_name().unwrap_or_default().to_string_lossy();
                let is_output = || self.output.is_some() && fs::canonicalize(&entry).ok() == self.output;
                if is_log_name(&name) || (entry.is_dir() && !is_hidden(&name) && !is_output()) {
                    self.add(&entry, admit)?;
                } else {
                    self.passed_over.push(entry.display().to_string());
                }
            }
        } else {
            self.files.push(path.to_owned());
        }
        Ok(())
    }
}

/// Refuses a path that leads out of `folder`, whether or not anything is there, and one that is a pipe
/// or a device. The refusal names only what was `asked` for, so it tells nothing of what lies outside.
pub fn require_inside(folder: &Path, path: &Path, asked: &Path) -> Result<()> {
    let whole = folder.join(path);
    let real = whole.ancestors().find_map(|existing| fs::canonicalize(existing).ok());
    if path.components().any(|part| part == Component::ParentDir)
        || !real.is_some_and(|real| real.starts_with(folder))
    {
        let remedy = "Give a path under it, without `..` or a link that leaves it, or start the server where the log is.";
        return Err(refuse(
            asked,
            format!("leads out of {}, the only folder that the server reads. {remedy}", folder.display()),
        ));
    }
    if whole.metadata().is_ok_and(|found| !found.is_file() && !found.is_dir()) {
        return Err(refuse(
            asked,
            "is or holds a pipe or a device, which the server does not read. Give ordinary files.",
        ));
    }
    Ok(())
}

/// The paths that a name stands for. A name that exists is never taken as a glob.
pub fn expand(pattern: &str) -> Result<Vec<PathBuf>> {
    let path = Path::new(pattern);
    match path.metadata() {
        Ok(_) => return Ok(vec![path.to_owned()]),
        Err(cause) if !pattern.contains(GLOB_SIGNS) => return Err(unreadable(path, &cause)),
        Err(_) => {}
    }
    let options = glob::MatchOptions { require_literal_leading_dot: true, ..glob::MatchOptions::new() };
    let matches = glob::glob_with(pattern, options).map_err(|cause| {
        refuse(path, format!("is neither a file nor a valid glob ({}). Check the path.", cause.msg))
    })?;
    let found = matches
        .collect::<std::result::Result<Vec<_>, _>>()
        .map_err(|cause| unreadable(cause.path(), cause.error()))?;
    if found.is_empty() {
        Err(refuse(path, "no file matches. Check the pattern."))
    } else {
        Ok(sorted(found))
    }
}

/// `pattern` as seen from `folder`. If it is a glob, the folder's own name is not part of the glob.
pub fn under(folder: &Path, pattern: &str) -> String {
    let joined = folder.join(pattern);
    let is_glob = !joined.exists() && pattern.contains(GLOB_SIGNS);
    if is_glob { Path::new(&glob::Pattern::escape(&folder.to_string_lossy())).join(pattern) } else { joined }
        .display()
        .to_string()
}

fn sorted(mut paths: Vec<PathBuf>) -> Vec<PathBuf> {
    paths.sort_by(|a, b| by_name(&a.to_string_lossy(), &b.to_string_lossy()));
    paths
}
