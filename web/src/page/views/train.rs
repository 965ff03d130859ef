//! The second step: the plan with its settings, and the runs that are under way.

use leptos::prelude::*;
use offbeat_web::protocol::Cause;

use super::parts::{Tone, button, fields, heading, link_to, message, paragraph};
use super::{handoff, judging, live};
use crate::flow::data::{Status, title};
use crate::flow::fields::{TRAINING, TUNING, USUAL_SEARCH};
use crate::flow::plan::{Fit, Plan};
use crate::flow::{App, Step};

pub fn view(app: App) -> AnyView {
    // Why there is nothing to train on.
    let obstacle = Memo::new(move |_| match app.data.status.get() {
        _ if app.data.source.with(|source| source.train.names.is_empty()) => Some("No log is chosen yet."),
        Status::Empty | Status::Reading => Some("The log is still being read."),
        Status::Failed(failure) if failure.cause != Cause::TooLarge => Some("The log could not be read."),
        Status::Checked(check) if check.refusal.is_some() => Some("The Data step shows an error."),
        _ => None,
    });
    let body = move || {
        match obstacle.get() {
        Some(why) => view! { <section>{paragraph("", why)} <div class="row">{link_to("primary", Step::Data, "Go to the data")}</div></section> }.into_any(),
        None => planning(app),
    }
    };
    view! {
        {heading("Train a policy", "Offbeat learns from some of the episodes, and judges the policy on others that it has never seen.")}
        <For each=move || app.live.get() key=|run| run.record.id.clone() children=move |run| live::view(app, run) />
        {body}
    }
    .into_any()
}

fn planning(app: App) -> AnyView {
    let plan = Memo::new(move |_| app.plan());
    let fit = Memo::new(move |_| plan.with(|plan| plan.as_ref().ok().map(Plan::fit)));
    let is_read_here = Memo::new(move |_| matches!(*app.data.status.read(), Status::Checked(_)));
    let said = move || match plan.get() {
        Err(error) => message(Tone::Error, &error.to_string()),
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
            <p class="quiet" hidden=move || app.data.source.with(|source| source.demo.is_none())>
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
                {fields(app.form, TRAINING, || ())}
            </details>
            <details>
                <summary>"Search for better settings" {move || app.form.any_set(TUNING).then_some(" (on)")}</summary>
                {fields(app.form, TUNING, || ())}
                <div class="row">{button("", "Fill in a usual search", move || app.form.set("search", USUAL_SEARCH.into()))}</div>
            </details>
        </section>
        {move || fit.get().map(|fit| handoff::view(app, plan, fit))}
        {move || is_read_here.get().then(|| judging::on_chosen_log(app))}
    }
    .into_any()
}
