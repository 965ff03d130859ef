"""Gymnasium, PettingZoo and RLlib environments, each made to answer in one form."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Collection, Hashable, Mapping
from typing import Any, NamedTuple

from offbeat_bridge.wire import Refusal

#: Stands for the observation of an agent that got none.
NOTHING = object()


class AgentStep(NamedTuple):
    agent: Any
    obs: Any
    reward: Any
    terminated: bool
    truncated: bool
    info: Any


class Answer(NamedTuple):
    agent_steps: list[AgentStep]
    over: bool
    #: All that may hold metrics.
    infos: list[Any]


def is_a(env: Any, name: str) -> bool:
    return any(own.__name__ == name for own in type(env).__mro__)


def unpack(found: Any, call: str, fields: str) -> Any:
    if type(found) is tuple and len(found) == fields.count(",") + 1 and type(found[-1]) is dict:
        return found
    if not isinstance(found, (tuple, list)) or len(found) != fields.count(",") + 1:
        what = f"{len(found)} values" if isinstance(found, tuple) else type(found).__name__
        raise Refusal(f"`{call}` returned {what}. Return ({fields}), as Gymnasium does.")
    if not isinstance(found[-1], Mapping) and found[-1] is not None:
        raise Refusal(
            f"`{call}` returned {found[-1]!r:.80} as its info. Return ({fields}), with a dictionary last."
        )
    return (*found[:-1], found[-1] or {})


@functools.cache
def takes_seed(method: Any) -> bool:
    parameters = inspect.signature(method).parameters
    return "seed" in parameters or any(one.kind == one.VAR_KEYWORD for one in parameters.values())


def begin(env: Any, seed: int) -> Any:
    return env.reset(seed=seed) if takes_seed(getattr(env.reset, "__func__", env.reset)) else env.reset()


def reset(env: Any, seed: int) -> Any:
    return unpack(begin(env, seed), "reset", "observation, info")


def stepped(found: Any) -> Any:
    return unpack(found, "step", "observation, reward, terminated, truncated, info")


class Single:
    def __init__(self, env: Any) -> None:
        self.env = env

    def spaces(self) -> dict[Any, tuple[Any, Any]]:
        """Each agent's observation and action space."""
        spaces = getattr(self.env, "observation_space", None), getattr(self.env, "action_space", None)
        if spaces[0] is None or spaces[1] is None:
            raise Refusal("it has no `observation_space` or no `action_space`. Set both in `__init__`.")
        return {"agent": spaces}

    def reset(self, seed: int) -> Answer:
        obs, info = reset(self.env, seed)
        return Answer([AgentStep("agent", obs, 0.0, False, False, info)], False, [info])

    def step(self, actions: dict[Any, Any], cut: bool) -> Answer:
        return self.answer(self.env.step(actions["agent"]), cut)

    def answer(self, found: Any, cut: bool) -> Answer:
        obs, reward, terminated, truncated, info = stepped(found)
        ends, stops = bool(terminated), bool(truncated) or cut
        return Answer([AgentStep("agent", obs, reward, ends, stops, info)], ends or stops, [info])


