"""Runs the built `offbeat` command."""

import array
import json
import os
import subprocess
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[2]
BINARY = Path(os.environ.get("CARGO_TARGET_DIR", ROOT / "target")) / "release" / "offbeat"
# Nothing is left in the user's own cache, and a benchmark that reads a log twice parses it twice.
os.environ["OFFBEAT_CACHE"] = "off"


def offbeat(*args: object) -> dict[str, Any]:
    """The JSON object that the command prints."""
    done = subprocess.run([BINARY, *map(str, args), "--json"], capture_output=True, text=True, check=False)
    if done.returncode != 0:
        raise RuntimeError(f"offbeat {args} failed:\n{done.stderr}")
    result: dict[str, Any] = json.loads(done.stdout)
    return result


def read_lines(path: Path) -> list[dict[str, Any]]:
    return [json.loads(line) for line in path.read_text().splitlines()]


def weights(policy: Path) -> list[float]:
    stored = policy.read_bytes()
    length = int.from_bytes(stored[:8], "little")
    tensors, values = json.loads(stored[8 : 8 + length]), stored[8 + length :]
    spans = [tensors[name]["data_offsets"] for name in sorted(tensors) if name.startswith("layers.")]
    return list(array.array("f", b"".join(values[start:end] for start, end in spans)))


def record_random_play(folder: Path, env: str, episodes: int) -> Path:
    """A log of an untrained policy that explores in a built-in environment."""
    obs, actions = ([0.0] * 4, [0, 1]) if env == "cartpole" else ([0.0] * 3, [[-2.0], [2.0]])
    seed, policy, log = folder / f"{env}-seed.json", folder / f"{env}-policy", folder / f"{env}.json"
    seed.write_text(json.dumps({"obs": [obs, obs], "actions": actions, "rewards": [0.0, 0.0]}))
    offbeat("train", "--data", seed, "--algo", "bc", "--steps", 1, "--no-evaluate", "--out", policy)
    offbeat("rollout", policy, "--env", env, "--episodes", episodes, "--explore", "--record", log)
    return log


def act(policy: Path, observations: list[list[float]]) -> list[Any]:
    lines = "".join(json.dumps({"obs": obs}) + "\n" for obs in observations)
    done = subprocess.run([BINARY, "act", policy], input=lines, capture_output=True, text=True, check=True)
    return [json.loads(line)["action"] for line in done.stdout.splitlines()]
