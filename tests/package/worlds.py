import random

import gymnasium
import numpy as np


class Guess(gymnasium.Env):
    """It pays for naming the sign that it shows, which it draws from the global generators."""

    observation_space = gymnasium.spaces.Box(-1, 1, (1,), np.float64)
    action_space = gymnasium.spaces.Discrete(2)

    def __init__(self, length=10, fails_at=None):
        self.length, self.fails_at = length, fails_at

    def show(self):
        self.shown = random.choice([-1, 1]) * np.random.uniform(0.5, 1)
        return np.array([self.shown])

    def reset(self, seed=None, options=None):
        self.steps = 0
        return self.show(), {}

    def step(self, action):
        self.steps += 1
        if self.steps == self.fails_at:
            raise ZeroDivisionError("on purpose")
        reward = float(action == (self.shown > 0))
        return self.show(), reward, False, self.steps == self.length, {"ones": action}


QUICK = {"steps": 3000, "params": {"batch_size": 250, "lr": 0.01}, "model": {"hidden": [8]}}
