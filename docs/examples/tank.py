"""A Gymnasium environment: hold a tank's level and temperature with a valve and a heater."""

from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces

Observation = dict[str, Any]


class Tank(gymnasium.Env[Observation, Any]):
    def __init__(self, length: int = 50) -> None:
        self.length = length
        self.observation_space = spaces.Dict(
            level=spaces.Box(0, 5000, (1,), np.float64), degrees=spaces.Box(0, 100, (1,), np.float64)
        )
        self.action_space = spaces.Box(0, np.array([10, 200], np.float32))

    def observe(self) -> Observation:
        return {"level": np.array([self.level]), "degrees": np.array([self.degrees])}

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Observation, dict[str, Any]]:
        super().reset(seed=seed)
        self.level, self.degrees, self.steps = (
            self.np_random.uniform(1000, 3000),
            self.np_random.uniform(30, 70),
            0,
        )
        return self.observe(), {}

    def step(self, action: Any) -> tuple[Observation, float, bool, bool, dict[str, Any]]:
        valve, heater = map(float, action)
        self.level += 40 * valve - 0.08 * self.level + self.np_random.normal(0, 10)
        self.degrees += 0.05 * heater - 0.1 * (self.degrees - 15) - 0.2 * valve
        self.steps += 1
        reward = -abs(self.level - 2000) / 500 - abs(self.degrees - 60) / 10
        return self.observe(), reward, False, self.steps == self.length, {"kilowatts": heater}
