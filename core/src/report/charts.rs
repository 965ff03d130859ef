//! Charts as inline SVG, for the report and the page. Every text in them is escaped.

use offbeat_policy::stats::{Histogram, Interval};
use offbeat_policy::text::{count, interval, number, percent, signed};

use super::html::escape;
use super::svg::{Axis, label, line, rect, svg, tooltip};

/// Where a plot's area starts and ends, from the top.
const TOP: f64 = 22.0;
const CURVES_BOTTOM: f64 = 160.0;
const BARS_BOTTOM: f64 = 104.0;
/// A long curve shows its values at about this many places.
const PROBES: usize = 50;
const MAX_BARS: usize = 8;

/// Gains with their intervals, one under another, against a line at zero. Each row is a class, a
/// name and the gain.
pub fn gains(rows: &[(&str, &str, Interval)]) -> String {
    let bottom = 28.0 + 48.0 * rows.len() as f64;
    let axis =
        Axis::new(rows.iter().flat_map(|(_, _, gain)| [gain.low, gain.high]).chain([0.0]), 0.22, (4.0, 96.0));
    let mut body = String::new();
    for (value, x) in axis.ticks(7.0, false) {
        body += &(line("grid", (x, TOP), (x, bottom)) + &label("middle", (x, bottom + 18.0), &signed(value)));
    }
    let zero = axis.at(0.0);
    body += &line("zero", (zero, 4.0), (zero, bottom));
    body += &(label("end", (zero - 1.0, 14.0), "← worse") + &label("start", (zero + 1.0, 14.0), "better →"));
    body += &label("middle", (50.0, bottom + 36.0), "more reward with the policy");
    for (index, (class, name, gain)) in rows.iter().enumerate() {
        let (x, y) = (axis.at(gain.value), 60.0 + 48.0 * index as f64);
        let (left, right) = (axis.at(gain.low), axis.at(gain.high));
        // A name runs from its bar towards the middle, where there is room.
        let (side, from) = if x > 50.0 { ("end", right) } else { ("start", left) };
        let name =
            label(&format!("name {side}"), (from, y - 13.0), &format!("{name}: {}", signed(gain.value)));
        let bar = line("range", (left, y), (right, y));
        let values = rect("", (0.0, 100.0), (y - 28.0, y + 20.0))
            + &label(side, (from, y + 18.0), &interval(gain, signed));
        body += &format!(
            "<g class=\"{class}\">{name}{bar}<circle cx=\"{x:.2}%\" cy=\"{y}\" r=\"6\"/></g><g class=\"probe\">{values}</g>"
        );
    }
    svg("gains", bottom + 44.0, "The gain, with its 95% interval", &body)
}

pub struct Series {
    pub class: &'static str,
    pub name: String,
    /// Ascending in the first number.
    pub points: Vec<(f64, f64)>,
}

pub struct Curves<'a> {
    pub title: &'a str,
    /// What the axes measure.
    pub across: &'a str,
    pub up: &'a str,
    /// The first one has a point.
    pub series: &'a [Series],
    /// Values that each axis covers, beside the points.
    pub covers: (&'a [f64], &'a [f64]),
    /// Present if the heights are codes, with nothing between them. It holds their labels from 0, if they have any.
    pub codes: Option<&'a [String]>,
    /// Where a dashed line stands.
    pub mark: Option<f64>,
}

