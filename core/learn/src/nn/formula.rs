//! Arithmetic on the cells of some matrices, which a device does as one operation.
//!
//! An operation on a small tensor costs a microsecond before it does any work, so a loss of ten would take as long
//! as a small network does.

use std::array::from_fn;
use std::borrow::Cow;
use std::fmt::Debug;
use std::ops::Range;

use burn::backend::flex::FlexTensor;
use burn::tensor::Tensor;
use offbeat_policy::kernel::{columns, set_columns, total};

use super::fused::{self, Input, Kernel};
use super::real::{Dual, Real};

/// A function of `T` inputs that may get a gradient, and of `G` that do not.
///
/// The tracked inputs have the shape of the result. A given one may have a single column for all, and fewer rows,
/// which are then repeated.
pub trait Formula<const T: usize, const G: usize>: Copy + Debug + Send + Sync + 'static {
    fn of<R: Real>(self, tracked: [R; T], given: [R; G]) -> R;

    /// Those that it reads of an `input` with `width`. The tracked inputs are counted first.
    fn columns(self, _input: usize, width: usize) -> Range<usize> {
        0..width
    }

    fn each(self, tracked: [Tensor<2>; T], given: [Tensor<2>; G]) -> Tensor<2> {
        on_device(self, 1, tracked, given)
    }

    /// The mean of all cells.
    fn mean(self, tracked: [Tensor<2>; T], given: [Tensor<2>; G]) -> Tensor<1> {
        self.means(1, tracked, given)
    }

    /// That of each member's cells, in a stack of so many.
    fn means(self, members: usize, tracked: [Tensor<2>; T], given: [Tensor<2>; G]) -> Tensor<1> {
        on_device(self, members, tracked, given)
    }
}

/// A vector has the means.
fn on_device<F: Formula<T, G>, const T: usize, const G: usize, const D: usize>(
    formula: F,
    members: usize,
    tracked: [Tensor<2>; T],
    given: [Tensor<2>; G],
) -> Tensor<D> {
    let dims: smallvec::SmallVec<[_; 4]> = tracked.iter().chain(&given).map(Tensor::dims).collect();
    let reads = |input: usize| (dims[input][1], formula.columns(input, dims[input][1]));
    let shape = (0..T + G)
        .fold([0; 2], |[rows, width], input| [rows.max(dims[input][0]), width.max(reads(input).1.len())]);
    #[cfg(feature = "gpu")]
    if !tracked.first().or(given.first()).is_some_and(fused::on_cpu) {
        return super::cube::cells(formula, members, tracked, given, shape);
    }
    let given = given.map(|given| fused::primitive(given.without_autodiff()));
    let reads = (from_fn(reads), from_fn(|input| reads(T + input)));
    fused::apply(
        Cells { formula, given, reads, shape, means: (D == 1).then_some(members) },
        tracked.map(Input::Matrix),
    )
}

/// An input's width, and the columns that are read.
type Reads = (usize, Range<usize>);

#[derive(Debug)]
struct Cells<F, const T: usize, const G: usize> {
    formula: F,
    given: [FlexTensor; G],
    reads: ([Reads; T], [Reads; G]),
    shape: [usize; 2],
    /// How many members have one each, if the result is those.
    means: Option<usize>,
}

