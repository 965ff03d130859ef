"""Measures policies and verdicts for single decisions against the truth, and beside the peers.

Arguments name the only worlds to run. Prints Markdown tables, and fails if a target is missed.
"""

import sys
import tempfile
import zlib
from collections.abc import Iterable
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean, median, stdev
from typing import Any

import numpy as np
import pandas as pd
import pyarrow.csv
from command import offbeat
from decision_worlds import WORLDS, Array, Log

# For each world. Two in three of the first two have a quarter of its rows.
WITHOUT_EFFECT, WITH_EFFECT, BESIDE_PEERS = 51, 21, 3
FRESH_ROWS = 20_000
# One log is run so many times, with its rows dealt into other folds.
DIVISIONS = 4


@dataclass
class Case:
    world: str
    effect: float
    verdict: str
    gain: dict[str, float] | None
    truth: float

    @property
    def holds(self) -> bool:
        return self.gain is not None and self.gain["low"] <= self.truth <= self.gain["high"]


def draw(name: str, seed: int, rows: int, effect: float) -> Log:
    return WORLDS[name].draw(np.random.default_rng([zlib.crc32(name.encode()), seed]), rows, effect)


def action_names(log: Log) -> list[str]:
    return ["action"] if log.actions.ndim == 1 else [f"dose{at}" for at in range(log.actions.shape[1])]


def write(log: Log, path: Path) -> None:
    table = pd.DataFrame(log.others | log.inputs, index=range(len(log.actions)))
    table[action_names(log)] = pd.DataFrame(
        np.char.add("a", log.actions.astype(str)) if log.actions.ndim == 1 else log.actions
    )
    if log.logged is not None:
        table["propensity"] = log.logged.round(6)
    columns = table.assign(reward=log.rewards.round(4)).astype({name: str for name in log.others})
    pyarrow.csv.write_csv(pyarrow.Table.from_pandas(columns, preserve_index=False), path)


def run(log: Log, others: Iterable[Log]) -> tuple[dict[str, Any], list[Array]]:
    """The evaluation of `train` with its defaults, and the policy's actions for the rows of some other logs."""
    with tempfile.TemporaryDirectory() as name:
        folder, names, actions = Path(name), action_names(log), []
        write(log, folder / "log.csv")
        flags = ["--action", ",".join(names), "--rows", "independent", "--threads", 1]
        found = offbeat("train", "--data", folder / "log.csv", *flags, "--out", folder / "run")
        for at, other in enumerate(others):
            write(other, folder / "new.csv")
            offbeat("act", folder / "run", "--data", folder / "new.csv", "--out", folder / f"{at}.csv")
            advice = pd.read_csv(folder / f"{at}.csv", usecols=[f"recommended_{own}" for own in names])
            actions.append(
                advice.iloc[:, 0].str[1:].to_numpy(int) if log.actions.ndim == 1 else advice.to_numpy()
            )
    return found["evaluation"], actions


def true_gain(fresh: Log, actions: Array) -> float:
    return float((fresh.value(actions) - fresh.today).mean())


