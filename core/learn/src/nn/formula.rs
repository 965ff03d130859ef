//! Arithmetic on the cells of some matrices, which a device does as one operation.
//!
//! An operation on a small tensor costs a microsecond before it does any work, so a loss of ten would take as long
//! as a small network does.

use std::array::from_fn;
use std::borrow::Cow;
use std::fmt::Debug;

use burn::backend::flex::FlexTensor;
use burn::tensor::Tensor;
use offbeat_policy::kernel::total;

use super::fused::{self, Input, Kernel};
use super::real::{Dual, Real};

/// A function of `T` inputs that may get a gradient, and of `G` that do not.
///
/// The tracked inputs have the shape of the result. A given one may have a single column for all, and fewer rows,
/// which are then repeated.
pub trait Formula<const T: usize, const G: usize>: Copy + Debug + Send + Sync + 'static {
    fn of<R: Real>(self, tracked: [R; T], given: [R; G]) -> R;

    fn each(self, tracked: [Tensor<2>; T], given: [Tensor<2>; G]) -> Tensor<2> {
        on_device(self, tracked, given, |cells| cells)
    }

    /// The mean of all cells.
    fn mean(self, tracked: [Tensor<2>; T], given: [Tensor<2>; G]) -> Tensor<1> {
        on_device(self, tracked, given, Tensor::mean)
    }
}

/// Where no kernel serves, `finish` makes the result of the cells.
fn on_device<F: Formula<T, G>, const T: usize, const G: usize, const D: usize>(
    formula: F,
    tracked: [Tensor<2>; T],
    given: [Tensor<2>; G],
    finish: fn(Tensor<2>) -> Tensor<D>,
) -> Tensor<D> {
    if tracked.first().or(given.first()).is_some_and(fused::on_cpu) {
        return fuse(formula, tracked, given);
    }
    #[cfg(feature = "gpu")]
    if T + G <= super::cube::MAX_INPUTS {
        let shape = shape(&tracked, &given);
        return super::cube::cells(formula, tracked, given, shape);
    }
    finish(plain(formula, tracked, given))
}

fn shape(tracked: &[Tensor<2>], given: &[Tensor<2>]) -> [usize; 2] {
    let wider = |[rows, width]: [usize; 2], [more, wider]: [usize; 2]| [rows.max(more), width.max(wider)];
    tracked.iter().chain(given).map(Tensor::dims).fold([0; 2], wider)
}

fn plain<F: Formula<T, G>, const T: usize, const G: usize>(
    formula: F,
    tracked: [Tensor<2>; T],
    given: [Tensor<2>; G],
) -> Tensor<2> {
    let ([rows, _], is_tracked) = (shape(&tracked, &given), tracked.iter().any(Tensor::is_autodiff));
    let given = given.map(|given| match (given.dims()[0], given.without_autodiff()) {
        (own, given) if own == 1 || own == rows => given,
        (own, given) => given.repeat_dim(0, rows / own),
    });
    // Some operations take only tensors of one kind.
    let alike = |tensor: Tensor<2>| if is_tracked { tensor.autodiff() } else { tensor };
    formula.of(tracked.map(alike), given.map(alike))
}

/// A vector is the mean.
fn fuse<F: Formula<T, G>, const T: usize, const G: usize, const D: usize>(
    formula: F,
    tracked: [Tensor<2>; T],
    given: [Tensor<2>; G],
) -> Tensor<D> {
    let shape = shape(&tracked, &given);
    let given = given.map(|given| (given.dims()[1], fused::primitive(given.without_autodiff())));
    fused::apply(Cells { formula, given, shape, is_mean: D == 1 }, tracked.map(Input::Matrix))
}

#[derive(Debug)]
struct Cells<F, const G: usize> {
    formula: F,
    /// Each with its width.
    given: [(usize, FlexTensor); G],
    shape: [usize; 2],
    is_mean: bool,
}

