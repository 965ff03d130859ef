//! Policies under a budget, against the spends and gains that the tables were made with.

use offbeat_policy::random::Random;
use offbeat_policy::stats::{mean, normal_quantile};
use offbeat_tests::tables::{cells, generated};
use serde_json::Value;

use crate::campaigns::{Customer, INPUTS, POSITIVE_PART, assert_covered, campaign, holds};
use crate::harness::{Scratch, assert_holds, number, with};
use crate::plants;

const OFFERS: [&str; 2] = ["none", "mail"];

#[track_caller]
fn train(scratch: &Scratch, flags: &str) -> Value {
    scratch.json(&format!("train --data log.csv --rows independent --out run --overwrite {flags}"))["evaluation"].clone()
}

/// The mean of a `figure` over new customers, each with whether the policy mails it.
fn on_new_rows<const FIGURES: usize>(
    scratch: &Scratch,
    figures: impl Fn(&Customer, f64) -> [f64; FIGURES],
) -> [f64; FIGURES] {
    let random = &mut Random::new(1, "new");
    let all: Vec<_> = (0..20_000).map(|_| Customer::draw(random)).collect();
    scratch.write("new.csv", generated(INPUTS, all.len(), 1, |row, _| all[row].cells()));
    let advice = scratch.run("act run --data new.csv").stdout;
    let rows: Vec<_> = all
        .iter()
        .zip(&cells(&advice)[1..])
        .map(|(own, row)| figures(own, f64::from(row[3] == "mail")))
        .collect();
    std::array::from_fn(|at| mean(&rows.iter().map(|row| row[at]).collect::<Vec<_>>()))
}

/// What mails to the best `share` of the customers add.
fn best_gain(share: f64) -> f64 {
    if share <= 0.0 { 0.0 } else { POSITIVE_PART * (-0.5 * normal_quantile(share).powi(2)).exp() }
}

#[test]
fn a_budget_holds_on_new_rows_and_so_do_its_intervals() {
    assert_covered(40, |seed| {
        let scratch = with(campaign(&OFFERS, 2000, seed));
        let found = train(&scratch, "--budget (offer=='mail')<=0.2 --algo linear --threads 1");
        let [spend, gain] = on_new_rows(&scratch, |own, mails| [mails, (mails - 0.5) * own.x]);
        assert!(
            found["verdict"] == "better"
                && (spend - 0.2).abs() < 0.035
                && gain > 0.95 * best_gain(spend) - 0.01,
            "{spend} {gain}: {found}"
        );
        let (budget, point) = (&found["budget"][0], &found["budget_curve"][5]);
        [
            holds(&found["gain"], gain),
            holds(&budget["policy"], spend),
            holds(&budget["behaviour"], 0.5),
            holds(&point["gain"], best_gain(number(&point["spend"]))),
        ]
    });
}

#[test]
fn each_learner_keeps_to_a_budget_and_one_that_is_wide_changes_nothing() {
    let scratch = with(campaign(&OFFERS, 6000, 1));
    for (flags, share) in
        [("--algo auto", 0.2), ("--algo boost", 0.2), ("--algo tree", 0.15), ("--algo constant", 0.0)]
    {
        train(&scratch, &format!("--budget (offer=='mail')<=0.2 {flags}"));
        let [spend] = on_new_rows(&scratch, |_, mails| [mails]);
        assert!(spend < 0.22 && spend >= share - 0.07, "{flags}: {spend}");
    }
    train(&scratch, "--budget (offer=='mail')<=0.9");
    assert!((on_new_rows(&scratch, |_, mails| [mails])[0] - 0.5).abs() < 0.04);
    assert_holds(&scratch.text("run/report.html"), &["Gain against spend", "offer: mail"]);
    train(&scratch, "--budget (offer=='mail')>=0.8");
    assert!((on_new_rows(&scratch, |_, mails| [mails])[0] - 0.8).abs() < 0.02);
}

#[test]
fn a_cost_that_is_known_only_afterwards_is_estimated() {
    let price = |own: &Customer| if own.group == "north" { 4.0 } else { 1.0 };
    assert_covered(20, |seed| {
        let scratch = with(generated(&format!("{INPUTS},offer,postage,profit"), 3000, seed, |_, random| {
            let (customer, mails) = (Customer::draw(random), random.below(2));
            let postage = mails as f64 * price(&customer) * random.uniform(0.5, 1.5);
            format!(
                "{},{},{postage:.3},{:.3}",
                customer.cells(),
                OFFERS[mails],
                customer.profit(OFFERS[mails], random)
            )
        }));
        let found = train(&scratch, "--budget postage<=0.3 --algo linear --threads 1");
        let [spend, dear, cheap] = on_new_rows(&scratch, |own, mails| {
            [mails * price(own), mails * f64::from(price(own) > 1.0), mails * f64::from(price(own) == 1.0)]
        });
        assert!((spend - 0.3).abs() < 0.06 && cheap > 10.0 * dear, "{spend} {dear} {cheap}");
        [holds(&found["budget"][0]["policy"], spend)]
    });
}

#[test]
fn a_policy_over_its_budget_is_not_better() {
    let scratch = with(campaign(&OFFERS, 2000, 1));
    let found = scratch.json("evaluate --data log.csv --rows independent --rule if(x1>0,'mail','none') --budget (offer=='mail')<=0.2");
    assert!(
        found["verdict"] == "worse"
            && number(&found["gain"]["low"]) > 0.0
            && holds(&found["budget"][0]["policy"], 0.5),
        "{found}"
    );
    for (flags, parts) in [
        ("--budget offer", ["data.budget", "cost <= 2"]),
        ("--budget x1<=x2", ["data.budget", "number on its right"]),
        ("--budget (offer=='mail')<=0.2 --algo iql", ["data.budget", "boost"]),
    ] {
        scratch.run(&format!("train --data log.csv --rows independent {flags}")).refused(&parts);
    }
}

#[test]
fn advice_has_the_expected_reward_of_each_choice() {
    let scratch = with(campaign(&OFFERS, 6000, 1));
    scratch.write("new.csv", format!("{INPUTS}\n1,0,west\n-1,1,north\n"));
    for flags in ["", "--budget (offer=='mail')<=0.1"] {
        train(&scratch, flags);
        let advice = scratch.run("act run --data new.csv --expected").stdout;
        let rows = cells(&advice);
        assert_eq!(rows[0][4..6], ["expected_mail", "expected_none"]);
        let found = rows[1..].iter().flat_map(|row| &row[4..6]).map(|cell| cell.parse::<f64>().unwrap());
        assert!(
            found.zip([6.0, 5.0, 6.0, 7.0]).all(|(found, truth)| (found - truth).abs() < 0.15),
            "{advice}"
        );
    }
}

#[test]
fn a_controller_keeps_to_a_budget() {
    let scratch = with(plants::wide(&plants::table(10_000, 1.0)));
    let found =
        plants::train(&scratch, "--algo linear --lag lab=1h --budget flow<=10.8")["evaluation"].clone();
    let spend = number(&found["budget"][0]["policy"]["value"]);
    assert!(
        found["verdict"] == "better"
            && (10.4..10.85).contains(&spend)
            && holds(&found["gain_per_step"], spend - 10.0),
        "{found}"
    );
}
