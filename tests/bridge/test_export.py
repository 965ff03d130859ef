"""Every kind of policy, exported and run in ONNX Runtime."""

import csv
import json
import subprocess
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest
from command import BINARY, act, offbeat, record_random_play

ROWS = 1000
KINDS = ["offer", "price", "code", "dose"]


def export(*flags):
    result = offbeat("export", "run", "--onnx", "policy.onnx", *flags)
    onnx.checker.check_model("policy.onnx", full_check=True)
    session = onnxruntime.InferenceSession("policy.onnx")
    about = {key: json.loads(text) for key, text in session.get_modelmeta().custom_metadata_map.items()}
    assert all(result[key] == about[key] for key in ("obs_names", "action_names", "caution"))
    return session, about


def observations(about):
    """Most lie around the logged range. The rest are a million times as far out, or at the end of float32."""
    draws, low, high = np.random.default_rng(0), np.array(about["obs_low"]), np.array(about["obs_high"])
    obs = low + np.maximum(high - low, 1e-9) * draws.uniform(-0.2, 1.2, (ROWS, len(low)))
    obs[:100] *= draws.choice([1, -1e6, 1e6], obs[:100].shape)
    obs[100:120] = draws.choice([-3e38, 0, 1e-40, 3e38], obs[100:120].shape)
    flags = [about["obs_names"].index(name) for name in about["allowed"]]
    obs[:, flags] = draws.random((ROWS, len(flags))) < 0.6
    # One of the first two options and one of the last two, so that each of two choices has one left.
    for turn in range(2 if len(flags) > 1 else 0):
        obs[turn::2, [flags[turn], flags[turn - 2]]] = 1
    return obs.astype(np.float32)


def assert_acts_alike(session, about, policy="run"):
    obs = observations(about)
    listed = obs.astype(float).tolist()
    for category in about["categories"][::-1]:
        own, labels = (
            slice(category["start"], category["start"] + len(category["labels"])),
            category["labels"],
        )
        codes = np.arange(ROWS) % len(labels)
        obs[:, own] = np.eye(len(labels))[codes]
        for row, code in zip(listed, codes, strict=True):
            row[own] = [labels[code]]
    answers = act(policy, listed)
    (found,) = session.run(["action"], {"obs": obs})
    assert found.shape == np.shape(answers)
    answers, found = np.array(answers, object).reshape(ROWS, -1), found.reshape(ROWS, -1)
    for answers_of, found_of, labels in zip(answers.T, found.T, about["action_labels"], strict=True):
        expected = np.array([labels.index(answer) for answer in answers_of] if labels else answers_of, float)
        assert np.ptp(expected) > 0
        assert np.abs(found_of - expected).max() <= 1e-5 * np.ptp(expected)
    assert session.run(None, {"obs": obs[:0]})[0].size == 0
    return found


@pytest.mark.parametrize(
    ("env", "algo", "flags"),
    [
        *[("pendulum", algo, "") for algo in ("bc", "marwil", "iql", "td3bc", "cql")],
        *[("cartpole", algo, "") for algo in ("bc", "marwil", "iql", "cql")],
        ("pendulum", "bc", "--history 3"),
        ("pendulum", "bc", "--set model.hidden=[]"),
    ],
)
def test_a_policy_from_a_log(tmp_path, env, algo, flags):
    log = record_random_play(tmp_path, env, 30)
    offbeat("train", "--data", log, *f"--algo {algo} --steps 500 --no-evaluate --out run {flags}".split())
    assert_acts_alike(*export())


@pytest.mark.parametrize(
    "flags",
    [
        *[f"pendulum --algo sac --set model.activation={name}" for name in ("relu", "tanh", "silu", "elu")],
        "process --algo sac",
        "process --algo ppo",
        "cartpole --algo ppo",
        "inventory --algo dqn",
        "python:toys.py:Echo --algo ppo",
        "python:toys.py:Masked --algo ppo --set env.time_limit=5 --set env.config={where='obs',sizes=[3,4]}",
        "python:toys.py:Masked --algo dqn --set env.time_limit=5 --set env.config={where='info',sizes=[4]}",
    ],
)
def test_a_policy_from_a_simulator(flags):
    offbeat(*f"train --steps 4096 --no-evaluate --out run --env {flags}".split())
    session, about = export()
    assert "simulator" in about["caution"]
    assert_acts_alike(session, about)


