//! From a table to a verdict, and to advice for another table.

use offbeat_tests::tables::{cells, changed, generated, offers, only, plant, shuffled};
use serde_json::json;

use crate::harness::{Scratch, assert_holds, lines, number};

const NEW: &str = "Spend,SEGMENT,remark,allowed_voucher
500,Gold,=1+1,yes
500,Gold,-5,no
500,silver,\"a, \"\"b\"\"\",yes
,Crème,,yes
9000,Bronze,,
";

#[test]
fn offers_from_a_spreadsheet_get_a_verdict_and_come_back_by_name() {
    let scratch = Scratch::new();
    scratch.write("offers.csv", offers(8000, 1));
    let found =
        scratch.json("train --data offers.csv --rows independent --steps 3000 --out run")["evaluation"]
            .clone();
    // By segment, the best offers earn 22.9, 25.6 and 12, and those at random 15.1, 16.8 and 10.5.
    assert_eq!(found["verdict"], "better");
    assert!((number(&found["gain"]["low"])..number(&found["gain"]["high"])).contains(&5.7), "{found}");

    scratch.write("new.csv", NEW);
    let counts = scratch.json("act run --data new.csv --out advice.csv");
    assert_eq!([&counts["rows"], &counts["noted"], &counts["unanswered"]], [5, 2, 0]);
    let advice = scratch.text("advice.csv");
    let rows: Vec<_> = advice.lines().collect();
    assert_eq!(
        rows[..2],
        ["Spend,SEGMENT,remark,allowed_voucher,recommended_offer,note", "500,Gold,'=1+1,yes,voucher,"]
    );
    assert!(rows[2].starts_with("500,Gold,-5,no,") && !rows[2].contains("voucher"));
    assert_eq!(rows[3], "500,silver,\"a, \"\"b\"\"\",yes,free shipping,");
    assert_holds(rows[4], &["spend is blank"]);
    assert_holds(
        rows[5],
        &["Bronze\"\", which the log never had", "spend is outside the logged", "counts as not allowed"],
    );
    scratch.run("act run --data new.csv --out advice.csv").refused(&["advice.csv", "already exists"]);
    scratch.run("act run --data new.csv --out advice.xlsx").refused(&[".csv"]);
    scratch.write("few.csv", "segment,allowed_voucher\nGold,yes\n");
    scratch.run("act run --data few.csv").refused(&["few.csv", "no column \"spend\""]);

    let questions = [
        json!({"obs": {"spend": 500, "segment": "gold", "allowed_voucher": "yes"}}),
        json!({"obs": ["Silver", 500, true]}),
        json!({"obs": ["Tin", 1, 1]}),
    ];
    let answers = scratch.feed("act run", &lines(questions)).lines();
    assert_eq!(answers[..2], [json!({"action": "voucher"}), json!({"action": "free shipping"})]);
    assert_holds(answers[2]["error"].as_str().unwrap(), &["\"Tin\"", "\"Gold\""]);
}

#[test]
fn a_later_table_is_read_as_the_policys_own_was() {
    let scratch = Scratch::new();
    let blanks = |table: &str| {
        changed(table, ",", |row, name, cell| if row % 9 == 0 && name == "spend" { "" } else { cell }.into())
    };
    let table = blanks(&offers(600, 1)).replacen("offer,bought,profit", "c,bought,d", 1);
    scratch.write("old.csv", &table);
    scratch.json("train --data old.csv --action c --reward=2*d --bad-cells fill --algo bc --steps 200 --no-evaluate --out run");
    // The new rows lack a segment and an offer, which must not shift the others' codes.
    let new = blanks(&offers(900, 2))
        .replace("2024-", "2025-")
        .replace("Crème", "Gold")
        .replace("free shipping", "none");
    scratch.write(
        "all.csv",
        only(
            &(table + new.split_once('\n').unwrap().1),
            &["d", "c", "spend", "segment", "allowed_voucher", "date"],
        ),
    );
    let found = scratch.json("evaluate run --data all.csv");
    let earned: f64 = cells(&new)[1..].iter().map(|row| row[7].parse::<f64>().unwrap()).sum();
    assert_eq!(found["episodes"], 900);
    assert!((number(&found["behaviour"]["value"]) - 2.0 * earned / 900.0).abs() < 1e-6);
}

