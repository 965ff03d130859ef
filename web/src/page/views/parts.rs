//! Small pieces that several steps use.

use std::sync::Arc;
use std::time::Duration;

use leptos::html;
use leptos::prelude::*;
use offbeat_core::report::html::prose;
use offbeat_web::controls::without_keys;
use offbeat_web::protocol::LogFile;
use web_sys::{Blob, Element, ScrollIntoViewOptions, ScrollLogicalPosition};

use crate::browser::files::{download, picked};
use crate::flow::runs::Run;
use crate::flow::{App, Step};

#[derive(Clone, Copy, PartialEq)]
pub enum Tone {
    Error,
    Warning,
}

/// Shows an element once it is drawn, whatever it is folded away in.
pub fn reveal(element: Element) {
    request_animation_frame(move || {
        let around = std::iter::successors(element.parent_element(), |own| own.parent_element());
        around.filter(|own| own.tag_name() == "DETAILS").for_each(|own| drop(own.set_attribute("open", "")));
        let options = ScrollIntoViewOptions::new();
        options.set_block(ScrollLogicalPosition::Nearest);
        element.scroll_into_view_with_scroll_into_view_options(&options);
    });
}

/// An error is scrolled into view.
pub fn message(tone: Tone, text: &str) -> AnyView {
    let (class, role) =
        if tone == Tone::Error { ("message worse", "alert") } else { ("message open", "status") };
    let own = NodeRef::<html::P>::new();
    if tone == Tone::Error {
        own.on_load(|own| reveal(own.into()));
    }
    view! { <p node_ref=own class=class role=role inner_html=prose(&without_keys(text))></p> }.into_any()
}

/// Text in which `backticks` mark code.
pub fn paragraph(class: &'static str, text: &str) -> AnyView {
    view! { <p class=class inner_html=prose(text)></p> }.into_any()
}

/// HTML that the core's `report` module made.
pub fn drawn(html: String) -> AnyView {
    view! { <div inner_html=html></div> }.into_any()
}

/// Draws in a task of its own, so that a long page does not hold up the browser all at once.
pub fn soon(draw: impl Fn() -> AnyView + Send + Sync + 'static) -> AnyView {
    let due = ArcRwSignal::new(false);
    let signal = due.clone();
    set_timeout(move || signal.set(true), Duration::ZERO);
    (move || due.get().then(|| untrack(&draw))).into_any()
}

pub fn heading(title: &'static str, lead: &'static str) -> AnyView {
    view! { <div class="lead"><h1>{title}</h1><p>{lead}</p></div> }.into_any()
}

pub fn button(class: &'static str, label: &str, act: impl Fn() + 'static) -> AnyView {
    fn made(class: &'static str, label: String, act: Box<dyn Fn()>) -> AnyView {
        view! { <button type="button" class=class on:click=move |_| act()>{label}</button> }.into_any()
    }
    made(class, label.to_owned(), Box::new(act))
}

pub fn save_button(
    class: &'static str,
    label: &str,
    name: &str,
    contents: impl Fn() -> Blob + 'static,
) -> AnyView {
    let name = name.to_owned();
    button(class, label, move || download(&name, &contents()))
}

pub fn link_to(class: &'static str, step: Step, label: &'static str) -> AnyView {
    view! { <a class=format!("button {class}") href=step.link()>{label}</a> }.into_any()
}

#[derive(Clone, Copy, PartialEq)]
pub enum Pick {
    File,
    Files,
    Folder,
}

/// A button that opens the browser's dialogue for files.
pub fn picker(
    class: &'static str,
    label: &str,
    pick: Pick,
    take: impl Fn(Vec<LogFile>) + 'static,
) -> AnyView {
    let input = NodeRef::<html::Input>::new();
    let open = button(class, label, move || {
        let Some(input) = input.get_untracked() else { return };
        let _ = input.toggle_attribute_with_force("webkitdirectory", pick == Pick::Folder);
        input.click();
    });
    let changed = move |_| {
        input
            .get_untracked()
            .map(|input| picked(&input))
            .into_iter()
            .filter(|files| !files.is_empty())
            .for_each(&take)
    };
    view! { {open} <input type="file" hidden node_ref=input multiple=pick == Pick::Files on:change=changed /> }.into_any()
}

pub fn policy_picker(app: App) -> AnyView {
    picker("", "Open a policy file", Pick::File, move |mut files| {
        wasm_bindgen_futures::spawn_local(app.open_policy(files.remove(0)))
    })
}

/// Chooses among the stored runs.
pub fn run_chooser(app: App) -> AnyView {
    let options = move || {
        let current = app.runs.current();
        let option = |run: Arc<Run>| {
            let label = format!("{}: {}", run.name(), run.record.source);
            view! { <option value=run.record.id.clone() prop:selected=Some(&run) == current.as_ref()>{label}</option> }
        };
        app.runs.all.get().into_iter().map(option).collect_view()
    };
    let choose = move |event| app.runs.selected.set(Some(event_target_value(&event)));
    view! { <select aria-label="Run to show" on:change=choose>{options}</select> }.into_any()
}

/// What the last two steps show before there is a run.
pub fn no_runs(app: App, title: &'static str) -> AnyView {
    view! {
        {heading(title, "Train on a log first, or open a policy that was trained earlier. You can also drop a run's folder here.")}
        <div class="row">{link_to("primary", Step::Data, "Choose a log")} {policy_picker(app)}</div>
    }
    .into_any()
}
