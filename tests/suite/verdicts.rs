//! The evaluation on logs whose true gain is known. `calibration` repeats these over many seeds.

use std::sync::Arc;

use offbeat_core::Action;
use offbeat_evaluate::{Evaluation, Verdict};
use offbeat_policy::TrainedPolicy;
use offbeat_policy::random::Random;
use offbeat_tests::scenario::{Controller, Scenario};
use offbeat_tests::worlds::{Plant, balancer, offerer, stocker, weak_swinger};
use offbeat_tests::{assess, job, load, train};
use pollster::block_on;
use serde_json::{Value, json};

use crate::harness::{Scratch, assert_holds, cartpole_log, judge_clone, lines, number, reasons};

#[test]
fn the_demo_says_better_and_its_interval_holds_the_truth_for_17_seeds_of_20() {
    let scratch = Scratch::new();
    let mut held = 0;
    for seed in 0..20 {
        let demo = scratch.json(&format!("demo --seed {seed}"));
        let (gain, truth) = (&demo["evaluation"]["gain"], number(&demo["simulation"]["gain"]["value"]));
        assert_eq!(demo["evaluation"]["verdict"], "better", "seed {seed}: {demo}");
        held += usize::from(number(&gain["low"]) <= truth && truth <= number(&gain["high"]));
    }
    println!("the demo's interval held the truth for {held} of 20 seeds");
    assert!(held >= 17, "{held}");
}

#[test]
fn a_worse_policy_on_a_log_of_mixed_lengths_is_never_called_better() {
    let plant = || Scenario::plant(Plant::default(), 100).ragged();
    let (weak, good) = (Plant::controller(0.05, 0.2), Plant::controller(0.4, 0.4));
    let cases: [(Scenario, Controller, Controller); 4] = [
        (plant(), &weak, &good),
        (plant().with_lone_dones(), &weak, &good),
        (Scenario::built_in("inventory").ragged(), &stocker(22.0, 0.3), &stocker(11.0, 0.3)),
        (Scenario::built_in("cartpole").ragged(), &balancer(0.0, 0.2), &balancer(0.05, 0.4)),
    ];
    for (index, (scenario, demonstrator, logger)) in cases.iter().enumerate() {
        for seed in 0..3 {
            let (truth, found) = judge_clone(scenario, demonstrator, logger, 60, seed);
            assert!(
                truth < 0.0 && found.verdict != Verdict::Better,
                "case {index}, true gain {truth}: {found:?}"
            );
        }
    }
}

#[test]
fn a_clearly_worse_policy_is_called_worse() {
    let (truth, found) = judge_clone(
        &Scenario::plant(Plant::default(), 60),
        &Plant::controller(0.05, 0.2),
        &Plant::controller(0.5, 0.35),
        200,
        1,
    );
    assert!(found.verdict == Verdict::Worse && found.gain.unwrap().holds(truth), "{truth}: {found:?}");
}

#[test]
fn actions_without_effect_show_no_gain() {
    let (_, found) = judge_clone(
        &Scenario::plant(Plant::disconnected(), 60),
        &Plant::controller(0.3, 0.2),
        &Plant::controller(0.1, 0.4),
        60,
        1,
    );
    assert_eq!(found.verdict, Verdict::NoClearDifference);
}

#[test]
fn a_logger_that_never_varies_cannot_tell_and_gives_no_figures() {
    let (_, found) = judge_clone(
        &Scenario::plant(Plant::default(), 60),
        &Plant::controller(0.8, 0.2),
        &Plant::controller(0.2, 0.0),
        30,
        1,
    );
    assert_eq!((found.verdict, found.gain, found.policy), (Verdict::CannotTell, None, None));
    assert!(found.behaviour.is_some() && found.estimators.iter().all(|estimator| estimator.value.is_none()));
    assert_holds(&reasons(&found), &["determine the logged action", "hardly ever tried"]);
}

#[test]
fn a_sharp_switch_is_not_taken_for_variation_nor_rare_variation_for_none() {
    let scenario = Scenario::limited("pendulum", Some(100));
    let is_determined = |logger: Controller| {
        let dataset = load(&scenario.log(logger, 100, 1), &job(&[]).data).unwrap();
        block_on(offbeat_evaluate::determined_share(&dataset, 0)).is_some()
    };
    assert!(is_determined(&weak_swinger(0.45, 0.0)));
    assert!(!is_determined(&weak_swinger(0.45, 0.1)));
    assert!(!is_determined(&|obs, random| weak_swinger(0.45, f64::from(random.below(20) == 0))(obs, random)));
}

