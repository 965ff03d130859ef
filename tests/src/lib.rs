//! What the tests and the benchmarks share: small worlds with known answers, and logs of them.

pub mod calibration;

pub mod scenario;
pub mod search;

pub mod worlds;

use std::sync::Arc;

use offbeat_core::pipeline::{Pipeline, evaluate_decisions};
use offbeat_core::run::{Job, JobText, Training};
use offbeat_data::{Dataset, Split};
use offbeat_evaluate::{Assessment, Evaluation};
use offbeat_policy::TrainedPolicy;
use offbeat_policy::rounds::Rounds;
pub use offbeat_reading_tests::{damage, load, load_files, tables};
use pollster::block_on;

/// A job from `KEY=VALUE` settings. It trains MARWIL, which is quick, unless they say otherwise.
pub fn job(settings: &[&str]) -> Job {
    offbeat_policy::wording::install(offbeat::flags::flag);
    let mut text = JobText::default();
    ["algo=marwil"].iter().chain(settings).for_each(|setting| text.assign(setting).unwrap());
    text.job().unwrap()
}

pub fn start(job: &Job, dataset: &Dataset) -> Training {
    let split = Split::of(dataset, if job.evaluation.enabled { 0.3 } else { 0.0 }, job.seed);
    block_on(Training::new(job, dataset, &split, &job.open_device(None, 1).unwrap().device)).unwrap()
}

pub fn train(job: &Job, log: &str) -> TrainedPolicy {
    let mut training = start(job, &load(log, &job.data).unwrap());
    block_on(training.step(u64::MAX)).unwrap();
    training.policy()
}

pub fn assess(job: &Job, policy: &TrainedPolicy, log: &str) -> Assessment {
    let (log, policy) = (load(log, &job.data).unwrap(), Arc::new(policy.clone()));
    if log.has_single_decisions() {
        let unseen = log.unseen(&policy.origin.seen);
        return block_on(
            Rounds::new(
                |spawner| async move { evaluate_decisions((policy, None), log, unseen, &spawner).await },
            )
            .finish(),
        )
        .unwrap();
    }
    block_on(Evaluation::new(&*policy, &log, &job.evaluation, job.seed, None).unwrap().evaluate(policy))
        .unwrap()
}

/// A whole run on one thread.
pub fn run(job: &Job, log: &str) -> Pipeline {
    let device = job.open_device(None, 1).unwrap().device;
    let mut pipeline = block_on(Pipeline::new(
        job,
        &device,
        None,
        &mut |_, config| load(log, config),
        &offbeat_learn::env::EnvConfig::build,
    ))
    .unwrap();
    while block_on(pipeline.advance()).unwrap() {}
    pipeline
}
