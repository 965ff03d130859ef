//! Hands a table's rows to the builder as steps, and names the cells that cannot be used.

use super::encode::{self, Coder};
use super::guess::{mentions, words};
use super::order::Order;
use super::profile::Table;
use super::roles::Roles;
use super::settings::{Endings, Recipe};
use super::sheet::Row;
use crate::data::batch::{self, Batch, Part, PerRow};
use crate::data::builder::{Builder, Cells, REMEDY, usable, wanted};
use crate::data::config::{ActionKind, BadCells, DataConfig};
use crate::data::finding::{Finding, Tally};
use crate::data::naming::Naming;
use crate::error::{Result, require};
use crate::policy::{Category, Labels};
use crate::stats::median;
use crate::text::{count, list_names};

/// Reads cells, and lists the bad ones unless they are to be mended.
struct Reader<'a> {
    table: &'a Table,
    bad: Option<Cells>,
    unknown: Tally,
    /// For each of a step's numbers.
    usual: Vec<f64>,
}

impl Reader<'_> {
    fn refuse(&mut self, row: &Row, column: usize, wanted: &str, remedy: &str) {
        let Some(bad) = &mut self.bad else { return };
        bad.add(self.table.sheet.place(row, column), || match &*row.cells[column].text() {
            "" => format!("is blank where {wanted} is needed. {remedy}"),
            text => format!("holds {:?} where {wanted} is needed. {remedy}", format!("{text:.60}")),
        });
    }

    fn number(&mut self, row: &Row, column: usize) -> f64 {
        let value = self.table.number(row, column);
        if !usable(value) {
            self.refuse(row, column, wanted(value), REMEDY);
        }
        value
    }

    fn inputs(&mut self, row: &Row, coders: &mut [Coder], values: &mut Vec<f64>) {
        values.clear();
        for coder in coders {
            if coder.labels.is_empty() {
                values.push(self.number(row, coder.column));
                continue;
            }
            let code = coder.code(self.table, row);
            match code {
                None => self.refuse(row, coder.column, "a category", REMEDY),
                Some(None) => {
                    self.unknown.add(|| self.table.sheet.place(row, coder.column));
                    values.extend(&self.usual[values.len()..][..coder.labels.len()]);
                    continue;
                }
                Some(Some(_)) => {}
            }
            values.extend(
                (0..coder.labels.len())
                    .map(|label| code.map_or(f64::NAN, |code| f64::from(code == Some(label)))),
            );
        }
    }

    fn action(&mut self, row: &Row, coder: &mut Coder) -> f64 {
        if coder.labels.is_empty() {
            return self.number(row, coder.column);
        }
        coder.code(self.table, row).flatten().map(|code| code as f64).unwrap_or_else(|| {
            self.refuse(
                row,
                coder.column,
                "a choice",
                "If that is a choice too, give it a name such as \"none\". Otherwise give --bad-cells drop.",
            );
            f64::NAN
        })
    }

    fn reward(&mut self, row: &Row, roles: &Roles) -> f64 {
        let value = roles
            .reward
            .as_ref()
            .map_or(f64::NAN, |formula| formula.value(|column| self.table.number(row, column)));
        if !usable(value) {
            let columns = roles.reward_columns();
            match columns
                .iter()
                .map(|&column| (column, self.table.number(row, column)))
                .find(|(_, value)| !usable(*value))
            {
                Some((column, value)) => {
                    let remedy = format!(
                        "If that means 0, write `fill({}, 0)` in --reward. Otherwise correct it, or give --bad-cells drop.",
                        self.table.name(column)
                    );
                    self.refuse(row, column, wanted(value), &remedy);
                }
                None => self.refuse(
                    row,
                    columns.first().copied().unwrap_or(0),
                    "a value that the reward's formula can take",
                    "Check for a division by 0.",
                ),
            }
        }
        value
    }

    /// A blank is not set.
    fn flag(&mut self, row: &Row, column: usize) -> f64 {
        let value = if row.cells[column].is_blank() { 0.0 } else { self.table.number(row, column) };
        if value != 0.0 && value != 1.0 {
            self.refuse(row, column, "true or false", REMEDY);
        }
        value
    }

    /// NaN where the probability is missing.
    fn log_prob(&mut self, row: &Row, column: usize, is_logarithm: bool) -> f64 {
        let value = self.table.number(row, column);
        let value = if is_logarithm { value } else { value.ln() };
        if !usable(value) && !row.cells[column].is_blank() {
            self.refuse(row, column, "a probability above 0", "Correct the cell, or leave it blank.");
        }
        value
    }
}

