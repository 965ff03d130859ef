//! The logger's probabilities: in which form a column holds them, and what they say about other columns.

use super::excerpt::Excerpt;
use super::groups::Groups;
use super::names::{mentions, words};
use super::profile::Table;

/// Probabilities whose misfit is above this are not those of the choices that were made.
const MISFIT: f64 = 40.0;
/// A choice is too common for its probabilities from this many standard errors.
const MIN_Z: f64 = 4.5;
/// More choices than this are not compared with their probabilities.
const MAX_CHOICES: usize = 64;

pub struct Propensity {
    /// By row: the logarithm of the probability of its own action, or NaN.
    pub log_probs: Vec<f64>,
    /// Set if the column holds the probability of one of two choices, whichever was made.
    pub is_of_one_choice: bool,
    /// Whether the choices were made about as often as it says.
    pub fits: bool,
    /// By row, where there are two choices and it fits: the probability of the first.
    pub of_first: Option<Vec<f64>>,
}

/// A chi-square over bands of the first choice's probability.
fn misfit(of_first: &[f64], choices: &Groups) -> f64 {
    let bands = Groups::of_amounts(of_first);
    let mut sums = vec![(0.0, 1.0); bands.count];
    for ((band, chance), choice) in
        bands.codes.iter().zip(of_first).zip(&choices.codes).filter(|((_, chance), _)| chance.is_finite())
    {
        let (excess, variance) = &mut sums[*band as usize];
        (*excess, *variance) =
            (*excess + f64::from(*choice == 0) - chance, *variance + chance * (1.0 - chance));
    }
    // A fitted score is a little off in any large log.
    sums.iter().map(|(excess, variance)| excess * excess / (variance + 0.002 * variance * variance)).sum()
}

impl Propensity {
    /// `choices` holds each row's choice, if the action is one.
    pub fn new(table: &Table, column: usize, choices: Option<&Groups>) -> Self {
        let values: Vec<_> = (0..table.sheet.len())
            .map(|row| table.number(&table.sheet.part_of(row, &[column]), column))
            .collect();
        let is_logarithm = mentions(&words(table.name(column)), "log logp logprob")
            || !values.iter().any(|value| *value >= 0.0);
        let log_probs: Vec<_> =
            values.iter().map(|value| if is_logarithm { *value } else { value.ln() }).collect();
        let chances: Vec<_> = log_probs.iter().map(|value| value.exp()).collect();
        let own = Self { log_probs, is_of_one_choice: false, fits: false, of_first: None };
        let Some(choices) = choices.filter(|_| !chances.iter().any(|chance| *chance > 1.0001)) else {
            return own;
        };
        if choices.count != 2 {
            let weights: Vec<_> =
                chances.iter().map(|chance| chance.recip()).filter(|weight| weight.is_finite()).collect();
            let per_choice = offbeat_policy::stats::mean(&weights) / choices.count as f64;
            return Self { fits: (0.5..1.5).contains(&per_choice), ..own };
        }
        // For each form: whether a row of the first choice, and one of the second, holds the first's probability.
        let of_first = |form: [bool; 2], values: &[f64]| -> Vec<_> {
            let rows = values.iter().zip(&choices.codes);
            rows.map(|(chance, choice)| if form[*choice as usize] { *chance } else { 1.0 - chance }).collect()
        };
        let [as_own, first, second] = [[true, false], [true, true], [false, false]].map(|form| {
            let chances = of_first(form, &chances);
            (misfit(&chances, choices), chances)
        });
        let other = if first.0 < second.0 { first } else { second };
        if other.0 < MISFIT && as_own.0 > other.0 + MISFIT / 4.0 {
            let log_probs = of_first([true, false], &other.1).iter().map(|chance| chance.ln()).collect();
            return Self { log_probs, is_of_one_choice: true, fits: true, of_first: Some(other.1) };
        }
        Self { fits: as_own.0 < MISFIT, of_first: (as_own.0 < MISFIT).then_some(as_own.1), ..own }
    }

    /// Whether some choice is more common in one of the `groups` than its probabilities allow. That cannot be so
    /// for anything that was known before the choice was drawn. `None` if they cannot say.
    pub fn contradicts(&self, excerpt: &Excerpt, choices: &Groups, groups: &Groups) -> Option<bool> {
        if !self.fits || choices.count > MAX_CHOICES || groups.count > 4 * MAX_CHOICES {
            return None;
        }
        let (mut rows, mut sums) = (vec![0.0; groups.count], vec![(0.0, 0.0); groups.count * choices.count]);
        for (&row, &group) in excerpt.rows.iter().zip(&groups.codes) {
            let weight = Some((-self.log_probs[row as usize]).exp()).filter(|weight| weight.is_finite())?;
            let (sum, variance) =
                &mut sums[group as usize * choices.count + choices.codes[row as usize] as usize];
            (*sum, *variance) = (*sum + weight, *variance + weight * (weight - 1.0));
            rows[group as usize] += 1.0;
        }
        // Each choice's weights add up to the number of rows, or less where it had no chance.
        let exceeds = |(at, (sum, variance)): (usize, &(f64, f64))| {
            let rows = rows[at / choices.count];
            sum - rows > MIN_Z * (variance * rows / sum).sqrt().max(1.0)
                && *sum > 1.02 * rows
                && *variance < sum * sum / 10.0
        };
        Some(sums.iter().enumerate().any(exceeds))
    }
}
