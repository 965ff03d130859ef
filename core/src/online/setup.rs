//! What an online run starts from.

use super::{Examiner, Hook};
use crate::algo::AlgoName;
use crate::algo::online::{Method, OnlineConfig};
use crate::data::{DataConfig, Dataset};
use crate::env::{EnvConfig, Environment};
use crate::error::Result;
use crate::policy::Policy;
use crate::run::Job;

type Reader<'a> = &'a mut dyn FnMut(&DataConfig) -> Result<Dataset>;
type Maker<'a> = &'a dyn Fn() -> Box<dyn Method>;

/// What a job names, opened by the caller.
pub struct Setup<'a> {
    pub env: Box<dyn Environment>,
    /// Absent if evaluation is turned off.
    pub examiner: Option<Box<dyn Examiner>>,
    pub hooks: Vec<Box<dyn Hook>>,
    /// The policies of `start_from`.
    pub starts: Vec<Policy>,
    /// Reads `data.train`.
    pub read: Option<Reader<'a>>,
    /// A Rust program's own algorithm.
    pub method: Option<Maker<'a>>,
}

impl Setup<'_> {
    pub fn new(env: Box<dyn Environment>, examiner: Option<Box<dyn Examiner>>) -> Self {
        Self { env, examiner, hooks: Vec::new(), starts: Vec::new(), read: None, method: None }
    }
}

/// An online job with every default filled in, but for the number of workers.
pub fn with_defaults(job: &Job) -> Result<(Job, EnvConfig)> {
    job.validate()?;
    let (mut job, config) = (job.clone(), OnlineConfig::new(job.algo, job.params.clone())?);
    let (env, is_ppo) = (job.env.get_or_insert_default(), job.algo == AlgoName::Ppo);
    env.count.get_or_insert(env.workers.unwrap_or(1).max(if is_ppo { 4 } else { 1 }));
    let env = env.clone();
    job.params = config.to_table()?;
    job.report_every.get_or_insert(if is_ppo { config.first_update().0 } else { 1000 });
    if job.evaluation.enabled {
        job.evaluation.episodes.get_or_insert(10);
        job.evaluation.parallel.get_or_insert(env.is_python());
        job.evaluation.keep_best.get_or_insert(true);
    }
    Ok((job, env))
}
