"""The binary formats, as the libraries that users have write them."""

import datetime
import decimal
import json
import subprocess
import zipfile

import h5py
import msgpack
import numpy as np
import openpyxl
import pyarrow as pa
import pyarrow.feather
import pyarrow.parquet as pq
import pytest
from command import BINARY, offbeat

RANDOM = np.random.default_rng(1)
# The last is longer than a window of rows. Only the second really ends.
LENGTHS = [3, 1, *[2] * 9, 5000]
STATES = [RANDOM.normal(size=(length + 1, 3)).astype("f4") for length in LENGTHS]
ACTIONS = [RANDOM.uniform(-2, 2, size=(length, 1)).astype("f4") for length in LENGTHS]
REWARDS = [RANDOM.normal(size=length) for length in LENGTHS]
ENDS = [np.arange(length) == length - 1 for length in LENGTHS]
EPISODES = [
    {"observations": states, "actions": actions, "rewards": rewards}
    | {"terminations": ends & (number == 1), "truncations": ends & (number != 1)}
    for number, (states, actions, rewards, ends) in enumerate(
        zip(STATES, ACTIONS, REWARDS, ENDS, strict=True)
    )
]
FLAT = {
    "observations": np.concatenate([states[:-1] for states in STATES]),
    "actions": np.concatenate(ACTIONS),
    "rewards": np.concatenate(REWARDS),
    "terminals": np.concatenate([episode["terminations"] for episode in EPISODES]),
    "timeouts": np.concatenate([episode["truncations"] for episode in EPISODES]),
}


def assert_read(path, *flags):
    log = offbeat("inspect", path, *flags)
    assert [log[key] for key in ["episodes", "steps", "terminated", "truncated"]] == [12, sum(LENGTHS), 1, 11]
    assert log["obs_mean"] == pytest.approx(FLAT["observations"].mean(axis=0, dtype="f8"))
    assert log["actions"][0]["mean"] == pytest.approx(FLAT["actions"].mean(dtype="f8"))
    assert log["mean_episode_return"] == pytest.approx(FLAT["rewards"].sum() / 12)
    assert log["chain_breaks"] == 0
    return log


def refusal(path, *flags):
    command = [BINARY, "train", "--data", path, *flags, "--out", path.parent / "run"]
    ran = subprocess.run(command, capture_output=True, text=True, check=False)
    assert ran.returncode == 2 and path.name in ran.stderr and "panicked" not in ran.stderr
    return ran.stderr


def table_of(arrays):
    def column(values):
        if isinstance(values, dict):
            return pa.StructArray.from_arrays([column(part) for part in values.values()], list(values))
        return (
            pa.FixedSizeListArray.from_arrays(values.ravel(), values.shape[1])
            if values.ndim > 1
            else pa.array(values)
        )

    return pa.table({name: column(values) for name, values in arrays.items()})


def write_hdf5(path, arrays, libver="earliest", **options):
    with h5py.File(path, "w", libver=libver) as file:
        for name, values in arrays.items():
            file.create_dataset(name, data=values, **(options if np.ndim(values) else {}))
    return path


@pytest.mark.parametrize(
    "options", [{}, {"compression": "gzip", "shuffle": True}, {"compression": "lzf", "libver": "v110"}]
)
def test_d4rl(tmp_path, options):
    more = {"infos/action_log_probs": -(FLAT["rewards"] ** 2), "metadata/algorithm": "SAC"}
    assert assert_read(write_hdf5(tmp_path / "log.hdf5", FLAT | more, **options))["has_probabilities"]


def test_d3rlpy(tmp_path):
    arrays = {"num_episodes": 12, "version": "2.1"}
    for number, episode in enumerate(EPISODES):
        states = episode["observations"][:-1]
        arrays |= {f"observations_{number}_0": states[:, :2], f"observations_{number}_1": states[:, 2:]}
        arrays |= {f"actions_{number}": episode["actions"], f"rewards_{number}": episode["rewards"][:, None]}
        arrays[f"terminated_{number}"] = number == 1
    assert_read(write_hdf5(tmp_path / "log.h5", arrays))
    arrays["rewards_10"] = np.array([[1.0], [np.nan]])
    assert 'episode 10, row 2, column "rewards"' in refusal(write_hdf5(tmp_path / "log.h5", arrays))


