import json
import subprocess
from pathlib import Path

import pytest
from command import BINARY, ROOT, offbeat, read_lines
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

EXAMPLES = ROOT / "docs" / "examples"


def run(line):
    return offbeat(*line.split())


def earned(result):
    return result["simulation"]["policy"]["value"]


def act(line, question):
    command = [BINARY, "act", *line.split()]
    done = subprocess.run(command, input=json.dumps(question), capture_output=True, text=True, check=True)
    return json.loads(done.stdout)["action"]


@pytest.mark.parametrize("job", sorted(EXAMPLES.glob("*.toml")), ids=lambda job: job.stem)
def test_every_example_starts_and_updates(job):
    steps = {"sac": 3010, "dqn": 1200}.get(job.stem[:3], 20_480 if "market" in job.stem else 2000)
    result = offbeat("train", job, "--steps", steps)
    assert result["updates"] > 0
    assert (result["evaluation"], result["device"]) == (None, "cpu")


def test_gymnasium_is_learned_and_the_workers_do_not_change_the_result():
    for workers in (1, 3):
        result = run(f"train --env gym:CartPole-v1 --steps 30000 --set env.workers={workers} --out {workers}")
    assert earned(result) > 300
    assert Path("1/policy.safetensors").read_bytes() == Path("3/policy.safetensors").read_bytes()
    assert run("rollout 3 --env cartpole")["mean_return"] > 300
    assert run("rollout 3 --env gym:CartPole-v1 --time-limit 7 --episodes 2")["returns"] == [7, 7]


def test_nested_spaces_are_learned_by_name_while_the_environment_prints():
    result = run("train --env python:toys.py:Echo --steps 8000 --set params.batch_size=500 --out run")
    assert earned(result) > 0.9
    amount, *codes = act("run", {"obs": {"dial": [1050], "panel": [7, [1, 2]]}})
    assert (amount, codes) == (pytest.approx(7.5, abs=2), [1, 1, 2])
    lines = read_lines(Path("run/metrics.jsonl"))
    assert {key for key in lines[-1] if key.startswith("info/")} == {"info/miss", "info/deep/two"}
    assert lines[-1]["info/deep/two"] == pytest.approx(2)
    assert lines[-1]["info/miss"] < lines[0]["info/miss"]
    run("rollout run --env python:toys.py:Echo --record log.json")
    assert run("inspect log.json")["obs_dim"] == 4


@pytest.mark.parametrize(
    ("algo", "where", "sizes"),
    [("ppo", "obs", "[3,4]"), ("ppo", "info", "[3,4]"), ("dqn", "method", "[5]"), ("dqn", "obs", "[5]")],
)
def test_a_mask_holds_wherever_it_is_given(algo, where, sizes):
    settings = f"--set env.config.where={where} --set env.config.sizes={sizes} --set env.time_limit=5"
    result = run(
        f"train --env python:toys.py:Masked {settings} --algo {algo} --steps 6000 --set params.gamma=0"
    )
    assert earned(result) > 4.5
    assert len(run(f"rollout {result['run']} --env python:toys.py:Masked --explore")["returns"]) == 100


@pytest.mark.parametrize("name", ["Pays", "by_dictionary", "by_optional", "by_keywords"])
def test_settings_arrive_as_the_maker_takes_them_and_rollouts_remember_them(name):
    env = f"--env python:toys.py:{name}"
    run(f"train {env} --steps 8 --no-evaluate --out plain")
    run(f"train {env} --steps 8 --no-evaluate --set env.config.pay=7 --out paid")
    lines = [f"rollout plain {env}", f"rollout paid {env}", f"rollout paid {env} --set env.config.pay=3"]
    assert [run(line)["mean_return"] for line in lines] == [1, 7, 3]


def test_infinity_and_dates_reach_the_environment():
    env = "--env python:toys.py:by_odd_values"
    run(f"train {env} --steps 8 --set env.config.limit=[-inf] --set env.config.start=2024-03-01 --out run")
    assert run(f"rollout run {env}")["mean_return"] == 1


def test_rllib_agents_take_turns_and_get_late_rewards(rllib, refused):
    line = "train --env python:relay.py:Relay --set env.config.length=10 --set env.workers=1 --steps 20000"
    refused(line, "different spaces", '"chooser"', '"setter"')
    result = run(f"{line} --set agents.separate=true --set params.gamma=0")
    assert [policy["mean_return"]["value"] > 4 for policy in result["policies"]] == [True, True]
    assert result["agent_steps"] == result["env_steps"] == 20000


