//! Studies: the search, the early stopping, and what `tune` leaves and says.

use std::thread::sleep;
use std::time::Duration;

use offbeat_core::tune::{RungScore, Score, Study};
use offbeat_tests::scenario::Scenario;
use offbeat_tests::search::{minimise, study};
use offbeat_tests::worlds::{Plant, heater};
use serde_json::{Value, json};

use crate::harness::{Scratch, assert_holds, cartpole_log, number};

const MARWIL: &str = "algo = 'marwil'\nsteps = 900\ndata.train = 'log.json'\nevaluation.models = 5\n";
const PPO: &str =
    "algo = 'ppo'\nsteps = 9000\nenv.id = 'cartpole'\nparams.batch_size = 500\ntune.episodes = 10\n";
const RATES: &str = "[search]\n'params.lr' = { log_uniform = [1e-6, 1e-2] }\n";

fn scratch(job: &str) -> Scratch {
    let scratch = Scratch::new();
    scratch.write("log.json", cartpole_log(80, 1));
    scratch.write("job.toml", job);
    scratch
}

fn column<'a>(found: &'a Value, field: &str) -> Vec<&'a Value> {
    found["trials"].as_array().unwrap().iter().map(|trial| &trial[field]).collect()
}

#[test]
fn tpe_finds_a_minimum_that_random_search_misses() {
    let mean = |sampler| (0..10).map(|seed| minimise("sphere", sampler, 60, seed)).sum::<f64>() / 10.0;
    assert!(mean("tpe") < 0.4 * mean("random"));
}

#[test]
fn a_grid_has_each_point_once_and_a_key_goes_only_to_algorithms_that_have_it() {
    let mut grid = study(
        "tune.sampler = 'grid'\n[search]\nalgo = { choice = ['bc', 'iql'] }\nparams.beta = { integer = [1, 2] }",
    );
    let mut all: Vec<_> = std::iter::from_fn(|| grid.ask()).map(|record| record.settings()).collect();
    all.sort();
    assert_eq!(all, ["algo = \"bc\"", "algo = \"iql\", params.beta = 1", "algo = \"iql\", params.beta = 2"]);
}

#[test]
fn settings_repeat_only_when_all_were_tried_and_then_with_another_seed() {
    let mut few = study(
        "algo = 'bc'\nseed = 7\ntune.trials = 4\n[search]\n'model.hidden' = { choice = [[], [8], [8, 8]] }",
    );
    assert_eq!(std::iter::from_fn(|| few.ask()).map(|record| record.seed).collect::<Vec<_>>(), [7, 7, 7, 8]);
}

#[test]
fn a_trial_that_crashed_is_tried_again_on_resuming_and_one_that_diverged_is_not() {
    let job = "algo = 'bc'\ntune.trials = 2\n[search]\nseed = { choice = [5, 6] }";
    let (mut first, mut again) = (study(job), study(job));
    for steps in [0, 20] {
        let record = first.ask().unwrap();
        assert_eq!(record.params["seed"].as_integer(), Some(record.seed as i64));
        first.tell(record.trial, Score::failed("why").after(steps, false));
    }
    again.restore(first.to_json().as_bytes()).unwrap();
    assert_eq!(std::iter::from_fn(|| again.ask()).map(|record| record.trial).collect::<Vec<_>>(), [1]);
}

#[test]
fn a_trial_goes_on_if_it_is_in_the_best_third_at_its_rung() {
    let mut study: Study = study(&format!("{MARWIL}{RATES}"));
    assert_eq!(study.space.rungs, [100, 300]);
    let goes_on =
        [Some(5.0), Some(1.0), Some(3.0), Some(2.0), Some(4.0), None, Some(3.5), Some(3.2)].map(|score| {
            let trial = study.ask().unwrap().trial;
            study.at_rung(trial, RungScore { step: 100, score })
        });
    assert_eq!(goes_on, [true, true, true, false, true, false, true, false]);
}

