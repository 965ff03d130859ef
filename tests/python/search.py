"""Offbeat's TPE beside random search and Optuna's TPE: `search.py [FIRST_SEED]`. Fails if a target is missed."""

import json
import math
import statistics
import subprocess
import sys
from typing import Any

import optuna
from command import BINARY
from scipy.stats import mannwhitneyu

FIRST = int(sys.argv[1]) if len(sys.argv) > 1 else 0
SEEDS = range(FIRST, FIRST + 20)
CHOICES = [0.1, 0.3, 0.5, 0.7, 0.9]


class Functions:
    """Both searches call the same code."""

    def __init__(self) -> None:
        pipes: dict[str, Any] = {
            "stdin": subprocess.PIPE,
            "stdout": subprocess.PIPE,
            "text": True,
            "bufsize": 1,
        }
        process = subprocess.Popen([BINARY.with_name("search")], **pipes)
        assert process.stdin is not None and process.stdout is not None
        self.requests, self.answers = process.stdin, process.stdout
        self.inputs: dict[str, int] = dict(json.loads(self.answers.readline()))

    def ask(self, *request: object) -> float:
        print(json.dumps(request), file=self.requests)
        return float(self.answers.readline())

    def by_optuna(self, name: str, trials: int, seed: int) -> float:
        def objective(trial: Any) -> float:
            shares = [
                trial.suggest_categorical(str(at), CHOICES)
                if name == "mixed" and at >= 2
                else trial.suggest_float(str(at), 0, 1)
                for at in range(self.inputs[name])
            ]
            return self.ask(name, shares)

        study = optuna.create_study(sampler=optuna.samplers.TPESampler(seed=seed))
        study.optimize(objective, n_trials=trials)
        return float(study.best_value)


def main() -> bool:
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    functions, holds = Functions(), True
    for trials in (30, 100):
        print(
            f"\n| {trials} trials: the median least value | Random | Offbeat | Optuna {optuna.__version__} | p of better than random | p of worse than Optuna |"
        )
        ratios = []
        for name, inputs in functions.inputs.items():
            chance, own = (
                [functions.ask(name, how, trials, seed) for seed in SEEDS] for how in ("random", "tpe")
            )
            peer = [functions.by_optuna(name, trials, seed) for seed in SEEDS]
            medians = [statistics.median(found) for found in (chance, own, peer)]
            better, worse = (
                mannwhitneyu(*pair, alternative="less").pvalue for pair in [(own, chance), (peer, own)]
            )
            print(
                f"| {name}, {inputs} inputs | {' | '.join(f'{one:.3g}' for one in medians)} | {better:.3f} | {worse:.3f} |",
                flush=True,
            )
            ratios.append([math.log(medians[1] / other) for other in medians[::2]])
            holds &= trials < 100 or (better < 0.05 and worse > 0.05 / len(functions.inputs))
        to_chance, to_peer = (math.exp(statistics.mean(column)) for column in zip(*ratios, strict=True))
        print(
            f"As a geometric mean, Offbeat's is {to_chance:.2f} of random search's and {to_peer:.2f} of Optuna's."
        )
        holds &= to_chance < 1 and to_peer < 1.1
    return holds


if __name__ == "__main__":
    sys.exit(not main())
