//! Divides episodes into training, validation and test, by a seeded hash of their content.

use offbeat_policy::checkpoint::Checkpoint;
use offbeat_policy::error::{Result, require};
use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::dataset::Dataset;
use super::episode::{Episode, MIN_TEST_EPISODES};

pub const CHANGED: &str =
    "the log has changed since the run began. Give the files as they were, or start a new run.";
/// Fewer validation episodes than this would choose an update by chance.
const MIN_VALIDATION_EPISODES: usize = 3;

#[derive(Clone, Debug, PartialEq)]
pub struct Split {
    pub training: Vec<Episode>,
    /// Decides which candidate, and which update's policy, is kept. Empty for a very small log.
    pub validation: Vec<Episode>,
    /// Only the verdict sees these.
    pub test: Vec<Episode>,
}

impl Split {
    /// Holds out `test_share` of the episodes, and at least enough for a verdict. A log with under
    /// twice that many holds out none, since it could then neither train nor judge.
    pub fn new(episodes: &[Episode], test_share: f64, seed: u64) -> Self {
        Self::cut(shuffled(episodes, seed), test_share)
    }

    fn cut(mut training: Vec<Episode>, test_share: f64) -> Self {
        let total = training.len();
        let test = if test_share > 0.0 && total >= 2 * MIN_TEST_EPISODES {
            ((total as f64 * test_share).round() as usize).clamp(MIN_TEST_EPISODES, total - MIN_TEST_EPISODES)
        } else {
            0
        };
        let test = training.split_off(total - test);
        let rest = training.len();
        let validation =
            if rest >= 4 * MIN_VALIDATION_EPISODES { (rest / 8).max(MIN_VALIDATION_EPISODES) } else { 0 };
        let validation = training.split_off(rest - validation);
        Self { training, validation, test }
    }

    /// Clusters of single decisions stay whole, but for those at the cuts.
    pub fn of(dataset: &Dataset, test_share: f64, seed: u64) -> Self {
        let (mut episodes, view) = (shuffled(&dataset.episodes, seed), dataset.view());
        if let Some((_, place)) = dataset.features().clusters {
            episodes.sort_by_cached_key(|episode| {
                xxh3_64_with_seed(&view.obs(episode.start)[place].to_le_bytes(), seed)
            });
        }
        Self::cut(episodes, test_share)
    }

    /// With enough validation episodes to compare policies on, if that leaves as many to learn from.
    pub fn for_choosing(mut self) -> Self {
        let rest = self.training.len() + self.validation.len();
        if rest >= 2 * MIN_TEST_EPISODES {
            self.training.append(&mut self.validation);
            self.validation = self.training.split_off(rest - (rest / 4).max(MIN_TEST_EPISODES));
        }
        self
    }
}

impl Dataset {
    /// Changes with its episodes, and with the columns that are used.
    pub fn digest(&self) -> u64 {
        let names = xxh3_64_with_seed(self.obs_names.join("\n").as_bytes(), 0);
        self.episodes
            .iter()
            .fold(names, |hash, episode| xxh3_64_with_seed(&episode.identity.to_le_bytes(), hash))
    }

    /// Refuses to go on from a checkpoint of another log.
    pub fn require_same(&self, checkpoint: &mut Checkpoint) -> Result<()> {
        require(checkpoint.agrees("log", &self.digest())?, "data.train", CHANGED)
    }
}

/// The episodes without copies, in an order that depends only on their content and the seed.
pub fn shuffled(episodes: &[Episode], seed: u64) -> Vec<Episode> {
    let mut episodes = episodes.to_vec();
    episodes.sort_by_cached_key(|episode| xxh3_64_with_seed(&episode.identity.to_le_bytes(), seed));
    episodes.dedup_by_key(|episode| episode.identity);
    episodes
}

#[cfg(test)]
mod tests {
    use super::super::episode::Ending;
    use super::*;

    fn episodes(count: u64) -> Vec<Episode> {
        (0..count)
            .map(|identity| Episode {
                start: 0,
                len: 1,
                ending: Ending::Truncated,
                has_final_obs: true,
                identity,
            })
            .collect()
    }

    #[test]
    fn sizes_leave_enough_to_learn_and_to_judge() {
        let sizes = |count| {
            let split = Split::new(&episodes(count), 0.3, 1);
            [split.training.len(), split.validation.len(), split.test.len()]
        };
        assert_eq!(
            [1, 15, 16, 21, 100].map(sizes),
            [[1, 0, 0], [12, 3, 0], [8, 0, 8], [10, 3, 8], [62, 8, 30]]
        );
    }

    #[test]
    fn the_split_depends_on_content_and_seed_alone() {
        let mut reordered = [episodes(40), episodes(40)].concat();
        reordered.reverse();
        assert_eq!(Split::new(&episodes(40), 0.3, 1), Split::new(&reordered, 0.3, 1));
        assert_ne!(Split::new(&episodes(40), 0.3, 1), Split::new(&episodes(40), 0.3, 2));
    }
}
