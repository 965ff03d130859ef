"""Writes the made-up tables of the tutorials: plant.csv, offers.csv and next-month.csv."""

import csv
import random
from collections.abc import Iterable, Iterator
from datetime import datetime, timedelta

START = datetime(2025, 1, 6)
Row = list[object]


def plant() -> Iterator[Row]:
    """The yield is best at 660 degrees and a feed of 6. The operators keep both lower."""
    yield ["time", "batch", "temperature", "pressure", "heat_sp", "feed_sp", "yield"]
    for batch in range(130):
        temperature = random.gauss(640, 8)
        for step in range(40):
            heat = min(max(random.gauss(95 + (640 - temperature), 20), 0), 200)
            feed = min(max(random.gauss(4.5, 1.2), 0), 10)
            readings = [f"{temperature:.1f}", round(random.gauss(1900 * temperature, 4000))]
            temperature += 0.3 * (585 + 0.8 * heat - 5 * feed - temperature) + random.gauss(0, 1)
            earned = 90 - ((temperature - 660) / 8) ** 2 - (feed - 6) ** 2 + random.gauss(0, 1)
            time = START + timedelta(days=batch, minutes=10 * step)
            yield [time, f"B{batch:03}", *readings, f"{heat:.1f}", f"{feed:.2f}", f"{earned:.2f}"]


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
    write("plant.csv", plant(), ",")
    write("offers.csv", offers(6000), ";")
    write("next-month.csv", (row[:5] for row in offers(200)), ";")
