//! Large logs: their cache, parsing on several threads, and training without anything kept for each step.

use std::fmt::Write as _;
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use offbeat_policy::random::Random;
use offbeat_tests::tables::offers;
use serde_json::Value;

use crate::harness::{Ran, Scratch, assert_holds, number};

const KEPT: &str = "is kept in";

/// 1,400,000 steps in over 16 MiB. The action that matches the sign of `obs[0]` is paid one step later.
static LOG: LazyLock<String> = LazyLock::new(|| {
    let (mut random, mut text) = (Random::new(1, "large"), String::new());
    for _ in 0..70_000 {
        let steps: Vec<_> = (0..20).map(|_| (random.below(1999) as i32 - 999, random.below(2))).collect();
        let paid = |at: usize| {
            at.checked_sub(1).map_or(0, |before| i32::from((steps[before].0 > 0) == (steps[before].1 == 1)))
        };
        let obs: Vec<_> = (0..20).map(|at| [steps[at].0, paid(at)]).collect();
        let (actions, rewards): (Vec<_>, Vec<_>) = (0..20).map(|at| (steps[at].1, paid(at))).unzip();
        let _ = writeln!(
            text,
            "{{\"obs\": {obs:?}, \"actions\": {actions:?}, \"rewards\": {rewards:?}, \"dones\": {:?}}}",
            (0..20).map(|at| u8::from(at == 19)).collect::<Vec<_>>()
        );
    }
    text
});

fn with_log() -> Scratch {
    let scratch = Scratch::new();
    scratch.write("log.json", &*LOG);
    scratch
}

fn files(folder: &Path) -> Vec<PathBuf> {
    match fs::read_dir(folder) {
        Ok(entries) => entries.flat_map(|entry| files(&entry.unwrap().path())).collect(),
        Err(_) => vec![folder.to_owned()],
    }
}

fn cached(scratch: &Scratch, name: &str) -> PathBuf {
    files(&scratch.path(".cache")).into_iter().find(|file| file.ends_with(name)).unwrap()
}

/// What `inspect` finds, and whether it had to parse the log.
fn inspect(scratch: &Scratch, args: &str) -> (Value, bool) {
    let ran = scratch.run(&format!("inspect {args} --json"));
    (ran.json(), ran.stderr.contains(KEPT))
}

#[test]
fn a_log_is_parsed_once_until_it_changes() {
    let scratch = with_log();
    let (first, parsed) = inspect(&scratch, "log.json");
    assert!(parsed && first["steps"] == 1_400_000);
    assert_eq!(inspect(&scratch, "./log.json"), (first.clone(), false));
    let (limited, parsed) = inspect(&scratch, "log.json --action-low 0 --action-high 1 --history 2");
    assert!(!parsed && limited["action_kind"] == "continuous");
    let (fewer, parsed) = inspect(&scratch, "log.json --ignore obs[1]");
    assert!(parsed && fewer["obs_dim"] == 1);
    assert_eq!(inspect(&scratch, "log.json"), (first.clone(), false));

    // Neither its size nor its time of writing gives this change away.
    let written = fs::metadata(scratch.path("log.json")).unwrap().modified().unwrap();
    scratch.write("log.json", LOG.replacen("\"rewards\": [0", "\"rewards\": [9", 1));
    if cfg!(unix) {
        File::options().write(true).open(scratch.path("log.json")).unwrap().set_modified(written).unwrap();
    }
    let (changed, parsed) = inspect(&scratch, "log.json");
    assert!(parsed && changed["reward"]["max"] == 9.0);

    let listed = scratch.json("cache");
    assert!(listed["logs"].as_array().unwrap().len() == 1 && number(&listed["bytes"]) > 1e7);
    scratch.write(".cache/notes.txt", "mine");
    assert_eq!(scratch.json("cache --clear")["freed"], listed["bytes"]);
    assert!(scratch.json("cache")["bytes"] == 0 && scratch.text(".cache/notes.txt") == "mine");
}

