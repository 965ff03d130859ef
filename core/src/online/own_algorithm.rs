//! An algorithm that a Rust program brings.

use offbeat_learn::algo::online::{AgentState, OnlineAlgorithm, Pending, Step};
use offbeat_learn::nn::{Learner, StepSize};
use offbeat_policy::checkpoint::Checkpoint;
use offbeat_policy::error::{Error, Result, require};
use offbeat_policy::space::{Action, ActionSpace};
use offbeat_policy::text::actions;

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
    state: &'a mut AgentState,
    learner: &'a mut Option<Learner>,
}

impl Model<'_> {
    /// What the policy may do.
    pub fn actions(&self) -> &ActionSpace {
        self.state.policy.action_space()
    }

    /// For a choice, one number for each code, of which the policy takes the greatest. For amounts, their
    /// values from -1 to 1, and then as many numbers that the policy does not use.
    pub fn outputs(&self, obs: &[f64]) -> Result<Vec<f32>> {
        self.state.policy.checked_outputs(obs, None)
    }

    /// One step of Adam. `obs` holds observations one after another, and `slopes` the loss's derivative by each
    /// of their outputs. The scaling then follows the observations so far.
    pub fn descend(&mut self, obs: &[f64], slopes: &[f32], lr: f32) -> Result<()> {
        let (inputs, outputs) = (self.state.policy.mlp.inputs(), self.state.policy.mlp.outputs());
        let fits = !obs.is_empty()
            && obs.len().is_multiple_of(inputs)
            && obs.len() / inputs * outputs == slopes.len();
        require(
            fits,
            "algo",
            format!("`descend` takes rows of {inputs} observed numbers, and {outputs} slopes for each row."),
        )?;
        let learner = self.learner.get_or_insert_with(|| self.state.learner());
        let found = learner.forward(self.state.input(obs.iter().map(|value| *value as f32).collect()));
        let mut grads = (found * self.state.matrix(slopes.to_vec(), outputs)).sum().backward();
        learner.update_by(&mut grads, StepSize { lr, clip: 1e6, tau: 0.0 });
        self.state.updates += 1;
        self.state.rescale();
        pollster::block_on(self.state.adopt(learner))
    }

    /// A number from 0 to below 1, from the run's seed.
    pub fn uniform(&mut self) -> f64 {
        self.state.random.uniform(0.0, 1.0)
    }

    /// Shows a finite figure in the next line of metrics.
    pub fn metric(&mut self, name: &str, value: f32) {
        self.state.losses.note(name, value);
    }
}

pub struct Own(pub Box<dyn Algorithm>, pub Option<Learner>);

impl OnlineAlgorithm for Own {
    fn act(&mut self, state: &mut AgentState, obs: &[f64], targets: &mut Vec<f32>) -> Result<()> {
        for obs in obs.chunks_exact(state.policy.mlp.inputs()) {
            let action = self.0.act(&mut Model { state, learner: &mut self.1 }, obs)?;
            state.read(&action.numbers(), targets).ok_or_else(|| {
                let known = actions(state.policy.action_space());
                Error::Setting("algo".into(), format!("`act` gave {action:?}, but the actions are {known}."))
            })?;
        }
        Ok(())
    }

    fn observe(&mut self, state: &mut AgentState, step: Step) -> Result<()> {
        let (Step { stream, obs, target, reward, next_obs, terminated, truncated, .. }, mut numbers) =
            (step, Vec::new());
        state.write(target, &mut numbers);
        let action = state.policy.action_space().action_of(numbers);
        let transition = Transition { stream, obs, action, reward, next_obs, terminated, truncated };
        self.0.learn(&mut Model { state, learner: &mut self.1 }, &transition)
    }

    fn learn<'a>(&'a mut self, _: &'a mut AgentState, _: u64) -> Pending<'a> {
        Box::pin(std::future::ready(Ok(())))
    }

    fn save_or_load(&mut self, _: &mut Checkpoint) -> Result<()> {
        Err(Error::Failed("an algorithm of your own has no checkpoint".into()))
    }

    fn cut_streams(&mut self) {}

    fn configure(&mut self, _: toml::Table) -> Result<()> {
        Ok(())
    }
}
