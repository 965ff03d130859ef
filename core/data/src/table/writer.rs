//! Writes CSV that a spreadsheet reads as it did the table's own file, and in which text stays text.

use super::numbers;
use super::profile::Table;
use super::sheet::{Cell, number_text};

pub struct Writer {
    pub text: String,
    separator: char,
    has_decimal_comma: bool,
}

impl Writer {
    pub fn new(table: &Table, separator: Option<u8>) -> Self {
        let file = &table.sheet.files[0];
        // Without a byte-order mark, Excel does not take text for UTF-8.
        let is_plain = || {
            table.sheet.names.iter().all(|name| name.is_ascii())
                && table.sheet.rows().all(|row| row.cells.iter().all(|cell| cell.text().is_ascii()))
        };
        let is_marked = file.is_marked || (file.separator.is_none() && !is_plain());
        let separator = separator.or(file.separator).filter(u8::is_ascii).unwrap_or(b',').into();
        Self {
            text: if is_marked { "\u{feff}" } else { "" }.into(),
            separator,
            has_decimal_comma: table.has_decimal_comma,
        }
    }

    pub fn row<'a>(&mut self, cells: impl Iterator<Item = Cell<'a>>) {
        for (index, cell) in cells.enumerate() {
            let text = match cell {
                Cell::Blank => String::new(),
                Cell::Number(value) if self.has_decimal_comma => number_text(value).replace('.', ","),
                Cell::Number(value) => number_text(value),
                Cell::Text(text) if could_run(&text) => format!("'{text}"),
                Cell::Text(text) => text.into_owned(),
            };
            self.text.extend((index > 0).then_some(self.separator));
            // Any separator is quoted, since a spreadsheet may split at another one than this.
            if text.contains([self.separator, '"', '\n', '\r', ';', '\t'])
                || (text.contains(',') && numbers::readings(&text) == [None; 2])
            {
                self.text += &format!("\"{}\"", text.replace('"', "\"\""));
            } else {
                self.text += &text;
            }
        }
        self.text += "\r\n";
    }
}

/// Whether a spreadsheet could run text as a formula. A signed number with words after it, such as `+1 month`, is none.
fn could_run(text: &str) -> bool {
    let text = text.trim();
    let is_amount = |rest: &str| {
        rest.starts_with(|sign: char| sign.is_ascii_digit())
            && !rest.contains(|sign| "+-*/^&=(|!<>".contains(sign))
    };
    text.starts_with(['=', '+', '-', '@'])
        && text.len() > 1
        && numbers::readings(text) == [None; 2]
        && !text.strip_prefix(['+', '-']).is_some_and(is_amount)
}
