//! Files that store named columns: works out whose layout the names are, and passes their rows on.

use offbeat_policy::error::{Error, Result};

use super::{Reading, chunks, minari};
use crate::fields::{Field, Fields};
use crate::flatten::rows_of;
use crate::rllib::{PREFIX, unpack};
use crate::row_source::RowSource;
use crate::value::Value;

/// The names from the file's root down to a column that has no named parts.
pub type Path = Vec<String>;
/// Some rows of such a column.
pub type Leaf = (Path, Value);

/// Which of RLlib's policies took a step.
const MODULE: &str = "module_id";

#[derive(Clone, Copy, PartialEq)]
enum Layout {
    /// RLlib's or D4RL's fields.
    Steps,
    /// RLlib's episodes, as msgpack.
    Chunks,
    /// One episode, with a last row of padding.
    Minari,
    Table,
}

pub struct Frames {
    layout: Layout,
    /// Whether rows without an id go on in the next file.
    continues: bool,
    rows: usize,
    /// Minari's episode so far.
    held: Vec<Leaf>,
}

impl Frames {
    pub fn new(reading: &Reading, paths: &[Path]) -> Self {
        let has_name = |name: &str| paths.iter().any(|path| path[0] == name);
        let has = |field: Field| paths.iter().any(|path| Field::find_any_name(&path[0]) == Some(field));
        let is_part = reading
            .loader
            .file_name()
            .rsplit(['/', '\\'])
            .next()
            .is_some_and(|name| name.starts_with("part-"));
        let layout = match [Field::Obs, Field::Actions, Field::Rewards].into_iter().all(has) {
            _ if reading.loader.wants_table => Layout::Table,
            true if is_part && has_name("observations") && has_name("truncations") => Layout::Minari,
            true => Layout::Steps,
            false if paths.len() == 1 && has_name("item") => Layout::Chunks,
            false => Layout::Table,
        };
        Self { layout, continues: has(Field::NewObs) && has_name("obs"), rows: 0, held: Vec::new() }
    }

    pub fn is_table(&self) -> bool {
        self.layout == Layout::Table
    }

    /// Whether a column has to be decoded.
    pub fn needs(&self, path: &[String]) -> bool {
        matches!(self.layout, Layout::Table | Layout::Chunks)
            || path[0] == MODULE
            || Field::find_any_name(&path[0]).is_some()
    }

    /// Takes the next rows of the columns that are needed.
    pub fn take(&mut self, reading: &mut Reading, leaves: Vec<Leaf>) -> Result<()> {
        let rows = leaves.first().and_then(|(_, values)| rows_of(values)).unwrap_or(0);
        let row_source = RowSource::default().after(self.rows);
        self.rows += rows;
        match self.layout {
            Layout::Steps => return self.steps(reading, leaves, rows, row_source),
            Layout::Minari if self.held.is_empty() => self.held = leaves,
            Layout::Minari => {
                for ((_, held), (_, more)) in self.held.iter_mut().zip(leaves) {
                    let mut rows = std::mem::replace(held, Value::Null).into_rows();
                    rows.extend(more.into_rows());
                    *held = Value::List(rows);
                }
            }
            Layout::Chunks => {
                let items = leaves.into_iter().flat_map(|(_, values)| values.into_rows());
                items
                    .enumerate()
                    .try_for_each(|(row, item)| chunks::read(reading, &item, row_source.after(row)))?;
            }
            Layout::Table => {
                let mut columns: Vec<_> = leaves
                    .into_iter()
                    .map(|(path, values)| (path.join("."), values.into_rows().into_iter()))
                    .collect();
                for _ in 0..rows {
                    let cells = columns
                        .iter_mut()
                        .map(|(name, values)| (&**name, values.next().unwrap_or(Value::Null)));
                    reading.loader.sheet.push_named(cells)?;
                }
            }
        }
        reading.report()
    }

    pub fn finish(self, reading: &mut Reading) -> Result<()> {
        if self.held.is_empty() {
            return Ok(());
        }
        reading.steps(minari::episode(nest(self.held), true), None, Some(0), RowSource::default())
    }

    fn steps(
        &self,
        reading: &mut Reading,
        mut leaves: Vec<Leaf>,
        rows: usize,
        row_source: RowSource,
    ) -> Result<()> {
        for (path, values) in &mut leaves {
            let Value::List(cells) = values else { continue };
            for (row, cell) in cells.iter_mut().enumerate() {
                if let Value::Text(text) = cell
                    && text.as_bytes().starts_with(PREFIX)
                {
                    let place = || {
                        row_source.place_of(reading.loader.file_name(), row, rows).at_field(path.join("."))
                    };
                    *cell = unpack(text.as_bytes()).map_err(|message| Error::Data(place(), message))?;
                }
            }
        }
        let modules =
            leaves.iter().find(|(path, _)| path[0] == MODULE).map(|(_, values)| values.clone().into_rows());
        let (columns, mut start) = (nest(leaves), 0);
        for run in modules.unwrap_or_else(|| vec![Value::Null; rows]).chunk_by(|a, b| a == b) {
            let part =
                |(name, values): &(String, Value)| (name.clone(), values.rows(start..start + run.len()));
            let policy = if let Value::Text(name) = &run[0] { Some(name.clone()) } else { None };
            let fields = Fields::named(columns.iter().map(part).collect());
            reading.steps(fields, policy, (!self.continues).then_some(0), row_source.after(start))?;
            start += run.len();
        }
        Ok(())
    }
}

/// Joins the leaves that have a parent in common.
pub fn nest(leaves: Vec<Leaf>) -> Vec<(String, Value)> {
    let mut parents: Vec<(String, Vec<Leaf>)> = Vec::new();
    for (mut path, values) in leaves.into_iter().filter(|(path, _)| !path.is_empty()) {
        let name = path.remove(0);
        match parents.iter_mut().rfind(|(own, _)| *own == name) {
            Some((_, children)) => children.push((path, values)),
            None => parents.push((name, vec![(path, values)])),
        }
    }
    let join = |(name, mut children): (String, Vec<Leaf>)| {
        if children[0].0.is_empty() {
            return (name, children.swap_remove(0).1);
        }
        // Minari names a tuple's parts `0` or `_index_0`.
        let (mut parts, index) =
            (nest(children), |key: &str| key.trim_start_matches("_index_").parse::<usize>().ok());
        parts.sort_by_key(|(key, _)| index(key));
        let is_tuple = parts.iter().enumerate().all(|(at, (key, _))| index(key) == Some(at));
        (
            name,
            if is_tuple {
                Value::Tuple(parts.into_iter().map(|(_, part)| part).collect())
            } else {
                Value::Dict(parts)
            },
        )
    };
    parents.into_iter().map(join).collect()
}
