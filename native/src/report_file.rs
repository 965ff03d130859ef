//! A report is passed on to others, so it must not show where files lie on this machine.

use std::cmp::Reverse;
use std::path::{MAIN_SEPARATOR, Path};

use offbeat_core::report::html::escape;

/// Takes out the absolute folders around some files, folders and globs.
pub fn without_folders(html: &str, paths: &[String]) -> String {
    let around = |path: &String| {
        let whole = std::path::absolute(path).ok()?;
        let folder = whole.ancestors().skip(1).find(|folder| folder.exists())?;
        Some([
            Some(folder.to_owned()),
            folder.canonicalize().ok(),
            Path::new(path).parent().map(Path::to_owned),
        ])
    };
    let folders = paths
        .iter()
        .filter_map(around)
        .flatten()
        .flatten()
        .filter(|folder| folder.is_absolute() && folder.parent().is_some());
    let mut starts: Vec<_> =
        folders.map(|folder| escape(&format!("{}{MAIN_SEPARATOR}", folder.display()))).collect();
    starts.sort_by_key(|start| Reverse(start.len()));
    starts.iter().fold(html.to_owned(), |html, start| html.replace(start, ""))
}
