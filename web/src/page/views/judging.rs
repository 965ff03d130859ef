//! Verdicts without training: on the user's own policy, on a later log, and on a trial.

use std::sync::Arc;

use leptos::prelude::*;
use offbeat_core::judging::Design;
use offbeat_core::report::sections;
use offbeat_core::session::REPORT_FILE;
use offbeat_web::protocol::{Cause, Log, LogFile, Request};

use offbeat_web::controls::{AGAINST, ARMS, LIMITS, OWN_POLICY, SPELLING, WORTH};

use super::fields::Fields;
use super::parts::{Pick, button, drawn, paragraph, picker, reveal, save_button};
use crate::browser::files::{blob_of, log_of};
use crate::flow::App;
use crate::flow::form::Form;
use crate::flow::judging::{Judging, State, against, arms, inputs, of_run, own_policy};
use crate::flow::runs::Run;

/// The work ends when this is no longer shown.
fn result(judging: Judging, fields: Fields) -> AnyView {
    on_cleanup(move || judging.stop());
    let is_working = Memo::new(move |_| matches!(*judging.state.read(), State::Working(_)));
    let share = move || if let State::Working(share) = *judging.state.read() { share } else { None };
    let working = move || {
        let cancel = button("", "Cancel", move || judging.stop());
        is_working.get().then(|| view! { <section><progress aria-label="Judging" value=share></progress> <div class="row">{cancel}</div></section> })
    };
    let done = move || match judging.state.get() {
        State::Done(Ok(report)) => {
            let shown = drawn(sections(&report).collect());
            let download =
                save_button("", "Download this report", REPORT_FILE, move || blob_of(report.as_bytes()));
            let top = NodeRef::<leptos::html::Div>::new();
            top.on_load(|top| {
                top.next_element_sibling()
                    .and_then(|report| report.first_element_child())
                    .into_iter()
                    .for_each(reveal)
            });
            Some(view! { <div class="row bar" node_ref=top>{download}</div> {shown} }.into_any())
        }
        _ => None,
    };
    view! { {working} {fields.rest()} {done} }.into_any()
}

/// For the log of the Data step, as it is read there.
pub fn on_chosen_log(app: App) -> AnyView {
    let (judging, form) = (Judging::default(), app.form);
    let fields = Fields::new(form, move || judging.failure());
    let inputs = move || inputs(form, Log::default(), app.data.source.with(|source| source.train.clone()));
    let judge = button("", "Judge it", move || {
        judging.start(|| Ok(Request::Evaluate(inputs()?, own_policy(form)?, against(form))))
    });
    let measure = button("", "Measure the trial", move || {
        judging.start(|| Ok(Request::Compare(inputs()?, arms(form)?, None)))
    });
    view! {
        <section>
            <h2>"Or get a verdict without training"</h2>
            <details>
                <summary>"Judge a policy of your own"</summary>
                {fields.all(OWN_POLICY, || ())}
                {fields.all(AGAINST, || ())}
                <div class="row">{judge}</div>
            </details>
            <details>
                <summary>"This log is of a trial"</summary>
                {fields.all(ARMS, || ())}
                <div class="row">{measure}</div>
            </details>
        </section>
        {result(judging, fields)}
    }
    .into_any()
}

#[derive(Clone, Copy)]
enum Later {
    Log,
    Trial,
    AfterChange,
}

/// For logs that were kept after a run.
pub fn on_later_logs(app: App, run: &Arc<Run>) -> AnyView {
    let (judging, form, run) = (Judging::default(), Form::default(), StoredValue::new(Arc::clone(run)));
    let (before, chosen) = (RwSignal::new_local(Vec::<LogFile>::new()), StoredValue::new_local(None));
    let (other, fields) = (RwSignal::new(String::new()), Fields::new(form, move || judging.failure()));
    let request = move |(kind, files): (Later, Vec<LogFile>)| {
        let (run, log) = (run.get_value(), log_of(files)?);
        let policy = Some(run.policy_bytes().to_vec());
        let other = app
            .runs
            .all
            .with(|all| all.iter().find(|own| own.record.id == other.get()).map(|own| of_run(own)));
        Ok(match kind {
            Later::Log => {
                Request::Evaluate(inputs(form, Log::default(), log)?, of_run(&run), other.or(against(form)))
            }
            Later::Trial => Request::Compare(inputs(form, Log::default(), log)?, arms(form)?, policy),
            Later::AfterChange => {
                Request::Compare(inputs(form, log_of(before.get())?, log)?, Design::BeforeAndAfter, policy)
            }
        })
    };
    let again = move || chosen.get_value().into_iter().for_each(|own| judging.start(|| request(own)));
    let pick = move |label, kind| {
        picker("", label, Pick::Files, move |files| {
            chosen.set_value(Some((kind, files)));
            form.clear(SPELLING);
            again();
        })
    };
    let after = move || {
        let name = before.read().first()?.name.clone();
        Some(view! { <span>{name}</span> {pick("Choose the log from after", Later::AfterChange)} })
    };
    let others = move || {
        let all = app.runs.all.get().into_iter().filter(|own| *own != run.get_value());
        all.map(|own| view! { <option value=own.record.id.clone()>{own.name()}</option> }).collect_view()
    };
    let choose = move |event| {
        other.set(event_target_value(&event));
        again();
    };
    let needs_spelling = Memo::new(move |was: Option<&bool>| {
        was == Some(&true)
            || matches!(&*judging.state.read(), State::Done(Err(failure)) if failure.cause == Cause::Ambiguous)
    });
    view! {
        <section>
            <h2>"What it earns in use"</h2>
            <details>
                <summary>"Measure a trial"</summary>
                {paragraph("quiet", "Give the trial's log with its results. You may look as often as you like.")}
                {fields.all(ARMS, again)}
                <div class="row">{pick("Choose the trial's log", Later::Trial)}</div>
            </details>
            <details>
                <summary>"Compare before and after"</summary>
                {paragraph("quiet", "Without a trial, any other change between the two logs counts as the policy's.")}
                <div class="row">{picker("", "Choose the log from before", Pick::Files, move |files| before.set(files))} {after}</div>
            </details>
            <details>
                <summary>"Judge it on a later log"</summary>
                {paragraph("quiet", "That also says whether the inputs have drifted.")}
                <div class="fields">
                    <div class="field">
                        <label for="other-run">"Against this run"</label>
                        <select id="other-run" on:change=choose><option value="">"None"</option>{others}</select>
                    </div>
                </div>
                <div hidden=move || !other.read().is_empty()>{fields.all(AGAINST, again)}</div>
                <div class="row">{pick("Choose a later log", Later::Log)}</div>
            </details>
            <details>
                <summary>"Segments, units and limits"</summary>
                {paragraph("quiet", "The unit, the period, the limits and the budget are the run's own unless you give others.")}
                {fields.all(WORTH, again)} {fields.all(LIMITS, again)}
            </details>
            {move || needs_spelling.get().then(|| fields.all(SPELLING, again))}
        </section>
        {result(judging, fields)}
    }
    .into_any()
}
