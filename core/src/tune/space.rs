//! The `[search]` table of a job, and the job of each trial.

use offbeat_learn::algo::AlgoName;
use offbeat_policy::error::{Error, Result, require};
use offbeat_policy::random::Random;
use toml::{Table, Value};

use super::{Range, TuneConfig};
use crate::run::{Job, JobText};

const MAX_KEYS: usize = 64;
/// The keys of `[data]` that change neither the episodes nor their rewards.
const DATA_KEYS: [&str; 2] = ["data.action_low", "data.action_high"];
/// Those that change what is observed. A log overestimates the trial that hides what its logger acted on.
const OBS_KEYS: [&str; 3] = ["data.history", "data.obs", "data.ignore"];
/// The random settings of the other keys with which a value is tried, before it is refused.
const CONTEXTS: usize = 40;

#[derive(Clone)]
pub struct Space {
    pub job: Job,
    pub config: TuneConfig,
    pub(crate) ranges: Vec<(String, Range)>,
    pub is_online: bool,
    /// The steps at which trials are compared.
    pub rungs: Vec<u64>,
}

/// Takes `"params.lr" = …` and `params.lr = …` alike.
fn flatten(table: &Table, path: &str, ranges: &mut Vec<(String, Range)>) -> Result<()> {
    for (name, value) in table {
        let key = format!("{path}{name}");
        match value {
            Value::Table(inner) if !inner.is_empty() && inner.values().all(Value::is_table) => {
                flatten(inner, &format!("{key}."), ranges)?
            }
            _ => {
                let refuse = |message| Error::Setting(format!("search.{key}"), message);
                let overlaps = |other: &str| {
                    format!("{key}.").starts_with(&format!("{other}."))
                        || other.starts_with(&format!("{key}."))
                };
                if let Some((other, _)) = ranges.iter().find(|(other, _)| overlaps(other)) {
                    return Err(refuse(format!("sets what `{other}` sets too. Keep one of the two.")));
                }
                ranges.push((key.clone(), Range::new(value).map_err(refuse)?));
            }
        }
    }
    Ok(())
}

fn refuse_unfair(key: &str, is_online: bool, is_played: bool) -> Result<()> {
    if OBS_KEYS.contains(&key) {
        let message = "can vary only if a simulator gives the scores. On a log, a trial that cannot see what the logger acted on gets a false gain, and would win. Give all that the logger saw, outside `[search]`.";
        return require(is_played, &format!("search.{key}"), message);
    }
    let is_fixed = match key.split('.').next().unwrap_or(key) {
        "search" | "tune" | "version" | "device" | "hooks" | "start_from" => true,
        "data" => !DATA_KEYS.contains(&key),
        "evaluation" => !is_online,
        "env" => !is_online || ["env", "env.id"].contains(&key),
        _ => false,
    };
    let message = "must be the same in all trials, so that their scores can be compared. Give it outside `[search]`, and make a study for each value.";
    require(!is_fixed, &format!("search.{key}"), message)
}

impl Space {
    /// Refuses all that can be refused without the data.
    pub fn new(job: &Job) -> Result<Self> {
        let mut ranges = Vec::new();
        flatten(&job.search, "", &mut ranges)?;
        let message = format!(
            "must have from 1 to {MAX_KEYS} keys to vary. Add a table [search] with lines such as: \"params.lr\" = {{ log_uniform = [1e-4, 1e-2] }}"
        );
        require((1..=MAX_KEYS).contains(&ranges.len()), "search", message)?;
        if job.algo == AlgoName::Auto && ranges.iter().all(|(key, _)| key != "algo") {
            // Those that take every kind of action, unless a key belongs to another.
            let keys: Vec<_> = ranges
                .iter()
                .filter_map(|(key, _)| key.strip_prefix("params."))
                .chain(job.params.keys().map(String::as_str))
                .collect();
            let mut algos = vec![AlgoName::Iql, AlgoName::Marwil];
            for other in [AlgoName::Cql, AlgoName::Td3bc, AlgoName::Boost] {
                if keys.iter().any(|key| other.takes(key) && !algos.iter().any(|algo| algo.takes(key))) {
                    algos.push(other);
                }
            }
            // A key of trees says that the log has single decisions, and what to vary on them.
            algos.retain(|algo| {
                *algo == AlgoName::Boost || !keys.iter().any(|key| AlgoName::Boost.takes(key))
            });
            ranges.push((
                "algo".into(),
                Range::Choice(algos.iter().map(|algo| algo.as_str().into()).collect()),
            ));
        }
        let mut space = Self {
            job: job.clone(),
            config: TuneConfig::of(job)?,
            ranges,
            is_online: false,
            rungs: Vec::new(),
        };
        let algos = space.algos();
        space.is_online = algos.iter().any(|algo| algo.is_online());
        require(
            space.is_online || space.config.metric.is_none(),
            "tune.metric",
            "is only for online training. Leave it out.",
        )?;
        let is_mixed =
            algos.iter().any(|algo| algo.is_online() != space.is_online || *algo == AlgoName::Auto);
        require(
            !is_mixed,
            "search.algo",
            "must name only algorithms for a log, or only those for a simulator, and not `auto`.",
        )?;
        space
            .ranges
            .iter()
            .try_for_each(|(key, _)| refuse_unfair(key, space.is_online, job.env.is_some()))?;
        let message = "a study holds episodes out instead. Leave it out.";
        require(job.evaluation.cross_fit != Some(true), "evaluation.cross_fit", message)?;
        let longest = space.samples()?.iter().map(|job| job.steps).max().unwrap_or(job.steps);
        space.rungs = space.config.rungs(longest);
        let message = "leaves no rung. Give at most half of `steps`.";
        require(space.config.min_steps.is_none() || !space.rungs.is_empty(), "tune.min_steps", message)?;
        Ok(space)
    }

