//! The four questions about a table: what was decided, what came of it, what was known, and what must never happen.

use leptos::prelude::*;
use offbeat_data::Rows;
use offbeat_data::table::Role;
use offbeat_policy::text::number;
use offbeat_web::controls::{AMOUNTS, DECISION_KIND, Kind, LIMITS, RESULT, ROWS};

use super::columns::{column, names};
use super::fields::Fields;
use super::parts::paragraph;
use crate::flow::columns::INPUTS;
use crate::flow::data::{Data, Status};
use crate::flow::form::{Amount, amount_key};

pub fn view(data: Data, fields: Fields) -> AnyView {
    view! {
        <section class="questions">
            <h2>"What did you decide?"</h2>
            {decision(data)}
            {fields.about("data.action")}
            {fields.all(DECISION_KIND, move || data.check())}
            <h2>"What came of it?"</h2>
            {result(data, fields)}
            {fields.about("data.reward")}
            {fields.all(RESULT, move || data.settle_result())}
            <h2>"What did you know?"</h2>
            {paragraph("quiet", "Tick only what was known before you decided. Anything that was recorded afterwards would mislead the verdict.")}
            {known(data)}
            {fields.about("data.known")}
            {fields.all(ROWS, move || data.settle_rows())}
            <p class="quiet">{move || how_rows_relate(data)}</p>
            <h2>"What must never happen?"</h2>
            {amounts(data, fields)}
            {new_limit(data, fields)}
            {fields.all(LIMITS, move || data.check())}
        </section>
    }
    .into_any()
}

/// The places of the columns that have a role.
fn with_role(data: Data, role: Role) -> Memo<Vec<usize>> {
    Memo::new(move |_| {
        let table = data.columns.read();
        let columns = table.iter().flat_map(|table| &table.columns).enumerate();
        columns.filter(|(_, column)| column.role == role).map(|(at, _)| at).collect()
    })
}

/// `none` is what the first option says.
fn column_select(
    data: Data,
    [id, label]: [String; 2],
    none: Signal<&'static str>,
    chosen: Signal<Option<usize>>,
    choose: Callback<Option<usize>>,
) -> AnyView {
    let names = names(data);
    let option = move |(at, name): (usize, String)| {
        view! { <option value=at prop:selected=move || chosen.get() == Some(at)>{name}</option> }
    };
    view! {
        <div class="field">
            <label for=id.clone()>{label}</label>
            <select id=id on:change=move |event| choose.run(event_target_value(&event).parse().ok())>
                <option value="" prop:selected=move || chosen.get().is_none()>{none}</option>
                {move || names.get().into_iter().enumerate().map(option).collect_view()}
            </select>
        </div>
    }
    .into_any()
}

fn decision(data: Data) -> AnyView {
    let actions = with_role(data, Role::Action);
    let select = move |at: usize| {
        let chosen = Signal::derive(move || actions.read().get(at).copied());
        let (label, none) =
            if at == 0 { ("The decision", "Choose a column") } else { ("Decided with it", "Nothing else") };
        let choose = Callback::new(move |new| data.replace_decision(chosen.get_untracked(), new));
        column_select(data, [format!("decision-{at}"), label.into()], none.into(), chosen, choose)
    };
    view! { <div class="fields"><For each=move || 0..=actions.read().len() key=|at| *at children=select /></div> }.into_any()
}

fn result(data: Data, fields: Fields) -> AnyView {
    let (rewards, has_formula) =
        (with_role(data, Role::Reward), move || !fields.form.get("formula").is_empty());
    let (names, form) = (names(data), fields.form);
    let chosen = Signal::derive(move || {
        let stated = names.read().iter().position(|name| *name == form.get("data.reward"));
        stated.or(rewards.read().first().copied()).filter(|_| !has_formula())
    });
    let none = Signal::derive(move || if has_formula() { "The formula below" } else { "Choose a column" });
    let choose = Callback::new(move |new: Option<usize>| match new {
        Some(column) => data.assign(column, Role::Reward),
        None => {
            form.set("data.reward", "");
            data.check();
        }
    });
    let select = column_select(data, ["result".into(), "The result".into()], none, chosen, choose);
    view! { <div class="fields">{select}</div> }.into_any()
}

