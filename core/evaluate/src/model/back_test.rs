//! Tests a model on stretches that it did not learn from, many steps ahead, under the logged actions.

use offbeat_policy::random::Random;
use offbeat_policy::stats::{correlation, std_dev};
use offbeat_policy::task::Budget;
use offbeat_regress::{Polynomial, Products};
use serde::{Deserialize, Serialize};

use super::dynamics::Rules;
use super::process::{Forms, ProcessModel, Targets};
use crate::fit::Rows;
use crate::sample::{Sample, gather};

/// The most steps in a stretch, and the most stretches: to choose a form, and to measure the effects' error.
/// Only short ones can show how an action and its situation work together, where the situation is soon random.
const FOR_FORM: [(usize, usize); 2] = [(40, 100), (2, 500)];
const FOR_EFFECTS: (usize, usize) = (10, 1000);
/// So many inputs are drawn, over at most so many steps.
const DRAWN: (usize, usize) = (4, 100);

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct BackTest {
    /// The slope of a stretch's error on what the model says that its first action earned. It is 0 if the model has
    /// the effects right, and -1 if there are none.
    pub effect_error: f64,
    /// The reward, and the inputs that the model predicts best, over one stretch.
    pub traces: Vec<Trace>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Trace {
    pub name: String,
    pub logged: Vec<f64>,
    pub predicted: Vec<f64>,
}

/// Step after step: the observations before it, and its rewards, from each start.
type Forecast = Vec<(Vec<f32>, Vec<f64>)>;

struct Stretches {
    starts: Vec<u32>,
    steps: usize,
    /// The start of the longest episode.
    longest: u32,
}

/// The continuous ranked probability score (Gneiting and Raftery, 2007) of a forecast, from two draws of it.
fn score(real: f64, one: f64, other: f64) -> f64 {
    ((one - real).abs() + (other - real).abs() - (one - other).abs()) / 2.0
}

/// The steps from a row to the end of its episode.
fn left(sample: &Sample, row: u32) -> usize {
    sample.units[sample.units.partition_point(|unit| unit.rows.end <= row as usize)].rows.end - row as usize
}

/// The logged actions, so many steps after each start.
fn logged(sample: &Sample, starts: &[u32]) -> impl Fn(usize) -> Vec<f32> {
    move |ahead| {
        let rows: Vec<_> = starts.iter().map(|start| start + ahead as u32).collect();
        gather(&sample.actions, sample.head.targets(), &rows)
    }
}

/// The slope of `errors` on `effects`, less what chance explains of it.
fn slope_beyond_chance(errors: &[f64], effects: &[f64]) -> f64 {
    let found = correlation(errors, effects);
    let beyond = (found * found - 1.0 / errors.len() as f64).max(0.0).sqrt().copysign(found);
    Some(beyond * std_dev(errors) / std_dev(effects)).filter(|slope| slope.is_finite()).unwrap_or(0.0)
}

impl Stretches {
    /// `rows` are those of whole episodes, in order.
    fn new(sample: &Sample, rows: &[u32], (ahead, most): (usize, usize)) -> Self {
        let longest = rows.iter().copied().max_by_key(|row| left(sample, *row)).unwrap_or_default();
        let steps = left(sample, longest).div_ceil(2).min(ahead);
        let starts: Vec<_> = rows.iter().copied().filter(|row| left(sample, *row) >= steps).collect();
        let every = starts.len().div_ceil(most * ahead / steps);
        Self { starts: starts.into_iter().step_by(every).collect(), steps, longest }
    }
}

impl ProcessModel {
    /// `actions` gives those of the step that is so far ahead. Without a `seed` there is no noise.
    fn forecast(
        &self,
        log: (&Sample, &Targets),
        starts: &[u32],
        steps: usize,
        actions: impl Fn(usize) -> Vec<f32>,
        seed: Option<u64>,
    ) -> Forecast {
        let ((sample, targets), noise) = (log, &mut Random::new(seed.unwrap_or(0), "back-test"));
        let (width, still) = (sample.obs_width(), vec![0.0; targets.dynamics.head().amounts]);
        let mut obs = gather(&sample.obs, width, starts);
        let mut runs = vec![0; starts.len()];
        let step = |ahead: usize| {
            let (inputs, before) = (sample.inputs(&obs, &actions(ahead)), obs.clone());
            let outputs = self.dynamics.as_ref().map(|model| model.predict(&inputs)).unwrap_or_default();
            let each = inputs
                .chunks_exact(sample.input_width())
                .zip(outputs.chunks_exact(targets.dynamics.head().outputs()));
            for ((obs, row), run) in obs.chunks_exact_mut(width).zip(each).zip(&mut runs) {
                let shock = seed.map_or(Some(&still[..]), |_| self.shock(still.len(), ahead, run, noise));
                targets.dynamics.advance((sample, Rules::Usual, shock), obs, row, noise);
            }
            let is_final =
                |start: &u32| sample.final_steps.as_ref().is_some_and(|flags| flags[*start as usize + ahead]);
            (before, self.rewards(log, &inputs, starts.iter().map(is_final)))
        };
        (0..steps).map(step).collect()
    }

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

    /// What the model says that each stretch's first action earned, beyond what is usual in its situation. The later
    /// actions are those of another stretch, since its own answered the very noise that makes its error.
    fn effects(&self, log: (&Sample, &Targets), Stretches { starts, steps, .. }: &Stretches) -> Vec<f64> {
        let (sample, mut others) = (log.0, starts.clone());
        others.rotate_left(starts.len() / 2);
        let [with, without] = [logged(sample, starts)(0), vec![0.0; starts.len() * sample.head.targets()]]
            .map(|first| {
                let actions = |ahead| if ahead == 0 { first.clone() } else { logged(sample, &others)(ahead) };
                self.forecast(log, starts, *steps, actions, None)
            });
        let effect = |at: usize| {
            with.iter().zip(&without).map(|(with, without)| with.1[at] - without.1[at]).sum::<f64>()
        };
        let (effects, obs): (Vec<_>, _) =
            ((0..starts.len()).map(|at| effect(at) as f32).collect(), &with[0].0);
        let usual = Polynomial::fit(obs, sample.obs_width(), &effects, Products::Squares).predict(obs);
        effects.iter().zip(usual).map(|(own, usual)| f64::from(own - usual)).collect()
    }

    fn back_test(&self, log: (&Sample, &Targets), stretches: &Stretches) -> BackTest {
        let (sample, &Stretches { ref starts, steps, longest }) = (log.0, stretches);
        let (width, first) = (sample.obs_width(), sample.obs_width() - sample.interface.present().len());
        let (mut errors, mut of_inputs) = (vec![0.0; starts.len()], vec![0.0; sample.own]);
        for (ahead, (obs, rewards)) in
            self.forecast(log, starts, steps, logged(sample, starts), None).iter().enumerate()
        {
            for (at, row) in starts.iter().map(|start| *start as usize + ahead).enumerate() {
                errors[at] += sample.rewards[row] - rewards[at];
                for (column, sum) in (first..).zip(&mut of_inputs) {
                    *sum += (obs[at * width + column] - sample.obs[row * width + column]).powi(2);
                }
            }
        }
        let whole = self.forecast(
            log,
            &[longest],
            left(sample, longest).min(DRAWN.1),
            logged(sample, &[longest]),
            None,
        );
        let mut columns = Vec::from_iter(0..sample.own);
        columns.sort_by(|a, b| of_inputs[*a].total_cmp(&of_inputs[*b]));
        let (rows, interface) = (longest as usize..longest as usize + whole.len(), &sample.interface);
        let of_input = |column: usize| {
            let feature = interface.present().start + column;
            let value = |obs: &[f32]| {
                interface.obs_scaler.unscale(feature, obs[first + column]) + interface.labels.offset(column)
            };
            Trace {
                name: interface.obs_names[feature].clone(),
                logged: rows.clone().map(|row| value(&sample.obs[row * width..])).collect(),
                predicted: whole.iter().map(|(obs, _)| value(obs)).collect(),
            }
        };
        let predicted = whole.iter().map(|(_, rewards)| rewards[0]).collect();
        let reward =
            Trace { name: "reward".into(), logged: sample.rewards[rows.clone()].to_vec(), predicted };
        BackTest {
            effect_error: slope_beyond_chance(&errors, &self.effects(log, stretches)),
            traces: [reward].into_iter().chain(columns.into_iter().take(DRAWN.0).map(of_input)).collect(),
        }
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
        let found = model.back_test(log, &Stretches::new(log.0, &rows.check, FOR_EFFECTS));
        (model, found)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_slope_loses_what_chance_explains() {
        // The slope is -2 with a correlation of -1, and four steps leave √(1 - 1/4) of it.
        let effects = [1.0, -1.0, 1.0, -1.0];
        assert!((slope_beyond_chance(&[-2.0, 2.0, -2.0, 2.0], &effects) + 3f64.sqrt()).abs() < 1e-9);
        assert_eq!(slope_beyond_chance(&[1.1, 0.9, -0.9, -1.1], &effects), 0.0);
    }

    #[test]
    fn the_score_is_the_distance_to_the_span_of_the_draws() {
        assert_eq!([0.0, 2.0, 6.0].map(|real| score(real, 1.0, 3.0)), [1.0, 0.0, 3.0]);
    }
}
