//! The contract that every algorithm keeps, and what each adds to it.

use offbeat_core::run::Job;
use offbeat_data::Dataset;
use offbeat_learn::algo::{self, AlgoConfig, Experience, Trainee};
use offbeat_learn::nn::{Device, LossMeans};
use offbeat_policy::TrainedPolicy;
use offbeat_policy::random::Random;
use offbeat_tests::scenario::Scenario;
use offbeat_tests::worlds::{Plant, balancer, offerer, swinger};
use offbeat_tests::{job, load, start, train};
use pollster::block_on;
use serde_json::json;

use crate::harness::{cartpole_log, lines};

const ALGORITHMS: [&str; 6] = ["algo=bc", "algo=marwil", "algo=iql", "algo=cql", "algo=td3bc", "algo=rebrac"];
const FOR_CHOICES: &[&str] = &["algo=bc", "algo=marwil", "algo=iql", "algo=cql"];
const WITH_REWARDS: &[&str] = ALGORITHMS.split_at(1).1;

/// Each algorithm with a small log of each kind of action that it takes.
fn every_case() -> Vec<(&'static str, Dataset)> {
    let logs = [cartpole_log(20, 1), Scenario::built_in("pendulum").log(&swinger(1.0), 20, 1)];
    let [choices, amounts] = logs.map(|log| load(&log, &job(&[]).data).unwrap());
    let with = |algos: &[&'static str], log: &Dataset| {
        algos.iter().map(|algo| (*algo, log.clone())).collect::<Vec<_>>()
    };
    [with(FOR_CHOICES, &choices), with(&ALGORITHMS, &amounts)].concat()
}

#[test]
fn every_algorithm_learns_discrete_actions() {
    let scenario = Scenario::built_in("cartpole");
    let log = scenario.log(&balancer(0.5, 0.4), 30, 1);
    for &algo in FOR_CHOICES {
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
        let policies = ["seed=0", "seed=1", "seed=2"]
            .map(|seed| train(&scenario.job(&[algo, "steps=2000", seed]), &log));
        assert!(policies.iter().all(|policy| scenario.policy_value(policy) > 1.1 * without_noise), "{algo}");
        // At rest Q has no slope, so a policy that follows a critic's slope moves by its seed's noise.
        let each = policies.each_ref().map(|policy| policy.act(&[12_000.0, 9.0, 97.0]).unwrap().numbers());
        let at_rest = [0, 1].map(|at| each.iter().map(|own| own[at]).sum::<f64>() / 3.0);

        assert!((at_rest[0] - 5.0).abs() < 0.8 && (at_rest[1] - 100.0).abs() < 16.0, "{algo}: {each:?}");
        for wild in [-1e30, 1e30] {
            let action = policies[0].act(&[wild, -wild, 97.0]).unwrap().numbers();
            assert!(
                (0.0..=10.0).contains(&action[0]) && (0.0..=200.0).contains(&action[1]),
                "{algo}: {action:?}"
            );
        }
    }
}

