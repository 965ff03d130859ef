//! Losses between two reports.

use std::collections::BTreeMap;

use super::{Tensor, read};
use crate::error::Result;

/// In standard units, no healthy loss or weight comes near this.
pub const EXPLODED: f32 = 1e6;

/// The sum of each figure, still on the device, and how many were added.
#[derive(Default)]
pub struct Sums {
    sums: BTreeMap<&'static str, (Tensor<1>, u64)>,
    latest: BTreeMap<String, f32>,
}

impl Sums {
    pub fn add(&mut self, name: &'static str, value: Tensor<1>) {
        let value = value.without_autodiff();
        let sum = match self.sums.remove(name) {
            Some((sum, count)) => (sum + value, count + 1),
            None => (value, 1),
        };
        self.sums.insert(name, sum);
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
        let mut means = std::mem::take(&mut self.latest);
        for (name, (sum, count)) in std::mem::take(&mut self.sums) {
            means.extend(read(sum).await?.first().map(|sum| (name.to_owned(), sum / count as f32)));
        }
        Ok(means)
    }
}
