//! A run that is cut off or extended ends as one that went straight through.

use std::process::{Child, Command};
use std::thread::sleep;
use std::time::Duration;

use offbeat_policy::random::Random;
use offbeat_tests::scenario::Scenario;
use offbeat_tests::worlds::swinger;

use crate::harness::{BINARY, Ran, Scratch, assert_holds, cartpole_log};

const SAC: &str = "--env pendulum --algo sac --set params.warmup_steps=100 --set params.batch_size=16 --set model.hidden=[16] --set report_every=100 --set evaluation.every=200 --set evaluation.episodes=1";

/// The halves are no steps at which a report is due.
#[track_caller]
fn assert_resumes(scratch: &Scratch, flags: &str, half: u64, files: &[&str]) {
    let straight = scratch.json(&format!("train {flags} --steps {} --out straight --overwrite", 2 * half));
    scratch.json(&format!("train {flags} --steps {half} --out halves --overwrite"));
    let early = scratch.bytes("halves/metrics.jsonl");
    let resumed = scratch.json(&format!("resume halves --steps {}", 2 * half));
    assert!(early != scratch.bytes("halves/metrics.jsonl"), "{flags}");
    for file in files.iter().chain(&["metrics.jsonl", "job.toml", "report.html"]) {
        assert!(
            scratch.bytes(&format!("straight/{file}")) == scratch.bytes(&format!("halves/{file}")),
            "{file} of {flags}"
        );
    }
    for field in ["steps", "evaluation", "simulation", "evaluations"] {
        assert_eq!(straight[field], resumed[field], "{field} of {flags}");
    }
}

#[test]
fn every_offline_algorithm_resumes_bit_for_bit() {
    let scratch = Scratch::with_log();
    scratch.write("amounts.json", Scenario::built_in("pendulum").log(&swinger(1.0), 14, 1));
    for (log, algos) in
        [("log.json", "bc marwil iql cql"), ("amounts.json", "bc marwil iql cql td3bc rebrac")]
    {
        for algo in algos.split(' ') {
            assert_resumes(
                &scratch,
                &format!("--data {log} --algo {algo} --no-evaluate"),
                130,
                &["policy.safetensors"],
            );
        }
    }
    assert_resumes(&scratch, "--data log.json --set evaluation.models=5", 130, &["policy.safetensors"]);
}

#[test]
fn every_online_algorithm_resumes_bit_for_bit_in_every_world() {
    let (scratch, files) = (Scratch::new(), ["policy.safetensors", "checkpoint/policy.safetensors"]);
    let replay = "--set params.prioritized=true --set params.n_step=3 --set params.buffer_size=200 --set params.updates_per_step=0.3 --set env.count=3";
    let ppo = "--algo ppo --set params.batch_size=200 --set params.epochs=2 --set evaluation.every=400";
    assert_resumes(&scratch, SAC, 333, &files);
    scratch.json(&format!("train {SAC} --steps 200 --out start"));
    assert_resumes(&scratch, &format!("{SAC} --from start --set params.pretrain_updates=50"), 70, &files);
    assert_resumes(
        &scratch,
        &format!("{SAC} {replay} --set evaluation.parallel=true").replace("pendulum", "process"),
        451,
        &files,
    );
    for world in ["cartpole", "inventory"] {
        assert_resumes(
            &scratch,
            &format!("--env {world} --algo dqn --set params.warmup_steps=50 {replay}"),
            1234,
            &files,
        );
    }
    for world in ["cartpole", "pendulum", "offers"] {
        assert_resumes(&scratch, &format!("--env {world} {ppo}"), 530, &files);
    }
    let agents = "--set agents.separate=true --set agents.count_steps_by=agent_steps";
    assert_resumes(
        &scratch,
        &format!("--env market {ppo} {agents}"),
        730,
        &["policies/seller_1.safetensors"],
    );
}

fn start(scratch: &Scratch, line: &str, then: &str) -> Child {
    let child = scratch.command(&line.split(' ').collect::<Vec<_>>()).spawn().unwrap();
    for _ in 0..60_000 {
        if scratch.path(then).exists() {
            return child;
        }
        sleep(Duration::from_millis(1));
    }
    panic!("{line} made no {then}: {}", Ran::of(child.wait_with_output().unwrap()).stderr);
}

#[test]
fn fifty_kills_at_random_moments_change_nothing() {
    let (scratch, mut random) = (Scratch::with_log(), Random::new(1, "kills"));
    for flags in [
        "--data log.json --algo iql --steps 12000 --no-evaluate",
        &format!("{SAC} --steps 20000 --set params.prioritized=true"),
    ] {
        scratch.json(&format!("train {flags} --out straight --overwrite"));
        std::fs::remove_dir_all(scratch.path("killed")).unwrap_or_default();
        let mut line = format!("train {flags} --out killed");
        for _ in 0..50 {
            let mut child = start(&scratch, &format!("{line} --checkpoint-every 0.01"), "killed/job.toml");
            sleep(Duration::from_secs_f64(random.uniform(0.0, 0.08)));
            child.kill().unwrap();
            let ran = Ran::of(child.wait_with_output().unwrap());
            assert!(!ran.stderr.contains("error"), "{}", ran.stderr);
            line = "resume killed".into();
        }
        scratch.json(&line);
        assert!(
            scratch.bytes("straight/policy.safetensors") == scratch.bytes("killed/policy.safetensors"),
            "{flags}"
        );
        assert_eq!(scratch.text("straight/metrics.jsonl"), scratch.text("killed/metrics.jsonl"));
    }
}

