//! Measures what a policy earned: against a control arm, or against the time before.

use offbeat_data::{Dataset, Pace, Period};
use offbeat_policy::error::{Error, Result, require};
use offbeat_policy::stats::{Interval, mean, normal_quantile};
use offbeat_policy::text::list_names;
use offbeat_policy::{Promise, Verdict, find_label};

use super::facts::{Comparison, ComparisonReason, LEAST_UNITS};
use super::observations::{Covariate, Observation, SETTLING, Unit, adjusted, arms};
use super::sequence::{Arm, difference};
use crate::decisions::DecisionFacts;
use crate::limits::{LimitShare, Reference};
use crate::process::ProcessFacts;
use crate::reason::Reason;
use crate::result::Assessment;
use crate::segment::Segment;
use crate::worth::Worth;

/// A split or an input is out of balance if chance would give it less often than this.
const UNLIKELY: f64 = 0.001;
/// The shares that a trial may have been planned with, in twentieths and in thirds.
const PARTS: [usize; 2] = [20, 3];
/// What stood before a block depends on the arm before. It adjusts only if it goes with the arm by less than this.
const CARRIED: f64 = 0.3;
/// Before and after, each log is cut into so many stretches, whose spread shows what changes by itself.
const STRETCHES: usize = 10;

struct Measured<'a> {
    logs: &'a [&'a Dataset],
    all: Vec<Observation>,
    unit: Unit,
    covariates: Vec<Covariate>,
    /// That of the confidence sequence, if the arms were drawn at random.
    scale: Option<f64>,
}

impl Measured<'_> {
    fn mean_of(&self, own: &Observation, read: impl Fn(&Dataset, usize) -> f32) -> f64 {
        mean(&own.steps.clone().map(|step| read(self.logs[own.log], step).into()).collect::<Vec<_>>())
    }

    fn gain(&self, arms: [Arm; 2], intervals: usize) -> Option<Interval> {
        difference(arms, self.scale, intervals).filter(|_| arms.iter().all(|own| own.units >= LEAST_UNITS))
    }

    fn limits(&self, rows: [usize; 2]) -> Vec<LimitShare> {
        let features = self.logs[0].features();
        let of_limit = |(at, name): (usize, &String)| {
            let found = arms(
                self.all.iter().map(|own| (own, self.mean_of(own, |log, step| log.breaches(step).1[at][0]))),
            )
            .map(Arm::interval);
            match features.budget.filter(|_| at + 1 == features.limits.len()) {
                Some(budget) => LimitShare::of_budget(name, budget, found),
                None => LimitShare::measured(name, found, rows),
            }
        };
        let reference = if self.scale.is_some() { Reference::ControlArm } else { Reference::Before };
        features
            .limits
            .iter()
            .enumerate()
            .map(of_limit)
            .map(|mut own| {
                own.reference = reference;
                own
            })
            .collect()
    }

    fn segments(&self, values: &[f64]) -> Vec<Segment> {
        let label = |own: &Observation| {
            let segments = self.logs[own.log].features().segments.as_ref()?;
            segments.labels.get(self.logs[own.log].stored(own.known, segments.place) as usize)
        };
        let labels = self.logs[0].features().segments.as_ref().map_or(&[][..], |own| &own.labels);
        let of_label = |wanted: &String| {
            let own =
                || self.all.iter().zip(values.iter().copied()).filter(|(own, _)| label(own) == Some(wanted));
            Segment {
                label: wanted.clone(),
                rows: own().map(|(own, _)| own.steps.len()).sum(),
                gain: self.gain(arms(own()), labels.len()),
            }
        };
        labels.iter().map(of_label).collect()
    }

    fn followed(&self) -> Option<f64> {
        let flags = self.all.iter().filter(|own| own.is_treated).flat_map(|own| {
            let log = self.logs[own.log];
            own.steps
                .clone()
                .filter_map(move |step| Some(f64::from(log.stored(step, log.features().followed?))))
        });
        Some(flags.filter(|flag| *flag >= 0.0).collect::<Vec<_>>())
            .filter(|own| !own.is_empty())
            .map(|own| mean(&own))
    }

    /// With an `obstacle` there is no verdict.
    fn assess(
        self,
        promise: Option<&Promise>,
        obstacle: Option<ComparisonReason>,
        mut notes: Vec<ComparisonReason>,
    ) -> Result<Assessment> {
        let log = self.logs[self.logs.len() - 1];
        let values = adjusted(
            self.logs,
            &self.all,
            &self.covariates,
            &self.all.iter().map(|own| own.reward(self.logs)).collect::<Vec<_>>(),
        );
        let found = arms(self.all.iter().zip(values.iter().copied()));
        let rows = [false, true]
            .map(|arm| self.all.iter().filter(|own| own.is_treated == arm).map(|own| own.steps.len()).sum());
        let (units, gain) = (found.map(|own| own.units), self.gain(found, 1).filter(|_| obstacle.is_none()));
        let mut assessment = Assessment {
            policy: found[1].interval(),
            gain,
            ..Assessment::open(found[0].interval(), units[0] + units[1], rows[0] + rows[1])
        };
        if self.unit == Unit::Block {
            let seconds = log.table_recipe().and_then(|own| own.pace?.seconds);
            let gain_per_hour = gain.zip(seconds).map(|(own, seconds)| own.times(3600.0 / seconds));
            assessment.process = Some(ProcessFacts {
                gain_per_hour,
                ..ProcessFacts::new(Pace { rows: 1, seconds, is_continuing: true })
            });
        }
        assessment.decisions = log.has_single_decisions().then(|| DecisionFacts::new(log));
        assessment.gain_per_step = gain.map(|own| {
            own.times(self.all.iter().map(|one| one.weight).sum::<f64>() / assessment.steps as f64)
        });
        let (promised, followed) = (
            promise.and_then(|own| own.gain).map(|[value, low, high]| Interval { value, low, high }),
            self.followed(),
        );
        let first = match gain {
            Some(gain) => {
                assessment.verdict = if gain.low > 0.0 {
                    Verdict::Better
                } else if gain.high < 0.0 {
                    Verdict::Worse
                } else {
                    Verdict::NoClearDifference
                };
                notes.splice(0..0, promised.map(|promised| ComparisonReason::Promised { promised, gain }));
                assessment.worth = Period::of(log)?.map(|period| Worth::new(period, gain));
                assessment.segments = self.segments(&values);
                ComparisonReason::Found { gain, per: assessment.unit() }
            }
            None => obstacle.unwrap_or(ComparisonReason::TooFew { unit: self.unit, units }),
        };
        notes.push(
            followed.map_or(ComparisonReason::FollowedUnknown, |share| ComparisonReason::Followed { share }),
        );
        notes.push(if self.scale.is_some() {
            ComparisonReason::EarlyLooks
        } else {
            ComparisonReason::BeforeAndAfter
        });
        assessment.reasons = [first].into_iter().chain(notes).map(Reason::Comparison).collect();
        assessment.hold_to(self.limits(rows));
        let (is_randomised, unit, adjusted_by) = (self.scale.is_some(), self.unit, self.covariates.len());
        Ok(Assessment {
            comparison: Some(Comparison {
                is_randomised,
                unit,
                units,
                rows,
                followed,
                promised,
                adjusted_by,
            }),
            ..assessment
        })
    }
}

