"""The commands of the tutorials, as they stand there, and the deployment examples."""

import csv
import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from command import BINARY, ROOT, act, offbeat

READINGS, PREVIOUS = [12, 60, 30, 82], [170, 12]


def follow(name, folder):
    """Gives what it printed."""
    shutil.copytree(ROOT / "docs/examples", folder, dirs_exist_ok=True)
    blocks = re.findall(r"```sh\n(.*?)```", (ROOT / f"docs/tutorial-{name}.md").read_text(), re.DOTALL)
    path = os.pathsep.join([str(BINARY.parent), str(Path(sys.executable).parent), os.environ["PATH"]])
    return printed(
        ["bash", "-eo", "pipefail", "-c", "".join(blocks)], cwd=folder, env=os.environ | {"PATH": path}
    )


def printed(command, **options):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, check=False, **options)
    assert done.returncode == 0, done.stderr
    return done.stdout


def answers(said):
    return [json.loads(line) for line in said.splitlines() if line.startswith(("{", "["))]


@pytest.fixture(scope="module")
def plant(tmp_path_factory):
    folder = tmp_path_factory.mktemp("plant")
    return folder, follow("plant", folder)


def test_the_plant_gets_a_better_policy_that_python_runs_alike(plant):
    folder, said = plant
    assert offbeat("export", folder / "plant", "--onnx", folder / "again.onnx")["caution"] is None
    answer, exported = answers(said)
    # More air and more feed both pay, and each may move only so far.
    assert 170 < answer["action"][0] <= 175 and answer["action"][1] == pytest.approx(12.5)
    promised, measured = map(float, re.findall(r"Gain +\+([\d.]+)", said))
    assert "is better than the logged" in said and abs(promised - 60) < 15
    assert "is better than the control arm" in said and "agrees with" in said and abs(measured - 70) < 15
    assert exported == pytest.approx(answer["action"], rel=1e-5)


def test_rust_acts_alike(plant):
    policy = plant[0] / "plant/policy.safetensors"
    said = printed([BINARY.parent / "examples/deploy", policy, *READINGS])
    assert list(map(float, re.findall(r"[\d.]+", said))) == act(policy, [READINGS])[0]


@pytest.mark.skipif(not shutil.which("npm"), reason="it needs Node.js")
def test_javascript_acts_alike(plant):
    folder = plant[0]
    printed(["npm", "install", "--ignore-scripts", "--prefix", folder, "onnxruntime-web@1.31.1"])
    said = printed(["node", "deploy.mjs", "plant.onnx", *READINGS, *PREVIOUS], cwd=folder)
    assert json.loads(said) == pytest.approx(answers(plant[1])[1], rel=1e-5)


def test_each_customer_gets_a_good_offer(tmp_path):
    said = follow("offers", tmp_path)
    gain = float(re.search(r"Gain +\+([\d.]+)", said)[1])
    assert "is better than" in said and round(gain) == 3
    rows = list(csv.DictReader((tmp_path / "advice.csv").read_text("utf-8-sig").splitlines(), delimiter=";"))
    uncalled = {(row["segment"], row["recommended_offer"]) for row in rows if row["allowed_call"] == "0"}
    assert uncalled == {("Student", "voucher"), ("Family", "nothing"), ("Retired", "nothing")}


def test_the_desk_is_tuned_and_a_trial_repeats(tmp_path):
    follow("simulator", tmp_path)
    first, again = (tmp_path / run / "metrics.jsonl" for run in ["study/trials/1", "again"])
    assert "custom/profit_per_trade" in again.read_text() and again.read_text() == first.read_text()
    assert (tmp_path / "buyer.onnx").exists()
