//! Hands a table's rows to the builder as steps.

use bytemuck::cast_slice;
use offbeat_policy::Labels;
use offbeat_policy::error::{Result, require};

use super::cells::Reader;
use super::encoder::Encoder;
use super::keys::Keys;
use super::labels::Coder;
use super::plan::{Encoders, Plan};
use super::profile::Table;
use super::roles::Roles;
use crate::batch::{self, Batch, Part, PerRow};
use crate::builder::{Builder, remedy};
use crate::config::DataConfig;
use crate::features::{Features, Segments, Source, UncertainColumn};
use crate::naming::Naming;
use crate::recipe::{Endings, Recipe};
use crate::store::Column;

/// Amounts with more digits than this were not rounded.
const MAX_DECIMALS: usize = 6;

/// The features so far, and the names of the numbers that are stored for them.
#[derive(Default)]
struct Layout {
    features: Features,
    stored: Vec<String>,
}

impl Layout {
    /// With the name of a `category`, the features are the flags of its one code.
    fn add(&mut self, names: Vec<String>, category: Option<&String>, is_stable: bool) {
        for (at, name) in names.iter().enumerate() {
            self.stored.extend(category.map_or(Some(name), |own| (at == 0).then_some(own)).cloned());
            self.features.sources.push(Source {
                place: self.stored.len() - 1,
                code: category.map(|_| at as u32),
                is_stable,
            });
        }
        self.features.names.extend(names);
    }

    /// Also tells each where its features are.
    fn add_all(&mut self, encoders: &mut [Encoder]) {
        for encoder in encoders {
            let start = self.features.names.len();
            self.add(
                encoder.feature_names(),
                encoder.is_one_hot().then_some(&encoder.input.name),
                !encoder.input.is_embedded(),
            );
            encoder.input.columns = start..self.features.names.len();
        }
    }
}

fn lay_out(table: &Table, roles: &Roles, encoders: &mut Encoders, limits: &[String]) -> Layout {
    let (
        Encoders {
            inputs,
            adjusted,
            covariates,
            has_trend,
            left_out,
            uncertain_columns,
            clusters,
            proposals,
            segments,
            followed,
            arm,
        },
        mut layout,
    ) = (encoders, Layout::default());
    layout.add_all(inputs);
    let actions = roles.actions.iter().cycle().take(proposals.len());
    layout.add(
        actions.zip(1..).map(|(column, at)| format!("proposed({}, {at})", table.name(*column))).collect(),
        None,
        false,
    );
    layout.features.proposals = proposals.len();
    layout.features.own = layout.features.names.len();
    layout.add_all(adjusted);
    layout.features.trend = has_trend.then_some(layout.features.names.len());
    covariates.iter().for_each(|covariate| layout.add(covariate.names.clone(), None, false));
    layout.add_all(left_out);
    let features = &mut layout.features;
    features.inputs = table.names(&roles.inputs);
    features.clusters = clusters.as_ref().map(|own| (table.name(own.column).to_owned(), layout.stored.len()));
    layout.stored.extend(features.clusters.iter().map(|(name, _)| format!("cluster({name})")));
    features.segments = segments.as_ref().map(|own| Segments {
        column: table.name(own.column).into(),
        labels: own.labels.clone(),
        place: layout.stored.len(),
    });
    layout.stored.extend(features.segments.iter().map(|own| format!("segment({})", own.column)));
    features.followed = followed.as_ref().map(|_| layout.stored.len());
    layout.stored.extend(followed.iter().map(|_| "followed(advice)".into()));
    features.arm = arm.map(|column| table.name(column).into());
    features.limits = limits.to_vec();
    layout.stored.extend((0..features.limits_width()).map(|at| format!("limits({at})")));
    features.fixed.extend(adjusted.iter().flat_map(Encoder::usual_features));
    features.fixed.extend(covariates.iter().flat_map(|covariate| &covariate.fixed));
    features.is_plain =
        features.used() == layout.stored.len() && features.sources.iter().all(|source| source.code.is_none());
    let mut ranges = vec![None; table.columns.len()];
    for encoder in inputs.iter().chain(&*left_out) {
        ranges[encoder.column].get_or_insert(encoder.input.columns.clone()).end = encoder.input.columns.end;
    }
    let uncertain = |&column: &usize| {
        let own = ranges[column].take()?;
        Some(UncertainColumn {
            column: table.name(column).into(),
            is_input: own.start < features.own,
            features: own,
        })
    };
    features.uncertain_columns = uncertain_columns.iter().filter_map(uncertain).collect();
    layout
}

/// The most digits after the decimal mark in a column of numbers, unless they were not rounded.
fn decimals(table: &Table, column: usize) -> Option<u8> {
    let digits = |value: f64| {
        let is_whole = |scaled: f64| (scaled - scaled.round()).abs() <= 1e-12 * scaled.abs();
        (0..=MAX_DECIMALS).take_while(|digits| !is_whole(value * 10f64.powi(*digits as i32))).count()
    };
    let values = table.sample(500).map(|row| table.number(&row, column)).filter(|value| value.is_finite());
    values.map(digits).max().filter(|digits| *digits <= MAX_DECIMALS).map(|digits| digits as u8)
}