impl Curves<'_> {
    pub fn to_svg(&self) -> String {
        let points = || self.series.iter().flat_map(|series| &series.points);
        let across =
            Axis::new(points().map(|point| point.0).chain(self.covers.0.to_vec()), 0.0, (0.0, 100.0));
        let up = Axis::new(
            points().map(|point| point.1).chain(self.covers.1.to_vec()),
            0.06,
            (CURVES_BOTTOM, TOP),
        );
        let mut body = frame((&across, self.across), (&up, self.up), self.codes, CURVES_BOTTOM);
        if let Some(x) = self.mark.map(|mark| across.at(mark)).filter(|x| (0.0..=100.0).contains(x)) {
            body += &line("mark", (x, TOP), (x, CURVES_BOTTOM));
        }
        // A polyline takes no percentages, so it is drawn 100 wide and stretched.
        let height = CURVES_BOTTOM + 40.0;
        body += &format!("<svg viewBox=\"0 0 100 {height}\" preserveAspectRatio=\"none\">");
        for Series { class, points, .. } in self.series {
            // The first point is given twice, so that a curve of one point shows as a dot.
            let path = points.first().into_iter().chain(points);
            let path: Vec<_> = path.map(|&(x, y)| format!("{:.2},{:.1}", across.at(x), up.at(y))).collect();
            body += &format!("<polyline class=\"{}\" points=\"{}\"/>", escape(class), path.join(" "));
        }
        svg("plot", height, self.title, &(body + "</svg>" + &self.tooltips(&across)))
    }

    fn tooltips(&self, across: &Axis) -> String {
        let mut places: Vec<f64> = Vec::new();
        for &(x, _) in self.series[0].points.iter().rev() {
            if places.last().is_none_or(|last| across.at(*last) - across.at(x) >= 100.0 / PROBES as f64) {
                places.push(x);
            }
        }
        places.reverse();
        let strip = |(index, &x): (usize, &f64)| {
            let towards =
                |other: Option<&f64>, edge: f64| other.map_or(edge, |other| across.at((x + other) / 2.0));
            let span = (towards(places[..index].last(), 0.0), towards(places.get(index + 1), 100.0));
            let values = self.series.iter().filter_map(|series| {
                let (_, y) = series.points.iter().find(|point| point.0 == x)?;
                Some(format!(
                    "{}: {}",
                    series.name,
                    self.codes.map_or(number(*y), |labels| labels
                        .get(*y as usize)
                        .cloned()
                        .unwrap_or(y.to_string()))
                ))
            });
            let place = format!("{}: {}", self.across, number(x));
            tooltip(span, (TOP, CURVES_BOTTOM), &[place].into_iter().chain(values).collect::<Vec<_>>())
        };
        places.iter().enumerate().map(strip).collect()
    }
}

/// One dot for each point. Places across go from 0 to 1 and are named by `ticks`, or else are numbers as they are.
pub fn dots(points: &[(f64, f64)], ticks: &[(f64, String)], names: [&str; 2], best: &[(f64, f64)]) -> String {
    let across = Axis::new(
        points.iter().map(|point| point.0).chain(ticks.iter().map(|tick| tick.0)),
        0.06,
        (0.0, 100.0),
    );
    let up = Axis::new(points.iter().map(|point| point.1), 0.08, (CURVES_BOTTOM, TOP));
    let mut body =
        grid((&up, names[1]), None, CURVES_BOTTOM) + &label("middle", (50.0, CURVES_BOTTOM + 33.0), names[0]);
    let own = across.ticks(5.0, true).map(|(value, _)| (value, number(value))).filter(|_| ticks.is_empty());
    for (value, name) in own.chain(ticks.iter().cloned()) {
        body += &label("middle", (across.at(value), CURVES_BOTTOM + 16.0), &name);
    }
    let place = |&(x, y): &(f64, f64)| (across.at(x), up.at(y));
    body.extend(best.windows(2).map(|pair| line("range second", place(&pair[0]), place(&pair[1]))));
    for point in points {
        let ((x, y), value) = (place(point), number(point.1));
        body += &format!(
            "<circle class=\"first\" cx=\"{x:.2}%\" cy=\"{y:.1}\" r=\"4\"><title>{value}</title></circle>"
        );
    }
    svg("plot", CURVES_BOTTOM + 40.0, &format!("{} by {}", names[1], names[0]), &body)
}

