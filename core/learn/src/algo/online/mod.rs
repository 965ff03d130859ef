//! The algorithms that learn in an environment, one to a file, and what they share.

mod dqn;
mod moments;
mod off_policy;
mod ppo;
mod priorities;
mod replay;
mod sac;
mod state;
mod temperature;

use std::pin::Pin;

use toml::{Table, Value};

use super::{AlgoName, ModelConfig, UpdateSize};
use offbeat_policy::TrainedPolicy;
use offbeat_policy::checkpoint::Checkpoint;
use offbeat_policy::error::{Error, Result, require};
use offbeat_policy::settings::to_table;
pub use state::AgentState;

pub type Pending<'a> = Pin<Box<dyn Future<Output = Result<()>> + 'a>>;

/// One decision of one agent, with all that followed until its next.
#[derive(Clone, Copy)]
pub struct Step<'a> {
    /// Steps of the same stream follow each other.
    pub stream: usize,
    /// As the policy takes it, before scaling.
    pub obs: &'a [f64],
    /// The number of each choice, and then the scaled amounts.
    pub target: &'a [f32],
    pub reward: f64,
    /// At an end, the true last observation.
    pub next_obs: &'a [f64],
    pub terminated: bool,
    pub truncated: bool,
}

/// An algorithm that trains one policy. The student's copy of that policy is the one that acts.
pub trait OnlineAlgorithm {
    /// Appends a target for each row of observations.
    fn act(&mut self, state: &mut AgentState, obs: &[f64], targets: &mut Vec<f32>) -> Result<()>;

    fn observe(&mut self, state: &mut AgentState, step: Step) -> Result<()>;

    /// Makes the updates that are due once the run has taken `steps`.
    fn learn<'a>(&'a mut self, state: &'a mut AgentState, steps: u64) -> Pending<'a>;

    /// Goes on with other settings.
    fn configure(&mut self, config: &OnlineConfig);

    /// All that steps and updates change.
    fn save_or_load(&mut self, checkpoint: &mut Checkpoint) -> Result<()>;

    /// No stream goes on from its latest step, since the episodes were lost.
    fn cut_streams(&mut self);
}

/// The `[params]` of an online algorithm.
#[derive(Clone, Debug, PartialEq)]
pub enum OnlineConfig {
    Sac(sac::SacConfig, off_policy::ReplayConfig),
    Dqn(dqn::DqnConfig, off_policy::ReplayConfig),
    Ppo(ppo::PpoConfig),
}

impl OnlineConfig {
    pub fn new(algo: AlgoName, params: Table) -> Result<Self> {
        Ok(match algo {
            AlgoName::Sac => {
                let automatic =
                    |key: &str, value: &Value| key == "target_entropy" && value.as_str() == Some("auto");
                let params = params.into_iter().filter(|(key, value)| !automatic(key, value)).collect();
                let (own, replay) = sac::replay_defaults().split::<sac::SacConfig>(params)?;
                Self::Sac(own.validated()?, replay)
            }
            AlgoName::Dqn => {
                let (own, replay) = dqn::replay_defaults().split::<dqn::DqnConfig>(params)?;
                Self::Dqn(own.validated()?, replay)
            }
            _ => Self::Ppo(
                offbeat_policy::settings::from_table::<ppo::PpoConfig>(params, "params")?.validated()?,
            ),
        })
    }

    /// With every default filled in.
    pub fn to_table(&self) -> Result<Table> {
        Ok(match self {
            Self::Sac(own, replay) => to_table(own)?.into_iter().chain(to_table(replay)?).collect(),
            Self::Dqn(own, replay) => to_table(own)?.into_iter().chain(to_table(replay)?).collect(),
            Self::Ppo(own) => to_table(own)?,
        })
    }

    pub fn save_or_load(&mut self, algo: AlgoName, checkpoint: &mut Checkpoint) -> Result<()> {
        let mut params = self.to_table()?;
        checkpoint.value("params", &mut params)?;
        Self::new(algo, params).map(|stored| *self = stored)
    }

