//! Who follows a run: a terminal, or the server on behalf of a page.

use offbeat_core::Result;
use offbeat_core::pipeline::Progress;
use offbeat_core::run::{Job, Metrics, Opened};
use offbeat_data::Shape;

pub trait Watcher: Sync {
    /// An error stops the run.
    fn progress(&self, progress: Progress) -> Result<()>;

    /// All lines so far.
    fn metrics(&self, _metrics: &[Metrics]) {}

    /// A finding or another remark; `kind` is a word such as `warning`.
    fn say(&self, kind: &str, message: &str);

    /// Says why, if the choice needs a word.
    fn open_device(&self, job: &Job, log: Option<&Shape>) -> Result<Opened> {
        let opened = job.open_device(log);
        // A GPU that was tried and turned down explains no later crash.
        crate::panics::of_gpu();
        let opened = opened?;
        if opened.name == "cpu" {
            crate::memory::require_room(job, log)?;
        }
        opened.note.iter().for_each(|note| self.say("note", note));
        Ok(opened)
    }
}
