"""What a call has of the caller's memory: tables, an environment, callbacks and policies."""

from __future__ import annotations

import contextlib
import re
import sys
from collections.abc import Callable, Mapping
from typing import Any

from offbeat import _native
from offbeat.errors import require
from offbeat.frames import is_path, to_table
from offbeat.keywords import is_kept_by_a_job, path_of

IN_MEMORY = "memory:"


def name_of(found: Any) -> str:
    name = getattr(getattr(found, "spec", None), "id", None) or getattr(
        found, "__name__", type(found).__name__
    )
    return re.sub(r"[<>]", "", str(name))


def generators() -> Any:
    """None until the library has imported its bridge."""
    return getattr(sys.modules.get("offbeat_bridge.local"), "GENERATORS", None)


def waiting() -> contextlib.AbstractContextManager[None]:
    """An environment, a callback or a policy that calls the package lets others be served meanwhile."""
    return generators().released() if generators() else contextlib.nullcontext()


class Objects:
    def __init__(self) -> None:
        self.tables: dict[str, _native.Table] = {}
        #: By the role or the key that the bridge asks for.
        self.served: dict[str, Any] = {}
        #: Those that they have raised.
        self.errors: list[BaseException] = []

    def log(self, data: Any, keyword: str) -> list[Any] | None:
        """How a job names one table or path, or a list of either."""
        if data is None:
            return None
        parts = list(data) if isinstance(data, (list, tuple)) else [data]
        require(parts, keyword, "is empty. Give a frame or a path.")
        if all(map(is_path, parts)):
            return [path_of(part, keyword) for part in parts]
        names = [keyword if len(parts) == 1 else f"{keyword}[{at}]" for at in range(len(parts))]
        self.tables |= {name: to_table(part, keyword) for name, part in zip(names, parts, strict=True)}
        return [IN_MEMORY + name for name in names]

    def env(self, env: Any, config: Any) -> dict[str, Any]:
        """The keys of a job. An object gets those of its settings that a job cannot hold beside it."""
        require(config is None or isinstance(config, Mapping), "env_config", "must be a dictionary.")
        if env is None or isinstance(env, str):
            return {"env.id": env, "env.config": config}
        remedy = "Give one, a function that makes one, or a name."
        require(callable(env) or hasattr(env, "step"), "env", f"is no environment. {remedy}")
        kept = {key: own for key, own in (config or {}).items() if is_kept_by_a_job({key: own})}
        self.served["env"] = env, {key: own for key, own in (config or {}).items() if key not in kept}
        return {"env.id": IN_MEMORY + name_of(env), "env.config": kept or None}

    def callbacks(self, callbacks: Any) -> str | None:
        if not callbacks:
            return None
        self.served["hooks"] = list(callbacks) if isinstance(callbacks, (list, tuple)) else [callbacks]
        return IN_MEMORY + "callbacks"

    def connect(self) -> Callable[[bytes], object]:
        """The library has imported its bridge by now."""
        return sys.modules["offbeat_bridge.local"].Local(self.served, self.errors).serve  # type: ignore[no-any-return]

    def pickled_env(self) -> str:
        """cloudpickle, which comes with Gymnasium, can send what was defined in a notebook."""
        import base64
        import pickle

        import cloudpickle

        return base64.b64encode(pickle.dumps((sys.path, cloudpickle.dumps(self.served.get("env"))))).decode()

    def is_serving(self) -> bool:
        """Whether this thread is inside one of them."""
        local = generators() and generators().served_here()
        return bool(local and local.objects is self.served)

    def pause(self) -> None:
        """The caller's own code runs next."""
        if "env" in self.served and generators():
            generators().give_back()

    def close(self) -> None:
        self.pause()
        for callback in self.served.get("hooks", []):
            if not isinstance(callback, type):
                getattr(callback, "close", lambda: None)()