#[test]
fn a_plants_history_gives_better_set_points_within_its_limits() {
    let scratch = Scratch::new();
    scratch.write("plant.csv", shuffled(&plant(130, 1), 1).replace(',', ";").replace('.', ","));
    let flags = "--obs pressure,conc --action feed_sp,steam_sp --reward yield --episode run --time timestamp";
    let run = scratch.json(&format!("train --data plant.csv {flags} --action-low 2,40 --action-high 8,160 --algo iql --steps 3000 --out run"));
    assert_eq!(run["evaluation"]["verdict"], "better", "{run}");
    assert_holds(&scratch.text("run/report.html"), &["feed_sp", "steam_sp", "pressure"]);

    scratch.write("new.csv", "conc;pressure\n0,019;12300\n0,021;11700\n");
    let advice = scratch.run("act run --data new.csv").stdout;
    assert!(advice.starts_with("conc;pressure;recommended_feed_sp;recommended_steam_sp;note\n"));
    let amounts = |line: &str| {
        line.split(';')
            .skip(2)
            .take(2)
            .map(|cell| cell.replace(',', ".").parse().unwrap())
            .collect::<Vec<f64>>()
    };
    let [high, low] = [1, 2].map(|row| amounts(advice.lines().nth(row).unwrap()));
    assert!(high[0] < 4.9 && low[0] > 5.05 && high[1] > 101.0 && low[1] < 99.0, "{advice}");
    let exact = scratch.feed("act run", "{\"obs\": [12300, 0.019]}").json();
    assert!((0..2).all(|at| (number(&exact["action"][at]) - high[at]).abs() <= 0.005), "{exact}");
}

#[test]
fn a_policy_with_a_history_is_given_each_runs_rows_in_the_order_of_time() {
    let (scratch, table) = (Scratch::new(), plant(3, 1));
    scratch.write("plant.csv", &table);
    scratch.write("mixed.csv", shuffled(&table, 1));
    scratch.json("train --data plant.csv --history 3 --algo bc --steps 50 --no-evaluate --out run");
    let [ordered, mixed] =
        ["plant", "mixed"].map(|name| scratch.run(&format!("act run --data {name}.csv")).stdout);
    assert!(ordered.lines().count() == 151 && mixed.lines().all(|line| ordered.contains(line)));

    let rows = cells(&ordered);
    let question = |row: &Vec<&str>| format!("{{\"obs\": [{}, {}]}}\n", row[2], row[3]);
    let answers = scratch.feed("act run", &rows[51..54].iter().map(question).collect::<String>()).lines();
    assert_eq!((number(&answers[2]["action"][0]) * 1e3).round() / 1e3, rows[53][7].parse::<f64>().unwrap());
}

#[test]
fn codes_and_fixed_amounts_come_back_as_they_were_logged() {
    let scratch = Scratch::new();
    for (low, high, expected) in [
        ("007", "012", json!(["007", "012"])),
        ("9.99", "14.5", json!([9.99, 14.5])),
        ("10", "30", json!([10, 30])),
    ] {
        let row = |at: usize| format!("{},{},1\n", at % 2, [low, high][at % 2]);
        scratch.write("log.csv", "x,action,reward\n".to_owned() + &(0..40).map(row).collect::<String>());
        scratch.json("train --data log.csv --rows independent --algo bc --steps 300 --no-evaluate --out run --overwrite");
        let answers = scratch.feed("act run", "{\"obs\": [0]}\n{\"obs\": [1]}").lines();
        assert_eq!(json!([answers[0]["action"], answers[1]["action"]]), expected);
    }
}

#[test]
fn steps_that_training_saw_are_not_judged_on_when_exported_differently() {
    let scratch = Scratch::new();
    let process = |seed| only(&plant(60, seed), &["pressure", "conc", "feed_sp", "steam_sp", "yield"]);
    let whole = process(1);
    scratch.write("old.csv", &whole);
    scratch.write(
        "later.csv",
        whole
            .lines()
            .enumerate()
            .filter(|(at, _)| !(1..8).contains(at))
            .map(|(_, line)| format!("{line}\n"))
            .collect::<String>(),
    );
    scratch.write("new.csv", process(2));
    scratch.json("train --data old.csv --rows process --algo bc --steps 50 --no-evaluate --out run");
    for (data, is_seen) in [("later.csv", true), ("old.csv --reward yield-conc", true), ("new.csv", false)] {
        let found = scratch.json(&format!("evaluate run --data {data}"));
        assert_eq!(
            found["reasons"][0].as_str().unwrap().contains("that the policy was trained on"),
            is_seen,
            "{found}"
        );
        assert!(!is_seen || found["verdict"] == "cannot_tell");
    }
}

