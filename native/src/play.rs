//! Plays episodes in a simulator, with progress.

use offbeat_core::env::{Actor, EnvConfig, Rollout, check_fit};
use offbeat_core::pipeline::{Progress, Stage};
use offbeat_core::{Policy, Result};

use crate::files::Draft;
use crate::terminal::{Bars, say};
use crate::watcher::Watcher;

/// Refuses a policy that does not fit the environment, and warns of one that fits badly.
pub fn check(policy: &Policy, env: &EnvConfig) -> Result<()> {
    if let Some(warning) = check_fit(policy, &env.build()?.spec())? {
        say("warning", &warning);
    }
    Ok(())
}

/// Lets an actor play a policy, and gives the returns, writing them to `record` as a log.
pub fn episodes(
    env: &EnvConfig,
    (policy, actor): (&Policy, Actor),
    episodes: usize,
    seed: u64,
    mut record: Option<Draft>,
) -> Result<Vec<f64>> {
    let (mut env, mut rollout, mut returns) =
        (env.build()?, Rollout::new(episodes, seed).for_policy(policy), Vec::new());
    let bars = Bars::default();
    while !rollout.is_done() {
        bars.progress(Progress {
            stage: Stage::Playing,
            done: returns.len() as u64,
            total: episodes as u64,
        })?;
        for episode in rollout.step(&mut *env, actor)? {
            record.as_mut().map(|file| file.write(episode.to_line().as_bytes())).transpose()?;
            returns.push(episode.total_reward());
        }
    }
    record.map(Draft::finish).transpose()?;
    Ok(returns)
}
