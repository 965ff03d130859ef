//! Judges any policy on a log: against what was logged, or against another policy.

use std::collections::HashSet;
use std::sync::Arc;

use offbeat_data::table::Bound;
use offbeat_data::{Dataset, Episode, Given};
use offbeat_evaluate::decisions::DecisionReason;
use offbeat_evaluate::{Assessment, Drift, Evaluation, Reason, check_spaces};
use offbeat_learn::nn::accelerator;
use offbeat_policy::error::{Result, require};
use offbeat_policy::rounds::Rounds;
use offbeat_policy::task::TaskProgress;
use offbeat_policy::{Policy, TrainedPolicy};

use super::judged::Judged;
use super::selection::Selection;
use crate::pipeline::Role;
use crate::run::{Job, Progress};
use crate::session::{Host, read_clean};

/// A policy to judge.
pub enum Subject {
    /// With what the user called it.
    Trained(Arc<TrainedPolicy>, String),
    Given(Given),
}

impl Subject {
    fn trained(&self) -> Option<&Arc<TrainedPolicy>> {
        if let Self::Trained(policy, _) = self { Some(policy) } else { None }
    }

    fn given(&self) -> Option<&Given> {
        if let Self::Given(given) = self { Some(given) } else { None }
    }

    fn name(&self) -> String {
        match self {
            Self::Trained(_, name) => name.clone(),
            Self::Given(given) => given.name(),
        }
    }
}

/// Each of the `subjects` as a policy that takes the rows of a log, which was read for the `reader`.
fn bind(
    subjects: &[&Subject],
    reader: Option<&Arc<TrainedPolicy>>,
    log: &Dataset,
) -> Result<Vec<Arc<dyn Policy>>> {
    let mut places = 0..;
    let is_plain = |own: &Arc<TrainedPolicy>| log.features().proposals == 0 && log.history() == own.history();
    let one = |subject: &&Subject| -> Result<Arc<dyn Policy>> {
        Ok(match subject {
            Subject::Given(given) => Arc::new(Bound::new(given, places.next().unwrap_or_default(), log)?),
            Subject::Trained(own, _)
                if reader.is_some_and(|reader| Arc::ptr_eq(own, reader)) && is_plain(own) =>
            {
                Arc::<TrainedPolicy>::clone(own)
            }
            Subject::Trained(own, _) => Arc::new(Selection::new(own, reader.unwrap_or(own), log)?),
        })
    };
    subjects.iter().map(one).collect()
}

/// Takes out of some `episodes` of the `log` those that an `other` policy was trained on. It knows them only as it reads them.
fn leave_out_seen(
    host: &impl Host,
    job: &Job,
    other: &TrainedPolicy,
    log: &Dataset,
    episodes: &mut Vec<Episode>,
) -> Result<()> {
    let theirs = host.read_log(Role::Eval, &job.data.clone().for_policy(other)?)?;
    let unseen: HashSet<_> = theirs.unseen(&other.origin.seen).iter().map(|own| own.start).collect();
    let seen = theirs.episodes.iter().filter(|own| !unseen.contains(&own.start)).flat_map(Episode::steps);
    let seen: HashSet<_> = seen.map(|step| theirs.view().position(step)).collect();
    episodes.retain(|own| own.steps().all(|step| !seen.contains(&log.view().position(step))));
    Ok(())
}

