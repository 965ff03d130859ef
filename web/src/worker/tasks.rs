//! What the page can ask for: a data check, a run, advice, a verdict, and a share of another worker's run.

use std::sync::Arc;

use offbeat_core::judging::{self, Design};
use offbeat_core::pipeline::{Role, RunContext, TaskId, TaskOutput};
use offbeat_core::report::data_check;
use offbeat_core::run::{Job, JobText, Progress};
use offbeat_core::session::{self, Host, JOB_FILE, Memory, OfflineSession, Outcome, Session, StudyRun};
use offbeat_core::{Error, Result};
use offbeat_data::table::{AdviceOptions, Assignment};
use offbeat_data::{Dataset, Finding, Given, Loader, MemorySink};
use offbeat_policy::TrainedPolicy;
use offbeat_policy::wording::{NORMALIZED_ACTIONS, SHEET};

use super::channel::{Throttle, listen, send};
use super::driver::{Driver, files};
use crate::protocol::{Advice, AdviceExtras, Check, LogFile, Reply, RunFiles, Subject, blob_of, no_winner};
use crate::seconds;

fn job(driver: Driver) -> Result<Job> {
    JobText::from_file(JOB_FILE, driver.inputs.job.as_bytes())?.job()
}

/// Fails only if the log to learn from cannot be read. Bad cells are part of the check.
pub async fn check(driver: Driver<'_>) -> Result<Check> {
    let job = job(driver)?;
    let train = driver.read_log(Role::Train, &job.data)?.shape();
    let (warnings, refusal) = match OfflineSession::open(&job, driver.inputs.demo, &driver).await {
        Ok(session) => (session.warnings().to_vec(), None),
        Err(error) if driver.logs.borrow().is_too_large() => return Err(error),
        Err(error) => (Vec::new(), Some(error.to_string())),
    };
    let logs = driver.logs.borrow();
    let read = || [Role::Train, Role::Eval].into_iter().filter_map(|role| Some((role, logs.get(role)?)));
    Ok(Check {
        html: read().map(|(role, log)| data_check::section(role.heading(), &log.summary())).collect(),
        train,
        eval: logs.get(Role::Eval).map(Dataset::shape),
        warnings,
        doubts_units: read()
            .flat_map(|(_, log)| log.findings())
            .any(|finding| finding.setting == Some(NORMALIZED_ACTIONS)),
        refusal,
    })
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
    study.work(storage, &driver).await?;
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
