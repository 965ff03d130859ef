//! Assigning a trial and measuring it, in worlds whose gains are known.

use offbeat_policy::random::Random;
use offbeat_tests::tables::{cells, day, generated};
use serde_json::Value;

use crate::campaigns::{Customer, INPUTS, POSITIVE_PART, assert_covered, campaign, holds, width};
use crate::harness::{Scratch, assert_holds, number, with};

const OFFERS: [&str; 2] = ["none", "mail"];

fn with_policy() -> (Scratch, Value) {
    let scratch = with(campaign(&OFFERS, 4000, 1));
    let run = scratch.json("train --data log.csv --rows independent --algo linear --out run");
    (scratch, run["evaluation"].clone())
}

/// Assigns new customers, and follows a share of the advice. Any other offer is made at random, as today.
fn run_trial(scratch: &Scratch, rows: usize, followed: f64, seed: u64) -> String {
    let random = &mut Random::new(seed, "trial");
    let all: Vec<_> = (0..rows).map(|_| Customer::draw(random)).collect();
    scratch.write("new.csv", generated(INPUTS, rows, 1, |row, _| all[row].cells()));
    let advice = scratch.run("act run --data new.csv --share 0.5").stdout;
    let lines = cells(&advice);
    assert_eq!(lines[0][3..], ["recommended_offer", "arm", "note"]);
    generated(&format!("{},offer,profit", lines[0][..5].join(",")), rows, seed, |row, random| {
        let (line, usual) = (&lines[row + 1], OFFERS[random.below(2)]);
        assert_eq!(line[3].is_empty(), line[4] == "control");
        let offer = if line[4] == "policy" && random.uniform(0.0, 1.0) < followed { line[3] } else { usual };
        format!("{},{offer},{:.3}", line[..5].join(","), all[row].profit(offer, random))
    })
}

#[track_caller]
fn compare(scratch: &Scratch, table: &str, flags: &str) -> Value {
    scratch.write("trial.csv", table);
    scratch.json(&format!("compare --data trial.csv {flags}"))
}

fn first(table: &str, rows: usize) -> String {
    table.lines().take(1 + rows).map(|line| format!("{line}\n")).collect()
}

#[test]
fn the_interval_holds_at_every_look_and_the_planned_size_is_enough() {
    let (scratch, promised) = with_policy();
    let size = number(&promised["confirmation"]["size"]) as usize;
    assert!((200..900).contains(&size), "{promised}");
    let confirmed = std::cell::Cell::new(0);
    assert_covered(60, |seed| {
        let table = run_trial(&scratch, 4 * size, 1.0, seed);
        let looks = [size / 8, size / 4, size / 2, size, 2 * size, 4 * size]
            .map(|rows| compare(&scratch, &first(&table, rows), "--policy run"));
        confirmed.set(confirmed.get() + usize::from(looks[3]["verdict"] == "better"));
        [looks.iter().all(|found| found["gain"].is_object() && holds(&found["gain"], POSITIVE_PART))]
    });
    assert!((42..60).contains(&confirmed.get()), "{confirmed:?}");
}

#[test]
fn a_trial_is_adjusted_checked_and_set_beside_the_promise() {
    let (scratch, promised) = with_policy();
    let table = run_trial(&scratch, 4000, 1.0, 1);
    let found =
        compare(&scratch, &table, "--arm arm --control control --policy run --by region --report trial.html");
    assert!(
        found["verdict"] == "better"
            && found["comparison"]["promised"] == promised["gain"]
            && found["comparison"]["followed"] == 1.0,
        "{found}"
    );
    assert!(found["segments"].as_array().unwrap().iter().all(|own| holds(&own["gain"], POSITIVE_PART)));
    assert_holds(&scratch.text("trial.html"), &["agrees with", "however often you look", "Control arm"]);
    // The inputs explain four fifths of the variance.
    assert!(width(&found["gain"]) < 0.6 * width(&compare(&scratch, &table, "--ignore x2")["gain"]));
    assert_eq!(compare(&scratch, &table, "")["gain"]["value"], found["gain"]["value"]);

    let judged = scratch.json("evaluate run --data trial.csv");
    assert_eq!(
        compare(&scratch, &table.replacen("recommended_offer", "Recommended Offer", 1), "")["comparison"]["followed"],
        1.0
    );
    assert_holds(&judged["reasons"][0].to_string(), &["offbeat compare --data"]);

    let lost = table.lines().enumerate().filter(|(at, line)| at % 5 > 0 || !line.contains("control"));
    let found =
        compare(&scratch, &lost.map(|(_, line)| format!("{line}\n")).collect::<String>(), "--policy run");
    assert!(
        found["verdict"] == "cannot_tell" && found["reasons"][0].to_string().contains("may be missing"),
        "{found}"
    );

    let half = compare(&scratch, &run_trial(&scratch, 8000, 0.4, 2), "--policy run");
    assert!(
        (number(&half["comparison"]["followed"]) - 0.7).abs() < 0.03
            && holds(&half["gain"], 0.4 * POSITIVE_PART),
        "{half}"
    );
    assert_holds(&half["reasons"].to_string(), &["followed in only", "falls short of"]);
    scratch
        .run("compare --data trial.csv --control today")
        .refused(&["\"today\"", "\"control\", \"policy\""]);
    scratch.run("compare --data trial.csv --arm region --control north").refused(&["two arms"]);
}

#[test]
fn arms_that_were_not_drawn_at_random_get_no_verdict() {
    let scratch = with(generated("age,group,profit", 2000, 1, |_, random| {
        let age = random.normal();
        format!(
            "{age:.3},{},{:.3}",
            if age + random.normal() > 0.0 { "B" } else { "A" },
            age.powi(3) + random.normal()
        )
    }));
    let found = scratch.json("compare --data log.csv --arm group --control A --rows independent");
    assert!(
        found["verdict"] == "cannot_tell"
            && found["reasons"][0].to_string().contains("not assigned at random"),
        "{found}"
    );
}