/// The names of a step's numbers, and the categories among them.
fn encoded(table: &Table, inputs: &[Coder]) -> (Vec<String>, Vec<Category>) {
    let (mut names, mut categories) = (Vec::new(), Vec::new());
    for Coder { column, labels, .. } in inputs {
        let name = table.name(*column).to_owned();
        if labels.is_empty() {
            names.push(name);
        } else {
            categories.push(Category { name: name.clone(), start: names.len(), labels: labels.clone() });
            names.extend(labels.iter().map(|label| format!("{name}={label}")));
        }
    }
    (names, categories)
}

/// Each number's median. For a column of categories, it is the most common one.
fn usual(table: &Table, inputs: &mut [Coder]) -> Vec<f64> {
    let sample = table.sample();
    let of_column = |coder: &mut Coder| {
        if coder.labels.is_empty() {
            let values: Vec<_> = sample
                .iter()
                .map(|row| table.number(row, coder.column))
                .filter(|value| usable(*value))
                .collect();
            return vec![if values.is_empty() { 0.0 } else { median(values) }];
        }
        let mut counts = vec![0; coder.labels.len()];
        sample.iter().filter_map(|row| coder.code(table, row).flatten()).for_each(|code| counts[code] += 1);
        let common = (0..counts.len()).max_by_key(|&code| counts[code]);
        (0..counts.len()).map(|code| f64::from(Some(code) == common)).collect()
    };
    inputs.iter_mut().flat_map(of_column).collect()
}

fn recipe(table: &Table, roles: &Roles, order: &Order, config: &DataConfig, usual: Vec<f64>) -> Recipe {
    let name = |column: Option<usize>| column.map(|column| table.name(column).to_owned());
    Recipe {
        action: table.names(&roles.actions),
        reward: roles.reward.as_ref().map_or(String::new(), |formula| formula.text.clone()),
        reward_delay: config.reward_delay,
        episode: name(roles.episode),
        time: name(roles.time),
        propensity: name(roles.propensity),
        terminated: name(roles.terminated),
        truncated: name(roles.truncated),
        rows: order.rows_are,
        endings: config.endings,
        gap: config.gap.clone(),
        tag: config.tag.clone(),
        interval: config.interval.clone(),
        bad_cells: config.bad_cells,
        ignore: table.names(&roles.ignored),
        decimal: config.decimal,
        dates: config.dates,
        sheet: config.sheet.clone(),
        usual,
    }
}

/// Tells the builder what has been decided here, in the terms of its own settings.
fn configure(
    table: &Table,
    roles: &Roles,
    order: &Order,
    inputs: &mut [Coder],
    builder: &mut Builder,
) -> Result<(Vec<String>, Vec<Coder>)> {
    let Builder { config, findings, .. } = builder;
    let (actions, kinds): (Vec<_>, Vec<_>) =
        encode::actions(table, roles, config, order.is_independent, findings)?.into_iter().unzip();
    let mut flags = roles.allowed.clone();
    if !flags.is_empty() && !config.judges {
        let by_name = if kinds == [ActionKind::Discrete] {
            encode::flags_by_name(table, roles, &actions[0], !config.allowed.is_empty())?
        } else {
            Vec::new()
        };
        if config.allowed.is_empty() || !by_name.is_empty() {
            let said = |&(column, code): &(usize, i64)| {
                format!(
                    "{:?} for {}",
                    table.name(column),
                    actions[0]
                        .labels
                        .get(code as usize)
                        .map_or(code.to_string(), |label| format!("{label:?}"))
                )
            };
            let said: Vec<_> = by_name.iter().map(said).collect();
            findings.extend((!said.is_empty()).then(|| {
                Finding::note(format!(
                    "these columns say where a choice was allowed: {}. To change that, give --allowed.",
                    said.join(", ")
                ))
            }));
            let rest: Vec<_> =
                flags.iter().copied().filter(|column| by_name.iter().all(|(own, _)| own != column)).collect();
            findings.extend((!rest.is_empty()).then(|| {
                Finding::warning(format!(
                    "these say nothing about allowed choices, since their names match none that the log made: {}. Put the choice in the name, as in `allowed_voucher`.",
                    list_names(&table.names(&rest))
                ))
            }));
            (flags, config.inherited_codes) = by_name.into_iter().unzip();
        }
    }
    let (names, categories) = encoded(table, inputs);
    let inherited = config
        .inherited_recipe
        .as_ref()
        .map(|recipe| recipe.usual.clone())
        .filter(|usual| usual.len() == names.len());
    builder.repair.usual = inherited.unwrap_or_else(|| usual(table, inputs));
    let recipe = recipe(table, roles, order, config, builder.repair.usual.clone());
    (config.obs, config.ignore, config.allowed, config.action_kind) =
        (Vec::new(), Vec::new(), table.names(&flags), kinds);
    let coders = roles
        .actions
        .iter()
        .zip(&actions)
        .map(|(&column, action)| Coder::new(column, action.labels.clone()))
        .collect();
    builder.naming = Some(Naming { labels: Labels { categories, actions }, recipe: Some(recipe) });
    Ok((names, coders))
}

