//! An algorithm that a Rust program brings.

use crate::algo::online::{Method, OnlineConfig, Pending, Step, Student};
use crate::error::{Error, Result, require};
use crate::nn::{Learner, Stride};
use crate::space::{Action, ActionSpace};
use crate::state::Vault;
use crate::text::actions;

/// Trains one policy. The run steps the environment, evaluates the policy and keeps the best.
pub trait Algorithm {
    /// The action to try while training.
    fn act(&mut self, model: &mut Model, obs: &[f64]) -> Result<Action>;

    /// Takes in what followed an action.
    fn learn(&mut self, model: &mut Model, transition: &Transition) -> Result<()>;
}

/// One decision, with all that followed until the same agent's next.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Transition<'a> {
    /// Transitions with the same number follow each other. Each copy of the environment and each agent has its own.
    pub stream: usize,
    /// What the agent saw.
    pub obs: &'a [f64],
    /// What it did.
    pub action: Action,
    /// What it earned.
    pub reward: f64,
    /// What it saw next, also at an end.
    pub next_obs: &'a [f64],
    /// A real ending.
    pub terminated: bool,
    /// A time limit.
    pub truncated: bool,
}

/// The policy's network, as the job's `[model]` describes it. Observations are scaled inside.
pub struct Model<'a> {
    student: &'a mut Student,
    learner: &'a mut Option<Learner>,
}

impl Model<'_> {
    /// What the policy may do.
    pub fn actions(&self) -> &ActionSpace {
        self.student.policy.action_space()
    }

    /// For a choice, one number for each code, of which the policy takes the greatest. For amounts, their
    /// values from -1 to 1, and then as many numbers that the policy does not use.
    pub fn outputs(&self, obs: &[f64]) -> Result<Vec<f32>> {
        self.student.policy.checked_outputs(obs, None)
    }

    /// One step of Adam. `obs` holds observations one after another, and `slopes` the loss's derivative by each
    /// of their outputs. The scaling then follows the observations so far.
    pub fn descend(&mut self, obs: &[f64], slopes: &[f32], lr: f32) -> Result<()> {
        let (inputs, outputs) = (self.student.policy.mlp.inputs(), self.student.policy.mlp.outputs());
        let fits = !obs.is_empty()
            && obs.len().is_multiple_of(inputs)
            && obs.len() / inputs * outputs == slopes.len();
        require(
            fits,
            "algo",
            format!("`descend` takes rows of {inputs} observed numbers, and {outputs} slopes for each row."),
        )?;
        let learner = self.learner.get_or_insert_with(|| self.student.learner());
        let found = learner.forward(self.student.input(obs.iter().map(|value| *value as f32).collect()));
        let mut grads = (found * self.student.matrix(slopes.to_vec(), outputs)).sum().backward();
        learner.update_by(&mut grads, Stride { lr, clip: 1e6, follow: 0.0 });
        self.student.updates += 1;
        self.student.rescale();
        pollster::block_on(self.student.adopt(learner))
    }

    /// A number from 0 to below 1, from the run's seed.
    pub fn uniform(&mut self) -> f64 {
        self.student.random.uniform(0.0, 1.0)
    }

    /// Shows a finite figure in the next line of metrics.
    pub fn metric(&mut self, name: &str, value: f32) {
        self.student.losses.note(name, value);
    }
}

pub struct Own(pub Box<dyn Algorithm>, pub Option<Learner>);

impl Method for Own {
    fn act(&mut self, student: &mut Student, obs: &[f64], targets: &mut Vec<f32>) -> Result<()> {
        for obs in obs.chunks_exact(student.policy.mlp.inputs()) {
            let action = self.0.act(&mut Model { student, learner: &mut self.1 }, obs)?;
            student.read(&action.numbers(), targets).ok_or_else(|| {
                let known = actions(student.policy.action_space());
                Error::Setting("algo".into(), format!("`act` gave {action:?}, but the actions are {known}."))
            })?;
        }
        Ok(())
    }

    fn observe(&mut self, student: &mut Student, step: Step) -> Result<()> {
        let (Step { stream, obs, target, reward, next_obs, terminated, truncated }, mut numbers) =
            (step, Vec::new());
        student.write(target, &mut numbers);
        let action = student.policy.action_space().action_of(numbers);
        let transition = Transition { stream, obs, action, reward, next_obs, terminated, truncated };
        self.0.learn(&mut Model { student, learner: &mut self.1 }, &transition)
    }

    fn learn<'a>(&'a mut self, _: &'a mut Student, _: u64) -> Pending<'a> {
        Box::pin(std::future::ready(Ok(())))
    }

    fn keep(&mut self, _: &mut Vault) -> Result<()> {
        Err(Error::Failed("an algorithm of your own has no checkpoint".into()))
    }

    fn cut_streams(&mut self) {}

    fn configure(&mut self, _: &OnlineConfig) {}
}
