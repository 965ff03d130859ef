//! Allowed choices, several and mixed actions, a history, and unbroken logs.

use offbeat_core::run::Demo;
use offbeat_evaluate::Verdict;
use offbeat_policy::random::Random;
use offbeat_tests::scenario::Scenario;
use offbeat_tests::worlds::{Plant, heater};
use offbeat_tests::{assess, job, load, train};
use serde_json::json;

use crate::harness::{Scratch, assert_holds, judge_clone, lines, number, reasons};

/// Episodes of ten steps. Each choice earns its code, and the best is allowed half of the time. The
/// logger picks evenly and earns 7.5; the best policy earns 15.
fn masked_log(seed: u64) -> String {
    let mut random = Random::new(seed, "masks");
    lines((0..1500).map(|step| {
        let best = random.below(2);
        let choice = random.below(2 + best);
        let obs = json!({"action_mask": [1, 1, best], "level": random.normal()});
        json!({"obs": obs, "actions": choice, "rewards": choice as f64 + 0.5 * random.normal(), "truncateds": step % 10 == 9})
    }))
}

#[test]
fn every_algorithm_keeps_to_the_allowed_choices_and_is_judged_within_them() {
    for algo in ["algo=bc", "algo=marwil", "algo=iql", "algo=cql"] {
        let job = job(&[
            algo,
            "steps=600",
            "params.batch_size=64",
            "evaluation.enabled=false",
            "evaluation.models=5",
        ]);
        let (policy, mut random) = (train(&job, &masked_log(1)), Random::new(1, "draws"));
        let mut explored =
            (0..300).map(|_| policy.explore(&[1.0, 1.0, 0.0, 0.3], (None, &[]), 0.5, &mut random).unwrap());
        assert!(explored.all(|(action, _)| action.numbers() != [2.0]), "{algo}");
        if algo != "algo=bc" {
            let choices = [0.0, 1.0].map(|best| policy.act(&[1.0, 1.0, best, 0.0]).unwrap().numbers()[0]);
            assert_eq!(choices, [1.0, 2.0], "{algo}");
        }
        if algo == "algo=iql" {
            let found = assess(&job, &policy, &masked_log(2));
            assert!(found.verdict == Verdict::Better && found.gain.unwrap().holds(7.5), "{found:?}");
        }
    }
}

#[test]
fn a_mask_of_several_choices_rules_out_each_combination_that_holds_a_forbidden_code() {
    // Higher codes earn more. The first choice's code 1 and the second's code 2 are each allowed half of the time.
    let mut random = Random::new(1, "masks");
    let log = lines((0..1500).map(|step| {
        let open = [random.below(2), random.below(2)];
        let made = [random.below(1 + open[0]), random.below(2 + open[1])];
        let obs = json!({"action_mask": [[1, open[0]], [1, 1, open[1]]], "level": random.normal()});
        json!({"obs": obs, "actions": made, "rewards": made[0] + made[1], "truncateds": step % 10 == 9})
    }));
    let scratch = Scratch::new();
    scratch.write("log.json", &log);
    scratch.json(
        "train --data log.json --algo marwil --steps 800 --no-evaluate --action-kind discrete --out run",
    );
    let questions = lines([
        json!({"obs": {"action_mask": [[1, 1], [1, 1, 1]], "level": 0}}),
        json!({"obs": {"action_mask": [[1, 0], [1, 1, 0]], "level": 0}}),
        // The log never had these, so only the mask can make the policy obey.
        json!({"obs": {"action_mask": [[0, 1], [1, 0, 0]], "level": 0}}),
        json!({"obs": {"level": 0}, "mask": [1, 0, 1, 0, 0]}),
        json!({"obs": {"action_mask": [[0, 0], [1, 1, 1]], "level": 0}}),
    ]);
    let actions: Vec<_> =
        scratch.feed("act run", &questions).lines().iter().map(|own| own["action"].clone()).collect();
    assert_eq!(actions, [json!([1, 2]), json!([0, 1]), json!([1, 0]), json!([0, 0]), json!(null)]);

    scratch.write("log.json", log.replace("[1,1,0]", "[1,0,0]"));
    scratch
        .run("train --data log.json --action-kind discrete")
        .refused(&["log.json, line", "forbids the choice"]);
}

#[test]
fn a_forbidden_choice_has_no_part_in_a_loss() {
    // Only the logged choice is ever allowed, so it is certain from the first update on.
    let log = lines((0..40).map(|step| json!({"obs": {"action_mask": [1 - step % 2, step % 2]}, "actions": step % 2, "rewards": step})));
    for algo in ["algo=bc", "algo=marwil", "algo=iql", "algo=cql"] {
        let job = job(&[algo, "steps=1"]);
        let mut training = offbeat_tests::start(&job, &load(&log, &job.data).unwrap());
        pollster::block_on(training.step(2)).unwrap();
        assert_eq!(training.metrics()[0].losses["policy_loss"], 0.0, "{algo}");
    }
}

