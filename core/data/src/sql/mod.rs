//! A policy as SQL over a table's own columns, for SQLite and DuckDB. It gives the actions that advice does.

mod inputs;
mod query;

use inputs::{Inputs, SCALED};
use offbeat_policy::TrainedPolicy;
use offbeat_policy::constraints::ROUNDS;
use offbeat_policy::error::{Result, require};
use offbeat_policy::greedy::{Regressor, SHARPNESS, UNTRIED};
use offbeat_policy::space::ActionSpace;
use offbeat_policy::trees::{Forest, Tree};
use offbeat_policy::wording::ALGO;
use query::{Query, clamp, identifier, number, pick, sum, text};

use crate::recipe::Recipe;
use crate::rounding::Rounding;

/// The layers after those of the features.
const OUTPUTS: usize = SCALED + 1;
const TOTALS: usize = SCALED + 2;
const OPTIONS: usize = SCALED + 3;
const CHOSEN: usize = SCALED + 4;
const AMOUNTS: usize = SCALED + 5;
const MAX_BYTES: usize = 20_000_000;
/// A query may have 2,000 columns, and an input takes up to four.
const MAX_FEATURES: usize = 400;

/// The column that holds the amount in force, for a policy with a largest move.
fn previous(action: &str) -> String {
    format!("previous_{action}")
}

