//! Judges on several cores. Threads would need headers that a static host cannot be asked for, so
//! further workers each read the log, and fit some of the evaluation's models.
//!
//! They take tasks from the back while this worker takes them from the front, whatever has been
//! taken. Any worker gives the same result for a task, so a helper that is slow or fails costs only time.

use std::cell::RefCell;
use std::rc::Rc;

use futures::future::{AbortHandle, abortable, join_all};
use offbeat_core::Result;
use offbeat_core::ope::{ModelOutcome, Task};
use offbeat_core::pipeline::{Pipeline, Progress, Stage};
use wasm_bindgen_futures::spawn_local;

use super::PAUSED;
use crate::client::{Remote, Worker};
use crate::protocol::{Order, Reply, Request};

/// A worker's own memory and its sample of the episodes, beside its copy of the log.
const BYTES_PER_HELPER: f64 = 6e7;

thread_local! {
    static REMOTES: RefCell<Vec<Remote>> = const { RefCell::new(Vec::new()) };
}

pub fn pause(paused: bool) {
    REMOTES.with_borrow(|all| all.iter().for_each(|helper| drop(helper.send(&Request::Pause(paused)))));
}

/// By task.
struct Board {
    /// The tasks that no helper has taken and this worker has not begun.
    free: std::ops::Range<usize>,
    shares: Vec<f64>,
    outcomes: Vec<Option<ModelOutcome>>,
}

/// Dropping it ends the helpers.
pub struct Helpers {
    board: Rc<RefCell<Board>>,
    stop: AbortHandle,
}

impl Helpers {
    /// As many as there are cores and memory for. `pipeline` is judging.
    pub fn start(order: &Order, pipeline: &mut Pipeline) -> Result<Self> {
        let (tasks, policy) = (pipeline.tasks().len(), pipeline.training().policy().to_bytes()?);
        let copies = order.memory / (2.0 * pipeline.judged().shape().bytes as f64 + BYTES_PER_HELPER);
        let amount = order.cores.min(tasks).min(copies as usize).saturating_sub(1);
        let board = Rc::new(RefCell::new(Board {
            free: 1..tasks,
            shares: vec![0.0; tasks],
            outcomes: vec![None; tasks],
        }));
        let helpers: Vec<_> =
            (0..amount).map(|_| help(order.clone(), policy.clone(), Rc::clone(&board))).collect();
        let (work, stop) = abortable(join_all(helpers));
        spawn_local(async { drop(work.await) });
        Ok(Self { board, stop })
    }

    /// Takes in what the helpers have finished, and gives the progress of all workers together.
    pub fn gather(&self, tasks: &mut [Task]) -> Progress {
        let (mut board, mut total) = (self.board.borrow_mut(), 0.0);
        for (index, task) in tasks.iter_mut().enumerate() {
            if task.progress() > 0.0 && index == board.free.start {
                board.free.start += 1;
            }
            board.outcomes[index].take().into_iter().for_each(|outcome| task.adopt(outcome));
            total += task.progress().max(board.shares[index]);
        }
        Progress::judging(total / tasks.len().max(1) as f64)
    }
}

impl Drop for Helpers {
    fn drop(&mut self) {
        self.stop.abort();
        REMOTES.take();
    }
}

async fn help(order: Order, policy: Vec<u8>, board: Rc<RefCell<Board>>) -> Option<()> {
    let mut worker = Worker::start(false).await.ok()?;
    REMOTES.with_borrow_mut(|all| all.push(worker.remote.clone()));
    pause(PAUSED.get());
    loop {
        let task = board.borrow_mut().free.next_back()?;
        let watch = |progress: Progress, _| {
            if progress.stage == Stage::Judging {
                board.borrow_mut().shares[task] = progress.share();
            }
        };
        let request = Request::Judge { order: order.clone(), policy: policy.clone(), task };
        let Reply::Judged(outcome) = worker.ask(&request, watch).await.ok()? else { return None };
        board.borrow_mut().outcomes[task] = outcome;
    }
}
