//! Everything that is decided about a table before its rows become steps.

use std::cell::LazyCell;

use offbeat_policy::ActionColumn;
use offbeat_policy::error::{Error, Result};
use offbeat_policy::text::{count, list_names, percent};
use offbeat_policy::wording::{CLUSTER, OBS, PROPENSITY, REWARD, TIME};

use super::clusters::{Clusters, Finder};
use super::covariates::{Covariate, Covariates};
use super::embedding::Shuffled;
use super::encoder::{self, Blanks, ENOUGH_BLANKS, Encoder, Reading};
use super::excerpt::Excerpt;
use super::groups::Groups;
use super::inputs::{Selector, Term, Terms};
use super::keys::identity;
use super::names::{is_identifier, mentions, words};
use super::order::{self, Order};
use super::outcomes::Outcomes;
use super::process::Process;
use super::profile::Table;
use super::propensity::Propensity;
use super::proposals::{self, Proposer};
use super::rewards::Rewards;
use super::roles::{Reason, Roles};
use super::scale::Scale;
use super::screen::{Predicts, Screen, centred};
use super::segments::Segments;
use super::timing::{Timing, TimingEvidence};
use super::{actions, arms, copies, guess, limits, permissions};
use crate::MIN_TEST_EPISODES;
use crate::config::{ActionKind, DataConfig};
use crate::finding::Finding;
use crate::given::Given;
use crate::recipe::BadCells;

/// Roles are guessed from this many rows, and inputs chosen on so many.
const GUESS_ROWS: usize = 5000;
const SCREENED: usize = 100_000;
/// Rows without a reward are left out unasked up to this share.
const FEW_UNREWARDED: f64 = 0.05;

pub struct Plan {
    pub order: Order,
    pub actions: Vec<(ActionColumn, ActionKind)>,
    /// The choice that each flag of `Roles::allowed` is about.
    pub allowed_codes: Vec<i64>,
    /// These four are by row. The last holds the row that it copies, or itself.
    pub rewards: Vec<f64>,
    pub log_probs: Option<Vec<f64>>,
    pub is_skipped: Vec<bool>,
    pub originals: Vec<u32>,
    /// The identifiers that hardly recur.
    pub ids: Vec<usize>,
    pub features: Encoders,
    pub process: Process,
}

/// In the order of their features.
#[derive(Default)]
pub struct Encoders {
    pub inputs: Vec<Encoder>,
    pub adjusted: Vec<Encoder>,
    pub covariates: Vec<Covariate>,
    pub has_trend: bool,
    pub left_out: Vec<Encoder>,
    /// The columns in doubt. The one that predicts the action best comes first.
    pub uncertain_columns: Vec<usize>,
    pub clusters: Option<Clusters>,
    /// For each given policy and each of the action's columns, its number in each row.
    pub proposals: Vec<Vec<f64>>,
    pub segments: Option<Segments>,
    /// By row, as [`arms::followed`] gives it.
    pub followed: Option<Vec<f64>>,
    /// That of a trial.
    pub arm: Option<usize>,
}

/// What the inputs are chosen by.
struct Evidence<'a> {
    table: &'a Table,
    config: &'a DataConfig,
    plan: &'a Plan,
    outcomes: &'a Outcomes,
    propensity: Option<&'a Propensity>,
}

