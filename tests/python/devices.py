"""Jobs that a GPU has to compute as the CPU does. It needs only the standard library."""

import json
import math
import os
import subprocess
import tempfile
from pathlib import Path

from command import read_lines, record_random_play, weights

# All jobs have nearly the same shapes, since each new one compiles its kernels.
RATE = "--set params.lr=0.01"
SMALL = f"--set model.hidden=[16,16] {RATE} --no-evaluate"
OFFLINE = f"--set steps=4 --set params.batch_size=32 {SMALL}"
REPLAY = f"--steps 36 --set params.batch_size=32 --set params.warmup_steps=32 {SMALL}"
PPO = f"--steps 64 --set params.batch_size=64 --set params.minibatches=2 --set params.epochs=2 {SMALL}"
# Its layers are launched one by one, and its last tiles are not full.
WIDE = "--set model.hidden=[260,40] --set params.batch_size=45 --set params.lr=0.001"
JOBS = {
    **{
        algo: f"--data pendulum.json --algo {algo} {OFFLINE}"
        for algo in ["bc", "marwil", "iql", "cql", "td3bc", "rebrac"]
    },
    **{f"{algo}-masked": f"--data masked.json --algo {algo} {OFFLINE}" for algo in ["iql", "cql"]},
    "sac": f"--env pendulum --algo sac {REPLAY} --set params.prioritized=true",
    "sac-wide": f"--env pendulum --algo sac {REPLAY} {WIDE}",
    "td3bc-wide": f"--data pendulum.json --algo td3bc {OFFLINE} {WIDE}",
    "bc-silu": f"--data pendulum.json --algo bc {OFFLINE} --set model.activation=silu",
    "bc-elu": f"--data pendulum.json --algo bc {OFFLINE} --set model.activation=elu",
    "dqn": f"--env cartpole --algo dqn {REPLAY}",
    "ppo": f"--env pendulum --algo ppo {PPO}",
    "ppo-choices": f"--env cartpole --algo ppo {PPO} --set model.activation=tanh --set params.entropy_coeff=0.1",
}


def write_logs(folder: Path) -> None:
    record_random_play(folder, "pendulum", 2)
    steps = [
        {
            "obs": {"level": [at % 7, at % 5], "action_mask": [1, at % 2, 1]},
            "actions": at % 3 if at % 2 else 0,
        }
        | {"rewards": at % 4, "eps_id": at // 20}
        for at in range(100)
    ]
    (folder / "masked.json").write_text("\n".join(map(json.dumps, steps)))


def differences(on_gpu: Path, on_cpu: Path) -> list[str]:
    """Those between two runs' last metrics and their weights."""
    found, expected = (read_lines(run / "metrics.jsonl")[-1] for run in (on_gpu, on_cpu))
    assert found.keys() == expected.keys() and any(name.endswith("_loss") for name in expected)
    wrong = [
        f"{name} is {found[name]}, and not {value}"
        for name, value in expected.items()
        if found[name] != value and not math.isclose(found[name], value, rel_tol=1e-3, abs_tol=1e-5)
    ]
    # Each update moves a weight by about the learning rate, which is at least three times this.
    pairs = zip(*(weights(run / "policy.safetensors") for run in (on_gpu, on_cpu)), strict=True)
    are_close = [abs(own - other) <= 3e-4 for own, other in pairs]
    assert len(are_close) > 300
    return wrong if all(are_close) else [*wrong, f"{are_close.count(False)} weights differ"]


def study(job: str, trials: int, search: dict[str, tuple[float, float]] | None = None) -> str:
    """The command for so many trials at once, which differ in their rates and in the `search`'s keys."""
    ranges = {"lr": (0.001, 0.01)} | (search or {})
    lines = "".join(f'"params.{key}" = {{ uniform = {list(own)} }}\n' for key, own in ranges.items())
    Path("study.toml").write_text(
        f'[search]\n{lines}[tune]\nsampler = "random"\nepisodes = 2\nearly_stopping = false'
    )
    job = job.replace(RATE, "")
    return f"tune study.toml {job} --env pendulum --set env.time_limit=5 --trials {trials} --threads {trials}"


def launches(binary: Path, device: str, line: str, lengths: tuple[int, int] = (10, 30)) -> float:
    """The kernels that one update launches, from CubeCL's profile of a shorter run and a longer one."""

    def count(updates: int) -> int:
        with tempfile.TemporaryDirectory() as folder:
            log = Path(folder, "profile")
            variables = {"CUBECL_DEBUG_LOG": str(log), "CUBECL_DEBUG_OPTION": "profile-medium"}
            more = ["--set", f"steps={updates}", "--device", device, "--out", f"{folder}/run"]
            command = [str(binary), *line.split(), *more]
            subprocess.run(command, env=os.environ | variables, capture_output=True, check=True)
            return sum(line.startswith("| ") for line in log.read_text().splitlines())

    short, long = lengths
    return (count(long) - count(short)) / (long - short)
