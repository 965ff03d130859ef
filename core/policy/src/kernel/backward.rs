//! The backward pass of [`Mlp`].

use fearless_simd::{Level, dispatch};

use super::added;
use super::mlp::{BLOCK_ROWS, Layer, Mlp, Trace, group_size};
use super::outer::add_gradients;
use super::parallel::map;
use super::planes::Planes;
use super::product::{Finish, Weights, product};

/// The gradients of the parameters and of the input, where they are wanted.
pub type Grads = [Option<Vec<f32>>; 2];

impl Mlp {
    /// `grad` is the gradient of the outputs.
    pub fn backward(&self, params: &[f32], traces: &[Trace], grad: &[f32], wanted: [bool; 2]) -> Grads {
        let (size, block) = (group_size(traces.len()), BLOCK_ROWS * self.outputs());
        let of_group = |(traces, grad): (&[Trace], &[f32])| {
            let mut slopes = [wanted[0].then(|| vec![0.0; params.len()]), wanted[1].then(Vec::new)];
            for (trace, grad) in traces.iter().zip(grad.chunks(block)) {
                self.backward_at(Level::new(), params, trace, grad, &mut slopes);
            }
            slopes
        };
        if traces.len() <= size {
            return of_group((traces, grad));
        }
        let work = (grad.len() / self.outputs()).saturating_mul(params.len());
        let groups = map(work, traces.chunks(size).zip(grad.chunks(size * block)), of_group);
        let (of_params, of_input): (Vec<_>, Vec<_>) = groups.into_iter().map(Into::into).unzip();
        [
            of_params.into_iter().flatten().reduce(added),
            wanted[1].then(|| of_input.into_iter().flatten().flatten().collect()),
        ]
    }

    fn backward_at(&self, level: Level, params: &[f32], trace: &Trace, grad: &[f32], slopes: &mut Grads) {
        let [of_params, of_input] = slopes;
        // The padding of `delta` is zero in every layer, so it adds nothing to the sums over rows.
        let mut delta = Planes::from_rows(grad, self.outputs());
        for plane in delta.each_mut() {
            plane.iter_mut().for_each(|value| *value = super::flush_tiny(*value));
        }
        let layers: smallvec::SmallVec<[Layer; 4]> = self.layers().collect();
        for (index, layer) in layers.into_iter().enumerate().rev() {
            let input = &trace.planes[index];
            if let Some(grads) = of_params {
                let (weights, bias) =
                    grads[layer.weights.start..layer.bias.end].split_at_mut(layer.weights.len());
                add_gradients(level, &delta, input, weights, bias);
            }
            if index > 0 || of_input.is_some() {
                let weights =
                    Weights { values: &params[layer.weights], output_step: 1, input_step: layer.inputs };
                let normed = index.checked_sub(1).and_then(|hidden| trace.norms.get(hidden));
                let slopes = index.checked_sub(1).and_then(|hidden| trace.slopes.get(hidden));
                let gate = (index > 0 && normed.is_none() && slopes.is_none()).then_some(input);
                delta = product(level, weights, &delta, layer.inputs, Finish { gate, ..Finish::NOTHING });
                normed
                    .into_iter()
                    .for_each(|normed| normed.backward(level, input, slopes.is_none(), &mut delta));
                if let Some(slopes) = slopes {
                    dispatch!(level, _simd => {
                        for (delta, slopes) in delta.each_mut().zip(slopes.each()) {
                            delta.iter_mut().zip(slopes).for_each(|(delta, slope)| *delta *= slope);
                        }
                    });
                }
            }
        }
        of_input.iter_mut().for_each(|of_input| delta.append_to(of_input));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Every instruction set that this processor can run.
    fn levels() -> Vec<Level> {
        let best = Level::new();
        #[cfg(target_arch = "x86_64")]
        let lesser = [best.as_avx2().map(Level::Avx2), best.as_sse4_2().map(Level::Sse4_2)];
        #[cfg(not(target_arch = "x86_64"))]
        let lesser = [None];
        lesser.into_iter().flatten().chain([Level::baseline(), best]).collect()
    }

    #[test]
    fn gradients_match_a_hand_calculation() {
        // Hidden: relu(x0 - x1) = 1, relu(2 x1 - 3) = 0 at x = (2, 1). Output: 3 h0 - h1 + 0.5.
        let (mlp, params) = (Mlp::new(2, &[2], 1), [1.0, -1.0, 0.0, 2.0, 0.0, -3.0, 3.0, -1.0, 0.5]);
        let [of_params, of_input] =
            mlp.backward(&params, &mlp.pass(&params, &[2.0, 1.0], true).1, &[1.0], [true; 2]);
        assert_eq!(of_params.unwrap(), [6.0, 3.0, 0.0, 0.0, 3.0, 0.0, 1.0, 0.0, 1.0]);
        assert_eq!(of_input.unwrap(), [3.0, -3.0]);
    }

    fn wavy(count: usize) -> Vec<f32> {
        (0..count).map(|at| (at as f32).sin() / 8.0).collect()
    }

    /// Layers of every kind: narrow before, wide, and narrow after.
    fn mixed() -> (Mlp, usize) {
        let mlp = Mlp::new(5, &[37, 19, 7], 2);
        let size = mlp.layers().last().unwrap().bias.end;
        (mlp, size)
    }

    /// The outputs serve as their own gradient, unless one is given.
    fn both_passes(level: Level, mlp: &Mlp, [params, input, grad]: [&[f32]; 3]) -> (Vec<f32>, Grads) {
        let (trace, mut output) = (mlp.trace_at(level, params, input), Vec::new());
        trace.append_to(&mut output);
        let mut slopes = [Some(vec![0.0; params.len()]), Some(Vec::new())];
        mlp.backward_at(level, params, &trace, if grad.is_empty() { &output } else { grad }, &mut slopes);
        (output, slopes)
    }

    #[test]
    fn what_an_earlier_batch_left_in_a_buffer_changes_nothing() {
        for (level, rows) in levels().into_iter().flat_map(|level| [(level, 3), (level, 35)]) {
            let (mut mlp, size) = mixed();
            (mlp.activation, mlp.layer_norm) = (super::super::Activation::Tanh, true);
            let run = |input: &[f32]| both_passes(level, &mlp, [&wavy(size), input, &[]]);
            let fresh = run(&wavy(5 * rows));
            run(&vec![f32::NAN; 5 * rows.next_multiple_of(16)]);
            assert_eq!(run(&wavy(5 * rows)), fresh);
        }
    }

    #[test]
    fn every_instruction_set_gives_the_same_result() {
        // Small whole numbers make every sum exact, whatever its order.
        let whole =
            |count: usize| -> Vec<f32> { (0..count).map(|i| ((i * i + i / 5) % 3) as f32 - 1.0).collect() };
        for rows in [1, 15, 16, 32, 49, 64, 100, 131] {
            let (mlp, size) = mixed();
            let (params, input, grad) = (whole(size), whole(rows * 5), whole(rows * 2));
            let results: Vec<_> = levels()
                .into_iter()
                .map(|level| both_passes(level, &mlp, [&params, &input, &grad]))
                .collect();
            assert!(results.windows(2).all(|pair| pair[0] == pair[1]), "{rows} rows");
        }
    }
}
