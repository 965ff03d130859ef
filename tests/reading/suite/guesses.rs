//! What is guessed from the names of a table's columns, and from the order of its rows.

use offbeat_reading_tests::summary::{clean, names, refused, says};
use offbeat_reading_tests::tables::{day, generated};

/// An input, a choice of 0 or 1, and an amount, under any names.
fn named(header: &str) -> String {
    generated(header, 200, 1, |_, random| {
        format!("{:.2},{},{:.2}", random.normal(), random.below(2), random.normal())
    })
}

#[test]
fn the_usual_names_of_trials_are_known_and_a_loose_match_is_no_action() {
    for action in ["treat", "arm", "Variant", "treatment_group"] {
        says(
            &clean(named(&format!("x,{action},outcome")), &[]),
            &[&format!("--action {action} --reward outcome")],
        );
    }
    for loose in ["arm_length", "treatment_cost", "order_id", "previous_offer", "price_sensitivity"] {
        refused(named(&format!("x,{loose},reward")), &[], &["Give --action"]);
    }
    let table = generated("x,item_id,propensity_score,click", 900, 1, |_, random| {
        format!("{:.2},{},0.025,{}", random.normal(), random.below(40), random.below(2))
    });
    let log = clean(table, &["data.action=['item_id']"]);
    assert!(log.has_probabilities && log.action_kind == "discrete" && names(&log) == ["x"]);
}

#[test]
fn a_cost_is_made_small_and_is_no_reward_until_the_user_says_which_way() {
    let table = "x,action,cost,fee\n1,a,2,1\n2,b,5,1\n";
    refused(table, &["data.reward=cost"], &["`--cost cost`", "`--reward +cost`"]);
    let returns = |setting: &str| clean(table, &[setting, "data.rows=independent"]).returns;
    assert_eq!(returns("data.cost=cost"), [-2.0, -5.0]);
    assert_eq!(returns("data.cost='cost + fee'"), [-3.0, -6.0]);
    assert_eq!(returns("data.reward='+cost'"), [2.0, 5.0]);
}

#[test]
fn people_listed_in_some_order_are_single_decisions_without_a_trend() {
    let table = generated("beds,age,treatment,outcome", 1000, 1, |at, random| {
        let (beds, treated) = (100 + at / 50 * 37 % 400, usize::from(at % 50 < 25));
        format!("{beds},{},{treated},{:.2}", 20 + at % 50, at as f64 / 200.0 + random.normal())
    });
    let log = clean(table, &[]);
    assert!(log.episodes == 1000 && !log.warnings.concat().contains("over the log"), "{:?}", log.warnings);
}

#[test]
fn a_label_that_starts_like_a_month_is_no_date_and_a_large_number_is_no_constant() {
    let table = generated("unit,meter,action,reward", 300, 1, |at, random| {
        format!(
            "Generator {},{},{},{:.2}",
            1001 + at % 3,
            100_000_000 + at % 2,
            random.below(2),
            random.normal()
        )
    });
    let log = clean(table, &["data.rows=independent"]);
    assert_eq!(names(&log), ["unit=Generator 1001", "unit=Generator 1002", "unit=Generator 1003", "meter"]);
    assert_eq!([log.obs[3].min, log.obs[3].max], [Some(1e8), Some(1e8 + 1.0)]);
}

#[test]
fn a_time_that_cannot_be_read_stops_the_run() {
    let table =
        generated("timestamp,x,action,reward", 60, 1, |at, _| format!("{} at shift {at},1,a,1", day(at)));
    refused(table, &[], &["row 2, column \"timestamp\"", "cannot be read as a time"]);
}

#[test]
fn a_formula_can_test_labels_and_look_back() {
    let table = "run,offer,sales,lab,x\n1,Coupon,10,4,1\n1,none,20,,2\n1,coupon,40,6,3\n";
    for (formula, expected) in [
        ("sales - 2 * (offer == 'coupon')", 66.0),
        ("if(offer != 'none' and not sales > 10, 1, 100)", 201.0),
        ("sales > 30 or offer == 'none'", 2.0),
        ("sales - prev(sales)", 30.0),
        ("last(lab)", 14.0),
    ] {
        let log =
            clean(table, &[&format!("data.reward=\"{formula}\""), "data.obs=['x']", "data.action=['offer']"]);
        assert_eq!(log.returns, [expected], "{formula}");
    }
    refused(table, &["data.reward=\"offer == 'copuon'\""], &["data.reward", "copuon"]);
}
