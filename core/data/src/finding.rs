//! What the data check has to say.

use std::fmt;

use offbeat_policy::error::Place;
use offbeat_policy::space::list_names;
use offbeat_policy::wording::Setting;
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Severity {
    /// The log can be inspected, but not learned from or judged on.
    Error,
    /// The result may be wrong unless the user acts.
    Warning,
    /// A guess that was made, or something that was left out.
    Note,
}

impl Severity {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Error => "error",
            Self::Warning => "warning",
            Self::Note => "note",
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Finding {
    pub severity: Severity,
    #[serde(flatten)]
    pub place: Place,
    pub message: String,
    /// The setting that settles it, for a front end that shows its control then.
    #[serde(skip)]
    pub setting: Option<Setting>,
}

impl Finding {
    pub fn error(message: impl Into<String>) -> Self {
        Self { severity: Severity::Error, place: Place::default(), message: message.into(), setting: None }
    }

    pub fn warning(message: impl Into<String>) -> Self {
        Self { severity: Severity::Warning, ..Self::error(message) }
    }

    pub fn note(message: impl Into<String>) -> Self {
        Self { severity: Severity::Note, ..Self::error(message) }
    }

    /// Names the files that were not read because their names are not those of logs.
    pub fn passed_over(names: &[String]) -> Option<Self> {
        let message =
            || format!("these files do not look like logs, and were not read: {}.", list_names(names));
        (!names.is_empty()).then(|| Self::note(message()))
    }

    #[must_use]
    pub fn at(self, place: Place) -> Self {
        Self { place, ..self }
    }

    #[must_use]
    pub fn settled_by(self, setting: Setting) -> Self {
        Self { setting: Some(setting), ..self }
    }

    /// The finding as it reads on its own, with a capital unless it starts with a file's name.
    pub fn sentence(&self) -> String {
        let mut text = self.to_string();
        if let Some(first) = text.get_mut(..1).filter(|_| self.place.file.is_none()) {
            first.make_ascii_uppercase();
        }
        text
    }
}

impl fmt::Display for Finding {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(&self.place.describe(&self.message))
    }
}

/// How often something happened, and where it first did.
#[derive(Default)]
pub(crate) struct Tally {
    pub count: usize,
    first: Option<Place>,
}

impl Tally {
    pub fn add(&mut self, place: impl FnOnce() -> Place) {
        self.count += 1;
        self.first.get_or_insert_with(place);
    }

    /// A finding at the first place, if there was one.
    pub fn finding(self, describe: impl FnOnce(usize) -> Finding) -> Option<Finding> {
        self.first.map(|place| describe(self.count).at(place))
    }
}
