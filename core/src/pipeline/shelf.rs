//! Where a run's trainings leave their state for a checkpoint. They do not depend on each other, and all
//! else is worked out again from them, so any states together are a whole one.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::sync::{Mutex, MutexGuard, PoisonError};

use super::work::Pupil;
use crate::error::Result;
use crate::run::Training;
use crate::state::Vault;

#[derive(Default)]
pub struct Shelf {
    /// The page makes no checkpoints.
    pub is_used: AtomicBool,
    /// Whether a training that is stepped now should leave its state.
    pub is_asking: AtomicBool,
    /// The most updates that any of them has made.
    pub furthest: AtomicU64,
    states: Mutex<BTreeMap<Pupil, Vec<u8>>>,
}

impl Shelf {
    fn states(&self) -> MutexGuard<'_, BTreeMap<Pupil, Vec<u8>>> {
        self.states.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Takes the state if it is asked for, and the last one before the closing report.
    pub fn offer(&self, pupil: Pupil, training: &mut Training) -> Result<()> {
        if self.is_used.load(Relaxed) && (self.is_asking.load(Relaxed) || training.is_spent()) {
            let state = Vault::to_bytes(|vault| training.keep(vault))?;
            self.states().insert(pupil, state);
            self.furthest.fetch_max(training.summary().steps, Relaxed);
        }
        Ok(())
    }

    pub fn restore(&self, pupil: Pupil, training: &mut Training) -> Result<()> {
        self.states().get(&pupil).map_or(Ok(()), |state| training.keep(&mut Vault::read(state)?))
    }

    pub fn keep(&self, vault: &mut Vault) -> Result<()> {
        let (mut pupils, mut files): (Vec<_>, _) = self.states().clone().into_iter().unzip();
        let mut furthest = self.furthest.load(Relaxed);
        vault.value("furthest", &mut furthest)?;
        self.furthest.store(furthest, Relaxed);
        vault.value("pupils", &mut pupils)?;
        vault.files("trainings", &mut files)?;
        *self.states() = pupils.into_iter().zip(files).collect();
        Ok(())
    }
}
