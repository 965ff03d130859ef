//! The RLlib JSON reader: every spelling of a log gives the same dataset.

use offbeat_data::{DataConfig, Summary};
use offbeat_reading_tests::rllib::{batch, map_columns, packed_batch, steps, with};
use offbeat_reading_tests::{assert_holds, config, lines, load, load_files};
use serde_json::{Value, json};

fn summary(text: &str) -> Summary {
    load(text, &DataConfig::default()).unwrap().summary()
}

fn names(log: &Summary) -> Vec<&str> {
    log.obs.iter().map(|column| column.name.as_str()).collect()
}

#[track_caller]
fn assert_is_the_batch(log: &Summary) {
    assert_eq!(
        (log.returns.as_slice(), log.terminated, log.truncated, log.chain_breaks),
        (&[6.0, 30.0][..], 1, 1, 0)
    );
    assert_eq!((log.obs_mean.as_slice(), log.action_kind), (&[Some(3.0), Some(30.0)][..], "discrete"));
}

#[test]
fn batches_steps_and_packed_columns_give_the_same_log() {
    let part = |rows: std::ops::Range<usize>| map_columns(&batch(), |column| column[rows.clone()].into());
    let spellings = [
        lines([batch()]),
        lines([packed_batch()]),
        lines([packed_batch()]).replace('/', "\\/"),
        lines([part(0..2), part(2..2), part(2..4), part(4..5)]),
        lines([
            json!({"count": 5, "policy_batches": {"default_policy": batch()}, "type": "MultiAgentBatch"}),
        ]),
        steps(&batch(), [0, 1, 2, 3, 4]),
        lines([with(
            json!({"actions": ["0", "1", "0", "1", "1"], "rewards": ["1", "2.0", " 3", "1e1", 20]}),
        )]),
        lines([batch()])
            .replace("terminateds", "terminated")
            .replace("truncateds", "truncated")
            .replace("eps_id", "episode_id"),
        lines([with(json!({"terminated": [1, 1, 1, 1, 1]}))]),
        // Interleaved, with ids that are equal as f64.
        steps(&batch(), [0, 3, 1, 4, 2]),
        steps(&with(json!({"eps_id": ["a1", "a1", "a1", "b2", "b2"]})), [0, 3, 1, 4, 2]),
        lines([with(json!({"eps_id": null, "new_obs": null}))]),
        lines([with(
            json!({"eps_id": [7, 7, 7, 7, 7], "terminateds": [0.0, 0.0, 1.0, 0.0, 0.0], "truncateds": [0, 0, 1, 0, 1]}),
        )]),
        lines([with(json!({"actions": [[0], [1], [0], [1], [1]]}))]).replace("new_obs", "next_obs"),
    ];
    for text in spellings {
        assert_is_the_batch(&summary(&text));
    }
}

#[test]
fn a_file_reads_the_same_however_it_was_saved_and_however_it_is_fed() {
    let text = steps(&batch(), [0, 1, 2, 3, 4]);
    let records: Vec<Value> = text.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    let saved = [
        format!("\u{feff}{text}").into_bytes(),
        text.replace('\n', "\r\n\r\n").into_bytes(),
        text.trim_end().into(),
        format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect(),
        serde_json::to_vec_pretty(&records).unwrap(),
        serde_json::to_vec(&records).unwrap(),
        serde_json::to_vec_pretty(&batch()).unwrap(),
    ];
    for (bytes, chunk) in saved.iter().flat_map(|bytes| [1, 7, 4096].map(|chunk| (bytes, chunk))) {
        assert_is_the_batch(&load_files(&[("log", bytes)], &DataConfig::default(), chunk).unwrap().summary());
    }
}

#[test]
fn an_episode_continues_in_the_next_file_unless_its_observations_jump() {
    let step =
        |obs: i32| json!({"obs": [obs], "new_obs": [obs + 1], "actions": 0, "rewards": 1, "eps_id": 0});
    for (second, returns) in [(2, vec![3.0]), (50, vec![2.0, 1.0])] {
        let (first, second) = (lines([step(0), step(1)]), lines([step(second)]));
        let log =
            load_files(&[("a", first.as_bytes()), ("b", second.as_bytes())], &DataConfig::default(), 64)
                .unwrap();
        assert_eq!(log.summary().returns, returns);
    }
}

