//! Some steps of an [`Experience`], and their rows as tensors.
//!
//! On the CPU the rows are made when they are drawn. On a GPU those of all steps are made once and stay there, and an
//! update sends only its indices.

use offbeat_policy::random::Random;

use super::experience::{Experience, Resident};
use crate::nn::{Int, Tensor, is_cpu, matrix};

/// The most numbers in one matrix that stays on a GPU. WebGPU promises no larger buffer.
const RESIDENT_NUMBERS: usize = 1 << 25;

pub struct Batch<'a> {
    pub experience: &'a Experience,
    indices: Vec<u32>,
    /// The indices on the device, if the log stays there.
    picks: Option<Tensor<1, Int>>,
}

impl Experience {
    /// A random training batch.
    pub fn sample(&self, size: usize, random: &mut Random) -> Batch<'_> {
        Batch::new(self, self.draw_indices(size, random))
    }
}

impl<'a> Batch<'a> {
    pub fn new(experience: &'a Experience, indices: Vec<u32>) -> Self {
        let width = experience.interface.obs_names.len().max(experience.head.outputs());
        let resides = !is_cpu(&experience.device)
            && !experience.is_large()
            && experience.size() <= RESIDENT_NUMBERS / width;
        let picks = resides.then(|| Tensor::from_data(&indices[..], &experience.device));
        Self { experience, indices, picks }
    }

    pub(crate) fn len(&self) -> usize {
        self.indices.len()
    }

    /// `make` gives a row of `width` numbers for each index.
    pub fn rows(&self, resident: &Resident, width: usize, make: impl Fn(&[u32]) -> Vec<f32>) -> Tensor<2> {
        let of = |indices: &[u32]| matrix(make(indices), width, &self.experience.device);
        let Some(picks) = &self.picks else { return of(&self.indices) };
        let all = resident.0.get_or_init(|| of(&(0..self.experience.size() as u32).collect::<Vec<_>>()));
        all.clone().select(0, picks.clone())
    }

    pub fn obs(&self) -> Tensor<2> {
        let Experience { resident: [obs, ..], interface, .. } = self.experience;
        self.rows(obs, interface.obs_names.len(), |indices| self.experience.obs_values(indices))
    }

    /// The logged actions as targets of the experience's head.
    pub fn actions(&self) -> Tensor<2> {
        let Experience { resident: [_, actions, ..], head, .. } = self.experience;
        self.rows(actions, head.targets(), |indices| self.experience.action_values(indices))
    }

    /// Those `actions` as a critic takes them.
    pub fn as_inputs(&self, actions: &Tensor<2>) -> Tensor<2> {
        let Experience { resident: [.., inputs, _], head, .. } = self.experience;
        if head.choices == 0 {
            return actions.clone();
        }
        self.rows(inputs, head.inputs(), |indices| {
            let (targets, mut inputs) = (self.experience.action_values(indices), Vec::new());
            targets.chunks_exact(head.targets()).for_each(|target| head.extend_inputs(target, &mut inputs));
            inputs
        })
    }

    /// Rules out the choices that were not allowed, in a policy's outputs. No loss or target then involves one.
    pub fn among_allowed(&self, outputs: Tensor<2>) -> Tensor<2> {
        let Experience { resident: [.., shifts], head, interface, .. } = self.experience;
        if interface.allowed.is_empty() {
            return outputs;
        }
        outputs
            + self.rows(shifts, head.outputs(), |indices| {
                let mut shifts = vec![0.0; indices.len() * head.outputs()];
                self.experience.forbid(indices, &mut shifts, -1e9);
                shifts
            })
    }
}
