//! Numbers as people and spreadsheets spell them.

/// Between thousands, whatever the decimal mark is.
const SPACERS: [char; 6] = [' ', '\u{a0}', '\u{202f}', '\u{2009}', '\'', '’'];
const CURRENCIES: [char; 6] = ['$', '€', '£', '¥', '₹', '₩'];

/// The value with a decimal point, and with a decimal comma. `1,234` has both.
pub fn readings(text: &str) -> [Option<f64>; 2] {
    [false, true].map(|comma| read(text, comma))
}

pub fn read(text: &str, comma: bool) -> Option<f64> {
    let text = text.trim();
    let plain =
        |text: &str| fast_float2::parse(text).ok().filter(|_| text.bytes().any(|byte| byte.is_ascii_digit()));
    if let Some(value) = plain(text).filter(|_| !comma || !text.contains('.')) {
        return Some(value);
    }
    let is_noise = |sign: char| sign.is_whitespace() || CURRENCIES.contains(&sign);
    let text = text.trim_matches(is_noise);
    // Accountants put a loss in brackets, and some systems put its minus last.
    let negative = text
        .strip_prefix(['-', '−', '–'])
        .or(text.strip_suffix('-'))
        .or(text.strip_prefix('(').and_then(|rest| rest.strip_suffix(')')));
    let text = negative.or(text.strip_prefix('+')).unwrap_or(text).trim_matches(is_noise);
    let (text, scale) = text.strip_suffix('%').map_or((text, 1.0), |rest| (rest.trim_end(), 100.0));

    let (mark, other) = if comma { (',', '.') } else { ('.', ',') };
    let (whole, fraction) = text.split_once(mark).unwrap_or((text, ""));
    let groups: Vec<_> = whole.split(|sign| sign == other || SPACERS.contains(&sign)).collect();
    let is_grouped = match &groups[..] {
        // In India, the groups before the last have two digits.
        [first, middle @ .., last] => {
            let all_have = |len: usize| middle.iter().all(|group| group.len() == len);
            (1..=3).contains(&first.len())
                && !first.starts_with('0')
                && last.len() == 3
                && (all_have(3) || (all_have(2) && !comma))
        }
        _ => true,
    };
    let is_digits = groups.iter().all(|group| group.bytes().all(|byte| byte.is_ascii_digit()));
    let value: f64 = plain(&format!("{}.{fraction}", groups.concat())).filter(|_| is_grouped && is_digits)?;
    Some(if negative.is_some() { -value } else { value } / scale)
}

/// Whether text is what a program writes for no value, and so no label either.
pub fn is_error(text: &str) -> bool {
    let is_excels = text.starts_with('#') && (text.ends_with(['!', '?']) || text == "#N/A" || text == "#NV");
    text.is_empty() || is_excels || ["NaN", "nan", "NaT", "null", "NULL", "<NA>", "\\N"].contains(&text)
}

/// Whether text stands for no reading, in a column of numbers or dates.
pub fn is_missing(text: &str) -> bool {
    const WORDS: [&str; 11] =
        ["na", "n/a", "n.a.", "nan", "null", "none", "nil", "inf", "infinity", "?", "."];
    let word = text.trim().trim_start_matches(['-', '+', '–', '—']);
    is_error(word) || WORDS.iter().any(|known| known.eq_ignore_ascii_case(word))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_spelling_has_the_readings_that_people_could_mean() {
        for (text, point, comma) in [
            ("-12", Some(-12.0), Some(-12.0)),
            ("1.5", Some(1.5), None),
            ("1,5", None, Some(1.5)),
            ("1,234", Some(1234.0), Some(1.234)),
            ("0,234", None, Some(0.234)),
            ("1.234,5", None, Some(1234.5)),
            ("$1,234,567.25", Some(1_234_567.25), None),
            ("12,34,567", Some(1_234_567.0), None),
            ("−1\u{202f}234,50 €", None, Some(-1234.5)),
            ("-$5.5", Some(-5.5), None),
            ("(12.5)", Some(-12.5), None),
            ("12.5-", Some(-12.5), None),
            ("12,5 %", None, Some(0.125)),
            ("1,5E-3", None, Some(0.0015)),
            ("01.02.2024", None, None),
            ("2024-01", None, None),
            ("12 kg", None, None),
            ("nan", None, None),
            ("-", None, None),
        ] {
            assert_eq!(readings(text), [point, comma], "{text}");
        }
    }
}
