"""A trained policy: its actions, its advice for a table, and its files."""

from __future__ import annotations

import json
import math
import os
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from offbeat import _native, frames
from offbeat.call import Call
from offbeat.display import warn
from offbeat.dtypes import Dtypes
from offbeat.errors import InputError, require
from offbeat.keywords import PathLike, Spelling, check, job_keys, path_of, plain, require_count, require_share
from offbeat.objects import Objects
from offbeat.results import Verdict

if TYPE_CHECKING:
    from typing_extensions import Unpack


def as_json(value: Any) -> Any:
    """NaN is a blank, and a date is its text."""
    value = value.tolist() if hasattr(value, "tolist") else value
    if isinstance(value, Mapping):
        return {str(key): as_json(own) for key, own in value.items()}
    if isinstance(value, (list, tuple)):
        return [as_json(own) for own in value]
    if isinstance(value, float):
        return None if math.isnan(value) else value if math.isfinite(value) else str(value)
    return value if value is None or isinstance(value, (int, str)) else str(value)


def require_exploring(explore: bool, variation: float | None) -> None:
    require_share(variation, "variation")
    require(explore or variation is None, "variation", "has no effect without explore=True.")


def leaves(mask: Any) -> list[Any]:
    """The flags of a mask that may have a part for each choice, and None for an amount."""
    if isinstance(mask, tuple | list) or getattr(mask, "shape", ()) != ():
        return [flag for part in mask for flag in leaves(part)]
    return [] if mask is None else [mask]


