"""Replays every step of the built-in environments in Gymnasium, and compares the results."""

import json
import math
import tempfile
from pathlib import Path
from typing import Any

import gymnasium
import numpy as np
from command import offbeat, read_lines, record_random_play


def state_of(obs: list[float]) -> np.ndarray:
    """Gymnasium's state for an observation: Pendulum's holds the angle, and CartPole's is the same."""
    return np.array([math.atan2(obs[1], obs[0]), obs[2]] if len(obs) == 3 else obs)


def replay(name: str, episodes: list[dict[str, Any]]) -> None:
    env = gymnasium.make(name)
    inner: Any = env.unwrapped
    for episode in episodes:
        env.reset(seed=0)
        for t, action in enumerate(episode["actions"]):
            inner.state = state_of(episode["obs"][t])
            obs, reward, terminated, truncated, _ = env.step(
                np.array(action) if isinstance(action, list) else action
            )
            np.testing.assert_allclose(episode["new_obs"][t], obs, atol=1e-6)
            np.testing.assert_allclose(episode["rewards"][t], float(reward), atol=1e-9)
            assert (episode["terminateds"][t], episode["truncateds"][t]) == (terminated, truncated)
        assert terminated or truncated


def compare_starts(name: str, episodes: list[dict[str, Any]]) -> None:
    env = gymnasium.make(name)
    theirs = np.array([state_of(list(env.reset(seed=seed)[0])) for seed in range(2000)])
    ours = np.array([state_of(episode["obs"][0]) for episode in episodes])
    for extreme in (np.min, np.max):
        np.testing.assert_allclose(extreme(ours, axis=0), extreme(theirs, axis=0), rtol=0.1)


def main() -> None:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for env, gym_name in [("cartpole", "CartPole-v1"), ("pendulum", "Pendulum-v1")]:
            episodes = read_lines(record_random_play(folder, env, 150))
            replay(gym_name, episodes)
            compare_starts(gym_name, episodes)

        # Random play never reaches CartPole's time limit, so a rule that balances is cloned too.
        states = np.random.default_rng(0).normal(size=(4000, 4)) * [0.5, 0.5, 0.05, 0.3]
        rule = (states @ [0.1, 0.5, 10, 2] > 0).astype(int)
        lesson = {"obs": states.tolist(), "actions": rule.tolist(), "rewards": [0] * len(rule)}
        (folder / "rule.json").write_text(json.dumps(lesson))
        offbeat("train", "--data", folder / "rule.json", "--algo", "bc", "--out", folder / "run")
        offbeat(
            "rollout", folder / "run", "--env", "cartpole", "--episodes", 10, "--record", folder / "long.json"
        )
        episodes = read_lines(folder / "long.json")
        assert any(episode["truncateds"][-1] for episode in episodes)
        replay("CartPole-v1", episodes)
    print("CartPole and Pendulum match Gymnasium", gymnasium.__version__)


if __name__ == "__main__":
    main()
