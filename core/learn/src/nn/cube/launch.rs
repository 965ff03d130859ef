//! What all of the GPU's operations need to launch a kernel and to stand in Burn's autodiff graph.

use burn::backend::autodiff::checkpoint::strategy::NoCheckpointing;
use burn::backend::autodiff::ops::NodeGuard;
use burn::backend::autodiff::ops::{Backward, OpsKind};
use burn::backend::{Autodiff, Cube, Shape};
use burn::tensor::Tensor;
use burn_cubecl::cubecl::{CubeCount, CubeDim};
use burn_cubecl::ops::numeric::empty_device_contiguous_dtype;
use burn_cubecl::tensor::CubeTensor;

/// Those of a cube that goes along one list.
pub const UNITS: usize = 256;
const ON_GPU: &str = "callers pass only tensors that are on a GPU";

pub fn primitive<const D: usize>(tensor: &Tensor<D>) -> CubeTensor {
    tensor.clone().without_autodiff().try_into_primitive::<Cube>().expect(ON_GPU)
}

pub fn parent<const D: usize>(tensor: &Tensor<D>) -> NodeGuard {
    tensor.clone().autodiff().try_into_primitive::<Autodiff<Cube>>().expect(ON_GPU).into_parts().1
}

/// The `output` of an operation whose backward pass is `node`.
pub fn tracked<B: Backward<Cube, N>, const N: usize, const D: usize>(
    node: B,
    parents: [NodeGuard; N],
    state: B::State,
    output: CubeTensor,
) -> Tensor<D> {
    Tensor::from_primitive::<Autodiff<Cube>>(
        match node.prepare::<NoCheckpointing>(parents).compute_bound().stateful() {
            OpsKind::Tracked(node) => node.finish(state, output),
            OpsKind::UnTracked(node) => node.finish(output),
        },
    )
}

pub fn empty(like: &CubeTensor, shape: impl Into<Shape>) -> CubeTensor {
    empty_device_contiguous_dtype(like.client.clone(), like.device.clone(), shape.into(), like.dtype)
}

/// Cubes for so many `lists` of `length` numbers. If `most` are too few, their units take several each.
pub fn along(length: usize, most: usize, lists: usize) -> (CubeCount, CubeDim) {
    (
        CubeCount::Static(length.div_ceil(UNITS).clamp(1, most) as u32, lists as u32, 1),
        CubeDim::new_1d(UNITS as u32),
    )
}
