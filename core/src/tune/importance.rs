//! Which settings mattered: how much of the order of the trials each one explains on its own.

use offbeat_policy::random::Random;
use offbeat_policy::stats::mean;
use serde::Serialize;

use super::record::Record;
use super::space::Space;

const LEAST_TRIALS: usize = 6;
const SHUFFLES: usize = 400;

#[derive(Clone, Debug, Serialize)]
pub struct Importance {
    pub key: String,
    /// From 0 to 1: the share of the ranks' variance between its groups, less what chance would give.
    pub share: f64,
    /// Whether fewer than one in twenty random orders would give as much.
    pub clear: bool,
}

/// Kruskal and Wallis's η², with the degrees of freedom taken into account.
fn explained(groups: &[usize], ranks: &[f64]) -> f64 {
    let (centre, mut sums) = (mean(ranks), std::collections::BTreeMap::<_, [f64; 2]>::new());
    for (group, rank) in groups.iter().zip(ranks) {
        let [sum, count] = sums.entry(group).or_default();
        (*sum, *count) = (*sum + rank - centre, *count + 1.0);
    }
    let total: f64 = ranks.iter().map(|rank| (rank - centre).powi(2)).sum();
    let between: f64 = sums.values().map(|[sum, count]| sum * sum / count).sum();
    let share =
        1.0 - (1.0 - between / total) * (ranks.len() as f64 - 1.0) / (ranks.len() - sums.len()) as f64;
    if share.is_finite() { share.max(0.0) } else { 0.0 }
}

/// From 0 to 1. Equal values share theirs.
fn ranks<T: PartialOrd>(values: &[T]) -> Vec<f64> {
    let rank =
        |own: &T| values.iter().map(|other| f64::from(other < own) + f64::from(other <= own)).sum::<f64>();
    values.iter().map(|own| rank(own) / (2 * values.len()) as f64).collect()
}

impl Space {
    /// The most important first. A key that too few trials used is left out.
    pub(super) fn importance<'a>(&self, ended: impl Iterator<Item = &'a Record>) -> Vec<Importance> {
        let ended: Vec<_> = ended.map(|record| (self.point(&record.params), record.rank_key())).collect();
        let mut all = Vec::new();
        for (at, (key, range)) in self.ranges.iter().enumerate() {
            let (shares, rank_keys): (Vec<_>, Vec<_>) =
                ended.iter().filter_map(|(point, rank_key)| Some((point[at]?, *rank_key))).unzip();
            if shares.len() < LEAST_TRIALS {
                continue;
            }
            // Numbers fall into groups of equal size.
            let (places, count) = match range.choices() {
                0 => (ranks(&shares), (shares.len() / 5).clamp(2, 6)),
                choices => (shares, choices),
            };
            let groups: Vec<_> = places.iter().map(|place| (place * count as f64) as usize).collect();
            let (mut order, mut random) = (ranks(&rank_keys), Random::new(0, "importance"));
            let share = explained(&groups, &order);
            let as_much = (0..SHUFFLES).filter(|_| {
                random.shuffle(&mut order);
                explained(&groups, &order) >= share
            });
            all.push(Importance { key: key.clone(), share, clear: as_much.count() < SHUFFLES / 20 });
        }
        all.sort_by(|a, b| b.share.total_cmp(&a.share));
        all
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn shares_match_a_hand_calculation() {
        // 4 of 5 lie between the groups, and 1 - (1 / 5) * 3 / 2 is left.
        assert!((explained(&[0, 0, 1, 1], &[1.0, 2.0, 3.0, 4.0]) - 0.7).abs() < 1e-12);
        assert_eq!(
            [explained(&[0, 1, 1, 0], &[1.0, 2.0, 3.0, 4.0]), explained(&[0, 1], &[1.0, 1.0])],
            [0.0; 2]
        );
        assert_eq!(ranks(&[5, 1, 5, 9]), [0.5, 0.125, 0.5, 0.875]);
    }
}
