//! No command loses a user's files, ties them to one folder, or tells where they lie.

use std::time::Duration;

use offbeat_tests::tables::offers;

use crate::harness::{Scratch, assert_holds};

const BRIEFLY: &str = "--algo bc --steps 20 --no-evaluate";

#[test]
fn a_killed_overwrite_leaves_the_old_run_whole() {
    let scratch = Scratch::with_policy();
    let files = || {
        ["policy.safetensors", "job.toml", "metrics.jsonl", "report.html", "checkpoint/latest.state"]
            .map(|name| scratch.bytes(&format!("run/{name}")))
    };
    let before = files();
    let line = "train --data log.json --algo bc --steps 100000000 --no-evaluate --checkpoint-every 0.05 --out run --overwrite";
    let mut child = scratch.command(&line.split(' ').collect::<Vec<_>>()).spawn().unwrap();
    while !scratch.path("run/.unfinished/checkpoint/latest.state").exists() {
        assert!(child.try_wait().unwrap().is_none());
        std::thread::sleep(Duration::from_millis(10));
    }
    child.kill().unwrap();
    child.wait().unwrap();
    assert!(files() == before);
    scratch.json(&format!("train --data log.json {BRIEFLY} --out run --overwrite"));
    assert!(files() != before && !scratch.path("run/.unfinished").exists());
}

#[test]
fn a_replacement_that_was_killed_at_its_end_is_completed_by_the_next_command() {
    let scratch = Scratch::with_policy();
    scratch.json(&format!("train --data log.json {BRIEFLY} --out new"));
    let new = scratch.bytes("new/policy.safetensors");
    std::fs::remove_file(scratch.path("new/.offbeat.lock")).unwrap();
    std::fs::rename(scratch.path("new"), scratch.path("run/.finished")).unwrap();
    scratch.feed("act run", "{\"obs\": [0, 0, 0, 0]}").json();
    assert!(scratch.bytes("run/policy.safetensors") == new && !scratch.path("run/.finished").exists());
    assert_holds(&scratch.text("run/job.toml"), &["algo = \"bc\""]);
}

#[test]
fn no_command_overwrites_its_input_a_users_job_or_a_policy() {
    let scratch = Scratch::with_policy();
    scratch.write("offers.csv", offers(100, 1));
    scratch.json(&format!("train --data offers.csv {BRIEFLY} --out shop"));
    scratch.write("mine/job.toml", "# My notes\n[data]\ntrain = ['../log.json']\n");
    scratch.write("logs/log.json", scratch.bytes("log.json"));
    for (line, kept) in [
        ("act shop --data offers.csv --out ./offers.csv", "offers.csv"),
        ("evaluate run --data log.json --report log.json", "log.json"),
        ("export run --onnx run/policy.safetensors --overwrite", "run/policy.safetensors"),
        ("export run --onnx shop/policy.safetensors --overwrite", "shop/policy.safetensors"),
        ("rollout run --env cartpole --record run/policy.safetensors", "run/policy.safetensors"),
        ("train mine/job.toml --out mine --overwrite", "mine/job.toml"),
        ("train --data log.json --out mine --overwrite", "mine/job.toml"),
        ("demo --out logs --overwrite", "logs/log.json"),
    ] {
        let before = scratch.bytes(kept);
        scratch.run(line).refused(&[kept.rsplit('/').next().unwrap()]);
        assert!(scratch.bytes(kept) == before, "{line}");
    }
}

#[test]
fn a_project_that_is_moved_resumes_and_its_report_does_not_say_where_it_was() {
    let scratch = Scratch::new();
    scratch.write("here/data/offers.csv", offers(200, 1));
    let data = scratch.path("here/data/offers.csv");
    scratch.json(&format!("train --data {} {BRIEFLY} --out here/runs/a", data.display()));
    let root = scratch.path("");
    for name in ["report.html", "job.toml"] {
        assert!(!scratch.text(&format!("here/runs/a/{name}")).contains(root.to_str().unwrap()), "{name}");
    }
    std::fs::rename(scratch.path("here"), scratch.path("there")).unwrap();
    assert_eq!(scratch.json("resume there/runs/a --steps 40")["steps"], 40);
    std::fs::rename(scratch.path("there/runs/a"), scratch.path("alone")).unwrap();
    assert_eq!(scratch.json("resume alone --steps 60")["steps"], 60);
}

#[test]
fn a_suggested_command_can_be_pasted() {
    let scratch = Scratch::new();
    scratch.write(
        "my offers.csv",
        offers(200, 1).replacen("spend", "last year's $pend", 1).replacen("profit", "net profit", 1),
    );
    let found = scratch.run_args(&["inspect", "my offers.csv", "--json"], "").json();
    let notes = found["warnings"].as_array().unwrap().iter().filter_map(|note| note.as_str());
    let flags =
        notes.filter(|note| note.contains("were guessed")).find_map(|note| note.split('`').nth(1)).unwrap();
    let stated = scratch.shell(&format!("offbeat inspect 'my offers.csv' --json {flags}")).json();
    assert!(stated["obs"] == found["obs"] && stated["reward"] == found["reward"], "{flags}");
}

#[test]
fn a_network_too_large_for_memory_is_refused_before_it_starts() {
    let scratch = Scratch::with_log();
    let layers = ["4096"; 8].join(",");
    let line = format!(
        "ulimit -d 2000000; offbeat train --data log.json --algo iql --set 'model.hidden=[{layers}]' --out run"
    );
    scratch.shell(&line).refused(&["model.hidden", "of memory"]);
    assert!(!scratch.path("run").exists());
}
