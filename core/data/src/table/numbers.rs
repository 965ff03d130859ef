//! Numbers as people and spreadsheets spell them.

use unicode_normalization::UnicodeNormalization;

/// Between thousands, whatever the decimal mark is.
const SPACERS: [char; 8] = ['\'', '’', '‘', 'ʼ', '´', '`', '_', '٬'];
/// Each with the code that it most often stands for.
const SYMBOLS: [(char, &str); 12] = [
    ('$', "usd"),
    ('€', "eur"),
    ('£', "gbp"),
    ('¥', "jpy"),
    ('₹', "inr"),
    ('₩', "krw"),
    ('₽', "rub"),
    ('₺', "try"),
    ('₪', "ils"),
    ('₱', "php"),
    ('฿', "thb"),
    ('₫', "vnd"),
];
/// Only these may stand before a number. Any other word there makes it a label, such as `B001`.
const CURRENCIES: &str = "AED ARS AUD BDT BGN BRL CAD CHF CLP CNY COP CZK DKK EGP EUR GBP HKD HUF IDR ILS INR ISK JPY KES KRW MAD MXN MYR NGN NOK NZD PEN PHP PKR PLN QAR RMB RON RSD RUB SAR SEK SGD THB TRY TWD UAH USD VND ZAR US$ A$ AU$ C$ CA$ HK$ NZ$ R$ S$ Fr Fr. SFr. kr kr. Kč Rs Rs. zł";

fn is_symbol(sign: char) -> bool {
    SYMBOLS.iter().any(|(symbol, _)| *symbol == sign)
}

fn is_spacer(sign: char) -> bool {
    sign.is_whitespace() || SPACERS.contains(&sign)
}

/// Parts text such as `12.5 kg` or `-EUR 3` into what may be a number, and the word beside it.
pub fn part(text: &str) -> Option<(String, &str)> {
    let (text, is_digit) = (text.trim(), |sign: char| sign.is_ascii_digit());
    let first = text.find(is_digit)?;
    if let Some(start) = text[..first].find(char::is_alphabetic) {
        let word =
            text[start..first].trim_end_matches(|sign: char| sign.is_whitespace() || "-−(+".contains(sign));
        if !(2..=4).contains(&word.len()) || CURRENCIES.split(' ').all(|code| code != word) {
            return None;
        }
        let rest = format!("{}{}", &text[..start], text[start + word.len()..].trim_start());
        return Some((rest, word));
    }
    let start = text.find(|sign: char| sign.is_alphabetic() && !is_spacer(sign) || "°‰℃℉/".contains(sign))?;
    let is_bracketed = text.starts_with('(') && text.ends_with(')');
    let word = &text[start..text.len() - usize::from(is_bracketed)];
    let is_part = |sign: char| sign.is_alphabetic() || " °‰℃℉/·.²³%$".contains(sign);
    let mut parts = word
        .split('/')
        .map(|part| part.strip_suffix(['2', '3']).filter(|rest| rest.ends_with('m')).unwrap_or(part));
    let is_unit = word.len() <= 14 && parts.all(|part| part.chars().all(is_part));
    is_unit.then(|| (format!("{}{}", &text[..start], if is_bracketed { ")" } else { "" }), word))
}

/// What a number's text says that it counts, spelled in one way. It is empty for a bare number.
pub fn unit(text: &str, word: Option<&str>) -> String {
    let symbol = || SYMBOLS.iter().find(|(symbol, _)| text.contains(*symbol)).map(|(_, code)| *code);
    match word.map(str::to_lowercase).as_deref() {
        Some("us$") => "usd".into(),
        Some("euro" | "euros") => "eur".into(),
        Some(word) => word.strip_suffix('s').filter(|rest| rest.len() > 1).unwrap_or(word).into(),
        None if text.contains('%') => "%".into(),
        None => symbol().unwrap_or_default().into(),
    }
}

pub fn is_currency(unit: &str) -> bool {
    CURRENCIES.split(' ').any(|code| code.eq_ignore_ascii_case(unit))
}

/// The number in a cell, with or without a word beside it.
pub fn read_any(text: &str, comma: bool) -> Option<f64> {
    read(text, comma).or_else(|| read(&part(text)?.0, comma))
}

/// The first number anywhere in some text.
pub fn first_in(text: &str) -> Option<f64> {
    let rest = &text[text.find(|sign: char| sign.is_ascii_digit())?..];
    let digits =
        rest.split(|sign: char| !matches!(sign, '0'..='9' | '.' | ',')).next()?.trim_end_matches(['.', ',']);
    readings(digits).into_iter().flatten().next()
}

/// The value with a decimal point, and with a decimal comma. `1,234` has both.
pub fn readings(text: &str) -> [Option<f64>; 2] {
    [false, true].map(|comma| read(text, comma))
}

/// The value, unless the two marks give different ones.
pub fn only_reading(text: &str) -> Option<f64> {
    match readings(text) {
        [Some(point), Some(comma)] if point != comma => None,
        [point, comma] => point.or(comma),
    }
}

pub fn read(text: &str, comma: bool) -> Option<f64> {
    let text = text.trim();
    let plain =
        |text: &str| fast_float2::parse(text).ok().filter(|_| text.bytes().any(|byte| byte.is_ascii_digit()));
    if let Some(value) = plain(text).filter(|_| !comma || !text.contains('.')) {
        return Some(value);
    }
    if text.contains(|sign| matches!(sign, '０'..='９')) {
        return read(&text.nfkc().collect::<String>(), comma);
    }
    let is_noise = |sign: char| sign.is_whitespace() || is_symbol(sign);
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
    let groups: Vec<_> = whole.split(|sign| sign == other || is_spacer(sign)).collect();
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
    text.is_empty()
        || is_fault(text)
        || ["#N/A", "#NV", "NaN", "nan", "NaT", "null", "NULL", "<NA>", "\\N"].contains(&text)
}

/// Whether text says that something went wrong, as `#DIV/0!` does. That is no blank.
pub fn is_fault(text: &str) -> bool {
    let word = text.trim_start_matches(['-', '+']);
    (text.starts_with('#') && text.ends_with(['!', '?']))
        || ["inf", "infinity"].iter().any(|known| known.eq_ignore_ascii_case(word))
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
            ("－１７．５", Some(-17.5), None),
            ("01.02.2024", None, None),
            ("2024-01", None, None),
            ("12 kg", None, None),
            ("nan", None, None),
            ("-", None, None),
        ] {
            assert_eq!(readings(text), [point, comma], "{text}");
        }
    }

    #[test]
    fn a_currency_or_a_unit_may_stand_beside_a_number() {
        for (text, value, own) in [
            ("262.05 EUR", 262.05, "eur"),
            ("-EUR 1’234.5", -1234.5, "eur"),
            ("CHF -3", -3.0, "chf"),
            ("(12 USD)", -12.0, "usd"),
            ("R$1_000", 1000.0, "r$"),
            ("35°C", 35.0, "°c"),
            ("4.5 m3/h", 4.5, "m3/h"),
            ("2 days", 2.0, "day"),
        ] {
            assert_eq!(
                (read_any(text, false), unit(text, part(text).map(|it| it.1))),
                (Some(value), own.into())
            );
        }
        for text in ["B001", "Generator 1001", "12a45", "1-2 days", "3/4", "2) $100 - $200"] {
            assert_eq!(read_any(text, false), None, "{text}");
        }
    }
}
