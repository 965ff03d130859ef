//! Lets a CPU kernel with its own backward pass stand in Burn's autodiff graph as one operation.

use std::fmt::Debug;
use std::sync::Arc;

use burn::backend::autodiff::checkpoint::{base::Checkpointer, strategy::NoCheckpointing};
use burn::backend::autodiff::grads::Gradients;
use burn::backend::autodiff::ops::{Backward, Ops, OpsKind};
use burn::backend::flex::FlexTensor;
use burn::backend::{Autodiff, Flex};
use burn::tensor::{Device, Tensor, TensorData};

/// A kernel that maps two tensors to a matrix.
pub trait Kernel: Debug + Send + Sync + 'static {
    /// What the forward pass keeps for the backward pass.
    type Saved: Debug + Send + Sync + 'static;

    /// The result row after row, and its width.
    fn forward(&self, inputs: [&[f32]; 2]) -> (Vec<f32>, usize, Self::Saved);

    /// The gradient of each input that is `wanted`.
    fn backward(
        &self,
        inputs: [&[f32]; 2],
        saved: &Self::Saved,
        grad: &[f32],
        wanted: [bool; 2],
    ) -> [Option<Vec<f32>>; 2];
}

pub fn on_cpu<const D: usize>(tensor: &Tensor<D>) -> bool {
    tensor.device().without_autodiff() == Device::flex()
}

/// Runs `kernel` on two CPU tensors, and tracks gradients if either of them does.
pub fn apply<K: Kernel, const D: usize>(kernel: K, first: Tensor<D>, second: Tensor<2>) -> Tensor<2> {
    if !first.is_autodiff() && !second.is_autodiff() {
        let (output, _) = run(&kernel, &[primitive(first), primitive(second)]);
        return Tensor::from_primitive::<Flex>(output);
    }
    let (first, first_node) =
        first.autodiff().try_into_primitive::<Autodiff<Flex>>().expect(ON_CPU).into_parts();
    let (second, second_node) =
        second.autodiff().try_into_primitive::<Autodiff<Flex>>().expect(ON_CPU).into_parts();
    let inputs = [first.to_contiguous(), second.to_contiguous()];
    let (output, saved) = run(&kernel, &inputs);
    let output =
        match Node(kernel).prepare::<NoCheckpointing>([first_node, second_node]).compute_bound().stateful() {
            OpsKind::Tracked(node) => node.finish(Arc::new((inputs, saved)), output),
            OpsKind::UnTracked(node) => node.finish(output),
        };
    Tensor::from_primitive::<Autodiff<Flex>>(output)
}

/// Lets `change` rewrite CPU vectors in place, given a view of `source`.
pub fn rewrite<const N: usize>(
    targets: [Tensor<1>; N],
    source: Tensor<1>,
    change: impl FnOnce([&mut [f32]; N], &[f32]),
) -> [Tensor<1>; N] {
    let mut targets = targets.map(primitive);
    change(targets.each_mut().map(FlexTensor::storage_mut), primitive(source).storage());
    targets.map(Tensor::from_primitive::<Flex>)
}

const ON_CPU: &str = "callers fuse only tensors that are on the CPU";

fn primitive<const D: usize>(tensor: Tensor<D>) -> FlexTensor {
    tensor.try_into_primitive::<Flex>().expect(ON_CPU).to_contiguous()
}

fn run<K: Kernel>(kernel: &K, inputs: &[FlexTensor; 2]) -> (FlexTensor, K::Saved) {
    let (values, width, saved) = kernel.forward(inputs.each_ref().map(FlexTensor::storage));
    let shape = [values.len() / width, width];
    (FlexTensor::from_data(TensorData::new(values, shape)), saved)
}

#[derive(Debug)]
struct Node<K>(K);

impl<K: Kernel> Backward<Flex, 2> for Node<K> {
    type State = Arc<([FlexTensor; 2], K::Saved)>;

    fn backward(self, ops: Ops<Self::State, 2>, grads: &mut Gradients, _: &mut Checkpointer) {
        let (inputs, saved) = &*ops.state;
        let grad = grads.consume::<Flex>(&ops.node).to_contiguous();
        let wanted = ops.parents.each_ref().map(Option::is_some);
        let found =
            self.0.backward(inputs.each_ref().map(FlexTensor::storage), saved, grad.storage(), wanted);
        for ((parent, values), input) in ops.parents.into_iter().zip(found).zip(inputs) {
            if let (Some(parent), Some(values)) = (parent, values) {
                let data = TensorData::new(values, input.layout().shape().clone());
                grads.register::<Flex>(parent.id, FlexTensor::from_data(data));
            }
        }
    }
}
