"""Errors, Ctrl-C, progress, threads, types, the command and the notebooks."""

import json
import os
import pickle
import pty
import shutil
import signal
import subprocess
import sys
import threading
import time
import urllib.request
from pathlib import Path

import nbclient
import nbformat
import numpy as np
import offbeat
import pytest
from command import ROOT
from offbeat.keywords import Reading, Running
from worlds import Guess

ROLES = {"action": "offer", "reward": "profit", "rows": "independent"}
ENDLESS = "import offbeat; offbeat.train(env='cartpole', steps=10**9, out='run')"


@pytest.mark.parametrize(
    ("keywords", "kind", "parts"),
    [
        ({"rewrad": "profit"}, offbeat.SettingError, ["`rewrad`", "`reward`"]),
        ({"rows": "some"}, offbeat.SettingError, ["`rows`", "independent"]),
        ({"algo": "iql", "params": {"lr": -1}}, offbeat.SettingError, ['`params["lr"]`']),
        ({"steps": "many"}, offbeat.SettingError, ["`steps`", "whole number"]),
        ({"action_low": [np.nan]}, offbeat.SettingError, ["`action_low`", "finite"]),
        ({"out": 3}, offbeat.SettingError, ["`out`", "path"]),
        ({"threads": 0}, offbeat.SettingError, ["`threads`"]),
        ({"callbacks": [print]}, offbeat.SettingError, ["`callbacks`", "online"]),
        ({"action": "ofer"}, offbeat.InputError, ["ofer", "offer"]),
        ({"out": __file__}, offbeat.DataError, ["`out=`"]),
    ],
)
def test_bad_input_raises_a_typed_error_in_the_words_of_python(campaign, keywords, kind, parts):
    with pytest.raises(kind) as raised:
        offbeat.train(campaign, **ROLES | keywords)
    message = str(pickle.loads(pickle.dumps(raised.value)))
    assert all(part in message for part in parts) and "--" not in message, message


def test_a_bad_cell_or_file_is_named(campaign):
    spoiled = campaign.astype({"profit": object})
    spoiled.loc[6, "profit"] = "lots"
    with pytest.raises(offbeat.DataError, match='bad_cells="drop"') as raised:
        offbeat.train(spoiled, **ROLES)
    assert (raised.value.source, raised.value.row, raised.value.column) == ("data", 7, "profit")
    campaign.to_parquet("log.parquet", compression=None)
    whole = Path("log.parquet").read_bytes()
    Path("log.parquet").write_bytes(whole[:40] + b"\xff" * 400 + whole[440:-900] + whole[-800:])
    for data in ["log.parquet", np.zeros((5, 5)), {"a": [1], "b": [1, 2]}, 7, [], campaign[:0]]:
        with pytest.raises(offbeat.InputError):
            offbeat.train(data, **ROLES)


def test_each_key_of_a_log_is_a_keyword():
    with pytest.raises(offbeat.SettingError, match="Use one of") as raised:
        offbeat.train(settings={"data.unknown": 1})
    keys = set(str(raised.value).rstrip(".").partition("Use one of: ")[2].split(", ")) - {
        "train",
        "eval",
        "policy",
    }
    assert keys == Reading.__annotations__.keys() - Running.__annotations__.keys() - {"log_policy"}


def test_other_threads_run_while_it_trains():
    class UntilTicked:
        def on_iteration(self, metrics, run):
            if len(ticks) > seen[0] + 5:
                run.stop()

    def tick():
        while not seen[1]:
            ticks.append(time.sleep(0.001))

    ticks, seen = [], [0, False]
    threading.Thread(target=tick).start()
    try:
        assert offbeat.train(env="cartpole", steps=10**9, callbacks=UntilTicked).steps < 10**9
    finally:
        seen[1] = True


def test_ctrl_c_keeps_the_run():
    class Interrupts:
        def on_iteration(self, metrics, run):
            if not sent:
                sent.append(os.kill(os.getpid(), signal.SIGINT))

    sent = []
    with pytest.raises(offbeat.Interrupted, match="offbeat.resume") as raised:
        offbeat.train(env=Guess, steps=10**9, callbacks=[Interrupts()], settings={"report_every": 500})
    kept = raised.value.run
    steps = kept.metrics[-1]["step"] + 20_000
    assert isinstance(raised.value, KeyboardInterrupt) and kept.resume(steps=steps).steps >= steps
    shutil.rmtree(kept.folder)


