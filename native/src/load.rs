//! Opens a log's files and streams them into the core's loader, or takes the result from the cache.

use std::fs::File;
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};

use offbeat_core::Result;
use offbeat_core::pipeline::Progress;
use offbeat_data::{DataConfig, Dataset, Loader, MemorySink};

use crate::cache::Entry;
use crate::files::unreadable;
use crate::sources::Sources;
use crate::threads;
use crate::watcher::Watcher;

pub struct Reader<'a> {
    /// If given, logs are read only under this folder.
    pub inside: Option<&'a Path>,
    pub threads: Option<NonZeroUsize>,
    pub watcher: &'a dyn Watcher,
}

impl Reader<'_> {
    /// Reads a log whatever its cells hold.
    pub fn read(&self, patterns: &[String], config: &DataConfig) -> Result<Dataset> {
        config.validate()?;
        let sources = Sources::find(patterns, self.inside)?;
        let mut dataset = match Entry::claim(patterns, &sources.files, self.watcher)? {
            None => self.feed(Loader::new(config, MemorySink::default())?, &sources.files)?.finish()?,
            Some(entry) => {
                let parse =
                    |folder| self.feed(Loader::new(config, folder)?, &sources.files)?.parsed(&mut |_| ());
                entry.load(config, parse, self.watcher)?
            }
        };
        dataset.add_findings(sources.findings());
        Ok(dataset)
    }

    /// Reads a log to learn from or judge on: refuses bad cells, and shows all other findings.
    pub fn read_clean(&self, patterns: &[String], config: &DataConfig) -> Result<Dataset> {
        let dataset = self.read(patterns, config)?;
        dataset.require_clean()?;
        dataset
            .findings()
            .iter()
            .for_each(|finding| self.watcher.say(finding.severity.as_str(), &finding.to_string()));
        Ok(dataset)
    }

    pub fn feed(&self, mut loader: Loader, files: &[PathBuf]) -> Result<Loader> {
        loader.share_work(threads::count(self.threads), threads::run_parse_tasks);
        let sizes: Vec<_> =
            files.iter().map(|file| file.metadata().map_or(0, |metadata| metadata.len())).collect();
        let (mut before, total) = (0, sizes.iter().sum());
        for (path, size) in files.iter().zip(sizes) {
            let file = File::open(path).map_err(|cause| unreadable(path, &cause))?;
            let watch =
                |_: &_, taken: u64| self.watcher.progress(Progress::reading(before + taken.min(size), total));
            loader.read_file(&path.display().to_string(), file, watch)?;
            before += size;
        }
        Ok(loader)
    }
}