#[test]
fn a_study_on_a_log_has_comparable_scores_and_a_verdict_on_unseen_episodes() {
    let search = "params.gamma = { uniform = [0.9, 1] }\n'model.hidden' = { choice = [[], [32, 32]] }";
    let scratch = scratch(&format!("{MARWIL}{RATES}{search}"));
    // On CartPole the best trials tie, and rounding picks a winner whose verdict may be either.
    scratch
        .write("log.json", Scenario::plant(Plant::default(), 30).log(&Plant::controller(0.1, 0.4), 300, 1));
    let found = scratch.json("tune job.toml --trials 9 --threads 1 --out study");
    let (best, scores) = (&found["best"], column(&found, "score"));
    assert!(
        scores.len() == 9
            && scores.iter().all(|score| score.is_null() || number(score) <= number(&best["score"]))
    );
    assert!(column(&found, "steps").contains(&&json!(100)), "{found}");
    assert!(column(&found, "estimate").iter().zip(&scores).all(|(gain, score)| gain["low"] == **score));
    assert_eq!(
        (&found["evaluation"]["verdict"], &found["evaluation"]["episodes"]),
        (&json!("better"), &json!(90))
    );
    assert!(
        scratch.bytes("study/policy.safetensors")
            == scratch.bytes(&format!("{}/policy.safetensors", best["run"].as_str().unwrap()))
    );
    // Any trial has seen all but those 90.
    assert_holds(
        &scratch.json("evaluate study/trials/1 --data log.json")["reasons"].to_string(),
        &["210 episodes"],
    );
    assert_holds(
        &scratch.text("study/report.html"),
        &["Gain per episode", "Leaderboard", "Progress", "Which settings mattered", "Data check"],
    );
    scratch.run("resume study/trials/1").refused(&["is a trial"]);
    assert_holds(
        &scratch.run("train job.toml --steps 1 --no-evaluate").stderr,
        &["[search]", "offbeat tune"],
    );
}

#[test]
fn gamma_does_not_change_the_score_of_the_same_policy() {
    // With a `beta` of 0, the values have no say in what is learned.
    let scratch = scratch(&format!(
        "{MARWIL}params.beta = 0\ntune.sampler = 'grid'\n[search]\n'params.gamma' = {{ choice = [0.5, 0.99] }}"
    ));
    let found = scratch.json("tune job.toml --steps 200");
    let scores = column(&found, "score");
    assert!(scores.len() == 2 && scores[0].is_f64() && scores[0] == scores[1], "{found}");
}

#[test]
fn trials_that_read_the_log_differently_share_their_test_episodes() {
    let scratch = scratch(&format!(
        "{MARWIL}env.id = 'cartpole'\ntune.sampler = 'grid'\n[search]\n'data.history' = {{ choice = [2, 3] }}"
    ));
    let found = scratch.json("tune job.toml --steps 200 --out study");
    assert!(found["best"]["score"].is_f64() && found["evaluation"]["episodes"] == 24, "{found}");
    let line = "tune job.toml --set search.data.obs={choice=[['obs'],['typo']]} --out other";
    scratch.run(line).refused(&["typo"]);
    assert!(!scratch.path("other").exists());
}

#[test]
fn with_a_simulator_a_score_is_the_return_of_the_saved_policy_and_fresh_seeds_confirm_it() {
    let seed = offbeat_policy::random::Random::new(0, "trials").seed();
    for job in [PPO, &format!("{MARWIL}env = {{ id = 'cartpole', time_limit = 500 }}\ntune.episodes = 10\n")]
    {
        let scratch = scratch(&format!("{job}{RATES}"));
        let found = scratch.json("tune job.toml --trials 7 --threads 1 --out study");
        for (trial, score) in (1..).zip(column(&found, "score")) {
            let played = scratch
                .json(&format!("rollout study/trials/{trial} --env cartpole --episodes 10 --seed {seed}"));
            assert!((number(&played["mean_return"]) - number(score)).abs() < 1e-9, "{trial}: {found}");
        }
        assert!(column(&found, "status").contains(&&json!("stopped")), "{found}");
        assert!(
            number(&found["simulation"]["episodes"]) >= 100.0
                && number(&found["simulation"]["policy"]["low"]) > 100.0,
            "{found}"
        );
    }
}

