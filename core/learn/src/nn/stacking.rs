//! Brings together threads that train networks of one shape on a GPU, so that one of them trains all as a *stack*.
//!
//! A stack has several *members*. Row `r` of its batch is that of member `r % members`, and each member's parameters
//! follow those of the one before. A small update is all launches, and a stack takes no more of those than one member.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, OnceLock};

use offbeat_policy::error::Result;
use offbeat_policy::panics::caught;
use offbeat_policy::random::Random;
use offbeat_policy::task::lock;

use super::gpu::gpu_failure;

pub const MAX_MEMBERS: usize = 16;
/// The pauses for which a stack waits for a member that is busy with something else, such as a report.
const PATIENCE: usize = 500;
/// The key of one that took longer. It is not waited for again until it is back.
const LATE: &str = "late";

static PAUSE: OnceLock<fn()> = OnceLock::new();

/// Lets threads wait for each other from now on. `pause` sleeps for about a millisecond.
pub fn allow_stacks(pause: fn()) {
    PAUSE.get_or_init(|| pause);
}

/// One row of `width` from each list in turn.
pub fn interleave<T: Copy>(lists: &[impl AsRef<[T]>], width: usize) -> Vec<T> {
    let rows = 0..lists[0].as_ref().len() / width;
    rows.flat_map(|row| lists.iter().flat_map(move |own| &own.as_ref()[row * width..][..width]))
        .copied()
        .collect()
}

/// The rows that each member `draw`s from its own generator, in a stack's order.
pub fn draw_for_each<T: Copy>(
    randoms: &mut [Random],
    width: usize,
    draw: impl Fn(&mut Random) -> Vec<T>,
) -> Vec<T> {
    match randoms {
        [random] => draw(random),
        all => interleave(&all.iter_mut().map(draw).collect::<Vec<_>>(), width),
    }
}

enum Stage<M> {
    Away,
    Waiting(M),
    Running,
    Done(M, Result<()>),
}

/// Each ticket's latest key, and its stage.
type Tickets<M> = BTreeMap<usize, (String, Stage<M>)>;

pub struct StackQueue<M>(Arc<Mutex<Tickets<M>>>);

impl<M> Default for StackQueue<M> {
    fn default() -> Self {
        Self(Arc::default())
    }
}

impl<M> Clone for StackQueue<M> {
    fn clone(&self) -> Self {
        Self(Arc::clone(&self.0))
    }
}

impl<M> StackQueue<M> {
    /// There is none where threads cannot wait.
    pub fn ticket(&self) -> Option<Ticket<M>> {
        let (pause, mut tickets) = (*PAUSE.get()?, lock(&self.0));
        let number = tickets.last_key_value().map_or(0, |(last, _)| last + 1);
        tickets.insert(number, (String::new(), Stage::Away));
        Some(Ticket { queue: self.clone(), number, pause })
    }
}

/// One member's place in a queue. Others wait for it while it exists.
pub struct Ticket<M> {
    queue: StackQueue<M>,
    number: usize,
    pause: fn(),
}

impl<M> Drop for Ticket<M> {
    fn drop(&mut self) {
        lock(&self.queue.0).remove(&self.number);
    }
}

impl<M> Ticket<M> {
    pub fn is_alone(&self) -> bool {
        lock(&self.queue.0).len() == 1
    }

