//! `auto`, cross-fitting, the validation curve, and the trial that follows `cannot_tell`.

use offbeat_core::pipeline::Recommendation;
use offbeat_evaluate::{Verdict, keep_to_support};
use offbeat_policy::random::Random;
use offbeat_tests::scenario::Scenario;
use offbeat_tests::worlds::{Plant, heater, stocker};
use offbeat_tests::{assess, load, run, train};
use serde_json::{Value, json};

use crate::harness::{Scratch, assert_holds, cartpole_log, lines, number};

const QUICK: &str = "--steps 1500 --set evaluation.models=5 --out run --overwrite";

fn shop(episodes: usize) -> Scratch {
    let scratch = Scratch::new();
    scratch.write("log.json", Scenario::built_in("inventory").log(&stocker(22.0, 0.4), episodes, 1));
    scratch
}

#[test]
fn a_large_log_chooses_on_validation_episodes_and_judges_on_others() {
    let scratch = shop(200);
    let run = scratch.json(&format!("train --data log.json {QUICK}"));
    let counts = ["training", "validation", "held_out"].map(|part| number(&run[format!("{part}_episodes")]));
    assert_eq!((counts, &run["evaluation"]["episodes"]), ([105.0, 35.0, 60.0], &json!(60)));

    let candidates = run["candidates"].as_array().unwrap();
    let low = |one: &&Value| one["gain"]["low"].as_f64().unwrap_or(f64::MIN);
    let best = candidates.iter().max_by(|a, b| low(a).total_cmp(&low(b))).unwrap();
    let chosen: Vec<_> = candidates.iter().filter(|one| one["chosen"] == true).collect();
    assert!(chosen.len() == 1 && low(&chosen[0]) == low(&best) && chosen[0]["algo"] == run["algo"], "{run}");
    assert_eq!(candidates.iter().filter(|one| one["algo"] == "cql").count(), 2);
    assert_eq!(
        (&run["evaluation"]["verdict"], &run["recommendation"]),
        (&json!("better"), &json!("try_policy"))
    );
    assert_holds(&scratch.text("run/report.html"), &["<h2>Candidates", "Chosen: "]);
    // The policy knows that the validation episodes chose it.
    assert_eq!(scratch.json("evaluate run --data log.json")["episodes"], 60);
}

#[test]
fn a_small_log_is_cross_fitted_and_the_interval_holds_the_delivered_policys_gain() {
    let (scenario, logger) = (Scenario::plant(Plant::default(), 200), Plant::controller(0.1, 0.4));
    let job = scenario.job(&["algo=auto", "steps=1000", "evaluation.enabled=true", "evaluation.models=5"]);
    let pipeline = run(&job, &scenario.log(&logger, 12, 1));
    let (outcome, truth) = (
        pipeline.outcome(0.0, "cpu"),
        scenario.policy_value(&pipeline.learned().policy) - scenario.value(&logger),
    );
    let found = outcome.evaluation.unwrap();
    assert_eq!((found.cross_fitted, found.episodes, outcome.training.held_out_episodes), (true, 12, 0));
    assert!(found.verdict == Verdict::Better && found.gain.unwrap().holds(truth), "{truth}: {found:?}");
    let delivered = found.estimators.iter().find(|method| method.name == "delivered_policy").unwrap();
    assert!(found.gain.unwrap().low <= delivered.gain.unwrap().low);
}

#[test]
fn when_no_candidate_wins_the_current_behaviour_is_recommended() {
    let scenario = Scenario::plant(Plant::disconnected(), 30);
    for evaluation in ["evaluation.enabled=true", "evaluation.enabled=false"] {
        let job = scenario.job(&["algo=auto", "steps=500", evaluation, "evaluation.models=5"]);
        let outcome = run(&job, &scenario.log(&Plant::controller(0.1, 0.4), 20, 1)).outcome(0.0, "cpu");
        assert_eq!(outcome.recommendation, Some(Recommendation::KeepCurrent), "{outcome:?}");
    }
}

#[test]
fn a_long_run_plots_its_validation_gain_and_learns_the_same_policy() {
    for episodes in [20, 160] {
        let scratch = shop(episodes);
        let [(plain, none), (plotted, curve)] = [5000, 1000].map(|every| {
            scratch.json(&format!(
                "train --data log.json --algo marwil {QUICK} --set steps=3000 --set evaluation.every={every}"
            ));
            let metrics = scratch.text("run/metrics.jsonl");
            let lines = metrics.lines().map(|line| serde_json::from_str::<Value>(line).unwrap());
            let points = lines.filter(|line| line["validation_gain"]["low"].is_f64());
            (
                scratch.bytes("run/policy.safetensors"),
                points.map(|line| number(&line["step"])).collect::<Vec<_>>(),
            )
        });
        assert!(plain == plotted && none.is_empty());
        assert_eq!(curve, [1000.0, 2000.0, 3000.0], "{episodes} episodes");
        assert_holds(&scratch.text("run/report.html"), &["Validation gain"]);
    }
}

#[test]
fn the_saved_job_of_a_cross_fit_repeats_its_verdict() {
    let scratch = shop(12);
    let first = scratch.json(&format!("train --data log.json --algo marwil {QUICK} --set steps=200"));
    assert_eq!(scratch.json("train run/job.toml")["evaluation"], first["evaluation"]);
}

