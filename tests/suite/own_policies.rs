//! Verdicts on the user's own rules and columns, on one policy against another, by segment, and on a later log.

use offbeat_tests::tables::{changed, day, generated};
use serde_json::{Value, json};

use crate::campaigns::{Customer, INPUTS, POSITIVE_PART, assert_covered, campaign, holds, width};
use crate::harness::{Scratch, assert_holds, number, with};
use crate::plants;

const OFFERS: [&str; 3] = ["none", "mail", "call"];
const RULE: &str = "if(x1>0,'mail','none')";

#[track_caller]
fn judge(scratch: &Scratch, flags: &str) -> Value {
    scratch.json(&format!("evaluate --data log.csv --rows independent {flags}"))
}

#[test]
fn a_rule_its_segments_and_its_lead_over_another_have_intervals_that_hold() {
    assert_covered(60, |seed| {
        let scratch = with(campaign(&OFFERS, 1500, seed));
        let [alone, paired] = ["", "--against call"]
            .map(|more| judge(&scratch, &format!("--rule {RULE} --by region --threads 1 {more}")));
        assert!(
            alone["verdict"] == "better" && alone["episodes"] == 1500 && width(&alone["gain"]) < 0.25,
            "{alone}"
        );
        // The log has a call in a third of its rows.
        let by_region = |found: &Value, calls: f64| {
            (0..3).all(|at| {
                holds(&found["segments"][at]["gain"], POSITIVE_PART - calls * [0.5, -0.5, -0.5][at])
            })
        };
        [
            holds(&alone["gain"], POSITIVE_PART + 1.0 / 18.0),
            holds(&paired["gain"], POSITIVE_PART + 1.0 / 6.0),
            by_region(&alone, 1.0 / 3.0),
            by_region(&paired, 1.0),
        ]
    });
}

#[test]
fn a_column_is_judged_as_the_rule_that_filled_it_and_like_policies_are_told_apart() {
    let table = campaign(&OFFERS, 4000, 1);
    let proposed = |line: &str| match line.split(',').next().unwrap().parse::<f64>() {
        Ok(x) => format!("{line},{}\n", if x > 0.0 { " Mail" } else { "NONE" }),
        Err(_) => format!("{line},mine\n"),
    };
    let (scratch, ruled) =
        (with(table.lines().map(proposed).collect()), judge(&with(table), &format!("--rule {RULE}")));
    assert_eq!(judge(&scratch, "--proposed mine")["gain"], ruled["gain"]);
    let same = judge(&scratch, &format!("--proposed mine --against {RULE}"));
    assert!(same["verdict"] == "no_clear_difference" && same["gain"]["high"] == 0.0, "{same}");
    // They differ for x from 0 to 0.5, where mails add φ(0) - φ(0.5).
    let near = judge(&scratch, "--proposed mine --against if(x1>0.5,'mail','none')");
    assert!(
        near["verdict"] == "better"
            && holds(&near["gain"], 0.0469)
            && width(&near["gain"]) < 0.7 * width(&ruled["gain"]),
        "{near}"
    );
}

#[test]
fn a_rule_that_cannot_be_followed_is_refused() {
    let scratch = with(changed(&campaign(&OFFERS, 300, 1), ",", |row, name, cell| {
        if (row, name) == (9, "x2") { "" } else { cell }.into()
    }));
    for (flags, parts) in [
        ("--rule if(x1>0,'post','none')", ["\"post\"", "mail"]),
        ("--rule if(profit>5,'mail','none')", ["\"profit\"", "after the decision"]),
        ("--rule if(offer=='call','mail','none')", ["\"offer\"", "logged action"]),
        ("--rule if(x2>0,'mail','none')", ["log.csv", "fill("]),
        ("--rule if(x9>0,'mail','none')", ["x9", "x1"]),
        ("--rule mail --rule none", ["2 times", "1 column"]),
        ("--proposed region", ["log.csv", "Give one of"]),
        ("--rule mail --by profit", ["data.by", "known before"]),
        ("--rule mail --per day", ["data.per", "no dates"]),
    ] {
        scratch.run(&format!("evaluate --data log.csv --rows independent {flags}")).refused(&parts);
    }
}

#[test]
fn each_leaf_has_its_share_and_a_gain_that_holds() {
    assert_covered(40, |seed| {
        let scratch = with(campaign(&["none", "call"], 1500, seed));
        let run = scratch.json(
            "train --data log.csv --rows independent --algo tree --set params.depth=1 --threads 1 --out run",
        );
        let mut leaves = run["evaluation"]["rule"]["leaves"].as_array().unwrap().clone();
        leaves.sort_by_key(|leaf| leaf["action"].to_string());
        let said: Vec<_> = leaves.iter().map(|leaf| [&leaf["when"], &leaf["action"]]).collect();
        assert_eq!(json!(said), json!([["region is north", "call"], ["region is south or west", "none"]]));
        assert!((number(&leaves[0]["share"]) - 1.0 / 3.0).abs() < 0.05);
        [leaves.iter().all(|leaf| holds(&leaf["gain"], 0.25))]
    });
}

