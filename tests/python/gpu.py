"""Compares each algorithm on a GPU with the CPU, and then times IQL beside PyTorch and JAX if they are installed."""

import argparse
import contextlib
import importlib.util
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from command import BINARY, offbeat
from devices import JOBS, differences, launches, study, write_logs

SHAPES = [[64] * 2, [128] * 2, [256] * 2, [512] * 2, [1024] * 3]
PEERS = ["torch", "jax"]


def matches(device: str) -> bool:
    wrong = []
    for name, job in JOBS.items():
        for own in (device, "cpu"):
            offbeat("train", *job.split(), "--device", own, "--out", f"{name}-{own}")
        found = differences(Path(f"{name}-{device}"), Path(f"{name}-cpu"))
        print(f"{name}: {'; '.join(found) or 'as on the CPU'}", flush=True)
        wrong += found
    return not wrong


def own_speed(device: str, hidden: list[int], updates: int) -> float:
    """The shorter run takes out the time in which kernels are compiled."""
    job = ["--data", "pendulum.json", "--algo", "iql", "--no-evaluate", "--set", f"model.hidden={hidden}"]
    _, short, long = (
        offbeat("train", *job, "--device", device, "--steps", steps, "--overwrite", "--out", "timed")
        for steps in (1, 1, 1 + updates)
    )
    return float(updates / (long["train_seconds"] - short["train_seconds"]))


def stack_cost(device: str, hidden: list[int], updates: int) -> float:
    """The time of sixteen trials at once, in those of one. The first updates report more often, and are left out."""

    def seconds(trials: int, steps: int) -> float:
        job = f"--data pendulum.json --algo iql --no-evaluate --set model.hidden={hidden}".replace(", ", ",")
        started = time.perf_counter()
        offbeat(
            *study(job, trials).split(), "--device", device, "--steps", steps, "--overwrite", "--out", "timed"
        )
        return time.perf_counter() - started

    one, sixteen = (seconds(trials, 6 * updates) - seconds(trials, 2 * updates) for trials in (1, 16))
    return sixteen / one


def peer_speed(peer: str, hidden: list[int], updates: int) -> str:
    if not importlib.util.find_spec(peer):
        return "not installed"
    command = [sys.executable, Path(__file__).with_name(f"peer_iql_{peer}.py"), updates, *hidden]
    return subprocess.check_output(list(map(str, command)), text=True).strip()


def main() -> bool:
    parser = argparse.ArgumentParser(prog="tests/gpu", description=__doc__)
    parser.add_argument("device", nargs="?", default="wgpu", choices=["wgpu", "cuda"])
    parser.add_argument("--updates", type=int, default=500, help="those that are timed")
    parser.add_argument(
        "--shapes", type=int, default=len(SHAPES), help="how many are timed, from the smallest"
    )
    args = parser.parse_args()
    write_logs(Path.cwd())
    is_right = matches(args.device)
    one = launches(BINARY, args.device, f"train {JOBS['iql']}")
    sixteen = launches(BINARY, args.device, study(JOBS["iql"], 16), (100, 200))
    print(f"\nAn update of IQL launches {one:.0f} kernels, and one of sixteen trials {sixteen:.0f}.\n")
    print(f"| Updates a second | {args.device} | cpu | PyTorch, eager | JAX, jit |\n{'|---' * 5}|")
    for hidden in SHAPES[: args.shapes]:
        own = [f"{own_speed(device, hidden, args.updates):,.0f}" for device in (args.device, "cpu")]
        peers = [peer_speed(peer, hidden, args.updates) for peer in PEERS]
        print(f"| {len(hidden)}×{hidden[0]} | {' | '.join(own + peers)} |", flush=True)
    for hidden in SHAPES[: min(args.shapes, 3) : 2]:
        cost = stack_cost(args.device, hidden, args.updates)
        print(f"\nAt 2×{hidden[0]}, sixteen trials take {cost:.1f} times as long as one.", flush=True)
    return is_right


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
        sys.exit(not main())
