//! A file of arrays that each have a row for every step, as D4RL's has.

use std::ops::Range;

use offbeat_policy::error::{Error, Place, Result};
use offbeat_policy::text::{count, list_names};

use super::frame::{Frames, Leaf, Path};
use super::{Reading, WINDOW, require_plausible};
use crate::finding::Finding;
use crate::value::Value;

pub type ReadRows<'a> = Box<dyn Fn(Range<usize>) -> std::result::Result<Value, String> + 'a>;

pub struct Stored<'a> {
    pub path: Path,
    pub shape: Vec<usize>,
    pub read: ReadRows<'a>,
}

impl Stored<'_> {
    fn rows(&self) -> usize {
        self.shape.first().copied().unwrap_or(0)
    }

    pub fn numbers(&self) -> usize {
        self.shape.iter().fold(1, |total, len| total.saturating_mul(*len))
    }

    fn refuse(&self, reading: &Reading, message: String) -> Error {
        Error::Data(Place::in_file(reading.loader.file_name()).at_field(self.path.join("/")), message)
    }

    pub fn leaf(&self, reading: &Reading, rows: Range<usize>) -> Result<Leaf> {
        let remedy = "If the file is cut off or damaged, copy it again. Otherwise save plain numbers, with the writer's default options.";
        let values = (self.read)(rows)
            .map_err(|cause| self.refuse(reading, format!("cannot be read ({cause}). {remedy}")))?;
        Ok((self.path.clone(), values))
    }
}

/// `size` is that of the file.
pub fn read(reading: &mut Reading, mut arrays: Vec<Stored>, size: u64) -> Result<()> {
    for array in arrays.iter_mut().filter(|array| array.path == ["infos", "action_log_probs"]) {
        array.path.remove(0);
    }
    let mut frames = Frames::new(reading, &arrays.iter().map(|array| array.path.clone()).collect::<Vec<_>>());
    let lengths: Vec<_> = arrays.iter().filter(|array| frames.needs(&array.path)).map(Stored::rows).collect();
    let usual = |rows: &usize| (*rows > 0, lengths.iter().filter(|other| *other == rows).count());
    let rows = lengths.iter().copied().max_by_key(usual).unwrap_or(0);
    let (needed, unused): (Vec<_>, Vec<_>) = arrays
        .into_iter()
        .partition(|array| frames.needs(&array.path) && (array.rows() == rows || !frames.is_table()));
    if let Some(odd) = needed.iter().find(|array| array.rows() != rows) {
        let [own, usual] = [odd.rows(), rows].map(|rows| count(rows, "row"));
        return Err(odd.refuse(
            reading,
            format!("has {own}, but the others have {usual}. Give each one row for each step."),
        ));
    }
    if !unused.is_empty() {
        let names: Vec<_> = unused.iter().map(|array| array.path.join("/")).collect();
        let note = Finding::note(format!("these arrays were not read: {}.", list_names(&names)));
        reading.loader.add_finding(note.at(Place::in_file(reading.loader.file_name())));
    }
    let numbers =
        needed.iter().fold(0, |total: usize, array| total.saturating_add(array.numbers().max(rows)));
    require_plausible(reading.loader.file_name(), numbers as u64, size)?;
    let window = (WINDOW / (numbers / rows.max(1)).max(1)).max(1);
    for start in (0..rows).step_by(window) {
        let leaf = |array: &Stored| array.leaf(reading, start..rows.min(start + window));
        let leaves = needed.iter().map(leaf).collect::<Result<_>>()?;
        frames.take(reading, leaves)?;
    }
    frames.finish(reading)
}
