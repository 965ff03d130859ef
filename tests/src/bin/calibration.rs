//! How often the verdict is right, on simulated logs whose true gain is known.
//!
//! `calibration [ROUND] [PART OF A SETUP]… [KEY=VALUE]…` prints Markdown tables, and each case on
//! standard error. A part is such as `Pendulum` or `auto: true`. It fails if a target is missed.

use std::process::ExitCode;
use std::sync::Mutex;
use std::thread;

use offbeat_tests::calibration::setups;
use offbeat_tests::calibration::targets::{Target, tables, targets};

fn main() -> ExitCode {
    let args: Vec<_> = std::env::args().skip(1).collect();
    let round =
        args.first().map_or(0, |round| round.parse().expect("the first argument is a round's number"));
    let (settings, parts): (Vec<_>, Vec<_>) =
        args.iter().skip(1).map(String::as_str).partition(|arg| arg.contains('='));
    let mut wanted = setups(round);
    wanted.retain(|setup| parts.iter().all(|part| format!("{setup:?}").contains(part)));
    wanted.sort_by_key(|setup| setup.auto);
    let (queue, cases) = (Mutex::new(wanted.into_iter()), Mutex::new(Vec::new()));
    let next = || queue.lock().unwrap().next();
    thread::scope(|scope| {
        for _ in 0..thread::available_parallelism().map_or(1, usize::from) {
            scope.spawn(|| {
                for case in std::iter::from_fn(next).flat_map(|setup| setup.cases(&settings)) {
                    eprintln!("{}", case.describe());
                    cases.lock().unwrap().push(case);
                }
            });
        }
    });
    let cases = cases.into_inner().unwrap();
    let cases: Vec<_> = cases.iter().collect();
    println!("{} cases.\n\n{}", cases.len(), tables(&cases));
    if targets(&cases).iter().all(Target::is_met) { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}
