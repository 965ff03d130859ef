"""Returns on MuJoCo's tasks beside Stable-Baselines3 and d3rlpy, at equal steps: `locomotion.py [SEED]...`

Each program has its own defaults. The recording is of Offbeat's PPO policy as it explores.
"""

import os
import sys
import tempfile
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

import d3rlpy
import gymnasium
import numpy as np
import structlog
import torch
from command import offbeat, read_lines
from stable_baselines3 import PPO
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.vec_env import VecNormalize

TASKS = ["HalfCheetah-v5", "Hopper-v5", "Walker2d-v5"]
STEPS, UPDATES = 200_000, 10_000
RECORDED, PLAYED = 100, 20
os.environ["OFFBEAT_PYTHON"] = sys.executable
torch.set_num_threads(1)
structlog.configure(wrapper_class=structlog.make_filtering_bound_logger("warning"))


def play(task: str, policy: Callable[[np.ndarray], Any]) -> float:
    env, total = gymnasium.make(task), 0.0
    for episode in range(PLAYED):
        obs, is_over = env.reset(seed=1000 + episode)[0], False
        while not is_over:
            obs, reward, terminated, truncated, _ = env.step(policy(obs))
            total, is_over = total + float(reward), terminated or truncated
    return total / PLAYED


def peer_online(task: str, seed: int) -> float:
    """With the scaling that its documentation asks for on these tasks."""
    env = VecNormalize(make_vec_env(task, seed=seed))
    model = PPO("MlpPolicy", env, seed=seed).learn(STEPS)
    return play(task, lambda obs: model.predict(env.normalize_obs(obs), deterministic=True)[0])


def peer_offline(task: str, seed: int, log: Path) -> float:
    episodes = read_lines(log)
    obs, actions, rewards, ended, stopped = (
        np.concatenate([episode[key] for episode in episodes]).astype(np.float32)
        for key in ("obs", "actions", "rewards", "terminateds", "truncateds")
    )
    d3rlpy.seed(seed)
    learner = d3rlpy.algos.IQLConfig(
        observation_scaler=d3rlpy.preprocessing.StandardObservationScaler(),
        reward_scaler=d3rlpy.preprocessing.ReturnBasedRewardScaler(multiplier=1000.0),
    ).create("cpu:0")
    dataset = d3rlpy.dataset.MDPDataset(obs, actions, rewards, ended, timeouts=stopped * (1 - ended))
    quiet = d3rlpy.logging.NoopAdapterFactory()
    learner.fit(dataset, UPDATES, UPDATES, logger_adapter=quiet, show_progress=False)
    return play(task, lambda obs: learner.predict(obs[None].astype(np.float32))[0])


def row(task: str, seed: int) -> str:
    def rollout(run: Path, *flags: object) -> float:
        return float(offbeat("rollout", run, "--env", f"gym:{task}", "--seed", 1000, *flags)["mean_return"])

    # Without evaluation the last policy is delivered, as the peers' is.
    train = ["train", "--no-evaluate", "--threads", 1, "--seed", seed, "--out"]
    with tempfile.TemporaryDirectory() as folder:
        online, offline, log = (Path(folder, name) for name in ("online", "offline", "log.json"))
        offbeat(*train, online, "--env", f"gym:{task}", "--steps", STEPS, "--set", "env.workers=1")
        logged = rollout(online, "--episodes", RECORDED, "--explore", "--record", log)
        offbeat(*train, offline, "--data", log, "--algo", "iql", "--steps", UPDATES)
        own = [rollout(run, "--episodes", PLAYED) for run in (online, offline)]
        returns = [own[0], peer_online(task, seed), logged, own[1], peer_offline(task, seed, log)]
    return f"| {task} | {seed} | {' | '.join(f'{one:,.0f}' for one in returns)} |"


if __name__ == "__main__":
    print("| Task | Seed | PPO | Stable-Baselines3's | The recording | IQL | d3rlpy's |\n" + "|---" * 7 + "|")
    with ProcessPoolExecutor() as pool:
        seeds = list(map(int, sys.argv[1:])) or [0]
        for job in [pool.submit(row, task, seed) for seed in seeds for task in TASKS]:
            print(job.result(), flush=True)
