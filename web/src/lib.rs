//! The core, bound for JavaScript.

use wasm_bindgen::prelude::*;

/// A trained policy.
#[wasm_bindgen]
pub struct Policy(offbeat_core::Policy);

#[wasm_bindgen]
impl Policy {
    /// Opens the contents of a `policy.safetensors`.
    #[wasm_bindgen(constructor)]
    pub fn new(bytes: &[u8]) -> Result<Self, JsError> {
        Ok(Self(offbeat_core::Policy::from_bytes(bytes)?))
    }

    /// The action for a raw observation: its numbers, or its code as one number.
    pub fn act(&self, obs: &[f64]) -> Result<Vec<f64>, JsError> {
        Ok(self.0.act(obs)?.numbers())
    }
}
