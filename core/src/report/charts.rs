//! Charts as inline SVG. Their colours come from the style sheet.

use super::html::escape;
use crate::stats::{Interval, range};
use crate::text::{count, number, signed};

/// Maps values to pixels.
struct Axis {
    low: f64,
    high: f64,
    pixels: (f64, f64),
}

impl Axis {
    /// Covers `values`, with the share `margin` of their range to spare on each side.
    fn new(values: impl IntoIterator<Item = f64>, margin: f64, pixels: (f64, f64)) -> Self {
        let (low, high) = range(values);
        let spare = if high > low { margin * (high - low) } else { (0.1 * low.abs()).max(0.5) };
        Self { low: low - spare, high: high + spare, pixels }
    }

    fn at(&self, value: f64) -> f64 {
        self.pixels.0 + (value - self.low) / (self.high - self.low) * (self.pixels.1 - self.pixels.0)
    }

    /// At most about `most` round values, with their pixels.
    fn ticks(&self, most: f64) -> impl Iterator<Item = (f64, f64)> {
        let rough = (self.high - self.low) / most;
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

fn svg(class: &str, (width, height): (f64, f64), title: &str, body: &str) -> String {
    format!(
        "<svg class=\"{class}\" viewBox=\"0 0 {width} {height}\" role=\"img\"><title>{}</title>{body}</svg>",
        escape(title)
    )
}

fn line(class: &str, (x1, y1): (f64, f64), (x2, y2): (f64, f64)) -> String {
    format!("<line class=\"{class}\" x1=\"{x1:.1}\" y1=\"{y1:.1}\" x2=\"{x2:.1}\" y2=\"{y2:.1}\"/>")
}

fn label(class: &str, (x, y): (f64, f64), text: &str) -> String {
    format!("<text class=\"{class}\" x=\"{x:.1}\" y=\"{y:.1}\">{}</text>", escape(text))
}

/// Gains with their intervals, one under another, against a line at zero. Each row is a class, a
/// name and the gain.
pub fn gains(rows: &[(&str, &str, Interval)]) -> String {
    let bottom = 28.0 + 42.0 * rows.len() as f64;
    let axis = Axis::new(
        rows.iter().flat_map(|(_, _, gain)| [gain.low, gain.high]).chain([0.0]),
        0.1,
        (215.0, 750.0),
    );
    let mut body = String::new();
    for (value, x) in axis.ticks(8.0) {
        body +=
            &(line("grid", (x, 22.0), (x, bottom)) + &label("middle", (x, bottom + 18.0), &signed(value)));
    }
    let zero = axis.at(0.0);
    body += &line("zero", (zero, 4.0), (zero, bottom));
    body += &(label("end", (zero - 8.0, 14.0), "← worse") + &label("start", (zero + 8.0, 14.0), "better →"));
    for (index, (class, name, gain)) in rows.iter().enumerate() {
        let (x, y) = (axis.at(gain.value), 54.0 + 42.0 * index as f64);
        body += &format!("<g class=\"{class}\">{}", label("name", (0.0, y + 4.0), name));
        body += &line("range", (axis.at(gain.low), y), (axis.at(gain.high), y));
        body += &format!(
            "<circle cx=\"{x:.1}\" cy=\"{y}\" r=\"6\"/>{}</g>",
            label("middle", (x, y - 12.0), &signed(gain.value))
        );
    }
    let chart = svg("wide", (760.0, bottom + 26.0), "The gain per episode, with its 95% interval", &body);
    format!("<div class=\"scroll\">{chart}</div>")
}

/// Curves over updates, each with its class, and a mark at the update `mark`.
pub fn curves(title: &str, series: &[(&str, Vec<(f64, f64)>)], mark: Option<f64>) -> String {
    let points = || series.iter().flat_map(|(_, points)| points);
    let across = Axis::new(points().map(|point| point.0).chain([0.0]), 0.0, (56.0, 348.0));
    let up = Axis::new(points().map(|point| point.1), 0.06, (170.0, 8.0));
    let mut body = String::new();
    for (value, y) in up.ticks(5.0) {
        body += &(line("grid", (56.0, y), (348.0, y)) + &label("end", (50.0, y + 4.0), &number(value)));
    }
    across.ticks(4.0).for_each(|(value, x)| body += &label("middle", (x, 187.0), &number(value)));
    body += &label("middle", (202.0, 204.0), "updates");
    if let Some(x) = mark.map(|mark| across.at(mark)) {
        body += &line("mark", (x, 8.0), (x, 170.0));
    }
    for (class, points) in series {
        let path: Vec<_> =
            points.iter().map(|&(x, y)| format!("{:.1},{:.1}", across.at(x), up.at(y))).collect();
        // The first point is given twice, so that a curve of one point shows as a dot.
        body += &format!(
            "<polyline class=\"{class}\" points=\"{} {}\"/>",
            path.first().map_or("", String::as_str),
            path.join(" ")
        );
    }
    svg("small", (372.0, 210.0), title, &body)
}

/// How many episodes had each return.
pub fn histogram(returns: &[f64]) -> String {
    const BINS: usize = 40;
    let axis = Axis::new(returns.iter().copied(), 0.03, (20.0, 740.0));
    let (mut counts, width) = ([0; BINS], 720.0 / BINS as f64);
    returns.iter().for_each(|&value| counts[(((axis.at(value) - 20.0) / width) as usize).min(BINS - 1)] += 1);
    let most = counts.into_iter().max().unwrap_or(1).max(1);
    let mut body = line("grid", (20.0, 90.0), (740.0, 90.0));
    for (bin, amount) in counts.into_iter().enumerate().filter(|(_, amount)| *amount > 0) {
        let (x, height) = (20.0 + width * bin as f64, (84.0 * amount as f64 / most as f64).max(1.5));
        body += &format!(
            "<rect x=\"{x:.1}\" y=\"{:.1}\" width=\"{:.1}\" height=\"{height:.1}\"><title>{}</title></rect>",
            90.0 - height,
            width - 2.0,
            count(amount, "episode")
        );
    }
    axis.ticks(8.0).for_each(|(value, x)| body += &label("middle", (x, 107.0), &number(value)));
    format!("<div class=\"scroll\">{}</div>", svg("wide", (760.0, 114.0), "Episodes by their return", &body))
}
