//! The `[agents]` table of a job: which policy learns for which agents.

use std::collections::BTreeMap;

use offbeat_learn::env::{Agent, matches};
use offbeat_policy::error::{Error, Result, require};
use offbeat_policy::text::{actions, count, list_names};
use serde::{Deserialize, Serialize};

/// Each has networks and a replay of its own.
const MAX_POLICIES: usize = 256;
/// Each step of each agent stores two joint observations.
const MAX_JOINT_WIDTH: usize = 4096;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct AgentsConfig {
    /// Each policy's name, with the patterns of its agents. Without any, all agents share one policy.
    policies: BTreeMap<String, Patterns>,
    /// Agents or patterns, each with a policy. These overrule the policies' own patterns.
    mapping: BTreeMap<String, String>,
    /// Whether each agent gets a policy of its own.
    separate: bool,
    /// Whether PPO's value networks see the observations of all agents.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    central_critic: bool,
    pub(crate) count_steps_by: Counting,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(untagged, expecting = "give a pattern such as \"buyer_*\", or a list of them")]
enum Patterns {
    One(String),
    Many(Vec<String>),
}

/// What `steps` and all other numbers of steps count.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Counting {
    #[default]
    EnvSteps,
    AgentSteps,
}

/// One policy, and whom it acts for.
#[derive(Debug, PartialEq)]
pub struct PolicySpec {
    pub name: String,
    pub patterns: Vec<String>,
    pub agents: Vec<usize>,
}

/// A policy's name is also that of its file.
fn is_plain(sign: char) -> bool {
    sign.is_ascii_alphanumeric() || sign == '_' || sign == '-'
}

fn spaces(agent: &Agent) -> String {
    format!(
        "{:?} sees {} and its actions are {}",
        agent.name,
        list_names(&agent.obs_names()),
        actions(&agent.actions)
    )
}

impl AgentsConfig {
    pub(super) fn validate(&self, is_on_policy: bool) -> Result<()> {
        require(
            is_on_policy || !self.central_critic,
            "agents.central_critic",
            "is only for ppo. Use that, or leave this out.",
        )?;
        let message =
            "gives each agent its own policy, so `agents.policies` has no use. Leave one of the two out.";
        require(!self.separate || self.policies.is_empty(), "agents.separate", message)?;
        let declared: Vec<_> = self.policies.keys().collect();
        for name in &declared {
            let fits = (1..=64).contains(&name.len()) && name.chars().all(is_plain);
            require(
                fits,
                "agents.policies",
                format!("{name:?} cannot name a file. Use 1 to 64 letters, digits, _ and -."),
            )?;
            let twins = declared.iter().filter(|other| other.eq_ignore_ascii_case(name)).count();
            require(
                twins == 1,
                "agents.policies",
                format!("{name:?} differs from another name only in case. Rename one."),
            )?;
        }
        let Some((agent, policy)) = self.mapping.iter().find(|(_, policy)| !declared.contains(policy)) else {
            return Ok(());
        };
        let known = if declared.is_empty() { "none".to_owned() } else { list_names(&declared) };
        let message = format!(
            "it gives {agent:?} to the policy {policy:?}, but `agents.policies` declares {known}. Declare it there, or correct the name."
        );
        Err(Error::Setting("agents.mapping".into(), message))
    }

    /// The numbers that a critic sees beside its own, where all `agents` together observe `width`.
    pub(crate) fn joint_width(&self, agents: usize, width: usize) -> Result<usize> {
        if !self.central_critic {
            return Ok(0);
        }
        require(agents > 1, "agents.central_critic", "the environment has only one agent. Leave it out.")?;
        let message = format!(
            "all agents together observe {width} numbers, and it takes up to {MAX_JOINT_WIDTH}. Leave it out."
        );
        require(width <= MAX_JOINT_WIDTH, "agents.central_critic", message).map(|()| width)
    }

