//! The state machine of an online run. The caller owns the loop, the clock and the files.

use serde::Serialize;

use super::collector::Collector;
use super::pupil::{Pupil, student, teacher};
use super::selection::Selection;
use super::tally::Tally;
use super::{Control, Evaluated, Examiner, Hook, Iteration, Score};
use crate::algo::AlgoName;
use crate::algo::online::{Method, OnlineConfig, Student};
use crate::data::{DataConfig, Dataset};
use crate::env::{EnvConfig, Environment, Seat, Team, check};
use crate::error::{Error, Result, require};
use crate::nn::{Device, EXPLODED};
use crate::policy::{Policy, Schooling};
use crate::run::{Counting, Job, Simulation};
use crate::stats::Interval;
use crate::text::count;

type Reader<'a> = &'a mut dyn FnMut(&DataConfig) -> Result<Dataset>;
type Maker<'a> = &'a dyn Fn() -> Box<dyn Method>;

/// What a job names, opened by the caller.
pub struct Setup<'a> {
    pub env: Box<dyn Environment>,
    /// Absent if evaluation is turned off.
    pub examiner: Option<Box<dyn Examiner>>,
    pub hooks: Vec<Box<dyn Hook>>,
    /// The policies of `start_from`.
    pub starts: Vec<Policy>,
    /// Reads `data.train`.
    pub read: Option<Reader<'a>>,
    /// A Rust program's own algorithm.
    pub method: Option<Maker<'a>>,
}

impl Setup<'_> {
    pub fn new(env: Box<dyn Environment>, examiner: Option<Box<dyn Examiner>>) -> Self {
        Self { env, examiner, hooks: Vec::new(), starts: Vec::new(), read: None, method: None }
    }
}

/// One policy of a finished run.
#[derive(Clone, Debug, Serialize)]
pub struct Standing {
    pub name: String,
    pub agents: Vec<String>,
    /// Of one of its agents, in the episodes of the simulation.
    pub mean_return: Option<Interval>,
}

/// What a run did. `train --json` prints it.
#[derive(Clone, Debug, Serialize)]
pub struct Outcome {
    pub algo: &'static str,
    pub steps: u64,
    pub env_steps: u64,
    pub agent_steps: u64,
    pub episodes: u64,
    pub updates: u64,
    /// The step whose policies are delivered.
    pub kept_step: u64,
    pub stopped_by_hook: bool,
    /// A verdict needs a log, so this is always null.
    pub evaluation: (),
    pub evaluations: Vec<Evaluated>,
    /// The delivered policies on fresh episodes.
    pub simulation: Option<Simulation>,
    pub policies: Vec<Standing>,
    pub warnings: Vec<String>,
}

/// An online job with every default filled in, but for the number of workers.
pub fn with_defaults(job: &Job) -> Result<(Job, EnvConfig)> {
    job.validate()?;
    let (mut job, config) = (job.clone(), OnlineConfig::new(job.algo, job.params.clone())?);
    let (env, is_ppo) = (job.env.get_or_insert_default(), job.algo == AlgoName::Ppo);
    env.count.get_or_insert(env.workers.unwrap_or(1).max(if is_ppo { 4 } else { 1 }));
    let env = env.clone();
    job.params = config.to_table()?;
    job.report_every.get_or_insert(if is_ppo { config.first_update().0 } else { 1000 });
    if job.evaluation.enabled {
        job.evaluation.episodes.get_or_insert(10);
        job.evaluation.parallel.get_or_insert(env.is_python());
        job.evaluation.keep_best.get_or_insert(true);
    }
    Ok((job, env))
}

pub struct Training {
    job: Job,
    env: EnvConfig,
    /// Absent for a program's own algorithm.
    config: Option<OnlineConfig>,
    pupils: Vec<Pupil>,
    seats: Vec<Seat>,
    collector: Collector,
    tally: Tally,
    hooks: Vec<Box<dyn Hook>>,
    selection: Option<Selection>,
    /// The evaluations that a line of metrics has shown.
    shown: usize,
    confirmed: Option<Score>,
    stopped: bool,
    iterations: Vec<Iteration>,
    /// The policies at the latest line of metrics, when they were sound.
    latest: (u64, Vec<Policy>),
    /// Those that hooks asked to keep, each with its step, until the caller takes them.
    pub checkpoints: Vec<(u64, Vec<Policy>)>,
    pub warnings: Vec<String>,
}

