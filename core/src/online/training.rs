//! The state machine of an online run. The caller owns the loop, the clock and the files.

use super::collector::Collector;
use super::pupil::{Pupil, student, teacher};
use super::selection::Selection;
use super::tally::Tally;
use super::{Control, Evaluated, Hook, Iteration, Outcome, Score, Setup, Standing, with_defaults};
use crate::algo::online::{OnlineConfig, Student};
use crate::env::{EnvConfig, Seat, Team, check};
use crate::error::{Error, Result, require};
use crate::nn::{Device, EXPLODED};
use crate::policy::{Policy, Schooling};
use crate::run::{Counting, Job, Simulation};
use crate::state::Vault;
use crate::stats::Interval;
use crate::text::count;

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
    /// Whether a hook has ended it.
    stopped: bool,
    /// Whether its last report is made.
    is_done: bool,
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
            is_done: false,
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

    pub fn updates(&self) -> u64 {
        self.pupils.iter().map(|pupil| pupil.student.updates).sum()
    }

    pub fn is_done(&self) -> bool {
        self.is_done
    }

    /// Whether no step is left. Only the last report may be.
    pub fn is_spent(&self) -> bool {
        self.stopped || self.steps() >= self.job.steps
    }

    /// Makes the next report the last.
    pub fn cut_short(&mut self) {
        self.job.steps = self.steps();
    }

    /// All that steps and reports change. Before the last report, this is a state that a longer run passes
    /// through too. A hook's wish to stop holds until the run is given other `steps`.
    pub fn keep(&mut self, vault: &mut Vault) -> Result<()> {
        if let Some(config) = &mut self.config {
            config.keep(self.job.algo, vault)?;
            self.pupils.iter_mut().for_each(|pupil| pupil.method.configure(config));
        }
        let inputs = |pupil: &Pupil| {
            (pupil.schooling.agents.clone(), pupil.student.policy.interface.obs_names.clone())
        };
        let is_alike = vault.agrees("spaces", &self.pupils.iter().map(inputs).collect::<Vec<_>>())?;
        require(
            is_alike,
            "env.id",
            "has other agents or observations than when the run began. Put it back as it was.",
        )?;
        for (at, Pupil { student, method, .. }) in self.pupils.iter_mut().enumerate() {
            vault.inside(&format!("student.{at}"), |vault| student.keep(vault))?;
            vault.inside(&format!("method.{at}"), |vault| method.keep(vault))?;
        }
        vault.inside("collector", |vault| self.collector.keep(&mut self.pupils, vault))?;
        if let Some(selection) = &mut self.selection {
            let seat = |policies| Team { policies, seats: self.seats.clone() };
            vault.inside("selection", |vault| selection.keep(seat, vault))?;
        }
        vault.value("stopped", &mut self.stopped)?;
        self.stopped &= vault.agrees("steps", &self.job.steps)?;
        vault.value("tally", &mut self.tally)?;
        vault.value("shown", &mut self.shown)?;
        vault.value("iterations", &mut self.iterations)?;
        vault.value("latest_step", &mut self.latest.0)?;
        vault.policies("latest", &mut self.latest.1)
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
        for _ in 0..rounds {
            if self.is_due() {
                break;
            }
            self.round().await.map_err(|error| self.dated(error))?;
        }
        Ok(self.is_due())
    }

    fn is_due(&self) -> bool {
        let (step, then) = (self.steps(), self.iterations.last().map_or(0, |line| line.step));
        let crosses = |every: u64| every > 0 && step / every > then / every;
        self.is_spent() || crosses(self.job.report_every.unwrap_or(1)) || crosses(self.job.evaluation.every)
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
        // A run that was resumed or cut short may end at a step that has its line.
        let step = self.steps();
        let written = match self.iterations.pop_if(|line| line.step == step) {
            Some(mut line) => self.evaluate(&mut line).map(|()| self.iterations.push(line)),
            None => self.write_line().await,
        };
        written.and_then(|()| self.conclude()).map_err(|error| self.dated(error))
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
        Ok(())
    }

    fn conclude(&mut self) -> Result<()> {
        self.is_done = self.is_spent();
        if self.is_done {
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
        let is_last = self.is_spent();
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
