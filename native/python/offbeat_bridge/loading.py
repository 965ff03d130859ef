"""Finds the user's class or function, and calls it with its settings."""

from __future__ import annotations

import base64
import copy
import importlib.util
import inspect
import itertools
import os
import pickle
import re
import sys
from collections.abc import Callable
from pathlib import Path
from types import ModuleType
from typing import Any

from offbeat_bridge.wire import Refusal

#: Names of a parameter that takes all settings at once.
WHOLE = re.compile(r"(env_?)?(conf(ig)?|cfg|context|ctx|params|settings|options|args)", re.IGNORECASE)


class Settings(dict[str, Any]):
    """A dictionary with the attributes that environments for RLlib expect of theirs."""

    worker_index = vector_index = num_workers = 0


def import_file(file: Path) -> ModuleType:
    """The file may import those beside it and those of its package, and its `__main__` part does not run."""
    packages = list(itertools.takewhile(lambda folder: (folder / "__init__.py").is_file(), file.parents))
    sys.path.insert(0, str(file.parent))
    sys.argv = [str(file)]
    if packages and all(package.name.isidentifier() for package in packages):
        sys.path.insert(0, str(packages[-1].parent))
        return importlib.import_module(".".join([*(package.name for package in packages[::-1]), file.stem]))
    name = file.stem if file.stem not in sys.modules else f"{file.stem}_"
    spec = importlib.util.spec_from_file_location(name, file)
    assert spec is not None and spec.loader is not None
    sys.modules[name] = module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def find(file: str, name: str, fits: Callable[[Any], bool]) -> Any:
    if not os.path.isfile(file):
        raise Refusal("there is no such file. Check the path, which for a moved run is in its job.toml.")
    module = import_file(Path(os.path.abspath(file)))
    found = getattr(module, name, None)
    if not fits(found):
        own = [
            key for key, one in vars(module).items() if getattr(one, "__module__", None) == module.__name__
        ]
        raise Refusal(f"the file has no class or function {name!r}. It has: {', '.join(own) or 'none'}.")
    return found


def load(file: str, name: str) -> Callable[..., Any]:
    return find(file, name, callable)  # type: ignore[no-any-return]


def given(spec: dict[str, Any]) -> Any:
    """The caller's own object, which a worker gets pickled with the caller's search path."""
    found = spec.get("object")
    if spec.get("pickle"):
        sys.path[:], pickled = pickle.loads(base64.b64decode(spec["pickle"]))
        found = pickle.loads(pickled)
    if found is None:
        raise Refusal("it was an object in Python's memory. Give it again.")
    return found


def as_maker(env: Any, config: dict[str, Any]) -> Callable[..., Any]:
    """An environment that is made already is copied, and never stepped itself."""
    if isinstance(env, type) or (callable(env) and not hasattr(env, "step")):
        return env  # type: ignore[no-any-return]
    if config:
        raise Refusal("it is made already, so `env_config` has no effect. Give its class, or leave that out.")

    def make() -> Any:
        try:
            return copy.deepcopy(env)
        except TypeError as error:
            raise Refusal(f"it cannot be copied ({error}). Give a function that makes it.") from None

    return make


def takes_a_dictionary(parameters: list[inspect.Parameter], config: dict[str, Any]) -> bool:
    first = parameters[0] if parameters else None
    if first is None or first.kind not in (first.POSITIONAL_ONLY, first.POSITIONAL_OR_KEYWORD):
        return False
    if config.keys() & {parameter.name for parameter in parameters}:
        return False
    is_needed = first.default is first.empty
    if WHOLE.fullmatch(first.name) or isinstance(first.default, dict):
        return is_needed or bool(config)
    is_unused = first.name.startswith("_")
    return (bool(config) or is_unused) and len(parameters) == 1 and (is_needed or first.default is None)


def construct(maker: Callable[..., Any], config: dict[str, Any], index: int, evaluates: bool) -> Any:
    """Each copy gets settings of its own, since some environments change them."""
    settings = Settings(copy.deepcopy(config))
    # Some take a port or a folder from these, so no two copies of a run have the same pair.
    settings.worker_index, settings.vector_index = (0, index) if evaluates else (index + 1, 0)
    signature = inspect.signature(maker)
    if takes_a_dictionary(list(signature.parameters.values()), config):
        return maker(settings)
    try:
        signature.bind(**settings)
    except TypeError as error:
        raise Refusal(
            f"`env.config` does not fit its parameters {signature}: {error}. Give those keys."
        ) from None
    return maker(**settings)


def make_gym(name: str, config: dict[str, Any], time_limit: int | None) -> Any:
    import gymnasium

    # The command checks every step itself.
    own: dict[str, Any] = {"disable_env_checker": True} | (
        {"max_episode_steps": time_limit} if time_limit else {}
    )
    try:
        return gymnasium.make(name, **copy.deepcopy(config) | own)
    except gymnasium.error.Error as error:
        raise Refusal(f"{error} For an environment of your own, write python:FILE.py:NAME.") from None
