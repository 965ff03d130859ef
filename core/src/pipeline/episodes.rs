//! What a run on episodes has found so far, and which work it can do next.
//!
//! With held-out episodes, all candidates learn, the validation episodes choose one, and the test episodes
//! judge it. In a cross-fit:
//!
//! 1. All candidates learn from each half, and an evaluator is fitted to each half.
//! 2. Each one's gain is estimated on the half that it did not learn from. The best one then learns from all episodes.
//! 3. That choice has seen everything, so the verdict cannot rest on it. Each half instead chooses among
//!    its own policies with its own evaluator, and the other half judges that one.
//! 4. Both evaluators estimate the delivered policy's gain, which can only make the verdict more careful.

use std::collections::BTreeMap;
use std::sync::Arc;

use offbeat_evaluate::readable::Readable;
use offbeat_evaluate::{
    Assessment, Estimates, Evaluator, Purpose, Reason, is_covered, quick_gain, quick_lead,
};
use offbeat_learn::algo::AlgoName;
use offbeat_policy::stats::Interval;
use offbeat_policy::task::Task;

use super::context::RunContext;
use super::inputs::RunInputs;
use super::monitor::{Monitor, Totals, weight};
use super::schedule::{Schedule, Tasks};
use super::task_id::{EvalFold, TaskId, TaskOutput, TrainFold, TrainingId};
use crate::run::{Candidate, CandidateScore, Learned, Metrics, best};

/// A run has a curve of its validation gain if it is long enough for this many points.
const CURVE_POINTS: u64 = 3;

pub struct EpisodeSchedule {
    context: RunContext,
    assessment: Option<Assessment>,
    is_adopted: bool,
    learned: BTreeMap<TrainingId, Learned>,
    evaluators: BTreeMap<EvalFold, Arc<Evaluator>>,
    estimates: BTreeMap<TaskId, Arc<Estimates>>,
}

impl EpisodeSchedule {
    pub fn new(context: RunContext) -> Self {
        Self {
            context,
            assessment: None,
            is_adopted: false,
            learned: BTreeMap::new(),
            evaluators: BTreeMap::new(),
            estimates: BTreeMap::new(),
        }
    }

    /// Delivers a policy that was learned elsewhere.
    pub fn adopt(&mut self, learned: Learned) {
        self.learned.insert((TrainFold::Main, 0), learned);
        self.is_adopted = true;
    }

    fn is_cross_fit(&self) -> bool {
        self.context.data_split.halves.is_some()
    }

    fn chooses(&self) -> bool {
        self.context.candidates.len() > 1
    }

    /// The folds that all candidates learn from, each with the fold that validates them.
    fn fold_pairs(&self) -> Vec<(TrainFold, EvalFold)> {
        match self.is_cross_fit() {
            true => vec![(TrainFold::Half(0), EvalFold::Half(1)), (TrainFold::Half(1), EvalFold::Half(0))],
            false => vec![(TrainFold::Main, EvalFold::Validation)],
        }
    }

    /// The fold that gives the validation curve of a training fold's policies.
    fn curve(&self, train_fold: TrainFold) -> Option<EvalFold> {
        let (_, eval_fold) = self.fold_pairs().into_iter().find(|(own, _)| *own == train_fold)?;
        let job = &self.context.inputs.job;
        let wanted =
            job.steps / job.evaluation.every >= CURVE_POINTS && (job.evaluation.enabled || self.chooses());
        (wanted && !self.is_adopted && self.context.has(eval_fold)).then_some(eval_fold)
    }

    /// A candidate's gain over the given pairs of folds, or why it has none. `None` until it is estimated.
    fn gain(&self, candidate: usize, pairs: &[(TrainFold, EvalFold)]) -> Option<Result<Interval, Reason>> {
        let mut estimates = Vec::new();
        for &(train_fold, eval_fold) in pairs {
            if self.learned.get(&(train_fold, candidate))?.summary.diverged.is_some() {
                return Some(Err(Reason::Diverged));
            }
            estimates.push(&**self.estimates.get(&TaskId::Estimate(
                eval_fold,
                (train_fold, candidate),
                Purpose::Compare,
            ))?);
        }
        Some(quick_gain(&estimates))
    }

