//! Plays episodes in a simulator, with progress.

use offbeat_core::env::{Actor, EnvConfig, Rollout, check_fit};
use offbeat_core::{Policy, Result};

use crate::files::Draft;
use crate::terminal::{progress, say};

/// Refuses a policy that does not fit the environment, and warns of one that fits badly.
pub fn check(policy: &Policy, env: &EnvConfig) -> Result<()> {
    if let Some(warning) = check_fit(policy, &env.build()?.spec())? {
        say("warning", &warning);
    }
    Ok(())
}

/// Plays episodes and gives their returns, writing them to `record` as a log.
pub fn episodes(
    env: &EnvConfig,
    actor: Actor,
    episodes: usize,
    seed: u64,
    mut record: Option<Draft>,
) -> Result<Vec<f64>> {
    let (mut env, mut rollout, mut returns) = (env.build()?, Rollout::new(episodes, seed), Vec::new());
    let bar = progress("Playing", episodes as u64, "{human_pos} of {human_len} episodes");
    while returns.len() < episodes {
        for episode in rollout.step(&mut *env, actor)? {
            record.as_mut().map(|file| file.write(episode.to_line().as_bytes())).transpose()?;
            returns.push(episode.total_reward());
            bar.inc(1);
        }
    }
    record.map(Draft::finish).transpose()?;
    Ok(returns)
}