impl Training {
    /// Refuses whatever would stop the run later.
    pub fn new(job: &Job, device: &Device, setup: Setup) -> Result<Self> {
        let Setup { mut env, mut examiner, hooks, starts, read, method } = setup;
        let (job, env_config) = with_defaults(job)?;
        let (config, agents) =
            (OnlineConfig::new(job.algo, job.params.clone())?, env.roster().agents.clone());
        let (roles, mut pupils, mut warnings) = (job.agents.roles(&agents)?, Vec::new(), Vec::new());
        let (mut seats, mut teachers) = (vec![0; agents.len()], Vec::new());
        for (policy, role) in roles.iter().enumerate() {
            let teacher = teacher(&starts, role)?;
            let (mut student, feed) =
                student(&job, role, &agents[role.agents[0]], teacher, device, &mut warnings)?;
            student.policy.origin.algo = if method.is_some() { "own" } else { job.algo.as_str() }.to_owned();
            let schooling = Schooling {
                env: toml::to_string(&env_config.portable()).unwrap_or_default(),
                name: role.name.clone(),
                agents: role.agents.iter().map(|agent| agents[*agent].name.clone()).collect(),
                patterns: role.patterns.clone(),
            };
            teachers.extend(teacher.cloned().map(|mut teacher| {
                teacher.origin.schooling = Some(schooling.clone());
                teacher
            }));
            role.agents.iter().for_each(|agent| seats[*agent] = policy);
            let method = method.map_or_else(
                || config.start(&job.model, &mut student, teacher.cloned()),
                |make| Ok(make()),
            )?;
            pupils.push(Pupil { student, method, feed, schooling });
        }
        let is_alike = examiner
            .as_mut()
            .map(|examiner| examiner.roster())
            .transpose()?
            .is_none_or(|own| own.agents == agents);
        require(
            is_alike,
            "env.id",
            "its copies for training and for evaluation differ in their agents or spaces. Make them alike.",
        )?;
        warnings.extend(check(&mut *env, job.seed)?);
        if !job.data.train.is_empty() {
            let read = read.filter(|_| pupils.len() == 1);
            let message =
                "a log can fill the replay of only one policy, and only in the command. Leave it out.";
            let read = read.ok_or_else(|| Error::Setting("data.train".into(), message.into()))?;
            let log = read(&job.data.clone().for_policy(teachers.first().unwrap_or(&pupils[0].snapshot()))?)?;
            pupils[0].study(&log)?;
        }
        let (first, key) = config.first_update();
        if job.steps < first && method.is_none() {
            warnings.push(format!(
                "nothing will be learned: the first update comes after {}. Raise `steps`, or lower `{key}`.",
                count(first as usize, "step")
            ));
        }
        let mut training = Self {
            config: method.is_none().then_some(config),
            seats: seats.iter().map(|&policy| Seat { policy, feed: pupils[policy].feed.clone() }).collect(),
            collector: Collector::new(env, env_config.count.unwrap_or(1), seats, job.seed),
            selection: examiner.map(|examiner| Selection::new(examiner, &job)),
            latest: (
                0,
                if teachers.is_empty() { pupils.iter().map(Pupil::snapshot).collect() } else { teachers },
            ),
            tally: Tally::default(),
            shown: 0,
            confirmed: None,
            stopped: false,
            iterations: Vec::new(),
            checkpoints: Vec::new(),
            env: env_config,
            job,
            pupils,
            hooks,
            warnings,
        };
        // The start takes part, so that fine-tuning never delivers what did worse than it.
        let team = training.team(training.latest.1.clone());
        training
            .selection
            .as_mut()
            .filter(|_| !starts.is_empty())
            .map(|selection| selection.examine(0, 0, team))
            .transpose()?;
        Ok(training)
    }

    pub fn job(&self) -> &Job {
        &self.job
    }

