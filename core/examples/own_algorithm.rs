//! REINFORCE (Williams, 1992) on CartPole: after each episode, make the choices before high returns more likely.

use offbeat_core::online::{Algorithm, Model, Run, Transition};
use offbeat_core::{Action, Result};

/// The episode so far, as observations, choices and rewards. One is enough for one copy of the environment.
#[derive(Default)]
struct Reinforce(Vec<(Vec<f64>, bool, f64)>);

/// The chance of the second of two choices.
fn chance(model: &Model, obs: &[f64]) -> Result<f64> {
    let outputs = model.outputs(obs)?;
    Ok(1.0 / (1.0 + f64::from(outputs[0] - outputs[1]).exp()))
}

impl Algorithm for Reinforce {
    fn act(&mut self, model: &mut Model, obs: &[f64]) -> Result<Action> {
        Ok(Action::Discrete((model.uniform() < chance(model, obs)?).into()))
    }

    fn learn(&mut self, model: &mut Model, step: &Transition) -> Result<()> {
        self.0.push((step.obs.to_vec(), step.action == Action::Discrete(1), step.reward));
        if !step.terminated && !step.truncated {
            return Ok(());
        }
        let (mut steps, mut later) = (std::mem::take(&mut self.0), 0.0);
        for (_, _, reward) in steps.iter_mut().rev() {
            later = *reward + 0.99 * later;
            *reward = later;
        }
        let usual = steps.iter().map(|step| step.2).sum::<f64>() / steps.len() as f64;
        let (mut rows, mut slopes) = (Vec::new(), Vec::new());
        for (obs, second, earned) in steps {
            let slope = ((chance(model, &obs)? - f64::from(second)) * (earned - usual)) as f32;
            rows.extend(obs);
            slopes.extend([-slope, slope]);
        }
        model.descend(&rows, &slopes, 0.002)
    }
}

fn main() -> Result<()> {
    let job = "steps = 60000\nenv = { id = 'cartpole', count = 1 }";
    let trained = Run::new(job)?.algorithm(Reinforce::default).train()?;
    println!("mean return: {:?}", trained.mean_return);
    Ok(())
}
