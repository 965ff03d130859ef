//! Divides a table's rows by one column: by its labels, or by the quartiles of its numbers or dates.

use offbeat_policy::BLANK;
use offbeat_policy::error::{Result, require};
use offbeat_policy::text::number;

use super::groups::Groups;
use super::profile::{Kind, Table};
use super::roles::Roles;
use crate::natural_order::by_name;

/// Of more labels than this, the rarest are put together. More numbers are put in quartiles.
const MOST: usize = 12;
const OTHERS: &str = "(all others)";

pub struct Segments {
    pub column: usize,
    pub labels: Vec<String>,
    /// By row: its place among them.
    pub codes: Vec<u32>,
}

fn by_label(table: &Table, column: usize, values: &[f64]) -> (Vec<String>, Vec<u32>) {
    let Groups { codes, count } = Groups::of_labels(values.iter().copied());
    let mut groups = vec![(0, 0, String::new()); count];
    for (row, code) in codes.iter().enumerate() {
        let (own, size, label) = &mut groups[*code as usize];
        if *size == 0 {
            (*own, *label) = (
                *code,
                table.word(&table.sheet.row(row), column).map_or(BLANK.into(), |word| word.trim().to_owned()),
            );
        }
        *size += 1;
    }
    groups.sort_by(|a, b| b.1.cmp(&a.1).then_with(|| a.2.cmp(&b.2)));
    groups.truncate(if count > MOST { MOST - 1 } else { MOST });
    groups.sort_by(|a, b| by_name(&a.2, &b.2));
    let place = |code: &u32| groups.iter().position(|own| own.0 == *code).unwrap_or(groups.len()) as u32;
    let codes = codes.iter().map(place).collect();
    (groups.into_iter().map(|own| own.2).chain((count > MOST).then(|| OTHERS.into())).collect(), codes)
}

fn by_quartile(table: &Table, column: usize, values: &[f64]) -> (Vec<String>, Vec<u32>) {
    let mut rows: Vec<_> = (0..values.len()).filter(|row| !values[*row].is_nan()).collect();
    rows.sort_by(|a, b| values[*a].total_cmp(&values[*b]));
    let shown = |row: usize| match table.kind(column) {
        Kind::Number => number(values[row]),
        _ => table.sheet.row(row).cells[column].text().into_owned(),
    };
    let cuts = [1, 2, 3].map(|quarter| values[rows[quarter * (rows.len() - 1) / 4]]);
    let quartile = |row: &usize| cuts.partition_point(|cut| *cut < values[*row]);
    let (mut labels, mut codes) = (Vec::new(), vec![u32::MAX; values.len()]);
    for own in rows.chunk_by(|a, b| quartile(a) == quartile(b)) {
        own.iter().for_each(|row| codes[*row] = labels.len() as u32);
        let [first, last] = [own[0], own[own.len() - 1]].map(shown);
        labels.push(if first == last { first } else { format!("{first} to {last}") });
    }
    codes.iter_mut().for_each(|code| *code = (labels.len() as u32).min(*code));
    labels.extend((rows.len() < values.len()).then(|| BLANK.into()));
    (labels, codes)
}

impl Segments {
    pub fn new(table: &Table, roles: &Roles, name: &str) -> Result<Self> {
        let (key, column) = ("data.by", table.find_one("data.by", name)?);
        let message = format!(
            "{name:?} is the decision or comes after it, so its groups would differ under another policy. Name a column that was known before."
        );
        require(roles.was_known(column), key, message)?;
        table.require_clear(column)?;
        let values: Vec<_> = table.sheet.rows().map(|row| table.value(&row, column)).collect();
        let profile = &table.columns[column];
        let is_ordered = matches!(profile.kind, Kind::Number | Kind::Date | Kind::Clock)
            && !profile.is_coded
            && !roles.categories.contains(&column);
        let (labels, codes) = match is_ordered && profile.distinct > MOST {
            true => by_quartile(table, column, &values),
            false => by_label(table, column, &values),
        };
        Ok(Self { column, labels, codes })
    }
}

#[cfg(test)]
mod tests {
    use super::super::profile::tests::table;
    use super::*;

    #[test]
    fn numbers_go_by_quartile_and_labels_by_name() {
        let rows: Vec<_> = (1..=16).map(|at| format!("{at},{}", ["Web", "phone", "web "][at % 3])).collect();
        let table = table(
            &["x,channel"]
                .into_iter()
                .chain(rows.iter().map(String::as_str))
                .chain([",Web"])
                .collect::<Vec<_>>(),
        );
        let [numbers, labels] =
            ["x", "channel"].map(|name| Segments::new(&table, &Roles::default(), name).unwrap());
        assert_eq!(numbers.labels, ["1 to 4", "5 to 8", "9 to 12", "13 to 16", BLANK]);
        assert_eq!([numbers.codes[3], numbers.codes[4], numbers.codes[16]], [0, 1, 4]);
        assert_eq!((labels.labels, &labels.codes[..3]), (vec!["phone".into(), "web".into()], &[0, 1, 1][..]));
    }
}
