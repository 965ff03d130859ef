//! What every online algorithm has: the policy that acts, its scaling, its random stream and its losses.

use std::cell::OnceCell;
use std::collections::HashMap;

use offbeat_policy::checkpoint::Checkpoint;
use offbeat_policy::error::{Error, Result};
use offbeat_policy::kernel::Packed;
use offbeat_policy::random::Random;
use offbeat_policy::space::{ActionSpace, window_names};
use offbeat_policy::{Category, Interface, Labels, Origin, Scaler, TrainedPolicy};

use super::moments::RunningMeanStd;
use crate::algo::ModelConfig;
use crate::env::Agent;
use crate::nn::{Device, Learner, LossMeans, Tensor, matrix};

pub struct AgentState {
    /// On the CPU, whatever the device. Only [`AgentState::adopt`] changes its parameters.
    pub policy: TrainedPolicy,
    pub random: Random,
    pub device: Device,
    pub losses: LossMeans,
    pub updates: u64,
    /// The numbers in a joint observation of all agents. It is 0 unless a central critic sees those.
    pub joint_width: usize,
    /// The policy's parameters, once it has acted by them.
    packed: OnceCell<Packed>,
    /// One for each input.
    seen: Vec<RunningMeanStd>,
    /// The inputs whose scale follows what was seen. Flags do not, nor any of a policy that was trained before.
    measured: Vec<usize>,
}

/// Amounts from -1 to 1 then span their limits.
pub fn span(space: &ActionSpace) -> Scaler {
    let (low, high) = space.limits();
    let (centre, spread) =
        low.iter().zip(high).map(|(low, high)| ((low + high) / 2.0, (high - low) / 2.0)).unzip();
    Scaler { centre, spread }
}

/// A policy's view of an agent with `earlier` observations before the present one, and the inputs that are measurements.
fn interface(agent: &Agent, earlier: usize) -> (Interface, Vec<usize>) {
    let (mut names, mut labels, mut allowed, mut measured) =
        (Vec::new(), Labels::default(), Vec::new(), Vec::new());
    let logits: HashMap<_, _> = agent.mask.iter().map(|&(logit, column)| (column, logit)).collect();
    let codes = agent.obs.iter().flat_map(|part| (0..part.width).map(|at| part.codes.get(at)));
    for (column, (name, codes)) in agent.obs_names().into_iter().zip(codes).enumerate() {
        if let Some(&logit) = logits.get(&column) {
            allowed.push((
                if let ActionSpace::Discrete { codes } = &agent.actions {
                    codes[logit]
                } else {
                    logit as i64
                },
                names.len(),
            ));
            names.push(name);
        } else if let Some(codes) = codes {
            let (start, own) = (names.len(), codes.clone().map(|code| code.to_string()).collect::<Vec<_>>());
            names.extend(own.iter().map(|label| format!("{name}={label}")));
            labels.categories.push(Category { name, start, labels: own });
        } else {
            measured.push(names.len());
            names.push(name);
        }
    }
    let width = names.len();
    allowed.iter_mut().for_each(|(_, column)| *column += earlier * width);
    let measured: Vec<_> =
        (0..=earlier).flat_map(|step| measured.iter().map(move |input| step * width + input)).collect();
    let names = window_names(&names, earlier);
    let mut obs_scaler = Scaler { centre: vec![0.0; names.len()], spread: vec![1.0; names.len()] };
    measured.iter().for_each(|input| obs_scaler.spread[*input] = 0.0);
    let interface = Interface {
        constraints: Default::default(),
        obs_low: vec![f64::MAX; names.len()],
        obs_high: vec![f64::MIN; names.len()],
        obs_names: names,
        given_names: Vec::new(),
        obs_scaler,
        actions: agent.actions.clone(),
        action_scaler: span(&agent.actions),
        squashed: false,
        whole: agent.whole.clone(),
        earlier,
        allowed,
        labels,
    };
    (interface, measured)
}

impl AgentState {
    pub fn new(
        agent: &Agent,
        earlier: usize,
        model: &ModelConfig,
        mut random: Random,
        device: &Device,
    ) -> Self {
        let (interface, measured) = interface(agent, earlier);
        let (mlp, params) =
            model.network(interface.obs_names.len(), interface.actions.outputs(), &mut random);
        let policy = TrainedPolicy {
            greedy: None,
            interface,
            mlp,
            params,
            origin: Origin { stated_limits: true, ..Origin::default() },
        };
        Self { measured, ..Self::continuing(policy, random, device) }
    }

    pub fn continuing(policy: TrainedPolicy, random: Random, device: &Device) -> Self {
        let seen = vec![RunningMeanStd::default(); policy.mlp.inputs()];
        Self {
            policy,
            random,
            device: device.clone(),
            losses: LossMeans::default(),
            updates: 0,
            joint_width: 0,
            packed: OnceCell::new(),
            seen,
            measured: Vec::new(),
        }
    }

