//! The editor of a table's columns: each with its first cells and its role.

use leptos::prelude::*;
use offbeat_data::Rows;
use offbeat_data::table::{PreviewColumn, Role};

use super::parts::{button, fields};
use crate::flow::App;
use crate::flow::fields::{CELLS, TABLE};

/// Further columns keep their guess, or get their role from the lists of names.
const SHOWN: usize = 300;
const CHOICES: [(Role, &str); 13] = [
    (Role::Input, "Known before deciding"),
    (Role::Category, "Known before, as a category"),
    (Role::Action, "The decision"),
    (Role::Reward, "The reward"),
    (Role::Episode, "Episode: joins rows"),
    (Role::Time, "Time"),
    (Role::Allowed, "Allows a choice"),
    (Role::Propensity, "The decision's probability"),
    (Role::Cluster, "Groups rows that are not independent"),
    (Role::Terminated, "Marks a real ending"),
    (Role::Truncated, "Marks a cut-off"),
    (Role::LeftOut, "Left out"),
    (Role::Own, "As its name says"),
];

pub fn view(app: App) -> impl IntoView {
    let data = app.data;
    // The rows stay while roles change, so that the keyboard's place does too.
    let width =
        Memo::new(move |_| data.columns.with(|table| table.as_ref().map(|table| table.columns.len())));
    let reading = move || {
        data.columns.with(|table| match table.as_ref()?.rows_are? {
            Rows::Independent => Some("Each row is read as a decision of its own, which changes nothing later. You can change that below."),
            Rows::Process => Some("The rows are read as one running process. You can change that below."),
        })
    };
    move || {
        let width = width.get()?;
        let rows = (0..width.min(SHOWN)).map(|index| row(app, index)).collect_view();
        let more = (width > SHOWN).then(
            || view! { <p class="quiet">{format!("The first {SHOWN} of {width} columns are shown.")}</p> },
        );
        Some(view! {
            <section>
                <h2>"What each column is"</h2>
                <p class="quiet">"These are guesses from the names and values. An input is whatever was known before the decision, and nothing else."</p>
                <ul class="roles">{rows}</ul>
                {more}
                <p>{reading}</p>
                <div class="row">{button("", "Guess again", move || data.guess_again())}</div>
                {fields(app.form, CELLS, move || data.check())}
                {fields(app.form, TABLE, move || data.settle_table())}
            </section>
        })
    }
}

fn row(app: App, index: usize) -> AnyView {
    let column =
        Memo::new(move |_| app.data.columns.with(|table| table.as_ref()?.columns.get(index).cloned()));
    let text =
        move |pick: fn(&PreviewColumn) -> String| move || column.with(|column| column.as_ref().map(pick));
    let has =
        move |role: Role| column.with(|column| column.as_ref().is_some_and(|column| column.role == role));
    let option = |(at, (role, label)): (usize, (Role, &'static str))| {
        view! { <option value=at hidden=role == Role::Own prop:selected=move || has(role)>{label}</option> }
    };
    let choose = move |event| {
        let chosen = event_target_value(&event).parse::<usize>().ok().and_then(|at| CHOICES.get(at));
        chosen.into_iter().for_each(|(role, _)| app.data.assign(index, *role));
    };
    let id = format!("role-{index}");
    view! {
        <li class:unused=move || has(Role::LeftOut)>
            <div><label for=id.clone()>{text(|column| column.name.clone())}</label> <small>{text(|column| column.about.clone())}</small></div>
            <small class="cells">{text(|column| column.cells.join(" · "))}</small>
            <select id=id on:change=choose>{CHOICES.into_iter().enumerate().map(option).collect_view()}</select>
        </li>
    }
    .into_any()
}