    /// Gives every agent one policy.
    pub(crate) fn specs(&self, agents: &[Agent]) -> Result<Vec<PolicySpec>> {
        let specs = if self.separate {
            separate(agents)
        } else if self.policies.is_empty() {
            let name = if agents.len() == 1 { "default" } else { "shared" }.to_owned();
            vec![PolicySpec { name, patterns: vec!["*".into()], agents: (0..agents.len()).collect() }]
        } else {
            self.declared(agents)?
        };
        let message = format!("at most {MAX_POLICIES} policies are trained. Let agents share some.");
        require(specs.len() <= MAX_POLICIES, "agents", message)?;
        for spec in &specs {
            let (first, mut all) = (&agents[spec.agents[0]], spec.agents.iter().map(|agent| &agents[*agent]));
            if let Some(other) = all.find(|other| other.obs != first.obs || other.actions != first.actions) {
                let message = format!(
                    "the agents of the policy {:?} have different spaces: {}, but {}. Give each kind its own policy here, or set `agents.separate = true`.",
                    spec.name,
                    spaces(first),
                    spaces(other)
                );
                return Err(Error::Setting("agents.policies".into(), message));
            }
        }
        Ok(specs)
    }

    fn declared(&self, agents: &[Agent]) -> Result<Vec<PolicySpec>> {
        let names: Vec<_> = agents.iter().map(|agent| &agent.name).collect();
        let among = format!("The environment has {}: {}", count(names.len(), "agent"), list_names(&names));
        let spec = |(name, patterns): (&String, &Patterns)| {
            let patterns = match patterns.clone() {
                Patterns::One(pattern) => vec![pattern],
                Patterns::Many(patterns) => patterns,
            };
            PolicySpec { name: name.clone(), patterns, agents: Vec::new() }
        };
        let (mut specs, mut left): (Vec<_>, _) = (self.policies.iter().map(spec).collect(), Vec::new());
        for (agent, name) in names.iter().enumerate() {
            let maps = |spec: &PolicySpec| {
                self.mapping.iter().any(|(pattern, policy)| *policy == spec.name && matches(pattern, name))
            };
            let is_mapped = specs.iter().any(maps);
            let takes = |spec: &&mut PolicySpec| {
                if is_mapped {
                    maps(spec)
                } else {
                    spec.patterns.iter().any(|pattern| matches(pattern, name))
                }
            };
            match &mut specs.iter_mut().filter(takes).collect::<Vec<_>>()[..] {
                [] => left.push(name),
                [spec] => spec.agents.push(agent),
                [first, second, ..] => {
                    let message = format!(
                        "the agent {name:?} fits both {:?} and {:?}. Narrow the patterns.",
                        first.name, second.name
                    );
                    return Err(Error::Setting(
                        if is_mapped { "agents.mapping" } else { "agents.policies" }.into(),
                        message,
                    ));
                }
            }
        }
        require(
            left.is_empty(),
            "agents.policies",
            format!("no policy is for {}. Add a pattern that fits.", list_names(&left)),
        )?;
        for pattern in self.mapping.keys() {
            let is_used = names.iter().any(|name| matches(pattern, name));
            require(
                is_used,
                "agents.mapping",
                format!("{pattern:?} fits no agent. {among}. Correct it, or leave it out."),
            )?;
        }
        for PolicySpec { name, agents, .. } in &specs {
            require(
                !agents.is_empty(),
                "agents.policies",
                format!("the policy {name:?} has no agent. {among}. Correct its pattern, or leave it out."),
            )?;
        }
        Ok(specs)
    }
}

fn separate(agents: &[Agent]) -> Vec<PolicySpec> {
    let mut specs: Vec<PolicySpec> = Vec::new();
    for (at, agent) in agents.iter().enumerate().take(MAX_POLICIES + 1) {
        let mut name: String =
            agent.name.chars().take(64).map(|sign| if is_plain(sign) { sign } else { '_' }).collect();
        while name.is_empty() || specs.iter().any(|spec| spec.name.eq_ignore_ascii_case(&name)) {
            name += &format!("-{at}");
        }
        specs.push(PolicySpec { name, patterns: Vec::new(), agents: vec![at] });
    }
    specs
}
