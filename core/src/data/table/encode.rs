//! Decides which columns are categories, and which code each label has.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use foldhash::fast::FixedState;

use super::guess::{PERMISSIONS, is_among, words};
use super::numbers;
use super::profile::{Kind, Table};
use super::roles::Roles;
use super::sheet::Row;
use crate::data::actions::{MANY_CODES, MAX_CODES, STEPS_PER_CODE};
use crate::data::config::{ActionKind, DataConfig};
use crate::data::finding::Finding;
use crate::data::names::by_name;
use crate::error::{Error, Place, Result, require};
use crate::policy::{ActionColumn, find_label, fold, truth};
use crate::text::{count, list_names};

/// Where each row stands alone, amounts with at most this many values are taken as fixed choices.
const FEW_AMOUNTS: usize = 12;

/// How one column becomes numbers.
pub struct Coder {
    pub column: usize,
    /// Empty where the cell's own number is used.
    pub labels: Vec<String>,
    /// The code of each spelling that has been met.
    codes: HashMap<String, Option<usize>, FixedState>,
}

impl Coder {
    pub fn new(column: usize, labels: Vec<String>) -> Self {
        Self { column, labels, codes: HashMap::default() }
    }

    /// `None` for a blank, and `Some(None)` for a label that is not known.
    pub fn code(&mut self, table: &Table, row: &Row) -> Option<Option<usize>> {
        let word = table.word(row, self.column)?;
        Some(self.codes.get(&*word).copied().unwrap_or_else(|| {
            let code = find_alike(&self.labels, &word);
            self.codes.insert(word.into_owned(), code);
            code
        }))
    }
}

/// Also by value, since another table may hold 0.05 for the label `5%`, or 1 for `True`.
fn find_alike(labels: &[String], word: &str) -> Option<usize> {
    let value =
        |text: &str| numbers::readings(text).into_iter().flatten().next().or(truth(text).map(f64::from));
    find_label(labels, word)
        .or_else(|| value(word).and_then(|own| labels.iter().position(|label| value(label) == Some(own))))
}

/// A column's labels in order, each as it is most often spelled.
fn labels(table: &Table, column: usize) -> Result<Vec<String>> {
    let mut spellings = HashMap::<String, usize, FixedState>::default();
    for row in table.sheet.rows() {
        let Some(word) = table.word(&row, column) else { continue };
        let has_room = spellings.len() < 4 * MAX_CODES;
        match spellings.get_mut(&*word) {
            Some(times) => *times += 1,
            None if has_room => drop(spellings.insert(word.into_owned(), 1)),
            None => break,
        }
    }
    let mut best = BTreeMap::new();
    for (word, times) in spellings {
        let known = best.entry(fold(&word)).or_insert((0, String::new()));
        *known = (times, word).max(known.clone());
    }
    let place = || Place::in_file(&table.sheet.files[0].name).at_field(table.name(column));
    if !(1..=MAX_CODES).contains(&best.len()) {
        let problem = if best.is_empty() {
            "is empty".into()
        } else {
            format!("has over {}, which is the limit", count(MAX_CODES, "different value"))
        };
        return Err(Error::Data(place(), format!("{problem}. Leave it out, or group its values.")));
    }
    let mut labels: Vec<_> = best.into_iter().collect();
    let value = |text: &str| text.parse::<f64>().unwrap_or(f64::INFINITY);
    labels.sort_by(|a, b| value(&a.0).total_cmp(&value(&b.0)).then_with(|| by_name(&a.0, &b.0)));
    Ok(labels.into_iter().map(|(_, (_, word))| word).collect())
}

/// The inputs, and after them the flags of allowed choices that are not among them.
pub fn inputs(table: &Table, roles: &Roles, config: &DataConfig) -> Result<Vec<Coder>> {
    let (flags, mut start) = (roles.allowed.iter().filter(|column| !roles.inputs.contains(column)), 0);
    let coder = |&column: &usize| {
        let inherited = config.inherited_labels.categories.iter().find(|category| category.start == start);
        let labels = match table.kind(column) {
            _ if config.judges => inherited.map_or(Vec::new(), |category| category.labels.clone()),
            Kind::Date | Kind::Clock => {
                let message = format!(
                    "{:?} holds dates or times. Add a column of what matters in them, such as the hour, and name that.",
                    table.name(column)
                );
                return Err(Error::Setting("data.obs".into(), message));
            }
            kind if kind == Kind::Text || roles.categories.contains(&column) => labels(table, column)?,
            _ => Vec::new(),
        };
        start += labels.len().max(1);
        Ok(Coder::new(column, labels))
    };
    roles.inputs.iter().chain(flags).map(coder).collect()
}