impl Plan {
    pub fn new(
        table: &Table,
        roles: &mut Roles,
        config: &DataConfig,
        findings: &mut Vec<Finding>,
    ) -> Result<Self> {
        roles.take_stated(table, config)?;
        let arm = arms::set_apart(table, roles, config)?;
        for given in &config.given {
            if let Given::Columns(names) = given {
                roles.ignored.extend(table.find_all("proposed", names)?);
            }
        }
        guess::complete(roles, table, config)?;
        let decided = match arm.filter(|_| config.comparison.as_ref().is_some_and(|own| own.arm.is_some())) {
            Some(arm) => arms::take_as_action(roles, arm),
            None => roles.actions.clone(),
        };
        let all: Vec<_> = (0..table.sheet.len() as u32).collect();
        let excerpt = Excerpt::new(table, &all, GUESS_ROWS);
        let scales: Vec<_> =
            (0..table.columns.len()).map(|column| Scale::of(table, roles, &excerpt, column)).collect();
        let taken = roles.taken(table);
        let free = || (0..taken.len()).filter(|&column| !taken[column]);
        let is_plain = |&column: &usize| {
            let is_filled = 2 * table.columns[column].filled >= table.sheet.len();
            is_filled
                && (matches!(scales[column], Scale::Amount | Scale::Category)
                    || (scales[column] == Scale::Constant && table.kind(column).is_numeric()))
        };
        let mut likely = roles.inputs.clone();
        if config.obs.is_empty() {
            likely.extend(free().filter(is_plain));
            likely.sort_unstable();
        }
        // The page shows these if the roles are not complete.
        let stated = std::mem::replace(&mut roles.inputs, likely.clone());
        roles.require(table)?;
        roles.inputs = stated;
        guess::complete_next(roles, table, &likely);
        // Rows that hold nothing but their reward have no state to follow from.
        let has_state =
            config.reward_delay.is_some() || likely.iter().any(|column| roles.reward_columns() != [*column]);
        let amounts: Vec<_> =
            likely.into_iter().filter(|&column| has_state && scales[column] == Scale::Amount).collect();
        let recurring = free().find(|&column| {
            is_identifier(&words(table.name(column)))
                && matches!(scales[column], Scale::Category | Scale::ManyLabels)
                && table.columns[column].distinct >= MIN_TEST_EPISODES
        });
        let mut order = order::arrange(table, roles, (&amounts, recurring), config, findings)?;
        // Among single decisions, a number called `time` that does not order the rows is something that was measured.
        let is_measured = |times: &mut super::times::Times| {
            !times.are_dates
                && !times.values.is_sorted()
                && !times.values.iter().rev().is_sorted()
                && times.values.iter().all(|value| offbeat_policy::dates::of_number(*value).is_none())
        };
        if order.is_independent && roles.was_guessed(TIME) && order.times.take_if(is_measured).is_some() {
            roles.time = None;
            roles.forget(TIME);
            order.rows.sort_unstable();
        }

        let actions = actions::decide(table, roles, config, order.is_independent, findings)?;
        let allowed_codes = permissions::match_choices(table, roles, &actions[0], config, findings)?;
        let (process, Rewards { values: rewards, too_early }) =
            Process::new(table, roles, &order, config, findings)?;
        let kinds: Vec<_> =
            roles.actions.iter().zip(&actions).map(|(column, (_, kind))| (*column, *kind)).collect();
        let outcomes = Outcomes::new(table, &kinds, &rewards);
        let propensity = logged_probabilities(table, roles, &outcomes, findings);
        let is_id =
            |&column: &usize| scales[column] == Scale::Unique && is_identifier(&words(table.name(column)));
        let mut plan = Self {
            originals: if order.is_independent && !config.is_resumed {
                copies::find(table, roles, &excerpt)
            } else {
                all
            },
            ids: (0..scales.len()).filter(is_id).collect(),
            is_skipped: vec![false; rewards.len()],
            log_probs: None,
            features: Encoders::default(),
            process,
            order,
            actions,
            allowed_codes,
            rewards,
        };
        drop(excerpt);
        too_early.iter().for_each(|&row| plan.is_skipped[row as usize] = true);
        findings.extend((!too_early.is_empty()).then(|| {
            Finding::note(format!(
                "rows before the first reading of the reward were left out ({}).",
                count(too_early.len(), "row")
            ))
        }));
        // Cutting an episode that has an end of its own would change its return.
        let is_unbroken = roles.episode.is_none() && roles.flags() == [None; 3] && config.endings.is_none();
        if (plan.order.is_independent || is_unbroken) && config.bad_cells.is_none() {
            findings.extend(plan.skip_unrewarded(table, roles, &outcomes));
        }
        for given in &config.given {
            roles.required.extend(proposals::required(table, roles, given)?);
        }
        let evidence =
            Evidence { table, config, plan: &plan, outcomes: &outcomes, propensity: propensity.as_ref() };
        plan.features = evidence.encoders(roles, findings)?;
        plan.features.arm = arm;
        plan.features.segments =
            config.by.as_ref().map(|name| Segments::new(table, roles, name)).transpose()?;
        plan.features.proposals = plan.proposals(table, roles, &config.given)?;
        if let Some(comparison) = &config.comparison {
            plan.features.followed =
                arms::followed(table, &plan.order, &decided, comparison.policy.as_ref().map(|own| &*own.0))?;
        }
        Ok(Self { log_probs: propensity.map(|propensity| propensity.log_probs), ..plan })
    }