    fn winner(&self, pairs: &[(TrainFold, EvalFold)]) -> Option<usize> {
        let gains = (0..self.context.candidates.len())
            .filter(|_| self.chooses())
            .map(|candidate| self.gain(candidate, pairs));
        let gains = gains.collect::<Option<Vec<_>>>()?;
        let is_constrained = gains.iter().any(|gain| matches!(gain, Err(Reason::Limit(_))));
        let copy = self.context.candidates.iter().position(|one| is_constrained && one.algo == AlgoName::Bc);
        let safest = copy.or_else(|| gains.iter().position(|gain| *gain != Err(Reason::Diverged)));
        Some(best(gains.into_iter().map(Result::ok)).or(safest).unwrap_or(0))
    }

    fn chosen(&self) -> Option<usize> {
        self.winner(&self.fold_pairs())
    }

    /// The estimates that give the verdict, and those that check it. One whose policy is not chosen yet is `None`.
    fn verdict_tasks(&self) -> [Vec<Option<TaskId>>; 2] {
        let delivered = |eval_fold, purpose| {
            self.chosen().map(|chosen| TaskId::Estimate(eval_fold, (TrainFold::Main, chosen), purpose))
        };
        if self.context.baseline.as_ref().is_none_or(|baseline| !baseline.can_evaluate) {
            return [Vec::new(), Vec::new()];
        }
        if self.context.has(EvalFold::Test) {
            let alone = delivered(EvalFold::Test, Purpose::Verdict);
            let found = alone.and_then(|id| self.estimates.get(&id));
            let needs_help = self.context.has(EvalFold::TestWithTraining)
                && found.is_some_and(|found| !is_covered(&[found]));
            let judged =
                if needs_help { delivered(EvalFold::TestWithTraining, Purpose::Verdict) } else { alone };
            return [vec![judged], Vec::new()];
        }
        let own_winner = |half: usize| {
            let winner = self.winner(&[(TrainFold::Half(half), EvalFold::Half(half))])?;
            Some(TaskId::Estimate(
                EvalFold::Half(1 - half),
                (TrainFold::Half(half), winner),
                Purpose::Verdict,
            ))
        };
        [
            [0, 1].map(own_winner).into(),
            [0, 1].map(|half| delivered(EvalFold::Half(half), Purpose::Describe)).into(),
        ]
    }

    /// All work of the run in order of urgency, and `None` for a piece that depends on a choice not yet made.
    fn all(&self) -> Vec<Option<TaskId>> {
        let (fold_pairs, [judged, checks]) = (self.fold_pairs(), self.verdict_tasks());
        let each = || {
            (0..self.context.candidates.len()).flat_map(|one| fold_pairs.iter().map(move |pair| (one, *pair)))
        };
        let mut all = vec![
            self.chosen().map(|chosen| TaskId::Learn((TrainFold::Main, chosen)));
            usize::from(self.is_cross_fit())
        ];
        all.extend(each().map(|(one, (train_fold, _))| Some(TaskId::Learn((train_fold, one)))));

        let validates = |(train_fold, _): &&(TrainFold, EvalFold)| {
            self.is_cross_fit() || self.chooses() || self.curve(*train_fold).is_some()
        };
        let eval_folds = fold_pairs.iter().filter(validates).map(|(_, eval_fold)| *eval_fold);
        let eval_folds =
            eval_folds.chain((!judged.is_empty() && checks.is_empty()).then_some(EvalFold::Test));
        let eval_folds = eval_folds.chain(judged.iter().filter_map(|id| match id {
            Some(TaskId::Estimate(own @ EvalFold::TestWithTraining, ..)) => Some(*own),
            _ => None,
        }));
        let fits = |eval_fold| {
            (0..=self.context.inputs.job.evaluation.models)
                .rev()
                .map(move |index| Some(TaskId::Fit(eval_fold, index)))
        };
        all.extend(eval_folds.flat_map(fits));

        for (one, (train_fold, eval_fold)) in each().filter(|_| self.chooses()) {
            all.push(Some(TaskId::Estimate(eval_fold, (train_fold, one), Purpose::Compare)));
            if let (TrainFold::Half(half), false) = (train_fold, checks.is_empty()) {
                all.push(Some(TaskId::Estimate(EvalFold::Half(half), (train_fold, one), Purpose::Compare)));
            }
        }
        all.extend(judged.into_iter().chain(checks));
        all.extend(self.context.baseline.is_some().then_some(Some(TaskId::Decide)));
        all
    }

