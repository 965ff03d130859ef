//! The gain of episodes under the other guess about when some columns were recorded.

use offbeat_data::UncertainColumn;
use offbeat_policy::error::Result;
use offbeat_policy::random::Random;
use offbeat_policy::stats::Interval;
use offbeat_policy::task::Budget;

use super::asking;
use super::estimator::Folds;
use super::eval_data::Source;
use super::linear::{self, MIN_EFFECTIVE_STEPS};
use super::question::Question;
use super::result::Assessment;
use super::sample::{MAX_ROWS, Sample};

/// Gives each step the values that some `features` have at another one, so that they say nothing about it.
fn shuffle(sample: &mut Sample, features: &[usize], random: &mut Random) {
    let (width, step, rows) = (sample.obs_width(), sample.interface.present().len(), sample.rows());
    let mut donors: Vec<_> = (0..rows).collect();
    random.shuffle(&mut donors);
    for column in
        (0..width).step_by(step).flat_map(|start| features.iter().map(move |feature| start + feature))
    {
        let values: Vec<_> = donors.iter().map(|donor| sample.obs[donor * width + column]).collect();
        for row in 0..rows {
            sample.obs[row * width + column] = values[row];
            sample.next_obs[row * width + column] = values[(row + 1) % rows];
        }
    }
}

/// The gain by linear fitted Q if the guess about some columns was wrong. All are inputs, or none is.
async fn gain_under_other_timing(
    judged: Folds<'_>,
    uncertain_columns: &[&UncertainColumn],
    budget: &Budget,
) -> Result<Option<Interval>> {
    let features: Vec<_> =
        uncertain_columns.iter().flat_map(|uncertain| uncertain.features.clone()).collect();
    let (mut gains, mut effective) = (Vec::new(), 0.0);
    for estimates in judged {
        let Some(Source { space, dataset, episodes, time_limit }) = &estimates.data.source else {
            return Ok(None);
        };
        let seed = estimates.data.seed;
        let (random, are_inputs) = (&mut Random::new(seed, "questions"), uncertain_columns[0].is_input);
        let dataset = if are_inputs { dataset } else { &dataset.with_covariates(&features) };
        let mut sample = Sample::new(space, dataset, episodes, *time_limit, MAX_ROWS, seed);
        if are_inputs {
            shuffle(&mut sample, &features, random);
        }
        sample.add_memory(random, budget).await;
        let Some(outcome) = linear::run(&sample, &*estimates.policy, random, budget).await? else {
            return Ok(None);
        };
        gains.extend(
            outcome.returns.iter().zip(&sample.units).map(|(value, unit)| value - unit.logged_return),
        );
        effective += outcome.effective_steps;
    }
    Ok(Interval::of_mean(&gains).filter(|_| effective >= MIN_EFFECTIVE_STEPS))
}

/// Takes back a `better` that depends on a guess.
pub(crate) async fn ask(assessment: &mut Assessment, judged: Folds<'_>, budget: &Budget) -> Result<()> {
    let Some(source) = &judged[0].data.source else { return Ok(()) };
    let mut gains = Vec::new();
    for columns in Question::candidates(assessment, source.dataset.features()) {
        gains.push(gain_under_other_timing(judged, &columns, budget).await?);
    }
    asking::ask(assessment, source.dataset.features(), gains);
    Ok(())
}
