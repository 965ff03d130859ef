//! What a study will take.

use offbeat_data::Shape;
use offbeat_policy::error::Result;

use super::study::Study;
use crate::run::Cost;

impl Study {
    /// Its cost on one thread, if none of its trials is stopped. Each is scored at every rung.
    pub fn cost(&self, log: &Shape, eval: Option<&Shape>) -> Result<Cost> {
        let samples = self.space.samples()?;
        let costs = samples.iter().map(|job| Cost::new(job, log, eval)).collect::<Result<Vec<_>>>()?;
        let mean = |part: fn(&Cost) -> f64| costs.iter().map(part).sum::<f64>() / costs.len().max(1) as f64;
        let scorings = self.total() * (1 + self.space.rungs.len());
        let (bytes, judging) = self.space.job.evaluation.cost(log.steps / 4, log, scorings, 0.0);
        Ok(Cost {
            bytes: bytes + costs.iter().map(|cost| cost.bytes).fold(0.0, f64::max),
            per_update: mean(|cost| cost.per_update),
            updates: (mean(|cost| cost.updates as f64) * self.total() as f64) as u64,
            judging: judging + mean(|cost| cost.judging),
        })
    }
}
