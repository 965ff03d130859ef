//! What a run has found so far, and which work it can do next.
//!
//! With held-out episodes, all candidates learn, the validation jury chooses one, and the test jury
//! judges it. In a cross-fit:
//!
//! 1. All candidates learn from each half, and a jury is fitted to each half.
//! 2. Each is heard on the half that it did not learn from. The best one then learns from all episodes.
//! 3. That choice has seen everything, so the verdict cannot rest on it. Each half instead chooses among
//!    its own policies with its own jury, and the other half judges that one.
//! 4. Both juries hear the delivered policy, which can only make the verdict more careful.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::work::{Lot, Panel, Product, Pupil, Work};
use super::workshop::Workshop;
use crate::ope::{Assessment, Hearing, Jury, Purpose, Task, quick_gain};
use crate::run::{Candidate, Learned, Metrics, Standing, best};
use crate::stats::Interval;

/// A run has a curve of its validation gain if it is long enough for this many points.
const CURVE_POINTS: u64 = 3;

const DIVERGED: &str = "Training diverged.";

pub struct Schedule {
    pub shop: Workshop,
    pub assessment: Option<Assessment>,
    is_adopted: bool,
    learned: BTreeMap<Pupil, Learned>,
    juries: BTreeMap<Panel, Arc<Jury>>,
    hearings: BTreeMap<Work, Arc<Hearing>>,
}

impl Schedule {
    pub fn new(shop: Workshop) -> Self {
        Self {
            shop,
            assessment: None,
            is_adopted: false,
            learned: BTreeMap::new(),
            juries: BTreeMap::new(),
            hearings: BTreeMap::new(),
        }
    }

    /// Delivers a policy that was learned elsewhere.
    pub fn adopt(&mut self, learned: Learned) {
        self.learned.insert((Lot::Main, 0), learned);
        self.is_adopted = true;
    }

    fn crosses(&self) -> bool {
        self.shop.design.halves.is_some()
    }

    fn chooses(&self) -> bool {
        self.shop.candidates.len() > 1
    }

    /// The lots that all candidates learn from, each with the panel that validates them.
    fn rivalries(&self) -> Vec<(Lot, Panel)> {
        match self.crosses() {
            true => vec![(Lot::Half(0), Panel::Half(1)), (Lot::Half(1), Panel::Half(0))],
            false => vec![(Lot::Main, Panel::Validation)],
        }
    }

    /// The panel that gives the validation curve of a lot's policies.
    fn curve(&self, lot: Lot) -> Option<Panel> {
        let (_, panel) = self.rivalries().into_iter().find(|(own, _)| *own == lot)?;
        let job = &self.shop.job;
        let wanted =
            job.steps / job.evaluation.every >= CURVE_POINTS && (job.evaluation.enabled || self.chooses());
        (wanted && !self.is_adopted && self.shop.has(panel)).then_some(panel)
    }

    /// Whether another worker could do this with a [`Workshop`] alone.
    pub fn is_portable(&self, work: Work) -> bool {
        match work {
            Work::Learn(pupil) => pupil != self.shop.lead.0 && self.curve(pupil.0).is_none(),
            Work::Fit(..) => true,
            Work::Hear(..) | Work::Decide => false,
        }
    }

    /// A candidate's gain over the given lots and panels, or why it has none. `None` until it is heard.
    fn gain(&self, candidate: usize, venues: &[(Lot, Panel)]) -> Option<Result<Interval, String>> {
        let mut hearings = Vec::new();
        for &(lot, panel) in venues {
            if self.learned.get(&(lot, candidate))?.summary.diverged.is_some() {
                return Some(Err(DIVERGED.into()));
            }
            hearings.push(&**self.hearings.get(&Work::Hear(panel, (lot, candidate), Purpose::Compare))?);
        }
        Some(quick_gain(&hearings))
    }

    fn winner(&self, venues: &[(Lot, Panel)]) -> Option<usize> {
        let gains = (0..self.shop.candidates.len())
            .filter(|_| self.chooses())
            .map(|candidate| self.gain(candidate, venues));
        let gains = gains.collect::<Option<Vec<_>>>()?;
        let safest = gains.iter().position(|gain| gain.as_ref().err().is_none_or(|note| note != DIVERGED));
        Some(best(gains.into_iter().map(Result::ok)).or(safest).unwrap_or(0))
    }

