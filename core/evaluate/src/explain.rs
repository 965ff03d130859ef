//! What drives a policy, and where it acts unlike the logger, on the episodes that it is judged on.

use offbeat_policy::Policy;
use offbeat_policy::error::Result;
use offbeat_policy::kernel::gather;
use offbeat_policy::random::Random;
use offbeat_policy::space::Head;
use offbeat_policy::stats::range;
use offbeat_policy::task::Budget;

use super::behaviour::{BehaviourPolicy, Coverage};
use super::sample::Sample;

/// Two amounts differ if they are this many spreads of the logged actions apart.
pub const APART: f32 = 0.25;
/// Each input's influence is measured on this many steps. Of a wider observation none is.
pub const STEPS: usize = 1024;
pub const MAX_INPUTS: usize = 256;
/// The most influential inputs get a profile, in bands that hold equally many steps.
pub const PROFILES: usize = 3;
const BANDS: usize = 10;

/// All shares are of steps.
#[derive(Clone, Debug, PartialEq)]
pub struct Explanation {
    /// Where the policy's action is not the one that the logger usually takes there.
    pub differs: f64,
    /// Where it is one that the logger hardly ever takes there.
    pub untried: f64,
    /// Where it lies beyond all logged actions. Amounts only.
    pub beyond: Option<f64>,
    /// Where the models expect it to drive the process out of the logged range. Single decisions have none.
    pub outside: Option<f64>,
    /// The amount that differs most, which the profiles show.
    pub action: Option<String>,
    /// The most influential first.
    pub inputs: Vec<Input>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Input {
    pub name: String,
    /// Where the action changes if this input alone takes its value from another step.
    pub influence: f64,
    pub profile: Vec<Band>,
}

/// Means over the steps at which an input is near `at`, in the user's units.
#[derive(Clone, Debug, PartialEq)]
pub struct Band {
    pub at: f64,
    pub differs: f64,
    pub untried: f64,
    /// The logged amount and the policy's.
    pub amounts: Option<[f64; 2]>,
}

pub fn mean_over(rows: &[u32], value: impl Fn(usize) -> f64) -> f64 {
    rows.iter().map(|&row| value(row as usize)).sum::<f64>() / rows.len() as f64
}

/// For each row of two lists of actions, whether they differ.
fn differences(head: Head, first: &[f32], second: &[f32]) -> Vec<bool> {
    let rows = first.chunks_exact(head.targets()).zip(second.chunks_exact(head.targets()));
    rows.map(|(first, second)| first.iter().zip(second).any(|(a, b)| (a - b).abs() > APART)).collect()
}

async fn influences(
    sample: &Sample,
    policy: &dyn Policy,
    all: &[u32],
    random: &mut Random,
    budget: &Budget,
) -> Result<Vec<(usize, f64)>> {
    let width = sample.obs_width();
    let [obs, others] = [(); 2].map(|()| gather(&sample.obs, width, &random.resample(all, STEPS)));
    let (usual, mut found) = (sample.policy_actions(policy, &obs, None)?, Vec::new());
    let own = sample.interface.obs_names.len();
    let is_given = |column: &usize| column % sample.interface.present().len() < policy.step_names().len();
    for column in (0..own).filter(|_| own <= MAX_INPUTS).filter(is_given) {
        let mut changed = obs.clone();
        (sample.memory.width() + column..obs.len())
            .step_by(width)
            .for_each(|cell| changed[cell] = others[cell]);
        let changes = differences(sample.head, &usual, &sample.policy_actions(policy, &changed, None)?);
        found.push((column, changes.iter().filter(|changes| **changes).count() as f64 / STEPS as f64));
        budget.spend(3).await;
    }
    found.sort_by(|a, b| b.1.total_cmp(&a.1));
    Ok(found)
}

/// Steps with equal values stay in one band, so that a flag has two.
pub fn bands(rows: &[u32], value: impl Fn(usize) -> f32) -> Vec<Vec<u32>> {
    let (mut sorted, mut bands) = (rows.to_vec(), vec![Vec::new(); BANDS]);
    sorted.sort_by(|&a, &b| value(a as usize).total_cmp(&value(b as usize)));
    let mut before = 0;
    for equal in sorted.chunk_by(|&a, &b| value(a as usize) == value(b as usize)) {
        bands[(before + equal.len() / 2) * BANDS / rows.len()].extend(equal);
        before += equal.len();
    }
    bands.retain(|band| !band.is_empty());
    bands
}

/// `outside` is left open, since only the models know it.
pub(crate) async fn run(
    sample: &Sample,
    policy: &dyn Policy,
    (behaviour_policy, coverage): (&BehaviourPolicy, &Coverage),
    random: &mut Random,
    budget: &Budget,
) -> Result<Explanation> {
    let (all, own) =
        (sample.rows_of(0..sample.units.len()), sample.targets(&sample.policy_at_steps(policy)?));
    let usual = behaviour_policy.usual(sample);
    let (differs, interface) = (differences(sample.head, &own, &usual), &sample.interface);
    let (amounts, width) = (sample.head.amounts, sample.head.targets());
    let cell = |row: usize, index: usize| (row + 1) * width - amounts + index;
    let logged: Vec<_> = (0..amounts)
        .map(|index| range((0..sample.rows()).map(|row| f64::from(sample.actions[cell(row, index)]))))
        .collect();
    let is_beyond = |row: usize| {
        let within = |(index, (low, high)): (usize, &(f64, f64))| {
            (low - 1e-3..=high + 1e-3).contains(&own[cell(row, index)].into())
        };
        !logged.iter().enumerate().all(within)
    };
    let gap =
        |index: usize| mean_over(&all, |row| (own[cell(row, index)] - usual[cell(row, index)]).abs().into());
    let shown = (0..amounts)
        .map(|index| (index, gap(index)))
        .max_by(|a, b| a.1.total_cmp(&b.1))
        .map(|(index, _)| index);

    let profile = |column: usize| {
        let value = |row: usize| sample.obs[row * sample.obs_width() + sample.memory.width() + column];
        let band = |rows: Vec<u32>| Band {
            at: mean_over(&rows, |row| interface.obs_scaler.unscale(column, value(row)))
                + interface.labels.offset(column % interface.present().len()),
            differs: mean_over(&rows, |row| differs[row].into()),
            untried: mean_over(&rows, |row| coverage.is_untried[row].into()),
            amounts: shown.map(|index| {
                [&sample.actions, &own].map(|actions| {
                    mean_over(&rows, |row| interface.action_scaler.unscale(index, actions[cell(row, index)]))
                })
            }),
        };
        bands(&all, value).into_iter().map(band).collect()
    };
    let input = |(rank, (column, influence)): (usize, (usize, f64))| Input {
        name: interface.obs_names[column].clone(),
        influence,
        profile: if rank == 0 || (rank < PROFILES && influence > 0.0) { profile(column) } else { Vec::new() },
    };
    Ok(Explanation {
        differs: mean_over(&all, |row| differs[row].into()),
        untried: coverage.untried,
        beyond: shown.map(|_| mean_over(&all, |row| is_beyond(row).into())),
        outside: None,
        action: shown.and_then(|index| interface.labels.amount_names(&interface.actions).nth(index)),
        inputs: influences(sample, policy, &all, random, budget)
            .await?
            .into_iter()
            .enumerate()
            .map(input)
            .collect(),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn bands_are_even_and_a_rare_flag_has_its_own() {
        let rows: Vec<_> = (0..100).collect();
        assert_eq!(bands(&rows, |row| -(row as f32))[0], (90..100).rev().collect::<Vec<_>>());
        assert_eq!(bands(&rows, |row| f32::from(row == 7))[1], [7]);
    }
}