impl Inputs<'_> {
    fn tree(
        &mut self,
        tree: &Tree,
        depth: usize,
        (level, node): (usize, usize),
        leaf: &dyn Fn(usize) -> String,
    ) -> String {
        if level == depth {
            return leaf(node);
        }
        let [left, right] = [0, 1].map(|side| self.tree(tree, depth, (level + 1, 2 * node + side), leaf));
        match &tree.splits[tree.split_at(depth, level, node)] {
            split if left == right || split.features.is_empty() => {
                if split.threshold < 0.0 {
                    right
                } else {
                    left
                }
            }
            split => format!("CASE WHEN {} THEN {right} ELSE {left} END", self.split(split)),
        }
    }

    /// The outputs of one linear layer, plus trees.
    fn outputs(&mut self, params: &[f32], forests: &[Forest]) -> Vec<String> {
        let inputs = self.policy.mlp.inputs();
        let (weights, bias) = params.split_at(params.len() / (inputs + 1) * inputs);
        let output = |(at, bias): (usize, &f32)| {
            let mut terms = vec![self.linear(&weights[at * inputs..][..inputs], *bias)];
            for Forest { outputs, trees } in forests {
                let Some(lane) = outputs.iter().position(|own| *own == at) else { continue };
                for tree in trees {
                    terms.push(self.tree(tree, tree.depth(outputs.len()), (0, 0), &|leaf| {
                        number(tree.leaves[leaf * outputs.len() + lane])
                    }));
                }
            }
            self.query.define(OUTPUTS, sum(&terms))
        };
        bias.iter().enumerate().map(output).collect()
    }

    fn regressor(&mut self, model: &Regressor) -> Vec<String> {
        self.outputs(&model.params, &model.forests)
    }

    /// The choice of a policy that is one tree, and nothing else.
    fn plain_choice(&mut self, name: &dyn Fn(usize) -> String) -> Option<String> {
        let (policy, greedy) = (self.policy, self.policy.greedy.as_ref()?);
        let (tree, effects) = policy.tree().filter(|_| {
            greedy.moves.is_none() && greedy.propensity.is_none() && policy.interface.allowed.is_empty()
        })?;
        let leaf = |leaf: usize| name(offbeat_policy::kernel::distribution::argmax(&effects[leaf]));
        Some(
            tree.map_or_else(
                || leaf(0),
                |tree| self.tree(tree, effects.len().ilog2() as usize, (0, 0), &leaf),
            ),
        )
    }

    /// Keeps the best of all choices and moves. Gives its choice, and its amounts in standard units.
    fn choose(&mut self) -> (String, Vec<String>) {
        let (policy, head) = (self.policy, self.policy.action_space().head());
        let (greedy, choices) = (policy.greedy.as_ref(), head.choices.max(1));
        let outputs = self.outputs(&policy.params, greedy.map_or(&[], |own| &own.forests));
        let moves = greedy.and_then(|own| own.moves.as_ref());
        let (count, width, sized) = moves.map_or((1, 0, 0), |own| (own.count(), own.width(), head.amounts));
        let names: Vec<_> = ["place", "choice"]
            .map(String::from)
            .into_iter()
            .chain((0..width + sized).map(|at| format!("term{at}")))
            .map(|own| self.query.name(&own))
            .collect();
        let (choice, (terms, sizes)) = (&names[1], names[2..].split_at(width));
        let curve = |at: usize| {
            sum(&terms
                .iter()
                .zip(&outputs[head.choices + at * width..])
                .map(|(term, slope)| format!("{term} * {slope}"))
                .collect::<Vec<_>>())
        };
        let curves: Vec<_> = (0..choices).map(curve).collect();
        let mut scores: Vec<_> = (0..choices)
            .map(|at| format!("{} + {}", outputs[..head.choices].get(at).map_or("0", |own| own), curves[at]))
            .collect();
        if let Some(propensity) = greedy.and_then(|own| own.propensity.as_ref()) {
            let logits = self.regressor(&propensity.model);
            let total = self.query.define(
                TOTALS,
                format!("ln({})", sum(&logits.iter().map(|own| format!("exp({own})")).collect::<Vec<_>>())),
            );
            for ((score, logit), least) in scores.iter_mut().zip(&logits).zip(&propensity.least) {
                *score = format!(
                    "CASE WHEN {logit} - {total} < {} THEN {} + {logit} - {total} ELSE {score} END",
                    number(*least),
                    number(UNTRIED / SHARPNESS)
                );
            }
        }
        let amount = |index: usize| {
            let of_choices: Vec<_> = match moves {
                Some(moves) => {
                    let pairs = self
                        .regressor(&moves.means[index])
                        .into_iter()
                        .zip(self.regressor(&moves.spreads[index]));
                    pairs
                        .map(|(mean, spread)| {
                            format!(
                                "{mean} + CASE WHEN {spread} > 0 THEN {spread} * {} ELSE 0 END",
                                sizes[index]
                            )
                        })
                        .collect()
                }
                None => (0..choices).map(|at| outputs[head.amounts_of(at).start + index].clone()).collect(),
            };
            pick(choice, &of_choices)
        };
        let amounts = (0..head.amounts).map(amount).collect();
        if choices * count == 1 && moves.is_none() {
            return ("0".into(), amounts);
        }
        let mut allowed = vec!["1".to_owned(); choices];
        for (code, feature) in &policy.interface.allowed {
            for at in policy.action_space().logits_of(*code) {
                let flag = self.feature(*feature);
                allowed[at] = if allowed[at] == "1" { flag } else { format!("({}) * ({flag})", allowed[at]) };
            }
        }
        let option = |place: usize| {
            let own = moves.map(|own| {
                own.terms[place % count * width..][..width]
                    .iter()
                    .chain(&own.sizes[place % count * sized..][..sized])
            });
            [place, place / count]
                .map(|own| own.to_string())
                .into_iter()
                .chain(own.into_iter().flatten().map(|own| number(*own)))
                .collect()
        };
        self.query.cross(OPTIONS, &names, (0..choices * count).map(option));
        let [score, curve] = [scores, curves].map(|own| self.query.define(OPTIONS, pick(choice, &own)));
        self.query.keep_first(
            CHOSEN,
            &format!("{} = 1", pick(choice, &allowed)),
            &format!("{score} DESC, {curve} DESC, {}", names[0]),
        );
        (choice.clone(), amounts)
    }

    /// Some `amounts` in standard units, in the user's units and within the constraints. Each comes with its bounds.
    fn constrain(&mut self, amounts: Vec<String>) -> Vec<(String, [String; 2])> {
        let (interface, mut layer) = (&self.policy.interface, AMOUNTS);
        let (scaler, (low, high)) = (&interface.action_scaler, interface.actions.limits());
        let bounds = |(at, name): (usize, String)| {
            let limits = [low[at], high[at]].map(number);
            let Some(size) = interface.constraints.max_moves.get(at).copied().flatten() else {
                return limits;
            };
            let before = self.number_in(&previous(&name));
            [(-size, 0), (size, 1)].map(|(by, end)| {
                let moved = clamp(&format!("{before} + {}", number(by)), &limits[0], &limits[1]);
                self.query.define(OUTPUTS, format!("coalesce({moved}, {})", limits[end]))
            })
        };
        let bounds: Vec<_> =
            interface.labels.amount_names(&interface.actions).enumerate().map(bounds).collect();
        let clip = |query: &mut Query, layer: &mut usize, values: Vec<String>| {
            let values: Vec<_> = values.into_iter().map(|own| query.define(*layer, own)).collect();
            *layer += 2;
            values
                .iter()
                .zip(&bounds)
                .map(|(own, [low, high])| query.define(*layer - 1, clamp(own, low, high)))
                .collect::<Vec<_>>()
        };
        let unscaled = amounts.iter().enumerate().map(|(at, own)| {
            let amount = format!("{} + {} * ({own})", number(scaler.centre[at]), number(scaler.spread[at]));
            if interface.is_whole(at) { format!("round({amount})") } else { amount }
        });
        let mut values = clip(&mut self.query, &mut layer, unscaled.collect());
        for guard in (0..ROUNDS).flat_map(|_| &interface.constraints.guards) {
            let fixed = self.linear(&guard.features, guard.constant);
            let moved = (0..values.len()).filter(|at| scaler.spread[*at] > 0.0).map(|at| {
                format!(
                    "{} * ({} - {})",
                    number(f64::from(guard.amounts[at]) / scaler.spread[at]),
                    values[at],
                    number(scaler.centre[at])
                )
            });
            let excess = sum(&moved.chain([self.query.define(OUTPUTS, fixed)]).collect::<Vec<_>>());
            let back = |(at, own): (usize, &String)| {
                format!(
                    "{own} - CASE WHEN {excess} > 1e-6 THEN {excess} * {} ELSE 0 END",
                    number(f64::from(guard.amounts[at]) * scaler.spread[at])
                )
            };
            values = clip(&mut self.query, &mut layer, values.iter().enumerate().map(back).collect());
        }
        values.into_iter().zip(bounds).collect()
    }
}

