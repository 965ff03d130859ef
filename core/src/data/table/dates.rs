//! Dates and times of day as people and spreadsheets spell them.

use chrono::NaiveDate;

/// How the months' names begin in English, German, French, Spanish, Italian and Dutch.
const MONTHS: [&[&str]; 12] = [
    &["jan", "ene", "gen"],
    &["feb", "fév", "fev"],
    &["mar", "mär", "mrz", "mrt", "maa"],
    &["apr", "avr", "abr"],
    &["may", "mai", "mag", "mei"],
    &["jun", "juin", "giu"],
    &["jul", "juil", "lug"],
    &["aug", "aoû", "ago"],
    &["sep", "set"],
    &["oct", "okt", "ott"],
    &["nov"],
    &["dec", "dez", "déc", "dic"],
];
const WEEKDAYS: [&str; 7] = ["mon", "tue", "wed", "thu", "fri", "sat", "sun"];

/// Seconds since 1970 with the month first, and with the day first. Only `3/4/2024` and its like differ.
pub fn readings(text: &str) -> [Option<f64>; 2] {
    if !(6..=48).contains(&text.len()) || !text.bytes().any(|byte| byte.is_ascii_digit()) {
        return [None; 2];
    }
    let [month_first, day_first] = [false, true].map(|day_first| read(text, day_first));
    // With dots, the day comes first wherever it can.
    let has_dots = text.trim_start().trim_start_matches(|sign: char| sign.is_ascii_digit()).starts_with('.');
    [month_first.filter(|_| !has_dots || day_first.is_none()), day_first]
}

pub fn read(text: &str, day_first: bool) -> Option<f64> {
    let text = text.trim();
    let Some(colon) = text.find(':') else { return date(text, day_first) };
    let (day, time) = text.split_at(text[..colon].trim_end_matches(|sign: char| sign.is_ascii_digit()).len());
    Some(date(day.strip_suffix('T').unwrap_or(day), day_first)? + clock(time)?)
}

fn date(text: &str, day_first: bool) -> Option<f64> {
    let (mut numbers, mut month) = (Vec::new(), None);
    for word in text.split([' ', '-', '/', '.', ',']).filter(|word| !word.is_empty()) {
        let digits =
            ["st", "nd", "rd", "th"].iter().find_map(|ending| word.strip_suffix(ending)).unwrap_or(word);
        if let Ok(number) = digits.parse::<u16>() {
            numbers.push((u32::from(number), digits.len()));
            continue;
        }
        let word = word.to_lowercase();
        let starts = |starts: &[&str]| word.len() < 11 && starts.iter().any(|start| word.starts_with(start));
        match MONTHS.iter().position(|names| starts(names)) {
            Some(found) if month.is_none() => month = Some(found as u32 + 1),
            _ if starts(&WEEKDAYS) => {}
            _ => return None,
        }
    }
    let (year, month, day) = match (&numbers[..], month) {
        (&[(year, 4), (month, ..=2), (day, ..=2)], None) | (&[(year, 4), (day, ..=2)], Some(month)) => {
            (year, month, day)
        }
        (&[(day, ..=2), (year, 2 | 4)], Some(month)) => (year, month, day),
        (&[(year, 4)], Some(month)) => (year, month, 1),
        (&[(year, 4), (month, 2)], None) if text.contains('-') => (year, month, 1),
        // With two digits and dashes, the year could as well come first.
        (&[_, _, (_, 2)], None) if text.contains('-') => return None,
        (&[(first, ..=2), (second, ..=2), (year, 2 | 4)], None)
            if !text.trim_end_matches([',', ' ']).contains(',') =>
        {
            if day_first {
                (year, second, first)
            } else {
                (year, first, second)
            }
        }
        _ => return None,
    };
    let year = match year {
        ..70 => year + 2000,
        70..100 => year + 1900,
        _ => year,
    };
    let date = NaiveDate::from_ymd_opt(year as i32, month, day)?;
    Some(date.and_hms_opt(0, 0, 0)?.and_utc().timestamp() as f64)
}

/// A number such as 20240131 as a date.
pub fn of_digits(value: f64) -> Option<f64> {
    let digits =
        (value.fract() == 0.0 && (19_000_101.0..21_000_101.0).contains(&value)).then_some(value as u32)?;
    date(&format!("{}-{}-{}", digits / 10_000, digits / 100 % 100, digits % 100), false)
}

/// Seconds since midnight, in UTC if a zone is given.
pub fn clock(text: &str) -> Option<f64> {
    let text = text.trim();
    let (digits, rest) = text
        .split_at(text.find(|sign: char| !matches!(sign, '0'..='9' | ':' | '.' | ',')).unwrap_or(text.len()));
    let mut parts = digits.splitn(3, ':');
    let (hour, minute) = (
        parts.next()?.parse::<u8>().ok()?,
        parts.next().filter(|minute| minute.len() == 2)?.parse::<u8>().ok()?,
    );
    let second = parts.next().map_or(Some(0.0), |second| second.replace(',', ".").parse::<f64>().ok())?;
    let rest = rest.to_lowercase().replace(|sign: char| sign == '.' || sign.is_whitespace(), "");
    let (hour, zone) = match (rest.strip_prefix("am"), rest.strip_prefix("pm")) {
        (Some(zone), _) if hour <= 12 => (hour % 12, zone),
        (_, Some(zone)) if hour <= 12 => (hour % 12 + 12, zone),
        _ => (hour, &*rest),
    };
    let ahead = match zone.trim_start_matches("utc").trim_start_matches("gmt").replace(':', "").as_str() {
        "" | "z" => 0,
        offset => {
            let value = offset.parse::<i16>().ok().filter(|_| offset.starts_with(['+', '-']))?;
            if offset.len() <= 3 { 60 * value } else { value / 100 * 60 + value % 100 }
        }
    };
    (hour <= 24 && minute < 60 && second < 61.0)
        .then(|| 3600.0 * f64::from(hour) + 60.0 * (f64::from(minute) - f64::from(ahead)) + second)
}

#[cfg(test)]
mod tests {
    use super::*;

    const DAY: f64 = 86_400.0;

    #[test]
    fn spellings_of_one_moment_agree() {
        // 14 March 2024 is 19,796 days after 1970 began.
        let noon = 19_796.0 * DAY + 13.5 * 3600.0;
        for text in [
            "2024-03-14 13:30",
            "2024-03-14T13:30:00.000Z",
            "2024-03-14T15:00:00+01:30",
            "2024/3/14 1:30:00 PM",
            "14-Mar-24 13:30:00",
            "Thursday, March 14th, 2024 1:30\u{202f}p.m.",
        ] {
            assert_eq!(readings(text), [Some(noon); 2], "{text}");
        }
        assert_eq!(readings("3/14/24 13:30"), [Some(noon), None]);
        assert_eq!(readings("14/03/2024 13:30"), [None, Some(noon)]);
        for text in ["14.03.2024, 13:30:00", "14. März 2024 08:30 -0500"] {
            assert_eq!(readings(text), [None, Some(noon)], "{text}");
        }
        assert_eq!(readings("1.3.2024"), [None, Some(19_783.0 * DAY)]);
        assert_eq!(of_digits(20_240_314.0), Some(19_796.0 * DAY));
    }

    #[test]
    fn what_is_no_date_has_no_reading() {
        for text in
            ["2024-02-30", "24-03-05", "1,2,2024", "13:30:00", "batch 2024", "2024-03-14 25:00", "1234.56"]
        {
            assert_eq!(readings(text), [None; 2], "{text}");
        }
    }
}
