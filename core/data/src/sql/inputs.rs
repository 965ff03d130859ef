//! A policy's features in SQL, with blanks and unknown labels taken as advice takes them.

use std::f64::consts::TAU;

use offbeat_policy::trees::Split;
use offbeat_policy::{BLANK, DatePart, Encoding, Input, TrainedPolicy, truth};

use super::query::{Query, clamp, identifier, number, pick, sum, text};

/// The layers: the cells as text, their numbers, a date's day, the inputs, their vectors, and the features in standard
/// units before and after the cut.
const CELLS: usize = 0;
const NUMBERS: usize = 1;
const DAYS: usize = 2;
const INPUTS: usize = 3;
const EMBEDDED: usize = 4;
const STANDARD: usize = 5;
pub const SCALED: usize = 6;
/// As the scaler has it.
const FAR: f64 = 20.0;

pub struct Inputs<'a> {
    pub policy: &'a TrainedPolicy,
    pub query: Query,
    pub inputs: Vec<Input>,
    /// By feature.
    pub usual: Vec<f64>,
}

/// Division that rounds down, of whole numbers from 0. The two databases do not agree on `/`.
fn quotient(value: &str, by: u32) -> String {
    format!("((({value}) - ({value}) % {by}) / {by})")
}

/// The days from a Monday long ago to a date.
fn days(year: &str, month: &str, day: &str) -> String {
    let year = format!("({year} - CASE WHEN {month} < 3 THEN 1 ELSE 0 END)");
    let [fours, hundreds, four_hundreds] = [4, 100, 400].map(|by| quotient(&year, by));
    let months = quotient(&format!("153 * (({month} + 9) % 12) + 2"), 5);
    format!("(365 * {year} + {fours} - {hundreds} + {four_hundreds} + {months} + {day} + 1)")
}

/// The ways in which a database may hold a label.
fn spellings(label: &str) -> String {
    let mut all = vec![label.trim().to_owned(), label.trim().to_lowercase(), label.trim().to_uppercase()];
    all.dedup_by_key(|own| own.to_ascii_lowercase());
    all.extend(label.parse::<i64>().ok().map(|whole| format!("{whole}.0")));
    all.extend(truth(label).filter(|_| label.len() > 3).map(|own| u8::from(own).to_string()));
    all.iter().map(|own| format!("lower({})", text(own))).collect::<Vec<_>>().join(", ")
}

