//! Dates and times of day as people and spreadsheets spell them.

use chrono::{DateTime, NaiveDate, Offset, TimeZone, Weekday};

pub const DAY: f64 = 86_400.0;

/// In English, German, French, Spanish, Italian and Dutch. Any start of three letters or more stands for one.
const MONTHS: [&str; 12] = [
    "january januar jänner janvier enero gennaio januari",
    "february februar février fevrier febrero febbraio februari",
    "march märz maerz mrz mars marzo maart mrt",
    "april avril abril aprile",
    "may mai mayo maggio mei",
    "june juni juin junio giugno",
    "july juli juillet julio luglio",
    "august août aout agosto augustus",
    "september septembre septiembre settembre",
    "october oktober octobre octubre ottobre",
    "november novembre noviembre",
    "december dezember décembre decembre diciembre dicembre",
];
const WEEKDAYS: &str = "monday tuesday wednesday thursday friday saturday sunday";
/// By their minutes ahead of UTC. Any other abbreviation counts as 0, which keeps the order of its own times.
const ZONES: [(i32, &str); 17] = [
    (-600, "hst"),
    (-540, "akst"),
    (-480, "pst akdt"),
    (-420, "pdt mst"),
    (-360, "mdt cst"),
    (-300, "cdt est"),
    (-240, "edt ast"),
    (-180, "adt"),
    (60, "cet mez met bst west"),
    (120, "cest mesz mest eet"),
    (180, "eest msk"),
    (540, "jst kst"),
    (570, "acst"),
    (600, "aest"),
    (630, "acdt"),
    (660, "aedt"),
    (720, "nzst"),
];

/// Seconds since 1970 with the month first, and with the day first. Only `3/4/2024` and its like differ.
pub fn readings(text: &str) -> [Option<f64>; 2] {
    if !(6..=80).contains(&text.len()) || !text.bytes().any(|byte| byte.is_ascii_digit()) {
        return [None; 2];
    }
    let month_first = read(text, false);
    if text.bytes().take(4).all(|byte| byte.is_ascii_digit()) {
        return [month_first; 2];
    }
    let day_first = read(text, true);
    [month_first.filter(|_| !has_dots(text) || day_first.is_none()), day_first]
}

/// With dots, the day comes first wherever it can.
pub fn has_dots(text: &str) -> bool {
    text.trim_start().trim_start_matches(|sign: char| sign.is_ascii_digit()).starts_with('.')
}

/// Seconds since 1970, in UTC if a zone is given.
pub fn read(text: &str, day_first: bool) -> Option<f64> {
    moment(text, day_first).map(|(local, ahead)| local - ahead)
}

/// The same by the clock that the text shows.
pub fn local(text: &str, day_first: bool) -> Option<f64> {
    moment(text, day_first).map(|(local, _)| local)
}

/// The local time, and how far that is ahead of UTC.
fn moment(text: &str, day_first: bool) -> Option<(f64, f64)> {
    let text = text.trim();
    // The colon of `14MAR2024:13:30` follows a year.
    let start = text.match_indices(':').find_map(|(colon, _)| {
        let start = text[..colon].trim_end_matches(|sign: char| sign.is_ascii_digit()).len();
        (1..=2).contains(&(colon - start)).then_some(start)
    });
    let Some(start) = start else {
        return date(text, day_first)
            .map(|date| (date, 0.0))
            .or_else(|| moment(&with_colons(text)?, day_first));
    };
    let (day, Clock { seconds, zone, rest }) = (&text[..start], Clock::read(&text[start..])?);
    let local = date(&format!("{}{rest}", day.trim_end_matches(['T', ':'])), day_first)? + seconds;
    Some((local, zone.ahead(local)?))
}

/// Rewrites a time of day such as `13.30`, `13-30-00`, `T133000` or `1 PM`.
fn with_colons(text: &str) -> Option<String> {
    let is_meridiem = |word: &str| ["am", "pm"].iter().any(|known| known.eq_ignore_ascii_case(word));
    if let Some((start, word)) =
        text.split_at_checked(text.len().checked_sub(2)?).filter(|(_, word)| is_meridiem(word))
    {
        return start
            .trim_end()
            .rsplit_once(' ')
            .filter(|_| !text.contains(':'))
            .map(|(day, hour)| format!("{day} {hour}:00 {word}"))
            .filter(|_| {
                start
                    .trim_end()
                    .rsplit(' ')
                    .next()
                    .is_some_and(|hour| hour.parse::<u8>().is_ok_and(|hour| hour <= 12) && hour.len() <= 2)
            });
    }
    let (day, time) = text.rsplit_once([' ', 'T', '_'])?;
    let zone = if time.ends_with('Z') { "Z" } else { "" };
    let digits: String =
        time.trim_end_matches('Z').split(['.', '-', 'h']).map(|part| format!("{part:0>2}")).collect();
    let is_time = [4, 6].contains(&digits.len()) && digits.bytes().all(|byte| byte.is_ascii_digit());
    is_time.then(|| format!("{day} {}:{}:{:0>2}{zone}", &digits[..2], &digits[2..4], &digits[4..]))
}

