//! Numbers as the user types them.

use offbeat_data::table::readings;

use crate::browser::has_decimal_comma;

/// With either decimal mark. A mark that could as well stand between thousands is never guessed at.
pub fn number(text: &str) -> Result<f64, String> {
    match readings(text) {
        [Some(point), Some(comma)] if point != comma && (text.contains(',') || has_decimal_comma()) => {
            let [small, large] = if point.abs() < comma.abs() { [point, comma] } else { [comma, point] };
            Err(format!("{text:?} can be read in two ways. Write {small:.4} or {large}."))
        }
        [point, comma] => point
            .or(comma)
            .filter(|value| value.is_finite())
            .ok_or_else(|| format!("{text:?} is no number. Write one such as 0.25 or 0,25.")),
    }
}

/// Here a mark can stand only between thousands.
pub fn whole(text: &str) -> Result<i64, String> {
    let wholes =
        readings(text).into_iter().flatten().filter(|value| value.fract() == 0.0 && value.abs() < 9e15);
    let found = text.trim().parse().ok().or(wholes.map(|value| value as i64).max_by_key(|value| value.abs()));
    found.ok_or_else(|| format!("{text:?} is no whole number. Write one such as 2000."))
}
