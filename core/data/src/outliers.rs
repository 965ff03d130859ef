//! Values that lie far from the rest of their column, such as -9999 for a missing reading.

use std::ops::RangeInclusive;

use offbeat_policy::text::{count, number};

use super::finding::{Finding, Tally};
use super::view::View;

/// How many widths of the middle 96% of a column count as far.
const FAR: f64 = 100.0;
const SAMPLE: usize = 2000;
const LISTED: usize = 5;

/// The values that are not far from those of a column, as a sample of its `rows` shows them.
pub fn plausible(rows: usize, value: impl Fn(usize) -> f64) -> RangeInclusive<f64> {
    let mut sample: Vec<_> =
        (0..rows).step_by((rows / SAMPLE) | 1).map(value).filter(|value| value.is_finite()).collect();
    sample.sort_unstable_by(f64::total_cmp);
    let tail = sample.len() / 50;
    match sample.get(tail).zip(sample.iter().nth_back(tail)) {
        Some((low, high)) if low < high => low - FAR * (high - low)..=high + FAR * (high - low),
        _ => f64::MIN..=f64::MAX,
    }
}

/// Warns of the first far value in each column.
pub fn check(view: View, obs_names: &[String], findings: &mut Vec<Finding>) {
    let row = |step: usize| {
        let obs = view.obs(step).iter().map(|&value| f64::from(value));
        obs.chain(view.action(step).iter().copied()).chain([view.reward(step)])
    };
    let cell = |step: usize, column: usize| match column.checked_sub(view.obs_width) {
        None => view.obs(step)[column].into(),
        Some(index) => view.action(step).get(index).copied().unwrap_or(view.reward(step)),
    };
    let bounds = |column| plausible(view.steps().len(), |step| cell(step, column));
    let mut columns: Vec<_> = (0..=view.obs_width + view.action_width)
        .map(|column| (bounds(column), Tally::default(), 0.0))
        .collect();
    let features = &view.naming.features;
    let of_limits = &mut columns[view.obs_width - features.limits_width()..view.obs_width];
    of_limits.iter_mut().for_each(|column| column.0 = f64::MIN..=f64::MAX);
    for (at, source) in features.sources.iter().enumerate() {
        if at >= features.own || source.code.is_some() || !source.is_stable {
            columns[source.place].0 = f64::MIN..=f64::MAX;
        }
    }
    let name = |column: usize| match column.checked_sub(view.obs_width) {
        None => obs_names[column].clone(),
        Some(index) if index < view.action_width => view.action_name(index),
        Some(_) => "rewards".into(),
    };
    for step in view.steps() {
        for (column, ((bounds, far, first), value)) in columns.iter_mut().zip(row(step)).enumerate() {
            if !bounds.contains(&value) && value.is_finite() {
                far.add(|| {
                    *first = value;
                    view.place(step, &name(column))
                });
            }
        }
    }
    let warning = |(_, far, first): (_, Tally, f64)| {
        far.finding(|amount| Finding::warning(format!("{} is far from this column's other values ({} in all). If it stands for a missing reading, make it blank.", number(first), count(amount, "step"))))
    };
    findings.extend(columns.into_iter().filter_map(warning).take(LISTED));
}
