"""Compares each algorithm on a GPU with the CPU, and then times IQL beside PyTorch and JAX if they are installed."""

import argparse
import contextlib
import importlib.util
import os
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

from command import BINARY, offbeat
from devices import JOBS, differences, launches, study, write_logs

SHAPES = ["64,64", "128,128", "256,256", "512,512", "1024,1024,1024"]
PEERS = {"torch": "PyTorch, eager", "jax": "JAX, jit"}
# Earlier reports come every twenty updates.
UNTIMED = 100


class Timing(NamedTuple):
    start: float
    updates_a_second: float


def matches(device: str) -> bool:
    def compare(name: str) -> list[str]:
        runs = [Path(device, name, own) for own in (device, "cpu")]
        for run in runs:
            offbeat("train", *JOBS[name].split(), "--device", run.name, "--out", run)
        return [f"{name}: {one}" for one in differences(*runs)]

    with ThreadPoolExecutor(os.cpu_count()) as pool:
        wrong = [one for found in pool.map(compare, JOBS) for one in found]
    print("\n".join(wrong) or f"All {len(JOBS)} jobs learn on {device} as on the CPU.", flush=True)
    return not wrong


def timing(device: str, hidden: str, updates: int, trials: int = 0) -> Timing:
    """Of a run, or of so many `trials` at once. A shorter run takes out the time in which kernels are compiled."""
    job = f"--data pendulum.json --algo iql --no-evaluate --set model.hidden=[{hidden}]"
    line = f"{study(job, trials) if trials else f'train {job}'} --device {device} --overwrite --out timed"

    def seconds(steps: int) -> float:
        started = time.perf_counter()
        offbeat(*line.split(), "--steps", steps, "--checkpoint-every", 3600)
        return time.perf_counter() - started

    # The driver keeps what it has compiled, so a first run is slower than any other.
    short = min(seconds(UNTIMED) for _ in range(2))
    speed = updates / (seconds(UNTIMED + updates) - short)
    return Timing(short - UNTIMED / speed, speed)


def peer_speeds(peer: str, shapes: list[str], updates: int) -> list[str]:
    if not importlib.util.find_spec(peer):
        return ["not installed"] * len(shapes)
    command = [sys.executable, str(Path(__file__).with_name(f"peer_iql_{peer}.py")), str(updates), *shapes]
    return subprocess.check_output(command, text=True).splitlines()


def print_row(*cells: str) -> None:
    print(f"| {' | '.join(cells)} |", flush=True)


def main() -> bool:
    parser = argparse.ArgumentParser(prog="tests/gpu", description=__doc__)
    parser.add_argument("devices", nargs="*", default=["wgpu"], help="wgpu, cuda or both")
    parser.add_argument("--updates", type=int, default=5000, help="those that are timed")
    parser.add_argument("--shapes", nargs="+", default=SHAPES, help="hidden layers, such as 256,256")
    parser.add_argument("--stacked", nargs="*", default=SHAPES[:3:2], help="those of the sixteen trials")
    args = parser.parse_args()
    write_logs(Path.cwd())
    wrong = [device for device in args.devices if not matches(device)]
    for device in args.devices:
        count = launches(BINARY, device, f"train {JOBS['iql']}")
        print(f"An update of IQL launches {count:.0f} kernels on {device}.")

    print("\nUpdates a second, and the seconds that a run takes besides:\n")
    print_row("Layers", *args.devices, "cpu", *PEERS.values())
    peers = [peer_speeds(peer, args.shapes, args.updates // 5) for peer in PEERS]
    for hidden, *others in zip(args.shapes, *peers, strict=True):
        own = [timing(device, hidden, args.updates) for device in args.devices]
        # The widest would take the CPU minutes.
        own.append(timing("cpu", hidden, args.updates * 128 // max(128, int(hidden.split(",")[0]))))
        print_row(hidden, *(f"{speed:,.0f} ({start:.1f})" for start, speed in own), *others)

    print("\nThe time of an update of sixteen trials, in those of one trial:\n")
    print_row("Layers", *args.devices)
    for hidden in args.stacked:
        speeds = [
            [timing(own, hidden, args.updates, trials)[1] for trials in (1, 16)] for own in args.devices
        ]
        print_row(
            hidden, *(f"{one / all_:.2f} ({one:,.0f} and {all_:,.0f} a second)" for one, all_ in speeds)
        )
    return not wrong


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
        sys.exit(not main())
