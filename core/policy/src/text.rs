//! Numbers as people read them, in messages and reports.

use crate::space::ActionSpace;
pub use crate::space::list_names;
use crate::stats::Interval;

/// A number with about four significant digits, and commas between thousands.
pub fn number(value: f64) -> String {
    let size = value.abs();
    if value.is_nan() {
        return "not a number".into();
    }
    if size != 0.0 && !(1e-4..1e12).contains(&size) {
        return format!("{value:.2e}");
    }
    let decimals = if size == 0.0 { 0 } else { (3 - size.log10().floor() as i32).max(0) as usize };
    let digits = format!("{size:.decimals$}");
    let (whole, fraction) = digits.split_once('.').unwrap_or((&digits, ""));
    let fraction = fraction.trim_end_matches('0');
    let (sign, point) = (if value < 0.0 { "-" } else { "" }, if fraction.is_empty() { "" } else { "." });
    format!("{sign}{}{point}{fraction}", with_commas(whole))
}

/// [`number`] with a plus sign when it is positive.
pub fn signed(value: f64) -> String {
    if value > 0.0 { format!("+{}", number(value)) } else { number(value) }
}

/// `12.5 (10 to 15)`, with `show` being [`number`] or [`signed`].
pub fn interval(interval: &Interval, show: fn(f64) -> String) -> String {
    format!("{} ({} to {})", show(interval.value), show(interval.low), show(interval.high))
}

/// A count with its noun: `1 episode`, `4,137 steps`.
pub fn count(amount: usize, noun: &str) -> String {
    format!("{} {noun}{}", with_commas(&amount.to_string()), if amount == 1 { "" } else { "s" })
}

/// An amount of bytes to two digits or so: `740 kB`, `1.3 GB`.
pub fn size(bytes: f64) -> String {
    let units = [(1e12, "TB"), (1e9, "GB"), (1e6, "MB"), (1e3, "kB")];
    match units.into_iter().find(|(unit, _)| bytes >= *unit) {
        Some((unit, name)) if bytes < 10.0 * unit => {
            format!("{} {name}", number((10.0 * bytes / unit).round() / 10.0))
        }
        Some((unit, name)) => format!("{} {name}", number((bytes / unit).round())),
        None => count(bytes as usize, "byte"),
    }
}

/// A rough length of time: `8 s`, `3 min`, `2.5 h`, `14 days`.
pub fn duration(seconds: f64) -> String {
    match seconds {
        ..90.0 => format!("{} s", seconds.round().max(1.0)),
        ..5400.0 => format!("{} min", (seconds / 60.0).round()),
        ..259_200.0 => format!("{} h", number((seconds / 360.0).round() / 10.0)),
        _ => format!("{} days", number((seconds / 86_400.0).round())),
    }
}

/// A share as a whole percentage.
pub fn percent(share: f64) -> String {
    if share > 0.0 && share < 0.01 { "under 1%".into() } else { format!("{:.0}%", share * 100.0) }
}

/// A share that may be small: `0%`, `0.04%`, `3.5%`, `46%`.
pub fn fine_percent(share: f64) -> String {
    match 100.0 * share {
        ..=0.0 => "0%".into(),
        small @ ..0.995 => format!("{:.2}%", small.max(0.01)),
        small @ ..9.95 => format!("{small:.1}%"),
        large => format!("{large:.0}%"),
    }
}

/// An action space: `the choices 0, 1`, or `from 0 to 10 and from 0 to 200`.
pub fn actions(space: &ActionSpace) -> String {
    let (low, high) = space.limits();
    let ranges =
        low.iter().zip(high).map(|(low, high)| format!("from {} to {}", number(*low), number(*high)));
    match space {
        ActionSpace::Discrete { codes } if codes.len() > 12 => count(codes.len(), "choice"),
        ActionSpace::Discrete { codes } => {
            format!("the choices {}", codes.iter().map(i64::to_string).collect::<Vec<_>>().join(", "))
        }
        ActionSpace::Continuous { .. } => ranges.collect::<Vec<_>>().join(" and "),
        ActionSpace::Factored { codes, .. } => {
            let choices = codes.iter().map(|codes| format!("one of {}", count(codes.len(), "choice")));
            choices.chain(ranges).collect::<Vec<_>>().join(" and ")
        }
        ActionSpace::Mixed { combinations, .. } => {
            let width = combinations.first().map_or(0, Vec::len);
            let choices = match width {
                1 => count(combinations.len(), "choice"),
                _ => format!("{} of {width} choices", count(combinations.len(), "combination")),
            };
            let amounts = ranges.collect::<Vec<_>>().join(" and ");
            if amounts.is_empty() { choices } else { format!("{choices}, with amounts {amounts}") }
        }
    }
}

fn with_commas(digits: &str) -> String {
    let groups: Vec<_> = digits.as_bytes().rchunks(3).rev().map(String::from_utf8_lossy).collect();
    groups.join(",")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_read_well_at_any_size() {
        let shown = [0.0, 197.0, -174.74, 12_003.6, 0.012_345, 1e-7, 3e15, 999.96].map(number);
        assert_eq!(shown, ["0", "197", "-174.7", "12,004", "0.01235", "1.00e-7", "3.00e15", "1,000"]);
        assert_eq!([count(1, "step"), count(4137, "step")], ["1 step", "4,137 steps"]);
        assert_eq!([12.0, 740_400.0, 1.26e9].map(size), ["12 bytes", "740 kB", "1.3 GB"]);
        assert_eq!([0.2, 170.0, 9000.0].map(duration), ["1 s", "3 min", "2.5 h"]);
    }
}
