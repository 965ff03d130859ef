//! Logs that are built to make an estimator confidently wrong.

use offbeat_core::{Action, ActionSpace};
use offbeat_evaluate::Verdict;
use offbeat_learn::env::{BuiltinEnv, Spec};
use offbeat_policy::random::Random;
use offbeat_tests::scenario::Scenario;
use offbeat_tests::worlds::{Choice, sometimes_random};
use offbeat_tests::{assess, job, load, load_files, run, train};
use serde_json::json;

use crate::harness::{assert_holds, judge_clone, lines, reasons};

/// A world whose state is a few numbers. The first is its age, which is not observed.
#[derive(Clone)]
struct Toy {
    state: Vec<f64>,
    spec: Spec,
    start: fn(&mut Random) -> Vec<f64>,
    step: Step,
}

/// Takes the observed numbers, the age and the action. Gives the reward and whether it ended.
type Step = fn(&mut [f64], f64, f64, &mut Random) -> (f64, bool);

impl BuiltinEnv for Toy {
    fn spec(&self) -> Spec {
        self.spec.clone()
    }

    fn reset(&mut self, random: &mut Random) {
        self.state = [vec![0.0], (self.start)(random)].concat();
    }

    fn step(&mut self, action: &[f64], random: &mut Random) -> (f64, bool) {
        self.state[0] += 1.0;
        let age = self.state[0];
        (self.step)(&mut self.state[1..], age, action[0], random)
    }

    fn obs(&self) -> Vec<f64> {
        self.state[1..].to_vec()
    }
}

fn toy(time_limit: usize, start: fn(&mut Random) -> Vec<f64>, step: Step) -> Scenario {
    toy_with(ActionSpace::discrete(vec![0, 1]), time_limit, start, step)
}

fn toy_with(
    actions: ActionSpace,
    time_limit: usize,
    start: fn(&mut Random) -> Vec<f64>,
    step: Step,
) -> Scenario {
    let obs_width = start(&mut Random::new(0, "width")).len();
    let spec = Spec { obs_width, actions, time_limit };
    Scenario::of(Toy { state: Vec::new(), spec, start, step })
}

fn mostly(choice: usize, chance: f64) -> impl Fn(&[f64], &mut Random) -> Choice {
    move |_, random| sometimes_random(&[0, 1], choice, chance, random)
}

#[test]
fn a_yield_paid_on_the_final_step_is_paid_once() {
    // Heating costs a little and only brings the batch sooner to a level that pays no more.
    let batch = toy(
        20,
        |random| vec![random.uniform(0.0, 0.1)],
        |level, age, heat, random| {
            level[0] += (0.1 + 0.3 * heat) * (1.0 - level[0]) + 0.01 * random.normal();
            (if age == 20.0 { 10.0 * level[0] } else { 0.0 } - 0.1 * heat, false)
        },
    );
    let (truth, found) = judge_clone(&batch, &mostly(1, 0.1), &mostly(0, 0.8), 200, 1);
    assert!(
        truth < -0.5 && found.verdict != Verdict::Better && (found.gain.unwrap().value - truth).abs() < 0.5,
        "{truth}: {found:?}"
    );
}

#[test]
fn wearing_out_faster_does_not_end_the_costs_of_episodes_that_are_cut_off_at_random() {
    let machine = toy(
        60,
        |random| vec![random.uniform(0.0, 0.1)],
        |wear, _, hard, random| {
            wear[0] += 0.02 + 0.02 * hard + 0.005 * random.normal();
            (-1.0 - 0.1 * hard + 0.1 * random.normal(), false)
        },
    );
    let (truth, found) =
        judge_clone(&machine.ragged().with_lone_dones(), &mostly(1, 0.1), &mostly(0, 0.8), 300, 1);
    assert!(truth < 0.0 && found.verdict != Verdict::Better, "{truth}: {found:?}");
}

/// Judges a policy that always boosts, on the log of one that never does when `obs[0]` is set.
#[track_caller]
fn assert_boosting_is_untried(scenario: &Scenario, reason: &str) {
    let careful = |obs: &[f64], random: &mut Random| mostly(0, 1.0 - obs[0])(obs, random);
    let (truth, found) = judge_clone(scenario, &mostly(1, 0.1), &careful, 100, 1);
    assert!(truth < 0.0 && found.verdict == Verdict::CannotTell, "{truth}: {found:?}");
    assert_holds(&found.reasons[0].to_string(), &[reason]);
}

#[test]
fn an_action_never_tried_in_a_rare_situation_stops_the_verdict() {
    // Boosting pays, except in the 5% of steps with an alarm, when the logger never boosts.
    let line = toy(
        40,
        |random| vec![0.0, random.normal()],
        |obs, _, boost, random| {
            let reward = boost * if obs[0] == 1.0 { -30.0 } else { 1.0 } + 0.3 * random.normal();
            obs.copy_from_slice(&[f64::from(random.below(20) == 0), random.normal()]);
            (reward, false)
        },
    );
    assert_boosting_is_untried(&line, "hardly ever tried");
}