def test_a_terminal_shows_progress_and_ctrl_c_ends_a_script():
    reader, writer = pty.openpty()
    with subprocess.Popen([sys.executable, "-c", ENDLESS], stderr=writer) as script:
        shown = b""
        while b"of 1,000,000,000 steps" not in shown:
            shown += os.read(reader, 4096)
        script.send_signal(signal.SIGINT)
        while b"The run is kept" not in shown:
            shown += os.read(reader, 4096)
    assert script.returncode != 0 and Path("run/checkpoint/latest.state").exists()


def test_a_run_that_is_left_paused_does_not_hold_the_interpreter():
    code = "import offbeat; training = offbeat.start(env='cartpole', steps=10**9); training.step()"
    assert subprocess.run([sys.executable, "-c", code], check=False, timeout=120).returncode == 0


def test_importing_it_imports_nothing_heavy():
    code = "import offbeat, sys; print({'numpy', 'pandas', 'pyarrow', 'torch', 'typing_extensions'} & sys.modules.keys())"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"


def test_mypy_knows_its_types_and_the_stubs_are_true():
    Path("use.py").write_text("""import offbeat
run = offbeat.train("log.csv", action="offer", steps=5)
low: float = run.evaluation.gain.low
offbeat.train("log.csv", rewrad="profit")
offbeat.train("log.csv", rows="some")
run.evaluation.verdikt
""")
    env = os.environ | {"MYPYPATH": str(ROOT / "python")}
    mypy = [sys.executable, "-m", "mypy", "--follow-imports=silent", "use.py"]
    said = subprocess.run(mypy, capture_output=True, text=True, check=False, env=env).stdout
    assert [line.split(":")[1] for line in said.splitlines() if ": error:" in line] == ["4", "5", "6"], said
    stubtest = ["mypy.stubtest", "offbeat._native", "--mypy-config-file", ROOT / "mypy.ini"]
    subprocess.run([sys.executable, "-m", *stubtest], check=True, env=env)
    assert [name for name in offbeat.__all__ if not getattr(offbeat, name).__doc__] == []


def test_the_package_brings_the_command_and_its_server_runs_jobs(campaign):
    campaign.to_csv("log.csv", index=False)
    program = [sys.executable, "-m", "offbeat"]
    refused = subprocess.run([*program, "train"], capture_output=True, text=True, check=False)
    assert refused.returncode == 2 and "--data" in refused.stderr
    with subprocess.Popen([*program, "serve", "--port", "0", "--json"], stdout=subprocess.PIPE) as server:
        try:
            facts = json.loads(server.stdout.readline())

            def ask(path, body=None):
                address = facts["url"].partition("/#")[0].partition("/?")[0] + path
                headers = {"Authorization": f"Bearer {facts['token']}", "Content-Type": "application/json"}
                request = urllib.request.Request(address, body, headers)
                return json.load(urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request))

            job = ask("/api/jobs", json.dumps({"data": {"train": "log.csv", "rows": "independent"}}).encode())
            while (found := ask(f"/api/jobs/{job['id']}"))["state"] in ("queued", "running"):
                time.sleep(0.1)
            assert "better" in json.dumps(found), found
        finally:
            server.terminate()


@pytest.mark.parametrize(
    ("name", "parts"),
    [
        ("campaign", ["<iframe", "better than the control arm"]),
        ("plant", ["<iframe", "EUR per week"]),
        ("from-rllib", ["<iframe", "custom/profit_per_trade"]),
    ],
)
def test_a_notebook_runs(name, parts, tmp_path):
    shutil.copytree(ROOT / "docs/examples", tmp_path, dirs_exist_ok=True)
    notebook, shown = nbformat.read(f"{name}.ipynb", 4), []

    class Client(nbclient.NotebookClient):
        def process_message(self, message, *rest):
            shown.append(json.dumps(message["content"].get("data", "")))
            return super().process_message(message, *rest)

    Client(notebook, timeout=600, kernel_name="python3").execute()
    assert [
        part for part in [*parts, *["<progress"] * (name != "campaign")] if part not in "".join(shown)
    ] == []
