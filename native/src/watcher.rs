//! Who follows a run: a terminal, or the server on behalf of a page.

use offbeat_core::Result;
use offbeat_core::pipeline::Progress;
use offbeat_core::run::Metrics;

pub trait Watcher: Sync {
    /// An error stops the run.
    fn progress(&self, progress: Progress) -> Result<()>;

    /// All lines so far.
    fn metrics(&self, _metrics: &[Metrics]) {}

    /// A finding or another remark; `kind` is a word such as `warning`.
    fn say(&self, kind: &str, message: &str);
}
