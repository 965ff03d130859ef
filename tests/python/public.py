"""RLlib's public logs, which the benchmarks use where ../shared/data/public has them."""

from command import ROOT

PUBLIC = ROOT.parent / "shared/data/public"
CARTPOLE = PUBLIC / "cartpole_large/large.json"
MAX_TORQUE = 2.0
LIMITS: list[object] = ["--action-low", -MAX_TORQUE, "--action-high", MAX_TORQUE]
# Each with the torque that a logged action of 1 stands for.
PENDULUM = {
    "medium": (PUBLIC / "pendulum_medium/pendulum_medium_sac_50eps.zip", 2.0),
    "replay": (PUBLIC / "pendulum_replay/pendulum_replay_v1.1.0.zip", 1.0),
}


def pendulum_flags(name: str) -> list[object]:
    log, torque = PENDULUM[name]
    return ["--data", log, *LIMITS, *["--normalized-actions"] * (torque == MAX_TORQUE)]


def are_missing() -> bool:
    missing = not all(log.exists() for log in [CARTPOLE, *(log for log, _ in PENDULUM.values())])
    if missing:
        print(f"Skipped: RLlib's public logs are not in {PUBLIC}.")
    return missing
