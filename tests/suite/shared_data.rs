//! Checks against the reference data in `../shared/data`, where that folder exists.

use std::path::{Path, PathBuf};

use offbeat_data::rllib::{Value as Unpacked, unpack};
use offbeat_evaluate::importance::{Step, estimate};
use offbeat_policy::random::Random;
use offbeat_tests::damage::{pack, unpacked};
use serde_json::{Value, json};

use crate::harness::{Scratch, number, root};

fn shared(name: &str) -> Option<PathBuf> {
    let data = root().join("../shared/data");
    if !data.exists() {
        println!("skipped: there is no ../shared/data");
    }
    data.exists().then(|| data.join(name))
}

fn read_json(path: &Path) -> Value {
    serde_json::from_slice(&std::fs::read(path).unwrap()).unwrap()
}

fn items(value: &Value) -> &[Value] {
    value.as_array().unwrap()
}

#[test]
fn inspect_matches_every_dataset() {
    let Some(data) = shared("") else { return };
    let (scratch, mut checked) = (Scratch::new(), 0);
    for folder in ["public", "written"]
        .iter()
        .flat_map(|group| std::fs::read_dir(data.join(group)).unwrap())
        .map(|entry| entry.unwrap().path())
    {
        let Some(expected) =
            Some(folder.join("expected.json")).filter(|path| path.exists()).map(|path| read_json(&path))
        else {
            continue;
        };
        let name = expected["path"].as_str().unwrap();
        let ran = scratch.run_args(&["inspect", folder.join(name).to_str().unwrap(), "--json"], "");
        match folder.file_name().unwrap().to_str().unwrap() {
            "cartpole_2019" => ran.refused(&[name, "line 1", "2019"]),
            "cartpole_corrupt" => ran.refused(&[name, "line 1", "column 260"]),
            name => assert_matches(&ran.json(), &expected, name),
        }
        checked += 1;
    }
    assert!(checked >= 43, "{checked}");
}

fn assert_matches(found: &Value, expected: &Value, name: &str) {
    for key in ["episodes", "steps", "obs_dim", "action_kind", "min_length", "max_length"] {
        assert_eq!(found[key], expected[key], "{name}: {key}");
    }
    assert_eq!(found["chain_breaks"], expected["chain_breaks"].as_u64().unwrap_or(0), "{name}");
    let (of, want) = (|key: &str| number(&found[key]), |key: &str| number(&expected[key]));
    let close = |found: f64, key: &str, scale: f64| {
        assert!((found - want(key)).abs() <= 1e-6 * scale, "{name}: {key} is {found}")
    };
    close(of("mean_episode_return"), "mean_episode_return", want("mean_episode_return").abs());
    close(of("incomplete"), "incomplete_episodes", 0.0);
    assert_eq!(
        of("terminated") + of("truncated"),
        want("ended_terminated") + want("ended_truncated") + want("ended_done"),
        "{name}"
    );
    assert!(
        of("terminated") >= want("ended_terminated") && of("truncated") >= want("ended_truncated"),
        "{name}"
    );
    let actions = |key: &'static str| items(&found["actions"]).iter().map(move |column| number(&column[key]));
    close(actions("mean").sum::<f64>() * of("steps"), "action_sum", of("steps"));
    close(actions("min").fold(f64::INFINITY, f64::min), "action_min", 1.0);
    close(actions("max").fold(f64::NEG_INFINITY, f64::max), "action_max", 1.0);
    // Each column's mean leaves out its own bad cells.
    let bad = |column: usize| {
        items(&found["findings"])
            .iter()
            .filter(|finding| finding["field"] == format!("obs[{column}]"))
            .count() as f64
    };
    let sums = items(&found["obs_mean"])
        .iter()
        .enumerate()
        .map(|(column, mean)| number(mean) * (of("steps") - bad(column)));
    close(sums.sum(), "obs_sum", want("obs_abs_sum"));
}

fn assert_unpacked(found: Unpacked, expected: &Value) {
    match found {
        Unpacked::Array(array) => {
            assert_eq!(json!(array.shape[..]), expected["shape"]);
            assert_eq!(
                array.numbers.are_integers(),
                !expected["dtype"].as_str().unwrap().starts_with("float")
            );
            if let Some(sum) = expected["sum"].as_f64() {
                return assert_eq!(array.numbers.into_floats().iter().sum::<f64>(), sum);
            }
            let exact = |value: &Value| {
                value
                    .as_i64()
                    .or(value.as_bool().map(i64::from))
                    .map_or_else(|| Unpacked::Float(number(value)), |int| Unpacked::Int(int.into()))
            };
            assert_eq!(
                array.numbers.into_values(),
                items(&expected["values"]).iter().map(exact).collect::<Vec<_>>()
            );
        }
        Unpacked::List(parts) => assert_parts(parts, &expected["list"]),
        Unpacked::Tuple(parts) => assert_parts(parts, &expected["tuple"]),
        Unpacked::Dict(entries) => {
            assert_eq!(entries.len(), expected["dict"].as_object().unwrap().len());
            entries.into_iter().for_each(|(key, part)| assert_unpacked(part, &expected["dict"][key]));
        }
        Unpacked::Int(value) => assert_eq!(json!(value as i64), expected["plain"]),
        Unpacked::Float(value) => assert_eq!(json!(value), expected["plain"]),
        other => panic!("{other:?} is not {expected}"),
    }
}

