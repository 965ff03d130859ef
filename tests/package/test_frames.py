"""Tables go in as they are, and advice comes back in the caller's kind."""

import pickle
import sqlite3
import subprocess
import sys
from pathlib import Path

import numpy as np
import offbeat
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from command import offbeat as command

ROLES = {"action": "offer", "reward": "profit", "rows": "independent"}
FLAGS = ["--action", "offer", "--reward", "profit", "--rows", "independent"]
KINDS = {
    "pandas": lambda frame: frame.set_axis(frame.index[::-1] * 3),
    "categories": lambda frame: frame.astype({"region": "category", "x1": "Float64"}),
    "polars": pl.from_pandas,
    "lazy": lambda frame: pl.from_pandas(frame).lazy(),
    "pyarrow": pa.Table.from_pandas,
    "reader": lambda frame: pa.Table.from_pandas(frame).to_reader(700),
    "arrays": lambda frame: {name: own.to_numpy() for name, own in frame.items()},
    "records": lambda frame: frame.to_records(index=False),
    "parts": lambda frame: [frame[:1000], frame[1000:]],
}


def test_a_job_gives_the_policy_and_the_fields_of_the_command(campaign, run):
    campaign.to_parquet("log.parquet")
    found = command("train", "--data", "log.parquet", *FLAGS, "--out", "run")
    assert Path("run/policy.safetensors").read_bytes() == run.policy.to_bytes()
    assert offbeat.train(Path("log.parquet"), **ROLES).policy.to_bytes() == run.policy.to_bytes()
    assert offbeat.train(job="run/job.toml").policy.to_bytes() == run.policy.to_bytes()
    assert run.evaluation.verdict == "better" and run.evaluation.gain.low < 0.399 < run.evaluation.gain.high
    assert (
        run.evaluation.gain._asdict()
        == found["evaluation"]["gain"]
        == offbeat.load("run").evaluation.gain._asdict()
    )
    assert found["evaluation"].keys() == offbeat.Evaluation.__annotations__.keys()
    summary = offbeat.inspect(campaign, **ROLES)
    assert summary.to_dict().keys() == offbeat.Summary.__annotations__.keys() and summary.steps == 3000


@pytest.mark.parametrize("kind", KINDS)
def test_every_kind_of_table_gives_the_same_policy(kind, campaign, run):
    assert offbeat.train(KINDS[kind](campaign), **ROLES).policy.to_bytes() == run.policy.to_bytes()


def test_pandas_needs_no_pyarrow(campaign, run):
    campaign.to_csv("log.csv", index=False)
    code = f"""
import sys; sys.modules["pyarrow"] = None
import offbeat, pandas
frame = pandas.read_csv("log.csv")
policy = offbeat.train(frame, **{ROLES}).policy
assert policy.predict(frame).index.equals(frame.index)
policy.save("policy.safetensors")"""
    subprocess.run([sys.executable, "-c", code], check=True)
    assert offbeat.load("policy.safetensors").policy.to_bytes() == run.policy.to_bytes()


def test_actions_come_back_in_the_kind_and_order_of_the_frame(run):
    new = pd.DataFrame({"region": ["north", None, "<south>"], "x1": [1.5, None, -1.5]}, index=["b", "b", "a"])
    with pytest.warns(offbeat.OffbeatWarning, match="1 row") as said:
        actions = run.policy.predict(new)
    assert said[0].filename == __file__
    assert (
        actions.index.equals(new.index) and actions.name == "offer" and list(actions[::2]) == ["mail", "none"]
    )
    advice = run.policy.act(new, expected=True)
    assert advice[new.columns].equals(new) and list(advice.recommended_offer) == list(actions)
    assert "x1 is blank" in advice.note.iloc[1] and advice.expected_mail.iloc[0] == pytest.approx(
        1.5, abs=0.2
    )
    for frame in [pl.from_pandas(new[::2]), pa.Table.from_pandas(new[::2], preserve_index=False)]:
        assert type(run.policy.act(frame)) is type(frame)
        assert list(map(str, run.policy.predict(frame))) == ["mail", "none"]
    new.to_csv("new.csv", index=False)
    assert list(run.policy.act("new.csv")["recommended_offer"]) == ["mail", "none"]
    assert len(run.policy.predict(new[:1])) == 1


