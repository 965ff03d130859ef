//! The contract that every algorithm keeps, and what MARWIL adds to it.

use offbeat_core::Policy;
use offbeat_core::random::Random;
use offbeat_tests::scenario::Scenario;
use offbeat_tests::worlds::{Offers, Plant, balancer};
use offbeat_tests::{job, load, start, train};
use pollster::block_on;
use serde_json::json;

use crate::harness::{cartpole_log, lines};

const ALGORITHMS: [&str; 2] = ["algo=bc", "algo=marwil"];

#[test]
fn every_algorithm_learns_discrete_actions() {
    let scenario = Scenario::built_in("cartpole");
    let log = scenario.log(&balancer(0.5, 0.4), 30, 1);
    for algo in ALGORITHMS {
        let value = scenario.policy_value(&train(&scenario.job(&[algo, "steps=2000"]), &log));
        assert!(value > 195.0, "{algo}: {value}");
    }
}

#[test]
fn every_algorithm_learns_continuous_actions_in_the_users_units_and_limits() {
    let scenario = Scenario::plant(Plant::default(), 60);
    let (log, without_noise) =
        (scenario.log(&Plant::controller(0.8, 0.4), 60, 1), scenario.value(&Plant::controller(0.8, 0.0)));
    for algo in ALGORITHMS {
        let policy = train(&scenario.job(&[algo, "steps=2000"]), &log);
        assert!(scenario.policy_value(&policy) > 1.1 * without_noise, "{algo}");
        let at_rest = policy.act(&[12_000.0, 9.0, 97.0]).unwrap().numbers();
        assert!((at_rest[0] - 5.0).abs() < 0.8 && (at_rest[1] - 100.0).abs() < 16.0, "{algo}: {at_rest:?}");
        for wild in [-1e30, 1e30] {
            let action = policy.act(&[wild, -wild, 97.0]).unwrap().numbers();
            assert!(
                (0.0..=10.0).contains(&action[0]) && (0.0..=200.0).contains(&action[1]),
                "{algo}: {action:?}"
            );
        }
    }
}

#[test]
fn every_algorithm_repeats_exactly_however_the_run_is_cut_into_steps() {
    let dataset = load(&cartpole_log(20, 1), &job(&[]).data).unwrap();
    for algo in ALGORITHMS {
        let file = |seed, budget| {
            let mut training = start(&job(&[algo, "steps=250", seed]), &dataset);
            while !training.is_done() {
                block_on(training.step(budget)).unwrap();
            }
            training.policy().to_bytes().unwrap()
        };
        assert_eq!(file("seed=1", 7), file("seed=1", 1000), "{algo}");
        assert_ne!(file("seed=1", 1000), file("seed=2", 1000), "{algo}");
    }
}

#[test]
fn no_schedule_depends_on_the_length_of_the_run() {
    let dataset = load(&cartpole_log(20, 1), &job(&[]).data).unwrap();
    for algo in ALGORITHMS {
        let [short, long] = ["steps=200", "steps=9000"].map(|steps| {
            let mut training = start(&job(&[algo, steps]), &dataset);
            block_on(training.step(200)).unwrap();
            training.metrics().to_vec()
        });
        assert_eq!(short.len(), 6);
        assert_eq!(short, long, "{algo}");
    }
}

#[test]
fn marwil_learns_to_balance_from_random_play_and_bc_does_not() {
    let scenario = Scenario::built_in("cartpole");
    let log = scenario.log(&balancer(0.0, 1.0), 300, 1);
    let [bc, marwil] =
        ALGORITHMS.map(|algo| scenario.policy_value(&train(&scenario.job(&[algo, "steps=5000"]), &log)));
    assert!(marwil > 130.0 && bc < 60.0, "{marwil} and {bc}");
}