#[test]
fn steps_without_a_choice_do_not_make_a_logger_deterministic_and_obs_keeps_the_mask() {
    let mut random = Random::new(1, "forced");
    let log = lines((0..3000).map(|_| {
        let free = usize::from(random.below(10) == 0);
        json!({"obs": {"action_mask": [1, free], "x": random.normal()}, "actions": free * random.below(2), "rewards": 0, "terminateds": true})
    }));
    let job = job(&["steps=1", "data.obs=x"]);
    assert!(
        pollster::block_on(offbeat_evaluate::determined_share(&load(&log, &job.data).unwrap(), 0)).is_none()
    );
    assert_eq!(train(&job, &log).obs_names(), ["x", "action_mask[0]", "action_mask[1]"]);
}

#[test]
fn act_takes_the_flags_in_the_observation_or_as_a_mask() {
    let scratch = Scratch::new();
    scratch.write("log.json", masked_log(1).replace("action_mask", "may"));
    scratch.json(
        "train --data log.json --algo marwil --steps 500 --no-evaluate --obs level --allowed may --out run",
    );
    let questions = lines([
        json!({"obs": [0.1]}),
        json!({"obs": [0.1], "mask": [1, 1, 0]}),
        json!({"obs": [0.1, 1, 0, 0]}),
        json!({"obs": {"level": 0.1, "may": [true, true, false]}}),
        json!({"obs": {"level": 0.1, "may": [0, 0, 1]}, "mask": [1, 1, 0]}),
        json!({"obs": [0.1, 0, 0, 0]}),
    ]);
    let answers = scratch.feed("act run", &questions).lines();
    let actions: Vec<_> = answers.iter().map(|answer| answer["action"].as_i64()).collect();
    assert_eq!(actions, [None, Some(1), Some(0), Some(1), None, None]);

    scratch.write("log.json", scratch.text("log.json").replace("[1,1,0]", "[0,1,0]"));
    scratch.run("train --data log.json --allowed may").refused(&[
        "log.json, line",
        "may[0]",
        "forbids the choice",
    ]);
    scratch.run("train --data log.json --allowed level").refused(&["3 choices for 1 flag"]);
}

/// Single decisions. Mode 5 pays best, at an amount of 1; mode 3 is run near -4. With `codes`, the amount is a second choice.
fn mixed_log(seed: u64, codes: bool) -> String {
    let mut random = Random::new(seed, "mixed");
    lines((0..3000).map(|_| {
        let (mode, amount) = ([3, 5][random.below(2)], random.normal());
        let amount = if codes { amount.round().clamp(-1.0, 1.0) } else { amount };
        let (logged, reward) = if mode == 5 { (amount, 2.0 - (amount - 1.0).abs()) } else { (amount - 4.0, 0.0) };
        let actions = if codes { json!([logged as i64, mode]) } else { json!({"feed": logged, "mode": mode}) };
        json!({"obs": [random.normal()], "actions": actions, "rewards": reward + 0.3 * random.normal(), "terminateds": true})
    }))
}

#[test]
fn several_choices_and_mixed_actions_are_learned_judged_and_answered_as_logged() {
    for (codes, algos) in [(true, ["cql", "marwil"]), (false, ["marwil", "iql"])] {
        let scratch = Scratch::new();
        scratch.write("log.json", mixed_log(1, codes));
        scratch.write("new.json", mixed_log(2, codes));
        for algo in algos {
            scratch.json(&format!(
                "train --data log.json --algo {algo} --steps 800 --no-evaluate --out run --overwrite"
            ));
            let action = &scratch.feed("act run", "{\"obs\": [0]}").json()["action"];
            assert!(
                action[1] == json!(5)
                    && action[0].is_i64() == codes
                    && (number(&action[0]) - 1.0).abs() < 0.4,
                "{algo}: {action}"
            );
        }
        let (found, explored) = (
            scratch.json("evaluate run --data new.json"),
            scratch.feed("act run --explore", "{\"obs\": [0]}").json(),
        );
        assert!(
            found["verdict"] == "better" && (1.6..2.1).contains(&number(&found["policy"]["value"])),
            "{found}"
        );
        assert!(number(&explored["action_prob"]) > 0.0);
    }
    let scratch = Scratch::new();
    scratch.write("log.json", mixed_log(1, false));
    assert_eq!(scratch.json("inspect log.json")["action_kind"], "mixed");
    assert_eq!(scratch.json("inspect log.json --action-kind continuous")["action_kind"], "continuous");
    scratch.run("train --data log.json --algo cql").refused(&["mixed", "iql"]);
    scratch.run("train --data log.json --action-kind discrete,continuous").refused(&["not a whole number"]);
    let run = scratch.json("train --data log.json --action-low -9 --action-high 9");
    assert!((1.6..2.1).contains(&number(&run["evaluation"]["policy"]["value"])), "{run}");
    scratch.write("log.json", mixed_log(1, false) + &mixed_log(2, false).replace("feed", "speed"));
    scratch.run("inspect log.json").refused(&["line 3001", "speed", "feed"]);
}