#[test]
fn every_algorithm_repeats_exactly_however_the_run_is_cut_into_steps() {
    for (algo, dataset) in every_case() {
        let file = |seed, budget| {
            let mut training = start(&job(&[algo, "steps=120", "params.batch_size=32", seed]), &dataset);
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
fn members_of_a_stack_learn_what_they_would_alone() {
    for (algo, dataset) in every_case().into_iter().filter(|(algo, _)| *algo != "algo=rebrac") {
        let experience = Experience::new(dataset.clone(), &dataset.episodes, &[], Device::flex());
        let job = job(&[algo, "params.batch_size=16", "model.hidden=[24, 16]"]);
        let start = |params, random: &mut Random| {
            AlgoConfig::new(job.algo, params).unwrap().start(&job.model, &experience, random).unwrap()
        };
        let (mut first, defaults) = start(job.params.clone(), &mut Random::new(0, "test"));
        let keys = first.parts().unwrap().keys;
        let member = |seed: u64| {
            let (mut params, mut random) = (defaults.clone(), Random::new(seed, "test"));
            for (_, value) in params.iter_mut().filter(|(key, _)| keys.contains(&key.as_str())) {
                *value = (value.as_float().unwrap() * (0.75 + 0.15 * seed as f64)).into();
            }
            let mut own =
                [Trainee { algorithm: start(params, &mut random).0, random, losses: LossMeans::default() }];
            algo::train(&mut own, &experience, seed);
            let [own] = own;
            own
        };
        let [mut together, mut alone] = [(); 2].map(|()| [0, 1, 3].map(member));
        algo::train(&mut together, &experience, 5);
        alone.chunks_mut(1).for_each(|one| algo::train(one, &experience, 5));
        for pair in together.into_iter().zip(alone) {
            let [found, expected] = <[_; 2]>::from(pair).map(|mut own| {
                algo::train(std::slice::from_mut(&mut own), &experience, 1);
                let losses = block_on(own.losses.take()).unwrap().into_values();
                losses.chain(block_on(own.algorithm.actor().averaged()).unwrap()).collect::<Vec<_>>()
            });
            let is_close =
                |(found, expected): (&f32, &f32)| (found - expected).abs() < 2e-5 * expected.abs().max(1.0);
            assert!(found.len() == expected.len() && found.iter().zip(&expected).all(is_close), "{algo}");
        }
    }
}

#[test]
fn no_schedule_depends_on_the_length_of_the_run() {
    for (algo, dataset) in every_case() {
        let [short, long] = ["steps=200", "steps=9000"].map(|steps| {
            let mut training = start(&job(&[algo, steps, "params.batch_size=32"]), &dataset);
            block_on(training.step(200)).unwrap();
            training.metrics().to_vec()
        });
        assert_eq!(short.len(), 6);
        assert_eq!(short, long, "{algo}");
    }
}

#[test]
fn all_but_bc_learn_to_balance_from_random_play() {
    let scenario = Scenario::built_in("cartpole");
    let log = scenario.log(&balancer(0.0, 1.0), 300, 1);
    for &algo in FOR_CHOICES {
        let value = scenario.policy_value(&train(&scenario.job(&[algo, "steps=5000"]), &log));
        assert!(if algo == "algo=bc" { value < 60.0 } else { value > 130.0 }, "{algo}: {value}");
    }
}

#[test]
fn all_but_bc_improve_on_a_weak_controller_of_amounts() {
    let scenario = Scenario::plant(Plant::default(), 60);
    let log = scenario.log(&Plant::controller(0.1, 0.4), 100, 1);
    let [copy, best] = [0.1, 0.8].map(|gain| scenario.value(&Plant::controller(gain, 0.0)));
    for &algo in WITH_REWARDS {
        let value = scenario.policy_value(&train(&scenario.job(&[algo, "steps=2000"]), &log));
        assert!(value > copy + (best - copy) / 3.0, "{algo}: {value} between {copy} and {best}");
    }
}

#[test]
fn all_but_bc_improve_single_decisions_and_keep_their_codes() {
    let scenario = Scenario::built_in("offers");
    let log = scenario.log(&offerer(1.0), 3000, 1);
    for &algo in &FOR_CHOICES[1..] {
        let policy = train(&scenario.job(&[algo, "steps=1000"]), &log);
        let offer = |traits: [f64; 2]| policy.act(&traits).unwrap().numbers()[0];
        assert_eq!([[-1.5, 0.0], [1.5, 0.0], [-1.0, 2.2]].map(offer), [10.0, 20.0, 30.0], "{algo}");
    }
}

/// One decision per episode. The logger picks an amount around 0, and amounts near 1 pay best.
fn amounts(scale: f64, level: f64) -> String {
    let mut random = Random::new(1, "amounts");
    lines((0..2000).map(|_| {
        let amount = random.normal();
        json!({"obs": [random.normal()], "actions": [amount], "rewards": level + scale * (3.0 - (amount - 1.0).abs()), "terminateds": true})
    }))
}

fn amount(policy: &TrainedPolicy) -> f64 {
    policy.act(&[0.0]).unwrap().numbers()[0]
}

#[test]
fn the_policy_is_the_same_at_any_scale_and_level_of_reward() {
    // As one episode, too short for blocks, since the split of several would depend on their rewards.
    let log = |(scale, level)| {
        amounts(scale, level).replace("true", "false").lines().take(790).collect::<Vec<_>>().join("\n")
    };
    for &algo in WITH_REWARDS {
        let [small, large] = [(1e-6, 0.0), (1e9, -4e10)]
            .map(|units| amount(&train(&job(&[algo, "steps=500", "params.gamma=0"]), &log(units))));
        let tolerance = if algo == "algo=marwil" { 0.005 } else { 0.05 };
        assert!(small > 0.4 && (small - large).abs() < tolerance, "{algo}: {small} and {large}");
    }
}

#[test]
fn a_stronger_penalty_or_a_lower_beta_keeps_the_policy_nearer_to_the_log() {
    let log = amounts(1.0, 0.0);
    for (algo, timid) in [
        ("algo=iql", "params.beta=0.1"),
        ("algo=td3bc", "params.actor_penalty=10"),
        ("algo=cql", "params.alpha=30"),
    ] {
        let [usual, near] =
            ["seed=0", timid].map(|setting| amount(&train(&job(&[algo, "steps=600", setting]), &log)));
        assert!(usual > 0.5 && near.abs() < 0.3, "{algo}: {usual} and {near}");
    }
}

#[test]
fn no_setting_is_ignored() {
    let dataset = every_case().pop().unwrap().1;
    for &algo in WITH_REWARDS {
        let run = |job: &Job| {
            let mut training = start(job, &dataset);
            block_on(training.step(u64::MAX)).unwrap();
            training
        };
        let usual = run(&job(&[algo, "steps=150", "params.batch_size=16"]));
        for (key, value) in &usual.job().params {
            let changed = match (key.as_str(), value.as_integer(), value.as_float()) {
                ("max_weight", ..) => 1.0.into(),
                (_, Some(whole), _) => (whole + 1).into(),
                (_, _, number) => (0.9 * number.unwrap() + 0.002).into(),
            };
            let mut job = usual.job().clone();
            job.params[key] = changed;
            assert_ne!(run(&job).policy(), usual.policy(), "{algo}: {key}");
        }
    }
}

#[test]
fn each_of_marwils_settings_has_its_effect() {
    let log = amounts(1.0, 0.0);
    let with = |settings: &[&str]| train(&job(&[&["steps=500"], settings].concat()), &log);
    let usual = with(&[]);
    assert!(amount(&with(&["params.beta=0"])).abs() < 0.15);
    assert!((0.2..amount(&usual) - 0.2).contains(&amount(&with(&["params.beta=0.5"]))));
    // A huge norm flattens the weights for as long as it does not follow the advantages.
    let start = "params.moving_average_sqd_adv_norm_start=1e4";
    assert!(amount(&with(&[start, "params.moving_average_sqd_adv_norm_update_rate=0"])).abs() < 0.15);
    assert!(amount(&with(&[start, "params.moving_average_sqd_adv_norm_update_rate=0.5"])) > 0.5);
    let spread = |policy: &TrainedPolicy| {
        let mut random = Random::new(1, "draws");
        offbeat_policy::stats::std_dev(
            &[(); 2000]
                .map(|()| policy.explore(&[0.0], (None, &[]), 0.0, &mut random).unwrap().0.numbers()[0]),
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
