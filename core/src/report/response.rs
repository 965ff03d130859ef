//! How a policy's action changes with each input.

use std::ops::Range;

use offbeat_policy::error::Result;
use offbeat_policy::space::{Action, ActionSpace};
use offbeat_policy::text::number;
use offbeat_policy::{Input, TrainedPolicy};

use super::charts::{Curves, Series};
use super::html::{escape, table};

const POINTS: usize = 100;
/// Further actions of one policy get no chart.
const MAX_ACTIONS: usize = 8;
const MAX_CATEGORIES: usize = 12;

/// A name for each number of an action.
pub fn action_names(policy: &TrainedPolicy) -> Vec<String> {
    let width = policy.action_space().columns().count();
    (0..width).map(|index| policy.labels().action_name("action", index, width)).collect()
}

/// The values that a chart of the action's number `index` must cover, and whether they are codes.
fn extent(space: &ActionSpace, index: usize) -> (Vec<f64>, bool) {
    let ((low, high), choices) = (space.limits(), space.head().choices.max(1));
    let ends = |choice: usize| {
        let made: Vec<_> = space.logits().map(|logits| choice.min(logits.len() - 1)).collect();
        [low, high].map(|ends| space.action(&made, ends.iter().copied()).numbers()[index])
    };
    ((0..choices).flat_map(ends).collect(), space.columns().nth(index) == Some(true))
}

/// The values of `column` over its logged range, each with the action there.
fn sweep(policy: &TrainedPolicy, obs: &[f64], column: usize) -> Vec<(f64, Vec<f64>)> {
    let (low, high) = (policy.interface.obs_low[column], policy.interface.obs_high[column]);
    let values: Vec<_> =
        (0..=POINTS).map(|point| low + (high - low) * point as f64 / POINTS as f64).collect();
    let mut rows = obs.repeat(values.len());
    rows.chunks_exact_mut(obs.len()).zip(&values).for_each(|(row, value)| row[column] = *value);
    let outputs = policy.outputs(&rows);
    let actions = outputs
        .chunks_exact(policy.action_space().outputs())
        .map(|row| policy.interface.action(row).numbers());
    values
        .into_iter()
        .zip(actions)
        .filter(|(_, action)| action.iter().all(|value| value.is_finite()))
        .collect()
}

/// Each number of an action as people read it.
pub fn action_texts(policy: &TrainedPolicy, action: &Action) -> Vec<String> {
    let text = |(index, (value, is_code)): (usize, (f64, bool))| match policy.label(action, index) {
        Some(label) => label.to_owned(),
        None if is_code => value.to_string(),
        None => number(value),
    };
    action.numbers().into_iter().zip(policy.action_space().columns()).enumerate().map(text).collect()
}

/// The action for each of an input's categories.
fn by_category(policy: &TrainedPolicy, obs: &[f64], input: &Input) -> String {
    let (name, labels) = (&input.name, input.labels());
    let row = |(code, label): (usize, &String)| {
        let mut changed = obs[..input.columns.start].to_vec();
        input.encode(code as f64, None, &mut changed);
        changed.extend(&obs[input.columns.end..]);
        vec![
            label.clone(),
            policy
                .act_within(&changed, None, &[])
                .map_or("–".into(), |action| action_texts(policy, &action).join(", ")),
        ]
    };
    let rows = labels.iter().enumerate().take(MAX_CATEGORIES).map(row);
    let shown =
        if labels.len() > MAX_CATEGORIES { format!(" the first {MAX_CATEGORIES}") } else { String::new() };
    let table = table("", &[name, &action_names(policy).join(", ")], rows);
    format!("<figure><figcaption><b>{}</b>{shown}</figcaption>{table}</figure>", escape(name))
}

/// A chart for each of some `inputs` and each number of the action, with the other features as in `obs`.
pub fn responses(policy: &TrainedPolicy, obs: &[f64], inputs: Range<usize>) -> Result<String> {
    policy.act_within(obs, None, &[])?;
    let (names, mut figures) = (action_names(policy), String::new());
    for input in &policy.inputs()[inputs] {
        if !input.labels().is_empty() {
            figures += &by_category(policy, obs, input);
            continue;
        }
        let (column, offset) = (input.columns.start, input.offset());
        let (input, swept) = (&input.name, sweep(policy, obs, column));
        for (index, name) in names.iter().enumerate().take(MAX_ACTIONS) {
            let (limits, codes) = extent(policy.action_space(), index);
            let points = swept.iter().map(|(value, action)| (value + offset, action[index])).collect();
            let (title, series) =
                (&format!("{name} by {input}"), &[Series { class: "first", name: name.clone(), points }]);
            let chart = Curves {
                title,
                across: input,
                up: name,
                series,
                covers: (&[], &limits),
                codes: codes.then(|| policy.labels().actions.get(index).map_or(&[][..], |own| &own.labels)),
                mark: Some(obs[column] + offset),
            };
            figures += &format!(
                "<figure><figcaption><b>{}</b></figcaption>{}</figure>",
                escape(input),
                chart.to_svg()
            );
        }
    }
    let more = if names.len() > MAX_ACTIONS {
        format!("<p class=\"quiet\">Only the first {MAX_ACTIONS} actions are drawn.</p>")
    } else {
        String::new()
    };
    Ok(format!("<div class=\"charts\">{figures}</div>{more}"))
}

#[cfg(test)]
mod tests {
    use offbeat_policy::Origin;
    use offbeat_policy::kernel::Mlp;

    use super::*;

    fn valve() -> TrainedPolicy {
        let interface = serde_json::from_value(serde_json::json!({
            "obs_names": ["x", "y", "temp"], "obs_low": [-1, -1, 80], "obs_high": [1, 1, 120],
            "obs_scaler": {"centre": [0, 0, 100], "spread": [1, 1, 10]},
            "actions": {"kind": "continuous", "low": [0], "high": [10]},
            "action_scaler": {"centre": [5], "spread": [2]},
        }));
        let params = vec![0.0, 0.0, 1.0, 0.0, 0.0, 0.0, 0.0, 0.0];
        TrainedPolicy {
            interface: interface.unwrap(),
            mlp: Mlp::new(3, &[], 2),
            params,
            greedy: None,
            origin: Origin::default(),
        }
    }

    #[test]
    fn one_input_moves_over_its_logged_range_and_the_others_stay() {
        // The valve opens by 5 + 2 (temp - 100) / 10, and uses nothing else.
        let by_temp = sweep(&valve(), &[0.0, 0.0, 110.0], 2);
        assert_eq!(
            [&by_temp[0], &by_temp[50], &by_temp[100]],
            [&(80.0, vec![1.0]), &(100.0, vec![5.0]), &(120.0, vec![9.0])]
        );
        assert!(sweep(&valve(), &[0.0, 0.0, 110.0], 0).iter().all(|(_, action)| action == &[7.0]));
    }
}
