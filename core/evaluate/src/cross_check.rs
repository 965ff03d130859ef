//! Applies the importance-sampling family to the judged episodes, and refuses figures that its
//! weights cannot carry.

use super::behaviour::BehaviourPolicy;
use super::importance::{Returns, Step, estimate};
use super::linear;
use super::result::EstimatorRow;
use super::sample::Sample;
use offbeat_policy::stats::{Interval, deviation};
use offbeat_policy::task::Budget;
use offbeat_policy::text::{count, number};
use offbeat_policy::{TrainedPolicy, log_density};

/// Intervals come from leaving out each of this many groups of episodes in turn.
const GROUPS: usize = 20;
/// Below this effective number of episodes no figure is given.
const MIN_EFFECTIVE: f64 = 5.0;
/// With this many, and logged probabilities, the weights can overrule the other estimators.
const DECISIVE: f64 = 30.0;
/// The unweighted forms need the weights to average within this factor of 1.
const MEAN_WEIGHT_FACTOR: f64 = 3.0;

struct Form {
    name: &'static str,
    label: &'static str,
    read: fn(&Returns) -> f64,
    weighted: bool,
    needs_q: bool,
}

const FORMS: [Form; 6] = [
    Form {
        name: "is",
        label: "Importance sampling",
        read: |found| found.is,
        weighted: false,
        needs_q: false,
    },
    Form {
        name: "pdis",
        label: "Per-decision importance sampling",
        read: |found| found.pdis,
        weighted: false,
        needs_q: false,
    },
    Form {
        name: "wis",
        label: "Weighted importance sampling",
        read: |found| found.wis,
        weighted: true,
        needs_q: false,
    },
    Form {
        name: "pdwis",
        label: "Weighted per-decision",
        read: |found| found.pdwis,
        weighted: true,
        needs_q: false,
    },
    Form { name: "dr", label: "Doubly robust", read: |found| found.dr, weighted: false, needs_q: true },
    Form {
        name: "wdr",
        label: "Weighted doubly robust",
        read: |found| found.wdr,
        weighted: true,
        needs_q: true,
    },
];

pub struct CrossCheck {
    pub estimators: Vec<EstimatorRow>,
    /// The gain by weighted importance sampling, where it needs no model and has enough evidence.
    pub decisive: Option<Interval>,
}

/// The steps of a sample, with their weights and values for `policy`.
pub fn steps(
    sample: &Sample,
    policy: &TrainedPolicy,
    behaviour_policy: &BehaviourPolicy,
    values: Option<&linear::Outcome>,
) -> Vec<Step> {
    let logger = sample.log_probs.clone().unwrap_or_else(|| behaviour_policy.log_probs(sample));
    let step = |(row, log_prob): (usize, f64)| {
        let (q, v) = values.map_or((0.0, 0.0), |values| (values.q[row], values.v[row]));
        Step { reward: sample.rewards[row], log_ratio: log_prob - logger[row], q, v }
    };
    policy_log_probs(sample, policy).into_iter().enumerate().map(step).collect()
}

/// `sample` is one of those that the episodes are from.
pub async fn run(sample: &Sample, episodes: &[&[Step]], has_values: bool, budget: &Budget) -> CrossCheck {
    let without = |group: usize| {
        let kept = episodes.iter().enumerate().filter(|(index, _)| index % GROUPS != group);
        estimate(&kept.map(|(_, steps)| *steps).collect::<Vec<_>>(), 1.0)
    };
    let (whole, mut partial) = (without(GROUPS), Vec::new());
    for group in (0..GROUPS.min(episodes.len())).filter(|_| whole.ess >= MIN_EFFECTIVE) {
        partial.push(without(group));
        budget.spend(1 + sample.rows() / 1024).await;
    }
    let jackknife = |read: &dyn Fn(&Returns) -> f64| {
        let groups = partial.len() as f64;
        let spread = deviation(&partial.iter().map(read).collect::<Vec<_>>());
        Interval::around(read(&whole), spread * (groups - 1.0) / groups.sqrt(), groups.min(whole.ess))
    };

    let discrete = sample.head.amounts == 0;
    let basis = format!(
        "Effective sample size {} of {}.{}{}",
        number((whole.ess * 10.0).round() / 10.0),
        count(episodes.len(), "episode"),
        if sample.log_probs.is_some() { "" } else { " The logger's probabilities were fitted." },
        if discrete {
            ""
        } else {
            " Judges the policy's training distribution, since its fixed actions have no density."
        }
    );
    let estimator = |form: &Form| {
        let refusal = match form {
            _ if whole.ess < MIN_EFFECTIVE => Some("too few episodes carry weight"),
            Form { weighted: false, .. } if whole.mean_weight.ln().abs() > MEAN_WEIGHT_FACTOR.ln() => {
                Some("the weights do not average near 1")
            }
            Form { needs_q: true, .. } if !has_values => Some("fitted Q gave no values"),
            _ => None,
        };
        let (policy, gain) = match refusal {
            Some(_) => (None, None),
            None => (jackknife(&form.read), jackknife(&|found| (form.read)(found) - found.behaviour_value)),
        };
        let note =
            match refusal.or(policy.is_none().then_some("one group of episodes carries all the weight")) {
                Some(refusal) => format!("No figure: {refusal}. {basis}"),
                None => basis.clone(),
            };
        EstimatorRow { ess: Some(whole.ess), ..EstimatorRow::new(form.name, form.label, policy, gain, note) }
    };
    let trusted =
        discrete && sample.log_probs.is_some() && whole.ess >= DECISIVE && whole.mean_weight.ln().abs() < 0.3;
    let decisive = jackknife(&|found| found.wis - found.behaviour_value).filter(|_| trusted);
    CrossCheck { estimators: FORMS.iter().map(estimator).collect(), decisive }
}

/// The policy's log-probability of each logged action. A discrete policy always takes one choice.
fn policy_log_probs(sample: &Sample, policy: &TrainedPolicy) -> Vec<f64> {
    if sample.head.amounts == 0 {
        let chosen = sample.policy_actions(policy, &sample.obs, None);
        let log_prob = |(chosen, logged)| if chosen == logged { 0.0 } else { f64::NEG_INFINITY };
        return chosen.iter().zip(&sample.actions).map(log_prob).collect();
    }
    // Logged probabilities are those of the unclipped sample, and fitted ones of the clipped.
    let (outputs, cut) = (sample.policy_outputs(policy, &sample.obs), sample.log_probs.is_none());
    let logged = sample.raw_actions.chunks_exact(policy.action_space().columns().count());
    let rows = outputs.chunks_exact(policy.mlp.outputs()).zip(logged);
    rows.map(|(outputs, action)| log_density(&policy.interface, outputs, action, cut)).collect()
}
