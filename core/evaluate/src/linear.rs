//! Linear fitted Q evaluation (FQE), with an interval that includes the error of the fit.
//!
//! With features φ of each step and φ' of what the policy does next (zero at a real ending):
//!
//! ```text
//! G = ΣφφT + ridge    b = G⁻¹ Σφr    P = G⁻¹ Σφφ'T
//! θ(h) = b + P θ(h-1)                    the value with h steps left is φT θ(h)
//! ν(h) = PT ν(h+1) + Σ(starts with horizon h) φ / n    the policy's visits
//! score = φ(start)T θ(horizon) + n Σ(its steps, all h) w δ - its logged return
//! w = φT G⁻¹ ν(h)    δ = r + φ'T θ(h-1) - φT θ(h)
//! ```
//!
//! The scores' mean is the gain and their standard error gives the interval. The sums over h are
//! taken once, as matrices, so the cost per step does not grow with the horizon.

use nalgebra::{DMatrix, DVector};
use offbeat_policy::Policy;
use offbeat_policy::error::Result;
use offbeat_policy::kernel::gather;
use offbeat_policy::random::Random;
use offbeat_policy::stats::Interval;
use offbeat_policy::task::Budget;
use offbeat_policy::text::{count, number};

use super::estimator::{Doubt, Estimate, Estimator, Nuisance, Query};
use super::features::Features;
use super::result::EstimatorRow;
use super::sample::{Next, Sample, Unit};

/// It counts only if its weights are worth this many steps.
pub const MIN_EFFECTIVE_STEPS: f64 = 8.0;
const RIDGE: f64 = 1e-6;
/// Steps whose features are in memory at once.
const CHUNK: usize = 1024;

pub struct Outcome {
    /// Each unit's estimate of the policy's return.
    pub returns: Vec<f64>,
    /// How many equally weighted steps the estimate is worth.
    pub effective_steps: f64,
    /// For each step, the value of the logged action and of the policy's, to its unit's horizon.
    pub q: Vec<f64>,
    pub v: Vec<f64>,
}

pub struct LinearFqe;

impl Estimator for LinearFqe {
    type Scores = Option<Outcome>;

    fn fit(_: &Nuisance) -> Self {
        Self
    }

    async fn score(&self, Query { nuisance, policy, random, budget, .. }: Query<'_>) -> Result<Self::Scores> {
        run(&nuisance.data.sample, policy, random, budget).await
    }

    fn pool(folds: &[(&Sample, &Self::Scores)]) -> Estimate {
        let (name, label) = ("linear_fqe", "Linear fitted Q");
        let refused = |cause: &str| EstimatorRow::new(name, label, None, None, format!("No figure: {cause}"));
        let samples = || folds.iter().map(|(sample, _)| *sample);
        let Some(outcomes) = folds.iter().map(|(_, outcome)| outcome.as_ref()).collect::<Option<Vec<_>>>()
        else {
            let has_final_reward = samples().any(|sample| sample.final_steps.is_some());
            let cause = if has_final_reward {
                "the final step is rewarded unlike the others."
            } else {
                "the fit diverged."
            };
            return Estimate { headline: Some(refused(cause)), ..Estimate::default() };
        };
        let effective: f64 = outcomes.iter().map(|outcome| outcome.effective_steps).sum();
        let steps = count(samples().map(Sample::rows).sum(), "step");
        let basis = format!("Effective sample size {} of {steps}.", number(effective.round()));
        let (row, doubts) = if effective >= MIN_EFFECTIVE_STEPS {
            let returns = samples().zip(outcomes).map(|(sample, outcome)| (sample, &outcome.returns[..]));
            (EstimatorRow::of_returns(name, label, returns, basis), Vec::new())
        } else {
            (refused(&format!("too few steps carry weight. {basis}")), vec![Doubt::Unconfirmed])
        };
        let row = EstimatorRow { ess: Some(effective), ..row };
        if folds[0].0.pace.is_some() {
            // Its weights are those of the logger's moves, but a process has often been where its operators seldom move it.
            return Estimate {
                cross_checks: vec![EstimatorRow { counted: false, ..row }],
                ..Estimate::default()
            };
        }
        Estimate { headline: Some(row), doubts, ..Estimate::default() }
    }
}

/// Whether an estimate and its error stay near what is possible.
fn has_settled(sample: &Sample, returns: &[f64]) -> bool {
    let (low, high) = sample.possible_returns();
    let width = high - low;
    Interval::of_mean(returns).is_some_and(|policy| {
        policy.half_width() <= width && (low - 0.25 * width..=high + 0.25 * width).contains(&policy.value)
    })
}

