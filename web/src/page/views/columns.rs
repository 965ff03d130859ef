//! A table's columns, each with its first cells and its role.

use leptos::prelude::*;
use offbeat_data::table::{PreviewColumn, Role};

use super::parts::button;
use crate::flow::data::Data;

/// Further columns keep their guess, or get their role from the lists of names.
const SHOWN: usize = 300;
const CHOICES: [(Role, &str); 13] = [
    (Role::Input, "Known before deciding"),
    (Role::Category, "Known before, as a category"),
    (Role::Action, "The decision"),
    (Role::Reward, "The result"),
    (Role::Episode, "Joins rows into an episode"),
    (Role::Time, "Time"),
    (Role::Allowed, "Allows a choice"),
    (Role::Propensity, "The decision's probability"),
    (Role::Cluster, "Groups rows that are not independent"),
    (Role::Terminated, "Marks a real ending"),
    (Role::Truncated, "Marks a cut-off"),
    (Role::LeftOut, "Left out"),
    (Role::Own, "As its name says"),
];

/// The names of those that are shown. Controls that depend only on these stay while roles change, and so does the
/// keyboard's place.
pub fn names(data: Data) -> Memo<Vec<String>> {
    Memo::new(move |_| {
        let table = data.columns.read();
        table.iter().flat_map(|table| &table.columns).take(SHOWN).map(|column| column.name.clone()).collect()
    })
}

pub fn column(data: Data, index: usize) -> Memo<Option<PreviewColumn>> {
    Memo::new(move |_| data.columns.with(|table| table.as_ref()?.columns.get(index).cloned()))
}

pub fn view(data: Data) -> AnyView {
    let names = names(data);
    let rows = move || {
        names.get().into_iter().enumerate().map(|(index, name)| row(data, index, name)).collect_view()
    };
    let more = move || {
        let width =
            data.columns.read().as_ref().map(|table| table.columns.len()).filter(|width| *width > SHOWN)?;
        Some(format!(" The first {SHOWN} of {width} columns are shown."))
    };
    view! {
        <section>
            <h2>"Your rows"</h2>
            <p class="quiet">"Each column with its first cells, and what it is taken for. What you have not set is a guess." {more}</p>
            <ul class="roles">{rows}</ul>
            <div class="row">{button("", "Guess again", move || data.guess_again())}</div>
        </section>
    }
    .into_any()
}

fn row(data: Data, index: usize, name: String) -> AnyView {
    let column = column(data, index);
    let text =
        move |pick: fn(&PreviewColumn) -> String| move || column.with(|column| column.as_ref().map(pick));
    let has =
        move |role: Role| column.with(|column| column.as_ref().is_some_and(|column| column.role == role));
    let option = |(at, (role, label)): (usize, (Role, &'static str))| {
        view! { <option value=at hidden=role == Role::Own prop:selected=move || has(role)>{label}</option> }
    };
    let choose = move |event| {
        let chosen = event_target_value(&event).parse::<usize>().ok().and_then(|at| CHOICES.get(at));
        chosen.into_iter().for_each(|(role, _)| data.assign(index, *role));
    };
    let label = format!("Role of {name}");
    view! {
        <li class:unused=move || has(Role::LeftOut)>
            <div><b>{name}</b> <small class="cells">{text(|column| column.cells.join(" · "))}</small></div>
            <select aria-label=label on:change=choose>{CHOICES.into_iter().enumerate().map(option).collect_view()}</select>
        </li>
    }
    .into_any()
}
