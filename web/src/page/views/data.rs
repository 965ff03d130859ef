//! The first step: choose logs, say how to read them, and see their check.

use leptos::prelude::*;
use offbeat_core::pipeline::Role;
use offbeat_policy::text::size;
use offbeat_web::controls::{DECISION_KIND, READING, SPELLING, TIMING, WORTH};
use offbeat_web::protocol::{Cause, Log};

use super::fields::Fields;
use super::parts::{
    Pick, Tone, button, drawn, heading, link_to, message, paragraph, picker, reveal, save_button,
};
use super::{columns, questions, server_jobs};
use crate::flow::data::{Data, Host, Status, title};
use crate::flow::{App, Step, examples};

pub fn view(app: App) -> AnyView {
    let data = app.data;
    let fields = Fields::new(app.form, move || data.status.read().failure());
    let has_log = Memo::new(move |_| data.source.with(|source| !source.train.names.is_empty()));
    let is_table = Memo::new(move |_| data.columns.with(Option::is_some));
    let take = move |files| wasm_bindgen_futures::spawn_local(app.open(Ok(files)));
    let check = Memo::new(move |_| match &*data.status.read() {
        Status::Checked(check) => check.html.clone(),
        _ => String::new(),
    });
    let example = |(label, example)| button("link", label, move || data.load_example(example));
    let table =
        move || view! { <div class="beside">{questions::view(data, fields)} {columns::view(data)}</div> };
    view! {
        {heading(
            "Learn from the decisions you have logged",
            "Offbeat learns a policy, a rule for what to do in each situation, and tells you whether it beats what you do today. It all runs on this machine.",
        )}
        <section class="drop" class:small=has_log>
            <h2>"Drop a log here"</h2>
            <p class="quiet">"A table (CSV, xlsx, Parquet, JSON), or a log of RLlib, Minari, d3rlpy or D4RL. Also folders, zip or gzip."</p>
            <div class="row">{picker("", "Choose files", Pick::Files, take)} {picker("", "Choose a folder", Pick::Folder, take)}</div>
            <div class="row"><span class="quiet">"Or try an example:"</span> {examples::ALL.map(example).into_iter().collect_view()}</div>
            {move || server_path(app, Role::Train)}
        </section>
        {move || chosen(data)}
        {fields.rest()}
        {move || is_table.get().then(table)}
        {move || if has_log.get() { options(app, fields, is_table) } else { view! { {server_jobs::view(app)} {format_help()} }.into_any() }}
        {onward(data)}
        {move || drawn(check.get())}
    }
    .into_any()
}

fn format_help() -> AnyView {
    let about = "One row for each decision: what you knew, what you did and what it earned. Any names will do. Rows that follow one another, as in a batch, are an episode. A verdict needs decisions that varied, and at least 8 of them, 8 episodes or one long run.";
    let sample = "batch,time,level,temp,setpoint,profit\n1,2024-03-01 08:00,9.2,97,4.1,-0.3\n1,2024-03-01 08:05,9.0,98,3.6,-0.1";
    view! {
        <section><h2>"What a log holds"</h2> {paragraph("", about)} <pre>{sample}</pre></section>
        <section>
            <h2>"A simulator, and no log?"</h2>
            <p>"Offbeat also learns by trying things out."</p>
            <div class="row">{link_to("", Step::Watch, "Watch it learn")}</div>
        </section>
    }
    .into_any()
}

fn server_path(app: App, role: Role) -> Option<AnyView> {
    let Host::Server(_, facts) = app.host.get() else { return None };
    let typed = RwSignal::new(String::new());
    let submit = move |event: leptos::ev::SubmitEvent| {
        event.prevent_default();
        app.data.name_on_server(role, &typed.get_untracked());
    };
    let label = if role == Role::Train { "Or a path under" } else { "Or its path under" };
    let view = view! {
        <form class="row path" on:submit=submit>
            <label>
                <span class="quiet">{label} " " <code>{facts.folder}</code></span>
                <input required placeholder="logs/" bind:value=typed />
            </label>
            <button>"Use this path"</button>
        </form>
    };
    Some(view.into_any())
}

fn described(log: &Log) -> String {
    if log.files.is_empty() {
        format!("{}, on the server", title(log))
    } else {
        format!("{}, {}", title(log), size(log.bytes()))
    }
}

/// The log's name, what is doubtful about it, and the way back to the one before.
fn chosen(data: Data) -> Option<AnyView> {
    let source = Some(data.source.get())
        .filter(|source| !source.train.names.is_empty() || data.earlier.read().is_some())?;
    let story = source.example.map(|example| {
        let file = source.train.files[0].clone();
        let download =
            save_button("link", "Download this log", &file.name.clone(), move || file.blob.clone());
        view! { {paragraph("", examples::story(example))} {download} }
    });
    let earlier = data.earlier.read().as_ref().map(|(earlier, _)| {
        let text = format!("A new log starts without the settings that you gave {}.", title(&earlier.train));
        let buttons = [("Use those settings here", false), ("Go back to that log", true)];
        let buttons = buttons.map(|(label, with_log)| button("link", label, move || data.restore(with_log)));
        view! { <div class="row"><span class="quiet">{text}</span> {buttons.into_iter().collect_view()}</div> }
    });
    let warnings = Memo::new(move |_| match &*data.status.read() {
        Status::Checked(check) => check.warnings.clone(),
        _ => Vec::new(),
    });
    let warnings = move || warnings.get().iter().map(|text| message(Tone::Warning, text)).collect_view();
    let name = (!source.train.names.is_empty()).then(|| view! { <h2>{described(&source.train)}</h2> });
    Some(view! { <section>{name} {story} {earlier} {warnings}</section> }.into_any())
}

