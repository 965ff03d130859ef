//! `act`, `rollout`, `evaluate` and the help.

use std::io::{BufRead, BufReader, Write};
use std::process::{Command, Stdio};

use offbeat_tests::scenario::Scenario;
use offbeat_tests::worlds::{Plant, balancer};
use serde_json::json;

use crate::harness::{BINARY, Scratch, assert_holds, cartpole_log, lines, number};

#[test]
fn act_answers_each_line_before_the_next_is_sent() {
    let scratch = Scratch::with_policy();
    let mut child = Command::new(&*BINARY)
        .arg("act")
        .arg(scratch.path("run"))
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    let (mut input, mut output) =
        (child.stdin.take().unwrap(), BufReader::new(child.stdout.take().unwrap()).lines());
    for (angle, action) in [(0.1, 1), (-0.1, 0)] {
        writeln!(input, "{}", json!({"obs": [0, 0, angle, 5.0 * angle]})).unwrap();
        assert_eq!(output.next().unwrap().unwrap(), format!("{{\"action\":{action}}}"));
    }
    drop(input);
    assert!(child.wait().unwrap().success());
}

#[test]
fn act_keeps_to_a_mask_and_goes_on_after_a_bad_line() {
    let obs = [0.0, 0.0, 0.1, 0.5];
    let input = lines([
        json!({"obs": obs, "mask": [1, 0]}),
        json!({"obs": [1]}),
        json!({"obs": obs, "mask": [0, 0]}),
        json!({"obs": obs, "maks": []}),
        json!({"obs": obs}),
    ]);
    let ran = Scratch::with_policy().feed("act run", &input);
    ran.refused(&["line 2", "takes 4", "line 3", "line 4", "maks", "3 lines"]);
    assert_eq!(
        ran.lines().iter().map(|line| line["action"].as_i64()).collect::<Vec<_>>(),
        [Some(0), None, None, None, Some(1)]
    );
}

#[test]
fn act_warns_once_of_each_column_that_leaves_the_logged_range() {
    let input = lines([0, 90, 91].map(|position| json!({"obs": [position, 0, 0, 0]})));
    let ran = Scratch::with_policy().feed("act run", &input);
    assert_holds(&ran.stderr, &["line 2: \"obs[0]\" is 90, outside the", "2 lines lay outside"]);
    assert_eq!((ran.stderr.matches("outside").count(), ran.lines().len()), (2, 3));
}

#[test]
fn a_pipe_gets_no_colour_or_bar_and_shells_get_completions() {
    let scratch = Scratch::with_log();
    for line in ["--help", "train --nonsense", "demo --env offers"] {
        let ran = scratch.run(line);
        assert!(!(ran.stdout + &ran.stderr).contains(['\x1b', '\r']), "{line}");
    }
    assert_eq!(scratch.run("--version").stdout.trim(), concat!("offbeat ", env!("CARGO_PKG_VERSION")));
    for shell in ["bash", "zsh", "fish", "powershell"] {
        assert_holds(
            &scratch.run(&format!("completions {shell}")).stdout,
            &["rollout", "normalized-actions"],
        );
    }
}

#[test]
fn act_explores_as_often_as_the_probabilities_it_gives() {
    let input = lines(vec![json!({"obs": [0, 0, 0.01, 0.0]}); 1000]);
    let answers = Scratch::with_policy().feed("act run --explore --seed 1", &input).lines();
    let right: Vec<_> = answers.iter().filter(|answer| answer["action"] == 1).collect();
    assert!(
        right.len() < 950 && (right.len() as f64 / 1000.0 - number(&right[0]["action_prob"])).abs() < 0.05
    );
}

#[test]
fn dict_observations_are_matched_by_name_when_acting_and_judging() {
    let scratch = Scratch::new();
    let step = |step: i32| json!({"obs": {"temp": step % 20, "flow": [step % 7, 1]}, "actions": if step % 20 < 10 { -3 } else { 40 }, "rewards": 0});
    scratch.write("log.json", lines((0..200).map(step)));
    scratch.json("train --data log.json --algo bc --steps 500 --obs temp,flow --out run");
    let input = lines([
        json!({"obs": {"flow": [3, 1], "temp": 2}}),
        json!({"obs": {"temp": 18, "flow[0]": 3, "flow[1]": 1}}),
        json!({"obs": [18, 3, 1]}),
    ]);
    assert_eq!(scratch.feed("act run", &input).lines(), [-3, 40, 40].map(|code| json!({"action": code})));

    scratch.write("wider.json", scratch.text("log.json").replace("\"temp\"", "\"added\":5,\"temp\""));
    assert_holds(
        &scratch.json("evaluate run --data wider.json")["reasons"].to_string(),
        &["1 episode of this log that the policy was trained on"],
    );
    scratch.write("renamed.json", scratch.text("log.json").replace("temp", "heat"));
    scratch.run("evaluate run --data renamed.json").refused(&["renamed.json", "\"temp\""]);
}

