"""Uses the installed package where there is nothing else but numpy."""

import numpy as np
import offbeat

rng = np.random.default_rng(1)
x, action = rng.normal(size=2000), rng.integers(2, size=2000)
run = offbeat.train({"x1": x, "action": action, "reward": rng.normal(action * x)}, rows="independent")
assert run.evaluation.verdict == "better" and list(run.policy.predict(np.array([[-1.0], [1.0]]))) == [0, 1]
print(offbeat.__version__, offbeat.__file__)
