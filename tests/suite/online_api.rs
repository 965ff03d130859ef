//! Online training through the crate's public interface.

use std::cell::RefCell;
use std::rc::Rc;

use offbeat_core::online::{
    Algorithm, Control, Env, Episode, Hook, Iteration, Model, Reply, Run, Transition,
};
use offbeat_core::{Action, ActionSpace, Result};

/// An action above 0 takes 2 and ends the episode. Any other earns 1, and may go on for ever.
struct Patience(ActionSpace);

fn takes(action: &Action) -> bool {
    action.numbers()[0] > 0.0
}

impl Env for Patience {
    fn actions(&self) -> ActionSpace {
        self.0.clone()
    }

    fn reset(&mut self, _: u64) -> Result<Vec<f64>> {
        Ok(vec![0.0])
    }

    fn step(&mut self, action: &Action) -> Result<Reply> {
        let mut reply = Reply::new(vec![0.0], if takes(action) { 2.0 } else { 1.0 });
        reply.terminated = takes(action);
        reply.info.push(("waited".into(), f64::from(!takes(action))));
        Ok(reply)
    }
}

fn choosing() -> Patience {
    Patience(ActionSpace::discrete(vec![0, 1]))
}

/// With episodes of one step, waiting pays only if the value after the time limit counts.
#[test]
fn every_algorithm_bootstraps_at_a_time_limit_and_not_at_an_ending() {
    for (algo, steps) in [("sac", 4000), ("dqn", 4000), ("ppo", 60_000)] {
        for (gamma, is_taken) in [(0.9, false), (0.1, true)] {
            let job = format!(
                "algo = '{algo}'\nsteps = {steps}\nparams.gamma = {gamma}\nenv.time_limit = 1\nevaluation.enabled = false"
            );
            let job = if algo == "ppo" { job + "\nparams.entropy_coeff = 0.3" } else { job };
            let make = move || {
                if algo == "sac" {
                    Patience(ActionSpace::continuous(vec![-1.0], vec![1.0]))
                } else {
                    choosing()
                }
            };
            let trained = Run::new(&job).unwrap().env(make).train().unwrap();
            assert_eq!(takes(&trained.policies[0].act(&[0.0]).unwrap()), is_taken, "{algo} with {gamma}");
        }
    }
}

struct Freezer;

impl Hook for Freezer {
    fn on_episode_end(&mut self, episode: &Episode, control: &mut Control) -> Result<()> {
        control.metric(
            "unexplained",
            episode.total_reward - episode.info_sums["waited"] - 2.0 * (1.0 - episode.info["waited"]),
        );
        Ok(())
    }

    fn on_iteration(&mut self, iteration: &Iteration, control: &mut Control) -> Result<()> {
        control.checkpoint();
        match iteration.step {
            4000 => control.set("lr", 1e-30),
            6000 => control.stop(),
            _ => {}
        }
        Ok(())
    }
}

#[test]
fn a_hook_adds_metrics_changes_the_rate_keeps_checkpoints_and_stops() {
    let trained = Run::new("env.time_limit = 5").unwrap().env(choosing).hook(Freezer).train().unwrap();
    let metric = |name: &str| trained.iterations.iter().map(|line| line.metrics[name]).collect::<Vec<_>>();
    assert_eq!(metric("custom/unexplained"), [0.0; 3]);
    assert_eq!(metric("kl").iter().map(|kl| *kl > 1e-6).collect::<Vec<_>>(), [true, true, false]);
    assert_eq!(trained.checkpoints.iter().map(|(step, _)| *step).collect::<Vec<_>>(), [2000, 4000, 6000]);
    assert_eq!(trained.iterations[2].metrics["evaluation_step"], 6000.0);
}

/// Observes its steps so far.
struct Counter(f64);

impl Env for Counter {
    fn actions(&self) -> ActionSpace {
        ActionSpace::discrete(vec![3, 7])
    }

    fn reset(&mut self, _: u64) -> Result<Vec<f64>> {
        self.0 = 0.0;
        Ok(vec![0.0])
    }

    fn step(&mut self, action: &Action) -> Result<Reply> {
        self.0 += 1.0;
        Ok(Reply::new(vec![self.0], action.numbers()[0]))
    }
}

/// Always makes one choice, notes what it is shown, and raises the second output.
struct Recorder(i64, Rc<RefCell<Vec<[f64; 4]>>>);

impl Algorithm for Recorder {
    fn act(&mut self, _: &mut Model, _: &[f64]) -> Result<Action> {
        Ok(Action::Discrete(self.0))
    }

    fn learn(&mut self, model: &mut Model, step: &Transition) -> Result<()> {
        self.1.borrow_mut().push([step.obs[0], step.reward, step.next_obs[0], step.truncated.into()]);
        model.metric("reward", step.reward as f32);
        model.descend(step.obs, &[1.0, -1.0], 0.1)
    }
}

#[test]
fn an_own_algorithm_sees_the_true_last_observation_and_trains_the_policy() {
    let seen = Rc::new(RefCell::default());
    let train = |choice| {
        let (run, seen) = (Run::new("steps = 3\nenv = { time_limit = 2, count = 1 }").unwrap(), seen.clone());
        run.env(|| Counter(0.0)).algorithm(move || Recorder(choice, seen.clone())).train()
    };
    let trained = train(3).unwrap();
    assert_eq!((trained.mean_return, trained.iterations[0].metrics["reward"]), (Some(14.0), 3.0));
    assert_eq!(seen.take(), [[0.0, 3.0, 1.0, 0.0], [1.0, 3.0, 2.0, 1.0], [0.0, 3.0, 1.0, 0.0]]);
    assert!(train(4).unwrap_err().to_string().contains("the choices 3, 7"));

    // One step teaches PPO nothing, so only the policy that it starts from can earn that.
    let run = Run::new("steps = 1\nenv.time_limit = 2").unwrap().env(|| Counter(0.0));
    let continued = run.start_from(trained.policies[0].clone()).train().unwrap();
    assert_eq!(continued.mean_return, Some(14.0));
    // The first run acted on 1. Nothing acts on 2, which ends an episode.
    assert_eq!([1.0, 2.0].map(|obs| continued.policies[0].unfamiliar(&[obs])), [vec![], vec![0]]);
}
