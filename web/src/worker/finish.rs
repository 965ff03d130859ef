//! Steps a pipeline to its end, and gives its files.

use offbeat_core::pipeline::{Pipeline, Stage};
use offbeat_core::run::Metrics;
use offbeat_core::{Error, Result};

use super::helpers::Helpers;
use super::{Throttle, listen, seconds, send};
use crate::protocol::{Order, Reply, RunFiles};

/// Gives the seconds of learning. Other workers help if they can set the same run up from an `order`.
pub async fn finish(pipeline: &mut Pipeline, order: Option<&Order>, name: &'static str) -> Result<f64> {
    let (mut throttle, mut reported, mut spent, mut has_learned) = (Throttle::default(), 0, 0.0, false);
    while pipeline.advance().await? {
        if !std::mem::replace(&mut has_learned, pipeline.has_learned()) && has_learned {
            send(&Reply::Learned(files(pipeline, spent, name)?));
        }
        let (helpers, monitor) =
            (order.map(|order| Helpers::start(order, pipeline, name == "cpu")), pipeline.monitor());
        loop {
            if throttle.is_due() {
                let metrics = monitor.look(|learned| learned.metrics[reported..].to_vec());
                reported += metrics.len();
                send(&Reply::Progress(pipeline.progress(), metrics));
                listen().await;
                helpers.iter().for_each(|helpers| helpers.gather(pipeline.tasks()));
            }
            let started = (pipeline.progress().stage == Stage::Learning).then(seconds);
            if !pipeline.step(1).await {
                break;
            }
            spent += started.map_or(0.0, |started| seconds() - started);
        }
    }
    Ok(spent)
}

pub fn files(pipeline: &Pipeline, spent: f64, device: &'static str) -> Result<RunFiles> {
    let (learned, outcome) = (pipeline.learned(), serde_json::to_string(&pipeline.outcome(spent, device)));
    let job = pipeline.job().to_toml()?;
    Ok(RunFiles {
        policy: learned.policy.to_bytes()?,
        metrics: Metrics::to_lines(&learned.metrics),
        report: pipeline.report(&job),
        outcome: outcome.map_err(|cause| Error::Failed(format!("the result cannot be written: {cause}")))?,
        job,
    })
}
