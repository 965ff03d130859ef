//! The trials so far: which settings to try next, which trial goes on, and which has won.
//!
//! Early stopping is by ASHA (Li et al., 2020, "A System for Massively Parallel Hyperparameter Tuning"), in the
//! form that stops a trial for good instead of pausing it. So no trial ever waits for another.

use std::collections::BTreeSet;

use offbeat_data::{CHANGED, Dataset};
use offbeat_evaluate::Assessment;
use offbeat_policy::error::{Error, Result, require, too_new};
use offbeat_policy::random::Random;
use offbeat_policy::text::count;
use serde::{Deserialize, Serialize};
use toml::Table;

use super::config::{MAX_TRIALS, Sampler};
use super::{Importance, Record, RungScore, Score, Space, Status, tpe};
use crate::run::{Job, Simulation};

/// The version of `study.json` that this build writes, and the newest that it reads.
const VERSION: u64 = 1;
/// The draws that may repeat an earlier trial, before a repeat is accepted.
const PATIENCE: usize = 200;

#[derive(Default, Serialize, Deserialize)]
struct Stored {
    version: u64,
    job: String,
    /// A digest of the log, in hexadecimal.
    log: Option<String>,
    /// The trials that have had a verdict.
    judged: BTreeSet<usize>,
    trials: Vec<Record>,
}

pub struct Study {
    pub space: Space,
    /// Why no trial is run, if none is.
    pub obstacles: Vec<String>,
    stored: Stored,
    /// Trials that were running when it was last stored.
    interrupted: Vec<usize>,
    /// All points of a grid, in random order.
    grid: Vec<Vec<f64>>,
}

#[derive(Serialize)]
pub struct Best {
    pub run: String,
    pub trial: usize,
    pub score: f64,
    pub params: Table,
}

/// What `tune` gives as JSON.
#[derive(Serialize)]
pub struct Outcome {
    pub best: Option<Best>,
    pub trials: Vec<Record>,
    pub importance: Vec<Importance>,
    /// Why there is no winner, or what is doubtful about it.
    pub reasons: Vec<String>,
    /// The winner's.
    pub algo: Option<&'static str>,
    pub evaluation: Option<Assessment>,
    pub simulation: Option<Simulation>,
    pub train_seconds: f64,
    pub device: &'static str,
    /// What the scores are, as a sentence.
    #[serde(skip)]
    pub basis: String,
}

fn grid(space: &Space) -> Result<Vec<Vec<f64>>> {
    let mut points = vec![Vec::new()];
    for (_, range) in &space.ranges {
        let levels = range.levels(space.config.points.unwrap_or(3));
        let message = format!("this grid has more than {MAX_TRIALS} points. Use fewer values, or \"tpe\".");
        require(points.len() * levels.len() <= MAX_TRIALS, "tune.sampler", message)?;
        points = points
            .iter()
            .flat_map(|point| levels.iter().map(move |level| [point, &[*level][..]].concat()))
            .collect();
    }
    let mut seen = BTreeSet::new();
    points.retain(|point| seen.insert(space.params(point).to_string()));
    // A part of it is then a fair sample.
    Random::new(space.job.seed, "grid").shuffle(&mut points);
    Ok(points)
}

impl Study {
    pub fn new(job: &Job) -> Result<Self> {
        let space = Space::new(job)?;
        Ok(Self {
            grid: if space.config.sampler == Sampler::Grid { grid(&space)? } else { Vec::new() },
            stored: Stored { version: VERSION, job: job.to_toml()?, ..Stored::default() },
            obstacles: Vec::new(),
            interrupted: Vec::new(),
            space,
        })
    }

    /// `study.json`.
    pub fn to_json(&self) -> String {
        serde_json::to_string_pretty(&self.stored).unwrap_or_default()
    }

