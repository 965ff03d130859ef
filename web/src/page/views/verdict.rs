//! The third step: a run's report, and the stored runs beside it.

use std::sync::Arc;

use leptos::prelude::*;
use offbeat_core::report::sections;

use super::parts::{Tone, drawn, link_to, message, no_runs, paragraph, run_chooser, soon};
use super::{compare, players};
use crate::flow::runs::Run;
use crate::flow::{App, Step};

/// The report's sections that give the answer: the verdict and the gain.
const ANSWER: usize = 2;

pub fn view(app: App) -> AnyView {
    let current = Memo::new(move |_| app.runs.current());
    let any = Memo::new(move |_| current.read().is_some());
    let part = move |draw: fn(Arc<Run>) -> AnyView| move || current.get().map(draw);
    let body = move || {
        if !any.get() {
            return no_runs(app, "No verdict yet");
        }
        view! {
            <div class="row bar">{run_chooser(app)} {link_to("primary", Step::Use, "Use this policy")}</div>
            {part(answer)}
            {compare::view(app)}
            {part(details)}
        }
        .into_any()
    };
    body.into_any()
}

fn answer(run: Arc<Run>) -> AnyView {
    let Some(files) = run.files() else {
        let text = "Its report is in its run folder, and `offbeat evaluate` judges it on a new log. The Use step warns unless its run found it better than the log.";
        return view! { <section><h1>"This policy was trained elsewhere"</h1> {paragraph("", text)}</section> }.into_any();
    };
    let notes = run.record.notes.iter().map(|note| message(Tone::Warning, note)).collect_view();
    let demo = run
        .record
        .demo
        .zip(run.policy().ok())
        .map(|(demo, policy)| soon(move || players::view(demo, policy.clone())));
    view! { {notes} {drawn(sections(&files.report).take(ANSWER).collect())} {demo} }.into_any()
}

fn details(run: Arc<Run>) -> AnyView {
    let parts = run.files().into_iter().flat_map(|files| sections(&files.report)).skip(ANSWER);
    parts.map(str::to_owned).map(|part| soon(move || drawn(part.clone()))).collect_view().into_any()
}
