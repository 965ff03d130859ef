"""A build with a GPU feature, against the CPU.

OFFBEAT_GPU_BINARY is that build, and OFFBEAT_GPU its device. Without a GPU, Mesa's software Vulkan device serves.
"""

import json
import os
import subprocess
import sys
import urllib.request
from pathlib import Path

import pytest
from command import BINARY, offbeat
from devices import JOBS, REPLAY, differences, launches, study, write_logs

GPU_BINARY = Path(os.environ.get("OFFBEAT_GPU_BINARY", BINARY.parents[1] / "debug/offbeat")).resolve()
GPU = os.environ.get("OFFBEAT_GPU", "wgpu")
NO_DRIVER = {"CUDA_VISIBLE_DEVICES": ""} | dict.fromkeys(
    ["VK_DRIVER_FILES", "VK_ICD_FILENAMES", "__EGL_VENDOR_LIBRARY_FILENAMES"], "none"
)
SCANT_MEMORY = ["prlimit", "--as=4000000000"]
# It would suit a GPU, and ends before its first update.
LARGE = "train --env pendulum --algo sac --steps 1 --no-evaluate --set model.hidden=[512,512] --overwrite --out large"
WIDE = """
import gymnasium, numpy
class Wide(gymnasium.Env):
    observation_space, action_space = gymnasium.spaces.Box(0, 1, (60_000,)), gymnasium.spaces.Discrete(2)
    def reset(self, seed=None): return numpy.zeros(60_000), {}
    def step(self, action): return numpy.zeros(60_000), 0.0, False, False, {}
"""


@pytest.fixture(scope="module", autouse=True)
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("devices")
    write_logs(folder)
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        yield folder


def run(line, status=0, before=(), **variables):
    command = [*before, GPU_BINARY, *line.split(), "--json"]
    done = subprocess.run(command, env=os.environ | variables, capture_output=True, text=True, check=False)
    assert done.returncode == status and "panicked" not in done.stderr, done.stderr
    return json.loads(done.stdout or "null"), done.stderr


def assert_alike(on_gpu, on_cpu):
    assert differences(Path(on_gpu), Path(on_cpu)) == []


@pytest.mark.parametrize("name", JOBS)
def test_each_algorithm_updates_as_on_the_cpu(name):
    assert run(f"train {JOBS[name]} --device {GPU} --out {name}-gpu")[0]["device"] == GPU
    offbeat("train", *JOBS[name].split(), "--out", f"{name}-cpu")
    assert_alike(f"{name}-gpu", f"{name}-cpu")


def test_an_update_of_iql_takes_few_launches():
    assert 0 < launches(GPU_BINARY, GPU, f"train {JOBS['iql']}") < 60


def test_a_run_moves_between_devices():
    for out, first, second in [("moved", GPU, "cpu"), ("back", "cpu", GPU), ("stayed", "cpu", "cpu")]:
        run(f"train {JOBS['bc']} --device {first} --out {out}")
        assert run(f"resume {out} --steps 8 --device {second}")[0]["device"] == second
    assert_alike("moved", "stayed")
    assert_alike("back", "stayed")


@pytest.mark.parametrize(
    ("name", "search"),
    [
        ("bc", {}),
        ("marwil", {"beta": (0.5, 2)}),
        ("iql", {"beta": (0.5, 3), "expectile": (0.6, 0.9)}),
        ("cql", {"alpha": (0.5, 2), "temperature": (0.05, 0.3)}),
        ("td3bc", {"actor_penalty": (0.5, 2), "critic_penalty": (0, 0.2)}),
    ],
)
def test_parallel_trials_learn_in_a_stack_as_on_the_cpu(name, search):
    line = study(f"{JOBS[name]} --set steps=25", 3, search)
    found, _ = run(f"{line} --device {GPU} --out stack-{name}-gpu")
    offbeat(*line.split(), "--out", f"stack-{name}-cpu")
    trials = [sorted(Path(f"stack-{name}-{own}/trials").glob("*/")) for own in ("gpu", "cpu")]
    assert found["device"] == GPU and len(trials[0]) == 3
    for on_gpu, on_cpu in zip(*trials, strict=True):
        assert_alike(on_gpu, on_cpu)


def test_sixteen_trials_take_fewer_launches_than_three_would_alone():
    # So early in a run the stack is taken apart for a report after every twenty updates.
    assert 0 < launches(GPU_BINARY, GPU, study(JOBS["iql"], 16), (20, 60)) < 140


def test_a_missing_device_is_refused_and_auto_takes_the_cpu():
    _, said = run(f"{LARGE} --device {GPU}", status=2, **NO_DRIVER)
    assert "no GPU can be opened" in said and "use `cpu`" in said
    found, said = run(LARGE, **NO_DRIVER)
    assert found["device"] == "cpu" and "a GPU would suit this job, but no GPU can be opened" in said


def test_a_job_that_does_not_fit_is_refused_before_it_starts():
    line = (
        f"train {JOBS['cql']} --device {GPU} --out huge --set params.samples=100 --set params.batch_size=1200"
    )
    if "imitates" not in run(LARGE)[1]:
        pytest.skip("only a software device can be given less memory")
    # One buffer is too large, and then all together are.
    for hidden in ["[1024]", "[128,128,128,128,128,128,128,128]"]:
        _, said = run(f"{line} --set model.hidden={hidden}", status=2, before=SCANT_MEMORY)
        assert "is out of memory: this job needs about" in said and not Path("huge").exists()


def test_a_device_that_fills_up_in_the_run_is_reported():
    if "imitates" not in run(LARGE)[1]:
        pytest.skip("only a software device can be given less memory")
    # The check before an online run does not know how wide the observations are.
    Path("wide.py").write_text(WIDE)
    line = f"train --env python:wide.py:Wide --algo dqn {REPLAY} --set model.hidden=[1024] --set params.buffer_size=99 --device {GPU} --out wide"
    said = run(line, status=1, before=SCANT_MEMORY, OFFBEAT_PYTHON=sys.executable)[1]
    assert "may be out of memory: lower `params.batch_size`" in said


def test_auto_takes_a_gpu_only_if_it_is_real_and_the_job_is_large():
    found, said = run(LARGE)
    assert ("only imitates a GPU" in said) == (found["device"] == "cpu") and "note:" in said
    found, said = run(f"{LARGE} --set model.hidden=[64,64]")
    assert found["device"] == "cpu" and "GPU" not in said


def test_the_server_lists_its_devices():
    with subprocess.Popen([GPU_BINARY, "serve", "--port", "0", "--json"], stdout=subprocess.PIPE) as server:
        try:
            facts = json.loads(server.stdout.readline())
            asked = urllib.request.Request(
                facts["url"].split("#")[0] + "api", headers={"Authorization": f"Bearer {facts['token']}"}
            )
            devices = json.load(urllib.request.build_opener(urllib.request.ProxyHandler({})).open(asked))[
                "devices"
            ]
        finally:
            server.terminate()
    assert {"cpu", GPU} <= {one["device"] for one in devices} and all(one["name"] for one in devices)
