//! `offbeat rollout`

use offbeat_core::run::JobText;
use offbeat_core::{Error, Result};

use crate::command::cli::RolloutArgs;
use crate::command::terminal::{options, print_result};
use crate::policies::{choose, read_policies};
use crate::rollout::Play;

pub fn run(args: &RolloutArgs, json: bool) -> Result<()> {
    let policies = read_policies(&args.policy)?;
    let place = |file| choose(&args.policy, &policies, args.name.as_deref()).map(|policy| (file, policy));
    let record = args.record.as_deref().map(place).transpose()?;
    let play = Play {
        text: settings(args)?,
        episodes: args.episodes,
        seed: args.seed,
        variation: args.explore.variation(),
        record,
    };
    let played = play.run(policies, &options(None))?;
    print_result(json, &played.to_json(), || played.describe())
}

fn settings(args: &RolloutArgs) -> Result<JobText> {
    let mut text = JobText::default();
    text.set("env.id", Some(args.env.as_str()))?;
    text.set("env.time_limit", args.time_limit.map(|limit| i64::try_from(limit).unwrap_or(i64::MAX)))?;
    for assignment in &args.set {
        if !assignment.trim_start().starts_with("env.") {
            return Err(Error::Setting(
                assignment.clone(),
                "a rollout takes only keys of `[env]`, such as env.config.length=20.".into(),
            ));
        }
        text.assign(assignment)?;
    }
    Ok(text)
}
