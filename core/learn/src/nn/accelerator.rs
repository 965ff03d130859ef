//! Lets the evaluation, which has no tensors, fit its networks on a device.

use std::pin::Pin;
use std::sync::Arc;

use offbeat_policy::error::Result;
use offbeat_policy::kernel::Mlp;
use offbeat_policy::kernel::fit::{Accelerator, DeviceLearner};
use offbeat_policy::space::Head;

use super::formula::{Formula, Scaled, SquaredError};
use super::head::Distribution;
use super::learner::Learner;
use super::stacking::{MAX_MEMBERS, StackQueue, Ticket, interleave};
use super::{Device, matrix};

struct OnDevice(Device, StackQueue<Member>);

pub fn accelerator(device: &Device) -> Arc<dyn Accelerator> {
    Arc::new(OnDevice(device.clone(), StackQueue::default()))
}

impl Accelerator for OnDevice {
    fn learner(&self, mlp: Mlp, params: Vec<f32>, lr: f32) -> Box<dyn DeviceLearner> {
        Box::new(Regressor { learner: Some(Learner::new(mlp, params, lr, &self.0)), ticket: self.1.ticket() })
    }
}

/// With its batches of inputs and targets.
type Member = (Learner, Vec<[Vec<f32>; 2]>);

struct Regressor {
    /// Absent while it is in the queue.
    learner: Option<Learner>,
    ticket: Option<Ticket<Member>>,
}

fn train(members: &mut [Member], head: Option<Head>) {
    let (count, updates) = (members.len(), members[0].1.len());
    let mut stack = Learner::stack(&members.iter().map(|(own, _)| own).collect::<Vec<_>>(), updates as u64);
    let (device, widths) = (stack.average().device(), [stack.mlp.inputs(), head.map_or(1, Head::targets)]);
    for update in 0..updates {
        let [inputs, targets] = [0, 1].map(|part| {
            let lists: Vec<_> = members.iter().map(|(_, batches)| &batches[update][part]).collect();
            matrix(interleave(&lists, widths[part]), widths[part], &device)
        });
        let outputs = stack.forward(inputs);
        let losses = match head {
            Some(head) => Scaled(-1.0).means(count, [head.log_prob(outputs, targets)], []),
            None => SquaredError.means(count, [outputs], [targets]),
        };
        stack.update(&mut losses.backward());
    }
    members.iter_mut().enumerate().for_each(|(member, (own, _))| own.take_from(&stack, member));
}

impl DeviceLearner for Regressor {
    fn train(
        &mut self,
        batches: Vec<[Vec<f32>; 2]>,
        head: Option<Head>,
    ) -> Pin<Box<dyn Future<Output = Result<Vec<f32>>> + Send + '_>> {
        Box::pin(async move {
            let mut member = (self.learner.take().expect("each call puts it back"), batches);
            let mut result = Ok(());
            if let Some(ticket) = &self.ticket {
                let sizes: Vec<_> = member.1.iter().map(|[inputs, _]| inputs.len()).collect();
                let key = format!("{:?} {head:?} {sizes:?}", member.0.mlp);
                (member, result) = ticket.run(&key, member, MAX_MEMBERS, |members| train(members, head));
            } else {
                train(std::slice::from_mut(&mut member), head);
            }
            let learner = self.learner.insert(member.0);
            result?;
            learner.averaged().await
        })
    }
}

#[cfg(test)]
mod tests {
    use offbeat_policy::kernel::initial::initial_params;
    use offbeat_policy::random::Random;

    use super::super::testing::{assert_close, noise, values};
    use super::*;

    #[test]
    fn threads_that_share_a_device_each_get_their_own_network_back() {
        super::super::allow_stacks(|| std::thread::sleep(std::time::Duration::from_millis(1)));
        let fit = |device: &dyn Accelerator, seed: u64| {
            let (mlp, mut random) = (Mlp::new(3, &[9], 1), Random::new(seed, "test"));
            let mut learner = device.learner(mlp.clone(), initial_params(&mlp, &mut random), 0.01);
            move || {
                let round = |_| {
                    let batches =
                        (0..3).map(|_| [3, 1].map(|width| noise(20 * width, &mut random))).collect();
                    pollster::block_on(learner.train(batches, None)).unwrap()
                };
                // They end at different times.
                (0..=seed).flat_map(round).collect::<Vec<_>>()
            }
        };
        let shared = accelerator(&Device::flex());
        let together = [0, 1, 2].map(|seed| fit(&*shared, seed)).map(std::thread::spawn);
        for (seed, thread) in (0..).zip(together) {
            assert_close(&thread.join().unwrap(), &fit(&*accelerator(&Device::flex()), seed)());
        }
    }

    #[test]
    fn members_of_a_stack_learn_what_they_would_alone() {
        for head in [None, Some(Head::gaussian(2))] {
            let member = |seed: u64| {
                let (mlp, random) =
                    (Mlp::new(3, &[9, 7], head.map_or(1, Head::outputs)), &mut Random::new(seed, "test"));
                let batches = (0..4)
                    .map(|_| [3, head.map_or(1, Head::targets)].map(|width| noise(20 * width, random)))
                    .collect();
                (
                    Learner::new(
                        mlp.clone(),
                        initial_params(&mlp, random),
                        0.01 * seed as f32,
                        &Device::flex(),
                    ),
                    batches,
                )
            };
            let [mut together, mut alone] = [(); 2].map(|()| [1, 2, 3].map(member));
            // The first is further on than the others.
            [&mut together, &mut alone].into_iter().for_each(|members| train(&mut members[..1], head));
            train(&mut together, head);
            alone.chunks_mut(1).for_each(|one| train(one, head));
            for ((found, _), (expected, _)) in together.iter().zip(&alone) {
                assert_close(&values(found.average()), &values(expected.average()));
            }
        }
    }
}
