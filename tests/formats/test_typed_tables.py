"""Tables whose cells have types, as pyarrow, pandas, Spark and Excel write them."""

import csv
import datetime
import decimal
import subprocess
import uuid
import zoneinfo

import numpy as np
import openpyxl
import pyarrow as pa
import pyarrow.feather
import pyarrow.parquet as pq
import pytest
from command import BINARY, offbeat

ROWS = range(40)
COLUMNS = {
    "x": [row * 7 % 11 / 4 for row in ROWS],
    "action": [["none", "gift"][row % 2] for row in ROWS],
    "reward": [row * 5 % 13 for row in ROWS],
}
WRITERS = {
    "log.parquet": pq.write_table,
    "log.feather": lambda table, path: pyarrow.feather.write_feather(table, path, compression="zstd"),
}


def content(path):
    log = offbeat("inspect", path, "--rows", "independent")
    return [log[key] for key in ["steps", "obs", "actions", "reward", "labels"]]


@pytest.fixture
def plain(tmp_path_factory):
    path = tmp_path_factory.mktemp("plain") / "log.parquet"
    pq.write_table(pa.table(COLUMNS), path)
    return path


def workbook(path, **sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(path)
    return book


def listed(columns):
    return [list(columns), *zip(*columns.values(), strict=True)]


def advice(policy_of, path):
    run = path.parent / "run"
    offbeat("train", "--data", policy_of, "--algo", "bc", "--steps", 5, "--no-evaluate", "--out", run)
    ran = subprocess.run([BINARY, "act", run, "--data", path], capture_output=True, text=True, check=True)
    return list(csv.DictReader(ran.stdout.splitlines()))


@pytest.mark.parametrize("name", WRITERS)
def test_no_type_of_number_turns_into_a_blank(tmp_path, plain, name):
    decimals = [decimal.Decimal(value) for value in COLUMNS["x"]]
    kinds = [pa.decimal32(5, 2), pa.decimal64(12, 2), pa.decimal128(30, 9), pa.decimal256(60, 20)]
    spans = [datetime.timedelta(seconds=value) for value in COLUMNS["x"]]
    for values in [
        pa.array(np.array(COLUMNS["x"], "f2")),
        *(pa.array(decimals, kind) for kind in kinds),
        *(pa.array(spans, pa.duration(unit)) for unit in ["ms", "ns"]),
    ]:
        WRITERS[name](pa.table(COLUMNS | {"x": values}), tmp_path / name)
        assert content(tmp_path / name) == content(plain), values.type


@pytest.mark.parametrize("name", WRITERS)
def test_uuids_tell_episodes_apart(tmp_path, name):
    ids = pa.array([uuid.UUID(int=2**127 + row // 5).bytes for row in ROWS], pa.uuid())
    WRITERS[name](pa.table(COLUMNS | {"episode": ids}), tmp_path / name)
    assert offbeat("inspect", tmp_path / name)["episodes"] == 8


def test_the_index_of_pandas_is_no_input(tmp_path, plain):
    index = {"__index_level_0__": [row * 17 % 101 for row in ROWS]}
    pq.write_table(pa.table(COLUMNS | index), tmp_path / "log.parquet")
    assert content(tmp_path / "log.parquet") == content(plain)


def test_a_folder_of_spark_has_empty_and_unfinished_parts(tmp_path, plain):
    table = pa.table(COLUMNS)
    (tmp_path / "_temporary/0").mkdir(parents=True)
    (tmp_path / "_SUCCESS").touch()
    parts = {
        "part-0": table[:0],
        "part-1": table[:25],
        "part-2": table[25:],
        "_temporary/0/part-3": table[:9],
    }
    for name, rows in parts.items():
        pq.write_table(rows, tmp_path / f"{name}.parquet")
    assert content(tmp_path) == content(plain)


def test_sheets_with_the_same_columns_are_one_table(tmp_path, plain):
    header, *rows = listed(COLUMNS)
    turned = [row[::-1] for row in [header, *rows[25:]]]
    workbook(tmp_path / "log.xlsx", Notes=[["Offers"]], March=[header, *rows[:25]], April=turned)
    assert content(tmp_path / "log.xlsx") == content(plain)


def test_a_merged_cell_holds_for_all_of_its_rows(tmp_path):
    path = tmp_path / "log.xlsx"
    book = workbook(path, Log=listed({"batch": [f"B{row // 10}" for row in ROWS]} | COLUMNS))
    for first in range(2, 42, 10):
        book["Log"].merge_cells(f"A{first}:A{first + 9}")
    book.save(path)
    log = offbeat("inspect", path)
    assert [log["episodes"], log["min_length"]] == [4, 10]


def test_formulas_that_were_never_calculated_are_refused(tmp_path):
    workbook(tmp_path / "log.xlsx", Log=listed(COLUMNS | {"reward": [f"=2*A{row + 2}" for row in ROWS]}))
    ran = subprocess.run(
        [BINARY, "inspect", tmp_path / "log.xlsx"], capture_output=True, text=True, check=False
    )
    assert ran.returncode == 2 and "row 2: its formulas were never calculated" in ran.stderr


def test_advice_keeps_zones_decimals_and_the_order_of_columns(tmp_path, plain):
    berlin = zoneinfo.ZoneInfo("Europe/Berlin")
    columns = {
        "seen": [datetime.datetime(2024, month, 1, 9, tzinfo=berlin) for month in [1, 7]],
        "x": [decimal.Decimal("1.50"), decimal.Decimal("0.25")],
        "member": [True, False],
    }
    pq.write_table(pa.table(columns), tmp_path / "new.parquet")
    assert [list(row.values())[:3] for row in advice(plain, tmp_path / "new.parquet")] == [
        ["2024-01-01 09:00:00+01:00", "1.50", "true"],
        ["2024-07-01 09:00:00+02:00", "0.25", "false"],
    ]


def test_advice_keeps_a_postcode_as_excel_shows_it(tmp_path, plain):
    book = workbook(tmp_path / "new.xlsx", New=[["zip", "x"], [123, 1]])
    book["New"]["A2"].number_format = "00000"
    book.save(tmp_path / "new.xlsx")
    assert advice(plain, tmp_path / "new.xlsx")[0]["zip"] == "00123"
