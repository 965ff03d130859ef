//! What a value network is fitted to: each step's next rewards, and the value of what follows them.
//!
//! Values are in standard units: the log's whole returns have a mean of 0 and a spread of 1 in them.
//! So no setting depends on the reward's units. A real ending is worth what no further reward is
//! worth in those units, and a time limit keeps the value of the last observation.

use offbeat_data::{Ending, Episode, few};
use offbeat_policy::stats::{moments, range};

use super::Experience;
use super::batch::Batch;
use super::experience::Resident;
use crate::nn::{Formula, Real, Tensor};

/// Returns are looked up for at most this many steps, and else worked out as they are drawn. Each trial of a
/// study has its own.
const LISTED_STEPS: usize = 1 << 16;

/// A step's return: `known + discount * (the value after step `last`)`.
#[derive(Clone, Copy, Debug, PartialEq)]
struct Return {
    known: f32,
    discount: f32,
    last: u32,
    /// If not, the step's own observation stands in for the one after it.
    has_next_obs: bool,
    has_next_action: bool,
}

/// What a return is worked out from.
#[derive(Clone, Copy)]
struct Rule {
    gamma: f64,
    n_step: usize,
    single_steps: bool,
    centre: f64,
    scale: f64,
}

impl Rule {
    fn standard(self, episode: &Episode, (sum, discount, last): (f64, f64, usize)) -> Return {
        Return {
            known: ((sum + (discount - 1.0) * self.centre) / self.scale) as f32,
            discount: discount as f32,
            last: (episode.start + last) as u32,
            has_next_obs: last + 1 < episode.len || episode.has_final_obs,
            has_next_action: last + 1 < episode.len,
        }
    }

    /// What [`partial_returns`] gives for one step.
    fn of_step(self, episode: &Episode, offset: usize, reward: impl Fn(usize) -> f64) -> Return {
        let stop = offset.saturating_add(self.n_step).min(episode.len);
        let add =
            |(sum, discount), step| (sum + discount * reward(episode.start + step), discount * self.gamma);
        let (sum, discount) = (offset..stop).fold((0.0, 1.0), add);
        let ends = stop == episode.len && (self.single_steps || episode.ending == Ending::Terminated);
        self.standard(episode, (sum, if ends { 0.0 } else { discount }, stop - 1))
    }
}

/// What is known of a return, and the discounted value of what follows.
#[derive(Clone, Copy, Debug)]
pub struct Discounted;

impl Formula<0, 3> for Discounted {
    fn of<R: Real>(self, _: [R; 0], [known, discount, later]: [R; 3]) -> R {
        known + discount * later
    }
}

pub struct Returns {
    /// One for each index of the experience, unless there are many.
    each: Vec<Return>,
    rule: Rule,
    /// One standard unit, in the reward's units.
    pub scale: f64,
    /// How much one step's reward can matter, in standard units.
    pub step_size: f64,
    /// If not, every true advantage is zero, and what a network finds is its own rounding. Weigh all steps alike then.
    pub differ: bool,
    /// The least and the greatest value that rewards in the logged range can add up to.
    possible: [f64; 2],
    next_obs: Resident,
    /// The later actions, and whether there are any.
    next_actions: [Resident; 2],
    /// The known parts of the returns, and the discounts.
    parts: [Resident; 2],
}

impl Returns {
    pub fn new(experience: &Experience, gamma: f64, n_step: usize) -> Self {
        let (view, episodes) = (experience.dataset.view(), few(&experience.episodes));
        // In a log of single decisions nothing follows any of them, whatever the flags say.
        let single_steps = experience.size() == experience.episodes.len();
        let of_episode = |episode: &Episode, n_step: usize| {
            let rewards: Vec<_> = episode.steps().map(|step| view.reward(step)).collect();
            partial_returns(&rewards, single_steps || episode.ending == Ending::Terminated, gamma, n_step)
        };
        let steps = episodes.iter().map(|episode| episode.len).sum::<usize>() as f64;
        let mean_reward = episodes.iter().map(|episode| view.episode_return(episode)).sum::<f64>() / steps;
        let usual_tail = mean_reward * (1.0 - gamma).recip().min(steps / episodes.len() as f64);
        let whole = || {
            let partial = episodes.iter().flat_map(|episode| of_episode(episode, usize::MAX));
            partial.map(|(sum, discount, _)| sum + discount * usual_tail)
        };
        let (centre, spread) = moments(whole);
        let scale = Some(spread.max(1e-6 * centre.abs())).filter(|scale| *scale > 1e-100).unwrap_or(1.0);

        let ends = experience.episodes.iter().any(|episode| episode.ending == Ending::Terminated);
        let rewards = episodes.iter().flat_map(Episode::steps).map(|step| view.reward(step));
        let whole_log = experience.is_large().then(|| experience.dataset.statistics().reward.range());
        let (low, high) =
            range(rewards.chain(ends.then_some(0.0)).chain(whole_log.into_iter().flat_map(<[f64; 2]>::from)));
        let reward_size = experience.dataset.reward_size(experience.training_episodes());
        let size = if single_steps { scale } else { reward_size };
        let rule = Rule { gamma, n_step, single_steps, centre, scale };
        let standard = |episode: &Episode| {
            let episode = *episode;
            of_episode(&episode, n_step).into_iter().map(move |partial| rule.standard(&episode, partial))
        };
        Self {
            each: episodes.iter().filter(|_| experience.size() <= LISTED_STEPS).flat_map(standard).collect(),
            rule,
            scale,
            step_size: if size > 0.0 { (size / scale).clamp(1e-3, 1.0) } else { 1.0 },
            differ: reward_size > 0.0,
            possible: [low, high]
                .map(|reward| ((reward / (1.0 - gamma).max(1e-9) - centre) / scale).clamp(-1e9, 1e9)),
            next_obs: Resident::default(),
            next_actions: Default::default(),
            parts: Default::default(),
        }
    }

