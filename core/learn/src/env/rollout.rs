//! Plays whole episodes of an environment.

use offbeat_data::rllib::{Recording, Transition};
use offbeat_policy::error::Result;
use offbeat_policy::random::Random;
use offbeat_policy::space::Action;

use super::{Assignment, Command, Environment, ObsHistory, PolicyMap, SubEnv};

/// An action, and its log-probability if it has one.
type Choice = (Action, Option<f64>);

/// Chooses for one observation.
pub type Actor<'a> = &'a dyn Fn(&[f64], &mut Random) -> Result<Choice>;

/// One episode.
#[derive(Clone, Debug, Default)]
pub struct EpisodeResult {
    /// Each agent's, if it took part.
    pub returns: Vec<Option<f64>>,
    pub steps: usize,
    pub agent_steps: usize,
    /// If the episode was recorded: each trajectory of an agent, with its number.
    pub trajectories: Vec<(usize, Recording)>,
}

impl EpisodeResult {
    pub fn total_reward(&self) -> f64 {
        self.returns.iter().flatten().sum()
    }

    /// The mean return of those of some agents that took part.
    pub fn mean_of(&self, agents: impl Iterator<Item = usize>) -> Option<f64> {
        let returns: Vec<_> = agents.filter_map(|agent| self.returns[agent]).collect();
        (!returns.is_empty()).then(|| offbeat_policy::stats::mean(&returns))
    }
}

/// One agent in one episode.
#[derive(Clone, Default)]
struct RunningAgent {
    history: ObsHistory,
    /// The numbers of its latest action.
    previous: Vec<f64>,
    /// Its place among the trajectories, while one is being recorded.
    trajectory: Option<usize>,
}

struct RunningEpisode {
    seed: u64,
    random: Random,
    running_agents: Vec<RunningAgent>,
    played: EpisodeResult,
}

/// An agent that has to act.
struct Decision<'a> {
    episode: usize,
    agent: usize,
    /// As the environment gave it, and as the policy takes it.
    obs: &'a [f64],
    input: Vec<f64>,
    previous: Vec<f64>,
}

/// A state machine that plays a number of episodes. Episode `i` depends only on the seed and `i`.
pub struct Rollout {
    seeds: Random,
    left: usize,
    records: bool,
}

impl RunningEpisode {
    /// Takes in a reply, and adds whoever has to act now.
    fn observe<'a>(
        &mut self,
        episode: usize,
        sub_env: &'a SubEnv,
        assignments: Option<&[Assignment]>,
        decisions: &mut Vec<Decision<'a>>,
    ) {
        self.played.steps += usize::from(sub_env.command == Command::Step);
        for agent_step in &sub_env.by_agent {
            let (agent, obs, running_agent) =
                (agent_step.agent, sub_env.obs_of(agent_step), &mut self.running_agents[agent_step.agent]);
            *self.played.returns[agent].get_or_insert(0.0) += agent_step.reward;
            if let Some(step) = running_agent
                .trajectory
                .and_then(|trajectory| self.played.trajectories[trajectory].1.steps.last_mut())
            {
                step.reward += agent_step.reward;
                (step.terminated, step.truncated) = (agent_step.terminated, agent_step.truncated);
                step.next_obs = if obs.is_empty() { &step.obs } else { obs }.to_vec();
            }
            if agent_step.ends() {
                *running_agent = RunningAgent::default();
            } else if agent_step.acts() {
                let input = assignments
                    .map_or(obs, |assignments| running_agent.history.push(&assignments[agent].adapter, obs))
                    .to_vec();
                decisions.push(Decision {
                    episode,
                    agent,
                    obs,
                    input,
                    previous: std::mem::take(&mut running_agent.previous),
                });
            }
        }
    }

    fn record(&mut self, Decision { agent, obs, .. }: &Decision, (action, log_prob): Choice) {
        let trajectories = &mut self.played.trajectories;
        let trajectory = *self.running_agents[*agent].trajectory.get_or_insert_with(|| {
            // Ids stay below 2^53, so that any JSON reader keeps them apart.
            trajectories.push((
                *agent,
                Recording { id: self.seed >> 11 ^ trajectories.len() as u64, steps: Vec::new() },
            ));
            trajectories.len() - 1
        });
        let (obs, next_obs) = (obs.to_vec(), Vec::new());
        trajectories[trajectory].1.steps.push(Transition {
            obs,
            action,
            log_prob,
            reward: 0.0,
            next_obs,
            terminated: false,
            truncated: false,
        });
    }
}

