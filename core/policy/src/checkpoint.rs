//! A checkpoint: named values in one file. `docs/files.md` gives the layout.
//!
//! Whatever has state lists it once, in a function `save_or_load`, which a [`Checkpoint`] uses both to write and to read.
//! So nothing can be written and then forgotten when it is read.

use std::collections::BTreeMap;

use serde::Serialize;
use serde::de::DeserializeOwned;
use xxhash_rust::xxh3::{Xxh3, xxh3_64};

use crate::error::{Error, Result, too_new};
use crate::trained::TrainedPolicy;

const MAGIC: &[u8] = b"OFFBEAT STATE\n";
/// The version of the format that this build writes, and the newest that it reads.
const VERSION: u64 = 2;
/// The parts of names that version 1 had, each with what it is called now.
const RENAMED: [(&str, &str); 17] = [
    ("pupils", "training_ids"),
    ("keeper", "best_policy"),
    ("student", "agent_state"),
    ("method", "algorithm"),
    ("teacher", "initial_policy"),
    ("lanes", "agent_episodes"),
    ("tally", "running_metrics"),
    ("slots", "sub_envs"),
    ("links", "transitions"),
    ("owed", "due_updates"),
    ("furthest", "most_updates"),
    ("worlds", "envs"),
    ("floors", "markets"),
    ("acting", "policy_params"),
    ("tuned", "temperature_updates"),
    ("begun", "latest_request"),
    ("shown", "reported_evaluations"),
];

pub type Sink<'a> = &'a mut dyn FnMut(&[u8]) -> Result<()>;

enum Mode<'a> {
    Write(Sink<'a>),
    Read(BTreeMap<String, &'a [u8]>),
}

pub struct Checkpoint<'a> {
    mode: Mode<'a>,
    /// The names that lead to the present place, each with a dot after it.
    path: String,
}

fn damaged(problem: &str) -> Error {
    Error::Damaged(format!("the checkpoint is damaged: {problem}."))
}

/// Takes a number of 8 bytes from the front.
fn take_number(bytes: &mut &[u8]) -> Option<u64> {
    Some(u64::from_le_bytes(bytes.split_off(..8)?.try_into().ok()?))
}

fn take_piece<'a>(bytes: &mut &'a [u8]) -> Option<&'a [u8]> {
    let size = usize::try_from(take_number(bytes)?).ok()?;
    bytes.split_off(..size)
}

fn present_name(stored: &[u8], version: u64) -> String {
    let stored = String::from_utf8_lossy(stored);
    let renamed =
        |part: &str| RENAMED.iter().find(|(old, _)| version == 1 && *old == part).map(|(_, new)| *new);
    let parts: Vec<&str> = stored.split('.').map(|part: &str| renamed(part).unwrap_or(part)).collect();
    parts.join(".")
}

impl<'a> Checkpoint<'a> {
    /// Passes a whole file to `sink`, piece by piece, so that a large replay is never copied.
    pub fn write(sink: Sink, save_or_load: impl FnOnce(&mut Checkpoint) -> Result<()>) -> Result<()> {
        let mut hash = Xxh3::new();
        let mut hashed = |bytes: &[u8]| {
            hash.update(bytes);
            sink(bytes)
        };
        hashed(&[MAGIC, &VERSION.to_le_bytes()].concat())?;
        save_or_load(&mut Checkpoint { mode: Mode::Write(&mut hashed), path: String::new() })?;
        sink(&hash.digest().to_le_bytes())
    }

    pub fn to_bytes(save_or_load: impl FnOnce(&mut Checkpoint) -> Result<()>) -> Result<Vec<u8>> {
        let mut all = Vec::new();
        let mut sink = |bytes: &[u8]| {
            all.extend_from_slice(bytes);
            Ok(())
        };
        Self::write(&mut sink, save_or_load).map(|()| all)
    }

    /// Opens a file that is whole.
    pub fn read(file: &'a [u8]) -> Result<Self> {
        let (content, sum) = file.split_last_chunk().ok_or_else(|| damaged("it is cut short"))?;
        let mut rest = content.strip_prefix(MAGIC).ok_or_else(|| damaged("it does not begin as one"))?;
        let version = take_number(&mut rest).unwrap_or_default();
        if version > VERSION {
            return Err(Error::PolicyFile(too_new("checkpoint", version, VERSION)));
        }
        if xxh3_64(content) != u64::from_le_bytes(*sum) {
            return Err(damaged("it is cut short, or its content has changed"));
        }
        let entries = std::iter::from_fn(|| take_piece(&mut rest).zip(take_piece(&mut rest)));
        let entries = entries.map(|(name, content)| (present_name(name, version), content));
        Ok(Self { mode: Mode::Read(entries.collect()), path: String::new() })
    }

