"""Trains the example jobs in full: `online.py [returns] [memory] [large]`. Fails if a target is missed."""

import os
import subprocess
import sys
import tempfile
import time
import tomllib
from pathlib import Path
from typing import Any

from command import BINARY, ROOT, offbeat, read_lines

EXAMPLES = ROOT / "docs" / "examples"
SEEDS = [0, 1, 2]
TARGETS = {
    "sac-pendulum": -200, "sac-gym": -200, "ppo-cartpole": 475, "ppo-gym": 475,
    "ppo-pendulum": -250, "dqn-cartpole": 400, "ppo-market": 30_000,
}  # fmt: skip
os.environ["OFFBEAT_PYTHON"] = sys.executable


def returns(folder: Path) -> bool:
    print("| Job | Target | Mean return of 100 episodes, by seed | Training, s |")
    missed = False
    for name, target in TARGETS.items():
        job, found, seconds = EXAMPLES / f"{name}.toml", [], []
        for seed in SEEDS:
            run = offbeat("train", job, "--seed", seed, "--out", folder / f"{name}-{seed}")
            env = tomllib.loads(job.read_text())["env"]["id"]
            found.append(offbeat("rollout", run["run"], "--env", env, "--seed", 100 + seed)["mean_return"])
            seconds.append(run["train_seconds"])
        shown = ", ".join(f"{one:,.0f}" for one in found)
        print(f"| {name} | {target:,} | {shown} | {sorted(seconds)[1]:.1f} |", flush=True)
        missed |= min(found) < target
    return not missed


def memory(folder: Path) -> bool:
    """Reads the resident size from /proc, so it needs Linux."""
    run, sizes = folder / "prioritized", []
    with subprocess.Popen([BINARY, "train", EXAMPLES / "sac-prioritized.toml", "--out", run]) as process:
        while process.poll() is None:
            status = Path(f"/proc/{process.pid}/status").read_text().splitlines()
            if (run / "metrics.jsonl").exists() and read_lines(run / "metrics.jsonl")[-1]["step"] > 110_000:
                sizes += [int(line.split()[1]) / 1000 for line in status if line.startswith("VmRSS")]
            time.sleep(5)
    first, last = (max(part) for part in (sizes[: len(sizes) // 5], sizes[-len(sizes) // 5 :]))
    print(f"With a full replay: at most {first:.1f} MB in the first fifth, and {last:.1f} MB in the last.")
    return process.returncode == 0 and last < 1.1 * first


def large(folder: Path) -> bool:
    run: dict[str, Any] = offbeat("train", EXAMPLES / "sac-large.toml", "--out", folder / "large")
    start = read_lines(folder / "large" / "metrics.jsonl")[0]["episode_return"]
    end = run["simulation"]["policy"]["value"]
    print(
        f"{run['steps']:,} steps in {run['train_seconds']:.0f} s. The return went from {start:.1f} to {end:.1f}."
    )
    return bool(run["steps"] == 100_000 and end > start / 5)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        parts = [part for part in (returns, memory, large) if part.__name__ in sys.argv or len(sys.argv) == 1]
        sys.exit(", ".join(part.__name__ for part in parts if not part(Path(scratch))) or 0)