impl Rollout {
    pub fn new(episodes: usize, seed: u64) -> Self {
        Self { seeds: Random::new(seed, "rollout"), left: episodes, records: false }
    }

    /// Episodes that policies play then keep their steps.
    pub fn record(&mut self, records: bool) {
        self.records = records;
    }

    pub fn is_done(&self) -> bool {
        self.left == 0
    }

    /// Plays and records the next few episodes of one agent. Gives none once all are played.
    pub fn step(&mut self, env: &mut dyn Environment, actor: Actor) -> Result<Vec<Recording>> {
        self.records = true;
        let played = self.play(env, None, |decisions, running| {
            decisions
                .iter()
                .map(|decision| actor(decision.obs, &mut running[decision.episode].random))
                .collect()
        })?;
        Ok(played
            .into_iter()
            .flat_map(|played| played.trajectories)
            .map(|(_, trajectory)| trajectory)
            .collect())
    }

    /// Plays the next few episodes with a policy for each agent. With a `variation`, it explores.
    pub fn step_policies(
        &mut self,
        env: &mut dyn Environment,
        policy_map: &PolicyMap,
        variation: Option<f64>,
    ) -> Result<Vec<EpisodeResult>> {
        let own = |decision: &Decision| policy_map.assignments[decision.agent].policy;
        self.play(env, Some(&policy_map.assignments), |decisions, running| {
            if let Some(variation) = variation {
                let explore = |decision: &Decision| {
                    let drawn = policy_map.policies[own(decision)].explore(
                        &decision.input,
                        (None, &decision.previous),
                        variation,
                        &mut running[decision.episode].random,
                    );
                    drawn.map(|(action, log_prob)| (action, Some(log_prob)))
                };
                return decisions.iter().map(explore).collect();
            }
            // Each policy acts in all episodes at once.
            let mut inputs = vec![(Vec::new(), Vec::new()); policy_map.policies.len()];
            for decision in decisions {
                let (rows, previous) = &mut inputs[own(decision)];
                rows.extend_from_slice(&decision.input);
                previous.push(&decision.previous[..]);
            }
            let all = policy_map
                .policies
                .iter()
                .zip(inputs)
                .map(|(policy, (rows, previous))| Ok(policy.act_on_rows(&rows, &previous)?.into_iter()));
            let mut actions = all.collect::<Result<Vec<_>>>()?;
            Ok(decisions.iter().filter_map(|decision| Some((actions[own(decision)].next()?, None))).collect())
        })
    }

    fn play(
        &mut self,
        env: &mut dyn Environment,
        assignments: Option<&[Assignment]>,
        choose: impl Fn(&[Decision], &mut [RunningEpisode]) -> Result<Vec<Choice>>,
    ) -> Result<Vec<EpisodeResult>> {
        let (agents, copies) = (env.env_spec().agents.len(), self.left.min(env.env_spec().copies));
        self.left -= copies;
        let episode = |seed| RunningEpisode {
            seed,
            random: Random::new(seed, "actor"),
            running_agents: vec![RunningAgent::default(); agents],
            played: EpisodeResult { returns: vec![None; agents], ..EpisodeResult::default() },
        };
        let mut running: Vec<_> = (0..copies).map(|_| episode(self.seeds.seed())).collect();
        let mut sub_envs: Vec<_> = running
            .iter()
            .map(|episode| SubEnv { command: Command::Reset(episode.seed), ..SubEnv::default() })
            .collect();
        while sub_envs.iter().any(|sub_env| sub_env.command != Command::Wait) {
            env.exchange(&mut sub_envs)?;
            let (mut decisions, mut actions) = (Vec::new(), vec![Vec::new(); copies]);
            for (at, sub_env) in
                sub_envs.iter().enumerate().filter(|(_, sub_env)| sub_env.command != Command::Wait)
            {
                running[at].observe(at, sub_env, assignments, &mut decisions);
            }
            for (decision, choice) in decisions.iter().zip(choose(&decisions, &mut running)?) {
                let numbers = choice.0.numbers();
                actions[decision.episode].extend(&numbers);
                running[decision.episode].running_agents[decision.agent].previous = numbers;
                running[decision.episode].played.agent_steps += 1;
                if self.records {
                    running[decision.episode].record(decision, choice);
                }
            }
            for (sub_env, actions) in sub_envs.iter_mut().zip(actions) {
                (sub_env.command, sub_env.actions) =
                    (if sub_env.over { Command::Wait } else { Command::Step }, actions);
            }
        }
        Ok(running.into_iter().map(|episode| episode.played).collect())
    }
}
