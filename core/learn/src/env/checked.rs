//! Refuses what a user's environment must not give, before it reaches a network.

use offbeat_policy::error::{Error, Place, Result};
use offbeat_policy::random::Random;
use offbeat_policy::space::ActionSpace;
use offbeat_policy::text::count;

use super::{Agent, AgentStep, Command, EnvSpec, Environment, SubEnv};

const MAX_AGENTS: usize = 10_000;
/// The most inputs or outputs of a network.
const MAX_WIDTH: usize = 1 << 16;
/// The steps of the check before training.
const CHECKED_STEPS: usize = 32;
/// An episode in which nobody acts for this many steps is taken to be stuck.
const MAX_IDLE: usize = 100_000;

/// An environment whose every reply is checked.
pub struct CheckedEnv<E> {
    inner: E,
    id: String,
    /// Each copy's steps in its episode, and the last of them after which somebody acted.
    steps: Vec<[usize; 2]>,
}

fn refuse(id: &str, message: String) -> Error {
    Error::Data(Place::in_file(id), message)
}

fn spaces_fault(agent: &Agent) -> Option<String> {
    let (low, high) = agent.actions.limits();
    let codes = agent.obs.iter().flat_map(|part| &part.codes).map(|codes| codes.end.abs_diff(codes.start));
    let inputs = codes.fold(agent.obs_width() as u64, u64::saturating_add);
    Some(if agent.obs_width() == 0 || agent.actions.outputs() == 0 {
        "has no observation or no action. Give both at least one number".to_owned()
    } else if inputs.max(agent.actions.outputs() as u64) > MAX_WIDTH as u64 {
        format!(
            "needs a network with more than {MAX_WIDTH} inputs or outputs. Use smaller spaces; there are no layers for images"
        )
    } else if low.len() != high.len()
        || low.iter().zip(high).any(|(low, high)| !(0.0..1e30).contains(&(high - low)))
    {
        "has an action without finite limits. Give its space the least and the greatest value that make sense"
            .to_owned()
    } else if matches!(&agent.actions, ActionSpace::Discrete { codes } if !codes.is_sorted_by(|a, b| a < b)) {
        "has codes that do not ascend. Sort them, and give each once".to_owned()
    } else {
        return None;
    })
}

fn agent_step_fault(agent: &Agent, agent_step: &AgentStep, obs: &[f64]) -> Option<String> {
    let is_bad = |value: &f64| !(*value as f32).is_finite();
    if is_bad(&agent_step.reward) {
        return Some(format!("the reward is {:e}. Give a finite number", agent_step.reward));
    } else if obs.is_empty() {
        return None;
    } else if obs.len() != agent.obs_width() {
        return Some(format!(
            "the observation has {}, and its space {}. Make them agree",
            count(obs.len(), "number"),
            agent.obs_width()
        ));
    } else if let Some(at) = obs.iter().position(is_bad) {
        return Some(format!(
            "the observation's {:?} is {:e}. Give a finite number",
            agent.obs_names()[at],
            obs[at]
        ));
    }
    let mut start = 0;
    for part in &agent.obs {
        for (at, codes) in (start..).zip(&part.codes) {
            if obs[at].fract() != 0.0 || !codes.contains(&(obs[at] as i64)) {
                let name = &agent.obs_names()[at];
                return Some(format!(
                    "the observation's {name:?} is {}, but its space has the codes from {} to {}. Make them agree",
                    obs[at],
                    codes.start,
                    codes.end - 1
                ));
            }
        }
        start += part.width;
    }
    let is_stuck = !agent.mask.is_empty()
        && agent_step.acts()
        && agent.actions.logits().any(|logits| agent.allowed(obs, logits).next().is_none());
    is_stuck.then(|| {
        "the `action_mask` allows nothing. Allow at least one code of each choice, or end the episode".into()
    })
}

