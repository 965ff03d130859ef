//! The earlier steps that the models are given beside an observation.

/// What stands before the policy's own columns in each observation of a sample.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Memory {
    pub steps: usize,
    /// The columns of one step, the oldest step first: its observation's, if those matter, and its action's.
    pub obs: usize,
    pub action: usize,
}

impl Memory {
    pub fn width(self) -> usize {
        self.steps * (self.obs + self.action)
    }

    /// Forgets the oldest step, and takes in that of a row of `Sample::inputs`.
    #[inline]
    pub fn slide(self, obs: &mut [f32], inputs: &[f32]) {
        let slot = self.obs + self.action;
        if self.steps > 0 {
            obs.copy_within(slot..self.width(), 0);
            obs[self.width() - slot..self.width()].copy_from_slice(&inputs[inputs.len() - slot..]);
        }
    }
}
