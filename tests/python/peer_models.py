"""Checks that the package judges a model of d3rlpy and one of Stable-Baselines3 as it does their own predictions."""

import d3rlpy
import gymnasium
import numpy as np
import offbeat
import stable_baselines3

rng, ROWS = np.random.default_rng(1), 2000
obs, actions = rng.normal(size=(ROWS, 4)).astype("float32"), rng.integers(2, size=ROWS)
rewards = rng.normal(actions * obs[:, 0])
log = {f"x{at}": obs[:, at] for at in range(4)} | {"action": actions, "reward": rewards}

clone = d3rlpy.algos.DiscreteBCConfig().create("cpu:0")
best = d3rlpy.dataset.MDPDataset(obs, (obs[:, 0] > 0).astype(int), rewards, np.arange(ROWS) % 100 == 99)
clone.fit(best, 200, 200, logger_adapter=d3rlpy.logging.NoopAdapterFactory(), show_progress=False)
untrained = stable_baselines3.PPO("MlpPolicy", gymnasium.make("CartPole-v1"), seed=1)

for model, own in [(clone, clone.predict(obs)), (untrained, untrained.predict(obs, deterministic=True)[0])]:
    found = offbeat.evaluate(model, log, rows="independent")
    wanted = offbeat.evaluate(data=log | {"own": own}, proposed="own", rows="independent")
    print(type(model).__name__, found.verdict, found.gain, wanted.gain)
    assert found.gain and wanted.gain and abs(found.gain.value - wanted.gain.value) < 0.02
