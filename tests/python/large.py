"""Trains and judges on a generated log of 5 GB, and times loading beside RLlib's JSON reader.

Prints Markdown tables, and fails if a target is missed. It needs Linux, and 10 GB in the temporary folder.
"""

import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from command import BINARY, offbeat, record_random_play

FILES = 10
FILE_BYTES = 500_000_000
ROUNDS = 5
LIMITS = ["--action-low", "-2", "--action-high", "2"]
MOST_MEGABYTES = 512
MOST_START_SECONDS = 1
MOST_GROWTH = 12
LEAST_RATIO = 5


@dataclass
class Cost:
    seconds: float
    # Until the file that was watched for appeared.
    start_seconds: float
    # Apart from mapped files, which are page cache.
    megabytes: float


def run(*args: object, watched: Path | None = None) -> Cost:
    started, appeared, most = time.perf_counter(), 0.0, 0
    with subprocess.Popen(
        [BINARY, *map(str, args)], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
    ) as child:
        while child.poll() is None:
            status = dict(
                line.split(":", 1) for line in Path(f"/proc/{child.pid}/status").read_text().splitlines()
            )
            most = max(
                most, sum(int(status.get(key, "0").split()[0]) for key in ["RssAnon", "RssShmem", "VmSwap"])
            )
            if not appeared and watched and watched.exists():
                appeared = time.perf_counter() - started
            time.sleep(0.02)
    if child.returncode != 0:
        raise RuntimeError(f"offbeat {args} failed")
    return Cost(time.perf_counter() - started, appeared, most * 1024 / 1e6)


def generate(folder: Path) -> list[Path]:
    """Pendulum's rows are narrow, so a log of a given size has many steps."""
    episodes = FILE_BYTES * 100 // record_random_play(folder, "pendulum", 100).stat().st_size + 1
    (folder / "log").mkdir()

    def write(seed: int) -> Path:
        log, size = folder / f"log/{seed}.json", ["--episodes", episodes, "--seed", seed]
        offbeat(
            "rollout", folder / "pendulum-policy", "--env", "pendulum", "--explore", *size, "--record", log
        )
        return log

    with ThreadPoolExecutor(os.cpu_count()) as pool:
        return list(pool.map(write, range(FILES)))


def peer_seconds(log: Path, steps: int) -> float:
    os.environ |= {"RAY_ENABLE_AUTO_CONNECT": "0", "RAY_USAGE_STATS_ENABLED": "0"}
    from ray.rllib.offline.json_reader import JsonReader

    started = time.perf_counter()
    found = sum(batch.count for batch in JsonReader([str(log)]).read_all_files())
    if found != steps:
        raise RuntimeError(f"RLlib read {found} steps of {steps}")
    return time.perf_counter() - started


def spread(values: list[float]) -> str:
    return f"{statistics.median(values):.2f} ({min(values):.2f} to {max(values):.2f})"


def first_load(log: Path) -> Cost:
    """With the log in the page cache and the disk at rest, so that a small and a large one start alike."""
    for path in log.glob("*") if log.is_dir() else [log]:
        with path.open("rb") as file:
            while file.read(1 << 24):
                pass
    os.sync()
    return run("inspect", log)


def loading(logs: list[Path], cache: Path) -> bool:
    """Offbeat's time includes the data check, the statistics and writing the cache."""
    steps, costs, peer = offbeat("inspect", logs[0])["steps"], list[list[Cost]](), list[float]()
    for _ in range(ROUNDS):
        shutil.rmtree(cache)
        costs.append([first_load(logs[0]), first_load(logs[0].parent)])
        peer.append(peer_seconds(logs[0], steps))
    small, large = ([both[index].seconds for both in costs] for index in range(2))
    growth, ratio = (statistics.median(values) / statistics.median(small) for values in [large, peer])
    megabytes, size = max(both[1].megabytes for both in costs), sum(log.stat().st_size for log in logs)
    print(
        f"{size / 1e9:.2f} GB, {FILES * steps:,} steps, a cache of {offbeat('cache')['logs'][0]['bytes'] / 1e9:.1f} GB.\n"
    )
    print("| First load | s |\n|---|---|")
    print(f"| A tenth | {spread(small)} |\n| A tenth, RLlib | {spread(peer)}: {ratio:.1f} times as long |")
    print(f"| All | {spread(large)}: {growth:.1f} times as long, in {megabytes:.0f} MB |", flush=True)
    return growth <= MOST_GROWTH and ratio >= LEAST_RATIO and megabytes < MOST_MEGABYTES


def forget(folder: Path) -> None:
    """Takes the files out of the page cache."""
    for path in filter(Path.is_file, folder.rglob("*")):
        with path.open("rb") as file:
            os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)


def training(log: Path, cache: Path) -> bool:
    """A run writes its job once the log is read and split and the first networks stand ready."""
    out = log.parent / "run"

    def train(label: str, *args: object) -> Cost:
        shutil.rmtree(out, ignore_errors=True)
        cost = run("train", "--data", log, *LIMITS, *args, "--out", out, watched=out / "job.toml")
        print(
            f"| {label} | {cost.start_seconds:.2f} | {cost.seconds:.1f} | {cost.megabytes:.0f} |", flush=True
        )
        return cost

    print("\n| Run | Starts after, s | Ends after, s | MB |\n|---|---|---|---|")
    alone = ["--algo", "iql", "--no-evaluate"]
    shutil.rmtree(cache)
    costs = [train("IQL without a verdict, first run", *alone), train("The same again", *alone)]
    costs.append(train("`auto` with its verdict"))
    costs.append(run("evaluate", out, "--data", log))
    print(f"| `evaluate` | | {costs[-1].seconds:.1f} | {costs[-1].megabytes:.0f} |")
    forget(cache)
    train("IQL without a verdict, with the cache only on the disk", *alone)
    is_quick = all(cost.start_seconds < MOST_START_SECONDS for cost in costs[1:3])
    return is_quick and all(cost.megabytes < MOST_MEGABYTES for cost in costs)


def main() -> None:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        os.environ["OFFBEAT_CACHE"] = str(folder / "cache")
        logs = generate(folder)
        met = [loading(logs, folder / "cache"), training(folder / "log", folder / "cache")]
    sys.exit(0 if all(met) else "A target was missed.")


if __name__ == "__main__":
    main()
