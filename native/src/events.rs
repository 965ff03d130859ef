//! Metrics as a TensorBoard event file: TFRecord frames around `Event` messages in protocol buffers.

use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use crc::{CRC_32_ISCSI, Crc};
use offbeat_core::Result;
use offbeat_core::online::Training;
use offbeat_policy::protobuf::Message;

use crate::files::{unreadable, unwritable};
use crate::run_files::entries;

const EVALUATION: &str = "evaluation_return";
/// The field of an `Event` that holds a `Summary`.
const SUMMARY: u64 = 5;

/// The bytes and their masked CRC-32C.
fn checked(bytes: &[u8]) -> Vec<u8> {
    const CRC: Crc<u32> = Crc::<u32>::new(&CRC_32_ISCSI);
    [bytes, &CRC.checksum(bytes).rotate_right(15).wrapping_add(0xa282_ead8).to_le_bytes()].concat()
}

fn now() -> f64 {
    SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs_f64()
}

/// The step of the first frame if it holds a summary, whether that is of an evaluation, and the frame's length.
fn frame(bytes: &[u8]) -> Option<(Option<u64>, bool, usize)> {
    let length = usize::try_from(u64::from_le_bytes(*bytes.first_chunk()?)).ok()?.checked_add(16)?;
    // The length with its checksum, the time and the step's own tag come first.
    let rest = bytes.get(22..length)?;
    let (step, rest) = rest.split_at(1 + rest.iter().position(|byte| *byte < 0x80)?);
    let step = step.iter().rev().fold(0, |step, byte| step << 7 | u64::from(byte & 0x7f));
    let tag = Message::default().bytes(1, EVALUATION);
    let is_evaluation = rest.windows(tag.as_ref().len()).any(|window| window == tag.as_ref());
    Some(((u64::from(*rest.first()?) >> 3 == SUMMARY).then_some(step), is_evaluation, length))
}

/// Cuts off what was written after the checkpoint that `training` goes on from, since it will be written again.
fn rewind(path: &Path, training: &Training) -> Result<()> {
    let (bytes, mut kept) = (fs::read(path).map_err(|cause| unreadable(path, &cause))?, 0);
    let last = [
        training.iterations().last().map(|line| line.step),
        training.evaluations().last().map(|found| found.step),
    ];
    while let Some((_, _, length)) =
        frame(&bytes[kept..]).filter(|&(step, is_evaluation, _)| step <= last[usize::from(is_evaluation)])
    {
        kept += length;
    }
    let file = File::options().write(true).open(path);
    file.and_then(|file| file.set_len(kept as u64)).map_err(|cause| unwritable(path, &cause))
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
        let mut own =
            entries(folder).into_iter().filter(|path| path.extension().is_some_and(|end| end == "offbeat"));
        own.try_for_each(|path| rewind(&path, training))?;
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
        // A `SessionLog` with the status START, on which a running TensorBoard drops the later points that it has read.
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
        self.write(step, SUMMARY, Message::default().repeated(1, values))
    }

    /// Writes what is new. An evaluation stands at the step of the policy that it is about.
    pub fn add(&mut self, training: &Training) -> Result<()> {
        let (lines, evaluations) = (training.iterations(), training.evaluations());
        for line in &lines[std::mem::replace(&mut self.lines, lines.len())..] {
            let metrics = line.metrics.iter().map(|(name, value)| (name.as_str(), *value));
            self.scalars(line.step, metrics.filter(|(name, _)| !name.starts_with("evaluation_")))?;
        }
        for found in &evaluations[std::mem::replace(&mut self.evaluations, evaluations.len())..] {
            self.scalars(found.step, [(EVALUATION, found.mean_return)].into_iter())?;
        }
        Ok(())
    }
}