impl<E: Environment> CheckedEnv<E> {
    /// `id` names it in messages.
    pub fn new(inner: E, id: &str) -> Result<Self> {
        let agents = &inner.env_spec().agents;
        if !(1..=MAX_AGENTS).contains(&agents.len()) {
            return Err(refuse(
                id,
                format!("it has {}. Give it from 1 to {MAX_AGENTS}.", count(agents.len(), "agent")),
            ));
        }
        if let Some((name, fault)) = agents.iter().find_map(|agent| Some((&agent.name, spaces_fault(agent)?)))
        {
            let who = if agents.len() > 1 { format!("the agent {name:?}") } else { "it".into() };
            return Err(refuse(id, format!("{who} {fault}.")));
        }
        Ok(Self { inner, id: id.to_owned(), steps: Vec::new() })
    }
}

impl<E: Environment> Environment for CheckedEnv<E> {
    fn env_spec(&self) -> &EnvSpec {
        self.inner.env_spec()
    }

    fn exchange(&mut self, sub_envs: &mut [SubEnv]) -> Result<()> {
        self.inner.exchange(sub_envs)?;
        self.steps.resize(sub_envs.len(), [0; 2]);
        let agents = &self.inner.env_spec().agents;
        for (sub_env, [step, acted]) in
            sub_envs.iter().zip(&mut self.steps).filter(|(sub_env, _)| sub_env.command != Command::Wait)
        {
            *step = if sub_env.command == Command::Step { *step + 1 } else { 0 };
            if *step == 0 || sub_env.by_agent.iter().any(AgentStep::acts) {
                *acted = *step;
            }
            let of_agent = sub_env.by_agent.iter().find_map(|agent_step| {
                let (agent, fault) = (
                    &agents[agent_step.agent].name,
                    agent_step_fault(&agents[agent_step.agent], agent_step, sub_env.obs_of(agent_step))?,
                );
                Some(if agents.len() > 1 { format!("for the agent {agent:?}, {fault}") } else { fault })
            });
            let is_stuck = (*step == 0 && sub_env.over) || *step - *acted > MAX_IDLE;
            if let Some(fault) = of_agent
                .or_else(|| is_stuck.then(|| "no agent is there to act. Give one an observation".into()))
            {
                let when =
                    if *step == 0 { "at a reset".into() } else { format!("at step {step} of an episode") };
                return Err(refuse(&self.id, format!("{when}, {fault}.")));
            }
        }
        Ok(())
    }
}

/// Plays a few steps at random, so that a fault shows before training does. Gives what is doubtful.
pub fn check(env: &mut dyn Environment, seed: u64) -> Result<Option<String>> {
    let (mut random, mut sub_envs) = (Random::new(seed, "check"), [SubEnv::default()]);
    let (first, mut starts) = (Command::Reset(random.seed()), Vec::new());
    for step in 0..CHECKED_STEPS + 2 {
        let [sub_env] = &mut sub_envs;
        sub_env.command = match step {
            0 | 1 => first,
            _ if sub_env.over => Command::Reset(random.seed()),
            _ => Command::Step,
        };
        let mut actions = Vec::new();
        for agent_step in sub_env.by_agent.iter().filter(|agent_step| agent_step.acts()) {
            let agent = &env.env_spec().agents[agent_step.agent];
            let choose = |logits| {
                let allowed: Vec<_> = agent.allowed(sub_env.obs_of(agent_step), logits).collect();
                allowed[random.below(allowed.len())]
            };
            let (choices, (low, high)) =
                (agent.actions.logits().map(choose).collect::<Vec<_>>(), agent.actions.limits());
            agent.actions.write(
                &choices,
                low.iter().zip(high).map(|(low, high)| random.uniform(*low, *high)),
                &mut actions,
            );
        }
        sub_env.actions = actions;
        env.exchange(&mut sub_envs)?;
        starts.extend((step < 2).then(|| sub_envs[0].obs.clone()));
    }
    let doubt = "two resets with the same seed began differently, so this run cannot be repeated exactly. Draw all of the environment's randomness from the seed that `reset` gets.";
    Ok((starts[0] != starts[1]).then(|| doubt.to_owned()))
}