#[test]
fn a_deterministic_log_leads_to_a_trial_whose_log_shows_a_gain() {
    let (scratch, limits) = (Scratch::new(), "--action-low 0 --action-high 50000");
    scratch.write("log.json", Scenario::built_in("process").log(&heater(0.1, 0.0), 30, 1));
    let ran = scratch.run(&format!("train --data log.json {limits} {QUICK} --json"));
    assert_holds(&ran.stderr, &["determine the logged actions", "±5,000, within 0 to 50,000", "63 episodes"]);
    let (run, question) = (ran.json(), json!({"obs": [650, 2e-4, 1.2e6, 25_000]}));
    assert_eq!((&run["algo"], &run["evaluation"]["verdict"]), (&json!("bc"), &json!("cannot_tell")));
    assert_eq!(run["evaluation"]["trial"]["spreads"], json!([5000.0]));

    // The copy heats at half power here, and the trial varies that as it said, with the density it gives.
    let usual = number(&scratch.feed("act run", &lines([question.clone()])).json()["action"][0]);
    let answers = scratch.feed("act run --explore --seed 1", &lines(vec![question; 500])).lines();
    let squares = answers.iter().map(|answer| {
        let z = (number(&answer["action"][0]) - usual) / 5000.0;
        assert!(z.abs() <= 1.0 && (number(&answer["action_prob"]) * 10_000.0 - 1.0).abs() < 1e-4, "{answer}");
        3.0 * z * z
    });
    assert!((squares.sum::<f64>() / 500.0 - 1.0).abs() < 0.2 && (usual - 25_000.0).abs() < 500.0);

    scratch.json("rollout run --env process --explore --episodes 63 --record trial.json");
    let run = scratch
        .json(&format!("train --data trial.json --history 2 --algo iql {limits} {QUICK} --set steps=3000"));
    assert_eq!(run["evaluation"]["verdict"], "better", "{run}");
}

#[test]
fn too_few_episodes_constant_actions_and_constant_rewards_are_said_plainly() {
    let scratch = Scratch::new();
    let steps = |action: fn(usize) -> usize, reward: fn(usize) -> usize| {
        lines((0..600).map(|step| json!({"obs": [(step as f64).sin()], "actions": action(step), "rewards": reward(step), "truncateds": step % 20 == 19})))
    };
    for (log, said) in [
        (cartpole_log(7, 1), ["trains iql alone", "at least 8 episodes"]),
        (steps(|_| 3, |step| step % 7), ["is always 3", "only one choice"]),
        (steps(|step| step * step / 7 % 2, |_| 0), ["outcomes differ", "same reward"]),
    ] {
        scratch.write("log.json", log);
        let ran = scratch.run(&format!("train --data log.json {QUICK} --set steps=100"));
        assert_holds(
            &(ran.stderr + &ran.stdout),
            &[&said[..], &["cannot tell", "keep the current behaviour"]].concat(),
        );
    }
}

/// A mass is pushed at random, and is paid for being near 0. Its speed may be logged too.
fn pushed_mass(with_speed: bool) -> Scratch {
    let (scratch, random, mut text) = (Scratch::new(), &mut Random::new(1, "mass"), String::new());
    for episode in 0..40 {
        let (mut place, mut speed) = (random.normal(), 0.5 * random.normal());
        for step in 0..40 {
            let (push, obs) = (random.normal(), &[place, speed][..=usize::from(with_speed)]);
            text += &lines([
                json!({"eps_id": episode, "obs": obs, "actions": [push], "rewards": -place * place, "truncateds": step == 39}),
            ]);
            speed = 0.9 * speed - 0.1 * place + 0.1 * push + 0.1 * random.normal();
            place += speed;
        }
    }
    scratch.write("log.json", text);
    scratch
}

#[test]
fn a_policy_gets_a_history_only_where_the_log_hides_a_speed() {
    let scratch = pushed_mass(false);
    let run = scratch.json(&format!("train --data log.json {QUICK}"));
    assert_eq!(run["evaluation"]["verdict"], "better", "{run}");
    assert_holds(&scratch.text("run/job.toml"), &["history = 2"]);
    // It brakes a mass that passes through 0.
    let push = |before: f64| {
        number(&scratch.feed("act run", &lines([json!({"obs": [before, 0]})])).json()["action"][0])
    };
    assert!(push(-0.4) < -0.3 && push(0.4) > 0.3, "{} {}", push(-0.4), push(0.4));
    assert_eq!(scratch.json("train run/job.toml")["evaluation"], run["evaluation"]);

    let scratch = pushed_mass(true);
    scratch.json("train --data log.json --steps 1 --no-evaluate --set evaluation.models=5 --out run");
    assert!(!scratch.text("run/job.toml").contains("history"));
}

#[test]
fn a_policy_that_the_log_does_not_cover_steps_back_until_it_does() {
    let scenario = Scenario::plant(Plant::default(), 60);
    let (job, logger) = (scenario.job(&["algo=bc", "steps=1000"]), Plant::controller(0.1, 0.1));
    let (bold, log) =
        (train(&job, &scenario.log(&Plant::controller(0.8, 0.3), 30, 3)), scenario.log(&logger, 60, 1));
    assert_eq!(assess(&job, &bold, &log).verdict, Verdict::CannotTell);
    let dataset = load(&scenario.log(&logger, 60, 2), &job.data).unwrap();
    let nearer = keep_to_support(bold, &dataset, &dataset.episodes, 0).unwrap();
    let (found, truth) =
        (assess(&job, &nearer, &log), scenario.policy_value(&nearer) - scenario.value(&logger));
    assert!(found.verdict == Verdict::Better && found.gain.unwrap().holds(truth), "{truth}: {found:?}");
}
