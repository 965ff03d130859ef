//! A job with its logs, and the tasks that need nothing else. Any worker can set one up and get the
//! same results from it.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use super::shelf::Shelf;
use super::work::{Lot, Panel, Product, Pupil, Work};
use super::{Reader, Role};
use crate::algo::AlgoName;
use crate::data::{Dataset, Episode, Split, shuffled};
use crate::error::Result;
use crate::nn::Device;
use crate::ope::{
    Bench, Case, Jury, Pace, Purpose, Task, TrialPlan, check_spaces, is_determined, quick_gain, seen_episodes,
};
use crate::run::{Candidate, Design, Job, Learned, Training};
use crate::space::list_names;
use crate::text::count;

/// A training that others may look at while it runs.
pub type Live = Arc<Mutex<Learned>>;

pub struct Workshop {
    /// With what was left open filled in.
    pub(super) job: Job,
    pub(super) dataset: Dataset,
    pub(super) eval: Option<Dataset>,
    pub(super) design: Design,
    pub(super) candidates: Vec<Candidate>,
    pub(super) warnings: Vec<String>,
    /// The verdict's question, if one is asked.
    pub(super) case: Option<Case>,
    /// The training that is shown while it runs, until its task takes it.
    pub(super) lead: (Pupil, Option<Box<Training>>),
    pub(super) live: Live,
    pub(super) shelf: Arc<Shelf>,
    /// The episodes of each jury that can sit, in random order.
    panels: BTreeMap<Panel, Vec<Episode>>,
    benches: BTreeMap<Panel, Arc<Bench>>,
    device: Device,
}

/// A training on one episode, which costs next to nothing.
async fn tryout(job: &Job, dataset: &Dataset, device: &Device) -> Result<Training> {
    Training::new(job, dataset, &Split::new(&dataset.episodes[..1], 0.0, 0), device).await
}

/// The candidates that are worth training, and the design for them.
async fn plan(
    job: &Job,
    dataset: &Dataset,
    device: &Device,
    warnings: &mut Vec<String>,
) -> Result<(Vec<Candidate>, Design)> {
    let mut candidates = Candidate::all(job, dataset.actions.head())?;
    for candidate in candidates.iter().skip(1) {
        // A setting that does not suit the log is refused now, and not when its turn comes.
        tryout(&candidate.job(job), dataset, device).await?;
    }
    let chooses = candidates.len() > 1;
    if (chooses || job.evaluation.enabled) && is_determined(dataset, job.seed).await {
        candidates.retain(|candidate| !chooses || candidate.algo == AlgoName::Bc);
        warnings.push(format!(
            "the observations determine the logged actions, so this log cannot show what other actions would do{}. {}",
            if chooses { ", and `auto` only copies it" } else { "" },
            TrialPlan::new(dataset, &dataset.actions).describe()
        ));
    }
    let mut design = Design::new(job, dataset, candidates.len() > 1)?;
    let validation =
        design.halves.as_ref().map_or_else(|| design.split.validation.clone(), |halves| halves.concat());
    if candidates.len() > 1 && !Case::new(&dataset.actions, dataset, &validation, None).is_open {
        candidates.truncate(1);
        design = Design::new(job, dataset, false)?;
        warnings.push("`auto` cannot compare policies on this log, which needs 8 episodes to spare whose outcomes differ. It trains iql alone.".into());
    }
    let unused: Vec<_> =
        job.params.keys().filter(|key| !candidates.iter().any(|one| one.algo.takes(key))).collect();
    if !unused.is_empty() {
        warnings.push(format!(
            "that leaves these `params` without effect: {}. Choose an algorithm with --algo.",
            list_names(&unused)
        ));
    }
    if job.evaluation.test_share.is_some() && !job.judges_own_log() {
        warnings.push(
            "`evaluation.test_share` has no effect, since no verdict is given on this log. Leave it out."
                .into(),
        );
    }
    Ok((candidates, design))
}

impl Workshop {
    /// Gets the job's logs from `read`, and refuses whatever would stop the run later.
    pub async fn new(job: &Job, device: &Device, read: Reader<'_>) -> Result<Self> {
        Self::around(job, None, device, read).await
    }