fn require_supported(policy: &TrainedPolicy) -> Result<()> {
    let (interface, greedy) = (&policy.interface, policy.greedy.as_ref());
    let logger = greedy.and_then(|own| own.propensity.as_ref());
    let is_flat = policy.mlp.hidden().is_empty() && logger.is_none_or(|own| own.model.hidden.is_empty());
    let is_plain = !interface.squashed && !matches!(interface.actions, ActionSpace::Factored { .. });
    require(
        is_flat && is_plain,
        "sql",
        format!(
            "the policy holds a network. Train one with {} or linear, or export it as ONNX.",
            ALGO.to("tree")
        ),
    )?;
    require(
        interface.earlier == 0,
        "sql",
        "the policy has a history, and SQL sees one row. Export it as ONNX.",
    )?;
    let message =
        format!("the policy has over {MAX_FEATURES} features. Give it fewer inputs, or export it as ONNX.");
    require(policy.mlp.inputs() <= MAX_FEATURES || policy.tree().is_some(), "sql", message)
}

/// One expression, or for an action of several columns a list of them with their names.
pub fn to_sql(policy: &TrainedPolicy) -> Result<String> {
    require_supported(policy)?;
    let (recipe, space, labels) =
        (Recipe::of(policy)?.unwrap_or_default(), policy.action_space(), policy.labels());
    let (inputs, width) = (policy.step_inputs(), space.columns().count());
    let columns: Vec<_> = inputs.iter().map(|input| input.source().to_owned()).collect();
    let (mut tables, mut amounts, mut all) = (space.code_tables().into_iter(), 0.., Vec::new());
    for (index, rounding) in Rounding::all(policy, &recipe).into_iter().enumerate() {
        let mut own = Inputs {
            policy,
            query: Query::new(&columns),
            inputs: inputs.clone(),
            usual: recipe.usual_features(policy),
        };
        let expression = if let Some(Rounding { scale }) = rounding {
            let (chosen, scale) = (own.choose().1, number(scale));
            let (value, [low, high]) = own.constrain(chosen).swap_remove(amounts.next().unwrap_or_default());
            let [low, high] = [(low, "+"), (high, "-")]
                .map(|(end, sign)| format!("round({end} * {scale} {sign} 4.99999e-1)"));
            format!(
                "CASE WHEN {low} <= {high} THEN {} / {scale} ELSE {value} END",
                clamp(&format!("round({value} * {scale})"), &low, &high)
            )
        } else {
            let codes = tables.next().unwrap_or_default();
            let name = |choice: usize| match labels.label(index, codes[choice] as f64) {
                Some(label) if labels.actions[index].numeric => {
                    label.parse().map_or(text(label), |own: f64| number(own))
                }
                Some(label) => text(label),
                None => codes[choice].to_string(),
            };
            own.plain_choice(&name)
                .unwrap_or_else(|| pick(&own.choose().0, &(0..codes.len()).map(name).collect::<Vec<_>>()))
        };
        let name = identifier(&format!("recommended_{}", labels.action_name("action", index, width)));
        all.push(
            own.query.select(&expression) + &if width > 1 { format!(" AS {name}") } else { String::new() },
        );
    }
    let sql = all.join(",\n") + "\n";
    require(
        !sql.contains('\0'),
        "sql",
        "a name or a label holds the character 0, which SQL cannot. Remove it from the table, and train again.",
    )?;
    require(
        sql.len() <= MAX_BYTES,
        "sql",
        format!("the policy is too large for a query. Train one with {} or linear.", ALGO.to("tree")),
    )?;
    Ok(sql)
}
