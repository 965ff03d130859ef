//! For how many steps the policy is judged from each logged start.
//!
//! An episode that was cut off has its logged length. One that really ended would have been cut
//! off at some later step that the log does not show. Giving it the full time limit would overestimate
//! any policy when many episodes are cut off early, so its horizon is drawn from the log's own
//! cut-off times (a Kaplan-Meier estimate in which endings hide cut-offs). Where every cut-off is
//! at the time limit, that is the time limit.

use offbeat_data::Dataset;
use offbeat_policy::random::Random;

/// The most steps that a policy is judged for. `stated` is the limit of the policy's own log.
pub fn time_limit(dataset: &Dataset, stated: Option<usize>) -> usize {
    let longest = dataset.episodes.iter().map(|episode| episode.len).max().unwrap_or(0);
    dataset.time_limit.or(stated).unwrap_or(0).max(longest)
}

/// `episodes` holds each episode's length and whether it really ended.
pub fn horizons(episodes: &[(usize, bool)], time_limit: usize, random: &mut Random) -> Vec<usize> {
    // At equal lengths endings come first: an episode that ends at a step is never seen cut off there.
    let mut sorted = episodes.to_vec();
    sorted.sort_unstable_by_key(|&(len, ended)| (len, !ended));
    // After each cut-off: its length, and the chance of not having been cut off yet.
    let mut uncut = vec![(0, 1.0)];
    for (index, &(len, _)) in sorted.iter().enumerate().filter(|(_, (_, ended))| !ended) {
        let at_risk = (sorted.len() - index) as f64;
        uncut.push((len, uncut[uncut.len() - 1].1 * (1.0 - 1.0 / at_risk)));
    }
    let horizon = |&(len, ended): &(usize, bool)| {
        if !ended {
            return len;
        }
        let reached = uncut[uncut.partition_point(|(cut, _)| *cut < len) - 1].1;
        let level = random.uniform(0.0, reached);
        uncut.get(uncut.partition_point(|(_, chance)| *chance > level)).map_or(time_limit, |(cut, _)| *cut)
    };
    episodes.iter().map(horizon).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_ending_gets_the_time_limit_and_a_cut_off_its_own_length() {
        let episodes = [(200, false), (37, true), (12, false), (90, true)];
        assert_eq!(horizons(&episodes, 200, &mut Random::new(1, "test")), [200, 200, 12, 200]);
        assert_eq!(horizons(&[(5, true), (9, true)], 50, &mut Random::new(1, "test")), [50, 50]);
    }

    #[test]
    fn horizons_average_what_the_cut_offs_would_have_been() {
        // Cut-offs are even from 1 to 200, so they average 100.5; episodes end on their own within 300.
        let mut random = Random::new(1, "test");
        let episode = |_| {
            let (cut, end) = (1 + random.below(200), 1 + random.below(300));
            (cut.min(end), end <= cut)
        };
        let episodes: Vec<_> = (0..20_000).map(episode).collect();
        let found = horizons(&episodes, 200, &mut random);
        assert!(found.iter().zip(&episodes).all(|(horizon, (len, _))| horizon >= len));
        assert!((found.iter().sum::<usize>() as f64 / 20_000.0 - 100.5).abs() < 1.5);
    }
}
