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


ray.init(address="local", num_cpus=2, include_dashboard=False, _node_ip_address="127.0.0.1")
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
