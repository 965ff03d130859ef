//! The offer of the native program: one click where it serves the page, and a job file elsewhere.

use leptos::prelude::*;
use offbeat_core::Result;
use offbeat_core::run::{DeviceChoice, Job};
use offbeat_core::session::JOB_FILE;
use offbeat_policy::text::{list_names, size};

use super::parts::{button, paragraph, save_button};
use crate::browser::files::blob_of;
use crate::flow::plan::{Fit, Plan};
use crate::flow::{App, Host};

pub fn view(app: App, plan: Memo<Result<Plan>>, fit: Fit) -> AnyView {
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
    let text = move || job().and_then(|job| job.to_toml().ok()).unwrap_or_default();
    let logs = move || job().map(|job| list_names(&[job.data.train, job.data.eval].concat()));
    view! {
        <section>
            <details open=fit != Fit::Small>
                <summary>{title}</summary>
                <p>"The " <code>"offbeat"</code> " command trains several times as fast as a tab does, and has all of your machine's memory. Its README says how to install it."</p>
                <ol>
                    <li>
                        <p>"Save the job in the folder that holds " {logs} "."</p>
                        {save_button(class, "Download job.toml", JOB_FILE, move || blob_of(untrack(text).as_bytes()))}
                    </li>
                    <li><p>"In that folder, run:"</p> <pre>"offbeat " {move || if job().is_some_and(|job| job.is_study()) { "tune " } else { "train " }} {JOB_FILE}</pre></li>
                    <li><p>"It prints the verdict, and where its report and policy are. The Use step opens that policy."</p></li>
                </ol>
                <details><summary>"What the job says"</summary><pre>{text}</pre></details>
                {paragraph("quiet", "`offbeat serve` serves this same page, and there the hand-off is one click.")}
            </details>
        </section>
    }
    .into_any()
}
