//! An online run in this tab.

use futures::future::AbortHandle;
use leptos::prelude::*;
use offbeat_web::client::{Worker, unexpected_reply};
use offbeat_web::protocol::{Failure, JobInputs, OnlineProgress, Reply, Request, RunFiles};

use crate::browser::spawn;

/// Each is a title, an environment, an algorithm and its steps.
pub const PRESETS: [(&str, &str, &str, u64); 8] = [
    ("Swing up a pendulum, with SAC", "pendulum", "sac", 10_000),
    ("Swing up a pendulum, with PPO", "pendulum", "ppo", 300_000),
    ("Balance a pole, with PPO", "cartpole", "ppo", 100_000),
    ("Balance a pole, with DQN", "cartpole", "dqn", 60_000),
    ("Run a process with delays, with SAC", "process", "sac", 20_000),
    ("Keep an inventory, with PPO", "inventory", "ppo", 200_000),
    ("Choose offers, with PPO", "offers", "ppo", 60_000),
    ("Trade in a market of four agents, with PPO", "market", "ppo", 60_000),
];

#[derive(Clone, Copy, Default)]
pub struct OnlineRun {
    /// Its place among the presets.
    pub preset: RwSignal<usize>,
    pub progress: RwSignal<Option<OnlineProgress>>,
    pub ended: RwSignal<Option<Result<RunFiles, Failure>>>,
    /// While it trains.
    work: RwSignal<Option<AbortHandle>>,
}

impl OnlineRun {
    pub fn is_busy(self) -> bool {
        self.work.with(Option::is_some)
    }

    /// Gives the file of the policy so far, if it was training one.
    pub(super) fn stop(self) -> Option<Vec<u8>> {
        self.work.try_update(Option::take).flatten()?.abort();
        self.progress.get_untracked().map(|progress| progress.policy)
    }

    pub(super) fn start(self, preset: usize, keep: impl AsyncFnOnce(RunFiles) + 'static) {
        self.stop();
        self.preset.set(preset);
        self.progress.set(None);
        self.ended.set(None);
        self.work.set(Some(spawn(async move {
            let ended = self.follow(preset).await;
            self.work.set(None);
            if let Ok(files) = &ended {
                keep(files.clone()).await;
            }
            self.ended.set(Some(ended));
        })));
    }

    async fn follow(self, preset: usize) -> Result<RunFiles, Failure> {
        let (_, env, algo, steps) = PRESETS[preset];
        let (job, mut worker) =
            (format!("algo = '{algo}'\nsteps = {steps}\nenv.id = '{env}'"), Worker::start(false).await?);
        worker.remote.send(&Request::Train(JobInputs { job, ..Default::default() }))?;
        loop {
            match worker.more().await? {
                Reply::OnlineProgress(progress) => self.progress.set(Some(progress)),
                Reply::Finished(files) => return Ok(files),
                _ => return Err(unexpected_reply()),
            }
        }
    }
}
