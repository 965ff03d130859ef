"""PettingZoo games whose best play is known."""

import numpy as np
from gymnasium import spaces
from pettingzoo import AECEnv, ParallelEnv


class Nim(AECEnv):
    """Two players take one to three sticks in turn, and the last stick wins. Leaving a multiple of four wins."""

    possible_agents = ("first", "second")

    def observation_space(self, agent):
        return spaces.Dict(sticks=spaces.Discrete(16), action_mask=spaces.MultiBinary(3))

    def action_space(self, agent):
        return spaces.Discrete(3, start=1)

    def observe(self, agent):
        return {"sticks": self.sticks, "action_mask": np.arange(3) < self.sticks}

    def reset(self, seed=None, options=None):
        self.sticks = int(np.random.default_rng(seed).integers(5, 16))
        self.agents, self.agent_selection = list(self.possible_agents), "first"
        self.rewards, self._cumulative_rewards, self.terminations, self.truncations = (
            dict.fromkeys(self.agents, 0) for _ in range(4)
        )
        self.infos = {agent: {} for agent in self.agents}

    def step(self, action):
        agent = self.agent_selection
        if self.terminations[agent]:
            self._was_dead_step(action)
            return
        assert 1 <= action <= self.sticks
        self.sticks -= action
        self.agent_selection = "second" if agent == "first" else "first"
        if self.sticks == 0:
            self.rewards = {agent: 1, self.agent_selection: -1}
            self.terminations = dict.fromkeys(self.agents, True)
            self._accumulate_rewards()


class Undying(Nim):
    def _was_dead_step(self, action):
        pass


class Farm(ParallelEnv):
    """The grower earns 1 for the seed that suits her soil. Weather that only the other agent sees adds far more."""

    possible_agents = ("grower", "forecaster")

    def observation_space(self, agent):
        return spaces.Discrete(8) if agent == "grower" else spaces.Discrete(2)

    def action_space(self, agent):
        return spaces.Discrete(8)

    def reset(self, seed=None, options=None):
        self.agents = list(self.possible_agents)
        self.obs = dict(zip(self.agents, np.random.default_rng(seed).integers([8, 2]).tolist(), strict=True))
        return self.obs, {}

    def step(self, actions):
        suits = actions["grower"] == self.obs["grower"]
        ended, self.agents = dict.fromkeys(self.agents, True), []
        rewards = {"grower": suits + 100 * self.obs["forecaster"] - 50}
        return self.obs, rewards, ended, {}, {"grower": {"suits": suits}}
