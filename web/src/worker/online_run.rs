//! An online run in a built-in environment.

use offbeat_core::Result;
use offbeat_core::online::{LocalEvalWorker, Setup, Training, with_defaults};
use offbeat_core::pipeline::JOB_FILE;
use offbeat_core::report::online;
use offbeat_core::run::{JobText, Metrics};
use offbeat_learn::nn::Device;

use super::{Throttle, listen, send};
use crate::protocol::{OnlineProgress, Reply, RunFiles};

pub async fn train(job: &str, device: &Device) -> Result<RunFiles> {
    let (job, env) = with_defaults(&JobText::from_file(JOB_FILE, job.as_bytes())?.job()?)?;
    let setup = Setup::new(env.build()?, Some(Box::new(LocalEvalWorker::new(env.build()?))));
    let (mut training, mut throttle) = (Training::new(&job, device, setup)?, Throttle::default());
    while !training.is_done() {
        if training.learn(8).await? {
            training.report().await?;
        }
        if throttle.is_due() || training.is_done() {
            let policies = if training.is_done() { training.kept().1 } else { training.latest() };
            let curves = online::curves(&training.outcome(), training.iterations(), job.steps);
            send(&Reply::OnlineProgress(OnlineProgress {
                step: training.steps(),
                steps: job.steps,
                curves,
                policy: policies[0].to_bytes()?,
            }));
            listen().await;
        }
    }
    let (job, outcome) = (job.to_toml()?, training.outcome());
    Ok(RunFiles {
        policy: training.kept().1[0].to_bytes()?,
        metrics: Metrics::to_lines(training.iterations()),
        report: online::to_html(&outcome, training.iterations(), &job, None),
        outcome: serde_json::to_string(&outcome).unwrap_or_default(),
        job,
    })
}
