"""Steps some copies of an environment. Requests and replies are lists of 64-bit floats.

A request has, for each copy: 0 to wait; 1 and a seed; or 2, a count and that many numbers of actions.
A reply has, for each copy that did not wait: whether it is over, and how many agent steps and metrics follow.
An agent step is an agent, its reward, its two end flags, a count and that many observed numbers. A metric is
its number and its value; a JSON frame before the reply gives the names of new ones. An empty one
between two slow copies shows that the worker has not hung.
"""

from __future__ import annotations

import contextlib
import functools
import operator
import random
import time
from array import array
from collections.abc import Mapping
from typing import Any

import numpy as np

from offbeat_bridge import masks
from offbeat_bridge.adapters import NOTHING, AgentStep, Answer, Many, Single, adapt
from offbeat_bridge.loading import as_maker, construct, given, load, make_gym
from offbeat_bridge.spaces import MASK, Actions, Observations
from offbeat_bridge.wire import Refusal, Wire

MAX_METRICS = 200
MAX_DEPTH = 4
#: In seconds.
HEARTBEAT_SECONDS = 0.05
NUMBERS = (int, float, np.integer, np.floating, np.bool_)


def seed_globals(seed: int) -> None:
    """Many environments draw from these, and not from their own generator."""
    random.seed(seed)
    np.random.seed(seed)


def find_mask(env: Any, agent_step: AgentStep) -> Any:
    if isinstance(agent_step.info, Mapping) and agent_step.info.get(MASK) is not None:
        return agent_step.info[MASK]
    while agent_step.agent == "agent" and env is not None:
        if hasattr(env, "action_masks"):
            return env.action_masks()
        env = vars(env).get("env") if hasattr(env, "unwrapped") and env is not env.unwrapped else None
    return None


class Agent:
    def __init__(self, number: int, spaces: tuple[Any, Any], has_mask: bool) -> None:
        self.number, self.obs, self.actions = number, Observations(spaces[0]), Actions(spaces[1])
        observed = self.obs.mask if self.actions.flags else None
        columns = observed and masks.columns(self.actions.space, *observed[1:])
        #: How many flags follow the observation, which does not hold them itself.
        self.flags = self.actions.flags if (has_mask or observed) and columns is None else 0
        self.columns = columns or [(flag, self.obs.width + flag) for flag in range(self.flags)]
        self.is_unmasked = self.actions.flags > 0 and not has_mask and not observed

    def describe(self, name: Any) -> dict[str, Any]:
        flags = [{"name": "action_flags" if self.obs.mask else MASK, "width": self.flags}]
        return {
            "name": str(name),
            "obs": self.obs.parts + (flags if self.flags else []),
            "actions": self.actions.description,
            "mask": self.columns,
            "whole": self.actions.whole if any(self.actions.whole) else [],
        }

    def encode(self, env: Any, agent_step: AgentStep) -> list[float]:
        if agent_step.obs is NOTHING or (agent_step.obs is None and agent_step.terminated):
            return []
        if (
            self.is_unmasked
            and agent_step.info
            and isinstance(agent_step.info, Mapping)
            and MASK in agent_step.info
        ):
            raise Refusal(f"`info` has an `{MASK}`, but had none at the first reset. Give it there too.")
        numbers = self.obs.encode(agent_step.obs)
        if not self.flags:
            return numbers
        if self.obs.mask:
            mask = functools.reduce(operator.getitem, self.obs.mask[0], agent_step.obs)
        else:
            mask = None if agent_step.terminated else find_mask(env, agent_step)
        if type(mask) is np.ndarray and mask.shape == (self.flags,) and mask.dtype != object:
            return [*numbers, *mask.tolist()]
        return numbers + masks.flags(self.actions.space, mask)


class Copy:
    def __init__(self, env: Any) -> None:
        self.adapter: Single | Many = adapt(env)
        self.steps = 0
        self.acting: list[Any] = []


