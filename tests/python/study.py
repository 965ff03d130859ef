"""A 20-trial MARWIL study on a generated log of 300 MB, with one trial at a time and with four.

Prints a Markdown table, and fails if a target is missed. It needs Linux.
"""

import json
import os
import sys
import tempfile
from pathlib import Path

from command import offbeat, record_random_play
from large import LIMITS, run

BYTES = 300_000_000
MOST_GROWTH = 1.3
#: Three more trials, each with two networks of at most 4,610 weights in six copies of 4 bytes.
NETWORK_MEGABYTES = 3 * 2 * 4610 * 6 * 4 / 1e6
JOB = """
algo = "marwil"
data.train = "log.json"
[search]
"params.lr" = { log_uniform = [1e-5, 1e-2] }
"params.gamma" = { uniform = [0.95, 1.0] }
"model.hidden" = { choice = [[], [64], [64, 64]] }
"""


def stamps(cache: Path) -> dict[Path, int]:
    """When each large file of the cache was written."""
    return {file: file.stat().st_mtime_ns for file in cache.rglob("*") if file.stat().st_size > 1e6}


def main(folder: Path) -> bool:
    os.environ["OFFBEAT_CACHE"] = str(folder / "cache")
    episodes = BYTES * 100 // record_random_play(folder, "pendulum", 100).stat().st_size + 1
    play = ["--env", "pendulum", "--explore", "--episodes", episodes, "--record", folder / "log.json"]
    offbeat("rollout", folder / "pendulum-policy", *play)
    (folder / "job.toml").write_text(JOB)
    print(
        f"{episodes * 200:,} steps.\n\n| Trials at once | Log | s | Private MB | Complete, stopped |\n|---|---|---|---|---|"
    )
    megabytes, written = [], []
    for at, threads in enumerate([4, 1, 4]):
        out = folder / f"study-{at}"
        cost = run("tune", folder / "job.toml", *LIMITS, "--trials", 20, "--threads", threads, "--out", out)
        statuses = [trial["status"] for trial in json.loads((out / "study.json").read_text())["trials"]]
        counts = f"{statuses.count('complete')}, {statuses.count('stopped')}"
        print(
            f"| {threads} | {'cached' if at else 'parsed'} | {cost.seconds:.0f} | {cost.megabytes:.0f} | {counts} |",
            flush=True,
        )
        megabytes.append(cost.megabytes)
        written.append(stamps(folder / "cache"))
    is_parsed_once = bool(written[0]) and written[0] == written[2]
    return is_parsed_once and megabytes[2] <= MOST_GROWTH * megabytes[1] + NETWORK_MEGABYTES


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        sys.exit(0 if main(Path(scratch)) else "A target was missed.")