    /// Goes on from a `study.json` of the same job.
    pub fn restore(&mut self, json: &[u8]) -> Result<()> {
        let damaged = |cause: &dyn std::fmt::Display| {
            Error::Damaged(format!("the study is damaged: {cause}. Put back a copy, or start a new study."))
        };
        let value: serde_json::Value = serde_json::from_slice(json).map_err(|cause| damaged(&cause))?;
        if let Some(version) = value["version"].as_u64().filter(|version| *version > VERSION) {
            return Err(Error::PolicyFile(too_new("study", version, VERSION)));
        }
        let mut stored: Stored = serde_json::from_value(value).map_err(|cause| damaged(&cause))?;
        if stored.trials.iter().zip(1..).any(|(record, number)| record.trial != number) {
            return Err(damaged(&"its trials are not numbered from 1"));
        }
        Job::from_toml(&stored.job)?.require_same(&self.space.job)?;
        let begun = stored.trials.len();
        require(
            self.total() >= begun,
            "tune.trials",
            format!("the study has {} already. Give at least as many.", count(begun, "trial")),
        )?;
        // What made a trial crash may have been put right since.
        for Record { result, .. } in &mut stored.trials {
            if result.status == Status::Failed && result.steps == 0 {
                *result = Score::default();
            }
        }
        self.interrupted = stored
            .trials
            .iter()
            .rev()
            .filter(|record| record.result.status == Status::Running)
            .map(|record| record.trial)
            .collect();
        self.stored = Stored { job: std::mem::take(&mut self.stored.job), ..stored };
        Ok(())
    }

    /// Refuses another log than the earlier trials had.
    pub fn require_log(&mut self, log: &Dataset) -> Result<()> {
        let own = format!("{:016x}", log.digest());
        require(*self.stored.log.get_or_insert(own.clone()) == own, "data.train", CHANGED)
    }

    /// The trials that it will have in the end.
    pub fn total(&self) -> usize {
        match self.grid.len() {
            0 => self.space.config.trials.unwrap_or(20),
            points => self.space.config.trials.unwrap_or(points).min(points),
        }
    }

    pub fn trials(&self) -> &[Record] {
        &self.stored.trials
    }

    pub fn ended(&self) -> impl Iterator<Item = &Record> {
        self.trials().iter().filter(|record| record.result.status != Status::Running)
    }

    /// The next trial to run, if any is left.
    pub fn ask(&mut self) -> Option<Record> {
        if let Some(trial) = self.interrupted.pop() {
            return Some(self.trials()[trial - 1].clone());
        }
        let trial = Some(self.trials().len() + 1)
            .filter(|trial| *trial <= self.total() && self.obstacles.is_empty())?;
        let params = self.propose(trial);
        // The same settings with the same seed would only give the same policy.
        let repeats = self.trials().iter().filter(|record| record.params == params).count();
        let seed = self.space.job.seed.wrapping_add(repeats as u64) % (1 << 63);
        let seed = params.get("seed").and_then(toml::Value::as_integer).map_or(seed, i64::cast_unsigned);
        self.stored.trials.push(Record { trial, params, seed, result: Score::default(), rungs: Vec::new() });
        self.trials().last().cloned()
    }

    fn propose(&self, trial: usize) -> Table {
        let (space, mut random) = (&self.space, Random::new(self.space.job.seed, &format!("trial {trial}")));
        let scored = self.trials().iter().filter(|record| record.result.score.is_some()).count();
        let liked = match space.config.sampler {
            Sampler::Grid => return space.params(&self.grid[trial - 1]),
            Sampler::Tpe if trial > tpe::STARTUP && scored > 0 => {
                let mut ranked: Vec<_> = self.trials().iter().collect();
                ranked.sort_by(|a, b| {
                    b.rank_key().0.cmp(&a.rank_key().0).then(b.rank_key().1.total_cmp(&a.rank_key().1))
                });
                let points: Vec<_> = ranked.iter().map(|record| space.point(&record.params)).collect();
                let choices: Vec<_> = space.ranges.iter().map(|(_, range)| range.choices()).collect();
                tpe::propose(&points, scored, &choices, &mut random)
            }
            _ => Vec::new(),
        };
        let points: Vec<_> =
            liked.into_iter().chain((0..PATIENCE).map(|_| space.draw(&mut random))).collect();
        let mut all = points.iter().map(|point| space.params(point));
        let new = all.find(|params| self.trials().iter().all(|record| record.params != *params));
        new.unwrap_or_else(|| space.params(&points[0]))
    }

    /// The score that `trial` needs at the rung `step` to be among the best. There is none until enough others
    /// have been there.
    pub fn threshold(&self, trial: usize, step: u64) -> Option<f64> {
        let others = self.trials().iter().filter(|record| record.trial != trial);
        let at_rungs = others.filter_map(|record| record.rungs.iter().find(|at_rung| at_rung.step == step));
        let mut scores: Vec<_> = at_rungs.map(|at_rung| at_rung.score.unwrap_or(f64::NEG_INFINITY)).collect();
        scores.sort_by(|a, b| b.total_cmp(a));
        let (all, reduction) = (scores.len() + 1, self.space.config.reduction() as usize);
        scores
            .get(all.div_ceil(reduction) - 1)
            .copied()
            .filter(|threshold| all > reduction && threshold.is_finite())
    }

