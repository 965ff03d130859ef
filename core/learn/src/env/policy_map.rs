//! Policies, and which of them acts for each agent of an environment.

use offbeat_policy::TrainedPolicy;
use offbeat_policy::error::{Error, Result};
use offbeat_policy::space::list_names;
use offbeat_policy::text::actions;
use offbeat_policy::wording::{ACTION_HIGH, ACTION_LOW, NORMALIZED_ACTIONS};
use wildmatch::WildMatch;

use super::{Agent, EnvSpec, ObsAdapter};

#[derive(Clone, Debug)]
pub struct Assignment {
    pub policy: usize,
    pub adapter: ObsAdapter,
}

#[derive(Clone, Debug)]
pub struct PolicyMap {
    pub policies: Vec<TrainedPolicy>,
    /// One for each agent.
    pub assignments: Vec<Assignment>,
}

/// In a pattern, `*` stands for any text and `?` for one sign.
pub fn matches(pattern: &str, name: &str) -> bool {
    WildMatch::new(pattern).matches(name)
}

impl PolicyMap {
    /// Maps each trained policy to the agents that it was trained for. Refuses those that cannot act in the
    /// environment, and warns of those that fit badly.
    pub fn new(policies: Vec<TrainedPolicy>, env_spec: &EnvSpec, warnings: &mut Vec<String>) -> Result<Self> {
        let (mut assignments, mut left) = (Vec::new(), Vec::new());
        for agent in &env_spec.agents {
            let origins = || policies.iter().map(|policy| policy.origin.online.as_ref());
            let named = origins().position(|own| own.is_some_and(|own| own.agents.contains(&agent.name)));
            let alike = || {
                origins().position(|own| {
                    own.is_none_or(|own| own.patterns.iter().any(|pattern| matches(pattern, &agent.name)))
                })
            };
            match named.or_else(alike).or((policies.len() == 1 && env_spec.agents.len() == 1).then_some(0)) {
                Some(policy) => {
                    assignments.push(Assignment { policy, adapter: fit(&policies[policy], agent, warnings)? })
                }
                None => left.push(&agent.name),
            }
        }
        if !left.is_empty() {
            let message = format!(
                "no policy was trained for its agents {}. Give the whole run folder, and the environment that it was trained in.",
                list_names(&left)
            );
            return Err(Error::Setting("env.id".into(), message));
        }
        Ok(Self { policies, assignments })
    }

    /// The agents of one policy.
    pub fn agents_of(&self, policy: usize) -> impl Iterator<Item = usize> {
        (0..self.assignments.len()).filter(move |agent| self.assignments[*agent].policy == policy)
    }
}

pub fn fit(policy: &TrainedPolicy, agent: &Agent, warnings: &mut Vec<String>) -> Result<ObsAdapter> {
    let refuse = |problem: &str| {
        Error::Setting(
            "env.id".into(),
            format!("{problem}. Use the environment that the policy was learned for."),
        )
    };
    let adapter = ObsAdapter::for_agent(policy, agent).map_err(|problem| refuse(&format!("it {problem}")))?;
    let (own, given) = (policy.action_space(), &agent.actions);
    let both =
        format!("the policy's actions are {}, but the environment's are {}", actions(own), actions(given));
    let known =
        |(own, given): (&Vec<i64>, Vec<i64>)| own.iter().all(|code| given.binary_search(code).is_ok());
    if !own.columns().eq(given.columns()) || !own.code_tables().iter().zip(given.code_tables()).all(known) {
        return Err(refuse(&both));
    }
    let ((low, high), (least, most)) = (own.limits(), given.limits());
    let differs = |at: usize| {
        (low[at] - least[at]).abs().max((high[at] - most[at]).abs()) > 0.2 * (most[at] - least[at])
    };
    let doubts = [
        (0..low.len()).any(differs).then(|| format!("{both}. If the log's actions were normalised, train with {NORMALIZED_ACTIONS}, {ACTION_LOW} and {ACTION_HIGH}.")),
        (!agent.mask.is_empty() && policy.interface.allowed.is_empty())
            .then(|| "the environment forbids some choices, but the policy was trained without a mask and may make them.".to_owned()),
    ];
    for doubt in doubts.into_iter().flatten() {
        if !warnings.contains(&doubt) {
            warnings.push(doubt);
        }
    }
    Ok(adapter)
}