fn recipe(table: &Table, roles: &Roles, plan: &Plan, config: &DataConfig) -> Recipe {
    let name = |column: Option<usize>| column.map(|column| table.name(column).to_owned());
    let lag = |&(column, rows): &(usize, usize)| {
        format!(
            "{}={}",
            table.name(column),
            plan.process.pace.map_or(rows.to_string(), |pace| pace.span(rows))
        )
    };
    Recipe {
        action: table.names(&roles.actions),
        reward: roles.reward.as_ref().map_or(String::new(), |formula| formula.text.clone()),
        reward_delay: config.reward_delay,
        episode: name(roles.episode),
        cluster: config.cluster.as_ref().and(name(roles.clusters.first().copied())),
        time: name(roles.time),
        propensity: name(roles.propensity),
        terminated: name(roles.terminated),
        truncated: name(roles.truncated),
        rows: plan.order.rows_are,
        endings: config.endings,
        gap: config.gap.clone(),
        tag: config.tag.clone(),
        interval: config.interval.clone(),
        pace: plan.process.pace,
        lag: plan.process.sampled.iter().map(lag).collect(),
        limit: config.limit.clone(),
        budget: config.budget.clone(),
        unit: config.unit.clone(),
        per: config.per.clone(),
        bad_cells: config.bad_cells,
        ignore: table.names(&roles.ignored),
        known: table.names(&roles.known),
        decimal: config.decimal,
        dates: config.dates.or(table.date_order()),
        sheet: config.sheet.clone(),
        usual: plan.features.inputs.iter().flat_map(Encoder::usual_features).collect(),
        version: if config.is_resumed { 0 } else { Recipe::VERSION },
        inputs_guessed: config.obs.is_empty(),
        decimals: roles.actions.iter().map(|&column| decimals(table, column)).collect(),
        key: config.inherited_recipe.as_ref().and_then(|recipe| recipe.key.clone()),
    }
}

/// Absent unless the rows are single decisions, and any policy that is judged told its own apart in this way.
fn keys<'a>(
    table: &Table,
    roles: &Roles,
    plan: &'a Plan,
    inputs: &[Encoder],
    recipe: &Recipe,
    judges: bool,
) -> Option<Keys<'a>> {
    let more: Vec<_> = match &recipe.key {
        _ if !plan.order.is_independent => return None,
        Some(key) => key.columns.iter().filter_map(|name| table.column(name)).collect(),
        None if judges => return None,
        None => [roles.time, roles.clock].into_iter().flatten().chain(plan.ids.iter().copied()).collect(),
    };
    let mut own: Vec<_> =
        inputs.iter().map(|encoder| encoder.column).chain(roles.actions.iter().copied()).collect();
    own.dedup();
    Some(Keys::new(table, &own, &more, judges, (&plan.rewards, &plan.originals)))
}

