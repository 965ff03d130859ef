//! The part of the last step that recommends an action for each row of a table.

use std::sync::Arc;

use leptos::prelude::*;
use offbeat_web::protocol::{Advice, Cause, Failure};

use offbeat_web::controls::{ADVICE, SPELLING};

use super::fields::Fields;
use super::parts::{Pick, paragraph, picker, reveal, save_button};
use crate::flow::App;
use crate::flow::advice::advise;
use crate::flow::form::Form;
use crate::flow::runs::Run;

#[derive(Clone)]
enum State {
    Idle,
    Working,
    Done(Result<Advice, Failure>),
}

pub fn view(app: App, run: &Arc<Run>) -> AnyView {
    let (run, form, state) =
        (StoredValue::new(Arc::clone(run)), Form::default(), RwSignal::new_local(State::Idle));
    let (files, turn) = (StoredValue::new_local(Vec::new()), StoredValue::new(0));
    let start = move || {
        if files.read_value().is_empty() {
            return;
        }
        let (policy, chosen, own) =
            (run.read_value().policy_bytes().to_vec(), files.get_value(), turn.get_value() + 1);
        turn.set_value(own);
        state.set(State::Working);
        wasm_bindgen_futures::spawn_local(async move {
            let result = advise(policy, chosen, form).await;
            if turn.try_get_value() == Some(own) {
                state.set(State::Done(result));
            }
        });
    };
    let take = move |chosen| {
        files.set_value(chosen);
        form.clear(SPELLING);
        start();
    };
    let (section, fields) = (
        NodeRef::<leptos::html::Section>::new(),
        Fields::new(
            form,
            move || if let State::Done(Err(failure)) = state.get() { Some(failure) } else { None },
        ),
    );
    Effect::new(move || {
        if let (Some(section), Some(rows)) = (section.get(), app.rows.get()) {
            app.rows.set(None);
            reveal(section.into());
            untrack(|| take(rows));
        }
    });
    let shown = move || match state.get() {
        State::Idle | State::Done(Err(_)) => ().into_any(),
        State::Working => view! { <progress aria-label="Answering the rows"></progress> }.into_any(),
        State::Done(Ok(Advice { file, remarks, .. })) => {
            let download =
                save_button("primary", "Download the advice", &file.name.clone(), move || file.blob.clone());
            let said = remarks.iter().map(|text| paragraph("", text)).collect_view();
            view! { <div role="status">{said}</div> <div class="row">{download}</div> }.into_any()
        }
    };
    let needs_spelling = Memo::new(move |was: Option<&bool>| {
        let asks = |state: &State| match state {
            State::Done(Err(failure)) => failure.cause == Cause::Ambiguous,
            State::Done(Ok(advice)) => advice.has_other_sheets,
            _ => false,
        };
        state.with(asks) || was == Some(&true)
    });
    view! {
        <section node_ref=section>
            <h2>"Advice for a table"</h2>
            <p class="quiet">"Drop or choose a table of new situations with the same column names. You get it back with a recommended action in each row, and a note where a row is unlike the log."</p>
            <details><summary>"Assign a trial, or add expected results"</summary> {fields.all(ADVICE, start)}</details>
            <div class="row">{picker("", "Choose a table", Pick::Files, take)}</div>
            {fields.rest()}
            {shown}
            {move || needs_spelling.get().then(|| fields.all(SPELLING, start))}
        </section>
    }
    .into_any()
}