#[test]
fn a_complex_winner_has_the_best_small_rule_beside_it() {
    // The treatment adds 1 or takes 1 in the four quadrants, and in eight stripes besides.
    let scratch = with(generated("x1,x2,x3,treatment,profit", 12_000, 1, |_, random| {
        let ([a, b, c], treated) = ([(); 3].map(|()| random.uniform(-1.0, 1.0)), random.below(2) as f64);
        let effect = a.signum() + 1.5 * (12.0 * b).sin() + 1.5 * (12.0 * c).sin();
        format!("{a:.3},{b:.3},{c:.3},{treated},{:.3}", treated * effect + 0.3 * random.normal())
    }));
    let [auto, tree] = ["auto", "tree"].map(|algo| {
        scratch.json(&format!("train --data log.csv --rows independent --algo {algo} --out {algo}"))
    });
    let (rule, [best, small]) =
        (&auto["evaluation"]["rule"], [&auto, &tree].map(|run| number(&run["evaluation"]["gain"]["value"])));
    assert!(auto["algo"] == "boost" && number(&rule["gives_up"]["low"]) > 0.05, "{auto}");
    assert!(rule["algo"] == "tree" && holds(&rule["gives_up"], best - small), "{best} {small} {rule}");
    assert_holds(&scratch.text("auto/report.html"), &["The best small rule", "It gives up"]);
}

#[test]
fn the_gain_is_given_in_money_per_campaign_or_period() {
    let scratch = with(generated(&format!("date,{INPUTS},offer,profit"), 2800, 1, |row, random| {
        let (customer, offer) = (Customer::draw(random), OFFERS[random.below(2)]);
        format!("{},{},{offer},{:.3}", day(row / 100), customer.cells(), customer.profit(offer, random))
    }));
    for (per, factor) in [("50000", 50_000.0), ("day", 100.0), ("week", 700.0)] {
        let found = judge(&scratch, &format!("--rule {RULE} --unit <EUR> --per {per} --report {per}.html"));
        assert!(
            (number(&found["worth"]["gain"]["low"]) / number(&found["gain"]["low"]) - factor).abs() < 1e-6,
            "{found}"
        );
    }
    let first_screen = scratch.text("week.html").split("</section>").next().unwrap().to_owned();
    assert_holds(
        &first_screen,
        &[
            "What to change",
            "&lt;EUR&gt; per week",
            "How sure that is",
            "What it rests on",
            "Confirm it in a trial of",
        ],
    );
}

#[test]
fn a_later_log_shows_whether_the_inputs_have_drifted() {
    let scratch = with(campaign(&OFFERS, 2000, 1));
    scratch.json("train --data log.csv --rows independent --algo linear --out run");
    let drift = |table: String| {
        scratch.write("later.csv", table);
        scratch.json("evaluate run --data later.csv")["drift"].clone()
    };
    assert!(
        (2..12).all(|seed| drift(campaign(&OFFERS, 300, seed)) == json!({"drifted": false, "inputs": []}))
    );
    let found = drift(changed(&campaign(&OFFERS, 2000, 2), ",", |_, name, cell| match name {
        "x2" => format!("{:.3}", cell.parse::<f64>().unwrap() + 1.0),
        "region" => cell.replace("west", "north"),
        _ => cell.into(),
    }));
    let inputs = found["inputs"].as_array().unwrap();
    assert!(
        inputs.len() == 2 && inputs[0]["name"] == "x2" && (number(&inputs[0]["shift"]) - 1.0).abs() < 0.1,
        "{found}"
    );
}

#[test]
fn a_rule_for_a_process_is_played_in_its_models() {
    let scratch = with(plants::wide(&plants::table(10_000, 1.0)));
    let judge = |flags: &str| scratch.json(&format!("evaluate {} --lag lab=1h {flags}", plants::ROLES));
    // The profit is the flow, which is 10 today.
    let found = judge("--rule min(flow_sp+0.5,11) --unit EUR/h --per day --limit pressure<=6.5");
    assert!(
        found["verdict"] == "better"
            && holds(&found["gain_per_step"], 1.0)
            && width(&found["gain_per_step"]) < 1.2,
        "{found}"
    );
    assert!(holds(&found["worth"]["gain"], 24.0) && found["confirmation"]["unit"] == "block", "{found}");
    let paired = judge("--rule 10.5 --against 10.2");
    assert!(
        paired["verdict"] == "better"
            && holds(&paired["gain_per_step"], 0.3)
            && width(&paired["gain_per_step"]) < 0.4,
        "{paired}"
    );
    assert_eq!(judge("--rule 11.5 --limit pressure<=5.4")["verdict"], "worse");
    assert_eq!(judge("--rule 20")["verdict"], "cannot_tell");
    scratch
        .run(&format!("evaluate {} --proposed load", plants::ROLES))
        .refused(&["single decisions", "formula"]);
}

#[test]
fn the_segments_of_episodes_have_intervals_that_hold() {
    assert_covered(10, |seed| {
        // The level is the last push. It pays 1 on line A and costs 1 on line B, and the log's pushes have the mean 0.
        let (mut level, mut line) = (0.0, 0);
        let scratch = with(generated("episode,line,level,action,reward", 1200, seed, |row, random| {
            if row % 10 == 0 {
                (level, line) = (0.0, random.below(2));
            }
            let push = random.normal();
            let reward = [1.0, -1.0][line] * std::mem::replace(&mut level, push);
            let before = reward * [1.0, -1.0][line];
            format!(
                "{},{},{before:.3},{push:.3},{:.3}",
                row / 10,
                ["A", "B"][line],
                reward + 0.3 * random.normal()
            )
        }));
        let found = scratch.json("evaluate --data log.csv --rule 0.5 --by line --threads 1");
        let [a, b] = [0, 1].map(|at| &found["segments"][at]["gain"]);
        assert!(number(&a["low"]) > 0.0 && number(&b["high"]) < 0.0, "{found}");
        [holds(a, 4.5) && holds(b, -4.5)]
    });
}
