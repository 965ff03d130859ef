"""`export --sql` gives the actions of `act`, in SQLite and in DuckDB."""

import csv
import datetime
import json
import random
import sqlite3
import subprocess

import duckdb
import pyarrow as pa
import pytest
from command import BINARY, offbeat

SPEND, GROUP, AGE = 'spend "€"; --', "select", "_v0_0"
GROUPS = ["O'Brien'); DROP TABLE t; --", "Crème", "50% _off_", "a\\b"]
OFFERS = ["none", 'it\'s "free"', "call; --"]


def customer(draw, is_new):
    blank = lambda cell: None if draw.random() < 0.08 else cell
    group = draw.choice(GROUPS + ["never seen", " CRème "] * is_new)
    return {
        SPEND: blank(round(draw.uniform(-50, 500) * draw.choice([1, 1, 1 + 30 * is_new]), 2)),
        GROUP: blank(group),
        AGE: (blank if is_new else int)(draw.randint(18, 80)),
        "store_id": f"S{draw.randrange(130 if is_new else 120)}",
        "date": str(datetime.date(2024, 1, 1) + datetime.timedelta(draw.randrange(500))),
        "allowed_call": draw.choice(["yes", "yes", "no"]),
    }


def decided(draw, kind):
    row = customer(draw, False)
    spend, weekend = row[SPEND] or 600, datetime.date.fromisoformat(row["date"]).weekday() >= 5
    offer = draw.randrange(3 if row["allowed_call"] == "yes" and row[AGE] < 70 else 2)
    price = round(draw.gauss(10 + row[AGE] / 40, 1), 2)
    effects = [
        0,
        2 * (row[GROUP] in GROUPS[:2]) - 1 + int(row["store_id"][1:]) % 3 - 1,
        spend / 200 - 1 + 2 * weekend,
    ]
    profit = ("offer" in kind) * effects[offer] - ("price" in kind) * (price - 10 - spend / 300) ** 2
    actions = {"offer": OFFERS[offer], "price": price}
    return row | {name: actions[name] for name in kind} | {"profit": round(draw.gauss(profit, 0.5), 3)}


def write(path, rows):
    with path.open("w", newline="", encoding="utf-8") as file:
        table = csv.DictWriter(file, rows[0])
        table.writeheader()
        table.writerows(rows)
    return path


def in_sqlite(rows, sql):
    database = sqlite3.connect(":memory:")
    names = ", ".join('"' + name.replace('"', '""') + '"' for name in rows[0])
    database.execute(f"CREATE TABLE t ({names})")
    database.executemany(
        f"INSERT INTO t VALUES ({', '.join('?' * len(rows[0]))})", [list(row.values()) for row in rows]
    )
    return database.execute(f"SELECT {sql} FROM t ORDER BY place").fetchall()


def in_duckdb(rows, sql):
    database = duckdb.connect(config={"memory_limit": "2GB", "threads": 2})
    database.register("given", pa.Table.from_pylist(rows))
    database.execute("CREATE TABLE t AS SELECT * FROM given")
    return database.execute(f"SELECT {sql} FROM t ORDER BY place").fetchall()


def assert_same(folder, rows, actions, before=()):
    offbeat("act", folder / "run", "--data", write(folder / "new.csv", rows), "--out", folder / "advice.csv")
    offbeat("export", folder / "run", "--sql", folder / "policy.sql")
    advice = list(csv.DictReader((folder / "advice.csv").read_text("utf-8-sig").splitlines()))
    wanted = [[row[f"recommended_{name}"] for name in actions] for row in advice]
    rows = [row | {"place": at} | (before[at] if before else {}) for at, row in enumerate(rows)]
    for run in [in_sqlite, in_duckdb]:
        found = run(rows, (folder / "policy.sql").read_text("utf-8"))
        read = lambda cell, like: cell if isinstance(like, str) else float(cell)
        assert [tuple(map(read, own, like)) for own, like in zip(wanted, found, strict=True)] == found, run
    return len(set(found))


