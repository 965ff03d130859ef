"""Stable-Baselines3 or SBX, which have one interface, on Pendulum."""

import importlib
import time
from typing import Any

import peer
import torch
from stable_baselines3.common.env_util import make_vec_env


def main(order: dict[str, Any]) -> None:
    torch.set_num_threads(1)
    library = importlib.import_module(order["peer"].replace("sb3", "stable_baselines3"))
    relu = importlib.import_module("flax.linen").relu if order["peer"] == "sbx" else torch.nn.ReLU
    layers = {"net_arch": [order["width"]] * 2, "activation_fn": relu}
    shared = {"learning_rate": 1e-3, "policy_kwargs": layers, "seed": order["seed"]}
    if order["algo"] == "sac":
        env = make_vec_env("Pendulum-v1", 1)
        model = library.SAC("MlpPolicy", env, batch_size=100, learning_starts=100, tau=0.01, **shared)
    else:
        env = make_vec_env("Pendulum-v1", 4)
        model = library.PPO("MlpPolicy", env, n_steps=1024, batch_size=256, n_epochs=2, gamma=0.9, **shared)
    started = time.time()
    model.learn(order["steps"])
    peer.answer(started, "Pendulum-v1", lambda obs: model.predict(obs, deterministic=True)[0])


if __name__ == "__main__":
    main(peer.order())
