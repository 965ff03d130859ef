//! Columns that explain the logged decisions, and columns that only follow them.

use offbeat_policy::random::Random;
use offbeat_reading_tests::summary::{clean, names, refused, says};
use offbeat_tests::tables::{cells, confounded, day, generated, only};
use serde_json::{Value, json};

use crate::harness::{Scratch, assert_holds, number};

const OUT: &str = "--out run --overwrite";

/// The policy must give fewer vouchers than the log did, and its interval must hold what that truly earns.
#[track_caller]
fn assert_sees_through(scratch: &Scratch, data: &str, flags: &str) {
    let found = scratch.json(&format!("train --data {data} {flags} {OUT}"))["evaluation"].clone();
    let advice = scratch.run(&format!("act run --data {data}")).stdout;
    let rows = cells(&advice);
    let share = |name: &str| {
        let column = rows[0].iter().position(|own| *own == name).unwrap();
        rows.iter().filter(|row| row[column] == "voucher").count() as f64 / (rows.len() - 1) as f64
    };
    let truth = 2.0 * (share("offer") - share("recommended_offer"));
    assert!(truth > 0.5 * share("offer"), "{truth}");
    let [low, high] = ["low", "high"].map(|end| number(&found["gain"][end]));
    assert!((low..high).contains(&truth), "{truth}: {found}");
}

#[track_caller]
fn assert_adjusts_for(name: &str, flags: &str, cause: impl Fn(&mut Random) -> (String, bool)) {
    let scratch = Scratch::new();
    scratch.write("log.csv", confounded(name, 4000, cause));
    assert_sees_through(&scratch, "log.csv", flags);
}

#[test]
fn an_amount_with_its_currency_is_an_input() {
    assert_adjusts_for("last_spend", "", |random| {
        let spend = random.uniform(0.0, 400.0);
        (format!("{spend:.2} CHF"), spend > 200.0)
    });
}

#[test]
fn a_code_for_a_missing_reading_does_not_hide_the_other_readings() {
    assert_adjusts_for("last_spend", "", |random| {
        let spend = random.uniform(0.0, 400.0);
        (if random.below(20) == 0 { "999999".into() } else { format!("{spend:.2}") }, spend > 200.0)
    });
}

#[test]
fn an_id_that_recurs_is_a_category() {
    assert_adjusts_for("tier_id", "", |random| {
        let tier = random.below(8);
        (tier.to_string(), tier % 2 == 0)
    });
}

#[test]
fn hundreds_of_ids_are_a_few_features() {
    let cause = |random: &mut Random| {
        let store = random.below(200);
        (format!("S{store}"), store.is_multiple_of(2))
    };
    assert_adjusts_for("store", "", cause);
    let many = confounded("store_id", 30_000, |random| {
        let store = random.below(3000);
        (store.to_string(), store.is_multiple_of(2))
    });
    let log = clean(many, &[]);
    assert!(
        log.obs_dim == 2 && log.obs.len() < 6 && names(&log)[1].starts_with("store_id"),
        "{:?}",
        names(&log)
    );
}

#[test]
fn a_date_gives_the_season() {
    assert_adjusts_for("date", "", |random| {
        let number = random.below(336);
        (day(number), (112..224).contains(&number))
    });
}

#[test]
fn a_date_gives_the_weekday_and_the_hour() {
    let weekday = |random: &mut Random| {
        let number = random.below(28);
        (day(number), number % 7 >= 5)
    };
    assert!(names(&clean(confounded("date", 2000, weekday), &[])).contains(&"weekday(date)=Sat"));
    let hour = |random: &mut Random| {
        let hour = random.below(24);
        (format!("{} {hour:02}:30", day(random.below(20))), hour >= 17)
    };
    assert!(names(&clean(confounded("time", 2000, hour), &[])).contains(&"hour(time)=17"));
}

