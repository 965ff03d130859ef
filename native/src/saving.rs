//! Keeps a run's folder up to date while the run goes on: its checkpoints, its policies and TensorBoard's events.

use std::path::Path;
use std::time::{Duration, Instant};

use offbeat_core::Result;
use offbeat_core::run::Next;
use offbeat_core::session::{Session, Storage, save_unless_finished};

use crate::checkpoint::CheckpointFiles;
use crate::events::Events;
use crate::run_files::EVENTS;

/// A run that is killed loses about this much.
const SAVE_EVERY: Duration = Duration::from_secs(10);

/// When work that recurs is next due.
struct Timer {
    every: Option<Duration>,
    next: Instant,
}

impl Timer {
    fn new(every: Option<Duration>) -> Self {
        Self { every, next: Instant::now() + every.unwrap_or(SAVE_EVERY) }
    }

    /// Does the work if it is due, or `is_wanted` now. Unless `every` is given, it takes a twentieth of the time at most.
    fn run(&mut self, is_wanted: bool, work: impl FnOnce() -> Result<()>) -> Result<()> {
        let started = Instant::now();
        if is_wanted || started >= self.next {
            work()?;
            self.next = Instant::now() + self.every.unwrap_or(SAVE_EVERY.max(20 * started.elapsed()));
        }
        Ok(())
    }
}

pub struct Saver<'a> {
    storage: &'a dyn Storage,
    checkpoints: CheckpointFiles,
    /// As `job.toml` has it.
    job: String,
    events: Option<Events>,
    checkpoint_timer: Timer,
    policy_timer: Timer,
    has_reported: bool,
}

impl<'a> Saver<'a> {
    /// `folder` is that of `storage`, and `every` the time between two checkpoints.
    pub fn new(
        session: &dyn Session,
        storage: &'a dyn Storage,
        folder: &Path,
        every: Option<Duration>,
    ) -> Result<Self> {
        Ok(Self {
            storage,
            checkpoints: CheckpointFiles::new(folder),
            job: storage.job_text(session.job())?,
            events: session
                .as_online()
                .map(|training| Events::create(&folder.join(EVENTS), training))
                .transpose()?,
            checkpoint_timer: Timer::new(every),
            policy_timer: Timer::new(None),
            has_reported: false,
        })
    }

    pub fn is_due(&self) -> bool {
        Instant::now() >= self.checkpoint_timer.next.min(self.policy_timer.next)
    }

    /// Writes whatever is due after `next`. `spent` is the time of training so far.
    pub fn save(&mut self, session: &mut dyn Session, next: Next, spent: Duration) -> Result<()> {
        if let (Some(events), Some(training)) = (&mut self.events, session.as_online()) {
            events.add(training)?;
        }
        if next == Next::Done {
            return Ok(());
        }
        self.checkpoint_timer
            .run(next == Next::Checkpoint, || self.checkpoints.write(session, &self.job, spent))?;
        let is_first_report = next == Next::Reported && !std::mem::replace(&mut self.has_reported, true);
        self.policy_timer.run(is_first_report, || save_unless_finished(session, self.storage))
    }
}
