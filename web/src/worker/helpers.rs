//! Works on several cores. Threads would need headers that a static host cannot be asked for, so
//! further workers each read the log, and fit some of the models or train some of the candidates.
//!
//! They take tasks from the back while this worker takes them from the front, whatever has been
//! taken. Any worker gives the same result for a task, so a helper that is slow or fails costs only time.

use std::cell::RefCell;
use std::rc::Rc;

use futures::future::{AbortHandle, abortable, join_all};
use offbeat_core::pipeline::{TaskId, TaskOutput};
use offbeat_core::run::{Progress, Stage};
use offbeat_core::session::Round;
use offbeat_policy::task::{Task, TaskProgress};
use wasm_bindgen_futures::spawn_local;

use super::channel::PAUSED;
use crate::client::{Remote, Worker};
use crate::protocol::{JobInputs, Reply, Request};

/// A worker's own memory and its sample of the episodes, beside its copy of the log.
const BYTES_PER_HELPER: f64 = 6e7;

thread_local! {
    static REMOTES: RefCell<Vec<Remote>> = const { RefCell::new(Vec::new()) };
}

pub fn pause(paused: bool) {
    REMOTES.with_borrow(|all| all.iter().for_each(|helper| drop(helper.send(&Request::Pause(paused)))));
}

struct Queue {
    /// The work that no helper has taken, each with its task's place and progress.
    free: Vec<(usize, TaskId, TaskProgress)>,
    done: Vec<(usize, TaskOutput)>,
}

/// Those of one round. Dropping it ends them.
pub struct Helpers {
    queue: Rc<RefCell<Queue>>,
    stop: AbortHandle,
}

impl Helpers {
    /// As many as there are tasks, cores and memory for. They have only a CPU, so they learn only if this worker does `on_cpu`.
    pub fn start(inputs: &JobInputs, round: &Round, on_cpu: bool) -> Self {
        let (mut portable, tasks) = (round.portable.clone(), &round.tasks);
        portable.retain(|(place, work)| *place > 0 && (on_cpu || !matches!(work, TaskId::Learn(_))));
        let free: Vec<_> =
            portable.into_iter().map(|(place, work)| (place, work, tasks[place].progress.clone())).collect();
        let copies = inputs.memory / (2.0 * round.log_bytes as f64 + BYTES_PER_HELPER);
        let amount = inputs.cores.min(copies as usize).saturating_sub(1).min(free.len());
        let queue = Rc::new(RefCell::new(Queue { free, done: Vec::new() }));
        let helpers: Vec<_> = (0..amount).map(|_| help(inputs.clone(), Rc::clone(&queue))).collect();
        let (work, stop) = abortable(join_all(helpers));
        if amount > 0 {
            spawn_local(async { drop(work.await) });
        }
        Self { queue, stop }
    }

    /// Takes in what the helpers have finished.
    pub fn gather(&self, tasks: &mut [Task<TaskOutput>]) {
        self.queue.borrow_mut().done.drain(..).for_each(|(place, output)| tasks[place].adopt(Ok(output)));
    }
}

impl Drop for Helpers {
    fn drop(&mut self) {
        self.stop.abort();
        REMOTES.take();
    }
}

async fn help(inputs: JobInputs, queue: Rc<RefCell<Queue>>) -> Option<()> {
    let mut worker = Worker::start(false).await.ok()?;
    REMOTES.with_borrow_mut(|all| all.push(worker.remote.clone()));
    pause(PAUSED.get());
    loop {
        let (place, task, task_progress) =
            queue.borrow_mut().free.pop().filter(|(_, _, progress)| progress.done() == 0)?;
        let watch = |progress: Progress, _| {
            if progress.stage == Stage::Judging {
                task_progress.raise(progress.share());
            }
        };
        let request = Request::Help(inputs.clone(), task);
        let Reply::Helped(output) = worker.ask(&request, watch).await.ok()? else { return None };
        queue.borrow_mut().done.push((place, output?));
    }
}
