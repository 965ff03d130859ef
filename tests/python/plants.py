"""Measures controllers and verdicts for continuing processes against the truth.

Arguments name the only plants to run, or with `=` settings. Prints a Markdown table, and fails if a target is missed.
"""

import json
import sys
import tempfile
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean
from typing import Any

import numpy as np
import onnxruntime
from command import offbeat
from plant_worlds import PLANTS, Array, Plant

# The logs of each plant.
WITHOUT_EFFECT, WITH_EFFECT = 6, 5
# The truth is that of so many copies over so many rows, after so many to settle.
COPIES, ROWS, SETTLING = 200, 2000, 300
GAPS = 6

Controller = Callable[[int, list[Array]], list[Array]]


@dataclass
class Case:
    plant: str
    verdict: str
    gain: dict[str, float] | None
    truth: float
    # The true share of the time beyond the limit, less that of the operators.
    breaches: float


def operators(plant: Plant) -> Controller:
    action, due = np.array(plant.operate(plant.readings())), np.zeros(plant.copies)

    def decide(row: int, readings: list[Array]) -> list[Array]:
        changes = due <= row
        action[:, changes] = np.round(plant.operate(readings), 2)[:, changes]
        due[changes] = row + plant.rng.integers(*plant.holds, endpoint=True, size=changes.sum())
        return list(action.copy())

    return decide


def learned(model: Path, hold: int) -> Controller:
    session = onnxruntime.InferenceSession(model, providers=["CPUExecutionProvider"])
    names = json.loads(session.get_modelmeta().custom_metadata_map["obs_names"])
    action: list[Array] = []

    def decide(row: int, readings: list[Array]) -> list[Array]:
        if row % hold == 0:
            obs = np.stack([readings[int(name[1:])] for name in names], axis=1).astype("float32")
            action[:] = session.run(None, {"obs": obs})[0].T.astype(float)
        return action

    return decide


def play(plant: Plant, controller: Controller, rows: int) -> list[Array]:
    """The readings, the actions and the rewards, each by row."""
    steps = []
    for row in range(SETTLING + rows):
        readings = plant.readings()
        action = controller(row, readings)
        steps.append((readings, action, plant.step(action)))
    return [np.array(part) for part in zip(*steps[SETTLING:], strict=True)]


def truth(plant: Plant, controller: Controller) -> Array:
    readings, _, rewards = play(plant, controller, ROWS)
    return np.array([rewards.mean(), (readings[:, 0] > (plant.limit or np.inf)).mean()])


def write(plant: Plant, path: Path) -> list[str]:
    """Gives the flags that a user would."""
    readings, actions, rewards = (part[..., 0] for part in play(plant, operators(plant), plant.rows))
    names = [f"u{at}" for at in range(actions.shape[1])]
    flags, rows = ["--action", ",".join(names), "--rows", "process"], np.arange(plant.rows)
    if plant.laboratory:
        every, lag = plant.laboratory
        rewards = np.where(rows % every == lag, np.roll(rewards, lag), np.nan)
        flags += ["--lag", f"reward={lag}"]
    is_kept = np.ones(plant.rows, bool)
    for start in plant.rng.integers(plant.rows, size=GAPS):
        is_kept[start : start + 100] = False
    header = ",".join(["t", *(f"x{at}" for at in range(readings.shape[1])), *names, "reward"])
    table = np.column_stack([rows, readings, actions, rewards])[is_kept]
    np.savetxt(path, table, "%.6g", ",", header=header, comments="")
    return flags + (["--limit", f"x0 <= {plant.limit}"] if plant.limit else [])


def case(name: str, seed: int, effect: float, settings: list[str]) -> Case:
    def new(copies: int, seed: int) -> Plant:
        return PLANTS[name](copies, np.random.default_rng(seed), effect)

    with tempfile.TemporaryDirectory() as temporary:
        folder, sets = Path(temporary), [part for own in settings for part in ("--set", own)]
        flags = write(new(1, seed), folder / "log.csv")
        run = offbeat(
            "train", "--data", folder / "log.csv", *flags, *sets, "--threads", 1, "--out", folder / "run"
        )
        found: dict[str, Any] = run["evaluation"]
        change = np.zeros(2)
        if effect:
            offbeat("export", folder / "run", "--onnx", folder / "model.onnx")
            controller, today = learned(folder / "model.onnx", found["process"]["hold"]), new(COPIES, 1000)
            change = truth(new(COPIES, 1000), controller) - truth(today, operators(today))
    own = Case(name, found["verdict"], found["gain_per_step"], *change)
    print(own, found["reasons"][0] if own.verdict == "cannot_tell" else "", file=sys.stderr, flush=True)
    return own


def share(holds: list[bool]) -> str:
    return f"{sum(holds)} of {len(holds)}"


def report(label: str, cases: list[Case]) -> bool:
    """Prints a row, and says whether it meets the targets."""
    wrong = [own.verdict == "better" for own in cases if own.truth <= 0 or own.breaches > 0.002]
    held = [own.gain["low"] <= own.truth <= own.gain["high"] for own in cases if own.gain]
    found = [own.verdict == "better" for own in cases if own.truth > 0]
    print(f"| {label} | {share(wrong)} | {share(held)} | {share(found)} | {len(cases) - len(held)} |")
    return fmean(wrong or [0]) <= 0.025 and fmean(held or [1]) >= 0.9 and fmean(found or [1]) >= 0.85


def main() -> bool:
    settings = [own for own in sys.argv[1:] if "=" in own] or ["algo=linear"]
    names = [own for own in sys.argv[1:] if "=" not in own] or list(PLANTS)
    effects = [1] * WITH_EFFECT + [0] * WITHOUT_EFFECT
    with ProcessPoolExecutor() as pool:
        jobs = [pool.submit(case, name, *own, settings) for name in names for own in enumerate(effects)]
        cases = [job.result() for job in jobs]
    print(
        "| Plants | Wrongly `better` | Held the truth | Gains found | `cannot_tell` |\n|---|---|---|---|---|"
    )
    is_met = report("All", cases)
    report("Held out", [own for own in cases if PLANTS[own.plant].is_held_out])
    for name in names:
        report(f"`{name}`", [own for own in cases if own.plant == name])
    return is_met


if __name__ == "__main__":
    sys.exit(not main())
