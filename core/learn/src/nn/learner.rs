//! A network being trained: its flat parameters, Adam's state, and a running average.

use burn::tensor::{Device, Gradients, Tensor};
use offbeat_policy::checkpoint::Checkpoint;
use offbeat_policy::error::Result;
use offbeat_policy::kernel::Mlp;
use offbeat_policy::kernel::optimiser::{AdamStep, CLIP, adam, averaging};

use super::network::forward;
use super::{fused, read, save_or_load, vector};

/// The average of recent parameters is what gets used: it has less of the noise of single
/// batches, and needs no learning-rate schedule, which would depend on the length of the run.
pub struct Learner {
    pub mlp: Mlp,
    lr: f32,
    updates: u64,
    /// Absent only during an update, when the kernels own the buffers and change them in place.
    state: Option<State>,
    /// Those of a stack's members, in place of `lr`.
    schedule: Option<Schedule>,
}

/// For each update and member: the rate and the correction of an [`AdamStep`], and `tau`.
struct Schedule {
    table: Tensor<1>,
    members: usize,
}

/// How far one update goes.
#[derive(Clone, Copy)]
pub struct StepSize {
    pub lr: f32,
    /// A longer gradient is scaled down to this length.
    pub clip: f32,
    /// Polyak averaging: the share of the way that the average moves to the parameters.
    pub tau: f32,
}

struct State {
    /// Tracked by autodiff.
    params: Tensor<1>,
    mean: Tensor<1>,
    square: Tensor<1>,
    average: Tensor<1>,
}

impl State {
    fn of([params, mean, square, average]: [Tensor<1>; 4]) -> Self {
        Self { params: params.autodiff().require_grad(), mean, square, average }
    }

    fn tensors(&self) -> [Tensor<1>; 4] {
        [&self.params, &self.mean, &self.square, &self.average].map(|own| own.clone().without_autodiff())
    }
}

impl Learner {
    pub fn new(mlp: Mlp, params: Vec<f32>, lr: f32, device: &Device) -> Self {
        let params = vector(params, device);
        let state = State::of([params.clone(), params.zeros_like(), params.zeros_like(), params]);
        Self { mlp, lr, updates: 0, state: Some(state), schedule: None }
    }

    /// A stack of the `members`, for up to so many `updates`.
    pub fn stack(members: &[&Self], updates: u64) -> Self {
        let row = |update: u64, member: &Self| {
            let step = AdamStep::new(member.lr, CLIP, member.updates + update);
            [step.rate, step.correction, averaging(member.updates + update)]
        };
        let table =
            (1..=updates).flat_map(|update| members.iter().flat_map(move |member| row(update, member)));
        let joined = |at: usize| {
            Tensor::cat(members.iter().map(|member| member.state().tensors()[at].clone()).collect(), 0)
        };
        let table = vector(table.collect(), &members[0].average().device());
        Self {
            mlp: members[0].mlp.clone(),
            lr: 0.0,
            updates: 0,
            state: Some(State::of([0, 1, 2, 3].map(joined))),
            schedule: Some(Schedule { table, members: members.len() }),
        }
    }

    /// Takes what a `stack` has learned for it, as its `member`.
    pub fn take_from(&mut self, stack: &Self, member: usize) {
        let size = self.mlp.size();
        self.state = Some(State::of(stack.state().tensors().map(|all| all.narrow(0, member * size, size))));
        self.updates += stack.updates;
    }

    fn state(&self) -> &State {
        self.state.as_ref().expect("an update always puts the state back")
    }

    /// The current parameters, tracked for [`Learner::update`].
    pub fn params(&self) -> Tensor<1> {
        self.state().params.clone()
    }

    /// The Polyak average, at the rate of [`averaging`]. It is a critic's target network, and an actor's delivered policy.
    pub fn average(&self) -> Tensor<1> {
        self.state().average.clone()
    }

    /// The outputs of the current parameters.
    pub fn forward(&self, input: Tensor<2>) -> Tensor<2> {
        forward(&self.mlp, self.params(), input)
    }

    /// The same, but the parameters get no gradient from them. `input` may.
    pub fn forward_frozen(&self, input: Tensor<2>) -> Tensor<2> {
        forward(&self.mlp, self.params().without_autodiff(), input)
    }

    /// Likewise for the averaged parameters.
    pub fn forward_averaged(&self, input: Tensor<2>) -> Tensor<2> {
        forward(&self.mlp, self.average(), input)
    }

    /// Reads the averaged parameters back from the device.
    pub async fn averaged(&self) -> Result<Vec<f32>> {
        read(self.average()).await
    }

    /// Likewise for the current ones.
    pub async fn current(&self) -> Result<Vec<f32>> {
        read(self.params()).await
    }

    pub fn save_or_load(&mut self, name: &str, checkpoint: &mut Checkpoint) -> Result<()> {
        let Some(State { params, mean, square, average }) = &mut self.state else { return Ok(()) };
        checkpoint.inside(name, |checkpoint| {
            save_or_load(checkpoint, "params", params)?;
            if checkpoint.is_reading() {
                *params = params.clone().autodiff().require_grad();
            }
            save_or_load(checkpoint, "mean", mean)?;
            save_or_load(checkpoint, "square", square)?;
            save_or_load(checkpoint, "average", average)?;
            checkpoint.value("updates", &mut self.updates)
        })
    }