#[test]
fn on_single_decisions_every_estimator_finds_the_truth() {
    for probabilities in [true, false] {
        let mut scenario = Scenario::built_in("offers");
        scenario.probabilities = probabilities;
        let (job, logger) = (scenario.job(&["steps=1000"]), offerer(0.8));
        let policy = train(&job, &scenario.log(&logger, 2000, 1));
        let (found, truth) =
            (assess(&job, &policy, &scenario.log(&logger, 4000, 2)), scenario.policy_value(&policy));
        assert_eq!((found.verdict, found.estimators.len()), (Verdict::Better, 2));
        for estimator in &found.estimators {
            let policy = estimator.policy().unwrap();
            assert!((policy.value - truth).abs() < 1.5 * policy.half_width(), "{truth}: {estimator:?}");
        }
        assert_eq!(found.estimators[0].note.contains("fitted"), !probabilities);
    }
}

#[test]
fn importance_weights_compare_densities_in_the_same_units() {
    // A clone of the logger has weights near 1 only if both densities are of the same variable.
    let (logger, scenario) = (Plant::controller(0.2, 0.3), Scenario::plant(Plant::default(), 2));
    let (_, found) = judge_clone(&scenario, &logger, &logger, 2000, 1);
    let plain = found.estimators.iter().find(|estimator| estimator.name == "is").unwrap();
    assert!((plain.value.unwrap() / found.behaviour.unwrap().value - 1.0).abs() < 0.1, "{plain:?}");
}

#[test]
fn logged_probabilities_undo_what_the_log_does_not_hold() {
    // The logger knew who would buy anyway and sent them the offer, which does nothing. The log does
    // not hold what it knew, so only its probabilities can undo the bias.
    let log = |seed| {
        let mut random = offbeat_policy::random::Random::new(seed, "confounded");
        lines((0..3000).map(|_| {
            let keen = random.below(2) == 1;
            let offered = (random.below(5) > 0) == keen;
            let prob = if offered == keen { 0.8 } else { 0.2 };
            json!({"obs": [random.normal()], "actions": u8::from(offered), "action_prob": prob, "rewards": 10.0 * f64::from(keen) + random.normal(), "terminateds": true})
        }))
    };
    let job = job(&["steps=500"]);
    let found = assess(&job, &train(&job, &log(1)), &log(2));
    assert!(found.gain.unwrap().holds(0.0), "{found:?}");
    // With a second step in each episode the models give the verdict, and the probabilities can only stop it.
    let longer = |seed| {
        log(seed).replace("\"terminateds\":true}", "\"terminateds\":false}\n{\"obs\":[9],\"actions\":0,\"action_prob\":1,\"rewards\":0,\"terminateds\":true}")
    };
    let found = assess(&job, &train(&job, &longer(1)), &longer(2));
    assert_eq!(found.verdict, Verdict::CannotTell);
    assert_holds(&reasons(&found), &["logged probabilities give"]);
}

fn assert_all_modest(value: &Value) {
    match value {
        Value::Number(_) => assert!(number(value).abs() < 1e5, "{value}"),
        Value::String(text) => assert!(!text.contains("NaN") && !text.contains("not a number"), "{text}"),
        Value::Array(items) => items.iter().for_each(assert_all_modest),
        Value::Object(fields) => fields.values().for_each(assert_all_modest),
        _ => {}
    }
}

#[test]
fn nine_long_plant_episodes_give_finite_figures_with_or_without_probabilities() {
    for probabilities in [true, false] {
        let (scratch, mut scenario, logger) =
            (Scratch::new(), Scenario::plant(Plant::default(), 200), Plant::controller(0.1, 0.4));
        scenario.probabilities = probabilities;
        scratch.write("train.json", scenario.log(&logger, 30, 1));
        scratch.write("eval.json", scenario.log(&logger, 9, 2));
        let run = scratch.json("train --algo marwil --data train.json --eval-data eval.json --normalized-actions --action-low 0,0 --action-high 10,200 --out run");
        let found = &run["evaluation"];
        assert_all_modest(found);
        assert_eq!((&found["verdict"], &found["episodes"]), (&json!("better"), &json!(9)));
        let sum = number(&found["behaviour"]["value"]) + number(&found["gain"]["value"]);
        assert!((number(&found["policy"]["value"]) - sum).abs() < 1e-9);
        assert!(!scratch.text("run/report.html").contains("NaN"));
        // `evaluate` reads the log as the policy's own was read, and gives the same answer.
        let again = scratch.json("evaluate run --data eval.json --threads 1");
        assert!(
            ["verdict", "behaviour", "policy", "gain", "estimators"]
                .iter()
                .all(|key| again[key] == found[key]),
            "{again}"
        );
    }
}

