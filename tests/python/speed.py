"""Times BC updates beside d3rlpy's, and the reading of plain JSON, on one core.

Prints Markdown tables, and fails if a target is missed.
"""

import contextlib
import io
import json
import os
import statistics
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import d3rlpy
import numpy as np
import torch
from command import offbeat, read_lines, record_random_play

ROUNDS = 5
HIDDEN = [64, 64]
BATCH = 256
OFFBEAT_UPDATES = 20_000
PEER_UPDATES = 500
LOG_MEGABYTES = 200
LEAST_SPEEDUP = 25
LEAST_MEGABYTES_PER_SECOND = 200


def spread(values: list[float]) -> str:
    return f"{statistics.median(values):,.0f} ({min(values):,.0f} to {max(values):,.0f})"


def peer_timer(log: Path, discrete: bool) -> Callable[[], tuple[float, float]]:
    """Gives d3rlpy's microseconds per update, with its batch sampling and without."""
    episodes = read_lines(log)

    def column(name: str) -> np.ndarray:
        return np.concatenate([np.asarray(episode[name], dtype=np.float32) for episode in episodes])

    encoder = d3rlpy.models.VectorEncoderFactory(hidden_units=HIDDEN)
    config = d3rlpy.algos.DiscreteBCConfig if discrete else d3rlpy.algos.BCConfig
    algo = config(batch_size=BATCH, encoder_factory=encoder).create(device="cpu:0")
    with contextlib.redirect_stdout(io.StringIO()):
        dataset = d3rlpy.dataset.MDPDataset(
            column("obs"),
            column("actions").astype(np.int64) if discrete else column("actions") / 2,
            column("rewards"),
            column("terminateds"),
            timeouts=column("truncateds") * (1 - column("terminateds")),
        )
        algo.build_with_dataset(dataset)

    def run() -> tuple[float, float]:
        started, updating = time.perf_counter(), 0.0
        for _ in range(PEER_UPDATES):
            batch = dataset.sample_transition_batch(BATCH)
            sampled = time.perf_counter()
            algo.update(batch)
            updating += time.perf_counter() - sampled
        return (time.perf_counter() - started) / PEER_UPDATES * 1e6, updating / PEER_UPDATES * 1e6

    run()
    return run


def compare_updates(log: Path, discrete: bool) -> bool:
    peer, own, theirs = peer_timer(log, discrete), [], []
    settings = ["--set", f"model.hidden={HIDDEN}", "--set", f"params.batch_size={BATCH}", "--threads", "1"]
    for _ in range(ROUNDS):
        out = ["--no-evaluate", "--out", log.parent / "run", "--overwrite"]
        run = offbeat("train", "--data", log, "--algo", "bc", "--steps", OFFBEAT_UPDATES, *settings, *out)
        own.append(run["train_seconds"] / run["steps"] * 1e6)
        theirs.append(peer())
    whole, updating = [pair[0] for pair in theirs], [pair[1] for pair in theirs]
    ratio: float = statistics.median(whole) / statistics.median(own)
    print(f"| {log.stem} | {spread(own)} | {spread(whole)} | {ratio:.0f}× | {spread(updating)} |")
    return ratio >= LEAST_SPEEDUP


def as_steps(log: Path) -> str:
    """The same log with one step to a line."""
    lines = []
    for episode in read_lines(log):
        del episode["type"]
        lines += [
            json.dumps(dict(zip(episode, row, strict=True))) + "\n"
            for row in zip(*episode.values(), strict=True)
        ]
    return "".join(lines)


def time_reading(name: str, text: str, folder: Path) -> bool:
    """Times the whole `inspect` command, with its start-up and its checks."""
    path, rates = folder / "large.json", []
    path.write_text(text)
    for _ in range(ROUNDS):
        started = time.perf_counter()
        offbeat("inspect", path)
        rates.append(len(text) / 1e6 / (time.perf_counter() - started))
    print(f"| {name} | {len(text) / 1e6:.0f} | {spread(rates)} |")
    return statistics.median(rates) >= LEAST_MEGABYTES_PER_SECOND


def main() -> int:
    if hasattr(os, "sched_setaffinity"):
        os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
    torch.set_num_threads(1)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        print(f"d3rlpy {d3rlpy.__version__}, PyTorch {torch.__version__}\n")
        print(
            "| Log | Offbeat, µs | d3rlpy, µs | Ratio | d3rlpy without sampling, µs |\n|---|---|---|---|---|"
        )
        met = [
            compare_updates(record_random_play(folder, "cartpole", 1000), discrete=True),
            compare_updates(record_random_play(folder, "pendulum", 100), discrete=False),
        ]
        (folder / "large").mkdir()
        # An episode of random CartPole takes about 4.6 kB.
        log = record_random_play(folder / "large", "cartpole", LOG_MEGABYTES * 217)
        print("\n| Lines | MB | MB/s |\n|---|---|---|")
        met.append(time_reading("One episode each", log.read_text(), folder))
        met.append(time_reading("One step each", as_steps(log), folder))
    return 0 if all(met) else 1


if __name__ == "__main__":
    sys.exit(main())
