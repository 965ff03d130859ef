//! The state machine of an online run. The caller owns the loop, the clock and the files.

use offbeat_learn::algo::OnlineConfig;
use offbeat_learn::algo::online::AgentState;
use offbeat_learn::env::{Assignment, EnvConfig, PolicyMap, check};
use offbeat_learn::nn::{Device, EXPLODED};
use offbeat_policy::checkpoint::Checkpoint;
use offbeat_policy::error::{Error, Result, require};
use offbeat_policy::stats::Interval;
use offbeat_policy::text::count;
use offbeat_policy::{OnlineOrigin, TrainedPolicy};

use super::collector::Collector;
use super::metrics::RunningMetrics;
use super::selection::Selection;
use super::trainer::{PolicyTrainer, initial, state};
use super::{Control, EvalResult, Evaluated, Hook, Iteration, Outcome, PolicyReturn, Setup, with_defaults};
use crate::run::{Counting, Job, Next, Simulation};

pub struct Training {
    job: Job,
    env: EnvConfig,
    /// Absent for a program's own algorithm.
    config: Option<OnlineConfig>,
    trainers: Vec<PolicyTrainer>,
    assignments: Vec<Assignment>,
    collector: Collector,
    metrics: RunningMetrics,
    hooks: Vec<Box<dyn Hook>>,
    selection: Option<Selection>,
    /// The evaluations that a line of metrics has shown.
    reported_evaluations: usize,
    confirmed: Option<EvalResult>,
    /// Whether a hook has ended it.
    stopped: bool,
    has_last_checkpoint: bool,
    /// Whether its last report is made.
    is_done: bool,
    iterations: Vec<Iteration>,
    /// The policies at the latest line of metrics, when they were sound.
    latest: (u64, Vec<TrainedPolicy>),
    /// Those that hooks asked to keep, each with its step, until the caller takes them.
    pub checkpoints: Vec<(u64, Vec<TrainedPolicy>)>,
    pub warnings: Vec<String>,
}

impl Training {
    /// Refuses whatever would stop the run later.
    pub fn new(job: &Job, device: &Device, setup: Setup) -> Result<Self> {
        let Setup { mut env, mut eval_worker, hooks, starts, read, algorithm } = setup;
        let (job, env_config) = with_defaults(job)?;
        let (config, agents) =
            (OnlineConfig::new(job.algo, job.params.clone())?, env.env_spec().agents.clone());
        let (specs, mut trainers, mut warnings) = (job.agents.specs(&agents)?, Vec::new(), Vec::new());
        let (mut assignments, mut initials) = (vec![0; agents.len()], Vec::new());
        let mut states = Vec::new();
        for spec in &specs {
            let initial = initial(&starts, spec)?;
            states
                .push((initial, state(&job, spec, &agents[spec.agents[0]], initial, device, &mut warnings)?));
        }
        let widths =
            specs.iter().zip(&states).map(|(spec, (_, (_, adapter)))| spec.agents.len() * adapter.width());
        let joint_width = job.agents.joint_width(agents.len(), widths.sum())?;
        for (policy, (spec, (initial, (mut state, adapter)))) in specs.iter().zip(states).enumerate() {
            state.joint_width = joint_width;
            state.policy.origin.algo = if algorithm.is_some() { "own" } else { job.algo.as_str() }.to_owned();
            let online = OnlineOrigin {
                env: toml::to_string(&env_config.portable()).unwrap_or_default(),
                name: spec.name.clone(),
                agents: spec.agents.iter().map(|agent| agents[*agent].name.clone()).collect(),
                patterns: spec.patterns.clone(),
            };
            initials.extend(initial.cloned().map(|mut initial| {
                initial.origin.online = Some(online.clone());
                initial
            }));
            spec.agents.iter().for_each(|agent| assignments[*agent] = policy);
            let algorithm = algorithm
                .map_or_else(|| config.start(&job.model, &mut state, initial.cloned()), |make| Ok(make()))?;
            trainers.push(PolicyTrainer { state, algorithm, adapter, online });
        }
        let is_alike = eval_worker
            .as_mut()
            .map(|eval_worker| eval_worker.env_spec())
            .transpose()?
            .is_none_or(|own| own.agents == agents);
        require(
            is_alike,
            "env.id",
            "its copies for training and for evaluation differ in their agents or spaces. Make them alike.",
        )?;
        warnings.extend(check(&mut *env, job.seed)?);
        if !job.data.train.is_empty() {
            let read = read.filter(|_| trainers.len() == 1);
            let message =
                "a log can fill the replay of only one policy, and only in the command. Leave it out.";
            let read = read.ok_or_else(|| Error::Setting("data.train".into(), message.into()))?;
            let log =
                read(&job.data.clone().for_policy(initials.first().unwrap_or(&trainers[0].snapshot()))?)?;
            trainers[0].add_log(&log)?;
        }
        let (first, key) = config.first_update();
        if job.steps < first && algorithm.is_none() {
            warnings.push(format!(
                "nothing will be learned: the first update comes after {}. Raise `steps`, or lower `{key}`.",
                count(first as usize, "step")
            ));
        }
        let mut training = Self {
            config: algorithm.is_none().then_some(config),
            assignments: assignments
                .iter()
                .map(|&policy| Assignment { policy, adapter: trainers[policy].adapter.clone() })
                .collect(),
            collector: Collector::new(env, env_config.count.unwrap_or(1), assignments, &trainers, job.seed),
            selection: eval_worker.map(|eval_worker| Selection::new(eval_worker, &job)),
            latest: (
                0,
                if initials.is_empty() {
                    trainers.iter().map(PolicyTrainer::snapshot).collect()
                } else {
                    initials
                },
            ),
            metrics: RunningMetrics::default(),
            reported_evaluations: 0,
            confirmed: None,
            stopped: false,
            has_last_checkpoint: false,
            is_done: false,
            iterations: Vec::new(),
            checkpoints: Vec::new(),
            env: env_config,
            job,
            trainers,
            hooks,
            warnings,
        };
        // The start takes part, so that fine-tuning never delivers what did worse than it.
        let policy_map = training.policy_map(training.latest.1.clone());
        training
            .selection
            .as_mut()
            .filter(|_| !starts.is_empty())
            .map(|selection| selection.evaluate(0, 0, policy_map))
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
        self.trainers.iter().map(|trainer| trainer.state.updates).sum()
    }