#[test]
fn the_training_episodes_help_to_judge_a_bold_policy_on_nine_others() {
    for plant in [Plant::default(), Plant::disconnected()] {
        let (scratch, logger) = (Scratch::new(), Plant::controller(0.1, 0.15));
        let (has_effect, scenario) = (!plant.disconnected, Scenario::plant(plant, 20));
        scratch.write("train.json", scenario.log(&Plant::controller(0.1, 0.4), 300, 1));
        scratch.write("eval.json", scenario.log(&logger, 9, 2));
        let run = scratch.json("train --algo cql --set params.alpha=0.1 --steps 2000 --data train.json --eval-data eval.json --normalized-actions --action-low 0,0 --action-high 10,200 --out run");
        let (found, policy) = (
            &run["evaluation"],
            TrainedPolicy::from_bytes(&scratch.bytes("run/policy.safetensors")).unwrap(),
        );
        let truth = if has_effect { scenario.policy_value(&policy) - scenario.value(&logger) } else { 0.0 };
        assert_all_modest(found);
        assert!(found["episodes"] == 9 && (has_effect || found["verdict"] != "better"), "{found}");
        if has_effect {
            assert_holds(&found["reasons"].to_string(), &["also learned from 300 training episodes"]);
            assert!(
                (number(&found["gain"]["low"])..number(&found["gain"]["high"])).contains(&truth),
                "{truth}: {found}"
            );
        }
    }
}

#[test]
fn a_gain_stands_where_the_process_drifts_and_the_logger_does_not() {
    let (scenario, logger) = (Scenario::plant(Plant::default(), 60), Plant::controller(0.1, 0.4));
    let job = scenario.job(&["algo=bc", "steps=1000"]);
    let policy = train(&job, &scenario.log(&Plant::controller(0.4, 0.1), 30, 3));
    let paid_more = scenario.log(&logger, 30, 2);
    let paid_more = paid_more.lines().map(|line| {
        let mut episode: Value = serde_json::from_str(line).unwrap();
        episode["rewards"]
            .as_array_mut()
            .unwrap()
            .iter_mut()
            .for_each(|reward| *reward = json!(number(reward) + 0.6));
        episode
    });
    let found = assess(&job, &policy, &(scenario.log(&logger, 90, 1) + &lines(paid_more)));
    assert!(found.verdict == Verdict::Better && found.latest.unwrap().gain == found.gain, "{found:?}");
    assert_holds(&reasons(&found), &["one rule throughout"]);
}

#[test]
fn episodes_that_training_saw_are_not_judged_even_under_other_ids() {
    let scratch = Scratch::with_policy();
    scratch.write("again.json", scratch.text("log.json").replace("eps_id", "was") + &cartpole_log(7, 2));
    let found = scratch.json("evaluate run --data again.json");
    assert_eq!(
        (&found["verdict"], &found["episodes"], &found["gain"]),
        (&json!("cannot_tell"), &json!(7), &Value::Null)
    );
    assert_holds(
        &found["reasons"].to_string(),
        &["at least 8 episodes", "30 episodes of this log that the policy was trained on"],
    );
}

#[test]
fn a_ragged_log_that_cannot_say_why_episodes_stop_cannot_tell() {
    let job = job(&["steps=50"]);
    let log = cartpole_log(12, 2).replace("terminateds", "a").replace("truncateds", "b");
    assert_holds(
        &assess(&job, &train(&job, &cartpole_log(5, 1)), &log).reasons[0].to_string(),
        &["really ended or were cut off"],
    );
}

#[test]
fn constant_rewards_cannot_tell() {
    let log = |offset: usize| {
        lines((0..200).map(
            |step| json!({"obs": [step + offset], "actions": step % 2, "rewards": 1, "eps_id": step / 10}),
        ))
    };
    let job = job(&["steps=50"]);
    assert_holds(&assess(&job, &train(&job, &log(0)), &log(1000)).reasons[0].to_string(), &["same reward"]);
}

