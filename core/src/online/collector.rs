//! Steps the copies of an environment together, and hands each agent's decisions to its policy.

use std::ops::Range;

use offbeat_learn::algo::online::Step;
use offbeat_learn::env::{AgentStep, Command, EnvSpec, Environment, ObsHistory, SubEnv};
use offbeat_policy::checkpoint::Checkpoint;
use offbeat_policy::error::Result;
use offbeat_policy::random::Random;
use serde::{Deserialize, Serialize};

use super::Episode;
use super::metrics::{Means, update};
use super::trainer::PolicyTrainer;

/// One agent in one copy.
#[derive(Clone, Default, Serialize, Deserialize)]
struct AgentEpisode {
    #[serde(alias = "eyes")]
    history: ObsHistory,
    obs: Vec<f64>,
    /// For a central critic, what all agents had observed by then.
    #[serde(default)]
    joint: Vec<f64>,
    /// Empty unless a decision waits for what follows it.
    target: Vec<f32>,
    /// The rewards since that decision, and in the whole episode.
    reward: f64,
    total: Option<f64>,
}

/// What one policy is asked in a round, and how much of its answer is used up.
#[derive(Clone, Default)]
struct PolicyBatch {
    obs: Vec<f64>,
    targets: Vec<f32>,
    used: usize,
    /// The agents in all copies that have a stream so far.
    streams: usize,
}

pub struct Collector {
    env: Box<dyn Environment>,
    sub_envs: Vec<SubEnv>,
    episodes: Vec<Episode>,
    /// Copy after copy, each with its stream among those of its policy.
    agent_episodes: Vec<(AgentEpisode, usize)>,
    /// Each agent's policy.
    assignments: Vec<usize>,
    /// For a central critic: each copy's latest observations of all agents, and each agent's place among those.
    joints: Vec<Vec<f64>>,
    places: Vec<Range<usize>>,
    batches: Vec<PolicyBatch>,
    seeds: Random,
    pub env_steps: u64,
    pub agent_steps: u64,
    /// Episodes that have ended, until they are taken.
    pub finished: Vec<Episode>,
}

impl Collector {
    pub fn new(
        env: Box<dyn Environment>,
        copies: usize,
        assignments: Vec<usize>,
        trainers: &[PolicyTrainer],
        seed: u64,
    ) -> Self {
        let joint_width = trainers[0].state.joint_width;
        let place = |end: &mut usize, policy: &usize| {
            let start = std::mem::replace(end, *end + trainers[*policy].adapter.width());
            (joint_width > 0).then_some(start..*end)
        };
        let mut batches = vec![PolicyBatch::default(); assignments.iter().max().map_or(0, |last| last + 1)];
        let agent_episode = |policy: &usize| {
            batches[*policy].streams += 1;
            (AgentEpisode::default(), batches[*policy].streams - 1)
        };
        Self {
            env,
            sub_envs: vec![SubEnv { over: true, ..SubEnv::default() }; copies],
            episodes: vec![Episode::default(); copies],
            agent_episodes: assignments
                .iter()
                .cycle()
                .take(copies * assignments.len())
                .map(agent_episode)
                .collect(),
            joints: vec![vec![f64::NAN; joint_width]; copies],
            places: assignments.iter().scan(0, place).collect(),
            assignments,
            batches,
            seeds: Random::new(seed, "episodes"),
            env_steps: 0,
            agent_steps: 0,
            finished: Vec::new(),
        }
    }

    pub fn env_spec(&self) -> &EnvSpec {
        self.env.env_spec()
    }

    /// Where the environment's own state is out of reach, reading this begins new episodes.
    pub fn save_or_load(
        &mut self,
        trainers: &mut [PolicyTrainer],
        checkpoint: &mut Checkpoint,
    ) -> Result<()> {
        checkpoint.value("seeds", &mut self.seeds)?;
        checkpoint.value("env_steps", &mut self.env_steps)?;
        checkpoint.value("agent_steps", &mut self.agent_steps)?;
        if self.env.save_or_load(checkpoint)? {
            checkpoint.value("sub_envs", &mut self.sub_envs)?;
            checkpoint.value("episodes", &mut self.episodes)?;
            checkpoint.value("agent_episodes", &mut self.agent_episodes)?;
            if !self.places.is_empty() {
                checkpoint.value("joints", &mut self.joints)?;
            }
        } else if checkpoint.is_reading() {
            trainers.iter_mut().for_each(|trainer| trainer.algorithm.cut_streams());
        }
        Ok(())
    }

    /// One step of every copy.
    pub fn round(&mut self, trainers: &mut [PolicyTrainer], info: &mut Means) -> Result<()> {
        if self.sub_envs.iter().any(|sub_env| sub_env.over) {
            for sub_env in &mut self.sub_envs {
                sub_env.command =
                    if sub_env.over { Command::Reset(self.seeds.seed()) } else { Command::Wait };
            }
            self.exchange(trainers, info)?;
        }
        self.decide(trainers)?;
        self.exchange(trainers, info)?;
        self.env_steps += self.sub_envs.len() as u64;
        Ok(())
    }

