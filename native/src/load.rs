//! Streams a log's files into the core's loader, or takes the result from the cache.

use std::fs::File;
use std::io::Cursor;
use std::path::PathBuf;

use offbeat_core::run::Progress;
use offbeat_core::{Error, Result};
use offbeat_data::{DataConfig, Dataset, Loader, MemorySink};

use crate::cache::Entry;
use crate::files::{refuse, unreadable};
use crate::options::{IN_MEMORY, Log, Options};
use crate::sources::Sources;
use crate::threads;

impl Options {
    /// Reads a log whatever its cells hold. `patterns` are files, folders and globs, or else logs in memory.
    pub fn read(&self, patterns: &[String], config: &DataConfig) -> Result<Dataset> {
        config.validate()?;
        if patterns.iter().any(|pattern| pattern.starts_with(IN_MEMORY)) {
            return self.feed_memory(Loader::new(config, MemorySink::default())?, patterns)?.finish();
        }
        let sources = Sources::find(patterns, self.inside.as_deref())?;
        let entry = if config.can_be_cached() { Entry::claim(patterns, &sources.files, self)? } else { None };
        let parse = |loader| self.feed(loader, &sources.files)?.parsed(&mut |own| self.watcher.columns(&own));
        let mut dataset = match entry {
            None => parse(Loader::new(config, MemorySink::default())?)?
                .resolve(config.resumed.as_deref().unwrap_or(config), &mut MemorySink::default())?,
            Some(entry) => {
                entry.load(config, |folder| parse(Loader::new(config, folder)?), &*self.watcher)?
            }
        };
        dataset.add_findings(sources.findings());
        Ok(dataset)
    }

    pub fn feed(&self, mut loader: Loader, files: &[PathBuf]) -> Result<Loader> {
        loader.share_work(threads::count(self.threads), threads::run_parse_tasks);
        let sizes: Vec<_> =
            files.iter().map(|file| file.metadata().map_or(0, |metadata| metadata.len())).collect();
        let (mut before, total) = (0, sizes.iter().sum());
        for (path, size) in files.iter().zip(sizes) {
            let file = File::open(path).map_err(|cause| unreadable(path, &cause))?;
            let watch = |_: &_, taken: u64| self.show(Progress::reading(before + taken.min(size), total));
            loader.read_file(&path.display().to_string(), file, watch)?;
            before += size;
        }
        Ok(loader)
    }

    pub fn feed_memory(&self, mut loader: Loader, patterns: &[String]) -> Result<Loader> {
        loader.share_work(threads::count(self.threads), threads::run_parse_tasks);
        for pattern in patterns {
            let missing = || -> Error {
                refuse(
                    pattern.as_ref(),
                    "is none of the logs in memory. If it was a frame, give it again from Python. Name only such logs, or only files.",
                )
            };
            let named = pattern.strip_prefix(IN_MEMORY).and_then(|name| self.logs.get_key_value(name));
            match named.ok_or_else(missing)? {
                (name, Log::File(bytes)) => {
                    let watch = |_: &_, taken| self.show(Progress::reading(taken, bytes.len() as u64));
                    loader.read_file(name, Cursor::new(bytes.clone()), watch)?;
                }
                (name, Log::Arrow(schema, batches)) => {
                    loader.read_batches(name, schema, batches, |_, _| self.show(Progress::reading(0, 0)))?;
                }
            }
        }
        Ok(loader)
    }
}