fn date(text: &str, day_first: bool) -> Option<f64> {
    let (mut numbers, mut month, mut period) = (Vec::new(), None, None);
    let signs: Vec<_> = text.chars().collect();
    let joins = |a: &char, b: &char| {
        (a.is_ascii_digit() && b.is_ascii_digit()) || (a.is_alphabetic() && b.is_alphabetic())
    };
    for word in signs.chunk_by(joins) {
        if word[0].is_ascii_digit() && word.len() <= 8 {
            numbers
                .push((word.iter().fold(0, |number, digit| 10 * number + (*digit as u32 - 48)), word.len()));
            continue;
        } else if word.len() == 1 && (word[0].is_whitespace() || "-/.,_年月日".contains(word[0])) {
            continue;
        }
        let word = String::from_iter(word).to_lowercase();
        let starts = |names: &str| word.len() >= 3 && names.split(' ').any(|name| name.starts_with(&word));
        match MONTHS.iter().position(|names| starts(names)) {
            Some(found) if month.is_none() => month = Some(found as u32 + 1),
            _ if ["q", "w"].contains(&&*word) => period = Some((word, numbers.len())),
            _ if starts(WEEKDAYS) || ["st", "nd", "rd", "th", "at", "de"].contains(&&*word) => {}
            _ => return None,
        }
    }
    let seconds = |date: NaiveDate| Some(date.and_hms_opt(0, 0, 0)?.and_utc().timestamp() as f64);
    let (year, month, day) = match (&numbers[..], month) {
        (&[_, _], None) if let Some((letter, at @ ..2)) = &period => {
            let (number, year @ 1900..2200) = (numbers[*at].0, numbers[1 - at].0) else { return None };
            if letter == "w" {
                return seconds(NaiveDate::from_isoywd_opt(year as i32, number, Weekday::Mon)?);
            }
            (year, (3 * number).checked_sub(2)?, 1)
        }
        _ if period.is_some() => return None,
        (&[(digits @ 19_000_101..22_000_101, 8)], None) if text.len() > 8 && text.starts_with(['1', '2']) => {
            (digits / 10_000, digits / 100 % 100, digits % 100)
        }
        (&[(year, 4), (month, ..=2), (day, ..=2)], None) | (&[(year, 4), (day, ..=2)], Some(month)) => {
            (year, month, day)
        }
        (&[(day, ..=2), (year, 2 | 4)], Some(month)) => (year, month, day),
        (&[(year @ 1900..2200, 4)], Some(month)) => (year, month, 1),
        (&[(year @ 1900..2200, 4), (month, 2)] | &[(month, 2), (year @ 1900..2200, 4)], None)
            if text.contains(['-', '/']) =>
        {
            (year, month, 1)
        }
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
    seconds(NaiveDate::from_ymd_opt(year as i32, month, day)?)
}

/// A number such as 20240131 or 20240131143000 as a date.
pub fn of_digits(value: f64) -> Option<f64> {
    let digits = format!("{value:.0}");
    let (day, time) = digits.split_at_checked(8).filter(|_| value.fract() == 0.0)?;
    if time.is_empty() { date(&format!("{day} "), false) } else { read(&format!("{day} T{time}"), false) }
}

/// The same, or a count of seconds or their thousandth parts since 1970, from 2001 to 2096.
pub fn of_number(value: f64) -> Option<f64> {
    let mut counts = [1.0, 1e3, 1e6, 1e9].into_iter().map(|per_second| value / per_second);
    of_digits(value).or_else(|| counts.find(|seconds| (1e9..4e9).contains(seconds)))
}

#[derive(Clone, Copy)]
enum Zone {
    Minutes(i32),
    Named(chrono_tz::Tz),
}

impl Zone {
    fn read(word: &str) -> Option<Self> {
        let lower = word.to_lowercase();
        let offset = lower.trim_start_matches("utc").trim_start_matches("gmt").replace(':', "");
        let minutes = match offset.parse::<i16>() {
            Ok(hours) if offset.starts_with(['+', '-']) && offset.len() <= 3 => 60 * i32::from(hours),
            Ok(both) if offset.starts_with(['+', '-']) => i32::from(both / 100 * 60 + both % 100),
            _ if ["", "z"].contains(&&*offset) => 0,
            _ if word.contains('/') => return word.parse().ok().map(Self::Named),
            _ if let Some(zone) = ZONES.iter().find(|zone| zone.1.split(' ').any(|name| name == lower)) => {
                zone.0
            }
            _ if lower == "nzdt" => 780,
            _ if (3..=5).contains(&word.len())
                && word.ends_with('T')
                && word.bytes().all(|byte| byte.is_ascii_uppercase())
                && word != "OCT" =>
            {
                0
            }
            _ => return None,
        };
        Some(Self::Minutes(minutes))
    }

    /// In seconds, at a local time.
    fn ahead(self, local: f64) -> Option<f64> {
        Some(f64::from(match self {
            Self::Minutes(minutes) => 60 * minutes,
            Self::Named(zone) => {
                let local = DateTime::from_timestamp(local as i64, 0)?.naive_utc();
                let offset = zone.offset_from_local_datetime(&local).earliest();
                offset.unwrap_or_else(|| zone.offset_from_utc_datetime(&local)).fix().local_minus_utc()
            }
        }))
    }
}

/// A time of day, and what follows it.
struct Clock {
    seconds: f64,
    zone: Zone,
    /// Words of the date, each after a space.
    rest: String,
}

impl Clock {
    fn read(text: &str) -> Option<Self> {
        let (digits, after) = text.split_at(
            text.find(|sign: char| !matches!(sign, '0'..='9' | ':' | '.' | ',')).unwrap_or(text.len()),
        );
        let mut parts = digits.trim_end_matches(',').splitn(3, ':');
        let (mut hour, minute) = (
            parts.next()?.parse::<u8>().ok()?,
            parts.next().filter(|minute| minute.len() == 2)?.parse::<u8>().ok()?,
        );
        let second = parts.next().map_or(Some(0.0), |second| second.replace([',', ':'], ".").parse().ok())?;
        let (mut zone, mut rest) = (None, String::new());
        // A zone's name in brackets only repeats its offset.
        for word in after.split(['(', '[']).next()?.split_whitespace() {
            match &*word.to_lowercase().replace(['.', ','], "") {
                "am" if hour <= 12 => hour %= 12,
                "pm" if hour <= 12 => hour = hour % 12 + 12,
                "uhr" | "h" => {}
                _ if let Some(found) = Zone::read(word) => zone = zone.or(Some(found)),
                _ => rest.extend([" ", word]),
            }
        }
        let seconds = 3600.0 * f64::from(hour) + 60.0 * f64::from(minute) + second;
        (hour <= 24 && minute < 60 && second < 61.0).then(|| Self {
            seconds,
            zone: zone.unwrap_or(Zone::Minutes(0)),
            rest,
        })
    }
}

/// Seconds since midnight, in UTC if an offset is given.
pub fn clock(text: &str) -> Option<f64> {
    let Clock { seconds, zone, rest } = Clock::read(text.trim())?;
    Some(seconds - zone.ahead(seconds)?).filter(|_| rest.is_empty())
}

#[cfg(test)]
mod tests {
    use super::*;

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
            "2024-03-14 14:30 CET",
            "2024-03-14 09:30:00 EDT",
            "2024-03-14 22:30 Asia/Tokyo",
            "2024-03-14T14:30+01:00[Europe/Berlin]",
            "Thu Mar 14 13:30:00 UTC 2024",
            "14MAR2024:13:30:00",
            "14/Mar/2024:14:30:00 +0100",
            "20240314T133000Z",
            "2024-03-14_13-30-00",
            "2024年3月14日 13:30",
            "13:30, 14 March 2024",
            "Thursday, March 14th, 2024 1:30\u{202f}p.m.",
        ] {
            assert_eq!(readings(text), [Some(noon); 2], "{text}");
        }
        assert_eq!(readings("3/14/24 13:30"), [Some(noon), None]);
        assert_eq!(readings("14/03/2024 13:30"), [None, Some(noon)]);
        for text in ["14.03.2024, 13:30:00", "14.03.2024 13.30", "14. März 2024 08:30 -0500"] {
            assert_eq!(readings(text), [None, Some(noon)], "{text}");
        }
        assert_eq!(readings("1.3.2024"), [None, Some(19_783.0 * DAY)]);
        assert_eq!(of_digits(20_240_314.0), Some(19_796.0 * DAY));
        assert_eq!([20_240_314_133_000.0, noon, 1e3 * noon].map(of_number), [Some(noon); 3]);
        assert_eq!(
            ["2024-W11", "Q1 2024"].map(|text| read(text, false)),
            [19_793.0, 19_723.0].map(|days| Some(days * DAY))
        );
        assert_eq!(read("3/14/2024 1 PM", false), Some(noon - 1800.0));
    }

    #[test]
    fn what_is_no_date_has_no_reading() {
        for text in [
            "2024-02-30",
            "24-03-05",
            "1,2,2024",
            "13:30:00",
            "batch 2024",
            "Generator 1001",
            "Marketing 2024",
            "Dec 7001",
            "W12",
            "20240314",
            "2024-03-14 25:00",
            "1234.56",
        ] {
            assert_eq!(readings(text), [None; 2], "{text}");
        }
    }
}