def case(name: str, seed: int, effect: float) -> Case:
    log = draw(name, seed, WORLDS[name].rows // (4 if seed % 3 else 1), effect)
    fresh = [draw(name, 10_000 + seed, FRESH_ROWS, effect)] if effect else []
    found, actions = run(log, fresh)
    return Case(
        name, effect, found["verdict"], found["gain"], true_gain(fresh[0], actions[0]) if effect else 0
    )


def frame(log: Log) -> pd.DataFrame:
    inputs = pd.DataFrame(log.inputs or {"constant": np.zeros(len(log.actions))})
    return inputs.astype(
        {name: "category" for name, values in log.inputs.items() if values.dtype.kind == "U"}
    )


def beside_peers(name: str, seed: int) -> list[float]:
    """The interval's width over AIPW's, and the true gains of Offbeat and of each peer."""
    import decision_peers as peers

    log, fresh = draw(name, 500 + seed, WORLDS[name].rows, 1), draw(name, 10_000 + seed, FRESH_ROWS, 1)
    found, (on_log, on_fresh) = run(log, [log, fresh])
    inputs, rows = frame(log), np.arange(len(log.actions))
    scores, _ = peers.aipw(inputs, log.actions, log.rewards, log.logged, 1)
    gains = scores[rows, on_log] - log.rewards
    sums = pd.Series(gains - gains.mean()).groupby(log.others.get("store_id", rows)).sum()
    width = 2 * 1.96 * sums.std() * np.sqrt(len(sums)) / len(rows)
    policies = [
        on_fresh,
        peers.forest(inputs, log.actions, log.rewards)(frame(fresh)),
        peers.models(inputs, log.actions, log.rewards, scores.shape[1], 1)(frame(fresh)).argmax(axis=1),
        np.full(FRESH_ROWS, scores.mean(axis=0).argmax()),
    ]
    own = found["gain"]["high"] - found["gain"]["low"] if found["gain"] else np.inf
    return [own / width, *(true_gain(fresh, actions) for actions in policies)]


def noise_of_folds(name: str, effect: float) -> float:
    """The spread of the estimate over divisions into folds, as a share of its interval. A row's content decides its fold."""
    log, gains = draw(name, 900, WORLDS[name].rows // 4, effect), []
    for _ in range(DIVISIONS):
        log.rewards = log.rewards + 1
        gains.append(run(log, [])[0]["gain"])
    if None in gains:
        return 0
    return float(stdev(own["value"] for own in gains) / fmean(own["high"] - own["low"] for own in gains))


def share(holds: list[bool]) -> str:
    return f"{sum(holds)} of {len(holds)}"


def print_row(*cells: object) -> None:
    print(f"| {' | '.join(map(str, cells))} |", flush=True)


def calibration(label: str, cases: list[Case]) -> tuple[float, float]:
    """Prints a row, and gives the shares of wrong `better` and of intervals that hold."""
    useless, useful = [own for own in cases if own.truth <= 0], [own for own in cases if own.truth > 0]
    answered = [own for own in cases if own.gain]
    wrong, held = [own.verdict == "better" for own in useless], [own.holds for own in answered]
    with_gain = [own for own in answered if own.effect]
    cells = [
        share(wrong),
        share(held),
        share([own.holds for own in with_gain]),
        share([own.verdict == "better" for own in useful]),
        len(cases) - len(answered),
    ]
    print_row(label, *cells)
    return fmean(wrong or [0]), fmean(held or [1])


def check_verdicts(pool: ProcessPoolExecutor, names: list[str]) -> bool:
    effects = [0] * WITHOUT_EFFECT + [1] * WITH_EFFECT
    jobs = [pool.submit(case, name, seed, effect) for name in names for seed, effect in enumerate(effects)]
    cases = [job.result() for job in jobs]
    print(
        "| Worlds | Wrongly `better` | Held the truth | Of those with an effect | Gains found | `cannot_tell` |"
    )
    print("|---|---|---|---|---|---|")
    wrong, held = calibration("All", cases)
    calibration("Held out", [own for own in cases if WORLDS[own.world].is_held_out])
    families = dict.fromkeys(WORLDS[name].family for name in names)
    worst = max(
        calibration(key, [own for own in cases if WORLDS[own.world].family == key])[0] for key in families
    )
    for name in names:
        calibration(f"`{name}`", [own for own in cases if own.world == name])
    noises = list(pool.map(noise_of_folds, names * 2, [0] * len(names) + [1] * len(names)))
    print(
        f"\nThe folds move the gain by {median(noises):.3f} of its interval, and at most by {max(noises):.3f}.\n"
    )
    return wrong <= 0.03 and worst <= 0.05 and 0.92 <= held <= 0.98 and median(noises) <= 0.1


def check_policies(pool: ProcessPoolExecutor, names: list[str]) -> bool:
    print(
        "| World | Width over AIPW's | Offbeat | DR policy forest | LightGBM | Best constant | Of the best peer |"
    )
    print("|---|---|---|---|---|---|---|")
    jobs = {name: [pool.submit(beside_peers, name, seed) for seed in range(BESIDE_PEERS)] for name in names}
    widths, ratios = [], []
    for name, own in jobs.items():
        width, *gains = np.mean([job.result() for job in own], axis=0)
        widths.append(width)
        ratios.append(gains[0] / max(gains[1:]))
        figures = [f"{width:.2f}", *(f"{gain:.3g}" for gain in gains), f"{ratios[-1]:.0%}"]
        print_row(f"`{name}`", *figures)
    return not names or (max(widths) <= 1.2 and min(ratios) >= 0.95 and fmean(ratios) > 1)


def main() -> bool:
    names = sys.argv[1:] or list(WORLDS)
    with ProcessPoolExecutor() as pool:
        return check_verdicts(pool, names) & check_policies(
            pool, [own for own in names if WORLDS[own].has_peers]
        )


if __name__ == "__main__":
    sys.exit(not main())
