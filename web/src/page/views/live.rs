//! A run that is under way: its progress, speed and curves.

use leptos::prelude::*;
use offbeat_core::report::html::{paragraph, table};
use offbeat_core::report::learning::curves;
use offbeat_core::run::{Progress, Stage, TrialStatus};
use offbeat_policy::text::{count, duration, number, percent, size};

use super::fields::worded;
use super::parts::{Tone, message};
use crate::flow::App;
use crate::flow::live::{Activity, Live, State};

const SHOWN_TRIALS: usize = 20;

/// What is being done, and the figures about it.
fn describe(state: &State) -> (&'static str, String) {
    let (what, progress @ Progress { stage, done, total }) = match state.activity {
        Activity::Starting => return ("Starting", String::new()),
        Activity::Waiting(ahead) => return ("Waiting", format!("{} ahead of it", count(ahead, "job"))),
        Activity::Unreachable(ref why) => return ("The server does not answer", why.replace('`', "")),
        Activity::Interrupted => {
            return ("Cut off", "The server was stopped. The job can go on from its last checkpoint.".into());
        }
        Activity::Failed(_) => return ("Stopped", String::new()),
        Activity::Sending(progress) => ("Sending the log", progress),
        Activity::Working(progress) => (
            match progress.stage {
                Stage::Reading => "Reading the log",
                Stage::Learning | Stage::Fitting | Stage::Collecting => "Learning",
                Stage::Judging => "Judging the policy",
                Stage::Playing => "Checking in the simulator",
                Stage::Tuning if state.ends_trials => "Judging the best trial",
                Stage::Tuning => "Trying settings",
            },
            progress,
        ),
    };
    let (done, total, speed) = (done as f64, total as f64, state.speed());
    let mut figures = vec![match stage {
        Stage::Reading => format!("{} of {}", size(done), size(total)),
        Stage::Learning => format!("{} of {} updates", number(done), number(total)),
        Stage::Fitting | Stage::Judging | Stage::Collecting => percent(progress.share()),
        Stage::Tuning => format!("{} of {} trials", number(done), number(total)),
        Stage::Playing => format!("{} of {} episodes", number(done), number(total)),
    }];
    figures.extend(speed.and_then(|speed| match stage {
        Stage::Reading => Some(format!("{} a second", size(speed))),
        Stage::Learning => {
            Some(format!("{} a second", number(if speed < 10.0 { speed } else { speed.round() })))
        }
        _ => None,
    }));
    figures.extend(speed.map(|speed| format!("about {} left", duration((total - done) / speed))));
    (if state.paused { "Paused" } else { what }, figures.join(" · "))
}

/// The best so far, and the latest trials.
fn trial_table(all: &[TrialStatus]) -> String {
    let scored = all.iter().filter_map(|trial| Some((trial, trial.score?)));
    let best = scored.reduce(|best, next| if next.1 > best.1 { next } else { best }).map(|(best, _)| {
        paragraph(
            "",
            &format!("Best so far: trial {}, with {} and `{}`.", best.trial, best.estimate, best.settings),
        )
    });
    let row = |own: &TrialStatus| {
        vec![own.trial.to_string(), own.status.clone(), own.estimate.clone(), own.settings.clone()]
    };
    let rows = all.iter().rev().take(SHOWN_TRIALS).map(row);
    if all.is_empty() {
        String::new()
    } else {
        best.unwrap_or_default() + &table("trials", &["Trial", "State", "Gain", "Settings"], rows)
    }
}

pub fn view(app: App, run: Live) -> AnyView {
    let (state, metrics, steps) =
        (RwSignal::from(run.state.clone()), RwSignal::from(run.metrics.clone()), run.steps);
    let (source, name, in_tab) =
        (run.record.source.clone(), format!("Run {}", run.record.number), run.in_tab);
    let (trials, run) = (RwSignal::from(run.trials.clone()), StoredValue::new(run));
    let failure = Memo::new(move |_| {
        state.with(|state| {
            if let Activity::Failed(failure) = &state.activity { Some(worded(failure, None)) } else { None }
        })
    });
    let (paused, notes) =
        (Memo::new(move |_| state.read().paused), Memo::new(move |_| state.read().notes.clone()));
    let what = Memo::new(move |_| state.with(describe).0);
    let share = move || match state.read().activity {
        Activity::Sending(progress) | Activity::Working(progress) => Some(progress.share()),
        _ => None,
    };
    let several = Memo::new(move |before| {
        let now = matches!(state.read().activity, Activity::Working(Progress { stage: Stage::Learning, total, .. }) if total > steps);
        now || before == Some(&true)
    });
    let failed = move || failure.read().is_some();
    let is_cut_off = move || state.read().activity == Activity::Interrupted;
    // Cancelling a study keeps the trials that have ended.
    let keeps_trials = move || {
        let state = state.read();
        let is_tuning = matches!(state.activity, Activity::Working(Progress { stage: Stage::Tuning, done, total }) if done < total);
        is_tuning && !state.ends_trials && trials.read().iter().any(|trial| trial.score.is_some())
    };
    let cancel = move |_| {
        if untrack(keeps_trials) {
            return app.end_trials(&run.get_value());
        }
        let learned = state.with_untracked(|state| {
            matches!(
                state.activity,
                Activity::Working(Progress { stage: Stage::Judging | Stage::Playing, .. })
            )
        });
        let learned =
            learned || untrack(|| !failed() && trials.read().iter().any(|trial| trial.score.is_some()));
        let question = "A policy has been learned, and the verdict is still missing. Give it up?";
        if !learned || window().confirm_with_message(question).unwrap_or(false) {
            app.cancel(&run.get_value());
        }
    };
    view! {
        <section class="live" aria-label=name.clone()>
            <h2>{name.clone()} ": " {source}</h2>
            <p><b role="status">{what}</b> <span class="quiet">" on " {move || state.read().place}</span></p>
            <progress aria-label="Progress" value=share hidden=move || failed() || is_cut_off()></progress>
            <p class="quiet pace">{move || state.with(describe).1}</p>
            {move || notes.get().iter().map(|note| message(Tone::Warning, note)).collect_view()}
            {move || failure.get().map(|text| message(Tone::Error, &text))}
            <div class="row">
                <button type="button" hidden=move || !in_tab || failed() on:click=move |_| run.get_value().pause(!paused.get_untracked())>
                    {move || if paused.get() { "Resume" } else { "Pause" }}
                </button>
                <button type="button" class="primary" hidden=move || !is_cut_off() on:click=move |_| app.tell_server(&run.get_value(), "resume")>"Resume the job"</button>
                <button type="button" on:click=cancel>
                    {move || if failed() { "Dismiss" } else if keeps_trials() { "Cancel the rest, and keep the best" } else { "Cancel" }}
                </button>
            </div>
            <div inner_html=move || trials.with(|all| trial_table(all))></div>
            <details hidden=move || metrics.read().is_empty()>
                <summary>"Learning curves"</summary>
                <p class="quiet" hidden=move || !several.get()>"This run trains several policies. These are the curves of the first."</p>
                <div inner_html=move || metrics.with(|lines| curves(lines, steps, None))></div>
            </details>
        </section>
    }
    .into_any()
}
