//! Tables of a continuing process: held set-points, laboratory values, limits, and the search for a controller.

use offbeat_policy::random::Random;
use offbeat_tests::tables::cells;
use serde_json::{Value, json};

use crate::harness::{Scratch, assert_holds, number, with};

/// A row each ten minutes. The flow follows its set-point, which is 10 ± 1 and held for one to three hours. The pressure
/// is half the flow plus a drifting load. The profit is `effect` times the flow, and the laboratory reports it every two
/// hours, an hour late.
pub fn table(rows: usize, effect: f64) -> Vec<(String, [Option<f64>; 5])> {
    let random = &mut Random::new(1, "plant");
    let (mut flow, mut load, mut set_point, mut due, mut sample) = (10.0, 0.0, 10.0, 0, 0.0);
    let row = |row: usize| {
        if row == due {
            (set_point, due) = ((100.0 + 10.0 * random.normal()).round() / 10.0, row + 6 + random.below(13));
        }
        let pressure = 0.5 * flow + load + 0.02 * random.normal();
        let cells =
            [Some(flow), Some(load), Some(pressure), Some(set_point), (row % 12 == 6).then_some(sample)];
        sample =
            if row.is_multiple_of(12) { effect * flow + 3.0 * load + 0.2 * random.normal() } else { sample };
        (flow, load) = (flow + 0.7 * (set_point - flow), 0.99 * load + 0.03 * random.normal());
        (format!("{} {:02}:{}0", offbeat_tests::tables::day(row / 144), row / 6 % 24, row % 6), cells)
    };
    (0..rows).map(row).enumerate().filter(|(at, _)| at % 2500 < 2440).map(|(_, row)| row).collect()
}

const NAMES: [&str; 5] = ["flow", "load", "pressure", "flow_sp", "lab"];

pub fn wide(rows: &[(String, [Option<f64>; 5])]) -> String {
    let line = |(time, cells): &(String, [Option<f64>; 5])| {
        format!(
            "{time},{}\n",
            cells.map(|cell| cell.map_or(String::new(), |own| format!("{own:.3}"))).join(",")
        )
    };
    format!("time,{}\n{}", NAMES.join(","), rows.iter().map(line).collect::<String>())
}

pub const ROLES: &str = "--data log.csv --action flow_sp --reward lab --rows process";

#[track_caller]
pub fn train(scratch: &Scratch, flags: &str) -> Value {
    scratch
        .json(&format!("train {ROLES} --steps 1000 --set evaluation.models=5 --out run --overwrite {flags}"))
}

fn act(scratch: &Scratch, flags: &str, lines: &[Value]) -> Vec<Value> {
    scratch
        .feed(&format!("act run {flags}"), &lines.iter().map(|line| format!("{line}\n")).collect::<String>())
        .lines()
}

fn set_points(answers: &[Value]) -> Vec<f64> {
    answers.iter().map(|answer| number(&answer["action"][0])).collect()
}

fn at(flow: f64, load: f64) -> Value {
    json!({"obs": {"flow": flow, "load": load, "pressure": 0.5 * flow + load, "lab": null}})
}

#[test]
fn a_controller_is_found_that_earns_more_within_the_limit() {
    let scratch = with(wide(&table(10_000, 1.0)));
    let run = train(&scratch, "--lag lab=1h --limit pressure<=6.3");
    let found = &run["evaluation"];
    assert!(
        run["algo"] == "linear" && found["verdict"] == "better" && found["process"]["hold"] == 7,
        "{run}"
    );
    // The policy holds the flow where its answer is the same, and the profit is 10 today.
    let settled = |load| (0..5).fold(10.0, |flow, _| set_points(&act(&scratch, "", &[at(flow, load)]))[0]);
    let [easy, usual, hard] = [-0.3, 0.0, 0.4].map(settled);
    assert!(usual > 11.3 && easy >= usual - 0.1 && 0.5 * hard + 0.4 < 6.3, "{easy} {usual} {hard}");
    let (gain, limit) = (&found["gain_per_step"], &found["limits"][0]);
    assert!(number(&gain["low"]) < usual - 10.0 && usual - 10.2 < number(&gain["high"]), "{usual}: {gain}");
    assert!(
        (number(&found["process"]["gain_per_hour"]["value"]) - 6.0 * number(&gain["value"])).abs() < 1e-9
    );
    assert!(
        limit["name"] == "pressure<=6.3"
            && number(&limit["policy"]["value"]) < number(&limit["behaviour"]["value"])
    );
    assert_holds(
        &scratch.text("run/report.html"),
        &["Back-test of the models", "pressure&lt;=6.3", "Gain per row"],
    );

    // A trial stays within a tenth of the range each way, and on the safe side of the limit.
    let (own, tried) = (
        set_points(&act(&scratch, "", &[at(11.0, 0.9)]))[0],
        act(&scratch, "--explore --seed 1", &vec![at(11.0, 0.9); 200]),
    );
    let (low, high) = offbeat_policy::stats::range(set_points(&tried));
    assert!(high <= own + 1e-4 && (0.4..0.8).contains(&(own - low)), "{own}: {low} to {high}");
    assert!((number(&tried[0]["action_prob"]) * (high - low) - 1.0).abs() < 0.05);

    // A log that has grown is judged on its new blocks alone.
    assert_eq!(scratch.json("evaluate run --data log.csv")["episodes"], 0);
    scratch.write("log.csv", wide(&table(20_000, 1.0)));
    let later = scratch.json("evaluate run --data log.csv");
    // It breaks the limit about as seldom as the log does, which so few breaches cannot always show.
    assert!(
        number(&later["gain"]["low"]) > 0.0
            && later["verdict"] != "worse"
            && number(&later["limits"][0]["policy"]["value"]) < 0.01,
        "{later}"
    );
    assert!((number(&later["episodes"]) / number(&found["episodes"]) - 1.0).abs() < 0.15, "{later}");
}