fn assert_parts(parts: Vec<Unpacked>, expected: &Value) {
    assert_eq!(parts.len(), items(expected).len());
    parts.into_iter().zip(items(expected)).for_each(|(part, expected)| assert_unpacked(part, expected));
}

fn vectors() -> Option<Vec<Value>> {
    let file = read_json(&shared("written/pickle_vectors/vectors.json")?);
    Some(items(file.get("vectors").unwrap_or(&file)).to_vec())
}

#[test]
fn the_pickle_vectors_hold() {
    let Some(vectors) = vectors() else { return };
    assert!(vectors.len() >= 55);
    for vector in vectors {
        println!("{}", vector["name"]);
        let found = unpack(vector["packed"].as_str().unwrap().as_bytes());
        match vector.get("expect") {
            Some(expected) => assert_unpacked(found.unwrap(), expected),
            None => assert!(found.is_err()),
        }
    }
}

#[test]
fn no_damage_to_a_real_pickle_makes_unpacking_panic() {
    let Some(vectors) = vectors() else { return };
    let (mut random, mut refused) = (Random::new(1, "damage"), 0);
    for vector in vectors {
        let pickle = unpacked(vector["packed"].as_str().unwrap()).unwrap();
        for _ in 0..500 {
            let mut damaged = pickle.clone();
            for _ in 0..=random.below(3) {
                damaged[random.below(pickle.len().min(400))] =
                    [0, 1, 255, random.below(256) as u8][random.below(4)];
            }
            refused += usize::from(unpack(pack(&damaged).as_bytes()).is_err());
        }
    }
    assert!(refused > 10_000, "{refused}");
}

#[test]
fn the_estimators_reproduce_the_reference() {
    let Some(path) = shared("written/ope_reference.json") else { return };
    let reference = read_json(&path);
    for problem in items(&reference["problems"]) {
        let steps = |episode: &Value| {
            let step = |t: usize| {
                let at = |key: &str| number(&episode[key][t]);
                Step {
                    reward: at("rewards"),
                    log_ratio: at("target_logp") - at("behaviour_logp"),
                    q: at("q"),
                    v: at("v"),
                }
            };
            (0..items(&episode["rewards"]).len()).map(step).collect::<Vec<_>>()
        };
        let episodes: Vec<_> = items(&problem["episodes"]).iter().map(steps).collect();
        let it = estimate(&episodes.iter().map(Vec::as_slice).collect::<Vec<_>>(), number(&problem["gamma"]));
        let found = json!({
            "behaviour_value": it.behaviour_value, "direct": it.direct, "is": it.is, "pdis": it.pdis, "wis": it.wis, "pdwis": it.pdwis,
            "dr": it.dr, "wdr": it.wdr, "ess": it.ess, "rllib_wis": it.rllib_wis, "log_weights": it.log_weights,
        });
        for (key, expected) in problem["expected"].as_object().unwrap() {
            let list = |value: &Value| {
                value
                    .as_array()
                    .map_or_else(|| vec![number(value)], |values| values.iter().map(number).collect())
            };
            for (found, expected) in list(&found[key]).into_iter().zip(list(expected)) {
                assert!(
                    (found - expected).abs() <= number(&reference["relative_tolerance"]) * expected.abs(),
                    "{}: {key} is {found}",
                    problem["name"]
                );
            }
        }
    }
}

#[test]
fn the_defaults_learn_the_public_cartpole_and_pendulum_logs() {
    let limits = ["--normalized-actions", "--action-low", "-2", "--action-high", "2"];
    let logs = [
        ("public/cartpole_large/large.json", &[][..], "cartpole", 190.0),
        ("public/pendulum_expert/pendulum_expert_sac_50eps.zip", &limits, "pendulum", -200.0),
    ];
    for (log, flags, env, least) in logs {
        let Some(log) = shared(log) else { return };
        for algo in ["bc", "marwil"] {
            let scratch = Scratch::new();
            let run = scratch
                .run_args(
                    &[
                        &["train", "--json", "--out", "run", "--algo", algo, "--data", log.to_str().unwrap()],
                        flags,
                    ]
                    .concat(),
                    "",
                )
                .json();
            let score = number(&scratch.json(&format!("rollout run --env {env}"))["mean_return"]);
            assert!(
                score >= least && run["evaluation"]["verdict"] != "worse",
                "{algo} on {env}: {score}, {run}"
            );
        }
    }
}
