//! Charts as inline SVG. Their colours come from the style sheet.

use super::html::escape;
use crate::stats::{Interval, range};
use crate::text::{count, number, signed};

/// A curve: its class, and its points.
pub type Series = (&'static str, Vec<(f64, f64)>);

/// Maps values to positions.
struct Axis {
    low: f64,
    high: f64,
    span: (f64, f64),
}

impl Axis {
    /// Covers `values`, with the share `margin` of their range to spare on each side.
    fn new(values: impl IntoIterator<Item = f64>, margin: f64, span: (f64, f64)) -> Self {
        let (low, high) = range(values);
        let spare = if high > low { margin * (high - low) } else { (0.1 * low.abs()).max(0.5) };
        Self { low: low - spare, high: high + spare, span }
    }

    fn at(&self, value: f64) -> f64 {
        self.span.0 + (value - self.low) / (self.high - self.low) * (self.span.1 - self.span.0)
    }

    /// At most about `most` round values, with their positions.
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

/// A chart as wide as the page. Positions across are percentages, so that its text keeps its size.
fn svg(height: f64, title: &str, body: &str) -> String {
    format!("<svg height=\"{height}\" role=\"img\"><title>{}</title>{body}</svg>", escape(title))
}

fn line(class: &str, (x1, y1): (f64, f64), (x2, y2): (f64, f64)) -> String {
    format!("<line class=\"{class}\" x1=\"{x1:.2}%\" y1=\"{y1:.1}\" x2=\"{x2:.2}%\" y2=\"{y2:.1}\"/>")
}

fn label(class: &str, (x, y): (f64, f64), text: &str) -> String {
    format!("<text class=\"{class}\" x=\"{x:.2}%\" y=\"{y:.1}\">{}</text>", escape(text))
}

/// Gains with their intervals, one under another, against a line at zero. Each row is a class, a
/// name and the gain.
pub fn gains(rows: &[(&str, &str, Interval)]) -> String {
    let bottom = 28.0 + 48.0 * rows.len() as f64;
    let axis =
        Axis::new(rows.iter().flat_map(|(_, _, gain)| [gain.low, gain.high]).chain([0.0]), 0.22, (4.0, 96.0));
    let mut body = String::new();
    for (value, x) in axis.ticks(7.0) {
        body +=
            &(line("grid", (x, 22.0), (x, bottom)) + &label("middle", (x, bottom + 18.0), &signed(value)));
    }
    let zero = axis.at(0.0);
    body += &line("zero", (zero, 4.0), (zero, bottom));
    body += &(label("end", (zero - 1.0, 14.0), "← worse") + &label("start", (zero + 1.0, 14.0), "better →"));
    for (index, (class, name, gain)) in rows.iter().enumerate() {
        let (x, y) = (axis.at(gain.value), 60.0 + 48.0 * index as f64);
        // A name runs from its bar towards the middle, where there is room.
        let (side, from) = if x > 50.0 { ("name end", gain.high) } else { ("name start", gain.low) };
        let name = label(side, (axis.at(from), y - 13.0), &format!("{name}: {}", signed(gain.value)));
        let bar = line("range", (axis.at(gain.low), y), (axis.at(gain.high), y));
        body += &format!("<g class=\"{class}\">{name}{bar}<circle cx=\"{x:.2}%\" cy=\"{y}\" r=\"6\"/></g>");
    }
    svg(bottom + 26.0, "The gain per episode, with its 95% interval", &body)
}

/// Curves over updates, each with its class, and a mark at the update `mark`.
pub fn curves(title: &str, series: &[Series], mark: Option<f64>) -> String {
    let points = || series.iter().flat_map(|(_, points)| points);
    let across = Axis::new(points().map(|point| point.0).chain([0.0]), 0.0, (16.0, 92.0));
    let up = Axis::new(points().map(|point| point.1), 0.06, (150.0, 8.0));
    let mut body = String::new();
    for (value, y) in up.ticks(5.0) {
        body += &(line("grid", (16.0, y), (92.0, y)) + &label("end", (14.0, y + 4.0), &number(value)));
    }
    across.ticks(4.0).for_each(|(value, x)| body += &label("middle", (x, 167.0), &number(value)));
    body += &label("middle", (54.0, 184.0), "updates");
    if let Some(x) = mark.map(|mark| across.at(mark)) {
        body += &line("mark", (x, 8.0), (x, 150.0));
    }
    // A polyline takes no percentages, so it is drawn 100 wide and stretched.
    body += "<svg viewBox=\"0 0 100 192\" preserveAspectRatio=\"none\">";
    for (class, points) in series {
        let path: Vec<_> =
            points.iter().map(|&(x, y)| format!("{:.2},{:.1}", across.at(x), up.at(y))).collect();
        // The first point is given twice, so that a curve of one point shows as a dot.
        body += &format!(
            "<polyline class=\"{class}\" points=\"{} {}\"/>",
            path.first().map_or("", String::as_str),
            path.join(" ")
        );
    }
    svg(192.0, title, &(body + "</svg>"))
}

/// How many episodes had each return.
pub fn histogram(returns: &[f64]) -> String {
    const BINS: usize = 45;
    let axis = Axis::new(returns.iter().copied(), 0.03, (5.0, 95.0));
    let mut counts = [0; BINS];
    returns.iter().for_each(|&value| counts[(((axis.at(value) - 5.0) / 2.0) as usize).min(BINS - 1)] += 1);
    let most = counts.into_iter().max().unwrap_or(1).max(1);
    let mut body = line("grid", (5.0, 90.0), (95.0, 90.0));
    for (bin, amount) in counts.into_iter().enumerate().filter(|(_, amount)| *amount > 0) {
        let (x, height) = (5 + 2 * bin, (84.0 * amount as f64 / most as f64).max(1.5));
        let title = count(amount, "episode");
        body += &format!(
            "<rect x=\"{x}%\" y=\"{:.1}\" width=\"1.8%\" height=\"{height:.1}\"><title>{title}</title></rect>",
            90.0 - height
        );
    }
    axis.ticks(6.0).for_each(|(value, x)| body += &label("middle", (x, 107.0), &number(value)));
    svg(114.0, "Episodes by their return", &body)
}
