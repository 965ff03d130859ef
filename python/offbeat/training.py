"""Training, tuning and going on: to the end, or one report at a time."""

from __future__ import annotations

import functools
import json
import shutil
import tempfile
import weakref
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from offbeat import _native
from offbeat.call import Call, wait_for_cancelled
from offbeat.errors import Error, Failure, Interrupted, require
from offbeat.keywords import Learning, PathLike, Resuming, check, job_keys, path_of, require_count, to_json
from offbeat.objects import Objects
from offbeat.run import Run

if TYPE_CHECKING:
    from typing_extensions import Self, Unpack

Found = tuple[str, str, str]


class Temporary:
    """A folder that is removed once nothing refers to this, unless it is kept."""

    def __init__(self) -> None:
        self.path = Path(tempfile.mkdtemp(prefix="offbeat-"))
        self.keep = weakref.finalize(self, shutil.rmtree, self.path, ignore_errors=True).detach


def name_objects(objects: Objects, given: Mapping[str, Any], config: Any) -> dict[str, Any]:
    return objects.env(given["env"], config) | {
        "data.train": objects.log(given["data"], "data"),
        "data.eval": objects.log(given["eval_data"], "eval_data"),
        "hooks": objects.callbacks(given["callbacks"]),
    }


class Training:
    """A run that you advance. Use it in a `with` block, or end it with `stop` or `finish`.

    >>> with offbeat.start(env=make_env) as training:  # doctest: +SKIP
    ...     for metrics in training:
    ...         if metrics.get("episode_return", 0) > 400:
    ...             break
    >>> training.stop().policy  # doctest: +SKIP
    """

    def __init__(
        self,
        work: Callable[[_native.Work], Found],
        settings: Mapping[str, Any],
        given: Mapping[str, Any],
        keywords: Mapping[str, Any],
        temporary: Temporary | None = None,
    ) -> None:
        """Use `offbeat.start`."""
        objects = Objects()
        named = {
            key: value
            for key, value in name_objects(objects, given, keywords.get("env_config")).items()
            if value is not None
        }
        is_local = objects.tables or objects.served
        require(
            not (is_local and keywords.get("ray")),
            "ray",
            "its nodes cannot reach objects in memory. Give paths and names.",
        )
        self._call = Call(work, named | dict(settings), objects, keywords)
        self._resume = functools.partial(
            resume,
            **given,
            **{name: keywords[name] for name in ("verbose", "env_config") if name in keywords},
        )
        self._temporary, self._taken = temporary, 0
        self._run: Run | None = None
        weakref.finalize(self, self._call.cancel)

    def _open(self, folder: PathLike, text: str = "") -> Run:
        self._run = Run(folder, text)
        self._run._resume, self._run._temporary = self._resume, self._temporary
        return self._run

    def _keep(self, folder: str) -> str:
        if self._temporary:
            self._temporary.keep()
        again = (
            ", and the objects that it had" if self._call.objects.tables or self._call.objects.served else ""
        )
        return f"The run is kept. Go on with offbeat.resume({folder!r}){again}."

    def _advance(self, lines: int | None) -> None:
        try:
            self._call.advance(lines)
        except Interrupted:
            if not (folder := self._call.folder):
                raise
            error = Interrupted(self._keep(folder))
            error.run = self._open(folder)
            raise error from None

    def _result(self) -> tuple[dict[str, Any], str]:
        try:
            fields, text, _ = self._call.result()
            outcome = json.loads(fields)
            if outcome.get("diverged"):
                raise Failure(outcome["diverged"])
            return outcome, text
        except Error as error:
            # Before its first line of metrics, a run has learned nothing to keep.
            if (folder := self._call.folder) and (self._call.lines or Path(folder, "study.json").exists()):
                error.args = (f"{error}\n{self._keep(folder)}", *error.args[1:])
                error.run = self._open(folder)
            raise

    def step(self) -> dict[str, Any] | None:
        """Trains up to the next line of metrics and gives it, or None once the run has ended."""
        self._advance(self._taken + 1)
        if len(self._call.lines) == self._taken:
            self.finish()
            return None
        self._taken += 1
        return self.report()

    def report(self) -> dict[str, Any]:
        """The last value of each metric so far, such as `step` and `episode_return`."""
        return {name: value for line in self._call.lines[: self._taken] for name, value in line.items()}

    def finish(self) -> Run:
        """Trains to the end."""
        if self._run:
            return self._run
        self._advance(None)
        if self._call.is_cancelled and isinstance(self._call.error, Interrupted):
            if not self._call.folder:
                raise Failure("the run was stopped before it had begun.")
            return self._open(self._call.folder)
        outcome, text = self._result()
        return self._open(outcome["run"], text)

    def stop(self) -> Run:
        """Ends it here, with its policy so far and a checkpoint, and without a verdict."""
        self._call.require_outside()
        self._call.cancel()
        return self.finish()

    def __iter__(self) -> Iterator[dict[str, Any]]:
        return iter(self.step, None)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, *_: object) -> None:
        self._call.cancel()
        if kind is None:
            wait_for_cancelled()


