//! Some steps of an [`Experience`], and their rows as tensors.
//!
//! The rows of all steps are made once and stay on the device, if there is room. An update then picks some, and sends
//! a GPU only its indices. Otherwise they are made when they are drawn.

use offbeat_policy::random::Random;

use super::experience::{Experience, Resident};
use crate::nn::{Int, MAX_BUFFER, Tensor, draw_for_each, is_cpu, matrix, pick_rows};

/// The most numbers in one matrix that the CPU keeps. Picking from a larger one would wait for memory just as long.
const CPU_NUMBERS: usize = 1 << 18;

enum Rows {
    Made,
    OnCpu,
    /// With the indices.
    OnGpu(Box<Tensor<1, Int>>),
}

pub struct Batch<'a> {
    pub experience: &'a Experience,
    /// Those of a stack, or 1.
    pub members: usize,
    indices: Vec<u32>,
    rows: Rows,
}

impl Experience {
    /// A random training batch, with `size` rows for each member.
    pub fn sample(&self, size: usize, randoms: &mut [Random]) -> Batch<'_> {
        let indices = draw_for_each(randoms, 1, |random| self.draw_indices(size, random));
        Batch { members: randoms.len(), ..Batch::new(self, indices) }
    }
}

impl<'a> Batch<'a> {
    pub fn new(experience: &'a Experience, indices: Vec<u32>) -> Self {
        let width = experience.interface.obs_names.len().max(experience.head.outputs());
        let fits = |numbers: usize| !experience.is_large() && experience.size() <= numbers / width;
        let rows = match is_cpu(&experience.device) {
            true if fits(CPU_NUMBERS) => Rows::OnCpu,
            false if fits(MAX_BUFFER) => {
                Rows::OnGpu(Box::new(Tensor::from_data(&indices[..], &experience.device)))
            }
            _ => Rows::Made,
        };
        Self { experience, members: 1, indices, rows }
    }

    pub(crate) fn len(&self) -> usize {
        self.indices.len()
    }

    /// `make` gives a row of `width` numbers for each index.
    pub fn rows(&self, resident: &Resident, width: usize, make: impl Fn(&[u32]) -> Vec<f32>) -> Tensor<2> {
        let of = |indices: &[u32]| matrix(make(indices), width, &self.experience.device);
        let all = || resident.0.get_or_init(|| of(&(0..self.experience.size() as u32).collect::<Vec<_>>()));
        match &self.rows {
            Rows::Made => of(&self.indices),
            Rows::OnCpu => pick_rows(all(), &self.indices),
            Rows::OnGpu(picks) => all().clone().select(0, (**picks).clone()),
        }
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