@pytest.mark.parametrize(
    ("algo", "kind"),
    [(algo, ["offer"]) for algo in ["constant", "tree", "linear", "boost"]]
    + [("tree", ["price"]), ("linear", ["price"]), ("linear", ["offer", "price"])],
)
def test_single_decisions(algo, kind, tmp_path):
    draw = random.Random(1)
    log = write(tmp_path / "log.csv", [decided(draw, kind) for _ in range(5000)])
    flags = ["--action", ",".join(kind), "--rows", "independent", "--algo", algo]
    offbeat("train", "--data", log, *flags, "--out", tmp_path / "run")
    assert assert_same(tmp_path, [customer(draw, True) for _ in range(300)], kind) > (algo != "constant")


def test_a_mask_of_several_choices(tmp_path):
    draw, lines, rows = random.Random(1), [], []
    for _ in range(3000):
        mask = [[1, draw.randrange(2)], [1, draw.randrange(2), draw.randrange(2)]]
        made = [draw.choice([code for code, flag in enumerate(own) if flag]) for own in mask]
        obs = {"action_mask": mask, "level": round(draw.gauss(0, 1), 3)}
        step = {"obs": obs, "actions": made, "rewards": draw.gauss(sum(made), 0.3), "terminateds": True}
        lines.append(json.dumps(step))
        flags = {
            f"action_mask.{at}[{code}]": flag for at, own in enumerate(mask) for code, flag in enumerate(own)
        }
        rows.append(flags | {"level": obs["level"]})
    (tmp_path / "log.json").write_text("\n".join(lines))
    offbeat(
        "train",
        "--data",
        tmp_path / "log.json",
        "--algo",
        "tree",
        "--action-kind",
        "discrete",
        "--out",
        tmp_path / "run",
    )
    # The highest allowed codes are best, so each combination is for some mask.
    assert assert_same(tmp_path, rows[:200], ["action[0]", "action[1]"]) == 6


def test_a_plain_tree_is_one_case_expression(tmp_path):
    draw = random.Random(1)
    rows = [{SPEND: draw.randrange(100), "offer": draw.choice(OFFERS[:2])} for _ in range(1000)]
    rows = [row | {"profit": draw.gauss((row["offer"] == "none") == (row[SPEND] < 40), 0.1)} for row in rows]
    offbeat(
        "train",
        "--data",
        write(tmp_path / "log.csv", rows),
        "--rows",
        "independent",
        "--algo",
        "tree",
        "--out",
        tmp_path / "run",
    )
    new = [{"name": "any", SPEND: spend} for spend in [None, 0, 39, 39.4, 39.6, 40, 1e30]]
    assert assert_same(tmp_path, new, ["offer"]) == 2


def test_a_controller_keeps_its_limit_and_its_largest_move(tmp_path):
    draw, flow, load, rows = random.Random(1), 10.0, 0.0, []
    for step in range(3000):
        own = {
            "t": step,
            "flow": round(flow, 3),
            "load": round(load, 3),
            "pressure": round(0.5 * flow + load, 3),
        }
        rows.append(own | {"action": round(draw.gauss(10, 1), 2), "reward": round(draw.gauss(flow, 0.3), 3)})
        flow, load = flow + 0.7 * (rows[-1]["action"] - flow), 0.9 * load + draw.gauss(0, 0.1)
    flags = [
        "--algo",
        "linear",
        "--steps",
        500,
        "--limit",
        "pressure <= 6",
        "--max-move",
        "action=1.5",
        "--no-evaluate",
    ]
    offbeat("train", "--data", write(tmp_path / "log.csv", rows), *flags, "--out", tmp_path / "run")
    before = [{"previous_action": action} for action in [None] + [row["action"] for row in rows]]
    assert assert_same(tmp_path, rows[:300], ["action"], before) > 20


def test_a_network_is_refused(tmp_path):
    draw = random.Random(1)
    log = write(tmp_path / "log.csv", [decided(draw, ["offer"]) for _ in range(500)])
    offbeat("train", "--data", log, "--rows", "independent", "--algo", "network", "--out", tmp_path / "run")
    line = [BINARY, "export", tmp_path / "run", "--sql", tmp_path / "policy.sql"]
    done = subprocess.run(line, capture_output=True, text=True, check=False)
    assert done.returncode == 2 and "--algo tree" in done.stderr and not (tmp_path / "policy.sql").exists()
