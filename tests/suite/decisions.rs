//! Policies and verdicts for tables with one decision in each row, against truths that the tables were made with.

use offbeat_policy::random::Random;
use offbeat_tests::tables::{cells, day, generated};
use serde_json::{Value, json};

use crate::harness::{Scratch, assert_holds, number, with};

#[track_caller]
fn train(scratch: &Scratch, flags: &str) -> Value {
    scratch.json(&format!("train --data log.csv --rows independent --out run --overwrite {flags}"))
}

/// The gain lies within one and a half of the interval's half-widths of the truth, and that is no wider than `most`.
#[track_caller]
fn assert_gain(found: &Value, verdict: &str, truth: f64, most: f64) {
    assert_eq!(found["verdict"], verdict, "{found}");
    let [value, high] = ["value", "high"].map(|key| number(&found["gain"][key]));
    assert!((value - truth).abs() < 1.5 * (high - value) && high - value < most, "{truth}: {found}");
}

#[track_caller]
fn act(scratch: &Scratch, obs: Value) -> Value {
    scratch.feed("act run", &json!({"obs": obs}).to_string()).json()["action"].clone()
}

fn flip(random: &mut Random, chance: f64) -> f64 {
    f64::from(random.uniform(0.0, 1.0) < chance)
}

/// The treatment adds `x`, so treating where that is positive gains 0.4 over a coin's toss.
fn trial(rows: usize, seed: u64) -> String {
    generated("x,x2,treatment,profit", rows, seed, |_, random| {
        let (x, other, treated) = (random.normal(), random.normal(), flip(random, 0.5));
        format!("{x:.3},{other:.3},{treated},{:.3}", 5.0 + other + treated * x + random.normal())
    })
}

#[test]
fn each_learner_is_stored_acts_and_is_judged_by_every_row() {
    let scratch = with(trial(3000, 1));
    scratch.write("new.csv", trial(3000, 2));
    for algo in ["linear", "tree", "boost", "network", "auto", "iql --steps 600"] {
        let found = train(&scratch, &format!("--algo {algo}"))["evaluation"].clone();
        assert_gain(&found, "better", 0.39, 0.06);
        assert!(
            found["episodes"] == 3000
                && found["cross_fitted"] == true
                && found["estimators"][0]["name"] == "dr"
        );
        assert_eq!([act(&scratch, json!([-1.5, 0])), act(&scratch, json!([1.5, 0]))], [0, 1], "{algo}");
        assert_gain(&scratch.json("evaluate run --data new.csv"), "better", 0.39, 0.06);
    }
    assert_eq!(scratch.json("evaluate run --data log.csv")["verdict"], "cannot_tell");
    assert_gain(&train(&scratch, "--algo constant")["evaluation"], "no_clear_difference", 0.0, 0.08);
    assert_eq!(train(&scratch, "--set evaluation.test_share=0.5")["evaluation"]["episodes"], 1500);
    assert_gain(&train(&scratch, "--eval-data new.csv")["evaluation"], "better", 0.39, 0.06);
}

#[test]
fn the_verdict_speaks_of_decisions_and_of_the_rewards_column() {
    let scratch = with(trial(2000, 1));
    let said = scratch.run("train --data log.csv --rows independent --out run").stdout;
    assert_holds(
        &said,
        &[
            "raises profit by at least",
            "profit per decision",
            "2,000 decisions",
            "a cause that the table lacks",
        ],
    );
    let report = scratch.text("run/report.html");
    let verdict = report.split("<main>").nth(1).unwrap().split("Data check").next().unwrap();
    assert!(
        !said.contains("episode") && !verdict.contains("episode") && !verdict.contains("return"),
        "{verdict}"
    );
}

#[test]
fn neither_the_seed_nor_the_threads_nor_the_order_of_the_rows_changes_the_result() {
    let table = trial(1000, 1);
    let scratch = with(table.clone());
    let first = train(&scratch, "--threads 1")["evaluation"].clone();
    let mut lines: Vec<_> = table.lines().collect();
    lines[1..].reverse();
    scratch.write("log.csv", lines.join("\n"));
    assert_eq!(train(&scratch, "--threads 3 --seed 7")["evaluation"], first);
}

