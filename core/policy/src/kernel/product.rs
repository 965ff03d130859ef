//! Weights times a batch, with the bias and the activation applied while sums are in registers.

use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch};

use super::parallel::{share, threads};
use super::planes::Planes;

const WIDE: usize = 128;
/// Outputs whose weights are packed together.
const PANEL: usize = 6;

/// A matrix whose entry (`output`, `input`) is at `output * output_step + input * input_step`.
/// Swapping the steps transposes it, so the backward pass needs no copy.
#[derive(Clone, Copy)]
pub struct Weights<'a> {
    pub values: &'a [f32],
    pub output_step: usize,
    pub input_step: usize,
}

/// What happens to a sum before it is stored.
#[derive(Clone, Copy)]
pub struct Finish<'a> {
    /// Added, one per output.
    pub bias: Option<&'a [f32]>,
    /// Raised to at least this: 0 is ReLU, and minus infinity changes nothing.
    pub floor: f32,
    /// Zeroed where this is not positive, which is ReLU's derivative.
    pub gate: Option<&'a Planes>,
    /// Whether the sums go on from what the output holds.
    pub accumulates: bool,
}

impl Finish<'_> {
    pub const NOTHING: Self = Self { bias: None, floor: f32::NEG_INFINITY, gate: None, accumulates: false };
}

/// Whether there are 32 vector registers, and not 16.
#[inline(always)]
pub fn has_many_registers<S: Simd>() -> bool {
    S::f32s::LEN == 16 || cfg!(target_arch = "aarch64")
}

pub fn product(level: Level, weights: Weights, input: &Planes, width: usize, finish: Finish) -> Planes {
    let mut output = Planes::unset(width, input.rows);
    let stride = output.stride();
    product_into(level, weights, input, finish, (output.values_mut(), stride));
    output
}

/// `output` has a plane of `stride` numbers for each output. Threads take some of those each.
pub fn product_into(
    level: Level,
    weights: Weights,
    input: &Planes,
    finish: Finish,
    (output, stride): (&mut [f32], usize),
) {
    let all = output.len() / stride;
    let last = (all - 1) * weights.output_step + (input.width - 1) * weights.input_step;
    assert!(
        last < weights.values.len() && input.padded() <= stride,
        "the weights and the planes must cover the layer"
    );
    let work = output.len().saturating_mul(input.width);
    let each = all.div_ceil(threads(work)).next_multiple_of(PANEL);
    share(work, output.chunks_mut(each * stride).enumerate(), |(piece, output)| {
        let (first, width) = (piece * each, output.len() / stride);
        let own = Weights { values: &weights.values[first * weights.output_step..], ..weights };
        let packed = (own.output_step == 1 && input.width >= WIDE && all >= WIDE)
            .then(|| pack(own, input.width, width));
        let (weights, panel_step) = packed.as_ref().map_or((own, PANEL * own.output_step), |packed| {
            (Weights { values: packed.values(), output_step: 1, input_step: PANEL }, packed.stride())
        });
        let job = Product { weights, panel_step, input, finish, first, width, stride };
        dispatch!(level, simd => job.run(simd, output));
    });
}

/// Transposed weights as panels of a few outputs, each in the order in which it is read. As they are stored, each
/// input's lie in another cache line, and those lines share a few of the cache's sets.
fn pack(weights: Weights, depth: usize, width: usize) -> Planes {
    let mut packed = Planes::unset(width.div_ceil(PANEL), depth * PANEL);
    for top in (0..depth).step_by(8) {
        for (panel, target) in packed.each_mut().enumerate() {
            for (input, target) in
                (top..depth.min(top + 8)).zip(&mut target.as_chunks_mut::<PANEL>().0[top..])
            {
                let row = &weights.values[input * weights.input_step..][panel * PANEL..width];
                match row.first_chunk() {
                    Some(whole) => *target = *whole,
                    None => target[..row.len()].copy_from_slice(row),
                }
            }
        }
    }
    packed
}

/// Computes `width` outputs, which are those from `first` on.
struct Product<'a> {
    /// These begin with the first, and `panel_step` leads from one panel of outputs to the next.
    weights: Weights<'a>,
    panel_step: usize,
    input: &'a Planes,
    finish: Finish<'a>,
    first: usize,
    width: usize,
    /// That of the outputs' planes.
    stride: usize,
}