    /// Has `work` done for this `member` and up to `most` in all, whose `key` says that any one's `work` serves all.
    pub fn run(&self, key: &str, member: M, most: usize, work: impl Fn(&mut [M])) -> (M, Result<()>) {
        // One without a key has yet to come for the first time.
        let (mut patience, is_expected) = (PATIENCE, |own: &str| own == key || own.is_empty());
        lock(&self.queue.0).insert(self.number, (key.to_owned(), Stage::Waiting(member)));
        loop {
            let mut tickets = lock(&self.queue.0);
            let count = |is: fn(&Stage<M>) -> bool| {
                tickets.values().filter(|(own, stage)| is_expected(own) && is(stage)).count()
            };
            let waiting = count(|stage| matches!(stage, Stage::Waiting(_)));
            let (running, all) = (count(|stage| matches!(stage, Stage::Running)), count(|_| true));
            let leads = waiting >= most.min(all) || (running == 0 && patience == 0);
            patience = if running > 0 { PATIENCE } else { patience.saturating_sub(1) };

            let own = &mut tickets.get_mut(&self.number).expect("only dropping removes a ticket").1;
            match std::mem::replace(own, Stage::Away) {
                Stage::Done(member, result) => return (member, result),
                Stage::Waiting(member) if leads => {
                    *own = Stage::Running;
                    let (mut numbers, mut members) = (vec![self.number], vec![member]);
                    for (number, (own, stage)) in tickets.iter_mut().filter(|(_, (own, _))| is_expected(own))
                    {
                        match std::mem::replace(stage, Stage::Running) {
                            Stage::Waiting(member) if members.len() < most => {
                                numbers.push(*number);
                                members.push(member);
                            }
                            Stage::Away if patience == 0 => (*own, *stage) = (LATE.to_owned(), Stage::Away),
                            other => *stage = other,
                        }
                    }
                    drop(tickets);
                    let result = caught(|| work(&mut members)).map_err(|cause| gpu_failure(&cause));
                    let done = members
                        .into_iter()
                        .map(|member| (key.to_owned(), Stage::Done(member, result.clone())));
                    lock(&self.queue.0).extend(numbers.into_iter().zip(done));
                }
                other => {
                    *own = other;
                    drop(tickets);
                    (self.pause)();
                }
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use std::thread;

    use super::*;

    /// What each thread's member learns of the stack that it was in. None runs before all have a ticket.
    fn stacks(keys: &[&str], most: usize, work: fn(&mut [usize])) -> Vec<(usize, Result<()>)> {
        allow_stacks(|| thread::sleep(std::time::Duration::from_millis(1)));
        let queue = StackQueue::default();
        let tickets: Vec<_> = keys.iter().map(|_| queue.ticket().unwrap()).collect();
        // One that runs keeps the others waiting, however slowly their threads start.
        let hold = |key: &str| (key.to_owned(), Stage::Running);
        lock(&queue.0).extend([(100, hold("a")), (101, hold("b"))]);
        thread::scope(|scope| {
            let run = |(ticket, key): (Ticket<usize>, _)| scope.spawn(move || ticket.run(key, 0, most, work));
            let threads: Vec<_> = tickets.into_iter().zip(keys.iter().copied()).map(run).collect();
            while lock(&queue.0).values().any(|(key, _)| key.is_empty()) {
                thread::yield_now();
            }
            lock(&queue.0).retain(|number, _| *number < 100);
            threads.into_iter().map(|thread| thread.join().unwrap()).collect()
        })
    }

    #[test]
    fn members_with_one_key_run_together_up_to_the_limit() {
        let sizes = |keys, most| -> Vec<_> {
            stacks(keys, most, |all| all.fill(all.len())).into_iter().map(|(size, _)| size).collect()
        };
        assert_eq!(sizes(&["a", "b", "a", "a", "b"], 16), [3, 2, 3, 3, 2]);
        assert_eq!(sizes(&["a"; 4], 2), [2; 4]);
    }

    #[test]
    fn a_failure_reaches_every_member() {
        let found = stacks(&["a"; 3], 16, |_| panic!("lost"));
        assert!(found.iter().all(|(_, result)| *result == Err(gpu_failure("lost"))));
    }

    #[test]
    fn a_member_that_stays_away_is_not_waited_for_without_end() {
        stacks(&[], 1, |_| ());
        let queue = StackQueue::default();
        let [own, other] = [(); 2].map(|()| queue.ticket().unwrap());
        assert_eq!(own.run("a", 0, 16, |all| all.fill(all.len())), (1, Ok(())));
        assert_eq!(lock(&queue.0)[&other.number].0, LATE);
    }
}
