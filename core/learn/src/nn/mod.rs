//! Networks, distributions and the optimiser, on Burn tensors.
//!
//! Each operation has forms that the tests compare: plain Burn operations, which run on any device, and one fused
//! call into [`offbeat_policy::kernel`], which the CPU uses. A GPU has kernels of its own for the most frequent.

mod accelerator;
#[cfg(feature = "gpu")]
mod cube;
mod factors;
mod formula;
mod fused;
mod gpu;
mod head;

mod learner;
mod loss_means;
mod network;
mod real;
mod squash;
mod stacking;
mod twins;

pub use accelerator::accelerator;
use burn::tensor::TensorData;
pub use burn::tensor::{Device, Gradients, Int, Tensor};
pub use factors::Factors;
pub use formula::{Formula, Scaled, SquaredError, times};
pub use fused::{backward, is_cpu, pick_rows};
#[cfg(feature = "wgpu")]
pub use gpu::open_wgpu;
pub use gpu::{Api, Gpu, MAX_BUFFER, gpu_failure};
pub use head::{Distribution, log_std, log_stds};
pub use learner::{Learner, StepSize};
pub use loss_means::{EXPLODED, LossMeans};
use offbeat_policy::checkpoint::Checkpoint;
use offbeat_policy::error::{Error, Result};
pub use offbeat_policy::kernel::parallel::{Helpers, set_helpers};
pub use offbeat_policy::space::Head;
pub use real::Real;
pub use squash::SquashedGaussian;
pub use stacking::{MAX_MEMBERS, StackQueue, Ticket, allow_stacks, draw_for_each};
pub use twins::{Values, twins};

/// A matrix with `width` columns, from values stored row after row.
pub fn matrix(values: Vec<f32>, width: usize, device: &Device) -> Tensor<2> {
    let rows = values.len() / width;
    Tensor::from_data(TensorData::new(values, [rows, width]), device)
}

/// A setting in which the members of a stack may differ, `[members, 1]`. It begins with one member.
pub fn per_member(value: f64, device: &Device) -> Tensor<2> {
    matrix(vec![value as f32], 1, device)
}

pub fn vector(values: Vec<f32>, device: &Device) -> Tensor<1> {
    let len = values.len();
    Tensor::from_data(TensorData::new(values, [len]), device)
}

/// Waits for the device, which only the command can do. A tensor that is read is not tracked by autodiff.
pub fn save_or_load<const D: usize>(
    checkpoint: &mut Checkpoint,
    name: &str,
    tensor: &mut Tensor<D>,
) -> Result<()> {
    let plain = tensor.clone().without_autodiff();
    let mut values = pollster::block_on(read(plain.clone()))?;
    checkpoint.fixed(name, &mut values)?;
    if checkpoint.is_reading() {
        *tensor = Tensor::from_data(TensorData::new(values, plain.dims()), &plain.device());
    }
    Ok(())
}

/// Reads a tensor back from its device. This waits for the device, so it belongs at reports.
pub async fn read<const D: usize>(tensor: Tensor<D>) -> Result<Vec<f32>> {
    let data =
        tensor.without_autodiff().into_data_async().await.map_err(|cause| gpu_failure(&cause.to_string()))?;
    data.try_into_vec().map_err(|cause| Error::Failed(format!("the device gave no numbers: {cause:?}")))
}

#[cfg(test)]
pub mod testing {
    use offbeat_policy::random::Random;

    use super::*;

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