impl<F: Formula<T, G>, const T: usize, const G: usize> Cells<F, T, G> {
    /// A number for each cell of the result.
    fn spread<'a>(&self, values: &'a [f32], (all, own): &Reads) -> Cow<'a, [f32]> {
        let ([rows, width], mut values) = (self.shape, columns(values, *all, own.clone()));
        if own.len() < width {
            let mut wide = vec![0.0; values.len() * width];
            (0..width).for_each(|column| set_columns(&mut wide, width, column..column + 1, &values));
            values = wide.into();
        }
        if values.len() < rows * width { values.repeat(rows * width / values.len()).into() } else { values }
    }

    /// The cells, and their derivatives by the first `S` tracked inputs.
    fn cells<const S: usize>(&self, tracked: [&[f32]; T]) -> (Vec<f32>, [Vec<f32>; S]) {
        let count = self.shape[0] * self.shape[1];
        let tracked: [_; T] = from_fn(|input| self.spread(tracked[input], &self.reads.0[input]));
        let given: [_; G] = from_fn(|input| self.spread(self.given[input].storage(), &self.reads.1[input]));
        let (mut values, mut slopes) = (vec![0.0; count], from_fn(|_| vec![0.0; count]));
        let (tracked, given) =
            (tracked.each_ref().map(|one| &one[..count]), given.each_ref().map(|one| &one[..count]));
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

impl<F: Formula<T, G>, const T: usize, const G: usize> Kernel<T> for Cells<F, T, G> {
    type Saved = [Vec<f32>; T];

    fn forward(&self, inputs: [&[f32]; T], tracked: bool) -> (Vec<f32>, usize, Self::Saved) {
        let (values, slopes) =
            if tracked { self.cells(inputs) } else { (self.cells::<0>(inputs).0, from_fn(|_| Vec::new())) };
        match (self.means, self.shape[1]) {
            (None, width) => (values, width, slopes),
            (Some(1), _) => (vec![total(&values, |value| value) / values.len() as f32], 1, slopes),
            (Some(members), width) => {
                let own = |member| columns(&values, members * width, member * width..(member + 1) * width);
                let share = members as f32 / values.len() as f32;
                ((0..members).map(|member| share * total(&own(member), |value| value)).collect(), 1, slopes)
            }
        }
    }

    fn backward(
        &self,
        _: [&[f32]; T],
        slopes: Self::Saved,
        grad: &[f32],
        _: [bool; T],
    ) -> [Option<Vec<f32>>; T] {
        let mut reads = self.reads.0.iter();
        slopes.map(|mut slopes| {
            let share = grad.len() as f32 / slopes.len() as f32;
            match self.means {
                None => slopes.iter_mut().zip(grad).for_each(|(slope, grad)| *slope *= grad),
                Some(1) => slopes.iter_mut().for_each(|slope| *slope *= share * grad[0]),
                Some(_) => {
                    for (row, grad) in slopes.chunks_exact_mut(self.shape[1]).zip(grad.iter().cycle()) {
                        row.iter_mut().for_each(|slope| *slope *= share * grad);
                    }
                }
            }
            let (all, own) = reads.next()?;
            if own.len() < *all {
                let part = std::mem::replace(&mut slopes, vec![0.0; self.shape[0] * all]);
                set_columns(&mut slopes, *all, own.clone(), &part);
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

/// Holds the factor.
#[derive(Clone, Copy, Debug)]
pub struct Scaled(pub f32);

impl Formula<1, 0> for Scaled {
    fn of<R: Real>(self, [value]: [R; 1], _: [R; 0]) -> R {
        value * self.0
    }
}

#[derive(Clone, Copy, Debug)]
struct Times;

impl Formula<1, 1> for Times {
    fn of<R: Real>(self, [value]: [R; 1], [factor]: [R; 1]) -> R {
        value * factor
    }
}

/// Each of the `rows` times its member's factor.
pub fn times(rows: Tensor<2>, factors: Tensor<2>) -> Tensor<2> {
    Times.each([rows], [factors])
}

#[cfg(test)]
mod tests {
    use offbeat_policy::random::Random;

    use super::super::testing::{assert_close, cpu, noise, values};
    use super::*;

    #[derive(Clone, Copy, Debug)]
    struct Everything;

    impl Formula<2, 2> for Everything {
        fn of<R: Real>(self, [a, b]: [R; 2], [column, repeated]: [R; 2]) -> R {
            let lesser = (a.clone() * column).min(b.clone().fixed() - repeated.clone());
            let ratio = a.clone().clamp(-0.5, 1.0).exp() / (b.clone().square() + 1.0);
            -lesser + ratio * (repeated.square() + 2.0).sqrt() + a.is_negative() * b * 3.0
        }

        fn columns(self, input: usize, width: usize) -> Range<usize> {
            [0..width, 1..4, width - 1..width][if input < 3 { input } else { 0 }].clone()
        }
    }

    fn plain(formula: Everything, [a, b]: [Tensor<2>; 2], [column, repeated]: [Tensor<2>; 2]) -> Tensor<2> {
        let given = [column.narrow(1, 1, 1), repeated.repeat_dim(0, 3)];
        formula.of([a, b.narrow(1, 1, 3)], given.map(Tensor::autodiff))
    }

    #[test]
    fn each_member_has_the_mean_of_its_own_rows() {
        let rows = cpu(&[1.0, 2.0, 10.0, 20.0, 3.0, 4.0, 30.0, 40.0], 2).autodiff().require_grad();
        let means = Times.means(2, [rows.clone()], [cpu(&[2.0, -1.0], 1)]);
        assert_eq!(values(means.clone()), [5.0, -25.0]);
        assert_eq!(values(rows.grad(&means.backward()).unwrap()), [0.5, 0.5, -0.25, -0.25].repeat(2));
    }

    #[test]
    fn a_given_row_serves_all_rows() {
        let rows = cpu(&[1.0, 2.0, 3.0, 4.0, 5.0, 6.0], 3).autodiff().require_grad();
        let found = times(rows.clone(), cpu(&[2.0, -1.0, 0.5], 3));
        assert_eq!(values(found.clone()), [2.0, -2.0, 1.5, 8.0, -5.0, 3.0]);
        assert_eq!(values(rows.grad(&found.sum().backward()).unwrap()), [2.0, -1.0, 0.5].repeat(2));
    }

    #[test]
    fn a_fused_formula_matches_plain_burn_in_outputs_and_gradients() {
        let mut random = Random::new(5, "test");
        let [a, b, weights, column, repeated] = [(21, 3), (21, 5), (21, 3), (21, 2), (7, 3)]
            .map(|(rows, width)| cpu(&noise(rows * width, &mut random), width));
        let given = [column, repeated];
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
