import os
import signal
import sys

import numpy as np
import pandas as pd
import pytest
from command import ROOT

# A shell's background job starts with Ctrl-C ignored, and so would the scripts that the tests start.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(autouse=True)
def scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("OFFBEAT_PYTHON", sys.executable)
    monkeypatch.setenv("PYTHONPATH", os.pathsep.join([str(ROOT / "python"), str(ROOT / "tests/package")]))


@pytest.fixture(scope="session")
def campaign():
    """Mail earns `x1`, and is sent at random. So mailing where that is positive gains 0.399."""
    rng, rows = np.random.default_rng(1), 3000
    frame = pd.DataFrame(
        {"x1": rng.normal(size=rows).round(3), "region": rng.choice(["north", "<south>"], rows)}
    )
    frame["offer"] = rng.choice(["none", "mail"], rows)
    return frame.assign(profit=rng.normal((frame.offer == "mail") * frame.x1).round(3))


@pytest.fixture(scope="session")
def run(campaign):
    import offbeat

    return offbeat.train(campaign, action="offer", reward="profit", rows="independent")
