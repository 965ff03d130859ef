//! Opens a log's files and streams them into the core's loader.

use std::fs::File;

use offbeat_core::Result;
use offbeat_core::data::{DataConfig, Dataset, Finding, Loader, MemorySink};
use offbeat_core::pipeline::Progress;
use offbeat_core::text::list_names;

use crate::files::unreadable;
use crate::sources::Sources;
use crate::watcher::Watcher;

/// Reads a log whatever its cells hold.
pub fn read(sources: Sources, config: &DataConfig, watcher: &dyn Watcher) -> Result<Dataset> {
    feed(Loader::new(config, MemorySink::default())?, sources, watcher)?.finish()
}

pub fn feed(mut loader: Loader, sources: Sources, watcher: &dyn Watcher) -> Result<Loader> {
    let Sources { files, passed_over, repeated, .. } = sources;
    let sizes: Vec<_> =
        files.iter().map(|file| file.metadata().map_or(0, |metadata| metadata.len())).collect();
    let (mut before, total) = (0, sizes.iter().sum());
    passed_over.into_iter().for_each(|name| loader.pass_over(name));
    for (path, size) in files.iter().zip(sizes) {
        let file = File::open(path).map_err(|cause| unreadable(path, &cause))?;
        let watch = |_: &_, taken| watcher.progress(Progress::reading(before + taken, total));
        loader.read_file(&path.display().to_string(), file, watch)?;
        before += size;
    }
    if !repeated.is_empty() {
        let names = list_names(&repeated);
        loader.add_finding(Finding::note(format!(
            "these were named more than once, and were read once: {names}."
        )));
    }
    Ok(loader)
}

/// Reads a log to learn from or judge on: refuses bad cells, and shows all other findings.
pub fn read_clean(sources: Sources, config: &DataConfig, watcher: &dyn Watcher) -> Result<Dataset> {
    let dataset = read(sources, config, watcher)?;
    dataset.require_clean()?;
    dataset
        .findings()
        .iter()
        .for_each(|finding| watcher.say(finding.severity.as_str(), &finding.to_string()));
    Ok(dataset)
}
