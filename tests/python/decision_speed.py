"""Times a policy and its verdict on single decisions, beside a LightGBM model for each action with its AIPW.

Arguments are the only numbers of rows to run. Prints Markdown tables, and fails if a target is missed. It needs Linux.
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

import decision_peers as peers
import numpy as np
import pandas as pd
from command import BINARY
from decisions import draw, write

BESIDE_PEER, LARGEST = [80_000, 800_000], 10_000_000
MOST_RATIO, MOST_MEGABYTES, MOST_GROWTH = 0.5, 1000, 1.2
ROUNDS = 3


def table(folder: Path, rows: int) -> Path:
    """A folder of files, so that this program never holds many rows."""
    (folder := folder / str(rows)).mkdir()
    for at, start in enumerate(range(0, rows, 800_000)):
        write(draw("campaign", at, min(800_000, rows - start), 1), folder / f"{at}.csv")
    return folder


def own(log: Path) -> tuple[float, float]:
    """The seconds of the whole command, and the most MB that it held apart from mapped files."""
    command = [str(BINARY), "train", f"--data={log}", "--rows=independent", f"--out={log}-run", "--overwrite"]
    cache = {"OFFBEAT_CACHE": tempfile.mkdtemp(dir=log.parent)}
    started, most = time.perf_counter(), 0
    child = subprocess.Popen(
        command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, env=os.environ | cache
    )
    while child.poll() is None:
        lines = Path(f"/proc/{child.pid}/status").read_text().splitlines()
        most = max([most, *(int(line.split()[1]) for line in lines if line.startswith("RssAnon"))])
        time.sleep(0.02)
    if child.returncode != 0:
        raise RuntimeError(f"{command} failed")
    return time.perf_counter() - started, most * 1024 / 1e6


def peer(log: Path) -> float:
    """The seconds to read the table, fit the policy and estimate its gain. The imports are not counted."""
    started, threads = time.perf_counter(), os.cpu_count() or 1
    inputs = pd.read_csv(log / "0.csv", dtype={"tier": "category", "action": "category"})
    actions, rewards = inputs.pop("action").cat.codes.to_numpy(), inputs.pop("reward").to_numpy()
    scores, best = peers.aipw(inputs, actions, rewards, None, threads)
    assert np.isfinite((scores[np.arange(len(best)), best] - rewards).std())
    peers.models(inputs, actions, rewards, scores.shape[1], threads)
    return time.perf_counter() - started


def main() -> bool:
    holds, pace = True, np.inf
    print("| Rows | Offbeat, s | MB | LightGBM and AIPW, s | Ratio |\n|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        for rows in [int(text) for text in sys.argv[1:]] or [*BESIDE_PEER, LARGEST]:
            log = table(Path(folder), rows)
            if rows > BESIDE_PEER[-1]:
                seconds, megabytes = own(log)
                print(f"| {rows:,} | {seconds:.1f} | {megabytes:.0f} | | |", flush=True)
                holds &= megabytes < MOST_MEGABYTES and seconds / rows < MOST_GROWTH * pace
                continue
            rounds = [(*own(log), peer(log)) for _ in range(ROUNDS)]
            seconds, megabytes, other = map(median, zip(*rounds, strict=True))
            print(
                f"| {rows:,} | {seconds:.1f} | {megabytes:.0f} | {other:.1f} | {seconds / other:.2f} |",
                flush=True,
            )
            holds, pace = holds and seconds <= MOST_RATIO * other, seconds / rows
    return holds


if __name__ == "__main__":
    sys.exit(not main())
