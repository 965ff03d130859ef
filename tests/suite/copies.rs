//! Each logged decision counts once, and none that a policy learned from judges it.

use offbeat_tests::tables::{cells, day, generated};

use crate::harness::{Scratch, number};

/// Most customers buy nothing, so many rows are equal by chance.
fn campaign(rows: usize, seed: u64) -> String {
    generated("date,age,offer,profit", rows, seed, |_, random| {
        let profit = if random.below(3) == 0 { random.uniform(5.0, 50.0) } else { 0.0 };
        format!(
            "{},{},{},{profit:.2}",
            day(random.below(60)),
            20 + random.below(40),
            ["none", "gift"][random.below(2)]
        )
    })
}

fn trained_on(table: &str) -> Scratch {
    let scratch = Scratch::new();
    scratch.write("old.csv", table);
    scratch.json("train --data old.csv --rows independent --algo bc --steps 100 --no-evaluate --out run");
    scratch
}

#[test]
fn a_table_that_is_given_twice_is_judged_once() {
    let scratch = trained_on(&campaign(300, 1).replace("2024", "2023"));
    let table = campaign(900, 2);
    scratch.write("a.csv", &table);
    scratch.write("b.csv", &table);
    scratch.write("both.csv", table.clone() + table.split_once('\n').unwrap().1);
    let once = scratch.json("evaluate run --data a.csv");
    for data in ["a.csv b.csv", "both.csv"] {
        let twice = scratch.json(&format!("evaluate run --data {data}"));
        assert!(twice["episodes"] == 900 && twice["behaviour"] == once["behaviour"], "{twice}");
    }
}

#[test]
fn rows_that_training_saw_are_all_left_out_whatever_they_earned() {
    let (old, new) = (campaign(900, 1), campaign(450, 2));
    let scratch = trained_on(&old);
    let shared: Vec<_> = old.lines().skip(451).collect();
    scratch.write("later.csv", format!("{new}{}\n", shared.join("\n")));
    let found = scratch.json("evaluate run --data later.csv");
    let earned = cells(&new)[1..].iter().map(|row| row[3].parse::<f64>().unwrap()).sum::<f64>() / 450.0;
    assert!((449.0..=450.0).contains(&number(&found["episodes"])), "{found}");
    assert!((number(&found["behaviour"]["value"]) / earned - 1.0).abs() < 0.003, "{earned}: {found}");
}