/// How many of `counted`, such as steps, had each value of `measure`.
pub fn histogram(histogram: &Histogram, measure: &str, counted: &str) -> String {
    let bins: Vec<_> = histogram.bins().collect();
    let across = Axis::new(bins.iter().flat_map(|bin| [bin.from, bin.to]), 0.02, (0.0, 100.0));
    let up = Axis::new(bins.iter().map(|bin| bin.count as f64).chain([0.0, 1.0]), 0.0, (BARS_BOTTOM, TOP));
    let mut bars = frame((&across, measure), (&up, &format!("{counted}s")), Some(&[]), BARS_BOTTOM);
    let mut tooltips = String::new();
    for bin in bins.iter().filter(|bin| bin.count > 0) {
        let (left, right) = (across.at(bin.from), across.at(bin.to));
        let top = up.at(bin.count as f64).min(BARS_BOTTOM - 1.5);
        bars +=
            &rect("bar", (left + 0.06 * (right - left), right - 0.06 * (right - left)), (top, BARS_BOTTOM));
        let values = bin.only.map_or(format!("{} to {}", number(bin.from), number(bin.to)), number);
        tooltips += &tooltip((left, right), (TOP, BARS_BOTTOM), &[values, count(bin.count, counted)]);
    }
    svg("plot", BARS_BOTTOM + 40.0, &format!("{counted}s by {measure}"), &(bars + &tooltips))
}

/// A bar for each label, with how many of `counted` had it. The rarest of many share one.
pub fn labelled_bars(mut counts: Vec<(String, usize)>, measure: &str, counted: &str) -> String {
    counts.sort_by_key(|(_, amount)| std::cmp::Reverse(*amount));
    if counts.len() > MAX_BARS {
        let rest = counts.split_off(MAX_BARS - 1);
        counts.push((count(rest.len(), "other"), rest.iter().map(|(_, amount)| amount).sum()));
    }
    let amounts = || counts.iter().map(|(_, amount)| *amount as f64);
    let (all, most) = (amounts().sum::<f64>().max(1.0), amounts().fold(1.0, f64::max));
    let bar = |(index, (name, amount)): (usize, &(String, usize))| {
        let (y, amount) = (18.0 + 30.0 * index as f64, *amount as f64);
        label("start", (0.0, y), &shortened(name))
            + &label("end", (100.0, y), &format!("{} ({})", number(amount), percent(amount / all)))
            + &rect("bar", (0.0, 100.0 * amount / most), (y + 4.0, y + 11.0))
    };
    let body: String = counts.iter().enumerate().map(bar).collect();
    svg("bars", 12.0 + 30.0 * counts.len() as f64, &format!("{counted}s by {measure}"), &body)
}

fn shortened(name: &str) -> String {
    if name.chars().count() > 20 { format!("{name:.19}…") } else { name.to_owned() }
}

/// The upward axis with its name and its lines. With `codes`, as in [`Curves`], those are only at whole numbers.
fn grid((up, name): (&Axis, &str), codes: Option<&[String]>, bottom: f64) -> String {
    let mut body = label("unit", (0.0, 11.0), name) + &line("grid", (0.0, bottom), (100.0, bottom));
    let labels = codes.unwrap_or_default();
    for (value, y) in up.ticks((bottom - TOP) / if labels.is_empty() { 27.0 } else { 13.0 }, codes.is_some())
    {
        body += &line("grid", (0.0, y), (100.0, y));
        body += &match labels.get(value as usize) {
            Some(own) => label("unit", (0.0, y + 12.0), &shortened(own)),
            None => label("end", (-2.0, y + 4.0), &number(value)),
        };
    }
    body
}

/// That, and the axis across.
fn frame(
    (across, across_name): (&Axis, &str),
    up: (&Axis, &str),
    codes: Option<&[String]>,
    bottom: f64,
) -> String {
    let mut body = grid(up, codes, bottom);
    // Long numbers would touch in a small chart.
    let are_long = across.ticks(4.0, false).any(|(value, _)| number(value).len() > 6);
    across
        .ticks(if are_long { 3.0 } else { 4.0 }, false)
        .for_each(|(value, x)| body += &label("middle", (x, bottom + 16.0), &number(value)));
    body + &label("middle", (50.0, bottom + 33.0), across_name)
}
