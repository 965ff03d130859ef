"""What needs no training: the data check, verdicts, trials and rollouts."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from offbeat import _native
from offbeat.call import Call
from offbeat.dtypes import Dtypes
from offbeat.errors import require
from offbeat.frames import collected, is_path
from offbeat.keywords import (
    Judging,
    Names,
    PathLike,
    Playing,
    Reading,
    check,
    job_keys,
    path_of,
    require_count,
    require_share,
)
from offbeat.objects import Objects, name_of
from offbeat.policy import Policy, require_exploring
from offbeat.results import Evaluation, Rollout, Summary
from offbeat.run import Run, load

if TYPE_CHECKING:
    from typing_extensions import Unpack

Trained = Policy | Run | PathLike
Named = tuple[str, _native.Policy | list[str] | str | None]


def inspect(data: Any, **keywords: Unpack[Reading]) -> Summary:
    """What a log holds, how its columns' roles were guessed, and what is wrong with it."""
    check(keywords, Reading)
    objects = Objects()
    require(data is not None, "data", "is missing. Give a frame or a path.")
    settings = job_keys(keywords) | {"data.train": objects.log(data, "data")}
    return Summary._of(Call(lambda work: work.inspect(), settings, objects, keywords).result())


def listed(names: Any, keyword: str) -> list[str]:
    found = list(names) if isinstance(names, (list, tuple)) else [names]
    remedy = "Give a formula or a column's name as text. Actions go in a column, and a function in `policy`."
    require(
        all(isinstance(own, (str, int, float)) for own in found),
        keyword,
        f"is a {type(names).__name__}. {remedy}",
    )
    return list(map(str, found))


def is_file(text: PathLike) -> bool:
    name = path_of(text, "against")
    return name.startswith("python:") or name.endswith((".onnx", ".safetensors")) or os.path.exists(name)


def named(policy: Any, keyword: str, objects: Objects, data: Any) -> Named:
    if isinstance(getattr(policy, "__self__", None), Policy):
        policy = policy.__self__
    policy = policy.policy if isinstance(policy, Run) else policy
    if isinstance(policy, Policy):
        return policy.name or policy.algo, policy._native
    if is_path(policy) and (keyword == "policy" or is_file(policy)):
        return path_of(policy, keyword), None
    if isinstance(policy, (str, list, tuple)) and keyword == "against":
        return "rule", listed(policy, keyword)
    require(
        callable(policy) or hasattr(policy, "predict"),
        keyword,
        "is no policy. Give a function, or a model with `predict`.",
    )
    first = data[0] if isinstance(data, (list, tuple)) and data else data
    objects.served[keyword] = policy, None if is_path(first) else Dtypes(first).as_frame
    return name_of(policy), keyword


def evaluate(
    policy: Any = None,
    data: Any = None,
    *,
    rule: Names | None = None,
    proposed: Names | None = None,
    against: Any = None,
    **keywords: Unpack[Judging],
) -> Evaluation:
    """Whether a policy would earn more than the log did, or than the policy or the formula `against`.

    `policy` is a run, a policy or its path; a function from a frame of the inputs to the actions; or a model of
    scikit-learn, d3rlpy or Stable-Baselines3. In its place, `rule` is a formula for each of the action's columns, and
    `proposed` names the columns that hold its actions.
    """
    check(keywords, Judging)
    count = sum(own is not None for own in (policy, rule, proposed))
    require(count == 1, "policy", "give just one of it, `rule` and `proposed`. With those two, write data=.")
    require(data is not None, "data", "is missing. Give a frame or a path.")
    objects, data = Objects(), collected(data)
    settings = job_keys(keywords) | {"data.eval": objects.log(data, "data")}
    subject: Named
    if policy is None:
        subject = (
            ("rule", listed(rule, "rule")) if rule is not None else ("proposed", listed(proposed, "proposed"))
        )
    else:
        subject = named(policy, "policy", objects, data)
    other = None if against is None else named(against, "against", objects, data)
    return Evaluation._of(
        Call(lambda work: work.evaluate(subject, other), settings, objects, keywords).result()
    )


def policies_of(trained: Trained | Mapping[str, Policy] | Sequence[Policy]) -> list[Policy]:
    found = load(trained) if isinstance(trained, (str, os.PathLike)) else trained
    found = found.policies if isinstance(found, Run) else found
    own = list(
        found.values() if isinstance(found, Mapping) else found if isinstance(found, Sequence) else [found]
    )
    require(
        own and all(isinstance(one, Policy) for one in own), "policy", "must be a run, a policy or its path."
    )
    return own


def compare(
    data: Any = None,
    *,
    arm: str | None = None,
    control: object = None,
    share: float | None = None,
    before: Any = None,
    after: Any = None,
    policy: Trained | None = None,
    **keywords: Unpack[Reading],
) -> Evaluation:
    """Measures what a policy earned: in the trial `data`, or between the logs `before` and `after`.

    `arm` is the trial's column, "arm" unless given; `control` is its label for today's behaviour, "control" unless given;
    and `share` is the chance that the other was to have. With the `policy`, the gain is set beside its promise.
    """
    check(keywords, Reading)
    require_share(share, "share")
    is_trial = data is not None
    require(
        is_trial == (before is None) == (after is None),
        "data",
        "give either it, or both `before` and `after`.",
    )
    require(
        is_trial or (arm, control, share) == (None,) * 3,
        "arm",
        "it, `control` and `share` are for a trial's `data`.",
    )
    tried = [] if policy is None else policies_of(policy)
    require(len(tried) <= 1, "policy", "has several policies. Give one of them.")
    objects, own = Objects(), tried[0]._native if tried else None
    later = objects.log(data, "data") if is_trial else objects.log(after, "after")
    settings = job_keys(keywords) | {"data.train": objects.log(before, "before"), "data.eval": later}
    control = int(control) if isinstance(control, bool) else control
    arms = (arm or "arm", "control" if control is None else str(control), share) if is_trial else None
    return Evaluation._of(Call(lambda work: work.compare(arms, own), settings, objects, keywords).result())


def rollout(
    policy: Trained | Mapping[str, Policy],
    env: Any,
    *,
    episodes: int = 100,
    seed: int = 0,
    explore: bool = False,
    variation: float | None = None,
    record: PathLike | None = None,
    name: str | None = None,
    **keywords: Unpack[Playing],
) -> Rollout:
    """Plays a policy, or all of a run's, in an environment. `record` is a new file for the steps of the one with a `name`."""
    check(keywords, Playing)
    require_count(episodes, "episodes", 1, 10_000_000)
    require_count(seed, "seed", 0)
    require_exploring(explore, variation)
    policies, objects = policies_of(policy), Objects()
    names = [own.name for own in policies]
    require(record or name is None, "name", "has no effect without `record`.")
    require(
        not record or name in names or (name is None and len(names) == 1), "name", f"must be one of {names}."
    )
    recorded = (path_of(record, "record"), names.index(name) if name else 0) if record else None
    settings = job_keys(keywords, has_log=False) | objects.env(env, keywords.get("env_config"))
    asked = [own._native for own in policies], (episodes, seed), (bool(explore), variation), recorded
    return Rollout._of(Call(lambda work: work.rollout(*asked), settings, objects, keywords).result())
