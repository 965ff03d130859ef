//! A study on a log, one trial after another.

use offbeat_core::pipeline::{Pipeline, Progress, Role, Stage};
use offbeat_core::run::{Job, Learned, Metrics};
use offbeat_core::tune::{Record, Score, Space, Study, TrialContext};
use offbeat_core::{Error, Result, report};
use offbeat_learn::env::EnvConfig;
use offbeat_learn::nn::Device;

use super::finish::finish;
use super::logs::Logs;
use super::{Throttle, listen, seconds, send};
use crate::protocol::{Order, Reply, RunFiles};

/// Tells the page how far the study is, now and then.
struct Pulse(Throttle, Progress);

impl Pulse {
    async fn throttle(&mut self) {
        if self.0.is_due() {
            send(&Reply::Progress(self.1, Vec::new()));
            listen().await;
        }
    }

    async fn seat(&mut self, context: &TrialContext) -> Result<()> {
        let mut fits = Vec::new();
        for mut task in context.fitting() {
            while !task.step(1).await {
                self.throttle().await;
            }
            fits.push(task.finish().await?);
        }
        context.seat(fits);
        Ok(())
    }

    async fn trial(
        &mut self,
        context: &TrialContext,
        (space, job): (&Space, &Job),
        study: &mut Study,
        trial: usize,
    ) -> Result<(Score, Learned)> {
        let mut entrant = context.enter(space, job, &EnvConfig::build).await?;
        self.seat(context).await?;
        loop {
            if let Some(score) = entrant.step(&mut |at_rung| Ok(study.at_rung(trial, at_rung))).await? {
                return Ok((score, entrant.learned()));
            }
            self.throttle().await;
        }
    }
}

pub async fn tune(
    job: &Job,
    order: &Order,
    (device, name): &(Device, &'static str),
    logs: &mut Logs,
) -> Result<RunFiles> {
    let (mut study, log, started) = (Study::new(job)?, logs.read(order, Role::Train, &job.data)?, seconds());
    let (space, mut best) = (study.space.clone(), None);
    let base = TrialContext::new(&space, &log, &log, device).await?;
    study.obstacles.clone_from(&base.obstacles);
    let mut pulse =
        Pulse(Throttle::default(), Progress { stage: Stage::Tuning, done: 0, total: study.total() as u64 });
    while let Some(Record { trial, params, seed, .. }) = study.ask() {
        let tried = async {
            let own = space.trial(&params, seed)?;
            let other = match own.data == job.data {
                true => None,
                false => Some(
                    TrialContext::new(&space, &log, &logs.read(order, Role::Train, &own.data)?, device)
                        .await?,
                ),
            };
            pulse.trial(other.as_ref().unwrap_or(&base), (&space, &own), &mut study, trial).await
        };
        let (score, learned) = tried
            .await
            .map_or_else(|error| (Score::failed(error), None), |(score, learned)| (score, Some(learned)));
        study.tell(trial, score);
        if study.ranking().first().is_some_and(|(leader, _)| leader.trial == trial) {
            best = learned;
        }
        pulse.1.done += 1;
    }
    let (winner, mut outcome) =
        (study.take_winner()?.zip(best), study.outcome(|_| String::new(), seconds() - started, name));
    let Some(((_, own), learned)) = winner else {
        return Err(Error::Failed(crate::protocol::no_winner(&outcome.reasons)));
    };
    let read = &mut |role, config: &_| logs.read(order, role, config);
    let mut pipeline = Pipeline::of_winner(&own, learned, device, read, &EnvConfig::build).await?;
    finish(&mut pipeline, None, name).await?;
    let (found, learned, job) = (pipeline.outcome(0.0, name), pipeline.learned(), job.to_toml()?);
    (outcome.evaluation, outcome.simulation) = (found.evaluation, found.simulation);
    Ok(RunFiles {
        policy: learned.policy.to_bytes()?,
        metrics: Metrics::to_lines(&learned.metrics),
        report: report::study::to_html(&study, &outcome, Some(&pipeline.report(&job)), &job),
        outcome: serde_json::to_string(&outcome).unwrap_or_default(),
        job,
    })
}
