//! Adds to a verdict what it takes to decide on it: what changes, what that is worth, and the trial that comes next.

use offbeat_data::{Dataset, Period};
use offbeat_policy::error::Result;
use offbeat_policy::{Policy, Promise, Verdict};

use super::changes::Changes;
use super::readable::Readable;
use super::reason::Reason;
use super::result::Assessment;
use super::trial::TrialPlan;
use super::worth::Worth;

/// A policy wrote a log if about its action was taken this often, though in its own log it was at most this often.
const WRITTEN: (f64, f64) = (0.8, 0.55);
/// Or if just its action was, this often.
const COPIED: f64 = 0.95;

impl Assessment {
    /// It is that of the `policy` on the `dataset`. Gives what the policy's file is to keep.
    pub fn complete(&mut self, dataset: &Dataset, policy: &dyn Policy) -> Result<Promise> {
        let (Changes { all, agreement }, gain) = (Changes::new(dataset, policy)?, self.shown(self.gain));
        self.actions = all;
        self.agreement = agreement;
        let period = Period::of(dataset)?;
        for reason in self.reasons.iter_mut().filter(|_| period.as_ref().is_some_and(|own| own.is_rate)) {
            // It need not say what the gain would be otherwise.
            if let Reason::Rate { pace, .. } = reason {
                pace.seconds = None;
            }
        }
        self.worth = period.zip(gain).map(|(period, gain)| Worth::new(period, gain));
        if let Some(controller) =
            policy.trained().filter(|_| self.decisions.is_none()).and_then(Readable::of_controller)
        {
            self.rule = Some(controller);
        }
        // A gain that was chosen for being clear is likely a little less than it seems.
        let hoped =
            gain.filter(|own| own.value > 0.0 && self.against.is_none()).and_then(|own| match self.verdict {
                Verdict::Better => Some(own.value.midpoint(own.low)),
                verdict => (verdict == Verdict::NoClearDifference).then_some(own.value),
            });
        let steps = self.block.filter(|_| self.process.is_none()).unwrap_or(1) as f64;
        self.confirmation = hoped.and_then(|own| TrialPlan::new(dataset, own / steps));
        let time = dataset.table_recipe().and_then(|recipe| recipe.time.as_ref());
        Ok(Promise {
            gain: gain.map(|own| [own.value, own.low, own.high].map(|figure| figure / steps)),
            agreement: agreement[0],
            cluster: dataset
                .features()
                .clusters
                .as_ref()
                .map(|own| own.0.clone())
                .filter(|own| Some(own) != time),
            trial_size: self.confirmation.as_ref().map(|own| own.size),
            block_rows: self.confirmation.as_ref().and_then(|own| own.block_rows),
        })
    }

    /// Says so if the policy has acted in the `dataset` itself. That it is no better than itself is then no verdict.
    pub fn recognise_own_log(&mut self, dataset: &Dataset, policy: &dyn Policy) {
        let ([near, same], before) =
            (self.agreement, policy.origin().and_then(|own| own.promise.as_ref()).map(|own| own.agreement));
        let is_written = before.map_or(same >= COPIED, |before| before <= WRITTEN.1 && near >= WRITTEN.0);
        let reason = match &dataset.features().arm {
            Some(column) => Reason::TrialLog { column: column.clone() },
            None if is_written && self.against.is_none() => Reason::OwnLog { share: near },
            None => return,
        };
        if matches!(self.verdict, Verdict::NoClearDifference | Verdict::CannotTell) {
            (self.verdict, self.policy, self.gain, self.gain_per_step) =
                (Verdict::CannotTell, None, None, None);
            (self.worth, self.trial, self.explanation) = (None, None, None);
            self.process.iter_mut().for_each(|facts| facts.gain_per_hour = None);
            self.segments.clear();
            self.estimators.clear();
            self.reasons.retain(|own| matches!(own, Reason::DeterministicLogger { .. }));
        }
        self.confirmation = None;
        self.reasons.insert(0, reason);
    }

    /// Whether the policy itself wrote the log.
    pub fn is_of_own_log(&self) -> bool {
        matches!(self.reasons.first(), Some(Reason::OwnLog { .. } | Reason::TrialLog { .. }))
    }
}
