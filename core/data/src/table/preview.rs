//! A table's first rows with each column's role, for an editor.

use serde::{Deserialize, Serialize};

use super::profile::{Kind, Table};
use super::roles::Roles;
use crate::recipe::Rows;

const ROWS: usize = 5;
const LETTERS: usize = 40;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Role {
    Input,
    /// An input whose numbers are only names.
    Category,
    Action,
    Reward,
    Episode,
    Time,
    Allowed,
    Propensity,
    Cluster,
    Terminated,
    Truncated,
    LeftOut,
    /// One that follows from the name alone: `done`, a time of day, or an input's next value.
    Own,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct PreviewColumn {
    pub name: String,
    pub role: Role,
    /// Why a guess has left it out, if one has.
    pub reason: Option<String>,
    pub cells: Vec<String>,
    pub has_numbers: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Preview {
    pub columns: Vec<PreviewColumn>,
    pub rows_are: Option<Rows>,
}

impl Preview {
    pub(super) fn new(table: &Table, roles: &Roles, rows_are: Option<Rows>) -> Self {
        let (rows, rewards): (Vec<_>, _) = (table.sheet.rows().take(ROWS).collect(), roles.reward_columns());
        let own: Vec<_> = roles.next.iter().copied().chain(roles.clock).chain(roles.done).collect();
        let holders: [(Role, &[usize]); 12] = [
            (Role::Action, &roles.actions),
            (Role::Allowed, &roles.allowed),
            (Role::Category, &roles.categories),
            (Role::Episode, roles.episode.as_slice()),
            (Role::Time, roles.time.as_slice()),
            (Role::Input, &roles.inputs),
            (Role::Reward, &rewards),
            (Role::Propensity, roles.propensity.as_slice()),
            (Role::Cluster, &roles.clusters),
            (Role::Terminated, roles.terminated.as_slice()),
            (Role::Truncated, roles.truncated.as_slice()),
            (Role::Own, &own),
        ];
        let (mut given, mut reasons) =
            (vec![Role::LeftOut; table.columns.len()], vec![None; table.columns.len()]);
        for (role, columns) in holders.into_iter().rev() {
            columns.iter().for_each(|&column| given[column] = role);
        }
        roles.left_out.iter().for_each(|(column, reason)| reasons[*column] = Some(*reason));
        let column = |column: usize| {
            let role = given[column];
            let reason = reasons[column].filter(|_| role == Role::LeftOut);
            PreviewColumn {
                name: table.name(column).to_owned(),
                role,
                has_numbers: table.kind(column) == Kind::Number,
                reason: reason.map(|reason| reason.describe().to_owned()),
                cells: rows.iter().map(|row| format!("{:.LETTERS$}", row.cells[column].text())).collect(),
            }
        };
        Self { columns: (0..table.columns.len()).map(column).collect(), rows_are }
    }

    /// The names of the columns that have one of `roles`.
    pub fn with(&self, roles: &[Role]) -> Vec<&str> {
        self.columns
            .iter()
            .filter(|column| roles.contains(&column.role))
            .map(|column| &*column.name)
            .collect()
    }
}