    /// Notes a score at a rung, and says whether the trial goes on.
    pub fn at_rung(&mut self, trial: usize, at_rung: RungScore) -> bool {
        let rungs = &mut self.stored.trials[trial - 1].rungs;
        rungs.retain(|earlier| earlier.step < at_rung.step);
        rungs.push(at_rung);
        at_rung.passes(self.threshold(trial, at_rung.step))
    }

    pub fn tell(&mut self, trial: usize, result: Score) {
        self.stored.trials[trial - 1].result = result;
    }

    /// The trials that have a score, the best first.
    pub fn ranking(&self) -> Vec<(&Record, f64)> {
        let mut all: Vec<_> =
            self.trials().iter().filter_map(|record| Some((record, record.result.score?))).collect();
        all.sort_by(|a, b| b.1.total_cmp(&a.1));
        all
    }

    /// The best trial and its job, which is about to be judged.
    pub fn take_winner(&mut self) -> Result<Option<(usize, Job)>> {
        let Some(&(best, _)) = self.ranking().first() else { return Ok(None) };
        let (trial, job) = (best.trial, self.space.trial(&best.params, best.seed)?);
        self.stored.judged.insert(trial);
        Ok(Some((trial, job)))
    }

    /// What the scores are, as a sentence.
    pub fn basis(&self) -> String {
        if let Some(metric) = &self.space.config.metric {
            return format!(
                "A score is the metric {metric:?}, as training last logged it for the policy that the trial kept."
            );
        }
        match self.space.job.env {
        Some(_) => format!("A score is the mean return of {} in the simulator, with the same starts for every trial.", count(self.space.config.episodes(), "episode")),
        None => "A score is the lower bound of the gain per episode on validation episodes, which no trial learned from.".into(),
    }
    }

    fn reasons(&self) -> Vec<String> {
        let mut reasons = self.obstacles.clone();
        if self.ranking().is_empty() {
            for status in [Status::Unjudged, Status::Failed] {
                let own: Vec<_> = self.ended().filter(|record| record.result.status == status).collect();
                let what =
                    if status == Status::Failed { "failed" } else { "could not be judged on this log" };
                reasons.extend(own.first().map(|first| {
                    let why = first.result.reason.as_deref().unwrap_or_default();
                    format!("{} {what}. Trial {}: {why}", count(own.len(), "trial"), first.trial)
                }));
            }
        }
        if self.obstacles.is_empty() && self.ended().count() < self.total() {
            reasons.push(format!(
                "The study was ended after {} of {}.",
                self.ended().count(),
                count(self.total(), "trial")
            ));
        }
        if let winners @ 2.. = self.stored.judged.len() {
            reasons.push(format!("The study was extended, and {winners} winners have now been tested on the same episodes. Each test is another chance of a false gain."));
        }
        if self.space.ranges.iter().any(|(key, _)| key.starts_with("env.config") || key == "env.time_limit") {
            reasons.push("Each trial was scored with its own settings of the environment. If those change the rewards or the task, the best score may only be the easiest.".into());
        }
        if self.space.config.trials.is_some_and(|trials| trials > self.total()) {
            reasons.push(format!("The grid has only {}.", count(self.total(), "point")));
        }
        reasons
    }

    /// Without the winner's verdict. `folder` gives that of a trial.
    pub fn outcome(
        &self,
        folder: impl Fn(usize) -> String,
        train_seconds: f64,
        device: &'static str,
    ) -> Outcome {
        let best = self.ranking().first().copied();
        Outcome {
            best: best.map(|(best, score)| Best {
                run: folder(best.trial),
                trial: best.trial,
                score,
                params: best.params.clone(),
            }),
            trials: self.trials().to_vec(),
            importance: self.space.importance(self.ended()),
            reasons: self.reasons(),
            algo: best
                .and_then(|(best, _)| Some(self.space.trial(&best.params, best.seed).ok()?.algo.as_str())),
            evaluation: None,
            simulation: None,
            train_seconds,
            device,
            basis: self.basis(),
        }
    }
}
