"""Calls the user's hook class. Requests and replies are JSON."""

from __future__ import annotations

import json
import math
from typing import Any

from offbeat_bridge.loading import given, load
from offbeat_bridge.wire import Refusal, Wire

METHODS = ("on_episode_end", "on_iteration")


class Record(dict[str, Any]):
    """Its keys are attributes too."""

    def __getattr__(self, name: str) -> Any:
        if name not in self:
            raise AttributeError(f"there is no {name!r} here, only: {', '.join(self)}")
        return self[name]


def finite(name: str, value: float) -> tuple[str, float]:
    if not math.isfinite(value):
        raise ValueError(f"{name!r} is {value}. Give a finite number, or leave it out.")
    return str(name), float(value)


class Run:
    """What a hook can ask for."""

    __slots__ = ("trial", "wishes")

    def __init__(self, trial: Record | None) -> None:
        #: In a study: its `number`, `params` and `seed`.
        self.trial = trial
        self.wishes: dict[str, Any] = {"metrics": [], "settings": [], "stop": False, "checkpoint": False}

    def metric(self, name: str, value: float) -> None:
        self.wishes["metrics"].append(finite(name, value))

    def set(self, key: str, value: float) -> None:
        self.wishes["settings"].append(finite(key, value))

    def stop(self) -> None:
        self.wishes["stop"] = True

    def checkpoint(self) -> None:
        self.wishes["checkpoint"] = True


def methods(hook: Any) -> list[str]:
    own = [name for name in dir(hook) if name.startswith("on_") and callable(getattr(hook, name))]
    unknown = [name for name in own if name not in METHODS]
    if unknown or not own:
        problem = f"nothing would call its {', '.join(unknown)}" if unknown else "it has no method to call"
        raise Refusal(
            f"{problem}. Give it `on_episode_end(self, episode, run)` or `on_iteration(self, metrics, run)`."
        )
    return own


class Hooks:
    def __init__(self, wire: Wire, spec: dict[str, Any]) -> None:
        self.wire, self.spec = wire, spec
        self.trial = spec["trial"] and Record(spec["trial"])
        self.hooks: list[Any] = []
        #: Those that were made here. The caller closes its own objects, which all trials share.
        self.made: list[Any] = []

    def open(self) -> list[str]:
        """Gives the methods that any of them has."""
        for own in [load(self.spec["file"], self.spec["name"])] if self.spec["file"] else given(self.spec):
            if self.spec["file"] or isinstance(own, type):
                self.made.append(own := own())
            self.hooks.append(own)
        return [name for hook in self.hooks for name in methods(hook)]

    def when(self) -> str:
        return ""

    def serve(self, request: bytes) -> None:
        (method, facts), run = json.loads(request), Run(self.trial)
        for hook in self.hooks:
            if hasattr(hook, method):
                getattr(hook, method)(Record(facts), run)
        self.wire.send_json(run.wishes)

    def close(self) -> None:
        while self.made:
            getattr(self.made.pop(), "close", lambda: None)()
