//! One policy in training: new or continued, and with a log's steps if there are any.

use crate::algo::ModelConfig;
use crate::algo::online::{Method, Step, Student};
use crate::data::{Dataset, Ending};
use crate::env::{Agent, Feed, fit};
use crate::error::{Error, Result, require};
use crate::nn::Device;
use crate::policy::{Policy, Schooling};
use crate::random::Random;
use crate::run::{Job, Role};
use crate::space::ActionSpace;
use crate::text::{actions, list_names};

pub struct Pupil {
    pub student: Student,
    pub method: Box<dyn Method>,
    pub feed: Feed,
    pub schooling: Schooling,
}

/// The one of `starts` that a role goes on from: the only one, or that of its name.
pub fn teacher<'a>(starts: &'a [Policy], role: &Role) -> Result<Option<&'a Policy>> {
    let named = starts.iter().find(|policy| starts.len() == 1 || policy.name() == Some(&role.name));
    let names: Vec<_> = starts.iter().filter_map(Policy::name).collect();
    let message = format!(
        "has the policies {}, and none named {:?}. Use the same `[agents]` table, or give one policy's file.",
        list_names(&names),
        role.name
    );
    require(named.is_some() || starts.is_empty(), "start_from", message)?;
    let is_joint = named.is_some_and(|policy| matches!(policy.action_space(), ActionSpace::Mixed { .. }));
    let message = "has an action of several choices, or of choices and amounts, that was learned from a log. Such a policy cannot go on online. Leave this out.";
    require(!is_joint, "start_from", message).map(|()| named)
}

/// A role's student, and how it sees the role's agents.
pub fn student(
    job: &Job,
    role: &Role,
    agent: &Agent,
    teacher: Option<&Policy>,
    device: &Device,
    warnings: &mut Vec<String>,
) -> Result<(Student, Feed)> {
    let random = Random::new(job.seed, &format!("policy {}", role.name));
    let student = teacher.map_or_else(
        || Student::new(agent, &job.model, random.clone(), device),
        |teacher| Student::continuing(teacher.clone(), random.clone(), device),
    );
    let (feed, mut student) = (fit(&student.policy, agent, warnings)?, student);
    let mlp = &student.policy.mlp;
    let doubt = "`[model]` does not change the policy that the run starts from. It shapes only new value networks, and dqn has none.".to_owned();
    let is_other =
        teacher.is_some() && job.model.network(mlp.inputs(), mlp.outputs(), &mut random.clone()).0 != *mlp;
    if is_other && job.model != ModelConfig::default() && !warnings.contains(&doubt) {
        warnings.push(doubt);
    }
    // The simulator's limits hold from here on, and not the range that a log happened to cover.
    if matches!(agent.actions, ActionSpace::Continuous { .. }) {
        student.policy.interface.actions.clone_from(&agent.actions);
    }
    Ok((student, feed))
}

impl Pupil {
    /// The policy as it would be delivered now.
    pub fn snapshot(&self) -> Policy {
        let mut policy = self.student.snapshot();
        (policy.origin.schooling, policy.origin.verdict, policy.origin.stated_limits) =
            (Some(self.schooling.clone()), None, true);
        policy
    }

    /// Takes in a log that was read for its policy.
    pub fn study(&mut self, log: &Dataset) -> Result<()> {
        let (view, mut target) = (log.view(), Vec::new());
        // Only a table's categories are encoded as it is read. Other logs hold their codes.
        let (policy, mut feed) = (&self.student.policy, None);
        let own = log.features().own;
        if log.obs_names.len() / log.features().used() * own != policy.mlp.inputs() {
            let refuse = |problem: &str| {
                Error::Setting(
                    "data.train".into(),
                    format!("the log {problem}. Use a log of the same process."),
                )
            };
            let found = Feed::new(policy, &log.obs_names, false).map_err(|problem| refuse(&problem))?;
            feed = Some(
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
            feed.as_ref().map_or_else(
                || obs.iter().map(|value| f64::from(*value)).collect(),
                |feed| feed.step(&obs).collect(),
            )
        };
        let unknown = |student: &Student, step| {
            let message = format!(
                "this action is none of the policy's, which are {}. Use a log of the same process.",
                actions(student.policy.action_space())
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
                self.student.read(&numbers, &mut target).ok_or_else(|| unknown(&self.student, step))?;
                self.student.note(&obs);
                let (reward, terminated, truncated) = (view.reward(step), is_last && ends, is_last && !ends);
                let step = Step {
                    stream: 0,
                    obs: &obs,
                    target: &target,
                    reward,
                    next_obs: &next_obs,
                    terminated,
                    truncated,
                };
                self.method.observe(&mut self.student, step)?;
            }
        }
        let origin = &mut self.student.policy.origin;
        origin.seen.extend(log.episodes.iter().map(|episode| episode.identity));
        origin.seen.sort_unstable();
        origin.seen.dedup();
        Ok(())
    }
}