#[cfg(unix)]
fn interrupt(child: Child, signal: &str) -> Ran {
    let line = format!("kill {signal} {}", child.id());
    assert!(Command::new("sh").args(["-c", &line]).status().unwrap().success());
    Ran::of(child.wait_with_output().unwrap())
}

#[cfg(unix)]
#[test]
fn a_finished_run_keeps_its_policy_and_report_until_a_longer_one_has_its_own() {
    let scratch = Scratch::with_policy();
    let files = || ["run/policy.safetensors", "run/report.html"].map(|file| scratch.bytes(file));
    let (before, previous) = (files(), "run/checkpoint/previous.state");
    std::fs::remove_file(scratch.path(previous)).unwrap();
    let ran = interrupt(start(&scratch, "resume run --steps 100000000", previous), "-INT");
    assert!(ran.stderr.contains("interrupted") && files() == before, "{}", ran.stderr);
}

#[cfg(unix)]
#[test]
fn ctrl_c_writes_a_checkpoint_and_a_run_has_one_writer() {
    let scratch = Scratch::with_log();
    for (flags, signal) in [("--data log.json --algo marwil --no-evaluate", "-INT"), (SAC, "-TERM")] {
        std::fs::remove_dir_all(scratch.path("run")).unwrap_or_default();
        let child = start(
            &scratch,
            &format!("train {flags} --steps 100000000 --out run --checkpoint-every 1000"),
            "run/job.toml",
        );
        scratch.run("resume run").refused(&["another Offbeat"]);
        sleep(Duration::from_millis(300));
        let ran = interrupt(child, signal);
        assert_eq!(ran.status, Some(1));
        assert_holds(&ran.stderr, &["interrupted", "offbeat resume run"]);

        let refusal = scratch.run("resume run --steps 1");
        refusal.refused(&["already", "new total"]);
        let done: u64 = refusal
            .stderr
            .split("has taken ")
            .nth(1)
            .unwrap()
            .split(' ')
            .next()
            .unwrap()
            .replace(',', "")
            .parse()
            .unwrap();
        scratch.json(&format!("resume run --steps {}", done + 50));
        scratch.json(&format!("train {flags} --steps {} --out straight --overwrite", done + 50));
        assert!(
            scratch.bytes("straight/policy.safetensors") == scratch.bytes("run/policy.safetensors"),
            "{flags}"
        );
    }
}

#[test]
fn a_damaged_checkpoint_is_named_and_the_previous_one_opens() {
    let scratch = Scratch::new();
    scratch.json(&format!("train {SAC} --steps 300 --out run"));
    scratch.json("resume run --steps 400");
    let (whole, policy) =
        (scratch.bytes("run/checkpoint/latest.state"), scratch.bytes("run/policy.safetensors"));
    let changed = |at: usize| [&whole[..at], &[whole[at] ^ 2], &whole[at + 1..]].concat();
    for damaged in [&whole[..0], &whole[..whole.len() / 2], &changed(0), &changed(whole.len() / 2)] {
        scratch.write("run/checkpoint/latest.state", damaged);
        scratch.run("resume run").refused(&["latest.state", "damaged", "--previous"]);
    }
    scratch.write("run/checkpoint/latest.state", [&whole[..14], &[3], &whole[15..]].concat());
    scratch.run("resume run").refused(&["format version 3", "newer Offbeat"]);
    assert_holds(&scratch.run("resume run --previous").stderr, &["from step 300"]);
    assert!(scratch.bytes("run/policy.safetensors") == policy);
}

#[cfg(unix)]
#[test]
fn a_checkpoint_that_finds_no_room_is_an_error_and_the_last_one_opens() {
    let scratch = Scratch::new();
    scratch.json(&format!("train {SAC} --steps 300 --out run"));
    // The limit on a file's size, in blocks of 512 bytes, lets all but a checkpoint through.
    let script = format!(
        "trap '' XFSZ; ulimit -f {}; exec \"$0\" resume run --steps 900",
        scratch.bytes("run/checkpoint/latest.state").len() / 512
    );
    let ran = Ran::of(
        Command::new("sh")
            .arg("-c")
            .arg(script)
            .arg(&*BINARY)
            .current_dir(scratch.path(""))
            .output()
            .unwrap(),
    );
    assert_eq!(ran.status, Some(1));
    assert_holds(&ran.stderr, &["latest.state", "cannot be written", "free space"]);
    let ran = scratch.run("resume run --json");
    assert!(ran.json()["steps"] == 900 && ran.stderr.contains("from step 300"));
}

#[test]
fn a_run_goes_on_only_with_its_own_job_and_log() {
    let scratch = Scratch::with_policy();
    let job = scratch.text("run/job.toml");
    scratch.run("resume nowhere").refused(&["nowhere", "job.toml"]);
    scratch.write("mine/job.toml", &job);
    scratch.run("resume mine").refused(&["mine", "offbeat train"]);
    scratch.write("run/job.toml", job.replace("steps = 300", "steps = 200"));
    scratch.run("resume run").refused(&["steps", "300 already"]);
    scratch.write("run/job.toml", &job);
    scratch.run("resume run --trials 5").refused(&["--trials", "--steps"]);
    scratch.write("run/job.toml", job.replace("lr = 0.001", "lr = 0.002"));
    scratch.run("resume run").refused(&["job.toml", "params.lr", "differs"]);
    scratch.write("run/job.toml", job.replace("log.json", "moved.json"));
    scratch.write("moved.json", cartpole_log(30, 2));
    scratch.run("resume run").refused(&["data.train", "has changed"]);
    scratch.write("moved.json", scratch.bytes("log.json"));
    assert_eq!(scratch.json("resume run --steps 310")["steps"], 310);
}