    /// There are none in a process, where a policy is played.
    fn proposals(&self, table: &Table, roles: &Roles, given: &[Given]) -> Result<Vec<Vec<f64>>> {
        if given.is_empty() || !self.order.is_independent || !roles.next.is_empty() {
            return Ok(Vec::new());
        }
        let counts = |row: &u32| !self.is_skipped[*row as usize] && self.rewards[*row as usize].is_finite();
        let rows = self.order.rows.iter().copied().filter(counts).collect();
        let proposer = Proposer { table, roles, order: &self.order, actions: &self.actions, rows };
        Ok(given.iter().map(|own| proposer.propose(own)).collect::<Result<Vec<_>>>()?.concat())
    }

    /// Skips the rows whose reward is blank, if they are few and the action has no part in that. A meter can fail
    /// for a moment, but a handful among single decisions are more likely to be slips, and are refused as such.
    fn skip_unrewarded(&mut self, table: &Table, roles: &Roles, outcomes: &Outcomes) -> Option<Finding> {
        let (column, all) = (roles.reward.as_ref()?.columns(), &self.order.rows);
        let is_blank = |&row: &u32| {
            self.rewards[row as usize].is_nan()
                && !self.is_skipped[row as usize]
                && column.iter().any(|&column| table.is_blank(&table.sheet.row(row as usize), column))
        };
        let blank: Vec<_> = all.iter().copied().filter(is_blank).collect();
        let is_process = !self.order.is_independent;
        let least = if is_process { 1 } else { ENOUGH_BLANKS };
        let share = Some(blank.len() as f64 / all.len() as f64)
            .filter(|share| *share <= FEW_UNREWARDED && blank.len() >= least)?;
        // Leaving them out is the risk here, so less evidence counts than elsewhere. The rows of an outage are one event.
        let groups = Groups::of_labels(all.iter().map(|row| is_blank(row).into()));
        let of = |values: &Vec<f32>| {
            centred(&all.iter().map(|&row| values[row as usize].into()).collect::<Vec<_>>())
        };
        let is_predicted = match is_process {
            true => Screen::new(outcomes, all, true).test(&groups).action,
            false => outcomes.actions.iter().any(|values| groups.evidence(&of(values)).0 > 2.6),
        };
        if is_predicted {
            return None;
        }
        blank.iter().for_each(|&row| self.is_skipped[row as usize] = true);
        let message = format!(
            "rows without a reward were left out ({}, {} of all). They are not clearly more common after some action. If a blank means 0, write `fill({}, 0)` in {REWARD}.",
            count(blank.len(), "row"),
            percent(share),
            table.name(column[0])
        );
        Some(Finding::warning(message).at(table.sheet.place(&table.sheet.row(blank[0] as usize), column[0])))
    }
}

/// A guessed `score` that is not the probability of the choices is an input like any other.
fn logged_probabilities(
    table: &Table,
    roles: &mut Roles,
    outcomes: &Outcomes,
    findings: &mut Vec<Finding>,
) -> Option<Propensity> {
    let column = roles.propensity?;
    let (found, name) = (Propensity::new(table, column, outcomes.choices.as_ref()), table.name(column));
    if !found.fits && roles.was_guessed(PROPENSITY) && mentions(&words(name), "score") {
        roles.propensity = None;
        roles.forget(PROPENSITY);
        return None;
    }
    findings.extend(found.is_of_one_choice.then(|| {
        Finding::note(format!(
            "{name:?} holds the probability of one of the two choices, so the other's is what it lacks of 1."
        ))
    }));
    Some(found)
}

