//! Writes an episode as one line of RLlib JSON, which Offbeat and RLlib both read.

use offbeat_policy::space::Action;
use serde_json::{Map, Value, json};

/// One step, in the environment's units.
#[derive(Clone, Debug)]
pub struct Transition {
    pub obs: Vec<f64>,
    pub action: Action,
    pub log_prob: Option<f64>,
    pub reward: f64,
    pub next_obs: Vec<f64>,
    pub terminated: bool,
    pub truncated: bool,
}

/// A whole episode.
#[derive(Clone, Debug, Default)]
pub struct Recording {
    pub id: u64,
    pub steps: Vec<Transition>,
}

impl Recording {
    pub fn total_reward(&self) -> f64 {
        self.steps.iter().map(|step| step.reward).sum()
    }

    /// The line, with its line break.
    pub fn to_line(&self) -> String {
        self.to_line_in(&[])
    }

    /// The same with observations in `parts`, each a name and a width, so that the log keeps those names.
    pub fn to_line_in(&self, parts: &[(&str, usize)]) -> String {
        let obs = |mut obs: &[f64]| match parts {
            [] | [("obs", _)] => json!(obs),
            _ => parts.iter().map(|(name, width)| (*name, json!(obs.split_off(..*width)))).collect(),
        };
        let mut record = Map::from_iter([("type".to_owned(), json!("SampleBatch"))]);
        let mut column = |name: &str, cell: &dyn Fn(usize, &Transition) -> Value| {
            record.insert(
                name.to_owned(),
                self.steps.iter().enumerate().map(|(t, step)| cell(t, step)).collect(),
            );
        };
        column("eps_id", &|_, _| json!(self.id));
        column("t", &|t, _| json!(t));
        column("obs", &|_, step| obs(&step.obs));
        column("actions", &|_, step| json!(step.action));
        column("rewards", &|_, step| json!(step.reward));
        column("new_obs", &|_, step| obs(&step.next_obs));
        column("terminateds", &|_, step| json!(step.terminated));
        column("truncateds", &|_, step| json!(step.truncated));
        if self.steps.iter().all(|step| step.log_prob.is_some()) {
            column("action_logp", &|_, step| json!(step.log_prob));
        }
        format!("{}\n", Value::Object(record))
    }
}