def test_the_workflow_with_pettingzoo_hooks_and_tensorboard():
    result = offbeat("train", EXAMPLES / "desk.toml", "--out", "run")
    # Trading only at a profit earns about 1.8 a step.
    assert [policy["mean_return"]["value"] > 20 for policy in result["policies"]] == [True, True]
    assert result["agent_steps"] == 2.5 * result["env_steps"]
    choices = [
        act(f"run --policy {name}", {"obs": [price]}) for name in ("buyer", "seller") for price in (92, 108)
    ]
    assert choices == [1, 0, 0, 1]
    assert act("run/checkpoint-20000 --policy buyer", {"obs": [92]}) == 1

    lines, board = read_lines(Path("run/metrics.jsonl")), EventAccumulator("run/tensorboard").Reload()
    for key in ["custom/profit_per_trade", "agent/buyer_1/return", "policy/seller/return", "info/trades"]:
        shown = [number for event in board.Scalars(key) for number in (event.step, event.value)]
        assert shown == pytest.approx([number for line in lines for number in (line["step"], line[key])])
    assert [event.step for event in board.Scalars("evaluation_return")] == [
        one["step"] for one in result["evaluations"]
    ]

    offbeat("train", "run/job.toml", "--out", "again")
    assert read_lines(Path("again/metrics.jsonl")) == lines
    run(f"rollout run --env python:{EXAMPLES}/desk.py:Desk --explore --policy buyer --record log.json")
    assert [run("inspect log.json")[key] for key in ("episodes", "steps")] == [200, 3000]


def test_an_extended_run_writes_no_point_twice():
    run("train --env cartpole --steps 6000 --set evaluation.parallel=true --out run")
    for steps in (7000, 12000):
        result = run(f"resume run --steps {steps}")
    board = EventAccumulator("run/tensorboard", purge_orphaned_data=False).Reload()
    shown = [[event.step for event in board.Scalars(key)] for key in ("episode_return", "evaluation_return")]
    lines = read_lines(Path("run/metrics.jsonl"))
    assert shown == [[own["step"] for own in some] for some in (lines, result["evaluations"])]


def test_a_log_of_a_python_environment_is_learned_checked_there_and_fine_tuned():
    env = f"--env python:{EXAMPLES}/tank.py:Tank"
    run(f"train {env} --steps 4 --no-evaluate --out untrained")
    logged = run(f"rollout untrained {env} --explore --episodes 40 --record log.json")["mean_return"]
    offline = earned(run(f"train --data log.json --algo iql --steps 2000 --no-evaluate {env} --out offline"))
    quick = "--algo sac --steps 3000 --set params.pretrain_updates=1000"
    assert logged < offline < earned(run(f"train {env} --from offline --data log.json {quick}"))


def test_doubts_are_warnings():
    assert "same seed" in run("train --env python:toys.py:Restless --steps 2000")["warnings"][0]
    run("train --env python:toys.py:Endless --steps 8 --no-evaluate --out run")
    assert run("rollout run --env python:toys.py:Endless --episodes 1")["returns"] == [10_000]


def test_agents_in_a_set_keep_their_policies_in_every_process(rllib, monkeypatch):
    monkeypatch.setenv("PYTHONHASHSEED", "random")
    line = "train --env python:relay.py:Older --set agents.separate=true --set env.workers=1 --steps 6000"
    assert earned(run(line)) == 3


def test_older_and_wrapped_forms_are_taken_as_meant(refused):
    assert earned(run("train --env python:toys.py:Declared --steps 8")) == 20
    assert run("train --env python:toys.py:wrapped --steps 2000")["episodes"] == 400
    refused("train --env python:toys.py:LateMask", "action_mask", "first reset")
    Path("plant").mkdir()
    Path("toys.py").rename("plant/toys.py")
    Path("plant/__init__.py").touch()
    Path("plant/own.py").write_text("from .toys import Pays")
    assert earned(run("train --env python:plant/own.py:Pays --steps 8")) == 1


def test_all_copies_are_closed_and_a_log_of_codes_fills_the_replay():
    env = "--env python:toys.py:Coded"
    run(f"train {env} --steps 8 --no-evaluate --set env.workers=1 --out untrained")
    assert Path("closed").read_text() == "...."
    run(f"rollout untrained {env} --explore --record log.json")
    at_once = "--steps 1 --set params.warmup_steps=0 --set params.updates_per_step=500"
    assert earned(run(f"train {env} --algo dqn --data log.json {at_once}")) == 1
