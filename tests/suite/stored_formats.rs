//! Files that version 1 of each format wrote. Every later version must open them: never remake them.

use serde_json::json;

use crate::harness::{Scratch, assert_holds, number, root};

fn scratch() -> Scratch {
    let scratch = Scratch::new();
    for name in ["log.json", "job.toml", "policy.safetensors"] {
        scratch.write(
            &format!("v1/{name}"),
            std::fs::read(root().join("tests/fixtures/v1").join(name)).unwrap(),
        );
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
