"""A trainable of Ray Tune. The arguments are a folder for its results, and the address of a cluster."""

import sys

import offbeat
import ray
from ray import tune
from worlds import QUICK, Guess


class Trainable(tune.Trainable):
    def setup(self, config):
        self.training = offbeat.start(env=Guess, **QUICK | {"params": {"batch_size": 250} | config})

    def step(self):
        return self.training.step() or self.training.report() | {"done": True}

    def cleanup(self):
        self.training.stop()


ray.init(address=sys.argv[2])
run = tune.RunConfig(
    storage_path=sys.argv[1],
    stop={"training_iteration": 5},
    checkpoint_config=tune.CheckpointConfig(checkpoint_at_end=False),
    verbose=0,
)
found = tune.Tuner(Trainable, param_space={"lr": tune.grid_search([1e-6, 0.01])}, run_config=run).fit()
best = found.get_best_result("episode_return", "max")
ray.shutdown()
print("best", best.config["lr"], "after", best.metrics["training_iteration"])
