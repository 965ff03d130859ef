"""A Python function or an ONNX file gets the verdict of the rule that it follows."""

import random
from pathlib import Path

import numpy as np
import onnx
import pytest
from command import offbeat

RULE = "if(x1 > 0 and region != 'west', 'mail', 'none')"
FUNCTIONS = """
import numpy as np

def choose(rows):
    print("This must not disturb the command.")
    return np.where((rows.x1 > 0) & (rows.region != "west"), "mail", "none")

class Model:
    feature_names_in_ = ["region", "x1"]

    def predict(self, rows):
        assert list(rows) == self.feature_names_in_
        return list(choose(rows))

model = Model()

def peeks(rows):
    return rows["profit"]

def short(rows):
    return ["mail", "none"]

def unknown(rows):
    return "post"

def raise_flow(rows, previous):
    return np.minimum(previous["action"] + 0.5, 11 - rows["load"])
"""


def campaign(name, seed):
    draw, lines = random.Random(seed), ["x1,x2,region,offer,profit"]
    for _ in range(3000):
        x, level, mails = draw.gauss(0, 1), draw.gauss(0, 1), draw.randrange(2)
        region, profit = draw.choice(["north", "south", "west"]), draw.gauss(level + mails * x, 1)
        lines.append(f"{x:.3f},{level:.3f},{region},{['none', 'mail'][mails]},{profit:.3f}")
    Path(name).write_text("\n".join(lines))


@pytest.fixture(autouse=True)
def files(scratch):
    campaign("log.csv", 1)
    Path("mine.py").write_text(FUNCTIONS)


def judge(*policy):
    return offbeat("evaluate", *policy, "--data", "log.csv", "--rows", "independent")


def test_a_function_and_an_estimator_are_judged_as_their_rule():
    ruled = judge("--rule", RULE)
    assert ruled["verdict"] == "better" and ruled["gain"]["low"] < 0.3989 * 2 / 3 < ruled["gain"]["high"]
    assert judge("python:mine.py:choose")["gain"] == judge("python:mine.py:model")["gain"] == ruled["gain"]
    assert judge("--rule", RULE, "--against", "python:mine.py:choose")["gain"]["high"] == 0


def test_an_exported_file_is_judged_as_its_run():
    campaign("old.csv", 2)
    offbeat("train", "--data", "old.csv", "--rows", "independent", "--out", "run")
    offbeat("export", "run", "--onnx", "run.onnx")
    assert judge("run", "--against", "run.onnx")["gain"] == {"value": 0, "low": 0, "high": 0}
    assert judge("run.onnx")["gain"] == pytest.approx(judge("run")["gain"], abs=0.01)


def test_any_onnx_file_takes_the_inputs_in_their_order():
    make, kinds = onnx.helper, onnx.TensorProto
    constants = [
        onnx.numpy_helper.from_array(np.array([[0, 1], [0, 0]], "float32"), "weights"),
        make.make_tensor("labels", kinds.STRING, [2], [b"none", b"mail"]),
    ]
    nodes = [
        make.make_node("MatMul", ["rows", "weights"], ["scores"]),
        make.make_node("ArgMax", ["scores"], ["best"], axis=1),
        make.make_node("Gather", ["labels", "best"], ["offer"]),
    ]
    rows = make.make_tensor_value_info("rows", kinds.FLOAT, [None, 2])
    graph = make.make_graph(
        nodes, "own", [rows], [make.make_tensor_value_info("offer", kinds.STRING, None)], constants
    )
    onnx.save(make.make_model(graph, ir_version=7, opset_imports=[make.make_opsetid("", 13)]), "own.onnx")
    assert judge("own.onnx", "--obs", "x1,x2", "--against", "if(x1 > 0, 'mail', 'none')")["gain"]["high"] == 0


def test_a_function_steers_a_process():
    draw, flow, load, lines = random.Random(1), 10.0, 0.0, ["t,flow,load,action,reward"]
    for row in range(3000):
        set_point = round(draw.gauss(10, 1), 1)
        lines.append(f"{row},{flow:.3f},{load:.3f},{set_point},{draw.gauss(flow, 0.3):.3f}")
        flow, load = flow + 0.7 * (set_point - flow), 0.9 * load + draw.gauss(0, 0.1)
    Path("plant.csv").write_text("\n".join(lines))
    own, ruled = (
        offbeat("evaluate", *policy, "--data", "plant.csv")
        for policy in [["python:mine.py:raise_flow"], ["--rule", "min(action + 0.5, 11 - load)"]]
    )
    assert own["verdict"] == "better" and own["gain"] == pytest.approx(ruled["gain"])
    assert own["gain_per_step"]["low"] < 1 < own["gain_per_step"]["high"] + 0.02


@pytest.mark.parametrize(
    ("policy", "parts"),
    [
        ("python:mine.py:peeks", ["profit", "x1", "mine.py"]),
        ("python:mine.py:short", ["(2,)", "3000 rows"]),
        ("python:mine.py:unknown", ['"post"', "mail"]),
        ("python:mine.py:other", ["'other'", "choose"]),
        ("python:mine.py", ["FILE.py:NAME"]),
        ("missing.onnx", ["missing.onnx", "no such file"]),
    ],
)
def test_a_policy_that_cannot_answer_is_refused(refused, policy, parts):
    refused(f"evaluate {policy} --data log.csv --rows independent", *parts)
