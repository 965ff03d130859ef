//! Turns what the user says of a table's columns into settings. Only what she has said is stated, and all else
//! stays a guess, so the order of her changes does not matter.

use leptos::prelude::*;
use offbeat_data::table::{Preview, Role};
use offbeat_web::controls::{RESULT, ROLES};

use super::data::Data;

pub const INPUTS: [Role; 2] = [Role::Input, Role::Category];
/// The roles that one column has alone.
const SINGLE: [(&str, Role); 7] = [
    ("data.reward", Role::Reward),
    ("data.episode", Role::Episode),
    ("data.time", Role::Time),
    ("data.propensity", Role::Propensity),
    ("data.cluster", Role::Cluster),
    ("data.terminated", Role::Terminated),
    ("data.truncated", Role::Truncated),
];

impl Data {
    /// Puts a name into a list or takes it out. The list keeps the table's order.
    fn list(self, table: &Preview, key: &str, name: &str, is_listed: bool) {
        let mut names = self.form.names(key);
        names.retain(|other| other != name);
        names.extend(is_listed.then(|| name.to_owned()));
        names.sort_by_key(|own| table.columns.iter().position(|column| column.name == *own));
        self.form.set_names(key, &names);
    }

    fn state(self, table: &mut Preview, column: usize, role: Role) {
        let (form, name) = (self.form, table.columns[column].name.clone());
        let before = std::mem::replace(&mut table.columns[column].role, role);
        for (key, own) in [("data.action", Role::Action), ("data.allowed", Role::Allowed)] {
            if [before, role].contains(&own) {
                form.set_names(key, &table.with(&[own]));
            }
        }
        for (key, own) in SINGLE.into_iter().filter(|(key, own)| role == *own || form.get(key) == name) {
            form.set(key, if role == own { name.clone() } else { String::new() });
        }
        let is_input = INPUTS.contains(&role);
        self.list(table, "data.known", &name, is_input);
        self.list(table, "data.categories", &name, role == Role::Category);
        self.list(table, "data.ignore", &name, role == Role::LeftOut);
        if !form.get("data.obs").is_empty() {
            self.list(table, "data.obs", &name, is_input);
        }
        match role {
            Role::Reward => form.set("formula", ""),
            Role::Episode => form.set("data.rows", ""),
            _ => {}
        }
    }

    fn change_table(self, change: impl FnOnce(&mut Preview)) {
        let Some(mut table) = self.columns.get_untracked() else { return };
        untrack(|| change(&mut table));
        self.columns.set(Some(table));
        self.check();
    }

    pub fn assign(self, column: usize, role: Role) {
        self.change_table(|table| self.state(table, column, role));
    }

    /// Has one column hold the decision in place of another, whose role is then guessed.
    pub fn replace_decision(self, old: Option<usize>, new: Option<usize>) {
        self.change_table(|table| {
            old.into_iter().for_each(|old| table.columns[old].role = Role::LeftOut);
            new.into_iter().for_each(|new| self.state(table, new, Role::Action));
            self.form.set_names("data.action", &table.with(&[Role::Action]));
        });
    }

    /// A direction is that of the column that is shown.
    pub fn settle_result(self) {
        self.change_table(|table| match table.with(&[Role::Reward])[..] {
            [shown] if !self.form.get("direction").is_empty() && self.form.get("formula").is_empty() => {
                self.form.set("data.reward", shown);
            }
            _ => {}
        });
    }

    /// A choice of how rows relate overrules a stated episode column.
    pub fn settle_rows(self) {
        if !untrack(|| self.form.get("data.rows")).is_empty() {
            self.form.set("data.episode", "");
        }
        self.check();
    }

    pub fn guess_again(self) {
        [ROLES, RESULT].into_iter().for_each(|fields| self.form.clear(fields));
        ["data.obs", "data.ignore", "data.allowed", "data.rows"]
            .into_iter()
            .for_each(|key| self.form.set(key, ""));
        self.check();
    }
}
