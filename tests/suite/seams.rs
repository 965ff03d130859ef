//! A policy that is no network, an estimator from outside the core, and a session that is stepped by hand.

use std::sync::Arc;

use offbeat_core::run::{Job, Next, Opened, Progress};
use offbeat_core::session::{self, Host, Memory, Session, Storage};
use offbeat_core::{ActionSpace, Error, Result};
use offbeat_data::{DataConfig, Dataset, Shape};
use offbeat_evaluate::{
    Assessment, Doubt, Estimate, Estimator, EstimatorRow, Evaluation, Nuisance, Query, Reason, Sample,
    Verdict,
};
use offbeat_policy::Policy;
use offbeat_policy::task::Task;
use offbeat_tests::tables::generated;
use offbeat_tests::{job, load_files};
use pollster::block_on;

/// Action 1 earns 2 more than action 0, and the log tosses a coin. So always taking one gains or loses 1.
fn coin_tosses() -> Dataset {
    let table = generated("x,action,reward", 1500, 1, |_, random| {
        let (x, action) = (random.normal(), random.below(2));
        format!("{x:.3},{action},{:.3}", x + 2.0 * action as f64 + random.normal())
    });
    load_files(&[("log.csv", table.as_bytes())], &job(&["data.obs=x"]).data, 1 << 16).unwrap()
}

struct Constant {
    code: f64,
    space: ActionSpace,
    names: [String; 1],
}

fn always(code: f64) -> Arc<dyn Policy> {
    Arc::new(Constant { code, space: ActionSpace::discrete(vec![0, 1]), names: ["x".into()] })
}

impl Policy for Constant {
    fn action_space(&self) -> &ActionSpace {
        &self.space
    }

    fn step_names(&self) -> &[String] {
        &self.names
    }

    fn actions(&self, rows: &[f64]) -> Result<Vec<f64>> {
        Ok(vec![self.code; rows.len()])
    }
}

fn evaluation() -> Evaluation {
    Evaluation::new(&*always(0.0), &coin_tosses(), &job(&["evaluation.models=5"]).evaluation, 0, None)
        .unwrap()
}

#[test]
fn a_constant_policy_is_judged_on_the_whole_log() {
    let mut evaluation = evaluation();
    for (code, truth, verdict) in [(1.0, 1.0, Verdict::Better), (0.0, -1.0, Verdict::Worse)] {
        let found = block_on(evaluation.evaluate(always(code))).unwrap();
        let gain = found.gain.unwrap();
        assert_eq!((found.verdict, found.episodes), (verdict, 1500));
        assert!(gain.low < truth && truth < gain.high && gain.half_width() < 0.4, "{gain:?}");
    }
    let refusal = block_on(evaluation.evaluate(always(7.0))).unwrap_err();
    assert!(matches!(&refusal, Error::Failed(message) if message.contains("the choices 0, 1")), "{refusal}");
}

/// Gives each decision the mean reward of the policy's choice. With `DOUBTS`, it cannot confirm a gain.
struct MeanReward<const DOUBTS: bool>([f64; 2]);

impl<const DOUBTS: bool> Estimator for MeanReward<DOUBTS> {
    type Scores = Vec<f64>;

    fn fit(nuisance: &Nuisance) -> Self {
        let Sample { actions, rewards, .. } = &nuisance.data.sample;
        Self([0.0, 1.0].map(|choice| {
            let own: Vec<_> = rewards
                .iter()
                .zip(actions)
                .filter(|(_, action)| **action == choice)
                .map(|(reward, _)| *reward)
                .collect();
            offbeat_policy::stats::mean(&own)
        }))
    }

    async fn score(&self, query: Query<'_>) -> Result<Vec<f64>> {
        let sample = &query.nuisance.data.sample;
        let choices = sample.policy_actions(query.policy, &sample.obs, None)?;
        Ok(choices.into_iter().map(|choice| self.0[choice as usize]).collect())
    }

    fn pool(folds: &[(&Sample, &Vec<f64>)]) -> Estimate {
        let returns = folds.iter().map(|(sample, returns)| (*sample, &returns[..]));
        Estimate {
            headline: Some(EstimatorRow::of_returns("mean_reward", "Mean reward", returns, String::new())),
            doubts: DOUBTS.then_some(Doubt::Unsettled).into_iter().collect(),
            ..Estimate::default()
        }
    }
}

fn judged_with<E: Estimator>() -> Assessment {
    block_on(evaluation().with::<E>().evaluate(always(1.0))).unwrap()
}

#[test]
fn a_further_estimator_counts_in_the_verdict_and_so_does_its_doubt() {
    let (found, log) = (judged_with::<MeanReward<false>>(), coin_tosses());
    let view = log.view();
    let taken: Vec<_> =
        view.steps().filter(|step| view.action(*step) == [1.0]).map(|step| view.reward(step)).collect();
    let row = found.estimators.iter().find(|row| row.name == "mean_reward").unwrap();
    assert!((row.value.unwrap() - taken.iter().sum::<f64>() / taken.len() as f64).abs() < 1e-9);
    let [own, all] = [row.gain, found.gain].map(Option::unwrap);
    assert!(
        all.low <= own.low
            && own.high <= all.high
            && matches!(found.reasons[0], Reason::Gain { methods: 3, .. })
    );

    let doubted = judged_with::<MeanReward<true>>();
    assert_eq!((doubted.verdict, &doubted.reasons[0]), (Verdict::CannotTell, &Reason::Unsettled));
}

/// The least that a host is: no threads, no clock and no files.
#[derive(Clone, Copy)]
struct Plain;

impl Host for Plain {
    fn read_log(&self, _: offbeat_core::pipeline::Role, _: &DataConfig) -> Result<Dataset> {
        Ok(coin_tosses())
    }

    fn open_device(&self, job: &Job, log: Option<&Shape>) -> Result<Opened> {
        job.open_device(log, 1)
    }

    fn show(&self, _: Progress) -> Result<()> {
        Ok(())
    }

    fn for_trial(&self) -> Self {
        Self
    }

    async fn run_tasks<T: Send>(&self, _: &mut [Task<T>]) -> Result<()> {
        Ok(())
    }

    async fn drive(&self, session: &mut dyn Session, storage: &dyn Storage) -> Result<f64> {
        while session.advance(storage).await? != Next::Done {}
        Ok(0.0)
    }
}

#[test]
fn one_loop_drives_a_run_on_a_log_and_one_in_a_simulator() {
    let on_log = job(&["steps=100", "evaluation.enabled=false"]);
    let online = job(&["algo=dqn", "env.id=cartpole", "steps=1200", "evaluation.episodes=2"]);
    for job in [on_log, online] {
        let (mut session, storage): (_, &dyn Storage) =
            (block_on(session::open(&job, None, &Plain)).unwrap(), &Memory::default());
        let outcome = block_on(session::run(&Plain, &mut *session, storage)).unwrap();
        assert_eq!(serde_json::to_value(outcome).unwrap()["steps"], job.steps);
        assert_eq!(storage.read_policies().unwrap()[0].origin.algo, job.algo.as_str());
        assert!(storage.has(session::REPORT_FILE) && storage.has(session::JOB_FILE));
    }
}
