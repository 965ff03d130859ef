"""Resuming and tuning in Python environments, on this machine and on a Ray cluster of two nodes."""

import json
import os
import random
import secrets
import signal
import socket
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import pytest
from command import BINARY, ROOT, offbeat, read_lines

EXAMPLES = ROOT / "docs" / "examples"
MARWIL = """
algo = "marwil"
steps = 4500
data.train = "log.csv"
data.rows = "independent"
evaluation.models = 5
[search]
"params.lr" = { log_uniform = [1e-5, 1e-2] }
"""


def until(holds, command):
    deadline = time.monotonic() + 300
    while not holds():
        assert time.monotonic() < deadline and command.poll() is None
        time.sleep(0.02)


def test_a_run_in_python_is_interrupted_and_goes_on_with_the_hooks_settings():
    line = [BINARY, "train", EXAMPLES / "desk.toml", "--out", "run"]
    with subprocess.Popen(line, stderr=subprocess.PIPE, text=True) as command:
        until(Path("run/metrics.jsonl").exists, command)
        command.send_signal(signal.SIGINT)
        assert "offbeat resume run" in command.stderr.read()
    before = read_lines(Path("run/metrics.jsonl"))
    result = offbeat("resume", "run")
    after = read_lines(Path("run/metrics.jsonl"))
    assert after[: len(before)] == before and [line["step"] for line in after] == [*range(2000, 40001, 2000)]
    assert [policy["mean_return"]["value"] > 20 for policy in result["policies"]] == [True, True]


def test_hooks_run_inside_trials_with_several_policies():
    found = offbeat("tune", EXAMPLES / "desk-study.toml", "--trials", 3, "--out", "study")
    assert found["simulation"]["policy"]["low"] > 40
    assert "custom/profit_per_trade" in read_lines(Path(found["best"]["run"]) / "metrics.jsonl")[0]
    assert sorted(file.stem for file in Path("study/policies").iterdir()) == ["buyer", "seller"]


def test_a_trial_whose_environment_crashes_is_listed(refused):
    line = "tune --env python:toys.py:Faulty --steps 400 --set params.batch_size=100 --set tune.sampler=grid --set"
    found = offbeat(*line.split(), "search.env.config.fault={choice=['die','blank','']}")
    reasons = {trial["params"]["env.config.fault"]: trial["reason"] for trial in found["trials"]}
    assert "signal 9" in reasons["die"] and "finite" in reasons["blank"] and reasons[""] is None
    assert "its own settings" in found["reasons"][0]
    refused(line.replace("toys", "gone") + " search.seed={choice=[1,2]}", "gone.py", "no such file")


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


