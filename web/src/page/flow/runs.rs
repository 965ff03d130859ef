//! Finished runs and opened policy files, kept in the browser.

use std::sync::Arc;

use leptos::prelude::*;
use offbeat_core::Result;
use offbeat_core::run::{Job, JobText};
use offbeat_evaluate::{Question, Verdict};
use offbeat_policy::TrainedPolicy;
use offbeat_policy::stats::Interval;
use offbeat_web::protocol::RunFiles;
use serde::Deserialize;

use crate::browser::store::{self, Content, Record};

/// What the page uses of a run's outcome.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Outcome {
    /// Its folder, if the native program ran it.
    pub run: Option<String>,
    pub algo: Option<String>,
    pub train_seconds: Option<f64>,
    pub device: String,
    pub evaluation: Option<Judgement>,
    pub diverged: Option<String>,
    /// Of a study.
    best: Option<Winner>,
}

#[derive(Deserialize)]
struct Winner {
    params: serde_json::Map<String, serde_json::Value>,
}

#[derive(Deserialize)]
pub struct Judgement {
    pub verdict: Verdict,
    pub behaviour: Option<Interval>,
    pub policy: Option<Interval>,
    pub gain: Option<Interval>,
    pub episodes: usize,
    #[serde(default)]
    pub questions: Vec<Question>,
}

pub struct Run {
    pub record: Record,
    pub outcome: Option<Outcome>,
}

/// A stored run never changes.
impl PartialEq for Run {
    fn eq(&self, other: &Self) -> bool {
        self.record.id == other.record.id
    }
}

impl Run {
    fn new(record: Record) -> Arc<Self> {
        let run = Self { record, outcome: None };
        Arc::new(Self {
            outcome: run.files().and_then(|files| serde_json::from_str(&files.outcome).ok()),
            ..run
        })
    }

    pub fn name(&self) -> String {
        format!("Run {}", self.record.number)
    }

    pub fn files(&self) -> Option<&RunFiles> {
        if let Content::Finished(files) = &self.record.content { Some(files) } else { None }
    }

    pub fn policy_bytes(&self) -> &[u8] {
        match &self.record.content {
            Content::Finished(RunFiles { policy, .. }) | Content::Policy(policy) => policy,
            Content::Handed { .. } => &[],
        }
    }

    pub fn policy(&self) -> Result<TrainedPolicy> {
        TrainedPolicy::from_bytes(self.policy_bytes())
    }

    pub fn judgement(&self) -> Option<&Judgement> {
        self.outcome.as_ref()?.evaluation.as_ref()
    }

    /// Why it has no policy to use, if so.
    pub fn divergence(&self) -> Option<&str> {
        self.outcome.as_ref()?.diverged.as_deref()
    }

    /// Its job as it is to lie beside its log.
    pub fn job(&self) -> Option<Job> {
        Job::from_toml(&self.files()?.job).ok().map(Job::beside_its_logs)
    }

    /// The job that its policy came from, which in a study is the winning trial's.
    pub fn winning_job(&self) -> Option<Job> {
        let mut text = JobText::from_text("", &self.files()?.job).ok()?;
        for (key, value) in
            self.outcome.iter().flat_map(|outcome| &outcome.best).flat_map(|best| &best.params)
        {
            text.set_json(key, value.clone()).ok()?;
        }
        let mut job = text.unchecked_job().ok()?.beside_its_logs();
        (job.search, job.tune) = Default::default();
        Some(job)
    }

    /// Where it was trained.
    pub fn place(&self) -> String {
        match &self.outcome {
            None => "an opened file".into(),
            Some(Outcome { run: Some(folder), .. }) => format!("native, in {folder}"),
            Some(outcome) if outcome.device == "cpu" => "browser, CPU".into(),
            Some(_) => "browser, WebGPU".into(),
        }
    }
}

#[derive(Clone, Copy, Default)]
pub struct Runs {
    /// The newest first.
    pub all: RwSignal<Vec<Arc<Run>>>,
    pub selected: RwSignal<Option<String>>,
    pub compared: RwSignal<Vec<String>>,
    /// What went wrong with storing or opening one.
    pub notice: RwSignal<Option<String>>,
    /// The id and number of a run that finished while something else was shown.
    pub arrived: RwSignal<Option<(String, u32)>>,
    /// Jobs that the server had when the page was last closed.
    pub(super) handed: StoredValue<Vec<Record>>,
}

impl Runs {
    /// The selected run, or else the newest.
    pub fn current(self) -> Option<Arc<Run>> {
        let selected = self.selected.get();
        self.all.with(|all| {
            all.iter().find(|run| Some(&run.record.id) == selected.as_ref()).or(all.first()).cloned()
        })
    }

    /// Keeps showing the current run, whichever are added.
    pub(super) fn pin(self) {
        untrack(|| self.current()).into_iter().for_each(|run| self.selected.set(Some(run.record.id.clone())));
    }

    pub(super) fn last_number(self) -> Option<u32> {
        let handed = self.handed.with_value(|all| all.iter().map(|record| record.number).max());
        self.all.with_untracked(|all| all.iter().map(|run| run.record.number).max()).max(handed)
    }

    pub(super) async fn load(self) {
        let records = store::all().await.unwrap_or_else(|cause| {
            self.notice.set(Some(format!("This browser gives no storage ({cause}), so runs last only until the page is closed. Download what you need.")));
            Vec::new()
        });
        for record in records {
            match record {
                Ok(record @ Record { content: Content::Handed { .. }, .. }) => {
                    self.handed.update_value(|all| all.push(record))
                }
                Ok(record) => self.show(record),
                Err(cause) => self
                    .notice
                    .set(Some(format!("A stored run is not shown, because {cause}. It is left as it is."))),
            }
        }
        self.pin();
    }

    /// Adds the runs that other tabs have stored.
    pub(super) async fn refresh(self) {
        self.pin();
        for record in store::all().await.unwrap_or_default().into_iter().flatten() {
            if !matches!(record.content, Content::Handed { .. }) {
                self.show(record);
            }
        }
    }

    fn show(self, record: Record) {
        if self.all.with_untracked(|all| all.iter().any(|run| run.record.id == record.id)) {
            return;
        }
        self.all.update(|all| {
            all.push(Run::new(record));
            all.sort_by(|a, b| b.record.created.total_cmp(&a.record.created));
        });
    }

    pub(super) async fn save(self, record: &Record) {
        if let Err(cause) = store::set(&record.id, Some(record)).await {
            let number = record.number;
            self.notice.set(Some(format!("Run {number} cannot be stored in this browser ({cause}). Download its files before you close the page.")));
        }
    }

    pub(super) async fn add(self, record: Record) {
        self.save(&record).await;
        self.show(record);
    }

    pub async fn delete(self, id: String) {
        if let Err(cause) = store::set(&id, None).await {
            self.notice.set(Some(format!("The run cannot be removed from this browser's storage ({cause}), so it may come back after a reload.")));
        }
        self.all.write().retain(|run| run.record.id != id);
        self.arrived.write().take_if(|(arrived, _)| *arrived == id);
    }

    /// Removes the record of a handed job, unless another tab has stored its result there.
    pub(super) async fn forget_handed(self, id: String) {
        let mut stored = store::all().await.unwrap_or_default().into_iter().flatten();
        if stored.any(|record| record.id == id && matches!(record.content, Content::Handed { .. })) {
            self.delete(id).await;
        }
    }
}
