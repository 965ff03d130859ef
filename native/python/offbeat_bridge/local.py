"""Serves the library inside the process that has called it, with that caller's own objects."""

from __future__ import annotations

import contextlib
import json
import random
import threading
from collections.abc import Iterator
from typing import Any

import numpy as np

from offbeat_bridge.main import explain, restore, start
from offbeat_bridge.wire import Refusal, Wire


class Generators:
    """Each environment has its own state of `random` and `numpy.random`, as in a worker, and the caller keeps theirs."""

    def __init__(self) -> None:
        self.lock = threading.Lock()
        #: The thread that holds it to run the caller's code, and the servant of that code.
        self.serving: tuple[int, Local] | None = None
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

    def served_here(self) -> Local | None:
        serving = self.serving
        return serving[1] if serving and serving[0] == threading.get_ident() else None

    @contextlib.contextmanager
    def released(self) -> Iterator[None]:
        """For code that is being served, and waits for another call."""
        local = self.served_here()
        if local:
            self.serving = None
            self.lock.release()
        try:
            yield
        finally:
            if local:
                self.lock.acquire()
                self.serving = threading.get_ident(), local
                self.hand_to(local.owner)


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
            GENERATORS.serving = threading.get_ident(), self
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
            finally:
                GENERATORS.serving = None
        return self.frames

    def fail(self, error: BaseException) -> None:
        self.errors += [] if isinstance(error, Refusal) else [error]
        self.send(
            b"E", ((self.servant.when() if self.servant else "") + explain(error)).encode(errors="replace")
        )
        if self.servant:
            self.servant.close()