#[test]
fn where_nothing_matters_the_interval_holds_no_gain() {
    let is_wrong = |seed: &u64| {
        let table = generated("x,x2,action,reward", 300, *seed, |_, random| {
            let (x, other) = (random.normal(), random.normal());
            let action = flip(random, 1.0 / (1.0 + (-x).exp()));
            format!("{x:.3},{other:.3},{action},{:.3}", x + random.normal())
        });
        train(&with(table), "--threads 1")["evaluation"]["verdict"] != "no_clear_difference"
    };
    assert!((0..60).filter(is_wrong).count() <= 6);
}

/// The logger treats by a mood that the table lacks. The treatment does nothing.
fn by_mood(sure: f64, stated: impl Fn(f64) -> f64) -> Scratch {
    with(generated("x,treatment,propensity,profit", 6000, 2, |_, random| {
        let (mood, follows) = (flip(random, 0.5), flip(random, sure));
        let chance = stated(if follows == 1.0 { sure } else { 1.0 - sure });
        format!(
            "{:.3},{},{chance:.3},{:.3}",
            random.normal(),
            u8::from(mood == follows),
            mood + random.normal()
        )
    }))
}

#[test]
fn logged_probabilities_are_the_headline_if_they_fit() {
    let scratch = by_mood(0.8, |chance| chance);
    let found = train(&scratch, "")["evaluation"].clone();
    assert_gain(&found, "no_clear_difference", 0.0, 0.07);
    assert_eq!(found["decisions"]["logged_probabilities"], true);
    // Without them the mood is a missing cause. It explains 36% of the action and 14% of what is left of the reward.
    let found = train(&scratch, "--ignore propensity")["evaluation"].clone();
    assert!(
        found["verdict"] == "better"
            && (0.15..0.36).contains(&number(&found["decisions"]["robustness"]["share"])),
        "{found}"
    );

    let found = train(&by_mood(0.8, |chance| 0.9 + chance / 10.0), "")["evaluation"].clone();
    assert!(
        found["verdict"] == "cannot_tell" && found["reasons"].to_string().contains("ruled actions out"),
        "{found}"
    );
    let found = train(&by_mood(0.6, |chance| chance / 2.0), "")["evaluation"].clone();
    assert!(
        found["decisions"]["logged_probabilities"] == false
            && found["reasons"].to_string().contains("do not fit"),
        "{found}"
    );
}

/// Each store has its own luck, and the odd ones are treated. The treatment adds `effect`.
fn stores(name: &str, count: usize, effect: f64) -> Scratch {
    with(generated(&format!("{name},x,treatment,profit"), 6000, 1, |row, random| {
        let store = row % count;
        let (luck, x) = (Random::new(store as u64, "luck").normal(), random.normal());
        format!(
            "S{store},{x:.3},{},{:.3}",
            store % 2,
            luck + x + effect * (store % 2) as f64 + random.normal()
        )
    }))
}

#[test]
fn a_store_that_is_treated_as_a_whole_counts_once() {
    let found = train(&stores("store", 30, 0.0), "")["evaluation"].clone();
    assert_gain(&found, "no_clear_difference", 0.0, 0.7);
    assert_eq!(found["decisions"]["clusters"], json!({"column": "store", "count": 30}));
    assert_gain(&train(&stores("village", 60, 2.0), "")["evaluation"], "better", 1.0, 0.5);
    // So few labels may as well be the logger's reasons.
    let scratch = stores("village", 12, 4.0);
    assert_eq!(train(&scratch, "")["evaluation"]["verdict"], "cannot_tell");
    assert_gain(&train(&scratch, "--cluster village")["evaluation"], "better", 2.0, 2.0);
    assert_holds(
        &train(&stores("store", 4, 0.0), "--cluster store")["evaluation"]["reasons"].to_string(),
        &["8 clusters"],
    );
    scratch.run("train --data log.csv --cluster town").refused(&["data.cluster", "\"town\""]);
    scratch
        .run("train --data log.csv --cluster village --rows process")
        .refused(&["data.cluster", "stand alone"]);
}

#[test]
fn a_stated_cluster_that_confounds_is_adjusted_for() {
    let scratch = with(generated("store,treatment,profit", 6000, 1, |row, random| {
        let is_good = (row % 40 % 2) as f64;
        let treated = flip(random, 0.2 + 0.6 * is_good);
        format!("S{},{treated},{:.3}", row % 40, 4.0 * is_good - treated + random.normal())
    }));
    assert_gain(&train(&scratch, "--cluster store")["evaluation"], "better", 0.5, 0.2);
}

