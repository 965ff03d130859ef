//! Losses between two reports.

use std::collections::BTreeMap;

use offbeat_policy::checkpoint::Checkpoint;
use offbeat_policy::error::Result;

use super::{Device, Tensor, read, vector};

/// In standard units, no healthy loss or weight comes near this.
pub const EXPLODED: f32 = 1e6;

/// The sum of each figure, still on the device, and how many were added.
#[derive(Default)]
pub struct LossMeans {
    sums: BTreeMap<String, (Tensor<1>, u64)>,
    latest: BTreeMap<String, f32>,
}

impl LossMeans {
    pub fn add(&mut self, name: &str, value: Tensor<1>) {
        self.add_sum(name, value.without_autodiff(), 1);
    }

    /// Takes in those of one `member` of a `stack`.
    pub fn add_member(&mut self, stack: &Self, member: usize) {
        for (name, (sums, count)) in &stack.sums {
            self.add_sum(name, sums.clone().narrow(0, member, 1), *count);
        }
    }

    fn add_sum(&mut self, name: &str, value: Tensor<1>, more: u64) {
        match self.sums.get_mut(name) {
            Some((sum, count)) => (*sum, *count) = (sum.clone() + value, *count + more),
            None => drop(self.sums.insert(name.to_owned(), (value, more))),
        }
    }

    pub fn save_or_load(&mut self, device: &Device, checkpoint: &mut Checkpoint) -> Result<()> {
        let mut plain = Vec::new();
        for (name, (sum, count)) in &self.sums {
            plain.push((name.clone(), pollster::block_on(read(sum.clone()))?, *count));
        }
        checkpoint.value("loss_sums", &mut plain)?;
        self.sums =
            plain.into_iter().map(|(name, sum, count)| (name, (vector(sum, device), count))).collect();
        checkpoint.value("latest_figures", &mut self.latest)
    }

    /// A figure of which only the latest value counts.
    pub fn note(&mut self, name: &str, value: f32) {
        match self.latest.get_mut(name) {
            Some(latest) => *latest = value,
            None => drop(self.latest.insert(name.to_owned(), value)),
        }
    }

    /// Reads the means back, and starts again.
    pub async fn take(&mut self) -> Result<BTreeMap<String, f32>> {
        let mut means = BTreeMap::new();
        for (name, (sum, count)) in std::mem::take(&mut self.sums) {
            means.extend(read(sum).await?.first().map(|sum| (name, sum / count as f32)));
        }
        means.append(&mut self.latest);
        Ok(means)
    }
}
