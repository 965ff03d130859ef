//! Draws slots in proportion to their priorities (Schaul et al., 2016, "Prioritized Experience Replay").
//!
//! Two faults of the usual sum tree cannot happen here. A sum is always worked out afresh from its two parts, so
//! no rounding builds up. And a draw never steps into a part whose sum is 0, so however it was rounded, it ends
//! at a slot that has been given a priority.

use offbeat_policy::checkpoint::Checkpoint;
use offbeat_policy::error::Result;

const LEAST: f64 = 1e-6;
const GREATEST: f64 = 1e6;

pub struct SumTree {
    /// The sum and the greatest priority under each node. Node `n` has the parts `2n` and `2n + 1`, and the
    /// slots are the second half.
    nodes: Vec<[f64; 2]>,
}

impl SumTree {
    pub fn new(capacity: usize) -> Self {
        Self { nodes: vec![[0.0; 2]; 2 * capacity] }
    }

    pub fn save_or_load(&mut self, checkpoint: &mut Checkpoint) -> Result<()> {
        checkpoint.fixed("priorities", &mut self.nodes)
    }

    /// Any number is taken, and cut to a range whose sums cannot overflow. NaN counts as the least.
    pub fn set(&mut self, slot: usize, priority: f64) {
        let mut node = self.nodes.len() / 2 + slot;
        self.nodes[node] = [if priority > LEAST { priority.min(GREATEST) } else { LEAST }; 2];
        while node > 1 {
            node /= 2;
            let ([left, left_top], [right, right_top]) = (self.nodes[2 * node], self.nodes[2 * node + 1]);
            self.nodes[node] = [left + right, left_top.max(right_top)];
        }
    }

    pub fn get(&self, slot: usize) -> f64 {
        self.nodes[self.nodes.len() / 2 + slot][0]
    }

    /// The greatest that any slot has now, or 1 if none has any.
    pub fn greatest(&self) -> f64 {
        Some(self.nodes[1][1]).filter(|top| *top > 0.0).unwrap_or(1.0)
    }

    /// The slot that lies at `share` of the total. Some slot has a priority.
    pub fn find(&self, share: f64) -> usize {
        let (capacity, mut node, mut mass) = (self.nodes.len() / 2, 1, share * self.nodes[1][0]);
        while node < capacity {
            let (left, right) = (self.nodes[2 * node][0], self.nodes[2 * node + 1][0]);
            if right == 0.0 || (mass < left && left > 0.0) {
                node *= 2;
            } else {
                (node, mass) = (2 * node + 1, mass - left);
            }
        }
        node - capacity
    }
}

#[cfg(test)]
mod tests {
    use offbeat_policy::random::Random;

    use super::*;

    #[test]
    fn no_draw_finds_an_empty_slot_at_any_capacity_fill_or_priority() {
        let mut random = Random::new(1, "test");
        let extremes = [0.0, -1.0, 1e-300, 1e-6, 0.1, 1.0 / 3.0, 1e6, 1e300, f64::INFINITY, f64::NAN];
        for capacity in (1..70).chain([1000, 1024, 1025]) {
            let mut priorities = SumTree::new(capacity);
            // Three times round the ring.
            for added in 0..3 * capacity {
                priorities.set(added % capacity, extremes[random.below(extremes.len())]);
                let edges = [0.0, -1e-9, 1.0 - f64::EPSILON / 2.0, 1.0, 1.0 + f64::EPSILON, 2.0, f64::NAN];
                for share in edges.into_iter().chain([random.uniform(0.0, 1.0)]) {
                    let slot = priorities.find(share);
                    assert!(slot <= added && slot < capacity, "{slot} of {added} in {capacity} at {share}");
                    assert!((LEAST..=GREATEST).contains(&priorities.get(slot)));
                }
            }
        }
    }

    #[test]
    fn after_any_history_the_sums_are_those_of_a_new_tree() {
        let (mut random, mut used, mut new) = (Random::new(2, "test"), SumTree::new(777), SumTree::new(777));
        for _ in 0..300_000 {
            used.set(random.below(777), (8.0 * random.normal()).exp());
        }
        for slot in 0..777 {
            let priority = random.uniform(1e-6, 1e-5);
            used.set(slot, priority);
            new.set(slot, priority);
        }
        assert_eq!(used.nodes, new.nodes);
        assert!(used.greatest() < 1e-5);
    }

    #[test]
    fn slots_are_drawn_in_proportion() {
        let (mut priorities, mut drawn) = (SumTree::new(7), [0; 7]);
        [1.0, 4.0, 2.0, 8.0, 5.0]
            .into_iter()
            .enumerate()
            .for_each(|(slot, priority)| priorities.set(slot, priority));
        (0..2000).for_each(|at| drawn[priorities.find((f64::from(at) + 0.5) / 2000.0)] += 1);
        assert_eq!(drawn, [100, 400, 200, 800, 500, 0, 0]);
    }
}
