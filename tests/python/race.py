"""Races Offbeat against its peers: `race.py [--rounds N] [--chart FILE] [WORK]...`

Installs each peer in an environment of its own, prints Markdown tables, and fails if a target is missed.
"""

import argparse
import statistics
import subprocess
import sys
from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path

import public
from command import BINARY
from contenders import Result, interpreter, run_offbeat, run_peer
from race_chart import chart

EPISODES = 100
NAMES = {"sb3": "Stable-Baselines3", "sbx": "SBX", "d3rlpy": "d3rlpy", "rllib": "RLlib"}
LEAST_MEMORY_RATIO = 10
LEAST_GAIN_OF_TWO_THREADS = 1.6
# A return within this share of the peer's is level with it.
LEVEL = 0.05


@dataclass(frozen=True)
class Work:
    title: str
    algo: str
    steps: int
    width: int
    # The rows that one step takes through a network, where forward and back count as three.
    rows: int
    # The least speed-up over each peer.
    targets: dict[str, int]
    settings: list[str] = field(default_factory=list)

    def flags(self, seed: int) -> list[object]:
        logs: dict[str, list[object]] = {"sac": [], "ppo": [], "marwil": ["--data", public.CARTPOLE]}
        flags = [*logs.get(self.algo, public.pendulum_flags("medium")), "--algo", self.algo, "--seed", seed]
        settings = [f"steps={self.steps}", f"model.hidden={[self.width] * 2}", "device=cpu", *self.settings]
        return flags + [f"--set={setting}" for setting in settings]

    def operations(self) -> float:
        """Each network has about five inputs and outputs together."""
        return 2.0 * self.steps * self.rows * self.width * (self.width + 5)


SAC = ["env.id=pendulum", "env.count=1", "params.batch_size=100", "params.warmup_steps=100"]
PPO = [
    "env.count=4",
    "params.batch_size=4096",
    "params.minibatches=16",
    "params.epochs=2",
    "params.gamma=0.9",
]
CQL = ["params.samples=10"]
WORKS = {
    "sac": Work("SAC", "sac", 10_000, 64, 16 * 100, {"sb3": 35, "sbx": 10}, SAC),
    "ppo": Work("PPO", "ppo", 74 * 4096, 64, 15, {"sb3": 80, "sbx": 50}, [*PPO, "env.id=pendulum"]),
    "bridge": Work(
        "PPO in Gymnasium", "ppo", 74 * 4096, 64, 15, {"sb3": 3}, [*PPO, "env.id=gym:Pendulum-v1"]
    ),
    "iql-64": Work("IQL, 2×64", "iql", 1000, 64, 15 * 256, {"d3rlpy": 25}),
    "iql-256": Work("IQL, 2×256", "iql", 500, 256, 15 * 256, {"d3rlpy": 4}),
    "cql-64": Work("CQL, 2×64", "cql", 300, 64, 196 * 256, {"d3rlpy": 6}, CQL),
    "cql-256": Work("CQL, 2×256", "cql", 60, 256, 196 * 256, {"d3rlpy": 3}, CQL),
    "marwil": Work("MARWIL", "marwil", 10_000, 64, 7 * 256, {"rllib": 20}),
}
# By work, and then by peer, or by Offbeat's threads.
Results = dict[str, dict[str | int, list[Result]]]


def run_round(names: list[str], seed: int, results: Results) -> None:
    done: dict[tuple[str, str, int], Result] = {}
    for name in names:
        work = WORKS[name]
        is_marwil = work.algo == "marwil"
        for threads in [1, 2] if work.width == 256 else [1]:
            env = "cartpole" if is_marwil else "pendulum"
            own, starts = run_offbeat(work.flags(seed), env, EPISODES, threads, whole=is_marwil)
            results[name][threads].append(own)
        for peer in work.targets:
            # A peer's PPO is in Gymnasium anyway, so one run serves both rows.
            if (key := (peer, work.algo, work.width)) not in done:
                order = {"algo": work.algo, "steps": work.steps, "width": work.width, "log": "medium"}
                done[key] = run_peer(peer, seed=seed, starts=starts, **order)
            results[name][peer].append(done[key])
        print(f"{name}: { {who: runs[-1] for who, runs in results[name].items()} }", file=sys.stderr)