#[test]
fn a_policy_that_breaks_a_limit_is_not_better_whatever_it_earns() {
    let scratch = with(wide(&table(10_000, 1.0)));
    assert_eq!(train(&scratch, "--algo linear")["evaluation"]["verdict"], "better");
    scratch.write("log.csv", wide(&table(20_000, 1.0)));
    let found = scratch.json("evaluate run --data log.csv --limit pressure<=5.7");
    // The pressure has the mean 5 and a spread of 0.51, and the policy raises it by about 1.
    let [logged, own] = ["behaviour", "policy"].map(|key| number(&found["limits"][0][key]["value"]));
    assert!(found["verdict"] == "worse" && number(&found["gain"]["low"]) > 0.0, "{found}");
    assert!((0.06..0.11).contains(&logged) && own > 0.6, "{logged} {own}");
}

#[test]
fn a_set_point_without_an_effect_is_not_called_better() {
    let found = train(&with(wide(&table(10_000, 0.0))), "--algo linear --lag lab=1h")["evaluation"].clone();
    assert!(
        found["verdict"] == "no_clear_difference" && number(&found["gain_per_step"]["value"]).abs() < 0.3,
        "{found}"
    );
}

#[test]
fn the_export_is_read_alike_wide_by_tag_and_stored_on_change() {
    let rows = table(10_000, 1.0);
    let mut on_change = rows.clone();
    for at in (1..rows.len()).filter(|at| rows[*at].1[3] == rows[at - 1].1[3]) {
        on_change[at].1[3] = None;
    }
    let readings = |(time, cells): &(String, [Option<f64>; 5])| {
        NAMES
            .iter()
            .zip(cells)
            .filter_map(|(name, cell)| Some(format!("{time},{name},{:.3}\n", (*cell)?)))
            .collect::<String>()
    };
    let by_tag = format!("time,tag,value\n{}", on_change.iter().map(readings).collect::<String>());
    for (text, flags) in [(wide(&rows), ""), (by_tag, ""), (wide(&on_change), "--interval 10min")] {
        let found = with(text).json(&format!("inspect {} {flags}", ROLES.trim_start_matches("--data")));
        // The laboratory's value is the flow plus three times the load, which both average as the other columns do.
        let mean = |name: &str| {
            number(&found["obs"].as_array().unwrap().iter().find(|own| own["name"] == name).unwrap()["mean"])
        };
        assert!(
            (number(&found["reward"]["mean"]) - mean("flow") - 3.0 * mean("load")).abs() < 0.05,
            "{found}"
        );
        assert!((1380.0..1480.0).contains(&number(&found["steps"])) && found["block"].is_u64(), "{found}");
        assert_holds(&found["warnings"].to_string(), &["--lag lab=1h", "one decision of 7 rows"]);
    }
}

#[test]
fn no_move_is_larger_than_stated() {
    let scratch = with(wide(&table(10_000, 1.0)));
    train(&scratch, "--algo linear --hold 1h --max-move flow_sp=0.3 --no-evaluate");
    let after = |previous: Value| json!({"obs": at(10.0, 0.0)["obs"], "previous": previous});
    let reset = json!({"obs": at(10.0, 0.0)["obs"], "reset": true});
    let lines = [after(json!([8])), at(10.0, 0.0), after(json!({"flow_sp": 9})), reset];
    let found = set_points(&act(&scratch, "", &lines));
    assert!(
        found.iter().zip([8.3, 8.6, 9.3]).all(|(found, most)| (found - most).abs() < 1e-9) && found[3] > 10.3,
        "{found:?}"
    );
    let tried = set_points(&act(&scratch, "--explore", &vec![after(json!(8)); 100]));
    assert!(tried.iter().all(|own| (7.7 - 1e-9..=8.3 + 1e-9).contains(own)), "{tried:?}");
    assert_holds(&act(&scratch, "", &[after(json!([1, 2]))])[0].to_string(), &["`previous`", "flow_sp"]);

    scratch.write("new.csv", wide(&table(300, 1.0)));
    let advice = scratch.run("act run --data new.csv").stdout;
    let moves: Vec<_> = cells(&advice)[1..]
        .windows(2)
        .map(|pair| pair[1][6].parse::<f64>().unwrap() - pair[0][4].parse::<f64>().unwrap())
        .collect();
    assert!(
        moves.iter().all(|own| own.abs() < 0.3 + 1e-9) && moves.iter().any(|own| *own > 0.29),
        "{moves:?}"
    );
}

#[test]
fn a_setting_that_does_not_suit_the_log_is_refused() {
    let scratch = with(wide(&table(3000, 1.0)));
    for (flags, parts) in [
        ("--lag lab", ["data.lag", "purity=4h"]),
        ("--lag labs=1h", ["data.lag", "\"labs\""]),
        ("--lag load=1h", ["data.lag", "reward or a limit"]),
        ("--lag lab=100d", ["data.lag", "0 readings"]),
        ("--hold 1min", ["data.hold", "10min"]),
        ("--hold 1d", ["data.hold", "usually change"]),
        ("--limit pressure", ["data.limit", "no limit"]),
        ("--max-move flow=1", ["data.max_move", "flow_sp"]),
        ("--max-move flow_sp=-1", ["data.max_move", "above 0"]),
    ] {
        scratch.run(&format!("train {ROLES} {flags}")).refused(&parts);
    }
    for flags in ["--hold 2", "--limit load<=1", "--max-move flow_sp=1"] {
        scratch.run(&format!("train --data log.csv --action flow_sp --reward pressure --ignore lab --rows independent {flags}")).refused(&["stands alone"]);
    }
}
