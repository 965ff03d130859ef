//! The page's state, and everything that changes it. It lives as long as the page, so work goes on
//! whichever step is shown.

pub mod advice;
pub mod columns;
pub mod data;
pub mod examples;
mod following;
pub mod form;
pub mod handoff;
pub mod judging;
pub mod live;
mod local;
pub mod numbers;
pub mod online_run;
mod opening;
pub mod plan;
mod questions;
pub mod runs;

use data::{Data, Host};
use form::Form;
use leptos::ev;
use leptos::prelude::*;
use live::Live;
use offbeat_core::run::{Job, JobStatus};
use offbeat_web::protocol::LogFile;
use online_run::OnlineRun;
use runs::Runs;
use wasm_bindgen::JsValue;
use wasm_bindgen_futures::spawn_local;

use crate::browser::server::Server;
use crate::browser::{Gpu, find_gpu, store};

#[derive(Clone, Copy, PartialEq)]
pub enum Step {
    Data,
    Train,
    Verdict,
    Use,
    /// Online training. It stands beside the four steps.
    Watch,
}

impl Step {
    pub const ALL: [Self; 4] = [Self::Data, Self::Train, Self::Verdict, Self::Use];

    pub fn name(self) -> &'static str {
        ["Data", "Train", "Verdict", "Use", "Watch"][self as usize]
    }

    pub fn link(self) -> String {
        format!("#{}", self.name().to_lowercase())
    }
}

/// Whether a run is in this tab, the ids of its two logs, and its job.
type RunKey = (bool, String, String, Job);

#[derive(Clone, Copy)]
pub struct App {
    pub step: RwSignal<Step>,
    pub host: RwSignal<Host>,
    pub gpu: RwSignal<Gpu>,
    pub form: Form,
    pub data: Data,
    pub runs: Runs,
    /// Runs that are under way, and failed ones until they are dismissed.
    pub live: RwSignal<Vec<Live>>,
    /// The runs that were started here, each with its record's id once it has one.
    begun: StoredValue<Vec<(RunKey, Option<String>)>>,
    /// Those that the server has, and this browser does not.
    pub server_jobs: RwSignal<Vec<JobStatus>>,
    /// New rows that were dropped on the Use step, until it has taken them.
    pub rows: RwSignal<Option<Vec<LogFile>>, LocalStorage>,
    pub online: OnlineRun,
}

impl App {
    pub fn start() -> Self {
        let (form, host) = (Form::default(), RwSignal::new(Host::Static));
        let app = Self {
            step: RwSignal::new(Step::Data),
            host,
            gpu: RwSignal::new(Gpu::Missing),
            form,
            data: Data::new(form, host),
            runs: Runs::default(),
            live: RwSignal::default(),
            begun: StoredValue::default(),
            server_jobs: RwSignal::default(),
            rows: RwSignal::new_local(None),
            online: OnlineRun::default(),
        };
        app.runs.selected.set(store::chosen());
        Effect::new(move || app.runs.selected.get().iter().for_each(|id| store::choose(id)));
        let token = app.follow_address();
        spawn_local(async move {
            app.runs.load().await;
            app.connect(token).await;
        });
        spawn_local(async move { app.gpu.set(find_gpu().await) });
        window_event_listener(ev::hashchange, move |_| {
            if let Some(token) = app.follow_address() {
                spawn_local(app.connect(Some(token)));
            }
        });
        window_event_listener(ev::focus, move |_| spawn_local(app.runs.refresh()));
        window_event_listener(ev::beforeunload, move |event| {
            if untrack(|| app.online.is_busy() || app.live.read().iter().any(Live::needs_the_tab)) {
                event.prevent_default();
            }
        });
        app
    }

    pub fn go(self, step: Step) {
        self.step.set(step);
        let _ = window().location().set_hash(&step.link());
    }

    /// Shows the step that the address names. A token is taken out of the address, and returned.
    fn follow_address(self) -> Option<String> {
        let fragment = window().location().hash().unwrap_or_default();
        let named = Step::ALL.into_iter().chain([Step::Watch]).find(|step| step.link() == fragment);
        let step = named.unwrap_or(if fragment.is_empty() { Step::Data } else { self.step.get_untracked() });
        self.step.set(step);
        let token = fragment.strip_prefix("#token=")?;
        let _ = window()
            .history()
            .and_then(|history| history.replace_state_with_url(&JsValue::NULL, "", Some(&step.link())));
        Some(token.to_owned())
    }

    async fn connect(self, token: Option<String>) {
        let Some(server) = Server::of_this_page(token.as_deref()) else { return };
        match server.facts().await {
            Ok(facts) => {
                self.data.uploaded.set_value(Vec::new());
                self.host.set(Host::Server(server.clone(), facts));
                self.follow_handed_jobs(&server).await;
            }
            Err(error) => self.host.set(Host::Unusable(error.message)),
        }
    }
}