impl Inputs<'_> {
    fn cell(&mut self, column: &str) -> String {
        self.query.define(CELLS, format!("coalesce(lower(trim(CAST({} AS TEXT))), '')", identifier(column)))
    }

    /// NULL unless the column holds a number, or yes or no.
    pub fn number_in(&mut self, column: &str) -> String {
        let cell = self.cell(column);
        let is_number = format!("ltrim({cell}, '0123456789+-.e') = '' AND ltrim({cell}, '+-.e') <> ''");
        let flags = format!(
            "WHEN {cell} IN ('true', 't', 'yes', 'y') THEN 1e0 WHEN {cell} IN ('false', 'f', 'no', 'n') THEN 0e0"
        );
        self.query.define(NUMBERS, format!("CASE WHEN {is_number} THEN CAST({cell} AS DOUBLE) {flags} END"))
    }

    /// Of a date that is written as 2024-01-31 14:30:00.
    fn date_part(&mut self, column: &str, part: DatePart) -> String {
        let cell = self.cell(column);
        let [year, month, day, hour, minute, second] = [(1, 4), (6, 2), (9, 2), (12, 2), (15, 2), (18, 2)]
            .map(|(start, len)| {
                let digits = format!("CAST('0' || substr({cell}, {start}, {len}) AS INTEGER)");
                self.query.define(NUMBERS, format!("CASE WHEN {cell} LIKE '____-__-__%' THEN {digits} END"))
            });
        let mut days = |year: &str, month: &str, day: &str| self.query.define(DAYS, days(year, month, day));
        let (today, first, next) =
            (days(&year, &month, &day), days(&year, "1", "1"), days(&format!("({year} + 1)"), "1", "1"));
        let of_day = format!("(({hour} * 3600 + {minute} * 60 + {second}) / 864e2)");
        let of_year = format!("(({today} - {first} + {of_day}) / ({next} - {first}))");
        let circle = |function: &str, share: &str| format!("{function}({} * {share})", number(TAU));
        match part {
            DatePart::Weekday => format!("({today} % 7)"),
            DatePart::Month => format!("({month} - 1)"),
            DatePart::Hour => hour,
            DatePart::Year => format!("({year} + {of_year})"),
            DatePart::Weekend => format!("CASE WHEN {today} % 7 >= 5 THEN 1 WHEN {today} % 7 < 5 THEN 0 END"),
            DatePart::SinHour => circle("sin", &of_day),
            DatePart::CosHour => circle("cos", &of_day),
            DatePart::SinSeason => circle("sin", &of_year),
            DatePart::CosSeason => circle("cos", &of_year),
        }
    }

    /// An input's number, or NULL; or the place of its label.
    fn value(&mut self, input: &Input) -> String {
        let (labels, usual) = (input.labels(), &self.usual[input.columns.clone()]);
        let common = (0..usual.len()).max_by(|a, b| usual[*a].total_cmp(&usual[*b])).unwrap_or(0);
        let otherwise = if input.is_embedded() { labels.len() } else { common };
        let blank = labels.iter().position(|label| label == BLANK).unwrap_or(otherwise);
        let (found, is_blank) = match &input.calendar {
            Some(calendar) if labels.is_empty() => {
                let value = self.date_part(&calendar.column, calendar.part);
                return self.query.define(INPUTS, value);
            }
            None if labels.is_empty() => return self.number_in(&input.name),
            Some(calendar) => (self.date_part(&calendar.column, calendar.part), "IS NULL"),
            None => (self.cell(&input.name), "IN ('', '#n/a', 'nan', 'null')"),
        };
        let values = |label: &str| match &input.calendar {
            Some(calendar) => (0..24)
                .find(|own| calendar.part.label(f64::from(*own)).as_deref() == Some(label))
                .unwrap_or(0)
                .to_string(),
            None => spellings(label),
        };
        let known = labels.iter().enumerate().filter(|(_, label)| *label != BLANK);
        let cases: String =
            known.map(|(at, label)| format!("WHEN {found} IN ({}) THEN {at} ", values(label))).collect();
        self.query
            .define(INPUTS, format!("CASE {cases}WHEN {found} {is_blank} THEN {blank} ELSE {otherwise} END"))
    }

    fn input_of(&self, feature: usize) -> Input {
        self.inputs[self.inputs.partition_point(|input| input.columns.end <= feature)].clone()
    }

    pub fn feature(&mut self, feature: usize) -> String {
        let input = self.input_of(feature);
        let (value, at) = (self.value(&input), feature - input.columns.start);
        let is_flag = self.policy.interface.allowed.iter().any(|(_, own)| *own == feature);
        match &input.encoding {
            _ if is_flag => format!("CASE WHEN {value} = 1 THEN 1 ELSE 0 END"),
            Encoding::Number { .. } if at > 0 => format!("CASE WHEN {value} IS NULL THEN 1 ELSE 0 END"),
            Encoding::Number { offset, blank } => {
                let shifted = if *offset == 0.0 { value } else { format!("{value} - {}", number(*offset)) };
                format!(
                    "coalesce({shifted}, {})",
                    number(blank.map_or(self.usual[feature], |own| own.fill - offset))
                )
            }
            Encoding::OneHot { .. } => format!("CASE WHEN {value} = {at} THEN 1 ELSE 0 END"),
            Encoding::Embedding { vectors, .. } => {
                let own = vectors.iter().skip(at).step_by(input.columns.len()).chain([&0.0]);
                let all = pick(&value, &own.map(|own| number(*own)).collect::<Vec<_>>());
                self.query.define(EMBEDDED, all)
            }
        }
    }

    /// A sum of the scaled features.
    pub fn linear(&mut self, weights: &[f32], constant: f32) -> String {
        let (scaler, mut terms) = (&self.policy.interface.obs_scaler, vec![number(constant)]);
        for (feature, weight) in
            weights.iter().enumerate().filter(|(at, weight)| **weight != 0.0 && scaler.spread[*at] > 0.0)
        {
            let value = format!(
                "({} - {}) / {}",
                self.feature(feature),
                number(scaler.centre[feature]),
                number(scaler.spread[feature])
            );
            let value = self.query.define(STANDARD, value);
            terms.push(format!(
                "{} * {}",
                number(*weight),
                self.query.define(SCALED, clamp(&value, &number(-FAR), &number(FAR)))
            ));
        }
        sum(&terms)
    }

    /// The condition for going right. A policy rounds a feature to single precision before it compares.
    pub fn split(&mut self, Split { features, threshold }: &Split) -> String {
        match features.first().map(|first| self.input_of(*first)) {
            Some(input)
                if matches!(input.encoding, Encoding::OneHot { .. }) && (0.0..1.0).contains(threshold) =>
            {
                let places: Vec<_> =
                    features.iter().map(|own| (own - input.columns.start).to_string()).collect();
                format!("{} IN ({})", self.value(&input), places.join(", "))
            }
            _ => {
                let terms: Vec<_> = features.iter().map(|own| self.feature(*own)).collect();
                format!(
                    "{} > {}",
                    sum(&terms),
                    number(f64::from(*threshold).midpoint(threshold.next_up().into()))
                )
            }
        }
    }
}
