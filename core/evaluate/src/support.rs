//! Moves a policy's amounts toward those of the logger, where the log hardly ever tried them.

use offbeat_data::{Dataset, Episode};
use offbeat_policy::TrainedPolicy;
use offbeat_policy::error::Result;
use offbeat_policy::kernel::fit::CpuLearner;
use offbeat_policy::kernel::gather;
use offbeat_policy::random::Random;
use offbeat_policy::task::Budget;

use super::behaviour::{self, BehaviourPolicy, MAX_UNTRIED};
use super::fit::{BATCH, squared_error_slopes};
use super::horizon::time_limit;
use super::sample::Sample;

const ROWS: usize = 20_000;
const NEW_ROWS: usize = 5000;
/// The amounts are cut to so many of the logger's spreads, and then to fewer until the log covers them.
const SPREADS: [f32; 2] = [2.0, 1.5];
const UPDATES: usize = 1000;
const RATE: f32 = 1e-3;

/// The logged observations, and some like them that the policy has not learned by heart: each is moved by half the
/// difference between two others.
fn observations(sample: &Sample, random: &mut Random) -> Vec<f32> {
    let (all, width) = (sample.rows_of(0..sample.units.len()), sample.obs_width());
    let [own, from, to] = [(); 3].map(|()| gather(&sample.obs, width, &random.resample(&all, NEW_ROWS)));
    let moved = own.iter().zip(from).zip(to).map(|((own, from), to)| own + (to - from) / 2.0);
    gather(&sample.obs, width, &random.resample(&all, NEW_ROWS)).into_iter().chain(moved).collect()
}

/// The policy's network, fitted to its own amounts at `obs` as they are after a cut to the `ranges`.
fn within(
    policy: &TrainedPolicy,
    (sample, obs): (&Sample, &[f32]),
    ranges: &[(f64, f64)],
    random: &mut Random,
) -> Vec<f32> {
    let (interface, mlp, mut inputs) = (&policy.interface, &policy.mlp, Vec::new());
    let rows = sample.policy_rows(policy, obs);
    rows.chunks_exact(mlp.inputs()).for_each(|row| interface.obs_scaler.extend(row, &mut inputs));
    let mut targets = mlp.forward(&policy.params, &inputs);
    for (outputs, ranges) in
        targets.chunks_exact_mut(mlp.outputs()).zip(ranges.chunks_exact(sample.head.amounts))
    {
        for (amount, (mean, (low, high))) in outputs.iter_mut().zip(ranges).enumerate() {
            let [low, high] = [low, high].map(|end| interface.action_scaler.scale(amount, *end));
            *mean = mean.max(low).min(high);
        }
    }
    let (mut learner, all) =
        (CpuLearner::new(mlp.clone(), policy.params.clone(), RATE), Vec::from_iter(0..2 * NEW_ROWS as u32));
    for _ in 0..UPDATES {
        let batch = random.resample(&all, BATCH);
        let wanted = gather(&targets, mlp.outputs(), &batch);
        learner.update(&gather(&inputs, mlp.inputs(), &batch), |outputs| {
            squared_error_slopes(&outputs, &wanted)
        });
    }
    learner.average
}

/// The `policy` has learned from the `episodes`, which are in random order. One with choices stays as it is.
pub fn keep_to_support(
    mut policy: TrainedPolicy,
    dataset: &Dataset,
    episodes: &[Episode],
    seed: u64,
) -> Result<TrainedPolicy> {
    if episodes.len() < 4 || dataset.actions.head().choices > 0 {
        return Ok(policy);
    }
    let random = &mut Random::new(seed, "support");
    let sample = Sample::new(&dataset.actions, dataset, episodes, time_limit(dataset, None), ROWS, seed);
    let logger = Budget::at_once(async |budget| behaviour::fit_all(&sample, UPDATES, random, budget).await);
    let (logger, obs) = (BehaviourPolicy::new(&sample, &logger), observations(&sample, random));
    for spreads in SPREADS {
        // A fit to other episodes will find more steps untried.
        if logger.untried(&sample, &obs, &sample.policy_numbers(&policy, (&obs, &[]), None)?)
            <= MAX_UNTRIED / 2.0
        {
            break;
        }
        policy.params = within(&policy, (&sample, &obs), &logger.ranges(&sample, &obs, spreads), random);
    }
    Ok(policy)
}