#[test]
fn days_that_each_have_one_action_are_clusters() {
    let scratch = with(generated("date,x,treatment,profit", 6000, 1, |row, random| {
        let own = &mut Random::new(row as u64 / 60, "day");
        format!(
            "{},{:.3},{},{:.3}",
            day(row / 60),
            random.normal(),
            own.below(2),
            own.normal() + random.normal()
        )
    }));
    let found = train(&scratch, "")["evaluation"].clone();
    assert!(
        found["verdict"] == "no_clear_difference" && found["decisions"]["clusters"]["column"] == "date",
        "{found}"
    );
}

/// The treatment adds 1, and was tried only where `x` is above `least`.
fn tried_above(least: f64, seed: u64) -> String {
    generated("x,treatment,profit", 6000, seed, |_, random| {
        let x = random.uniform(0.0, 1.0);
        let treated = flip(random, if x > least { 0.5 } else { 0.0 });
        format!("{x:.3},{treated},{:.3}", treated + random.normal())
    })
}

#[test]
fn todays_action_stays_where_no_other_was_tried_and_the_rest_is_judged() {
    for least in [0.4, 0.9] {
        let scratch = with(tried_above(least, 1));
        let found = train(&scratch, "")["evaluation"].clone();
        assert_gain(&found, "better", 0.5 * (1.0 - least), 0.04);
        assert_holds(&found["reasons"].to_string(), &["tried only one action"]);
        assert_eq!([act(&scratch, json!([0.2])), act(&scratch, json!([0.95]))], [0, 1]);
    }
    let scratch = with(tried_above(0.0, 1));
    scratch.write("new.csv", tried_above(0.4, 2));
    train(&scratch, "");
    let found = scratch.json("evaluate run --data new.csv");
    assert_gain(&found, "better", 0.3, 0.04);
    assert!((number(&found["decisions"]["untried"]) - 0.4).abs() < 0.03, "{found}");
}

#[test]
fn a_fixed_rule_is_kept_and_a_trial_is_proposed() {
    for is_choice in [true, false] {
        let scratch = with(generated("x,x2,dose,profit", 4000, 1, |_, random| {
            let (x, other) = (random.normal(), random.normal());
            let dose = if is_choice { f64::from(x + other > 0.5) } else { 3.0 + x + 0.5 * other };
            format!("{x:.3},{other:.3},{dose:.3},{:.3}", x + other * other + random.normal())
        }));
        let run = train(&scratch, "");
        assert!(
            run["algo"] == "bc"
                && run["evaluation"]["verdict"] == "cannot_tell"
                && run["evaluation"]["trial"].is_object(),
            "{run}"
        );
        let action = act(&scratch, json!([1, 1]));
        assert!(if is_choice { action == 1 } else { (number(&action[0]) - 4.5).abs() < 0.05 }, "{action}");
    }
}

#[test]
fn a_rare_action_with_many_rows_is_good_evidence() {
    let scratch = with(generated("x,treatment,profit", 40_000, 1, |_, random| {
        let treated = flip(random, 0.008);
        format!("{:.3},{treated},{:.3}", random.normal(), treated + random.normal())
    }));
    assert_gain(&train(&scratch, "")["evaluation"], "better", 0.992, 0.15);
}

#[test]
fn a_small_arm_that_never_met_a_rare_loss_is_not_called_better() {
    for seed in 0..12 {
        let scratch = with(generated("x,treatment,profit", 2000, seed, |_, random| {
            format!("{:.3},{},{}", random.normal(), flip(random, 0.95), 1.0 - flip(random, 0.01))
        }));
        assert_eq!(train(&scratch, "")["evaluation"]["verdict"], "no_clear_difference", "{seed}");
    }
}

#[test]
fn a_rule_over_many_inputs_is_seen_in_a_small_log() {
    for seed in 0..6 {
        let scratch = with(generated("x0,x1,x2,x3,x4,x5,x6,x7,treatment,profit", 300, seed, |_, random| {
            let inputs: Vec<_> = (0..8).map(|_| random.normal()).collect();
            let (sum, cells) = (inputs.iter().sum::<f64>(), inputs.iter().map(|x| format!("{x:.3},")));
            format!(
                "{}{},{:.3}",
                cells.collect::<String>(),
                u8::from(sum > 0.0),
                sum.tanh() + random.normal()
            )
        }));
        assert_eq!(train(&scratch, "")["evaluation"]["verdict"], "cannot_tell", "{seed}");
    }
}