#[test]
fn stated_spellings_labels_and_ignored_columns_carry_over_to_later_tables() {
    let scratch = Scratch::new();
    let row = |at: usize| {
        format!(
            "\"{},{}\",{},{},1,1\n",
            1 + at % 9,
            100 + at,
            ["basic", "5%", "15%"][at % 3],
            ["a", "b", "c"][at % 3]
        )
    };
    scratch.write(
        "log.csv",
        "x,tier,action,reward,probability\n".to_owned() + &(0..60).map(row).collect::<String>(),
    );
    scratch.json("train --data log.csv --decimal comma --ignore probability --rows independent --algo bc --steps 300 --no-evaluate --out run");
    let ran = scratch.run("evaluate run --data log.csv --json");
    assert!(ran.json()["episodes"] == 0 && !ran.stderr.contains("--propensity"));
    scratch.write("new.csv", "x,tier\n\"2,125\",15%\n\"3,125\",5%\n");
    assert_eq!(
        scratch.run("act run --data new.csv").stdout,
        "x,tier,recommended_action,note\n\"2,125\",15%,c,\n\"3,125\",5%,b,\n"
    );
}

#[test]
fn a_code_for_a_missing_reading_does_not_widen_the_familiar_range() {
    let scratch = Scratch::new();
    let row = |at: i32| format!("{},{},1\n", if at % 60 == 7 { -9999 } else { 430 + at % 20 }, at % 3);
    scratch.write("log.csv", "temp,action,reward\n".to_owned() + &(0..400).map(row).collect::<String>());
    scratch.json("train --data log.csv --rows independent --algo bc --steps 10 --out run");
    assert_holds(&scratch.feed("act run", r#"{"obs": {"Temp": 45}}"#).stderr, &["outside the 430 to 449"]);
}

#[test]
fn every_row_comes_back_as_it_was_with_amounts_as_precise_as_the_logs() {
    let scratch = Scratch::new();
    let log = generated("x,dose,reward", 300, 1, |_, random| {
        let x = random.uniform(0.0, 10.0);
        format!("{x:.3},{:.1},1", x + random.normal())
    });
    scratch.write("log.csv", log);
    scratch.json("train --data log.csv --rows independent --algo bc --steps 200 --no-evaluate --out run");
    let new = "name,zip,when,x\nAda,00123,2024-03-01 10:00+01:00,1.50\nTotal,04109,2024-03-01 11:00 CET,7\n";
    scratch.write("new.csv", new);
    let advice = scratch.run("act run --data new.csv").stdout;
    assert_eq!(only(&advice, &["name", "zip", "when", "x"]), new);
    let is_rounded =
        |row: &Vec<&str>| row[4].parse::<f64>().is_ok_and(|dose| (dose * 10.0).round() / 10.0 == dose);
    assert!(cells(&advice)[1..].iter().all(is_rounded), "{advice}");
}

#[test]
fn a_blank_is_answered_by_what_was_learned_about_blanks() {
    let scratch = Scratch::new();
    let log = generated("x,action,reward", 400, 1, |at, random| match at % 4 {
        0 => ",welcome,1".into(),
        _ => format!("{},none,1", random.below(9)),
    });
    scratch.write("log.csv", log);
    scratch.json("train --data log.csv --rows independent --algo bc --steps 300 --no-evaluate --out run");
    scratch.write("new.csv", "name,x\nAda,\nBo,4\n");
    let advice = scratch.run("act run --data new.csv").stdout;
    assert_eq!(advice, "name,x,recommended_action,note\nAda,,welcome,\nBo,4,none,\n");
    assert_eq!(scratch.feed("act run", r#"{"obs": {"x": null}}"#).json()["action"], "welcome");
}

#[test]
fn a_missing_or_misspelt_permission_never_means_allowed() {
    let scratch = Scratch::new();
    scratch.write("log.csv", offers(200, 1));
    scratch.json("train --data log.csv --algo bc --steps 10 --no-evaluate --out run");
    for flag in ["", r#", "alowed_voucher": 0"#] {
        let ran = scratch.feed("act run", &format!(r#"{{"obs": {{"segment": "Gold", "spend": 5{flag}}}}}"#));
        assert_eq!(ran.status, Some(2));
        assert_holds(ran.lines()[0]["error"].as_str().unwrap(), &["allowed_voucher"]);
    }
    scratch.write("new.csv", "segment,spend,alowed_voucher\nGold,5,no\n");
    scratch.run("act run --data new.csv").refused(&["no column \"allowed_voucher\""]);
}