/// The code of the `control` arm, in a log that was read with its arm as the action.
fn control_code(log: &Dataset, control: &str) -> Result<f64> {
    let (labels, codes) = (&log.view().naming.labels, log.actions.code_tables().concat());
    let names: Vec<_> = (0..codes.len()).map(|choice| labels.choice_name(&log.actions, choice)).collect();
    let message = format!(
        "{:?} holds {}, and a trial has two arms. Keep the rows of two.",
        labels.action_name("arm", 0, 1),
        list_names(&names)
    );
    require(names.len() == 2, "arm", message)?;
    let missing = || {
        Error::Setting(
            "control".into(),
            format!("no row has the arm {control:?}. Give one of {}.", list_names(&names)),
        )
    };
    find_label(&names, control).map(|at| codes[at] as f64).ok_or_else(missing)
}

/// Each run of rows in one arm is a block. Its first rows, as many as a quarter of a short one has, are left out.
fn blocks(log: &Dataset) -> Vec<Observation> {
    let (view, mut runs) = (log.view(), Vec::new());
    for episode in log.logged() {
        let steps: Vec<_> = episode.steps().collect();
        runs.extend(
            steps.chunk_by(|a, b| view.action(*a) == view.action(*b)).map(|own| own[0]..own[0] + own.len()),
        );
    }
    let mut lengths: Vec<_> = runs.iter().map(ExactSizeIterator::len).collect();
    lengths.sort_unstable();
    let settling = lengths[lengths.len() / 4] / SETTLING;
    runs.into_iter().filter(|own| own.len() > settling).map(|own| Observation::block(own, settling)).collect()
}

fn split(units: [usize; 2], stated: Option<f64>) -> Option<ComparisonReason> {
    let all = (units[0] + units[1]) as f64;
    let found = units[1] as f64 / all;
    let planned = PARTS.into_iter().flat_map(|parts| (1..parts).map(move |own| own as f64 / parts as f64));
    let is_round = |share: &f64| [0.35, 0.45, 0.55, 0.65].iter().all(|odd| (share - odd).abs() > 1e-9);
    let expected =
        stated.or(planned.filter(is_round).min_by(|a, b| (a - found).abs().total_cmp(&(b - found).abs())))?;
    let is_off = (found - expected).abs() - 0.5 / all
        > normal_quantile(UNLIKELY / 2.0) * (expected * (1.0 - expected) / all).sqrt();
    is_off.then_some(ComparisonReason::Split { found, expected, is_stated: stated.is_some() })
}

