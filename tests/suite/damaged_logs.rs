//! A damaged log that is accepted can be learned from.

use offbeat_policy::random::Random;
use offbeat_reading_tests::rllib::{batch, packed_batch, steps, with};
use offbeat_tests::{job, load};
use serde_json::json;

use crate::harness::lines;

#[test]
fn no_change_to_a_log_makes_reading_or_training_panic() {
    let pieces = [
        "",
        "[",
        "]",
        "[]",
        "{}",
        ",",
        "null",
        "NaN",
        "1e999",
        "-1",
        "0",
        "1e30",
        "\"x\"",
        "[[]]",
        "true",
        "\n",
        "99999999999999999999",
    ];
    let timed = with(
        json!({"t": [0, 1, 2, 0, 1], "action_prob": [0.5, 0.2, 0.5, 0.1, 0.5], "actions": [[0.5], [1.5], [0.1], [0.2], [0.3]]}),
    );
    let originals =
        [lines([timed.clone()]), steps(&timed, [0, 3, 1, 4, 2]), lines([packed_batch(), batch()])];
    let (mut random, job, mut accepted) =
        (Random::new(1, "damage"), job(&["steps=2", "params.batch_size=4"]), 0);
    for round in 0..20_000 {
        let mut text = originals[round % 3].clone();
        let at = random.below(text.len());
        text.replace_range(at..text.len().min(at + random.below(5)), pieces[random.below(pieces.len())]);
        if let Ok(dataset) = load(&text, &job.data) {
            assert!(dataset.summary().mean_episode_return.is_finite() || dataset.require_clean().is_err());
            if dataset.require_clean().is_ok() {
                pollster::block_on(offbeat_tests::start(&job, &dataset).step(2)).unwrap();
                accepted += 1;
            }
        }
    }
    assert!(accepted > 500, "{accepted}");
}