    /// Each policy acts for all of its agents at once.
    fn decide(&mut self, trainers: &mut [PolicyTrainer]) -> Result<()> {
        for (sub_env, agent_episodes) in
            self.sub_envs.iter().zip(self.agent_episodes.chunks(self.assignments.len()))
        {
            for agent_step in sub_env.by_agent.iter().filter(|agent_step| agent_step.acts()) {
                self.batches[self.assignments[agent_step.agent]]
                    .obs
                    .extend_from_slice(&agent_episodes[agent_step.agent].0.obs);
            }
        }
        for (batch, PolicyTrainer { state, algorithm, .. }) in
            self.batches.iter_mut().zip(&mut *trainers).filter(|(batch, _)| !batch.obs.is_empty())
        {
            batch.targets.clear();
            state.note(&batch.obs);
            algorithm.act(state, &batch.obs, &mut batch.targets)?;
            batch.obs.clear();
            batch.used = 0;
        }
        for (sub_env, agent_episodes) in
            self.sub_envs.iter_mut().zip(self.agent_episodes.chunks_mut(self.assignments.len()))
        {
            sub_env.command = Command::Step;
            sub_env.actions.clear();
            for agent_step in sub_env.by_agent.iter().filter(|agent_step| agent_step.acts()) {
                let (policy, (agent_episode, _)) =
                    (self.assignments[agent_step.agent], &mut agent_episodes[agent_step.agent]);
                let (batch, state) = (&mut self.batches[policy], &trainers[policy].state);
                agent_episode.target.extend_from_slice(&batch.targets[batch.used..][..state.target_width()]);
                (agent_episode.reward, batch.used) = (0.0, batch.used + agent_episode.target.len());
                state.write(&agent_episode.target, &mut sub_env.actions);
                self.agent_steps += 1;
            }
        }
        Ok(())
    }

    fn exchange(&mut self, trainers: &mut [PolicyTrainer], info: &mut Means) -> Result<()> {
        self.env.exchange(&mut self.sub_envs)?;
        let copies = self
            .sub_envs
            .iter()
            .zip(self.agent_episodes.chunks_mut(self.assignments.len()))
            .zip(self.episodes.iter_mut().zip(&mut self.joints));
        for ((sub_env, agent_episodes), (episode, joint)) in
            copies.filter(|((sub_env, _), _)| sub_env.command != Command::Wait)
        {
            let placed = || {
                sub_env
                    .by_agent
                    .iter()
                    .filter_map(|agent_step| Some((agent_step, self.places.get(agent_step.agent)?.clone())))
            };
            for (agent_step, place) in placed().filter(|(agent_step, _)| !agent_step.obs.is_empty()) {
                let seen =
                    trainers[self.assignments[agent_step.agent]].adapter.step(sub_env.obs_of(agent_step));
                joint[place].iter_mut().zip(seen).for_each(|(own, seen)| *own = seen);
            }
            for agent_step in &sub_env.by_agent {
                let ((agent_episode, stream), trainer) = (
                    &mut agent_episodes[agent_step.agent],
                    &mut trainers[self.assignments[agent_step.agent]],
                );
                agent_episode.observe(*stream, agent_step, [sub_env.obs_of(agent_step), joint], trainer)?;
            }
            placed()
                .filter(|(agent_step, _)| agent_step.ends())
                .for_each(|(_, place)| joint[place].fill(f64::NAN));
            episode.length += u64::from(sub_env.command == Command::Step);
            for (name, value) in sub_env.info.iter().filter(|(_, value)| (*value as f32).is_finite()) {
                info.add(name, *value);
                update(&mut episode.info, name, |last| *last = *value);
                update(&mut episode.info_sums, name, |sum| *sum += value);
            }
            if sub_env.over {
                let agents = self.env.env_spec().agents.iter().zip(agent_episodes);
                episode.returns.extend(agents.filter_map(|(agent, (agent_episode, _))| {
                    agent_episode.total.take().map(|total| (agent.name.clone(), total))
                }));
                episode.total_reward = episode.returns.values().sum();
                self.finished.push(std::mem::take(episode));
            }
        }
        Ok(())
    }
}

impl AgentEpisode {
    /// A decision is complete once the agent has to act again, or has its end.
    fn observe(
        &mut self,
        stream: usize,
        &AgentStep { reward, terminated, truncated, .. }: &AgentStep,
        [obs, joint]: [&[f64]; 2],
        trainer: &mut PolicyTrainer,
    ) -> Result<()> {
        *self.total.get_or_insert(0.0) += reward;
        self.reward += reward;
        let ends = terminated || truncated;
        if obs.is_empty() && !ends {
            return Ok(());
        }
        let seen = (!obs.is_empty()).then(|| self.history.push(&trainer.adapter, obs));
        if !self.target.is_empty() {
            let next_obs = seen.unwrap_or(&self.obs);
            let step = Step {
                stream,
                obs: &self.obs,
                target: &self.target,
                reward: self.reward,
                next_obs,
                joint: [&self.joint, joint],
                terminated,
                truncated,
            };
            trainer.algorithm.observe(&mut trainer.state, step)?;
            self.target.clear();
        }
        self.obs.clear();
        self.obs.extend_from_slice(seen.unwrap_or_default());
        joint.clone_into(&mut self.joint);
        if ends {
            self.history.reset();
        }
        Ok(())
    }
}
