//! Metrics as a TensorBoard event file: TFRecord frames around `Event` messages in protocol buffers.

use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use crc::{CRC_32_ISCSI, Crc};
use offbeat_core::Result;
use offbeat_core::online::Training;
use offbeat_policy::protobuf::Message;

use crate::files::unwritable;

/// The bytes and their masked CRC-32C.
fn checked(bytes: &[u8]) -> Vec<u8> {
    const CRC: Crc<u32> = Crc::<u32>::new(&CRC_32_ISCSI);
    [bytes, &CRC.checksum(bytes).rotate_right(15).wrapping_add(0xa282_ead8).to_le_bytes()].concat()
}

fn now() -> f64 {
    SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs_f64()
}

pub struct Events {
    path: PathBuf,
    file: File,
    /// How many are written.
    lines: usize,
    evaluations: usize,
}

impl Events {
    /// For what follows in a run.
    pub fn create(folder: &Path, training: &Training) -> Result<Self> {
        let path = folder.join(format!("events.out.tfevents.{:.3}.offbeat", now()));
        let file = fs::create_dir_all(folder)
            .and_then(|()| File::create(&path))
            .map_err(|cause| unwritable(&path, &cause))?;
        let mut events = Self {
            path,
            file,
            lines: training.iterations().len(),
            evaluations: training.evaluations().len(),
        };
        events.write(0, 3, "brain.Event:2")?;
        // A `SessionLog` with the status START, on which TensorBoard drops what a killed run wrote after its checkpoint.
        events.write(training.steps() + 1, 7, Message::default().integer(1, 1)).map(|()| events)
    }

    /// An `Event`: its time, its step and one more field.
    fn write(&mut self, step: u64, field: u64, value: impl AsRef<[u8]>) -> Result<()> {
        let event = Message::default().double(1, now()).integer(2, step).bytes(field, value);
        let record =
            [checked(&(event.as_ref().len() as u64).to_le_bytes()), checked(event.as_ref())].concat();
        self.file.write_all(&record).map_err(|cause| unwritable(&self.path, &cause))
    }

    /// A `Summary` of `Value`s, each a tag and a simple value.
    fn scalars<'a>(&mut self, step: u64, values: impl Iterator<Item = (&'a str, f64)>) -> Result<()> {
        let values = values.map(|(name, value)| Message::default().bytes(1, name).float(2, value as f32));
        self.write(step, 5, Message::default().repeated(1, values))
    }

    /// Writes what is new. An evaluation stands at the step of the policy that it is about.
    pub fn add(&mut self, training: &Training) -> Result<()> {
        let (lines, evaluations) = (training.iterations(), training.evaluations());
        for line in &lines[std::mem::replace(&mut self.lines, lines.len())..] {
            let metrics = line.metrics.iter().map(|(name, value)| (name.as_str(), *value));
            self.scalars(line.step, metrics.filter(|(name, _)| !name.starts_with("evaluation_")))?;
        }
        for found in &evaluations[std::mem::replace(&mut self.evaluations, evaluations.len())..] {
            self.scalars(found.step, [("evaluation_return", found.mean_return)].into_iter())?;
        }
        Ok(())
    }
}
