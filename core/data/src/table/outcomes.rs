//! Each row's action and reward as a few standardised numbers, which other columns are compared with.

use offbeat_policy::stats::moments;

use super::groups::Groups;
use super::profile::Table;
use crate::config::ActionKind;

/// An action is described by at most this many numbers.
const MAX_NUMBERS: usize = 8;
/// Values count as no further from their mean than this many spreads.
const FAR: f64 = 5.0;

/// By row, with 0 for a bad cell.
pub struct Outcomes {
    /// The amounts, and flags of the most common choices.
    pub actions: Vec<Vec<f32>>,
    pub rewards: Vec<f32>,
    /// Present if the action is one choice.
    pub choices: Option<Groups>,
}

fn standardised(values: &[f64]) -> Vec<f32> {
    let (centre, spread) = moments(|| values.iter().copied().filter(|value| value.is_finite()));
    let standard = |value: &f64| Some((value - centre) / spread).filter(|value| value.is_finite());
    values.iter().map(|value| standard(value).map_or(0.0, |value| value.clamp(-FAR, FAR) as f32)).collect()
}

impl Outcomes {
    /// `actions` holds the action's columns with their kinds.
    pub fn new(table: &Table, actions: &[(usize, ActionKind)], rewards: &[f64]) -> Self {
        let mut columns = vec![Vec::new(); actions.len().min(MAX_NUMBERS)];
        let wanted: Vec<_> = actions.iter().take(MAX_NUMBERS).map(|(column, _)| *column).collect();
        for row in (0..table.sheet.len()).map(|row| table.sheet.part_of(row, &wanted)) {
            for (values, &(column, kind)) in columns.iter_mut().zip(actions) {
                let is_amount = kind == ActionKind::Continuous;
                values.push(if is_amount { table.number(&row, column) } else { table.value(&row, column) });
            }
        }
        let mut outcomes = Self { actions: Vec::new(), rewards: standardised(rewards), choices: None };
        for (values, (_, kind)) in columns.iter().zip(actions) {
            if *kind == ActionKind::Continuous {
                outcomes.actions.push(standardised(values));
                continue;
            }
            let groups = Groups::of_labels(values.iter().copied());
            let mut counts = vec![(0, 0, 0); groups.count];
            for (&code, value) in groups.codes.iter().zip(values).filter(|(_, value)| !value.is_nan()) {
                counts[code as usize] = (counts[code as usize].0 + 1, value.to_bits(), code);
            }
            counts.retain(|(rows, ..)| *rows > 0);
            counts.sort_unstable_by(|a, b| b.cmp(a));
            let taken = if counts.len() == 2 { 1 } else { MAX_NUMBERS / columns.len() };
            for (.., common) in counts.into_iter().take(taken) {
                outcomes.actions.push(standardised(
                    &groups.codes.iter().map(|code| f64::from(*code == common)).collect::<Vec<_>>(),
                ));
            }
            outcomes.choices = (actions.len() == 1).then_some(groups);
        }
        outcomes
    }
}