#[test]
fn marwil_improves_single_decisions_and_keeps_their_codes() {
    let scenario = Scenario::of(Offers::default());
    let policy = train(&scenario.job(&["steps=1000"]), &scenario.log(&Offers::controller(1.0), 3000, 1));
    let offer = |traits: [f64; 2]| policy.act(&traits).unwrap().numbers()[0];
    assert_eq!([[-1.5, 0.0], [1.5, 0.0], [-1.0, 2.2]].map(offer), [10.0, 20.0, 30.0]);
}

/// One decision per episode. The logger picks an amount around 0, and amounts near 1 pay best.
fn amounts(reward_scale: f64) -> String {
    let mut random = Random::new(1, "amounts");
    lines((0..2000).map(|_| {
        let amount = random.normal();
        json!({"obs": [random.normal()], "actions": [amount], "rewards": reward_scale * (3.0 - (amount - 1.0).abs()), "terminateds": true})
    }))
}

fn amount(policy: &Policy) -> f64 {
    policy.act(&[0.0]).unwrap().numbers()[0]
}

#[test]
fn marwil_gives_the_same_policy_at_any_reward_scale() {
    // As one long episode, since the split of several would depend on their rewards.
    let log = |scale| amounts(scale).replace("true", "false");
    let [small, large] =
        [1e-6, 1e9].map(|scale| amount(&train(&job(&["steps=500", "params.gamma=0"]), &log(scale))));
    assert!(small > 0.5 && (small - large).abs() < 0.005, "{small} and {large}");
}

#[test]
fn each_of_marwils_settings_has_its_effect() {
    let log = amounts(1.0);
    let with = |settings: &[&str]| train(&job(&[&["steps=500"], settings].concat()), &log);
    let usual = with(&[]);
    assert!(amount(&with(&["params.beta=0"])).abs() < 0.15);
    assert!((0.2..amount(&usual) - 0.2).contains(&amount(&with(&["params.beta=0.5"]))));
    // A huge norm flattens the weights for as long as it does not follow the advantages.
    let start = "params.moving_average_sqd_adv_norm_start=1e4";
    assert!(amount(&with(&[start, "params.moving_average_sqd_adv_norm_update_rate=0"])).abs() < 0.15);
    assert!(amount(&with(&[start, "params.moving_average_sqd_adv_norm_update_rate=0.5"])) > 0.5);
    let spread = |policy: &Policy| {
        let mut random = Random::new(1, "draws");
        offbeat_core::stats::deviation(
            &[(); 2000].map(|()| policy.explore(&[0.0], None, &mut random).unwrap().0.numbers()[0]),
        )
    };
    assert!(spread(&with(&["params.bc_logstd_coeff=0.75"])) > 1.5 * spread(&usual));
    assert_ne!(with(&["params.vf_coeff=0.01"]), usual);
}

#[test]
fn training_too_long_on_a_small_noisy_log_keeps_an_earlier_policy() {
    let scenario = Scenario::plant(Plant::default(), 30);
    let job = scenario.job(&["algo=bc", "steps=4000"]);
    let mut training =
        start(&job, &load(&scenario.log(&Plant::controller(0.5, 0.5), 16, 1), &job.data).unwrap());
    block_on(training.step(u64::MAX)).unwrap();
    assert!((20..1000).contains(&training.summary().kept_step));
}

#[test]
fn marwil_copies_a_log_whose_steps_all_turned_out_alike() {
    let scenario = Scenario::built_in("cartpole");
    let mut episodes = scenario.episodes(&balancer(0.5, 0.1), 12, 1);
    episodes.retain(|episode| episode.steps.len() == 200);
    let log: String = episodes.iter().map(|episode| episode.to_line()).collect();
    let [usual, copying] =
        ["params.beta=1.5", "params.beta=0"].map(|beta| train(&job(&["steps=500", beta]), &log));
    assert_eq!(usual, copying);
}

#[test]
fn a_linear_model_learns_too() {
    let scenario = Scenario::built_in("cartpole");
    let policy = train(
        &scenario.job(&["algo=bc", "model.hidden=[]", "steps=3000"]),
        &scenario.log(&balancer(0.5, 0.2), 20, 1),
    );
    assert!(scenario.policy_value(&policy) > 190.0);
}
