//! Has a worker answer each row of a table.

use leptos::prelude::untrack;
use offbeat_web::client::{Worker, unexpected_reply};
use offbeat_web::controls::SPELLING;
use offbeat_web::protocol::{Advice, AdviceExtras, Failure, LogFile, Reply, Request};

use super::data::Source;
use super::form::Form;
use crate::browser::files::log_of;

/// The table with its actions, and what there is to say about it. `form` says how its cells are spelled, and what to add.
pub async fn advise(policy: Vec<u8>, files: Vec<LogFile>, form: Form) -> Result<Advice, Failure> {
    let source = Source { train: log_of(files)?, ..Source::default() };
    let inputs = source.inputs(&untrack(|| form.job_text(&[SPELLING]))?.job()?)?;
    let extras = untrack(|| {
        form.share("share").map(|share| AdviceExtras { share, expected: !form.get("expected").is_empty() })
    })?;
    match Worker::start(false).await?.ask(&Request::Advise(inputs, policy, extras), |_, _| ()).await? {
        Reply::Advised(advice) => Ok(advice),
        _ => Err(unexpected_reply()),
    }
}
