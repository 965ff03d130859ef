//! Chooses a model's forms by how well each forecasts stretches that it did not learn from.

use offbeat_policy::random::Random;
use offbeat_policy::task::Budget;

use super::back_test::{BackTest, Stretches, logged};
use super::process::{Forms, ProcessModel, Targets};
use crate::fit::Rows;
use crate::sample::Sample;

/// The most steps in a stretch, and the most stretches. Only short ones can show how an action and its situation work
/// together, where the situation is soon random.
const FOR_FORM: [(usize, usize); 2] = [(40, 100), (2, 500)];

/// The continuous ranked probability score (Gneiting and Raftery, 2007) of a forecast, from two draws of it.
fn score(real: f64, one: f64, other: f64) -> f64 {
    ((one - real).abs() + (other - real).abs() - (one - other).abs()) / 2.0
}

impl ProcessModel {
    /// The logarithm of the rewards' [`score`], plus the mean of that of the inputs. So a model loses by too much noise,
    /// and by too little.
    fn loss(&self, log: (&Sample, &Targets), Stretches { starts, steps, .. }: &Stretches) -> f64 {
        let (sample, [one, other]) =
            (log.0, [1, 2].map(|seed| self.forecast(log, starts, *steps, logged(log.0, starts), Some(seed))));
        let (width, first) = (sample.obs_width(), sample.obs_width() - sample.interface.present().len());
        let (mut of_rewards, mut of_inputs) = (1e-300, vec![1e-3; sample.own]);
        for (ahead, (one, other)) in one.iter().zip(&other).enumerate() {
            for (at, row) in starts.iter().map(|start| *start as usize + ahead).enumerate() {
                of_rewards += score(sample.rewards[row], one.1[at], other.1[at]);
                for (column, sum) in (first..).zip(&mut of_inputs) {
                    let [one, other] = [one, other].map(|own| own.0[at * width + column].into());
                    *sum += score(sample.obs[row * width + column].into(), one, other)
                        / (starts.len() * steps) as f64;
                }
            }
        }
        let loss =
            of_rewards.ln() + of_inputs.iter().map(|error| error.ln()).sum::<f64>() / sample.own as f64;
        if loss.is_nan() { f64::INFINITY } else { loss }
    }

    /// The forms that do best in their back-test.
    pub async fn best(
        log: (&Sample, &Targets),
        rows: &Rows,
        random: &mut Random,
        budget: &Budget,
    ) -> (Self, BackTest) {
        let networks = Self::fit(log, rows, Forms::default(), random, budget).await;
        let stretches = FOR_FORM.map(|sizes| Stretches::new(log.0, &rows.check, sizes));
        let mut variants = networks.variants(log, rows);
        let losses: Vec<f64> =
            variants.iter().map(|own| stretches.iter().map(|some| own.loss(log, some)).sum()).collect();
        let model = variants
            .swap_remove((0..losses.len()).min_by(|a, b| losses[*a].total_cmp(&losses[*b])).unwrap_or(0));
        let found = model.back_test(log, &rows.check);
        (model, found)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_score_is_the_distance_to_the_span_of_the_draws() {
        assert_eq!([0.0, 2.0, 6.0].map(|real| score(real, 1.0, 3.0)), [1.0, 0.0, 3.0]);
    }
}
