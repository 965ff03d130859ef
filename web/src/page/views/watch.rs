//! Online training in the built-in environments, live.

use leptos::prelude::*;
use offbeat_core::report::sections;
use offbeat_core::run::Demo;
use offbeat_core::session::{JOB_FILE, METRICS_FILE, POLICY_FILE, REPORT_FILE};
use offbeat_policy::text::number;
use offbeat_web::protocol::{RunFiles, blob_of};

use super::parts::{Tone, button, drawn, heading, message, paragraph, save_button};
use super::players;
use crate::flow::online_run::OnlineRun;

/// Each is a title, an environment, an algorithm and its steps.
const PRESETS: [(&str, &str, &str, u64); 8] = [
    ("Swing up a pendulum, with SAC", "pendulum", "sac", 10_000),
    ("Swing up a pendulum, with PPO", "pendulum", "ppo", 300_000),
    ("Balance a pole, with PPO", "cartpole", "ppo", 100_000),
    ("Balance a pole, with DQN", "cartpole", "dqn", 60_000),
    ("Run a process with delays, with SAC", "process", "sac", 20_000),
    ("Keep an inventory, with PPO", "inventory", "ppo", 200_000),
    ("Choose offers, with PPO", "offers", "ppo", 60_000),
    ("Trade in a market of four agents, with PPO", "market", "ppo", 60_000),
];

pub fn view() -> AnyView {
    let (online_run, chosen, started) = (OnlineRun::default(), RwSignal::new(0), RwSignal::new(0));
    on_cleanup(move || online_run.stop());
    let start = move || {
        let (_, env, algo, steps) = PRESETS[chosen.get_untracked()];
        online_run.start(format!("algo = '{algo}'\nsteps = {steps}\nenv.id = '{env}'"));
        started.set(chosen.get_untracked());
    };
    let options =
        PRESETS.iter().enumerate().map(|(at, preset)| view! { <option value=at>{preset.0}</option> });
    let choose = move |event| chosen.set(event_target_value(&event).parse().unwrap_or_default());
    let is_busy = Memo::new(move |_| online_run.work.with(Option::is_some));
    let has_begun = Memo::new(move |_| online_run.progress.with(Option::is_some));
    let control = move || {
        if is_busy.get() {
            button("", "Stop", move || online_run.stop())
        } else {
            button("primary", "Start learning", start)
        }
    };
    let ended = move || match online_run.ended.get()? {
        Ok(files) => Some(finished(files)),
        Err(failure) => Some(message(Tone::Error, &failure.message)),
    };
    view! {
        {heading("Watch it learn", "With a simulator no log is needed: the policy tries things out, and keeps what pays. It runs in this tab.")}
        <section>
            <div class="row"><select aria-label="What to learn" on:change=choose>{options.collect_view()}</select> {control}</div>
            {paragraph("quiet", "For a simulator of your own in Python, use the command: `offbeat train --env python:FILE.py:NAME`.")}
        </section>
        {ended}
        {move || has_begun.get().then(|| live(online_run, PRESETS[started.get()]))}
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
    view! { {headline} <div class="row bar">{buttons.into_iter().collect_view()}</div> }.into_any()
}
