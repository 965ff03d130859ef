//! Plays policies in a simulator, and may record one of them as a log.

use std::path::Path;

use offbeat_core::Result;
use offbeat_core::online::EvalResult;
use offbeat_core::run::{JobText, Progress, Stage};
use offbeat_core::session::Remark;
use offbeat_learn::env::{PolicyMap, Rollout};
use offbeat_policy::TrainedPolicy;
use offbeat_policy::stats::{Interval, mean, range};
use offbeat_policy::text::{count, interval, number};
use serde_json::{Value, json};

use crate::files::AtomicFile;
use crate::options::Options;
use crate::python::open_whole;

pub struct Play<'a> {
    /// It has only an `[env]`. In the one that the policies were trained in, their settings hold unless it gives others.
    pub text: JobText,
    pub episodes: usize,
    pub seed: u64,
    pub variation: Option<f64>,
    /// A new file, and the place of the policy whose steps it gets.
    pub record: Option<(&'a Path, usize)>,
}

pub struct Played {
    returns: Vec<f64>,
    /// With several agents: those of each policy's.
    named: Vec<(String, Vec<f64>)>,
}

impl Play<'_> {
    /// There is at least one policy.
    pub fn run(&self, policies: Vec<TrainedPolicy>, options: &Options) -> Result<Played> {
        let (mut config, mut warnings) = (self.text.unchecked_job()?.env.unwrap_or_default(), Vec::new());
        config.inherit(&policies[0]);
        config.validate()?;
        let mut env = open_whole(&config, options)?;
        let policy_map = PolicyMap::new(policies, env.env_spec(), &mut warnings)?;
        warnings.iter().for_each(|warning| options.watcher.say(Remark::Warning, warning));

        let mut record = self
            .record
            .map(|(path, policy)| AtomicFile::create(path).map(|file| (file, policy)))
            .transpose()?;
        let (mut rollout, mut score) = (Rollout::new(self.episodes, self.seed), EvalResult::default());
        rollout.record(record.is_some());
        while !rollout.is_done() {
            options.show(Progress {
                stage: Stage::Playing,
                done: score.returns.len() as u64,
                total: self.episodes as u64,
            })?;
            for played in rollout.step_policies(&mut *env, &policy_map, self.variation)? {
                score.add(&played, &policy_map);
                let Some((file, policy)) = &mut record else { continue };
                let is_own = |agent: usize| policy_map.agents_of(*policy).any(|own| own == agent);
                for (agent, trajectory) in played.trajectories.iter().filter(|own| is_own(own.0)) {
                    file.write(trajectory.to_line_in(&env.env_spec().agents[*agent].parts()).as_bytes())?;
                }
            }
        }
        record.map(|(file, _)| file.finish()).transpose()?;
        config
            .warn_of_endless(score.longest)
            .iter()
            .for_each(|warning| options.watcher.say(Remark::Warning, warning));

        let names = policy_map.policies.iter().map(|policy| policy.name().unwrap_or("policy").to_owned());
        let named =
            names.zip(score.by_policy).filter(|(_, own)| env.env_spec().agents.len() > 1 && !own.is_empty());
        Ok(Played { returns: score.returns, named: named.collect() })
    }
}

impl Played {
    pub fn to_json(&self) -> Value {
        let policies: Value =
            self.named.iter().map(|(name, own)| (name, json!({ "mean_return": mean(own) }))).collect();
        json!({ "episodes": self.returns.len(), "mean_return": mean(&self.returns), "returns": self.returns, "policies": policies })
    }

    pub fn describe(&self) -> String {
        let earned = |returns: &[f64]| {
            Interval::of_returns(returns).map_or(number(mean(returns)), |mean| interval(&mean, number))
        };
        let (least, most) = range(self.returns.iter().copied());
        let each: String =
            self.named.iter().map(|(name, own)| format!("\nOne agent of {name}: {}.", earned(own))).collect();
        format!(
            "Mean return {} over {}; the least was {} and the greatest {}.{each}",
            earned(&self.returns),
            count(self.returns.len(), "episode"),
            number(least),
            number(most)
        )
    }
}