    /// One step of Adam. Nothing changes if the loss did not depend on this network.
    pub fn update(&mut self, grads: &mut Gradients) {
        self.update_by(grads, StepSize { lr: self.lr, clip: CLIP, tau: averaging(self.updates + 1) });
    }

    /// The same, for a caller that sets the step size.
    pub fn update_by(&mut self, grads: &mut Gradients, StepSize { lr, clip, tau: rate }: StepSize) {
        let Some(grad) = self.state().params.grad_remove(grads) else { return };
        let Some(State { params, mean, square, average }) = self.state.take() else { return };
        self.updates += 1;
        let step = AdamStep::new(lr, clip, self.updates);
        let tensors = [params.without_autodiff(), mean, square, average];
        let row = self.schedule.as_ref().map(|schedule| (schedule, self.updates as usize - 1));
        self.state = Some(State::of(adam_step((step, rate), row, tensors, grad)));
    }
}

/// The next parameters, mean, mean square and average. That last moves the share `rate` of the way. A stack has a `row`
/// of its schedule, which stands in for all but the clipping.
fn adam_step(
    (step, rate): (AdamStep, f32),
    row: Option<(&Schedule, usize)>,
    tensors: [Tensor<1>; 4],
    grad: Tensor<1>,
) -> [Tensor<1>; 4] {
    #[cfg(feature = "gpu")]
    if !fused::on_cpu(&grad) {
        return super::cube::adam_step(
            (step, rate),
            row.map(|(own, row)| (&own.table, own.members, row)),
            tensors,
            grad,
        );
    }
    fused::rewrite(tensors, grad, |mut state, grad| {
        let Some((Schedule { table, members }, row)) = row else { return adam(step, rate, state, grad) };
        let (table, size) = (fused::primitive(table.clone()), grad.len() / members);
        for (member, &[rate, correction, tau]) in
            table.storage().as_chunks().0[row * members..][..*members].iter().enumerate()
        {
            let own = state.each_mut().map(|all| &mut all[member * size..][..size]);
            adam(AdamStep { rate, correction, ..step }, tau, own, &grad[member * size..][..size]);
        }
    })
}

#[cfg(test)]
mod tests {
    use offbeat_policy::kernel::optimiser::{BETAS, EPSILON};
    use offbeat_policy::random::Random;

    use super::super::testing::{assert_close, noise, values};
    use super::*;

    fn adam_step(step: AdamStep, rate: f32, tensors: [Tensor<1>; 4], grad: Tensor<1>) -> [Tensor<1>; 4] {
        super::adam_step((step, rate), None, tensors, grad)
    }

    fn plain_update(
        step: AdamStep,
        rate: f32,
        [params, mean, square, average]: [Tensor<1>; 4],
        grad: Tensor<1>,
    ) -> [Tensor<1>; 4] {
        let length = grad.clone().square().sum().sqrt().clamp_min(step.clip);
        let grad = grad * step.clip / length;
        let mean = mean * BETAS[0] + grad.clone() * (1.0 - BETAS[0]);
        let square = square * BETAS[1] + grad.square() * (1.0 - BETAS[1]);
        let params = params - mean.clone() * step.rate / (square.clone().sqrt() * step.correction + EPSILON);
        let average = average * (1.0 - rate) + params.clone() * rate;
        [params, mean, square, average]
    }

    #[test]
    fn adam_matches_a_hand_calculation() {
        // Gradients 1 and then 3, at rate 0.1: the first step is 0.1, and the second is
        // 0.1 (0.39 / 0.19) / √(0.009999 / 0.001999) = 0.091778.
        let one = |value| vector(vec![value], &Device::flex());
        let tensors = adam_step(AdamStep::new(0.1, CLIP, 1), 1.0, [1.0, 0.0, 0.0, 0.0].map(one), one(1.0));
        let [params, _, _, average] = adam_step(AdamStep::new(0.1, CLIP, 2), 0.5, tensors, one(3.0));
        assert_close(&[values(params)[0], values(average)[0]], &[0.808_222, 0.854_111]);
    }

    #[test]
    fn fused_adam_clipping_and_averaging_match_plain_burn() {
        let [found, expected] = [adam_step, plain_update].map(|update| {
            let mut random = Random::new(3, "test");
            let start = vector(noise(101, &mut random), &Device::flex());
            let mut tensors = [start.clone(), start.zeros_like(), start.zeros_like(), start];
            for count in 1..=30 {
                // Every other gradient is long enough to be clipped.
                let grad = vector(noise(101, &mut random), &Device::flex()) * [0.1, 5.0][count as usize % 2];
                tensors = update(AdamStep::new(0.01, CLIP, count), 0.2, tensors, grad);
            }
            tensors.map(values)
        });
        found.iter().zip(&expected).for_each(|(found, expected)| assert_close(found, expected));
    }
}
