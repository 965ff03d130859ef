//! One policy in training: new or continued, and with a log's steps if there are any.

use offbeat_data::{Dataset, Ending};
use offbeat_learn::algo::ModelConfig;
use offbeat_learn::algo::online::{AgentState, OnlineAlgorithm, Step};
use offbeat_learn::env::{Agent, ObsAdapter, fit};
use offbeat_learn::nn::Device;
use offbeat_policy::error::{Error, Result, require};
use offbeat_policy::random::Random;
use offbeat_policy::space::ActionSpace;
use offbeat_policy::text::{actions, list_names};
use offbeat_policy::{OnlineOrigin, TrainedPolicy};

use crate::run::{Job, PolicySpec};

pub struct PolicyTrainer {
    pub state: AgentState,
    pub algorithm: Box<dyn OnlineAlgorithm>,
    pub adapter: ObsAdapter,
    pub online: OnlineOrigin,
}

/// The one of `starts` that a policy goes on from: the only one, or that of its name.
pub fn initial<'a>(starts: &'a [TrainedPolicy], spec: &PolicySpec) -> Result<Option<&'a TrainedPolicy>> {
    let named = starts.iter().find(|policy| starts.len() == 1 || policy.name() == Some(&spec.name));
    let names: Vec<_> = starts.iter().filter_map(TrainedPolicy::name).collect();
    let message = format!(
        "has the policies {}, and none named {:?}. Use the same `[agents]` table, or give one policy's file.",
        list_names(&names),
        spec.name
    );
    require(named.is_some() || starts.is_empty(), "start_from", message)?;
    let is_joint = named.is_some_and(|policy| matches!(policy.action_space(), ActionSpace::Mixed { .. }));
    let message = "has an action of several choices, or of choices and amounts, that was learned from a log. Such a policy cannot go on online. Leave this out.";
    require(!is_joint, "start_from", message).map(|()| named)
}

/// A policy's first state, and how it sees its agents.
pub fn state(
    job: &Job,
    spec: &PolicySpec,
    agent: &Agent,
    initial: Option<&TrainedPolicy>,
    device: &Device,
    warnings: &mut Vec<String>,
) -> Result<(AgentState, ObsAdapter)> {
    let message = "this policy estimates effects of single decisions, and is no network to train on. Start from one of bc or iql.";
    require(initial.is_none_or(|initial| initial.greedy.is_none()), "start_from", message)?;
    let message = "has limits or largest moves, which training in a simulator would not keep. Start from a policy without them.";
    require(initial.is_none_or(|initial| initial.interface.constraints.is_empty()), "start_from", message)?;
    let keeps_history =
        initial.zip(job.data.history).is_none_or(|(initial, steps)| initial.interface.earlier + 1 == steps);
    require(
        keeps_history,
        "data.history",
        "differs from that of the policy that the run starts from. Leave it out.",
    )?;
    let random = Random::new(job.seed, &format!("policy {}", spec.name));
    let state = initial.map_or_else(
        || {
            AgentState::new(
                agent,
                job.data.history.map_or(0, |steps| steps - 1),
                &job.model,
                random.clone(),
                device,
            )
        },
        |initial| AgentState::continuing(initial.clone(), random.clone(), device),
    );
    let (adapter, mut state) = (fit(&state.policy, agent, warnings)?, state);
    let mlp = &state.policy.mlp;
    let doubt = "`[model]` does not change the policy that the run starts from. It shapes only new value networks, and dqn has none.".to_owned();
    let is_other =
        initial.is_some() && job.model.network(mlp.inputs(), mlp.outputs(), &mut random.clone()).0 != *mlp;
    if is_other && job.model != ModelConfig::default() && !warnings.contains(&doubt) {
        warnings.push(doubt);
    }
    // The simulator's limits hold from here on, and not the range that a log happened to cover.
    if matches!(agent.actions, ActionSpace::Continuous { .. }) {
        state.policy.interface.actions.clone_from(&agent.actions);
    }
    state.policy.interface.whole.clone_from(&agent.whole);
    Ok((state, adapter))
}

impl PolicyTrainer {
    /// The policy as it would be delivered now.
    pub fn snapshot(&self) -> TrainedPolicy {
        let mut policy = self.state.snapshot();
        (policy.origin.online, policy.origin.verdict, policy.origin.stated_limits) =
            (Some(self.online.clone()), None, true);
        policy
    }

    /// Takes in a log that was read for its policy.
    pub fn add_log(&mut self, log: &Dataset) -> Result<()> {
        let (view, mut target) = (log.view(), Vec::new());
        // Only a table's categories are encoded as it is read. Other logs hold their codes.
        let (policy, mut adapter) = (&self.state.policy, None);
        let own = log.features().own;
        if log.obs_names.len() / log.features().used() * own != policy.mlp.inputs() {
            let refuse = |problem: &str| {
                Error::Setting(
                    "data.train".into(),
                    format!("the log {problem}. Use a log of the same process."),
                )
            };
            let found = ObsAdapter::new(policy, &log.obs_names, false).map_err(|problem| refuse(&problem))?;
            adapter = Some(
                (policy.interface.earlier == 0)
                    .then_some(found)
                    .ok_or_else(|| refuse("has other columns"))?,
            );
        }
        let wide = |stored: &[f32]| -> Vec<f64> {
            let mut features = Vec::new();
            log.extend_features(stored, &mut features);
            let obs: Vec<_> =
                features.chunks(log.features().used()).flat_map(|step| &step[..own]).copied().collect();
            adapter.as_ref().map_or_else(
                || obs.iter().map(|value| f64::from(*value)).collect(),
                |adapter| adapter.step(&obs).collect(),
            )
        };
        let unknown = |state: &AgentState, step| {
            let message = format!(
                "this action is none of the policy's, which are {}. Use a log of the same process.",
                actions(state.policy.action_space())
            );
            Error::Data(view.place(step, "actions"), message)
        };
        for episode in log.episodes.iter() {
            // Without the observation after it, a step that was cut off has no value to go on from.
            let ends = episode.ending == Ending::Terminated;
            let steps = episode.start..episode.last() + usize::from(ends || episode.has_final_obs);
            for step in steps.clone() {
                let (obs, is_last, logged) = (wide(view.obs(step)), step + 1 == steps.end, view.action(step));
                let next_obs = if is_last && ends { obs.clone() } else { wide(view.next_obs(step)) };
                let numbers = if log.actions.head().amounts > 0 {
                    log.applied(logged).collect()
                } else {
                    logged.to_vec()
                };
                target.clear();
                self.state.read(&numbers, &mut target).ok_or_else(|| unknown(&self.state, step))?;
                self.state.note(&obs);
                let (reward, terminated, truncated) = (view.reward(step), is_last && ends, is_last && !ends);
                let step = Step {
                    stream: 0,
                    obs: &obs,
                    target: &target,
                    reward,
                    next_obs: &next_obs,
                    joint: [&[]; 2],
                    terminated,
                    truncated,
                };
                self.algorithm.observe(&mut self.state, step)?;
            }
        }
        let origin = &mut self.state.policy.origin;
        origin.seen.extend(log.episodes.iter().map(|episode| episode.identity));
        origin.seen.sort_unstable();
        origin.seen.dedup();
        Ok(())
    }
}