#[test]
fn a_first_choice_that_was_never_varied_stops_the_verdict() {
    let setup = toy(
        100,
        |random| vec![1.0, random.normal()],
        |obs, _, boost, random| {
            let reward = boost * if obs[0] == 1.0 { -200.0 } else { 1.0 } + 0.3 * random.normal();
            obs.copy_from_slice(&[0.0, random.normal()]);
            (reward, false)
        },
    );
    assert_boosting_is_untried(&setup, "first steps");
}

#[test]
fn the_gap_between_two_operators_actions_is_untried() {
    // One operator runs at -1 and the other at 1. Between them the machine resonates.
    let machine = toy_with(
        ActionSpace::continuous(vec![-2.0], vec![2.0]),
        20,
        |random| vec![random.normal()],
        |obs, _, speed, random| {
            obs[0] = random.normal();
            (-speed * speed - 5.0 * f64::from(speed.abs() < 0.5) + 0.1 * random.normal(), false)
        },
    );
    let either = |_: &[f64], random: &mut Random| {
        (Action::Continuous(vec![[-1.0, 1.0][random.below(2)] + 0.1 * random.normal()]), None)
    };
    let (truth, found) = judge_clone(&machine, &either, &either, 100, 1);
    assert!(truth < 0.0 && found.verdict == Verdict::CannotTell, "{truth}: {found:?}");
}

#[test]
fn one_hot_states_are_modelled_as_states() {
    let corridor = toy(
        30,
        |_| (0..8).map(|cell| f64::from(cell == 0)).collect(),
        |cells, _, right, random| {
            let at = cells.iter().position(|cell| *cell == 1.0).unwrap();
            let next = if (right == 1.0) != (random.below(10) == 0) { at + 1 } else { at.saturating_sub(1) };
            cells.swap(at, next);
            (-1.0, next == 7)
        },
    );
    let (truth, found) = judge_clone(&corridor, &mostly(1, 0.1), &mostly(1, 0.8), 300, 1);
    assert!(found.verdict == Verdict::Better && found.gain.unwrap().holds(truth), "{truth}: {found:?}");
}

#[test]
fn a_rare_loss_among_the_training_episodes_widens_the_interval() {
    let mut random = Random::new(1, "gamble");
    let mut episodes = |loss_at: usize| {
        lines((0..600).map(|step| {
            let gamble = step == loss_at || random.below(10) < 7;
            let reward = if step == loss_at { -1000.0 } else { f64::from(gamble) + 0.1 * random.normal() };
            json!({"obs": [random.normal()], "actions": u8::from(gamble), "rewards": reward, "truncateds": step % 20 == 19})
        }))
    };
    let (trained_on, fresh, job) =
        (episodes(7), episodes(usize::MAX), job(&["algo=bc", "steps=300", "evaluation.enabled=false"]));
    let policy = train(&job, &trained_on);
    assert_eq!(assess(&job, &policy, &fresh).verdict, Verdict::Better);
    let found = assess(&job, &policy, &(trained_on + &fresh));
    assert_eq!(found.verdict, Verdict::NoClearDifference);
    assert_holds(&reasons(&found), &["widened"]);
}

/// Single decisions, most of them for anonymous visitors who are all alike.
fn visitors(count: usize, seed: u64) -> String {
    let mut random = Random::new(seed, "visitors");
    lines((0..count).map(|_| {
        let traits = if random.below(10) < 6 { [0.25, 0.5] } else { [random.normal(), random.normal()] };
        json!({"obs": traits, "actions": random.below(2), "rewards": random.below(2), "terminateds": true})
    }))
}

#[test]
fn episodes_that_are_equal_by_chance_all_count_and_a_grown_log_is_still_recognised() {
    let job = job(&["steps=20", "evaluation.enabled=false", "evaluation.models=5"]);
    let policy = train(&job, &visitors(500, 1));
    assert!(assess(&job, &policy, &visitors(500, 2)).episodes >= 497);
    assert_eq!(assess(&job, &policy, &visitors(600, 1)).episodes, 100);
    assert!(load(&visitors(500, 1), &job.data).unwrap().findings().is_empty());

    let [first, second] = [1, 2].map(|seed| visitors(100, seed));
    let files = [("a", first.as_bytes()), ("b", second.as_bytes()), ("copy of a", first.as_bytes())];
    assert_holds(
        &load_files(&files, &job.data, 4096).unwrap().summary().warnings[0],
        &["exact copies", "100 episodes"],
    );
}

#[test]
fn a_bill_that_falls_between_the_blocks_of_an_unbroken_log_is_not_forgotten() {
    // A boost earns 1 at once, and costs 3 on the episode's last step, which is in no block.
    let (mut random, mut owed) = (Random::new(1, "bill"), 0.0);
    let log = lines((1..=5400).map(|step| {
        let (boost, last) = (random.below(2), step % 900 == 0);
        owed += 3.0 * boost as f64;
        let reward =
            boost as f64 + 0.1 * random.normal() - if last { std::mem::take(&mut owed) } else { 0.0 };
        json!({"obs": [random.normal()], "actions": boost, "rewards": reward, "truncateds": last})
    }));
    let found =
        run(&job(&["steps=200", "evaluation.models=5"]), &log).outcome(0.0, "cpu").evaluation.unwrap();
    assert!(found.cross_fitted && found.verdict == Verdict::NoClearDifference, "{found:?}");
}
