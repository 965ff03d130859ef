"""Trains each algorithm beside d3rlpy's on RLlib's public Pendulum logs, and plays both from the same starts.

Prints a Markdown table, and fails if Offbeat is clearly behind. The logs are in ../shared/data/public.
Arguments name the algorithms to run; without any, all are.
"""

import base64
import contextlib
import io
import json
import math
import pickle
import statistics
import sys
import tempfile
import zipfile
from pathlib import Path
from typing import Any

import d3rlpy
import gymnasium
import lz4.frame
import numpy as np
import torch
from command import ROOT, offbeat, read_lines

PUBLIC = ROOT.parent / "shared/data/public"
# Each with the torque that a logged action of 1 stands for.
LOGS = {
    "medium": (PUBLIC / "pendulum_medium/pendulum_medium_sac_50eps.zip", 2.0),
    "replay": (PUBLIC / "pendulum_replay/pendulum_replay_v1.1.0.zip", 1.0),
}
PEERS = {"iql": d3rlpy.algos.IQLConfig, "td3bc": d3rlpy.algos.TD3PlusBCConfig, "cql": d3rlpy.algos.CQLConfig}
SEEDS = [0, 1, 2]
UPDATES = 10_000
HIDDEN = [64, 64]
EPISODES = 300
MAX_TORQUE = 2.0
# A mean return within this share of the peer's is level with it.
LEVEL = 0.05


class ArraysOnly(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        if module.split(".")[0] != "numpy" or name not in {"_frombuffer", "_reconstruct", "ndarray", "dtype"}:
            raise pickle.UnpicklingError(f"{module}.{name} is no part of an array")
        return super().find_class(module, name)


def peer_dataset(log: Path, torque: float) -> Any:
    """All episodes in both logs end at a time limit. d3rlpy's policies act from -1 to 1."""
    with zipfile.ZipFile(log) as archive:
        batches = [json.loads(line) for line in archive.read(archive.namelist()[0]).splitlines()]

    def unpacked(value: Any) -> Any:
        if not isinstance(value, str):
            return value
        return ArraysOnly(io.BytesIO(lz4.frame.decompress(base64.b64decode(value)))).load()

    def column(name: str) -> np.ndarray:
        return np.concatenate([np.asarray(unpacked(batch[name])) for batch in batches])

    ends = np.append(np.diff(column("eps_id")) != 0, True) if "eps_id" in batches[0] else column("dones")
    obs, actions, rewards, ends = (
        values.astype(np.float32) for values in [column("obs"), column("actions"), column("rewards"), ends]
    )
    return d3rlpy.dataset.MDPDataset(obs, actions * torque / MAX_TORQUE, rewards, 0 * ends, timeouts=ends)


def peer_return(name: str, dataset: Any, seed: int, starts: np.ndarray) -> float:
    d3rlpy.seed(seed)
    encoder = d3rlpy.models.VectorEncoderFactory(hidden_units=HIDDEN)
    parts = ["actor", "critic", "value"] if name == "iql" else ["actor", "critic"]
    algo = PEERS[name](batch_size=256, **{f"{part}_encoder_factory": encoder for part in parts}).create(
        "cpu:0"
    )
    algo.build_with_dataset(dataset)
    for _ in range(UPDATES):
        algo.update(dataset.sample_transition_batch(256))

    envs: list[Any] = [gymnasium.make("Pendulum-v1").unwrapped for _ in starts]
    for env, (cos, sin, spin) in zip(envs, starts, strict=True):
        env.state = np.array([math.atan2(sin, cos), spin])
    obs, total = starts, 0.0
    for _ in range(200):
        steps = [env.step(MAX_TORQUE * action) for env, action in zip(envs, algo.predict(obs), strict=True)]
        obs, total = np.array([step[0] for step in steps]), total + sum(step[1] for step in steps)
    return total / len(starts)


def own_return(name: str, log: Path, torque: float, seed: int) -> tuple[float, np.ndarray]:
    """Also gives the first observation of each episode."""
    with tempfile.TemporaryDirectory() as folder:
        run, played = Path(folder) / "run", Path(folder) / "played.json"
        limits = ["--action-low", -MAX_TORQUE, "--action-high", MAX_TORQUE]
        limits += ["--normalized-actions"] * (torque == MAX_TORQUE)
        settings = ["--algo", name, "--steps", UPDATES, "--seed", seed, "--set", f"model.hidden={HIDDEN}"]
        offbeat("train", "--data", log, *limits, *settings, "--no-evaluate", "--out", run)
        found = offbeat("rollout", run, "--env", "pendulum", "--episodes", EPISODES, "--record", played)
        return found["mean_return"], np.array([line["obs"][0] for line in read_lines(played)], np.float32)


def spread(values: list[float]) -> str:
    return f"{statistics.mean(values):.0f} ({min(values):.0f} to {max(values):.0f})"


def main() -> int:
    if not all(log.exists() for log, _ in LOGS.values()):
        print(f"Skipped: RLlib's public logs are not in {PUBLIC}.")
        return 0
    torch.set_num_threads(1)
    print(f"d3rlpy {d3rlpy.__version__}\n\n| Log | Algorithm | Offbeat | d3rlpy |\n|---|---|---|---|")
    behind = False
    with contextlib.redirect_stdout(io.StringIO()):
        datasets = {label: peer_dataset(*log) for label, log in LOGS.items()}
    for name in sys.argv[1:] or PEERS:
        for label, (log, torque) in LOGS.items():
            own, theirs = [], []
            for seed in SEEDS:
                found, starts = own_return(name, log, torque, seed)
                own.append(found)
                theirs.append(peer_return(name, datasets[label], seed, starts))
            behind |= statistics.mean(own) < (1 + LEVEL) * statistics.mean(theirs)
            print(f"| `{label}` | `{name}` | {spread(own)} | {spread(theirs)} |", flush=True)
    return int(behind)


if __name__ == "__main__":
    sys.exit(main())
