//! PPO learns to hold a room at 21 degrees, in an environment that is written here.

use offbeat_core::online::{Env, Reply, Run};
use offbeat_core::{Action, ActionSpace, Result};

#[derive(Default)]
struct Room {
    degrees: f64,
}

impl Env for Room {
    fn actions(&self) -> ActionSpace {
        ActionSpace::continuous(vec![0.0], vec![5.0])
    }

    fn reset(&mut self, seed: u64) -> Result<Vec<f64>> {
        self.degrees = 15.0 + (seed % 12) as f64;
        Ok(vec![self.degrees])
    }

    fn step(&mut self, action: &Action) -> Result<Reply> {
        let kilowatts = if let Action::Continuous(amounts) = action { amounts[0] } else { 0.0 };
        self.degrees += 0.5 * kilowatts - 0.1 * (self.degrees - 5.0);
        let mut reply = Reply::new(vec![self.degrees], -(self.degrees - 21.0).abs());
        reply.info.push(("kilowatts".into(), kilowatts));
        Ok(reply)
    }
}

fn main() -> Result<()> {
    let trained = Run::new("steps = 40000\nenv.time_limit = 50")?.env(Room::default).train()?;
    for degrees in [18.0, 21.0, 24.0] {
        println!("at {degrees} degrees: {:?}", trained.policies[0].act(&[degrees])?);
    }
    Ok(())
}
