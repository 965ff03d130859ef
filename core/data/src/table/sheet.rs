//! The cells of all of a log's tables, as they were written, under one header.

use std::borrow::Cow;
use std::collections::{HashMap, HashSet};

use foldhash::fast::FixedState;
use offbeat_policy::error::{Error, Place, Result};
use offbeat_policy::fold;
use offbeat_policy::space::{column_name, list_names};
use offbeat_policy::text::count;
use percent_encoding::percent_decode_str;

use crate::finding::Finding;
use crate::formats::hexadecimal;
use crate::row_source::RowSource;
use crate::store::{Bytes, Column, Sink};
use crate::value::Value;

/// As many as a sheet of Excel has.
pub const MAX_COLUMNS: usize = 16_384;

/// A cell starts with one of these, or with its text's length plus `TEXT`.
const BLANK: u8 = 0;
const NUMBER: u8 = 1;
const LONG_TEXT: u8 = 2;
const TEXT: u8 = 3;

#[derive(Clone, Debug, PartialEq)]
pub enum Cell<'a> {
    Blank,
    Number(f64),
    Text(Cow<'a, str>),
}

impl Cell<'_> {
    pub fn is_blank(&self) -> bool {
        matches!(self, Self::Blank) || matches!(self, Self::Text(text) if text.trim().is_empty())
    }

    pub fn text(&self) -> Cow<'_, str> {
        match self {
            Self::Blank => "".into(),
            Self::Number(value) => number_text(*value).into(),
            Self::Text(text) => text.trim().into(),
        }
    }

    pub fn into_owned(self) -> Cell<'static> {
        match self {
            Self::Blank => Cell::Blank,
            Self::Number(value) => Cell::Number(value),
            Self::Text(text) => Cell::Text(text.into_owned().into()),
        }
    }
}

/// The shortest spelling. An f32 that was widened gets back the one it had.
pub fn number_text(value: f64) -> String {
    let text = if value == 0.0 || (1e-6..1e17).contains(&value.abs()) {
        (value + 0.0).to_string()
    } else {
        format!("{value:e}")
    };
    let was_narrow = text.len() > 15 && value.fract() != 0.0 && f64::from(value as f32) == value;
    if was_narrow { (value as f32).to_string() } else { text }
}

#[derive(Clone, Default)]
pub struct File {
    pub name: String,
    /// Its number among all of the log's files.
    pub index: usize,
    /// That of a CSV.
    pub separator: Option<u8>,
    /// Whether it was in anything but plain UTF-8, as a spreadsheet's files are.
    pub is_marked: bool,
    /// Set if it was made from another sheet, which has taken what its folders say.
    pub is_derived: bool,
}

#[derive(Default)]
pub struct SheetWriter {
    names: Vec<String>,
    headers: Vec<String>,
    /// The columns by their names in earlier files, exact and folded.
    known: HashMap<String, usize, FixedState>,
    of_folders: Vec<usize>,
    files: Vec<File>,
    /// The file that is being read, its rows, and the column of each of its names.
    pub file: File,
    rows: u32,
    columns: HashMap<String, usize, FixedState>,
    taken: HashSet<usize, FixedState>,
    /// What its folders' names say, by column.
    constants: Vec<(usize, String)>,
    /// The columns that earlier files have.
    earlier: usize,
    starts: Vec<usize>,
    flushed: usize,
    pending: Vec<u8>,
    findings: Vec<Finding>,
}

impl SheetWriter {
    pub fn begin_file(&mut self, name: &str, index: usize) {
        (self.file, self.rows) = (File { name: name.to_owned(), index, ..File::default() }, 0);
        self.columns.clear();
        self.taken.clear();
        for (column, name) in self.names.iter().enumerate().skip(self.earlier) {
            self.known.entry(fold(name)).or_insert(column);
            self.known.insert(name.clone(), column);
        }
        self.earlier = self.names.len();
    }

