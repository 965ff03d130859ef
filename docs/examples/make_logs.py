"""Writes the made-up tables of the tutorials: plant.csv, offers.csv and next-month.csv."""

import csv
import random
from collections.abc import Callable, Iterable, Iterator
from datetime import datetime, timedelta
from typing import Any

START = datetime(2025, 1, 6)
Row = list[object]
Readings = dict[str, Any]
# It gives the set-points that change.
Controller = Callable[[int, Readings], Readings]


def time(step: int) -> datetime:
    return START + timedelta(minutes=10 * step)


def operate(readings: Readings) -> Readings:
    """What the operators would set."""
    air = random.gauss(140 + readings["inlet_moisture"], 6)
    return {"air_sp": round(air), "feed_sp": round(random.gauss(12, 1), 1)}


def operators() -> Controller:
    due = 0

    def decide(step: int, readings: Readings) -> Readings:
        nonlocal due
        if step < due:
            return {}
        due = step + random.randint(12, 36)
        return operate(readings)

    return decide


def plant(days: range, decide: Controller) -> Iterator[Row]:
    """A dryer's historian, with a reading in each row. More feed pays if there is heat to dry it."""
    yield ["timestamp", "tag", "value", "quality"]
    air, feed, inlet, moisture, sample = 170.0, 12.0, 30.0, 8.0, 8.0
    air_sp, feed_sp = 170.0, 12.0
    for step in range(days.start * 144, days.stop * 144):
        readings = {
            "outlet_temp": 82 + 0.5 * (air - 170) - 1.5 * (feed - 12) - (inlet - 30) + random.gauss(0, 0.3),
            "feed_rate": feed + random.gauss(0, 0.03),
            "inlet_moisture": inlet + random.gauss(0, 0.05),
            "gas_flow": 60 + 0.6 * (air - 170) + random.gauss(0, 0.3),
        }
        readings |= decide(step, readings)
        air_sp, feed_sp = readings.get("air_sp", air_sp), readings.get("feed_sp", feed_sp)
        # The laboratory takes a sample every four hours, and reports it two hours later.
        if step % 24 == 0:
            sample = moisture + random.gauss(0, 0.1)
        if step % 24 == 12:
            readings["lab_moisture"] = sample
        # The dryer stops for a night every three weeks.
        for tag, value in readings.items() if step % 3024 < 2950 else []:
            yield [time(step), tag, value if tag == "arm" else f"{value:.2f}", "Good"]
        air, feed = air + 0.3 * (air_sp - air), feed + 0.6 * (feed_sp - feed)
        inlet += 0.005 * (30 - inlet) + random.gauss(0, 0.15)
        moisture += 0.3 * (8 - 0.12 * (air - 170) + 0.5 * (feed - 12) + 0.2 * (inlet - 30) - moisture)


def offers(rows: int) -> Iterator[Row]:
    """A voucher pays with students, and a call with those who spend much. The shop picks at random."""
    yield ["customer_id", "date", "segment", "spend", "allowed_call", "offer", "profit"]
    for customer in range(rows):
        segment, spend = random.choice(["Student", "Family", "Retired"]), random.uniform(20, 400)
        worth = {"nothing": 10.0, "voucher": 16 if segment == "Student" else 7, "call": 2 + spend / 25}
        may_call = random.random() < 0.8
        offer = random.choice([offer for offer in worth if may_call or offer != "call"])
        day = f"{START + timedelta(days=random.randrange(300)):%d.%m.%Y}"
        spent, profit = (
            f"{number:.2f}".replace(".", ",") for number in [spend, random.gauss(worth[offer], 4)]
        )
        yield [customer, day, segment, "" if customer % 500 == 7 else spent, int(may_call), offer, profit]


def write(name: str, rows: Iterable[Row], separator: str) -> None:
    with open(name, "w", newline="", encoding="utf-8") as file:
        csv.writer(file, delimiter=separator).writerows(rows)


if __name__ == "__main__":
    random.seed(1)
    write("plant.csv", plant(range(120), operators()), ",")
    random.seed(1)
    write("offers.csv", offers(6000), ";")
    write("next-month.csv", (row[:5] for row in offers(200)), ";")