    pub fn is_done(&self) -> bool {
        self.is_done
    }

    /// Whether no step is left. Only the last report may be.
    pub fn has_no_steps_left(&self) -> bool {
        self.stopped || self.steps() >= self.job.steps
    }

    /// Makes the next report the last.
    pub fn cut_short(&mut self) {
        self.job.steps = self.steps();
    }

    /// All that steps and reports change. Before the last report, this is a state that a longer run passes
    /// through too. A hook's wish to stop holds until the run is given other `steps`.
    pub fn save_or_load(&mut self, checkpoint: &mut Checkpoint) -> Result<()> {
        if let Some(config) = &mut self.config {
            config.save_or_load(checkpoint)?;
        }
        self.configure()?;
        let inputs = |trainer: &PolicyTrainer| {
            (trainer.online.agents.clone(), trainer.state.policy.interface.obs_names.clone())
        };
        let is_alike = checkpoint.agrees("spaces", &self.trainers.iter().map(inputs).collect::<Vec<_>>())?;
        require(
            is_alike,
            "env.id",
            "has other agents or observations than when the run began. Put it back as it was.",
        )?;
        for (at, PolicyTrainer { state, algorithm, .. }) in self.trainers.iter_mut().enumerate() {
            checkpoint.inside(&format!("agent_state.{at}"), |checkpoint| state.save_or_load(checkpoint))?;
            checkpoint.inside(&format!("algorithm.{at}"), |checkpoint| algorithm.save_or_load(checkpoint))?;
        }
        checkpoint
            .inside("collector", |checkpoint| self.collector.save_or_load(&mut self.trainers, checkpoint))?;
        if let Some(selection) = &mut self.selection {
            let assign = |policies| PolicyMap { policies, assignments: self.assignments.clone() };
            checkpoint.inside("selection", |checkpoint| selection.save_or_load(assign, checkpoint))?;
        }
        checkpoint.value("stopped", &mut self.stopped)?;
        self.stopped &= checkpoint.agrees("steps", &self.job.steps)?;
        checkpoint.value("running_metrics", &mut self.metrics)?;
        checkpoint.value("reported_evaluations", &mut self.reported_evaluations)?;
        checkpoint.value("iterations", &mut self.iterations)?;
        checkpoint.value("latest_step", &mut self.latest.0)?;
        checkpoint.policies("latest", &mut self.latest.1)
    }