async fn assess(
    host: &impl Host,
    job: &Job,
    policies: &[Arc<dyn Policy>],
    log: &Dataset,
    episodes: &[Episode],
) -> Result<Assessment> {
    let gpu = Some(host.open_device(job, None)?)
        .filter(|opened| !opened.is_cpu())
        .map(|opened| accelerator(&opened.device));
    let (policy, against) = (Arc::clone(&policies[0]), policies.get(1).cloned());
    if log.has_single_decisions() {
        let (log, episodes) = (log.clone(), episodes.to_vec());
        let rounds = Rounds::new(|spawner| async move {
            offbeat_bandit::evaluate((policy, against), log, episodes, &spawner).await
        });
        return rounds
            .finish_with(async |round| {
                let start = round.span.start;
                host.run_watched(&mut round.tasks, || Progress::judging(start)).await
            })
            .await;
    }
    let trained = policies.iter().find(|own| own.origin().is_some()).unwrap_or(&policy);
    let mut evaluation = Evaluation::on(&**trained, (log, episodes), &job.evaluation, job.seed, gpu)?;
    let fits: Vec<_> = evaluation.tasks().iter().map(|task| task.progress.clone()).collect();
    // Estimating comes after the fits, and counts as one more.
    let share = || fits.iter().map(TaskProgress::share).sum::<f64>() / (fits.len() + 1) as f64;
    host.run_watched(evaluation.tasks(), || Progress::judging(share())).await?;
    match against {
        Some(other) => evaluation.against(policy, other).await,
        None => evaluation.evaluate(policy).await,
    }
}

/// On the log that the `job` has as `data.eval`, without what either policy was trained on.
pub async fn evaluate(
    host: &impl Host,
    job: &Job,
    policy: &Subject,
    against: Option<&Subject>,
) -> Result<Judged> {
    let subjects: Vec<_> = [policy].into_iter().chain(against).collect();
    let trained = || subjects.iter().filter_map(|own| own.trained());
    let reader = trained().rev().max_by_key(|own| (own.step_names().len(), own.history()));
    let message = "is for training. A rule can keep to it by itself, as `min(feed_sp + 0.5, 12)` does.";
    require(reader.is_some() || job.data.max_move.is_empty(), "data.max_move", message)?;
    let mut config = reader.map_or(Ok(job.data.clone()), |own| job.data.clone().for_policy(own))?;
    config.given = subjects.iter().filter_map(|own| own.given().cloned()).collect();
    let mut log = read_clean(host, Role::Eval, &config)?;
    reader.filter(|_| log.features().proposals == 0).map(|own| check_spaces(&**own, &log)).transpose()?;
    let mut policies = bind(&subjects, reader, &log)?;
    // A rule that takes `prev` of an input needs the step before.
    if let Some(history) = policies.iter().map(|own| own.history()).max().filter(|own| *own > log.history()) {
        log = log.with_history(history)?;
        policies = bind(&subjects, reader, &log)?;
    }
    let mut episodes = log.unseen(reader.map_or(&[], |own| &own.origin.seen));
    for other in trained().filter(|own| reader.is_some_and(|reader| !Arc::ptr_eq(own, reader))) {
        leave_out_seen(host, job, other, &log, &mut episodes)?;
    }

    let mut assessment = assess(host, job, &policies, &log, &episodes).await?;
    assessment.against = against.map(Subject::name);
    assessment.complete(&log, &*policies[0])?;
    assessment.recognise_own_log(&log, &*policies[0]);
    let seen = log.episodes.len() - episodes.len();
    assessment.reasons.extend((seen > 0).then(|| match log.has_single_decisions() {
        true => Reason::Decisions(DecisionReason::Seen { rows: seen }),
        false => Reason::SeenEpisodes { episodes: seen },
    }));
    let is_guessed = reader.is_none() && config.hold.is_none();
    let pace = log
        .table_recipe()
        .and_then(|own| own.pace)
        .filter(|own| is_guessed && own.rows > 1 && !assessment.is_of_own_log());
    assessment.reasons.extend(pace.map(Reason::Asked));
    assessment
        .reasons
        .extend((!config.given.is_empty() && assessment.gain.is_some()).then_some(Reason::UnknownOrigin));
    // A policy that acts on a process moves its inputs on purpose.
    let is_comparable = !episodes.is_empty() && (log.has_single_decisions() || !assessment.is_of_own_log());
    let own = policy.trained().filter(|own| {
        is_comparable && own.origin.online.is_none() && reader.is_some_and(|reader| Arc::ptr_eq(own, reader))
    });
    assessment.drift = own.map(|own| Drift::new(own, &log, &episodes));
    assessment.reasons.extend(assessment.drift.clone().map(Reason::InputDrift));
    Ok(Judged { assessment, logs: vec![("Data check", log)] })
}
