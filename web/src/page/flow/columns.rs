//! Turns a change in the editor of a table's columns into settings.

use leptos::prelude::*;
use offbeat_data::table::Role;

use super::data::Data;
use super::fields::ROLES;

const INPUTS: [Role; 2] = [Role::Input, Role::Category];

impl Data {
    pub fn assign(self, column: usize, role: Role) {
        let (Some(mut table), form) = (self.columns.get_untracked(), self.form) else { return };
        let touches_reward = role == Role::Reward || table.columns[column].role == Role::Reward;
        table.assign(column, role);
        // Until the user adds an input, those that look recorded later stay out.
        if INPUTS.contains(&role) || !untrack(|| form.get("data.obs")).is_empty() {
            form.set_names("data.obs", &table.with(&INPUTS));
        }
        let ignored = table.columns.iter().filter(|column| column.is_ignored);
        form.set_names("data.ignore", &ignored.map(|column| &*column.name).collect::<Vec<_>>());
        for (key, role) in [
            ("data.action", Role::Action),
            ("data.categories", Role::Category),
            ("data.allowed", Role::Allowed),
        ] {
            form.set_names(key, &table.with(&[role]));
        }
        for (key, role) in [
            ("data.episode", Role::Episode),
            ("data.time", Role::Time),
            ("data.propensity", Role::Propensity),
            ("data.cluster", Role::Cluster),
            ("data.terminated", Role::Terminated),
            ("data.truncated", Role::Truncated),
        ] {
            form.set(key, table.with(&[role]).concat());
        }
        if touches_reward {
            form.set("data.reward", table.reward.clone().unwrap_or_default());
            form.set("data.cost", String::new());
        }
        if role == Role::Episode {
            form.set("data.rows", String::new());
        }
        self.columns.set(Some(table));
        self.check();
    }

    /// A choice of how rows relate overrules an episode column that the editor stated.
    pub fn settle_table(self) {
        if !untrack(|| self.form.get("data.rows")).is_empty() {
            self.form.set("data.episode", String::new());
        }
        self.check();
    }

    pub fn guess_again(self) {
        self.form.clear(&[ROLES]);
        ["data.obs", "data.ignore", "data.allowed", "data.reward", "data.cost", "data.rows"]
            .into_iter()
            .for_each(|key| self.form.set(key, String::new()));
        self.check();
    }
}