    pub fn is_reading(&self) -> bool {
        matches!(self.mode, Mode::Read(_))
    }

    pub fn inside<T>(&mut self, name: &str, save_or_load: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        let outer = self.path.len();
        self.path.extend([name, "."]);
        let kept = save_or_load(self);
        self.path.truncate(outer);
        kept
    }

    fn misfit(&self, name: &str) -> Error {
        damaged(&format!("its `{}{name}` does not fit the job", self.path))
    }

    /// Writes `own`, or gives what was written.
    fn exchange(&mut self, name: &str, own: &[u8]) -> Result<Option<&'a [u8]>> {
        let whole = format!("{}{name}", self.path);
        match &mut self.mode {
            Mode::Read(entries) => entries.get(&whole).copied().map(Some).ok_or_else(|| self.misfit(name)),
            Mode::Write(sink) => {
                let [name_size, size] = [whole.len(), own.len()].map(|size| (size as u64).to_le_bytes());
                sink(&[&name_size, whole.as_bytes(), &size].concat())?;
                sink(own).map(|()| None)
            }
        }
    }

    pub fn value<T: Serialize + DeserializeOwned>(&mut self, name: &str, value: &mut T) -> Result<()> {
        let mut own = Vec::new();
        if !self.is_reading() {
            ciborium::into_writer(value, &mut own)
                .map_err(|cause| Error::Failed(format!("`{name}` cannot be written: {cause}")))?;
        }
        if let Some(stored) = self.exchange(name, &own)? {
            *value = ciborium::from_reader(stored).map_err(|_| self.misfit(name))?;
        }
        Ok(())
    }

    /// Plain numbers, of which there may be billions.
    pub fn numbers<T: bytemuck::Pod>(&mut self, name: &str, numbers: &mut Vec<T>) -> Result<()> {
        if let Some(stored) = self.exchange(name, bytemuck::cast_slice(numbers))? {
            if !stored.len().is_multiple_of(size_of::<T>()) {
                return Err(self.misfit(name));
            }
            *numbers = stored.chunks_exact(size_of::<T>()).map(bytemuck::pod_read_unaligned).collect();
        }
        Ok(())
    }

    /// Numbers of which the job decides how many there are.
    pub fn fixed<T: bytemuck::Pod>(&mut self, name: &str, numbers: &mut Vec<T>) -> Result<()> {
        let count = numbers.len();
        self.numbers(name, numbers)?;
        if numbers.len() == count { Ok(()) } else { Err(self.misfit(name)) }
    }

    /// A list of any length, each item as its bytes.
    pub fn files(&mut self, name: &str, files: &mut Vec<Vec<u8>>) -> Result<()> {
        let mut count = files.len();
        self.value(name, &mut count)?;
        files.resize(count.min(u16::MAX.into()), Vec::new());
        files.iter_mut().enumerate().try_for_each(|(at, file)| self.numbers(&format!("{name}.{at}"), file))
    }

    pub fn policies(&mut self, name: &str, policies: &mut Vec<TrainedPolicy>) -> Result<()> {
        let mut files = policies.iter().map(TrainedPolicy::to_bytes).collect::<Result<_>>()?;
        self.files(name, &mut files)?;
        if self.is_reading() {
            *policies = files.iter().map(|file| TrainedPolicy::from_bytes(file)).collect::<Result<_>>()?;
        }
        Ok(())
    }

    /// Writes `own`, or says whether that is what was written.
    pub fn agrees<T: Serialize + DeserializeOwned + PartialEq + Clone>(
        &mut self,
        name: &str,
        own: &T,
    ) -> Result<bool> {
        let mut stored = own.clone();
        self.value(name, &mut stored).map(|()| stored == *own)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn save_or_load(checkpoint: &mut Checkpoint, (value, numbers): &mut (f64, Vec<f32>)) -> Result<()> {
        checkpoint.inside("part", |checkpoint| checkpoint.value("value", value))?;
        checkpoint.fixed("numbers", numbers)
    }

    #[test]
    fn state_comes_back_exactly_and_any_changed_or_missing_byte_is_noticed() {
        let (mut state, mut other) = ((f64::NEG_INFINITY, vec![0.1, -1e-40]), (0.0, vec![0.0; 2]));
        let file = Checkpoint::to_bytes(|checkpoint| save_or_load(checkpoint, &mut state)).unwrap();
        save_or_load(&mut Checkpoint::read(&file).unwrap(), &mut other).unwrap();
        assert_eq!(state, other);
        assert!(save_or_load(&mut Checkpoint::read(&file).unwrap(), &mut (0.0, vec![0.0; 3])).is_err());
        for at in 0..file.len() {
            let mut changed = file.clone();
            changed[at] ^= 4;
            assert!(Checkpoint::read(&changed).is_err() && Checkpoint::read(&file[..at]).is_err());
        }
    }
}
