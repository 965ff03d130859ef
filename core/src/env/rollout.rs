//! Plays episodes of an environment.

use super::{Environment, Request, Spec};
use crate::data::rllib::{Recording, Transition};
use crate::error::{Result, require};
use crate::policy::{Policy, Session};
use crate::random::Random;
use crate::space::{Action, ActionSpace};
use crate::text::{actions, count};

/// Episodes that are played side by side.
const SLOTS: usize = 16;

/// An action, and its log-probability if it has one.
type Choice = (Action, Option<f64>);

/// Chooses for one observation.
pub type Actor<'a> = &'a dyn Fn(&[f64], &mut Random) -> Result<Choice>;

/// A state machine that plays a number of episodes. Episode `i` depends only on the seed and `i`.
pub struct Rollout {
    seeds: Random,
    left: usize,
    earlier: usize,
}

impl Rollout {
    pub fn new(episodes: usize, seed: u64) -> Self {
        Self { seeds: Random::new(seed, "rollout"), left: episodes, earlier: 0 }
    }

    /// Actors then get as many of the latest observations as `policy` takes.
    #[must_use]
    pub fn for_policy(self, policy: &Policy) -> Self {
        Self { earlier: policy.interface.earlier, ..self }
    }

    pub fn is_done(&self) -> bool {
        self.left == 0
    }

    /// Plays the next few episodes to their end. Gives none once all are played.
    pub fn step(&mut self, env: &mut dyn Environment, actor: Actor) -> Result<Vec<Recording>> {
        self.play(env, |playing, randoms| {
            playing.iter().map(|(slot, obs)| actor(obs, &mut randoms[*slot])).collect()
        })
    }

    /// The same for a policy that [fits](check_fit) the environment. It acts in all episodes at once.
    pub fn step_policy(&mut self, env: &mut dyn Environment, policy: &Policy) -> Result<Vec<Recording>> {
        self.earlier = policy.interface.earlier;
        self.play(env, |playing, _| {
            let outputs =
                policy.outputs(&playing.iter().flat_map(|(_, obs)| obs).copied().collect::<Vec<_>>());
            Ok(outputs
                .chunks_exact(policy.mlp.outputs())
                .map(|row| (policy.interface.action(row), None))
                .collect())
        })
    }

    /// `choose` gets the slot and observation of each episode that goes on, and every slot's generator.
    fn play(
        &mut self,
        env: &mut dyn Environment,
        choose: impl Fn(&[(usize, Vec<f64>)], &mut [Random]) -> Result<Vec<Choice>>,
    ) -> Result<Vec<Recording>> {
        let seeds: Vec<_> = (0..self.left.min(SLOTS)).map(|_| self.seeds.seed()).collect();
        self.left -= seeds.len();
        let mut randoms: Vec<_> = seeds.iter().map(|&seed| Random::new(seed, "actor")).collect();
        // Ids stay below 2^53, so that any JSON reader keeps them apart.
        let mut episodes: Vec<_> =
            seeds.iter().map(|seed| Recording { id: seed >> 11, steps: Vec::new() }).collect();
        let resets: Vec<_> =
            seeds.iter().enumerate().map(|(slot, &seed)| Request::Reset { slot, seed }).collect();
        let mut playing: Vec<_> =
            env.exchange(&resets)?.into_iter().map(|reply| reply.obs).enumerate().collect();
        let mut sessions = vec![Session::default(); seeds.len()];
        while !playing.is_empty() {
            let window =
                |(slot, obs): &(usize, Vec<f64>)| (*slot, sessions[*slot].push(obs, self.earlier).to_vec());
            let choices = choose(&playing.iter().map(window).collect::<Vec<_>>(), &mut randoms)?;
            let requests: Vec<_> = playing
                .iter()
                .zip(&choices)
                .map(|(&(slot, _), (action, _))| Request::Step { slot, action: action.clone() })
                .collect();
            let replies = env.exchange(&requests)?;
            for (((slot, obs), (action, log_prob)), reply) in
                std::mem::take(&mut playing).into_iter().zip(choices).zip(replies)
            {
                let (reward, terminated, truncated) = (reply.reward, reply.terminated, reply.truncated);
                if !terminated && !truncated {
                    playing.push((slot, reply.obs.clone()));
                }
                episodes[slot].steps.push(Transition {
                    obs,
                    action,
                    log_prob,
                    reward,
                    next_obs: reply.obs,
                    terminated,
                    truncated,
                });
            }
        }
        Ok(episodes)
    }
}

/// Refuses a policy that cannot act in an environment, and warns if their limits differ much.
pub fn check_fit(policy: &Policy, spec: &Spec) -> Result<Option<String>> {
    let width = policy.step_names().len();
    let message = format!(
        "it gives {}, but the policy takes {width}. Use the environment that the log came from.",
        count(spec.obs_width, "observation value")
    );
    require(width == spec.obs_width, "env.id", message)?;
    let (fits, differs) = match (policy.action_space(), &spec.actions) {
        (ActionSpace::Discrete { codes }, ActionSpace::Discrete { codes: allowed }) => {
            (codes.iter().all(|code| allowed.contains(code)), false)
        }
        (ActionSpace::Continuous { low, high }, ActionSpace::Continuous { low: least, high: most })
            if low.len() == least.len() =>
        {
            (
                true,
                (0..low.len()).any(|i| {
                    (low[i] - least[i]).abs().max((high[i] - most[i]).abs()) > 0.2 * (most[i] - least[i])
                }),
            )
        }
        _ => (false, false),
    };
    let both = format!(
        "the policy's actions are {}, but the environment's are {}.",
        actions(policy.action_space()),
        actions(&spec.actions)
    );
    require(fits, "env.id", format!("{both} Use the environment that the log came from."))?;
    Ok(differs.then(|| format!("{both} If the log's actions were normalised, train with --normalized-actions, --action-low and --action-high.")))
}
