//! Tests a model on stretches that it did not learn from, many steps ahead, under the logged actions.

use offbeat_policy::kernel::gather;
use offbeat_policy::random::Random;
use offbeat_policy::stats::{correlation, std_dev};
use offbeat_regress::{Polynomial, Products};
use serde::{Deserialize, Serialize};

use super::dynamics::Rules;
use super::process::{ProcessModel, Targets};
use crate::sample::Sample;

/// The most steps in a stretch, and the most stretches.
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

pub(super) struct Stretches {
    pub starts: Vec<u32>,
    pub steps: usize,
    /// The start of the longest episode.
    longest: u32,
}

/// The steps from a row to the end of its episode.
fn left(sample: &Sample, row: u32) -> usize {
    sample.units[sample.units.partition_point(|unit| unit.rows.end <= row as usize)].rows.end - row as usize
}

/// The logged actions, so many steps after each start.
pub(super) fn logged(sample: &Sample, starts: &[u32]) -> impl Fn(usize) -> Vec<f32> {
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
    pub(super) fn new(sample: &Sample, rows: &[u32], (ahead, most): (usize, usize)) -> Self {
        let longest = rows.iter().copied().max_by_key(|row| left(sample, *row)).unwrap_or_default();
        let steps = left(sample, longest).div_ceil(2).min(ahead);
        let starts: Vec<_> = rows.iter().copied().filter(|row| left(sample, *row) >= steps).collect();
        let every = starts.len().div_ceil(most * ahead / steps);
        Self { starts: starts.into_iter().step_by(every).collect(), steps, longest }
    }
}

impl ProcessModel {
    /// `actions` gives those of the step that is so far ahead. Without a `seed` there is no noise.
    pub(super) fn forecast(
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

    pub(super) fn back_test(&self, log: (&Sample, &Targets), rows: &[u32]) -> BackTest {
        let stretches = &Stretches::new(log.0, rows, FOR_EFFECTS);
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
}
