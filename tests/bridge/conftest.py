import os
import subprocess
import sys
from pathlib import Path

import pytest
from command import BINARY


@pytest.fixture(autouse=True)
def scratch(tmp_path, monkeypatch):
    """Each test works in a folder of its own, which holds the environments of this one."""
    for source in Path(__file__).with_name("envs").glob("*.py"):
        (tmp_path / source.name).write_text(source.read_text())
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("OFFBEAT_PYTHON", sys.executable)


@pytest.fixture
def rllib(monkeypatch):
    monkeypatch.setenv("OFFBEAT_PYTHON", os.environ["OFFBEAT_RLLIB_PYTHON"])


@pytest.fixture
def refused():
    """Runs a command line that must be bad input, and checks its message."""

    def run(line, *parts):
        done = subprocess.run([BINARY, *line.split()], capture_output=True, text=True, check=False)
        assert (done.returncode, done.stdout) == (2, ""), done.stderr
        assert [part for part in parts if part not in done.stderr] == [], done.stderr
        assert "offbeat_bridge" not in done.stderr
        return done.stderr

    return run
