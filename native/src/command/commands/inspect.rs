//! `offbeat inspect`

use crate::files::refuse;
use offbeat_core::Result;
use offbeat_core::run::JobText;

use crate::command::cli::InspectArgs;
use crate::command::describe::log::describe;
use crate::command::terminal::{options, print_result, say_findings};

pub fn run(args: &InspectArgs, json: bool) -> Result<()> {
    if let Some(job) = args.data.iter().find(|name| name.to_lowercase().ends_with(".toml")) {
        return Err(refuse(
            job.as_ref(),
            "is a job file. Give `inspect` the log itself, or give the job to `offbeat train`.",
        ));
    }
    let mut text = JobText::default();
    args.flags.apply(&mut text)?;
    let config = text.job()?.data;
    let summary = options(None).read(&args.data, &config)?.summary();
    print_result(json, &summary, || describe(&summary))?;
    say_findings(&summary.findings);
    Ok(())
}
