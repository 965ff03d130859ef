//! A tree or a linear policy in plain words.

use std::collections::BTreeMap;

use offbeat_policy::kernel::distribution::argmax;
use offbeat_policy::stats::Interval;
use offbeat_policy::text::number;
use offbeat_policy::trees::{Split, Tree};
use offbeat_policy::{Input, TrainedPolicy};
use serde::Serialize;

/// A sum names at most so many terms, and none under this share of the greatest or of a spread of the reward.
const TERMS: usize = 12;
const SLIGHT: (f64, f64) = (0.02, 1e-3);
const MAX_LINES: usize = 8;

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Readable {
    pub algo: String,
    /// What a linear policy works out.
    pub lines: Vec<String>,
    pub leaves: Vec<Leaf>,
    /// Present if it is not the delivered policy: how much less it gains than that.
    pub gives_up: Option<Interval>,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Leaf {
    pub when: String,
    pub action: String,
    /// Of the rows.
    pub share: f64,
    /// For each of its rows. The intervals of all leaves hold together with 95% confidence.
    pub gain: Option<Interval>,
}

/// The splits on the way to a leaf, each with whether it goes right.
type Path<'a> = Vec<(&'a Split, bool)>;

/// The groups of rows that a policy treats alike.
pub struct Partition<'a> {
    policy: &'a TrainedPolicy,
    /// Those of a tree. A linear policy has a group for each choice.
    paths: Option<Vec<Path<'a>>>,
    /// For each: when it holds, and its choice in words.
    pub groups: Vec<(String, String)>,
    pub lines: Vec<String>,
}

/// The choices in some leaf's order, and the best move of the first.
fn ranking(policy: &TrainedPolicy, effects: &[f32]) -> (Vec<usize>, usize) {
    let (head, mut values) = (policy.action_space().head(), Vec::new());
    policy.greedy.iter().for_each(|greedy| greedy.extend_values(head, effects, &mut values));
    let by_choice: Vec<_> = values.chunks_exact(values.len() / head.choices.max(1)).collect();
    let mut order = Vec::from_iter(0..head.choices);
    order.sort_by(|a, b| {
        by_choice[*b][argmax(by_choice[*b])].total_cmp(&by_choice[*a][argmax(by_choice[*a])])
    });
    let may_fall_back = !policy.interface.allowed.is_empty()
        || policy.greedy.as_ref().is_some_and(|own| own.propensity.is_some());
    order.truncate(1 + usize::from(may_fall_back));
    (order, argmax(&values))
}

/// The paths below a node. Those whose leaves all do the same are one.
fn paths<'a, T: PartialEq + Clone>(
    tree: &'a Tree,
    leaves: &[T],
    (level, node): (usize, usize),
) -> Vec<(Path<'a>, T)> {
    let depth = leaves.len().ilog2() as usize;
    if level == depth {
        return vec![(Vec::new(), leaves[node].clone())];
    }
    let split = &tree.splits[tree.split_at(depth, level, node)];
    let [left, right] = [0, 1].map(|side| paths(tree, leaves, (level + 1, 2 * node + side)));
    match split.features.is_empty() {
        true => {
            if split.threshold < 0.0 {
                right
            } else {
                left
            }
        }
        false if left == right => left,
        false => {
            let below = |all: Vec<(Path<'a>, T)>, side| {
                all.into_iter().map(move |(path, own)| ([vec![(split, side)], path].concat(), own))
            };
            below(left, false).chain(below(right, true)).collect()
        }
    }
}

fn either(labels: &[&str]) -> String {
    match labels {
        [rest @ .., last] if !rest.is_empty() => format!("{} or {last}", rest.join(", ")),
        _ => labels.concat(),
    }
}

