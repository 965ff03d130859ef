//! The episodes that policies are judged on, and the tasks that fit models to them.

use std::sync::Arc;

use offbeat_data::{Dataset, Episode};
use offbeat_policy::error::Error;
use offbeat_policy::kernel::fit::Accelerator;
use offbeat_policy::random::Random;
use offbeat_policy::space::ActionSpace;
use offbeat_policy::task::{Budget, Task};
use serde::{Deserialize, Serialize};

use super::behaviour;
use super::config::EvaluationConfig;
use super::fit::Fitted;
use super::horizon::time_limit;
use super::model::{self, Member, Targets};
use super::sample::{Gpu, MAX_ROWS, Sample};

/// The episodes of one fold, ready to be fitted to.
pub struct EvalData {
    pub sample: Sample,
    pub(crate) targets: Targets,
    pub(crate) seed: u64,
    /// What the sample was drawn from, if the log has columns in doubt.
    pub(crate) source: Option<Source>,
}

pub(crate) struct Source {
    pub space: ActionSpace,
    pub dataset: Dataset,
    pub episodes: Vec<Episode>,
    pub time_limit: usize,
}

/// One of a fold's nuisance models.
#[derive(Clone, Serialize, Deserialize)]
pub struct Fit(pub(crate) Fitting);

#[derive(Clone, Serialize, Deserialize)]
pub(crate) enum Fitting {
    Logger(Fitted),
    Member(Box<Member>),
}

impl EvalData {
    /// For policies that act in `space`. `episodes` are several, in random order.
    /// The `auxiliary` ones, of a log with the same columns, only help to fit the models.
    /// `stated` is the time limit of the policies' own log. With a `gpu`, the models are fitted there.
    pub fn new(
        space: &ActionSpace,
        (dataset, episodes): (&Dataset, &[Episode]),
        auxiliary: Option<(&Dataset, &[Episode])>,
        stated: Option<usize>,
        seed: u64,
        gpu: Option<Arc<dyn Accelerator>>,
    ) -> Arc<Self> {
        let time_limit = time_limit(dataset, stated);
        let mut sample = Sample::new(space, dataset, episodes, time_limit, MAX_ROWS, seed);
        if let Some((log, episodes)) = auxiliary {
            sample.extend(log, episodes, (self::time_limit(log, stated), MAX_ROWS), seed);
        }
        sample.take_ranges(dataset);
        Budget::at_once(async |budget| sample.add_memory(&mut Random::new(seed, "memory"), budget).await);
        let source = (!dataset.features().uncertain_columns.is_empty()).then(|| Source {
            space: space.clone(),
            dataset: dataset.clone(),
            episodes: episodes[..sample.judged].to_vec(),
            time_limit,
        });
        sample.gpu = gpu.map(|device| Gpu { device, failure: Default::default() });
        Arc::new(Self { targets: Targets::new(&sample), sample, seed, source })
    }

    /// About how much work one fit is.
    fn expected(index: usize) -> u64 {
        (if index == 0 { behaviour::UPDATES } else { model::EXPECTED_WORK }) as u64
    }

    /// Those of all its fits.
    pub fn tasks(self: &Arc<Self>, config: &EvaluationConfig) -> Vec<Task<Fit>> {
        (0..=config.models).map(|index| Arc::clone(self).fitting(index, |fit| fit)).collect()
    }

    /// Fit 0 is that of the logger, and all others are models of the process.
    pub fn fitting<T: 'static>(self: Arc<Self>, index: usize, wrap: fn(Fit) -> T) -> Task<T> {
        Task::new(Self::expected(index), |budget| async move {
            let (sample, random) = (&self.sample, &mut Random::new(self.seed, &format!("model {index}")));
            let fit = Fit(match index {
                0 => Fitting::Logger(behaviour::fit_all(sample, behaviour::UPDATES, random, &budget).await),
                _ => Fitting::Member(Member::fit(sample, &self.targets, random, &budget).await?.into()),
            });
            let failure = sample.gpu.as_ref().and_then(|gpu| gpu.failure.get());
            failure.map_or_else(|| Ok(wrap(fit)), |failure| Err(Error::Failed(failure.clone())))
        })
    }
}
