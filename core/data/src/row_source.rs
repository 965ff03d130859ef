//! Where a run of rows stands in its file.

use offbeat_policy::error::Place;

const EPISODE: u32 = 1 << 31;

#[derive(Clone, Copy, Default)]
pub struct RowSource {
    /// A line, an episode's number with its highest bit set, or 0 for the whole file.
    pub unit: u32,
    /// The rows of that unit that come before.
    pub before: u32,
}

impl RowSource {
    pub fn line(line: u64) -> Self {
        Self { unit: line.min((EPISODE - 1).into()) as u32, before: 0 }
    }

    pub fn episode(number: u32) -> Self {
        Self { unit: number | EPISODE, before: 0 }
    }

    #[must_use]
    pub fn after(self, rows: usize) -> Self {
        Self { before: self.before.saturating_add(rows as u32), ..self }
    }

    pub fn place(self, file: &str) -> Place {
        let line = (1..EPISODE).contains(&self.unit).then_some(self.unit.into());
        Place { line, episode: self.unit.checked_sub(EPISODE), ..Place::in_file(file) }
    }

    /// The place of one of `rows` rows. A line that holds only one needs no row number.
    pub fn place_of(self, file: &str, row: usize, rows: usize) -> Place {
        let place = self.place(file);
        let is_needed = place.line.is_none() || rows > 1 || self.before > 0;
        Place { row: is_needed.then_some(self.before as usize + row + 1), ..place }
    }
}
