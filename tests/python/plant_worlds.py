"""Simulated continuing processes with their operators, in many copies at once.

With an `effect` of 0 the set-points do nothing, though the operators still follow what moves the reward.
"""

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

Array = NDArray[np.float64]


class Plant:
    """The state is a list of readings, and an action a list of set-points. Each has a value for every copy."""

    rows = 20_000
    # The least and the most rows for which the operators hold a set-point.
    holds = (1, 1)
    # Every so many rows the laboratory reports the reward, so many rows late.
    laboratory: tuple[int, int] | None = None
    # On the first reading.
    limit: float | None = None
    is_held_out = False

    def __init__(self, copies: int, rng: Generator, effect: float) -> None:
        self.copies, self.rng, self.effect = copies, rng, effect
        self.state = np.zeros((8, copies))

    def noise(self, size: float) -> Array:
        return size * self.rng.normal(size=self.copies)

    def drift(self, at: int, memory: float) -> None:
        """Moves a disturbance on, whose spread is 1."""
        self.state[at] = memory * self.state[at] + self.noise(np.sqrt(1 - memory**2))

    def follow(self, at: int, target: Array, rate: float, noise: float = 0.03) -> None:
        self.state[at] += rate * (target - self.state[at]) + self.noise(noise)

    def readings(self) -> list[Array]:
        raise NotImplementedError

    def operate(self, readings: list[Array]) -> list[Array]:
        raise NotImplementedError

    def step(self, action: list[Array]) -> Array:
        """The reward."""
        raise NotImplementedError


class Dryer(Plant):
    """More heat and more feed pay, until the outlet is too hot. Only the laboratory knows what they earned."""

    rows, holds, laboratory, limit = 30_000, (18, 60), (36, 12), 2.6

    def readings(self) -> list[Array]:
        heat, feed, damp = self.state[:3]
        return [heat - 0.4 * feed - 0.4 * damp + self.noise(0.05), heat.copy(), feed.copy(), damp.copy()]

    def operate(self, readings: list[Array]) -> list[Array]:
        return [0.4 * readings[3] + self.noise(1), self.noise(1)]

    def step(self, action: list[Array]) -> Array:
        self.follow(0, self.effect * action[0] + (1 - self.effect) * self.noise(3), 0.2)
        self.follow(1, self.effect * action[1] + (1 - self.effect) * self.noise(2), 0.5)
        self.drift(2, 0.996)
        heat, feed, damp = self.state[:3]
        self.follow(3, feed - 0.25 * (heat - 1.5 - 0.5 * feed - 0.6 * damp) ** 2, 0.2)
        return np.asarray(self.state[3] + self.noise(0.2))


class Sensors(Plant):
    """Thirty sensors of four quantities."""

    holds = (20, 20)
    mixing = np.random.default_rng(0).normal(size=(30, 4))

    def readings(self) -> list[Array]:
        return list(self.mixing @ self.state[:4] + 0.3 * self.rng.normal(size=(30, self.copies)))

    def operate(self, readings: list[Array]) -> list[Array]:
        return [0.3 * readings[0] + self.noise(1), -0.2 * readings[1] + self.noise(1)]

    def step(self, action: list[Array]) -> Array:
        self.drift(2, 0.99)
        self.drift(3, 0.97)
        for at in range(2):
            self.follow(at, self.effect * action[at] + 0.3 * self.state[2 + at], 0.15, 0.05)
        first, second, load, _ = self.state[:4]
        return np.asarray(-((first - 0.8 - 0.5 * load) ** 2) - 0.5 * (second + 0.7) ** 2 + self.noise(0.5))


class Varied(Sensors):
    """The same, with new set-points in every row."""

    rows, holds = 8000, (1, 1)


class Building(Plant):
    """The walls store heat that no sensor shows."""

    rows, holds = 8000, (3, 8)

    def readings(self) -> list[Array]:
        return [self.state[0] + self.noise(0.05), self.state[2].copy()]

    def operate(self, readings: list[Array]) -> list[Array]:
        return [1 - 0.5 * readings[1] - 0.2 * readings[0] + self.noise(0.7)]

    def step(self, action: list[Array]) -> Array:
        self.drift(2, 0.98)
        heat, (air, walls, outside) = self.effect * action[0], self.state[:3].copy()
        self.follow(0, 0.7 * walls + 0.3 * outside + heat, 0.3, 0.1)
        self.follow(1, 0.7 * air + 0.3 * outside, 0.03, 0.01)
        return np.asarray(-0.3 * heat - 0.5 * (air - 0.5) ** 2 + self.noise(0.1))


class Tank(Plant):
    """Drawing more pays at once, and empties the tank that later draws depend on."""

    rows = 6000

    def readings(self) -> list[Array]:
        return [self.state[0].copy(), self.state[1].copy()]

    def operate(self, readings: list[Array]) -> list[Array]:
        return [0.3 * readings[0] + 0.2 * readings[1] + self.noise(0.6)]

    def step(self, action: list[Array]) -> Array:
        draw, (level, price) = self.effect * action[0], self.state[:2].copy()
        self.drift(1, 0.9)
        self.follow(0, -5 * draw, 0.03, 0.1)
        return np.asarray(draw * (1 + 0.8 * price) - 0.4 * draw**2 + 0.3 * level + self.noise(0.3))


class Kiln(Plant):
    """The yield rises with the heat, and falls off a cliff that moves with the load."""

    holds, is_held_out = (8, 30), True

    def readings(self) -> list[Array]:
        return [self.state[0] + self.noise(0.05), self.state[1] + self.noise(0.1)]

    def operate(self, readings: list[Array]) -> list[Array]:
        return [0.3 * readings[1] + self.noise(1)]

    def step(self, action: list[Array]) -> Array:
        self.drift(1, 0.99)
        heat, load = self.state[:2].copy()
        self.follow(0, self.effect * action[0] + 0.2 * load, 0.3)
        return np.asarray(heat - 4 / (1 + np.exp(-5 * (heat - 1.4 - 0.4 * load))) + self.noise(0.3))


class Pipeline(Plant):
    """A dose takes effect four rows later, and must keep the residue below a limit."""

    rows, holds, limit, is_held_out = 10_000, (1, 6), 2.0, True

    def readings(self) -> list[Array]:
        return [self.state[0] + self.noise(0.05), self.state[1].copy()]

    def operate(self, readings: list[Array]) -> list[Array]:
        return [0.4 * readings[1] - 0.2 * readings[0] + self.noise(1)]

    def step(self, action: list[Array]) -> Array:
        self.drift(1, 0.97)
        self.follow(0, 1.5 * self.state[2] - 0.5 * self.state[1], 0.3, 0.1)
        self.state[2:6] = [*self.state[3:6], self.effect * action[0]]
        return np.asarray(np.tanh(self.state[0]) - 0.2 * self.effect * action[0] + self.noise(0.2))


PLANTS = {own.__name__.lower(): own for own in [Dryer, Sensors, Varied, Building, Tank, Kiln, Pipeline]}