#[test]
fn a_recorded_rollout_loads_back_as_a_log() {
    let scratch = Scratch::with_policy();
    let played =
        scratch.json("rollout run --env cartpole --episodes 21 --seed 3 --explore --record played.json");
    let log = scratch.json("inspect played.json");
    assert_eq!(
        (&log["episodes"], &log["mean_episode_return"], &log["has_probabilities"]),
        (&json!(21), &played["mean_return"], &json!(true))
    );
    let fewer = scratch.json("rollout run --env cartpole --episodes 18 --seed 3 --explore");
    assert_eq!(fewer["returns"].as_array().unwrap()[..], played["returns"].as_array().unwrap()[..18]);
    scratch
        .run("rollout run --env cartpole --record played.json")
        .refused(&["played.json", "already exists"]);
}

#[test]
fn evaluate_writes_a_report_on_request() {
    let scratch = Scratch::with_policy();
    scratch.write("new.json", cartpole_log(5, 2));
    let ran = scratch.run("evaluate run/policy.safetensors --data new.json --report verdict.html");
    for text in [ran.stdout, scratch.text("verdict.html")] {
        assert_holds(&text, &["cannot tell", "at least 8 episodes"]);
    }
}

#[test]
fn evaluate_reads_one_policys_steps_from_a_log_of_several() {
    let scratch = Scratch::with_policy();
    let batch = |line| serde_json::from_str::<serde_json::Value>(line).unwrap();
    let (left, right) = (cartpole_log(2, 2), cartpole_log(3, 3));
    let left = left.lines().map(|line| json!({"policy_batches": {"left": batch(line)}}));
    let right = right.lines().map(|line| json!({"policy_batches": {"right": batch(line)}}));
    scratch.write("both.json", lines(left.chain(right)));
    scratch.run("evaluate run --data both.json").refused(&["\"left\", \"right\"", "--log-policy"]);
    assert_eq!(scratch.json("evaluate run --data both.json --log-policy right")["episodes"], 3);
    assert_eq!(scratch.json("inspect both.json --policy left")["episodes"], 2);
}

#[test]
fn a_log_in_the_users_units_is_not_read_as_normalised_because_the_policys_was() {
    let (scratch, logger) = (Scratch::new(), Plant::controller(0.2, 0.1));
    scratch.write("log.json", Scenario::plant(Plant::default(), 20).log(&logger, 5, 1));
    scratch.write("real.json", Scenario::of(Plant::default()).log(&Plant::controller(0.1, 0.1), 2, 2));
    scratch.json("train --data log.json --steps 5 --normalized-actions --action-low 0,0 --action-high 10,200 --out run");
    let ran = scratch.run("evaluate run --data real.json --json");
    assert_eq!(ran.json()["episodes"], 2);
    assert_holds(&ran.stderr, &["read in your units"]);
}

#[test]
fn a_normalised_log_stays_normalised_in_evaluate_even_if_its_samples_fit_the_limits() {
    let scratch = Scratch::new();
    scratch.write("log.json", Scenario::plant(Plant::default(), 20).log(&Plant::controller(0.2, 0.5), 5, 1));
    let limits = "--action-low -3,-3 --action-high 3,3";
    scratch.json(&format!("train --data log.json --steps 5 --normalized-actions {limits} --out run"));
    for flags in ["", limits] {
        assert_holds(
            &scratch.run(&format!("evaluate run --data log.json {flags}")).stderr,
            &["read as normalised"],
        );
    }
}

#[test]
fn every_command_has_help_and_a_pipe_gets_no_progress_bar() {
    let scratch = Scratch::with_log();
    for command in ["demo", "inspect", "train", "evaluate", "rollout", "act"] {
        assert_holds(&scratch.run("--help").stdout, &[command]);
        assert_holds(&scratch.run(&format!("{command} --help")).stdout, &["Usage", "--json"]);
    }
    assert_eq!(scratch.run("train --data log.json --algo bc --steps 50 --no-evaluate").stderr, "");
}

#[test]
fn act_warns_unless_the_run_found_the_policy_better() {
    let (scratch, question) = (Scratch::new(), "{\"obs\": [0, 0, 0, 0]}");
    scratch.write("few.json", cartpole_log(5, 1));
    scratch.write("many.json", Scenario::built_in("cartpole").log(&balancer(0.0, 1.0), 200, 1));
    for (flags, said) in [
        ("few.json --no-evaluate", "warning: The policy was not judged"),
        ("few.json", "warning: This log cannot tell"),
        ("many.json --set evaluation.models=5", ""),
    ] {
        scratch.json(&format!("train --algo marwil --steps 2000 --out run --overwrite --data {flags}"));
        let ran = scratch.feed("act run", question);
        assert!(ran.stderr.starts_with(said) && ran.stderr.is_empty() == said.is_empty(), "{}", ran.stderr);
        assert!(ran.json()["action"].is_i64());
    }
}
