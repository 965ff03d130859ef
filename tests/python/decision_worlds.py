"""Simulated logs of single decisions, in which any policy's true gain is known.

In each, `effect` scales all that the action changes, so at 0 no policy gains anything.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

Array = NDArray[Any]


@dataclass
class Log:
    inputs: dict[str, Array]
    # Choices from 0, or a column for each amount.
    actions: Array
    rewards: Array
    # Each row's mean reward under some actions, and under the logger of today.
    value: Callable[[Array], Array]
    today: Array
    # The probability of each row's own choice, if the table has it.
    logged: Array | None = None
    # Columns that are no inputs.
    others: dict[str, Array] = field(default_factory=dict)


@dataclass
class World:
    draw: Callable[[Generator, int, float], Log]
    family: str
    rows: int
    # Whether it was first run after the method had been settled.
    is_held_out: bool
    # Whether the peers can be given its table.
    has_peers: bool


WORLDS: dict[str, World] = {}


def world(
    family: str, rows: int, is_held_out: bool = False, has_peers: bool = True
) -> Callable[[Callable[[Generator, int, float], Log]], None]:
    def add(draw: Callable[[Generator, int, float], Log]) -> None:
        WORLDS[draw.__name__] = World(draw, family, rows, is_held_out, has_peers)

    return add


def normals(rng: Generator, rows: int, columns: int) -> tuple[Array, dict[str, Array]]:
    x = rng.normal(size=(columns, rows)).round(3)
    return x, {f"x{at}": values for at, values in enumerate(x)}


def softmax(*logits: Array | float) -> Array:
    odds = np.exp(np.stack(np.broadcast_arrays(*logits), axis=-1))
    return np.asarray(odds / odds.sum(axis=-1, keepdims=True))


def stack(*columns: Array | float) -> Array:
    return np.stack(np.broadcast_arrays(*columns), axis=-1)


def choose(
    rng: Generator,
    inputs: dict[str, Array],
    means: Array,
    chances: Array,
    is_logged: bool = False,
    noise: Callable[[Array], Array] | None = None,
) -> Log:
    """A log of choices. `means` and `chances` have a column for each."""
    rows, chances = np.arange(len(means)), np.broadcast_to(chances, means.shape)
    actions = (rng.random((len(rows), 1)) > chances.cumsum(axis=1)[:, :-1]).sum(axis=1)
    own = means[rows, actions]
    rewards = noise(own) if noise else own + rng.normal(size=len(rows))
    logged = chances[rows, actions] if is_logged else None
    return Log(inputs, actions, rewards, lambda taken: means[rows, taken], (means * chances).sum(1), logged)


def dose(
    rng: Generator, inputs: dict[str, Array], value: Callable[[Array], Array], logger: Callable[[], Array]
) -> Log:
    """A log of amounts."""
    actions, today = logger().round(3), np.mean([value(logger()) for _ in range(6)], axis=0)
    return Log(inputs, actions, value(actions) + rng.normal(size=len(actions)), value, today)


@world("Trials", 2000)
def linear(rng: Generator, rows: int, effect: float) -> Log:
    x, inputs = normals(rng, rows, 10)
    means = (x[0] + 0.5 * x[1])[:, None] + effect * stack(0, 0.1 + 0.4 * x[0] - 0.3 * x[2])
    return choose(rng, inputs, means, np.array([0.5, 0.5]))


@world("Confounded", 20_000)
def campaign(rng: Generator, rows: int, effect: float) -> Log:
    (x, inputs), tier = normals(rng, rows, 9), rng.integers(4, size=rows)
    inputs["tier"] = np.array(["basic", "silver", "gold", "staff"])[tier]
    level = np.sin(2 * x[0]) + x[1] * x[2] + 0.5 * tier
    effects = stack(0, 0.6 * (x[0] > 0.3) - 0.3 + 0.2 * (tier == 2), 0.5 * np.abs(x[3]) - 0.5)
    chances = softmax(0.5, 0.7 * x[0] + 0.3 * tier - 0.5, 0.5 * np.tanh(x[1] * x[2]))
    return choose(rng, inputs, level[:, None] + effect * effects, chances)


@world("Confounded", 10_000)
def shops(rng: Generator, rows: int, effect: float) -> Log:
    (x, inputs), shop = normals(rng, rows, 4), rng.integers(40, size=rows)
    size, lift = np.random.default_rng(1).normal(size=(2, 40))[:, shop]
    inputs["shop"] = np.char.add("shop ", shop.astype(str))
    means = (size + x[0])[:, None] + effect * stack(0, 0.5 * lift + 0.2 * x[1])
    return choose(rng, inputs, means, softmax(0, size + 0.3 * x[0]))


@world("Rare rewards", 40_000)
def clicks(rng: Generator, rows: int, effect: float) -> Log:
    x, inputs = normals(rng, rows, 6)
    logits = (0.6 * x[0] - 3.8)[:, None] + effect * stack(0, 0.3, 0.7 * np.sign(x[1]))
    means = 1 / (1 + np.exp(-logits))
    return choose(rng, inputs, means, np.full(3, 1 / 3), noise=lambda own: 1.0 * (rng.random(rows) < own))


@world("Rare rewards", 30_000)
def spend(rng: Generator, rows: int, effect: float) -> Log:
    x, inputs = normals(rng, rows, 6)
    means = np.exp(0.4 * x[0])[:, None] * (1 + effect * stack(0, 0.8, 0.3 + 0.1 * np.tanh(x[1])))

    def noise(own: Array) -> Array:
        return np.asarray((rng.random(rows) < own / 50) * 50 * rng.lognormal(-0.32, 0.8, rows))

    return choose(rng, inputs, means, np.full(3, 1 / 3), noise=noise)


@world("Logged probabilities", 10_000)
def uneven(rng: Generator, rows: int, effect: float) -> Log:
    x, inputs = normals(rng, rows, 6)
    means = (x[0] + x[1] ** 2 / 2)[:, None] + effect * stack(0, 0.3 + 0.6 * x[1], 0.8 * (x[2] > 0) - 0.3)
    return choose(rng, inputs, means, softmax(2.5, 0.5 * x[0], -0.5 * x[0]), is_logged=True)


@world("Logged probabilities", 6000)
def private(rng: Generator, rows: int, effect: float) -> Log:
    """The logger acts on something that the table lacks."""
    (x, inputs), unseen = normals(rng, rows, 4), rng.normal(size=rows)
    means = (x[0] + unseen)[:, None] + effect * stack(0, 0.6 * x[1] - 0.2)
    return choose(rng, inputs, means, softmax(0, 1.4 * np.sign(unseen)), is_logged=True)


@world("Logged probabilities", 30_000)
def items(rng: Generator, rows: int, effect: float) -> Log:
    x, inputs = normals(rng, rows, 3)
    worth, slope = np.random.default_rng(2).normal(size=(2, 100))
    means = x[0][:, None] + effect * (0.3 * worth + 0.15 * slope * x[1][:, None])
    return choose(rng, inputs, means, np.full(100, 0.01), is_logged=True)


@world("Confounded", 500)
def small(rng: Generator, rows: int, effect: float) -> Log:
    x, inputs = normals(rng, rows, 20)
    means = (x[:5].sum(0) / 2 + x[5] ** 2 / 2)[:, None] + effect * stack(0, 1.5 + 0.5 * x[0])
    return choose(rng, inputs, means, softmax(0, 0.6 * x[0] - 0.4 * x[1] - 1))


@world("Clusters and time", 4000)
def stores(rng: Generator, rows: int, effect: float) -> Log:
    """Each store is treated as a whole."""
    (x, inputs), store = normals(rng, rows, 3), np.arange(rows) // 100
    luck, is_treated = rng.normal(0, 0.5, store[-1] + 1), rng.random(store[-1] + 1) < 0.5
    means = (x[0] + luck[store])[:, None] + effect * stack(0, 0.6 + 0.5 * x[1])
    log = choose(rng, inputs, means, stack(1.0 - is_treated[store], is_treated[store]))
    log.today, log.others = means.mean(axis=1), {"store_id": 100 + store}
    return log


@world("Clusters and time", 12_000, has_peers=False)
def improving(rng: Generator, rows: int, effect: float) -> Log:
    """Halfway through, the logger learns whom to treat. At no effect it also learns whom not to."""
    (x, inputs), day = normals(rng, rows, 4), np.sort(rng.integers(200, size=rows))
    means = (x[0] + day / 100)[:, None] + effect * stack(0, 1.5 * x[1])
    log = choose(rng, inputs, means, softmax(0, np.where(day < 100, 0, 1.5 * x[1])))
    log.today = (means * softmax(0, 1.5 * x[1])).sum(1)
    log.others = {"date": np.datetime64("2025-01-01") + day}
    return log


@world("Confounded", 10_000)
def rule(rng: Generator, rows: int, effect: float) -> Log:
    """A fixed rule, but for a test cell."""
    x, inputs = normals(rng, rows, 5)
    score = x[1] + x[2] ** 2 - 1
    chance = np.where(x[0] > 0.3, 0.5, 1.0 * (score > 0))
    means = score[:, None] + effect * stack(0, 0.5 * np.tanh(score) + 0.7 * x[3])
    return choose(rng, inputs, means, stack(1 - chance, chance))


@world("Amounts", 6000, has_peers=False)
def prices(rng: Generator, rows: int, effect: float) -> Log:
    x, inputs = normals(rng, rows, 4)
    season = np.sin(1.5 * x[0])

    def value(price: Array) -> Array:
        return np.asarray(4 * season + x[1] - effect * 0.3 * (price[:, 0] - 10 - season - 0.8 * x[1]) ** 2)

    return dose(rng, inputs, value, lambda: stack(9.5 + 2 * season + rng.normal(size=rows)))


@world("Amounts", 6000, has_peers=False)
def kink(rng: Generator, rows: int, effect: float) -> Log:
    x, inputs = normals(rng, rows, 4)

    def value(amount: Array) -> Array:
        return np.asarray(x[0] - effect * np.abs(amount[:, 0] - 5.5 - 0.5 * x[1]))

    return dose(rng, inputs, value, lambda: stack(5 + 0.5 * x[0] + rng.uniform(-1.7, 1.7, rows)))


@world("Trials", 20_000, is_held_out=True)
def interactions(rng: Generator, rows: int, effect: float) -> Log:
    x, inputs = normals(rng, rows, 8)
    effects = stack(0, 0.5 * x[0] * x[1], 0.6 * np.cos(x[2] + x[3]) - 0.2)
    return choose(rng, inputs, np.exp(x[4] / 2)[:, None] + effect * effects, np.array([0.5, 0.25, 0.25]))


@world("Confounded", 8000, is_held_out=True)
def blanks(rng: Generator, rows: int, effect: float) -> Log:
    (x, inputs), is_new, age = normals(rng, rows, 4), rng.random(rows) < 0.3, rng.integers(18, 80, rows)
    inputs |= {"tenure": np.where(is_new, np.nan, rng.integers(1, 30, rows)), "age": age}
    effects = stack(0, is_new - 0.3, (age - 50) / 40, 0.4 * x[0], -0.2)
    chances = softmax(0.5, 1.2 * is_new, 0.8 * (age > 60), 0, 0.5 * x[1])
    return choose(rng, inputs, (x[1] - is_new + (age > 60))[:, None] + effect * effects, chances)


@world("Rare rewards", 4000, is_held_out=True)
def counts(rng: Generator, rows: int, effect: float) -> Log:
    x, inputs = normals(rng, rows, 12)
    means = np.exp((0.5 * x[0] - 1.5)[:, None] + effect * np.array([0, 0.1, 0.7, -0.2]))
    return choose(rng, inputs, means, softmax(0.5, 0.4 * x[0], 0, 0), noise=rng.poisson)


@world("Trials", 1200, is_held_out=True)
def arms(rng: Generator, rows: int, effect: float) -> Log:
    means = np.tile(effect * np.array([0, 0.1, -0.1, 0.6, 0.2, 0]), (rows, 1))
    return choose(rng, {}, means, np.full(6, 1 / 6))


@world("Confounded", 5000, is_held_out=True)
def steep(rng: Generator, rows: int, effect: float) -> Log:
    x, inputs = normals(rng, rows, 8)
    risk = x[:4].sum(0) / 2
    means = (-risk - np.maximum(risk, 0) ** 2 / 2)[:, None] + effect * stack(0, 0.3 + 0.7 * x[4])
    return choose(rng, inputs, means, softmax(0, 1.5 * risk - 0.5))


@world("Clusters and time", 6000, is_held_out=True, has_peers=False)
def switchback(rng: Generator, rows: int, effect: float) -> Log:
    """Each day has one action, and its own luck."""
    (x, inputs), day = normals(rng, rows, 3), np.arange(rows) // 50
    luck, is_treated = rng.normal(0, 0.4, day[-1] + 1), rng.random(day[-1] + 1) < 0.5
    means = (x[0] + luck[day])[:, None] + effect * stack(0, 0.2 + 0.8 * (x[1] > 0) - 0.6 * (x[2] > 0.5))
    log = choose(rng, inputs, means, stack(1.0 - is_treated[day], is_treated[day]))
    log.today, log.others = means.mean(axis=1), {"date": np.datetime64("2025-01-01") + day}
    return log


@world("Amounts", 8000, is_held_out=True, has_peers=False)
def two_doses(rng: Generator, rows: int, effect: float) -> Log:
    x, inputs = normals(rng, rows, 4)

    def value(doses: Array) -> Array:
        first, second = doses[:, 0] - 3 - 0.5 * x[0], doses[:, 1] / 10 - 4.5
        return np.asarray(x[0] + x[1] ** 2 - effect * 0.25 * (first**2 + second**2 + 0.5 * first * second))

    def logger() -> Array:
        spread = np.where(x[2] > 0, 1.3, 0.7)
        return stack(2.5 + spread * rng.normal(size=rows), 50 + 5 * np.abs(x[1]) + 10 * rng.normal(size=rows))

    return dose(rng, inputs, value, logger)
