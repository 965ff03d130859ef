//! Lowers the learning rate as SAC learns, counts good episodes, and stops once the pendulum stays up.

use offbeat_core::Result;
use offbeat_core::online::{Control, Episode, Hook, Iteration, Run};

struct Coach;

impl Hook for Coach {
    fn on_episode_end(&mut self, episode: &Episode, control: &mut Control) -> Result<()> {
        control.metric("good_share", f64::from(episode.total_reward > -300.0));
        Ok(())
    }

    fn on_iteration(&mut self, iteration: &Iteration, control: &mut Control) -> Result<()> {
        control.set("lr", 0.001 / (1.0 + iteration.step as f64 / 20_000.0));
        if iteration.metrics.get("evaluation_return").is_some_and(|earned| *earned > -250.0) {
            control.stop();
        }
        Ok(())
    }
}

fn main() -> Result<()> {
    let trained = Run::new("algo = 'sac'\nsteps = 30000\nenv.id = 'pendulum'")?.hook(Coach).train()?;
    for line in &trained.iterations {
        println!("step {}: {:?} of the episodes were good", line.step, line.metrics.get("custom/good_share"));
    }
    Ok(())
}
