//! Online training in the built-in environments, live.

use leptos::prelude::*;
use offbeat_core::report::sections;
use offbeat_core::run::Demo;
use offbeat_core::session::{JOB_FILE, METRICS_FILE, POLICY_FILE, REPORT_FILE};
use offbeat_policy::text::number;
use offbeat_web::protocol::{RunFiles, blob_of};

use super::parts::{Tone, button, drawn, heading, link_to, message, paragraph, save_button};
use super::players;
use crate::flow::online_run::{OnlineRun, PRESETS};
use crate::flow::{App, Step};

pub fn view(app: App) -> AnyView {
    let (online_run, chosen) = (app.online, RwSignal::new(app.online.preset.get_untracked()));
    let start = move || app.start_online(chosen.get_untracked());
    let options = PRESETS.iter().enumerate().map(
        |(at, preset)| view! { <option value=at selected=at == chosen.get_untracked()>{preset.0}</option> },
    );
    let choose = move |event| chosen.set(event_target_value(&event).parse().unwrap_or_default());
    let is_busy = Memo::new(move |_| online_run.is_busy());
    let has_begun = Memo::new(move |_| online_run.progress.with(Option::is_some));
    let control = move || {
        if is_busy.get() {
            button("", "Stop", move || app.stop_online())
        } else {
            button("primary", "Start learning", start)
        }
    };
    let ended = move || match online_run.ended.get()? {
        Ok(files) => Some(finished(files)),
        Err(failure) => Some(message(Tone::Error, &failure.message)),
    };
    view! {
        {heading("Watch it learn", "With a simulator no log is needed: the policy tries things out, and keeps what pays. It runs in this tab, and is kept among your runs.")}
        <section>
            <div class="row"><select aria-label="What to learn" on:change=choose>{options.collect_view()}</select> {control}</div>
            {paragraph("quiet", "For a simulator of your own in Python, use the command: `offbeat train --env python:FILE.py:NAME`.")}
        </section>
        {ended}
        {move || has_begun.get().then(|| live(online_run, PRESETS[online_run.preset.get()]))}
    }
    .into_any()
}

fn live(online_run: OnlineRun, (title, env, ..): (&'static str, &str, &str, u64)) -> AnyView {
    let counts = move || {
        online_run
            .progress
            .with(|progress| progress.as_ref().map_or((0.0, 1.0), |now| (now.step as f64, now.steps as f64)))
    };
    let curves = Memo::new(move |_| {
        online_run.progress.with(|progress| progress.as_ref().map(|now| now.curves.clone()))
    });
    let policy = move || {
        // The finished policy takes over at once.
        online_run.ended.track();
        online_run
            .progress
            .with_untracked(|progress| progress.as_ref().map(|now| now.policy.clone()).unwrap_or_default())
    };
    view! {
        <section>
            <h2>{title}</h2>
            <progress aria-label="Steps" max=move || counts().1 value=move || counts().0></progress>
            <p class="quiet pace">{move || format!("{} of {} steps", number(counts().0), number(counts().1))}</p>
            {[Demo::CartPole, Demo::Pendulum].into_iter().find(|demo| demo.name() == env).map(|demo| players::learner(demo, policy))}
            <div inner_html=curves></div>
        </section>
    }
    .into_any()
}

fn finished(files: RunFiles) -> AnyView {
    let headline = drawn(sections(&files.report).next().unwrap_or_default().to_owned());
    let buttons = [
        ("Download the policy", POLICY_FILE, files.policy),
        ("Download the report", REPORT_FILE, files.report.into()),
        ("Download the job", JOB_FILE, files.job.into()),
        ("Download the curves", METRICS_FILE, files.metrics.into()),
    ];
    let buttons = buttons.map(|(label, name, bytes)| save_button("", label, name, move || blob_of(&bytes)));
    view! { {headline} <div class="row bar">{link_to("primary", Step::Use, "Use this policy")} {buttons.into_iter().collect_view()}</div> }.into_any()
}