#[test]
fn a_campaign_in_good_weeks_is_not_credited_with_them() {
    let (scratch, cause) = (Scratch::new(), |random: &mut Random| {
        let number = random.below(112);
        (day(number), number >= 56)
    });
    scratch.write("log.csv", confounded("date", 4000, cause));
    // Of late, four in five got a voucher.
    let gain = judged(&scratch, "")["gain"].clone();
    assert!((number(&gain["low"])..number(&gain["high"])).contains(&1.6), "{gain}");
}

#[test]
fn a_blank_is_a_fact_of_its_own() {
    assert_adjusts_for("tenure", "", |random| match random.below(2) {
        0 => (String::new(), true),
        _ => (random.below(100).to_string(), false),
    });
}

#[test]
fn a_partitions_folder_is_a_column() {
    let table = confounded("region", 4000, |random| {
        let is_north = random.below(2) == 0;
        (if is_north { "far north" } else { "south" }.into(), is_north)
    });
    let scratch = Scratch::new();
    for (region, folder) in [("far north", "far%20north"), ("south", "south")] {
        let own: Vec<_> =
            table.lines().filter(|line| line.contains(region) || line.contains("region")).collect();
        scratch.write(
            &format!("log/region={folder}/part-0.csv"),
            only(&own.join("\n"), &["age", "offer", "profit"]),
        );
    }
    assert_eq!(
        scratch.json("inspect log")["labels"]["categories"][0]["labels"],
        json!(["far north", "south"])
    );
    assert_sees_through(&scratch, "log", "");
}

#[test]
fn a_known_cause_that_is_no_stated_input_is_adjusted_for() {
    assert_adjusts_for("segment", "--obs age", |random| {
        let is_gold = random.below(2) == 0;
        (if is_gold { "gold" } else { "basic" }.into(), is_gold)
    });
}

#[test]
fn a_cause_that_cannot_be_read_stops_the_run_and_harmless_text_does_not() {
    let remark = |matters: bool| {
        confounded("remark", 2000, move |random| {
            let spent = random.uniform(0.0, 400.0);
            (
                format!("spent {spent:.2} or so last year"),
                if matters { spent > 200.0 } else { random.below(2) == 0 },
            )
        })
    };
    refused(remark(true), &[], &["column \"remark\"", "predicts both the action and the reward"]);
    says(&clean(remark(false), &[]), &["predicts nothing: \"remark\""]);
}

/// The offer does nothing. It adds to `items`, which goes with the profit too.
fn with_a_result(has_probabilities: bool) -> String {
    let table = generated("age,items,offer,propensity,profit", 4000, 1, |_, random| {
        let (offer, mood) = (random.below(2), random.normal());
        let (items, profit) = (3.0 + 1.5 * offer as f64 + mood, 10.0 + 2.0 * mood + 2.0 * random.normal());
        format!("{},{items:.1},{},0.5,{profit:.2}", 18 + random.below(60), ["nothing", "voucher"][offer])
    });
    if has_probabilities { table } else { only(&table, &["age", "items", "offer", "profit"]) }
}

fn judged(scratch: &Scratch, flags: &str) -> Value {
    scratch.json(&format!("train --data log.csv {flags} {OUT}"))["evaluation"].clone()
}

#[test]
fn a_gain_that_rests_on_a_guessed_input_waits_for_the_user() {
    let scratch = Scratch::new();
    scratch.write("log.csv", with_a_result(false));
    let found = judged(&scratch, "");
    let question = &found["questions"][0];
    assert!(found["verdict"] == "cannot_tell" && question["columns"] == json!(["items"]), "{found}");
    assert!(
        number(&question["if_before"]["gain"]["low"]) > 0.0
            && number(&question["if_after"]["gain"]["low"]) < 0.0
    );
    assert_holds(&scratch.text("run/report.html"), &["known before each decision?", "--obs age,items"]);
    assert_eq!(judged(&scratch, "--obs age,items")["verdict"], "better");
    assert_eq!(judged(&scratch, "--obs age")["verdict"], "no_clear_difference");
}

#[test]
fn logged_probabilities_settle_that_without_asking() {
    let log = clean(with_a_result(true), &[]);
    assert_eq!(names(&log), ["age"]);
    says(&log, &["after the decision: \"items\""]);
}

