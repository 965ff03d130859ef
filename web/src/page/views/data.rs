//! The first step: choose logs, say how to read them, and see their check.

use leptos::prelude::*;
use offbeat_core::pipeline::Role;
use offbeat_core::run::Demo;
use offbeat_policy::text::size;
use offbeat_web::protocol::{Cause, Log};

use super::parts::{
    Pick, Tone, button, drawn, fields, heading, link_to, message, paragraph, picker, save_button,
};
use crate::flow::data::{Status, title};
use crate::flow::fields::{ACTIONS, CELLS, DECISION, READING, SPELLING};
use crate::flow::{App, Host, Step};

pub fn view(app: App) -> AnyView {
    let data = app.data;
    let has_log = Memo::new(move |_| data.source.with(|source| !source.train.names.is_empty()));
    let take = move |files| wasm_bindgen_futures::spawn_local(app.open(Ok(files)));
    let check = move || {
        if let Status::Checked(check) = data.status.get() { Some(drawn(check.html.clone())) } else { None }
    };
    view! {
        {heading(
            "Learn from the decisions you have logged",
            "Offbeat learns a policy, a rule for what to do in each situation, and tells you whether it beats what you do today. It all runs on this machine.",
        )}
        <section class="drop" class:small=has_log>
            <h2>"Drop a log here"</h2>
            <p class="quiet">"A table (CSV, xlsx, Parquet, JSON), or a log of RLlib, Minari, d3rlpy or D4RL. Also folders, zip or gzip."</p>
            <div class="row">{picker("", "Choose files", Pick::Files, take)} {picker("", "Choose a folder", Pick::Folder, take)}</div>
            <div class="row">
                <span class="quiet">"Or try an example:"</span>
                {button("link", "Balance a pole", move || data.load_example(Demo::CartPole))}
                {button("link", "Swing up a pendulum", move || data.load_example(Demo::Pendulum))}
            </div>
            {move || server_path(app, Role::Train)}
        </section>
        {move || status(app)}
        {super::columns::view(app)}
        {move || if has_log.get() { options(app) } else { format_help() }}
        {check}
    }
    .into_any()
}

fn format_help() -> AnyView {
    let about = "One row for each decision: what you knew, what you did and what it earned. Rows of the same run, such as a batch or a customer, are one episode. Any names will do. A verdict needs at least 8 episodes or one long run, and decisions that varied.";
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

fn status(app: App) -> Option<AnyView> {
    let (data, source) = (app.data, app.data.source.get());
    let onward = || link_to("primary", Step::Train, "Continue to training");
    let to_native = || link_to("primary", Step::Train, "Hand it to the native program");
    let again = move || button("", "Read it again", move || data.check());
    let (said, actions) = match data.status.get() {
        Status::Empty => return None,
        Status::Reading => {
            let share = move || data.progress.get().map(|progress| progress.share());
            let bar = view! { <progress aria-label="Reading the log" value=share></progress> };
            (vec![bar.into_any()], vec![button("", "Stop reading", move || data.stop(Status::Unread))])
        }
        Status::Unread if source.is_on_server() => (
            vec![paragraph("", "The native program checks this log when it starts the job.")],
            vec![onward()],
        ),
        Status::Unread if source.train.names.is_empty() => return None,
        Status::Unread => (vec![paragraph("", "This log has not been read.")], vec![to_native(), again()]),
        Status::Failed(failure) => {
            let actions = match failure.cause {
                Cause::TooLarge => vec![to_native()],
                Cause::BadInput | Cause::Ambiguous => Vec::new(),
                Cause::Other => vec![again()],
            };
            (vec![message(Tone::Error, &failure.message)], actions)
        }
        Status::Checked(check) => {
            let mut said: Vec<_> =
                check.warnings.iter().map(|warning| message(Tone::Warning, warning)).collect();
            said.extend(check.refusal.iter().map(|refusal| message(Tone::Error, refusal)));
            said.extend(source.demo.map(|demo| paragraph("", story(demo))));
            let mut actions = if check.refusal.is_none() { vec![onward()] } else { Vec::new() };
            let example = source.train.files.first().filter(|_| source.demo.is_some()).cloned();
            actions.extend(example.map(|file| {
                save_button("", "Download this log", &file.name.clone(), move || file.blob.clone())
            }));
            (said, actions)
        }
    };
    let name = (!source.train.names.is_empty()).then(|| view! { <h2>{described(&source.train)}</h2> });
    Some(view! { <section>{name} {said} <div class="row">{actions}</div></section> }.into_any())
}

fn story(demo: Demo) -> &'static str {
    match demo {
        Demo::CartPole => {
            "A flawed controller pushed a cart left (0) or right (1) to keep a pole upright. It earned 1 for each step before the pole fell, up to 200."
        }
        Demo::Pendulum => {
            "A weak, shaky controller tried to swing a pendulum up and hold it there. Each step cost more the further it hung from upright, so the best total is near 0."
        }
        _ => "A flawed controller made this log.",
    }
}

fn options(app: App) -> AnyView {
    let data = app.data;
    let settled = move || data.check();
    let is_table = Memo::new(move |_| data.columns.with(Option::is_some));
    let separate = move || {
        let eval = data.source.with(|source| source.eval.clone());
        let take = move |files| data.choose(Role::Eval, Ok(files));
        if eval.names.is_empty() {
            view! {
                <p class="quiet">"Without one, some of the episodes are kept back for the verdict (" <code>"--eval-data"</code> ")."</p>
                <div class="row">
                    {picker("", "Choose evaluation files", Pick::Files, take)}
                    {picker("", "Choose an evaluation folder", Pick::Folder, take)}
                </div>
                {server_path(app, Role::Eval)}
                {move || data.eval_refusal.get().map(|text| message(Tone::Error, &text))}
            }
            .into_any()
        } else {
            let remove = button("", "Remove it", move || data.set(Role::Eval, Log::default()));
            view! { <div class="row"><span>{described(&eval)}</span> {remove}</div> }.into_any()
        }
    };
    // It opens by itself when it holds the likely remedy, and is closed only by the user.
    let open = Memo::new(move |was: Option<&bool>| {
        let needed = data.status.with(|status| match status {
            Status::Checked(check) => (check.refusal.is_some() && !is_table.get()) || check.doubts_units,
            Status::Failed(failure) => {
                failure.cause == Cause::Ambiguous || (failure.cause == Cause::BadInput && !is_table.get())
            }
            _ => false,
        });
        let used = untrack(|| {
            [ACTIONS, READING, SPELLING].iter().any(|fields| app.form.any_set(fields))
                || data.source.with(|source| !source.eval.names.is_empty())
        });
        needed || *was.unwrap_or(&used)
    });
    view! {
        <section>
            <h2>"For your decision"</h2>
            {fields(app.form, DECISION, settled)}
        </section>
        <section>
            <details open=open>
                <summary>"Action limits, a separate log to judge on, and other ways to read it"</summary>
                <h3>"Actions that are amounts"</h3>
                {fields(app.form, ACTIONS, settled)}
                <h3>"A separate log to judge on"</h3>
                {separate}
                <h3>"Columns and episodes"</h3>
                {fields(app.form, READING, settled)}
                {move || (!is_table.get()).then(|| fields(app.form, CELLS, settled))}
                {fields(app.form, SPELLING, settled)}
            </details>
        </section>
    }
    .into_any()
}
