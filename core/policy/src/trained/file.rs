//! `policy.safetensors`: the weights as tensors, and the rest as JSON under one metadata key.
//!
//! There is only one key because safetensors writes several in a random order, and the same run
//! must give the same bytes.

use std::collections::HashMap;

use safetensors::tensor::TensorView;
use safetensors::{Dtype, SafeTensors};
use serde::{Deserialize, Serialize};

use super::greedy::Greedy;
use super::{Interface, Origin, TrainedPolicy};
use crate::error::{Error, Result, too_new};
use crate::kernel::{Activation, Mlp};
use crate::space::ActionSpace;

/// The newest that this build reads. A policy is written as the oldest version that can hold it.
const VERSION: u64 = 6;
const KEY: &str = "offbeat";
const SEEN: &str = "seen_episodes";

#[derive(Serialize, Deserialize)]
struct Header {
    format_version: u64,
    hidden: Vec<usize>,
    activation: Activation,
    interface: Interface,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    greedy: Option<Greedy>,
    origin: Origin,
}

fn damaged(cause: impl std::fmt::Display) -> Error {
    Error::PolicyFile(format!(
        "this is not a whole Offbeat policy ({cause}). Give a run folder or its policy.safetensors, or copy the file again."
    ))
}

impl TrainedPolicy {
    /// Opens the contents of a `policy.safetensors`.
    ///
    /// # Errors
    /// When the bytes are damaged, are another kind of file, or come from a newer Offbeat.
    pub fn from_bytes(bytes: &[u8]) -> Result<Self> {
        let Header { hidden, activation, interface, greedy, mut origin, .. } = read_header(bytes)?;
        let tensors = SafeTensors::deserialize(bytes).map_err(damaged)?;
        let (inputs, head) = (interface.obs_names.len(), interface.actions.head());
        let outputs = greedy.as_ref().map_or(interface.actions.outputs(), |greedy| greedy.effects(head));
        let widths = [&[inputs], &hidden[..], &[outputs]].concat();
        let is_factored = matches!(interface.actions, ActionSpace::Factored { .. });
        let fits = greedy.as_ref().map_or(inputs > 0, |greedy| {
            greedy.fits(inputs, head)
                && !is_factored
                && !interface.squashed
                && (inputs > 0 || hidden.is_empty())
        });
        if !is_consistent(&interface) || widths[1..].contains(&0) || !fits {
            return Err(damaged("its spaces and scalers do not fit together"));
        }
        let mut params = Vec::new();
        for (index, pair) in widths.windows(2).enumerate() {
            for (part, shape) in [("weight", &[pair[1], pair[0]][..]), ("bias", &[pair[1]])] {
                let tensor = tensors.tensor(&tensor_name(index, part)).map_err(damaged)?;
                if tensor.dtype() != Dtype::F32 || tensor.shape() != shape {
                    return Err(damaged(format!("{} has the wrong shape", tensor_name(index, part))));
                }
                params.extend(tensor.data().as_chunks().0.iter().map(|bytes| f32::from_le_bytes(*bytes)));
            }
        }
        if !params.iter().all(|param| param.is_finite()) {
            return Err(damaged("a weight is not a finite number"));
        }
        let seen = tensors.tensor(SEEN).map_err(damaged)?;
        origin.seen = seen.data().as_chunks().0.iter().map(|bytes| u64::from_le_bytes(*bytes)).collect();
        let mut mlp = Mlp::new(inputs, &hidden, outputs);
        mlp.activation = activation;
        Ok(Self { interface: interface.with_given_names(), mlp, params, greedy, origin })
    }

    /// The contents of a `policy.safetensors`.
    ///
    /// # Errors
    /// When the column names are too many for the format's header.
    pub fn to_bytes(&self) -> Result<Vec<u8>> {
        let failed =
            |cause: &dyn std::fmt::Display| Error::Failed(format!("the policy cannot be stored: {cause}"));
        let floats = |values: &[f32]| values.iter().flat_map(|value| value.to_le_bytes()).collect::<Vec<_>>();
        let seen = self.origin.seen.iter().flat_map(|identity| identity.to_le_bytes()).collect();
        let mut tensors = vec![(SEEN.to_owned(), Dtype::U64, vec![self.origin.seen.len()], seen)];
        for (index, layer) in self.mlp.layers().enumerate() {
            let (weights, bias) = (floats(&self.params[layer.weights]), floats(&self.params[layer.bias]));
            tensors.push((
                tensor_name(index, "weight"),
                Dtype::F32,
                vec![layer.outputs, layer.inputs],
                weights,
            ));
            tensors.push((tensor_name(index, "bias"), Dtype::F32, vec![layer.outputs], bias));
        }
        // An earlier release would read its table in another way.
        let is_paced = self
            .origin
            .table
            .as_ref()
            .is_some_and(|recipe| ["pace", "lag", "limit"].iter().any(|key| recipe.get(key).is_some()));
        let header = Header {
            format_version: match (&self.origin.online, &self.labels().encoded[..]) {
                _ if !self.interface.whole.is_empty() => 6,
                _ if !self.interface.allowed.is_empty()
                    && matches!(self.action_space(), ActionSpace::Mixed { .. }) =>
                {
                    6
                }
                _ if !self.interface.constraints.is_empty() || is_paced => 5,
                _ if self.greedy.is_some() => 4,
                (Some(_), _) => 3,
                (None, [_, ..]) => 2,
                (None, []) => 1,
            },
            hidden: self.mlp.hidden().to_vec(),
            activation: self.mlp.activation,
            interface: self.interface.clone(),
            greedy: self.greedy.clone(),
            origin: self.origin.clone(),
        };
        let header = serde_json::to_string(&header).map_err(|cause| failed(&cause))?;
        let views = tensors
            .iter()
            .map(|(name, dtype, shape, bytes)| {
                Ok((name, TensorView::new(*dtype, shape.clone(), bytes).map_err(|cause| failed(&cause))?))
            })
            .collect::<Result<Vec<_>>>()?;
        safetensors::serialize(views, Some(HashMap::from([(KEY.to_owned(), header)])))
            .map_err(|cause| failed(&cause))
    }
}

