//! Online training through the command, in the built-in environments.

use serde_json::{Value, json};

use crate::harness::{Scratch, assert_holds, number};

fn earned(result: &Value) -> f64 {
    number(&result["simulation"]["policy"]["value"])
}

fn metrics(scratch: &Scratch, run: &str) -> Vec<Value> {
    scratch
        .text(&format!("{run}/metrics.jsonl"))
        .lines()
        .map(|line| serde_json::from_str(line).unwrap())
        .collect()
}

#[test]
fn each_algorithm_learns() {
    let scratch = Scratch::new();
    for (env, settings, least) in [
        ("pendulum", "--algo sac --steps 10000", -200.0),
        (
            "pendulum",
            "--algo sac --steps 10000 --set params.prioritized=true --set params.n_step=3 --set params.buffer_size=3001",
            -250.0,
        ),
        ("pendulum", "--algo ppo --steps 300000", -250.0),
        ("cartpole", "--algo ppo --steps 100000", 475.0),
        ("cartpole", "--algo dqn --steps 50000 --set params.prioritized=true", 400.0),
    ] {
        scratch.json(&format!("train --env {env} {settings} --out run --overwrite"));
        let found = number(&scratch.json(&format!("rollout run --env {env}"))["mean_return"]);
        assert!(found > least, "{settings}: {found}");
    }
}

#[test]
fn a_stored_job_repeats_its_run_and_evaluation_does_not_change_training() {
    let scratch = Scratch::new();
    for (algo, env) in [("sac", "process"), ("dqn", "inventory"), ("ppo", "market")] {
        let line = format!(
            "train --env {env} --algo {algo} --steps 2000 --set model.head=[8] --set model.activation=tanh --overwrite"
        );
        scratch.json(&format!("{line} --set evaluation.every=500 --set evaluation.parallel=true --set evaluation.keep_best=false --out a"));
        scratch.json("train a/job.toml --overwrite --out b");
        scratch.json(&format!("{line} --no-evaluate --out c"));
        scratch.json(&format!("{line} --no-evaluate --seed 1 --out d"));
        let same = ["b", "c", "d"].map(|run| {
            scratch.bytes(&format!("{run}/policy.safetensors")) == scratch.bytes("a/policy.safetensors")
        });
        assert_eq!(same, [true, true, false], "{algo}");
    }
}

#[test]
fn the_best_evaluation_is_kept_and_the_last_policy_is_the_checkpoint() {
    let scratch = Scratch::new();
    let result = scratch.json(
        "train --env cartpole --steps 20000 --set params.lr=0.05 --set evaluation.every=2000 --out run",
    );
    let found = result["evaluations"].as_array().unwrap();
    let best =
        found.iter().max_by(|a, b| number(&a["mean_return"]).total_cmp(&number(&b["mean_return"]))).unwrap();
    assert_eq!((found.len(), &result["kept_step"], &result["algo"]), (10, &best["step"], &json!("ppo")));
    let is_last =
        scratch.bytes("run/policy.safetensors") == scratch.bytes("run/checkpoint/policy.safetensors");
    assert_eq!(is_last, best["step"] == 20000);
    assert_holds(&scratch.text("run/report.html"), &["per episode in the simulator", "value_loss"]);
}

#[test]
fn twenty_agents_learn_and_their_policy_acts() {
    let scratch = Scratch::new();
    scratch.write("job.toml", include_str!("../../docs/examples/ppo-market.toml"));
    let result = scratch.json("train job.toml --out run");
    let lines = metrics(&scratch, "run");
    assert_eq!((lines.len(), &result["updates"]), (30, &json!(30 * 10 * 4)));
    assert!(number(&lines[0]["episode_return"]) < 0.0 && earned(&result) > 20_000.0, "{result}");
    let asked = "{\"obs\": {\"price\": 90, \"side\": 1, \"worth\": 110}}\n{\"obs\": [90, -1, 110]}";
    assert_eq!(scratch.feed("act run", asked).lines(), [json!({"action": 2}), json!({"action": 0})]);
    assert!(number(&scratch.json("rollout run --env market --episodes 3")["mean_return"]) > 20_000.0);
}

