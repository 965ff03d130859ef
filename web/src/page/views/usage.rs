//! The last step: ask the policy, see what moves it, and take its files.

use std::sync::Arc;

use leptos::prelude::*;
use offbeat_core::Error;
use offbeat_core::report::response::{action_names, action_texts, responses};
use offbeat_core::session::{JOB_FILE, METRICS_FILE, POLICY_FILE, REPORT_FILE};
use offbeat_data::sql::to_sql;
use offbeat_policy::text::{count, number};
use offbeat_policy::{Input, TrainedPolicy};
use offbeat_web::protocol::RunFiles;

use super::parts::{
    Tone, button, heading, message, no_runs, paragraph, policy_picker, run_chooser, save_button,
};
use crate::browser::files::blob_of;
use crate::flow::App;
use crate::flow::numbers;
use crate::flow::runs::Run;

/// Inputs whose charts are shown at a time.
const CHARTS: usize = 6;
/// The labels that a list offers. A table of situations can hold any.
const OPTIONS: usize = 2000;

pub fn view(app: App) -> AnyView {
    let current = Memo::new(move |_| app.runs.current());
    let any = Memo::new(move |_| current.read().is_some());
    let body = move || {
        if !any.get() {
            return no_runs(app, "No policy yet");
        }
        view! {
            {heading("Use the policy", "Describe a situation, and see what the policy would do.")}
            <div class="row bar">{run_chooser(app)} {policy_picker(app)}</div>
            {move || current.get().map(|run| of_run(app, run))}
        }
        .into_any()
    };
    body.into_any()
}

fn of_run(app: App, run: Arc<Run>) -> AnyView {
    if let Some(why) = run.divergence() {
        let text = format!("This run has no policy to use: {why}");
        Effect::new(move || app.rows.get().into_iter().for_each(|_| app.rows.set(None)));
        return view! { {message(Tone::Error, &text)} {downloads(app, &run)} }.into_any();
    }
    let policy = run.policy();
    let caution = policy.as_ref().ok().and_then(TrainedPolicy::caution);
    let advice = policy.is_ok().then(|| super::advice::view(app, &run));
    let later = policy.is_ok().then(|| super::judging::on_later_logs(app, &run));
    let asking = policy.map_or_else(|error| message(Tone::Error, &error.to_string()), asking);
    view! { {caution.map(|text| message(Tone::Warning, &text))} {advice} {asking} {downloads(app, &run)} {later} }
        .into_any()
}

fn asking(policy: TrainedPolicy) -> AnyView {
    let (columns, ranges) = (policy.inputs(), policy.obs_ranges());
    let limits = format!("Its actions are {}.", policy.labels().describe(policy.action_space()));
    let in_units = |column: &Input| ranges[column.columns.start].map(|figure| figure + column.offset());
    // A category is typed as its place among the labels.
    let usual = |column: &Input| match (in_units(column), &ranges[column.columns.clone()]) {
        ([low, usual, high], _) if column.labels().is_empty() => rounded(usual, low, high),
        (_, shares) => {
            (0..shares.len()).max_by(|a, b| shares[*a][1].total_cmp(&shares[*b][1])).unwrap_or(0).to_string()
        }
    };
    let typed: Vec<_> = columns.iter().map(|column| (RwSignal::new(usual(column)), column.clone())).collect();
    let field = |(index, column): (usize, &Input)| match column.labels().len() {
        0 => input(index, &column.name, in_units(column), typed[index].0),
        _ => category(index, column, typed[index].0),
    };
    let inputs = columns.iter().enumerate().map(field).collect_view();
    // What is no number becomes infinite, which the policy refuses by its column's name.
    let obs = Signal::derive(move || {
        let mut features = Vec::new();
        for (text, column) in &typed {
            let otherwise = if text.read().trim().is_empty() { f64::NAN } else { f64::INFINITY };
            column.encode(value_of(&text.read()).unwrap_or(otherwise), None, &mut features);
        }
        features
    });
    let policy = StoredValue::new(policy);
    let answer = move || match policy.read_value().act_within(&obs.get(), None, &[]) {
        Err(error @ Error::Observation(_)) => message(
            Tone::Error,
            &format!("{error} Write a number such as 0.25 or 0,25, with no mark between thousands."),
        ),
        Err(error) => message(Tone::Error, &error.to_string()),
        Ok(action) => {
            let shown = action_texts(&policy.read_value(), &action);
            let figure = |((name, shown), exact): ((String, String), f64)| view! { <div><span>{name}</span><b title=exact>{shown}</b></div> };
            let figures =
                action_names(&policy.read_value()).into_iter().zip(shown).zip(action.numbers()).map(figure);
            view! { <div class="figures">{figures.collect_view()}</div> }.into_any()
        }
    };
    let (first, total) = (RwSignal::new(0), columns.len());
    let charts = move || {
        responses(&policy.read_value(), &obs.get(), first.get()..total.min(first.get() + CHARTS))
            .unwrap_or_default()
    };
    let paging = (total > CHARTS).then(|| {
        let place = move || {
            format!("{} to {} of {}", first.get() + 1, total.min(first.get() + CHARTS), count(total, "input"))
        };
        let turn = move |pages: usize| {
            first.update(|first| *first = (*first + pages * CHARTS) % total.next_multiple_of(CHARTS))
        };
        let (back, on) = (
            button("repeats", "Earlier inputs", move || turn(total.div_ceil(CHARTS) - 1)),
            button("repeats", "Later inputs", move || turn(1)),
        );
        view! { <div class="row">{back} {on} <span class="quiet">{place}</span></div> }
    });
    view! {
        <section>
            <h2>"The situation"</h2>
            <div class="fields inputs">{inputs}</div>
            <h2>"What the policy does"</h2>
            <output class="action">{answer}</output>
            {paragraph("quiet", &limits)}
        </section>
        <section>
            <h2>"How the action changes with each input"</h2>
            <p class="quiet">"One input moves over its logged range, and the others stay as above. The dashed line is its present value."</p>
            {paging}
            <div inner_html=charts></div>
        </section>
    }
    .into_any()
}