/// Each column of the action with its kind.
pub fn actions(
    table: &Table,
    roles: &Roles,
    config: &DataConfig,
    is_independent: bool,
    findings: &mut Vec<Finding>,
) -> Result<Vec<(ActionColumn, ActionKind)>> {
    let (width, stated) = (roles.actions.len(), &config.action_kind);
    let message = format!(
        "gives {} for {}. Give one kind for all, or one for each.",
        count(stated.len(), "kind"),
        count(width, "action column")
    );
    require([0, 1, width].contains(&stated.len()), "data.action_kind", message)?;
    let action = |(index, &column): (usize, &usize)| {
        let (profile, name) = (&table.columns[column], table.name(column).to_owned());
        let inherited = config.inherited_labels.actions.get(index).filter(|own| !own.labels.is_empty());
        let (is_text, stated) = (
            profile.kind != Kind::Number
                || (profile.is_coded && !config.judges && config.action_low.is_empty()),
            stated.get(index).or(stated.first()),
        );
        let may_mean_others = config.action_kind.len() < width && !config.judges;
        let message = format!(
            "{name:?} holds text, which cannot be an amount. Correct the column, or leave this setting out."
        );
        require(
            !is_text || profile.is_coded || stated != Some(&ActionKind::Continuous) || may_mean_others,
            "data.action_kind",
            message,
        )?;
        require(
            !is_text || !config.judges || inherited.is_some(),
            "data.action",
            format!("{name:?} holds text, but the policy's actions are numbers. Name a column of those."),
        )?;

        let is_open = stated.is_none() && config.action_low.is_empty() && profile.distinct <= 4 * MANY_CODES;
        let is_choice = stated == Some(&ActionKind::Discrete)
            || (is_text && (profile.kind != Kind::Number || stated.is_none()));
        let mut own = if is_choice || is_open { labels(table, column)? } else { Vec::new() };
        own.retain(|label| is_text || label.parse::<f64>().is_ok_and(f64::is_finite));
        let is_whole = own.iter().all(|label| label.parse::<i64>().is_ok());
        let is_few = |most: usize| (1..=most).contains(&own.len());
        let is_fixed = is_independent
            && own.len() > 1
            && is_few(FEW_AMOUNTS)
            && profile.filled >= STEPS_PER_CODE * own.len();
        let is_discrete = is_choice || (is_whole && is_few(MANY_CODES)) || is_fixed;
        if is_discrete && !is_choice {
            findings.push(Finding::note(format!(
                "{name:?} takes only the values {}, so they were read as choices. If amounts between them are possible, give --action-kind continuous.",
                list_names(&own).replace('"', "")
            )));
        }
        let labels = match inherited {
            Some(ActionColumn { labels, .. }) => {
                own.retain(|label| find_alike(labels, label).is_none());
                [labels.clone(), own].concat()
            }
            None if is_discrete && (is_text || (!is_whole && !config.judges)) => own,
            None => Vec::new(),
        };
        Ok((
            ActionColumn { name, labels, numeric: !is_text },
            if is_discrete { ActionKind::Discrete } else { ActionKind::Continuous },
        ))
    };
    let actions: Vec<_> = roles.actions.iter().enumerate().map(action).collect::<Result<_>>()?;
    let has_amounts = actions.iter().any(|(_, kind)| *kind == ActionKind::Continuous);
    let message = format!(
        "{:?} holds text, so it is a choice and has no limits. Correct the column, or leave them out.",
        actions[0].0.name
    );
    require(has_amounts || config.action_low.is_empty(), "data.action_low", message).map(|()| actions)
}

/// The flags of allowed choices whose names end or begin with a choice, such as `allowed_voucher`, each with its code.
/// The names of flags that the user stated may hold any other words too.
pub fn flags_by_name(
    table: &Table,
    roles: &Roles,
    action: &ActionColumn,
    are_stated: bool,
) -> Result<Vec<(usize, i64)>> {
    let choices = if action.labels.is_empty() { &labels(table, roles.actions[0])? } else { &action.labels };
    let code = |at: usize| if action.labels.is_empty() { choices[at].parse().ok() } else { Some(at as i64) };
    let own = words(&action.name);
    // `premium_eligible` is about "Premium upgrade", if no other choice has that word.
    let only_with = |name: &[String]| {
        let mut found = (0..choices.len())
            .filter(|&at| !name.is_empty() && name.iter().all(|word| words(&choices[at]).contains(word)));
        found.next().filter(|_| found.next().is_none())
    };
    let find = |&column: &usize| {
        let mut name = words(table.name(column));
        name.retain(|word| !is_among(word, PERMISSIONS) && !is_among(word, "is ok for"));
        let shorter: Vec<_> = name.iter().filter(|word| !own.contains(word)).cloned().collect();
        let at = [name, shorter].iter().find_map(|name| {
            choices.iter().position(|choice| words(choice) == *name).or_else(|| only_with(name))
        })?;
        Some((column, code(at)?))
    };
    let within = |&column: &usize| {
        let name = words(table.name(column));
        let sizes = choices.iter().map(|choice| words(choice)).enumerate().filter_map(|(at, choice)| {
            (!choice.is_empty() && name.windows(choice.len()).any(|part| part == choice))
                .then_some((choice.len(), at))
        });
        Some((column, code(sizes.max()?.1)?))
    };
    // Where a name holds a choice only by chance, the others do not, or they hold the same one.
    let all: Option<Vec<_>> =
        roles.allowed.iter().map(|column| find(column).or_else(|| within(column))).collect();
    let is_distinct = |all: &Vec<(usize, i64)>| {
        all.iter().map(|(_, code)| code).collect::<BTreeSet<_>>().len() == all.len()
    };
    Ok(all
        .filter(|all| are_stated && !action.numeric && is_distinct(all))
        .unwrap_or_else(|| roles.allowed.iter().filter_map(find).collect()))
}