#[test]
fn an_amount_that_a_formula_sets_stays_while_another_moves() {
    // Only the heat matters. It is best at 1, and loses 0.4 as it was logged.
    let scratch = with(generated("x,x2,heat,speed,profit", 4000, 1, |_, random| {
        let (x, other, heat) = (random.normal(), random.normal(), random.normal());
        let speed = (2.0 * x).sin() + x * other;
        let profit = speed - 0.2 * (heat - 1.0).powi(2) + 0.5 * random.normal();
        format!("{x:.3},{other:.3},{heat:.3},{speed:.3},{profit:.3}")
    }));
    assert_gain(&train(&scratch, "--action heat,speed")["evaluation"], "better", 0.39, 0.12);
    assert!((number(&act(&scratch, json!([0.8, 0]))[1]) - 1.0).abs() < 0.3);
}

#[test]
fn a_logger_that_seldom_explores_has_tried_everything() {
    let scratch = with(generated("x,treatment,propensity,profit", 4000, 1, |_, random| {
        let (x, explores) = (random.normal(), flip(random, 0.02) == 1.0);
        let (treated, chance) = (f64::from((x > 0.0) != explores), if explores { 0.02 } else { 0.98 });
        format!("{x:.3},{treated},{chance},{:.3}", 2.0 * treated + random.normal())
    }));
    assert_gain(&train(&scratch, "")["evaluation"], "better", 1.0, 0.3);
}

#[test]
fn a_pilot_with_uneven_shares_is_no_fixed_rule() {
    let scratch = with(generated("region,x,treatment,profit", 5000, 1, |row, random| {
        let (region, x) = (["north", "south"][usize::from(row % 10 > 0)], random.normal());
        let treated = flip(random, f64::from(region == "north") / (1.0 + (-0.6 * x).exp()));
        format!("{region},{x:.3},{treated},{:.3}", 3.0 * treated + random.normal())
    }));
    assert_gain(&train(&scratch, "")["evaluation"], "better", 0.15, 0.04);
}

#[test]
fn an_amount_that_is_mostly_zero_is_raised() {
    let scratch = with(generated("x,discount,profit", 4000, 1, |_, random| {
        let discount = flip(random, 0.1) * random.uniform(5.0, 15.0);
        format!("{:.3},{discount:.3},{:.3}", random.normal(), 0.2 * discount + random.normal())
    }));
    let found = train(&scratch, "--action discount")["evaluation"].clone();
    let discount = number(&act(&scratch, json!([0]))[0]);
    assert!(discount > 5.0, "{discount}");
    assert_gain(&found, "better", 0.2 * (discount - 1.0), 0.4);
}

#[test]
fn the_best_of_a_thousand_items_is_found() {
    let scratch = with(generated("x,item_id,reward", 40_000, 1, |_, random| {
        let item = random.below(1000);
        format!("{:.3},{item},{:.3}", random.normal(), 2.0 * f64::from(item == 617) + random.normal())
    }));
    assert_gain(&train(&scratch, "--action item_id")["evaluation"], "better", 2.0, 0.5);
    assert_eq!(act(&scratch, json!([0])), 617);
}

#[test]
fn a_table_without_inputs_is_a_plain_test() {
    let table = |seed| {
        generated("variant,cost", 1500, seed, |row, random| {
            format!("{},{:.3}", ["a", "b", "c"][row % 3], random.normal() - 0.6 * f64::from(row % 3 == 1))
        })
    };
    let scratch = with(table(1));
    scratch.write("new.csv", table(2));
    assert_gain(&train(&scratch, "")["evaluation"], "better", 0.4, 0.1);
    assert_gain(&scratch.json("evaluate run --data new.csv"), "better", 0.4, 0.1);
    assert_eq!([act(&scratch, json!([])), act(&scratch, json!({}))], ["b", "b"]);
    assert!(cells(&scratch.run("act run --data new.csv").stdout)[1..].iter().all(|row| row[2] == "b"));
    scratch.run("train --data log.csv --algo iql").refused(&["needs an input", "auto"]);
}

#[test]
fn a_price_that_followed_the_season_moves_toward_its_best() {
    // The logger's price is 1 below the best on average, with a spread of 1, so it loses 2 × 0.3.
    let scratch = with(generated("x,price,profit", 6000, 1, |_, random| {
        let x = random.uniform(-2.0, 2.0);
        let (best, price) = (10.0 + x.sin(), 9.0 + x.sin() + random.normal());
        format!("{x:.3},{price:.3},{:.3}", -5.0 * x.sin() - 0.3 * (price - best).powi(2) + random.normal())
    }));
    assert_gain(&train(&scratch, "")["evaluation"], "better", 0.59, 0.12);
    assert!((number(&act(&scratch, json!([1]))[0]) - 10.84).abs() < 0.3);
}

