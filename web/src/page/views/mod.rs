//! What the page shows. Users' text goes in as text; `inner_html` takes only what the core's
//! `report` module made, which escapes it.

mod advice;
mod columns;
mod compare;
mod data;
mod fields;
mod handoff;
mod judging;
mod live;
mod parts;
mod players;
mod questions;
mod server_jobs;
mod train;
mod usage;
mod verdict;
mod watch;

use leptos::prelude::*;
use leptos::{ev, html};
use parts::{Tone, button, message};
use wasm_bindgen::prelude::*;
use wasm_bindgen_futures::spawn_local;

use crate::browser::files::dropped;
use crate::flow::data::Host;
use crate::flow::{App, Step};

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
    ignore_double_clicks();
    let link = move |target: Step| {
        let busy =
            move || target == Step::Train && app.live.with(|all| all.iter().any(|live| live.is_busy()));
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
                Step::Watch => watch::view(app),
            }}
        </main>
        <footer>"Offbeat " {env!("CARGO_PKG_VERSION")} ". Your data stays on this machine."</footer>
    }
}

/// The second click would start the same again, or land on whatever the first has put under the pointer.
fn ignore_double_clicks() {
    let ignore = |event: ev::MouseEvent| {
        let is_on_button = event_target::<web_sys::Element>(&event).closest("button:not(.repeats)");
        if event.detail() > 1 && is_on_button.is_ok_and(|button| button.is_some()) {
            event.stop_propagation();
            event.prevent_default();
        }
    };
    let listener = Closure::<dyn Fn(_)>::new(ignore).into_js_value();
    let _ = window().add_event_listener_with_callback_and_bool("click", listener.unchecked_ref(), true);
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
