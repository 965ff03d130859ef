"""A hook: adds a metric, lowers the learning rate, and keeps a checkpoint half-way."""

from typing import Any


class Coach:
    def on_episode_end(self, episode: Any, run: Any) -> None:
        run.metric("profit_per_trade", episode.total_reward / max(episode.info_sums["trades"], 1))

    def on_iteration(self, metrics: Any, run: Any) -> None:
        run.set("lr", 0.001 / (1 + metrics.step / 20_000))
        if metrics.step == 20_000:
            run.checkpoint()
