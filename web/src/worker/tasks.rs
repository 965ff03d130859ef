//! The data check, the run and a share of its judging, all on the core's pipeline.

use offbeat_core::data::Dataset;
use offbeat_core::nn::Device;
use offbeat_core::ope::ModelOutcome;
use offbeat_core::pipeline::{JOB_FILE, Pipeline, Progress, Role, Stage};
use offbeat_core::report::data_check;
use offbeat_core::run::{Job, JobText, Metrics};
use offbeat_core::{Error, Policy, Result};

use super::helpers::Helpers;
use super::logs::Logs;
use super::{Beat, listen, seconds, send};
use crate::protocol::{Check, Order, Reply, RunFiles};

fn job(order: &Order) -> Result<Job> {
    JobText::from_file(JOB_FILE, order.job.as_bytes())?.job()
}

async fn prepare(job: &Job, order: &Order, device: &Device, logs: &mut Logs) -> Result<Pipeline> {
    Pipeline::new(job, device, order.demo, &mut |role, config| logs.read(order, role, config)).await
}

/// Fails only if the log to learn from cannot be read. Bad cells are part of the check.
pub async fn check(order: &Order, device: &Device, logs: &mut Logs) -> Result<Check> {
    let job = job(order)?;
    let train = logs.read(order, Role::Train, &job.data)?.shape();
    let (warnings, refusal) = match prepare(&job, order, device, logs).await {
        Ok(pipeline) => (pipeline.warnings().to_vec(), None),
        Err(error) if logs.is_too_large() => return Err(error),
        Err(error) => (Vec::new(), Some(error.to_string())),
    };
    let section = |role: Role| Some(data_check::section(role.heading(), &logs.get(role)?.summary()));
    let html = [Role::Train, Role::Eval].into_iter().filter_map(section).collect();
    Ok(Check { html, train, eval: logs.get(Role::Eval).map(Dataset::shape), warnings, refusal })
}

pub async fn train(
    order: &Order,
    (device, name): &(Device, &'static str),
    logs: &mut Logs,
) -> Result<RunFiles> {
    let mut pipeline = prepare(&job(order)?, order, device, logs).await?;
    let (mut beat, mut reported, mut spent) = (Beat::default(), 0, 0.0);
    let mut helpers = None;
    while let Some(progress) = pipeline.progress() {
        match (progress.stage, &helpers) {
            (Stage::Judging, None) => helpers = Some(Helpers::start(order, &mut pipeline)?),
            (Stage::Judging, Some(_)) => {}
            _ => helpers = None,
        }
        if beat.is_due() {
            let progress = helpers.as_ref().map_or(progress, |helpers| helpers.gather(pipeline.tasks()));
            let metrics = pipeline.training().metrics();
            send(&Reply::Progress(progress, metrics[reported..].to_vec()));
            reported = metrics.len();
            listen().await;
        }
        let started = (!pipeline.training().is_done()).then(seconds);
        pipeline.step(1).await?;
        spent += started.map_or(0.0, |started| seconds() - started);
        if started.is_some() && pipeline.training().is_done() {
            send(&Reply::Learned(files(&pipeline, spent, name)?));
        }
    }
    files(&pipeline, spent, name)
}

fn files(pipeline: &Pipeline, spent: f64, device: &'static str) -> Result<RunFiles> {
    let (training, outcome) = (pipeline.training(), serde_json::to_string(&pipeline.outcome(spent, device)));
    let job = training.job().to_toml()?;
    Ok(RunFiles {
        policy: pipeline.policy().to_bytes()?,
        metrics: Metrics::to_lines(training.metrics()),
        report: pipeline.report(&job),
        outcome: outcome.map_err(|cause| Error::Failed(format!("the result cannot be written: {cause}")))?,
        job,
    })
}

/// Gives nothing for a task whose result cannot be passed on.
pub async fn judge(
    order: &Order,
    policy: &[u8],
    task: usize,
    logs: &mut Logs,
) -> Result<Option<ModelOutcome>> {
    let read = &mut |role, config: &_| logs.read(order, role, config);
    let mut evaluation = Pipeline::evaluation(&job(order)?, &Policy::from_bytes(policy)?, read)?;
    let (Some(task), mut beat) = (evaluation.tasks().get_mut(task), Beat::default()) else { return Ok(None) };
    while !task.step(1).await {
        if beat.is_due() {
            send(&Reply::Progress(Progress::judging(task.progress()), Vec::new()));
            listen().await;
        }
    }
    Ok(task.model_outcome())
}
