"""Times the Python package: its import, a large frame, one prediction, Ctrl-C, and PPO beside Stable-Baselines3.

Prints a Markdown table, and fails if a target is missed. Arguments name the only parts to run.
"""

import functools
import os
import signal
import subprocess
import sys
import tempfile
import threading
import time
import timeit
from collections.abc import Callable, Iterator
from pathlib import Path
from statistics import median
from typing import Any

import gymnasium
import numpy as np
import offbeat
from campaigns import campaign
from command import offbeat as command
from contenders import CORES, run_peer

ROUNDS = 3
ROLES: dict[str, Any] = {"action": "offer", "reward": "profit", "rows": "independent"}
PPO = {"batch_size": 4096, "minibatches": 16, "epochs": 2, "gamma": 0.9}
STEPS = 74 * 4096

# What was measured, its figure, and the target that this may not exceed.
Row = tuple[str, float, float]


def seconds(work: Callable[[], object]) -> float:
    return timeit.timeit(work, number=1)


def importing() -> Iterator[Row]:
    code = "import time; start = time.perf_counter(); import offbeat; print(time.perf_counter() - start)"
    yield (
        "`import offbeat`, s",
        median(float(subprocess.check_output([sys.executable, "-c", code])) for _ in range(9)),
        0.2,
    )


def frame() -> Iterator[Row]:
    table, flags = campaign(1_000_000), [f"--{key}={value}" for key, value in ROLES.items()]
    with tempfile.TemporaryDirectory() as folder:
        table.to_parquet(file := Path(folder) / "log.parquet")
        works = [
            lambda: offbeat.train(table, **ROLES, verbose=False),
            lambda: command("train", "--data", file, *flags, "--out", Path(folder) / "run", "--overwrite"),
        ]
        own, other = np.median([list(map(seconds, works)) for _ in range(ROUNDS)], 0)
    yield f"A million rows, over the command on Parquet ({own:.1f} s and {other:.1f} s)", own / other, 1.1


def predicting() -> Iterator[Row]:
    policies = {
        "two layers of 64": offbeat.train(env="pendulum", steps=5000, verbose=False).policy,
        "boosted trees": offbeat.train(campaign(20_000), **ROLES, algo="boost", verbose=False).policy,
    }
    for name, policy in policies.items():
        predict = functools.partial(policy.predict, np.zeros(len(policy.obs_names), np.float32))
        yield f"`predict` on one row, {name}, µs", median(timeit.repeat(predict, number=10_000)) * 100, 20


def interrupting() -> Iterator[Row]:
    # A shell has its background jobs ignore the signal.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    table, delays = campaign(1_000_000), []
    for after in [0.5, 2.0, 5.0]:
        threading.Timer(after, os.kill, [os.getpid(), signal.SIGINT]).start()
        started = time.perf_counter()
        with tempfile.TemporaryDirectory() as folder:
            try:
                offbeat.train(table, **ROLES, out=folder, verbose=False)
            except KeyboardInterrupt:
                delays.append(time.perf_counter() - started - after)
            offbeat.inspect(table[:100], **ROLES)
    yield "The longest wait after Ctrl-C, s", max(delays), 1


def ppo() -> Iterator[Row]:
    """As in race.py: each on one core, in turns."""
    own, other = [], []
    for seed in range(ROUNDS):
        os.sched_setaffinity(0, CORES[-1:])
        job: dict[str, Any] = {"evaluation": {"enabled": False}, "settings": {"env.count": 4}, "params": PPO}
        run = offbeat.train(
            env=lambda: gymnasium.make("Pendulum-v1"), steps=STEPS, seed=seed, threads=1, **job
        )
        os.sched_setaffinity(0, CORES)
        starts = [[float(np.cos(at)), float(np.sin(at)), 0.0] for at in range(20)]
        peer = run_peer("sb3", algo="ppo", steps=STEPS, width=64, seed=seed, starts=starts)
        own.append(run.train_seconds or 0)
        other.append(peer.seconds)
        print(own[-1], offbeat.rollout(run, "pendulum").mean_return, peer, file=sys.stderr)
    label = f"PPO, over Stable-Baselines3 ({median(own):.1f} s and {median(other):.1f} s)"
    yield label, median(own) / median(other), 1 / 5


def main() -> bool:
    parts, is_met = {own.__name__: own for own in [importing, frame, predicting, interrupting, ppo]}, True
    print("| Work | Measured | At most |\n|---|---|---|")
    for name in sys.argv[1:] or parts:
        for label, figure, target in parts[name]():
            print(f"| {label} | {figure:.3g} | {target} |", flush=True)
            is_met &= figure <= target
    return is_met


if __name__ == "__main__":
    sys.exit(not main())
