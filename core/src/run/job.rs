//! The one value that describes a run.

use serde::{Deserialize, Serialize};

use super::candidates::Candidate;
use crate::algo::{AlgoName, ModelConfig};
use crate::data::DataConfig;
use crate::env::EnvConfig;
use crate::error::{Error, Result, require};
use crate::nn::{Device, Head};
use crate::ope::EvaluationConfig;

/// The version of the job format that this build writes, and the newest that it reads.
pub(super) const VERSION: u64 = 1;

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum DeviceChoice {
    #[default]
    Auto,
    Cpu,
    Wgpu,
    Cuda,
}

impl DeviceChoice {
    /// The device, and its name.
    pub fn open(self) -> Result<(Device, &'static str)> {
        require(
            matches!(self, Self::Auto | Self::Cpu),
            "device",
            "this build runs on the CPU only. Use `cpu` or `auto`.",
        )?;
        Ok((Device::flex(), "cpu"))
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Job {
    pub version: u64,
    pub algo: AlgoName,
    /// Gradient updates of each policy that is trained, from 1.
    pub steps: u64,
    /// Decides all randomness: the split, the first weights, the batches and the evaluation.
    pub seed: u64,
    pub device: DeviceChoice,
    pub data: DataConfig,
    pub env: Option<EnvConfig>,
    pub model: ModelConfig,
    /// The algorithm's own settings.
    pub params: toml::Table,
    pub evaluation: EvaluationConfig,
}

impl Default for Job {
    fn default() -> Self {
        Self {
            version: VERSION,
            algo: AlgoName::default(),
            steps: 10_000,
            seed: 0,
            device: DeviceChoice::default(),
            data: DataConfig::default(),
            env: None,
            model: ModelConfig::default(),
            params: toml::Table::new(),
            evaluation: EvaluationConfig::default(),
        }
    }
}

impl Job {
    /// Checks everything that can be checked without the data.
    pub fn validate(&self) -> Result<()> {
        require(self.steps > 0, "steps", "must be at least 1.")?;
        self.device.open()?;
        self.data.validate()?;
        self.model.validate()?;
        // Continuous actions have the most candidates.
        for Candidate { algo, params } in Candidate::all(self, Head::gaussian(1))? {
            algo.config(params)?.check_memory(&self.model, true)?;
        }
        self.evaluation.validate()?;
        if let Some(env) = &self.env {
            env.build()?;
        }
        let message = "is given, but evaluation is turned off. Leave one of the two out.";
        require(self.evaluation.enabled || self.data.eval.is_empty(), "data.eval", message)
    }

    pub fn to_toml(&self) -> Result<String> {
        toml::to_string(self).map_err(|cause| Error::Failed(format!("the job cannot be written: {cause}")))
    }
}
