//! What a run in a simulator found.

use offbeat_core::online::Outcome;
use offbeat_policy::text::{count, interval, list_names, number};

use crate::command::terminal::table;

pub fn describe(outcome: &Outcome, train_seconds: f64) -> String {
    let Outcome { algo, steps, episodes, kept_step, simulation, policies, .. } = outcome;
    let mut text = format!(
        "Trained {algo} for {} and {} in {:.1} s{}.\n",
        count(*steps as usize, "step"),
        count(*episodes as usize, "episode"),
        train_seconds,
        if outcome.stopped_by_hook { ", until a hook stopped it" } else { "" }
    );
    if let Some(found) = simulation {
        let (earned, fresh) = (interval(&found.policy, number), count(found.episodes, "fresh episode"));
        text +=
            &format!("Kept from step {}: a mean return of {earned} on {fresh}.\n", number(*kept_step as f64));
    }
    if policies.len() > 1 {
        let rows = policies.iter().map(|policy| {
            let earned = policy.mean_return.map(|earned| interval(&earned, number)).unwrap_or_default();
            let agents = if policy.agents.len() > 3 {
                count(policy.agents.len(), "agent")
            } else {
                list_names(&policy.agents)
            };
            vec![policy.name.clone(), agents, earned]
        });
        let heading = ["Policy", "Agents", "Return of one agent"].map(String::from).to_vec();
        text += &format!("\n{}", table(&[heading].into_iter().chain(rows).collect::<Vec<_>>()));
    }
    text
}
