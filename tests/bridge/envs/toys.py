"""Small environments whose best play is known."""

import os
import subprocess
import sys
import time

import gymnasium
import numpy as np
from gymnasium import spaces


class Echo(gymnasium.Env):
    """Earns 1 a step for repeating each part of a nested observation in a nested action."""

    observation_space = spaces.Dict(
        dial=spaces.Box(900, 1100, (1,)),
        panel=spaces.Tuple([spaces.Discrete(3, start=5), spaces.MultiDiscrete([2, 3])]),
    )
    action_space = spaces.Dict(
        amount=spaces.Box(0, 10, (1, 1)),
        codes=spaces.Tuple([spaces.Discrete(3, start=-1), spaces.MultiDiscrete([2, 3])]),
    )

    def draw(self):
        draws = self.np_random
        panel = (int(draws.integers(5, 8)), draws.integers([2, 3]))
        self.obs = {"dial": draws.uniform(900, 1100, 1), "panel": panel}
        return self.obs

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        print("A reset, on standard output")
        os.write(1, b"N\0 and below Python\n")
        return self.draw(), {}

    def step(self, action):
        assert self.action_space.contains(action)
        (code, codes), (own, owns) = self.obs["panel"], action["codes"]
        miss = abs((self.obs["dial"][0] - 900) / 200 - action["amount"][0, 0] / 10)
        reward = (int(own == code - 6) + int(sum(owns == codes)) + 1 - miss) / 4
        return self.draw(), reward, True, False, {"miss": miss, "deep": {"two": np.int8(2)}, "text": "a"}


class Masked(gymnasium.Env):
    """A higher code earns more, but a forbidden one raises."""

    def __init__(self, where, sizes):
        self.where, self.sizes = where, sizes
        self.action_space = spaces.MultiDiscrete(sizes) if len(sizes) > 1 else spaces.Discrete(sizes[0])
        self.observation_space = spaces.Box(0, 1, (1,))
        if where == "obs":
            self.observation_space = spaces.Dict(
                x=self.observation_space, action_mask=spaces.MultiBinary(sum(sizes))
            )
        if where == "method":
            self.action_masks = lambda: np.concatenate(self.masks)

    def draw(self):
        self.masks = [self.np_random.permutation(size) < 2 for size in self.sizes]
        obs = {"x": [0], "action_mask": np.concatenate(self.masks)} if self.where == "obs" else [0]
        return obs, {"action_mask": tuple(self.masks)} if self.where == "info" else {}

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        return self.draw()

    def step(self, action):
        codes = np.ravel(action)
        assert all(mask[code] for mask, code in zip(self.masks, codes, strict=False))
        reward = np.mean(
            [code == np.flatnonzero(mask)[-1] for mask, code in zip(self.masks, codes, strict=False)]
        )
        obs, info = self.draw()
        return obs, reward, False, False, info


class Pays(gymnasium.Env):
    """One step, which earns `pay`."""

    observation_space = spaces.Box(0, 1, (2,))
    action_space = spaces.Discrete(2)

    def __init__(self, pay=1):
        self.pay = pay

    def reset(self, *, seed=None, options=None):
        return [0, 0], {}

    def step(self, action):
        return [0, 0], self.pay, True, False, {}


def by_dictionary(config):
    return Pays(config.pop("pay", 1) + config.worker_index)


def by_optional(anything=None):
    return Pays((anything or {}).get("pay", 1))


def by_keywords(**keywords):
    return Pays(**keywords)


def by_odd_values(limit, start):
    return Pays(limit == [-np.inf] and start == "2024-03-01")


class Faulty(Pays):
    """Fails at its step number `at`, in episodes of 10. It notes its own process and one that it starts."""

    def __init__(self, fault, at=45):
        self.fault, self.at, self.steps = fault, at, 0
        helper = subprocess.Popen([sys.executable, "-c", "import time; time.sleep(300)"])
        with open("pids", "a") as pids:
            print(os.getppid(), os.getpid(), helper.pid, file=pids)

    def reset(self, *, seed=None, options=None):
        self.left = 10
        return [0, 0], {}

    def step(self, action):
        self.steps, self.left = self.steps + 1, self.left - 1
        fault = self.fault if self.steps == self.at else None
        if fault == "raise":
            raise ValueError("the pump is dry")
        if fault == "die":
            os.kill(os.getpid(), 9)
        if fault == "exit":
            sys.exit(3)
        if fault == "hang":
            open("hanging", "w").close()
            time.sleep(300)
        if fault == "old":
            return [0, 0], 0, False, {}
        obs = {"blank": [0, np.nan], "shape": [0, 0, 0], "none": None}.get(fault, [0, 0])
        return obs, {"reward": np.inf, "list": [1, 2]}.get(fault, 0), self.left == 0, False, {}


