//! The warnings of the data check: each is given where it applies, and not where it does not.

use offbeat_data::Severity;
use offbeat_reading_tests::{assert_holds, config, lines, load};
use serde_json::{Value, json};

/// The warnings and errors for three episodes of four steps, whose fields `change` may overwrite.
fn warnings(settings: &[&str], change: impl Fn(usize) -> Value) -> String {
    let step = |step: usize| {
        let mut record = json!({"obs": [step], "new_obs": [step + 1], "actions": step % 2, "rewards": 1, "eps_id": step / 4, "truncateds": step % 4 == 3});
        record.as_object_mut().unwrap().extend(change(step).as_object().unwrap().clone());
        record
    };
    let dataset = load(&lines((0..12).map(step)), &config(settings)).unwrap();
    dataset
        .findings()
        .iter()
        .filter(|finding| finding.severity != Severity::Note)
        .map(|finding| format!("{}: {finding}\n", finding.severity.as_str()))
        .collect()
}

const LIMITS: [&str; 2] = ["data.action_low=0", "data.action_high=10"];

#[test]
fn probabilities_that_disagree_are_named() {
    let with = |wrong: f64| {
        warnings(
            &[],
            |step| json!({"action_prob": if step == 5 { wrong } else { 0.5 }, "action_logp": 0.5f64.ln()}),
        )
    };
    assert_eq!(with(0.5001), "");
    assert_holds(&with(0.9), &["warning: log.json, line 6", "`action_prob` and `action_logp` disagree"]);
}

#[test]
fn placeholder_and_partial_probabilities_are_named() {
    assert_holds(&warnings(&[], |_| json!({"action_prob": 1})), &["every action probability is 1"]);
    assert_holds(&warnings(&[], |_| json!({"action_logp": 0})), &["every action probability is 1"]);
    assert_holds(&warnings(&[], |_| json!({"action_prob": 0.1})), &["placeholder"]);
    assert_holds(&warnings(&[], |step| json!({"action_prob": 1 + step})), &["cannot exceed 1"]);
    assert_holds(
        &warnings(&[], |step| json!({"action_prob": (step != 2).then_some(0.5)})),
        &["line 3", "missing in 1 step"],
    );
    assert_holds(
        &warnings(&[], |step| json!({"action_prob": step})),
        &["error: log.json, line 1, field \"action_prob\""],
    );
}

#[test]
fn actions_that_look_normalised_are_named_unless_declared_either_way() {
    let small = |step: usize| json!({"actions": [step as f64 / 6.0 - 1.0]});
    for settings in [&[][..], &LIMITS] {
        assert_holds(&warnings(settings, small), &["look normalised", "--normalized-actions"]);
    }
    assert_eq!(warnings(&[LIMITS[0], LIMITS[1], "data.normalized_actions=true"], small), "");
    assert_eq!(warnings(&["data.normalized_actions=false"], small), "");
    assert_eq!(warnings(&["data.action_low=-1", "data.action_high=1"], small), "");
    assert_eq!(warnings(&[], |step| json!({"actions": [step as f64 / 2.0]})), "");
}

#[test]
fn unclipped_samples_look_normalised_too() {
    let samples = [-0.3, 0.5, 1.9, -0.8, 0.1, -1.4, 0.7, 0.2, -0.6, 1.2, 0.9, -0.1];
    for settings in [&[][..], &LIMITS, &["data.action_low=-200", "data.action_high=200"]] {
        assert_holds(&warnings(settings, |step| json!({"actions": [samples[step]]})), &["look normalised"]);
    }
}

#[test]
fn actions_just_outside_the_limits_are_clipped_and_far_ones_refused() {
    let with = |settings: &[&str], last: f64| {
        warnings(settings, |step| json!({"actions": [if step == 11 { last } else { step as f64 / 4.0 }]}))
    };
    assert_holds(&with(&LIMITS, 10.4), &["warning: log.json, line 12", "clipped"]);
    assert_holds(
        &with(&LIMITS, 14.0),
        &["error: log.json, line 12, field \"actions\"", "far outside the limits 0 to 10"],
    );
    let normalized = [LIMITS[0], LIMITS[1], "data.normalized_actions=true"];
    assert_eq!(with(&normalized, 4.0), "");
    assert_holds(&with(&normalized, 150.0), &["error: log.json, line 12", "leave out --normalized-actions"]);
    assert_holds(
        &warnings(&normalized, |step| json!({"actions": [step as f64 * 0.7]})),
        &["error", "leave out --normalized-actions"],
    );
}

