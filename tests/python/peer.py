"""What the peers' programs share. Each is given an order as JSON, and answers in its last line."""

import json
import sys
import time
from collections.abc import Callable
from typing import Any

import gymnasium
import numpy as np


def play(env_id: str, starts: list[list[float]], policy: Callable[[np.ndarray], Any]) -> float:
    """The mean return of episodes that begin with these observations, as Offbeat's did."""
    envs: list[Any] = [gymnasium.make(env_id) for _ in starts]
    for env, start in zip(envs, starts, strict=True):
        env.reset(seed=0)
        is_angle = env_id == "Pendulum-v1"
        env.unwrapped.state = np.array([np.arctan2(start[1], start[0]), start[2]] if is_angle else start)
    obs, total = np.array(starts, np.float32), 0.0
    while envs:
        steps = [(env, env.step(action)) for env, action in zip(envs, policy(obs), strict=True)]
        total += sum(float(step[1]) for _, step in steps)
        going = [(env, step[0]) for env, step in steps if not step[2] and not step[3]]
        envs, obs = [env for env, _ in going], np.array([seen for _, seen in going])
    return total / len(starts)


def order() -> dict[str, Any]:
    found: dict[str, Any] = json.loads(sys.argv[1])
    return found


def answer(started: float, env_id: str, policy: Callable[[np.ndarray], Any]) -> None:
    """Call this as soon as the training that `started` is done."""
    seconds = time.time() - started
    print(json.dumps({"seconds": seconds, "return": play(env_id, order()["starts"], policy)}), flush=True)
