//! What `train` leaves on disk.

use serde_json::{Value, json};

use crate::harness::{Scratch, assert_holds, lines, number};

#[test]
fn the_same_seed_gives_the_same_policy_file_and_the_saved_job_repeats_it() {
    let scratch = Scratch::with_log();
    for flags in ["--out a --threads 1", "--out b --threads 2", "--out other --set seed=8"] {
        scratch
            .json(&format!("train --data log.json --steps 300 --seed 7 --set evaluation.models=5 {flags}"));
    }
    scratch.json("train a/job.toml --out c");
    for file in ["policy.safetensors", "metrics.jsonl", "report.html", "job.toml"] {
        let [a, b, c, other] = ["a", "b", "c", "other"].map(|run| scratch.bytes(&format!("{run}/{file}")));
        assert!(a == b && a == c && a != other, "{file}");
    }
    assert_holds(
        &scratch.text("a/job.toml"),
        &["version = 1", "algo = \"auto\"", "cross_fit = true", "hidden = [64, 64]"],
    );
    scratch.json("train --data log.json --algo marwil --steps 300 --no-evaluate --out a --overwrite");
    assert_holds(&scratch.text("a/job.toml"), &["beta = ", "moving_average_sqd_adv_norm_start = "]);
    let last: Value = serde_json::from_str(scratch.text("a/metrics.jsonl").lines().last().unwrap()).unwrap();
    assert!(last["step"] == 300 && number(&last["value_loss"]) > 0.0);
}

#[test]
fn a_folder_in_use_is_never_overwritten_unasked() {
    let scratch = Scratch::with_policy();
    scratch.write("run/notes.txt", "mine");
    let before = scratch.bytes("run/policy.safetensors");
    scratch.run("train --data log.json --out run").refused(&["run", "--overwrite"]);
    scratch.run("demo --out run").refused(&["run", "--overwrite"]);
    scratch.run("train --data log.json --out log.json --overwrite").refused(&["is a file"]);
    scratch.run("train --data gone.json --out run --overwrite").refused(&["gone.json"]);
    assert!(scratch.bytes("run/policy.safetensors") == before && scratch.path("run/report.html").exists());

    scratch.json("train --data log.json --algo bc --steps 5 --no-evaluate --out run --overwrite");
    assert!(scratch.bytes("run/policy.safetensors") != before && scratch.text("run/notes.txt") == "mine");
    let runs = [(); 2]
        .map(|()| scratch.json("train --data log.json --algo bc --steps 5 --no-evaluate")["run"].clone());
    assert_ne!(runs[0], runs[1]);
}

#[test]
fn paths_in_a_job_are_relative_to_its_file() {
    let scratch = Scratch::with_log();
    scratch.write("study[2]/logs/a.json", scratch.bytes("log.json"));
    scratch.write("study[2]/job.toml", "algo = 'bc'\nsteps = 5\n[data]\ntrain = ['logs/*.json']\n");
    assert_eq!(scratch.json("train study[2]/job.toml --no-evaluate --out a")["steps"], 5);
    assert_eq!(scratch.json("train a/job.toml --steps 6")["steps"], 6);
}

#[test]
fn a_diverging_run_stops_says_so_and_keeps_a_policy_that_acts() {
    let scratch = Scratch::with_log();
    for (algo, lr) in [("bc", "1e4"), ("marwil", "1e4"), ("bc", "1e38"), ("marwil", "1e300")] {
        let ran = scratch.run(&format!(
            "train --data log.json --algo {algo} --set params.lr={lr} --out run --overwrite --json"
        ));
        let run = &ran.lines()[0];
        assert!(
            ran.status == Some(1) && number(&run["steps"]) < 1000.0 && run["evaluation"].is_null(),
            "{run}"
        );
        assert_holds(&ran.stderr, &["diverged", "last good policy", "params.lr"]);
        assert_holds(&scratch.text("run/report.html"), &["Training diverged"]);
        assert!(!scratch.text("run/metrics.jsonl").contains("null"));
        assert!(scratch.feed("act run", "{\"obs\": [0, 0, 0, 0]}").json()["action"].is_i64());
    }
}

#[test]
fn the_report_is_one_file_with_the_verdict_first() {
    let scratch = Scratch::with_log();
    scratch.json("train --data log.json --algo marwil --steps 300 --set evaluation.models=5 --out run");
    let report = scratch.text("run/report.html");
    let at = |part: &str| report.find(part).unwrap_or_else(|| panic!("no {part}"));
    assert!(
        [
            "<h1>",
            "Gain per episode",
            "Back-test of the models",
            "<polyline",
            "Which inputs drive it",
            "Learning curves",
            "Imitation error",
            "Data check",
            "Settings"
        ]
        .map(at)
        .is_sorted()
    );
    assert!(["<script", "src=", "href=", "url(", "NaN"].iter().all(|part| !report.contains(part)));
}

#[test]
fn users_text_stays_text_in_the_report_and_the_terminal() {
    let scratch = Scratch::new();
    let name = "<img src=x onerror=alert(1)>\u{1b}[2J";
    scratch.write(
        "a&b.json",
        lines((0..4).map(|step| json!({"obs": {name: step}, "actions": step % 2, "rewards": 0}))),
    );
    let run = scratch.json("train --data a&b.json --steps 1 --out run");
    assert_eq!(run["evaluation"]["verdict"], "cannot_tell");
    let report = scratch.text("run/report.html");
    assert!(report.contains("&lt;img src=x") && !report.contains("<img") && report.contains("a&amp;b.json"));
    assert!(!scratch.run("inspect a&b.json").stdout.contains('\u{1b}'));
}

#[test]
fn a_second_thread_does_not_change_a_large_network() {
    let scratch = Scratch::with_log();
    let [alone, helped] = [1, 2].map(|threads| {
        let flags = "--algo iql --steps 60 --set model.hidden=[256,256] --no-evaluate";
        scratch.json(&format!("train --data log.json {flags} --threads {threads} --out run-{threads}"));
        scratch.bytes(&format!("run-{threads}/policy.safetensors"))
    });
    assert!(alone == helped);
}
