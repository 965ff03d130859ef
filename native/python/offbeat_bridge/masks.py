"""Masks of allowed actions in all their forms, as one flag for each code of each choice."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from offbeat_bridge.spaces import MASK, codes, is_nested, kind, leaves, members
from offbeat_bridge.wire import Refusal


def count(space: Any) -> int:
    return sum(len(own) for _, leaf in leaves(space) for own in codes(leaf))


def misfit(space: Any) -> Refusal:
    return Refusal(
        f"it has an `{MASK}` that does not fit its actions, at {space!r:.200}. Give {count(space)} flags there,"
        " one for each code of each choice, or a mask that the space's `sample` takes."
    )


def is_list(mask: Any) -> bool:
    return isinstance(mask, (tuple, list)) or (isinstance(mask, np.ndarray) and mask.dtype == object)


def numbers(space: Any, mask: Any) -> list[float]:
    if is_list(mask):
        return [number for part in mask for number in numbers(space, part)]
    if mask is None or isinstance(mask, (Mapping, str)):
        raise misfit(space)
    found: list[float] = np.asarray(mask, np.float64).ravel().tolist()
    return found


def shares(space: Any, mask: Any) -> Iterator[tuple[Any, list[float] | None]]:
    """Each part of an action space with its share of the mask. That is None where all is allowed."""
    if not count(space):
        return
    has_parts = is_list(mask) and not all(map(np.isscalar, mask))
    if not is_nested(space) or not (has_parts or isinstance(mask, Mapping)):
        yield space, None if mask is None else numbers(space, mask)
        return
    parts = members(space)
    if has_parts:
        # An observation cannot hold the None of a Box, so its mask leaves those parts out.
        keys = [key for key in parts if len(mask) == len(parts) or count(parts[key])]
        if len(keys) != len(mask):
            raise misfit(space)
        mask = dict(zip(keys, mask))
    if not mask.keys() <= parts.keys():
        raise misfit(space)
    for key, part in parts.items():
        yield from shares(part, mask.get(key))


def is_ternary(space: Any, share: list[float]) -> bool:
    """Whether it is Gymnasium's mask of a MultiBinary space: 0 or 1 forces that value, and 2 allows both."""
    if kind(space) == "MultiBinary" and 2 * len(share) == count(space):
        return True
    if len(share) != count(space):
        raise misfit(space)
    return False


def flags(space: Any, mask: Any) -> list[float]:
    found: list[float] = []
    for part, share in shares(space, mask):
        if share is None:
            found += [1.0] * count(part)
        elif is_ternary(part, share):
            found += [float(value != other) for value in share for other in (1, 0)]
        else:
            found += share
    return found


def columns(space: Any, observed: Any, start: int) -> list[tuple[int, int]] | None:
    """The number of each flag with its column, for a mask of the space `observed` from the column `start` on.

    None if the flags have to be worked out from those columns.
    """

    def numbered(own: Any) -> Any:
        nonlocal start
        if is_nested(own):
            parts = {key: numbered(part) for key, part in members(own).items()}
            return parts if kind(own) == "Dict" else tuple(parts.values())
        first, start = start, start + int(np.prod(own.shape))
        return np.arange(first, start)

    found: list[tuple[int, int]] = []
    flag = 0
    for part, share in shares(space, numbered(observed)):
        if share is not None and is_ternary(part, share):
            return None
        found += enumerate(map(int, share or ()), flag)
        flag += count(part)
    return found