/// What some splits on one input's feature, or on its labels, leave.
fn condition(input: &Input, name: &str, splits: &[(&Split, bool)]) -> String {
    let feature = splits[0].0.features[0];
    if !input.labels().is_empty() && !input.is_embedded() {
        let holds = |at: usize| {
            splits.iter().all(|(split, side)| split.features.contains(&(input.columns.start + at)) == *side)
        };
        let [inside, outside] = [true, false].map(|side| {
            input
                .labels()
                .iter()
                .enumerate()
                .filter(|(at, _)| holds(*at) == side)
                .map(|(_, own)| own.as_str())
                .collect::<Vec<_>>()
        });
        let (word, labels) =
            if inside.len() <= outside.len().max(2) { ("", inside) } else { ("not ", outside) };
        return format!("{} is {word}{}", input.name, either(&labels));
    }
    if feature > input.columns.start && !input.is_embedded() {
        return format!("{} is {}blank", input.name, if splits[0].1 { "" } else { "not " });
    }
    let bounds = |side: bool| {
        splits.iter().filter(move |own| own.1 == side).map(|own| f64::from(own.0.threshold) + input.offset())
    };
    match [bounds(true).reduce(f64::max), bounds(false).reduce(f64::min)].map(|own| own.map(number)) {
        [Some(low), Some(high)] => format!("{name} is over {low} and at most {high}"),
        [Some(low), None] => format!("{name} is over {low}"),
        [None, high] => format!("{name} is at most {}", high.unwrap_or_default()),
    }
}

fn describe(policy: &TrainedPolicy, path: &Path) -> String {
    let (inputs, mut groups) = (policy.inputs(), Vec::<(usize, usize, Path)>::new());
    for &(split, side) in path {
        let at = inputs.partition_point(|input| input.columns.end <= split.features[0]);
        let feature = if inputs[at].labels().is_empty() || inputs[at].is_embedded() {
            split.features[0]
        } else {
            inputs[at].columns.start
        };
        match groups.iter_mut().find(|own| own.1 == feature) {
            Some(own) => own.2.push((split, side)),
            None => groups.push((at, feature, vec![(split, side)])),
        }
    }
    let all: Vec<_> = groups
        .iter()
        .map(|(at, feature, splits)| condition(&inputs[*at], &policy.interface.obs_names[*feature], splits))
        .collect();
    if all.is_empty() { "Always".into() } else { all.join(", and ") }
}

/// A sum of `weights` on the scaled features, and then a constant, in the user's units and times a `factor`.
fn formula(policy: &TrainedPolicy, weights: &[f32], (factor, shift): (f64, f64)) -> String {
    let (scaler, names) = (&policy.interface.obs_scaler, &policy.interface.obs_names);
    let greatest = weights[..names.len()].iter().fold(0f32, |most, own| most.max(own.abs()));
    let mut order: Vec<_> = (0..names.len()).filter(|at| scaler.spread[*at] > 0.0).collect();
    order.retain(|at| f64::from(weights[*at].abs()) > (SLIGHT.0 * f64::from(greatest)).max(SLIGHT.1));
    order.sort_by(|a, b| weights[*b].abs().total_cmp(&weights[*a].abs()));
    let more = if order.len() > TERMS {
        format!(", and {} smaller terms", order.len() - TERMS)
    } else {
        String::new()
    };
    let (inputs, mut constant, mut terms) =
        (policy.inputs(), shift + factor * f64::from(weights[names.len()]), BTreeMap::new());
    for at in order.into_iter().take(TERMS) {
        let (input, slope) = (
            &inputs[inputs.partition_point(|input| input.columns.end <= at)],
            factor * f64::from(weights[at]) / scaler.spread[at],
        );
        let term = match input.labels().get(at - input.columns.start).filter(|_| !input.is_embedded()) {
            Some(label) => {
                constant -= slope * scaler.centre[at];
                format!("if {} is {label}", input.name)
            }
            None if at > input.columns.start && !input.is_embedded() => {
                constant -= slope * scaler.centre[at];
                format!("if {} is blank", input.name)
            }
            None => match scaler.centre[at] + if at == input.columns.start { input.offset() } else { 0.0 } {
                centre if centre < 0.0 => format!("× ({} + {})", names[at], number(-centre)),
                centre => format!("× ({} - {})", names[at], number(centre)),
            },
        };
        terms.insert(at, format!(" {} {} {term}", if slope < 0.0 { "-" } else { "+" }, number(slope.abs())));
    }
    number(constant) + &terms.into_values().collect::<String>() + &more
}

