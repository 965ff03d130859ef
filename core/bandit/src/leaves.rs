//! A small policy in words, with the share and the gain of each group of rows that it treats alike.

use offbeat_evaluate::readable::{Leaf, Partition, Readable};
use offbeat_policy::error::Result;
use offbeat_policy::text::signed;
use offbeat_policy::{Policy, TrainedPolicy};

use crate::nuisance::CHUNK;
use crate::verdict::Scored;

/// `scored` holds the policy's scores, or those of the folds' policies that were learned as it was.
pub fn readable(
    policy: &TrainedPolicy,
    scored: &Scored,
    since: u32,
    is_cross_fitted: bool,
) -> Result<Option<Readable>> {
    let data = &scored.nuisances[0].data;
    let Some(partition) = Partition::of(policy, data.reward_spread).filter(|_| policy.origin.algo != "bc")
    else {
        return Ok(None);
    };
    let (space, amounts, inputs) = (policy.action_space(), data.head.amounts, policy.mlp.inputs());
    // For each group: its rows, and the sum of each amount's change.
    let (mut groups, mut sums) =
        (Vec::with_capacity(data.rows()), vec![(0, vec![0.0; amounts]); partition.groups.len()]);
    for rows in Vec::from_iter(0..data.rows() as u32).chunks(CHUNK) {
        let features = data.features(rows);
        let actions = policy.actions(&features)?;
        for (at, (row, action)) in
            rows.iter().zip(actions.chunks_exact(space.columns().count()).cycle()).enumerate()
        {
            let group = partition.group(&features[at * inputs..][..inputs], action);
            let logged = data.dataset.applied(data.dataset.view().action(data.steps[*row as usize] as usize));
            sums[group]
                .1
                .iter_mut()
                .zip(space.amounts_in(action).zip(logged))
                .for_each(|(sum, (own, logged))| *sum += own - logged);
            sums[group].0 += 1;
            groups.push(group as u16);
        }
    }
    let count = sums.iter().filter(|own| own.0 > 0).count();
    let leaf = |group: usize| {
        let ((when, choice), (rows, changes)) = (&partition.groups[group], &sums[group]);
        let changes = policy
            .labels()
            .amount_names(space)
            .zip(changes)
            .map(|(name, sum)| format!("{name} {} on today's mean", signed(sum / *rows as f64)));
        let action: Vec<_> =
            [choice.clone()].into_iter().filter(|own| !own.is_empty()).chain(changes).collect();
        let gain =
            scored.gain_among(since, &|row| usize::from(groups[row]) == group, count, is_cross_fitted).1;
        Leaf { when: when.clone(), action: action.join("; "), share: *rows as f64 / data.rows() as f64, gain }
    };
    let leaves = (0..sums.len()).filter(|group| sums[*group].0 > 0).map(leaf).collect();
    let algo = match policy.tree() {
        Some((None, _)) => "constant",
        tree => tree.map_or("linear", |_| "tree"),
    };
    Ok(Some(Readable { algo: algo.into(), lines: partition.lines, leaves, gives_up: None }))
}
