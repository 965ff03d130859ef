"""Measures policies and verdicts for episodes against the truth, in simulators that others wrote.

Arguments name the only worlds to run, or with `=` settings. With `peers`, d3rlpy learns from the same logs.
Prints Markdown tables, and fails if a target is missed.
"""

import json
import sys
import tempfile
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean

import numpy as np
import onnxruntime
from command import offbeat
from plant_worlds import Array
from plants import share
from simulators import WORLDS, World

# Each log: the steps for which an action is held, and whether the logged actions are those that took effect.
LOGS = [(1, True), (4, True), (1, False), (4, False)]
# The truth is the mean of so many episodes.
EPISODES = 200
# A gain is large from this many spreads of the logged returns.
LARGE = 0.5
PEERS, PEER_UPDATES = ["IQL", "TD3PlusBC", "ReBRAC"], 3000

# It takes the observations at an episode's decisions so far.
Controller = Callable[[list[Array]], Array]
Step = tuple[Array, Array, float, bool]


@dataclass
class Case:
    world: str
    hold: int
    verdict: str
    gain: dict[str, float] | None
    truth: float
    # The standard error of the truth, and the spread of the logged returns.
    error: float
    spread: float


def logger(world: World, seed: int) -> Controller:
    rng = np.random.default_rng(seed)
    return lambda seen: rng.normal(world.controller(seen[-1]), world.noise).clip(-1, 1)


def play(world: World, controller: Controller, hold: int, seeds: range) -> Iterator[list[Step]]:
    env = world.make()
    for seed in seeds:
        obs, seen, ended = env.reset(seed=seed)[0], [], False
        steps: list[Step] = []
        while len(steps) < world.steps and not ended:
            if len(steps) % hold == 0:
                seen.append(obs)
                action = controller(seen)
            after, reward, ended, *_ = env.step(action)
            steps.append((obs, action, reward, ended))
            obs = after
        yield steps


def returns(world: World, controller: Controller, hold: int) -> Array:
    episodes = play(world, controller, hold, range(10**6, 10**6 + EPISODES))
    return np.array([sum(step[2] for step in steps) for steps in episodes])


def log(world: World, seed: int) -> list[list[Step]]:
    hold, has_effect = LOGS[seed]
    seeds = range(1000 * seed, 1000 * seed + world.episodes)
    episodes, decoy = list(play(world, logger(world, seed), hold, seeds)), logger(world, seed + 100)
    for steps in episodes * (not has_effect):
        for at in range(0, len(steps), hold):
            action = decoy([steps[at][0]])
            steps[at : at + hold] = [(obs, action, *rest) for obs, _, *rest in steps[at : at + hold]]  # type: ignore[misc]
    return episodes


def write(episodes: list[list[Step]], path: Path) -> list[str]:
    """Gives the flags that a user would."""
    rows = [
        [episode, at, *obs, *action, reward, ended, not ended and at == len(steps) - 1]
        for episode, steps in enumerate(episodes)
        for at, (obs, action, reward, ended) in enumerate(steps)
    ]
    obs, actions = (
        ",".join(f"{name}{at}" for at in range(len(part)))
        for name, part in zip("xu", episodes[0][0][:2], strict=True)
    )
    header = f"episode,t,{obs},{actions},reward,terminated,truncated"
    np.savetxt(path, np.array(rows, float), "%.7g", ",", header=header, comments="")
    return ["--data", str(path), "--obs", obs, "--action", actions]


def learned(model: Path) -> Controller:
    session = onnxruntime.InferenceSession(model, providers=["CPUExecutionProvider"])
    width = len(json.loads(session.get_modelmeta().custom_metadata_map["obs_names"]))

    def decide(seen: list[Array]) -> Array:
        history = width // len(seen[0])
        obs = np.concatenate(([seen[0]] * history + seen[-history:])[-history:], dtype="float32")
        return np.asarray(session.run(None, {"obs": obs[None]})[0][0], float)

    return decide


def case(name: str, seed: int, settings: list[str]) -> Case:
    world, (hold, has_effect) = WORLDS[name], LOGS[seed]
    episodes, gains = log(world, seed), np.zeros(2)
    with tempfile.TemporaryDirectory() as temporary:
        folder, sets = Path(temporary), [part for own in settings for part in ("--set", own)]
        run = offbeat(
            "train", *write(episodes, folder / "log.csv"), *sets, "--threads", 1, "--out", folder / "run"
        )
        if has_effect:
            offbeat("export", folder / "run", "--onnx", folder / "model.onnx")
            gains = returns(world, learned(folder / "model.onnx"), hold) - returns(
                world, logger(world, 99), hold
            )
    found, spread = run["evaluation"], float(np.std([sum(step[2] for step in steps) for steps in episodes]))
    own = Case(
        name, hold, found["verdict"], found["gain"], gains.mean(), gains.std() / len(gains) ** 0.5, spread
    )
    print(own, found["reasons"][0] if own.verdict == "cannot_tell" else "", file=sys.stderr, flush=True)
    return own


