//! Everything that is fitted to some episodes in order to judge policies on them. Fitting is most of
//! the work and needs no policy, so one jury hears many.

use super::horizon::time_limit;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::behaviour::{self, BehaviourPolicy, Coverage};
use super::explain::{self, Explanation};
use super::fit::Fitted;
use super::importance::Step;
use super::model::{self, Member, Targets};
use super::sample::{Gpu, MAX_ROWS, Sample};
use super::{cross_check, features, linear, methods, questions};
use offbeat_data::{Dataset, Episode};
use offbeat_policy::TrainedPolicy;
use offbeat_policy::error::Error;
use offbeat_policy::kernel::fit::Accelerator;
use offbeat_policy::random::Random;
use offbeat_policy::space::ActionSpace;
use offbeat_policy::stats::mean;
use offbeat_policy::task::{Budget, Task};

/// Endings count as the policy's doing alone if the models foretell them this much better than age
/// does. Those inferred from a lone `dones` need more.
const ENDING_SKILL: f64 = 0.01;
const ENDING_SKILL_IF_GUESSED: f64 = 0.2;

/// The episodes of a jury, ready to be fitted to.
pub struct EvalData {
    pub(crate) sample: Sample,
    targets: Targets,
    pub(crate) seed: u64,
    /// What the sample was drawn from, if the log has columns in doubt.
    pub(crate) source: Option<questions::Source>,
}

/// One of a jury's fits.
#[derive(Clone, Serialize, Deserialize)]
pub struct Fit(Fitting);

#[derive(Clone, Serialize, Deserialize)]
enum Fitting {
    Logger(Fitted),
    Member(Box<Member>),
}

impl EvalData {
    /// For policies that act in `space`. `episodes` are several, in random order.
    /// `stated` is the time limit of the policies' own log. With a `gpu`, the models are fitted there.
    pub fn new(
        space: &ActionSpace,
        dataset: &Dataset,
        episodes: &[Episode],
        stated: Option<usize>,
        seed: u64,
        gpu: Option<Arc<dyn Accelerator>>,
    ) -> Arc<Self> {
        let time_limit = time_limit(dataset, stated);
        let mut sample = Sample::new(space, dataset, episodes, time_limit, MAX_ROWS, seed);
        Budget::at_once(async |budget| sample.add_memory(&mut Random::new(seed, "memory"), budget).await);
        let source = (!dataset.features().doubts.is_empty()).then(|| questions::Source {
            space: space.clone(),
            dataset: dataset.clone(),
            episodes: episodes[..sample.units.len()].to_vec(),
            time_limit,
        });
        sample.gpu = gpu.map(|device| Gpu { device, failure: Default::default() });
        Arc::new(Self { targets: Targets::new(&sample), sample, seed, source })
    }

    /// About how much work one fit is.
    pub fn expected(index: usize) -> u64 {
        (if index == 0 { behaviour::UPDATES } else { model::EXPECTED_WORK }) as u64
    }

    /// Fit 0 is that of the logger, and all others are models of the process.
    pub fn fitting<T: 'static>(self: Arc<Self>, index: usize, wrap: fn(Fit) -> T) -> Task<T> {
        Task::new(Self::expected(index), |budget| async move {
            let (sample, random) = (&self.sample, &mut Random::new(self.seed, &format!("model {index}")));
            let fit = Fit(match index {
                0 => Fitting::Logger(behaviour::fit_all(sample, behaviour::UPDATES, random, &budget).await),
                _ => Fitting::Member(Member::fit(sample, &self.targets, random, &budget).await.into()),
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
pub struct Estimates {
    pub(crate) data: Arc<EvalData>,
    pub(crate) members: Vec<model::Outcome>,
    pub(crate) coverage: Coverage,
    pub(crate) explanation: Option<Explanation>,
    /// Absent too if the fit diverged.
    pub(crate) linear: Option<linear::Outcome>,
    pub(crate) steps: Vec<Step>,
    /// Present if it was heard for a verdict.
    pub(crate) policy: Option<TrainedPolicy>,
}

pub struct Evaluator {
    data: Arc<EvalData>,
    behaviour_policy: BehaviourPolicy,
    members: Vec<Member>,
}

impl Evaluator {
    /// `None` unless the logger is among the fits.
    pub fn new(data: Arc<EvalData>, fits: impl IntoIterator<Item = Fit>) -> Option<Self> {
        let (mut behaviour_policy, mut members) = (None, Vec::new());
        for Fit(fit) in fits {
            match fit {
                Fitting::Logger(logger) => {
                    behaviour_policy = Some(BehaviourPolicy::new(&data.sample, &logger))
                }
                Fitting::Member(member) => members.push(*member),
            }
        }
        Some(Self { data, behaviour_policy: behaviour_policy?, members })
    }

    /// About how much work [`Evaluator::estimate`] is.
    pub fn expected(&self, purpose: Purpose) -> u64 {
        let sample = &self.data.sample;
        let playing = sample.longest_horizon() + sample.rows().max(model::ROLLOUT_STEPS) / 256;
        let rest = if purpose == Purpose::Judge { features::UPDATES + sample.rows() / 16 } else { 0 };
        (self.members.len() * playing + rest) as u64
    }

    pub async fn estimate(&self, policy: &TrainedPolicy, purpose: Purpose, budget: &Budget) -> Estimates {
        let EvalData { sample, targets, seed, .. } = &*self.data;
        let ending_skill: Vec<_> = self.members.iter().filter_map(|member| member.ending_skill).collect();
        let by_age = !ending_skill.is_empty()
            && mean(&ending_skill)
                < if sample.endings_guessed { ENDING_SKILL_IF_GUESSED } else { ENDING_SKILL };
        let mut estimates = Estimates {
            data: Arc::clone(&self.data),
            members: Vec::new(),
            coverage: self.behaviour_policy.coverage(sample, policy),
            explanation: None,
            linear: None,
            steps: Vec::new(),
            policy: (purpose == Purpose::Judge).then(|| policy.clone()),
        };
        for member in &self.members {
            estimates.members.push(member.play((sample, targets), policy, by_age, budget).await);
        }
        let random = &mut Random::new(*seed, "evaluation");
        if purpose >= Purpose::Describe {
            let logger = (&self.behaviour_policy, &estimates.coverage);
            estimates.explanation = Some(explain::run(sample, policy, logger, random, budget).await);
        }
        if purpose == Purpose::Judge {
            let linear = linear::run(sample, policy, random, budget).await;
            estimates.linear = linear.filter(|outcome| methods::has_settled(sample, outcome));
            estimates.steps =
                cross_check::steps(sample, policy, &self.behaviour_policy, estimates.linear.as_ref());
        }
        estimates
    }
}