#[test]
fn a_choice_and_two_amounts_are_set_together() {
    // The coat adds 1. The amounts are best at 1 and -5, and lose 0.4 and 0.25 as they were logged.
    let scratch = with(generated("x,coat,heat,speed,profit", 8000, 1, |_, random| {
        let (coat, heat, speed) = (flip(random, 0.5), random.normal(), 10.0 * random.normal());
        let profit = coat - 0.2 * (heat - 1.0).powi(2) - 0.002 * (speed + 5.0).powi(2) + random.normal();
        format!(
            "{:.3},{},{heat:.3},{speed:.3},{profit:.3}",
            random.normal(),
            ["no coat", "coat"][coat as usize]
        )
    }));
    assert_gain(&train(&scratch, "--action coat,heat,speed")["evaluation"], "better", 1.13, 0.2);
    let action = act(&scratch, json!([0]));
    assert!(
        action[0] == "coat"
            && (number(&action[1]) - 1.0).abs() < 0.5
            && (number(&action[2]) + 5.0).abs() < 5.0,
        "{action}"
    );
}

#[test]
fn the_verdict_is_against_recent_practice_only_if_the_gain_has_changed() {
    let drifting = |late: f64| {
        with(generated("date,treatment,profit", 8000, 1, |row, random| {
            let treated = flip(random, if row < 4000 { 0.3 } else { late });
            format!("{},{treated},{:.3}", day(row / 40), row as f64 / 4000.0 + treated + random.normal())
        }))
    };
    let found = train(&drifting(0.9), "")["evaluation"].clone();
    assert_gain(&found, "better", 0.1, 0.03);
    assert!(
        found["latest"]["episodes"] == 4000 && found["reasons"].to_string().contains("recent practice"),
        "{found}"
    );
    let found = train(&drifting(0.3), "")["evaluation"].clone();
    assert_gain(&found, "better", 0.7, 0.05);
    assert!(found["latest"].is_null() && found["episodes"] == 8000, "{found}");
}

#[test]
fn a_tiny_or_flat_log_gets_a_policy_and_no_figure() {
    for rows in [1, 2, 5, 9] {
        for flags in ["", "--algo network", "--algo tree", "--algo bc --steps 20", "--action-kind continuous"]
        {
            let found = train(&with(trial(rows, 1)), flags)["evaluation"].clone();
            assert!(found["verdict"] != "better" && !found.to_string().contains("not a number"), "{found}");
        }
    }
    let flat = with(generated("x,action,profit", 200, 1, |row, random| {
        format!("{:.3},{},7", random.normal(), row % 2)
    }));
    assert_holds(&train(&flat, "")["evaluation"]["reasons"].to_string(), &["the same profit"]);
}

#[test]
fn settings_are_used_refused_or_named_as_idle() {
    let scratch = with(trial(1000, 1));
    train(&scratch, "--algo tree --set params.depth=1");
    assert_holds(&scratch.text("run/job.toml"), &["depth = 1"]);
    scratch.run("train --data log.csv --algo tree --set params.depth=9").refused(&["params.depth", "1 to 8"]);
    scratch.run("train --data log.csv --algo linear --set params.depth=2").refused(&["params.depth"]);
    scratch
        .run("train --data log.csv --algo boost --rows process")
        .refused(&["single decisions", "--rows independent"]);
    scratch.run("train --env offers --algo dqn --from run").refused(&["start_from", "single decisions"]);
    let ran = scratch.run("train --data log.csv --set params.beta=2 --set evaluation.models=5");
    assert_holds(&ran.stderr, &["no effect with auto", "params.beta", "evaluation.models"]);
    let policy = scratch.bytes("run/policy.safetensors");
    assert!(
        scratch.json("resume run")["algo"] == "tree" && scratch.bytes("run/policy.safetensors") == policy
    );
}

#[test]
fn a_study_tunes_trees_and_judges_its_winner_on_other_rows() {
    let scratch = with(trial(4000, 1));
    scratch.write(
        "job.toml",
        "data.train = 'log.csv'\ntune.trials = 2\nsearch.\"params.depth\" = { choice = [2, 4] }",
    );
    let found = scratch.json("tune job.toml");
    assert!(found["algo"] == "boost" && found["evaluation"]["episodes"] == 1200, "{found}");
    assert_gain(&found["evaluation"], "better", 0.39, 0.1);
}