def test_one_observation_may_be_an_array_a_list_or_a_dictionary(run):
    policy = pickle.loads(pickle.dumps(run.policy))
    assert policy.obs_names == ["x1", "region=<south>", "region=north"]
    rows = np.array([[1.5, 0, 1], [-1.5, 1, 0]], np.float32)
    assert list(policy.predict(rows)) == ["mail", "none"] and policy.predict(rows[0]) == "mail"
    assert policy.predict([1.5, "north"]) == policy.predict({"x1": 1.5, "region": "north"}) == "mail"
    assert policy.predict(rows[0], mask=[False, True]) == "none"
    with pytest.raises(offbeat.InputError, match=r'obs\[1\]: "x1" is not a finite'):
        policy.predict(np.array([[1, 0, 1], [np.nan, 0, 1]]))
    with pytest.raises(offbeat.InputError, match="x1"):
        policy.predict(np.zeros(7))


def test_a_trial_is_assigned_and_measured(campaign, run):
    trial = run.policy.act(campaign[["x1", "region"]], share=0.5)
    trial["offer"] = trial.recommended_offer.fillna(campaign.offer)
    trial["profit"] = np.random.default_rng(2).normal((trial.offer == "mail") * trial.x1)
    found = offbeat.compare(trial, arm="arm", control="control", policy=run)
    assert found.verdict == "better" and found.comparison.followed == 1
    assert found.comparison.promised == run.evaluation.gain
    assert "offbeat.compare(trial" in offbeat.evaluate(run, trial).reasons[0]
    assert offbeat.compare(before=campaign, after=trial[trial.arm == "policy"], **ROLES).verdict == "better"


def test_an_index_of_times_orders_a_process():
    rng, index = np.random.default_rng(1), pd.date_range("2025-01-01", periods=600, freq="h")
    frame = pd.DataFrame({"level": rng.normal(size=600), "valve": rng.normal(size=600)}, index=index)
    frame["profit"] = frame.valve
    found = offbeat.inspect(
        frame[::-1], action="valve", reward="profit", rows="process", hold=pd.Timedelta("1h")
    )
    assert 'time="time"' in repr(found) and found.block