/// The steps `rows` as columns of features and of next features, with their rewards.
type Chunk = (DMatrix<f64>, DMatrix<f64>, DVector<f64>);

struct Solution {
    returns: Vec<f64>,
    effective_steps: f64,
    /// θ for 0 steps left and up.
    thetas: Vec<DVector<f64>>,
}

/// `None` when the fit has no solution or diverges, or the final step has a reward of its own, which one fit for
/// all steps would pay at every step that looks late.
pub async fn run(
    sample: &Sample,
    policy: &dyn Policy,
    random: &mut Random,
    budget: &Budget,
) -> Result<Option<Outcome>> {
    if sample.final_steps.is_some() {
        return Ok(None);
    }
    let (obs_width, action_width) = (sample.obs_width(), sample.head.targets());
    let rows: Vec<_> =
        (0..sample.rows() as u32).filter(|&row| sample.next[row as usize] != Next::Unknown).collect();
    let next_actions =
        sample.targets(&sample.policy_numbers(policy, (&sample.next_obs, &sample.raw_actions), None)?);
    let features = Features::learn(sample, &rows, &next_actions, random, budget).await;
    let chunk = |rows: &[u32]| {
        let mut next = features.of(&sample
            .inputs(&gather(&sample.next_obs, obs_width, rows), &gather(&next_actions, action_width, rows)));
        for (mut column, _) in
            next.column_iter_mut().zip(rows).filter(|(_, row)| sample.next[**row as usize] == Next::Ended)
        {
            column.fill(0.0);
        }
        let rewards =
            DVector::from_iterator(rows.len(), rows.iter().map(|&row| sample.rewards[row as usize]));
        (features.of(&sample.logged_inputs(rows)), next, rewards)
    };
    let acted = |rows: &[u32], random: Option<&mut Random>| {
        let obs = gather(&sample.obs, obs_width, rows);
        let numbers = sample.policy_numbers(policy, (&obs, &sample.previous_of(rows)), random);
        numbers.map(|numbers| features.of(&sample.inputs(&obs, &sample.targets(&numbers))))
    };
    let starts = acted(&sample.units.iter().map(|unit| unit.rows.start as u32).collect::<Vec<_>>(), None)?;
    let solution = solve(&sample.units, &starts, &rows, chunk, budget).await;
    let Some(Solution { returns, effective_steps, thetas }) = solution else { return Ok(None) };

    let left: Vec<_> =
        sample.units.iter().flat_map(|unit| (0..unit.rows.len()).map(|step| unit.horizon - step)).collect();
    let (mut q, mut v) = (Vec::new(), Vec::new());
    for rows in sample.rows_of(0..sample.units.len()).chunks(CHUNK) {
        // Importance weights use the training distribution of a continuous policy, so V must too.
        let drawn = (sample.head.amounts > 0).then_some(&mut *random);
        for (values, features) in
            [(&mut q, features.of(&sample.logged_inputs(rows))), (&mut v, acted(rows, drawn)?)]
        {
            values.extend(
                features
                    .column_iter()
                    .zip(rows)
                    .map(|(column, &row)| column.dot(&thetas[left[row as usize]])),
            );
        }
        budget.spend(10).await;
    }
    Ok(has_settled(sample, &returns).then_some(Outcome { returns, effective_steps, q, v }))
}

