//! Where a run's trainings leave their state for a checkpoint. They do not depend on each other, and all
//! else is worked out again from them, so any states together are a whole one.

use std::collections::BTreeMap;
use std::sync::Mutex;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};

use offbeat_policy::checkpoint::Checkpoint;
use offbeat_policy::error::Result;
use offbeat_policy::task::lock;

use super::task_id::TrainingId;
use crate::run::Training;

#[derive(Default)]
pub struct CheckpointStore {
    /// The page makes no checkpoints.
    pub is_used: AtomicBool,
    /// Whether a training that is stepped now should leave its state.
    pub is_asking: AtomicBool,
    /// The most updates that any of them has made.
    pub most_updates: AtomicU64,
    states: Mutex<BTreeMap<TrainingId, Vec<u8>>>,
}

impl CheckpointStore {
    /// Takes the state if it is asked for, and the last one before the closing report.
    pub fn offer(&self, id: TrainingId, training: &mut Training) -> Result<()> {
        if self.is_used.load(Relaxed) && (self.is_asking.load(Relaxed) || training.has_no_steps_left()) {
            let state = Checkpoint::to_bytes(|checkpoint| training.save_or_load(checkpoint))?;
            lock(&self.states).insert(id, state);
            self.most_updates.fetch_max(training.summary().steps, Relaxed);
        }
        Ok(())
    }

    pub fn restore(&self, id: TrainingId, training: &mut Training) -> Result<()> {
        lock(&self.states)
            .get(&id)
            .map_or(Ok(()), |state| training.save_or_load(&mut Checkpoint::read(state)?))
    }

    pub fn save_or_load(&self, checkpoint: &mut Checkpoint) -> Result<()> {
        let (mut ids, mut files): (Vec<_>, _) = lock(&self.states).clone().into_iter().unzip();
        let mut most_updates = self.most_updates.load(Relaxed);
        checkpoint.value("most_updates", &mut most_updates)?;
        self.most_updates.store(most_updates, Relaxed);
        checkpoint.value("training_ids", &mut ids)?;
        checkpoint.files("trainings", &mut files)?;
        *lock(&self.states) = ids.into_iter().zip(files).collect();
        Ok(())
    }
}
