//! The offer of the native program: one click where it serves the page, and a job file elsewhere.

use leptos::prelude::*;
use offbeat_core::run::{DeviceChoice, EVALUATION, Failure, Job};
use offbeat_core::session::JOB_FILE;
use offbeat_policy::text::{list_names, size};

use super::parts::{button, paragraph, save_button};
use crate::browser::files::blob_of;
use crate::flow::App;
use crate::flow::data::Host;
use crate::flow::plan::{Fit, Plan};

pub fn view(app: App, plan: Memo<Result<Plan, Failure>>, fit: Fit) -> AnyView {
    let job = move || plan.get().ok().map(|plan| plan.job);
    let class = if fit == Fit::Small { "" } else { "primary" };
    let title = match fit {
        Fit::Small => "Or use the native program",
        Fit::Large => "This job is large: the native program suits it better",
        Fit::NativeOnly => "Use the native program",
    };
    if let Host::Server(server, facts) = app.host.get() {
        let limit = size(facts.limits.file_bytes);
        let devices: Vec<_> = facts.devices.iter().map(|device| device.name.as_str()).collect();
        let about = format!(
            "Its devices: {}. Its CPU training is several times as fast as a tab's. It has all of this machine's memory, and goes on when this tab is closed. Files that were not named by their path, of up to {limit} each, are copied to its `runs/uploads` folder.",
            devices.join("; ")
        );
        let send = |class: &'static str, label: &str, device: Option<DeviceChoice>| {
            let (server, facts) = (server.clone(), facts.clone());
            button(class, label, move || {
                if let Some(job) = untrack(job) {
                    app.hand_off(
                        server.clone(),
                        facts.clone(),
                        Job { device: device.unwrap_or(job.device), ..job },
                    );
                }
            })
        };
        let gpus = facts.devices.iter().filter(|gpu| gpu.device != DeviceChoice::Cpu);
        let on_gpus: Vec<_> =
            gpus.map(|gpu| send("", &format!("Train on {}", gpu.name), Some(gpu.device))).collect();
        let send = send(class, "Train natively", None);
        return view! { <section><h2>{title}</h2> {paragraph("", &about)} <div class="row">{send} {on_gpus}</div></section> }.into_any();
    }
    let job = move || job().map(Job::beside_its_logs);
    let text = move || job().and_then(|job| job.to_toml().ok()).unwrap_or_default();
    let logs = move || job().map(|job| beside(app, &job));
    view! {
        <section>
            <details open=fit != Fit::Small>
                <summary>{title}</summary>
                <p>"The " <code>"offbeat"</code> " command trains several times as fast as a tab does, and has all of your machine's memory. Its README says how to install it."</p>
                <ol>
                    <li>
                        {logs}
                        {save_button(class, "Download job.toml", JOB_FILE, move || blob_of(untrack(text).as_bytes()))}
                    </li>
                    <li><p>"In that folder, run:"</p> <pre>"offbeat " {move || if job().is_some_and(|job| job.is_study()) { "tune " } else { "train " }} {JOB_FILE}</pre></li>
                    <li><p>"It prints the verdict, and where its report and policy are. Drop its run folder on this page to open it."</p></li>
                </ol>
                <details><summary>"What the job says"</summary><pre>{text}</pre></details>
                {paragraph("quiet", "`offbeat serve` serves this same page, and there the hand-off is one click.")}
            </details>
        </section>
    }
    .into_any()
}

/// Says which logs must lie beside a job. Of the chosen ones, it offers those that the user has under no such name.
pub fn beside(app: App, job: &Job) -> AnyView {
    let (source, names) = (app.data.source.get(), [&job.data.train[..], &job.data.eval].concat());
    let renamed = job.data.eval.iter().filter_map(|name| Some((name, name.strip_prefix(EVALUATION)?)));
    let (mut text, mut buttons) =
        (format!("The job reads {} from the folder that you save it in.", list_names(&names)), Vec::new());
    for (name, own) in renamed.filter(|(_, own)| job.data.train.iter().any(|other| other == own)) {
        text += &format!(" Both logs are called {own:?}, so save the one to judge on as {name:?}.");
        let file = source.eval.files.iter().find(|file| file.name == own).cloned();
        buttons.extend(
            file.map(|file| save_button("", &format!("Download {name}"), name, move || file.blob.clone())),
        );
    }
    let example = source
        .train
        .files
        .first()
        .filter(|file| source.example.is_some() && names.contains(&file.name))
        .cloned();
    buttons.extend(example.map(|file| {
        save_button("", "Download the example's log", &file.name.clone(), move || file.blob.clone())
    }));
    view! { <p>{text}</p> <div class="row">{buttons}</div> }.into_any()
}
