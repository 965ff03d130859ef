//! The one error type. Each variant holds the facts, so a front end can point at the cause.

use std::fmt;

/// A result with Offbeat's [`Error`].
pub type Result<T> = std::result::Result<T, Error>;

/// What went wrong, where, and what to do about it.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A log or another input cannot be used.
    #[error("{}", .0.describe(.1))]
    Data(Place, String),
    /// A cell can be read in two ways, and only a setting can say which.
    #[error("{}", .0.describe(.1))]
    Ambiguous(Place, String),
    /// A setting is unknown or out of range. Holds the key and the message.
    #[error("setting `{0}`: {1}")]
    Setting(String, String),
    /// A stored policy is damaged, or a stored file is from a later version.
    #[error("{0}")]
    PolicyFile(String),
    /// A checkpoint or a study is damaged.
    #[error("{0}")]
    Damaged(String),
    /// A file cannot be written.
    #[error("{}", .place.describe(.message))]
    Unwritable {
        /// The file.
        place: Place,
        /// The cause, and the remedy.
        message: String,
        /// Whether the fault lies with the path that was given, and not with the disk.
        is_bad_path: bool,
    },
    /// The caller has asked the run to stop.
    #[error("the run was interrupted")]
    Cancelled,
    /// An observation does not fit the policy.
    #[error("{0}")]
    Observation(String),
    /// The input was fine, but the work could not be done.
    #[error("{0}")]
    Failed(String),
}

impl Error {
    /// Whether the remedy is to change the input or the settings.
    pub fn is_bad_input(&self) -> bool {
        !matches!(self, Self::Failed(_) | Self::Cancelled | Self::Unwritable { is_bad_path: false, .. })
    }
}

/// A position in the input, as exact as is known.
#[derive(Clone, Debug, Default, PartialEq, serde::Serialize, serde::Deserialize)]
pub struct Place {
    /// The file's name; a member of an archive is `archive.zip/member.json`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub file: Option<String>,
    /// The line in the file, from 1.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub line: Option<u64>,
    /// The episode, as a file that stores them one by one numbers it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub episode: Option<u32>,
    /// The row of a table, or within a line or an episode that holds several, from 1.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub row: Option<usize>,
    /// The field or column.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub field: Option<String>,
}

impl Place {
    /// A whole file.
    pub fn in_file(name: impl Into<String>) -> Self {
        Self { file: Some(name.into()), ..Self::default() }
    }

    /// Narrows the place to a line.
    #[must_use]
    pub fn at_line(self, line: u64) -> Self {
        Self { line: Some(line), ..self }
    }

    /// Narrows the place to a field.
    #[must_use]
    pub fn at_field(self, field: impl Into<String>) -> Self {
        Self { field: Some(field.into()), ..self }
    }

    pub fn describe(&self, message: &str) -> String {
        if *self == Self::default() { message.to_owned() } else { format!("{self}: {message}") }
    }
}

impl fmt::Display for Place {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let noun = if self.line.is_none() && self.row.is_some() { "column" } else { "field" };
        let parts = [
            self.file.clone(),
            self.line.map(|line| format!("line {line}")),
            self.episode.map(|episode| format!("episode {episode}")),
            self.row.map(|row| format!("row {row}")),
            self.field.as_ref().map(|field| format!("{noun} {field:?}")),
        ];
        out.write_str(&parts.into_iter().flatten().collect::<Vec<_>>().join(", "))
    }
}

/// Refuses the setting `key` with `message` unless `holds`.
pub fn require(holds: bool, key: &str, message: impl fmt::Display) -> Result<()> {
    if holds { Ok(()) } else { Err(Error::Setting(key.to_owned(), message.to_string())) }
}

/// The refusal of a stored `thing` from a later release.
pub fn too_new(thing: &str, version: u64, newest: u64) -> String {
    format!(
        "the {thing} has format version {version}, and this Offbeat reads up to version {newest}. Install a newer Offbeat."
    )
}
