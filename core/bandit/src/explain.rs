//! What drives a policy, and where it acts unlike the logger.

use offbeat_evaluate::explain::{
    APART, Band, Explanation, Input, MAX_INPUTS, PROFILES, STEPS, bands, mean_over,
};
use offbeat_policy::Policy;
use offbeat_policy::error::Result;
use offbeat_regress::Model;

use crate::nuisance::Nuisance;
use crate::scores::Chunk;

/// On some of the rows, by the models of the first fold. `model` is that of its effects.
pub fn explain(nuisance: &Nuisance, model: &Model, policy: &dyn Policy) -> Result<Explanation> {
    let (data, rows) = (&nuisance.data, nuisance.data.rows());
    let rows: Vec<_> = (0..rows as u32).step_by(rows.div_ceil(2 * STEPS)).collect();
    let (space, features, all) =
        (&data.dataset.actions, data.features(&rows), (0..rows.len() as u32).collect::<Vec<_>>());
    let (width, numbers, scaler) =
        (features.len() / rows.len(), space.columns().count(), &data.interface.action_scaler);
    let act = |policy: &dyn Policy, features: &[f64]| {
        policy
            .actions(features)
            .map(|own| own.into_iter().cycle().take(rows.len() * numbers).collect::<Vec<_>>())
    };
    let (own, usual) = (act(policy, &features)?, act(&nuisance.policy(None, Some(0)), &features)?);
    let amount = |actions: &[f64], row: usize, index: usize| {
        space.amounts_in(&actions[row * numbers..]).nth(index).unwrap_or_default()
    };
    let apart = |other: &[f64], row: usize, index: usize| {
        (amount(&own, row, index) - amount(other, row, index)).abs() / scaler.spread[index]
    };
    let differs = |other: &[f64], row: usize| {
        let [a, b] = [&own[..], other].map(|actions| space.choice_in(&actions[row * numbers..][..numbers]));
        f64::from(a != b || (0..data.head.amounts).any(|index| apart(other, row, index) > APART.into()))
    };
    let tried = Chunk::new(nuisance, 0, model, &rows, &[]).steps(&own).0;
    let gap = |index: &usize| mean_over(&all, |row| apart(&usual, row, *index));
    let shown = (0..data.head.amounts).max_by(|a, b| gap(a).total_cmp(&gap(b)));

    let mut inputs = Vec::new();
    // A given policy's answers are features, so other inputs would seem to have no part in them.
    let given = data.interface.labels.inputs(&data.dataset.features().names[..width], 0);
    let given = if data.dataset.features().proposals > 0 { Vec::new() } else { given };
    for input in given.iter().filter(|_| given.len() <= MAX_INPUTS) {
        let (mut changed, donor) = (features.clone(), |row: usize| (row + rows.len() / 2) % rows.len());
        for (row, feature) in
            (0..rows.len()).flat_map(|row| input.columns.clone().map(move |feature| (row, feature)))
        {
            changed[row * width + feature] = features[donor(row) * width + feature];
        }
        let other = act(policy, &changed)?;
        inputs.push((input, mean_over(&all, |row| differs(&other, row))));
    }
    inputs.sort_by(|a, b| b.1.total_cmp(&a.1));
    let profile = |input: &offbeat_policy::Input| {
        let value = |row: usize| features[row * width + input.columns.start];
        let logged = |row: usize, index: usize| {
            scaler.unscale(index, data.amounts[rows[row] as usize * data.head.amounts + index])
        };
        let band = |rows: Vec<u32>| Band {
            at: mean_over(&rows, value) + input.offset(),
            differs: mean_over(&rows, |row| differs(&usual, row)),
            untried: mean_over(&rows, |row| tried[row].is_none().into()),
            amounts: shown.map(|index| {
                [mean_over(&rows, |row| logged(row, index)), mean_over(&rows, |row| amount(&own, row, index))]
            }),
        };
        bands(&all, |row| value(row) as f32).into_iter().map(band).collect()
    };
    let described = |(rank, (input, influence)): (usize, (&offbeat_policy::Input, f64))| Input {
        name: input.name.clone(),
        influence,
        profile: if rank < PROFILES && influence > 0.0 && input.labels().is_empty() {
            profile(input)
        } else {
            Vec::new()
        },
    };
    Ok(Explanation {
        differs: mean_over(&all, |row| differs(&usual, row)),
        untried: mean_over(&all, |row| tried[row].is_none().into()),
        beyond: None,
        outside: None,
        action: shown.and_then(|index| data.interface.labels.amount_names(space).nth(index)),
        inputs: inputs.into_iter().enumerate().map(described).collect(),
    })
}