@pytest.fixture
def cluster(rllib, monkeypatch):
    """A head and a worker on loopback, each with one CPU, and a folder that stands for their disks."""
    if sys.platform != "linux":
        pytest.skip("Ray has clusters of several nodes only on Linux.")
    # In a cluster Ray would replace 127.0.0.1 by the machine's outward address.
    address, nodes = f"127.0.0.2:{free_port()}", []
    ray = Path(os.environ["OFFBEAT_PYTHON"]).with_name("ray")
    for name in ("RAY_USAGE_STATS_ENABLED", "RAY_ENABLE_AUTO_CONNECT", "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"):
        monkeypatch.setenv(name, "0")
    # The paths of Ray's sockets must be short.
    with tempfile.TemporaryDirectory(prefix="ray") as disk:
        # Without this file the head asks the clouds' metadata services where it runs, even with statistics off.
        Path(disk, "ray_bootstrap_config.yaml").write_text("provider: {type: local}")
        Path(disk, "token").write_text(secrets.token_hex(32))
        monkeypatch.setenv("RAY_AUTH_TOKEN_PATH", f"{disk}/token")
        own = os.environ | {"HOME": disk, "TMPDIR": disk, "RAY_health_check_period_ms": "500"}
        common = "--block --num-cpus=1 --node-ip-address=127.0.0.2 --disable-usage-stats --object-store-memory=300000000"
        head = (
            f"--head --port={address.split(':')[1]} --include-dashboard=false --num-gpus=1 --temp-dir={disk}"
        )
        try:
            for role in (head, f"--address={address}"):
                said = Path(f"node-{len(nodes)}.log")
                with said.open("w") as log:
                    line = [ray, "start", *role.split(), *common.split()]
                    nodes.append(
                        subprocess.Popen(
                            line,
                            env=own | {"PYTHONUNBUFFERED": "1", "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "1"},
                            cwd=disk,
                            stdout=log,
                            stderr=log,
                            start_new_session=True,
                        )
                    )
                until(lambda said=said: "runtime started" in said.read_text(), nodes[-1])
            yield address, nodes[1], Path(disk)
        finally:
            for node in nodes[::-1]:
                node.terminate()
                node.wait()


def test_a_ray_study_survives_the_loss_of_a_node(cluster, refused):
    address, worker, disk = cluster
    # The gain is plain, so the verdict does not depend on which trial wins.
    draw = random.Random(1)
    rows = [(draw.gauss(0, 1), draw.choice([-1, 1]), draw.gauss(0, 1)) for _ in range(3000)]
    lines = [f"{x},{action},{action * x + noise}\n" for x, action, noise in rows]
    Path("log.csv").write_text("x,action,reward\n" + "".join(lines))
    Path("job.toml").write_text(MARWIL)
    refused(f"tune job.toml --ray {address} --ray-gpus 2", "no node has", "--ray-gpus")

    def ended():
        stored = Path("study/study.json")
        trials = json.loads(stored.read_text())["trials"] if stored.exists() else []
        return sum(trial["status"] != "running" for trial in trials)

    line = [BINARY, *f"tune job.toml --trials 12 --ray {address} --out study --json".split()]
    with subprocess.Popen(line, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as command:
        # Both nodes have the files, and each is in the middle of a trial.
        until(lambda: ended() >= 6 and len(list(disk.glob("offbeat-*/tmp*/.offbeat.lock"))) == 2, command)
        os.killpg(worker.pid, signal.SIGKILL)
        out, said = command.communicate()
    found = json.loads(out)
    assert [trial["trial"] for trial in found["trials"]] == [*range(1, 13)]
    assert {trial["status"] for trial in found["trials"]} <= {"complete", "stopped"}, said
    assert all(Path(f"study/trials/{trial}/policy.safetensors").exists() for trial in range(1, 13))
    assert said.count("files have reached") == 2 and found["evaluation"]["verdict"] == "better"
    # Only the dead node could not clear its copy.
    assert len(list(disk.glob("offbeat-*"))) == 1

    here = offbeat("tune", "job.toml", "--trials", 1, "--out", "here")
    assert here["trials"][0] == found["trials"][0]
    assert len(offbeat("resume", "study", "--trials", 13, "--ray", address, "--shared-paths")["trials"]) == 13

    # Python files travel too, and two trials share the one GPU.
    Path("sharing.py").write_text(
        "import os\nclass Hook:\n  def on_iteration(self, metrics, run):\n"
        "    run.metric('gpu', float(os.environ['CUDA_VISIBLE_DEVICES']))\n"
        "    assert os.environ['CUBECL_WGPU_DEFAULT_DEVICE'] == 'DiscreteGpu(0)'"
    )
    share = f"--ray {address} --ray-cpus 0.5 --ray-gpus 0.5 --set hooks=sharing.py:Hook --trials 2"
    line = "tune --env python:toys.py:Echo --steps 2000 --set search.seed={choice=[1,2]} --out echo"
    offbeat(*line.split(), *share.split())
    lines = [read_lines(Path(f"echo/trials/{trial}/metrics.jsonl"))[0] for trial in (1, 2)]
    assert [first["custom/gpu"] for first in lines] == [0, 0]

    (disk / "token").write_text(secrets.token_hex(32))
    refused(f"tune job.toml --ray {address}", "token")


def test_a_missing_cluster_or_package_is_named(refused, monkeypatch):
    line = f"tune --env cartpole --set search.seed={{choice=[1,2]}} --out study --ray 127.0.0.1:{free_port()}"
    refused(line, "no package 'ray'", sys.executable)
    monkeypatch.setenv("OFFBEAT_PYTHON", os.environ["OFFBEAT_RLLIB_PYTHON"])
    refused(line, "no Ray cluster answers", "ray start --head")
    assert not Path("study").exists()


@pytest.fixture
def package(monkeypatch):
    """It comes before the cluster, whose nodes then have it too."""
    monkeypatch.setenv("PYTHONPATH", os.pathsep.join([str(ROOT / "python"), str(ROOT / "tests/package")]))


def test_the_package_is_a_trainable_of_ray_tune_and_tunes_on_a_cluster(package, cluster, tmp_path):
    def printed(*words):
        done = subprocess.run(
            [os.environ["OFFBEAT_PYTHON"], *words], capture_output=True, text=True, check=False
        )
        assert done.returncode == 0, done.stderr
        return done.stdout

    assert "best 0.01 after 5" in printed(ROOT / "tests/package/ray_trainable.py", tmp_path, cluster[0])
    study = f"offbeat.tune(env='cartpole', steps=3000, search={{'params.epochs': [2, 4]}}, trials=2, ray='{cluster[0]}')"
    assert "failed" not in printed("-c", f"import offbeat; print([own.status for own in {study}.trials])")