#[test]
fn clusters_get_one_arm_and_count_once() {
    let (scratch, _) = with_policy();
    scratch.write(
        "new.csv",
        generated(&format!("store,{INPUTS}"), 2000, 1, |row, random| {
            format!("S{},{}", row % 40, Customer::draw(random).cells())
        }),
    );
    let advice = scratch.run("act run --data new.csv --share 0.5 --cluster store").stdout;
    let arms: Vec<_> = cells(&advice)[1..].iter().map(|row| row[5]).collect();
    assert!(
        arms[40..] == arms[..1960]
            && (12..=28).contains(&arms[..40].iter().filter(|arm| **arm == "policy").count())
    );

    assert_covered(60, |seed| {
        let mut store = (0, 0.0);
        let table = generated("store,arm,profit", 1800, seed, |row, random| {
            store = if row % 30 == 0 { (random.below(2), random.normal()) } else { store };
            format!(
                "S{},{},{:.3}",
                row / 30,
                ["control", "policy"][store.0],
                2.0 * store.0 as f64 + store.1 + random.normal()
            )
        });
        let looks = [600, 900, 1800].map(|rows| {
            compare(&scratch, &first(&table, rows), "--cluster store --rows independent --share 0.5")
        });
        assert_eq!(looks[2]["verdict"], "better");
        [looks.iter().all(|found| found["gain"].is_null() || holds(&found["gain"], 2.0))]
    });
}

/// A row each hour. The flow follows its set-point, and the profit is the flow plus a slow swing.
fn plant(
    hours: usize,
    seed: u64,
    mut set_point: impl FnMut(usize, &mut Random) -> (f64, &'static str),
) -> String {
    let (mut flow, mut swing) = (10.0, 0.0);
    generated("time,flow,flow_sp,arm,profit", hours, seed, |hour, random| {
        let (own, arm) = set_point(hour, random);
        let line = format!(
            "{} {:02}:00,{flow:.3},{own:.2},{arm},{:.3}",
            day(hour / 24),
            hour % 24,
            flow + swing + 0.3 * random.normal()
        );
        (flow, swing) = (flow + 0.7 * (own - flow), 0.9 * swing + 0.2 * random.normal());
        line
    })
}

const PLANT: &str = "--action flow_sp --reward profit --rows process";

#[test]
fn a_process_is_tried_in_blocks_of_time() {
    let scratch = with(plant(4000, 1, |_, random| (10.0 + random.normal(), "")));
    let run = scratch.json(&format!("train --data log.csv {PLANT} --ignore arm --algo linear --steps 500 --set evaluation.models=5 --out run"));
    let (plan, advice) =
        (&run["evaluation"]["confirmation"], scratch.run("act run --data log.csv --share 0.5").stdout);
    let arms: Vec<_> = cells(&advice)[1..672].iter().map(|row| row[6]).collect();
    let runs: Vec<_> = arms.chunk_by(|a, b| a == b).map(<[_]>::len).collect();
    let block = number(&plan["block_rows"]) as usize;
    assert!(
        block >= 4 && runs.len() > 3 && runs[1..runs.len() - 1].iter().all(|rows| rows % block == 0),
        "{plan}: {runs:?}"
    );

    assert_covered(60, |seed| {
        let mut is_tried = false;
        let table = plant(1344, seed, |hour, random| {
            is_tried = if hour % 24 == 0 { random.below(2) == 1 } else { is_tried };
            if is_tried { (11.0, "policy") } else { (10.0 + random.normal(), "control") }
        });
        let looks = [336, 672, 1008, 1344]
            .map(|rows| compare(&scratch, &first(&table, rows), &format!("{PLANT} --share 0.5")));
        assert!(looks[3]["verdict"] == "better" && looks[3]["comparison"]["unit"] == "block", "{}", looks[3]);
        [looks.iter().all(|found| found["gain"].is_null() || holds(&found["gain_per_step"], 1.0))]
    });
}

#[test]
fn a_log_that_the_policy_wrote_leads_to_a_comparison_with_the_time_before() {
    let (scratch, _) = with_policy();
    let after = |seed| {
        generated(&format!("{INPUTS},offer,profit"), 1000, seed, |_, random| {
            let customer = Customer::draw(random);
            let offer = OFFERS[usize::from(customer.x > 0.0)];
            format!("{},{offer},{:.3}", customer.cells(), customer.profit(offer, random))
        })
    };
    scratch.write("after.csv", after(1));
    let judged = scratch.json("evaluate run --data after.csv");
    assert!(judged["verdict"] == "cannot_tell" && judged["gain"].is_null(), "{judged}");
    assert_holds(
        &judged["reasons"][0].to_string(),
        &["itself seems to have written", "offbeat compare --before"],
    );
    assert_covered(150, |seed| {
        scratch.write("before.csv", campaign(&OFFERS, 1000, 1000 + seed));
        scratch.write("after.csv", after(seed));
        let found = scratch.json("compare --before before.csv --after after.csv --policy run");
        assert!(
            found["verdict"] == "better"
                && found["reasons"].to_string().contains("assumes that nothing else changed"),
            "{found}"
        );
        scratch.write("before.csv", plant(672, 1000 + seed, |_, random| (10.0 + random.normal(), "")));
        scratch.write("after.csv", plant(672, seed, |_, _| (11.0, "")));
        let process =
            scratch.json(&format!("compare --before before.csv --after after.csv {PLANT} --ignore arm"));
        [holds(&found["gain"], POSITIVE_PART), holds(&process["gain_per_step"], 1.0)]
    });
}
