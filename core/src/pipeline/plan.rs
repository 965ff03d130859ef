//! What a run on episodes settles before it trains: the history, the candidates and the data split.

use offbeat_data::{Dataset, Split};
use offbeat_evaluate::{Baseline, ExperimentPlan, determined_share, needed_history};
use offbeat_learn::algo::AlgoName;
use offbeat_learn::nn::Device;
use offbeat_policy::error::Result;
use offbeat_policy::space::list_names;
use offbeat_policy::wording::{ALGO, HISTORY};

use crate::run::{Candidate, DataSplit, Job, Training};

/// A history takes a copy of the observations, so `auto` adds none to a log of more bytes.
const MAX_COPIED: usize = 1 << 28;

/// A training on one episode, which costs next to nothing.
pub async fn dry_run(job: &Job, dataset: &Dataset, device: &Device) -> Result<Training> {
    Training::new(job, dataset, &Split::new(&dataset.episodes[..1], 0.0, 0), device).await
}

/// The candidates that are worth training, the data split for them, and the [`determined_share`].
pub async fn plan(
    job: &Job,
    dataset: &Dataset,
    device: &Device,
    warnings: &mut Vec<String>,
) -> Result<(Vec<Candidate>, DataSplit, Option<f64>)> {
    let mut candidates = job.candidates(dataset.actions.head())?;
    if job.algo == AlgoName::Auto && (dataset.continuing_pace().is_some() || !job.data.limit.is_empty()) {
        candidates.retain(|one| one.algo != AlgoName::Network);
        candidates.insert(1, Candidate { algo: AlgoName::Linear, params: toml::Table::new() });
    }
    for candidate in candidates.iter().skip(1) {
        // A setting that does not suit the log is refused now, and not when its turn comes.
        dry_run(&job.of_candidate(candidate), dataset, device).await?;
    }
    let chooses = candidates.len() > 1;
    let determined =
        if chooses || job.evaluation.enabled { determined_share(dataset, job.seed).await } else { None };
    if determined.is_some() {
        candidates.retain(|candidate| !chooses || candidate.algo == AlgoName::Bc);
        warnings.push(format!(
            "the observations determine the logged actions, so this log cannot show what other actions would do{}. {}",
            if chooses { ", and `auto` only copies it" } else { "" },
            ExperimentPlan::new(dataset, &dataset.actions).describe()
        ));
    }
    let mut data_split = DataSplit::new(job, dataset, candidates.len() > 1)?;
    let validation = data_split
        .halves
        .as_ref()
        .map_or_else(|| data_split.split.validation.clone(), |halves| halves.concat());
    if candidates.len() > 1 && !Baseline::new(&dataset.actions, dataset, &validation, None).can_evaluate {
        candidates.truncate(1);
        data_split = DataSplit::new(job, dataset, false)?;
        warnings.push("`auto` cannot compare policies on this log, which needs 8 episodes to spare whose outcomes differ. It trains iql alone.".into());
    }
    if job.algo == AlgoName::Linear && job.model.widths() != Job::default().model.widths() {
        warnings.push(format!(
            "a linear controller has no hidden layers, so `[model]` has no effect. For a network, give {}.",
            ALGO.with(&["network".to_owned()])
        ));
    }
    let unused: Vec<_> =
        job.params.keys().filter(|key| !candidates.iter().any(|one| one.algo.takes(key))).collect();
    if !unused.is_empty() {
        warnings.push(format!(
            "that leaves these `params` without effect: {}. Choose an algorithm with {ALGO}.",
            list_names(&unused)
        ));
    }
    Ok((candidates, data_split, determined))
}

/// The job and its log with the history that `auto` finds a policy to need.
pub fn with_history(mut job: Job, dataset: Dataset, warnings: &mut Vec<String>) -> Result<(Job, Dataset)> {
    let is_open =
        job.algo == AlgoName::Auto && job.data.history.is_none() && dataset.shape().bytes <= MAX_COPIED;
    let Some(history) = is_open.then(|| needed_history(&dataset, job.seed)).flatten() else {
        return Ok((job, dataset));
    };
    job.data.history = Some(history);
    warnings.push(format!(
        "earlier observations foretell much of what happens next, so the policy sees the last {history}. Ask it in the order of time, or give {}.",
        HISTORY.with(&["1".to_owned()])
    ));
    dataset.with_history(history).map(|dataset| (job, dataset))
}
