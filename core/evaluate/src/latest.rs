//! Where returns trend, the log's mean is not what is earned today. This compares with its last episodes too.

use offbeat_data::Trend;
use offbeat_policy::stats::Interval;
use serde::Serialize;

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

impl Latest {
    /// `gain` is that over the whole log.
    pub fn new(gain: Option<Interval>, trend: Trend) -> Self {
        Self {
            episodes: trend.episodes,
            behaviour: trend.latest,
            gain: gain.map(|gain| less(gain, trend.shift)),
        }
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
