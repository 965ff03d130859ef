//! Compares verdicts with the truth, on simulated logs whose true gain is known.

pub mod grid;
pub mod targets;

use std::cell::Cell;
use std::sync::Arc;

use grid::{LOGGERS, Logger, SHAPES, Shape, Skill, UNBROKEN_STEPS, WORLDS, World};
use offbeat_evaluate::{Assessment, Evaluation};
use offbeat_policy::TrainedPolicy;
use offbeat_policy::random::Random;
use offbeat_policy::stats::mean;
use pollster::block_on;

use crate::scenario::Scenario;
use crate::{load, run, train};

/// The steps after which another controller may take over an unbroken log.
const SHIFT: usize = 200;
const SKILLS: [Skill; 3] = [Skill::Bad, Skill::Usual, Skill::Good];

/// One log, and what is judged on it.
#[derive(Clone, Copy, Debug)]
pub struct Setup {
    pub world: World,
    pub logger: Logger,
    pub shape: Shape,
    pub seed: u64,
    /// Whether `auto` learns from the log. Otherwise it judges clones of a bad, the usual and a good controller.
    pub auto: bool,
}

pub struct Case {
    pub setup: Setup,
    /// `None` for `auto`.
    pub target: Option<Skill>,
    pub truth: f64,
    /// From random actions to the best controller.
    pub range: f64,
    pub found: Assessment,
    /// The algorithm that `auto` delivered.
    pub algo: String,
}

/// Every logger in every shape, each in two worlds, and in one of those with `auto`. The noisy logger's
/// larger logs come in all worlds. Further rounds take other worlds and seeds.
pub fn setups(round: usize) -> Vec<Setup> {
    let mut all = Vec::new();
    for (row, logger) in LOGGERS.into_iter().enumerate() {
        for (column, shape) in SHAPES.into_iter().enumerate() {
            let worlds: Vec<_> = WORLDS.into_iter().filter(|world| world.takes(shape)).collect();
            let in_all = logger == Logger::Noisy && matches!(shape, Shape::Episodes(50..));
            for turn in 0..if in_all { worlds.len() } else { 2 } {
                let offset = if in_all { turn } else { turn * (worlds.len() / 2) };
                let world = worlds[(row + column + round + offset) % worlds.len()];
                let seed = (1000 * round + all.len()) as u64;
                let autos =
                    [false, true].into_iter().filter(|auto| !auto || in_all || turn == (row + round) % 2);
                all.extend(autos.map(|auto| Setup { world, logger, shape, seed, auto }));
            }
        }
    }
    // Single decisions have another method, and `tests/python/decisions.py` measures that.
    all.retain(|setup| setup.world != World::Offers);
    all
}

impl Setup {
    fn scenario(self) -> Scenario {
        let scenario = self.world.scenario(self.shape);
        if self.logger == Logger::NoEffect {
            scenario.deaf(self.world.controller(Skill::Usual, 1.0))
        } else {
            scenario
        }
    }

    /// The log's episodes, or its shifts if it is unbroken.
    fn parts(self) -> usize {
        match self.shape {
            Shape::Episodes(count) => count,
            Shape::Ragged => 60,
            Shape::Unbroken => UNBROKEN_STEPS / SHIFT,
        }
    }

    fn log(self, scenario: &Scenario) -> String {
        let controllers = SKILLS.map(|skill| self.world.controller(skill, self.logger.noise()));
        let skill = |part: usize| self.logger.skill(part, self.parts()) as usize;
        if self.shape == Shape::Unbroken {
            let steps = Cell::new(0);
            let act = |obs: &[f64], random: &mut Random| {
                controllers[skill(steps.replace(steps.get() + 1) / SHIFT)](obs, random)
            };
            return scenario.log(&act, 1, self.seed);
        }
        (0..self.parts())
            .map(|part| scenario.log(&*controllers[skill(part)], 1, (self.seed << 16) + part as u64))
            .collect()
    }

    /// A policy that acts as a controller does without its noise.
    fn clone_of(self, skill: Skill) -> TrainedPolicy {
        let scenario = self.world.scenario(Shape::Episodes(0));
        let episodes = if self.world == World::Offers { 5000 } else { 100 };
        let log = scenario.log(&*self.world.controller(skill, 0.5), episodes, u64::MAX - 1);
        let mut job = scenario.job(&["algo=bc", "steps=1500"]);
        job.data.time_limit = None;
        train(&job, &log)
    }

    /// `settings` are keys of the job.
    pub fn cases(self, settings: &[&str]) -> Vec<Case> {
        let (scenario, seed) = (self.scenario(), format!("seed={}", self.seed));
        let job = scenario.job(&[&["algo=auto", "evaluation.enabled=true", &seed], settings].concat());
        let (log, value) =
            (self.log(&scenario), |skill, noise| scenario.value(&*self.world.controller(skill, noise)));
        let skills: Vec<_> = (0..self.parts()).map(|part| self.logger.skill(part, self.parts())).collect();
        let values =
            SKILLS.map(|skill| if skills.contains(&skill) { value(skill, self.logger.noise()) } else { 0.0 });
        let behaviour = mean(&skills.iter().map(|skill| values[*skill as usize]).collect::<Vec<_>>());
        let range = value(Skill::Best, 0.0) - value(Skill::Usual, 10.0);
        let case = |target, policy: &TrainedPolicy, found: Assessment, algo| {
            // In an unbroken log the truth is the long run's, per block.
            let scale = found.block.map_or(1.0, |block| block as f64 / UNBROKEN_STEPS as f64);
            let truth =
                if self.logger == Logger::NoEffect { 0.0 } else { scenario.policy_value(policy) - behaviour };
            Case { setup: self, target, truth: scale * truth, range: scale * range, found, algo }
        };
        if self.auto {
            let pipeline = run(&job, &log);
            let outcome = pipeline.outcome(0.0, "cpu");
            return vec![case(None, &pipeline.learned().policy, outcome.evaluation.unwrap(), outcome.algo)];
        }
        let (policies, dataset) = (SKILLS.map(|skill| self.clone_of(skill)), load(&log, &job.data).unwrap());
        let mut evaluation =
            Evaluation::new(&policies[0], &dataset, &job.evaluation, job.seed, None).unwrap();
        let judge = |(skill, policy): (Skill, &TrainedPolicy)| {
            case(
                Some(skill),
                policy,
                block_on(evaluation.evaluate(Arc::new(policy.clone()))).unwrap(),
                String::new(),
            )
        };
        SKILLS.into_iter().zip(&policies).map(judge).collect()
    }
}
