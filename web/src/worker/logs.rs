//! Reads a job's logs within the tab's memory, and keeps them for the next job.

use offbeat_core::pipeline::Role;
use offbeat_core::run::Progress;
use offbeat_core::{Error, Place, Result};
use offbeat_data::{DataConfig, Dataset, Loader, MemorySink};
use offbeat_policy::text::size;

use super::blob::BlobReader;
use super::channel::{Throttle, send};
use crate::protocol::{Cause, Failure, JobInputs, Log, Reply};

/// The size of a whole log is predicted from its start once this much has been read.
const SAMPLE_BYTES: u64 = 4 << 20;

struct Kept {
    id: String,
    config: DataConfig,
    dataset: Dataset,
}

#[derive(Default)]
pub struct Logs {
    /// By [`Role`].
    kept: [Option<Kept>; 2],
    too_large: bool,
}

impl Logs {
    fn get(&self, role: Role) -> Option<&Dataset> {
        self.kept[role as usize].as_ref().map(|kept| &kept.dataset)
    }

    pub fn read(&mut self, inputs: &JobInputs, role: Role, config: &DataConfig) -> Result<Dataset> {
        let log = if role == Role::Train { &inputs.train } else { &inputs.eval };
        let kept = &mut self.kept[role as usize];
        kept.take_if(|kept| kept.id != log.id || kept.config != *config);
        if let Some(kept) = kept {
            return Ok(kept.dataset.clone());
        }
        let taken = self.get(Role::Train).map_or(0.0, |train| train.shape().bytes as f64);
        let mut loader = Loader::new(config, MemorySink::default())?;
        self.feed(&mut loader, log, taken, inputs.memory)?;
        let parsed = loader.parsed(&mut |preview| {
            if role == Role::Train {
                send(&Reply::Columns(preview));
            }
        })?;
        let dataset = parsed.resolve(config, &mut MemorySink::default())?;
        self.kept[role as usize] =
            Some(Kept { id: log.id.clone(), config: config.clone(), dataset: dataset.clone() });
        Ok(dataset)
    }

    /// `taken` of the `memory` is already in use.
    pub fn feed(&mut self, loader: &mut Loader, log: &Log, taken: f64, memory: f64) -> Result<()> {
        let (mut before, total, mut throttle) = (0, log.bytes() as u64, Throttle::default());
        log.passed_over.iter().for_each(|name| loader.pass_over(name.clone()));
        for file in &log.files {
            loader.read_file(&file.name, BlobReader::new(&file.blob), |loader, read| {
                let progress = Progress::reading(before + read, total);
                if throttle.is_due() {
                    send(&Reply::Progress(progress, Vec::new()));
                }
                let needed = taken
                    + loader.bytes_needed(if progress.done < SAMPLE_BYTES { 1.0 } else { progress.share() });
                self.too_large = needed > memory;
                if self.too_large { Err(too_large(&log.names, needed, memory)) } else { Ok(()) }
            })?;
            before += file.blob.size() as u64;
        }
        Ok(())
    }

    /// Whether the last log was refused for its size.
    pub fn is_too_large(&self) -> bool {
        self.too_large
    }

    /// Tells a refusal for size from other errors.
    pub fn explain(&mut self, error: Error) -> Failure {
        let failure = Failure::from(error);
        if std::mem::take(&mut self.too_large) {
            Failure { cause: Cause::TooLarge, ..failure }
        } else {
            failure
        }
    }
}

fn too_large(names: &[String], needed: f64, memory: f64) -> Error {
    let place = if let [name] = names { Place::in_file(name) } else { Place::default() };
    let (needed, memory) = (size(needed), size(memory));
    Error::Data(
        place,
        format!(
            "the log needs {needed} of memory or more, and this tab keeps to {memory}. Hand it to the native program."
        ),
    )
}
