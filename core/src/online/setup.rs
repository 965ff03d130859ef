//! What an online run starts from.

use offbeat_data::{DataConfig, Dataset};
use offbeat_learn::algo::OnlineConfig;
use offbeat_learn::algo::online::OnlineAlgorithm;
use offbeat_learn::env::{EnvConfig, Environment};
use offbeat_policy::TrainedPolicy;
use offbeat_policy::error::Result;

use super::{EvalWorker, Hook};
use crate::run::Job;

type Reader<'a> = &'a mut dyn FnMut(&DataConfig) -> Result<Dataset>;
type Maker<'a> = &'a dyn Fn() -> Box<dyn OnlineAlgorithm>;

/// What a job names, opened by the caller.
pub struct Setup<'a> {
    pub env: Box<dyn Environment>,
    /// Absent if evaluation is turned off.
    pub eval_worker: Option<Box<dyn EvalWorker>>,
    pub hooks: Vec<Box<dyn Hook>>,
    /// The policies of `start_from`.
    pub starts: Vec<TrainedPolicy>,
    /// Reads `data.train`.
    pub read: Option<Reader<'a>>,
    /// A Rust program's own algorithm.
    pub algorithm: Option<Maker<'a>>,
}

impl Setup<'_> {
    pub fn new(env: Box<dyn Environment>, eval_worker: Option<Box<dyn EvalWorker>>) -> Self {
        Self { env, eval_worker, hooks: Vec::new(), starts: Vec::new(), read: None, algorithm: None }
    }
}

/// An online job with every default filled in, but for the number of workers.
pub fn with_defaults(job: &Job) -> Result<(Job, EnvConfig)> {
    job.validate()?;
    let (mut job, config) = (job.clone(), OnlineConfig::new(job.algo, job.params.clone())?);
    let (env, is_on_policy) = (job.env.get_or_insert_default(), job.algo.is_on_policy());
    env.count.get_or_insert(env.workers.unwrap_or(1).max(if is_on_policy { 4 } else { 1 }));
    let env = env.clone();
    job.params = config.to_table()?;
    job.report_every.get_or_insert(if is_on_policy { config.first_update().0 } else { 1000 });
    if job.evaluation.enabled {
        job.evaluation.episodes.get_or_insert(10);
        job.evaluation.parallel.get_or_insert(env.is_python());
        job.evaluation.keep_best.get_or_insert(true);
    }
    Ok((job, env))
}