fn known(data: Data) -> AnyView {
    let names = names(data);
    let tick = move |(index, name): (usize, String)| {
        let column = column(data, index);
        let role = move || column.read().as_ref().map(|column| column.role);
        let is_input = move || role().is_some_and(|role| INPUTS.contains(&role));
        let why = move || column.get()?.reason;
        let change = move |event| {
            data.assign(index, if event_target_checked(&event) { Role::Input } else { Role::LeftOut })
        };
        view! {
            <li hidden=move || !is_input() && role() != Some(Role::LeftOut)>
                <label><input type="checkbox" prop:checked=is_input on:change=change /> <span>{name} <small>{why}</small></span></label>
            </li>
        }
    };
    view! { <ul class="ticks">{move || names.get().into_iter().enumerate().map(tick).collect_view()}</ul> }
        .into_any()
}

fn how_rows_relate(data: Data) -> Option<&'static str> {
    Some(match data.columns.read().as_ref()?.rows_are? {
        Rows::Independent => "Each row is read as a decision of its own, which changes nothing later.",
        Rows::Process => "The rows are read as one running process.",
    })
}

/// The limits of each action that is an amount.
pub fn amounts(data: Data, fields: Fields) -> AnyView {
    let all = Memo::new(move |_| fields.form.amounts());
    let moves = Memo::new(move |was: Option<&bool>| match &*data.status.read() {
        Status::Checked(check) => !check.train.has_single_decisions,
        _ => was == Some(&true),
    });
    let settled = Callback::new(move |()| data.check());
    let pair = move |(name, (least, most)): Amount| {
        let usual =
            [format!("{} as logged", number(least)), format!("{} as logged", number(most)), "any".into()];
        let shown = AMOUNTS.iter().zip(usual).take(2 + usize::from(moves.get())).map(|(field, usual)| {
            fields.one(amount_key(field, &name), [field.label, &usual, ""], &Kind::Number, settled)
        });
        let shown = shown.collect_view();
        view! { <fieldset><legend>{name}</legend> <div class="fields narrow">{shown}</div></fieldset> }
    };
    view! {
        {move || all.get().into_iter().map(pair).collect_view()}
        {AMOUNTS.iter().map(|field| fields.about(field.key)).collect_view()}
    }
    .into_any()
}

/// Writes a line of `data.limit`.
fn new_limit(data: Data, fields: Fields) -> AnyView {
    let measured = Memo::new(move |_| {
        let table = data.columns.read();
        let columns = table.iter().flat_map(|table| &table.columns);
        let is_measured = |role| INPUTS.contains(&role) || role == Role::LeftOut;
        columns
            .filter(|own| own.has_numbers && is_measured(own.role))
            .map(|own| own.name.clone())
            .collect::<Vec<_>>()
    });
    let [name, sign, bound] = ["", "<=", ""].map(|text| RwSignal::new(text.to_owned()));
    let add = move |event: leptos::ev::SubmitEvent| {
        event.prevent_default();
        let line =
            format!("{} {} {}", name.get_untracked(), sign.get_untracked(), bound.get_untracked().trim());
        let lines = [untrack(|| fields.form.lines("data.limit")), vec![line]].concat();
        fields.form.set("data.limit", lines.join("\n"));
        bound.set(String::new());
        data.check();
    };
    let options = move || {
        measured
            .get()
            .into_iter()
            .map(|own| view! { <option value=own.clone()>{own.clone()}</option> })
            .collect_view()
    };
    view! {
        <form class="row limit" on:submit=add>
            <select aria-label="What is measured" required on:change=move |event| name.set(event_target_value(&event))>
                <option value="">"Column"</option> {options}
            </select>
            <select aria-label="Its limit's side" on:change=move |event| sign.set(event_target_value(&event))>
                <option value="<=">"never above"</option> <option value=">=">"never below"</option>
            </select>
            <input aria-label="Its limit" required autocomplete="off" placeholder="a number" bind:value=bound />
            <button>"Add the limit"</button>
        </form>
    }
    .into_any()
}
