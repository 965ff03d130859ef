//! A run that is under way: its progress, speed and curves.

use leptos::prelude::*;
use offbeat_core::report::learning::curves;
use offbeat_core::run::{Progress, Stage};
use offbeat_policy::text::{count, duration, number, percent, size};

use super::parts::{Tone, message};
use crate::flow::App;
use crate::flow::live::{Activity, Live, State};

/// What is being done, and the figures about it.
fn describe(state: &State) -> (&'static str, String) {
    let (what, progress @ Progress { stage, done, total }) = match state.activity {
        Activity::Starting => return ("Starting", String::new()),
        Activity::Waiting(ahead) => return ("Waiting", format!("{} ahead of it", count(ahead, "job"))),
        Activity::Unreachable => {
            return ("The server does not answer", "Trying again. Check that it is still running.".into());
        }
        Activity::Failed(_) => return ("Stopped", String::new()),
        Activity::Sending(progress) => ("Sending the log", progress),
        Activity::Working(progress) => (
            match progress.stage {
                Stage::Reading => "Reading the log",
                Stage::Learning | Stage::Fitting | Stage::Collecting => "Learning",
                Stage::Judging => "Judging the policy",
                Stage::Playing => "Checking in the simulator",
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
    // Trials end too seldom for the latest seconds to tell their pace.
    figures.extend(
        speed
            .filter(|_| stage != Stage::Tuning)
            .map(|speed| format!("about {} left", duration((total - done) / speed))),
    );
    (if state.paused { "Paused" } else { what }, figures.join(" · "))
}

pub fn view(app: App, run: Live) -> AnyView {
    let (state, metrics, steps) =
        (RwSignal::from(run.state.clone()), RwSignal::from(run.metrics.clone()), run.steps);
    let (source, name, in_tab) =
        (run.record.source.clone(), format!("Run {}", run.record.number), run.in_tab);
    let run = StoredValue::new(run);
    let failure = Memo::new(move |_| {
        state.with(|state| {
            if let Activity::Failed(failure) = &state.activity { Some(failure.message.clone()) } else { None }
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
    let cancel = move |_| {
        let learned = state.with_untracked(|state| {
            matches!(
                state.activity,
                Activity::Working(Progress { stage: Stage::Judging | Stage::Playing, .. })
            )
        });
        let question = "A policy has been learned, and the verdict is still missing. Give it up?";
        if !learned || window().confirm_with_message(question).unwrap_or(false) {
            app.cancel(&run.get_value());
        }
    };
    view! {
        <section class="live" aria-label=name.clone()>
            <h2>{name.clone()} ": " {source}</h2>
            <p><b role="status">{what}</b> <span class="quiet">" on " {move || state.read().place}</span></p>
            <progress aria-label="Progress" value=share hidden=failed></progress>
            <p class="quiet pace">{move || state.with(describe).1}</p>
            {move || notes.get().iter().map(|note| message(Tone::Warning, note)).collect_view()}
            {move || failure.get().map(|text| message(Tone::Error, &text))}
            <div class="row">
                <button type="button" hidden=move || !in_tab || failed() on:click=move |_| run.get_value().pause(!paused.get_untracked())>
                    {move || if paused.get() { "Resume" } else { "Pause" }}
                </button>
                <button type="button" on:click=cancel>{move || if failed() { "Dismiss" } else { "Cancel" }}</button>
            </div>
<p class="quiet" hidden=move || !several.get()>"This run trains several policies. These are the curves of the first."</p>
            <div inner_html=move || metrics.with(|lines| curves(lines, steps, None))></div>
        </section>
    }
    .into_any()
}