/// `share` is the chance that the policy's arm was to have.
pub fn compare_arms(
    log: &Dataset,
    control: &str,
    share: Option<f64>,
    promise: Option<&Promise>,
) -> Result<Assessment> {
    let (control, view, logs) = (control_code(log, control)?, log.view(), &[log]);
    let switches =
        log.logged().iter().any(|own| own.steps().any(|step| view.action(step) != view.action(own.start)));
    let unit = if switches { Unit::Block } else { Unit::of(log) };
    let mut all = if unit == Unit::Block {
        blocks(log)
    } else {
        log.logged().iter().map(|own| Observation::whole(log, own.steps())).collect()
    };
    all.iter_mut().for_each(|own| own.is_treated = view.action(own.steps.start)[0] != control);

    let (features, mut covariates) = (log.features(), Covariate::all(logs));
    let far = normal_quantile(UNLIKELY / 2.0 / covariates.len().max(1) as f64);
    let units = arms(all.iter().map(|own| (own, 0.0))).map(|own| own.units);
    // Among few units, the standard error is itself unsure.
    let far = far * (1.0 + far * far / 2.0 / units[0].min(units[1]) as f64);
    let is_off = |own: &mut Covariate| match own.imbalance(logs, &all) {
        (correlation, _) if unit == Unit::Block => correlation.abs() > CARRIED,
        (_, errors) => errors.abs() > far,
    };
    let off: Vec<_> = covariates.extract_if(.., is_off).filter(|_| unit != Unit::Block).collect();
    let is_unsure = |own: &&Covariate| {
        features.uncertain_columns.iter().any(|column| column.features.contains(&own.places[0]))
    };
    let [known, unsure] = [false, true].map(|kind| {
        Some(off.iter().filter(|own| is_unsure(own) == kind).map(|own| own.name.clone()).collect::<Vec<_>>())
            .filter(|names| !names.is_empty())
    });
    // Runs of blocks alternate, so there the split is that of the rows, over about two blocks to a run.
    let treated = all.iter().filter(|own| own.is_treated).map(|own| own.weight).sum::<f64>()
        / all.iter().map(|own| own.weight).sum::<f64>();
    let counted = if unit == Unit::Block {
        [1.0 - treated, treated].map(|own| (own * all.len() as f64).round() as usize)
    } else {
        units
    };
    let obstacle = split(counted, share).or(known.map(|names| ComparisonReason::Unbalanced { names }));
    let notes = Vec::from_iter(unsure.map(|names| ComparisonReason::NotAdjusted { names }));
    let planned =
        promise.filter(|own| own.cluster.is_some() == (unit == Unit::Cluster)).and_then(|own| own.trial_size);
    Measured { logs, all, unit, covariates, scale: Some(unit.scale(planned)) }
        .assess(promise, obstacle, notes)
}

pub fn compare_periods(logs: [&Dataset; 2], promise: Option<&Promise>) -> Result<Assessment> {
    let (unit, mut all) = (Unit::of(logs[0]), Vec::new());
    let message = "is of another kind than the log from before: single decisions, episodes or a continuing process. Give two of one kind.";
    require(
        logs[0].has_single_decisions() == logs[1].has_single_decisions()
            && (unit == Unit::Block) == (Unit::of(logs[1]) == Unit::Block),
        "after",
        message,
    )?;
    for (at, log) in logs.into_iter().enumerate() {
        let (steps, episodes) = (log.view().steps().len(), log.logged());
        let stretch =
            |part: usize| Observation::block(part * steps / STRETCHES..(part + 1) * steps / STRETCHES, 0);
        let of_episode = |(place, own): (usize, &offbeat_data::Episode)| {
            let own = Observation::whole(log, own.steps());
            Observation {
                unit: if unit == Unit::Cluster { own.unit } else { place * STRETCHES / episodes.len() },
                ..own
            }
        };
        let own: Vec<_> = match unit {
            Unit::Block => (0..STRETCHES).map(stretch).filter(|own| own.weight > 0.0).collect(),
            _ => episodes.iter().enumerate().map(of_episode).collect(),
        };
        all.extend(own.into_iter().map(|own| Observation { log: at, is_treated: at == 1, ..own }));
    }
    // In a process the inputs are results of the policy.
    let covariates = if logs[0].has_single_decisions() { Covariate::all(&logs) } else { Vec::new() };
    Measured { logs: &logs, all, unit, covariates, scale: None }.assess(promise, None, Vec::new())
}
