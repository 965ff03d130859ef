"""A small campaign whose best policy is known."""

import csv
import random


def customers(draw, rows, shift=0):
    return [
        {"x1": round(draw.gauss(shift, 1), 3), "region": draw.choice(["north", "<i>south</i>"])}
        for _ in range(rows)
    ]


def with_profit(draw, row, offer=None):
    """Mail earns `x1`. Today it is sent at random."""
    offer = offer or draw.choice(["none", "mail"])
    return row | {"offer": offer, "profit": round(draw.gauss((offer == "mail") * float(row["x1"]), 1), 3)}


def write(path, rows):
    path.parent.mkdir(exist_ok=True)
    with path.open("w", newline="") as file:
        table = csv.DictWriter(file, rows[0])
        table.writeheader()
        table.writerows(rows)
    return path


def campaign(path, rows=2000):
    draw = random.Random(1)
    return write(path, [with_profit(draw, row) for row in customers(draw, rows)])
