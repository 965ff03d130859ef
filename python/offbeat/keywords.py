"""The keywords of the package's functions, and the keys of a job that they stand for."""

from __future__ import annotations

import json
import numbers
import os
from collections.abc import Mapping, Sequence
from datetime import timedelta
from typing import Any, Literal, TypedDict

from offbeat.errors import SettingError, require

PathLike = str | os.PathLike[str]
Names = str | Sequence[str]
#: Such as `"4h"`, or a number of rows.
Span = str | int | timedelta


class Running(TypedDict, total=False):
    #: All cores, unless it is given. It does not change the result.
    threads: int | None
    #: Whether progress and notes are shown. Warnings go through `warnings` in any case.
    verbose: bool


class Spelling(Running, total=False):
    decimal: Literal["point", "comma"] | None
    dates: Literal["day-first", "month-first"] | None
    sheet: str | None


class Reading(Spelling, total=False):
    """How a log is read. Each is the command's flag of that name, and is guessed unless it is given."""

    action: Names | None
    reward: str | None
    cost: str | None
    obs: Names | None
    ignore: Names | None
    allowed: Names | None
    categories: Names | None
    known: Names | None
    rows: Literal["independent", "process"] | None
    episode: str | None
    cluster: str | None
    time: str | None
    gap: Span | None
    propensity: str | None
    terminated: str | None
    truncated: str | None
    endings: Literal["real", "cut-off"] | None
    reward_delay: int | None
    history: int | None
    block: int | None
    time_limit: int | None
    action_kind: Names | None
    action_low: float | Sequence[float] | None
    action_high: float | Sequence[float] | None
    normalized_actions: bool | None
    bad_cells: Literal["refuse", "drop", "fill"] | None
    log_policy: str | None
    tag: str | None
    interval: Span | None
    lag: Mapping[str, Span] | None
    hold: Span | None
    limit: Names | None
    max_move: Mapping[str, float] | None
    budget: str | None
    by: str | None
    unit: str | None
    per: Span | None


class Judging(Reading, total=False):
    seed: int | None
    device: str | None
    #: Any other keys of a job, such as `{"env.count": 4}`.
    settings: Mapping[str, Any] | None


class Playing(Running, total=False):
    #: What the environment's class or function is called with.
    env_config: Mapping[str, Any] | None
    #: The processes that step the environment. Without it, an object or a factory is stepped in this one.
    workers: int | None
    time_limit: int | None


class Resuming(Running, total=False):
    #: What the environment's class or function is called with.
    env_config: Mapping[str, Any] | None
    #: Seconds between two checkpoints.
    checkpoint_every: float | None
    #: For a study: the address of a Ray cluster, and what it reserves for a trial.
    ray: str | None
    ray_cpus: float | None
    ray_gpus: float | None
    shared_paths: bool | None


class Learning(Judging, Resuming, total=False):
    #: A job file, which the other keywords overrule.
    job: PathLike | None
    #: The run folder. Without it, a temporary one lasts as long as the run's object.
    out: PathLike | None
    overwrite: bool
    algo: str | None
    steps: int | None
    params: Mapping[str, Any] | None
    model: Mapping[str, Any] | None
    evaluation: Mapping[str, Any] | None
    agents: Mapping[str, Any] | None
    workers: int | None
    #: A run folder or a policy file to go on from in the environment.
    start_from: Any


OTHER_KEYS = {"log_policy": "data.policy", "workers": "env.workers"}
TABLES = ("params", "model", "evaluation", "agents")
COLUMNS = {
    "action",
    "reward",
    "cost",
    "obs",
    "ignore",
    "allowed",
    "categories",
    "known",
    "episode",
    "cluster",
    "time",
    "by",
}
#: These are no keys of a job.
RUNNING = {*Resuming.__annotations__, "job", "out", "overwrite", "settings"}


def check(keywords: Mapping[str, Any], kind: type) -> None:
    for name in keywords.keys() - kind.__annotations__.keys():
        import difflib

        near = difflib.get_close_matches(name, kind.__annotations__, 1)
        remedy = (
            f"Did you mean `{near[0]}`?"
            if near
            else "A key of a job goes in `params`, `model` or `settings`."
        )
        require(False, name, f"there is no such keyword here. {remedy}")
    if keywords.get("threads") is not None:
        require_count(keywords["threads"], "threads", 1)


def path_of(value: Any, keyword: str) -> str:
    """A run stands for its folder."""
    path = getattr(value, "folder", value)
    require(isinstance(path, (str, os.PathLike)), keyword, f"is a {type(value).__name__}. Give a path.")
    return os.path.expanduser(path)  # type: ignore[no-any-return]


def require_count(value: object, keyword: str, least: int, most: int = 2**63 - 1) -> None:
    is_whole = isinstance(value, numbers.Integral) and not isinstance(value, bool)
    limits = f"from {least}" + f" to {most:,}" * (most < 2**63 - 1)
    require(is_whole and least <= value <= most, keyword, f"is {value!r}. Give a whole number {limits}.")  # type: ignore[operator]


def require_share(value: object, keyword: str) -> None:
    is_share = value is None or (isinstance(value, numbers.Real) and 0 <= float(value) <= 1)
    require(is_share, keyword, f"is {value!r}. Give a number from 0 to 1.")


def job_keys(keywords: Mapping[str, Any], has_log: bool = True) -> dict[str, Any]:
    """By dotted key. Without a log, `time_limit` is the environment's."""
    found: dict[str, Any] = {}
    for name, value in keywords.items():
        if value is None or name in RUNNING:
            continue
        if name in COLUMNS and not isinstance(value, (str, Mapping)):
            # A frame's columns may have numbers as names.
            value = [str(own) for own in value] if hasattr(value, "__iter__") else str(value)
        if name == "start_from":
            found[name] = path_of(value, name)
        elif name in TABLES:
            require(isinstance(value, Mapping), name, "must be a dictionary of that table's keys.")
            found |= {f"{name}.{key}": own for key, own in value.items()}
        elif name == "time_limit" and not has_log:
            found["env.time_limit"] = value
        else:
            found[OTHER_KEYS.get(name) or ("data." * (name in Reading.__annotations__) + name)] = value
    more = keywords.get("settings") or {}
    require(isinstance(more, Mapping), "settings", "must be a dictionary of a job's dotted keys.")
    return found | dict(more)


def plain(value: Any) -> Any:
    if getattr(getattr(value, "dtype", None), "kind", "") == "m":
        value = value.astype("m8[us]").item()
    if isinstance(value, timedelta):
        return f"{value.total_seconds():f}s"
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if isinstance(value, (Mapping, range)):
        return dict(value) if isinstance(value, Mapping) else list(value)
    if hasattr(value, "tolist"):
        return value.tolist()
    raise TypeError(f"a job cannot hold a {type(value).__name__}")


def is_kept_by_a_job(value: Any) -> bool:
    """Whether it comes out of one as it went in."""
    if type(value) is dict:
        return all(type(key) is str and is_kept_by_a_job(own) for key, own in value.items())
    if type(value) is list:
        return all(map(is_kept_by_a_job, value))
    return type(value) in (str, bool) or (type(value) in (int, float) and abs(value) < 2**63)


def to_json(values: Mapping[str, Any]) -> str:
    for key, value in values.items():
        try:
            json.dumps(value, default=plain, allow_nan=False)
        except (TypeError, ValueError) as error:
            name = key.removeprefix("data.").replace("env.config", "env_config")
            raise SettingError(
                f"`{name}`: {error}. Give finite numbers, text, lists and dictionaries.", name
            ) from None
    return json.dumps(values, default=plain)
