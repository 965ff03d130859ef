//! The state machine that loads a log, one file after another.

use offbeat_policy::error::{Error, Place, Result};
use offbeat_policy::space::list_names;
use offbeat_policy::wording::{ACTION, REWARD};

use super::batch::Batch;
use super::builder::Builder;
use super::config::DataConfig;
use super::dataset::Dataset;
use super::finding::Finding;
use super::parsed::Parsed;
use super::row_source::RowSource;
use super::store::{MemorySink, Sink};
use super::table::{self, Preview, Sheet, SheetWriter};
use super::text_file::{Executor, ParseTask, TextFile};

pub struct Loader {
    pub(crate) builder: Builder,
    /// Gathers the rows of tables, which become steps only once all are known.
    pub(crate) sheet: SheetWriter,
    /// Set when even a file with RLlib's field names is to be read as a table.
    pub(crate) wants_table: bool,
    pub(crate) is_for_advice: bool,
    /// Set once the current file is known to have typed columns.
    pub(crate) has_schema: bool,
    /// The first file that has columns but no rows.
    empty: Option<Error>,
    pub(crate) text: TextFile,
    /// The steps of the current file.
    pub(crate) steps: usize,
    pub(crate) executor: Option<Executor>,
    pub(crate) has_workbook: bool,
    passed_over: Vec<String>,
}

impl Loader {
    pub fn new(config: &DataConfig, sink: impl Sink + 'static) -> Result<Self> {
        config.validate()?;
        let mut builder = Builder::new(config.clone(), Box::new(sink));
        config.resumed.iter().for_each(|resumed| builder.config = DataConfig::clone(resumed));
        Ok(Self {
            builder,
            sheet: SheetWriter::default(),
            wants_table: config.reward.is_some() || config.cost.is_some() || !config.action.is_empty(),
            is_for_advice: false,
            has_schema: false,
            empty: None,
            text: TextFile::default(),
            steps: 0,
            executor: None,
            has_workbook: false,
            passed_over: Vec::new(),
        })
    }

    /// Lets lines of JSON be parsed side by side, which never changes the result. `run` does all of its
    /// tasks on that many threads, starting them in order.
    pub fn share_work(&mut self, threads: usize, run: fn(usize, Vec<ParseTask>)) {
        self.executor = (threads > 1).then_some(Executor { threads, run });
    }

    /// Starts a file. Give files in the order they were written, since episodes continue across them.
    pub fn begin_file(&mut self, name: &str) {
        self.sheet.begin_file(name, self.builder.files.len());
        self.builder.files.push(name.to_owned());
        (self.text, self.steps, self.has_schema) = (TextFile::default(), 0, false);
    }

    pub(crate) fn rename_file(&mut self, name: String) {
        self.builder.files.last_mut().into_iter().for_each(|own| own.clone_from(&name));
        self.sheet.file.name = name;
    }

    pub fn end_file(&mut self) -> Result<()> {
        self.end_text()?;
        // Spark writes a part for each of its tasks, also for one that had no rows.
        let is_part =
            self.file_name().rsplit(['/', '\\']).next().is_some_and(|name| name.starts_with("part-"));
        let may_be_empty = is_part || self.has_schema || self.sheet.has_header();
        if self.sheet.end_file(&mut *self.builder.sink)? + self.steps == 0 {
            let error =
                self.refuse("the file is empty: it holds no steps. Remove it, or give the right file.");
            if !may_be_empty {
                return Err(error);
            }
            self.empty.get_or_insert(error);
        }
        Ok(())
    }

    /// Refuses a log whose files are all empty.
    pub(crate) fn require_rows(&mut self) -> Result<()> {
        let has_none = !self.builder.has_steps() && self.sheet.file_names().is_empty();
        self.empty.take().filter(|_| has_none).map_or(Ok(()), Err)
    }

    pub(crate) fn add_finding(&mut self, finding: Finding) {
        self.builder.findings.push(finding);
    }

    /// Notes a file that is not read, because its name is not that of a log.
    pub fn pass_over(&mut self, name: String) {
        self.passed_over.push(name);
    }

    /// About how much memory the whole log will take if `share` of it has been read, with what it
    /// takes to parse the unfinished line.
    pub fn bytes_needed(&self, share: f64) -> f64 {
        (self.builder.bytes() as f64 + 2.0 * self.sheet.bytes() as f64) / share
            + 4.0 * self.text.json.line.len() as f64
    }

    /// For a log that is kept in memory.
    pub fn finish(self) -> Result<Dataset> {
        let config = self.builder.config.clone();
        self.parsed(&mut |_| ())?.resolve(&config, &mut MemorySink::default())
    }

    /// `show` is given a table's columns and their roles, also if those do not make a log.
    pub fn parsed(mut self, show: &mut dyn FnMut(Preview)) -> Result<Parsed> {
        self.require_rows()?;
        self.builder.findings.extend(Finding::passed_over(&self.passed_over));
        let (tables, mut preview) = (self.sheet.file_names(), None);
        if self.builder.config.sheet.is_some() && !self.has_workbook {
            return Err(Error::Setting(
                "data.sheet".into(),
                "is for a workbook, and the log has none. Leave it out.".into(),
            ));
        }
        if !self.builder.has_steps() && !tables.is_empty() {
            let sheet = self.take_sheet()?;
            table::to_steps(sheet, &mut self.builder, &mut |own| show(preview.insert(own).clone()))?;
        } else if let Some(key) = self.builder.config.table_key().filter(|_| self.builder.has_steps()) {
            let message = format!(
                "is for tables, and this log's format has fixed fields. Leave it out, or give {ACTION} and {REWARD} to read one-step records as a table."
            );
            return Err(Error::Setting(key.into(), message));
        } else if !tables.is_empty() {
            self.add_finding(Finding::warning(format!(
                "these files are tables, unlike the rest of the log, and were left out: {}.",
                list_names(&tables)
            )));
        }
        let mut parsed = self.builder.finish()?;
        parsed.facts.preview = preview;
        Ok(parsed)
    }

    pub(crate) fn take_sheet(&mut self) -> Result<Sheet> {
        std::mem::take(&mut self.sheet).finish(&mut *self.builder.sink, &mut self.builder.findings)
    }

    /// Adds steps of the current file.
    pub(crate) fn push(&mut self, batch: &mut Batch, row_source: RowSource) -> Result<()> {
        self.steps += batch.rows();
        self.builder.push(batch, self.builder.files.len() - 1, row_source)
    }

    pub(crate) fn file_name(&self) -> &str {
        self.builder.files.last().map_or("", String::as_str)
    }

    /// An error about the current file.
    pub(crate) fn refuse(&self, message: impl Into<String>) -> Error {
        Error::Data(Place::in_file(self.file_name()), message.into())
    }

    /// Adds the current file to the place of an error.
    pub(crate) fn locate(&self, error: Error) -> Error {
        match error {
            Error::Data(place, message) => {
                Error::Data(Place { file: Some(self.file_name().into()), ..place }, message)
            }
            error => error,
        }
    }
}
