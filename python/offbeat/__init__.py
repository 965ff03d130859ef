"""Offbeat learns a better policy from logged decisions, and says whether it really beats them.

>>> run = offbeat.train(frame, action="offer", reward="profit")  # doctest: +SKIP
>>> run.evaluation.verdict, run.policy.predict(new_frame)  # doctest: +SKIP
"""

from offbeat._native import VERSION as __version__
from offbeat.errors import DataError, Error, Failure, InputError, Interrupted, OffbeatWarning, SettingError
from offbeat.judging import compare, evaluate, inspect, rollout
from offbeat.policy import Policy
from offbeat.results import Evaluation, Interval, Rollout, Summary
from offbeat.run import Run, load
from offbeat.training import Training, resume, start, train, tune

__all__ = [
    "DataError",
    "Error",
    "Evaluation",
    "Failure",
    "InputError",
    "Interrupted",
    "Interval",
    "OffbeatWarning",
    "Policy",
    "Rollout",
    "Run",
    "SettingError",
    "Summary",
    "Training",
    "__version__",
    "compare",
    "evaluate",
    "inspect",
    "load",
    "resume",
    "rollout",
    "start",
    "train",
    "tune",
]
