"""Runs Offbeat or a peer in a process of its own, held to some cores, and measures it. It needs Linux."""

import functools
import json
import os
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from command import BINARY, ROOT, offbeat, read_lines

# Each peer's requirements and program.
PEERS = {
    "sb3": ("sb3", "peer_sb3.py"),
    "sbx": ("sbx", "peer_sb3.py"),
    "d3rlpy": ("peers", "peer_d3rlpy.py"),
    "rllib": ("rllib-torch", "peer_rllib.py"),
}
CORES = sorted(os.sched_getaffinity(0))
# Settings that pin an old BLAS kernel, or that have Python compile its packages each time, would be unfair.
UNFAIR = ("OPENBLAS_", "PYTHONDONTWRITEBYTECODE")
ENVIRONMENT = {name: value for name, value in os.environ.items() if not name.startswith(UNFAIR)} | {
    "OFFBEAT_PYTHON": sys.executable,
    "OMP_NUM_THREADS": "1",
    "JAX_PLATFORMS": "cpu",
    "RAY_ENABLE_AUTO_CONNECT": "0",
    "RAY_USAGE_STATS_ENABLED": "0",
}


@dataclass
class Result:
    seconds: float
    earned: float
    megabytes: float


@functools.cache
def interpreter(peer: str) -> str:
    """Installs the peer if need be."""
    command = ["bash", "-c", 'source tests/tools.sh && peer_python "$0"', PEERS[peer][0]]
    return subprocess.run(command, cwd=ROOT, stdout=subprocess.PIPE, text=True, check=True).stdout.strip()


def peak_megabytes(process: int) -> float:
    """The greatest resident size so far, added up with that of each descendant."""
    try:
        status = Path(f"/proc/{process}/status").read_text().splitlines()
        children = Path(f"/proc/{process}/task/{process}/children").read_text().split()
    except OSError:
        return 0.0
    own = sum(int(line.split()[1]) * 1024 / 1e6 for line in status if line.startswith("VmHWM"))
    return own + sum(peak_megabytes(int(child)) for child in children)


def watch(command: list[object], threads: int, folder: str) -> tuple[dict[str, Any], float, float]:
    """The JSON in its last line, its whole time, and its peak memory."""
    with tempfile.TemporaryFile("w+") as output, tempfile.TemporaryFile("w+") as errors:
        started, peak = time.perf_counter(), 0.0
        process = subprocess.Popen(
            ["taskset", "-c", ",".join(map(str, CORES[-threads:])), *map(str, command)],
            stdout=output,
            stderr=errors,
            env=ENVIRONMENT | {"HOME": folder},
        )
        while process.poll() is None:
            peak = max(peak, peak_megabytes(process.pid))
            time.sleep(0.02)
        seconds = time.perf_counter() - started
        output.seek(0)
        errors.seek(0)
        if process.returncode != 0:
            raise RuntimeError(f"{command[:2]} failed:\n{errors.read()}")
        return json.loads(output.read().splitlines()[-1]), seconds, peak


def run_offbeat(
    flags: list[object], env: str, episodes: int, threads: int = 1, whole: bool = False
) -> tuple[Result, list[list[float]]]:
    """Also gives the first observation of each episode that it played. `whole` times the whole command."""
    with tempfile.TemporaryDirectory() as folder:
        run, played = Path(folder) / "run", Path(folder) / "played.json"
        command = [BINARY, "train", *flags, "--threads", threads, "--no-evaluate", "--out", run, "--json"]
        trained, seconds, peak = watch(command, threads, folder)
        found = offbeat("rollout", run, "--env", env, "--episodes", episodes, "--record", played)
        result = Result(seconds if whole else trained["train_seconds"], found["mean_return"], peak)
        return result, [line["obs"][0] for line in read_lines(played)]


def run_peer(peer: str, **order: object) -> Result:
    command: list[object] = [interpreter(peer), Path(__file__).with_name(PEERS[peer][1])]
    with tempfile.TemporaryDirectory() as folder:
        found, _, peak = watch(
            [*command, json.dumps({"peer": peer, "launched": time.time(), **order})], 1, folder
        )
    return Result(found["seconds"], found["return"], peak)
