//! Opens the machine's GPU. All that follows is the same for every device.

use std::sync::OnceLock;

use burn::tensor::{Device, Tensor};
use offbeat_policy::error::Error;
use offbeat_policy::panics::caught;

use super::read;

/// The most numbers that are put in one buffer. WebGPU promises no larger one.
pub const MAX_BUFFER: usize = 1 << 25;
/// The characters of a driver's message that are shown.
const CAUSE_LENGTH: usize = 240;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Api {
    Cuda,
    Wgpu,
}

pub struct Gpu {
    pub device: Device,
    /// As its driver calls it.
    pub name: String,
    /// If not, the CPU imitates it.
    pub is_real: bool,
}

static OPENED: [OnceLock<Result<Gpu, String>>; 2] = [const { OnceLock::new() }; 2];

/// A process or a browser's worker can open it only once.
#[cfg(feature = "wgpu")]
pub async fn open_wgpu() -> Result<Device, Error> {
    let opened = Device::wgpu_options().init_async().await;
    opened.map_err(|cause| Error::Failed(format!("no GPU can be opened: {cause}")))
}

/// What a driver's failure in the middle of a run means for the user.
pub fn gpu_failure(cause: &str) -> Error {
    Error::Failed(format!(
        "the GPU failed ({}). It may be out of memory: lower `params.batch_size` or `model.hidden`, or go on with the device `cpu`.",
        brief(cause)
    ))
}

fn brief(cause: &str) -> String {
    cause.split_whitespace().collect::<Vec<_>>().join(" ").chars().take(CAUSE_LENGTH).collect()
}

impl Api {
    /// The faster first.
    pub const ALL: [Self; 2] = [Self::Cuda, Self::Wgpu];

    /// That of the device in a job, and of the feature.
    pub fn name(self) -> &'static str {
        match self {
            Self::Cuda => "cuda",
            Self::Wgpu => "wgpu",
        }
    }

    /// In a browser nothing may wait, so its worker calls `open_wgpu` instead.
    pub fn is_built(self) -> bool {
        [cfg!(feature = "cuda"), cfg!(feature = "wgpu")][self as usize] && !cfg!(target_family = "wasm")
    }

    /// The first call opens it, and all threads share it. An error is its cause alone.
    pub fn open(self) -> Result<&'static Gpu, String> {
        let opened = OPENED[self as usize].get_or_init(|| caught(|| self.connect()).flatten());
        opened.as_ref().map_err(|cause| brief(cause))
    }

    fn connect(self) -> Result<Gpu, String> {
        match self {
            #[cfg(all(feature = "wgpu", not(target_family = "wasm")))]
            Self::Wgpu => pollster::block_on(Device::wgpu_options().init_async())
                .map_err(|cause| cause.to_string())
                .map(Gpu::of),
            #[cfg(feature = "cuda")]
            // CubeCL opens it on a thread of its own, and passes on only that this thread has ended.
            Self::Cuda => caught(|| Gpu::of(Device::cuda(0)))
                .map_err(|_| "NVIDIA's driver is missing, or found no GPU".into()),
            #[allow(unreachable_patterns)]
            _ => Err("this build lacks it".into()),
        }
    }
}

impl Gpu {
    #[cfg(any(all(feature = "wgpu", not(target_family = "wasm")), feature = "cuda"))]
    fn of(device: Device) -> Self {
        let identity = device.identity().unwrap_or_default();
        Self { device, name: identity.name, is_real: identity.physical.is_some() }
    }

    /// Whether it can hold so many `buffers` of so many `numbers` at once. An error is its cause alone.
    pub fn has_room(&self, buffers: usize, numbers: usize) -> Result<(), String> {
        let probe = || {
            let held: Vec<_> = (0..buffers).map(|_| Tensor::<1>::ones([numbers], &self.device)).collect();
            let last =
                |buffer: &Tensor<1>| pollster::block_on(read(buffer.clone().narrow(0, numbers - 1, 1)));
            held.iter().try_for_each(|buffer| last(buffer).map(drop)).map_err(|error| error.to_string())
        };
        let found = caught(probe).flatten();
        // If this fails too, so will the next use.
        let _ = caught(|| self.device.memory_cleanup());
        found.map_err(|cause| brief(&cause))
    }
}
