"""An environment of RLlib's in which agents take turns, and are paid a step after they act."""

import numpy as np
from gymnasium import spaces
from ray.rllib.env.multi_agent_env import MultiAgentEnv


class Relay(MultiAgentEnv):
    def __init__(self, config=None):
        super().__init__()
        self.length = config["length"]
        self.possible_agents = ["chooser", "setter"]
        self.observation_spaces = {"chooser": spaces.Discrete(3), "setter": spaces.Box(-1, 1, (1,))}
        self.action_spaces = {"chooser": spaces.Discrete(3), "setter": spaces.Box(-1, 1, (1,))}

    def ask(self):
        self.asked = self.random.uniform(-1, 1, 1) if self.steps % 2 else self.random.integers(3)
        return {self.possible_agents[self.steps % 2]: self.asked}

    def reset(self, *, seed=None, options=None):
        self.random, self.steps, self.owed = np.random.default_rng(seed), 0, {}
        return self.ask(), {}

    def step(self, actions):
        [(agent, action)] = actions.items()
        assert agent == self.possible_agents[self.steps % 2]
        rewards, self.owed = self.owed, {agent: 1 - min(1, abs(np.sum(action - self.asked)))}
        self.steps += 1
        over = self.steps == self.length
        return ({} if over else self.ask()), rewards | (self.owed if over else {}), {"__all__": over}, {}, {}


class Older(MultiAgentEnv):
    """Its agents are a set, and each is paid for the choice that is its own."""

    def __init__(self):
        self._agent_ids = {"red", "green", "blue"}
        self.observation_space, self.action_space = spaces.Box(0, 1, (1,)), spaces.Discrete(3)
        super().__init__()
        self.agents = [object(), object()]

    def reset(self, *, seed=None, options=None):
        return {agent: [0] for agent in self._agent_ids}, {}

    def step(self, actions):
        return (
            {},
            {agent: int(code == len(agent) - 3) for agent, code in actions.items()},
            {"__all__": True},
            {},
            {},
        )
