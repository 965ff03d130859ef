//! The device that a job asks for.

use offbeat_learn::nn::{Api, Gpu};
use offbeat_policy::error::{Error, Result};
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum DeviceChoice {
    #[default]
    Auto,
    Cpu,
    Wgpu,
    Cuda,
}

pub(super) fn refusal(message: String) -> Error {
    Error::Setting("device".into(), message)
}

impl DeviceChoice {
    pub(super) fn api(self) -> Option<Api> {
        match self {
            Self::Auto | Self::Cpu => None,
            Self::Wgpu => Some(Api::Wgpu),
            Self::Cuda => Some(Api::Cuda),
        }
    }

    /// Opens nothing.
    pub(super) fn validate(self) -> Result<()> {
        let Some(name) = self.api().filter(|api| !api.is_built()).map(Api::name) else { return Ok(()) };
        Err(refusal(format!(
            "this build has no {name}. Use `cpu` or `auto` for the CPU, or install with the Cargo feature `{name}`."
        )))
    }

    /// Opens a GPU that is asked for by name.
    pub fn require(self) -> Result<()> {
        self.validate()?;
        let missing = self.api().and_then(|api| open(api).err());
        missing.map_or(Ok(()), |problem| {
            Err(refusal(format!("{problem}. Check its driver, or use `cpu` or `auto`.")))
        })
    }
}

pub(super) fn open(api: Api) -> std::result::Result<&'static Gpu, String> {
    api.open().map_err(|cause| format!("no GPU can be opened with {} ({cause})", api.name()))
}
