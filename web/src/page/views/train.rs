//! The second step: the plan with its settings, and the runs that are under way.

use leptos::prelude::*;
use offbeat_web::protocol::Cause;

use offbeat_web::controls::{TRAINING, TUNING, USUAL_SEARCH};

use super::fields::{Fields, worded};
use super::parts::{Tone, button, heading, link_to, message, paragraph};
use super::{handoff, judging, live};
use crate::flow::data::{Status, title};
use crate::flow::plan::{Fit, Plan};
use crate::flow::{App, Step};

pub fn view(app: App) -> AnyView {
    // Why there is nothing to train on.
    let obstacle = Memo::new(move |_| match app.data.status.read().failure() {
        _ if app.data.is_reading() => Some("The log is still being read.".into()),
        Some(failure) if failure.cause != Cause::TooLarge => Some(worded(&failure, None)),
        _ => app.data.source.read().train.names.is_empty().then(|| "No log is chosen yet.".to_owned()),
    });
    let body = move || {
        match obstacle.get() {
        Some(why) => view! { <section>{paragraph("", &why)} <div class="row">{link_to("primary", Step::Data, "Go to the data")}</div></section> }.into_any(),
        None => planning(app),
    }
    };
    view! {
        {heading("Train a policy", "Offbeat learns from a part of your log, and judges the policy on another that it has never seen.")}
        <For each=move || app.live.get() key=|run| run.record.id.clone() children=move |run| live::view(app, run) />
        {body}
    }
    .into_any()
}

fn planning(app: App) -> AnyView {
    let plan = Memo::new(move |_| app.plan());
    let refusal = app.study_refusal(plan);
    let fields = Fields::new(app.form, move || plan.get().err().or(refusal.get()));
    let fit = Memo::new(move |_| {
        plan.with(|plan| plan.as_ref().ok().filter(|_| refusal.read().is_none()).map(Plan::fit))
    });
    let is_read_here = Memo::new(move |_| {
        matches!(*app.data.status.read(), Status::Checked(_)) && !app.data.source.read().is_on_server()
    });
    let said = move || match plan.get() {
        Err(_) => paragraph("", "A setting needs your attention."),
        Ok(plan) => match (plan.fit(), plan.estimate(), app.data.status.get()) {
            (Fit::NativeOnly, Some(estimate), _) => message(Tone::Warning, &estimate),
            (_, Some(estimate), _) => {
                paragraph("", &format!("In this tab it trains on {}. {estimate}", plan.device))
            }
            (_, None, Status::Failed(failure)) => message(Tone::Warning, &failure.message),
            (_, None, _) => {
                paragraph("", "This log has not been read here, so only the native program can train on it.")
            }
        },
    };
    let start = move |_| plan.get_untracked().into_iter().for_each(|plan| app.train_here(plan));
    let changed = move || app.form.any_set(TRAINING).then_some(" (changed)");
    view! {
        <section>
            <h2>{move || app.data.source.with(|source| title(&source.train))}</h2>
            <div aria-live="polite">{said}</div>
            {fields.rest()}
            <p class="quiet" hidden=move || app.data.source.with(|source| source.example.is_none()) || !app.form.any_set(TRAINING)>
                "An example starts with lighter settings than your own log would."
            </p>
            <div class="row" hidden=move || fit.get() == Some(Fit::NativeOnly)>
                <button
                    type="button"
                    class:primary=move || fit.get() == Some(Fit::Small)
                    disabled=move || fit.get().is_none() || app.trains_here()
                    on:click=start
                >
                    {move || if app.form.any_set(TUNING) { "Tune in this tab" } else { "Train in this tab" }}
                </button>
            </div>
            <details>
                <summary>"Settings" {changed}</summary>
                {fields.all(TRAINING, || ())}
            </details>
            <details>
                <summary>"Search for better settings" {move || app.form.any_set(TUNING).then_some(" (on)")}</summary>
                {fields.all(TUNING, || ())}
                <div class="row">{button("", "Fill in a usual search", move || app.form.set("search", USUAL_SEARCH))}</div>
            </details>
        </section>
        {move || fit.get().map(|fit| handoff::view(app, plan, fit))}
        {move || is_read_here.get().then(|| judging::on_chosen_log(app))}
    }
    .into_any()
}
