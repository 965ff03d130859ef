//! The parts that charts are made of. Positions across are percentages of the plot, so that a chart
//! takes any width and its text keeps its size. Colours and hovering come from the style sheet.

use offbeat_policy::stats::range;

use super::html::escape;

/// Maps values to positions.
pub struct Axis {
    low: f64,
    high: f64,
    span: (f64, f64),
}

impl Axis {
    /// Covers `values`, with the share `margin` of their range to spare on each side.
    pub fn new(values: impl IntoIterator<Item = f64>, margin: f64, span: (f64, f64)) -> Self {
        let (low, high) = range(values);
        let spare = if high > low { margin * (high - low) } else { (0.1 * low.abs()).max(0.5) };
        Self { low: low - spare, high: high + spare, span }
    }

    pub fn at(&self, value: f64) -> f64 {
        self.span.0 + (value - self.low) / (self.high - self.low) * (self.span.1 - self.span.0)
    }

    /// At most about `most` round values with their positions, and only whole numbers if `whole`.
    pub fn ticks(&self, most: f64, whole: bool) -> impl Iterator<Item = (f64, f64)> {
        let rough = ((self.high - self.low) / most).max(if whole { 1.0 } else { 0.0 });
        let power = 10f64.powf(rough.log10().floor());
        let step = [1.0, 2.0, 5.0]
            .map(|factor| factor * power)
            .into_iter()
            .find(|step| *step >= rough)
            .unwrap_or(10.0 * power);
        let values = (0..=most as usize).map(move |index| ((self.low / step).ceil() + index as f64) * step);
        values.filter(|value| *value <= self.high).map(|value| (value, self.at(value)))
    }
}

pub fn svg(class: &str, height: f64, title: &str, body: &str) -> String {
    format!(
        "<svg class=\"{class}\" height=\"{height}\" role=\"img\" aria-label=\"{}\">{body}</svg>",
        escape(title)
    )
}

pub fn line(class: &str, (x1, y1): (f64, f64), (x2, y2): (f64, f64)) -> String {
    format!("<line class=\"{class}\" x1=\"{x1:.2}%\" y1=\"{y1:.1}\" x2=\"{x2:.2}%\" y2=\"{y2:.1}\"/>")
}

pub fn label(class: &str, (x, y): (f64, f64), text: &str) -> String {
    format!("<text class=\"{class}\" x=\"{x:.2}%\" y=\"{y:.1}\">{}</text>", escape(text))
}

pub fn rect(class: &str, (left, right): (f64, f64), (top, bottom): (f64, f64)) -> String {
    let (width, height) = (right - left, bottom - top);
    format!(
        "<rect class=\"{class}\" x=\"{left:.2}%\" y=\"{top:.1}\" width=\"{width:.2}%\" height=\"{height:.1}\"/>"
    )
}

/// A strip that shows `values`, one to a line, while it is pointed at. They stand on the far side
/// of the plot, clear of the pointer.
/// Its class must stay: the page draws stored reports with today's style sheet.
pub fn tooltip(across: (f64, f64), up: (f64, f64), values: &[String]) -> String {
    let (class, x) = if across.0 + across.1 > 100.0 { ("start", 2.0) } else { ("end", 98.0) };
    let shown = values
        .iter()
        .enumerate()
        .map(|(index, text)| label(class, (x, up.0 + 14.0 + 16.0 * index as f64), text));
    format!("<g class=\"probe\">{}{}</g>", rect("", across, up), shown.collect::<String>())
}