impl Evidence<'_> {
    fn encoders(&self, roles: &mut Roles, findings: &mut Vec<Finding>) -> Result<Encoders> {
        let Self { table, config, plan, outcomes, .. } = *self;
        if config.is_resumed {
            return Ok(Encoders { inputs: self.inherited(roles)?, ..Encoders::default() });
        }
        let counts = |&row: &u32| {
            plan.originals[row as usize] == row
                && plan.rewards[row as usize].is_finite()
                && plan.process.length(row) > 0
        };
        let mut excerpt = Excerpt::new(
            table,
            &plan.order.rows.iter().copied().filter(counts).collect::<Vec<_>>(),
            SCREENED,
        );
        plan.process.hold_readings(table, &plan.order, &mut excerpt);
        let is_independent = plan.order.is_independent;
        let mut screen = Screen::new(outcomes, &excerpt.rows, !is_independent);
        let clusters = (is_independent && roles.next.is_empty())
            .then(|| self.clusters(roles, &excerpt, findings))
            .flatten();
        let terms = self.select(roles, &excerpt, &mut screen, findings);
        let shuffled = || {
            let mut episodes: Vec<_> = plan
                .order
                .episodes()
                .map(|(rows, _)| rows)
                .filter(|rows| !is_independent || counts(&rows[0]))
                .collect();
            episodes.sort_by_cached_key(|rows| identity(rows[0].into(), 0));
            episodes
        };
        let order = Shuffled {
            episodes: LazyCell::new(Box::new(shuffled)),
            are_single: is_independent,
            originals: &plan.originals,
        };

        let are_learned = matches!(config.bad_cells, None | Some(BadCells::Fill));
        let own = Blanks {
            are_learned,
            include_bad: config.bad_cells == Some(BadCells::Fill),
            hold: !is_independent,
            are_flagged: true,
        };
        let of_input = |term: &Term| match roles.allowed.contains(&term.column) {
            true => (Term { is_category: false, ..*term }, Blanks { are_learned: false, ..own }),
            false => (*term, Blanks { are_flagged: !plan.process.is_sampled(table, term.column), ..own }),
        };
        let flag =
            |&column: &usize| Term { column, part: None, is_category: false, found: Predicts::default() };
        let flags = roles.allowed.iter().filter(|column| !roles.inputs.contains(column)).map(flag);
        let statistics = roles.next.is_empty().then_some((outcomes, &order));
        let mut inputs = match config.judges {
            true => self.inherited(roles)?,
            false => encoder::fit(
                table,
                &terms.inputs.iter().copied().chain(flags).map(|term| of_input(&term)).collect::<Vec<_>>(),
                &plan.is_skipped,
                statistics,
            )?,
        };
        if inputs.is_empty()
            && !is_independent
            && !findings.iter().any(|finding| finding.severity == crate::Severity::Error)
        {
            return Err(table.sheet.refuse(format!("no column is left to say what was known before each decision. Add one, or name one with {OBS}.")));
        }
        if let Some(finding) = findings
            .iter()
            .find(|finding| finding.severity == crate::Severity::Error)
            .filter(|_| inputs.is_empty())
        {
            return Err(Error::Data(finding.place.clone(), finding.message.clone()));
        }
        roles.next.iter().try_for_each(|&column| table.require_clear(column))?;
        let [adjusted, left_out] = [&terms.covariates, &terms.left_out].map(|terms| {
            let any = Blanks { are_learned: true, include_bad: true, ..own };
            let terms: Vec<_> = terms.iter().map(|term| (*term, any)).collect();
            encoder::fit(table, &terms, &plan.is_skipped, statistics)
        });
        let mut covariates = Covariates {
            excerpt: &excerpt,
            outcomes,
            order: &order,
            screen: &mut screen,
            found: Vec::new(),
            has_trend: false,
        };
        if roles.next.is_empty() {
            self.add_covariates(&mut covariates, roles, clusters.as_ref(), findings);
            if config.judges {
                self.add_unfamiliar(&mut covariates, &mut inputs, &terms);
            }
        }
        if inputs.is_empty() {
            findings.push(Finding::note(
                "no column says what was known before each decision, so the policy takes one action for all.",
            ));
            // A step holds at least one number.
            covariates.found.push(Covariate::single(
                "constant".into(),
                (0..table.sheet.len()).map(|_| 0.0),
                0.0,
            ));
        }
        let mut uncertain_columns = [terms.uncertain, terms.left_out].concat();
        uncertain_columns.sort_by(|a, b| b.found.share.total_cmp(&a.found.share));
        let uncertain_columns = uncertain_columns.iter().map(|term| term.column).collect();
        Ok(Encoders {
            inputs,
            adjusted: adjusted?,
            has_trend: covariates.has_trend,
            covariates: covariates.found,
            left_out: left_out?,
            uncertain_columns,
            clusters,
            ..Encoders::default()
        })
    }

    fn clusters(
        &self,
        roles: &mut Roles,
        excerpt: &Excerpt,
        findings: &mut Vec<Finding>,
    ) -> Option<Clusters> {
        let Self { table, config, plan, outcomes, .. } = *self;
        let times = plan.order.times.as_ref().map(|times| (times, &plan.order.rows[..]));
        let found = Finder { table, excerpt, outcomes }.find(roles, times)?;
        let (name, clusters) = (table.name(found.column), count(found.groups.count, "cluster"));
        let within = if roles.time == Some(found.column) {
            "is held over stretches of"
        } else {
            "hardly varies within one"
        };
        findings.extend(config.cluster.is_none().then(|| Finding::note(format!(
 "the action {within} {name:?}, so the verdict takes those as {clusters}, whose rows are not independent. To name another column, give {CLUSTER}."
))));
        Some(found)
    }

    fn select(
        &self,
        roles: &mut Roles,
        excerpt: &Excerpt,
        screen: &mut Screen,
        findings: &mut Vec<Finding>,
    ) -> Terms {
        let Self { table, config, plan, outcomes, propensity } = *self;
        let (all, is_independent): (Vec<_>, _) =
            ((0..table.columns.len()).collect(), plan.order.is_independent);
        let scales: Vec<_> = all.iter().map(|&column| Scale::of(table, roles, excerpt, column)).collect();
        let (rewards, is_delayed) =
            (&excerpt.of(&plan.rewards), config.reward_delay.is_some_and(|rows| rows > 0));
        let sampled: Vec<_> = plan.process.sampled.iter().map(|(column, _)| *column).collect();
        let mut timings: Vec<Timing> =
            TimingEvidence { table, roles, excerpt, outcomes, rewards, is_independent, is_delayed }
                .timings(&all);
        // A decision's reward is made of later rows, so a part of it that takes time to respond was known beforehand.
        let parts = Some(roles.reward_columns()).filter(|parts| parts.len() > 1).unwrap_or_default();
        for column in
            parts.into_iter().filter(|column| plan.process.responds_later(table, &plan.order, *column))
        {
            timings[column] = Timing::Before;
        }
        // A late reading describes the past.
        sampled.iter().for_each(|column| timings[*column] = Timing::Before);
        // What a budget counts by itself is what the decision cost.
        let spent = config
            .budget
            .as_ref()
            .and_then(|text| limits::budget(text, table, true).ok())
            .map(|own| own.0.columns());
        if let (Some(&[column]), true) = (spent.as_deref(), is_independent) {
            timings[column] = Timing::After;
        }
        roles.results = all
            .iter()
            .copied()
            .filter(|own| matches!(timings[*own], Timing::After | Timing::LikelyAfter))
            .collect();
        let propensity = propensity.zip(outcomes.choices.as_ref());
        let (scales, timings, terms) = (&scales[..], &timings[..], Terms::default());
        let is_static = plan.order.is_static;
        Selector {
            table,
            config,
            excerpt,
            scales,
            timings,
            propensity,
            is_independent,
            is_static,
            sampled: &sampled,
            screen,
            terms,
        }
        .select(roles, findings)
    }

    /// Those of the policy that is judged.
    fn inherited(&self, roles: &Roles) -> Result<Vec<Encoder>> {
        let (table, own) = (self.table, &self.config.inherited_inputs);
        if own.is_empty() {
            return Ok(Vec::new());
        }
        let sources: Vec<_> = own.chunk_by(|a, b| a.source() == b.source()).collect();
        let columns: Vec<_> = roles
            .inputs
            .iter()
            .chain(roles.allowed.iter().filter(|flag| !roles.inputs.contains(flag)))
            .collect();
        if sources.len() != columns.len() {
            let names: Vec<_> = sources.iter().map(|inputs| inputs[0].source()).collect();
            let message = format!(
                "has {}, but the policy takes {}: {}. Name one for each.",
                count(columns.len(), "column"),
                names.len(),
                list_names(&names)
            );
            return Err(Error::Setting("data.obs".into(), message));
        }
        let mut encoders = Vec::new();
        for (inputs, &column) in sources.into_iter().zip(columns) {
            encoders.extend(inputs.iter().map(|input| Encoder::new(input.clone(), column)));
        }
        encoders.iter().try_for_each(|encoder| encoder.require_clear(table))?;
        let width = own.last().map_or(0, |input| input.columns.end);
        match self.config.inherited_recipe.as_ref().filter(|recipe| recipe.usual.len() == width) {
            Some(recipe) => encoders
                .iter_mut()
                .for_each(|encoder| encoder.inherit_usual(&recipe.usual[encoder.input.columns.clone()])),
            None => drop(Encoder::find_usual(&mut encoders, table)),
        }
        Ok(encoders)
    }

    fn add_covariates(
        &self,
        covariates: &mut Covariates,
        roles: &Roles,
        clusters: Option<&Clusters>,
        findings: &mut Vec<Finding>,
    ) {
        let (table, mut names) = (self.table, Vec::new());
        // What was done in a cluster that decides the action would only repeat that action.
        let deciding = clusters.filter(|own| own.decide_action).map(|own| own.column);
        if let (Some(column), Some(times)) = (roles.time, &self.plan.order.times) {
            names.extend(
                covariates
                    .add_time(table.name(column), times, deciding != Some(column))
                    .then(|| format!("changes over {:?}", table.name(column))),
            );
        }
        if self.plan.order.is_independent {
            if let Some(Clusters { column, groups, decide_action: false }) = clusters {
                let name = table.name(*column);
                names.extend(
                    covariates
                        .add_groups(&format!("cluster({name})"), groups, Predicts::any)
                        .then(|| format!("each {name:?}")),
                );
            }
            let files = (table.sheet.files.len() > 1 && deciding.is_none())
                .then(|| Groups::of_labels(table.sheet.rows().map(|row| row.file as f64)));
            let has_files = files.is_some_and(|files| covariates.add_groups("file", &files, Predicts::both));
            names.extend(has_files.then(|| "differences between the files".to_owned()));
            match roles.time.zip(self.plan.order.times.as_ref()) {
                Some((column, times)) if times.are_dates && roles.clock.is_none() => {
                    names.extend(covariates.add_zones(table, column, times).then(|| "time zones".into()))
                }
                Some(_) => {}
                None if deciding.is_some() => {}
                None => {
                    let results = roles.left_out.iter().filter(|(_, reason)| *reason == Reason::Later);
                    let results: Vec<_> = results.map(|(column, _)| *column).collect();
                    names.extend(covariates.add_order(&results).then(|| "the rows' order".into()))
                }
            }
            if let Some((column, chances)) =
                roles.propensity.zip(self.propensity.and_then(|own| own.of_first.as_ref()))
            {
                covariates.add_probability(table.name(column), chances);
            }
        }
        findings.extend(
            (!names.is_empty()).then(|| {
                Finding::note(format!("learning and the verdict adjust for {}.", names.join(" and ")))
            }),
        );
    }

    /// Adds what a policy's inputs do not say of this table: blanks and labels that its own never had, and what was
    /// done here for each of many labels.
    fn add_unfamiliar(&self, covariates: &mut Covariates, inputs: &mut [Encoder], terms: &Terms) {
        let table = self.table;
        let mut odd = vec![Vec::new(); inputs.len()];
        for (index, row) in table.sheet.rows().enumerate() {
            for (encoder, odd) in inputs.iter_mut().zip(&mut odd) {
                let reading = encoder.read(table, &row);
                odd.extend((reading != Reading::Bad && encoder.stand_in(reading).is_none()).then_some(index));
            }
        }
        for (encoder, odd) in inputs.iter().zip(odd).filter(|_| self.plan.order.is_independent) {
            let (name, found) =
                (&encoder.input.name, terms.inputs.iter().find(|term| term.column == encoder.column));
            let is_odd = |row: usize| odd.binary_search(&row).is_ok();
            let has_labels = !encoder.input.labels().is_empty() && encoder.input.calendar.is_none();
            if let Some(term) = found.filter(|term| {
                term.found.action && has_labels && (encoder.input.is_embedded() || odd.len() >= ENOUGH_BLANKS)
            }) {
                let groups = Groups::of_labels(table.sheet.rows().map(|row| table.value(&row, term.column)));
                covariates.add_statistics(
                    &format!("here({name})"),
                    &groups,
                    Predicts { effect: false, ..term.found },
                );
            } else if odd.len() >= ENOUGH_BLANKS {
                let flags = (0..table.sheet.len()).map(|row| is_odd(row).into());
                covariates.found.push(Covariate::single(format!("unfamiliar({name})"), flags, 0.0));
            }
        }
    }
}
