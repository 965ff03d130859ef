//! A whole online run for a Rust program.

use offbeat_learn::algo::online::OnlineAlgorithm;
use offbeat_learn::env::{ENDLESS, EnvConfig};
use offbeat_policy::TrainedPolicy;
use offbeat_policy::error::{Result, require};
use pollster::block_on;

use super::own_algorithm::Own;
use super::{Algorithm, Env, Hook, Iteration, LocalEvalWorker, Setup, Training, own_env, with_defaults};
use crate::run::{JobText, Next};

/// A run that is being set up. It trains on the calling thread and writes no file.
#[must_use]
pub struct Run {
    text: JobText,
    hooks: Vec<Box<dyn Hook>>,
    starts: Vec<TrainedPolicy>,
    env: Option<Box<dyn Fn() -> Box<dyn Env>>>,
    algorithm: Option<Box<dyn Fn() -> Box<dyn OnlineAlgorithm>>>,
}

/// What a run made.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Trained {
    /// Those that did best in evaluation, in the order of their names in `agents.policies` from A to Z.
    pub policies: Vec<TrainedPolicy>,
    /// Their mean return on fresh episodes, unless evaluation is turned off.
    pub mean_return: Option<f64>,
    /// The lines of metrics.
    pub iterations: Vec<Iteration>,
    /// The policies that hooks asked to keep, each with their step.
    pub checkpoints: Vec<(u64, Vec<TrainedPolicy>)>,
    /// What is doubtful about the job or the environment.
    pub warnings: Vec<String>,
}

impl Run {
    /// Takes a job as TOML or JSON. Without `algo`, it is PPO.
    pub fn new(job: &str) -> Result<Self> {
        let text = JobText::from_file("the job", job.as_bytes())?;
        Ok(Self { text, hooks: Vec::new(), starts: Vec::new(), env: None, algorithm: None })
    }

    /// Adds a hook. Hooks are called in the order they were added.
    pub fn hook(mut self, hook: impl Hook + 'static) -> Self {
        self.hooks.push(Box::new(hook));
        self
    }

    /// Trains in copies of your own environment. The job then has no `env.id`.
    pub fn env<E: Env + 'static>(self, make: impl Fn() -> E + 'static) -> Self {
        Self { env: Some(Box::new(move || Box::new(make()))), ..self }
    }

    /// Trains each policy with an algorithm of your own. The job then has no `algo` and no `[params]`.
    pub fn algorithm<A: Algorithm + 'static>(self, make: impl Fn() -> A + 'static) -> Self {
        Self { algorithm: Some(Box::new(move || Box::new(Own(Box::new(make()), None)))), ..self }
    }

    /// Goes on from a trained policy, as `start_from` does in the command.
    pub fn start_from(mut self, policy: TrainedPolicy) -> Self {
        self.starts.push(policy);
        self
    }

    /// Trains to the end.
    ///
    /// # Errors
    /// When the job is not valid, training diverges, or a hook, the environment or the algorithm fails.
    pub fn train(self) -> Result<Trained> {
        let Self { mut text, hooks, starts, env: own, algorithm } = self;
        for (key, has_no_use) in [
            ("hooks", true),
            ("start_from", true),
            ("evaluation.parallel", true),
            ("env.id", own.is_some()),
            ("env.config", own.is_some()),
            ("algo", algorithm.is_some()),
            ("params", algorithm.is_some()),
        ] {
            require(!(has_no_use && text.has(key)), key, "has no use in this `Run`. Leave it out.")?;
        }
        text.set("env.id", own.is_some().then_some(EnvConfig::OWN))?;
        text.choose_online();
        let job = text.job()?;
        require(job.algo.is_online(), "algo", "must be sac, ppo or dqn, with an environment.")?;
        let (job, config) = with_defaults(&job)?;
        let open = |time_limit| match &own {
            Some(make) => own_env::open(make, config.count.unwrap_or(1), time_limit),
            None => config.build(),
        };
        let eval_env =
            job.evaluation.enabled.then(|| open(config.time_limit.or(Some(ENDLESS)))).transpose()?;
        let setup = Setup::new(
            open(config.time_limit)?,
            eval_env.map(|env| Box::new(LocalEvalWorker::new(env)) as _),
        );
        let setup = Setup { hooks, starts, algorithm: algorithm.as_deref(), ..setup };
        let mut training = Training::new(&job, &job.open_device(None, 1)?.device, setup)?;
        while block_on(training.advance(usize::MAX))? != Next::Done {}
        Ok(Trained {
            policies: training.kept().1.to_vec(),
            mean_return: training.outcome().simulation.map(|simulation| simulation.policy.value),
            iterations: training.iterations().to_vec(),
            checkpoints: training.checkpoints,
            warnings: training.warnings,
        })
    }
}
