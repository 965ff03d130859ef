//! One or two networks as one operation.

use burn::backend::autodiff::checkpoint::base::Checkpointer;
use burn::backend::autodiff::grads::Gradients;
use burn::backend::autodiff::ops::{Backward, Ops};
use burn::backend::{Cube, Shape, TensorMetadata};
use burn::tensor::Tensor;
use burn_cubecl::cubecl::{CubeCount, CubeDim};
use burn_cubecl::kernel::into_contiguous;
use burn_cubecl::tensor::CubeTensor;
use offbeat_policy::kernel::Mlp;

use super::launch::{empty, parent, primitive, tracked};
use super::layers::{layers, weight_gradients};
use super::plan::{Networks, Pass, TILE};
use super::product::UNITS;
use crate::nn::fused::on_cpu;
use crate::nn::gpu::MAX_BUFFER;

/// A launch has at most 65,535 cubes along one side.
const MAX_ROWS: usize = 1 << 20;

/// The outputs of one or two networks, side by side, unless the kernels cannot give them. A network takes a row of `obs`
/// if there are any, which are repeated and get no gradient, and then as many columns of `actions` as it has room for.
pub fn networks(
    mlp: &Mlp,
    params: &[Tensor<1>],
    obs: Option<&Tensor<2>>,
    actions: &Tensor<2>,
) -> Option<Tensor<2>> {
    let ([rows, action_width], count) = (actions.dims(), params.len());
    let (obs_width, is_tracked) =
        (obs.map_or(0, |obs| obs.dims()[1]), params.iter().any(Tensor::is_autodiff) || actions.is_autodiff());
    let networks = Networks {
        mlp: mlp.clone(),
        count,
        members: params[0].dims()[0] / mlp.size(),
        obs_width,
        action_width,
        is_tracked,
    };
    let size = (count * rows).saturating_mul(networks.stride());
    if on_cpu(actions) || !(1..=MAX_ROWS).contains(&rows) || size > MAX_BUFFER {
        return None;
    }
    let [first, second] = [0, count - 1].map(|at| into_contiguous(primitive(&params[at])));
    let back = into_contiguous(primitive(actions));
    let front = obs.map_or_else(|| back.clone(), |obs| into_contiguous(primitive(obs)));
    let (records, outputs) = (empty(&first, [size]), empty(&first, [rows, count * mlp.outputs()]));
    launch(networks.forward_passes(), &networks, [&first, &second, &front, &back, &records, &outputs]);
    if !is_tracked {
        return Some(Tensor::from_primitive::<Cube>(outputs));
    }
    let other = params.get(1).cloned().unwrap_or_else(|| params[0].clone().without_autodiff());
    Some(tracked(
        networks,
        [parent(&params[0]), parent(&other), parent(actions)],
        [first, second, records],
        outputs,
    ))
}

fn cubes(counts: [usize; 3]) -> (CubeCount, CubeDim) {
    let [x, y, z] = counts.map(|count| count as u32);
    (CubeCount::Static(x, y, z), CubeDim::new_2d(UNITS as u32, UNITS as u32))
}

/// `tensors` are those of [`layers`], in its order.
fn launch(passes: Vec<(Pass, usize)>, networks: &Networks, tensors: [&CubeTensor; 6]) {
    let [front_rows, rows] = [2, 3].map(|at| tensors[at].shape()[0]);
    let rows = rows / networks.members;
    for (pass, tiles) in passes {
        let (count, units) = cubes([rows.div_ceil(TILE), tiles, networks.members * networks.count]);
        let [first, second, front, back, records, outputs] = tensors.map(|own| own.clone().into_buffer_arg());
        layers::launch(
            &tensors[0].client,
            count,
            units,
            first,
            second,
            front,
            back,
            records,
            outputs,
            rows,
            front_rows,
            pass,
        );
    }
}

impl Networks {
    /// Each network's, from records that hold the deltas. A network that is not there gets one number.
    fn of_params(&self, records: CubeTensor, rows: usize, shape: Shape) -> [CubeTensor; 2] {
        let grads = [
            empty(&records, shape.clone()),
            empty(&records, if self.count > 1 { shape } else { [1].into() }),
        ];
        let plan = self.gradients(rows);
        let widest =
            plan.layers.iter().fold([0; 2], |[x, y], layer| [x.max(layer.inputs + 1), y.max(layer.outputs)]);
        let (count, units) = cubes([
            widest[0].div_ceil(TILE),
            widest[1].div_ceil(TILE),
            self.members * self.count * plan.layers.len(),
        ]);
        let [first, second] = grads.clone().map(CubeTensor::into_buffer_arg);
        weight_gradients::launch(
            &grads[0].client,
            count,
            units,
            records.into_buffer_arg(),
            first,
            second,
            rows,
            plan,
        );
        grads
    }

    /// From the gradients of each network's input, side by side.
    fn of_actions(&self, of_inputs: Tensor<2>) -> Tensor<2> {
        let Self { mlp, count, obs_width, action_width, .. } = self;
        let ([rows, _], used) = (of_inputs.dims(), mlp.inputs() - obs_width);
        let own =
            (0..*count).map(|network| of_inputs.clone().narrow(1, network * mlp.inputs() + obs_width, used));
        let unused =
            (used < *action_width).then(|| Tensor::zeros([rows, action_width - used], &of_inputs.device()));
        Tensor::cat(own.reduce(Tensor::add).into_iter().chain(unused).collect(), 1)
    }
}

impl Backward<Cube, 3> for Networks {
    type State = [CubeTensor; 3];

    fn backward(self, ops: Ops<Self::State, 3>, grads: &mut Gradients, _: &mut Checkpointer) {
        let ([first, second, records], grad) = (ops.state, into_contiguous(grads.consume::<Cube>(&ops.node)));
        let ([own, other, actions], rows) = (ops.parents, grad.shape()[0]);
        let of_inputs =
            empty(&first, if actions.is_some() { [rows, self.count * self.mlp.inputs()] } else { [1, 1] });
        launch(
            self.backward_passes(actions.is_some()),
            &self,
            [&first, &second, &grad, &grad, &records, &of_inputs],
        );
        if let Some(actions) = actions {
            grads.register::<Cube>(
                actions.id,
                primitive(&self.of_actions(Tensor::from_primitive::<Cube>(of_inputs))),
            );
        }
        if own.is_some() || other.is_some() {
            for (parent, grad) in
                [own, other].into_iter().zip(self.of_params(records, rows / self.members, first.shape()))
            {
                if let Some(parent) = parent {
                    grads.register::<Cube>(parent.id, grad);
                }
            }
        }
    }
}
