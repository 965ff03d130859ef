//! Files that each version of each format wrote. Every later version must open them: never remake them.

use serde_json::{Value, json};

use crate::harness::{Scratch, assert_holds, files_under, number, root};

fn scratch() -> Scratch {
    let scratch = Scratch::new();
    let fixtures = root().join("tests/fixtures");
    for file in files_under(&fixtures) {
        scratch.write(file.strip_prefix(&fixtures).unwrap().to_str().unwrap(), std::fs::read(&file).unwrap());
    }
    scratch
}

#[test]
fn a_version_1_policy_acts_as_it_did() {
    // The expected action was computed from the file's tensors with numpy, following `docs/files.md`.
    let answer = scratch()
        .feed("act v1", &json!({"obs": {"pressure": 12_300, "level": [9.5, 96]}}).to_string())
        .json();
    for (found, expected) in answer["action"].as_array().unwrap().iter().zip([4.69578, 62.37789]) {
        assert!((number(found) - expected).abs() < 1e-5 * expected, "{answer}");
    }
}

#[test]
fn a_version_2_policy_acts_as_it_did() {
    // These were computed in the same way.
    for (obs, expected) in [
        (
            json!({"date": "2025-03-01", "store": "store ab", "spend": null, "meter": 100_000_001.25}),
            10.05533,
        ),
        (json!({"date": "2025-03-03", "store": "new", "spend": 30, "meter": 99_999_999.5}), 1.640289),
    ] {
        let answer = scratch().feed("act v2", &json!({"obs": obs}).to_string()).json();
        assert!((number(&answer["action"][0]) - expected).abs() < 1e-5, "{answer}");
    }
}

#[test]
fn a_version_4_policy_acts_as_it_did() {
    // Its log tried the coat only where `x` is above 0.3. That pays for gold, and the best heat is 7.
    for (obs, coat, heat) in [
        (json!([0.1, "gold"]), "none", 6.566_407),
        (json!([0.8, "gold"]), "coat", 6.967_595),
        (json!([0.8, "basic"]), "none", 6.997_844),
    ] {
        let action = &scratch().feed("act v4", &json!({"obs": obs}).to_string()).json()["action"];
        assert!(action[0] == coat && (number(&action[1]) - heat).abs() < 1e-4, "{action}");
    }
}

#[test]
fn a_version_5_policy_acts_as_it_did() {
    // The first is held by its largest moves, and the second is not.
    for (obs, previous, expected) in [
        ([12, 60, 30, 88], [170, 12], [175.0, 12.5]),
        ([14, 66, 28, 88], [180, 14], [183.611_12, 13.964_197]),
    ] {
        let answer = scratch().feed("act v5", &json!({"obs": obs, "previous": previous}).to_string()).json();
        assert!((0..2).all(|at| (number(&answer["action"][at]) - expected[at]).abs() < 1e-3), "{answer}");
    }
}

#[test]
fn a_version_1_policy_still_knows_the_episodes_it_was_trained_on() {
    assert_holds(
        &scratch().json("evaluate v1 --data v1/log.json")["reasons"].to_string(),
        &["2 episodes of this log that the policy was trained on"],
    );
}

#[test]
fn a_version_1_job_still_runs() {
    assert_eq!(scratch().json("train v1/job.toml")["steps"], 200);
}

#[test]
fn version_1_checkpoints_go_on() {
    let scratch = scratch();
    for algo in ["bc", "marwil", "iql", "cql", "td3bc", "sac", "ppo", "dqn"] {
        let ran = scratch.run(&format!("resume v1/runs/{algo} --steps 100 --json"));
        assert!(ran.json()["steps"] == 100 && ran.stderr.contains("from step 50"), "{algo}: {}", ran.stderr);
    }
}

#[test]
fn a_version_1_run_keeps_the_inputs_that_were_guessed_for_it() {
    let scratch = scratch();
    assert_eq!(scratch.json("resume v1/runs/table --steps 100")["steps"], 100);
    // A new run would take the store, and a flag for a blank spend.
    let answer = scratch.feed("act v1/runs/table", r#"{"obs": ["Gold", 20]}"#).json();
    assert!(answer["action"].is_string(), "{answer}");
}

#[test]
fn a_version_1_study_keeps_its_trials_and_its_winner_and_goes_on() {
    let scratch = scratch();
    let stored: Value = serde_json::from_str(&scratch.text("v1/study/study.json")).unwrap();
    let found = scratch.json("resume v1/study");
    assert!(found["trials"] == stored["trials"] && found["best"]["trial"] == stored["judged"][0], "{found}");
    assert!(scratch.json("resume v1/study --trials 3")["trials"][2]["score"].is_f64());
}

#[test]
fn an_online_policy_keeps_its_name_and_its_environment() {
    let scratch = scratch();
    // Both are the same policy. Its episodes last 7 steps, where the environment's own last 500.
    for version in ["v1", "v3"] {
        let found =
            scratch.json(&format!("rollout {version}/online.safetensors --env cartpole --episodes 3"));
        assert_eq!(found["mean_return"], 7.0);
        assert_eq!(
            scratch.feed(&format!("act {version}/online.safetensors --policy default"), "").status,
            Some(0)
        );
    }
}

#[test]
fn checkpoints_of_both_versions_go_on_alike_with_many_agents() {
    let scratch = scratch();
    let [first, second] = ["v1", "v2"].map(|version| {
        let ran = scratch.run(&format!("resume {version}/runs/market --steps 120 --json"));
        assert!(ran.json()["steps"] == 120 && ran.stderr.contains("from step 50"), "{}", ran.stderr);
        scratch.text(&format!("{version}/runs/market/metrics.jsonl"))
    });
    assert_eq!(first, second);
}

#[test]
fn a_version_1_studys_evaluators_move_to_their_present_folder() {
    let scratch = scratch();
    scratch.write("v1/study/juries/0123456789abcdef.state", "fitted");
    scratch.json("resume v1/study");
    assert_eq!(scratch.text("v1/study/evaluators/0123456789abcdef.state"), "fitted");
    assert!(!scratch.path("v1/study/juries").exists());
}

#[test]
fn a_version_6_policy_acts_as_it_did() {
    let action = &scratch().feed("act v6", &json!({"obs": [9.6]}).to_string()).json()["action"];
    assert!(action[0] == 10 && (number(&action[1]) - 0.499_05).abs() < 1e-5, "{action}");
}