    /// Gives the file's number of rows.
    pub fn end_file(&mut self, sink: &mut dyn Sink) -> Result<usize> {
        let shared = self.columns.values().filter(|column| **column < self.earlier).count();
        if self.rows > 0 && 2 * shared < self.earlier.min(self.columns.len()) {
            let (first, names) = (&self.files[0].name, list_names(&self.names[..self.earlier]));
            return Err(self.refuse(
                None,
                format!(
                    "has other columns than {first}, which has {names}. Give only tables of the same kind."
                ),
            ));
        }
        if self.rows == 0 {
            // A file without rows adds no columns.
            self.names.truncate(self.earlier);
            self.headers.truncate(self.earlier);
        }
        self.files.extend((self.rows > 0).then(|| self.file.clone()));
        self.flush(sink).map(|()| self.rows as usize)
    }

    /// Whether the current file has named any columns.
    pub fn has_header(&self) -> bool {
        !self.columns.is_empty()
    }

    pub fn flush(&mut self, sink: &mut dyn Sink) -> Result<()> {
        if !self.pending.is_empty() {
            sink.append(Column::Cells, &self.pending)?;
            self.flushed += self.pending.len();
            self.pending.clear();
        }
        Ok(())
    }

    pub fn bytes(&self) -> usize {
        self.flushed + 8 * self.starts.len()
    }

    pub fn file_names(&self) -> Vec<String> {
        self.files.iter().map(|file| file.name.clone()).collect()
    }

    fn place(&self, row: Option<u32>) -> Place {
        Place { row: row.map(|row| row as usize), ..Place::in_file(&self.file.name) }
    }

    pub fn refuse(&self, row: Option<u32>, message: impl Into<String>) -> Error {
        Error::Data(self.place(row), message.into())
    }

    /// Says something about the current file. Of many files, only the first few are shown.
    pub fn remark(&mut self, row: Option<u32>, finding: Finding) {
        if self.findings.iter().filter(|known| known.message == finding.message).count() < 3 {
            self.findings.push(finding.at(self.place(row)));
        }
    }

    /// The column of one of the current file's names, which it wrote as `header`. An earlier file may have spelled
    /// it in another case.
    pub fn column(&mut self, name: &str, header: &str) -> Result<usize> {
        if let Some(column) = self.columns.get(name) {
            return Ok(*column);
        }
        let earlier = self.known.get(name).or_else(|| self.known.get(&fold(name))).copied();
        let column = earlier.filter(|column| !self.taken.contains(column)).unwrap_or(self.names.len());
        if column == self.names.len() {
            if column == MAX_COLUMNS {
                return Err(self.too_wide(None));
            }
            self.names.push(name.to_owned());
            self.headers.push(header.to_owned());
        }
        self.taken.insert(column);
        self.columns.insert(name.to_owned(), column);
        Ok(column)
    }

    pub fn too_wide(&self, row: Option<u32>) -> Error {
        self.refuse(
            row,
            format!(
                "has more than {}, which is the limit. Give one row for each decision, and fewer columns.",
                count(MAX_COLUMNS, "column")
            ),
        )
    }

    /// Adds a row whose cells are in the sheet's own order. `number` is the one that a spreadsheet shows.
    pub fn push(&mut self, number: u32, cells: &[Cell]) -> Result<()> {
        if self.starts.len() == u32::MAX as usize {
            return Err(self.refuse(
                None,
                format!("the log has more than {}. Give fewer files.", count(self.starts.len(), "row")),
            ));
        }
        if self.rows == 0 && !self.file.is_derived {
            self.add_folders()?;
        }
        let mut cells = Cow::Borrowed(cells);
        for (column, value) in &self.constants {
            let cells = cells.to_mut();
            cells.resize(cells.len().max(column + 1), Cell::Blank);
            cells[*column] = Cell::Text(value.into());
        }
        self.rows += 1;
        self.starts.push(self.flushed + self.pending.len());
        let bytes = &mut self.pending;
        bytes.extend([self.files.len() as u32, number].map(u32::to_le_bytes).as_flattened());
        for cell in cells.iter() {
            match cell {
                Cell::Number(value) if !value.is_nan() => {
                    bytes.push(NUMBER);
                    bytes.extend(value.to_le_bytes());
                }
                Cell::Text(text) if !cell.is_blank() => {
                    match u8::try_from(text.len() + usize::from(TEXT)) {
                        Ok(tag) => bytes.push(tag),
                        Err(_) => {
                            bytes.extend([LONG_TEXT].into_iter().chain((text.len() as u32).to_le_bytes()))
                        }
                    }
                    bytes.extend(text.as_bytes());
                }
                _ => bytes.push(BLANK),
            }
        }
        Ok(())
    }

