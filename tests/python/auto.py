"""Runs `auto` with its defaults: its returns on RLlib's public Pendulum logs, and its time on 30,000 steps.

Prints Markdown tables, and fails if a target is missed. Arguments name the parts to run: `returns`, `time`.
"""

import sys
import tempfile
import time
from pathlib import Path

import public
from command import offbeat, record_random_play

SEEDS = [0, 1, 2]
LEAST_RETURN = -200
STEPS = 30_000
MOST_SECONDS = {"train": 120, "evaluate": 30}


def returns(run: Path) -> bool:
    if public.are_missing():
        return True
    print("| Log | Seed | Chosen | Return | Verdict |\n|---|---|---|---|---|")
    met = True
    for label in public.PENDULUM:
        for seed in SEEDS:
            found = offbeat(
                "train", *public.pendulum_flags(label), "--seed", seed, "--out", run, "--overwrite"
            )
            score = offbeat("rollout", run, "--env", "pendulum", "--episodes", 300)["mean_return"]
            [chosen] = [one["name"] for one in found["candidates"] if one["chosen"]]
            verdict = found["evaluation"]["verdict"]
            print(f"| `{label}` | {seed} | {chosen} | {score:.0f} | `{verdict}` |", flush=True)
            met &= score >= LEAST_RETURN
    return met


def times(run: Path) -> bool:
    """Continuous actions have the slowest candidates, and few long episodes are cross-fitted."""
    print("\n| Episodes | `train`, s | `evaluate`, s |\n|---|---|---|")
    record_random_play(run.parent, "pendulum", 1)
    met = True
    for episodes in [150, 50]:
        logs = [run.parent / f"{episodes}-{seed}.json" for seed in range(2)]
        for seed, log in enumerate(logs):
            size = ["--episodes", episodes, "--time-limit", STEPS // episodes, "--seed", seed]
            player = run.parent / "pendulum-policy"
            offbeat("rollout", player, "--env", "pendulum", "--explore", *size, "--record", log)
        commands = {
            "train": ["--data", logs[0], *public.LIMITS, "--out", run, "--overwrite"],
            "evaluate": [run, "--data", logs[1]],
        }
        row = f"| {episodes} |"
        for command, args in commands.items():
            started = time.perf_counter()
            offbeat(command, *args, "--threads", 2)
            seconds = time.perf_counter() - started
            met &= seconds < MOST_SECONDS[command]
            row += f" {seconds:.0f} |"
        print(row, flush=True)
    return met


def main() -> None:
    parts = {"returns": returns, "time": times}
    with tempfile.TemporaryDirectory() as folder:
        met = [parts[name](Path(folder) / "run") for name in sys.argv[1:] or parts]
    sys.exit(0 if all(met) else "A target was missed.")


if __name__ == "__main__":
    main()
