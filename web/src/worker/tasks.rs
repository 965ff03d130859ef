//! What the page can ask for: a data check, a run, advice, a verdict, and a share of another worker's run.

use std::sync::Arc;

use offbeat_core::judging::{self, Design};
use offbeat_core::pipeline::{RunContext, TaskId, TaskOutput};
use offbeat_core::run::{Job, JobText, Progress};
use offbeat_core::session::{self, Check, Host, JOB_FILE, Memory, Outcome, StudyRun};
use offbeat_core::{Error, Result};
use offbeat_data::table::{AdviceOptions, Assignment};
use offbeat_data::{Finding, Given, Loader, MemorySink};
use offbeat_policy::TrainedPolicy;
use offbeat_policy::wording::SHEET;

use super::channel::{Throttle, listen, send};
use super::driver::{Driver, files};
use crate::protocol::{Advice, AdviceExtras, LogFile, Reply, RunFiles, Subject, blob_of, no_winner};
use crate::seconds;

fn job(driver: Driver) -> Result<Job> {
    JobText::from_file(JOB_FILE, driver.inputs.job.as_bytes())?.job()
}

pub async fn check(driver: Driver<'_>) -> Result<Check> {
    let check = session::check(&Job::from_toml(&driver.inputs.job)?, driver.inputs.demo, &driver).await?;
    match &check.refusal {
        Some(refusal) if driver.logs.borrow().is_too_large() => Err(Error::Failed(refusal.message.clone())),
        _ => Ok(check),
    }
}

pub fn advise(
    driver: Driver,
    policy: &[u8],
    AdviceExtras { share, expected }: AdviceExtras,
) -> Result<Advice> {
    let mut loader = Loader::for_advice(&job(driver)?.data, MemorySink::default())?;
    driver.logs.borrow_mut().feed(&mut loader, &driver.inputs.train, 0.0, driver.inputs.memory)?;
    let assignment = share.map(|share| Assignment { share, seed: None });
    let advice = loader.advise(
        &TrainedPolicy::from_bytes(policy)?,
        AdviceOptions { assignment, expected, ..AdviceOptions::default() },
    )?;
    Ok(Advice {
        file: LogFile { name: "advice.csv".into(), blob: blob_of(advice.text.as_bytes()) },
        remarks: [advice.describe()]
            .into_iter()
            .chain(advice.findings.iter().map(Finding::sentence))
            .collect(),
        has_other_sheets: advice.findings.iter().any(|finding| finding.setting == Some(SHEET)),
    })
}

pub async fn evaluate(driver: Driver<'_>, policy: &Subject, against: Option<&Subject>) -> Result<String> {
    let open = |subject: &Subject| -> Result<_> {
        Ok(match subject {
            Subject::Trained(bytes, name) => {
                judging::Subject::Trained(TrainedPolicy::from_bytes(bytes)?.into(), name.clone())
            }
            Subject::Rules(texts) => judging::Subject::Given(Given::Rules(texts.clone())),
            Subject::Columns(names) => judging::Subject::Given(Given::Columns(names.clone())),
        })
    };
    let (policy, against) = (open(policy)?, against.map(open).transpose()?);
    Ok(judging::evaluate(&driver, &job(driver)?, &policy, against.as_ref()).await?.report())
}

pub fn compare(driver: Driver, design: &Design, policy: Option<&[u8]>) -> Result<String> {
    let policy = policy.map(TrainedPolicy::from_bytes).transpose()?.map(Arc::new);
    Ok(judging::compare(&driver, &job(driver)?, design, policy.as_ref())?.report())
}

pub async fn train(driver: Driver<'_>) -> Result<RunFiles> {
    let (job, storage) = (Job::from_toml(&driver.inputs.job)?, &Memory::default());
    if !job.is_study() {
        let mut session = session::open(&job, driver.inputs.demo, &driver).await?;
        let outcome = session::run(&Driver { has_helpers: true, ..driver }, &mut *session, storage).await?;
        return files(storage, &outcome);
    }
    let (mut study, started) = (StudyRun::open(&job, &driver).await?, seconds());
    study.begin(storage, &driver).await?;
    match study.work(storage, &Driver { runs_trials: true, ..driver }).await {
        Err(Error::Cancelled) => {}
        worked => worked?,
    }
    match study.finish(seconds() - started, storage, &driver).await? {
        Outcome::Study(outcome) if outcome.best.is_none() => Err(Error::Failed(no_winner(&outcome.reasons))),
        outcome => files(storage, &outcome),
    }
}

/// `context` is kept for the job's next task. Gives nothing for one that cannot be done here.
pub async fn help(
    driver: Driver<'_>,
    id: TaskId,
    context: &mut Option<RunContext>,
) -> Result<Option<TaskOutput>> {
    let read = &mut |role, config: &_| driver.read_log(role, config);
    let context = match context {
        Some(context) => context,
        None => context.insert(RunContext::new(&job(driver)?, &driver.device.device, read).await?),
    };
    let (Some(mut task), mut throttle) = (context.task(id), Throttle::default()) else { return Ok(None) };
    while !task.step(1).await {
        if throttle.is_due() {
            send(&Reply::Progress(Progress::judging(task.progress.share()), Vec::new()));
            listen().await;
        }
    }
    task.finish().await.map(Some)
}