    fn trainings(&self) -> usize {
        self.fold_pairs().len() * self.context.candidates.len() + usize::from(self.is_cross_fit())
    }

    fn is_done(&self, id: TaskId) -> bool {
        match id {
            TaskId::Learn(training) => self.learned.contains_key(&training),
            TaskId::Fit(eval_fold, _) => self.evaluators.contains_key(&eval_fold),
            TaskId::Estimate(..) => self.estimates.contains_key(&id),
            TaskId::Decide | TaskId::OfRound => self.assessment.is_some(),
        }
    }

    /// The task of `id`, if all that it needs is there.
    fn task(&mut self, id: TaskId) -> Option<Task<TaskOutput>> {
        match id {
            TaskId::Learn(training) => match self.curve(training.0) {
                Some(eval_fold) => {
                    Some(self.context.learning(training, Some(Arc::clone(self.evaluators.get(&eval_fold)?))))
                }
                None => self.context.task(id),
            },
            TaskId::Fit(..) | TaskId::OfRound => self.context.task(id),
            TaskId::Estimate(eval_fold, training, purpose) => {
                let (evaluator, policy) = (
                    Arc::clone(self.evaluators.get(&eval_fold)?),
                    self.learned.get(&training)?.policy.clone(),
                );
                Some(Task::new(evaluator.expected(purpose), |budget| async move {
                    Ok(TaskOutput::Estimates(Box::new(
                        evaluator.estimate(Arc::new(policy), purpose, &budget).await?,
                    )))
                }))
            }
            TaskId::Decide => {
                let estimated = |ids: Vec<Option<TaskId>>| {
                    ids.into_iter().map(|id| self.estimates.get(&id?).cloned()).collect::<Option<Vec<_>>>()
                };
                let ([judged, checks], baseline) = (
                    self.verdict_tasks().map(estimated),
                    self.delivered().and(self.context.baseline.clone())?,
                );
                let estimates = [judged?, checks?];
                Some(Task::new(1, |budget| async move {
                    let [judged, checks] =
                        estimates.each_ref().map(|all| all.iter().map(|one| &**one).collect::<Vec<_>>());
                    Ok(TaskOutput::Assessment(Box::new(baseline.decide(&judged, &checks, &budget).await?)))
                }))
            }
        }
    }

    /// Takes in a whole round.
    fn take(&mut self, round: Vec<(TaskId, TaskOutput)>) {
        let mut fits = BTreeMap::<_, Vec<_>>::new();
        for done in round {
            match done {
                (TaskId::Learn(id), TaskOutput::Learned(learned)) => drop(self.learned.insert(id, *learned)),
                (TaskId::Fit(eval_fold, _), TaskOutput::Fit(fit)) => {
                    fits.entry(eval_fold).or_default().insert(0, fit)
                }
                (id, TaskOutput::Estimates(estimates)) => drop(self.estimates.insert(id, estimates.into())),
                (_, TaskOutput::Assessment(assessment)) => self.assessment = Some(*assessment),
                _ => {}
            }
        }
        for (eval_fold, fits) in fits {
            self.evaluators.extend(
                self.context
                    .data(eval_fold)
                    .and_then(|data| Evaluator::new(data, fits))
                    .map(|evaluator| (eval_fold, evaluator.into())),
            );
        }
        self.average_curve();
    }

