//! Decides whether each of the action's columns is a choice or an amount, and which code each choice has.

use offbeat_policy::ActionColumn;
use offbeat_policy::error::{Result, require};
use offbeat_policy::text::{count, list_names};
use offbeat_policy::wording::CONTINUOUS_ACTIONS;

use super::labels::{Coder, labels};
use super::names::{is_identifier, mentions, words};
use super::profile::{Kind, Table};
use super::roles::Roles;
use crate::actions::{MANY_CODES, MAX_CODES, STEPS_PER_CODE};
use crate::config::{ActionKind, DataConfig};
use crate::finding::Finding;

/// Where each row stands alone, amounts with at most this many values are taken as fixed choices.
const FEW_AMOUNTS: usize = 12;

/// Each column of the action with its kind.
pub fn decide(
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
        let inherited = config.inherited_actions.get(index).filter(|own| !own.labels.is_empty());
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
        let is_code = stated.is_none()
            && !profile.has_fractions
            && config.action_low.is_empty()
            && (is_identifier(&words(&name)) || mentions(&words(&name), "arm variant"));
        let is_choice = stated == Some(&ActionKind::Discrete)
            || is_code
            || (is_text && (profile.kind != Kind::Number || stated.is_none()));
        let mut own = if is_choice || is_open { labels(table, column, MAX_CODES)? } else { Vec::new() };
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
                "{name:?} takes only the values {}, so they were read as choices. If amounts between them are possible, give {CONTINUOUS_ACTIONS}.",
                list_names(&own).replace('"', "")
            )));
        }
        let labels = match inherited {
            Some(ActionColumn { labels, .. }) => {
                let mut coder = Coder::new(labels);
                own.retain(|label| coder.code(label).is_none());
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
