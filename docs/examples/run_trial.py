"""Runs the tutorial's dryer for four more weeks, as a trial of the policy in plant/. Writes trial.csv."""

import csv
import random
import subprocess

from make_logs import Readings, operate, plant, time, write

# The rows for which a set-point stands.
HOLD = 12
in_force: Readings = {"air_sp": 170.0, "feed_sp": 12.0}


def decide(step: int, readings: Readings) -> Readings:
    if step % HOLD > 0:
        return {}
    # The row before says which set-points are in force.
    rows = [[time(at), *readings.values(), *in_force.values()] for at in (step - 1, step)]
    write("now.csv", [["timestamp", *readings, *in_force], *rows], ",")
    command = ["offbeat", "act", "plant", "--data", "now.csv", "--share", "0.5"]
    table = subprocess.run(command, capture_output=True, encoding="utf-8-sig", check=True).stdout
    advice = list(csv.DictReader(table.splitlines()))[-1]
    is_tried = advice["arm"] == "policy"
    in_force.update(
        {name: float(advice[f"recommended_{name}"]) for name in in_force} if is_tried else operate(readings)
    )
    return in_force | {"arm": advice["arm"]}


if __name__ == "__main__":
    random.seed(2)
    write("trial.csv", plant(range(126, 154), decide), ",")
