//! The means that go into the next line of metrics.

use std::collections::BTreeMap;

use offbeat_policy::OnlineOrigin;
use offbeat_policy::error::{Result, require};
use offbeat_policy::stats::mean;
use serde::{Deserialize, Serialize};

use super::Episode;

/// With more agents, only their policies get a metric.
const MAX_AGENTS: usize = 100;
const MAX_CUSTOM: usize = 1000;

/// Changes the entry `name`, without making a string for one that is there.
pub fn update<T: Default>(map: &mut BTreeMap<String, T>, name: &str, change: impl FnOnce(&mut T)) {
    match map.get_mut(name) {
        Some(entry) => change(entry),
        None => change(map.entry(name.to_owned()).or_default()),
    }
}

#[derive(Default, Serialize, Deserialize)]
pub struct Means(BTreeMap<String, (f64, f64)>);

impl Means {
    pub fn add(&mut self, name: &str, value: f64) {
        update(&mut self.0, name, |(mean, count)| {
            *count += 1.0;
            *mean += value / *count - *mean / *count;
        });
    }

    /// Each with `prefix` before its name. They then start again.
    pub fn take(&mut self, prefix: &str) -> impl Iterator<Item = (String, f64)> {
        std::mem::take(&mut self.0)
            .into_iter()
            .map(move |(name, (mean, _))| (format!("{prefix}{name}"), mean))
    }
}

#[derive(Default, Serialize, Deserialize)]
pub struct RunningMetrics {
    pub episodes: u64,
    pub returns: Means,
    pub info: Means,
    pub custom: Means,
}

impl RunningMetrics {
    pub fn add_episode<'a>(
        &mut self,
        episode: &Episode,
        agents: usize,
        policies: impl Iterator<Item = &'a OnlineOrigin>,
    ) {
        self.episodes += 1;
        self.returns.add("episode_return", episode.total_reward);
        self.returns.add("episode_length", episode.length as f64);
        for policy in policies.filter(|_| agents > 1) {
            let own: Vec<_> =
                policy.agents.iter().filter_map(|agent| episode.returns.get(agent).copied()).collect();
            if !own.is_empty() {
                self.returns.add(&format!("policy/{}/return", policy.name), mean(&own));
            }
        }
        for (agent, own) in episode.returns.iter().filter(|_| (2..=MAX_AGENTS).contains(&agents)) {
            self.returns.add(&format!("agent/{agent}/return"), *own);
        }
    }

    pub fn add_custom(&mut self, name: &str, value: f64) -> Result<()> {
        require(
            value.is_finite(),
            "hooks",
            format!("the metric {name:?} is not a finite number. Leave such a value out."),
        )?;
        self.custom.add(name, value);
        require(
            self.custom.0.len() <= MAX_CUSTOM,
            "hooks",
            format!("there are more than {MAX_CUSTOM} metrics. Use fewer names."),
        )
    }
}
