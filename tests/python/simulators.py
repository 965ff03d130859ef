"""Simulators that others wrote, each with a mediocre controller. Actions are from -1 to 1."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import gymnasium
import numpy as np
from plant_worlds import Array


@dataclass
class World:
    make: Callable[[], Any]
    controller: Callable[[Array], Array]
    episodes: int
    # An episode is cut off after so many steps.
    steps: int
    # The spread by which the logger varies its actions.
    noise: float = 0.3
    is_held_out: bool = False


class Equations:
    """A process of PC-Gym (Bloor and others, 2024), integrated by Runge-Kutta, with a set-point for its first states."""

    name: str
    interval: float
    # The middle and the half-range of the starts, of the set-points, and of the actions.
    starts: tuple[list[float], list[float]]
    targets: tuple[list[float], list[float]]
    actions: tuple[list[float], list[float]]

    def __init__(self) -> None:
        from pcgym import model_classes

        self.model = getattr(model_classes, self.name)(int_method="casadi")

    def reset(self, seed: int) -> tuple[Array, None]:
        self.rng = np.random.default_rng(seed)
        self.state, self.target = (
            middle + half * self.rng.uniform(-1, 1, len(half)) for middle, half in [self.starts, self.targets]
        )
        return self.observe(), None

    def observe(self) -> Array:
        return np.concatenate([self.state, self.target])

    def inputs(self, action: Array) -> Array:
        return np.asarray(self.actions[0] + action * self.actions[1])

    def step(self, action: Array) -> tuple[Array, float, bool]:
        inputs, step = self.inputs(action), self.interval / 2
        for _ in range(2):
            slopes = [np.zeros_like(self.state)]
            for ahead in [0, 0.5, 0.5, 1]:
                slopes.append(np.array(self.model(self.state + ahead * step * slopes[-1], inputs)))
            self.state = self.state + step * np.average(slopes, axis=0, weights=[0, 1, 2, 2, 1])
        self.state += 0.02 * self.rng.normal(size=len(self.state)) * self.starts[1]
        error = (self.state[: len(self.target)] - self.target) / self.targets[1]
        return self.observe(), -float(error @ error), False


class Cstr(Equations):
    name, interval = "cstr", 0.25
    starts, targets, actions = ([0.87, 324], [0.03, 3]), ([0.88], [0.02]), ([298.5], [3.5])

    def inputs(self, action: Array) -> Array:
        return np.append(super().inputs(action), [350, 1])


class WideCstr(Cstr):
    """With 44 further tags that wander by themselves."""

    def reset(self, seed: int) -> tuple[Array, None]:
        self.tags = np.random.default_rng([seed, 1]).normal(size=44)
        return super().reset(seed)

    def observe(self) -> Array:
        self.tags = 0.95 * self.tags + 0.31 * self.rng.normal(size=44)
        return np.concatenate([super().observe(), self.tags])


class FourTanks(Equations):
    name, interval = "four_tank", 20
    starts, targets, actions = ([0.3] * 4, [0.1] * 4), ([0.3] * 2, [0.05] * 2), ([6.0] * 2, [4.0] * 2)


class Motor:
    """The current of a DC motor of gym-electric-motor (Balakrishna and others, 2021)."""

    def __init__(self) -> None:
        import gym_electric_motor

        self.env = gym_electric_motor.make("Cont-CC-PermExDc-v0", visualization=()).unwrapped

    def reset(self, seed: int) -> tuple[Array, None]:
        return self.observe(*self.env.reset(seed=seed)[0]), None

    def observe(self, state: Array, reference: Array) -> Array:
        return np.append(state[2], reference)

    def step(self, action: Array) -> tuple[Array, float, bool]:
        obs, reward, ended, *_ = self.env.step(0.28 + 0.1 * action)
        return self.observe(*obs), reward, ended


def reach(obs: Array) -> Array:
    """Pulls the fingertip toward the target, weakly."""
    (cos, cos2, sin, sin2), speeds, apart = obs[:4], obs[6:8], obs[8:10]
    forearm = np.array([-(sin * cos2 + cos * sin2), cos * cos2 - sin * sin2])
    return np.asarray(-0.3 * np.array([[-sin, cos] + forearm, forearm]) @ apart - 0.01 * speeds)


def land(obs: Array) -> Array:
    """Levels out and brakes, but does not steer."""
    return np.array([-10 * obs[3] - 5 * obs[1] + 1, 10 * obs[4] + 20 * obs[5]]).clip(-1, 1)


def task(name: str) -> Callable[[], Any]:
    return lambda: gymnasium.make(name).unwrapped


def cool(obs: Array) -> Array:
    return np.asarray(5 * (obs[:1] - obs[2]))


WORLDS = {
    "cstr": World(Cstr, cool, 60, 60),
    "wide_cstr": World(WideCstr, cool, 150, 60),
    "motor": World(Motor, lambda obs: 0.3 * (obs[1:] - obs[0]), 60, 100),
    "reacher": World(task("Reacher-v5"), reach, 150, 50, 0.15),
    "hopper": World(task("Hopper-v5"), lambda obs: -obs[2:5] - 0.05 * obs[8:11], 150, 200),
    "four_tanks": World(FourTanks, lambda obs: 2 * (obs[5:3:-1] - obs[1::-1]), 60, 60),
    "lander": World(task("LunarLanderContinuous-v3"), land, 130, 150, is_held_out=True),
    "swimmer": World(
        task("Swimmer-v5"), lambda obs: 0.5 * np.array([-obs[2], obs[1]]), 130, 100, is_held_out=True
    ),
    "cheetah": World(task("HalfCheetah-v5"), lambda obs: -0.3 * obs[2:8], 130, 60, is_held_out=True),
    "pole": World(
        task("InvertedPendulum-v5"), lambda obs: obs[1:2] + 0.1 * obs[3], 130, 100, is_held_out=True
    ),
}