    pub fn iterations(&self) -> &[Iteration] {
        &self.iterations
    }

    pub fn evaluations(&self) -> &[Evaluated] {
        self.selection.as_ref().map_or(&[], |selection| &selection.history)
    }

    /// The policies at the latest line of metrics.
    pub fn latest(&self) -> &[TrainedPolicy] {
        &self.latest.1
    }

    /// The policies to deliver if the run ended now, and their step.
    pub fn kept(&self) -> (u64, &[TrainedPolicy]) {
        let best = self.selection.as_ref().and_then(|selection| selection.best.as_ref());
        best.map_or((self.latest.0, &self.latest.1), |(best, policy_map)| (best.step, &policy_map.policies))
    }

    fn policy_map(&self, policies: Vec<TrainedPolicy>) -> PolicyMap {
        PolicyMap { policies, assignments: self.assignments.clone() }
    }

    /// Takes up to `rounds` steps in every copy and learns from them, or makes the report that is due.
    pub async fn advance(&mut self, rounds: usize) -> Result<Next> {
        // It comes before the last report, so that a longer run can go on from it.
        if self.has_no_steps_left() && !std::mem::replace(&mut self.has_last_checkpoint, true) {
            return Ok(Next::Checkpoint);
        }
        if self.is_done {
            return Ok(Next::Done);
        }
        if self.is_due() {
            return self.report().await.map(|()| Next::Reported);
        }
        for _ in 0..rounds {
            self.round().await.map_err(|error| self.with_step(error))?;
            if self.is_due() {
                break;
            }
        }
        Ok(Next::Trained)
    }

    fn is_due(&self) -> bool {
        let (step, then) = (self.steps(), self.iterations.last().map_or(0, |line| line.step));
        let crosses = |every: u64| every > 0 && step / every > then / every;
        self.has_no_steps_left()
            || crosses(self.job.report_every.unwrap_or(1))
            || crosses(self.job.evaluation.every)
    }

    async fn round(&mut self) -> Result<()> {
        self.collector.round(&mut self.trainers, &mut self.metrics.info)?;
        let step = self.steps();
        for PolicyTrainer { state, algorithm, .. } in &mut self.trainers {
            algorithm.learn(state, step).await?;
        }
        for mut episode in std::mem::take(&mut self.collector.finished) {
            episode.step = step;
            let policies = self.trainers.iter().map(|trainer| &trainer.online);
            self.metrics.add_episode(&episode, self.collector.env_spec().agents.len(), policies);
            self.ask_hooks(|hook, control| hook.on_episode_end(&episode, control))?;
        }
        Ok(())
    }

    /// Writes a line of metrics, with an evaluation if one is due. The last also confirms the policies.
    async fn report(&mut self) -> Result<()> {
        // A run that was resumed or cut short may end at a step that has its line.
        let step = self.steps();
        let written = match self.iterations.pop_if(|line| line.step == step) {
            Some(mut line) => self.evaluate(&mut line).map(|()| self.iterations.push(line)),
            None => self.write_line().await,
        };
        written.and_then(|()| self.conclude()).map_err(|error| self.with_step(error))
    }

    async fn write_line(&mut self) -> Result<()> {
        let (step, updates, Collector { env_steps, agent_steps, .. }) =
            (self.steps(), self.updates(), &self.collector);
        let (env_steps, agent_steps, episodes) = (*env_steps, *agent_steps, self.metrics.episodes);
        let metrics = self.metrics.returns.take("").chain(self.metrics.info.take("info/")).collect();
        let (mut line, is_alone) = (
            Iteration { step, env_steps, agent_steps, episodes, updates, metrics },
            self.trainers.len() == 1,
        );
        for PolicyTrainer { state, online, .. } in &mut self.trainers {
            let losses = state.losses.take().await?;
            if !losses.values().all(|loss| loss.is_finite())
                || !state.policy.params.iter().all(|param| param.abs() < EXPLODED)
            {
                return Err(AgentState::diverged());
            }
            let prefix = if is_alone { String::new() } else { format!("policy/{}/", online.name) };
            line.metrics
                .extend(losses.into_iter().map(|(name, loss)| (format!("{prefix}{name}"), loss.into())));
        }
        if updates > 0 {
            self.latest = (step, self.trainers.iter().map(PolicyTrainer::snapshot).collect());
        }
        self.evaluate(&mut line)?;
        self.ask_hooks(|hook, control| hook.on_iteration(&line, control))?;
        // A hook may have made this the last line.
        self.evaluate(&mut line)?;
        line.metrics.extend(self.metrics.custom.take("custom/"));
        self.iterations.push(line);
        Ok(())
    }

