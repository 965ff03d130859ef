//! The list of stored runs, and some of them side by side.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use leptos::prelude::*;
use offbeat_core::report::charts::gains;
use offbeat_core::report::html::{paragraph, table};
use offbeat_evaluate::Verdict;
use offbeat_policy::stats::Interval;
use offbeat_policy::text::{interval, number, signed};
use offbeat_web::controls::find;
use wasm_bindgen_futures::spawn_local;

use super::parts::button;
use crate::flow::App;
use crate::flow::runs::{Judgement, Run};

/// The verdict in a word or two, and its class.
fn verdict(run: &Run) -> (&'static str, &'static str) {
    let origin = || run.policy().ok().map(|policy| policy.origin);
    match run.judgement().map(|judgement| judgement.verdict).or_else(|| origin()?.verdict) {
        Some(Verdict::Better) => ("Better", "better"),
        Some(Verdict::Worse) => ("Worse", "worse"),
        Some(Verdict::NoClearDifference) => ("No clear difference", "open"),
        Some(Verdict::CannotTell) => ("Cannot tell", "open"),
        None if run.divergence().is_some() => ("Diverged", "worse"),
        None if origin().is_some_and(|origin| origin.online.is_some()) => ("In a simulator", "open"),
        None => ("Not judged", "open"),
    }
}

pub fn view(app: App) -> AnyView {
    let runs = app.runs;
    let side_by_side = move || {
        let mut chosen = runs.all.get();
        chosen.retain(|run| runs.compared.read().contains(&run.record.id));
        chosen.reverse();
        if chosen.len() > 1 { comparison(&chosen) } else { String::new() }
    };
    view! {
        <section>
            <h2>"Your runs"</h2>
            <p class="quiet">"They are kept in this browser. Tick two or more to compare them."</p>
            <ul class="runs"><For each=move || runs.all.get() key=|run| run.record.id.clone() children=move |run| row(app, &run) /></ul>
            <div inner_html=side_by_side></div>
        </section>
    }
    .into_any()
}

fn row(app: App, run: &Run) -> AnyView {
    let (runs, id, name) = (app.runs, StoredValue::new(run.record.id.clone()), run.name());
    let tick = move |event| {
        let mut compared = runs.compared.write();
        compared.retain(|other| *other != id.get_value());
        compared.extend(event_target_checked(&event).then(|| id.get_value()));
    };
    let question = format!(
        "Delete {name} from this browser? Its policy and report are lost unless you have downloaded them."
    );
    let delete = button("link", "Delete", move || {
        if window().confirm_with_message(&question).unwrap_or(false) {
            spawn_local(runs.delete(id.get_value()));
        }
    });
    let show = button("link", "Show", move || {
        runs.selected.set(Some(id.get_value()));
        window().scroll_to_with_x_and_y(0.0, 0.0);
    });
    let made = js_sys::Date::new(&(1000.0 * run.record.created).into())
        .to_locale_string("default", &wasm_bindgen::JsValue::UNDEFINED);
    let (words, class) = verdict(run);
    let gain =
        run.judgement().and_then(|judgement| judgement.gain).map(|gain| format!(", {}", signed(gain.value)));
    view! {
        <li>
            <label>
                <input type="checkbox" prop:checked=move || runs.compared.read().contains(&id.get_value()) on:change=tick />
                <span><b>{name}</b> " " {run.record.source.clone()} <small>{String::from(made)} " · " {run.place()}</small></span>
            </label>
            <span class=format!("badge {class}")>{words} {gain}</span>
            <span class="row">{show} {delete}</span>
        </li>
    }
    .into_any()
}

/// A row for each setting in which the runs differ. A study's are those of its winner.
fn differences(runs: &[Arc<Run>]) -> Vec<Vec<String>> {
    let all: Vec<_> =
        runs.iter().map(|run| run.winning_job().and_then(|job| job.departures().ok())).collect();
    let mut keys: BTreeSet<_> = all.iter().flatten().flat_map(|[own, _]| own.keys()).collect();
    keys.retain(|key| !["algo", "data.train"].contains(&key.as_str()));
    let row = |key: &String| {
        let value = |[own, usual]: &[BTreeMap<_, String>; 2]| {
            own.get(key).or(usual.get(key)).map_or("not set".into(), String::clone)
        };
        let values: BTreeSet<_> = all.iter().flatten().map(value).collect();
        let label = find(key).filter(|field| field.key == key).map_or(key.as_str(), |field| field.label);
        let cells = all.iter().map(|own| own.as_ref().map_or("–".into(), value));
        (values.len() > 1).then(|| [label.to_owned()].into_iter().chain(cells).collect())
    };
    keys.into_iter().filter_map(row).collect()
}

fn comparison(runs: &[Arc<Run>]) -> String {
    let names: Vec<_> = runs.iter().map(|run| run.name()).collect();
    let row = |label: &str, cell: &dyn Fn(&Run) -> Option<String>| -> Vec<String> {
        [label.to_owned()].into_iter().chain(runs.iter().map(|run| cell(run).unwrap_or("–".into()))).collect()
    };
    let figure = |label: &str, pick: fn(&Judgement) -> Option<Interval>, show: fn(f64) -> String| {
        row(label, &|run| Some(interval(&pick(run.judgement()?)?, show)))
    };
    let mut rows = vec![
        row("Verdict", &|run| Some(verdict(run).0.into())),
        figure("Gain", |found| found.gain, signed),
        figure("Policy", |found| found.policy, number),
        figure("Logged behaviour", |found| found.behaviour, number),
        row("Episodes or decisions judged", &|run| Some(number(run.judgement()?.episodes as f64))),
        row("Log", &|run| Some(run.record.source.clone())),
        row("Method", &|run| Some(run.outcome.as_ref()?.algo.as_ref()?.to_uppercase())),
        row("Trained", &|run| {
            Some(format!("{:.1} s, {}", run.outcome.as_ref()?.train_seconds?, run.place()))
        }),
    ];
    rows.extend(differences(runs));
    let bars: Vec<_> = runs
        .iter()
        .zip(&names)
        .filter_map(|(run, name)| Some(("headline", name.as_str(), run.judgement()?.gain?)))
        .collect();
    let headings: Vec<_> = ["Run"].into_iter().chain(names.iter().map(String::as_str)).collect();
    let caution = "Settings are listed where they differ. Gains compare only between runs on the same log, and where their intervals overlap much, the order may be chance. The best of many runs looks better than it is: confirm it on a new log.";
    let chart = if bars.is_empty() { String::new() } else { gains(&bars) };
    format!("<h3>Side by side</h3>{chart}{}{}", table("sides", &headings, rows), paragraph("quiet", caution))
}