#[test]
fn terminating_at_one_length_is_named_until_a_time_limit_is_set() {
    let flags = |step: usize| json!({"terminateds": step % 4 == 3, "truncateds": false});
    assert_holds(&warnings(&[], flags), &["same length", "--time-limit 4"]);
    assert_eq!(warnings(&["data.time_limit=4"], flags), "");
    assert_eq!(warnings(&[], |step| json!({"terminateds": true, "eps_id": step})), "");
}

#[test]
fn missing_rows_and_constant_actions_are_named() {
    assert_holds(
        &warnings(&[], |step| json!({"obs": [if step == 2 { 99 } else { step }]})),
        &["line 2, field \"new_obs\"", "missing or out of order"],
    );
    assert_holds(&warnings(&[], |_| json!({"actions": 3})), &["is always 3"]);
}

#[test]
fn copied_episodes_are_named() {
    assert_holds(
        &warnings(
            &[],
            |step| json!({"obs": [(step % 8) as f64 + 0.5], "new_obs": null, "rewards": 0.1 + (step % 8) as f64}),
        ),
        &["exact copies", "1 episode"],
    );
}

#[test]
fn rows_out_of_order_are_refused_and_gaps_are_named() {
    let with = |times: [usize; 4]| warnings(&[], |step| json!({"t": times[step % 4], "new_obs": null}));
    assert_eq!(with([0, 1, 2, 3]) + &with([0, 60, 120, 180]), "");
    assert_holds(&with([3, 2, 1, 0]), &["error: log.json, line 2, field \"t\"", "Sort"]);
    assert_holds(&with([0, 1, 3, 4]), &["warning: log.json, line 3, field \"t\"", "skips steps (3 rows"]);
}

#[test]
fn a_null_flag_or_time_is_a_bad_cell() {
    assert_holds(
        &warnings(&[], |step| json!({"terminateds": (step != 3).then_some(false)})),
        &["error: log.json, line 4, field \"terminateds\""],
    );
    assert_holds(&warnings(&[], |_| json!({"t": "noon"})), &["error: log.json, line 1, field \"t\""]);
}

#[test]
fn missing_end_flags_are_named_where_they_matter() {
    assert_eq!(warnings(&[], |_| json!({"truncateds": false})), "");
    assert_holds(
        &warnings(&[], |step| json!({"truncateds": false, "eps_id": step.min(2)})),
        &["none has an end flag"],
    );
    assert_holds(&warnings(&[], |_| json!({"truncateds": false, "eps_id": 1})), &["one episode"]);
}

#[test]
fn one_odd_cell_among_many_is_named() {
    let with = |field: &str, usual: fn(usize) -> Value, odd: Value| {
        let step = |step: usize| {
            let mut record = json!({"obs": [step], "actions": step % 3, "rewards": 0, "terminateds": true});
            record[field] = if step == 76 { odd.clone() } else { usual(step) };
            record
        };
        load(&lines((0..200).map(step)), &config(&[])).unwrap().summary().warnings.join("\n")
    };
    assert_holds(
        &with("actions", |step| json!(step % 3), json!(0.5)),
        &["line 77, field \"actions\"", "read as continuous"],
    );
    assert_holds(
        &with("obs", |step| json!([9.0 + step as f64 / 200.0]), json!([-9999])),
        &["line 77, field \"obs\": -9,999 is far"],
    );
    assert_holds(
        &with("actions", |step| json!(step), json!(0)),
        &["199 choices", "--action-kind continuous"],
    );
    assert_holds(&with("obs", |_| json!(["north"]), json!([1])), &["leaves out 194", "--ignore"]);
}

#[test]
fn lists_of_many_different_whole_numbers_may_be_amounts() {
    let found = |steps: usize, settings: &[&str]| {
        let step = |step: usize| json!({"obs": [step], "actions": [step, step % 2], "rewards": 0});
        load(&lines((0..steps).map(step)), &config(settings)).unwrap().summary().warnings.join(" ")
    };
    assert_holds(&found(40, &[]), &["40 choices that have no order", "--action-kind continuous"]);
    assert!(
        !found(20, &[]).contains("no order")
            && !found(40, &["data.action_kind=continuous"]).contains("choices")
    );
}
