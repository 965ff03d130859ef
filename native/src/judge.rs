//! Runs an evaluation's tasks on threads, and puts its answer into words.

use std::num::NonZeroUsize;
use std::sync::Mutex;
use std::thread;

use offbeat_core::Result;
use offbeat_core::ope::{Assessment, Evaluation};
use offbeat_core::stats::Interval;
use offbeat_core::text::{count, number, signed};
use pollster::block_on;

use crate::terminal::{progress, table};

/// Work between two moves of the progress bar.
const BUDGET: u64 = 500;
const TICKS_PER_TASK: f64 = 1000.0;

pub fn assess(mut evaluation: Evaluation, threads: Option<NonZeroUsize>) -> Result<Assessment> {
    let tasks = evaluation.tasks();
    let threads =
        threads.or(thread::available_parallelism().ok()).map_or(1, NonZeroUsize::get).min(tasks.len());
    let bar = progress("Judging", tasks.len() as u64 * TICKS_PER_TASK as u64, "{percent}%");
    let queue = Mutex::new(tasks.iter_mut());
    let next = || queue.lock().ok()?.next();
    let work = || {
        while let Some(task) = next() {
            let (mut shown, mut done) = (0, false);
            while !done {
                done = block_on(task.step(BUDGET));
                let ticks = (task.progress() * TICKS_PER_TASK) as u64;
                bar.inc(ticks - std::mem::replace(&mut shown, ticks));
            }
        }
    };
    thread::scope(|scope| {
        for _ in 1..threads {
            // A thread that cannot start only leaves more tasks to the others.
            let _ = thread::Builder::new().spawn_scoped(scope, work);
        }
        work();
    });
    block_on(evaluation.finish())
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
