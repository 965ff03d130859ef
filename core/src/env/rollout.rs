//! Plays whole episodes of an environment.

use super::{Environment, Eyes, Order, Seat, Slot, Team};
use crate::data::rllib::{Recording, Transition};
use crate::error::Result;
use crate::random::Random;
use crate::space::Action;

/// An action, and its log-probability if it has one.
type Choice = (Action, Option<f64>);

/// Chooses for one observation.
pub type Actor<'a> = &'a dyn Fn(&[f64], &mut Random) -> Result<Choice>;

/// One episode.
#[derive(Clone, Debug, Default)]
pub struct Played {
    /// Each agent's, if it took part.
    pub returns: Vec<Option<f64>>,
    pub steps: usize,
    pub agent_steps: usize,
    /// If the episode was recorded: each stay of an agent, with its number.
    pub stays: Vec<(usize, Recording)>,
}

impl Played {
    pub fn total_reward(&self) -> f64 {
        self.returns.iter().flatten().sum()
    }

    /// The mean return of those of some agents that took part.
    pub fn mean_of(&self, agents: impl Iterator<Item = usize>) -> Option<f64> {
        let returns: Vec<_> = agents.filter_map(|agent| self.returns[agent]).collect();
        (!returns.is_empty()).then(|| crate::stats::mean(&returns))
    }
}

/// One agent in one episode.
#[derive(Clone, Default)]
struct Player {
    eyes: Eyes,
    /// Its place among the stays, while one is being recorded.
    stay: Option<usize>,
}

struct Game {
    seed: u64,
    random: Random,
    players: Vec<Player>,
    played: Played,
}

/// An agent that has to act.
struct Question<'a> {
    game: usize,
    agent: usize,
    /// As the environment gave it, and as the policy takes it.
    obs: &'a [f64],
    input: Vec<f64>,
}

/// A state machine that plays a number of episodes. Episode `i` depends only on the seed and `i`.
pub struct Rollout {
    seeds: Random,
    left: usize,
    records: bool,
}

impl Game {
    /// Takes in a reply, and adds whoever has to act now.
    fn hear<'a>(
        &mut self,
        game: usize,
        slot: &'a Slot,
        seats: Option<&[Seat]>,
        questions: &mut Vec<Question<'a>>,
    ) {
        self.played.steps += usize::from(slot.order == Order::Step);
        for turn in &slot.turns {
            let (agent, obs, player) = (turn.agent, slot.obs_of(turn), &mut self.players[turn.agent]);
            *self.played.returns[agent].get_or_insert(0.0) += turn.reward;
            if let Some(step) = player.stay.and_then(|stay| self.played.stays[stay].1.steps.last_mut()) {
                step.reward += turn.reward;
                (step.terminated, step.truncated) = (turn.terminated, turn.truncated);
                step.next_obs = if obs.is_empty() { &step.obs } else { obs }.to_vec();
            }
            if turn.ends() {
                *player = Player::default();
            } else if turn.acts() {
                let input = seats.map_or(obs, |seats| player.eyes.see(&seats[agent].feed, obs)).to_vec();
                questions.push(Question { game, agent, obs, input });
            }
        }
    }

    fn record(&mut self, Question { agent, obs, .. }: &Question, (action, log_prob): Choice) {
        let stays = &mut self.played.stays;
        let stay = *self.players[*agent].stay.get_or_insert_with(|| {
            // Ids stay below 2^53, so that any JSON reader keeps them apart.
            stays.push((*agent, Recording { id: self.seed >> 11 ^ stays.len() as u64, steps: Vec::new() }));
            stays.len() - 1
        });
        let (obs, next_obs) = (obs.to_vec(), Vec::new());
        stays[stay].1.steps.push(Transition {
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

    /// A team's episodes then keep their steps.
    pub fn record(&mut self, records: bool) {
        self.records = records;
    }

    pub fn is_done(&self) -> bool {
        self.left == 0
    }

    /// Plays and records the next few episodes of one agent. Gives none once all are played.
    pub fn step(&mut self, env: &mut dyn Environment, actor: Actor) -> Result<Vec<Recording>> {
        self.records = true;
        let played = self.play(env, None, |questions, games| {
            questions.iter().map(|asked| actor(asked.obs, &mut games[asked.game].random)).collect()
        })?;
        Ok(played.into_iter().flat_map(|played| played.stays).map(|(_, stay)| stay).collect())
    }

    /// Plays the next few episodes with a team. With a `variation`, it explores.
    pub fn step_team(
        &mut self,
        env: &mut dyn Environment,
        team: &Team,
        variation: Option<f64>,
    ) -> Result<Vec<Played>> {
        let own = |asked: &Question| team.seats[asked.agent].policy;
        self.play(env, Some(&team.seats), |questions, games| {
            if let Some(variation) = variation {
                let explore = |asked: &Question| {
                    let drawn = team.policies[own(asked)].explore(
                        &asked.input,
                        None,
                        variation,
                        &mut games[asked.game].random,
                    );
                    drawn.map(|(action, log_prob)| (action, Some(log_prob)))
                };
                return questions.iter().map(explore).collect();
            }
            // Each policy acts in all episodes at once.
            let mut inputs = vec![Vec::new(); team.policies.len()];
            questions.iter().for_each(|asked| inputs[own(asked)].extend_from_slice(&asked.input));
            let all = team
                .policies
                .iter()
                .zip(inputs)
                .map(|(policy, inputs)| Ok(policy.act_on_rows(&inputs)?.into_iter()));
            let mut actions = all.collect::<Result<Vec<_>>>()?;
            Ok(questions.iter().filter_map(|asked| Some((actions[own(asked)].next()?, None))).collect())
        })
    }

    fn play(
        &mut self,
        env: &mut dyn Environment,
        seats: Option<&[Seat]>,
        choose: impl Fn(&[Question], &mut [Game]) -> Result<Vec<Choice>>,
    ) -> Result<Vec<Played>> {
        let (agents, copies) = (env.roster().agents.len(), self.left.min(env.roster().copies));
        self.left -= copies;
        let game = |seed| Game {
            seed,
            random: Random::new(seed, "actor"),
            players: vec![Player::default(); agents],
            played: Played { returns: vec![None; agents], ..Played::default() },
        };
        let mut games: Vec<_> = (0..copies).map(|_| game(self.seeds.seed())).collect();
        let mut slots: Vec<_> =
            games.iter().map(|game| Slot { order: Order::Reset(game.seed), ..Slot::default() }).collect();
        while slots.iter().any(|slot| slot.order != Order::Wait) {
            env.exchange(&mut slots)?;
            let (mut questions, mut actions) = (Vec::new(), vec![Vec::new(); copies]);
            for (at, slot) in slots.iter().enumerate().filter(|(_, slot)| slot.order != Order::Wait) {
                games[at].hear(at, slot, seats, &mut questions);
            }
            for (asked, choice) in questions.iter().zip(choose(&questions, &mut games)?) {
                actions[asked.game].extend(choice.0.numbers());
                games[asked.game].played.agent_steps += 1;
                if self.records {
                    games[asked.game].record(asked, choice);
                }
            }
            for (slot, actions) in slots.iter_mut().zip(actions) {
                (slot.order, slot.actions) = (if slot.over { Order::Wait } else { Order::Step }, actions);
            }
        }
        Ok(games.into_iter().map(|game| game.played).collect())
    }
}
