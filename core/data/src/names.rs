//! Which files of a folder or an archive are logs, and the order to read them in.

use super::formats::known::ENDINGS;
pub use super::natural_order::by_name;

/// Why a folder cannot be read.
pub fn no_log_in_folder() -> String {
    format!("the folder holds no log. Offbeat reads files that end in {}.", ENDINGS.concat().join(", "))
}

/// Excel keeps a file named `~$…` beside a workbook that is open, and Spark its unfinished parts in `_temporary`.
pub fn is_hidden(name: &str) -> bool {
    (name.starts_with('.') && !matches!(name, "." | ".."))
        || ["__MACOSX", "_temporary", "_spark_metadata"].contains(&name)
        || name.starts_with("~$")
}

/// Whether a file in a folder, or a member of an archive, is to be read.
pub fn is_log_name(name: &str) -> bool {
    !name.split('/').any(is_hidden)
        && ENDINGS.into_iter().flatten().any(|ending| name.to_lowercase().ends_with(ending))
}