class Policy:
    """It takes and gives your own units and labels. It can be pickled, and used from many threads."""

    #: The columns of an observation that is an array of numbers, and those of an action.
    obs_names: list[str]
    action_names: list[str]
    #: The labels or codes of its choices, in the order of a mask.
    choices: list[str]
    #: Its name in a run that trained online.
    name: str | None
    algo: str
    #: What its run found, and the warning unless that is `better`.
    verdict: Verdict | None
    caution: str | None
    #: How many of the latest observations it sees.
    history: int

    def __init__(self, source: bytes | _native.Policy) -> None:
        """Takes the bytes of a policy file. `offbeat.load` opens one by its path."""
        import numpy

        require(
            isinstance(source, (bytes, _native.Policy)),
            "source",
            "must be bytes. `offbeat.load` opens a path.",
        )
        self._numpy = numpy
        self._native = source if isinstance(source, _native.Policy) else _native.Policy(source)
        facts = json.loads(self._native.facts())
        self._are_choices: list[bool] = facts.pop("are_choices")
        vars(self).update(facts)
        self._has_cautioned = self._has_left_range = False

    def __reduce__(self) -> tuple[type[Policy], tuple[bytes]]:
        return Policy, (self.to_bytes(),)

    def __repr__(self) -> str:
        return (
            f"<Policy by {self.algo}, from {self.obs_names} to {self.action_names}; verdict: {self.verdict}>"
        )

    def _warn(self) -> None:
        self._has_cautioned = True
        if self.caution:
            warn(self.caution)

    def _array(self, actions: list[Any], is_one: bool) -> Any:
        if is_one and type(actions[0]) is not list:
            return actions[0]
        first = actions[0] if actions and type(actions[0]) is list else actions[:1]
        return self._numpy.array(
            actions[0] if is_one else actions, object if str in map(type, first) else None
        )

    def predict(
        self, obs: Any, *, mask: Sequence[Any] | Mapping[Any, bool] | None = None, previous: Any = None
    ) -> Any:
        """The actions for a frame, in its kind and order; for the rows of an array; or for one observation.

        An array has the columns of `obs_names`. One observation may also be a dictionary by name, or a list with labels.
        Only that takes a `mask` of the allowed choices, or the `previous` action for a policy with a largest move.
        """
        np = self._numpy
        if not self._has_cautioned:
            self._warn()
        if type(obs) is not np.ndarray or obs.dtype.names:
            if frames.is_table(obs) or self._has_columns(obs):
                message = "is a table, which has masks and previous actions as columns."
                require(mask is None and previous is None, "obs", message)
                return self._predict_table(frames.collected(obs))
            if hasattr(obs, "keys"):
                return self._predict_one(dict(obs), False, mask, previous)
            if isinstance(obs, list) and obs and isinstance(obs[0], Mapping):
                return np.array([self._predict_one(own, False, mask, previous) for own in obs])
        elif obs.ndim > 1 and obs.shape[-1] != obs.size == len(self.obs_names):
            obs = obs.ravel()
        try:
            cells = np.asarray(obs, None if type(obs) is np.ndarray else object)
            is_whole = cells.shape[-1:] == (len(self.obs_names),) and cells.ndim <= 2
            numbers = cells.astype(float, copy=False) if is_whole else None
        except (TypeError, ValueError):
            cells, numbers = np.asarray(obs, object), None
        if numbers is None or mask is not None or previous is not None:
            if cells.ndim == 2 and mask is None and previous is None:
                return np.array([self._predict_one(row, False, None, None) for row in cells])
            return self._predict_one(obs, numbers is not None, mask, previous)
        actions, outside = self._native.predict(numbers.tobytes(), len(numbers) if cells.ndim == 2 else 1)
        if outside is not None and not self._has_left_range:
            self._has_left_range = True
            warn(
                f"{self.obs_names[outside]!r} is outside the range that training saw. The action there is a guess."
            )
        return self._array(actions, cells.ndim == 1)

    def _has_columns(self, obs: Any) -> bool:
        """Whether it is a dictionary with several values of what is one input."""
        is_input = {name.partition("=")[0] for name in self.obs_names}.__contains__
        return isinstance(obs, Mapping) and any(
            is_input(name) and self._numpy.size(own) > 1 for name, own in obs.items()
        )

    def _flags(self, mask: Any) -> list[bool]:
        if isinstance(mask, Mapping):
            by_name = {str(name): flag for name, flag in mask.items()}
            mask = [by_name[name] for name in self.choices] if by_name.keys() == set(self.choices) else None
        elif isinstance(mask, tuple | list):
            mask = leaves(mask)
        is_whole = hasattr(mask, "__len__") and len(mask) == len(self.choices)
        require(is_whole, "mask", f"needs a flag for each of {self.choices}.")
        return [bool(flag) for flag in mask]

    def _predict_one(self, obs: Any, is_whole: bool, mask: Any, previous: Any) -> Any:
        if self.history > 1 and not is_whole:
            raise InputError(
                f"the policy sees {self.history} observations. Give a frame, or all of {self.obs_names}."
            )
        flags = None if mask is None else self._flags(mask)
        request = json.dumps([as_json(obs), is_whole, flags, as_json(previous)], default=plain)
        return self._array([self._native.predict_one(request)], True)

    def _advise(self, data: Any, keywords: Mapping[str, Any], *asked: Any) -> tuple[dict[str, Any], int, int]:
        """The columns, how many of them are the table's own, and how many rows have a note."""
        objects = Objects()
        settings = job_keys(keywords) | {"data.train": objects.log(data, "data")}
        columns, own, noted = Call(
            lambda work: work.advise(self._native, *asked), settings, objects, keywords
        ).result()
        are_whole = [False] * own + self._are_choices + [False] * len(columns)
        return (
            {name: frames.from_native(cells, are_whole[at]) for at, (name, cells) in enumerate(columns)},
            own,
            noted,
        )

    def _predict_table(self, data: Any) -> Any:
        if not isinstance(data, Mapping) and not len(data):
            columns, own, noted = {name: self._numpy.array([]) for name in self.action_names}, 0, 0
        else:
            columns, own, noted = self._advise(data, {}, (False, None, 0), None, False)
        if own:
            raise InputError(
                "this table is resampled, so its actions are for other rows. `act` gives those with their times."
            )
        if noted:
            warn(f"{noted:,} row(s) are unlike the log, or got no action. `act` gives a note for each.")
        actions = dict(zip(self.action_names, columns.values(), strict=False))
        found = Dtypes(data).like(actions, has_its_rows=True)
        if len(actions) > 1:
            return found
        return found[self.action_names[0]]

    def act(
        self,
        data: Any,
        *,
        share: float | None = None,
        cluster: str | None = None,
        expected: bool = False,
        explore: bool = False,
        variation: float | None = None,
        seed: int | None = None,
        **keywords: Unpack[Spelling],
    ) -> Any:
        """The table again, in its kind and with its index, and with `recommended_<action>` and `note` added.

        `share` assigns a trial, by row, by `cluster` or by block of time, and adds `arm`. `expected` adds each choice's
        expected reward. `explore` varies the actions, and adds `action_prob`. A path gives a dictionary of columns.
        """
        check(keywords, Spelling)
        require(data is not None, "data", "is missing. Give a frame or a path.")
        require_exploring(explore, variation)
        require_share(share, "share")
        require(share not in (0, 1), "share", "must be between 0 and 1, such as 0.5.")
        require(cluster is None or share, "cluster", "is for a trial. Give `share` too.")
        require(seed is None or share or explore, "seed", "has no effect without `share` or `explore`.")
        require_count(seed or 0, "seed", 0)
        require(
            not isinstance(data, (list, tuple)) or all(map(frames.is_path, data)),
            "data",
            "must be one table.",
        )
        if not self._has_cautioned:
            self._warn()
        # A trial that is restarted must not repeat its draws.
        exploring = bool(explore), variation, int.from_bytes(os.urandom(8), "big") if seed is None else seed
        data, assignment = frames.collected(data), (share, seed) if share else None
        columns, own, _ = self._advise(
            data, {**keywords, "cluster": cluster}, exploring, assignment, bool(expected)
        )
        if frames.is_path(data) or isinstance(data, (list, tuple)):
            return columns
        dtypes = Dtypes(data)
        if own:
            return dtypes.like(columns, is_utc=True)
        for action, name in zip(self.action_names, list(columns), strict=False):
            columns[name] = dtypes.restore(action, columns[name])
        return frames.like(data, columns, has_its_rows=True, after_its_own=True)

    def export(
        self, *, onnx: PathLike | None = None, sql: PathLike | None = None, overwrite: bool = False
    ) -> None:
        """Writes it as a model for any ONNX runtime, or as a SQL expression."""
        require(onnx or sql, "onnx", "give it a path, or `sql`.")
        for kind, path in {"onnx": onnx, "sql": sql}.items():
            if path:
                self._native.write(kind, path_of(path, kind), overwrite)
        self._warn()

    def save(self, path: PathLike, *, overwrite: bool = False) -> None:
        """Writes its `.safetensors` file, which `offbeat.load`, the command and the page open."""
        self._native.write("policy", path_of(path, "path"), overwrite)

    def to_bytes(self) -> bytes:
        """The bytes of that file."""
        return self._native.to_bytes()