    /// With a `given` policy, the episodes that it has not seen are those to judge on.
    pub(super) async fn around(
        job: &Job,
        given: Option<&Learned>,
        device: &Device,
        read: Reader<'_>,
    ) -> Result<Self> {
        job.validate()?;
        let (dataset, mut job, mut warnings) = (read(Role::Train, &job.data)?, job.clone(), Vec::new());
        dataset.require_clean()?;
        let (candidates, mut design) = plan(&job, &dataset, device, &mut warnings).await?;
        if let Some(given) = given {
            design.halves = None;
            design.split.test = shuffled(&dataset.unseen(&given.policy.origin.seen), job.seed);
        }
        let (space, mut panels) = (&dataset.actions, BTreeMap::new());
        let judged =
            design.halves.as_ref().map_or_else(|| design.split.test.clone(), |halves| halves.concat());
        let mut case = Case::new(space, &dataset, &judged, None);
        if case.is_open {
            match &design.halves {
                Some(halves) => panels.extend([0, 1].map(|half| (Panel::Half(half), halves[half].clone()))),
                None => panels.extend([(Panel::Test, judged)]),
            }
        } else {
            design.halves = None;
        }
        if design.halves.is_none() && Case::new(space, &dataset, &design.split.validation, None).is_open {
            panels.insert(Panel::Validation, design.split.validation.clone());
        }

        let pupil =
            (if design.halves.is_some() && candidates.len() > 1 { Lot::Half(0) } else { Lot::Main }, 0);
        let lead =
            Training::new(&candidates[0].job(&job), &dataset, &split(&design, pupil.0, job.seed), device)
                .await?;
        let (learned, mut eval) = (lead.learned(), None);
        if !job.data.eval.is_empty() {
            let (mut config, mut policy) = (job.data.clone(), learned.policy.clone());
            (config.obs, config.allowed, config.block) = (Vec::new(), Vec::new(), None);
            let log: &Dataset = eval.insert(read(Role::Eval, &config.for_policy(&policy)?)?);
            log.require_clean()?;
            check_spaces(&policy, log)?;
            policy.origin.seen = dataset.episodes.iter().map(|episode| episode.identity).collect();
            policy.origin.seen.sort_unstable();
            if let seen @ 1.. = seen_episodes(&policy, log) {
                warnings.push(format!(
                    "the evaluation log shares {} with the training log. Those are not judged on.",
                    count(seen, "episode")
                ));
            }
            let judged = shuffled(&log.unseen(&policy.origin.seen), job.seed);
            case = Case::new(space, log, &judged, job.data.time_limit).unless_seen(&policy, log, &judged);
            panels.extend(case.is_open.then_some((Panel::Test, judged)));
        }

        if job.algo != AlgoName::Auto {
            job.params.clone_from(&lead.job().params);
            if design.halves.is_some() {
                // A default that follows the episodes stays open, since each half has its own.
                let other = tryout(&candidates[0].job(&job), &dataset, device).await?;
                job.params.retain(|key, value| other.job().params.get(key) == Some(value));
            }
        }
        if design.halves.is_some() {
            job.evaluation.cross_fit = Some(true);
        } else if !design.split.test.is_empty() {
            job.evaluation.test_share = Some(job.test_share());
        }
        Ok(Self {
            case: job.evaluation.enabled.then_some(case),
            job,
            dataset,
            eval,
            design,
            candidates,
            warnings,
            lead: (pupil, Some(Box::new(lead))),
            live: Arc::new(Mutex::new(learned)),
            shelf: Arc::default(),
            panels,
            benches: BTreeMap::new(),
            device: device.clone(),
        })
    }

    pub(super) fn has(&self, panel: Panel) -> bool {
        self.panels.contains_key(&panel)
    }

    /// `None` unless it [has](Workshop::has) the panel.
    pub(super) fn bench(&mut self, panel: Panel) -> Option<Arc<Bench>> {
        let (episodes, own) = (self.panels.get(&panel)?, &self.dataset);
        let log = self.eval.as_ref().filter(|_| panel == Panel::Test).unwrap_or(own);
        // The halves of a cross-fit must not share their luck.
        let seed = self.job.seed.wrapping_add(u64::from(panel == Panel::Half(1)) << 32);
        let limit = crate::ope::time_limit(log, self.job.data.time_limit);
        let new =
            || Bench::new(&own.actions, log, episodes, limit, seed).on(self.job.evaluation.gpu(&self.device));
        Some(Arc::clone(self.benches.entry(panel).or_insert_with(new)))
    }

    /// The task of a training without a validation curve, or of a fit.
    pub fn task(&mut self, work: Work) -> Option<Task<Product>> {
        match work {
            Work::Learn(pupil) => Some(self.learning(pupil, None)),
            Work::Fit(panel, index) => Some(self.bench(panel)?.fitting(index, Product::Fit)),
            Work::Hear(..) | Work::Decide => None,
        }
    }

    /// With a `jury`, it also hears the policy at intervals.
    pub(super) fn learning(&mut self, pupil: Pupil, jury: Option<Arc<Jury>>) -> Task<Product> {
        let (job, split) =
            (self.candidates[pupil.1].job(&self.job), split(&self.design, pupil.0, self.job.seed));
        let (dataset, device) = (self.dataset.clone(), self.device.clone());
        let begun = self.lead.1.take_if(|_| pupil == self.lead.0);
        let (live, shelf) = (begun.is_some().then(|| Arc::clone(&self.live)), Arc::clone(&self.shelf));
        Task::new(job.steps, |pace| async move {
            let mut training = match begun {
                Some(training) => *training,
                None => Training::new(&job, &dataset, &split, &device).await?,
            };
            shelf.restore(pupil, &mut training)?;
            let show = |training: &Training| {
                live.iter().flat_map(|live| live.lock()).for_each(|mut live| training.refresh(&mut live));
            };
            show(&training);
            pace.spend(training.summary().steps as usize).await;
            while !training.is_done() {
                shelf.offer(pupil, &mut training)?;
                let lines = training.metrics().len();
                training.step(1).await?;
                let reported = training.metrics().len() > lines;
                if let Some(jury) = jury
                    .as_ref()
                    .filter(|_| reported && training.summary().steps.is_multiple_of(job.evaluation.every))
                {
                    let policy = training.policy();
                    let hearing = jury.hear(&policy, Purpose::Compare, &Pace::unlimited()).await;
                    training.note_gain(quick_gain(&[&hearing]).ok());
                }
                if reported || training.is_done() {
                    show(&training);
                }
                pace.spend(1).await;
            }
            Ok(Product::Learned(Box::new(training.learned())))
        })
    }
}

fn split(design: &Design, lot: Lot, seed: u64) -> Split {
    match (lot, &design.halves) {
        (Lot::Half(half), Some(halves)) => Split::new(&halves[half], 0.0, seed),
        _ => design.split.clone(),
    }
}