    /// A policy that learned from everything has no validation gain, and gets the mean of its two halves'.
    fn average_curve(&mut self) -> Option<()> {
        let chosen = self.chosen()?;
        let [first, second] = [0, 1].map(|half| self.learned.get(&(TrainFold::Half(half), chosen)));
        let mean = |(a, b): (&Metrics, &Metrics)| {
            let (a, b) = a.validation_gain.zip(b.validation_gain)?;
            Some(Interval {
                value: a.value.midpoint(b.value),
                low: a.low.midpoint(b.low),
                high: a.high.midpoint(b.high),
            })
        };
        let gains: Vec<_> = first?.metrics.iter().zip(&second?.metrics).map(mean).collect();
        let lines = self.learned.get_mut(&(TrainFold::Main, chosen))?.metrics.iter_mut();
        lines.zip(gains).for_each(|(line, gain)| line.validation_gain = gain);
        Some(())
    }
}

impl Schedule for EpisodeSchedule {
    fn inputs(&self) -> &RunInputs {
        &self.context.inputs
    }

    fn assessment(&self) -> Option<&Assessment> {
        self.assessment.as_ref()
    }

    fn is_portable(&self, id: TaskId) -> bool {
        match id {
            TaskId::Learn(training) => training != self.context.first.0 && self.curve(training.0).is_none(),
            TaskId::Fit(..) => true,
            _ => false,
        }
    }

    fn delivered(&self) -> Option<&Learned> {
        self.learned.get(&(TrainFold::Main, self.chosen()?))
    }

    fn small_rule(&self) -> Option<Readable> {
        let (linear, pairs) =
            (self.context.candidates.iter().position(|own| own.algo == AlgoName::Linear)?, self.fold_pairs());
        self.gain(linear, &pairs)?.ok()?;
        let estimates = |candidate: usize| {
            let of_pair = |(train_fold, eval_fold): &(TrainFold, EvalFold)| {
                self.estimates.get(&TaskId::Estimate(*eval_fold, (*train_fold, candidate), Purpose::Compare))
            };
            pairs.iter().map(|pair| of_pair(pair).map(|own| &**own)).collect::<Option<Vec<_>>>()
        };
        let gives_up = Some(quick_lead(&estimates(self.chosen()?)?, &estimates(linear)?)?);
        Some(Readable {
            gives_up,
            ..Readable::of_controller(&self.learned.get(&(pairs[0].0, linear))?.policy)?
        })
    }

    fn candidate_scores(&self) -> Vec<CandidateScore> {
        let (chosen, pairs) = (self.chosen().filter(|_| self.chooses()), self.fold_pairs());
        let score = |(index, candidate): (usize, &Candidate)| {
            let (gain, chosen) = (self.gain(index, &pairs)?, chosen? == index);
            Some(CandidateScore {
                name: candidate.name(),
                candidate: candidate.clone(),
                note: gain.as_ref().err().map(Reason::to_string),
                gain: gain.ok(),
                chosen,
            })
        };
        self.context.candidates.iter().enumerate().filter_map(score).collect()
    }

    /// There is nothing once the run is judged, or its policy has diverged.
    fn next_round(&mut self, done: Vec<(TaskId, TaskOutput)>) -> offbeat_policy::error::Result<Tasks> {
        self.take(done);
        let stopped = self.delivered().is_some_and(|learned| learned.summary.diverged.is_some());
        let mut open: Vec<_> =
            self.all().into_iter().flatten().filter(|id| !stopped && !self.is_done(*id)).collect();
        // These wait for the round in which the delivered policy learns, which has a core to spare.
        let can_wait = |id: &TaskId| matches!(id, TaskId::Estimate(EvalFold::Half(own), (TrainFold::Half(half), _), _) if own == half);
        open.retain(|id| self.chosen().is_some() || !can_wait(id));
        Ok(open.into_iter().filter_map(|id| Some((id, self.task(id)?))).unzip())
    }

    fn monitor(&self, (ids, tasks): &Tasks) -> Monitor {
        let (all, steps) = (self.all(), self.context.inputs.job.steps);
        let done = || all.iter().flatten().filter(|id| self.is_done(**id)).copied();
        let trainings = done().filter(|id| matches!(id, TaskId::Learn(_))).count();
        let totals = Totals::Networks {
            updates: (steps.saturating_mul(trainings as u64), steps.saturating_mul(self.trainings() as u64)),
            judging: (done().map(Some).map(weight).sum(), all.iter().copied().map(weight).sum()),
        };
        Monitor::new(self.inputs(), ids, tasks, totals)
    }
}
