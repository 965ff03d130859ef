//! Takes files that are dropped or chosen: a log, or a policy.

use leptos::prelude::*;
use offbeat_core::pipeline::Role;
use offbeat_core::run::Job;
use offbeat_core::session::POLICY_FILE;
use offbeat_core::{Error, Place, Result};
use offbeat_policy::TrainedPolicy;
use offbeat_policy::text::size;
use offbeat_web::protocol::LogFile;

use super::{App, Step};
use crate::browser::files::contents;
use crate::browser::memory;
use crate::browser::store::{Content, Record};

impl App {
    /// Takes files as a log to learn from, unless they are one policy file.
    pub async fn open(self, files: Result<Vec<LogFile>>) {
        match files {
            Ok(mut files) if files.len() == 1 && files[0].name.ends_with(".safetensors") => {
                self.open_policy(files.remove(0)).await
            }
            files => {
                self.data.choose(Role::Train, files);
                self.go(Step::Data);
            }
        }
    }

    /// Adds a policy file to the runs, and shows it.
    pub async fn open_policy(self, file: LogFile) {
        let refuse = |message: String| Error::Data(Place::in_file(&file.name), message);
        let read = async {
            if file.blob.size() > memory() / 8.0 {
                return Err(refuse(format!(
                    "is over {}, too large to open as a policy here. Give a run's {POLICY_FILE}.",
                    size(memory() / 8.0)
                )));
            }
            let bytes = contents(&file).await?;
            TrainedPolicy::from_bytes(&bytes).map(|_| bytes).map_err(|error| refuse(error.to_string()))
        };
        match read.await {
            Ok(bytes) => {
                let record = Record {
                    source: file.name,
                    demo: None,
                    content: Content::Policy(bytes),
                    ..self.new_record(&Job::default())
                };
                self.runs.notice.set(None);
                self.runs.selected.set(Some(record.id.clone()));
                self.runs.add(record).await;
                self.go(Step::Use);
            }
            Err(error) => self.runs.notice.set(Some(error.to_string())),
        }
    }
}