def test_d3rlpy_without_a_version_pays_each_reward_a_row_late(tmp_path):
    def joined(name, before, after):
        rows = [[EPISODES[at][name][:1] * 0] * before + [EPISODES[at][name]] for at in range(12)]
        return np.concatenate([part for own in rows for part in own + [own[-1][:1]] * after])

    ends = np.concatenate([np.arange(length + 1) == length for length in LENGTHS])
    arrays = {"observations": np.concatenate(STATES), "actions": joined("actions", 0, 1)}
    arrays |= {"rewards": joined("rewards", 1, 0), "episode_terminals": ends.astype("f4")}
    arrays |= {"terminals": (np.arange(len(ends)) == 5).astype("f4"), "discrete_action": False}
    assert_read(write_hdf5(tmp_path / "log.h5", arrays))


@pytest.mark.parametrize("storage", ["hdf5", "arrow", "parquet"])
def test_minari(tmp_path, storage):
    data = tmp_path / "set-v0/data"
    data.mkdir(parents=True)
    space = {"type": "Box", "dtype": "float32", "shape": [1], "low": [-2.5], "high": [2.5]}
    (data / "metadata.json").write_text(
        json.dumps({"total_steps": sum(LENGTHS), "action_space": json.dumps(space)})
    )
    arrays = {}
    for number, episode in enumerate(EPISODES):
        parts = {"a": episode["observations"][:, :2], "b": episode["observations"][:, 2]}
        rest = {name: values for name, values in episode.items() if name != "observations"}
        if storage == "hdf5":
            named = rest | {f"observations/{key}": part for key, part in parts.items()}
            arrays |= {f"episode_{number}/{name}": values for name, values in named.items()}
            continue
        padded = {name: np.concatenate([values, np.zeros_like(values[:1])]) for name, values in rest.items()}
        write = pq.write_table if storage == "parquet" else pyarrow.feather.write_feather
        (data / str(number)).mkdir()
        write(table_of({"observations": parts} | padded), data / str(number) / f"part-0.{storage}")
    if arrays:
        write_hdf5(data / "main_data.hdf5", arrays)
    with zipfile.ZipFile(tmp_path / "set.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        for file in data.rglob("*"):
            archive.write(file, file.relative_to(tmp_path))
    for path in [data.parent, tmp_path / "set.zip"]:
        log = assert_read(path)
        assert [column["name"] for column in log["obs"]] == ["a[0]", "a[1]", "b"]
        assert log["action_space"] == {"kind": "continuous", "low": [-2.5], "high": [2.5]}


def test_npz(tmp_path):
    path = tmp_path / "log.npz"
    odd = {"observations": np.asfortranarray(FLAT["observations"].astype(">f8")), "notes": np.array([{}])}
    np.savez_compressed(path, **FLAT | odd)
    assert_read(path)
    np.savez(path, **dict(zip(["s", "u", "gain", "terminals", "timeouts"], FLAT.values(), strict=True)))
    assert_read(path, "--obs", "s", "--action", "u", "--reward", "gain")
    np.savez(path, **FLAT | {"actions": FLAT["actions"].astype(object)})
    assert "never unpickled" in refusal(path)
    np.savez(path, **FLAT | {"actions": FLAT["actions"][1:]})
    assert 'field "actions": has 5,021 rows' in refusal(path)


@pytest.mark.parametrize("compression", ["none", "snappy", "gzip", "lz4", "zstd"])
@pytest.mark.parametrize("version", ["1.0", "2.0"])
def test_rllib_parquet_columns(tmp_path, compression, version):
    arrays = dict(zip(["obs", "actions", "rewards", "terminateds", "truncateds"], FLAT.values(), strict=True))
    arrays |= {
        "new_obs": np.concatenate([states[1:] for states in STATES]),
        "eps_id": np.repeat(10**18 + np.arange(12), LENGTHS),
    }
    table = table_of(arrays).append_column("module_id", pa.nulls(sum(LENGTHS)))
    for part, rows in [(9, table[:2]), (10, table[2:])]:
        options = {"compression": compression, "data_page_version": version, "data_page_size": 4000}
        pq.write_table(rows, tmp_path / f"{part}.parquet", row_group_size=4500, **options)
    assert_read(tmp_path)


def test_rllib_recordings_that_repeat_all_earlier_rows(tmp_path):
    arrays = dict(zip(["obs", "actions", "rewards", "terminateds", "truncateds"], FLAT.values(), strict=True))
    table = table_of(arrays | {"eps_id": np.repeat(np.arange(12), LENGTHS)})
    for number, rows in enumerate([4, 9, 2000, sum(LENGTHS)]):
        (folder := tmp_path / f"run-000001-{number + 1:05}").mkdir()
        pq.write_table(table[:rows], folder / "0.parquet")
    assert_read(tmp_path)


def test_rllib_parquet_episodes(tmp_path):
    def array(values):
        return {b"nd": True, b"type": values.dtype.str, b"shape": values.shape, b"data": values.tobytes()}

    def chunk(number, start, stop):
        back, is_last = min(start, 1), stop == LENGTHS[number]
        ranges = {"observations": stop + 1, "actions": stop, "rewards": stop}
        buffers = {
            name: {"data": array(EPISODES[number][name][start - back : end]), "lookback": back}
            for name, end in ranges.items()
        }
        flags = {"is_terminated": is_last and number == 1, "is_truncated": is_last and number != 1}
        return msgpack.packb(
            {"id_": f"e{number}", "t_started": start, "extra_model_outputs": None} | buffers | flags
        )

    items = [chunk(number, 0, 1) for number in range(12)]
    items += [chunk(number, 1, length) for number, length in enumerate(LENGTHS) if length > 1]
    pq.write_table(pa.table({"item": items}), tmp_path / "log.parquet")
    assert_read(tmp_path / "log.parquet")
    pq.write_table(pa.table({"item": [items[0], items[1][:40]]}), tmp_path / "log.parquet")
    assert 'row 2, column "item"' in refusal(tmp_path / "log.parquet")


def test_a_table_is_the_same_in_every_format(tmp_path):
    days = [datetime.datetime(2024, 3, 1 + row * 5 % 28, 8, 30) for row in range(28)]
    columns = {
        "when": days,
        "size": [["S", "M", "Ü"][row % 3] for row in range(28)],
        "member": [row % 4 == 0 for row in range(28)],
        "age": [None if row == 7 else 20 + row * 11 % 30 for row in range(28)],
        "offer": [["none", "gift"][row % 2] for row in range(28)],
        "profit": [decimal.Decimal(row * 37 % 19 - 9) / 4 for row in range(28)],
    }
    rows = [list(columns), *zip(*columns.values(), strict=True)]
    text = "".join(",".join("" if cell is None else str(cell) for cell in row) + "\n" for row in rows)
    (tmp_path / "log.csv").write_text(text, encoding="utf-8")
    table = pa.table(columns | {"size": pa.array(columns["size"]).dictionary_encode()})
    pq.write_table(table, tmp_path / "log.parquet")
    pq.write_table(table, tmp_path / "old.parquet", use_deprecated_int96_timestamps=True)
    pyarrow.feather.write_feather(table, tmp_path / "log.feather")
    book = openpyxl.Workbook()
    book.active.append(["Read me first"])
    sheet = book.create_sheet("Offers")
    for row in [["Offers in March"], [], *rows]:
        sheet.append([None, *row])
    book.save(tmp_path / "log.xlsx")

    def content(name):
        log = offbeat("inspect", tmp_path / name, "--rows", "process", "--gap", "25h", "--bad-cells", "drop")
        return [log[key] for key in ["min_length", "max_length", "obs", "actions", "reward", "labels"]]

    # The blank age is on the 8th.
    assert content("log.csv")[:2] == [7, 20]
    for name in ["log.parquet", "old.parquet", "log.feather", "log.xlsx"]:
        assert content(name) == content("log.csv"), name
    assert 'row 11, column "age": is blank' in refusal(tmp_path / "log.xlsx", "--bad-cells", "refuse")
    assert '"Sheet", "Offers"' in refusal(tmp_path / "log.xlsx", "--sheet", "Sales")


def test_a_cut_or_inflated_file_is_refused(tmp_path):
    write_hdf5(tmp_path / "log.h5", FLAT)
    np.savez(tmp_path / "log.npz", **FLAT)
    pq.write_table(table_of(FLAT), tmp_path / "log.parquet")
    pyarrow.feather.write_feather(table_of(FLAT), tmp_path / "log.arrow")
    for path in list(tmp_path.iterdir()):
        assert_read(path)
        path.write_bytes(path.read_bytes()[:-5000])
        assert "damaged" in refusal(path)
    with h5py.File(tmp_path / "vast.h5", "w") as file:
        for name in ["observations", "actions", "rewards"]:
            file.create_dataset(name, shape=(10**12,), dtype="f4", chunks=(1000,))
    assert "500 times" in refusal(tmp_path / "vast.h5")