    pub fn chosen(&self) -> Option<usize> {
        self.winner(&self.rivalries())
    }

    pub fn delivered(&self) -> Option<&Learned> {
        self.learned.get(&(Lot::Main, self.chosen()?))
    }

    /// Empty unless there was a choice.
    pub fn standings(&self) -> Vec<Standing> {
        let (chosen, venues) = (self.chosen().filter(|_| self.chooses()), self.rivalries());
        let standing = |(index, candidate): (usize, &Candidate)| {
            let (gain, chosen) = (self.gain(index, &venues)?, chosen? == index);
            Some(Standing {
                name: candidate.name(),
                candidate: candidate.clone(),
                note: gain.clone().err(),
                gain: gain.ok(),
                chosen,
            })
        };
        self.shop.candidates.iter().enumerate().filter_map(standing).collect()
    }

    /// The hearings that give the verdict, and those that check it. One whose policy is not chosen yet is `None`.
    fn testimony(&self) -> [Vec<Option<Work>>; 2] {
        let delivered =
            |panel, purpose| self.chosen().map(|chosen| Work::Hear(panel, (Lot::Main, chosen), purpose));
        if self.shop.case.as_ref().is_none_or(|case| !case.is_open) {
            return [Vec::new(), Vec::new()];
        }
        if self.shop.has(Panel::Test) {
            return [vec![delivered(Panel::Test, Purpose::Judge)], Vec::new()];
        }
        let stand_in = |half: usize| {
            let winner = self.winner(&[(Lot::Half(half), Panel::Half(half))])?;
            Some(Work::Hear(Panel::Half(1 - half), (Lot::Half(half), winner), Purpose::Judge))
        };
        [
            [0, 1].map(stand_in).into(),
            [0, 1].map(|half| delivered(Panel::Half(half), Purpose::Describe)).into(),
        ]
    }

    /// All work of the run in order of urgency, and `None` for a piece that depends on a choice not yet made.
    pub fn all(&self) -> Vec<Option<Work>> {
        let (rivalries, [judged, checks]) = (self.rivalries(), self.testimony());
        let each = || {
            (0..self.shop.candidates.len()).flat_map(|one| rivalries.iter().map(move |venue| (one, *venue)))
        };
        let mut all =
            vec![self.chosen().map(|chosen| Work::Learn((Lot::Main, chosen))); usize::from(self.crosses())];
        all.extend(each().map(|(one, (lot, _))| Some(Work::Learn((lot, one)))));

        let validates =
            |(lot, _): &&(Lot, Panel)| self.crosses() || self.chooses() || self.curve(*lot).is_some();
        let panels = rivalries.iter().filter(validates).map(|(_, panel)| *panel);
        let panels = panels.chain((!judged.is_empty() && checks.is_empty()).then_some(Panel::Test));
        let fits = |panel| {
            (0..=self.shop.job.evaluation.models).rev().map(move |index| Some(Work::Fit(panel, index)))
        };
        all.extend(panels.flat_map(fits));

        for (one, (lot, panel)) in each().filter(|_| self.chooses()) {
            all.push(Some(Work::Hear(panel, (lot, one), Purpose::Compare)));
            if let (Lot::Half(half), false) = (lot, checks.is_empty()) {
                all.push(Some(Work::Hear(Panel::Half(half), (lot, one), Purpose::Compare)));
            }
        }
        all.extend(judged.into_iter().chain(checks));
        all.extend(self.shop.case.is_some().then_some(Some(Work::Decide)));
        all
    }

    pub fn trainings(&self) -> usize {
        self.rivalries().len() * self.shop.candidates.len() + usize::from(self.crosses())
    }

    pub fn is_done(&self, work: Work) -> bool {
        match work {
            Work::Learn(pupil) => self.learned.contains_key(&pupil),
            Work::Fit(panel, _) => self.juries.contains_key(&panel),
            Work::Hear(..) => self.hearings.contains_key(&work),
            Work::Decide => self.assessment.is_some(),
        }
    }

