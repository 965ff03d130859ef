//! Makes the updates of an algorithm on a log, or of several as one stack.

use std::ops::{Deref, DerefMut};

use offbeat_policy::error::Result;
use offbeat_policy::random::Random;

use super::experience::Experience;
use super::offline::{Algorithm, Parts};
use crate::nn::{Learner, LossMeans, StackQueue, Tensor, Ticket, is_cpu};

/// All that updates change.
pub struct Trainee {
    pub algorithm: Box<dyn Algorithm>,
    pub random: Random,
    pub losses: LossMeans,
}

/// One that several trainings learn from.
pub struct SharedExperience {
    pub experience: Experience,
    queue: StackQueue<Trainee>,
}

impl From<Experience> for SharedExperience {
    fn from(experience: Experience) -> Self {
        Self { experience, queue: StackQueue::default() }
    }
}

/// A trainee that may join others of the same experience on a GPU.
pub struct Member {
    /// Absent while it is in the queue.
    trainee: Option<Trainee>,
    /// Equal for those that can be stacked, and how many of them the device has room for. Absent if it cannot be.
    kind: Option<(String, usize)>,
    queue: StackQueue<Trainee>,
    ticket: Option<Ticket<Trainee>>,
}

const PUT_BACK: &str = "the queue always gives a trainee back";

impl Deref for Member {
    type Target = Trainee;

    fn deref(&self) -> &Trainee {
        self.trainee.as_ref().expect(PUT_BACK)
    }
}

impl DerefMut for Member {
    fn deref_mut(&mut self) -> &mut Trainee {
        self.trainee.as_mut().expect(PUT_BACK)
    }
}

impl Member {
    /// `kind` gets the keys of the algorithm's [`Parts`].
    pub fn new(
        mut trainee: Trainee,
        SharedExperience { experience, queue }: &SharedExperience,
        kind: impl FnOnce(&[&str]) -> (String, usize),
    ) -> Self {
        // A large log is drawn from through a window of each training's own.
        let can_share = !is_cpu(&experience.device) && !experience.is_large();
        let kind = trainee.algorithm.parts().filter(|_| can_share).map(|parts| kind(parts.keys));
        Self { trainee: Some(trainee), kind, queue: queue.clone(), ticket: None }
    }

    /// Makes one update, or so many `together` while others train too. Says how many it made.
    pub fn advance(&mut self, experience: &Experience, together: u64) -> Result<u64> {
        if self.kind.is_some() && self.ticket.is_none() {
            self.ticket = self.queue.ticket();
        }
        let Some(((kind, most), ticket)) =
            self.kind.as_ref().zip(self.ticket.as_ref().filter(|own| !own.is_alone()))
        else {
            train(std::slice::from_mut(self), experience, 1);
            return Ok(1);
        };
        let (key, own) = (format!("{together} {kind}"), self.trainee.take().expect(PUT_BACK));
        let (own, result) = ticket.run(&key, own, *most, |members| train(members, experience, together));
        self.trainee = Some(own);
        result.map(|()| together)
    }

    /// Others no longer wait for it.
    pub fn leave(&mut self) {
        self.ticket = None;
    }
}

/// Several `members` must have parts, and differ in nothing else.
pub fn train(members: &mut [Trainee], experience: &Experience, updates: u64) {
    let run = |algorithm: &mut dyn Algorithm, randoms: &mut [Random], losses: &mut LossMeans| {
        for _ in 0..updates {
            algorithm.update(experience, randoms).into_iter().for_each(|(name, loss)| losses.add(name, loss));
        }
    };
    if let [Trainee { algorithm, random, losses }] = members {
        return run(&mut **algorithm, std::slice::from_mut(random), losses);
    }
    let all: Vec<_> = members.iter_mut().map(parts).collect();
    let learner =
        |at: usize| Learner::stack(&all.iter().map(|own| &*own.learners[at]).collect::<Vec<_>>(), updates);
    let number = |at: usize| Tensor::cat(all.iter().map(|own| own.numbers[at].clone()).collect(), 0);
    let mut learners: Vec<_> = (0..all[0].learners.len()).map(learner).collect();
    let mut numbers: Vec<_> = (0..all[0].numbers.len()).map(number).collect();

    // The first member lends its algorithm.
    let mut swap = |first: &mut Trainee| {
        let own = parts(first);
        own.learners.into_iter().zip(&mut learners).for_each(|(own, other)| std::mem::swap(own, other));
        own.numbers.into_iter().zip(&mut numbers).for_each(|(own, other)| std::mem::swap(own, other));
    };
    let (mut randoms, mut losses): (Vec<_>, _) =
        (members.iter().map(|own| own.random.clone()).collect(), LossMeans::default());
    swap(&mut members[0]);
    run(&mut *members[0].algorithm, &mut randoms, &mut losses);
    swap(&mut members[0]);

    for (at, (member, random)) in members.iter_mut().zip(randoms).enumerate() {
        let own = parts(member);
        own.learners.into_iter().zip(&learners).for_each(|(own, stack)| own.take_from(stack, at));
        own.numbers.into_iter().zip(&numbers).for_each(|(own, stack)| *own = stack.clone().narrow(0, at, 1));
        member.losses.add_member(&losses, at);
        member.random = random;
    }
}

fn parts(member: &mut Trainee) -> Parts<'_> {
    member.algorithm.parts().expect("only an algorithm with parts is stacked")
}
