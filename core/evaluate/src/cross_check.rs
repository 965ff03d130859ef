//! Applies the importance-sampling family to the judged episodes, and refuses figures that its
//! weights cannot carry.

use offbeat_policy::Policy;
use offbeat_policy::error::Result;
use offbeat_policy::stats::{Interval, std_dev};
use offbeat_policy::text::{count, number};

use super::estimator::{Doubt, Estimate, Estimator, Nuisance, Query};
use super::importance::{Returns, Step, estimate};
use super::linear::LinearFqe;
use super::result::EstimatorRow;
use super::sample::Sample;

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

pub struct ImportanceSampling;

pub struct Weighted {
    steps: Vec<Step>,
    /// Whether fitted Q gave their values.
    has_values: bool,
}

impl Estimator for ImportanceSampling {
    type Scores = Weighted;

    fn fit(_: &Nuisance) -> Self {
        Self
    }

    async fn score(&self, Query { nuisance, policy, earlier, .. }: Query<'_>) -> Result<Weighted> {
        let (sample, values) =
            (&nuisance.data.sample, earlier.scores::<LinearFqe>().and_then(Option::as_ref));
        let logger = sample.log_probs.clone().unwrap_or_else(|| nuisance.behaviour_policy.log_probs(sample));
        let step = |(row, log_prob): (usize, f64)| {
            let (q, v) = values.map_or((0.0, 0.0), |values| (values.q[row], values.v[row]));
            Step { reward: sample.rewards[row], log_ratio: log_prob - logger[row], q, v }
        };
        let steps = policy_log_probs(sample, policy)?.into_iter().enumerate().map(step).collect();
        Ok(Weighted { steps, has_values: values.is_some() })
    }

    fn pool(folds: &[(&Sample, &Weighted)]) -> Estimate {
        let episodes = folds.iter().flat_map(|(sample, weighted)| {
            sample.judged_units().iter().map(|unit| &weighted.steps[unit.rows.clone()])
        });
        let has_values = folds.iter().all(|(_, weighted)| weighted.has_values);
        of_episodes(folds[0].0, &episodes.collect::<Vec<_>>(), has_values)
    }
}

/// `sample` is one of those that the episodes are from.
fn of_episodes(sample: &Sample, episodes: &[&[Step]], has_values: bool) -> Estimate {
    let without = |group: usize| {
        let kept = episodes.iter().enumerate().filter(|(index, _)| index % GROUPS != group);
        estimate(&kept.map(|(_, steps)| *steps).collect::<Vec<_>>(), 1.0)
    };
    let whole = without(GROUPS);
    let partial: Vec<_> =
        (0..GROUPS.min(episodes.len())).filter(|_| whole.ess >= MIN_EFFECTIVE).map(without).collect();
    let jackknife = |read: &dyn Fn(&Returns) -> f64| {
        let groups = partial.len() as f64;
        let spread = std_dev(&partial.iter().map(read).collect::<Vec<_>>());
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
    Estimate {
        headline: None,
        cross_checks: FORMS.iter().map(estimator).collect(),
        doubts: decisive.map(Doubt::Bounds).into_iter().collect(),
    }
}

/// The policy's log-probability of each logged action. A policy of choices, or one without a distribution, takes
/// one action for certain.
fn policy_log_probs(sample: &Sample, policy: &dyn Policy) -> Result<Vec<f64>> {
    // Logged probabilities are those of the unclipped sample, and fitted ones of the clipped.
    let is_clipped = sample.log_probs.is_none();
    if sample.head.amounts > 0
        && let Some(found) =
            policy.log_densities(&sample.policy_rows(policy, &sample.obs), &sample.raw_actions, is_clipped)
    {
        return Ok(found);
    }
    let (chosen, width) = (sample.targets(&sample.policy_at_steps(policy)?), sample.head.targets());
    let log_prob = |(chosen, logged)| if chosen == logged { 0.0 } else { f64::NEG_INFINITY };
    Ok(chosen.chunks_exact(width).zip(sample.actions.chunks_exact(width)).map(log_prob).collect())
}
