"""A worker's life: one spec to open, requests until an empty one or a hang-up, and an error if there is one."""

from __future__ import annotations

import contextlib
import json
import sys
import traceback
from typing import TYPE_CHECKING, Any

from offbeat_bridge.supervisor import watch_over_a_fork
from offbeat_bridge.wire import Refusal, Wire

if TYPE_CHECKING:
    from offbeat_bridge.cluster import Cluster
    from offbeat_bridge.function import Function
    from offbeat_bridge.hooks import Hooks
    from offbeat_bridge.worker import Worker


def explain(error: BaseException) -> str:
    if isinstance(error, Refusal):
        return str(error)
    found = traceback.TracebackException.from_exception(error)
    own = [frame for frame in found.stack if not frame.filename.startswith(("<offbeat_bridge", "<frozen"))]
    found.stack = traceback.StackSummary.from_list(own)
    text = "".join(found.format()).rstrip()
    if isinstance(error, ModuleNotFoundError):
        return (
            f"the Python at {sys.executable} has no package {error.name!r}. Install it there, or set "
            f"OFFBEAT_PYTHON to an interpreter that has it.\n{text}"
        )
    return f"it raised an exception. Correct the code that this names:\n{text}"


def restore(value: dict[str, Any]) -> Any:
    """What JSON could not hold of `env.config`. A date stays text, as it was written."""
    return float(value["$float"]) if "$float" in value else value.get("$date", value)


def start(wire: Wire, spec: dict[str, Any]) -> Cluster | Function | Hooks | Worker:
    # Imported only now, so that a missing package is reported, and hooks need none.
    if spec["role"] == "hooks":
        from offbeat_bridge.hooks import Hooks

        return Hooks(wire, spec)
    if spec["role"] == "function":
        from offbeat_bridge.function import Function

        return Function(wire, spec)
    if spec["role"] == "cluster":
        from offbeat_bridge.cluster import Cluster

        return Cluster(wire, spec)
    from offbeat_bridge.worker import Worker

    return Worker(wire, spec)


def main() -> None:
    watch_over_a_fork()
    wire, servant = Wire(), None
    try:
        servant = start(wire, json.loads(wire.receive() or "", object_hook=restore))
        wire.send_json(servant.open())
        while request := wire.receive():
            servant.serve(request)
        servant.close()
        wire.send_json(None)
    except BaseException as error:  # noqa: BLE001 - even an exit by the user's code is reported.
        with contextlib.suppress(OSError):
            wire.send(b"E", ((servant.when() if servant else "") + explain(error)).encode(errors="replace"))
    if servant:
        servant.close()
