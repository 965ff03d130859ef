"""Prints IQL's updates a second in JAX, each as one compiled call: `peer_iql_jax.py UPDATES 64,64 256,256`"""

import itertools
import sys
import time
from typing import Any

import jax
import jax.numpy as jnp

UPDATES = int(sys.argv[1])
ROWS, BATCH, WARMUP = 400, 256, 10


def network(seed: int, *widths: int) -> list[Any]:
    shapes = itertools.pairwise(widths)
    return [
        (jax.random.normal(jax.random.key(seed), own) / own[0] ** 0.5, jnp.zeros(own[1])) for own in shapes
    ]


def forward(layers: list[Any], values: Any) -> Any:
    for at, (weights, bias) in enumerate(layers):
        values = (jax.nn.relu(values) if at else values) @ weights + bias
    return values


def loss(params: Any, targets: Any, batch: Any) -> Any:
    actor, value, critics = params
    obs, action, reward, later = jnp.split(batch, [3, 4, 5], 1)
    returns = jax.lax.stop_gradient(reward + 0.99 * forward(value, later))
    advantage = jnp.minimum(*(forward(own, batch[:, :4]) for own in targets)) - forward(value, obs)
    weights = jnp.minimum(jnp.exp(1.5 * jax.lax.stop_gradient(advantage)), 100)
    mean, log_std = jnp.split(forward(actor, obs), 2, 1)
    return (
        (jnp.where(advantage < 0, 0.3, 0.7) * advantage**2).mean()
        + sum(((forward(own, batch[:, :4]) - returns) ** 2).mean() for own in critics)
        + (weights * (((action - mean) / jnp.exp(log_std)) ** 2 / 2 + log_std)).mean()
    )


def update(state: Any, log: Any) -> Any:
    params, targets, means, squares, count = state
    batch = log[jax.random.randint(jax.random.key(count), (BATCH,), 0, ROWS)]
    grads, count = jax.grad(loss)(params, targets, batch), count + 1
    means = jax.tree.map(lambda own, grad: 0.9 * own + 0.1 * grad, means, grads)
    squares = jax.tree.map(lambda own, grad: 0.999 * own + 0.001 * grad**2, squares, grads)
    rate = 1e-3 * jnp.sqrt(1 - 0.999**count) / (1 - 0.9**count)
    params = jax.tree.map(
        lambda own, mean, square: own - rate * mean / (square**0.5 + 1e-8), params, means, squares
    )
    targets = jax.tree.map(lambda own, now: 0.99 * own + 0.01 * now, targets, params[2])
    return params, targets, means, squares, count


def main(hidden: list[int]) -> None:
    params = (
        network(0, 3, *hidden, 2),
        network(1, 3, *hidden, 1),
        [network(seed, 4, *hidden, 1) for seed in (2, 3)],
    )
    zeros, log = jax.tree.map(jnp.zeros_like, params), jax.random.normal(jax.random.key(4), (ROWS, 8))
    state, compiled = (params, params[2], zeros, zeros, jnp.int32(0)), jax.jit(update)
    for updates in (WARMUP, UPDATES):
        started = time.perf_counter()
        for _ in range(updates):
            state = compiled(state, log)
        jax.block_until_ready(state)
    print(f"{UPDATES / (time.perf_counter() - started):,.0f} on {jax.default_backend()}")


if __name__ == "__main__":
    for shape in sys.argv[2:]:
        main([int(width) for width in shape.split(",")])