    pub fn steps(&self) -> u64 {
        match self.job.agents.count_steps_by {
            Counting::EnvSteps => self.collector.env_steps,
            Counting::AgentSteps => self.collector.agent_steps,
        }
    }

    fn updates(&self) -> u64 {
        self.pupils.iter().map(|pupil| pupil.student.updates).sum()
    }

    pub fn is_done(&self) -> bool {
        self.stopped || self.steps() >= self.job.steps
    }

    pub fn iterations(&self) -> &[Iteration] {
        &self.iterations
    }

    pub fn evaluations(&self) -> &[Evaluated] {
        self.selection.as_ref().map_or(&[], |selection| &selection.history)
    }

    /// The policies at the latest line of metrics.
    pub fn latest(&self) -> &[Policy] {
        &self.latest.1
    }

    /// The policies to deliver if the run ended now, and their step.
    pub fn kept(&self) -> (u64, &[Policy]) {
        let best = self.selection.as_ref().and_then(|selection| selection.best.as_ref());
        best.map_or((self.latest.0, &self.latest.1), |(best, team)| (best.step, &team.policies))
    }

    fn team(&self, policies: Vec<Policy>) -> Team {
        Team { policies, seats: self.seats.clone() }
    }

    /// Takes up to `rounds` steps in every copy and learns from them. Says whether [`Training::report`] is due.
    pub async fn learn(&mut self, rounds: usize) -> Result<bool> {
        let (every, mut is_due) = (self.job.report_every.unwrap_or(1), false);
        for _ in 0..rounds {
            self.round().await.map_err(|error| self.dated(error))?;
            let (step, then) = (self.steps(), self.iterations.last().map_or(0, |line| line.step));
            let crosses = |every: u64| every > 0 && step / every > then / every;
            is_due = self.is_done() || crosses(every) || crosses(self.job.evaluation.every);
            if is_due {
                break;
            }
        }
        Ok(is_due)
    }

    async fn round(&mut self) -> Result<()> {
        self.collector.round(&mut self.pupils, &mut self.tally.info)?;
        let step = self.steps();
        for Pupil { student, method, .. } in &mut self.pupils {
            method.learn(student, step).await?;
        }
        for mut episode in std::mem::take(&mut self.collector.finished) {
            episode.step = step;
            let policies = self.pupils.iter().map(|pupil| &pupil.schooling);
            self.tally.add_episode(&episode, self.collector.roster().agents.len(), policies);
            self.ask_hooks(|hook, control| hook.on_episode_end(&episode, control))?;
        }
        Ok(())
    }

    /// Writes a line of metrics, with an evaluation if one is due. The last also confirms the policies.
    pub async fn report(&mut self) -> Result<()> {
        self.write_line().await.map_err(|error| self.dated(error))
    }

    async fn write_line(&mut self) -> Result<()> {
        let (step, updates, Collector { env_steps, agent_steps, .. }) =
            (self.steps(), self.updates(), &self.collector);
        let (env_steps, agent_steps, episodes) = (*env_steps, *agent_steps, self.tally.episodes);
        let metrics = self.tally.returns.take("").chain(self.tally.info.take("info/")).collect();
        let (mut line, is_alone) =
            (Iteration { step, env_steps, agent_steps, episodes, updates, metrics }, self.pupils.len() == 1);
        for Pupil { student, schooling, .. } in &mut self.pupils {
            let losses = student.losses.take().await?;
            if !losses.values().all(|loss| loss.is_finite())
                || !student.policy.params.iter().all(|param| param.abs() < EXPLODED)
            {
                return Err(Student::diverged());
            }
            let prefix = if is_alone { String::new() } else { format!("policy/{}/", schooling.name) };
            line.metrics
                .extend(losses.into_iter().map(|(name, loss)| (format!("{prefix}{name}"), loss.into())));
        }
        if updates > 0 {
            self.latest = (step, self.pupils.iter().map(Pupil::snapshot).collect());
        }
        self.evaluate(&mut line)?;
        self.ask_hooks(|hook, control| hook.on_iteration(&line, control))?;
        // A hook may have made this the last line.
        self.evaluate(&mut line)?;
        line.metrics.extend(self.tally.custom.take("custom/"));
        self.iterations.push(line);
        if self.is_done() {
            let team = self.team(self.kept().1.to_vec());
            self.confirmed = self.selection.as_mut().map(|selection| selection.confirm(team)).transpose()?;
        }
        let endless =
            self.selection.as_ref().and_then(|selection| self.env.warn_of_endless(selection.longest));
        let endless = endless.filter(|warning| !self.warnings.contains(warning));
        self.warnings.extend(endless);
        Ok(())
    }

