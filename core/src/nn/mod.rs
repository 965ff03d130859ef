//! Networks, distributions and the optimiser, on Burn tensors.
//!
//! Each operation has two forms that the tests compare: plain Burn operations, which run on any
//! device, and one fused call into [`crate::kernel`], which the CPU uses.

mod factors;
mod formula;
mod fused;
mod gpu;
mod head;
mod initial;
mod learner;
mod network;
mod real;
mod squash;
mod sums;
mod twins;

pub use burn::tensor::Device;
use burn::tensor::TensorData;
pub(crate) use burn::tensor::{Gradients, Int, Tensor};

use crate::error::{Error, Result};
pub use crate::kernel::halves::{Join, set_join};
pub(crate) use crate::space::Head;
use crate::state::Vault;
pub(crate) use factors::Factors;
pub(crate) use formula::{Formula, SquaredError};
pub(crate) use fused::is_cpu;
#[cfg(feature = "wgpu")]
pub use gpu::open_wgpu;
pub use gpu::{Api, Gpu, gpu_failure};
pub(crate) use head::log_spreads;
pub(crate) use initial::{Initialiser, initial_params, params_by};
pub(crate) use learner::{Direct, Learner, Stride, adam_step};
pub(crate) use real::Real;
pub(crate) use squash::Squash;
pub(crate) use sums::{EXPLODED, Sums};
pub(crate) use twins::{Values, twins};

/// A matrix with `width` columns, from values stored row after row.
pub(crate) fn matrix(values: Vec<f32>, width: usize, device: &Device) -> Tensor<2> {
    let rows = values.len() / width;
    Tensor::from_data(TensorData::new(values, [rows, width]), device)
}

pub(crate) fn vector(values: Vec<f32>, device: &Device) -> Tensor<1> {
    let len = values.len();
    Tensor::from_data(TensorData::new(values, [len]), device)
}

/// Waits for the device, which only the command can do. A tensor that is read is not tracked by autodiff.
pub(crate) fn keep<const D: usize>(vault: &mut Vault, name: &str, tensor: &mut Tensor<D>) -> Result<()> {
    let plain = tensor.clone().without_autodiff();
    let mut values = pollster::block_on(read(plain.clone()))?;
    vault.fixed(name, &mut values)?;
    if vault.is_reading() {
        *tensor = Tensor::from_data(TensorData::new(values, plain.dims()), &plain.device());
    }
    Ok(())
}

/// Reads a tensor back from its device. This waits for the device, so it belongs at reports.
pub(crate) async fn read<const D: usize>(tensor: Tensor<D>) -> Result<Vec<f32>> {
    let data =
        tensor.without_autodiff().into_data_async().await.map_err(|cause| gpu_failure(&cause.to_string()))?;
    data.try_into_vec().map_err(|cause| Error::Failed(format!("the device gave no numbers: {cause:?}")))
}

#[cfg(test)]
pub(crate) mod testing {
    use super::*;
    use crate::random::Random;

    pub fn values<const D: usize>(tensor: Tensor<D>) -> Vec<f32> {
        pollster::block_on(read(tensor)).unwrap()
    }

    pub fn cpu(values: &[f32], width: usize) -> Tensor<2> {
        matrix(values.to_vec(), width, &Device::flex())
    }

    pub fn noise(count: usize, random: &mut Random) -> Vec<f32> {
        (0..count).map(|_| random.normal() as f32).collect()
    }

    #[track_caller]
    pub fn assert_close(found: &[f32], expected: &[f32]) {
        assert_eq!(found.len(), expected.len());
        let scale = expected.iter().fold(1.0f32, |scale, value| scale.max(value.abs()));
        for (found, expected) in found.iter().zip(expected) {
            assert!((found - expected).abs() <= 2e-5 * scale, "{found} is not {expected}");
        }
    }
}