class Worker:
    def __init__(self, wire: Wire, spec: dict[str, Any]) -> None:
        self.wire, self.spec = wire, spec
        self.copies: list[Copy] = []
        self.metrics: dict[str, int] = {}
        #: The copy that is being asked, for messages.
        self.busy: Copy | None = None
        self.agents: dict[Any, Agent] = {}
        self.limit: int | None = spec["time_limit"]
        #: The only agent, if its observation is one vector without a mask.
        self.plain: Agent | None = None

    @functools.cached_property
    def maker(self) -> Any:
        spec = self.spec
        if spec["file"]:
            return load(spec["file"], spec["name"])
        # An object comes with those of its settings that a job cannot hold.
        env, more = given(spec)
        spec["config"] = more | spec["config"]
        return as_maker(env, spec["config"])

    def add_copy(self) -> None:
        spec, index = self.spec, self.spec["first"] + len(self.copies)
        seed_globals(0)
        if spec["file"] is None and spec["name"]:
            self.copies.append(Copy(make_gym(spec["name"], spec["config"], spec["time_limit"])))
        else:
            self.copies.append(Copy(construct(self.maker, spec["config"], index, bool(spec["endless"]))))

    def open(self) -> dict[str, Any]:
        self.add_copy()
        self.busy = self.copies[0]
        adapter = self.busy.adapter
        has_mask = any(
            find_mask(adapter.env, agent_step) is not None for agent_step in adapter.reset(0).agent_steps
        )
        self.busy = None
        self.agents = {
            name: Agent(at, spaces, has_mask) for at, (name, spaces) in enumerate(adapter.spaces().items())
        }
        if isinstance(adapter, Single) and self.agents["agent"].obs.vector and not self.agents["agent"].flags:
            self.plain = self.agents["agent"]
        known = self.limit or getattr(getattr(adapter.env, "spec", None), "max_episode_steps", None)
        self.limit = known or self.spec["endless"]
        return {
            "agents": [agent.describe(name) for name, agent in self.agents.items()],
            "time_limit": known and int(known),
        }

    def when(self) -> str:
        if self.busy is None:
            return ""
        return f"at step {self.busy.steps} of an episode, " if self.busy.steps else "at a reset, "

    def serve(self, request: bytes) -> None:
        numbers, at, index = array("d", request).tolist(), 0, 0
        reply: list[float] = []
        known, last_heartbeat = len(self.metrics), time.monotonic()
        while at < len(numbers):
            if time.monotonic() - last_heartbeat > HEARTBEAT_SECONDS:
                self.wire.send_json([])
                last_heartbeat = time.monotonic()
            if numbers[at] == 2 and self.plain:
                end = at + 2 + self.plain.actions.width
                self.step_plainly(self.plain, self.copies[index], numbers[at + 2 : end], reply)
                at = end
            elif numbers[at] == 1:
                self.busy = None
                while len(self.copies) <= index:
                    self.add_copy()
                self.busy = copy = self.copies[index]
                copy.steps = 0
                seed_globals(int(numbers[at + 1]))
                self.write(copy, copy.adapter.reset(int(numbers[at + 1])), reply)
                at += 2
            elif numbers[at] == 2:
                self.busy = copy = self.copies[index]
                actions, at = {}, at + 2
                for name in copy.acting:
                    own = self.agents[name].actions
                    actions[name], at = own.decode(numbers[at : at + own.width]), at + own.width
                copy.steps += 1
                self.write(copy, copy.adapter.step(actions, copy.steps == self.limit), reply)
            else:
                at += 1
            index += 1
        if len(self.metrics) > known:
            self.wire.send_json(list(self.metrics)[known:])
        self.wire.send(b"N", array("d", reply).tobytes())

    def step_plainly(self, agent: Agent, copy: Copy, action: list[float], reply: list[float]) -> None:
        """Most steps are of this kind, and the general way would take as long as a simple environment does."""
        self.busy = copy
        copy.steps += 1
        found, cut = copy.adapter.env.step(agent.actions.decode(action)), copy.steps == self.limit
        if type(found) is tuple and len(found) == 5:
            obs, reward, terminated, truncated, info = found
            is_vector = type(obs) is np.ndarray and obs.shape == agent.obs.vector and obs.dtype.char in "fd"
            if (
                is_vector
                and type(info) is dict
                and isinstance(reward, NUMBERS)
                and not (info or terminated or truncated or cut)
            ):
                reply += (0, 1, 0, 0, reward, 0, 0, len(obs))  # type: ignore[arg-type]
                reply += obs.tolist()
                return
        assert isinstance(copy.adapter, Single)
        self.write(copy, copy.adapter.answer(found, cut), reply)

    def write(self, copy: Copy, answer: Answer, reply: list[float]) -> None:
        metrics: list[float] = []
        for info in answer.infos:
            if info:
                self.gather(info, "", metrics)
        reply += (answer.over, len(answer.agent_steps), len(metrics) // 2)
        copy.acting = []
        for agent_step in answer.agent_steps:
            name, _, earned, terminated, truncated, _ = agent_step
            agent = self.agents.get(name)
            if agent is None:
                raise Refusal(f"the agent {name!r} appeared unannounced. List all in `possible_agents`.")
            try:
                reward = float(earned if isinstance(earned, NUMBERS) else np.asarray(earned).item())
            except (TypeError, ValueError):
                raise Refusal(f"the reward is {earned!r:.80}. Give one number.") from None
            obs = agent.encode(copy.adapter.env, agent_step)
            reply += (agent.number, reward, terminated, truncated, len(obs))
            reply += obs
            if obs and not terminated and not truncated:
                copy.acting.append(name)
        reply += metrics

    def gather(self, info: Any, prefix: str, metrics: list[float], depth: int = 1) -> None:
        for key, value in info.items() if isinstance(info, Mapping) else ():
            if isinstance(value, NUMBERS) or (
                isinstance(value, np.ndarray) and value.size == 1 and value.dtype.kind in "fiub"
            ):
                name = f"{prefix}{key}"
                if name in self.metrics or len(self.metrics) < MAX_METRICS:
                    number = value.item() if isinstance(value, np.ndarray) else value
                    metrics += (self.metrics.setdefault(name, len(self.metrics)), float(number))
            elif depth < MAX_DEPTH:
                self.gather(value, f"{prefix}{key}/", metrics, depth + 1)

    def close(self) -> None:
        """Closes all that are open, even if one raises."""
        self.busy = None
        with contextlib.ExitStack() as stack:
            while self.copies:
                stack.callback(getattr(self.copies.pop().adapter.env, "close", lambda: None))
