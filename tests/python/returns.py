"""Trains each algorithm beside d3rlpy's on RLlib's public Pendulum logs, and plays both from the same starts.

Prints a Markdown table, and fails if Offbeat is clearly behind. Arguments name the algorithms to run; without
any, all are.
"""

import statistics
import sys

import public
from contenders import run_offbeat, run_peer

SEEDS = [0, 1, 2]
UPDATES = 10_000
EPISODES = 300
# A mean return within this share of the peer's is level with it.
LEVEL = 0.05


def spread(values: list[float]) -> str:
    return f"{statistics.mean(values):.0f} ({min(values):.0f} to {max(values):.0f})"


def main() -> int:
    print("| Log | Algorithm | Offbeat | d3rlpy |\n|---|---|---|---|")
    behind = False
    for algo in sys.argv[1:] or ["iql", "td3bc", "cql"]:
        for log in public.PENDULUM:
            own, theirs = [], []
            for seed in SEEDS:
                flags = [*public.pendulum_flags(log), "--algo", algo, "--steps", UPDATES, "--seed", seed]
                found, starts = run_offbeat(flags, "pendulum", EPISODES)
                own.append(found.earned)
                peer = run_peer(
                    "d3rlpy", algo=algo, log=log, width=64, steps=UPDATES, seed=seed, starts=starts
                )
                theirs.append(peer.earned)
            behind |= statistics.mean(own) < (1 + LEVEL) * statistics.mean(theirs)
            print(f"| `{log}` | `{algo}` | {spread(own)} | {spread(theirs)} |", flush=True)
    return int(behind)


if __name__ == "__main__":
    sys.exit(0 if public.are_missing() else main())
