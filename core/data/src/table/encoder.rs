//! Turns a column's cells into an input's features, in a way that is fitted to the table or is a policy's own.

use offbeat_policy::error::{Error, Result};
use offbeat_policy::stats::{median, std_dev};
use offbeat_policy::wording::{DAY_FIRST, MONTH_FIRST};
use offbeat_policy::{BLANK, Blank, Calendar, Encoding, Input};

use super::embedding::{Embedding, Shuffled};
use super::inputs::Term;
use super::labels::{Coder, Spellings};
use super::outcomes::Outcomes;
use super::profile::{Kind, Table};
use super::scale::MANY_LABELS;
use super::sheet::Row;
use crate::actions::MAX_CODES;
use crate::builder::usable;

const MAX_LABELS: usize = 100_000;
/// From this many blanks, something can be learned about them.
pub const ENOUGH_BLANKS: usize = 10;
/// Single precision resolves a number to 3% of its spread if it is this many spreads from 0.
const FAR_FROM_ZERO: f64 = 5e5;
/// The usual value is found among this many rows.
const SAMPLE: usize = 5000;

/// What a cell holds for an input.
#[derive(Clone, Copy, PartialEq)]
pub enum Reading {
    /// A number, or a label's code.
    Value(f64),
    Blank,
    /// A label that the input does not have.
    Unknown,
    Bad,
}

#[derive(Clone)]
pub struct Encoder {
    pub input: Input,
    pub column: usize,
    coder: Coder,
    /// The value of its median or its most common label.
    pub usual: f64,
    /// What each of its features is called, where it has many labels.
    statistics: Vec<String>,
    /// The features of each row, where they must not rest on the row's own reward.
    pub by_row: Vec<f32>,
}

/// How the table's blanks are taken.
#[derive(Clone, Copy)]
pub struct Blanks {
    pub are_learned: bool,
    /// Whether a word among numbers counts as one.
    pub include_bad: bool,
    pub hold: bool,
    /// Whether enough of them get a feature of their own.
    pub are_flagged: bool,
}

impl Encoder {
    pub fn new(input: Input, column: usize) -> Self {
        let statistics =
            (1..=input.columns.len()).filter(|_| input.is_embedded()).map(|at| at.to_string()).collect();
        Self { coder: Coder::new(input.labels()), input, column, usual: 0.0, statistics, by_row: Vec::new() }
    }

    /// The cell's number, or for a label, the text that `word` is given.
    fn with_cell(
        input: &Input,
        column: usize,
        table: &Table,
        row: &Row,
        is_label: bool,
        word: impl FnOnce(&str) -> Reading,
    ) -> Reading {
        let missing = || if table.is_blank(row, column) { Reading::Blank } else { Reading::Bad };
        let value = match &input.calendar {
            Some(Calendar { part, .. }) => part.of(table.moment(row, column)),
            None if is_label => return table.word(row, column).map_or_else(missing, |own| word(&own)),
            None => table.number(row, column),
        };
        match input
            .calendar
            .as_ref()
            .filter(|_| usable(value))
            .and_then(|calendar| calendar.part.label(value))
        {
            Some(label) => word(&label),
            None if usable(value) => Reading::Value(value),
            None => missing(),
        }
    }

    pub fn read(&mut self, table: &Table, row: &Row) -> Reading {
        let (input, coder) = (&self.input, &mut self.coder);
        Self::with_cell(input, self.column, table, row, !input.labels().is_empty(), |word| {
            coder.code(word).map_or(Reading::Unknown, |code| Reading::Value(code.into()))
        })
    }

    /// What [`Input::encode`] takes for a blank or an unknown label, if the input has learned about those.
    pub fn stand_in(&mut self, reading: Reading) -> Option<f64> {
        let otherwise = self.input.is_embedded().then_some(f64::NAN);
        match reading {
            Reading::Value(value) => Some(value),
            Reading::Unknown => otherwise,
            _ => self
                .input
                .blank()
                .map(|_| f64::NAN)
                .or_else(|| self.coder.code(BLANK).map(f64::from))
                .or(otherwise),
        }
    }

    /// Refuses a column that could be read in two ways.
    pub fn require_clear(&self, table: &Table) -> Result<()> {
        require_clear(table, self.column, self.input.calendar.is_some(), !self.input.labels().is_empty())
    }

    pub fn is_one_hot(&self) -> bool {
        matches!(self.input.encoding, Encoding::OneHot { .. })
    }

    pub fn feature_names(&self) -> Vec<String> {
        let name = &self.input.name;
        match &self.input.encoding {
            Encoding::Number { .. } => {
                [name.clone(), format!("{name}={BLANK}")][..self.input.columns.len()].to_vec()
            }
            Encoding::OneHot { labels } => labels.iter().map(|label| format!("{name}={label}")).collect(),
            Encoding::Embedding { .. } => self.statistics.iter().map(|own| format!("{name}:{own}")).collect(),
        }
    }

    pub fn usual_features(&self) -> Vec<f64> {
        let mut features = Vec::new();
        self.input.encode(if self.input.is_embedded() { f64::NAN } else { self.usual }, None, &mut features);
        features
    }

    /// Takes its usual value from those of its features.
    pub fn inherit_usual(&mut self, features: &[f64]) {
        let common =
            || (0..features.len()).max_by(|a, b| features[*a].total_cmp(&features[*b])).unwrap_or(0) as f64;
        self.usual = if self.is_one_hot() { common() } else { features[0] + self.input.offset() };
    }