def test_a_policy_from_a_log_with_a_mask_of_several_choices():
    draws = np.random.default_rng(1)
    with open("log.json", "w", encoding="utf-8") as file:
        for step in range(600):
            made = [int(draws.integers(size)) for size in (2, 3)]
            mask = [
                [int(code == own or draws.random() < 0.6) for code in range(size)]
                for own, size in zip(made, (2, 3), strict=True)
            ]
            obs = {"level": draws.normal(), "action_mask": mask}
            print(json.dumps({"obs": obs, "actions": made, "rewards": 1, "eps_id": step // 20}), file=file)
    offbeat("train", "--data", "log.json", "--algo", "bc", "--steps", 50, "--no-evaluate", "--out", "run")
    session, about = export()
    flags = observations(about)[:, [about["obs_names"].index(name) for name in about["allowed"]]]
    chosen = assert_acts_alike(session, about).astype(int) + [0, 2]
    assert np.take_along_axis(flags, chosen, 1).all()


def test_each_of_several_policies(refused):
    policies = "agents.policies={buyer='buyer_*',seller='seller_*'}"
    offbeat(*f"train --env market --steps 4096 --no-evaluate --out run --set {policies}".split())
    refused("export run --onnx policy.onnx", '"buyer", "seller"', "--policy")
    for name in ("buyer", "seller"):
        assert_acts_alike(*export("--policy", name, "--overwrite"), f"run/policies/{name}.safetensors")


def train_on_a_table(actions, flags=""):
    draws = np.random.default_rng(1)
    with open("log.csv", "w", newline="", encoding="utf-8") as file:
        table = csv.writer(file)
        table.writerow(
            ["pressure", "segment", "still", "can_voucher", "can_call", "can_none", *KINDS, "profit"]
        )
        for _ in range(600):
            level, segment = draws.normal(), draws.integers(3)
            offer = int(level > 0) + int(segment == 2)
            flags_of = [int(offer == code or draws.random() < 0.7) for code in range(3)]
            made = [
                ["voucher", "call", "none"][offer],
                [4.99, 9.99, 19.5][offer],
                [-7, 10, 300][segment],
                level,
            ]
            table.writerow([1_200_000 + 5 * level, ["Gold", "Süd", "=1"][segment], 7, *flags_of, *made, 1])
    line = f"--obs pressure,segment,still --action {actions} --reward profit --rows independent {flags}"
    offbeat(*f"train --data log.csv --algo bc --steps 500 --no-evaluate --out run {line}".split())


@pytest.mark.parametrize(
    ("actions", "flags"),
    [
        ("offer", ""),
        ("price", "--action-kind discrete"),
        ("code", "--action-kind discrete"),
        ("dose", "--action-low=-4.1 --action-high 4.1"),
        ("offer,code", "--action-kind discrete"),
        ("dose,offer", ""),
    ],
)
def test_a_policy_from_a_table(actions, flags):
    train_on_a_table(actions, flags)
    session, about = export()
    assert about["action_names"] == actions.split(",")
    assert_acts_alike(session, about)


def test_a_forbidden_choice_is_never_made_and_an_impossible_row_is_refused():
    train_on_a_table("offer", "--allowed can_voucher,can_call,can_none")
    session, about = export()
    made, obs, names = assert_acts_alike(session, about), observations(about), about["obs_names"]
    flags = [names.index(f"can_{label}") for label in about["action_labels"][0]]
    assert np.take_along_axis(obs[:, flags], made, 1).all()
    for columns, value, why in [(flags, 0, "no_choice_is_allowed"), (0, np.nan, "an_observation_is_NaN")]:
        broken = obs.copy()
        broken[7, columns] = value
        with pytest.raises(Exception, match=why):
            session.run(None, {"obs": broken})


def test_export_warns_of_the_verdict_and_replaces_no_file(refused):
    train_on_a_table("offer")
    done = subprocess.run(
        [BINARY, "export", "run", "--onnx", "a.onnx"], capture_output=True, text=True, check=True
    )
    assert "was not judged" in done.stderr
    Path("a.onnx").write_text("mine")
    refused("export run --onnx a.onnx", "a.onnx", "already exists")
    refused("export run --onnx nowhere/a.onnx", "nowhere", "cannot be written")
    refused("export log.csv --onnx b.onnx", "log.csv", "not a whole Offbeat policy")
    assert (Path("a.onnx").read_text(), Path("b.onnx").exists()) == ("mine", False)


def test_blanks_many_labels_and_large_numbers_are_one_column_each():
    draws = np.random.default_rng(1)
    stores, meters, ages = draws.integers(150, size=3000), draws.random(3000), draws.uniform(20, 60, 3000)
    ages[::5] = np.nan
    doses = stores % 2 + meters + np.where(np.isnan(ages), 3, ages / 60)
    rows = [
        [f"S{store}", 1e8 + meter, None if np.isnan(age) else age]
        for store, meter, age in zip(stores, meters.tolist(), ages.tolist(), strict=True)
    ]
    with open("log.csv", "w", newline="", encoding="utf-8") as file:
        table = csv.writer(file)
        table.writerow(["store", "meter", "age", "dose", "profit"])
        table.writerows([*row, dose, draws.normal()] for row, dose in zip(rows, doses, strict=True))
    offbeat("train", "--data", "log.csv", "--algo", "bc", "--steps", 1500, "--no-evaluate", "--out", "run")
    session, about = export()
    assert (about["obs_names"], about["blanks"]) == (["store", "meter", "age"], ["age"])

    rows[0][0], codes = "a new store", {label: code for code, label in enumerate(about["codes"]["store"])}
    obs = np.array([[codes.get(store, -1), *rest] for store, *rest in rows[:ROWS]], float)
    found = session.run(["action"], {"obs": obs})[0].ravel()
    assert found == pytest.approx(np.ravel(act("run", rows[:ROWS])), abs=1e-4)
    assert np.abs(found - doses[:ROWS])[1:].mean() < 0.1


def write_decisions():
    """The logger never called below a level, and varies its dose more for one segment."""
    draws, rows = np.random.default_rng(1), 4000
    level, other, segment = draws.normal(size=rows), draws.normal(size=rows), draws.integers(3, size=rows)
    offer, can_voucher = draws.integers(np.where(level > -0.5, 3, 2)), draws.random(rows) < 0.8
    offer[(offer == 1) & ~can_voucher] = 0
    dose, speed = np.abs(level) + (1 + (segment == 1)) * draws.normal(size=rows), draws.normal(size=rows)
    effects = np.stack([0 * level, 2 * level * other + (segment == 2), 1 - 2 * (segment == 0) + other])
    profit = (
        effects[offer, np.arange(rows)]
        - (dose - other - 1) ** 2 / 4
        + speed * level
        + draws.normal(size=rows)
    )
    columns = {
        "level": level,
        "other": other,
        "segment": np.array(["Gold", "Süd", "=1"])[segment],
        "can_voucher": can_voucher.astype(int),
        "offer": np.array(["none", "voucher", "call"])[offer],
        "dose": dose,
        "speed": speed,
        "profit": profit,
    }
    with open("log.csv", "w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([columns, *zip(*columns.values(), strict=True)])


@pytest.mark.parametrize(
    ("algo", "actions"),
    [
        *[(algo, "offer") for algo in ("constant", "tree", "linear", "boost", "network")],
        *[(algo, "dose") for algo in ("tree", "boost", "network")],
        ("boost", "dose,speed"),
        ("boost", "dose,offer,speed"),
    ],
)
def test_a_policy_for_single_decisions(algo, actions):
    write_decisions()
    allowed = "--allowed can_voucher" if actions == "offer" else ""
    line = f"--obs level,other,segment --action {actions} --rows independent --algo {algo} {allowed}"
    offbeat(*f"train --data log.csv --out run {line}".split())
    assert_acts_alike(*export())


def test_a_policy_without_inputs():
    Path("log.csv").write_text(
        "arm,reward\n" + "".join(f"{row % 3},{row % 3 == 1:d}.{row}\n" for row in range(300))
    )
    offbeat("train", "--data", "log.csv", "--out", "run")
    session, about = export()
    assert about["obs_names"] == []
    assert session.run(None, {"obs": np.zeros((2, 0), np.float32)})[0].tolist() == [1, 1]


def test_limits_and_moves_are_kept_alike():
    draws, rows, flow = np.random.default_rng(0), [], np.zeros(2)
    for _ in range(3000):
        action, load = draws.normal(size=2), draws.normal()
        rows.append(
            [*flow, load, flow.sum() + 0.1 * load, *(100 + 5 * action), action.sum() + draws.normal()]
        )
        flow = 0.2 * flow + action
    np.savetxt("log.csv", rows, "%.3f", ",", header="x1,x2,x3,level,first,second,reward", comments="")
    flags = [
        "--action",
        "first,second",
        "--rows",
        "process",
        "--limit",
        "level <= 2",
        "--max-move",
        "first=3",
    ]
    offbeat(
        "train", "--data", "log.csv", *flags, "--algo", "iql", "--steps", 500, "--no-evaluate", "--out", "run"
    )
    session, about = export()
    obs = draws.uniform(about["obs_low"], about["obs_high"], (ROWS, 4)).astype(np.float32)
    obs[:, 3] = obs[:, :3] @ [1, 1, 0.1]
    previous = draws.uniform(90, 110, (ROWS, 2)).astype(np.float32)
    previous[::5] = np.nan
    lines = [
        json.dumps({"obs": own} | ({"reset": True} if np.isnan(before[0]) else {"previous": before}))
        for own, before in zip(obs.tolist(), previous.tolist(), strict=True)
    ]
    said = subprocess.run(
        [BINARY, "act", "run"], input="\n".join(lines), capture_output=True, text=True, check=True
    )
    answers = np.array([json.loads(line)["action"] for line in said.stdout.splitlines()])
    (found,) = session.run(["action"], {"obs": obs, "previous": previous})
    assert np.abs(found - answers).max() < 1e-3
    assert np.nanmax(np.abs(found - previous)[:, 0]) == pytest.approx(3, abs=1e-4)
    # The next level is a fifth of the flows, plus the actions in their spreads.
    levels = 0.2 * obs[:, :2].sum(axis=1) + (found - 100).sum(axis=1) / 5
    assert 1.5 < levels.max() < 2.1