    pub fn save_or_load(&mut self, checkpoint: &mut Checkpoint) -> Result<()> {
        checkpoint.fixed("policy_params", &mut self.policy.params)?;
        self.packed.take();
        checkpoint.value("scaler", &mut self.policy.interface.obs_scaler)?;
        checkpoint.value("seen", &mut self.seen)?;
        checkpoint.value("random", &mut self.random)?;
        checkpoint.value("updates", &mut self.updates)?;
        self.losses.save_or_load(&self.device, checkpoint)
    }

    /// Counts rows of observations towards the scaling and the ranges.
    pub fn note(&mut self, obs: &[f64]) {
        for row in obs.chunks_exact(self.seen.len()) {
            self.seen.iter_mut().zip(row).for_each(|(seen, value)| seen.add(*value));
        }
    }

    /// Brings the policy's scaling up to what was seen.
    pub fn rescale(&mut self) {
        let (present, scaler) = (self.policy.interface.present(), &mut self.policy.interface.obs_scaler);
        for &input in &self.measured {
            // A column has one scale at all ages.
            let seen = &self.seen[present.start + input % present.len()];
            (scaler.centre[input], scaler.spread[input]) = (seen.mean, seen.spread());
        }
    }

    /// The policy as it would be delivered.
    pub fn snapshot(&self) -> TrainedPolicy {
        let mut policy = self.policy.clone();
        let Interface { obs_low, obs_high, .. } = &mut policy.interface;
        for ((low, high), seen) in obs_low.iter_mut().zip(obs_high).zip(&self.seen) {
            let (least, most) = (low.min(seen.low), high.max(seen.high));
            (*low, *high) = if least <= most { (least, most) } else { (0.0, 0.0) };
        }
        policy
    }

    /// The policy's network, to be trained on the device.
    pub fn learner(&self) -> Learner {
        Learner::new(self.policy.mlp.clone(), self.policy.params.clone(), 0.0, &self.device)
    }

    /// Makes the policy act as `learner` now does.
    pub async fn adopt(&mut self, learner: &Learner) -> Result<()> {
        self.policy.params = learner.current().await?;
        self.packed.take();
        Ok(())
    }

    /// The network's outputs for rows of observations, with forbidden choices ruled out.
    pub fn outputs(&self, obs: &[f64]) -> Result<Vec<f32>> {
        let TrainedPolicy { mlp, params, .. } = &self.policy;
        let packed = self.packed.get_or_init(|| mlp.pack(params));
        let outputs = self.policy.unsquashed_by(obs, |scaled| mlp.forward_packed(packed, scaled, drop));
        if outputs.iter().all(|output| output.is_finite()) { Ok(outputs) } else { Err(Self::diverged()) }
    }

    pub fn diverged() -> Error {
        Error::Failed("training diverged. Lower `params.lr` and train again.".into())
    }

    /// Rows of raw observations as a network's input.
    pub fn input(&self, mut obs: Vec<f32>) -> Tensor<2> {
        self.policy.interface.obs_scaler.scale_rows(&mut obs);
        matrix(obs, self.seen.len(), &self.device)
    }

    /// Rules forbidden choices out of the outputs for rows of raw observations.
    pub fn among_allowed(&self, obs: &[f32], outputs: Tensor<2>) -> Tensor<2> {
        if self.policy.interface.allowed.is_empty() {
            return outputs;
        }
        let [rows, width] = outputs.dims();
        let mut shifts = vec![0.0; rows * width];
        self.policy.interface.forbid(obs, &mut shifts);
        shifts.iter_mut().for_each(|shift| *shift = shift.max(-1e9));
        outputs + self.matrix(shifts, width)
    }

    pub fn matrix(&self, values: Vec<f32>, width: usize) -> Tensor<2> {
        matrix(values, width, &self.device)
    }

    /// Appends the numbers of the action that a target stands for.
    pub fn write(&self, target: &[f32], numbers: &mut Vec<f64>) {
        let interface = &self.policy.interface;
        let (choices, amounts) = target.split_at(target.len() - interface.action_scaler.width());
        let choices: smallvec::SmallVec<[usize; 8]> = choices.iter().map(|choice| *choice as usize).collect();
        interface.actions.write(&choices, interface.amounts(amounts), numbers);
    }

    /// Appends the target that the numbers of an action stand for, unless the policy has no such action.
    pub fn read(&self, numbers: &[f64], target: &mut Vec<f32>) -> Option<()> {
        let Interface { actions, action_scaler, .. } = &self.policy.interface;
        (numbers.len() == self.target_width() && numbers.iter().all(|number| number.is_finite()))
            .then_some(())?;
        if actions.head().choices > 0 {
            target.push(actions.choice_in(numbers)? as f32);
        }
        let (low, high) = actions.limits();
        let amounts = actions.amounts_in(numbers).enumerate();
        target.extend(amounts.map(|(at, amount)| action_scaler.scale(at, amount.clamp(low[at], high[at]))));
        Some(())
    }

    /// The numbers of a target.
    pub fn target_width(&self) -> usize {
        self.policy.action_space().columns().count()
    }
}
