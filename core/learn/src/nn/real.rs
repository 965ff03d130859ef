//! The arithmetic that a [`Formula`](super::Formula) is written in: on whole tensors, or on one number with its
//! derivatives.

use std::array::from_fn;
use std::ops::{Add, Div, Mul, Neg, Sub};

use burn::tensor::Tensor;
use offbeat_policy::kernel::exp;

pub trait Real:
    Clone
    + Add<Output = Self>
    + Sub<Output = Self>
    + Mul<Output = Self>
    + Div<Output = Self>
    + Neg<Output = Self>
    + Add<f32, Output = Self>
    + Mul<f32, Output = Self>
{
    /// Exact only for powers within ±40.
    fn exp(self) -> Self;

    /// Only for what is not tracked, since it has no derivative at 0.
    fn sqrt(self) -> Self;

    fn clamp(self, low: f32, high: f32) -> Self;

    /// Of two equals, the gradient goes to `self`.
    fn min(self, other: Self) -> Self;

    /// 1 below zero, and else 0.
    fn is_negative(&self) -> Self;

    /// The same value as a constant.
    fn fixed(self) -> Self;

    fn square(self) -> Self {
        self.clone() * self
    }
}

impl Real for Tensor<2> {
    fn exp(self) -> Self {
        Tensor::exp(self)
    }

    fn sqrt(self) -> Self {
        Tensor::sqrt(self)
    }

    fn clamp(self, low: f32, high: f32) -> Self {
        Tensor::clamp(self, low, high)
    }

    fn min(self, other: Self) -> Self {
        self.min_pair(other)
    }

    fn is_negative(&self) -> Self {
        self.clone().lower_scalar(0.0).float()
    }

    fn fixed(self) -> Self {
        self.detach()
    }
}

/// A number, and its derivative by each of `T` inputs.
#[derive(Clone, Copy)]
pub struct Dual<const T: usize> {
    pub value: f32,
    pub slopes: [f32; T],
}

impl<const T: usize> Dual<T> {
    /// Input number `own`, or a constant if there is none of that number.
    #[inline(always)]
    pub fn input(value: f32, own: usize) -> Self {
        Self { value, slopes: from_fn(|at| f32::from(at == own)) }
    }

    /// A function of this number, with its `value` and its `slope` here.
    #[inline(always)]
    fn then(self, value: f32, slope: f32) -> Self {
        Self { value, slopes: from_fn(|at| self.slopes[at] * slope) }
    }

    #[inline(always)]
    fn with(self, other: Self, value: f32, [own, others]: [f32; 2]) -> Self {
        Self { value, slopes: from_fn(|at| self.slopes[at] * own + other.slopes[at] * others) }
    }
}

macro_rules! operator {
    ($trait:ident::$name:ident($first:ident, $second:ident: $kind:ty) => $result:expr) => {
        impl<const T: usize> $trait<$kind> for Dual<T> {
            type Output = Self;

            #[inline(always)]
            fn $name($first, $second: $kind) -> Self {
                $result
            }
        }
    };
}

operator!(Add::add(self, other: Self) => self.with(other, self.value + other.value, [1.0, 1.0]));
operator!(Sub::sub(self, other: Self) => self.with(other, self.value - other.value, [1.0, -1.0]));
operator!(Mul::mul(self, other: Self) => self.with(other, self.value * other.value, [other.value, self.value]));
operator!(Div::div(self, other: Self) => {
    let ratio = self.value / other.value;
    self.with(other, ratio, [other.value.recip(), -ratio / other.value])
});
operator!(Add::add(self, term: f32) => self.then(self.value + term, 1.0));
operator!(Mul::mul(self, factor: f32) => self.then(self.value * factor, factor));

impl<const T: usize> Neg for Dual<T> {
    type Output = Self;

    #[inline(always)]
    fn neg(self) -> Self {
        self * -1.0
    }
}

impl<const T: usize> Real for Dual<T> {
    #[inline(always)]
    fn exp(self) -> Self {
        let value = exp(self.value);
        self.then(value, value)
    }

    #[inline(always)]
    fn sqrt(self) -> Self {
        self.then(self.value.sqrt(), 0.5 / self.value.sqrt())
    }

    #[inline(always)]
    fn clamp(self, low: f32, high: f32) -> Self {
        // Written as comparisons so that NaN passes through, and divergence shows.
        let raised = if self.value < low { low } else { self.value };
        let value = if raised > high { high } else { raised };
        self.then(value, f32::from(value == self.value))
    }

    #[inline(always)]
    fn min(self, other: Self) -> Self {
        if other.value < self.value { other } else { self }
    }

    #[inline(always)]
    fn is_negative(&self) -> Self {
        Self::input(f32::from(self.value < 0.0), T)
    }

    #[inline(always)]
    fn fixed(self) -> Self {
        Self::input(self.value, T)
    }
}
