"""A run or a study, finished or not, with its folder."""

from __future__ import annotations

import functools
import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

from offbeat import _native
from offbeat.call import wait_for_cancelled
from offbeat.display import as_html, printable
from offbeat.errors import InputError, require
from offbeat.keywords import PathLike, path_of
from offbeat.policy import Policy
from offbeat.results import Best, Candidate, Evaluation, MaybeNone, Record, Simulation, Trial


class Run(Record):
    """What training or tuning has found. A field is None where it does not apply, or the run has not finished."""

    algo: str | None
    steps: int | None
    kept_step: int | None
    train_seconds: float | None
    device: str | None
    recommendation: str | None
    candidates: list[Candidate] | None
    simulation: Simulation | MaybeNone
    #: Of a study.
    best: Best | MaybeNone
    trials: list[Trial] | None
    importance: list[dict[str, Any]] | None
    reasons: list[str] | None

    def __init__(self, folder: PathLike, text: str = "") -> None:
        """Use `offbeat.load`."""
        #: It is temporary unless `out` was given, or the run was saved.
        self.folder = Path(path_of(folder, "path")).absolute()
        super().__init__(json.loads(self._read("outcome.json") or "{}"))
        self._text = printable(text).strip()
        #: What goes on with the objects that it was trained with, and what removes its temporary folder.
        self._resume: Callable[..., Run] | None = None
        self._temporary: object = None

    def _read(self, name: str) -> str | None:
        wait_for_cancelled()
        file = self.folder / name
        return file.read_text("utf-8") if file.is_file() else None

    @functools.cached_property
    def evaluation(self) -> Evaluation | MaybeNone:
        """The verdict from a log, or None."""
        if not self._fields.get("evaluation"):
            return None
        return Evaluation._of((json.dumps(self._fields["evaluation"]), self._text, self.report or ""))

    @functools.cached_property
    def policies(self) -> dict[str, Policy]:
        """By name."""
        wait_for_cancelled()
        if self.trials is not None and not self.best:
            raise InputError(" ".join(["the study has no winner.", *(self.reasons or [])]))
        return {own.name or "policy": own for own in map(Policy, _native.read_policies(self.folder))}

    @property
    def policy(self) -> Policy:
        """Its only one."""
        if len(self.policies) > 1:
            raise InputError(f"this run has the policies {list(self.policies)}. Take one of `policies`.")
        return next(iter(self.policies.values()))

    @property
    def metrics(self) -> list[dict[str, Any]]:
        """The lines of its learning curves."""
        return [json.loads(line) for line in (self._read("metrics.jsonl") or "").splitlines()]

    @property
    def report(self) -> str | None:
        """As HTML."""
        return self._read("report.html")

    def save(self, folder: PathLike, *, overwrite: bool = False) -> None:
        """Copies it to a run folder, which the command opens too. From then on, that is its folder."""
        wait_for_cancelled()
        folder = path_of(folder, "folder")
        if Path(folder).resolve() != self.folder.resolve():
            _native.copy_run(self.folder, folder, overwrite)
            self.folder, self._temporary = Path(folder).absolute(), None

    def resume(self, *, steps: int | None = None, trials: int | None = None, **keywords: Any) -> Run:
        """Goes on in its folder with the objects that it had, up to a new total of `steps` or `trials`."""
        if self._resume is None:
            raise InputError("this run was loaded. Go on with `offbeat.resume(folder)`.")
        found = self._resume(self.folder, steps=steps, trials=trials, **keywords)
        found._temporary = self._temporary
        return found

    def __repr__(self) -> str:
        if self._text or self._fields.get("evaluation"):
            return self._text or repr(self.evaluation)
        return f"<Run in {self.folder}>"

    def _repr_html_(self) -> str:
        return as_html(repr(self), self.report)

    def __reduce__(self) -> Any:
        require(not self._temporary, "run", "is in a temporary folder. Save it first, or pickle its policy.")
        return Run, (self.folder, self._text)


def load(path: PathLike) -> Run:
    """Opens a run folder, or a policy file as a run that has only its `policy`."""
    run = Run(path)
    if not (run.folder / "study.json").exists():
        _ = run.policies
    return run
