"""Environments and callbacks that are objects, and runs that the caller advances."""

import random
import shutil
from pathlib import Path

import numpy as np
import offbeat
import optuna
import pytest
from command import offbeat as command
from command import weights
from worlds import QUICK, Guess

pytestmark = pytest.mark.filterwarnings("ignore:The policy was trained in a simulator")


def learned(run):
    return weights(run.folder / "policy.safetensors")


def test_a_class_an_object_a_worker_and_the_command_learn_the_same():
    class Local(Guess):
        """No other process can import it."""

    file = f"python:{Path(__file__).with_name('worlds.py')}:Guess"
    named = offbeat.train(env=file, workers=1, **QUICK, out="named")
    command("train", "named/job.toml", "--out", "again")
    assert Path("again/policy.safetensors").read_bytes() == named.policy.to_bytes()
    random.seed(5)
    np.random.seed(5)
    before = random.getstate(), np.random.get_state()[1].tolist()
    for more in [{"env": Local}, {"env": Local()}, {"env": lambda: Local(), "workers": 1}]:
        assert learned(offbeat.train(**more, **QUICK)) == learned(named)
    assert (random.getstate(), np.random.get_state()[1].tolist()) == before
    assert named.policy.predict(np.array([0.7])) == 1 and named.evaluation is None
    played = offbeat.rollout(named, Local, env_config={"length": 4}, episodes=5, record="log.json")
    assert played.returns == [4] * 5 and offbeat.inspect("log.json").steps == 20


def test_an_environment_that_raises_keeps_its_exception():
    with pytest.raises(offbeat.DataError, match="at step 3 of an episode") as raised:
        offbeat.train(env=Guess, env_config={"fails_at": 3})
    assert isinstance(raised.value.__cause__, ZeroDivisionError)
    with pytest.raises(offbeat.DataError, match="made already"):
        offbeat.train(env=Guess(), env_config={"length": 3})


class Ones:
    def __init__(self):
        self.trials, self.closed = {}, 0

    def on_episode_end(self, episode, run):
        self.trials[run.trial and run.trial.number] = run.trial and run.trial.params
        # The slowest learner has the most of this, and the least return.
        run.metric("misses", 10 - episode.total_reward)

    def close(self):
        self.closed += 1


def test_callbacks_know_their_trial_and_a_study_maximises_their_metric():
    ones, search = Ones(), {"params.lr": [1e-6, 0.01]}
    settings = {"tune.sampler": "grid", "tune.early_stopping": False}
    study = offbeat.tune(
        env=Guess, **QUICK, callbacks=[ones], search=search, metric="misses", settings=settings
    )
    assert ones.trials == {own.trial: own.params for own in study.trials} and ones.closed == 1
    assert study.best.params == {"params.lr": 1e-6} and 3 < study.best.score < 7
    assert "<th>misses</th>" in study.report.replace(' scope="col"', "") and "misses" in repr(study)
    wrong = offbeat.tune(env=Guess, **QUICK, callbacks=Ones, search=search, metric="hits", trials=1)
    with pytest.raises(offbeat.InputError, match="custom/misses"):
        _ = wrong.policy
    assert (
        "custom/misses" in offbeat.train(env=Guess, **QUICK, callbacks=ones).metrics[-1]
        and None in ones.trials
    )


def test_a_run_that_is_stopped_goes_on_as_if_it_never_was():
    whole = offbeat.train(env="cartpole", **QUICK)
    with offbeat.start(env="cartpole", **QUICK) as training:
        assert training.step()["step"] < training.step()["step"] == training.report()["step"] < 3000
    stopped = training.stop()
    assert stopped.steps is None and len(stopped.metrics) < len(whole.metrics) and stopped.policy.name
    assert stopped.resume().policy.to_bytes() == whole.policy.to_bytes()
    assert [line["step"] for line in offbeat.start(env="cartpole", **QUICK)] == [
        line["step"] for line in whole.metrics
    ]


def test_a_run_on_a_frame_is_stepped_and_needs_its_frame_to_go_on(campaign):
    job = {"rows": "independent", "algo": "bc", "steps": 3000, "evaluation": {"enabled": False}}
    training = offbeat.start(campaign, **job, out="run")
    assert "training_error" in training.step()
    training.stop()
    with pytest.raises(offbeat.DataError, match="give it again"):
        offbeat.resume("run")
    assert (
        offbeat.resume("run", campaign).policy.to_bytes() == offbeat.train(campaign, **job).policy.to_bytes()
    )


def test_optuna_prunes_a_slow_learner():
    def objective(trial):
        lr = trial.suggest_categorical("lr", [0.01, 1e-6])
        with offbeat.start(env=Guess, **QUICK | {"params": {"batch_size": 250, "lr": lr}}) as training:
            for metrics in training:
                trial.report(metrics.get("episode_return", 0), metrics["step"])
                if trial.should_prune():
                    raise optuna.TrialPruned
        return training.report()["episode_return"]

    study = optuna.create_study(direction="maximize", pruner=optuna.pruners.MedianPruner(1, 1000))
    for lr in [0.01, 1e-6]:
        study.enqueue_trial({"lr": lr})
    study.optimize(objective, 2)
    assert [own.state.name for own in study.trials] == ["COMPLETE", "PRUNED"] and study.best_value > 9
    assert study.trials[1].last_step < 2000


def test_a_run_that_its_environment_ends_is_kept():
    with pytest.raises(offbeat.DataError, match="The run is kept") as raised:
        offbeat.train(
            env=Guess,
            env_config={"length": 900, "fails_at": 600},
            **QUICK,
            settings={"env.count": 1},
            evaluation={"enabled": False},
        )
    assert raised.value.run.policy.name and raised.value.run.metrics
    shutil.rmtree(raised.value.run.folder)


def test_a_callback_may_call_the_package_but_not_wait_for_its_own_run():
    class Nested:
        def on_iteration(self, metrics, run):
            if metrics.step == 3000:
                run.metric("played", offbeat.rollout(whole, Guess, episodes=2).mean_return)

        def close(self):
            raise OSError

    class Stops:
        def on_iteration(self, metrics, run):
            training.stop()

    whole = offbeat.train(env=Guess, **QUICK)
    with pytest.warns(offbeat.OffbeatWarning, match="as it closed"):
        nested = offbeat.train(env=Guess, **QUICK, callbacks=[Nested()])
    assert learned(nested) == learned(whole) and nested.metrics[-1]["custom/played"] == 10
    training = offbeat.start(env=Guess, **QUICK, callbacks=Stops, out="run")
    with pytest.raises(offbeat.DataError, match=r"run\.stop\(\)"):
        training.finish()


@pytest.mark.parametrize("workers", [None, 1])
def test_settings_reach_an_environment_as_they_are(workers):
    def make(length, table, nothing=0):
        assert (table, nothing) == ({1: (2, 3)}, None)
        return Guess(length)

    config = {"length": 3, "table": {1: (2, 3)}, "nothing": None}
    assert offbeat.train(env=make, env_config=config, workers=workers, **QUICK).simulation.policy.value <= 3
