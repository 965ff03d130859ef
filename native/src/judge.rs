//! Runs an evaluation's tasks on threads, and puts its answer into words.

use std::num::NonZeroUsize;
use std::sync::Mutex;
use std::thread;

use offbeat_core::Result;
use offbeat_core::ope::{Assessment, Task};
use offbeat_core::pipeline::Progress;
use offbeat_core::stats::Interval;
use offbeat_core::text::{count, number, signed};
use pollster::block_on;

use crate::terminal::table;
use crate::watcher::Watcher;

/// Work between two reports of progress.
const BUDGET: u64 = 500;

/// Runs all tasks to their end, unless the watcher stops them.
pub fn run(tasks: &mut [Task], threads: Option<NonZeroUsize>, watcher: &dyn Watcher) -> Result<()> {
    let amount = tasks.len();
    let threads = threads.or(thread::available_parallelism().ok()).map_or(1, NonZeroUsize::get).min(amount);
    let (queue, total) = (Mutex::new(tasks.iter_mut()), Mutex::new(0.0));
    let next = || queue.lock().ok()?.next();
    let work = || {
        while let Some(task) = next() {
            let mut done = false;
            while !done {
                let before = task.progress();
                done = block_on(task.step(BUDGET));
                if let Ok(mut total) = total.lock() {
                    *total += task.progress() - before;
                    watcher.progress(Progress::judging(*total / amount as f64))?;
                }
            }
        }
        Ok(())
    };
    thread::scope(|scope| {
        for _ in 1..threads {
            // A thread that cannot start, or stops early, only leaves more tasks to the others.
            let _ = thread::Builder::new().spawn_scoped(scope, work);
        }
        work()
    })
}

/// The verdict, its reasons and its figures. `truth` is a further column for the same three rows.
pub fn describe(assessment: &Assessment, truth: Option<[Option<Interval>; 3]>) -> String {
    let mut text = format!("{}.\n", assessment.verdict.headline());
    assessment.reasons.iter().for_each(|reason| text += &format!("{reason}\n"));
    let figures = [
        ("Logged behaviour", assessment.behaviour, number as fn(f64) -> String),
        ("Policy", assessment.policy, number),
        ("Gain", assessment.gain, signed),
    ];
    let mut rows = vec![["Reward per episode", "Estimate", "95% interval"].map(String::from).to_vec()];
    rows[0].extend(truth.map(|_| "True value".to_owned()));
    for (index, (name, estimate, show)) in figures.into_iter().enumerate() {
        let value = |found: Option<Interval>| found.map_or("–".to_owned(), |found| show(found.value));
        let range =
            estimate.map_or("–".to_owned(), |found| format!("{} to {}", show(found.low), show(found.high)));
        rows.push(
            [name.to_owned(), value(estimate), range]
                .into_iter()
                .chain(truth.map(|truth| value(truth[index])))
                .collect(),
        );
    }
    if assessment.behaviour.is_some() {
        text += &format!(
            "\n{}\nJudged on {} that training never saw.\n",
            table(&rows),
            count(assessment.episodes, "episode")
        );
    }
    text
}
