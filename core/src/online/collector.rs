//! Steps the copies of an environment together, and hands each agent's decisions to its policy.

use serde::{Deserialize, Serialize};

use super::Episode;
use super::pupil::Pupil;
use super::tally::{Means, update};
use crate::algo::online::Step;
use crate::env::{Environment, Eyes, Order, Roster, Slot};
use crate::error::Result;
use crate::random::Random;
use crate::state::Vault;

/// One agent in one copy.
#[derive(Clone, Default, Serialize, Deserialize)]
struct Lane {
    eyes: Eyes,
    obs: Vec<f64>,
    /// Empty unless a decision waits for what follows it.
    target: Vec<f32>,
    /// The rewards since that decision, and in the whole episode.
    reward: f64,
    total: Option<f64>,
}

/// What one policy is asked in a round, and how much of its answer is used up.
#[derive(Clone, Default)]
struct Desk {
    obs: Vec<f64>,
    targets: Vec<f32>,
    used: usize,
    /// The lanes that have a stream so far.
    streams: usize,
}

pub struct Collector {
    env: Box<dyn Environment>,
    slots: Vec<Slot>,
    episodes: Vec<Episode>,
    /// Copy after copy, each with its stream among those of its policy.
    lanes: Vec<(Lane, usize)>,
    /// Each agent's policy.
    seats: Vec<usize>,
    desks: Vec<Desk>,
    seeds: Random,
    pub env_steps: u64,
    pub agent_steps: u64,
    /// Episodes that have ended, until they are taken.
    pub finished: Vec<Episode>,
}

impl Collector {
    pub fn new(env: Box<dyn Environment>, copies: usize, seats: Vec<usize>, seed: u64) -> Self {
        let mut desks = vec![Desk::default(); seats.iter().max().map_or(0, |last| last + 1)];
        let lane = |policy: &usize| {
            desks[*policy].streams += 1;
            (Lane::default(), desks[*policy].streams - 1)
        };
        Self {
            env,
            slots: vec![Slot { over: true, ..Slot::default() }; copies],
            episodes: vec![Episode::default(); copies],
            lanes: seats.iter().cycle().take(copies * seats.len()).map(lane).collect(),
            seats,
            desks,
            seeds: Random::new(seed, "episodes"),
            env_steps: 0,
            agent_steps: 0,
            finished: Vec::new(),
        }
    }

    pub fn roster(&self) -> &Roster {
        self.env.roster()
    }

    /// Where the environment's own state is out of reach, reading this begins new episodes.
    pub fn keep(&mut self, pupils: &mut [Pupil], vault: &mut Vault) -> Result<()> {
        vault.value("seeds", &mut self.seeds)?;
        vault.value("env_steps", &mut self.env_steps)?;
        vault.value("agent_steps", &mut self.agent_steps)?;
        if self.env.keep(vault)? {
            vault.value("slots", &mut self.slots)?;
            vault.value("episodes", &mut self.episodes)?;
            vault.value("lanes", &mut self.lanes)?;
        } else if vault.is_reading() {
            pupils.iter_mut().for_each(|pupil| pupil.method.cut_streams());
        }
        Ok(())
    }

    /// One step of every copy.
    pub fn round(&mut self, pupils: &mut [Pupil], info: &mut Means) -> Result<()> {
        if self.slots.iter().any(|slot| slot.over) {
            for slot in &mut self.slots {
                slot.order = if slot.over { Order::Reset(self.seeds.seed()) } else { Order::Wait };
            }
            self.exchange(pupils, info)?;
        }
        self.decide(pupils)?;
        self.exchange(pupils, info)?;
        self.env_steps += self.slots.len() as u64;
        Ok(())
    }

    /// Each policy acts for all of its agents at once.
    fn decide(&mut self, pupils: &mut [Pupil]) -> Result<()> {
        for (slot, lanes) in self.slots.iter().zip(self.lanes.chunks(self.seats.len())) {
            for turn in slot.turns.iter().filter(|turn| turn.acts()) {
                self.desks[self.seats[turn.agent]].obs.extend_from_slice(&lanes[turn.agent].0.obs);
            }
        }
        for (desk, Pupil { student, method, .. }) in
            self.desks.iter_mut().zip(&mut *pupils).filter(|(desk, _)| !desk.obs.is_empty())
        {
            desk.targets.clear();
            student.note(&desk.obs);
            method.act(student, &desk.obs, &mut desk.targets)?;
            desk.obs.clear();
            desk.used = 0;
        }
        for (slot, lanes) in self.slots.iter_mut().zip(self.lanes.chunks_mut(self.seats.len())) {
            slot.order = Order::Step;
            slot.actions.clear();
            for turn in slot.turns.iter().filter(|turn| turn.acts()) {
                let (policy, (lane, _)) = (self.seats[turn.agent], &mut lanes[turn.agent]);
                let (desk, student) = (&mut self.desks[policy], &pupils[policy].student);
                lane.target.extend_from_slice(&desk.targets[desk.used..][..student.target_width()]);
                (lane.reward, desk.used) = (0.0, desk.used + lane.target.len());
                student.write(&lane.target, &mut slot.actions);
                self.agent_steps += 1;
            }
        }
        Ok(())
    }

    fn exchange(&mut self, pupils: &mut [Pupil], info: &mut Means) -> Result<()> {
        self.env.exchange(&mut self.slots)?;
        let copies = self.slots.iter().zip(self.lanes.chunks_mut(self.seats.len())).zip(&mut self.episodes);
        for ((slot, lanes), episode) in copies.filter(|((slot, _), _)| slot.order != Order::Wait) {
            for turn in &slot.turns {
                let ((lane, stream), pupil) = (&mut lanes[turn.agent], &mut pupils[self.seats[turn.agent]]);
                lane.hear(*stream, slot.obs_of(turn), turn.reward, [turn.terminated, turn.truncated], pupil)?;
            }
            episode.length += u64::from(slot.order == Order::Step);
            for (name, value) in slot.info.iter().filter(|(_, value)| (*value as f32).is_finite()) {
                info.add(name, *value);
                update(&mut episode.info, name, |last| *last = *value);
                update(&mut episode.info_sums, name, |sum| *sum += value);
            }
            if slot.over {
                let agents = self.env.roster().agents.iter().zip(lanes);
                episode.returns.extend(agents.filter_map(|(agent, (lane, _))| {
                    lane.total.take().map(|total| (agent.name.clone(), total))
                }));
                episode.total_reward = episode.returns.values().sum();
                self.finished.push(std::mem::take(episode));
            }
        }
        Ok(())
    }
}

impl Lane {
    /// A decision is complete once the agent has to act again, or has its end.
    fn hear(
        &mut self,
        stream: usize,
        obs: &[f64],
        reward: f64,
        [terminated, truncated]: [bool; 2],
        pupil: &mut Pupil,
    ) -> Result<()> {
        *self.total.get_or_insert(0.0) += reward;
        self.reward += reward;
        let ends = terminated || truncated;
        if obs.is_empty() && !ends {
            return Ok(());
        }
        let seen = (!obs.is_empty()).then(|| self.eyes.see(&pupil.feed, obs));
        if !self.target.is_empty() {
            let next_obs = seen.unwrap_or(&self.obs);
            let step = Step {
                stream,
                obs: &self.obs,
                target: &self.target,
                reward: self.reward,
                next_obs,
                terminated,
                truncated,
            };
            pupil.method.observe(&mut pupil.student, step)?;
            self.target.clear();
        }
        self.obs.clear();
        self.obs.extend_from_slice(seen.unwrap_or_default());
        if ends {
            self.eyes.forget();
        }
        Ok(())
    }
}
