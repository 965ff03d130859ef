//! Where returns trend, the log's mean is not what is earned today. This compares with its last episodes too.

use serde::Serialize;

use super::{Assessment, Verdict};
use offbeat_data::Trend;
use offbeat_policy::stats::Interval;
use offbeat_policy::text::{count, interval, number, signed};

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Latest {
    pub episodes: usize,
    pub behaviour: Interval,
    pub gain: Option<Interval>,
}

/// The two errors are taken as independent.
fn less(gain: Interval, shift: Interval) -> Interval {
    let (value, error) = (gain.value - shift.value, shift.half_width());
    Interval {
        value,
        low: value - (gain.value - gain.low).hypot(error),
        high: value + (gain.high - gain.value).hypot(error),
    }
}

pub fn compare(assessment: &mut Assessment, trend: Trend) {
    let gain = assessment.gain.map(|gain| less(gain, trend.shift));
    assessment.latest = Some(Latest { episodes: trend.episodes, behaviour: trend.latest, gain });
    let Some(gain) = gain else { return };
    let last = format!(
        "the last {}, which earned {} each",
        count(trend.episodes, "episode"),
        number(trend.latest.value)
    );
    let figure =
        format!("the gain is {}, if the logger changed and the process did not.", interval(&gain, signed));
    if assessment.verdict == Verdict::Better && gain.low <= 0.0 {
        assessment
            .reasons
            .insert(0, format!("But it is not clearly better than {last}. Over those {figure}"));
    } else {
        assessment.reasons.push(format!("Returns change over the log. Over {last}, {figure}"));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_gain_over_the_last_episodes_matches_a_hand_calculation() {
        let (gain, shift) =
            (Interval { value: 20.0, low: 11.0, high: 25.0 }, Interval { value: 8.0, low: -4.0, high: 20.0 });
        assert_eq!(less(gain, shift), Interval { value: 12.0, low: -3.0, high: 25.0 });
    }
}
