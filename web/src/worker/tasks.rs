//! The data check, the run and a share of another worker's run, all on the core's pipeline.

use offbeat_core::Result;
use offbeat_core::pipeline::{JOB_FILE, Pipeline, Progress, Role, RunContext, TaskId, TaskOutput};
use offbeat_core::report::data_check;
use offbeat_core::run::{Job, JobText};
use offbeat_data::{Dataset, Finding, Loader, MemorySink};
use offbeat_learn::env::EnvConfig;
use offbeat_learn::nn::Device;
use offbeat_policy::TrainedPolicy;
use offbeat_policy::wording::{NORMALIZED_ACTIONS, SHEET};

use super::finish::{files, finish};
use super::logs::Logs;
use super::{Throttle, listen, send, study};
use crate::protocol::{Advice, Check, LogFile, Order, Reply, RunFiles, blob_of};

fn job(order: &Order) -> Result<Job> {
    JobText::from_file(JOB_FILE, order.job.as_bytes())?.job()
}

async fn prepare(job: &Job, order: &Order, device: &Device, logs: &mut Logs) -> Result<Pipeline> {
    Pipeline::new(
        job,
        device,
        order.demo,
        &mut |role, config| logs.read(order, role, config),
        &EnvConfig::build,
    )
    .await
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
    let mut findings =
        [Role::Train, Role::Eval].into_iter().filter_map(|role| logs.get(role)).flat_map(Dataset::findings);
    let doubts_units = findings.any(|finding| finding.setting == Some(NORMALIZED_ACTIONS));
    Ok(Check { html, train, eval: logs.get(Role::Eval).map(Dataset::shape), doubts_units, warnings, refusal })
}

pub fn advise(order: &Order, policy: &[u8], logs: &mut Logs) -> Result<Reply> {
    let mut loader = Loader::for_advice(&job(order)?.data, MemorySink::default())?;
    logs.feed(&mut loader, &order.train, 0.0, order.memory)?;
    let advice = loader.advise(&TrainedPolicy::from_bytes(policy)?, None, None)?;
    let remarks =
        [advice.describe()].into_iter().chain(advice.findings.iter().map(Finding::sentence)).collect();
    Ok(Reply::Advised(Advice {
        file: LogFile { name: "advice.csv".into(), blob: blob_of(advice.text.as_bytes()) },
        remarks,
        has_other_sheets: advice.findings.iter().any(|finding| finding.setting == Some(SHEET)),
    }))
}

pub async fn train(
    order: &Order,
    opened @ (device, name): &(Device, &'static str),
    logs: &mut Logs,
) -> Result<RunFiles> {
    let job = JobText::from_file(JOB_FILE, order.job.as_bytes())?.unchecked_job()?;
    if job.is_study() {
        return study::tune(&job, order, opened, logs).await;
    }
    let mut pipeline = prepare(&job, order, device, logs).await?;
    let spent = finish(&mut pipeline, Some(order), name).await?;
    files(&pipeline, spent, name)
}

/// `context` is kept for the order's next piece. Gives nothing for work that cannot be done here.
pub async fn help(
    order: &Order,
    work: TaskId,
    device: &Device,
    logs: &mut Logs,
    context: &mut Option<RunContext>,
) -> Result<Option<TaskOutput>> {
    let read = &mut |role, config: &_| logs.read(order, role, config);
    let context = match context {
        Some(context) => context,
        None => context.insert(RunContext::new(&job(order)?, device, read).await?),
    };
    let (Some(mut task), mut throttle) = (context.task(work), Throttle::default()) else { return Ok(None) };
    while !task.step(1).await {
        if throttle.is_due() {
            send(&Reply::Progress(Progress::judging(task.progress.share()), Vec::new()));
            listen().await;
        }
    }
    task.finish().await.map(Some)
}
