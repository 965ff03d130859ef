//! The third step: a run's report, and the stored runs beside it.

use std::sync::Arc;

use leptos::prelude::*;
use offbeat_core::report::html::VERDICT_SECTIONS;
use offbeat_core::report::sections;
use offbeat_evaluate::Question;

use super::parts::{Tone, button, drawn, link_to, message, no_runs, paragraph, run_chooser, soon};
use super::{compare, players, server_jobs};
use crate::flow::runs::Run;
use crate::flow::{App, Step};

pub fn view(app: App) -> AnyView {
    let current = Memo::new(move |_| app.runs.current());
    let any = Memo::new(move |_| current.read().is_some());
    let part = move |draw: fn(Arc<Run>) -> AnyView| move || current.get().map(draw);
    let body = move || {
        if !any.get() {
            return view! { {no_runs(app, "No verdict yet")} {server_jobs::view(app)} }.into_any();
        }
        view! {
            <div class="row bar">{run_chooser(app)} {move || current.get().map(|run| onward(&run))}</div>
            {move || current.get().map(|run| answer(app, &run))}
            {compare::view(app)}
            {server_jobs::view(app)}
            {part(details)}
        }
        .into_any()
    };
    body.into_any()
}

fn onward(run: &Run) -> AnyView {
    match run.divergence() {
        Some(_) => link_to("primary", Step::Train, "Change the settings"),
        None => link_to("primary", Step::Use, "Use this policy"),
    }
}

fn answer(app: App, run: &Arc<Run>) -> AnyView {
    let Some(files) = run.files() else {
        let text = "Only its file is here. If it has a run folder, drop that on this page to read its report. The Use step judges it on a log.";
        return view! { <section><h1>"This policy has no report"</h1> {paragraph("", text)}</section> }
            .into_any();
    };
    let notes = run.record.notes.iter().map(|note| message(Tone::Warning, note)).collect_view();
    let demo = run
        .record
        .demo
        .zip(run.policy().ok())
        .map(|(demo, policy)| soon(move || players::view(demo, policy.clone())));
    let [verdict, gain] = [0..1, 1..VERDICT_SECTIONS]
        .map(|part| drawn(sections(&files.report).take(part.end).skip(part.start).collect()));
    view! { {notes} {verdict} {questions(app, run)} {gain} {demo} }.into_any()
}

fn questions(app: App, run: &Arc<Run>) -> AnyView {
    let ask = |question: &Question| {
        let answers = [
            ("Yes, it was known before", &question.if_before),
            ("No, it was recorded afterwards", &question.if_after),
        ];
        let buttons =
            answers.into_iter().filter(|(_, answer)| !answer.obs.is_empty()).map(|(label, answer)| {
                let (run, inputs) = (Arc::clone(run), answer.obs.clone());
                button("", label, move || app.answer(&run, &inputs))
            });
        let choice = match app.has_log_of(run) {
            true => view! { <div class="row">{buttons.collect_view()}</div> {paragraph("quiet", "Your answer trains the policy again.")} }.into_any(),
            false => paragraph("", &format!("To answer, choose {} in the Data step again.", run.record.source)),
        };
        view! { <section><h2>{question.headline()}</h2> {choice}</section> }
    };
    run.judgement().iter().flat_map(|found| &found.questions).map(ask).collect_view().into_any()
}

fn details(run: Arc<Run>) -> AnyView {
    let parts = run.files().into_iter().flat_map(|files| sections(&files.report)).skip(VERDICT_SECTIONS);
    parts.map(str::to_owned).map(|part| soon(move || drawn(part.clone()))).collect_view().into_any()
}
