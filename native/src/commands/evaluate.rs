//! `offbeat evaluate`

use offbeat_core::Result;
use offbeat_core::pipeline::Progress;
use offbeat_core::report::Report;
use offbeat_core::run::JobText;
use offbeat_evaluate::{Evaluation, Reason, seen_episodes};
use offbeat_policy::task::TaskProgress;

use crate::cli::EvaluateArgs;
use crate::files::AtomicFile;
use crate::load::Reader;
use crate::policies::read_policy;
use crate::terminal::{Bars, print_result};
use crate::watcher::Watcher;
use crate::{report_file, threads, verdict};

pub fn run(args: &EvaluateArgs, json: bool) -> Result<()> {
    let policy = read_policy(&args.policy, args.name.as_deref())?;
    let mut text = JobText::default();
    args.flags.apply(&mut text)?;
    text.set("device", args.device.clone())?;
    let job = text.unchecked_job()?;
    let gpu = Some(job.open_device(None)?)
        .filter(|opened| opened.name != "cpu")
        .map(|opened| offbeat_learn::nn::accelerator(&opened.device));
    let report_file = args.report.as_deref().map(AtomicFile::create).transpose()?;
    let (config, bars) = (job.data.for_policy(&policy)?, Bars::default());
    let dataset = Reader { inside: None, threads: args.work.threads, watcher: &bars }
        .read_clean(&args.data, &config)?;

    let mut evaluation =
        Evaluation::new(&policy, &dataset, &job.evaluation, args.work.seed.unwrap_or(job.seed), gpu)?;
    let progresses: Vec<_> = evaluation.tasks().iter().map(|task| task.progress.clone()).collect();
    // Hearing the policy comes after the tasks, and counts as one more.
    let share = || progresses.iter().map(TaskProgress::share).sum::<f64>() / (progresses.len() + 1) as f64;
    threads::run(evaluation.tasks(), args.work.threads, || bars.progress(Progress::judging(share())))?;
    let mut assessment = pollster::block_on(evaluation.judge(std::sync::Arc::new(policy.clone())))?;
    drop(bars);
    assessment.reasons.extend(match seen_episodes(&policy, &dataset) {
        0 => None,
        episodes => Some(Reason::SeenEpisodes { episodes }),
    });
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