/// `spread` is that of the rewards, in which a policy for single decisions has its effects.
fn lines(policy: &TrainedPolicy, spread: f64) -> Vec<String> {
    let (interface, head, inputs) = (&policy.interface, policy.action_space().head(), policy.mlp.inputs());
    let row = |at: usize| {
        [&policy.params[at * inputs..][..inputs], &[policy.params[policy.mlp.outputs() * inputs + at]]]
            .concat()
    };
    let (name, mut lines) = (|choice| interface.labels.choice_name(&interface.actions, choice), Vec::new());
    let factor = if policy.greedy.is_some() { spread } else { 1.0 };
    lines.extend(
        (head.choices > 1)
            .then(|| format!("Take the choice with the highest score. That of {} is 0.", name(0))),
    );
    for choice in 1..head.choices {
        let weights: Vec<_> = row(choice).iter().zip(row(0)).map(|(own, first)| own - first).collect();
        lines.push(format!("{}: {}", name(choice), formula(policy, &weights, (factor, 0.0))));
    }
    let width = policy.greedy.as_ref().and_then(|own| own.moves.as_ref()).map(|moves| moves.width());
    for choice in 0..head.choices.max(1) {
        let with = if head.choices > 0 { format!("With {}: ", name(choice)) } else { String::new() };
        for (at, amount) in
            interface.labels.amount_names(&interface.actions).enumerate().take(width.unwrap_or(usize::MAX))
        {
            let scaler = &interface.action_scaler;
            lines.push(match width {
                Some(width) => format!(
                    "{with}{amount} tends to go above today's usual amount as far as this is above 0, and below it otherwise: {}",
                    formula(policy, &row(head.choices + choice * width + at), (factor, 0.0))
                ),
                None => format!("{with}{amount} = {}", formula(policy, &row(head.amounts_of(choice).start + at), (scaler.spread[at], scaler.centre[at]))),
            });
        }
    }
    let is_bounded = !interface.constraints.is_empty();
    lines.extend(is_bounded.then(|| "It then keeps within the limits and the largest moves.".into()));
    lines
}

impl<'a> Partition<'a> {
    /// There is none unless the policy is a tree, or linear with few choices. `spread` is that of the rewards.
    pub fn of(policy: &'a TrainedPolicy, spread: f64) -> Option<Self> {
        let (space, name) =
            (policy.action_space(), |choice| policy.labels().choice_name(policy.action_space(), choice));
        if let Some((tree, effects)) = policy.tree() {
            let leaves: Vec<_> = effects.iter().map(|own| ranking(policy, own)).collect();
            let all = tree
                .map_or_else(|| vec![(Vec::new(), leaves[0].clone())], |tree| paths(tree, &leaves, (0, 0)));
            let choice = |order: &[usize]| {
                order.iter().map(|own| name(*own)).collect::<Vec<_>>().join(", or where that is ruled out, ")
            };
            let groups =
                all.iter().map(|(path, (order, _))| (describe(policy, path), choice(order))).collect();
            return Some(Self {
                policy,
                paths: Some(all.into_iter().map(|own| own.0).collect()),
                groups,
                lines: Vec::new(),
            });
        }
        let is_linear = policy.mlp.hidden().is_empty()
            && !policy.interface.squashed
            && policy.greedy.as_ref().is_none_or(|own| own.forests.is_empty());
        let lines = (is_linear && space.outputs() == space.head().outputs())
            .then(|| lines(policy, spread))
            .filter(|own| own.len() <= MAX_LINES)?;
        let groups = match space.head().choices {
            0 => vec![("Always".into(), String::new())],
            choices => (0..choices).map(|own| (format!("{} scores highest", name(own)), name(own))).collect(),
        };
        Some(Self { policy, paths: None, groups, lines })
    }

    /// That of one row of features, at which the policy takes an `action`.
    pub fn group(&self, features: &[f64], action: &[f64]) -> usize {
        let holds = |(split, side): &(&Split, bool)| {
            (split.features.iter().map(|own| features[*own] as f32).sum::<f32>() > split.threshold) == *side
        };
        match &self.paths {
            Some(paths) => paths.iter().position(|path| path.iter().all(holds)),
            None => self.policy.action_space().choice_in(action),
        }
        .unwrap_or(0)
    }
}

impl Readable {
    /// A linear controller of a process.
    pub fn of_controller(policy: &TrainedPolicy) -> Option<Self> {
        let lines = Partition::of(policy, 1.0)?.lines;
        Some(Self { algo: policy.origin.algo.clone(), lines, leaves: Vec::new(), gives_up: None })
    }
}
