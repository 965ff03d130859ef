"""Measures how `inspect` grows with a table's labels and columns.

Prints Markdown tables, and fails if a target is missed. It needs Linux.
"""

import os
import random
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

from command import BINARY

TEXT_BYTES = 14_000_000
MOST_MEGABYTES = 150
WIDE_ROWS = 1000
# Of the time, for ten times the columns.
MOST_GROWTH = 13
ROUNDS = 3


def write(path: Path, rows: int, columns: int, cell: Callable[[], str]) -> None:
    with path.open("w") as file:
        print(*(f"x{at}" for at in range(columns)), "action", "reward", sep=",", file=file)
        for _ in range(rows):
            cells = [cell() for _ in range(columns)]
            print(*cells, random.choice("ab"), f"{random.gauss(0, 1):.3f}", sep=",", file=file)


def inspect(path: Path, *flags: str) -> tuple[float, float]:
    """Gives the least seconds, and the greatest resident size in MB."""
    seconds, megabytes = [], []
    for _ in range(ROUNDS):
        started = time.perf_counter()
        child = subprocess.Popen(
            [BINARY, "inspect", path, *flags], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
        )
        _, status, usage = os.wait4(child.pid, 0)
        if status != 0:
            raise RuntimeError(f"offbeat inspect {path} failed")
        seconds.append(time.perf_counter() - started)
        megabytes.append(usage.ru_maxrss * 1024 / 1e6)
    return min(seconds), max(megabytes)


def label(labels: int) -> Callable[[], str]:
    return lambda: f"label n{random.randrange(labels):04}"


def main() -> bool:
    random.seed(1)
    holds = True
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "table.csv"
        print("| Labels in each of ten columns | Seconds | MB |\n|---|---|---|")
        for labels in [10, 100, 3000]:
            write(path, TEXT_BYTES // 128, 10, label(labels))
            # Stated inputs are kept though they predict nothing.
            seconds, megabytes = inspect(path, "--obs", ",".join(f"x{at}" for at in range(10)))
            print(f"| {labels:,} | {seconds:.1f} | {megabytes:.0f} |")
            holds &= megabytes < MOST_MEGABYTES
        print("\n| Columns of | 500 columns, s | 5,000 columns, s | Growth |\n|---|---|---|---|")
        for name, cell in [("Numbers", lambda: f"{random.gauss(0, 1):.2f}"), ("Three labels", label(3))]:
            times = []
            for columns in [500, 5000]:
                write(path, WIDE_ROWS, columns, cell)
                times.append(inspect(path)[0])
            print(f"| {name} | {times[0]:.2f} | {times[1]:.1f} | {times[1] / times[0]:.1f} |")
            holds &= times[1] < MOST_GROWTH * times[0]
    return holds


if __name__ == "__main__":
    sys.exit(not main())