def test_arrays_of_several_columns_are_episodes():
    rng, steps = np.random.default_rng(1), 400
    log = {
        "obs": rng.normal(size=(steps, 3)),
        "action": rng.normal(size=(steps, 2)),
        "reward": rng.normal(size=steps),
    }
    found = offbeat.inspect(log | {"episode": np.arange(steps) // 20})
    assert (found.episodes, found.obs_dim, len(found.actions)) == (20, 3, 2)


def test_a_run_is_saved_loaded_and_exported(campaign):
    run = offbeat.train(campaign, **ROLES, algo="tree")
    temporary = run.folder
    run.save("my-run")
    with pytest.raises(offbeat.DataError, match="overwrite=True"):
        offbeat.train(campaign, **ROLES, out="my-run")
    loaded = offbeat.load("my-run")
    assert loaded.evaluation == run.evaluation and loaded.report == run.report and not temporary.exists()
    assert "&lt;south" not in run._repr_html_() and "sandbox" in run._repr_html_()
    loaded.policy.export(onnx="own.onnx", sql="own.sql")
    command("export", "my-run", "--onnx", "other.onnx")
    assert Path("own.onnx").read_bytes() == Path("other.onnx").read_bytes()
    query = f"SELECT {Path('own.sql').read_text()} FROM (SELECT 2 AS x1, 'north' AS region)"
    assert sqlite3.connect("").execute(query).fetchone() == ("mail",)


def test_any_callable_and_any_estimator_is_judged_as_its_rule(campaign, run):
    from sklearn.tree import DecisionTreeClassifier

    def judge(policy=None, **more):
        return offbeat.evaluate(policy, campaign, **ROLES, obs="x1", **more)

    ruled, examples = judge(rule="if(x1 > 0, 'mail', 'none')"), pd.DataFrame({"x1": [-1.0, 1.0]})
    named, plain = (
        DecisionTreeClassifier().fit(own, ["none", "mail"]) for own in [examples, examples.to_numpy()]
    )
    for policy in [lambda rows: np.where(rows.x1 > 0, "mail", "none"), named, plain]:
        assert judge(policy).gain == ruled.gain
    assert judge(named, against="'none'").verdict == "better"
    with pytest.raises(offbeat.DataError, match="ZeroDivisionError") as raised:
        judge(lambda rows: 1 / 0)
    assert isinstance(raised.value.__cause__, ZeroDivisionError)


def test_a_function_gets_the_types_of_the_frame_and_may_sort_it(campaign):
    log = campaign.assign(
        tier=np.where(campaign.x1 > 0, "1", "2"),
        flag=campaign.x1 <= 0,
        kind=campaign.region.astype("category"),
    )
    roles = ROLES | {"obs": ["x1", "tier", "flag", "kind"]}
    wanted, offers = (
        offbeat.evaluate(data=log, rule="if(x1 > 0, 'mail', 'none')", **roles).gain,
        {True: "mail", False: "none"},
    )
    for policy in [
        lambda rows: (rows.tier == "1").map(offers),
        lambda rows: (~rows.flag & (rows.kind.cat.codes >= 0)).map(offers),
        lambda rows: rows.sort_values("x1").x1.gt(0).map(offers),
    ]:
        assert offbeat.evaluate(policy, log, **roles).gain == wanted
    chosen = pl.when(pl.col("tier") == "1").then(pl.lit("mail")).otherwise(pl.lit("none"))
    assert offbeat.evaluate(lambda rows: rows.select(chosen), pl.from_pandas(log), **roles).gain == wanted


@pytest.mark.parametrize(
    "actions", [[False, True], ["1", "2"], np.float32([0.1, 0.3]), pd.Categorical(["b", "a"])]
)
def test_actions_take_the_type_of_the_frames_own(campaign, actions):
    log = campaign.assign(offer=pd.Series(actions)[(campaign.offer == "mail").astype(int)].array)
    policy = offbeat.train(log, **ROLES, action_kind="discrete").policy
    for found in [policy.predict(log), policy.act(log).recommended_offer]:
        assert ((found.to_numpy() == actions[1]) == (log.x1 > 0)).mean() > 0.9
    assert policy.predict(log).dtype == log.offer.dtype


def test_a_function_may_call_the_package(campaign, run):
    later = campaign.assign(profit=campaign.profit + 1, x1=campaign.x1 + 0.0005)
    assert offbeat.evaluate(lambda rows: run.policy.predict(rows), later, **ROLES).verdict == "better"


def test_columns_that_arrow_lacks_are_read_as_they_look(campaign):
    log = campaign.assign(
        month=pd.PeriodIndex(["2025-01", "2025-02"] * 1500, freq="M"),
        band=pd.cut(campaign.x1, [-9, 0, 9]),
        sparse=pd.arrays.SparseArray(campaign.x1 > 1),
        odd=[Path("a"), 1] * 1500,
        huge=[5 * 10**19, 1] * 1500,
    )
    found = offbeat.evaluate(data=log, rule="'mail'", **ROLES, by="band")
    assert [own.label for own in found.segments] == ["(-9, 0]", "(0, 9]"]
    assert (
        offbeat.evaluate(data=log, rule="'mail'", **ROLES, by="month").segments[0].label.startswith("2025-01")
    )


def test_other_forms_of_observations(campaign, run):
    policy, one = run.policy, {"x1": 1.5, "region": "north"}
    assert policy.predict(one, mask={"none": True, "mail": False}) == "none"
    assert (
        list(policy.predict([one, one]))
        == list(policy.predict({"x1": [1, 2], "region": ["north"] * 2}))
        == ["mail"] * 2
    )
    assert len(policy.predict(campaign[:0])) == 0
    assert policy.predict(pd.DataFrame({"x1": [0.1, 0.2, 0.3, 0.4, 1.0], "region": "north"})).notna().all()
    rows = campaign.assign(id=range(3000))
    assert policy.act(rows[:0:-1], share=0.5).arm.sort_index().equals(policy.act(rows, share=0.5).arm[1:])


def test_a_resampled_table_keeps_its_zone():
    rng, index = (
        np.random.default_rng(1),
        pd.date_range("2025-01-01", periods=1200, freq="h", tz="Europe/Berlin"),
    )
    frame = pd.DataFrame(rng.normal(size=(1200, 3)), index, ["level", "valve", "profit"])
    job = {"action": "valve", "reward": "profit", "rows": "process", "interval": "2h", "history": 3}
    policy = offbeat.train(frame, **job, algo="bc", steps=10, evaluation={"enabled": False}).policy
    advice = policy.act(frame[:48]).set_index("time")
    assert str(advice.index.tz) == "Europe/Berlin" and np.allclose(
        advice.level[1:-1], frame.level[advice.index[1:-1]]
    )
    with pytest.warns(offbeat.OffbeatWarning, match="looks 2 rows back"):
        policy.act(frame[:3])