impl<F, const G: usize> Cells<F, G> {
    /// A number for each cell of the result.
    fn spread<'a>(&self, (own_width, given): &'a (usize, FlexTensor)) -> Cow<'a, [f32]> {
        let ([rows, width], mut values) = (self.shape, Cow::Borrowed(given.storage()));
        if *own_width < width {
            let mut wide = vec![0.0; values.len() * width];
            wide.chunks_exact_mut(width).zip(&*values).for_each(|(row, value)| row.fill(*value));
            values = wide.into();
        }
        if values.len() < rows * width { values.repeat(rows * width / values.len()).into() } else { values }
    }

    /// The cells, and their derivatives by the first `S` tracked inputs.
    fn cells<const T: usize, const S: usize>(&self, tracked: [&[f32]; T]) -> (Vec<f32>, [Vec<f32>; S])
    where
        F: Formula<T, G>,
    {
        let (count, given) =
            (self.shape[0] * self.shape[1], self.given.each_ref().map(|one| self.spread(one)));
        let (mut values, mut slopes) = (vec![0.0; count], from_fn(|_| vec![0.0; count]));
        let (tracked, given) = (tracked.map(|one| &one[..count]), given.each_ref().map(|one| &one[..count]));
        let mut columns = slopes.each_mut().map(|one| &mut one[..count]);
        for (at, value) in values.iter_mut().enumerate() {
            let found: Dual<S> = self.formula.of(
                from_fn(|input| Dual::input(tracked[input][at], input)),
                from_fn(|input| Dual::input(given[input][at], S)),
            );
            *value = found.value;
            columns.iter_mut().zip(found.slopes).for_each(|(column, slope)| column[at] = slope);
        }
        (values, slopes)
    }
}

impl<F: Formula<T, G>, const T: usize, const G: usize> Kernel<T> for Cells<F, G> {
    type Saved = [Vec<f32>; T];

    fn forward(&self, inputs: [&[f32]; T], tracked: bool) -> (Vec<f32>, usize, Self::Saved) {
        let (values, slopes) = if tracked {
            self.cells(inputs)
        } else {
            (self.cells::<T, 0>(inputs).0, from_fn(|_| Vec::new()))
        };
        match self.is_mean {
            true => (vec![total(&values, |value| value) / values.len() as f32], 1, slopes),
            false => (values, self.shape[1], slopes),
        }
    }

    fn backward(
        &self,
        _: [&[f32]; T],
        slopes: Self::Saved,
        grad: &[f32],
        _: [bool; T],
    ) -> [Option<Vec<f32>>; T] {
        slopes.map(|mut slopes| {
            if self.is_mean {
                let share = grad[0] / slopes.len() as f32;
                slopes.iter_mut().for_each(|slope| *slope *= share);
            } else {
                slopes.iter_mut().zip(grad).for_each(|(slope, grad)| *slope *= grad);
            }
            Some(slopes)
        })
    }
}

#[derive(Clone, Copy, Debug)]
pub struct SquaredError;

impl Formula<1, 1> for SquaredError {
    fn of<R: Real>(self, [found]: [R; 1], [wanted]: [R; 1]) -> R {
        (found - wanted).square()
    }
}

#[cfg(test)]
mod tests {
    use offbeat_policy::random::Random;

    use super::super::testing::{assert_close, cpu, noise, values};
    use super::*;

    #[derive(Clone, Copy, Debug)]
    struct Everything;

    impl Formula<2, 3> for Everything {
        fn of<R: Real>(self, [a, b]: [R; 2], [column, row, repeated]: [R; 3]) -> R {
            let lesser = (a.clone() * column).min(b.clone().fixed() - repeated);
            let ratio = a.clone().clamp(-0.5, 1.0).exp() / (b.clone().square() + 1.0);
            -lesser + ratio * (row.square() + 2.0).sqrt() + a.is_negative() * b * 3.0
        }
    }

    #[test]
    fn a_fused_formula_matches_plain_burn_in_outputs_and_gradients() {
        let mut random = Random::new(5, "test");
        let [a, b, weights, column, row, repeated] = [(21, 3), (21, 3), (21, 3), (21, 1), (1, 3), (7, 3)]
            .map(|(rows, width)| cpu(&noise(rows * width, &mut random), width));
        let given = [column, row, repeated];
        let [found, expected] = [true, false].map(|is_fused| {
            let [a, b] = [&a, &b].map(|tensor| tensor.clone().autodiff().require_grad());
            let (tracked, given) = ([a.clone(), b.clone()], given.clone());
            let each =
                if is_fused { Formula::each } else { plain }(Everything, tracked.clone(), given.clone());
            let mean = if is_fused { Everything.mean(tracked, given) } else { each.clone().mean() };
            let grads = ((each.clone() * weights.clone()).sum() + mean.clone() * 9.0).backward();
            [values(each), values(mean), values(a.grad(&grads).unwrap()), values(b.grad(&grads).unwrap())]
        });
        found.iter().zip(&expected).for_each(|(found, expected)| assert_close(found, expected));
        assert_eq!(values(Everything.each([a, b], given)), found[0]);
    }
}