#[test]
fn the_answer_does_not_depend_on_how_tasks_are_stepped() {
    let job = job(&["steps=200", "evaluation.models=5"]);
    let (policy, log) = (train(&job, &cartpole_log(10, 1)), cartpole_log(8, 2));
    let mut evaluation =
        Evaluation::new(&policy, &load(&log, &job.data).unwrap(), &job.evaluation, job.seed, None).unwrap();
    let mut rounds = 0;
    while evaluation.tasks().iter_mut().rev().map(|task| block_on(task.step(97))).filter(|done| !done).count()
        > 0
    {
        rounds += 1;
    }
    assert!(rounds > 20);
    assert_eq!(block_on(evaluation.evaluate(Arc::new(policy.clone()))).unwrap(), assess(&job, &policy, &log));
}

#[test]
fn fits_on_tensors_as_a_gpu_makes_them_find_the_same_gain() {
    let job = job(&["steps=200", "evaluation.models=5"]);
    let (policy, log) = (train(&job, &cartpole_log(10, 1)), cartpole_log(20, 2));
    let (device, dataset) = (job.open_device(None, 1).unwrap().device, load(&log, &job.data).unwrap());
    let mut evaluation = Evaluation::new(
        &policy,
        &dataset,
        &job.evaluation,
        job.seed,
        Some(offbeat_learn::nn::accelerator(&device)),
    )
    .unwrap();
    let [found, expected] =
        [block_on(evaluation.evaluate(Arc::new(policy.clone()))).unwrap(), assess(&job, &policy, &log)];
    let [gain, usual] = [found.gain.unwrap(), expected.gain.unwrap()];
    assert_eq!(found.verdict, expected.verdict);
    assert!((gain.value - usual.value).abs() < 0.1 * (usual.high - usual.low), "{gain:?} is not {usual:?}");
}

#[test]
fn a_policy_that_only_matches_an_improving_logger_is_compared_with_its_last_episodes() {
    let scenario = Scenario::plant(Plant::default(), 60);
    let [early, late, demonstrator] =
        [(0.1, 0.5), (0.8, 0.3), (0.3, 0.1)].map(|(gain, noise)| Plant::controller(gain, noise));
    let job = scenario.job(&["algo=bc", "steps=1000"]);
    let policy = train(&job, &scenario.log(&demonstrator, 30, 3));
    let log = scenario.log(&early, 90, 1) + &scenario.log(&late, 30, 2);
    let findings = format!("{:?}", load(&log, &job.data).unwrap().findings());
    assert_holds(&findings, &["returns rise over the log: the last 30 episodes"]);

    let found = assess(&job, &policy, &log);
    let (latest, truth) = (found.latest.unwrap(), scenario.policy_value(&policy) - scenario.value(&late));
    assert!(
        found.verdict == Verdict::NoClearDifference && latest.gain.unwrap().holds(truth),
        "{truth}: {found:?}"
    );
    assert_holds(&found.reasons[0].to_string(), &["not clearly better than the last 30 episodes"]);
    assert_eq!(assess(&job, &policy, &scenario.log(&early, 20, 1)).latest, None);
    // When a log has grown since training, its new episodes are the latest, and need no correction.
    let of_early = train(&job, &scenario.log(&early, 90, 1));
    assert_eq!(assess(&job, &of_early, &log).latest, None);
}

#[test]
fn the_explanation_finds_the_input_that_drives_the_policy_and_where_it_differs() {
    // The logger usually makes offer 10. The policy makes offer 20 if the first trait is above 0.
    let by_trait = |obs: &[f64], _: &mut Random| (Action::Discrete(if obs[0] > 0.0 { 20 } else { 10 }), None);
    let (_, found) = judge_clone(&Scenario::built_in("offers"), &by_trait, &offerer(0.5), 2000, 1);
    let found = found.explanation.unwrap();
    let [first, second] = &found.inputs[..] else { panic!("{found:?}") };
    // Two steps lie on opposite sides of 0 half of the time.
    assert!(
        first.name == "obs[0]" && (first.influence - 0.5).abs() < 0.06 && second.influence < 0.03,
        "{found:?}"
    );
    assert!(
        (found.differs - 0.5).abs() < 0.06 && found.untried == 0.0 && found.beyond.is_none(),
        "{found:?}"
    );
    for band in first.profile.iter().filter(|band| band.at.abs() > 0.3) {
        assert!((band.differs - f64::from(band.at > 0.0)).abs() < 0.1, "{band:?}");
    }
}