    fn algos(&self) -> Vec<AlgoName> {
        match self.ranges.iter().find(|(key, _)| key == "algo") {
            Some((_, Range::Choice(names))) => {
                names.iter().filter_map(|name| name.clone().try_into().ok()).collect()
            }
            _ => vec![self.job.algo],
        }
    }

    /// A valid job for each end of a range and each choice. A value that is valid with no others is refused.
    pub fn samples(&self) -> Result<Vec<Job>> {
        let (mut random, mut jobs, mut refusal) = (Random::new(0, "search"), Vec::new(), None);
        for (at, (key, range)) in self.ranges.iter().enumerate() {
            for share in range.levels(2) {
                let mut attempt = || {
                    let mut point = self.draw(&mut random);
                    point[at] = share;
                    let params = self.params(&point);
                    self.trial(&params, self.job.seed).map(|job| params.contains_key(key).then_some(job))
                };
                let mut errors = Vec::new();
                let found =
                    (0..CONTEXTS).find_map(|_| attempt().map_err(|error| errors.push(error)).ok().flatten());
                let own = errors.iter().find_map(|error| match error {
                    Error::Setting(named, message)
                        if named.starts_with(key.as_str()) || key.starts_with(named.as_str()) =>
                    {
                        Some(message)
                    }
                    _ => None,
                });
                match (found, own) {
                    (Some(job), _) => jobs.push(job),
                    (None, Some(message)) => {
                        let is_fraction =
                            range.choices() == 0 && self.takes_only_integers(key, &range.at(share));
                        let hint = if is_fraction { " Use a range `integer` or `log_integer`." } else { "" };
                        return Err(Error::Setting(
                            format!("search.{key}"),
                            format!("at {}: {message}{hint}", range.at(share)),
                        ));
                    }
                    // Another key is at fault, which may come later.
                    (None, None) => refusal = refusal.or(errors.pop()),
                }
            }
        }
        refusal.map_or(Ok(jobs), Err)
    }

    /// Whether the job reads a whole number near `value` for `key`, but not the same as a fraction.
    fn takes_only_integers(&self, key: &str, value: &Value) -> bool {
        let Some(whole) = value.as_float().map(|value| value.ceil().max(1.0)) else { return false };
        let mut params = self.params(&self.draw(&mut Random::new(0, "search")));
        let mut is_refused = |value: Value| {
            params.insert(key.to_owned(), value);
            matches!(self.trial(&params, self.job.seed), Err(Error::Setting(named, _)) if named == key)
        };
        is_refused(whole.into()) && !is_refused((whole as i64).into())
    }

    pub(super) fn draw(&self, random: &mut Random) -> Vec<f64> {
        self.ranges.iter().map(|_| random.uniform(0.0, 1.0)).collect()
    }

    /// Whether `key` of `[params]` is only for other algorithms than a trial's.
    fn is_unused(&self, key: &str, params: &Table) -> bool {
        let own = params.get("algo").and_then(|name| name.clone().try_into::<AlgoName>().ok());
        own.is_some_and(|own| !own.takes(key)) && self.algos().iter().any(|algo| algo.takes(key))
    }

    /// The settings at a share of each range.
    pub(super) fn params(&self, point: &[f64]) -> Table {
        let all: Table = self
            .ranges
            .iter()
            .zip(point)
            .map(|((key, range), share)| (key.clone(), range.at(*share)))
            .collect();
        let is_used = |key: &str| key.strip_prefix("params.").is_none_or(|key| !self.is_unused(key, &all));
        all.clone().into_iter().filter(|(key, _)| is_used(key)).collect()
    }

    /// The reverse. A key that a trial does not use has no share.
    pub(crate) fn point(&self, params: &Table) -> Vec<Option<f64>> {
        self.ranges.iter().map(|(key, range)| range.share_of(params.get(key)?)).collect()
    }

    /// The checked job of a trial.
    pub fn trial(&self, params: &Table, seed: u64) -> Result<Job> {
        let mut base = Job { search: Table::new(), tune: Table::new(), seed, ..self.job.clone() };
        base.params.retain(|key, _| !self.is_unused(key, params));
        if !self.is_online && base.judges_own_log() {
            base.evaluation.test_share = Some(base.test_share());
        }
        let mut text = JobText::of(&base)?;
        params.iter().try_for_each(|(key, value)| text.set(key, Some(value.clone())))?;
        let mut job = text.job()?;
        let reads_alike = |key: &String| {
            !key.starts_with("data.") || ["data.history", "data.block"].contains(&key.as_str())
        };
        job.data.resumed = base.data.resumed.filter(|_| params.keys().all(reads_alike));
        Ok(job)
    }
}
