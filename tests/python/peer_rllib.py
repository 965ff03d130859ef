"""RLlib's MARWIL on the public CartPole log, timed from the start of the process.

This is the quickest way that RLlib has: its policy alone, with no cluster to start and the log parsed once.
"""

from typing import Any

import gymnasium
import peer
import torch
from public import CARTPOLE
from ray.rllib.algorithms.marwil import MARWILConfig
from ray.rllib.algorithms.marwil.marwil_torch_policy import MARWILTorchPolicy
from ray.rllib.offline.json_reader import JsonReader
from ray.rllib.policy.sample_batch import concat_samples, convert_ma_batch_to_sample_batch

BATCH = 256


def main(order: dict[str, Any]) -> None:
    torch.set_num_threads(1)
    torch.manual_seed(order["seed"])
    config = (
        MARWILConfig()
        .api_stack(enable_rl_module_and_learner=False, enable_env_runner_and_connector_v2=False)
        .training(lr=1e-3, model={"fcnet_hiddens": [order["width"]] * 2, "fcnet_activation": "relu"})
    )
    env = gymnasium.make("CartPole-v1")
    policy = MARWILTorchPolicy(env.observation_space, env.action_space, config.to_dict())
    lines = map(convert_ma_batch_to_sample_batch, JsonReader(str(CARTPOLE)).read_all_files())
    log = concat_samples(
        [policy.postprocess_trajectory(one) for line in lines for one in line.split_by_episode()]
    )
    batches: list[Any] = []
    for _ in range(order["steps"]):
        if not batches:
            log.shuffle()
            batches = [log[start : start + BATCH] for start in range(0, log.count - BATCH + 1, BATCH)]
        policy.learn_on_batch(batches.pop())
    peer.answer(order["launched"], "CartPole-v1", lambda obs: policy.compute_actions(obs, explore=False)[0])


if __name__ == "__main__":
    main(peer.order())
