//! A network's first weights.

use serde::{Deserialize, Serialize};

use crate::kernel::Mlp;
use crate::random::Random;

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Scheme {
    /// Weights and biases within 1/√inputs. With all others, biases start at 0.
    #[default]
    Uniform,
    XavierUniform,
    XavierNormal,
    /// A spread of √(2/inputs).
    HeNormal,
    Orthogonal,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Initialiser {
    pub kind: Scheme,
    /// Multiplies the weights. It is 1 unless given, and a tenth for the last layer, so that a new network
    /// gives the average answer and a new policy is undecided.
    pub gain: Option<f64>,
}

/// Rows of `long` numbers that have length 1 and are at right angles, by Gram and Schmidt's method.
fn orthonormal(rows: usize, long: usize, random: &mut Random) -> Vec<f64> {
    let mut found: Vec<f64> = Vec::with_capacity(rows * long);
    for _ in 0..rows {
        let mut row: Vec<_> = (0..long).map(|_| random.normal()).collect();
        for earlier in found.chunks_exact(long) {
            let along: f64 = row.iter().zip(earlier).map(|(own, other)| own * other).sum();
            row.iter_mut().zip(earlier).for_each(|(own, other)| *own -= along * other);
        }
        let length = row.iter().map(|value| value * value).sum::<f64>().sqrt();
        found.extend(row.iter().map(|value| value / length));
    }
    found
}

/// The parameters, given each layer's initialiser by its number.
pub fn params_by(mlp: &Mlp, initialiser: impl Fn(usize) -> Initialiser, random: &mut Random) -> Vec<f32> {
    let mut params = Vec::new();
    for (index, layer) in mlp.layers().enumerate() {
        let Initialiser { kind, gain } = initialiser(index);
        let gain = gain.unwrap_or(if index < mlp.hidden().len() { 1.0 } else { 0.1 });
        let (inputs, outputs) = (layer.inputs, layer.outputs);
        let (bound, xavier) =
            (gain / (inputs as f64).sqrt(), gain * (2.0 / (inputs + outputs) as f64).sqrt());
        let basis = match kind {
            Scheme::Orthogonal => orthonormal(inputs.min(outputs), inputs.max(outputs), random),
            _ => Vec::new(),
        };
        let weight = |at: usize| match kind {
            Scheme::Uniform => random.uniform(-bound, bound),
            _ if at >= inputs * outputs => 0.0,
            Scheme::XavierUniform => xavier * 3f64.sqrt() * random.uniform(-1.0, 1.0),
            Scheme::XavierNormal => xavier * random.normal(),
            Scheme::HeNormal => bound * 2f64.sqrt() * random.normal(),
            Scheme::Orthogonal if outputs <= inputs => gain * basis[at],
            Scheme::Orthogonal => gain * basis[at % inputs * outputs + at / inputs],
        };
        params.extend((0..(inputs + 1) * outputs).map(weight).map(|weight| weight as f32));
    }
    params
}

pub fn initial_params(mlp: &Mlp, random: &mut Random) -> Vec<f32> {
    params_by(mlp, |_| Initialiser::default(), random)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn weights(kind: Scheme, inputs: usize, outputs: usize) -> Vec<f32> {
        let initialiser = |_| Initialiser { kind, gain: Some(2.0) };
        let mut params = params_by(&Mlp::new(inputs, &[], outputs), initialiser, &mut Random::new(1, "test"));
        assert!(kind == Scheme::Uniform || params[inputs * outputs..].iter().all(|bias| *bias == 0.0));
        params.truncate(inputs * outputs);
        params
    }

    #[test]
    fn each_scheme_has_its_variance() {
        // With a gain of 2, 300 inputs and 100 outputs: 4/900, 8/400, 8/400, 8/300 and 4/300.
        for (kind, variance) in [
            (Scheme::Uniform, 0.004_444),
            (Scheme::XavierUniform, 0.02),
            (Scheme::XavierNormal, 0.02),
            (Scheme::HeNormal, 0.026_67),
            (Scheme::Orthogonal, 0.013_33),
        ] {
            let found = weights(kind, 300, 100).iter().map(|weight| weight * weight).sum::<f32>() / 30_000.0;
            assert!((found / variance - 1.0).abs() < 0.03, "{kind:?}: {found}");
        }
    }

    #[test]
    fn a_widening_orthogonal_layer_has_columns_at_right_angles() {
        let weights = weights(Scheme::Orthogonal, 2, 7);
        let dot = |a: usize, b: usize| weights.chunks(2).map(|row| row[a] * row[b]).sum::<f32>();
        assert!((dot(0, 0) - 4.0).abs() < 1e-5 && (dot(1, 1) - 4.0).abs() < 1e-5 && dot(0, 1).abs() < 1e-5);
    }
}
