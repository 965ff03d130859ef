//! `offbeat resume`

use offbeat::files::refuse;
use offbeat::flags::quoted;
use offbeat::job_file::{anchor, read_job};
use offbeat::policies::{read_as_before, read_policies, read_policy};
use offbeat::run_files::holds_a_run;
use offbeat::{Options, RunFolder, replacement};
use offbeat_core::Result;
use offbeat_core::session::{JOB_FILE, STUDY_FILE, TRIALS};
use offbeat_policy::text::number;

use super::train::Accepted;
use crate::cli::ResumeArgs;
use crate::terminal::{options, say};

pub fn run(args: &ResumeArgs, json: bool) -> Result<()> {
    let path = &args.folder;
    if replacement::is_pending(path) {
        RunFolder::open(path)?;
    }
    let home = replacement::home(path);
    if !holds_a_run(path) {
        return Err(refuse(
            path,
            format!(
                "is not the folder of a run or a study, which has a {JOB_FILE} beside a checkpoint or a policy. Check the path, or begin with `offbeat train`."
            ),
        ));
    }
    let whole = path.canonicalize().unwrap_or_default();
    if whole
        .parent()
        .is_some_and(|trials| trials.ends_with(TRIALS) && trials.with_file_name(STUDY_FILE).exists())
    {
        return Err(refuse(
            path,
            format!(
                "is a trial, whose policy must stay the one that was scored. Resume its study, or give its {JOB_FILE} to `offbeat train`."
            ),
        ));
    }
    let mut text = read_job(&path.join(JOB_FILE))?;
    let begun = text.unchecked_job().map_err(|error| text.locate(error))?;
    for (flag, is_given, is_for_study) in [
        ("--steps", args.steps.is_some(), false),
        ("--previous", args.previous, false),
        ("--trials", args.trials.is_some(), true),
        ("--ray", args.cluster.ray.is_some(), true),
    ] {
        if is_given && is_for_study != begun.is_study() {
            let (kind, instead) = if is_for_study { ("one run", "--steps") } else { ("a study", "--trials") };
            return Err(refuse(
                path,
                format!("holds {kind}, so {flag} has no use. Leave it out; {instead} makes it longer."),
            ));
        }
    }
    if begun.is_study() && !path.join(STUDY_FILE).exists() && read_policies(path).is_ok() {
        return Err(refuse(
            path,
            format!(
                "has a study's winner but no {STUDY_FILE}, so its trials cannot go on. Give its {JOB_FILE} to `offbeat tune` for a new study."
            ),
        ));
    }
    text.set("steps", args.steps.map(u64::cast_signed))?;
    text.set("device", args.device.clone())?;
    let is_on_cpu = matches!(args.device.as_deref(), Some("cpu" | "auto"));
    text.set("evaluation.on_gpu", (is_on_cpu && begun.evaluation.on_gpu).then_some(false))?;
    text.set("tune.trials", args.trials.map(u64::cast_signed))?;
    let mut job = if begun.is_study() { text.unchecked_job() } else { text.job() }?;
    // A demo's log lies with its run, wherever that is.
    let has_own_log = job.data.train.iter().any(|log| home != path && path.join(log).is_file());
    anchor(&mut job, if has_own_log { path } else { home }, &text);
    let (folder, unfinished) = (RunFolder::open(path)?, path.join(replacement::UNFINISHED));
    if holds_a_run(&unfinished) {
        let command = format!("offbeat resume {}", quoted(&unfinished.to_string_lossy()));
        say(
            "note",
            &format!(
                "a run that was to replace this one did not finish. To go on with that instead: {command}"
            ),
        );
    }
    read_as_before(&mut job, path)?;
    let options = Options {
        checkpoint_every: args.saving.checkpoint_every,
        cluster: args.cluster.named()?,
        ..options(args.threads)
    };
    let mut run = Accepted::new(&job, &text, options)?;
    match run.0.restore(&folder, args.previous).map_err(|error| text.locate(error))? {
        Some(steps) => say("note", &format!("going on from step {}.", number(steps as f64))),
        None if job.is_study() => {}
        None => say("note", "there is no checkpoint yet, so the run starts again."),
    }
    if job.steps != begun.steps && read_policy(path, None).is_ok_and(|policy| policy.was_judged()) {
        say(
            "warning",
            "this run has had a verdict, and the next is on the same episodes. Extending it until the verdict is `better` would invite a false one.",
        );
    }
    run.finish(folder, json)
}
