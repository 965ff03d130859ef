//! Which files of a folder or an archive are logs, and the order to read them in.

use std::cmp::Ordering;

use super::formats::known::ENDINGS;

/// Why a folder cannot be read.
pub fn no_log_in_folder() -> String {
    format!("the folder holds no log. Offbeat reads files that end in {}.", ENDINGS.concat().join(", "))
}

/// Excel keeps a file named `~$…` beside a workbook that is open, and Spark its unfinished parts in `_temporary`.
pub fn is_hidden(name: &str) -> bool {
    (name.starts_with('.') && !matches!(name, "." | ".."))
        || ["__MACOSX", "_temporary", "_spark_metadata"].contains(&name)
        || name.starts_with("~$")
}

/// Whether a file in a folder, or a member of an archive, is to be read.
pub fn is_log_name(name: &str) -> bool {
    !name.split('/').any(is_hidden)
        && ENDINGS.into_iter().flatten().any(|ending| name.to_lowercase().ends_with(ending))
}

/// Name order, with runs of digits compared as numbers.
pub fn by_name(a: &str, b: &str) -> Ordering {
    fn pieces(name: &str) -> impl Iterator<Item = (u8, usize, &[u8])> {
        name.as_bytes().chunk_by(|a, b| a.is_ascii_digit() && b.is_ascii_digit()).map(|piece| {
            match piece[0] {
                b'0'..=b'9' => {
                    let digits = &piece[piece.iter().take_while(|digit| **digit == b'0').count()..];
                    (b'0', digits.len(), digits)
                }
                other => (other, 0, piece),
            }
        })
    }
    pieces(a).cmp(pieces(b)).then_with(|| a.cmp(b))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_in_names_are_compared_as_numbers() {
        let mut names = ["w-10_0.json", "w-2_10.json", "w-2_9.json", "w-02_11.json", "a.json"];
        names.sort_by(|a, b| by_name(a, b));
        assert_eq!(names, ["a.json", "w-2_9.json", "w-2_10.json", "w-02_11.json", "w-10_0.json"]);
    }
}
