//! What a central critic sees beside an agent's own observation: those of all agents (MAPPO; Yu et al., 2022, "The
//! Surprising Effectiveness of PPO in Cooperative Multi-Agent Games").

use offbeat_policy::Scaler;
use offbeat_policy::checkpoint::Checkpoint;
use offbeat_policy::error::Result;
use offbeat_policy::kernel::gather;

use super::moments::RunningMeanStd;

/// Those of one batch. Without a central critic their width is 0.
pub struct JointObs {
    seen: Vec<RunningMeanStd>,
    /// Row after row, at each decision and after it.
    rows: [Vec<f32>; 2],
}

impl JointObs {
    pub fn new(width: usize) -> Self {
        Self { seen: vec![RunningMeanStd::default(); width], rows: Default::default() }
    }

    pub fn add(&mut self, joint: [&[f64]; 2]) {
        let present = self.seen.iter_mut().zip(joint[0]).filter(|(_, value)| !value.is_nan());
        present.for_each(|(seen, value)| seen.add(*value));
        for (rows, row) in self.rows.iter_mut().zip(joint) {
            rows.extend(row.iter().map(|value| *value as f32));
        }
    }

    /// The critic's inputs at each decision and after the `open` ones, from the agents' `own` scaled rows. It begins a new batch.
    pub fn take(&mut self, own: [Vec<f32>; 2], own_width: usize, open: &[u32]) -> [Vec<f32>; 2] {
        if self.seen.is_empty() {
            return own;
        }
        let (centre, spread) = self.seen.iter().map(|seen| (seen.mean, seen.spread())).unzip();
        let (scaler, [now, after]) = (Scaler { centre, spread }, std::mem::take(&mut self.rows));
        let rows = [now, gather(&after, scaler.width(), open)];
        let scale = |(column, value): (usize, &f32)| {
            if value.is_nan() { 0.0 } else { scaler.scale(column, f64::from(*value)) }
        };
        [0, 1].map(|at| {
            let pairs = own[at].chunks_exact(own_width).zip(rows[at].chunks_exact(scaler.width()));
            pairs
                .flat_map(|(own, joint)| own.iter().copied().chain(joint.iter().enumerate().map(scale)))
                .collect()
        })
    }

    pub fn save_or_load(&mut self, checkpoint: &mut Checkpoint) -> Result<()> {
        if self.seen.is_empty() {
            return Ok(());
        }
        checkpoint.value("joint_seen", &mut self.seen)?;
        checkpoint.numbers("joint", &mut self.rows[0])?;
        checkpoint.numbers("next_joint", &mut self.rows[1])
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_critics_rows_match_a_hand_calculation() {
        // The first column has the mean 3 and the spread 2. The second agent is absent at each decision.
        let mut joint = JointObs::new(2);
        joint.add([&[1.0, f64::NAN], &[5.0, f64::NAN]]);
        joint.add([&[5.0, f64::NAN], &[7.0, 4.0]]);
        let found = joint.take([vec![0.1, 0.2], vec![0.4, 0.3]], 1, &[1, 0]);
        assert_eq!(found, [[0.1, -1.0, 0.0, 0.2, 1.0, 0.0], [0.4, 2.0, 0.0, 0.3, 1.0, 0.0]]);
    }
}