/// The state of the reading, and the way on. Each control keeps its place while the log is read again, since
/// leaving a field starts that in the middle of a click.
fn onward(data: Data) -> AnyView {
    let cause = Memo::new(move |_| data.status.read().failure().map(|failure| failure.cause));
    let is_empty = move || *data.status.read() == Status::Empty;
    let is_unread = move || *data.status.read() == Status::Unread;
    let is_stuck = move || cause.get().is_some_and(|cause| cause != Cause::TooLarge) && !data.is_reading();
    let said = move || match cause.get() {
        _ if data.is_reading() => "Reading the log",
        Some(Cause::TooLarge) => "The log is too large for this tab.",
        Some(_) => "Something needs your attention.",
        None if is_unread() => "The log has not been read here.",
        None => "The log is ready.",
    };
    let label = move || match cause.get() == Some(Cause::TooLarge) || is_unread() {
        true => "Hand it to the native program",
        false => "Continue to training",
    };
    let share = move || data.progress.get().map(|progress| progress.share());
    let show = || document().query_selector("[role=alert]").into_iter().flatten().for_each(reveal);
    view! {
        <div class="onward" hidden=move || is_empty() && !data.is_reading()>
            <span role="status">{said}</span>
            <progress aria-label="Reading the log" value=share hidden=move || !data.is_reading()></progress>
            <span hidden=move || !data.is_reading()>{button("link", "Stop reading", move || data.stop(Status::Unread))}</span>
            <span hidden=move || data.is_reading() || !(is_unread() || cause.get() == Some(Cause::Other))>
                {button("link", "Read it again", move || data.check())}
            </span>
            <span hidden=move || !is_stuck()>{button("", "Show it", show)}</span>
            <a class="button primary" href=Step::Train.link() hidden=move || is_stuck() || is_empty()>{label}</a>
        </div>
    }
    .into_any()
}

fn separate_log(app: App) -> AnyView {
    let (data, eval) = (app.data, app.data.source.with(|source| source.eval.clone()));
    if !eval.names.is_empty() {
        let remove = button("", "Remove it", move || data.set(Role::Eval, Log::default()));
        return view! { <div class="row"><span>{described(&eval)}</span> {remove}</div> }.into_any();
    }
    let take = move |files| data.choose(Role::Eval, Ok(files));
    view! {
        <p class="quiet">"Without one, a part of the log is kept back for the verdict."</p>
        <div class="row">
            {picker("", "Choose evaluation files", Pick::Files, take)}
            {picker("", "Choose an evaluation folder", Pick::Folder, take)}
        </div>
        {server_path(app, Role::Eval)}
        {move || data.eval_refusal.get().map(|text| message(Tone::Error, &text))}
    }
    .into_any()
}

fn options(app: App, fields: Fields, is_table: Memo<bool>) -> AnyView {
    let data = app.data;
    let settled = move || data.check();
    // It opens by itself when it holds the likely remedy, and is closed only by the user.
    let open = Memo::new(move |was: Option<&bool>| {
        let needed = matches!(&*data.status.read(), Status::Checked(check) if check.doubts_units);
        let used = untrack(|| {
            [TIMING, SPELLING].iter().any(|fields| app.form.any_set(fields))
                || !data.source.read().eval.names.is_empty()
        });
        needed || *was.unwrap_or(&used)
    });
    let is_read =
        Memo::new(move |was| was == Some(&true) || matches!(*data.status.read(), Status::Checked(_)));
    let limits = move || {
        view! { <section><h2>"The decision and its limits"</h2> {fields.all(DECISION_KIND, settled)} {questions::amounts(data, fields)}</section> }
    };
    view! {
        {move || (is_read.get() && !is_table.get()).then(limits)}
        <section>
            <h2>"How should the gain be given?"</h2>
            {fields.all(WORTH, settled)}
        </section>
        <section>
            <details open=open>
                <summary>"A separate log to judge on, and other ways to read it"</summary>
                <h3>"A separate log to judge on"</h3>
                {move || separate_log(app)}
                {move || is_table.get().then(|| view! { <h3>"Time"</h3> {fields.all(TIMING, settled)} })}
                <h3>"Columns and episodes"</h3>
                {fields.all(READING, settled)}
                <h3>"How a table is written"</h3>
                {fields.all(SPELLING, settled)}
            </details>
        </section>
    }
    .into_any()
}
