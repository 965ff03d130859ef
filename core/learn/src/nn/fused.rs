//! Lets a CPU kernel with its own backward pass stand in Burn's autodiff graph as one operation.

use std::fmt::Debug;
use std::sync::Arc;

use burn::backend::autodiff::checkpoint::base::Checkpointer;
use burn::backend::autodiff::checkpoint::strategy::NoCheckpointing;
use burn::backend::autodiff::grads::Gradients;
use burn::backend::autodiff::ops::{Backward, Ops, OpsKind};
use burn::backend::flex::FlexTensor;
use burn::backend::{Autodiff, Flex};
use burn::tensor::{Device, Tensor, TensorData};
use offbeat_policy::kernel::{added, gather};

/// A kernel that maps `N` tensors to one.
pub trait Kernel<const N: usize>: Debug + Send + Sync + 'static {
    /// What the forward pass keeps for the backward pass.
    type Saved: Debug + Send + Sync + 'static;

    /// The result row after row, and its width. Unless it is `tracked`, no backward pass follows.
    fn forward(&self, inputs: [&[f32]; N], tracked: bool) -> (Vec<f32>, usize, Self::Saved);

    /// The gradient of each input that is `wanted`.
    fn backward(
        &self,
        inputs: [&[f32]; N],
        saved: Self::Saved,
        grad: &[f32],
        wanted: [bool; N],
    ) -> [Option<Vec<f32>>; N];
}

pub enum Input {
    Vector(Tensor<1>),
    Matrix(Tensor<2>),
}

pub fn is_cpu(device: &Device) -> bool {
    device.clone().without_autodiff() == Device::flex()
}

pub fn on_cpu<const D: usize>(tensor: &Tensor<D>) -> bool {
    is_cpu(&tensor.device())
}

/// Runs `kernel` on CPU tensors, and tracks gradients if any of them does. The result is a vector or a matrix.
pub fn apply<K: Kernel<N>, const N: usize, const D: usize>(kernel: K, inputs: [Input; N]) -> Tensor<D> {
    let run = |inputs: &[FlexTensor; N], tracked| {
        let (values, width, saved) = kernel.forward(inputs.each_ref().map(FlexTensor::storage), tracked);
        let shape = [values.len() / width, width];
        (FlexTensor::from_data(TensorData::new(values, &shape[..D])), saved)
    };
    let is_tracked = |input: &Input| match input {
        Input::Vector(tensor) => tensor.is_autodiff(),
        Input::Matrix(tensor) => tensor.is_autodiff(),
    };
    if !inputs.iter().any(is_tracked) {
        let inputs = inputs.map(|input| match input {
            Input::Vector(tensor) => primitive(tensor),
            Input::Matrix(tensor) => primitive(tensor),
        });
        return Tensor::from_primitive::<Flex>(run(&inputs, false).0);
    }
    let parts = inputs.map(|input| match input {
        Input::Vector(tensor) => tensor.autodiff().try_into_primitive::<Autodiff<Flex>>().expect(ON_CPU),
        Input::Matrix(tensor) => tensor.autodiff().try_into_primitive::<Autodiff<Flex>>().expect(ON_CPU),
    });
    let nodes = parts.each_ref().map(|tensor| tensor.node());
    let inputs = parts.map(|tensor| in_order(tensor.into_primitive()));
    let (output, saved) = run(&inputs, true);
    let node = Node(kernel).prepare::<NoCheckpointing>(nodes);
    Tensor::from_primitive::<Autodiff<Flex>>(match node.compute_bound().stateful() {
        OpsKind::Tracked(node) => node.finish(Arc::new((inputs, saved)), output),
        OpsKind::UnTracked(node) => node.finish(output),
    })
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

/// The rows of a CPU matrix at `indices`.
pub fn pick_rows(matrix: &Tensor<2>, indices: &[u32]) -> Tensor<2> {
    let ([_, width], all) = (matrix.dims(), primitive(matrix.clone()));
    let values = gather(all.storage(), width, indices);
    Tensor::from_primitive::<Flex>(FlexTensor::from_data(TensorData::new(values, [indices.len(), width])))
}

const ON_CPU: &str = "callers fuse only tensors that are on the CPU";

/// The numbers of a CPU tensor that is not tracked.
pub fn primitive<const D: usize>(tensor: Tensor<D>) -> FlexTensor {
    in_order(tensor.try_into_primitive::<Flex>().expect(ON_CPU))
}

/// Its storage is then its numbers, row after row.
fn in_order(tensor: FlexTensor) -> FlexTensor {
    let is_whole = tensor.layout().contiguous_offsets() == Some((0, tensor.storage::<f32>().len()));
    if is_whole { tensor } else { tensor.to_contiguous() }
}

/// The gradients of the sum of some `losses`.
pub fn backward<const N: usize>(losses: [&Tensor<1>; N]) -> burn::tensor::Gradients {
    if !on_cpu(losses[0]) {
        return losses[1..].iter().fold(losses[0].clone(), |sum, loss| sum + (*loss).clone()).backward();
    }
    apply::<_, N, 1>(Sum, losses.map(|loss| Input::Vector(loss.clone()))).backward()
}

#[derive(Debug)]
struct Sum;

impl<const N: usize> Kernel<N> for Sum {
    type Saved = ();

    fn forward(&self, inputs: [&[f32]; N], _: bool) -> (Vec<f32>, usize, ()) {
        (inputs.map(<[f32]>::to_vec).into_iter().reduce(added).unwrap_or_default(), 1, ())
    }

    fn backward(&self, _: [&[f32]; N], (): (), grad: &[f32], wanted: [bool; N]) -> [Option<Vec<f32>>; N] {
        wanted.map(|is_wanted| is_wanted.then(|| grad.to_vec()))
    }
}

#[derive(Debug)]
struct Node<K>(K);

impl<K: Kernel<N>, const N: usize> Backward<Flex, N> for Node<K> {
    type State = Arc<([FlexTensor; N], K::Saved)>;

    fn backward(self, ops: Ops<Self::State, N>, grads: &mut Gradients, _: &mut Checkpointer) {
        let (inputs, saved) = Arc::into_inner(ops.state).expect("Burn copies no state without checkpointing");
        let grad = in_order(grads.consume::<Flex>(&ops.node));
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