def begin(given: Mapping[str, Any], keywords: Mapping[str, Any], study: Mapping[str, Any] | None) -> Training:
    check(keywords, Learning)
    require(study is not None or not keywords.get("ray"), "ray", "is only for `tune`. Leave it out.")
    file, out = (
        None if keywords.get(name) is None else path_of(keywords[name], name) for name in ("job", "out")
    )
    overwrite = bool(keywords.get("overwrite"))
    require(out or not overwrite, "overwrite", "has no effect without `out`.")
    temporary = None if out else Temporary()

    def work(native: _native.Work) -> Found:
        return native.train(
            file, temporary.path if temporary else Path(out or "").absolute(), overwrite, study is not None
        )

    settings = job_keys(keywords, given["data"] is not None or given["env"] is None) | dict(study or {})
    return Training(work, settings, given, keywords, temporary)


def start(
    data: Any = None,
    *,
    env: Any = None,
    eval_data: Any = None,
    callbacks: Any = None,
    **keywords: Unpack[Learning],
) -> Training:
    """As `train`, but you advance the run one line of metrics at a time, and may stop it."""
    return begin({"data": data, "eval_data": eval_data, "env": env, "callbacks": callbacks}, keywords, None)


def train(
    data: Any = None,
    *,
    env: Any = None,
    eval_data: Any = None,
    callbacks: Any = None,
    **keywords: Unpack[Learning],
) -> Run:
    """Learns a policy from a log and judges it, or learns one in an environment.

    `data` and `eval_data` are each a frame, a dictionary of arrays, a path, or a list of those. `env` is an environment, a
    class or a function that makes one, or a name such as `"gym:CartPole-v1"`. `callbacks` have `on_episode_end` or
    `on_iteration`. The other keywords are the command's flags: see `offbeat.keywords.Learning`.
    """
    return start(data, env=env, eval_data=eval_data, callbacks=callbacks, **keywords).finish()


def tune(
    data: Any = None,
    *,
    search: Mapping[str, Sequence[Any] | Mapping[str, Any]] | None = None,
    trials: int | None = None,
    metric: str | None = None,
    env: Any = None,
    eval_data: Any = None,
    callbacks: Any = None,
    **keywords: Unpack[Learning],
) -> Run:
    """Searches for the best settings, and judges the winner on what no trial saw.

    `search` has, by a job's dotted key, a list of choices or a range such as `{"log_uniform": [1e-4, 1e-2]}`. Online,
    `metric` names one that a callback logs, to be made large in place of the return. All else is as for `train`.
    """
    require(
        search is None or isinstance(search, Mapping),
        "search",
        "must be a dictionary by a job's dotted keys.",
    )
    for key, own in (search or {}).items():
        remedy = "Give a list of choices, or a range such as {'uniform': [0, 1]}."
        require(isinstance(own, (list, range, Mapping)), f"search[{key!r}]", f"is {own!r}. {remedy}")
    ranges = {
        key: {"choice": own} if isinstance(own, (list, range)) else own for key, own in (search or {}).items()
    }
    study = {"search": ranges or None, "tune.trials": trials, "tune.metric": metric}
    given = {"data": data, "eval_data": eval_data, "env": env, "callbacks": callbacks}
    return begin(given, keywords, {key: own for key, own in study.items() if own is not None}).finish()


def resume(
    folder: PathLike | Run,
    data: Any = None,
    *,
    steps: int | None = None,
    trials: int | None = None,
    previous: bool = False,
    device: str | None = None,
    env: Any = None,
    eval_data: Any = None,
    callbacks: Any = None,
    **keywords: Unpack[Resuming],
) -> Run:
    """Goes on with a run or a study that was cut off, or makes it longer. Give again whatever it had in memory."""
    check(keywords, Resuming)
    for name, total in {"steps": steps, "trials": trials}.items():
        require_count(1 if total is None else total, name, 1)
    asked = to_json({"steps": steps, "trials": trials, "previous": bool(previous), "device": device})
    given = {"data": data, "eval_data": eval_data, "env": env, "callbacks": callbacks}
    path = Path(path_of(folder, "folder")).absolute()
    return Training(lambda work: work.resume(path, asked), {}, given, keywords).finish()
