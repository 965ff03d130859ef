//! The episodes that an algorithm learns from, as scaled batches. The log itself is not copied.

use crate::data::{Dataset, Episode};
use crate::kernel::append;
use crate::nn::{Device, Head, Tensor, matrix};
use crate::policy::Interface;
use crate::random::Random;

pub struct Experience {
    pub dataset: Dataset,
    /// The training episodes, and then the validation episodes.
    pub episodes: Vec<Episode>,
    /// Their steps in the dataset, in the same order. An *index* is a position in this list.
    pub steps: Vec<u32>,
    /// The indices below this one are for training.
    pub training: usize,
    training_episodes: usize,
    pub interface: Interface,
    pub head: Head,
    pub device: Device,
}

impl Experience {
    pub fn new(dataset: Dataset, training: &[Episode], validation: &[Episode], device: Device) -> Self {
        let episodes = [training, validation].concat();
        let steps: Vec<_> = episodes.iter().flat_map(Episode::steps).map(|step| step as u32).collect();
        let interface = dataset.interface(&steps);
        let training_episodes = training.len();
        let (training, head) = (training.iter().map(|episode| episode.len).sum(), interface.actions.head());
        Self { dataset, episodes, steps, training, training_episodes, interface, head, device }
    }

    pub fn training_episodes(&self) -> &[Episode] {
        &self.episodes[..self.training_episodes]
    }

    /// The indices of a random training batch.
    pub fn draw(&self, size: usize, random: &mut Random) -> Vec<u32> {
        (0..size).map(|_| random.below(self.training) as u32).collect()
    }

    /// Scales raw observations, row after row.
    pub fn scaled<'a>(&self, rows: impl Iterator<Item = &'a [f32]>) -> Vec<f32> {
        // Each pass is a short loop, so that the processor can wait for many scattered rows at once.
        let rows: Vec<_> = rows.collect();
        let mut values = Vec::with_capacity(rows.len() * self.interface.obs_names.len());
        rows.iter().for_each(|row| append(&mut values, row));
        self.interface.obs_scaler.scale_rows(&mut values);
        values
    }

    pub fn obs_values(&self, indices: &[u32]) -> Vec<f32> {
        let view = self.dataset.view();
        self.scaled(indices.iter().map(|&index| view.obs(self.steps[index as usize] as usize)))
    }

    /// The logged actions as targets of [`Experience::head`].
    pub fn action_values(&self, indices: &[u32]) -> Vec<f32> {
        let (view, mut values) =
            (self.dataset.view(), Vec::with_capacity(indices.len() * self.head.targets()));
        let logged: Vec<_> =
            indices.iter().map(|&index| view.action(self.steps[index as usize] as usize)).collect();
        logged.iter().for_each(|action| self.dataset.extend_target(&self.interface, action, &mut values));
        values
    }

    pub fn obs(&self, indices: &[u32]) -> Tensor<2> {
        matrix(self.obs_values(indices), self.interface.obs_names.len(), &self.device)
    }

    /// The observations, their actions, and both side by side as a critic takes them.
    pub fn batch(&self, indices: &[u32]) -> [Tensor<2>; 3] {
        let (obs, actions) = (self.obs_values(indices), self.action_values(indices));
        let width = self.interface.obs_names.len();
        let pairs = self.head.beside(&obs, width, &actions);
        [(obs, width), (actions, self.head.targets()), (pairs, width + self.head.inputs())]
            .map(|(values, width)| matrix(values, width, &self.device))
    }

    /// Rules out the choices that were not allowed at `indices`, in a policy's outputs for those steps.
    pub fn forbid(&self, indices: &[u32], outputs: &mut [f32], logit: f32) {
        let view = self.dataset.view();
        for (&index, logits) in indices.iter().zip(outputs.chunks_exact_mut(self.head.outputs())) {
            let obs = view.obs(self.steps[index as usize] as usize);
            self.interface.forbidden(obs).for_each(|choice| logits[choice] = logit);
        }
    }

    /// The same on a device. No loss or target then involves a forbidden choice.
    pub fn among_allowed(&self, indices: &[u32], outputs: Tensor<2>) -> Tensor<2> {
        if self.interface.allowed.is_empty() {
            return outputs;
        }
        let mut shifts = vec![0.0; indices.len() * self.head.outputs()];
        self.forbid(indices, &mut shifts, -1e9);
        outputs + matrix(shifts, self.head.outputs(), &self.device)
    }

    pub fn actions(&self, indices: &[u32]) -> Tensor<2> {
        matrix(self.action_values(indices), self.head.targets(), &self.device)
    }
}
