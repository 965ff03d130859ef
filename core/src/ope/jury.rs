//! Everything that is fitted to some episodes in order to judge policies on them. Fitting is most of
//! the work and needs no policy, so one jury hears many.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::behaviour::{self, Coverage, Habits};
use super::explain::{self, Explanation};
use super::fit::Fitted;
use super::importance::Step;
use super::model::{self, Member, Targets};
use super::sample::{Gpu, MAX_ROWS, Sample};
use super::task::{Pace, Task};
use super::{cross_check, features, linear, methods, questions};
use crate::data::{Dataset, Episode};
use crate::error::Error;
use crate::nn::Device;
use crate::policy::Policy;
use crate::random::Random;
use crate::space::ActionSpace;
use crate::stats::mean;

/// Endings count as the policy's doing alone if the models foretell them this much better than age
/// does. Those inferred from a lone `dones` need more.
const FORESIGHT: f64 = 0.01;
const FORESIGHT_IF_GUESSED: f64 = 0.2;

/// The episodes of a jury, ready to be fitted to.
pub struct Bench {
    pub(super) sample: Sample,
    targets: Targets,
    pub(super) seed: u64,
    /// What the sample was drawn from, if the log has columns in doubt.
    pub(super) source: Option<questions::Source>,
}

/// One of a jury's fits.
#[derive(Clone, Serialize, Deserialize)]
pub struct Fit(Fitting);

#[derive(Clone, Serialize, Deserialize)]
enum Fitting {
    Logger(Fitted),
    Member(Box<Member>),
}

impl Bench {
    /// For policies that act in `space`. `episodes` are several, in random order.
    pub(crate) fn new(
        space: &ActionSpace,
        dataset: &Dataset,
        episodes: &[Episode],
        time_limit: usize,
        seed: u64,
    ) -> Self {
        let mut sample = Sample::new(space, dataset, episodes, time_limit, MAX_ROWS, seed);
        Pace::at_once(async |pace| sample.remember(&mut Random::new(seed, "memory"), pace).await);
        let source = (!dataset.features().doubts.is_empty()).then(|| questions::Source {
            space: space.clone(),
            dataset: dataset.clone(),
            episodes: episodes[..sample.units.len()].to_vec(),
            time_limit,
        });
        Self { targets: Targets::new(&sample), sample, seed, source }
    }

    /// Its fits are then made on that device, if there is one.
    pub(crate) fn on(mut self, gpu: Option<Device>) -> Arc<Self> {
        self.sample.gpu = gpu.map(|device| Gpu { device, failure: Default::default() });
        Arc::new(self)
    }

    /// About how much work one fit is.
    pub(crate) fn expected(index: usize) -> u64 {
        (if index == 0 { behaviour::UPDATES } else { model::EXPECTED_WORK }) as u64
    }

    /// Fit 0 is that of the logger, and all others are models of the process.
    pub(crate) fn fitting<T: 'static>(self: Arc<Self>, index: usize, wrap: fn(Fit) -> T) -> Task<T> {
        Task::new(Self::expected(index), |pace| async move {
            let (sample, random) = (&self.sample, &mut Random::new(self.seed, &format!("model {index}")));
            let fit = Fit(match index {
                0 => Fitting::Logger(behaviour::fit_all(sample, behaviour::UPDATES, random, &pace).await),
                _ => Fitting::Member(Member::fit(sample, &self.targets, random, &pace).await.into()),
            });
            let failure = sample.gpu.as_ref().and_then(|gpu| gpu.failure.get());
            failure.map_or_else(|| Ok(wrap(fit)), |failure| Err(Error::Failed(failure.clone())))
        })
    }
}

/// What a policy is heard for. Each needs more than the one before.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Purpose {
    /// To compare it with others: the models' figures, and whether the log covers it.
    Compare,
    /// To show what it does, too.
    Describe,
    /// For a verdict: fitted Q and the cross-checks, too.
    Judge,
}

/// What one jury found about one policy.
pub struct Hearing {
    pub(super) bench: Arc<Bench>,
    pub(super) members: Vec<model::Outcome>,
    pub(super) coverage: Coverage,
    pub(super) explanation: Option<Explanation>,
    /// Absent too if the fit diverged.
    pub(super) linear: Option<linear::Outcome>,
    pub(super) steps: Vec<Step>,
    /// Present if it was heard for a verdict.
    pub(super) policy: Option<Policy>,
}

pub struct Jury {
    bench: Arc<Bench>,
    habits: Habits,
    members: Vec<Member>,
}

impl Jury {
    /// `None` unless the logger is among the fits.
    pub(crate) fn new(bench: Arc<Bench>, fits: impl IntoIterator<Item = Fit>) -> Option<Self> {
        let (mut habits, mut members) = (None, Vec::new());
        for Fit(fit) in fits {
            match fit {
                Fitting::Logger(logger) => habits = Some(Habits::new(&bench.sample, &logger)),
                Fitting::Member(member) => members.push(*member),
            }
        }
        Some(Self { bench, habits: habits?, members })
    }

    /// About how much work [`Jury::hear`] is.
    pub(crate) fn expected(&self, purpose: Purpose) -> u64 {
        let sample = &self.bench.sample;
        let playing = sample.longest_horizon() + sample.rows().max(model::ROLLOUT_STEPS) / 256;
        let rest = if purpose == Purpose::Judge { features::UPDATES + sample.rows() / 16 } else { 0 };
        (self.members.len() * playing + rest) as u64
    }

    pub(crate) async fn hear(&self, policy: &Policy, purpose: Purpose, pace: &Pace) -> Hearing {
        let Bench { sample, targets, seed, .. } = &*self.bench;
        let foresight: Vec<_> = self.members.iter().filter_map(|member| member.foresight).collect();
        let by_age = !foresight.is_empty()
            && mean(&foresight) < if sample.endings_guessed { FORESIGHT_IF_GUESSED } else { FORESIGHT };
        let mut hearing = Hearing {
            bench: Arc::clone(&self.bench),
            members: Vec::new(),
            coverage: self.habits.coverage(sample, policy),
            explanation: None,
            linear: None,
            steps: Vec::new(),
            policy: (purpose == Purpose::Judge).then(|| policy.clone()),
        };
        for member in &self.members {
            hearing.members.push(member.play((sample, targets), policy, by_age, pace).await);
        }
        let random = &mut Random::new(*seed, "evaluation");
        if purpose >= Purpose::Describe {
            let logger = (&self.habits, &hearing.coverage);
            hearing.explanation = Some(explain::run(sample, policy, logger, random, pace).await);
        }
        if purpose == Purpose::Judge {
            let linear = linear::run(sample, policy, random, pace).await;
            hearing.linear = linear.filter(|outcome| methods::has_settled(sample, outcome));
            hearing.steps = cross_check::steps(sample, policy, &self.habits, hearing.linear.as_ref());
        }
        hearing
    }
}
