//! What the back-tests of all models of a process found together.

use offbeat_policy::stats::median;
use serde::Serialize;

use super::model::{Form, Member, Trace};

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct BackTests {
    /// How many chose each form for the dynamics.
    pub polynomials: usize,
    pub networks: usize,
    /// The share by which the actions' effects were greater than the models said.
    pub effect_error: f64,
    /// Those of the first.
    #[serde(skip)]
    pub traces: Vec<Trace>,
}

impl BackTests {
    pub(crate) fn of(members: &[Member]) -> Option<Self> {
        let polynomials =
            members.iter().filter(|member| member.process.forms().dynamics == Form::Polynomial).count();
        let all = members.iter().map(|member| member.back_test.as_ref()).collect::<Option<Vec<_>>>()?;
        Some(Self {
            polynomials,
            networks: members.len() - polynomials,
            effect_error: median(all.iter().map(|own| own.effect_error).collect()),
            traces: all.first()?.traces.clone(),
        })
    }

    /// Of these models and as many others.
    pub(crate) fn join(self, other: Self) -> Self {
        Self {
            polynomials: self.polynomials + other.polynomials,
            networks: self.networks + other.networks,
            effect_error: self.effect_error.midpoint(other.effect_error),
            ..self
        }
    }
}