def peer_gain(name: str, algo: str) -> float:
    """From the first log, with the algorithm's defaults."""
    import d3rlpy
    import structlog
    import torch

    structlog.configure(wrapper_class=structlog.make_filtering_bound_logger("warning"))
    torch.set_num_threads(1)
    d3rlpy.seed(0)
    world = WORLDS[name]
    episodes = log(world, 0)
    steps = [step for own in episodes for step in own]
    obs, actions, rewards, ended = (np.array(part, np.float32) for part in zip(*steps, strict=True))
    is_last = np.concatenate([np.arange(len(own)) == len(own) - 1 for own in episodes])
    dataset = d3rlpy.dataset.MDPDataset(obs, actions, rewards, ended, timeouts=is_last - ended)
    scaler = d3rlpy.preprocessing.StandardObservationScaler()
    learner = getattr(d3rlpy.algos, f"{algo}Config")(observation_scaler=scaler).create("cpu:0")
    quiet = d3rlpy.logging.NoopAdapterFactory()
    learner.fit(dataset, PEER_UPDATES, PEER_UPDATES, logger_adapter=quiet, show_progress=False)
    own = returns(world, lambda seen: learner.predict(seen[-1][None].astype("float32"))[0], 1)
    gain = float(own.mean() - returns(world, logger(world, 99), 1).mean())
    print(name, algo, gain, file=sys.stderr, flush=True)
    return gain


def report(label: str, cases: list[Case]) -> bool:
    """Prints a row, and says whether it meets the targets."""
    wrong = [own.verdict == "better" for own in cases if own.truth <= 0]
    held = [own.gain["low"] <= own.truth <= own.gain["high"] for own in cases if own.gain]
    found = [own.verdict == "better" for own in cases if own.truth > LARGE * own.spread]
    unanswered = [own.verdict == "cannot_tell" for own in cases]
    print(f"| {label} | {share(wrong)} | {share(held)} | {share(found)} | {share(unanswered)} |")
    is_sharp = fmean(found or [1]) >= 0.85 and fmean(unanswered or [0]) <= 0.05
    return fmean(wrong or [0]) <= 0.025 and fmean(held or [1]) >= 0.9 and is_sharp


def compare(cases: list[Case], peers: dict[str, list[float]]) -> bool:
    """Prints the true gains in spreads of the logged returns, and says whether they are ahead on the mean."""
    rows = {own.world: np.array([own.truth, *peers[own.world]]) / own.spread for own in cases}
    rows["Mean"] = np.mean(list(rows.values()), axis=0)
    print(f"\n| World | Offbeat | {' | '.join(PEERS)} |\n{'|---' * (2 + len(PEERS))}|")
    for name, gains in rows.items():
        print(f"| {name} | {' | '.join(f'{gain:+.2f}' for gain in gains)} |")
    return bool(rows["Mean"].argmax() == 0)


def main() -> bool:
    settings = [own for own in sys.argv[1:] if "=" in own]
    names = [own for own in sys.argv[1:] if own not in [*settings, "peers"]] or list(WORLDS)
    with ProcessPoolExecutor() as pool:
        jobs = [pool.submit(case, name, seed, settings) for name in names for seed in range(len(LOGS))]
        algos = PEERS * ("peers" in sys.argv)
        peers = {name: [pool.submit(peer_gain, name, algo) for algo in algos] for name in names}
    cases = [job.result() for job in jobs]
    print(
        "| Worlds | Wrongly `better` | Held the truth | Large gains found | `cannot_tell` |\n|---|---|---|---|---|"
    )
    is_met = report("All", cases)
    report("Held out", [own for own in cases if WORLDS[own.world].is_held_out])
    for name in names:
        report(f"`{name}`", [own for own in cases if own.world == name])
    gains = {name: [job.result() for job in own] for name, own in peers.items()}
    return (not algos or compare(cases[:: len(LOGS)], gains)) and is_met


if __name__ == "__main__":
    sys.exit(not main())