class Many:
    """PettingZoo's parallel form, in which `agents` lists who is there, or RLlib's, which has `__all__`."""

    def __init__(self, env: Any) -> None:
        self.env = env
        self.is_rllib = is_a(env, "MultiAgentEnv")
        #: Those who have had a step and no end yet, in a repeatable order.
        self.present: dict[Any, None] = {}

    def space(self, agent: Any, what: str, agents: list[Any]) -> Any:
        one, each = getattr(self.env, f"{what}_space", None), getattr(self.env, f"{what}_spaces", None)
        if callable(one):
            return one(agent)
        if each is not None and agent in each:
            return each[agent]
        if isinstance(one, Mapping) and all(other in one.keys() for other in agents):  # noqa: SIM118
            return one[agent]
        if one is None and hasattr(self.env, f"get_{what}_space"):
            one = getattr(self.env, f"get_{what}_space")(agent)
        if one is None:
            raise Refusal(f"the agent {agent!r} has no {what} space. Give it one in `{what}_spaces`.")
        return one

    def agents(self) -> list[Any]:
        """All that any of the usual attributes names, in an order that is the same in every process."""
        found = set(self.present)
        for name in ("possible_agents", "observation_spaces", "_agent_ids", "agents"):
            some = getattr(self.env, name, None)
            if isinstance(some, Collection) and all(isinstance(one, Hashable) for one in some):
                # `agents` may hold the environment's own objects.
                found.update(some if name != "agents" or self.present.keys() <= set(some) else ())
        shared = getattr(self.env, "observation_space", None)
        if isinstance(shared, Mapping) and found <= set(shared):
            found.update(shared)
        return sorted(found, key=lambda agent: (len(str(agent)), str(agent)))

    def spaces(self) -> dict[Any, tuple[Any, Any]]:
        """Called after a reset, since some name their agents only then."""
        agents = self.agents()
        return {
            one: (self.space(one, "observation", agents), self.space(one, "action", agents)) for one in agents
        }

    def reset(self, seed: int) -> Answer:
        obs, infos = reset(self.env, seed)
        self.present = {}
        return self.answer(obs, {}, {}, {}, infos, False)

    def step(self, actions: dict[Any, Any], cut: bool) -> Answer:
        obs, rewards, terminateds, truncateds, infos = stepped(self.env.step(actions))
        return self.answer(obs, rewards, terminateds, truncateds, infos, cut)

    def answer(self, obs: Any, rewards: Any, ended: Any, stopped: Any, infos: Any, cut: bool) -> Answer:
        if not all(isinstance(part, Mapping) for part in (obs, rewards, ended, stopped)):
            raise Refusal(
                "with several agents, observations, rewards and end flags are dictionaries. Key them by agent."
            )
        listed = None if self.is_rllib or not hasattr(self.env, "agents") else set(self.env.agents)
        all_ended = bool(ended.get("__all__"))
        over = all_ended or cut or bool(stopped.get("__all__")) or listed == set()
        agent_steps = []
        for agent in dict.fromkeys([*self.present, *obs, *rewards]):
            own, has_left = obs.get(agent, NOTHING), listed is not None and agent not in listed
            terminated = bool(ended.get(agent)) or (all_ended and not stopped.get(agent))
            truncated = not terminated and (bool(stopped.get(agent)) or over or has_left)
            if not terminated and not truncated and own is not NOTHING:
                self.present[agent] = None
            elif agent not in self.present:
                # Some environments go on listing those who have left.
                own, terminated, truncated = NOTHING, False, False
            elif terminated or truncated:
                del self.present[agent]
            reward = rewards.get(agent, 0.0)
            if own is not NOTHING or terminated or truncated or reward != 0:
                agent_steps.append(AgentStep(agent, own, reward, terminated, truncated, infos.get(agent)))
        return Answer(agent_steps, over or (not self.is_rllib and not self.present), list(infos.values()))


class Turns(Many):
    """PettingZoo's AEC form. A step is one agent's move, and `last` gives an agent the rewards since its own."""

    def reset(self, seed: int) -> Answer:
        begin(self.env, seed)
        self.present = {}
        return self.next_turn(False)

    def step(self, actions: dict[Any, Any], cut: bool) -> Answer:
        self.env.step(actions[self.env.agent_selection])
        return self.next_turn(cut)

    def next_turn(self, cut: bool) -> Answer:
        """Takes out those who have ended, until one has to move."""
        env = self.env
        obs, rewards, ended, stopped, infos = parts = [dict[Any, Any]() for _ in range(5)]
        while env.agents:
            agent = env.agent_selection
            if agent in obs:
                raise Refusal(
                    f"the agent {agent!r} has ended, but its turn comes again. Call `_was_dead_step` for it in `step`."
                )
            for part, value in zip(parts, env.last()):
                part[agent] = value
            if not ended[agent] and not stopped[agent]:
                break
            env.step(None)
        for agent in [agent for agent in env.agents if agent not in obs] if cut else ():
            obs[agent], rewards[agent] = env.observe(agent), env._cumulative_rewards[agent]
        return self.answer(obs, rewards, ended, stopped, infos, cut)


def adapt(env: Any) -> Single | Many:
    if hasattr(env, "agent_iter"):
        return Turns(env)
    if not hasattr(env, "reset") or not hasattr(env, "step"):
        raise Refusal(
            f"it gave {env!r:.80}, which has no `reset` and `step`. Name a class or function that gives an environment."
        )
    return Many(env) if is_a(env, "MultiAgentEnv") or hasattr(env, "possible_agents") else Single(env)
