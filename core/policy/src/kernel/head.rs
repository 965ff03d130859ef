//! A [`Head`]'s targets and their log-probability.

use super::distribution::{argmax, gaussian, map_three, row_sums};
use super::{append, columns, set_columns};
use crate::space::Head;

impl Head {
    pub fn targets(self) -> usize {
        self.choices.min(1) + self.amounts
    }

    /// The columns that a target takes as a network's input: a choice has one for each code.
    pub fn inputs(self) -> usize {
        self.choices + self.amounts
    }

    /// A target's choice, which is 0 if there is none, and its amounts.
    #[inline]
    pub fn parts(self, target: &[f32]) -> (usize, &[f32]) {
        if self.choices == 0 { (0, target) } else { (target[0] as usize, &target[1..]) }
    }

    /// Rows of `obs_width` observations and of targets, side by side as a network's inputs.
    pub fn beside(self, obs: &[f32], obs_width: usize, targets: &[f32]) -> Vec<f32> {
        let mut inputs = Vec::with_capacity(obs.len() / obs_width * (obs_width + self.inputs()));
        for (obs, target) in obs.chunks_exact(obs_width).zip(targets.chunks_exact(self.targets())) {
            append(&mut inputs, obs);
            self.extend_inputs(target, &mut inputs);
        }
        inputs
    }

    /// Appends one target as a network's input.
    #[inline]
    pub fn extend_inputs(self, target: &[f32], inputs: &mut Vec<f32>) {
        let (chosen, amounts) = self.parts(target);
        inputs.extend((0..self.choices).map(|choice| f32::from(choice == chosen)));
        append(inputs, amounts);
    }

    /// Each row's log-probability, and its derivatives by the outputs.
    #[allow(clippy::redundant_closure)]
    pub fn rows(self, outputs: &[f32], targets: &[f32]) -> [Vec<f32>; 2] {
        let (width, mut slopes) = (self.outputs(), vec![0.0; outputs.len()]);
        if self.choices > 0 {
            let rows = outputs.chunks_exact(width).zip(targets.chunks_exact(self.targets()));
            let rows = rows.zip(slopes.chunks_exact_mut(width));
            return [
                rows.map(|((outputs, target), slopes)| self.row(outputs, target, slopes)).collect(),
                slopes,
            ];
        }
        let halves = [0..self.amounts, self.amounts..width];
        let [means, raws] = halves.clone().map(|own| columns(outputs, width, own));
        let [log_densities, by_means, by_raws] = map_three(
            [&means, &raws, targets],
            #[inline(always)]
            |mean, raw, value| gaussian(mean, raw, value),
        );
        halves
            .into_iter()
            .zip([by_means, by_raws])
            .for_each(|(own, from)| set_columns(&mut slopes, width, own, &from));
        [row_sums(log_densities, self.amounts), slopes]
    }

    /// The log-probability of one row. Its derivative by each output is written to `output_grads`, which start at 0.
    #[inline]
    pub fn row(self, outputs: &[f32], target: &[f32], output_grads: &mut [f32]) -> f32 {
        let ((chosen, amounts), mut log_prob) = (self.parts(target), 0.0);
        if self.choices > 0 {
            let (logits, output_grads) = (&outputs[..self.choices], &mut output_grads[..self.choices]);
            let (top, mut total) = (logits[argmax(logits)], 0.0);
            for (grad, &logit) in output_grads.iter_mut().zip(logits) {
                *grad = (logit - top).max(-60.0).exp();
                total += *grad;
            }
            output_grads.iter_mut().for_each(|grad| *grad /= -total);
            output_grads[chosen] += 1.0;
            log_prob = logits[chosen] - top - f32::ln(total);
        }
        for (mean, &value) in self.amounts_of(chosen).zip(amounts) {
            let (raw, log_density) = (mean + self.amounts, &mut 0.0);
            [*log_density, output_grads[mean], output_grads[raw]] =
                gaussian(outputs[mean], outputs[raw], value);
            log_prob += *log_density;
        }
        log_prob
    }
}
