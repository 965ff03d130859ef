//! A formula as a list of operations, which a kernel is compiled from.

use std::array::from_fn;
use std::cell::RefCell;
use std::ops::{Add, Div, Mul, Neg, Sub};
use std::rc::Rc;

use crate::nn::{Formula, Real};

/// Numbers are given by their bits, so that a list can name its kernel.
#[derive(Clone, Copy, Debug, Hash, PartialEq, Eq)]
pub enum Operation {
    Input(usize),
    Constant(u32),
    Add,
    Sub,
    Mul,
    Div,
    Min,
    Exp,
    Sqrt,
    Clamp(u32, u32),
    IsNegative,
    Fixed,
}

/// An operation, and the earlier steps whose results it takes.
pub type Step = (Operation, usize, usize);

#[derive(Clone)]
struct Traced {
    steps: Rc<RefCell<Vec<Step>>>,
    at: usize,
}

/// The last step gives the result.
pub fn trace<const T: usize, const G: usize>(formula: impl Formula<T, G>) -> Vec<Step> {
    let start = Traced { steps: Rc::default(), at: 0 };
    let input = |at| start.then(Operation::Input(at));
    (formula.of(from_fn(input), from_fn(|at| input(T + at))) + 0.0).steps.take()
}

impl Traced {
    fn with(&self, operation: Operation, other: &Self) -> Self {
        let mut steps = self.steps.borrow_mut();
        steps.push((operation, self.at, other.at));
        Self { steps: Rc::clone(&self.steps), at: steps.len() - 1 }
    }

    fn then(&self, operation: Operation) -> Self {
        self.with(operation, self)
    }
}

macro_rules! operators {
    ($($trait:ident::$name:ident($other:ty)),*) => {$(
        impl $trait<$other> for Traced {
            type Output = Self;

            fn $name(self, other: $other) -> Self {
                self.with(Operation::$trait, &other.beside(&self))
            }
        }
    )*};
}

operators!(Add::add(Self), Sub::sub(Self), Mul::mul(Self), Div::div(Self), Add::add(f32), Mul::mul(f32));

trait Operand {
    fn beside(self, other: &Traced) -> Traced;
}

impl Operand for Traced {
    fn beside(self, _: &Traced) -> Traced {
        self
    }
}

impl Operand for f32 {
    fn beside(self, other: &Traced) -> Traced {
        other.then(Operation::Constant(self.to_bits()))
    }
}

impl Neg for Traced {
    type Output = Self;

    fn neg(self) -> Self {
        self * -1.0
    }
}

impl Real for Traced {
    fn exp(self) -> Self {
        self.then(Operation::Exp)
    }

    fn sqrt(self) -> Self {
        self.then(Operation::Sqrt)
    }

    fn clamp(self, low: f32, high: f32) -> Self {
        // The least f32, as a shader's text has it, is too large for some compilers.
        self.then(Operation::Clamp(low.max(-1e38).to_bits(), high.min(1e38).to_bits()))
    }

    fn min(self, other: Self) -> Self {
        self.with(Operation::Min, &other)
    }

    fn is_negative(&self) -> Self {
        self.then(Operation::IsNegative)
    }

    fn fixed(self) -> Self {
        self.then(Operation::Fixed)
    }
}
