"""A PettingZoo environment: two buyers and a seller each trade or wait, at a price that wanders."""

from typing import Any

import numpy as np
from gymnasium import spaces
from pettingzoo import ParallelEnv

ByAgent = dict[str, Any]


class Desk(ParallelEnv):  # type: ignore[misc]
    def __init__(self, length: int = 20) -> None:
        self.length = length
        self.possible_agents = ["buyer_0", "buyer_1", "seller_0"]

    def observation_space(self, agent: str) -> spaces.Box:
        return spaces.Box(0, 200, (1,), np.float64)

    def action_space(self, agent: str) -> Any:
        return spaces.Discrete(2)

    def observe(self) -> ByAgent:
        return {agent: np.array([self.price]) for agent in self.agents}

    def reset(self, seed: int | None = None, options: Any = None) -> tuple[ByAgent, ByAgent]:
        self.random, self.agents = np.random.default_rng(seed), list(self.possible_agents)
        self.price, self.steps = self.random.normal(100, 5), 0
        return self.observe(), {agent: {} for agent in self.agents}

    def step(self, actions: ByAgent) -> tuple[ByAgent, ByAgent, ByAgent, ByAgent, ByAgent]:
        margin = {"buyer": 100 - self.price, "seller": self.price - 100}
        rewards = {agent: trades * margin[agent.split("_")[0]] for agent, trades in actions.items()}
        self.price, self.steps = 50 + self.price / 2 + self.random.normal(0, 4), self.steps + 1
        # The second buyer goes home early.
        ended = {agent: agent == "buyer_1" and self.steps == self.length // 2 for agent in actions}
        cut = dict.fromkeys(actions, self.steps == self.length)
        obs, infos = self.observe(), {agent: {"trades": trades} for agent, trades in actions.items()}
        self.agents = [agent for agent in self.agents if not ended[agent] and not cut[agent]]
        return obs, rewards, ended, cut, infos
