"""Gymnasium's spaces as flat lists of numbers. They are known by name, so those of old `gym` work too."""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterator
from functools import reduce
from typing import Any

import numpy as np

from offbeat_bridge.wire import Refusal

MASK = "action_mask"
KINDS = ("Box", "Discrete", "MultiDiscrete", "MultiBinary", "Dict", "Tuple")
MAX_CODES = 1 << 16
#: Stands for an infinite limit, which JSON cannot hold.
HUGE = 1e300

Path = tuple[Any, ...]


def kind(space: Any) -> str:
    for own in type(space).__mro__:
        if own.__name__ in KINDS:
            return own.__name__
    raise Refusal(f"the space {space!r} is not supported. Use one of: {', '.join(KINDS)}.")


def is_nested(space: Any) -> bool:
    return kind(space) in ("Dict", "Tuple")


def members(space: Any) -> dict[Any, Any]:
    return dict(space.spaces.items() if kind(space) == "Dict" else enumerate(space.spaces))


def leaves(space: Any, path: Path = ()) -> Iterator[tuple[Path, Any]]:
    if not is_nested(space):
        yield path, space
        return
    for key, part in members(space).items():
        yield from leaves(part, (*path, key))


def codes(space: Any) -> list[range]:
    """Those of each number of a space, or nothing for a Box."""
    if kind(space) == "Box":
        return []
    sizes = np.full(space.shape, 2) if kind(space) == "MultiBinary" else getattr(space, "nvec", None)
    sizes = np.ravel(space.n if sizes is None else sizes)
    if sizes.sum() > MAX_CODES:
        raise Refusal(f"the space {space!r} has more than {MAX_CODES} codes. Use a Box for a quantity.")
    starts = np.broadcast_to(np.ravel(getattr(space, "start", 0)), sizes.shape)
    return [range(int(start), int(start + size)) for start, size in zip(starts, sizes)]


def flatten(value: Any, width: int, name: str) -> list[float]:
    try:
        numbers: list[float] = np.asarray(value, dtype=np.float64).ravel().tolist()
    except (TypeError, ValueError):
        numbers = []
    if len(numbers) != width or value is None:
        found = f"has the shape {np.shape(value)}" if numbers and value is not None else f"is {value!r:.80}"
        raise Refusal(
            f"the observation's {name!r} {found}, but its space has {width} number(s). Make them agree."
        )
    return numbers


class Observations:
    def __init__(self, space: Any) -> None:
        self.paths: list[Path] = []
        self.parts: list[dict[str, Any]] = []
        #: The path, the space and the first column of the mask that it holds, if any.
        self.mask: tuple[Path, Any, int] | None = None
        self.width = 0
        for path, leaf in leaves(space):
            if MASK in path and self.mask is None:
                outer = path[: path.index(MASK) + 1]
                self.mask = outer, reduce(operator.getitem, outer, space), self.width
            name = ".".join(map(str, path)) or "obs"
            own = [] if MASK in path or kind(leaf) == "MultiBinary" else codes(leaf)
            ranges = [{"start": one.start, "end": one.stop} for one in own]
            self.paths.append(path)
            self.parts.append({"name": name, "width": int(np.prod(leaf.shape)), "codes": ranges})
            self.width += self.parts[-1]["width"]
        #: The shape of an observation that is one plain vector, as most are.
        self.vector = (self.parts[0]["width"],) if self.paths == [()] else None

    def encode(self, obs: Any) -> list[float]:
        if type(obs) is np.ndarray and obs.shape == self.vector and obs.dtype.char in "fd":
            vector: list[float] = obs.tolist()
            return vector
        numbers: list[float] = []
        for path, part in zip(self.paths, self.parts):
            try:
                value = reduce(operator.getitem, path, obs)
            except (LookupError, TypeError):
                raise Refusal(
                    f"the observation has no {part['name']!r}, but its space has. Make them agree."
                ) from None
            numbers += flatten(value, part["width"], part["name"])
        return numbers


def decoder(space: Any, start: int = 0) -> tuple[Callable[[list[float]], Any], int]:
    """Makes an action of the numbers from `start` on. Also gives where they end."""
    if kind(space) == "Discrete":
        return (lambda numbers: int(numbers[start])), start + 1
    if not is_nested(space):
        shape, dtype = space.shape, space.dtype
        end = start + int(np.prod(shape))
        if np.issubdtype(dtype, np.floating) and len(shape) == 1:
            return (lambda numbers: np.array(numbers[start:end], dtype)), end
        if np.issubdtype(dtype, np.floating):
            return (lambda numbers: np.array(numbers[start:end], dtype).reshape(shape)), end
        return (lambda numbers: np.rint(numbers[start:end]).astype(dtype).reshape(shape)), end
    parts = []
    for part in members(space).values():
        decode, start = decoder(part, start)
        parts.append(decode)
    if kind(space) == "Dict":
        return (lambda numbers: {key: part(numbers) for key, part in zip(space.spaces, parts)}), start
    return (lambda numbers: tuple(part(numbers) for part in parts)), start


class Actions:
    def __init__(self, space: Any) -> None:
        self.space = space
        self.decode, self.width = decoder(space)
        #: For each amount, whether it is a whole number.
        self.whole: list[bool] = []
        found: dict[str, list[Any]] = {"discrete": [], "codes": [], "low": [], "high": []}
        for _, leaf in leaves(space):
            found["discrete"] += [kind(leaf) != "Box"] * int(np.prod(leaf.shape))
            found["codes"] += map(list, codes(leaf))
            if kind(leaf) == "Box":
                self.whole += [not np.issubdtype(leaf.dtype, np.floating)] * int(np.prod(leaf.shape))
            for end in ("low", "high") if kind(leaf) == "Box" else ():
                found[end] += np.clip(np.ravel(getattr(leaf, end)).astype(float), -HUGE, HUGE).tolist()
        self.flags = sum(map(len, found["codes"]))
        self.description: dict[str, Any] = {"kind": "factored" if self.flags else "continuous", **found}
        if found["discrete"] == [True]:
            self.description = {"kind": "discrete", "codes": found["codes"][0]}