    fn evaluate(&mut self, line: &mut Iteration) -> Result<()> {
        let is_last = self.is_done();
        let is_due = self
            .selection
            .as_ref()
            .is_some_and(|selection| selection.is_due(line.step, line.updates, is_last));
        let team = is_due.then(|| self.team(self.latest.1.clone()));
        let Some(selection) = &mut self.selection else { return Ok(()) };
        team.map(|team| selection.examine(line.step, line.updates, team)).transpose()?;
        is_last.then(|| selection.collect()).transpose()?;
        if let Some(found) =
            selection.history[std::mem::replace(&mut self.shown, selection.history.len())..].last()
        {
            line.metrics.extend([
                ("evaluation_return".into(), found.mean_return),
                ("evaluation_step".into(), found.step as f64),
            ]);
        }
        Ok(())
    }

    fn ask_hooks(&mut self, ask: impl Fn(&mut dyn Hook, &mut Control) -> Result<()>) -> Result<()> {
        for at in 0..self.hooks.len() {
            let mut control = Control::default();
            ask(&mut *self.hooks[at], &mut control)?;
            control.metrics.iter().try_for_each(|(name, value)| self.tally.add_custom(name, *value))?;
            for (key, value) in control.settings {
                require(
                    self.config.is_some(),
                    "hooks",
                    "an algorithm of your own has no `[params]` to set.",
                )?;
                let changed =
                    self.config.as_ref().map(|config| config.with(key.trim_start_matches("params."), value));
                self.config = changed
                    .transpose()
                    .map_err(|error| Error::Setting("hooks".into(), format!("it changed the {error}")))?;
                self.pupils
                    .iter_mut()
                    .zip(self.config.iter().cycle())
                    .for_each(|(pupil, config)| pupil.method.configure(config));
            }
            self.stopped |= control.stop;
            if control.checkpoint && self.checkpoints.last().is_none_or(|(step, _)| *step < self.steps()) {
                self.checkpoints.push((self.steps(), self.pupils.iter().map(Pupil::snapshot).collect()));
            }
        }
        Ok(())
    }

    fn dated(&self, error: Error) -> Error {
        let dated = |message| format!("after {} of the run, {message}", count(self.steps() as usize, "step"));
        match error {
            Error::Data(place, message) => Error::Data(place, dated(message)),
            Error::Setting(key, message) => Error::Setting(key, dated(message)),
            Error::Failed(message) => Error::Failed(dated(message)),
            error => error,
        }
    }

    pub fn outcome(&self) -> Outcome {
        let simulation = self.confirmed.as_ref().and_then(|score| {
            let policy = Interval::of_mean(&score.returns)?;
            Some(Simulation {
                env: self.env.portable().id,
                episodes: score.returns.len(),
                policy,
                behaviour: None,
                gain: None,
            })
        });
        let standing = |(at, Pupil { schooling, .. }): (usize, &Pupil)| Standing {
            name: schooling.name.clone(),
            agents: schooling.agents.clone(),
            mean_return: self.confirmed.as_ref().and_then(|score| Interval::of_mean(&score.by_policy[at])),
        };
        Outcome {
            algo: self.job.algo.as_str(),
            steps: self.steps(),
            env_steps: self.collector.env_steps,
            agent_steps: self.collector.agent_steps,
            episodes: self.tally.episodes,
            updates: self.updates(),
            kept_step: self.kept().0,
            stopped_by_hook: self.stopped,
            evaluation: (),
            evaluations: self.evaluations().to_vec(),
            simulation,
            policies: self.pupils.iter().enumerate().map(standing).collect(),
            warnings: self.warnings.clone(),
        }
    }
}