pub fn write(table: &Table, roles: &Roles, mut plan: Plan, builder: &mut Builder) -> Result<()> {
    let limits: Vec<_> = builder.config.limit.iter().chain(&builder.config.budget).cloned().collect();
    let Layout { mut features, stored } = lay_out(table, roles, &mut plan.features, &limits);
    (features.budget, features.is_compared) = (plan.process.budget, builder.config.comparison.is_some());
    features.seconds = plan
        .order
        .times
        .as_ref()
        .zip(roles.time)
        .and_then(|(times, column)| times.seconds(table.columns[column].distinct));
    let recipe = recipe(table, roles, &plan, &builder.config);
    let (mut encoders, order) = (std::mem::take(&mut plan.features), &plan.order);
    let mut keys = keys(table, roles, &plan, &encoders.inputs, &recipe, builder.config.judges);
    let (actions, kinds): (Vec<_>, _) = plan.actions.iter().cloned().unzip();
    let mut choices: Vec<_> = actions
        .iter()
        .map(|action| (!action.labels.is_empty()).then(|| Coder::new(&action.labels)))
        .collect();
    let labels = Labels::new(encoders.inputs.iter().map(|encoder| &encoder.input), actions);
    builder.naming = Some(Naming { labels, recipe: Some(recipe), features });
    // The builder is told what has been decided here, in the terms of its own settings.
    let config = &mut builder.config;
    let name = |flag: &usize| {
        encoders
            .inputs
            .iter()
            .find(|encoder| encoder.column == *flag)
            .map(|encoder| encoder.input.name.clone())
    };
    (config.obs, config.ignore, config.allowed) =
        (Vec::new(), Vec::new(), roles.allowed.iter().filter_map(name).collect());
    (config.action_kind, config.inherited_codes) = (kinds, plan.allowed_codes.clone());
    let DataConfig { reward_delay, endings, bad_cells, .. } = *config;
    let (delay, mut reader) = (reward_delay.unwrap_or(0), Reader::new(table, roles, bad_cells));
    for &(row, column) in &order.unplaced {
        let (row, wanted) =
            (table.sheet.row(row), if Some(column) == roles.episode { "the episode" } else { "a time" });
        if !reader.refuse(&row, column, wanted, remedy(false)) {
            builder.repair.note_dropped(|| table.sheet.place(&row, column));
        }
    }
    let mut next = encoders.inputs.clone();
    next.iter_mut().zip(&roles.next).for_each(|(encoder, column)| encoder.column = *column);
    let of_parts = |names: &[String]| batch::Table {
        parts: names.iter().map(|name| Part { name: name.clone().into(), width: 1 }).collect(),
        ..Default::default()
    };
    let mut batch = Batch {
        obs: of_parts(&stored),
        next_obs: (!roles.next.is_empty()).then(|| of_parts(&stored)),
        actions: of_parts(&table.names(&roles.actions)),
        ..Batch::default()
    };
    let (one, mut previous) = (|value: f64| PerRow::from_buf([value]), Vec::new());
    for (episode, (rows, is_cut)) in order.episodes().enumerate() {
        let ending = if is_cut { Some(Endings::CutOff) } else { endings };
        batch.obs.values.clear();
        for (at, &index) in rows[..rows.len().saturating_sub(delay)].iter().enumerate() {
            batch.episode = Some(PerRow::from_buf([episode as i128]));
            if plan.is_skipped[index as usize] {
                builder.cut_off(&batch);
                continue;
            }
            let length = plan.process.length(index);
            let last = at + delay + length.max(1) - 1;
            let (row, later) =
                (table.sheet.row(index as usize), (last > at).then(|| table.sheet.row(rows[last] as usize)));
            let paid = later.as_ref().unwrap_or(&row);
            std::mem::swap(&mut previous, &mut batch.obs.values);
            let values = &mut batch.obs.values;
            values.clear();
            reader.inputs((index, &row), &mut encoders.inputs, &previous, values);
            values.extend(encoders.proposals.iter().map(|own| own[index as usize]));
            reader.covariates((index, &row), &mut encoders.adjusted, &previous, values);
            if length == 0 {
                // Its readings still hold for the next decision.
                continue;
            }
            for covariate in &encoders.covariates {
                let width = covariate.names.len();
                values.extend(
                    covariate.by_row[index as usize * width..][..width].iter().map(|value| f64::from(*value)),
                );
            }
            reader.covariates((index, &row), &mut encoders.left_out, &previous, values);
            values.extend(encoders.clusters.iter().map(|own| f64::from(own.groups.codes[index as usize])));
            values.extend(encoders.segments.iter().map(|own| f64::from(own.codes[index as usize])));
            values.extend(encoders.followed.iter().map(|own| own[index as usize]));
            plan.process.store_limits(&rows[at..at + length], values);
            if let Some(after) = &mut batch.next_obs {
                after.values.clear();
                reader.inputs((index, &row), &mut next, &batch.obs.values, &mut after.values);
            }
            batch.actions.values = roles
                .actions
                .iter()
                .zip(&mut choices)
                .map(|(&column, coder)| reader.action(&row, column, coder.as_mut()))
                .collect();
            batch.rewards = one(reader.reward(paid, plan.rewards[index as usize]));
            batch.log_prob =
                plan.log_probs.as_ref().map(|values| one(reader.log_prob(&row, values[index as usize])));
            let mut flags = roles.flags().map(|column| column.map(|column| reader.flag(paid, column)));
            match ending.filter(|_| last + 1 == rows.len()) {
                _ if order.is_independent => flags = [Some(1.0), None, None],
                Some(ending) if !flags.contains(&Some(1.0)) => {
                    flags[usize::from(ending == Endings::CutOff)] = Some(1.0)
                }
                _ => {}
            }
            [batch.terminated, batch.truncated, batch.done] = flags.map(|flag| flag.map(one));
            let before = builder.rows;
            builder.push(&mut batch, table.sheet.files[row.file].index, row.row_source())?;
            if let Some(keys) = keys.as_mut().filter(|_| builder.rows > before) {
                builder.sink.append(Column::Keys, cast_slice(&keys.push(index)))?;
            }
        }
    }
    if let Some(recipe) = builder.naming.as_mut().and_then(|naming| naming.recipe.as_mut()) {
        recipe.key = recipe.key.take().or_else(|| keys.map(Keys::finish));
    }
    require(
        builder.has_steps() || order.rows.is_empty() || delay == 0,
        "data.reward_delay",
        "is as long as every episode, so no reward is left. Lower it.",
    )?;
    builder.has_flags = roles.flags() != [None; 3]
        || endings.is_some()
        || order.is_independent
        || order.episodes().all(|(_, is_cut)| is_cut);
    builder.cells = reader.finish(&mut builder.findings);
    let unusable =
        order.unplaced.first().map_or(roles.reward_columns().first().copied(), |(_, column)| Some(*column));
    match unusable.filter(|_| !builder.has_steps()) {
        Some(column) => Err(table.sheet.refuse(format!(
            "no row has a usable {:?}. Correct it, or name another column.",
            table.name(column)
        ))),
        None => Ok(()),
    }
}
