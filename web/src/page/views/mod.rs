//! What the page shows. Users' text goes in as text; `inner_html` takes only what the core's
//! `report` module made, which escapes it.

mod advice;
mod columns;
mod compare;
mod data;
mod handoff;
mod judging;
mod live;
mod parts;
mod players;
mod train;
mod usage;
mod verdict;
mod watch;

use leptos::prelude::*;
use leptos::{ev, html};
use parts::{Tone, button, message};
use wasm_bindgen_futures::spawn_local;

use crate::browser::files::dropped;
use crate::flow::{App, Host, Step};

pub fn shell(app: App) -> impl IntoView {
    let (main, step) = (NodeRef::<html::Main>::new(), Memo::new(move |_| app.step.get()));
    // A screen reader and the Tab key start at the top of each new step.
    Effect::watch(
        move || step.get(),
        move |_, _, _| {
            main.get_untracked().iter().for_each(|main| drop(main.focus()));
            window().scroll_to_with_x_and_y(0.0, 0.0);
        },
        false,
    );
    let dragging = accept_drops(app);
    let link = move |target: Step| {
        let busy =
            move || target == Step::Train && app.live.with(|all| all.iter().any(|live| !live.has_failed()));
        view! {
            <a href=target.link() aria-current=move || (step.get() == target).then_some("step") class:busy=busy>
                <span aria-hidden="true">{target as usize + 1}</span>
                {target.name()}
            </a>
        }
    };
    let notice = move || {
        let dismiss = button("", "Dismiss", move || app.runs.notice.set(None));
        app.runs
            .notice
            .get()
            .map(|text| view! { <div class="notice">{message(Tone::Error, &text)} {dismiss}</div> })
    };
    let arrived = move || {
        let (id, number) = app.runs.arrived.get()?;
        let show = button("", "Show its verdict", move || {
            app.runs.selected.set(Some(id.clone()));
            app.runs.arrived.set(None);
            app.go(Step::Verdict);
        });
        Some(
            view! { <div class="notice">{message(Tone::Warning, &format!("Run {number} has finished."))} {show}</div> },
        )
    };
    let refused = move || match app.host.get() {
        Host::Unusable(why) => {
            Some(message(Tone::Warning, &format!("Jobs cannot be handed to the native program: {why}")))
        }
        _ => None,
    };
    view! {
        <header>
            <b class="brand"><img src="icon.svg" alt="" />"Offbeat"</b>
            <nav aria-label="Steps">{Step::ALL.map(link).to_vec()}</nav>
        </header>
        <main node_ref=main tabindex="-1" class:dragging=dragging>
            {refused}
            {notice}
            {arrived}
            {move || match step.get() {
                Step::Data => data::view(app),
                Step::Train => train::view(app),
                Step::Verdict => verdict::view(app),
                Step::Use => usage::view(app),
                Step::Watch => watch::view(),
            }}
        </main>
        <footer>"Offbeat " {env!("CARGO_PKG_VERSION")} ". Your data stays on this machine."</footer>
    }
}

/// Takes files that are dropped anywhere, since the browser would otherwise leave the page for them.
/// The signal says whether some are over the page.
fn accept_drops(app: App) -> RwSignal<bool> {
    let dragging = RwSignal::new(false);
    let with_files = |event: &ev::DragEvent| {
        event
            .data_transfer()
            .filter(|transfer| transfer.types().includes(&"Files".into(), 0))
            .inspect(|_| event.prevent_default())
    };
    window_event_listener(ev::dragover, move |event| dragging.set(with_files(&event).is_some()));
    window_event_listener(ev::dragleave, move |_| dragging.set(false));
    window_event_listener(ev::drop, move |event| {
        dragging.set(false);
        let Some(files) = with_files(&event).as_ref().map(dropped) else { return };
        spawn_local(async move { app.open(files.await).await });
    });
    dragging
}