#[test]
fn policies_go_by_pattern_and_agents_come_and_go() {
    let scratch = Scratch::new();
    let agents = "[agents]\npolicies = { buyer = 'buyer_*', seller = ['seller_?'], odd = [] }\nmapping = { buyer_1 = 'odd' }";
    scratch.write("job.toml", format!("env.id = 'market'\nsteps = 2048\n{agents}"));
    let result = scratch.json("train job.toml --out run");
    let own: Vec<_> =
        result["policies"].as_array().unwrap().iter().map(|policy| policy["agents"].clone()).collect();
    assert_eq!(own, [json!(["buyer_0"]), json!(["buyer_1"]), json!(["seller_0", "seller_1"])]);
    // In each of 32 episodes they stay for 64, 56, 48 and 56 steps.
    assert_eq!(result["agent_steps"], 32 * 224);
    let line = &metrics(&scratch, "run")[0];
    assert_eq!(line["policy/odd/return"], line["agent/buyer_1/return"]);

    let played = scratch.json("rollout run --env market --episodes 5 --policy seller --record log.json");
    let [buyer, odd, seller] =
        ["buyer", "odd", "seller"].map(|name| number(&played["policies"][name]["mean_return"]));
    assert!((buyer + odd + 2.0 * seller - number(&played["mean_return"])).abs() < 1e-6);
    assert_eq!(scratch.json("inspect log.json")["steps"], 5 * (48 + 56));
    scratch.run("act run").refused(&["\"buyer\", \"odd\", \"seller\"", "--policy"]);
    scratch
        .run("rollout run/policies/buyer.safetensors --env market")
        .refused(&["seller_0", "whole run folder"]);
    scratch.json("train job.toml --from run --out more");

    scratch.json("train --env market --steps 8 --out run --overwrite");
    assert_eq!(scratch.feed("act run", "{\"obs\": [1, 1, 1]}").status, Some(0));
}

#[test]
fn fine_tuning_begins_with_the_offline_policy_and_improves_it() {
    let scratch = Scratch::with_log();
    scratch.json("train --data log.json --algo bc --steps 20 --no-evaluate --out offline");
    for (algo, log) in [("dqn", "--data log.json --set params.pretrain_updates=2000"), ("ppo", "")] {
        let result =
            scratch.json(&format!("train --env cartpole --algo {algo} --from offline {log} --steps 30000"));
        let start = &result["evaluations"][0];
        assert!(
            start["step"] == 0 && earned(&result) >= number(&start["mean_return"]).max(300.0),
            "{result}"
        );
    }
}

#[test]
fn the_start_is_copied_once_and_a_model_that_cannot_hold_is_named() {
    let scratch = Scratch::with_policy();
    let result = scratch.json("train --env cartpole --algo dqn --from run --steps 1010 --set params.pretrain_updates=50 --set model.hidden=[8]");
    assert_eq!(result["updates"], 50 + 5);
    assert_holds(&result["warnings"].to_string(), &["does not change the policy"]);
}

#[test]
fn a_wrong_job_is_refused_before_a_folder_is_made() {
    let scratch = Scratch::with_policy();
    for (line, parts) in [
        ("--algo sac --data log.json", &["simulator", "--env"][..]),
        ("--env cartpole --algo sac", &["sac needs", "the choices 0, 1"]),
        ("--env pendulum --algo dqn", &["dqn needs"]),
        ("--env cartpole --algo ppo --data log.json", &["data.train", "own steps"]),
        ("--env pendulum --from run", &["observation"]),
        ("--env cartpole --set params.tau=1", &["params.tau", "no such key"]),
        ("--env pendulum --algo sac --set params.priority_alpha=1", &["params.prioritized"]),
        ("--env cartpole --set env.workers=2", &["only for a Python"]),
        ("--env cartpole --set evaluation.cross_fit=true", &["evaluation.cross_fit"]),
        ("--env cartpole --no-evaluate --set evaluation.episodes=3", &["turned off"]),
        ("--env cartpole --reward profit", &["none is given"]),
        ("--data log.json --set hooks=a.py:B", &["hooks", "only for online"]),
        ("--env market --set agents.policies.a=buyer_*", &["no policy is for \"seller_0\", \"seller_1\""]),
        (
            "--env market --set agents.policies.a=* --set agents.mapping.buyer_0=b",
            &["\"b\"", "declares \"a\""],
        ),
        (
            "--env market --set agents.policies.a=* --set agents.policies.b=buyer_0",
            &["\"buyer_0\" fits both"],
        ),
        (
            "--env market --set agents.policies.a=* --set agents.policies.b=x",
            &["\"b\" has no agent", "buyer_0"],
        ),
        ("--env market --set agents.policies.a/b=*", &["cannot name a file"]),
    ] {
        scratch.run(&format!("train {line}")).refused(parts);
    }
    assert!(!scratch.path("runs").exists());
}

#[test]
fn divergence_is_named_and_leaves_a_policy() {
    let scratch = Scratch::new();
    let ran = scratch.run("train --env pendulum --algo sac --steps 5000 --set params.lr=1e7 --out run");
    assert_eq!(ran.status, Some(1));
    assert_holds(&ran.stderr, &["diverged", "params.lr"]);
    assert_eq!(scratch.json("rollout run --env pendulum")["episodes"], 100);
}

#[test]
fn a_policy_for_single_decisions_is_confirmed_on_a_thousand_of_them() {
    let scratch = Scratch::new();
    scratch.json("train --env offers --algo ppo --steps 5000 --out run");
    assert_holds(&scratch.text("run/report.html"), &["1,000 fresh episodes"]);
}