impl Product<'_> {
    /// A tile has as many sums as the registers hold. One sum that ends up in memory halves the speed.
    #[inline(always)]
    fn run<S: Simd>(&self, simd: S, output: &mut [f32]) {
        let mut row = 0;
        if has_many_registers::<S>() {
            // A wide layer's strip does not stay in the first cache, so each load must serve more outputs.
            if self.input.width >= WIDE && self.width >= 2 * PANEL {
                self.strips::<S, 6, 4>(simd, &mut row, output);
            }
            self.strips::<S, 4, 4>(simd, &mut row, output);
            self.strips::<S, 8, 3>(simd, &mut row, output);
            self.strips::<S, 8, 2>(simd, &mut row, output);
        } else if S::f32s::LEN == 8 {
            // AVX2 multiplies and adds in one step, so no register has to hold a product.
            self.strips::<S, 6, 2>(simd, &mut row, output);
        } else {
            self.strips::<S, 4, 2>(simd, &mut row, output);
        }
        self.strips::<S, 8, 1>(simd, &mut row, output);
    }

    /// Fills strips of `V` vectors from `row` on while they fit, `F` outputs at a time.
    #[inline(always)]
    fn strips<S: Simd, const F: usize, const V: usize>(&self, simd: S, row: &mut usize, output: &mut [f32]) {
        let (strip, whole) = (V * S::f32s::LEN, self.width / F * F);
        while *row + strip <= self.input.padded() {
            for feature in (0..whole).step_by(F) {
                self.tile::<S, F, V>(simd, feature, *row, output);
            }
            // Six at a time leave four of the usual widths.
            let mut done = whole;
            if F == 6 && done + 4 <= self.width {
                self.tile::<S, 4, V>(simd, done, *row, output);
                done += 4;
            }
            for feature in done..self.width {
                self.tile::<S, 1, V>(simd, feature, *row, output);
            }
            *row += strip;
        }
    }

    /// Computes `F` output features for `V` vectors of rows.
    #[inline(always)]
    #[allow(unsafe_code, clippy::needless_range_loop)]
    fn tile<S: Simd, const F: usize, const V: usize>(
        &self,
        simd: S,
        feature: usize,
        row: usize,
        output: &mut [f32],
    ) {
        let (lanes, stride) = (S::f32s::LEN, self.input.stride());
        let Weights { values: weights, output_step, input_step } = self.weights;
        let inputs = self.input.values();
        let zero = S::f32s::splat(simd, 0.0);
        assert!(feature + F <= self.width && row + V * lanes <= stride);
        let output = &mut output[feature * self.stride..];
        let mut starts = [0; F];
        for f in 0..F {
            starts[f] = (feature + f) / PANEL * self.panel_step + (feature + f) % PANEL * output_step;
        }

        let mut sums = [[zero; V]; F];
        if let Some(bias) = self.finish.bias {
            for f in 0..F {
                sums[f] = [S::f32s::splat(simd, bias[self.first + feature + f]); V];
            }
        } else if self.finish.accumulates {
            for f in 0..F {
                let strip = &output[f * self.stride + row..][..V * lanes];
                for v in 0..V {
                    sums[f][v] = S::f32s::from_slice(simd, &strip[v * lanes..][..lanes]);
                }
            }
        }
        for k in 0..self.input.width {
            let at = k * stride + row;
            // SAFETY: `inputs` holds `width` planes of `stride` numbers, and the strip ends inside
            // its plane, as asserted above. Bounds checks here would cost as much as the sums.
            let strip = unsafe { inputs.get_unchecked(at..at + V * lanes) };
            let mut vectors = [zero; V];
            for v in 0..V {
                vectors[v] = S::f32s::from_slice(simd, &strip[v * lanes..][..lanes]);
            }
            for f in 0..F {
                // SAFETY: `product_into` asserted the index of the last output and input, or packed all
                // up to those, and this output is no later, as asserted above.
                let weight = unsafe { *weights.get_unchecked(starts[f] + k * input_step) };
                let weight = S::f32s::splat(simd, weight);
                for v in 0..V {
                    sums[f][v] = vectors[v].mul_add(weight, sums[f][v]);
                }
            }
        }

        let floor = S::f32s::splat(simd, self.finish.floor);
        if let Some(gate) = self.finish.gate {
            let gates = gate.values();
            for f in 0..F {
                let strip = &gates[(self.first + feature + f) * stride + row..][..V * lanes];
                for v in 0..V {
                    let open = S::f32s::from_slice(simd, &strip[v * lanes..][..lanes]).simd_gt(zero);
                    sums[f][v] = open.select(sums[f][v], zero);
                }
            }
        }
        for f in 0..F {
            let strip = &mut output[f * self.stride + row..][..V * lanes];
            for v in 0..V {
                // Written as a comparison so that NaN passes through, and divergence shows.
                let value = sums[f][v].simd_lt(floor).select(floor, sums[f][v]);
                value.store_slice(&mut strip[v * lanes..][..lanes]);
            }
        }
    }
}