#[test]
fn a_killed_study_resumes_to_the_same_trials_and_can_be_extended() {
    let scratch = scratch(&format!("{PPO}{RATES}"));
    let straight = scratch.json("tune job.toml --trials 12 --threads 1 --out straight");
    let line = "tune job.toml --trials 12 --threads 1 --out killed --checkpoint-every 0.02";
    for trial in [2, 7, 11] {
        let mut child = scratch.command(&line.split(' ').collect::<Vec<_>>()).spawn().unwrap();
        while !scratch.path(&format!("killed/trials/{trial}/job.toml")).exists()
            && child.try_wait().unwrap().is_none()
        {
            sleep(Duration::from_millis(2));
        }
        sleep(Duration::from_millis(30));
        child.kill().and_then(|()| child.wait()).unwrap();
    }
    assert_eq!(scratch.json("resume killed --threads 1")["trials"], straight["trials"]);
    let longer = scratch.json("resume killed --trials 14");
    assert!(
        column(&longer, "score").len() == 14 && column(&longer, "score")[..12] == column(&straight, "score")
    );
    scratch.run("resume killed --trials 3").refused(&["14 trials"]);
    scratch.run("tune job.toml --trials 20 --steps 500 --out killed").refused(&["steps", "differs"]);
    std::fs::remove_file(scratch.path("straight/study.json")).unwrap();
    scratch.run("resume straight").refused(&["no study.json", "offbeat tune"]);
    assert!(
        scratch.path("straight/policy.safetensors").exists() && scratch.path("straight/report.html").exists()
    );
    scratch.write("killed/study.json", "{\"version\": 1, \"tri");
    scratch.run("resume killed").refused(&["study.json", "damaged"]);
    assert_eq!(column(&scratch.json("tune job.toml --trials 1 --out killed --overwrite"), "score").len(), 1);
    assert!(!scratch.path("killed/trials/2").exists());
}

#[test]
fn a_trial_that_diverges_is_listed_and_the_study_goes_on() {
    for job in [PPO, MARWIL] {
        let scratch = scratch(&format!(
            "{job}tune.sampler = 'grid'\n[search]\n'params.lr' = {{ choice = [1e8, 1e-3] }}"
        ));
        let found = scratch.json("tune job.toml --out study");
        let failed =
            found["trials"].as_array().unwrap().iter().find(|trial| trial["status"] == "failed").unwrap();
        assert!(failed["score"].is_null() && found["best"]["params"]["params.lr"] == 1e-3);
        assert_holds(&failed["reason"].to_string(), &["diverged", "params.lr"]);
        assert_holds(&scratch.text("study/report.html"), &["Without a score", "diverged"]);
    }
}

#[test]
fn a_log_that_can_judge_no_trial_says_why() {
    let scratch = scratch(&format!("{MARWIL}{RATES}"));
    let steady = Scenario::built_in("process").log(&heater(0.1, 0.0), 40, 1);
    for (log, why) in [(cartpole_log(18, 1), "at least 24"), (steady, "determine")] {
        scratch.write("log.json", log);
        let found = scratch.json("tune job.toml --trials 2 --out study --overwrite");
        assert!(found["best"].is_null() && !scratch.path("study/policy.safetensors").exists(), "{found}");
        assert_holds(&found["reasons"].to_string(), &[why]);
        assert_holds(&scratch.text("study/report.html"), &["no winner", why]);
    }
}

#[test]
fn a_bad_search_is_refused_before_the_first_trial() {
    let scratch = scratch("");
    for (search, parts) in [
        ("", &["search", "log_uniform"][..]),
        ("'params.lr' = { uniform = [2, 1] }", &["line 6", "search.params.lr", "lower end first"]),
        ("'params.lr' = { log_uniform = [0, 1] }", &["above 0"]),
        ("'params.lr' = { uniform = [0.1, nan] }", &["two finite numbers"]),
        ("'params.lr' = { normal = [0, 1] }", &["no range `normal`"]),
        ("'params.lr' = [0.1, 0.2]", &["not a range", "choice"]),
        ("'params.lr' = { choice = [] }", &["from 1 to"]),
        ("'params.gama' = { uniform = [0.9, 1] }", &["search.params.gama", "Did you mean `gamma`"]),
        (
            "'params.lr' = { choice = [0.1] }\n'params.gamma' = { uniform = [0.9, 1.5] }",
            &["search.params.gamma", "at 1.5", "from 0 to 1"],
        ),
        ("'params.batch_size' = { uniform = [8, 64] }", &["whole number", "`integer`"]),
        ("'model.hidden' = { choice = [[8], [0]] }", &["search.model.hidden", "at [0]"]),
        ("'data.reward' = { choice = ['a', 'b'] }", &["same in all trials"]),
        ("'data.ignore' = { choice = [[], ['obs[2]']] }", &["search.data.ignore", "false gain"]),
        ("algo = { choice = ['iql', 'sac'] }", &["search.algo"]),
        ("algo = { choice = ['iql', 'iqn'] }", &["search.algo", "iqn"]),
        ("algo = { choice = ['td3bc'] }", &["continuous"]),
        ("seed = { integer = [1, 2] }\n[tune]\npoints = 4", &["tune.points", "grid"]),
    ] {
        scratch.write("job.toml", format!("{MARWIL}[search]\n{search}"));
        scratch.run("tune job.toml --trials 3 --out study").refused(parts);
        assert!(!scratch.path("study").exists());
    }
}
