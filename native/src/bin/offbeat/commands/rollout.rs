//! `offbeat rollout`

use offbeat::files::AtomicFile;
use offbeat::policies::{choose, read_policies};
use offbeat::python::open_whole;
use offbeat_core::online::EvalResult;
use offbeat_core::run::{JobText, Progress, Stage};
use offbeat_core::{Error, Result};
use offbeat_learn::env::{EnvConfig, PolicyMap, Rollout};
use offbeat_policy::TrainedPolicy;
use offbeat_policy::stats::{Interval, mean, range};
use offbeat_policy::text::{count, interval, number};
use serde_json::{Map, json};

use crate::cli::RolloutArgs;
use crate::terminal::{options, print_result, say};

pub fn run(args: &RolloutArgs, json: bool) -> Result<()> {
    let policies = read_policies(&args.policy)?;
    let recorded =
        args.record.as_ref().map(|_| choose(&args.policy, &policies, args.name.as_deref())).transpose()?;
    let (config, mut warnings) = (config(args, &policies[0])?, Vec::new());
    let watcher = options(None).watcher;
    let mut env = open_whole(&config, &watcher)?;
    let policy_map = PolicyMap::new(policies, env.env_spec(), &mut warnings)?;
    warnings.iter().for_each(|warning| say("warning", warning));

    let mut record = args.record.as_deref().map(AtomicFile::create).transpose()?;
    let (mut rollout, mut score) = (Rollout::new(args.episodes, args.seed), EvalResult::default());
    rollout.record(record.is_some());
    while !rollout.is_done() {
        watcher.progress(Progress {
            stage: Stage::Playing,
            done: score.returns.len() as u64,
            total: args.episodes as u64,
        })?;
        for played in rollout.step_policies(&mut *env, &policy_map, args.explore.variation())? {
            score.add(&played, &policy_map);
            let Some((file, policy)) = record.as_mut().zip(recorded) else { continue };
            for (agent, trajectory) in played
                .trajectories
                .iter()
                .filter(|(agent, _)| policy_map.agents_of(policy).any(|own| own == *agent))
            {
                file.write(trajectory.to_line_in(&env.env_spec().agents[*agent].parts()).as_bytes())?;
            }
        }
    }

    record.map(AtomicFile::finish).transpose()?;
    config.warn_of_endless(score.longest).into_iter().for_each(|warning| say("warning", &warning));
    print(&score, &policy_map, env.env_spec().agents.len() > 1, json)
}

/// In the environment that a policy was trained in, its settings hold unless others are given.
fn config(args: &RolloutArgs, policy: &TrainedPolicy) -> Result<EnvConfig> {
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
    let mut config = text.unchecked_job()?.env.unwrap_or_default();
    config.inherit(policy);
    config.validate().map(|()| config)
}

fn print(score: &EvalResult, policy_map: &PolicyMap, has_several: bool, json: bool) -> Result<()> {
    let named = policy_map
        .policies
        .iter()
        .zip(&score.by_policy)
        .filter(|(_, returns)| has_several && !returns.is_empty());
    let named: Vec<_> = named.map(|(policy, returns)| (policy.name().unwrap_or("policy"), returns)).collect();
    let (returns, mut policies) = (&score.returns, Map::new());
    policies.extend(named.iter().map(|(name, own)| (name.to_string(), json!({ "mean_return": mean(own) }))));
    let result = json!({ "episodes": returns.len(), "mean_return": mean(returns), "returns": returns, "policies": policies });
    print_result(json, &result, || {
        let earned = |returns: &[f64]| {
            Interval::of_mean(returns).map_or(number(mean(returns)), |mean| interval(&mean, number))
        };
        let (least, most) = range(returns.iter().copied());
        let each: String =
            named.iter().map(|(name, own)| format!("\nOne agent of {name}: {}.", earned(own))).collect();
        format!(
            "Mean return {} over {}; the least was {} and the greatest {}.{each}",
            earned(returns),
            count(returns.len(), "episode"),
            number(least),
            number(most)
        )
    })
}
