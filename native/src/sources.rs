//! Turns what the user named (files, folders and globs) into files, in the order they were written.

use std::cmp::Ordering;
use std::collections::HashSet;
use std::fs;
use std::path::{Path, PathBuf};

use offbeat_core::Result;

use crate::files::{refuse, unreadable};

const GLOB_SIGNS: [char; 3] = ['*', '?', '['];
const LOG_ENDINGS: [&str; 5] = [".json", ".jsonl", ".ndjson", ".gz", ".zip"];

#[derive(Default)]
pub struct Sources {
    pub files: Vec<PathBuf>,
    /// Files in folders that do not look like logs.
    pub passed_over: Vec<String>,
    /// Files that were named more than once. They are read once.
    pub repeated: Vec<String>,
    visited: HashSet<PathBuf>,
}

impl Sources {
    pub fn find(patterns: &[String]) -> Result<Self> {
        let mut sources = Self::default();
        for pattern in patterns {
            for path in expand(pattern)? {
                let before = sources.files.len() + sources.repeated.len();
                sources.add(&path)?;
                if sources.files.len() + sources.repeated.len() == before {
                    return Err(refuse(
                        &path,
                        format!(
                            "the folder holds no log. Offbeat reads RLlib JSON from files that end in {}.",
                            LOG_ENDINGS.join(", ")
                        ),
                    ));
                }
            }
        }
        Ok(sources)
    }

    fn add(&mut self, path: &Path) -> Result<()> {
        // This also stops a link that leads back into its own folder.
        if !self.visited.insert(fs::canonicalize(path).unwrap_or_else(|_| path.to_owned())) {
            self.repeated.push(path.display().to_string());
        } else if path.is_dir() {
            let entries =
                fs::read_dir(path).and_then(|entries| entries.map(|entry| Ok(entry?.path())).collect());
            for entry in sorted(entries.map_err(|cause| unreadable(path, &cause))?) {
                let name = entry.file_name().unwrap_or_default().to_string_lossy();
                if is_log_name(&name) || (entry.is_dir() && !is_hidden(&name)) {
                    self.add(&entry)?;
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

fn is_hidden(name: &str) -> bool {
    (name.starts_with('.') && !matches!(name, "." | "..")) || name == "__MACOSX"
}

/// Whether a file in a folder, or a member of an archive, is to be read.
pub fn is_log_name(name: &str) -> bool {
    !name.split('/').any(is_hidden) && LOG_ENDINGS.iter().any(|ending| name.to_lowercase().ends_with(ending))
}

fn sorted(mut paths: Vec<PathBuf>) -> Vec<PathBuf> {
    paths.sort_by(|a, b| by_name(&a.to_string_lossy(), &b.to_string_lossy()));
    paths
}

/// Name order, with runs of digits compared as numbers.
pub fn by_name(a: &str, b: &str) -> Ordering {
    fn pieces(name: &str) -> impl Iterator<Item = (u8, usize, &[u8])> {
        name.as_bytes().chunk_by(|a, b| a.is_ascii_digit() && b.is_ascii_digit()).map(|piece| {
            match piece[0] {
                b'0'..=b'9' => {
                    let digits = &piece[piece.iter().take_while(|digit| **digit == b'0').count()..];
                    (b'0', digits.len(), digits)
                }
                other => (other, 0, piece),
            }
        })
    }
    pieces(a).cmp(pieces(b)).then_with(|| a.cmp(b))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_in_names_are_compared_as_numbers() {
        let mut names = ["w-10_0.json", "w-2_10.json", "w-2_9.json", "w-02_11.json", "a.json"];
        names.sort_by(|a, b| by_name(a, b));
        assert_eq!(names, ["a.json", "w-2_9.json", "w-2_10.json", "w-02_11.json", "w-10_0.json"]);
    }
}
