//! Sets one policy against another on the same episodes and in the same models, so that their shared errors cancel.

use offbeat_policy::Verdict;
use offbeat_policy::stats::Interval;

use super::estimator::{Estimates, Estimator, Folds};
use super::limits::LimitShare;
use super::linear::LinearFqe;
use super::model::Outcome;
use super::process::ProcessFacts;
use super::reason::Reason;
use super::result::{Assessment, EstimatorRow};
use super::rollouts::{self, ModelRollouts};
use super::sample::Sample;
use super::verdict::{set_aside_vague, verdict_of};

impl Assessment {
    /// Its limits and its budget, with the figures of an `other` policy in the place of the log's.
    pub fn limits_against(&self, other: &Self) -> Vec<LimitShare> {
        let pairs = self.limits.iter().chain(&self.budget).zip(other.limits.iter().chain(&other.budget));
        pairs.map(|(own, theirs)| own.clone().against(theirs)).collect()
    }

    /// What is said of two policies, if the log cannot judge this one or the `other`.
    pub fn unless_both_judged(&self, other: &Self) -> Option<Self> {
        let reasons = match (self.gain, other.gain) {
            (None, _) => self.reasons.clone(),
            (_, None) => {
                other.reasons.iter().take(1).map(|own| Reason::OfOther(own.clone().into())).collect()
            }
            _ => return None,
        };
        let Self { block, decisions, explanation, .. } = self.clone();
        let process = self.process.as_ref().map(|own| ProcessFacts::new(own.pace));
        Some(Self {
            reasons,
            block,
            decisions,
            process,
            explanation,
            ..Self::open(other.policy, self.episodes, self.steps)
        })
    }
}

fn fitted_q(sample: &Sample, pair: [(&Assessment, &Estimates); 2]) -> Option<EstimatorRow> {
    let counted = |found: &Assessment| {
        found.estimators.iter().find(|row| row.name == "linear_fqe" && row.counted).cloned()
    };
    let [own, other] = pair.map(|(_, estimates)| estimates.scores::<LinearFqe>().and_then(Option::as_ref));
    let gains: Vec<_> = own?
        .returns
        .iter()
        .zip(&other?.returns)
        .take(sample.judged)
        .map(|(own, other)| own - other)
        .collect();
    counted(pair[1].0)
        .and(counted(pair[0].0))
        .map(|row| EstimatorRow { gain: Interval::of_mean(&gains), ..row })
}

fn members(own: &Estimates, other: &Estimates) -> Vec<Outcome> {
    let [own, other] = [own, other].map(|one| one.scores::<ModelRollouts>().map_or(&[][..], Vec::as_slice));
    own.iter().zip(other).map(|(own, other)| own.against(other)).collect()
}

/// One policy's gain over an `other` by the models alone. That in a continuing process is for one row.
pub fn quick_lead(own: Folds, other: Folds) -> Option<Interval> {
    let members: Vec<_> = own.iter().zip(other).map(|(own, other)| members(own, other)).collect();
    let folds: Vec<_> = own.iter().map(|fold| &fold.data.sample).zip(&members).collect();
    let steps = folds[0].0.pace.map_or(1, |_| folds[0].0.longest_horizon());
    Some(ModelRollouts::pool(&folds).headline?.gain?.times(1.0 / steps as f64))
}

/// Each of the `pair` is a verdict against the log, with the estimates behind it.
pub fn paired(pair: [(&Assessment, &Estimates); 2]) -> Assessment {
    let [(own, estimates), (other, theirs)] = pair;
    if let Some(open) = own.unless_both_judged(other) {
        return open;
    }
    let (sample, members) = (&estimates.data.sample, members(estimates, theirs));
    let mut rows: Vec<_> = ModelRollouts::pool(&[(sample, &members)])
        .headline
        .into_iter()
        .chain(fitted_q(sample, pair))
        .collect();
    rows[0].note = "Both policies in the same models, from the same starts.".into();
    set_aside_vague(&mut rows);
    let gains: Vec<_> = rows.iter().filter(|row| row.counted).filter_map(|row| row.gain).collect();
    let gain = gains.iter().copied().reduce(Interval::spanning);
    let mut found = Assessment {
        behaviour: other.policy,
        gain,
        estimators: rows,
        latest: None,
        questions: Vec::new(),
        ..own.clone()
    };
    let per_step = own.episodes as f64 / own.steps as f64;
    (found.gain_per_step, found.segments) =
        (gain.map(|own| own.times(per_step)), rollouts::segments(&[(sample, &members)], gain));
    let (verdict, mut reason) = match gain {
        Some(gain) if gain.low == gain.high && gain.value == 0.0 => {
            (Verdict::NoClearDifference, Reason::SameActions)
        }
        Some(gain) => verdict_of(gain, &gains),
        None => (Verdict::CannotTell, Reason::Unsettled),
    };
    if let Some((facts, gain)) =
        found.process.as_mut().zip(found.gain_per_step).filter(|_| reason != Reason::SameActions)
    {
        facts.gain_per_hour = facts.row_seconds.map(|seconds| gain.times(3600.0 / seconds));
        reason = Reason::Rate { gain, pace: facts.pace };
    }
    (found.verdict, found.reasons) = (verdict, vec![reason]);
    found.hold_to(own.limits_against(other));
    found
}