/// The page itself fills these fields in with a decimal point.
fn value_of(text: &str) -> Option<f64> {
    text.trim().parse().ok().or_else(|| numbers::number(text).ok())
}

/// No longer than its column's range needs, and inside that range.
fn rounded(value: f64, low: f64, high: f64) -> String {
    if low == high {
        return (low as f32).to_string();
    }
    let decimals = (3.0 - (high - low).log10().floor()).clamp(0.0, 30.0);
    let scale = 10f64.powf(decimals);
    let whole = (value * scale).round().max((low * scale).ceil()).min((high * scale).floor());
    format!("{:.*}", decimals as usize, whole / scale + 0.0)
}

fn category(index: usize, column: &Input, typed: RwSignal<String>) -> AnyView {
    let option = |(at, label): (usize, &String)| {
        view! { <option value=at selected=typed.get_untracked() == at.to_string()>{label.clone()}</option> }
    };
    let (id, options) = (
        format!("input-{index}"),
        column.labels().iter().enumerate().take(OPTIONS).map(option).collect_view(),
    );
    view! {
        <div class="field">
            <label for=id.clone()>{column.name.clone()}</label>
            <select id=id on:change=move |event| typed.set(event_target_value(&event))>{options}</select>
        </div>
    }
    .into_any()
}

fn input(index: usize, name: &str, [low, _, high]: [f64; 3], typed: RwSignal<String>) -> AnyView {
    let value = move || value_of(&typed.read());
    let outside =
        move || value().is_some_and(|value| (value as f32) < low as f32 || (value as f32) > high as f32);
    let slide = move |event| {
        let share = event_target_value(&event).parse().unwrap_or(0.0) / 100.0;
        typed.set(rounded(low + share * (high - low), low, high));
    };
    let narrow = high - low < 0.01 * high.abs();
    let shown = move |end: f64| if narrow { rounded(end, low, high) } else { number(end) };
    let hint = move || {
        format!(
            "{} {} to {}",
            if outside() { "Outside the log, which has" } else { "Logged:" },
            shown(low),
            shown(high)
        )
    };
    let id = format!("input-{index}");
    view! {
        <div class="field">
            <label for=id.clone()>{name.to_owned()}</label>
            <input id=id autocomplete="off" bind:value=typed />
            <input type="range" aria-hidden="true" tabindex="-1" disabled=low == high on:input=slide
                prop:value=move || value().map_or(50.0, |value| 100.0 * (value - low) / (high - low)) />
            <small class:outside=outside>{hint}</small>
        </div>
    }
    .into_any()
}

fn downloads(app: App, run: &Arc<Run>) -> AnyView {
    let (own, mut buttons) = (Arc::clone(run), Vec::new());
    if let (Ok(policy), None) = (run.policy(), run.divergence()) {
        buttons.push(save_button("primary", "Download the policy", POLICY_FILE, move || {
            blob_of(own.policy_bytes())
        }));
        buttons.extend(
            to_sql(&policy)
                .map(|sql| save_button("", "Export as SQL", "policy.sql", move || blob_of(sql.as_bytes()))),
        );
        buttons.push(save_button("", "Export as ONNX", "policy.onnx", move || blob_of(&policy.to_onnx())));
    }
    let job = run.job();
    if let Some(RunFiles { report, metrics, job: stored, .. }) = run.files().cloned() {
        let job = job.as_ref().and_then(|job| job.to_toml().ok()).unwrap_or(stored);
        let files =
            [("report", REPORT_FILE, report), ("job", JOB_FILE, job), ("curves", METRICS_FILE, metrics)];
        buttons.extend(files.map(|(what, name, text)| {
            save_button("", &format!("Download the {what}"), name, move || blob_of(text.as_bytes()))
        }));
    }
    let text = "The ONNX file acts in your own program, on raw readings, and the SQL in your database. The policy file does so in Python and in the command `offbeat`. The report opens in any browser.";
    let again = job.map(|job| {
        let command =
            format!("`offbeat {} job.toml` trains it again.", if job.is_study() { "tune" } else { "train" });
        let logs = (!job.data.train.is_empty()).then(|| untrack(|| super::handoff::beside(app, &job)));
        view! { <div class="quiet">{paragraph("", &command)} {logs}</div> }
    });
    view! { <section><h2>"Take it with you"</h2> <div class="row">{buttons}</div> {paragraph("quiet", text)} {again}</section> }.into_any()
}