    fn of(&self, experience: &Experience, indices: &[u32]) -> impl Iterator<Item = Return> {
        let view = experience.dataset.view();
        indices.iter().map(move |&index| {
            self.each.get(index as usize).copied().unwrap_or_else(|| {
                let (episode, offset) = experience.locate(index);
                self.rule.of_step(episode, offset, |step| view.reward(step))
            })
        })
    }

    fn column(&self, batch: &Batch, resident: &Resident, part: impl Fn(Return) -> f32) -> Tensor<2> {
        batch.rows(resident, 1, |indices| self.of(batch.experience, indices).map(&part).collect())
    }

    /// The observations that follow the rewards of a batch.
    pub fn next_obs(&self, batch: &Batch) -> Tensor<2> {
        let (experience, view) = (batch.experience, batch.experience.dataset.view());
        batch.rows(&self.next_obs, batch.experience.interface.obs_names.len(), |indices| {
            experience.scaled(self.of(experience, indices).map(|it| {
                if it.has_next_obs { view.next_obs(it.last as usize) } else { view.obs(it.last as usize) }
            }))
        })
    }

    /// The logged actions at those observations, and `[rows, 1]` flags that are 0 where there is none.
    pub fn next_actions(&self, batch: &Batch) -> (Tensor<2>, Tensor<2>) {
        let (experience, [actions, flags]) = (batch.experience, &self.next_actions);
        let actions = batch.rows(actions, experience.head.targets(), |indices| {
            let later = self.of(experience, indices).zip(indices).map(|(it, &index)| {
                index + (it.last - experience.step(index) as u32) + u32::from(it.has_next_action)
            });
            experience.action_values(&later.collect::<Vec<_>>())
        });
        (actions, self.column(batch, flags, |it| f32::from(it.has_next_action)))
    }

    /// Cuts values to those that the logged rewards allow. The value of an untried action can otherwise
    /// feed on itself without end.
    pub fn bounded(&self, values: Tensor<2>) -> Tensor<2> {
        values.clamp(self.possible[0], self.possible[1])
    }

    /// The n-step returns `[rows, 1]`, given the values of [`Returns::next_obs`].
    pub fn td_target(&self, batch: &Batch, later: Tensor<2>) -> Tensor<2> {
        let [known, discounts] = &self.parts;
        let known = self.column(batch, known, |it| it.known);
        Discounted.each([], [known, self.column(batch, discounts, |it| it.discount), later])
    }
}

/// For each step of an episode: the discounted sum of up to `n_step` rewards from it, the discount
/// of what follows them, and the last of those steps. Nothing follows a real ending.
fn partial_returns(rewards: &[f64], ends: bool, gamma: f64, n_step: usize) -> Vec<(f64, f64, usize)> {
    let mut to_go = vec![0.0; rewards.len() + 1];
    for step in (0..rewards.len()).rev() {
        to_go[step] = rewards[step] + gamma * to_go[step + 1];
    }
    let of_step = |step: usize| {
        let stop = step.saturating_add(n_step).min(rewards.len());
        let discount = gamma.powf((stop - step) as f64);
        (
            to_go[step] - discount * to_go[stop],
            if ends && stop == rewards.len() { 0.0 } else { discount },
            stop - 1,
        )
    };
    (0..rewards.len()).map(of_step).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_return_that_is_worked_out_when_drawn_equals_the_listed_one() {
        let rewards = [1.0, 2.0, 4.0, -3.0];
        for (ending, n_step) in [
            (Ending::Terminated, 1),
            (Ending::Terminated, 3),
            (Ending::Truncated, 2),
            (Ending::Incomplete, usize::MAX),
        ] {
            let episode = Episode { start: 10, len: 4, ending, has_final_obs: false, identity: 0 };
            let rule = Rule { gamma: 0.5, n_step, single_steps: false, centre: 1.0, scale: 2.0 };
            for (offset, partial) in
                partial_returns(&rewards, ending == Ending::Terminated, 0.5, n_step).into_iter().enumerate()
            {
                assert_eq!(
                    rule.of_step(&episode, offset, |step| rewards[step - 10]),
                    rule.standard(&episode, partial)
                );
            }
        }
    }

    #[test]
    fn a_time_limit_keeps_future_value_and_an_ending_does_not() {
        assert_eq!(
            partial_returns(&[1.0, 2.0, 4.0], false, 0.5, 2),
            [(2.0, 0.25, 1), (4.0, 0.25, 2), (4.0, 0.5, 2)]
        );
        assert_eq!(
            partial_returns(&[1.0, 2.0, 4.0], true, 0.5, 2),
            [(2.0, 0.25, 1), (4.0, 0.0, 2), (4.0, 0.0, 2)]
        );
        assert_eq!(partial_returns(&[1.0, 2.0, 4.0], true, 0.5, usize::MAX)[0], (3.0, 0.0, 2));
    }
}
