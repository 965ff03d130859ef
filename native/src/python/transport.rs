//! The two ends of the bridge, whose frames `python/offbeat_bridge/wire.py` describes.

use std::ffi::OsString;

use offbeat_core::Result;

macro_rules! modules {
    ($($name:literal),*) => {
        &[("offbeat_bridge", ""), $((concat!("offbeat_bridge.", $name), include_str!(concat!("../../python/offbeat_bridge/", $name, ".py")))),*]
    };
}

/// The bridge's modules with their sources. Each imports only those before it, and the last two need Ray.
pub const MODULES: &[(&str, &str)] = modules!(
    "wire",
    "loading",
    "spaces",
    "adapters",
    "masks",
    "worker",
    "hooks",
    "onnx_policy",
    "function",
    "supervisor",
    "main",
    "local",
    "node",
    "cluster"
);

pub trait Transport: Send {
    /// A failure shows in the reply.
    fn send(&mut self, payload: &[u8]);

    /// Waits for a frame, and gives its letter, or else what has become of the other end. `remedy` is for one that hangs.
    fn receive(
        &mut self,
        seconds: f64,
        remedy: &str,
        payload: &mut Vec<u8>,
    ) -> std::result::Result<u8, String>;
}

/// A Python that has called Offbeat, and holds objects for it.
pub trait Caller: Send + Sync {
    fn interpreter(&self) -> OsString;

    /// To a new servant in this process.
    fn connect(&self) -> Result<Box<dyn Transport>>;

    /// Its environment, for another process.
    fn pickled_env(&self) -> Result<String>;
}