def median(runs: list[Result], figure: str = "seconds") -> float:
    return float(statistics.median(getattr(run, figure) for run in runs))


def spread(runs: list[Result], figure: str) -> str:
    values, middle = [getattr(run, figure) for run in runs], median(runs, figure)
    digits = 2 if abs(middle) < 10 else 0
    return f"{middle:,.{digits}f} ({min(values):,.{digits}f} to {max(values):,.{digits}f})"


def compare(results: Results) -> list[str]:
    """Prints the table, and gives the targets that were missed."""
    print("| Work | Program | Seconds | Ratio (target) | Return | MB |\n|---|---|---|---|---|---|")
    missed = []
    for name, found in results.items():
        work, own = WORKS[name], found[1]
        rows = [(work.title, "Offbeat", own, "")]
        for peer, target in work.targets.items():
            theirs = found[peer]
            ratio, earned = median(theirs) / median(own), median(theirs, "earned")
            rows.append(("", NAMES[peer], theirs, f"**{ratio:.1f}** ({target})"))
            met = {
                "time": ratio >= target,
                "return": median(own, "earned") >= earned - LEVEL * abs(earned),
                "memory": median(theirs, "megabytes") >= LEAST_MEMORY_RATIO * median(own, "megabytes"),
            }
            missed += [f"{work.title}: {figure} beside {NAMES[peer]}" for figure in met if not met[figure]]
        for title, program, runs, shown in rows:
            figures = f"{spread(runs, 'seconds')} | {shown} | {spread(runs, 'earned')}"
            print(f"| {title} | {program} | {figures} | {median(runs, 'megabytes'):,.0f} |")
    return missed


def show_cores(results: Results, peak: float) -> list[str]:
    print(f"\nOne core's peak is {peak / 1e9:.0f} GFLOPS.\n")
    print("| Work | GFLOPS | Share of the peak | Ratio at the peak | Speed on two threads |")
    print("|---|---|---|---|---|")
    missed = []
    for name, found in results.items():
        work = WORKS[name]
        pace, shown = work.operations() / median(found[1]), ""
        if 2 in found:
            gain = median(found[1]) / median(found[2])
            shown = f"{gain:.2f}×"
            missed += [f"{work.title}: two threads"] * (gain < LEAST_GAIN_OF_TWO_THREADS)
        best = ", ".join(f"{median(found[peer]) * peak / work.operations():.1f}" for peer in work.targets)
        print(f"| {work.title} | {pace / 1e9:.0f} | {pace / peak:.0%} | {best} | {shown} |")
    return missed


def main() -> str | int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=3, help="each has a seed of its own")
    parser.add_argument("--chart", type=Path, help="an SVG file to write")
    parser.add_argument("works", nargs="*", help=f"some of {', '.join(WORKS)}")
    args = parser.parse_args()
    names = args.works or list(WORKS)
    if unknown := set(names) - set(WORKS):
        parser.error(f"no such work: {', '.join(unknown)}")
    for peer in {peer for name in names for peer in WORKS[name].targets}:
        interpreter(peer)
    results: Results = defaultdict(lambda: defaultdict(list))
    peaks = []
    for seed in range(args.rounds):
        peaks.append(float(subprocess.check_output([BINARY.with_name("peak")])))
        run_round(names, seed, results)
    missed = compare(results) + show_cores(results, max(peaks))
    if args.chart:
        bars = [
            (f"{WORKS[name].title}: {NAMES[peer]}", median(found[peer]) / median(found[1]), target)
            for name, found in results.items()
            for peer, target in WORKS[name].targets.items()
        ]
        args.chart.write_text(chart(bars))
    return "\n".join(f"Missed: {one}" for one in missed) or 0


if __name__ == "__main__":
    sys.exit(0 if public.are_missing() else main())
