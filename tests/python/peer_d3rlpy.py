"""d3rlpy on a public Pendulum log."""

import base64
import io
import json
import pickle
import time
import zipfile
from pathlib import Path
from typing import Any

import d3rlpy
import lz4.frame
import numpy as np
import peer
import torch
from public import MAX_TORQUE, PENDULUM

CONFIGS = {
    "iql": d3rlpy.algos.IQLConfig,
    "td3bc": d3rlpy.algos.TD3PlusBCConfig,
    "cql": d3rlpy.algos.CQLConfig,
}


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


def main(order: dict[str, Any]) -> None:
    torch.set_num_threads(1)
    d3rlpy.seed(order["seed"])
    dataset = peer_dataset(*PENDULUM[order["log"]])
    encoder = d3rlpy.models.VectorEncoderFactory(hidden_units=[order["width"]] * 2)
    parts = ["actor", "critic", "value"] if order["algo"] == "iql" else ["actor", "critic"]
    config = CONFIGS[order["algo"]](batch_size=256, **{f"{part}_encoder_factory": encoder for part in parts})
    algo = config.create("cpu:0")
    algo.build_with_dataset(dataset)
    started = time.time()
    for _ in range(order["steps"]):
        algo.update(dataset.sample_transition_batch(256))
    peer.answer(started, "Pendulum-v1", lambda obs: MAX_TORQUE * algo.predict(obs))


if __name__ == "__main__":
    main(peer.order())