    fn conclude(&mut self) -> Result<()> {
        self.is_done = self.has_no_steps_left();
        if self.is_done {
            let policy_map = self.policy_map(self.kept().1.to_vec());
            self.confirmed =
                self.selection.as_mut().map(|selection| selection.confirm(policy_map)).transpose()?;
        }
        let endless =
            self.selection.as_ref().and_then(|selection| self.env.warn_of_endless(selection.longest));
        let endless = endless.filter(|warning| !self.warnings.contains(warning));
        self.warnings.extend(endless);
        Ok(())
    }

    fn evaluate(&mut self, line: &mut Iteration) -> Result<()> {
        let is_last = self.has_no_steps_left();
        let is_due = self
            .selection
            .as_ref()
            .is_some_and(|selection| selection.is_due(line.step, line.updates, is_last));
        let policy_map = is_due.then(|| self.policy_map(self.latest.1.clone()));
        let Some(selection) = &mut self.selection else { return Ok(()) };
        policy_map.map(|policy_map| selection.evaluate(line.step, line.updates, policy_map)).transpose()?;
        is_last.then(|| selection.collect()).transpose()?;
        if let Some(found) = selection.history
            [std::mem::replace(&mut self.reported_evaluations, selection.history.len())..]
            .last()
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
            control.metrics.iter().try_for_each(|(name, value)| self.metrics.add_custom(name, *value))?;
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
                self.configure()?;
            }
            self.stopped |= control.stop;
            if control.checkpoint && self.checkpoints.last().is_none_or(|(step, _)| *step < self.steps()) {
                self.checkpoints
                    .push((self.steps(), self.trainers.iter().map(PolicyTrainer::snapshot).collect()));
            }
        }
        Ok(())
    }

    fn configure(&mut self) -> Result<()> {
        let Some(params) = self.config.as_ref().map(OnlineConfig::to_table).transpose()? else {
            return Ok(());
        };
        self.trainers.iter_mut().try_for_each(|trainer| trainer.algorithm.configure(params.clone()))
    }

    fn with_step(&self, error: Error) -> Error {
        let with_step =
            |message| format!("after {} of the run, {message}", count(self.steps() as usize, "step"));
        match error {
            Error::Data(place, message) => Error::Data(place, with_step(message)),
            Error::Setting(key, message) => Error::Setting(key, with_step(message)),
            Error::Failed(message) => Error::Failed(with_step(message)),
            error => error,
        }
    }

    pub fn outcome(&self) -> Outcome {
        let simulation = self.confirmed.as_ref().and_then(|score| {
            let policy = Interval::of_returns(&score.returns)?;
            Some(Simulation {
                env: self.env.portable().id,
                episodes: score.returns.len(),
                policy,
                behaviour: None,
                gain: None,
            })
        });
        let policy_return = |(at, PolicyTrainer { online, .. }): (usize, &PolicyTrainer)| PolicyReturn {
            name: online.name.clone(),
            agents: online.agents.clone(),
            mean_return: self.confirmed.as_ref().and_then(|score| Interval::of_returns(&score.by_policy[at])),
        };
        Outcome {
            algo: self.job.algo.as_str(),
            steps: self.steps(),
            env_steps: self.collector.env_steps,
            agent_steps: self.collector.agent_steps,
            episodes: self.metrics.episodes,
            updates: self.updates(),
            kept_step: self.kept().0,
            stopped_by_hook: self.stopped,
            evaluation: (),
            evaluations: self.evaluations().to_vec(),
            simulation,
            policies: self.trainers.iter().enumerate().map(policy_return).collect(),
            warnings: self.warnings.clone(),
        }
    }
}
