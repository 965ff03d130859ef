//! The earlier steps that the models are given beside an observation.

/// How fast each running average follows. They show what a process stores and no sensor does, such as a wall's heat.
const RATES: [f32; 2] = [1.0 / 8.0, 1.0 / 32.0];
/// So many steps before an episode all but decide them.
pub const LEAD_IN: usize = 100;

/// What stands before the policy's own columns in each observation of a sample.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Memory {
    /// First come running averages of so many of a step's last numbers.
    pub averaged: usize,
    pub steps: usize,
    /// The columns of one step, the oldest step first: its observation's, if those matter, and its action's.
    pub obs: usize,
    pub action: usize,
}

impl Memory {
    pub fn averages(self) -> usize {
        RATES.len() * self.averaged
    }

    pub fn width(self) -> usize {
        self.averages() + self.steps * (self.obs + self.action)
    }

    /// Forgets the oldest step, and takes in that of a row of `Sample::inputs`.
    #[inline]
    pub fn slide(self, obs: &mut [f32], inputs: &[f32]) {
        let slot = self.obs + self.action;
        for (averages, rate) in obs[..self.averages()].chunks_exact_mut(self.averaged.max(1)).zip(RATES) {
            let latest = &inputs[inputs.len() - self.averaged..];
            averages
                .iter_mut()
                .zip(latest)
                .for_each(|(average, value)| *average += rate * (value - *average));
        }
        if self.steps > 0 {
            obs.copy_within(self.averages() + slot..self.width(), self.averages());
            obs[self.width() - slot..self.width()].copy_from_slice(&inputs[inputs.len() - slot..]);
        }
    }
}