    /// A folder such as `region=north` is a column, unless the file has that itself.
    fn add_folders(&mut self) -> Result<()> {
        self.constants.clear();
        let path = self.file.name.clone();
        for (name, value) in path.rsplit(['/', '\\']).skip(1).filter_map(|folder| folder.split_once('=')) {
            let [name, value] = [name, value].map(|text| percent_decode_str(text).decode_utf8_lossy());
            if !name.is_empty() && !self.columns.contains_key(&*name) {
                let column = self.column(&name, &name)?;
                self.of_folders.extend((column >= self.earlier).then_some(column));
                self.constants
                    .extend((value != "__HIVE_DEFAULT_PARTITION__").then(|| (column, value.into())));
            }
        }
        Ok(())
    }

    /// Adds a JSON record. One that only wraps a list of records stands for those.
    pub fn push_record(&mut self, record: Value) -> Result<()> {
        let Value::Dict(mut entries) = record else { return Ok(()) };
        let is_wrapper = |value: &Value| matches!(value, Value::List(items) if items.len() > 1 && matches!(items[0], Value::Dict(_)));
        let is_alone = entries.len() == 1;
        if let Some((_, list)) =
            entries.iter_mut().find(|(key, value)| (is_alone || key == "data") && is_wrapper(value))
        {
            return std::mem::replace(list, Value::Null)
                .into_rows()
                .into_iter()
                .try_for_each(|record| self.push_record(record));
        }
        let is_column = |(_, value): &(String, Value)| matches!(value, Value::Dict(cells) if cells.len() > 1 && cells.iter().all(|(key, _)| key.parse::<u64>().is_ok()));
        if self.rows == 0 && entries.len() > 1 && entries.iter().all(is_column) {
            return Err(self.refuse(None, "holds one object for each column. Write a list of records; in pandas, `to_json(orient=\"records\")`."));
        }
        self.push_named(
            entries.iter_mut().map(|(key, value)| (&**key, std::mem::replace(value, Value::Null))),
        )
    }

    /// Adds a row whose cells have names, and may be lists or have parts.
    pub fn push_named<'a>(&mut self, values: impl Iterator<Item = (&'a str, Value)>) -> Result<()> {
        let mut cells = Vec::with_capacity(self.names.len());
        values.into_iter().try_for_each(|(name, value)| self.spread(name, value, &mut cells))?;
        self.push(self.rows + 1, &cells)
    }

    fn spread(&mut self, name: &str, value: Value, cells: &mut Vec<Cell>) -> Result<()> {
        let items = match value {
            Value::Dict(entries) => {
                return entries
                    .into_iter()
                    .try_for_each(|(key, part)| self.spread(&format!("{name}.{key}"), part, cells));
            }
            Value::Array(array) => array.numbers.into_values(),
            Value::List(items) | Value::Tuple(items) => items,
            Value::Null => return self.set(name, Cell::Blank, cells),
            Value::Bytes(bytes) => return self.set(name, Cell::Text(hexadecimal(&bytes).into()), cells),
            // An id needs every digit.
            Value::Int(value) if value.unsigned_abs() >= 1 << 53 => {
                return self.set(name, Cell::Text(value.to_string().into()), cells);
            }
            Value::Int(value) => return self.set(name, Cell::Number(value as f64), cells),
            Value::Float(value) => return self.set(name, Cell::Number(value), cells),
            Value::Text(text) => return self.set(name, Cell::Text(text.into()), cells),
        };
        let width = items.len();
        items
            .into_iter()
            .enumerate()
            .try_for_each(|(index, item)| self.spread(&column_name(name, index, width), item, cells))
    }

    fn set<'a>(&mut self, name: &str, cell: Cell<'a>, cells: &mut Vec<Cell<'a>>) -> Result<()> {
        let column = self.column(name.trim(), name)?;
        cells.resize(cells.len().max(column + 1), Cell::Blank);
        if std::mem::replace(&mut cells[column], cell) != Cell::Blank {
            return Err(self.refuse(Some(self.rows + 1), format!("has two values named {name:?}. Keep one.")));
        }
        Ok(())
    }

    pub fn finish(mut self, sink: &mut dyn Sink, findings: &mut Vec<Finding>) -> Result<Sheet> {
        self.flush(sink)?;
        findings.append(&mut self.findings);
        self.starts.push(self.flushed);
        Ok(Sheet {
            names: self.names,
            headers: self.headers,
            of_folders: self.of_folders,
            files: self.files,
            kept: None,
            starts: self.starts,
            bytes: sink.seal(Column::Cells)?,
        })
    }
}

