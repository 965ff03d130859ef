//! Whether a log's latest episodes earned more or less than those before them, as when the logger was
//! learning or the process drifts. The order of the log is taken to be that of time.

use offbeat_policy::stats::{Interval, mean, std_dev};
use offbeat_policy::text::{count, number};

use super::episode::{Ending, Episode};
use super::finding::Finding;
use super::view::View;

/// The latest episodes are this share of all, and at least so many.
const LATEST_SHARE: f64 = 0.25;
const MIN_LATEST: usize = 5;
/// A trend is this many times its 95% half-width, which chance gives to about one log in a thousand.
const MIN_HALF_WIDTHS: f64 = 1.7;
/// It is also this share of the returns' spread, or it would not matter.
const LARGE: f64 = 0.15;

#[derive(Clone, Copy, Debug, serde::Serialize, serde::Deserialize)]
pub struct Trend {
    /// How many episodes count as the latest, and their mean return.
    pub episodes: usize,
    pub latest: Interval,
    earlier: f64,
    /// How much more the latest earned than all together.
    pub shift: Interval,
}

impl Trend {
    pub fn of(view: View, episodes: &[Episode]) -> Option<Self> {
        // Single decisions may be listed in any order, and a season among the inputs is no trend.
        let is_steady = view.naming.recipe.is_some() && view.naming.features.trend.is_none();
        if is_steady && episodes.iter().all(|episode| episode.len == 1) {
            return None;
        }
        // A log that stops in the middle of an episode shows only a part of its return.
        let unfinished = episodes.last().is_some_and(|last| last.ending == Ending::Incomplete);
        let whole = &episodes[..episodes.len() - usize::from(unfinished)];
        // Customers who came late have fewer rows. Where episodes are only cut off, that is no change in what they earn.
        let length =
            |part: &[Episode]| part.iter().map(|episode| episode.len as f64).sum::<f64>() / part.len() as f64;
        let (usual, late) =
            (length(whole), length(&whole[(whole.len() as f64 * (1.0 - LATEST_SHARE)) as usize..]));
        let evens_out = (late / usual - 1.0).abs() > 0.05
            && whole.iter().all(|episode| episode.ending != Ending::Terminated);
        let earned = |episode: &Episode| {
            view.episode_return(episode) * if evens_out { usual / episode.len as f64 } else { 1.0 }
        };
        Self::among(&whole.iter().map(earned).collect::<Vec<_>>())
    }

    /// The trend that a gain over `judged` needs, given that of the `whole` log of `episodes`. They are a random part
    /// of a log that was split, but its end if it has grown since training.
    pub fn beside(view: View, episodes: &[Episode], whole: Option<Self>, judged: &[Episode]) -> Option<Self> {
        let place =
            |episode: &Episode| episodes.partition_point(|other| other.start < episode.start) as f64 + 0.5;
        let middle = mean(&judged.iter().map(place).collect::<Vec<_>>()) / episodes.len() as f64;
        // An even draw from 0 to 1 has a variance of 1/12.
        if (middle - 0.5).abs() * (12.0 * judged.len() as f64).sqrt() < 3.0 {
            return whole;
        }
        let mut in_order = judged.to_vec();
        in_order.sort_unstable_by_key(|episode| episode.start);
        Self::of(view, &in_order)
    }

    fn among(returns: &[f64]) -> Option<Self> {
        let episodes = MIN_LATEST.max((returns.len() as f64 * LATEST_SHARE) as usize);
        let split = returns.len().checked_sub(episodes).filter(|earlier| *earlier >= 2 * MIN_LATEST)?;
        let (earlier, latest) =
            (Interval::of_mean(&returns[..split])?, Interval::of_mean(&returns[split..])?);
        let (change, error) = (latest.value - earlier.value, latest.half_width().hypot(earlier.half_width()));
        // A few episodes can all miss a rare event, and then their own spread is far too small.
        let by_chance = 1.96 * std_dev(returns) * (1.0 / episodes as f64 + 1.0 / split as f64).sqrt();
        let least = (MIN_HALF_WIDTHS * error.max(by_chance))
            .max(LARGE * std_dev(returns))
            .max(1e-9 * mean(returns).abs());
        let share = split as f64 / returns.len() as f64;
        let shift =
            Interval { value: share * change, low: share * (change - error), high: share * (change + error) };
        (change.abs() > least).then_some(Self { episodes, latest, earlier: earlier.value, shift })
    }

    pub(crate) fn finding(self) -> Finding {
        Finding::warning(format!(
            "returns {} over the log: the last {} earned {} each, and the earlier ones {}. The logger may have been learning, or the process drifting. If only the last are like today, judge on those alone.",
            if self.shift.value > 0.0 { "rise" } else { "fall" },
            count(self.episodes, "episode"),
            number(self.latest.value),
            number(self.earlier)
        ))
    }
}

#[cfg(test)]
mod tests {
    use offbeat_policy::random::Random;

    use super::*;

    #[test]
    fn the_shift_matches_a_hand_calculation() {
        // Thirty episodes earn 0 and ten earn 8, so all together earn 2.
        let trend = Trend::among(&[vec![0.0; 30], vec![8.0; 10]].concat()).unwrap();
        assert_eq!((trend.episodes, trend.latest.value, trend.shift.value), (10, 8.0, 6.0));
    }

    #[test]
    fn chance_and_rounding_are_hardly_ever_a_trend() {
        let mut random = Random::new(1, "test");
        let trends = |_: &usize| {
            let (length, skewed) = (1 + random.below(300), random.below(2) == 1);
            let draw = |_| if skewed { random.normal().exp() } else { random.normal() };
            Trend::among(&(0..length).map(draw).collect::<Vec<_>>()).is_some()
        };
        assert!((0..4000).filter(trends).count() <= 8);
        assert!(Trend::among(&[0.1; 1001]).is_none());
    }
}