#[test]
fn a_trajectory_written_twice_is_dropped_but_equal_single_decisions_are_not() {
    let agent = |index: u8, t: [u8; 2], ends: bool| json!({"obs": t, "t": t, "actions": [0, 1], "rewards": [1, 1], "eps_id": [4, 4], "agent_index": [index, index], "terminateds": [false, ends]});
    let log = summary(&lines([
        agent(0, [0, 1], true),
        agent(1, [0, 1], false),
        agent(1, [2, 3], true),
        agent(0, [0, 1], true),
    ]));
    assert_eq!(log.returns, [2.0, 4.0]);
    assert_holds(&log.warnings.join(" "), &["line 4", "2 rows"]);
    let decision = json!({"obs": [1], "t": 0, "actions": 0, "rewards": 1, "eps_id": 0, "terminateds": true});
    assert_eq!(summary(&lines(vec![decision; 5])).episodes, 5);
}

#[test]
fn dict_observations_are_matched_by_name() {
    let rest = r#""actions": [0, 1], "rewards": [0, 0]"#;
    let log = summary(&format!(
        "{{\"obs\": {{\"pos\": [[1, 2], [1, 2]], \"air\": {{\"temp\": [[30], [30]]}}}}, {rest}}}\n\
         {{\"obs\": [{{\"air\": {{\"temp\": 30}}, \"pos\": [1, 2]}}, {{\"pos\": [1, 2], \"air\": {{\"temp\": 30}}}}], {rest}}}\n\
         {{\"obs\": {{\"pos\": [1, 2], \"air\": {{\"temp\": [30]}}}}, \"actions\": 0, \"rewards\": 0}}"
    ));
    assert_eq!((names(&log), log.steps), (vec!["air.temp", "pos[0]", "pos[1]"], 5));
    assert_eq!(log.obs_mean, [Some(30.0), Some(1.0), Some(2.0)]);
}

#[test]
fn a_tuple_of_columns_is_not_taken_for_rows() {
    let line =
        |obs: Value, rows: usize| json!({"obs": obs, "actions": vec![0; rows], "rewards": vec![0; rows]});
    let mixed =
        summary(&lines([line(json!([[[1, 2], [1, 2]], [7, 7]]), 2), line(json!([[[1, 2]], [7]]), 1)]));
    assert_eq!(
        (names(&mixed), mixed.obs_mean.clone()),
        (vec!["obs.0[0]", "obs.0[1]", "obs.1"], vec![Some(1.0), Some(2.0), Some(7.0)])
    );
    let square = summary(&lines([line(json!([[1, 1, 1], [7, 7, 7]]), 3), line(json!([[1, 1], [7, 7]]), 2)]));
    assert_eq!(square.obs_mean, [Some(1.0), Some(7.0)]);
}

#[test]
fn columns_can_be_chosen_and_left_out() {
    let text = r#"{"obs": {"pos": [1, 2], "id": NaN, "temp": 3}, "actions": 0, "rewards": 0}"#;
    let read = |setting| load(text, &config(&[setting]));
    assert_eq!(names(&read("data.obs=['temp', 'pos']").unwrap().summary()), ["temp", "pos[0]", "pos[1]"]);
    assert!(read("data.ignore=id").unwrap().require_clean().is_ok());
    assert_holds(&read("data.obs=tmep").err().unwrap().to_string(), &["no column \"tmep\"", "\"temp\""]);
}

#[test]
fn one_policy_can_be_read_from_a_log_of_several() {
    let text = lines([
        json!({"policy_batches": {"left": batch(), "right": with(json!({"rewards": [0, 0, 0, 0, 0]}))}}),
    ]);
    assert_holds(
        &load(&text, &DataConfig::default()).unwrap().require_clean().unwrap_err().to_string(),
        &["\"left\", \"right\"", "--log-policy"],
    );
    assert_is_the_batch(&load(&text, &config(&["data.policy=left"])).unwrap().summary());
}

#[test]
fn a_cut_line_is_always_refused() {
    let text = packed_batch().to_string();
    for cut in 1..text.len() {
        assert_holds(
            &load(&text[..cut], &DataConfig::default()).err().unwrap().to_string(),
            &["log.json, line 1"],
        );
    }
}
