"""Runs a call of the library on a thread of its own, so that the caller's can show progress and hear Ctrl-C."""

from __future__ import annotations

import atexit
import json
import sys
import threading
from collections.abc import Callable, Mapping
from typing import Any, Generic, TypeVar

from offbeat import _native
from offbeat.display import Display
from offbeat.errors import Error, InputError, Interrupted, require
from offbeat.keywords import to_json
from offbeat.objects import Objects, waiting

T = TypeVar("T")
#: In seconds: between two looks at the work, and for it to stop after Ctrl-C before the caller goes on without it.
LOOK = 0.1
GRACE = 0.6

#: Those whose threads have not ended.
ACTIVE: set[Call[Any]] = set()


def running(keywords: Mapping[str, Any]) -> str:
    every, address = keywords.get("checkpoint_every"), keywords.get("ray")
    is_time = every is None or (isinstance(every, (int, float)) and 0.01 <= every <= 1e7)
    require(is_time, "checkpoint_every", "must be from 0.01 to 10,000,000 seconds.")
    ray = [address]
    for name, usual in [("ray_cpus", 1), ("ray_gpus", 0), ("shared_paths", False)]:
        require(address or keywords.get(name) is None, name, "is only for a cluster. Give `ray` too.")
        ray.append(usual if keywords.get(name) is None else keywords[name])
    return to_json({"threads": keywords.get("threads"), "checkpoint_every": every, "ray": address and ray})


class Call(Generic[T]):
    def __init__(
        self,
        work: Callable[[_native.Work], T],
        settings: Mapping[str, Any],
        objects: Objects,
        keywords: Mapping[str, Any],
    ) -> None:
        """The work begins with the first `advance`."""
        self.monitor, self.objects, self.display = (
            _native.Monitor(),
            objects,
            Display(keywords.get("verbose", True)),
        )
        self.lines: list[dict[str, Any]] = []
        #: Where it writes, once it does.
        self.folder: str | None = None
        self.has_ended = self.is_cancelled = False
        self.found: list[T] = []
        self.remarks: list[tuple[str, str]] = []
        self.error: BaseException | None = None
        given = to_json({key: value for key, value in settings.items() if value is not None})
        native = _native.Work(
            given, running(keywords), objects.tables, (objects, sys.executable), self.monitor
        )
        self.thread = threading.Thread(target=self.run, args=(work, native), name="offbeat", daemon=True)

    def run(self, work: Callable[[_native.Work], T], native: _native.Work) -> None:
        try:
            self.found.append(work(native))
        except BaseException as error:  # noqa: BLE001 - the caller's thread raises it.
            self.error = error
        try:
            self.objects.close()
        except Exception as error:  # noqa: BLE001 - it must not cost the result.
            self.remarks.append(("warning", f"a callback raised {error!r} as it closed."))
        finally:
            ACTIVE.discard(self)
            self.monitor.end()

    def look(self, seconds: float) -> None:
        state = json.loads(self.monitor.wait(seconds))
        self.lines += state["lines"]
        self.folder, self.has_ended = state["folder"], state["has_ended"]
        for remark in state["remarks"] + (self.remarks if self.has_ended else []):
            self.display.say(*remark)
        if state["progress"] and not self.has_ended:
            self.display.progress(**state["progress"])

    def cancel(self) -> None:
        self.is_cancelled = True
        self.monitor.cancel()

    def advance(self, lines: int | None = None) -> None:
        """Until it has given so many lines of metrics in all, or has ended."""
        self.require_outside()
        with waiting():
            self.wait(lines)

    def require_outside(self) -> None:
        if self.objects.is_serving():
            raise InputError(
                "a run cannot wait for itself. In a callback, call `run.stop()` on its second argument."
            )

    def wait(self, lines: int | None) -> None:
        self.monitor.allow(lines)
        try:
            if self.thread.ident is None:
                wait_for_cancelled()
                ACTIVE.add(self)
                self.thread.start()
            while not self.has_ended and (lines is None or len(self.lines) < lines):
                self.look(LOOK)
        except KeyboardInterrupt:
            self.cancel()
            self.look(GRACE)
            raise Interrupted("The work was interrupted.") from None
        except BaseException:
            # Such as a warning that was made an error.
            self.cancel()
            raise
        finally:
            self.display.clear()
        self.objects.pause()

    def result(self) -> T:
        self.advance()
        if self.error:
            if not isinstance(self.error, Error):
                raise self.error
            # What the user's own code raised says more than the frames of this package.
            raise self.error.with_traceback(None) from next(reversed(self.objects.errors), None)
        return self.found[0]


def wait_for_cancelled() -> None:
    """One that was interrupted may still be writing its checkpoint."""
    for call in list(ACTIVE):
        if (
            call.is_cancelled
            and call.thread is not threading.current_thread()
            and not call.objects.is_serving()
        ):
            with waiting():
                call.thread.join()


@atexit.register
def cancel_all() -> None:
    for call in list(ACTIVE):
        call.cancel()
    wait_for_cancelled()
