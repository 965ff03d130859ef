//! An observation as [`TrainedPolicy::act`] and the ONNX model are given it. It differs from the network's features
//! where an input has an offset, may be blank, or has many labels: those are given as one number each.

use std::borrow::Cow;

use super::{Input, Interface, TrainedPolicy};
use crate::error::Result;

/// One number of an observation.
pub(super) struct Given<'a> {
    /// The first feature that it stands for.
    pub feature: usize,
    /// Absent if it is that feature itself.
    pub input: Option<&'a Input>,
}

impl Interface {
    pub(super) fn given(&self) -> impl Iterator<Item = Given<'_>> {
        let (width, encoded, mut next) = (self.present().len(), &self.labels.encoded, 0);
        std::iter::from_fn(move || {
            let feature = Some(next).filter(|next| *next < self.obs_names.len())?;
            let found = encoded.binary_search_by_key(&(feature % width), |input| input.columns.start);
            let input = found.ok().map(|at| &encoded[at]).filter(|input| !input.is_given_as_is());
            next += input.map_or(1, |input| input.columns.len());
            Some(Given { feature, input })
        })
    }

    /// Whether an observation is the features themselves.
    pub fn is_given_as_is(&self) -> bool {
        self.labels.encoded.iter().all(Input::is_given_as_is)
    }

    /// Works out `given_names` from the rest.
    pub fn with_given_names(self) -> Self {
        let width = self.present().len();
        let name = |Given { feature, input }: Given| match (input, self.earlier - feature / width) {
            (None, _) => self.obs_names[feature].clone(),
            (Some(input), 0) => input.name.clone(),
            (Some(input), age) => format!("{}[t-{age}]", input.name),
        };
        let given_names = if self.is_given_as_is() { Vec::new() } else { self.given().map(name).collect() };
        Self { given_names, ..self }
    }
}

impl TrainedPolicy {
    #[doc(hidden)]
    pub fn features<'a>(&self, obs: &'a [f64]) -> Result<Cow<'a, [f64]>> {
        if obs.len() != self.obs_names().len() {
            return Err(super::wrong_length(obs.len(), self.obs_names()));
        } else if self.interface.is_given_as_is() {
            return Ok(obs.into());
        }
        let mut features = Vec::with_capacity(self.mlp.inputs());
        for (Given { input, .. }, &value) in self.interface.given().zip(obs) {
            match input {
                Some(input) => input.encode(value, None, &mut features),
                None => features.push(value),
            }
        }
        Ok(features.into())
    }
}