pub fn write(table: &Table, roles: &Roles, order: &Order, builder: &mut Builder) -> Result<()> {
    let mut inputs = encode::inputs(table, roles, &builder.config)?;
    let (names, mut actions) = configure(table, roles, order, &mut inputs, builder)?;
    let mut next: Vec<_> = roles
        .next
        .iter()
        .zip(&inputs)
        .map(|(&column, input)| Coder::new(column, input.labels.clone()))
        .collect();
    let DataConfig { reward_delay, endings, bad_cells, .. } = builder.config;
    let (delay, refuses) = (reward_delay.unwrap_or(0), bad_cells.unwrap_or_default() == BadCells::Refuse);
    let mut reader = Reader {
        table,
        bad: refuses.then(Cells::default),
        unknown: Tally::default(),
        usual: builder.repair.usual.clone(),
    };
    for &(row, column) in &order.unplaced {
        let row = table.sheet.row(row);
        reader.refuse(
            &row,
            column,
            if Some(column) == roles.episode { "the episode" } else { "a time" },
            "Correct the cell, or give --bad-cells drop.",
        );
        if !refuses {
            builder.repair.note_dropped(|| table.sheet.place(&row, column));
        }
    }
    let is_logarithm = roles.propensity.is_some_and(|column| {
        mentions(&words(table.name(column)), "log logp logprob")
            || !table.sample().iter().any(|row| table.number(row, column) >= 0.0)
    });
    let of_parts = |names: &[String]| batch::Table {
        parts: names.iter().map(|name| Part { name: name.clone().into(), width: 1 }).collect(),
        ..Default::default()
    };
    let mut batch = Batch {
        obs: of_parts(&names),
        next_obs: (!next.is_empty()).then(|| of_parts(&names)),
        actions: of_parts(&table.names(&roles.actions)),
        ..Batch::default()
    };
    let one = |value: f64| PerRow::from_buf([value]);
    for (episode, (rows, is_cut)) in order.episodes().enumerate() {
        let ending = if is_cut {
            Some(Endings::CutOff)
        } else if order.is_independent {
            Some(Endings::Real)
        } else {
            endings
        };
        for at in 0..rows.len().saturating_sub(delay) {
            let (row, later) = (
                table.sheet.row(rows[at] as usize),
                (delay > 0).then(|| table.sheet.row(rows[at + delay] as usize)),
            );
            let paid = later.as_ref().unwrap_or(&row);
            reader.inputs(&row, &mut inputs, &mut batch.obs.values);
            batch.next_obs.iter_mut().for_each(|values| reader.inputs(&row, &mut next, &mut values.values));
            batch.actions.values = actions.iter_mut().map(|coder| reader.action(&row, coder)).collect();
            (batch.rewards, batch.episode) =
                (one(reader.reward(paid, roles)), Some(PerRow::from_buf([episode as i128])));
            batch.log_prob = roles.propensity.map(|column| one(reader.log_prob(&row, column, is_logarithm)));
            let mut flags = roles.flags().map(|column| column.map(|column| reader.flag(paid, column)));
            match ending.filter(|_| at + delay + 1 == rows.len()) {
                _ if order.is_independent => flags = [Some(1.0), None, None],
                Some(ending) if !flags.contains(&Some(1.0)) => {
                    flags[usize::from(ending == Endings::CutOff)] = Some(1.0)
                }
                _ => {}
            }
            [batch.terminated, batch.truncated, batch.done] = flags.map(|flag| flag.map(one));
            builder.push(&mut batch, table.sheet.files[row.file].index, row.spot())?;
        }
    }
    require(
        builder.has_steps() || order.rows.is_empty(),
        "data.reward_delay",
        "is as long as every episode, so no reward is left. Lower it.",
    )?;
    builder.has_flags = roles.flags() != [None; 3]
        || endings.is_some()
        || order.is_independent
        || order.episodes().all(|(_, is_cut)| is_cut);
    builder.cells = reader.bad.unwrap_or_default();
    builder.findings.extend(reader.unknown.finding(|amount| {
        Finding::warning(format!(
            "is a category that the policy never saw ({} in all), so it counts as the most common one.",
            count(amount, "cell")
        ))
    }));
    match order.unplaced.first().filter(|_| order.rows.is_empty()) {
        Some(&(_, column)) => Err(table.sheet.refuse(format!(
            "no row has a usable {:?}. Correct it, or name another column.",
            table.name(column)
        ))),
        None => Ok(()),
    }
}
