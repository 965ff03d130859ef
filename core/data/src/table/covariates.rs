//! Covariates that no single column holds: when and where a row was logged, and its logged probability.

use offbeat_policy::dates::DAY;
use offbeat_policy::stats::{mean, range};

use super::embedding::{Embedding, Shuffled};
use super::excerpt::Excerpt;
use super::groups::Groups;
use super::omitted::LEAST_SHARE;
use super::outcomes::Outcomes;
use super::profile::Table;
use super::screen::{Predicts, Screen, autocorrelation};
use super::sheet::Row;
use super::times::Times;

/// A policy acts as it would this far through the log: lately, but not at the very edge of what was seen.
const ACTING_QUANTILE: f64 = 0.9;
/// A period has about this many rows at least, and there are at most so many.
const PERIOD_ROWS: usize = 40;
const PERIODS: usize = 400;

pub struct Covariate {
    pub names: Vec<String>,
    /// Row after row.
    pub by_row: Vec<f32>,
    /// The values at which a policy acts.
    pub fixed: Vec<f64>,
}

impl Covariate {
    pub fn single(name: String, by_row: impl Iterator<Item = f64>, fixed: f64) -> Self {
        let by_row = by_row.map(|value| if value.is_finite() { value } else { fixed } as f32).collect();
        Self { names: vec![name], by_row, fixed: vec![fixed] }
    }
}

pub struct Covariates<'a, 'b> {
    pub excerpt: &'a Excerpt,
    pub outcomes: &'a Outcomes,
    pub order: &'a Shuffled<'b>,
    pub screen: &'a mut Screen,
    pub found: Vec<Covariate>,
    pub has_trend: bool,
}

impl Covariates<'_, '_> {
    /// Adds the statistics of some groups of all rows, if what they predict `matters`.
    pub fn add_groups(&mut self, name: &str, groups: &Groups, matters: impl Fn(Predicts) -> bool) -> bool {
        let among = groups.among(&self.excerpt.rows);
        let is_wanted = matters(self.screen.test(&among));
        if is_wanted {
            let found = Predicts { effect: false, ..self.screen.add(&among) };
            self.add_statistics(name, groups, found);
        }
        is_wanted
    }

    pub fn add_statistics(&mut self, name: &str, groups: &Groups, found: Predicts) {
        let Embedding { names, by_row, .. } =
            Embedding::new(&groups.codes, groups.count, found, self.outcomes, self.order);
        let names: Vec<_> = names.iter().map(|own| format!("{name}:{own}")).collect();
        self.found.push(Covariate { fixed: vec![0.0; names.len()], names, by_row });
    }

    /// Adds a trend, and `by_period` what was done in each period of single decisions. Says whether it added any.
    pub fn add_time(&mut self, name: &str, times: &Times, by_period: bool) -> bool {
        let coarse = Groups::of_amounts(&self.excerpt.of(&times.values));
        let (found, before) = (self.screen.test(&coarse), self.found.len());
        self.has_trend = if self.order.are_single { found.any() } else { found.both() && times.are_dates };
        if self.has_trend {
            let (first, last) = range(times.values.iter().copied().filter(|time| time.is_finite()));
            let shares = times.values.iter().map(|time| (time - first) / (last - first));
            self.found.push(Covariate::single(format!("trend({name})"), shares, ACTING_QUANTILE));
        }
        if self.order.are_single && by_period {
            let days = Groups::of_labels(
                times.values.iter().map(|time| if times.are_dates { (time / DAY).floor() } else { *time }),
            );
            let rows = times.values.len();
            let periods = Groups::of_quantiles(&times.values, (rows / PERIOD_ROWS).min(PERIODS));
            // A campaign may last a day or a season.
            let has_days = days.count > 1
                && 4 * days.count <= rows
                && self.add_groups(&format!("day({name})"), &days, |found| found.action);
            if !has_days {
                self.add_groups(&format!("period({name})"), &periods, |own| own.action || found.action);
            }
        }
        self.found.len() > before
    }

    /// Adds what was done in each time zone, which may stand for a site.
    pub fn add_zones(&mut self, table: &Table, column: usize, times: &Times) -> bool {
        let (local, universal) = (&self.excerpt.columns[column], self.excerpt.of(&times.values));
        let ahead = |(row, time): (Row, &f64)| table.moment(&row, column) - time;
        local.iter().zip(universal).any(|(local, universal)| (local - universal).abs() > 0.0) && {
            let zones = Groups::of_labels(table.sheet.rows().zip(&times.values).map(ahead));
            self.add_groups("zone", &zones, Predicts::both)
        }
    }

    /// Adds what was done in each stretch of rows, which may be a clinic or a later export. Rows that are sorted by
    /// the action, the reward or another of its `results` say nothing by their order.
    pub fn add_order(&mut self, results: &[usize]) -> bool {
        let Self { excerpt, outcomes, .. } = *self;
        let is_sorted = |values: &[f64]| {
            let rises = values.windows(2).filter(|pair| pair[1] > pair[0]).count();
            let falls = values.windows(2).filter(|pair| pair[1] < pair[0]).count();
            5 * rises.min(falls) < rises.max(falls) || 100 * (rises + falls) < values.len()
        };
        if outcomes.actions.iter().any(|values| autocorrelation(&excerpt.of(values)) > 0.8)
            || is_sorted(&excerpt.of(&outcomes.rewards))
            || results.iter().any(|&column| is_sorted(&excerpt.columns[column]))
        {
            return false;
        }
        let rows = outcomes.rewards.len();
        let stretches =
            Groups::of_labels((0..rows).map(|row| (row / PERIOD_ROWS.max(rows / PERIODS)) as f64));
        self.add_groups("order", &stretches, |found| found.both() && found.share > LEAST_SHARE)
    }

    /// Adds the logged probability of one of two choices, which holds all that the logger went by.
    pub fn add_probability(&mut self, name: &str, chances: &[f64]) {
        if self.screen.test(&Groups::of_amounts(&self.excerpt.of(chances))).both() {
            let usual =
                mean(&chances.iter().copied().filter(|chance| chance.is_finite()).collect::<Vec<_>>());
            self.found.push(Covariate::single(
                format!("probability({name})"),
                chances.iter().copied(),
                usual,
            ));
        }
    }
}
