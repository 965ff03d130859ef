//! The data check of a job's logs, as the page shows it before a run.

use offbeat_data::{DataConfig, Dataset, Shape};
use offbeat_policy::error::{Error, Result};
use offbeat_policy::wording::NORMALIZED_ACTIONS;
use serde::{Deserialize, Serialize};

use super::host::Host;
use crate::pipeline::{Pipeline, Role};
use crate::report::data_check;
use crate::run::{Demo, Failure, Job};
use crate::tune::obstacles;

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Check {
    /// The report's sections about the logs.
    pub html: String,
    pub train: Shape,
    pub eval: Option<Shape>,
    /// The name of each action that is an amount, with its least and greatest value as logged.
    pub amounts: Vec<(String, (f64, f64))>,
    pub warnings: Vec<String>,
    /// Whether a finding asks if the actions were logged in the user's units.
    pub doubts_units: bool,
    /// Why the job cannot be run on them, if so.
    pub refusal: Option<Failure>,
}

/// Fails only if the log to learn from cannot be read. Bad cells are part of the check.
pub async fn check(job: &Job, logger: Option<Demo>, host: &impl Host) -> Result<Check> {
    let (train, mut eval) = (host.read_log(Role::Train, &job.data)?, None);
    let read = &mut |role, config: &DataConfig| match role {
        Role::Train => Ok(train.clone()),
        Role::Eval => {
            let log: &Dataset = eval.insert(host.read_log(role, config)?);
            log.require_clean().map(|()| log.clone())
        }
    };
    let begin = async {
        train.require_clean()?;
        if job.is_study() {
            let found = obstacles(job, &train).await;
            return found
                .first()
                .map_or(Ok(Vec::new()), |_| Err(Error::Setting("search".into(), found.join(" "))));
        }
        let device = host.open_device(job, Some(&train.shape()))?.device;
        Ok(Pipeline::new(job, &device, logger, read, &|env| host.open_env(env)).await?.warnings().to_vec())
    };
    let (begun, summary) = (begin.await, train.summary());
    let amounts = summary.actions.iter().zip(train.actions.columns()).filter(|(_, is_code)| !is_code);
    let mut html = data_check::section(Role::Train.heading(), &summary);
    html.extend(eval.iter().map(|log| data_check::section(Role::Eval.heading(), &log.summary())));
    let mut findings = eval.iter().chain([&train]).flat_map(Dataset::findings);
    Ok(Check {
        html,
        train: train.shape(),
        eval: eval.as_ref().map(Dataset::shape),
        amounts: amounts.map(|(column, _)| (column.name.clone(), column.range())).collect(),
        doubts_units: findings.any(|finding| finding.setting == Some(NORMALIZED_ACTIONS)),
        refusal: begun.as_ref().err().cloned().map(Failure::from),
        warnings: begun.unwrap_or_default(),
    })
}