#[test]
fn a_damaged_or_unfinished_cache_is_made_again() {
    let scratch = with_log();
    let (expected, _) = inspect(&scratch, "log.json");
    let flip = |path: &Path| {
        let (mut bytes, written) = (fs::read(path).unwrap(), path.metadata().unwrap().modified().unwrap());
        bytes[9] ^= 1;
        fs::write(path, bytes).unwrap();
        File::options().write(true).open(path).unwrap().set_modified(written).unwrap();
    };
    let cut = |path: &Path| File::options().write(true).open(path).unwrap().set_len(12).unwrap();
    let remove = |path: &Path| fs::remove_file(path).unwrap();
    type Harm<'a> = &'a dyn Fn(&Path);
    let harms: [(&str, Harm); 6] = [
        ("order.bin", &flip),
        ("obs.bin", &cut),
        ("rewards.bin", &remove),
        ("episodes.bin", &flip),
        ("manifest.json", &cut),
        ("sources.json", &remove),
    ];
    for (name, harm) in harms {
        harm(&cached(&scratch, name));
        assert_eq!(inspect(&scratch, "log.json").0, expected, "{name}");
    }

    scratch.json("cache --clear");
    let mut killed = scratch.command(&["inspect", "log.json"]).spawn().unwrap();
    while killed.try_wait().unwrap().is_none()
        && !files(&scratch.path(".cache")).iter().any(|file| file.ends_with("obs.bin"))
    {
        std::thread::yield_now();
    }
    killed.kill().unwrap();
    killed.wait().unwrap();
    assert_eq!(inspect(&scratch, "log.json").0, expected);
}

#[test]
fn of_several_that_start_together_one_parses() {
    let scratch = with_log();
    let ran: Vec<_> = std::thread::scope(|scope| {
        [(); 3].map(|()| scope.spawn(|| inspect(&scratch, "log.json"))).map(|run| run.join().unwrap()).into()
    });
    assert!(ran.iter().all(|(found, _)| *found == ran[0].0));
    assert_eq!(ran.iter().filter(|(_, parsed)| *parsed).count(), 1);
}

#[test]
fn threads_and_the_cache_change_neither_a_policy_nor_an_error() {
    let scratch = with_log();
    let train = |cache: &str, threads: &str| {
        let args = [
            "train",
            "--data",
            "log.json",
            "--algo",
            "bc",
            "--steps",
            "20",
            "--no-evaluate",
            "--out",
            "run",
            "--overwrite",
            "--threads",
            threads,
        ];
        Ran::of(scratch.command(&args).env("OFFBEAT_CACHE", cache).output().unwrap())
    };
    let policies =
        [("off", "1"), (".cache", "3"), (".cache", "1"), ("log.json/cache", "2")].map(|(cache, threads)| {
            let ran = train(cache, threads);
            assert_eq!(
                (ran.status, ran.stderr.contains("read into memory")),
                (Some(0), cache == "log.json/cache")
            );
            scratch.bytes("run/policy.safetensors")
        });
    assert!(policies.iter().all(|policy| *policy == policies[0]));

    for (line, part) in
        [("{\"obs\": [[1,", "cut off"), ("{\"obs\": [1], \"actions\": 0, \"rewards\": 0}", "has 1 number")]
    {
        let mut lines: Vec<_> = LOG.lines().collect();
        (lines[61_233], lines[61_300]) = (line, "]");
        scratch.write("log.json", lines.join("\n"));
        ["1", "3"].into_iter().for_each(|threads| train(".cache", threads).refused(&["line 61234", part]));
    }
}

#[test]
fn a_large_log_is_learned_from_and_judged() {
    let scratch = with_log();
    let ran = scratch.run("train --data log.json --algo iql --steps 3000 --set params.gamma=0.9 --set evaluation.test_share=0.1 --set evaluation.models=5 --out run --json");
    let gain = &ran.json()["evaluation"]["gain"];
    // Half of the 19 paid steps are missed at random, and none need be.
    assert!(number(&gain["low"]) > 5.0 && number(&gain["low"]) < 9.5, "{gain}");
    assert!(
        !scratch.run("evaluate run --data log.json --obs obs[0],obs[1] --time-limit 1").stderr.contains(KEPT)
    );
}

#[test]
fn a_large_table_is_cached_with_its_labels() {
    let scratch = Scratch::new();
    scratch.write("offers.csv", offers(330_000, 1));
    let (first, parsed) = inspect(&scratch, "offers.csv");
    assert!(parsed);
    assert_holds(&first.to_string(), &["free shipping", "segment=Gold"]);
    assert_eq!(inspect(&scratch, "offers.csv"), (first, false));
    let (other, parsed) = inspect(&scratch, "offers.csv --reward spend");
    assert!(parsed && number(&other["mean_episode_return"]) > 1000.0);
}
