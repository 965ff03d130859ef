//! `offbeat evaluate`

use std::sync::Arc;

use offbeat::files::AtomicFile;
use offbeat::policies::read_policy;
use offbeat::report_file;
use offbeat_core::Result;
use offbeat_core::report::Report;
use offbeat_core::run::JobText;

use crate::cli::EvaluateArgs;
use crate::describe::verdict;
use crate::terminal::{options, print_result};

pub fn run(args: &EvaluateArgs, json: bool) -> Result<()> {
    let policy = read_policy(&args.policy, args.name.as_deref())?;
    let mut text = JobText::default();
    args.flags.apply(&mut text)?;
    text.set_list("data.eval", &args.data)?;
    text.set("device", args.device.clone())?;
    text.set("seed", args.work.seed.map(u64::cast_signed))?;
    let mut job = text.unchecked_job()?;
    job.data = job.data.for_policy(&policy)?;
    let report_file = args.report.as_deref().map(AtomicFile::create).transpose()?;
    let (assessment, dataset) = offbeat::evaluate(Arc::new(policy), &job, options(args.work.threads))?;
    if let Some(mut file) = report_file {
        let summary = dataset.summary();
        let report = Report {
            assessment: Some(&assessment),
            simulation: None,
            training: None,
            candidates: &[],
            warnings: &[],
            logs: vec![("Data check", &summary)],
            settings: None,
        };
        file.write(report_file::without_folders(&report.to_html(), &args.data).as_bytes())?;
        file.finish()?;
    }
    print_result(json, &assessment, || verdict::describe(&assessment, None))
}
