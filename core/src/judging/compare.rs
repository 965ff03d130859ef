//! Reads the log of a trial, or the logs from before and after a change, and measures the gain.

use std::sync::Arc;

use offbeat_evaluate::trial::{compare_arms, compare_periods};
use offbeat_policy::TrainedPolicy;
use offbeat_policy::error::{Result, require};

use super::judged::Judged;
use crate::pipeline::Role;
use crate::run::Job;
use crate::session::{Host, read_clean};

#[derive(Clone, Debug, serde::Serialize, serde::Deserialize)]
pub enum Design {
    /// The job's `data.eval` is the trial's log. `share` is the chance that the policy's arm was to have.
    Arms { column: String, control: String, share: Option<f64> },
    /// Its `data.train` is the log from before, and `data.eval` that from after.
    BeforeAndAfter,
}

/// With the `policy`, the logs are read as its own was, and the gain is set beside what it promised.
pub fn compare(
    host: &impl Host,
    job: &Job,
    design: &Design,
    policy: Option<&Arc<TrainedPolicy>>,
) -> Result<Judged> {
    let promise = policy.and_then(|own| own.origin.promise.as_ref());
    if let Design::Arms { column, control, share } = design {
        require(share.is_none_or(|own| own > 0.0 && own < 1.0), "share", "must be between 0 and 1.")?;
        let log = read_clean(host, Role::Eval, &job.data.clone().for_comparison(Some(column), policy)?)?;
        require(
            log.table_recipe().is_some(),
            "arm",
            "needs a table with that column, and this log's format has fixed fields. Give a table.",
        )?;
        return Ok(Judged {
            assessment: compare_arms(&log, control, *share, promise)?,
            logs: vec![("Data check", log)],
        });
    }
    let config = job.data.clone().for_comparison(None, policy)?;
    let before = read_clean(host, Role::Train, &config)?;
    let config =
        before.table_recipe().cloned().into_iter().fold(config, |config, recipe| config.read_like(recipe));
    let after = read_clean(host, Role::Eval, &config)?;
    let assessment = compare_periods([&before, &after], promise)?;
    Ok(Judged { assessment, logs: vec![("Data check: before", before), ("Data check: after", after)] })
}
