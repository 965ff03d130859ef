//! Writes a policy as an ONNX file or as SQL.

use std::path::Path;

use offbeat_core::Result;
use offbeat_data::sql::to_sql;
use offbeat_policy::TrainedPolicy;
use offbeat_policy::wording::OVERWRITE;

use crate::files::{AtomicFile, read_up_to, refuse};
use crate::policies::MAX_POLICY_BYTES;

#[derive(Clone, Copy, PartialEq)]
pub enum Format {
    Onnx,
    Sql,
    Policy,
}

impl Format {
    /// As a message has it, and as a file's ending does.
    pub fn name(self) -> &'static str {
        ["ONNX", "SQL", "safetensors"][self as usize]
    }

    /// Whether a file is of this kind, by its ending or its content.
    fn holds(self, path: &Path, bytes: &[u8]) -> bool {
        let is_named = path.extension().is_some_and(|end| end.eq_ignore_ascii_case(self.name()));
        match self {
            _ if TrainedPolicy::from_bytes(bytes).is_ok() => self == Self::Policy,
            // An ONNX file starts with the tag of its version.
            Self::Onnx => is_named || bytes.starts_with(&[8]),
            Self::Sql => is_named || bytes.starts_with(b"(WITH"),
            Self::Policy => false,
        }
    }

    /// `overwrite` replaces only a file of the same kind.
    pub fn write(self, policy: &TrainedPolicy, path: &Path, overwrite: bool) -> Result<()> {
        let bytes = match self {
            Self::Onnx => policy.to_onnx(),
            Self::Sql => to_sql(policy)?.into_bytes(),
            Self::Policy => policy.to_bytes()?,
        };
        if overwrite && path.is_file() {
            let old = read_up_to(path, MAX_POLICY_BYTES)?.unwrap_or_default();
            if !old.is_empty() && !self.holds(path, &old) {
                return Err(refuse(
                    path,
                    format!(
                        "is no {} file, and {OVERWRITE} replaces only those. Give another name.",
                        self.name()
                    ),
                ));
            }
        }
        let mut file = if overwrite { AtomicFile::replace(path) } else { AtomicFile::create(path) }?;
        file.write(&bytes)?;
        file.finish()
    }
}