/// `starts` holds the features of the policy's first action in each unit. `rows` is ascending.
async fn solve(
    units: &[Unit],
    starts: &DMatrix<f64>,
    rows: &[u32],
    chunk: impl Fn(&[u32]) -> Chunk,
    budget: &Budget,
) -> Option<Solution> {
    let (size, count) = (starts.nrows(), units.len() as f64);
    let mut gram = DMatrix::identity(size, size) * (RIDGE * rows.len() as f64);
    let (mut cross, mut rewarded) = (DMatrix::zeros(size, size), DVector::zeros(size));
    for rows in rows.chunks(CHUNK) {
        let (now, next, rewards) = chunk(rows);
        gram += &now * now.transpose();
        cross += &now * next.transpose();
        rewarded += now * rewards;
        budget.spend(20).await;
    }
    let inverse = gram.cholesky()?.inverse();
    let (immediate, transition) = (&inverse * rewarded, &inverse * cross);

    let longest = units.iter().map(|unit| unit.horizon).max()?;
    let mut thetas = vec![DVector::zeros(size)];
    for left in 0..longest {
        thetas.push(&immediate + &transition * &thetas[left]);
    }
    let mut entering = vec![DVector::zeros(size); longest + 1];
    for (unit, start) in units.iter().zip(starts.column_iter()) {
        entering[unit.horizon] += start / count;
    }
    // The sums over h of u = G⁻¹ν(h), of u θ(h-1)T and of u θ(h)T.
    let (mut visits, mut total) = (DVector::zeros(size), DVector::zeros(size));
    let (mut with_next, mut with_now) = (DMatrix::zeros(size, size), DMatrix::zeros(size, size));
    for left in (1..=longest).rev() {
        visits = transition.tr_mul(&visits) + &entering[left];
        let weights = &inverse * &visits;
        with_next.ger(1.0, &weights, &thetas[left - 1], 1.0);
        with_now.ger(1.0, &weights, &thetas[left], 1.0);
        total += weights;
        budget.spend(usize::from(left % 8 == 0)).await;
    }

    let mut returns: Vec<_> = units
        .iter()
        .zip(starts.column_iter())
        .map(|(unit, start)| start.dot(&thetas[unit.horizon]))
        .collect();
    let (mut weight_sum, mut weight_squares) = (0.0, 0.0);
    for rows in rows.chunks(CHUNK) {
        let (now, next, rewards) = chunk(rows);
        let (weights, errors) = (now.tr_mul(&total), &with_next * next - &with_now * &now);
        for (index, &row) in rows.iter().enumerate() {
            let unit = units.partition_point(|unit| unit.rows.end <= row as usize);
            returns[unit] +=
                count * (weights[index] * rewards[index] + now.column(index).dot(&errors.column(index)));
        }
        (weight_sum, weight_squares) = (weight_sum + weights.sum(), weight_squares + weights.norm_squared());
        budget.spend(20).await;
    }
    let effective_steps = weight_sum.max(0.0).powi(2) / weight_squares;
    (effective_steps.is_finite() && returns.iter().all(|value| value.is_finite())).then_some(Solution {
        returns,
        effective_steps,
        thetas,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    /// One state and two actions, as two features. The policy always takes the second.
    fn solve_tabular(units: &[Unit], actions: &[usize], rewards: &[f64], ends: bool) -> Solution {
        let pick = |actions: Vec<usize>| {
            DMatrix::from_fn(2, actions.len(), |feature, row| f64::from(actions[row] == feature))
        };
        let chunk = |_: &[u32]| {
            (
                pick(actions.to_vec()),
                pick(vec![if ends { 2 } else { 1 }; actions.len()]),
                DVector::from_row_slice(rewards),
            )
        };
        let rows: Vec<_> = (0..actions.len() as u32).collect();
        pollster::block_on(solve(units, &pick(vec![1; units.len()]), &rows, chunk, &Budget::unlimited()))
            .unwrap()
    }

    fn unit(rows: std::ops::Range<usize>) -> Unit {
        Unit {
            start: 0,
            horizon: rows.len(),
            rows,
            logged_return: 0.0,
            is_whole: true,
            lead_in: Vec::new(),
            segment: None,
        }
    }

    #[track_caller]
    fn assert_close(found: &[f64], expected: &[f64]) {
        assert!(
            found.iter().zip(expected).all(|(found, expected)| (found - expected).abs() < 1e-3),
            "{found:?}"
        );
    }

    #[test]
    fn single_decisions_give_the_doubly_robust_scores() {
        // The second action earns 3 on average and was taken half of the time: 3 + 2 (r - 3).
        let solution =
            solve_tabular(&[0..1, 1..2, 2..3, 3..4].map(unit), &[0, 1, 1, 0], &[9.0, 2.0, 4.0, -9.0], true);
        assert_close(&solution.returns, &[3.0, 1.0, 5.0, 3.0]);
        assert_close(&[solution.effective_steps], &[2.0]);
    }

    #[test]
    fn each_start_is_valued_over_its_own_horizon() {
        // Horizons 1 and 3 at 3 a step give 3 and 9. The policy makes 2 visits an episode, shared by
        // two logged steps, so each has weight 1; their errors of -1 and 1 count n = 2 times.
        let solution = solve_tabular(&[0..1, 1..4].map(unit), &[1, 0, 1, 0], &[2.0, 0.0, 4.0, 0.0], false);
        assert_close(&solution.returns, &[1.0, 11.0]);
    }
}
