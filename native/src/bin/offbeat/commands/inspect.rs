//! `offbeat inspect`

use offbeat::files::refuse;
use offbeat_core::Result;
use offbeat_core::run::JobText;
use offbeat_data::{ColumnSummary, Summary};
use offbeat_policy::text::{count, number};

use crate::cli::InspectArgs;
use crate::terminal::{options, print_result, say_findings, table};

/// Observation columns beyond this many are only in the JSON.
const MAX_COLUMNS: usize = 40;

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

fn describe(log: &Summary) -> String {
    let row = |column: &ColumnSummary| [column.name.clone()].into_iter().chain(column.figures()).collect();
    let columns = log.obs.iter().take(MAX_COLUMNS).chain(&log.actions).chain([&log.reward]);
    let rows: Vec<_> = [["Column", "Least", "Mean", "Greatest"].map(String::from).to_vec()]
        .into_iter()
        .chain(columns.map(row))
        .collect();
    let more = match log.obs.len().saturating_sub(MAX_COLUMNS) {
        0 => String::new(),
        more => format!("  and {}; --json lists them all\n", count(more, "more observation column")),
    };
    let (files, mean) = (count(log.files, "file"), number(log.mean_episode_return));
    let size = if log.has_single_decisions {
        format!("{}, in {files}\nMean reward: {mean}", count(log.steps, "single decision"))
    } else {
        format!(
            "{} and {}, in {files}\n\
             Steps per episode: {}\n\
             Endings: {} real, {} at a time limit, {} without a flag\n\
             Mean return: {mean}",
            count(log.episodes, "episode"),
            count(log.steps, "step"),
            log.lengths(),
            log.terminated,
            log.truncated,
            log.incomplete,
        )
    };
    format!(
        "{size}\nActions: {}, {}, {} probabilities\n\n{}{more}",
        log.action_kind,
        log.labels.describe(&log.action_space),
        if log.has_probabilities { "with" } else { "without usable" },
        table(&rows)
    )
}