class Unbounded(Pays):
    action_space = spaces.Box(-np.inf, np.inf, (1,))


class Wordy(Pays):
    observation_space = spaces.Text(5)


class Restless(Pays):
    def reset(self, *, seed=None, options=None):
        return np.random.default_rng().random(2), {}


class Endless(Pays):
    def step(self, action):
        return [0, 0], 1, False, False, {}


class Declared(Endless):
    """It states a time limit, leaves that to the trainer, and takes no seed."""

    spec = gymnasium.envs.registration.EnvSpec("Declared-v0", max_episode_steps=20)

    def reset(self):
        return [0, 0], {}


class LateMask(Pays):
    def step(self, action):
        return [0, 0], 1, False, False, {"action_mask": [1, 0]}


class Masker(gymnasium.Wrapper):
    def action_masks(self):
        return np.concatenate(self.env.masks)


def wrapped(_):
    return gymnasium.wrappers.TimeLimit(Masker(Masked("elsewhere", [5])), 5)


class Coded(Pays):
    """Earns 1 for the parity of its code, has no last observation, and is slow to close."""

    observation_space = spaces.Discrete(4)

    def reset(self, *, seed=None, options=None):
        self.code = seed % 4
        return self.code, {}

    def step(self, action):
        return None, int(action == self.code % 2), True, False, {}

    def close(self):
        time.sleep(0.8)
        with open("closed", "a") as closed:
            closed.write(".")


class Forms(gymnasium.Env):
    """One step with a mask in a form that its action space's `sample` takes. All it allows is drawn by that."""

    def __init__(self, form, where):
        choice, amount = spaces.Discrete(3, start=1), spaces.Box(0, 1, (1,))
        flags = spaces.MultiBinary(3)
        self.action_space, observed = {
            "tuple": (spaces.Tuple([choice, amount, choice]), spaces.Tuple([flags, flags])),
            "dict": (
                spaces.Dict(b=choice, c=amount, a=spaces.MultiDiscrete([3, 3])),
                spaces.Dict(a=spaces.Tuple([flags, flags]), b=flags),
            ),
            "binary": (spaces.MultiBinary(3), spaces.MultiDiscrete([3, 3, 3])),
        }[form]
        self.form, self.where = form, where
        self.observation_space = spaces.Dict(x=amount, **{"action_mask": observed} if where == "obs" else {})

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        a, b, c = np.eye(3, dtype=np.int8)[self.np_random.integers(3, size=3)]
        self.mask = {"tuple": (a, None, b), "dict": {"b": a, "c": None, "a": (b, c)}, "binary": a}[self.form]
        if self.where == "info":
            return {"x": [0]}, {"action_mask": self.mask}
        observed = {"tuple": (a, b), "dict": {"b": a, "a": (b, c)}, "binary": a}[self.form]
        self.obs = {"x": [0], "action_mask": observed}
        return self.obs, {}

    def step(self, action):
        def codes(own):
            parts = {"tuple": lambda: own[::2], "dict": lambda: [own["b"], *own["a"]], "binary": lambda: own}
            return list(parts[self.form]())

        assert codes(action) == codes(self.action_space.sample(self.mask))
        return self.reset()[0], 1, True, False, {}


class Misfit(Forms):
    def reset(self, *, seed=None, options=None):
        return {"x": [0]}, {"action_mask": ([1, 1, 1], None, [1, 1])}


class Order(gymnasium.Env):
    """Pays for ordering as many whole boxes as are wanted, and for a share of a half."""

    observation_space = spaces.Box(0, 20, (1,))
    action_space = spaces.Tuple([spaces.Box(0, 20, (1,), np.int64), spaces.Box(0, 1, (1,))])

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.wanted = self.np_random.uniform(0, 20, 1)
        return self.wanted, {}

    def step(self, action):
        return self.wanted, -abs(action[0] - self.wanted)[0] / 20 - abs(action[1][0] - 0.5), True, False, {}


class Recall(gymnasium.Env):
    """Pays for naming the sign that it showed two steps before."""

    observation_space, action_space = spaces.Discrete(2), spaces.Discrete(2)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.signs = [int(self.np_random.integers(2))] * 3
        return self.signs[-1], {}

    def step(self, action):
        reward = action == self.signs[-3]
        self.signs.append(int(self.np_random.integers(2)))
        return self.signs[-1], reward / 50, False, len(self.signs) == 53, {}
