//! An action whose choices and amounts are drawn independently of each other.

use std::ops::Range;

use burn::tensor::Tensor;
use burn::tensor::activation::log_softmax;
use offbeat_policy::kernel::distribution::LOG_ROOT_TWO_PI;
use offbeat_policy::space::{ActionSpace, Head};

use super::formula::Formula;
use super::head::{Distribution, log_std};
use super::real::Real;

/// One head for each choice, and then one for all amounts. Their outputs lie side by side, as do their targets.
pub struct Factors(Vec<Head>);

impl Factors {
    pub fn of(space: &ActionSpace) -> Self {
        let amounts = Some(space.limits().0.len()).filter(|amounts| *amounts > 0).map(Head::gaussian);
        Self(space.logits().map(|logits| Head::categorical(logits.len())).chain(amounts).collect())
    }

    /// Each head's own columns, of which it has `width`.
    fn split(&self, all: Tensor<2>, width: fn(Head) -> usize) -> impl Iterator<Item = (Head, Tensor<2>)> {
        self.0.iter().scan(0, move |start, &head| {
            let own =
                if self.0.len() == 1 { all.clone() } else { all.clone().narrow(1, *start, width(head)) };
            *start += width(head);
            Some((head, own))
        })
    }

    /// `[rows, 1]`.
    pub fn log_prob(&self, outputs: Tensor<2>, targets: Tensor<2>) -> Tensor<2> {
        let heads = self.split(outputs, Head::outputs).zip(self.split(targets, Head::targets));
        total(heads.map(|((head, outputs), (_, targets))| head.log_prob(outputs, targets)))
    }

    /// The mean over the rows.
    pub fn entropy(&self, outputs: Tensor<2>) -> Tensor<1> {
        total(self.split(outputs, Head::outputs).map(|(head, outputs)| match head.choices {
            0 => GaussianEntropy(head.amounts).mean([outputs], []),
            choices => ChoiceEntropy(choices).mean([log_softmax(outputs, 1)], []),
        }))
    }
}

/// Holds the number of amounts, by which their mean is their sum.
#[derive(Clone, Copy, Debug)]
struct GaussianEntropy(usize);

impl Formula<1, 0> for GaussianEntropy {
    fn of<R: Real>(self, [raw]: [R; 1], _: [R; 0]) -> R {
        (log_std(raw) + (0.5 + LOG_ROOT_TWO_PI)) * self.0 as f32
    }

    fn columns(self, _: usize, width: usize) -> Range<usize> {
        self.0..width
    }
}

/// Likewise the number of options.
#[derive(Clone, Copy, Debug)]
struct ChoiceEntropy(usize);

impl Formula<1, 0> for ChoiceEntropy {
    fn of<R: Real>(self, [log_prob]: [R; 1], _: [R; 0]) -> R {
        let log_prob = log_prob.clamp(-40.0, 0.0);
        log_prob.clone().exp() * log_prob * -(self.0 as f32)
    }
}

fn total<const D: usize>(parts: impl Iterator<Item = Tensor<D>>) -> Tensor<D> {
    parts.reduce(Tensor::add).expect("an action has a choice or an amount")
}

#[cfg(test)]
mod tests {
    use super::super::testing::{assert_close, cpu, values};
    use super::*;

    #[test]
    fn the_parts_add_up_and_a_forbidden_choice_adds_nothing() {
        // An even choice of two, a choice of 1/4 and 3/4 beside a forbidden one, and a standard normal amount.
        let factors = Factors(vec![Head::categorical(2), Head::categorical(3), Head::gaussian(1)]);
        let outputs = cpu(&[0.0, 0.0, 0.0, -1e9, 3f32.ln(), 0.0, 0.0], 7);
        // ln 0.5 + ln 0.75 - 0.5 - 0.918939, and 0.693147 + 0.562335 + 1.418939.
        assert_close(&values(factors.log_prob(outputs.clone(), cpu(&[1.0, 2.0, 1.0], 3))), &[-2.399_768]);
        assert_close(&values(factors.entropy(outputs)), &[2.674_421]);
    }
}
