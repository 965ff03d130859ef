"""Serves the library inside the process that has called it, with that caller's own objects."""

from __future__ import annotations

import json
import random
import threading
from typing import Any

import numpy as np

from offbeat_bridge.main import explain, restore, start
from offbeat_bridge.wire import Refusal, Wire


class Generators:
    """Each environment has its own state of `random` and `numpy.random`, as in a worker, and the caller keeps theirs."""

    def __init__(self) -> None:
        self.lock = threading.RLock()
        self.owner: Any = self
        self.state: Any = None

    def hand_to(self, owner: Any) -> None:
        """The lock is held."""
        self.owner.state = random.getstate(), np.random.get_state()
        self.owner = owner
        if owner.state:
            random.setstate(owner.state[0])
            np.random.set_state(owner.state[1])

    def give_back(self) -> None:
        with self.lock:
            if self.owner is not self:
                self.hand_to(self)


GENERATORS = Generators()


class Local(Wire):
    def __init__(self, objects: dict[str, Any], errors: list[BaseException]) -> None:
        """`errors` gets those that the `objects` raise."""
        self.objects, self.errors = objects, errors
        self.frames: list[tuple[int, bytes]] = []
        self.servant: Any = None
        self.owner: Any = GENERATORS
        self.state: Any = None

    def send(self, letter: bytes, payload: bytes) -> None:
        self.frames.append((letter[0], payload))

    def serve(self, request: bytes) -> list[tuple[int, bytes]]:
        """The first request is the spec, and an empty one closes."""
        self.frames = []
        spec = None if self.servant else json.loads(request, object_hook=restore)
        if spec and spec["role"] == "env":
            self.owner = self
        with GENERATORS.lock:
            if GENERATORS.owner is not self.owner:
                GENERATORS.hand_to(self.owner)
            try:
                if spec:
                    self.servant = start(
                        self, spec | {"object": self.objects.get(spec.get("key", spec["role"]))}
                    )
                    self.send_json(self.servant.open())
                elif request:
                    self.servant.serve(request)
                else:
                    self.servant.close()
                    self.send_json(None)
            except BaseException as error:  # noqa: BLE001 - even an exit by the user's code is reported.
                self.fail(error)
        return self.frames

    def fail(self, error: BaseException) -> None:
        self.errors += [] if isinstance(error, Refusal) else [error]
        self.send(
            b"E", ((self.servant.when() if self.servant else "") + explain(error)).encode(errors="replace")
        )
        if self.servant:
            self.servant.close()
