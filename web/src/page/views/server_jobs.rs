//! The server's jobs that this browser has no record of, such as those of another browser or port.

use leptos::prelude::*;
use offbeat_core::run::{JobState, JobStatus};

use super::parts::button;
use crate::flow::App;
use crate::flow::handoff::job_title;

pub fn view(app: App) -> AnyView {
    let row = move |job: JobStatus| {
        let state = match job.state {
            JobState::Done => "finished",
            JobState::Interrupted => "cut off",
            _ => "under way",
        };
        let folder = job.result.as_ref().and_then(|result| Some(format!(", in {}", result["run"].as_str()?)));
        view! { <li><span><b>{job_title(&job)}</b> <small>{state} {folder}</small></span> {button("link", "Open", move || app.adopt(job.clone()))}</li> }
    };
    let list = move || {
        let jobs = Some(app.server_jobs.get()).filter(|jobs| !jobs.is_empty())?;
        Some(
            view! { <section><h2>"Jobs on the server"</h2> <ul class="runs">{jobs.into_iter().rev().map(row).collect_view()}</ul></section> },
        )
    };
    list.into_any()
}