    /// Finds the usual value of each in a sample, and gives those samples.
    pub fn find_usual(encoders: &mut [Self], table: &Table) -> Vec<Vec<f64>> {
        let mut samples = vec![Vec::new(); encoders.len()];
        for row in table.sample(SAMPLE.min(2_000_000 / encoders.len().max(1))) {
            for (encoder, sample) in encoders.iter_mut().zip(&mut samples) {
                if let Reading::Value(value) = encoder.read(table, &row) {
                    sample.push(value);
                }
            }
        }
        for (encoder, sample) in
            encoders.iter_mut().zip(&mut samples).filter(|(_, sample)| !sample.is_empty())
        {
            sample.sort_unstable_by(f64::total_cmp);
            let common = || {
                sample.chunk_by(PartialEq::eq).max_by_key(|equal| equal.len()).map_or(0.0, |equal| equal[0])
            };
            encoder.usual = if encoder.input.labels().is_empty() { median(sample.clone()) } else { common() };
        }
        samples
    }
}

fn require_clear(table: &Table, column: usize, is_date: bool, is_category: bool) -> Result<()> {
    let Some(row) = table.columns[column].doubt.filter(|_| is_date).map(|row| table.sheet.row(row)) else {
        return if is_category { Ok(()) } else { table.require_clear(column) };
    };
    let message = format!(
        "{:?} can have its day or its month first, and no other cell says which. Give {DAY_FIRST} or {MONTH_FIRST}.",
        row.cells[column].text()
    );
    Err(Error::Ambiguous(table.sheet.place(&row, column), message))
}

/// Fits an encoder to each term. Without `statistics`, every label gets a feature of its own.
pub fn fit(
    table: &Table,
    terms: &[(Term, Blanks)],
    is_skipped: &[bool],
    statistics: Option<(&Outcomes, &Shuffled)>,
) -> Result<Vec<Encoder>> {
    let plain = |(term, _): &(Term, Blanks)| {
        let name = table.name(term.column);
        require_clear(table, term.column, term.part.is_some(), term.is_category)?;
        let calendar = term.part.map(|part| Calendar { column: name.to_owned(), part });
        Ok(Input {
            name: term.part.map_or(name.to_owned(), |part| part.name(name)),
            columns: 0..1,
            encoding: Encoding::PLAIN,
            calendar,
        })
    };
    let inputs = terms.iter().map(plain).collect::<Result<Vec<_>>>()?;
    let most = if statistics.is_some() { MAX_LABELS } else { MAX_CODES };
    let mut counts: Vec<_> = terms.iter().map(|_| (0, Spellings::new(most))).collect();
    for (row, _) in table.sheet.rows().zip(is_skipped).filter(|(_, is_skipped)| !**is_skipped) {
        for (((term, blanks), input), (missing, spellings)) in terms.iter().zip(&inputs).zip(&mut counts) {
            let reading = Encoder::with_cell(input, term.column, table, &row, term.is_category, |word| {
                spellings.add(word);
                Reading::Unknown
            });
            *missing += usize::from(
                blanks.are_learned
                    && (reading == Reading::Blank || (reading == Reading::Bad && blanks.include_bad)),
            );
        }
    }
    let (mut encoders, mut missing) = (Vec::new(), Vec::new());
    for (((term, _), mut input), (blanks, spellings)) in terms.iter().zip(inputs).zip(counts) {
        if term.is_category {
            let mut labels = spellings.labels(table, term.column)?;
            labels.extend((blanks > 0 && !labels.iter().any(|label| label == BLANK)).then(|| BLANK.into()));
            (input.columns, input.encoding) = (0..labels.len(), Encoding::OneHot { labels });
        } else if table.kind(term.column) == Kind::Empty {
            return Err(table
                .sheet
                .refuse(format!("{:?} is empty. Fill it in, or name another column.", input.name)));
        }
        encoders.push(Encoder::new(input, term.column));
        missing.push(blanks);
    }
    let samples = Encoder::find_usual(&mut encoders, table);
    for (((encoder, (term, blanks)), sample), missing) in
        encoders.iter_mut().zip(terms).zip(samples).zip(missing)
    {
        if !term.is_category {
            let (fill, spread) = (encoder.usual, std_dev(&sample));
            let offset = if spread > 0.0 && fill.abs() > FAR_FROM_ZERO * spread { fill.round() } else { 0.0 };
            let is_flagged = blanks.are_flagged && missing >= ENOUGH_BLANKS;
            let blank = (missing > 0).then_some(Blank { fill, holds: blanks.hold, is_flagged });
            (encoder.input.columns, encoder.input.encoding) =
                (0..1 + usize::from(is_flagged), Encoding::Number { offset, blank });
        }
    }
    if let Some((outcomes, order)) = statistics {
        let mut many: Vec<_> = encoders
            .iter_mut()
            .zip(terms)
            .filter(|(encoder, _)| encoder.input.labels().len() > MANY_LABELS + 1)
            .map(|(encoder, (term, _))| (encoder, term.found, Vec::new()))
            .collect();
        for row in table.sheet.rows().take(if many.is_empty() { 0 } else { usize::MAX }) {
            for (encoder, _, codes) in &mut many {
                let reading = encoder.read(table, &row);
                codes.push(encoder.stand_in(reading).unwrap_or(encoder.usual) as u32);
            }
        }
        for (encoder, found, codes) in many {
            let labels = encoder.input.labels().to_vec();
            let Embedding { names, vectors, by_row } =
                Embedding::new(&codes, labels.len(), found, outcomes, order);
            (encoder.input.columns, encoder.input.encoding) =
                (0..names.len(), Encoding::Embedding { labels, vectors });
            (encoder.statistics, encoder.by_row) = (names, by_row);
        }
    }
    Ok(encoders)
}