fn tensor_name(layer: usize, part: &str) -> String {
    format!("layers.{layer}.{part}")
}

fn read_header(bytes: &[u8]) -> Result<Header> {
    let (_, metadata) = SafeTensors::read_metadata(bytes).map_err(damaged)?;
    let text = metadata.metadata().as_ref().and_then(|entries| entries.get(KEY));
    let header: serde_json::Value =
        serde_json::from_str(text.ok_or_else(|| damaged("it has no Offbeat header"))?).map_err(damaged)?;
    match header["format_version"].as_u64() {
        Some(newer) if newer > VERSION => Err(Error::PolicyFile(too_new("policy", newer, VERSION))),
        _ => serde_json::from_value(header).map_err(damaged),
    }
}

fn is_consistent(interface: &Interface) -> bool {
    let width = interface.obs_names.len();
    let (low, high) = interface.actions.limits();
    let choices_fit = match &interface.actions {
        ActionSpace::Discrete { codes } => codes.is_sorted(),
        ActionSpace::Continuous { .. } => true,
        ActionSpace::Factored { discrete, codes, .. } => {
            discrete.iter().filter(|is_code| **is_code).count() == codes.len()
                && codes.len() + low.len() == discrete.len()
                && codes.iter().all(|codes| !codes.is_empty() && codes.is_sorted())
        }
        ActionSpace::Mixed { discrete, combinations, .. } => {
            let codes = discrete.iter().filter(|is_code| **is_code).count();
            codes + low.len() == discrete.len()
                && !combinations.is_empty()
                && combinations.is_sorted()
                && combinations.iter().all(|combination| combination.len() == codes)
        }
    };
    let mut flags: Vec<_> = interface.allowed.iter().map(|(_, column)| *column).collect();
    flags.sort_unstable();
    choices_fit
        && (!interface.squashed || matches!(interface.actions, ActionSpace::Continuous { .. }))
        && low.len() == high.len()
        && [0, low.len()].contains(&interface.whole.len())
        && interface.action_scaler.fits(low.len())
        && low.iter().zip(high).all(|(low, high)| low <= high)
        && interface.earlier < width.max(1)
        && width.is_multiple_of(interface.earlier + 1)
        && flags.is_sorted_by(|a, b| a < b)
        && flags.iter().all(|column| interface.present().contains(column))
        && interface.labels.fit(interface.present().len(), &interface.actions)
        && interface.constraints.fit(width, low.len())
        && interface.obs_scaler.fits(width)
        && interface.obs_low.len() == width
        && interface.obs_high.len() == width
}

#[cfg(test)]
mod tests {
    use super::super::tests::valve;
    use super::*;

    #[test]
    fn a_policy_survives_its_file() {
        assert_eq!(TrainedPolicy::from_bytes(&valve().to_bytes().unwrap()).unwrap(), valve());
    }

    #[test]
    fn a_newer_file_is_refused_by_version() {
        let mut bytes = valve().to_bytes().unwrap();
        let marker = br#"format_version\":"#;
        let at = bytes.windows(marker.len()).position(|window| window == marker).unwrap();
        bytes[at + marker.len()] = b'7';
        assert!(TrainedPolicy::from_bytes(&bytes).unwrap_err().to_string().contains("format version 7"));
    }

    #[test]
    fn no_damage_makes_opening_or_acting_panic() {
        let bytes = valve().to_bytes().unwrap();
        for at in 0..bytes.len() {
            assert!(TrainedPolicy::from_bytes(&bytes[..at]).is_err());
            for byte in [b'0', b'9', b'-', 0xff] {
                let mut changed = bytes.clone();
                changed[at] = byte;
                let _ = TrainedPolicy::from_bytes(&changed).and_then(|policy| policy.act(&[0.0, 1.0, 90.0]));
            }
        }
    }
}
