//! An error as the worker and the server tell it to the page.

use offbeat_policy::error::Error;
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Cause {
    BadInput,
    /// A cell can be read in two ways.
    Ambiguous,
    TooLarge,
    Other,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Failure {
    pub cause: Cause,
    /// That of the setting at fault, which the message then leaves out.
    pub key: Option<String>,
    pub message: String,
}

impl Failure {
    pub fn other(message: impl ToString) -> Self {
        Self { cause: Cause::Other, key: None, message: message.to_string() }
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        match error {
            Error::Setting(key, message) => Self { cause: Cause::BadInput, key: Some(key), message },
            Error::Ambiguous(..) => Self { cause: Cause::Ambiguous, ..Self::other(error) },
            _ if error.is_bad_input() => Self { cause: Cause::BadInput, ..Self::other(error) },
            _ => Self::other(error),
        }
    }
}