    /// The task of `work`, if all that it needs is there.
    fn task(&mut self, work: Work) -> Option<Task<Product>> {
        match work {
            Work::Learn(pupil) => match self.curve(pupil.0) {
                Some(panel) => Some(self.shop.learning(pupil, Some(Arc::clone(self.juries.get(&panel)?)))),
                None => self.shop.task(work),
            },
            Work::Fit(..) => self.shop.task(work),
            Work::Hear(panel, pupil, purpose) => {
                let (jury, policy) =
                    (Arc::clone(self.juries.get(&panel)?), self.learned.get(&pupil)?.policy.clone());
                Some(Task::new(jury.expected(purpose), |pace| async move {
                    Ok(Product::Hearing(Box::new(jury.hear(&policy, purpose, &pace).await)))
                }))
            }
            Work::Decide => {
                let heard = |works: Vec<Option<Work>>| {
                    works
                        .into_iter()
                        .map(|work| self.hearings.get(&work?).cloned())
                        .collect::<Option<Vec<_>>>()
                };
                let ([judged, checks], case) =
                    (self.testimony().map(heard), self.delivered().and(self.shop.case.clone())?);
                let hearings = [judged?, checks?];
                Some(Task::new(1, |pace| async move {
                    let [judged, checks] =
                        hearings.each_ref().map(|all| all.iter().map(|one| &**one).collect::<Vec<_>>());
                    Ok(Product::Assessment(Box::new(case.decide(&judged, &checks, &pace).await)))
                }))
            }
        }
    }

    /// All that can be done now. There is nothing once the run is judged, or its policy has diverged.
    pub fn next_round(&mut self) -> (Vec<Work>, Vec<Task<Product>>) {
        let stopped = self.delivered().is_some_and(|learned| learned.summary.diverged.is_some());
        let mut open: Vec<_> =
            self.all().into_iter().flatten().filter(|work| !stopped && !self.is_done(*work)).collect();
        // These wait for the round in which the delivered policy learns, which has a core to spare.
        let can_wait = |work: &Work| matches!(work, Work::Hear(Panel::Half(own), (Lot::Half(half), _), _) if own == half);
        open.retain(|work| self.chosen().is_some() || !can_wait(work));
        open.into_iter().filter_map(|work| Some((work, self.task(work)?))).unzip()
    }

    /// Takes in a whole round.
    pub fn take(&mut self, round: Vec<(Work, Product)>) {
        let mut fits = BTreeMap::<_, Vec<_>>::new();
        for done in round {
            match done {
                (Work::Learn(pupil), Product::Learned(learned)) => drop(self.learned.insert(pupil, *learned)),
                (Work::Fit(panel, _), Product::Fit(fit)) => fits.entry(panel).or_default().insert(0, fit),
                (work, Product::Hearing(hearing)) => drop(self.hearings.insert(work, hearing.into())),
                (_, Product::Assessment(assessment)) => self.assessment = Some(*assessment),
                _ => {}
            }
        }
        for (panel, fits) in fits {
            self.juries.extend(
                self.shop
                    .bench(panel)
                    .and_then(|bench| Jury::new(bench, fits))
                    .map(|jury| (panel, jury.into())),
            );
        }
        self.lend_curve();
    }

    /// A policy that learned from everything has no validation gain, and gets the mean of its two halves'.
    fn lend_curve(&mut self) -> Option<()> {
        let chosen = self.chosen()?;
        let [first, second] = [0, 1].map(|half| self.learned.get(&(Lot::Half(half), chosen)));
        let mean = |(a, b): (&Metrics, &Metrics)| {
            let (a, b) = a.validation_gain.zip(b.validation_gain)?;
            Some(Interval {
                value: a.value.midpoint(b.value),
                low: a.low.midpoint(b.low),
                high: a.high.midpoint(b.high),
            })
        };
        let gains: Vec<_> = first?.metrics.iter().zip(&second?.metrics).map(mean).collect();
        let lines = self.learned.get_mut(&(Lot::Main, chosen))?.metrics.iter_mut();
        lines.zip(gains).for_each(|(line, gain)| line.validation_gain = gain);
        Some(())
    }
}