pub struct Sheet {
    pub names: Vec<String>,
    /// The names as the files wrote them.
    pub headers: Vec<String>,
    /// The columns that folders' names gave.
    pub of_folders: Vec<usize>,
    pub files: Vec<File>,
    /// The rows that count, unless all do.
    kept: Option<Vec<u32>>,
    /// Where each row starts, and where the last one ends.
    starts: Vec<usize>,
    bytes: Bytes,
}

pub struct Row<'a> {
    /// Among the sheet's files.
    pub file: usize,
    number: u32,
    /// One for each column.
    pub cells: Vec<Cell<'a>>,
}

impl Row<'_> {
    pub fn row_source(&self) -> RowSource {
        RowSource::default().after(self.number.saturating_sub(1) as usize)
    }
}

impl Sheet {
    pub fn len(&self) -> usize {
        self.kept.as_ref().map_or(self.starts.len() - 1, Vec::len)
    }

    /// Leaves out some rows, which are in ascending order.
    #[must_use]
    pub fn without(self, rows: &[usize]) -> Self {
        let kept = (0..self.len()).filter(|row| rows.binary_search(row).is_err());
        Self { kept: Some(kept.map(|row| self.stored(row) as u32).collect()), ..self }
    }

    fn stored(&self, row: usize) -> usize {
        self.kept.as_ref().map_or(row, |kept| kept[row] as usize)
    }

    pub fn rows(&self) -> impl Iterator<Item = Row<'_>> {
        (0..self.len()).map(|row| self.row(row))
    }

    pub fn row(&self, row: usize) -> Row<'_> {
        self.decode(row, |_| true)
    }

    /// A row with only the cells of some `columns`, which is quicker.
    pub fn part_of(&self, row: usize, columns: &[usize]) -> Row<'_> {
        self.decode(row, |column| columns.contains(&column))
    }

    #[inline]
    fn decode(&self, row: usize, is_wanted: impl Fn(usize) -> bool) -> Row<'_> {
        fn take<'a>(bytes: &mut &'a [u8], len: usize) -> &'a [u8] {
            bytes.split_off(..len).unwrap_or_default()
        }
        let word = |bytes: &mut &[u8]| u32::from_le_bytes(take(bytes, 4).try_into().unwrap_or_default());
        let row = self.stored(row);
        let bytes = &mut &(*self.bytes).as_ref()[self.starts[row]..self.starts[row + 1]];
        let (file, number, mut cells) =
            (word(bytes) as usize, word(bytes), Vec::with_capacity(self.names.len()));
        while let Some(&tag) = bytes.split_off_first() {
            cells.push(match tag {
                BLANK => Cell::Blank,
                NUMBER => Cell::Number(f64::from_le_bytes(take(bytes, 8).try_into().unwrap_or_default())),
                _ => {
                    let len = if tag == LONG_TEXT { word(bytes) as usize } else { (tag - TEXT).into() };
                    let text = Some(take(bytes, len)).filter(|_| is_wanted(cells.len()));
                    text.map_or(Cell::Blank, |text| {
                        Cell::Text(str::from_utf8(text).unwrap_or_default().into())
                    })
                }
            });
        }
        cells.resize(self.names.len(), Cell::Blank);
        Row { file, number, cells }
    }

    pub fn place_of(&self, row: &Row) -> Place {
        row.row_source().place_of(&self.files[row.file].name, 0, 1)
    }

    pub fn place(&self, row: &Row, column: usize) -> Place {
        self.place_of(row).at_field(&self.names[column])
    }

    /// An error about the table as a whole.
    pub fn refuse(&self, message: impl Into<String>) -> Error {
        Error::Data(Place::in_file(&self.files[0].name), message.into())
    }
}
