//! The episodes that an algorithm learns from, as scaled batches. The log itself is not copied.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, OnceLock};

use offbeat_data::{Dataset, Episode, MANY_STEPS, few};
use offbeat_policy::checkpoint::Checkpoint;
use offbeat_policy::error::Result;
use offbeat_policy::random::Random;
use offbeat_policy::{Interface, Sketch};

use crate::nn::{Device, Head, Tensor};

/// The most observation numbers in the window that a large log is drawn from.
const WINDOW_NUMBERS: usize = 1 << 25;

/// A row for each index of an experience, once a batch has asked for some.
#[derive(Clone, Default)]
pub struct Resident(pub Arc<OnceLock<Tensor<2>>>);

pub struct Experience {
    pub dataset: Dataset,
    /// The training episodes, and then the validation episodes.
    pub episodes: Arc<[Episode]>,
    /// Their steps in the dataset, in the same order. An *index* is a position in this list, which a large
    /// log does without.
    steps: Arc<[u32]>,
    /// The index after each episode.
    ends: Arc<[u32]>,
    /// How many indices have been drawn.
    drawn: AtomicUsize,
    /// The indices below this one are for training.
    pub training: usize,
    training_episodes: usize,
    pub interface: Interface,
    pub sketch: Option<Sketch>,
    pub head: Head,
    pub device: Device,
    /// The observations, the actions as targets and as inputs, and what rules out forbidden choices.
    pub(super) resident: [Resident; 4],
}

impl Experience {
    pub fn new(dataset: Dataset, training: &[Episode], validation: &[Episode], device: Device) -> Self {
        let episodes: Arc<[_]> = [training, validation].concat().into();
        let ends: Arc<[_]> = episodes
            .iter()
            .scan(0, |end, episode| {
                Some(std::mem::replace(end, *end + episode.len as u32) + episode.len as u32)
            })
            .collect();
        let is_large = ends.last().is_some_and(|end| *end as usize > MANY_STEPS);
        let mut steps: Vec<_> =
            few(&episodes).iter().flat_map(Episode::steps).map(|step| step as u32).collect();
        let interface = dataset.interface(&steps, is_large);
        if is_large {
            steps = Vec::new();
        }
        let (training_episodes, drawn) = (training.len(), AtomicUsize::new(0));
        let (training, head) = (training.iter().map(|episode| episode.len).sum(), interface.actions.head());
        let (steps, sketch) = (steps.into(), dataset.sketch(&episodes));
        Self {
            dataset,
            episodes,
            steps,
            ends,
            drawn,
            training,
            training_episodes,
            interface,
            sketch,
            head,
            device,
            resident: Default::default(),
        }
    }

    /// The same for another training. The lists are shared.
    pub fn again(&self) -> Self {
        Self {
            dataset: self.dataset.clone(),
            episodes: Arc::clone(&self.episodes),
            steps: Arc::clone(&self.steps),
            ends: Arc::clone(&self.ends),
            drawn: AtomicUsize::new(0),
            interface: self.interface.clone(),
            sketch: self.sketch.clone(),
            device: self.device.clone(),
            resident: self.resident.clone(),
            ..*self
        }
    }

    pub fn save_or_load(&mut self, checkpoint: &mut Checkpoint) -> Result<()> {
        checkpoint.value("drawn", self.drawn.get_mut())
    }

    /// The number of indices.
    pub fn size(&self) -> usize {
        self.ends.last().map_or(0, |end| *end as usize)
    }

    /// Whether nothing may be kept for each index.
    pub fn is_large(&self) -> bool {
        self.size() > MANY_STEPS
    }

    /// The episode of an index, and its place in that.
    pub fn locate(&self, index: u32) -> (&Episode, usize) {
        let at = self.ends.partition_point(|end| *end <= index);
        (&self.episodes[at], self.episodes[at].len - (self.ends[at] - index) as usize)
    }

    /// The dataset's step at an index.
    #[inline]
    pub fn step(&self, index: u32) -> usize {
        self.steps.get(index as usize).map(|step| *step as usize).unwrap_or_else(|| {
            let (episode, offset) = self.locate(index);
            episode.start + offset
        })
    }

    pub fn training_episodes(&self) -> &[Episode] {
        &self.episodes[..self.training_episodes]
    }

    /// Those of a random training batch.
    ///
    /// A large log is drawn from through a window that slides over its shuffled episodes, by one step for each
    /// draw. Only that window has to be in memory, and each episode is read from the disk once in a pass.
    pub(super) fn draw_indices(&self, size: usize, random: &mut Random) -> Vec<u32> {
        let width = MANY_STEPS.min(WINDOW_NUMBERS / self.dataset.obs_names.len()).max(size);
        if self.is_large() && self.training > width {
            let start = (self.drawn.fetch_add(size, Ordering::Relaxed) % self.training) as u64;
            (0..size).map(|_| ((start + random.below(width) as u64) % self.training as u64) as u32).collect()
        } else {
            (0..size).map(|_| random.below(self.training) as u32).collect()
        }
    }

    /// The scaled features of stored observations, row after row.
    pub fn scaled<'a>(&self, rows: impl Iterator<Item = &'a [f32]>) -> Vec<f32> {
        // Each pass is a short loop, so that the processor can wait for many scattered rows at once.
        let rows: Vec<_> = rows.collect();
        let mut values = Vec::with_capacity(rows.len() * self.interface.obs_names.len());
        rows.iter().for_each(|row| self.dataset.extend_features(row, &mut values));
        self.interface.obs_scaler.scale_rows(&mut values);
        values
    }

    pub fn obs_values(&self, indices: &[u32]) -> Vec<f32> {
        let view = self.dataset.view();
        self.scaled(indices.iter().map(|&index| view.obs(self.step(index))))
    }

    /// The logged actions as targets of [`Experience::head`].
    pub fn action_values(&self, indices: &[u32]) -> Vec<f32> {
        let (view, mut values) =
            (self.dataset.view(), Vec::with_capacity(indices.len() * self.head.targets()));
        let logged: Vec<_> = indices.iter().map(|&index| view.action(self.step(index))).collect();
        logged.iter().for_each(|action| self.dataset.extend_target(&self.interface, action, &mut values));
        values
    }

    /// Rules out the choices that were not allowed at `indices`, in a policy's outputs for those steps.
    pub fn forbid(&self, indices: &[u32], outputs: &mut [f32], logit: f32) {
        let (view, mut obs) = (self.dataset.view(), Vec::new());
        for (&index, logits) in indices.iter().zip(outputs.chunks_exact_mut(self.head.outputs())) {
            obs.clear();
            self.dataset.extend_features(view.obs(self.step(index)), &mut obs);
            self.interface.forbidden(&obs).for_each(|choice| logits[choice] = logit);
        }
    }
}
