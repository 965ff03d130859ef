//! `offbeat resume`

use std::path::Path;

use offbeat_core::pipeline::JOB_FILE;
use offbeat_core::run::Job;
use offbeat_core::tune::STUDY_FILE;
use offbeat_core::{Error, Result};
use offbeat_policy::text::number;

use super::train::Run;
use super::tune;
use crate::checkpoint::CheckpointFiles;
use crate::cli::ResumeArgs;
use crate::files::refuse;
use crate::flags::quoted;
use crate::job_file::{anchor, read_job};
use crate::policies::{read_policies, read_policy};
use crate::replacement;
use crate::run_folder::{RunFolder, TRIALS, entries};
use crate::terminal::say;

/// Has a table read as it was for the policies that `folder` holds so far.
pub fn read_as_before(job: &mut Job, folder: &Path) -> Result<()> {
    let mut folders = [folder.to_owned()].into_iter().chain(entries(&folder.join(TRIALS)));
    let policy = folders.find_map(|folder| read_policy(&folder, None).ok()).filter(|_| !job.algo.is_online());
    policy.map_or(Ok(()), |policy| job.data.resume_as(&policy))
}

pub fn run(args: &ResumeArgs, json: bool) -> Result<()> {
    let path = &args.folder;
    if replacement::is_pending(path) {
        RunFolder::open(path)?;
    }
    let home = replacement::home(path);
    if !RunFolder::holds_a_run(path) {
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
    if RunFolder::holds_a_run(&unfinished) {
        let command = format!("offbeat resume {}", quoted(&unfinished.to_string_lossy()));
        say(
            "note",
            &format!(
                "a run that was to replace this one did not finish. To go on with that instead: {command}"
            ),
        );
    }
    read_as_before(&mut job, path)?;
    if job.is_study() {
        return tune::conduct(&job, &text, || Ok(folder), (args.threads, &args.saving, &args.cluster), json);
    }

    let mut run = Run::new(&job, args.threads).map_err(|error| text.locate(error))?;
    let (mut checkpoints, mut steps) = (CheckpointFiles::new(path, args.saving.checkpoint_every), 0);
    let found = checkpoints.read(&job, args.previous, |checkpoint, stored| {
        steps = run.restore(checkpoint)?;
        // Online, a run may end a few steps past its own.
        let message = format!(
            "the run has taken {} already. Give the new total, and not the steps to add.",
            number(steps as f64)
        );
        if job.steps < steps.min(stored.steps) {
            Err(Error::Setting("steps".into(), message))
        } else {
            Ok(())
        }
    });
    match found.map_err(|error| text.locate(error))? {
        true => say("note", &format!("going on from step {}.", number(steps as f64))),
        false => say("note", "there is no checkpoint yet, so the run starts again."),
    }
    if job.steps != begun.steps && read_policy(path, None).is_ok_and(|policy| policy.was_judged()) {
        say(
            "warning",
            "this run has had a verdict, and the next is on the same episodes. Extending it until the verdict is `better` would invite a lucky one.",
        );
    }
    run.finish(&folder, checkpoints, args.threads, json)
}
