//! The data check, the run and a share of another worker's run, all on the core's pipeline.

use offbeat_core::data::{Dataset, Finding, Loader, MemorySink};
use offbeat_core::env::EnvConfig;
use offbeat_core::nn::Device;
use offbeat_core::pipeline::{JOB_FILE, Pipeline, Product, Progress, Role, Stage, Work, Workshop};
use offbeat_core::report::data_check;
use offbeat_core::run::{Job, JobText, Metrics};
use offbeat_core::{Error, Policy, Result};

use super::helpers::Helpers;
use super::logs::Logs;
use super::{Beat, listen, seconds, send, study};
use crate::protocol::{Check, LogFile, Order, Reply, RunFiles, blob_of};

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
    Ok(Check { html, train, eval: logs.get(Role::Eval).map(Dataset::shape), warnings, refusal })
}

pub fn advise(order: &Order, policy: &[u8], logs: &mut Logs) -> Result<Reply> {
    let mut loader = Loader::for_advice(&job(order)?.data, MemorySink::default())?;
    logs.feed(&mut loader, &order.train, 0.0, order.memory)?;
    let advice = loader.advise(&Policy::from_bytes(policy)?, None, None)?;
    let said = [advice.describe()].into_iter().chain(advice.findings.iter().map(Finding::sentence)).collect();
    Ok(Reply::Advised(LogFile { name: "advice.csv".into(), blob: blob_of(advice.text.as_bytes()) }, said))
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

/// Gives the seconds of learning. Other workers help if they can set the same run up from an `order`.
pub async fn finish(pipeline: &mut Pipeline, order: Option<&Order>, name: &'static str) -> Result<f64> {
    let (mut beat, mut reported, mut spent, mut has_learned) = (Beat::default(), 0, 0.0, false);
    while pipeline.advance().await? {
        if !std::mem::replace(&mut has_learned, pipeline.has_learned()) && has_learned {
            send(&Reply::Learned(files(pipeline, spent, name)?));
        }
        let (helpers, monitor) =
            (order.map(|order| Helpers::start(order, pipeline, name == "cpu")), pipeline.monitor());
        loop {
            if beat.is_due() {
                let metrics = monitor.look(|learned| learned.metrics[reported..].to_vec());
                reported += metrics.len();
                send(&Reply::Progress(pipeline.progress(), metrics));
                listen().await;
                helpers.iter().for_each(|helpers| helpers.gather(pipeline.tasks()));
            }
            let started = (pipeline.progress().stage == Stage::Learning).then(seconds);
            if !pipeline.step(1).await {
                break;
            }
            spent += started.map_or(0.0, |started| seconds() - started);
        }
    }
    Ok(spent)
}

fn files(pipeline: &Pipeline, spent: f64, device: &'static str) -> Result<RunFiles> {
    let (learned, outcome) = (pipeline.learned(), serde_json::to_string(&pipeline.outcome(spent, device)));
    let job = pipeline.job().to_toml()?;
    Ok(RunFiles {
        policy: learned.policy.to_bytes()?,
        metrics: Metrics::to_lines(&learned.metrics),
        report: pipeline.report(&job),
        outcome: outcome.map_err(|cause| Error::Failed(format!("the result cannot be written: {cause}")))?,
        job,
    })
}

/// `shop` is kept for the order's next piece. Gives nothing for work that cannot be done here.
pub async fn help(
    order: &Order,
    work: Work,
    device: &Device,
    logs: &mut Logs,
    shop: &mut Option<Workshop>,
) -> Result<Option<Product>> {
    let read = &mut |role, config: &_| logs.read(order, role, config);
    let shop = match shop {
        Some(shop) => shop,
        None => shop.insert(Workshop::new(&job(order)?, device, read).await?),
    };
    let (Some(mut task), mut beat) = (shop.task(work), Beat::default()) else { return Ok(None) };
    while !task.step(1).await {
        if beat.is_due() {
            send(&Reply::Progress(Progress::judging(task.gauge.share()), Vec::new()));
            listen().await;
        }
    }
    task.finish().await.map(Some)
}
