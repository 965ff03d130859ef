import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest
from command import BINARY, offbeat

FAULTY = "train --env python:toys.py:Faulty --set env.count=1 --set params.batch_size=16 --out run"


def is_running(pid):
    state = subprocess.run(
        ["ps", "-o", "stat=", "-p", pid], capture_output=True, text=True, check=False
    ).stdout
    return state.strip()[:1] not in ("", "Z")


def wait_until(holds):
    deadline = time.monotonic() + 60
    while not holds():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def assert_none_is_left():
    pids = Path("pids").read_text().split()
    assert pids
    wait_until(lambda: not any(map(is_running, pids)))


@pytest.mark.parametrize(
    ("fault", "parts"),
    [
        ("raise", ["Traceback", 'toys.py", line', 'raise ValueError("the pump is dry")']),
        ("exit", ["SystemExit: 3"]),
        ("blank", ['"obs[1]" is NaN', "Give a finite number"]),
        ("reward", ["the reward is inf"]),
        ("list", ["the reward is [1, 2]"]),
        ("shape", ["shape (3,)", "2 number"]),
        ("none", ["is None"]),
        ("old", ["4 values", "terminated, truncated"]),
        ("die", ["died on signal 9"]),
        ("hang", ["hung", "env.timeout"]),
    ],
)
def test_a_fault_is_named_with_its_step_and_the_checkpoint_stays(refused, fault, parts):
    timeout = 2 if fault == "hang" else 200
    line = f"{FAULTY} --set env.config.fault={fault} --set env.config.at=75 --set env.timeout={timeout} --no-evaluate"
    # The check takes 30 steps.
    refused(line, "python:toys.py:Faulty", "after 44 steps of the run", "at step 5 of an episode", *parts)
    assert_none_is_left()
    for policy in ("run", "run/checkpoint"):
        assert offbeat("rollout", policy, "--env", "python:toys.py:Pays")["mean_return"] == 1
    assert "stopped on an error" in Path("run/report.html").read_text()


def test_several_hung_workers_are_all_ended(refused):
    line = "train --env python:toys.py:Faulty --set env.config.fault=hang --set env.config.at=31 --set env.timeout=1"
    refused(f"{line} --set env.workers=2 --no-evaluate", "hung")
    assert_none_is_left()


def test_an_early_fault_shows_before_a_run_folder_is_made(refused):
    refused(f"{FAULTY} --set env.config.fault=blank --set env.config.at=5", "at step 5 of an episode")
    assert not Path("run").exists()
    assert_none_is_left()


def test_a_fault_in_an_evaluation_stops_the_run(refused):
    refused(f"{FAULTY} --set env.config.fault=raise --set env.config.at=90 --steps 32", "the pump is dry")
    assert_none_is_left()


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGKILL])
def test_a_hung_worker_does_not_outlive_a_killed_command(how):
    with subprocess.Popen([BINARY, *f"{FAULTY} --set env.config.fault=hang".split()]) as command:
        wait_until(Path("hanging").exists)
        # The first Ctrl-C waits for a checkpoint, which a hung step never reaches.
        wait_until(lambda: command.send_signal(how) or command.poll() is not None)
    assert_none_is_left()


@pytest.mark.parametrize(
    ("env", "parts"),
    [
        ("python:toys.py:Nobody", ["no class or function 'Nobody'", "Echo"]),
        ("python:missing.py:Pays", ["missing.py", "no such file"]),
        ("python:toys.py", ["python:FILE.py:NAME"]),
        ("python:toys.py:Pays --set env.config.pey=2", ["env.config", "'pey'"]),
        ("python:toys.py:Unbounded", ["finite limits"]),
        ("python:toys.py:Wordy", ["Text", "not supported"]),
        ("python:toys.py:Pays --algo sac", ["sac needs", "ppo"]),
        ("gym:Nowhere-v0", ["Nowhere", "python:FILE.py:NAME"]),
    ],
)
def test_a_wrong_set_up_is_refused_with_a_remedy(refused, env, parts):
    refused(f"train --env {env}", *parts)


def test_a_missing_interpreter_or_package_is_named(refused, monkeypatch):
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", "bare"], check=True)
    for python, part in [
        ("bare/bin/python", "no package 'numpy'"),
        ("nowhere", "cannot be started"),
        ("false", "before it was ready"),
    ]:
        monkeypatch.setenv("OFFBEAT_PYTHON", os.path.abspath(python) if "/" in python else python)
        refused("train --env gym:CartPole-v1", part, "OFFBEAT_PYTHON")


def hook(body, method="on_iteration"):
    Path("own.py").write_text(f"class Own:\n    def {method}(self, facts, run):\n        {body}\n")
    return "train --env cartpole --steps 8000 --set hooks=own.py:Own"


def test_a_hook_stops_a_run_and_its_mistakes_are_named(refused):
    result = offbeat(*hook("facts.step == 4000 and run.stop()").split())
    assert (result["steps"], result["stopped_by_hook"], result["kept_step"]) == (4000, True, 4000)
    refused(hook("1 / 0"), "own.py:Own", "after 2,000 steps", "ZeroDivisionError", "line 3")
    refused(hook("run.set('rl', 1)"), "params.rl", "no such key")
    refused(hook("run.set('gamma', 0.5)"), "cannot change during a run")
    refused(hook("run.metric('x', float('nan'))"), "finite")
    refused(hook("pass", "on_train_result"), "on_train_result", "on_iteration")
