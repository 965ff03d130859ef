"""Masks, whole numbers, turns, a history and a central critic, each in a task that needs it."""

import json
from pathlib import Path

import numpy as np
import onnxruntime
import pytest
from command import offbeat, read_lines
from test_environments import act, earned, run


@pytest.mark.parametrize("where", ["obs", "info"])
@pytest.mark.parametrize("form", ["tuple", "dict", "binary"])
def test_every_form_of_mask_holds(form, where):
    env = "--env python:toys.py:Forms"
    settings = f"--set env.config.form={form} --set env.config.where={where} --set params.batch_size=100"
    assert earned(run(f"train {env} {settings} --steps 200 --out run")) == 1
    assert run(f"rollout run {env} --explore --episodes 20")["mean_return"] == 1

    a, b, c = [1, 0, 0], [0, 0, 1], [0, 1, 0]
    observed, mask, expected = {
        "tuple": ([a, b], [a, None, b], {0: 1, 2: 3}),
        "dict": ({"b": a, "a": [b, c]}, [a, None, [b, c]], {0: 1, 2: 2, 3: 1}),
        "binary": (a, [[0, 1], [1, 0], [1, 0]], {0: 1, 1: 0, 2: 0}),
    }[form]
    question = {"obs": {"x": [0], "action_mask": observed} if where == "obs" else [0]}
    action = act("run", question if where == "obs" and form != "binary" else question | {"mask": mask})
    assert {at: action[at] for at in expected} == expected


def test_a_mask_that_does_not_fit_is_refused(refused):
    line = "train --env python:toys.py:Misfit --set env.config.form=tuple --set env.config.where=info"
    refused(line, "action_mask", "Discrete(3, start=1)", "3 flags")


@pytest.mark.parametrize("algo", ["ppo", "sac"])
def test_whole_amounts_stay_whole(algo):
    steps = {"ppo": 20_000, "sac": 3000}[algo]
    run(f"train --env python:toys.py:Order --algo {algo} --steps {steps} --out run")
    offbeat("export", "run", "--onnx", "run.onnx")
    wanted = [[2.2], [9.6], [15.1]]
    actions = [act("run", {"obs": row}) for row in wanted]
    assert [type(boxes) for boxes, _ in actions] == [int] * 3
    assert [boxes for boxes, _ in actions] == pytest.approx([2, 10, 15], abs=2)
    [exported] = onnxruntime.InferenceSession("run.onnx").run(None, {"obs": np.float32(wanted)})
    assert exported == pytest.approx(np.array(actions), abs=1e-5)
    assert type(act("run --explore", {"obs": [9.6]})[0]) is int
    run("rollout run --env python:toys.py:Order --explore --episodes 20 --record log.json")
    boxes = np.array([line["actions"] for line in read_lines(Path("log.json"))]).reshape(-1, 2)[:, 0]
    assert (boxes == boxes.round()).all(), json.dumps(boxes.tolist())


@pytest.mark.parametrize(("algo", "steps"), [("ppo", 30_000), ("dqn", 15_000)])
def test_self_play_learns_nim(algo, steps):
    result = run(f"train --env python:games.py:Nim --algo {algo} --steps {steps} --out run")
    assert result["agent_steps"] == result["env_steps"]
    winnable = [sticks for sticks in range(1, 16) if sticks % 4]
    taken = [
        act("run", {"obs": {"sticks": sticks}, "mask": [sticks > at for at in range(3)]})
        for sticks in winnable
    ]
    assert taken == [sticks % 4 for sticks in winnable]


def test_turns_are_cut_off_and_checked(refused):
    assert run("train --env python:games.py:Nim --steps 2000 --set env.time_limit=1")["episodes"] == 2000
    refused("train --env python:games.py:Undying", "has ended", "_was_dead_step")


@pytest.mark.parametrize("algo", ["ppo", "dqn"])
def test_a_history_recalls_what_is_no_longer_shown(algo):
    line = f"train --env python:toys.py:Recall --algo {algo} --steps 8000 --set params.gamma=0"
    assert earned(run(line)) < 0.6
    assert earned(run(f"{line} --history 3 --out run")) > 0.95
    assert act("run", {"obs": [1, 0, 0]}) == 1
    assert run("rollout run --env python:toys.py:Recall")["mean_return"] > 0.95
    assert earned(run("resume run --steps 10000")) > 0.95


def test_a_central_critic_learns_under_noise_that_only_another_agent_sees(refused):
    line = "train --env python:games.py:Farm --set agents.separate=true --steps 20000 --no-evaluate"
    central = "--set agents.central_critic=true"
    run(f"{line} --out alone")
    run(f"{line} {central} --out central")
    run("resume central --steps 22000")
    alone, together = (
        read_lines(Path(own, "metrics.jsonl"))[-1]["info/suits"] for own in ("alone", "central")
    )
    assert alone < 0.35 and together > 0.8
    refused(f"{line} {central} --algo dqn", "agents.central_critic", "ppo")
    refused(f"train --env cartpole {central}", "agents.central_critic", "one agent")