#[test]
fn a_history_lets_a_policy_act_on_what_it_saw_before() {
    // The logger repeats the sign of the observation two steps back, or of the first one.
    let (scratch, mut random) = (Scratch::new(), Random::new(1, "history"));
    let seen: Vec<_> = (0..2000).map(|_| random.normal()).collect();
    let step = |at: usize| json!({"obs": [seen[at]], "actions": u8::from(seen[at - (at % 20).min(2)] > 0.0), "rewards": 0, "truncateds": at % 20 == 19});
    scratch.write("log.json", lines((0..2000).map(step)));
    scratch.json("train --data log.json --algo bc --steps 500 --history 3 --no-evaluate --out run");
    let mut questions = [1, -1, -1, 1, 1, 1].map(|value| json!({"obs": [value]})).to_vec();
    questions.extend([json!({"obs": [-1], "reset": true}), json!({"obs": [1, -1, -1]})]);
    let answers = scratch.feed("act run", &lines(questions)).lines();
    assert_eq!(answers, [1, 1, 1, 0, 0, 1, 0, 1].map(|code| json!({"action": code})));
    assert_eq!(scratch.json("evaluate run --data log.json")["episodes"], 0);
    scratch.run("evaluate run --data log.json --history 2").refused(&["data.history", "3 observations"]);
}

#[test]
fn an_effect_that_comes_later_than_the_observations_show_is_not_missed() {
    let (truth, found) =
        judge_clone(&Scenario::built_in("process"), &heater(0.5, 0.2), &heater(0.1, 0.4), 40, 1);
    assert!(found.verdict == Verdict::Better && found.gain.unwrap().holds(truth), "{truth}: {found:?}");
    assert_holds(&reasons(&found), &["--history"]);
}

#[test]
fn an_unbroken_log_is_judged_in_blocks_and_those_are_recognised_when_it_grows() {
    let (scratch, logger) = (Scratch::new(), Plant::controller(0.1, 0.4));
    let log = |steps| Scenario::plant(Plant::default(), steps).log(&logger, 1, 1);
    scratch.write("log.json", log(4400));
    let limits = "--normalized-actions --action-low 0,0 --action-high 10,200";
    let described = scratch.json(&format!("inspect log.json {limits}"));
    assert_eq!((&described["episodes"], &described["block"]), (&json!(1), &json!(100)));
    let found = &scratch
        .json(&format!("train --data log.json {limits} --algo marwil --steps 1000 --out run"))["evaluation"];
    assert_eq!(
        [&found["verdict"], &found["episodes"], &found["block"]],
        [&json!("better"), &json!(40), &json!(100)]
    );

    let policy = offbeat_policy::TrainedPolicy::from_bytes(&scratch.bytes("run/policy.safetensors")).unwrap();
    let long = Scenario::plant(Plant::default(), 2000);
    let truth = (long.policy_value(&policy) - long.value(&logger)) / 20.0;
    assert!(
        (number(&found["gain"]["low"])..number(&found["gain"]["high"])).contains(&truth),
        "{truth}: {found}"
    );

    scratch.write("grown.json", log(4950));
    assert_eq!(scratch.json("evaluate run --data grown.json")["episodes"], 5);
    scratch.write("start.json", log(330));
    assert_holds(
        &scratch.json("evaluate run --data start.json")["reasons"].to_string(),
        &["Left out: 3 episodes"],
    );
    scratch.run("evaluate run --data grown.json --block 50").refused(&["data.block"]);
    scratch.run("inspect log.json --block 2000").refused(&["data.block", "4,400 steps"]);
}

#[test]
fn every_built_in_world_records_a_log_that_loads_straight_back() {
    for demo in Demo::ALL {
        let (scratch, env) = (Scratch::new(), demo.name());
        scratch.write("log.json", demo.log(1).unwrap().lines().take(30).collect::<Vec<_>>().join("\n"));
        scratch.json("train --data log.json --algo bc --steps 20 --history 2 --no-evaluate --out run");
        let played =
            scratch.json(&format!("rollout run --env {env} --episodes 9 --explore --record played.json"));
        let log = scratch.json("inspect played.json");
        assert_eq!((&log["episodes"], &log["has_probabilities"]), (&json!(9), &json!(true)), "{env}");
        assert!((number(&log["mean_episode_return"]) / number(&played["mean_return"]) - 1.0).abs() < 1e-9);
        scratch.json("train --data played.json --algo bc --steps 1 --no-evaluate");
    }
}
