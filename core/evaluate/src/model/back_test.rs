//! Tests a model on stretches that it did not learn from, many steps ahead, under the logged actions.

use offbeat_policy::random::Random;
use offbeat_policy::stats::{correlation, std_dev};
use offbeat_policy::task::Budget;
use serde::{Deserialize, Serialize};

use super::process::{Form, ProcessModel, Targets};
use crate::fit::Rows;
use crate::sample::{Sample, gather};

/// A stretch has at most this many steps, and there are at most so many stretches.
const AHEAD: usize = 10;
const STRETCHES: usize = 1000;
/// So many inputs are drawn, over at most so many steps.
const DRAWN: (usize, usize) = (4, 100);

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct BackTest {
    /// The logarithm of the rewards' squared error, plus the mean of that of the inputs.
    pub loss: f64,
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

impl ProcessModel {
    /// Without noise. The `first` actions may stand in for the logged ones.
    fn forecast(
        &self,
        log: (&Sample, &Targets),
        starts: &[u32],
        steps: usize,
        mut first: Option<Vec<f32>>,
    ) -> Forecast {
        let ((sample, targets), noise) = (log, &mut Random::new(0, "back-test"));
        let (width, still) = (sample.obs_width(), vec![0.0; targets.dynamics.head().amounts]);
        let mut obs = gather(&sample.obs, width, starts);
        let step = |ahead: usize| {
            let rows: Vec<_> = starts.iter().map(|start| start + ahead as u32).collect();
            let actions =
                first.take().unwrap_or_else(|| gather(&sample.actions, sample.head.targets(), &rows));
            let (inputs, before) = (sample.inputs(&obs, &actions), obs.clone());
            let outputs = self.dynamics.as_ref().map(|model| model.predict(&inputs)).unwrap_or_default();
            let each = inputs.chunks_exact(sample.input_width()).zip(outputs.chunks_exact(2 * still.len()));
            for (obs, row) in obs.chunks_exact_mut(width).zip(each) {
                targets.dynamics.advance((sample, &still), obs, row, noise);
            }
            (before, self.rewards(log, &inputs, starts.iter().map(|_| false)))
        };
        (0..steps).map(step).collect()
    }

    /// `rows` are those of whole episodes, in order.
    fn back_test(&self, log: (&Sample, &Targets), rows: &[u32]) -> BackTest {
        let sample = log.0;
        let left = |row: u32| {
            sample.units[sample.units.partition_point(|unit| unit.rows.end <= row as usize)].rows.end
                - row as usize
        };
        let longest = rows.iter().copied().max_by_key(|row| left(*row)).unwrap_or_default();
        let steps = left(longest).div_ceil(2).min(AHEAD);
        let starts: Vec<_> = rows
            .iter()
            .copied()
            .filter(|row| left(*row) >= steps)
            .step_by(rows.len() / STRETCHES + 1)
            .collect();
        let usual = vec![0.0; starts.len() * sample.head.targets()];
        let [logged, other] = [None, Some(usual)].map(|first| self.forecast(log, &starts, steps, first));

        let (width, first) = (sample.obs_width(), sample.obs_width() - sample.interface.present().len());
        let (mut errors, mut effects) = (vec![0.0; starts.len()], vec![0.0; starts.len()]);
        let (mut of_rewards, mut of_inputs) = (1e-300, vec![1e-4; sample.own]);
        for (ahead, ((obs, rewards), (_, without))) in logged.iter().zip(&other).enumerate() {
            for (at, row) in starts.iter().map(|start| *start as usize + ahead).enumerate() {
                let error = sample.rewards[row] - rewards[at];
                (errors[at], effects[at]) = (errors[at] + error, effects[at] + rewards[at] - without[at]);
                of_rewards += error * error;
                for (column, sum) in of_inputs.iter_mut().enumerate() {
                    let apart = obs[at * width + first + column] - sample.obs[row * width + first + column];
                    *sum += f64::from(apart * apart) / (starts.len() * steps) as f64;
                }
            }
        }
        let (whole, mut columns) =
            (self.forecast(log, &[longest], left(longest).min(DRAWN.1), None), Vec::from_iter(0..sample.own));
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
            loss: of_rewards.ln() + of_inputs.iter().map(|error| error.ln()).sum::<f64>() / sample.own as f64,
            effect_error: correlation(&errors, &effects) * std_dev(&errors) / std_dev(&effects).max(1e-300),
            traces: [reward].into_iter().chain(columns.into_iter().take(DRAWN.0).map(of_input)).collect(),
        }
    }

    /// The form that does better in its back-test, for a process that [is smooth](Self::is_smooth).
    pub async fn best(
        log: (&Sample, &Targets),
        rows: &Rows,
        random: &mut Random,
        budget: &Budget,
    ) -> (Self, BackTest) {
        let mut tested = async |form| {
            let model = Self::fit(log, rows, form, random, budget).await;
            let found = model.back_test(log, &rows.check);
            (model, found)
        };
        let (polynomial, network) = (tested(Form::Polynomial).await, tested(Form::Network).await);
        if network.1.loss < polynomial.1.loss { network } else { polynomial }
    }
}
