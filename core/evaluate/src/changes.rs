//! What a policy does at the logged steps, beside what was done there.

use offbeat_data::Dataset;
use offbeat_policy::Policy;
use offbeat_policy::error::Result;
use offbeat_policy::text::{number, percent};
use serde::Serialize;

/// About so many steps are looked at, or numbers.
const SAMPLE: (usize, usize) = (10_000, 2_000_000);
/// An amount is about the policy's within this share of its range, which is as far as a trial varies it; and just the
/// policy's within this share.
const NEAR: [f64; 2] = [0.105, 0.01];
/// Only so many choices are named, those that change most.
const NAMED: usize = 6;

/// The share of one choice, or the mean of an amount.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Change {
    pub action: String,
    pub label: Option<String>,
    pub behaviour: f64,
    pub policy: f64,
    /// For an amount: the mean distance between the two.
    pub distance: Option<f64>,
}

pub struct Changes {
    pub all: Vec<Change>,
    /// The share of steps at which about the policy's action was taken, and at which just that was.
    pub agreement: [f64; 2],
}

impl Change {
    pub fn name(&self) -> String {
        self.label.as_ref().map_or(self.action.clone(), |label| format!("{}: {label}", self.action))
    }

    /// The log's figure, and the policy's.
    pub fn shown(&self) -> [String; 2] {
        [self.behaviour, self.policy].map(if self.label.is_some() { percent } else { number })
    }
}

impl Changes {
    pub fn new(dataset: &Dataset, policy: &dyn Policy) -> Result<Self> {
        let (view, space) = (dataset.view(), &dataset.actions);
        let most = SAMPLE.0.min(SAMPLE.1 / dataset.obs_names.len().max(1)).max(1);
        let steps: Vec<_> = view.steps().step_by(view.steps().len().div_ceil(most) | 1).collect();
        let width = view.action_width;
        let before = |step: &usize| {
            let is_first = dataset.logged().binary_search_by_key(step, |episode| episode.start).is_ok();
            dataset
                .action_numbers(step.saturating_sub(1))
                .map(move |own| if is_first { f64::NAN } else { own })
        };
        let own = policy.actions_after(
            &dataset.policy_rows(&steps),
            &steps.iter().flat_map(before).collect::<Vec<_>>(),
        )?;
        let own: Vec<_> = own.into_iter().cycle().take(steps.len() * width).collect();
        let logged: Vec<_> = steps.iter().flat_map(|step| dataset.action_numbers(*step)).collect();
        let distances: Vec<_> = own.iter().zip(&logged).map(|(own, logged)| (own - logged).abs()).collect();
        let mean = |numbers: &[f64], index: usize, read: &dyn Fn(f64) -> f64| {
            numbers.iter().skip(index).step_by(width).map(|own| read(*own)).sum::<f64>() / steps.len() as f64
        };
        let (mut all, mut tables, mut ranges) = (Vec::new(), space.code_tables().into_iter(), Vec::new());
        let mut limits = policy.action_space().limits().0.iter().zip(policy.action_space().limits().1);
        for (index, is_code) in space.columns().enumerate() {
            let change = |label, read: &dyn Fn(f64) -> f64| Change {
                action: view.naming.labels.action_name("action", index, width),
                label,
                behaviour: mean(&logged, index, read),
                policy: mean(&own, index, read),
                distance: (!is_code).then(|| mean(&distances, index, read)),
            };
            ranges.push((!is_code).then(|| limits.next()).flatten().map_or(0.0, |(low, high)| high - low));
            let Some(mut codes) = is_code.then(|| tables.next()).flatten() else {
                all.push(change(None, &|own| own));
                continue;
            };
            codes.extend(own.iter().skip(index).step_by(width).map(|code| *code as i64));
            codes.sort_unstable();
            codes.dedup();
            let of_code = |code: &i64| {
                let label =
                    view.naming.labels.label(index, *code as f64).map_or(code.to_string(), str::to_owned);
                change(Some(label), &|own| f64::from(own == *code as f64))
            };
            let mut shares: Vec<_> = codes.iter().map(of_code).collect();
            shares.sort_by(|a, b| (b.policy - b.behaviour).abs().total_cmp(&(a.policy - a.behaviour).abs()));
            shares.truncate(NAMED);
            shares.sort_by(|a, b| b.policy.total_cmp(&a.policy));
            all.extend(shares);
        }
        let agreement = NEAR.map(|near| {
            let is_near = |(own, logged): &(&[f64], &[f64])| {
                (0..width).all(|at| (own[at] - logged[at]).abs() <= near * ranges[at])
            };
            own.chunks_exact(width).zip(logged.chunks_exact(width)).filter(is_near).count() as f64
                / steps.len() as f64
        });
        Ok(Self { all, agreement })
    }
}