    /// The same with one setting changed in the middle of a run.
    pub fn with(&self, key: &str, value: f64) -> Result<Self> {
        const FIXED: [&str; 9] = [
            "gamma",
            "n_step",
            "buffer_size",
            "prioritized",
            "priority_alpha",
            "warmup_steps",
            "pretrain_updates",
            "scale_rewards",
            "initial_temperature",
        ];
        let (algo, mut params) = match self {
            Self::Sac(..) => (AlgoName::Sac, self.to_table()?),
            Self::Dqn(..) => (AlgoName::Dqn, self.to_table()?),
            Self::Ppo(_) => (AlgoName::Ppo, self.to_table()?),
        };
        // The parts' own rates follow a new one for all in proportion, so one of 0 stays 0.
        let old = params.get("lr").and_then(Value::as_float).unwrap_or(value);
        for (_, rate) in params.iter_mut().filter(|(other, _)| key == "lr" && other.ends_with("_lr")) {
            *rate = (rate.as_float().unwrap_or(old) / old * value).into();
        }
        params
            .insert(key.to_owned(), if value.fract() == 0.0 { (value as i64).into() } else { value.into() });
        require(
            !FIXED.contains(&key),
            &format!("params.{key}"),
            "cannot change during a run. Give it in the job.",
        )?;
        Self::new(algo, params)
    }

    /// The steps that are gathered before the first update, and their key.
    pub fn first_update(&self) -> (u64, &'static str) {
        match self {
            Self::Sac(_, replay) | Self::Dqn(_, replay) => (replay.warmup_steps, "params.warmup_steps"),
            Self::Ppo(own) => (own.batch_size as u64, "params.batch_size"),
        }
    }

    pub fn load(&self) -> UpdateSize {
        let (batch, networks, passes) = match self {
            Self::Sac(_, replay) => (replay.batch_size, 3, 6),
            Self::Dqn(_, replay) => (replay.batch_size, 1, 2),
            Self::Ppo(own) => (own.batch_size / own.minibatches, 2, 2),
        };
        UpdateSize { batch, networks, passes }
    }

    pub fn check_memory(&self, model: &ModelConfig) -> Result<()> {
        match self {
            Self::Sac(_, replay) | Self::Dqn(_, replay) => model.check_batch(replay.batch_size, 4),
            Self::Ppo(own) => model.check_batch(own.batch_size / own.minibatches, 2),
        }
    }

    /// `initial` is the policy that the student began as, if it is not a new one.
    pub fn start(
        &self,
        model: &ModelConfig,
        state: &mut AgentState,
        initial: Option<TrainedPolicy>,
    ) -> Result<Box<dyn OnlineAlgorithm>> {
        Ok(match self.clone() {
            Self::Sac(own, replay) => Box::new(sac::Sac::new(own, replay, model, state, initial)?),
            Self::Dqn(own, replay) => Box::new(dqn::Dqn::new(own, replay, state, initial)?),
            Self::Ppo(own) => Box::new(ppo::Ppo::new(own, model, state, initial.is_some())),
        })
    }
}

fn unsuited(state: &AgentState, needs: &str, instead: &str) -> Error {
    let actions = offbeat_policy::text::actions(state.policy.action_space());
    Error::Setting("algo".into(), format!("{needs}, and these are {actions}. Use {instead}."))
}

fn positive(value: f64, key: &str) -> Result<()> {
    require(value > 0.0 && value <= 1e9, &format!("params.{key}"), "must be above 0, and at most 1e9.")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_new_rate_scales_those_of_the_parts() {
        let config = |params: &str| OnlineConfig::new(AlgoName::Sac, params.parse().unwrap()).unwrap();
        let changed = config("lr = 0.5\nactor_lr = 0.25\ntemperature_lr = 0").with("lr", 0.25).unwrap();
        assert_eq!(changed, config("lr = 0.25\nactor_lr = 0.125\ntemperature_lr = 0"));
    }
}
