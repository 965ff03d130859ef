//! Sorts names as people do.

use std::cmp::Ordering;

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
