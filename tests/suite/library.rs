//! Jobs in this process, through the native library.

use std::num::NonZeroUsize;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use arrow_array::{ArrayRef, Float64Array, RecordBatch, StringArray};
use offbeat::{Finished, Job, Log, Options, Run, RunFolder, Watcher};
use offbeat_core::run::{Progress, Stage};
use offbeat_core::session::{POLICY_FILE, REPORT_FILE};
use offbeat_core::{Error, Result};
use offbeat_tests::tables::{cells, offers, only};

use crate::harness::{Scratch, assert_holds};

const SETTINGS: &str = "algo = 'iql'\nsteps = 200\nmodel.hidden = [128, 128]\nevaluation.models = 5\n";

fn table() -> String {
    only(&offers(400, 1), &["segment", "spend", "offer", "profit"])
}

fn job(more: &str) -> Job {
    Job::from_toml(&format!("{SETTINGS}data.train = 'memory:offers'\n{more}")).unwrap()
}

fn options(log: Log, threads: usize) -> Options {
    Options {
        logs: [("offers".into(), log)].into(),
        threads: NonZeroUsize::new(threads),
        ..Options::default()
    }
}

fn as_file() -> Log {
    Log::File(table().into_bytes().into())
}

fn as_arrow() -> Log {
    let table = table();
    let rows = cells(&table);
    let column = |at: usize| -> ArrayRef {
        let texts = rows[1..].iter().map(|row| row[at]);
        match texts.clone().map(str::parse).collect::<std::result::Result<Vec<f64>, _>>() {
            Ok(numbers) => Arc::new(Float64Array::from(numbers)),
            Err(_) => Arc::new(StringArray::from_iter_values(texts)),
        }
    };
    let batch = RecordBatch::try_from_iter((0..4).map(|at| (rows[0][at], column(at)))).unwrap();
    Log::Arrow(batch.schema(), vec![batch.slice(0, 150), batch.slice(150, 250)])
}

fn policy(finished: Result<Finished>) -> Vec<u8> {
    finished.unwrap().files.read(POLICY_FILE).unwrap()
}

/// Cancels its run once that is learning.
struct Canceller(Arc<AtomicBool>);

impl Watcher for Canceller {
    fn progress(&self, progress: Progress) -> Result<()> {
        self.0.fetch_or(progress.stage == Stage::Learning && progress.done > 0, Relaxed);
        Ok(())
    }
}

fn cancelling() -> Options {
    let plain = options(as_file(), 1);
    Options { watcher: Arc::new(Canceller(Arc::clone(&plain.cancel))), ..plain }
}

#[test]
fn jobs_side_by_side_give_the_commands_policy_and_only_the_cancelled_one_stops() {
    let scratch = Scratch::new();
    scratch.write("offers.csv", table());
    scratch.write("job.toml", SETTINGS);
    scratch.json("train job.toml --data offers.csv --out run");
    let all = [options(as_file(), 2), options(as_arrow(), 3), cancelling()];
    let [file, arrow, cancelled] =
        all.map(|options| std::thread::spawn(|| Run::new(&job(""), options)?.finish(None)));
    assert_eq!(cancelled.join().unwrap().err(), Some(Error::Cancelled));
    for run in [file, arrow] {
        assert!(policy(run.join().unwrap()) == scratch.bytes("run/policy.safetensors"));
    }
}

#[test]
fn a_cancelled_run_goes_on_from_its_folder_in_the_same_process() {
    let (scratch, job) = (Scratch::new(), job(""));
    let folder = || RunFolder::open(&scratch.path("run")).unwrap();
    assert_eq!(Run::new(&job, cancelling()).unwrap().finish(Some(folder())).err(), Some(Error::Cancelled));
    assert_holds(&scratch.text("run/job.toml"), &["\"memory:offers\""]);

    let (mut resumed, folder) = (Run::new(&job, options(as_file(), 2)).unwrap(), folder());
    let steps = resumed.restore(&folder, false).unwrap().unwrap();
    assert!(0 < steps && steps < job.steps, "{steps}");
    let whole = Run::new(&job, options(as_file(), 2)).unwrap().finish(None);
    assert!(policy(resumed.finish(Some(folder))) == policy(whole));
}

#[test]
fn a_run_that_stops_before_its_training_is_restored_keeps_its_policy() {
    let (scratch, job) = (Scratch::new(), job(""));
    let folder = || RunFolder::open(&scratch.path("run")).unwrap();
    Run::new(&job, options(as_file(), 1)).unwrap().finish(Some(folder())).unwrap();
    // As after a run that was interrupted.
    std::fs::remove_file(scratch.path("run/report.html")).unwrap();
    let files = || ["run/policy.safetensors", "run/metrics.jsonl"].map(|file| scratch.bytes(file));
    let (before, options) = (files(), options(as_file(), 1));
    let (mut resumed, folder) = (Run::new(&job, options.clone()).unwrap(), folder());
    resumed.restore(&folder, false).unwrap();
    options.cancel.store(true, Relaxed);
    assert_eq!(resumed.finish(Some(folder)).err(), Some(Error::Cancelled));
    assert!(files() == before);
}

#[test]
fn a_study_without_a_folder_is_the_one_with_a_folder() {
    let job = job("tune.trials = 3\nsearch.\"params.lr\" = { log_uniform = [1e-3, 1e-2] }");
    let scratch = Scratch::new();
    let [in_memory, on_disk] = [None, RunFolder::claim(&scratch.path("study"), false).ok()]
        .map(|folder| Run::new(&job, options(as_file(), 1)).unwrap().finish(folder).unwrap());
    assert_holds(&in_memory.files.read_text(REPORT_FILE).unwrap(), &["Leaderboard"]);
    let [own, other] = [&in_memory, &on_disk].map(|finished| serde_json::to_value(finished).unwrap());
    assert!(
        own["trials"] == other["trials"]
            && own["evaluation"] == other["evaluation"]
            && own.get("run").is_none()
    );
    assert!(policy(Ok(in_memory)) == scratch.bytes("study/policy.safetensors"));
}

#[test]
fn a_log_that_is_not_in_memory_is_named() {
    let refusal = Run::new(&job(""), Options::default()).err().unwrap();
    assert_holds(&refusal.to_string(), &["memory:offers", "none of the logs in memory"]);
}