#[test]
fn whole_numbers_that_are_only_names_are_a_category() {
    assert_adjusts_for("mailing", "--rows independent --obs age,mailing", |random| {
        let mailing = random.below(90);
        (mailing.to_string(), mailing * 7 % 11 < 5)
    });
}

#[test]
fn a_name_does_not_hide_a_confounder() {
    let flag = |random: &mut Random| {
        let is_good = random.below(2) == 1;
        (u8::from(is_good).to_string(), is_good)
    };
    for (name, role) in [("timeout", "--truncated timeout"), ("session", "--episode session")] {
        let table = confounded(name, 2000, flag);
        refused(&table, &[], &["--rows independent", role]);
        assert!(names(&clean(&table, &["data.rows=independent"])).contains(&name));
    }
    let measured = confounded("index", 2000, |random| {
        let index = random.below(100);
        (index.to_string(), index > 50)
    });
    assert!(names(&clean(measured, &[])).contains(&"index"));
    says(
        &clean(confounded("rank", 2000, flag), &["data.obs=['age']"]),
        &["the reward: \"rank\". Since --obs"],
    );
}

#[test]
fn a_confounder_that_is_named_like_a_result_is_asked_about() {
    for name in ["annual_revenue", "next_flight"] {
        let scratch = Scratch::new();
        let cause = |random: &mut Random| {
            let is_good = random.below(2) == 1;
            (format!("{:.1}", 100.0 * f64::from(is_good) + 10.0 * random.normal()), is_good)
        };
        scratch.write("log.csv", confounded(name, 4000, cause));
        let found = scratch.json(&format!("train --data log.csv {OUT}"))["evaluation"].clone();
        assert!(found["verdict"] == "cannot_tell" && found["questions"][0]["columns"][0] == name, "{found}");
    }
}

#[test]
fn a_word_anywhere_in_free_text_can_stop_the_run() {
    let table = confounded("email", 2000, |random| {
        let domain = random.below(2);
        (format!("u{}@{}.com", random.below(1 << 30), ["home", "work"][domain]), domain == 1)
    });
    refused(table, &[], &["column \"email\"", "predicts both"]);
}

#[test]
fn a_second_date_counts_by_its_parts_and_by_the_time_until_it() {
    let weekly = confounded("date,signup", 3000, |random| {
        let signup = random.below(28);
        (format!("{},{}", day(random.below(28)), day(signup)), signup % 7 < 2)
    });
    assert!(names(&clean(weekly, &[])).contains(&"weekday(signup)=Mon"));
    let lead = confounded("date,arrival", 3000, |random| {
        let (booked, lead) = (random.below(280), random.below(20));
        (format!("{},{}", day(booked), day(booked + lead)), lead < 8)
    });
    refused(lead, &[], &["column \"arrival\"", "the time from \"date\"", "--ignore arrival"]);
}

#[test]
fn two_exports_under_one_header_are_told_apart_by_their_order() {
    let row = std::cell::Cell::new(0);
    assert_adjusts_for("id", "", |_| {
        row.set(row.get() + 1);
        (row.get().to_string(), row.get() > 2000)
    });
}

#[test]
fn a_time_zone_is_adjusted_for() {
    assert_adjusts_for("time", "", |random| {
        let (site, hour) = (random.below(2), random.below(24));
        (format!("{} {hour:02}:30{}", day(random.below(28)), ["+01:00", "-05:00"][site]), site == 1)
    });
}

#[test]
fn an_id_that_says_no_more_than_its_owners_inputs_is_left_out() {
    let table = generated("customer,age,offer,profit", 4000, 1, |_, random| {
        let (customer, offer) = (random.below(1500), random.below(2));
        let age = 18 + customer % 60;
        let profit = 0.1 * age as f64 + f64::from(offer == 1 && age > 50) + 0.5 * random.normal();
        format!("C{customer},{age},{offer},{profit:.2}")
    });
    assert_eq!(names(&clean(table, &[])), ["age"]);
}
