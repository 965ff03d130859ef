"""The manual against the code: the keys of a job with their defaults, and the links."""

import json
import re
import subprocess
import tomllib

import pytest
from command import BINARY, ROOT, offbeat, record_random_play

OFFLINE, ONLINE = ["bc", "marwil", "iql", "cql", "td3bc", "rebrac"], ["ppo", "sac", "dqn"]
SINGLE = ["tree", "boost", "network"]

TABLES = ["data", "env", "agents", "model", "model.init", "model.init.hidden", "evaluation", "tune"]
# A job file shows these as they were given or worked out for its run.
GIVEN = {"algo", "steps", "data.train", "env.id", "env.config", "params.moving_average_sqd_adv_norm_start"}


def rows(*pages):
    """The cells of each row of a table, and those of its header."""
    for page in pages:
        for table in re.findall(r"(?:^\|.*\n)+", (ROOT / f"docs/{page}.md").read_text(), re.MULTILINE):
            header, _, *body = (
                [cell.strip() for cell in line.split("|")[1:-1]] for line in table.splitlines()
            )
            yield from ((dict(zip(header, cells, strict=False))) for cells in body)


def documented(*pages):
    """Each key with its row, and its place among that row's keys."""
    for row in rows(*pages):
        for title in [title for title in row if title.startswith("Key")]:
            table = "".join(re.findall(r"`\[(\w+)\]`", title))
            names = re.findall(r"`([a-z._]+)`", row[title])
            for at, name in enumerate(names):
                name = names[0].rpartition(".")[0] + name if name.startswith(".") else name
                yield f"{table}.{name}".lstrip("."), row, at, len(names)


def accepted(table, algo, folder):
    """The refusal of an unknown key lists all others."""
    (folder / "job.toml").write_text('search.seed.choice = [1, 2]\nenv.id = "pendulum"')
    line = ["tune", folder / "job.toml", "--algo", algo, "--set", f"{table}.unknown=1".lstrip(".")]
    said = subprocess.run([BINARY, *line], capture_output=True, text=True, check=False).stderr
    return {f"{table}.{key}".lstrip(".") for key in re.search(r"Use one of: (.*)\.", said)[1].split(", ")}


def test_the_manual_has_every_key_and_no_other(tmp_path):
    keys = {key for table in ["", *TABLES] for key in accepted(table, "ppo", tmp_path)}
    keys |= {key for algo in OFFLINE + ONLINE + SINGLE for key in accepted("params", algo, tmp_path)}
    keys -= {*TABLES, "params", "search", "model.init.hidden.kind", "model.init.hidden.gain"} - {
        "env",
        "model.init.hidden",
    }
    assert {key for key, *_ in documented("training", "decisions", "online", "tuning")} == keys


def flat(table, prefix=""):
    for key, value in table.items():
        yield from flat(value, f"{prefix}{key}.") if isinstance(value, dict) else [(prefix + key, value)]


def stated(algo):
    """The default that the manual gives for each key, as text."""
    found = {}
    for key, row, at, count in documented(*(["training", "online"] if algo in ONLINE else ["training"])):
        if algo not in row.get("Algorithm", algo).lower().replace("+", "").split(", "):
            continue
        cell = row.get(algo.upper(), row.get("Default", ""))
        parts = re.findall(r"`[^`]*`|[^,`]*[^,` ]", cell)
        cell = parts[at] if len(parts) == count > 1 else cell
        # Such as "3; 1 for IQL and CQL".
        usual, *special = cell.split(";")
        found[key] = next((one for one in special if algo.upper() in one), usual)
    return found


@pytest.mark.parametrize("algo", OFFLINE + ONLINE)
def test_each_default_is_that_of_the_code(algo, tmp_path):
    source = ["--env", "cartpole" if algo == "dqn" else "pendulum"]
    if algo in OFFLINE:
        source = ["--data", record_random_play(tmp_path, "pendulum", 1)]
    offbeat("train", *source, "--algo", algo, "--steps", 1, "--out", tmp_path / "run")
    defaults, manual = dict(flat(tomllib.loads((tmp_path / "run/job.toml").read_text()))), stated(algo)
    wrong = {}
    for key, value in defaults.items():
        text = json.dumps(int(value) if isinstance(value, float) and value.is_integer() else value).strip('"')
        is_stated = (
            re.search(rf"(?<![\w.]){re.escape(text)}(?![\w.])", manual[key]) if key not in GIVEN else True
        )
        if not is_stated and (value or re.search(r"\d|true", manual[key].split("]")[-1].split(")")[-1])):
            wrong[key] = (value, manual[key])
    assert len(defaults) > 10 and wrong == {}


@pytest.mark.parametrize("algo", SINGLE)
def test_each_default_of_a_learner_for_single_decisions_is_that_of_the_code(algo, tmp_path):
    offbeat(
        "train", "--data", ROOT / "tests/fixtures/v1/offers.csv", "--algo", algo, "--out", tmp_path / "run"
    )
    manual = {
        key: row["Default"] for key, row, *_ in documented("decisions") if row["Learner"] == f"`{algo}`"
    }
    params = tomllib.loads((tmp_path / "run/job.toml").read_text())["params"]
    assert manual == {f"params.{key}": str(value) for key, value in params.items()}


def test_every_link_leads_somewhere():
    broken = []
    for page in [ROOT / "README.md", *ROOT.glob("docs/*.md")]:
        for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
            target = page.parent / path if path else page
            titles = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE) if anchor else []
            anchors = [re.sub(r"[^\w -]", "", title).lower().replace(" ", "-") for title in titles]
            if not target.exists() or (anchor and anchor not in anchors):
                broken.append((page.name, path, anchor))
    assert broken == []
