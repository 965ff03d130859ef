//! Refuses what a user's environment must not give, before it reaches a network.

use super::protocol::MASK;
use super::{Agent, Environment, Order, Roster, Slot, Turn};
use crate::error::{Error, Place, Result};
use crate::random::Random;
use crate::space::ActionSpace;
use crate::text::count;

const MAX_AGENTS: usize = 10_000;
/// The most inputs or outputs of a network.
const MAX_WIDTH: usize = 1 << 16;
/// The steps of the check before training.
const CHECKED_STEPS: usize = 32;
/// An episode in which nobody acts for this many steps is taken to be stuck.
const MAX_IDLE: usize = 100_000;

/// An environment whose every reply is checked.
pub struct Guarded<E> {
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
    let choices = agent.actions.head().choices;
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
    } else if choices > 0 && agent.mask().is_none() && agent.obs.iter().any(|part| part.name == MASK) {
        format!(
            "has an `{MASK}` that does not fit its actions. Give it {}, one for each code of each choice",
            count(choices, "flag")
        )
    } else {
        return None;
    })
}

fn turn_fault(agent: &Agent, turn: &Turn, obs: &[f64]) -> Option<String> {
    let is_bad = |value: &f64| !(*value as f32).is_finite();
    if is_bad(&turn.reward) {
        return Some(format!("the reward is {:e}. Give a finite number", turn.reward));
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
    let mask = &obs[agent.mask().filter(|_| turn.acts())?];
    let is_stuck = agent.actions.logits().any(|choice| mask[choice].iter().all(|flag| *flag < 0.5));
    is_stuck.then(|| {
        format!("the `{MASK}` allows nothing. Allow at least one code of each choice, or end the episode")
    })
}

impl<E: Environment> Guarded<E> {
    /// `id` names it in messages.
    pub fn new(inner: E, id: &str) -> Result<Self> {
        let agents = &inner.roster().agents;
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

impl<E: Environment> Environment for Guarded<E> {
    fn roster(&self) -> &Roster {
        self.inner.roster()
    }

    fn exchange(&mut self, slots: &mut [Slot]) -> Result<()> {
        self.inner.exchange(slots)?;
        self.steps.resize(slots.len(), [0; 2]);
        let agents = &self.inner.roster().agents;
        for (slot, [step, acted]) in
            slots.iter().zip(&mut self.steps).filter(|(slot, _)| slot.order != Order::Wait)
        {
            *step = if slot.order == Order::Step { *step + 1 } else { 0 };
            if *step == 0 || slot.turns.iter().any(Turn::acts) {
                *acted = *step;
            }
            let of_agent = slot.turns.iter().find_map(|turn| {
                let (agent, fault) =
                    (&agents[turn.agent].name, turn_fault(&agents[turn.agent], turn, slot.obs_of(turn))?);
                Some(if agents.len() > 1 { format!("for the agent {agent:?}, {fault}") } else { fault })
            });
            let is_stuck = (*step == 0 && slot.over) || *step - *acted > MAX_IDLE;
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
    let (mut random, mut slots) = (Random::new(seed, "check"), [Slot::default()]);
    let (first, mut starts) = (Order::Reset(random.seed()), Vec::new());
    for step in 0..CHECKED_STEPS + 2 {
        let [slot] = &mut slots;
        slot.order = match step {
            0 | 1 => first,
            _ if slot.over => Order::Reset(random.seed()),
            _ => Order::Step,
        };
        let mut actions = Vec::new();
        for turn in slot.turns.iter().filter(|turn| turn.acts()) {
            let agent = &env.roster().agents[turn.agent];
            let mask = agent.mask().map(|mask| &slot.obs_of(turn)[mask]);
            let choose = |choice: std::ops::Range<usize>| {
                let allowed: Vec<_> = (0..choice.len())
                    .filter(|at| mask.is_none_or(|mask| mask[choice.start + at] >= 0.5))
                    .collect();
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
        slot.actions = actions;
        env.exchange(&mut slots)?;
        starts.extend((step < 2).then(|| slots[0].obs.clone()));
    }
    let doubt = "two resets with the same seed began differently, so this run cannot be repeated exactly. Draw all of the environment's luck from the seed that `reset` gets.";
    Ok((starts[0] != starts[1]).then(|| doubt.to_owned()))
}
