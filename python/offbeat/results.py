"""The fields of the command's JSON, as typed attributes. docs/commands.md says what each holds."""

from __future__ import annotations

import functools
import json
import types
import typing
from collections.abc import Callable
from pathlib import Path
from typing import Any, Literal, NamedTuple, TypeAlias

from offbeat.display import as_html, printable
from offbeat.errors import require
from offbeat.keywords import PathLike, path_of

if typing.TYPE_CHECKING:
    from typing_extensions import Self

Verdict = Literal["better", "worse", "no_clear_difference", "cannot_tell"]
#: None only where there is no verdict or no such part, so a type checker does not ask for a test at each use.
MaybeNone: TypeAlias = Any
hints: Callable[[type], dict[str, Any]] = functools.cache(typing.get_type_hints)


class Interval(NamedTuple):
    """An estimate with its 95% interval."""

    value: float
    low: float
    high: float


def typed(value: Any, kind: Any) -> Any:
    if isinstance(kind, types.UnionType) or typing.get_origin(kind) is typing.Union:
        kind = typing.get_args(kind)[0]
    if value is None or kind is None:
        return value
    if typing.get_origin(kind) is list:
        return [typed(own, typing.get_args(kind)[0]) for own in value]
    if kind is Interval:
        return Interval(**value)
    return kind(value) if type(kind) is type and issubclass(kind, Record) else value


class Record:
    """A field that the JSON leaves out is None."""

    def __init__(self, fields: dict[str, Any]) -> None:
        self._fields = fields
        for name, kind in hints(type(self)).items():
            setattr(self, name, typed(fields.get(name), kind))

    def to_dict(self) -> dict[str, Any]:
        """As the command's `--json` prints it."""
        return self._fields

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Record) and self._fields == other._fields

    def __repr__(self) -> str:
        return f"{type(self).__name__}({', '.join(f'{name}={getattr(self, name)!r}' for name in hints(type(self)))})"


class Result(Record):
    """It prints as the command's text, and draws itself in a notebook."""

    _text, _page = "", ""

    @classmethod
    def _of(cls, found: tuple[str, str, str]) -> Self:
        own = cls(json.loads(found[0]))
        vars(own).update(_text=printable(found[1]).strip(), _page=found[2])
        return own

    def __repr__(self) -> str:
        return self._text or super().__repr__()

    def _repr_html_(self) -> str:
        return as_html(repr(self), self._page)


class Limit(Record):
    """The share of the time beyond a limit, or the mean spend of a budget."""

    name: str
    behaviour: Interval | None
    policy: Interval | None


class Segment(Record):
    label: str
    rows: int
    gain: Interval | None


class BudgetPoint(Record):
    spend: float
    gain: Interval


class Worth(Record):
    unit: str
    per: str
    gain: Interval


class Change(Record):
    action: str
    label: str | None
    behaviour: float
    policy: float
    distance: float | None


class Leaf(Record):
    when: str
    action: str
    share: float
    gain: Interval | None


class Rule(Record):
    algo: str
    lines: list[str]
    leaves: list[Leaf]
    gives_up: Interval | None


class Confirmation(Record):
    unit: Literal["decision", "cluster", "episode", "block"]
    size: int
    block_rows: int | None
    seconds: float | None
    gain: float


class Comparison(Record):
    is_randomised: bool
    unit: str
    units: list[int]
    rows: list[int]
    followed: float | None
    promised: Interval | None
    adjusted_by: int


class Shift(Record):
    name: str
    before: float
    now: float
    shift: float
    outside: float


class Drift(Record):
    drifted: bool
    inputs: list[Shift]


class Estimator(Record):
    name: str
    value: float | None
    low: float | None
    high: float | None
    note: str
    gain: Interval | None
    ess: float | None
    counted: bool


class Answer(Record):
    gain: Interval | None
    obs: list[str]


class Question(Record):
    columns: list[str]
    are_inputs: bool
    if_before: Answer
    if_after: Answer


class Latest(Record):
    episodes: int
    behaviour: Interval | None
    gain: Interval | None


class Experiment(Record):
    variation: float
    spreads: list[float]
    episodes: int
    steps: int
    detectable_gain: float | None


class Process(Record):
    hold: int
    row_seconds: float | None
    gain_per_hour: Interval | None


class Decisions(Record):
    reward: str
    clusters: dict[str, Any] | None
    logged_probabilities: bool
    untried: float
    robustness: dict[str, Any] | None


class Evaluation(Result):
    """A verdict. Its figures are per decision, per episode or per block; `gain_per_step` is per row."""

    verdict: Verdict
    reasons: list[str]
    behaviour: Interval | MaybeNone
    policy: Interval | MaybeNone
    gain: Interval | MaybeNone
    gain_per_step: Interval | MaybeNone
    episodes: int
    steps: int
    block: int | None
    cross_fitted: bool
    estimators: list[Estimator]
    questions: list[Question]
    latest: Latest | None
    trial: Experiment | None
    decisions: Decisions | None
    process: Process | None
    limits: list[Limit]
    budget: list[Limit]
    budget_curve: list[BudgetPoint]
    segments: list[Segment]
    worth: Worth | None
    actions: list[Change]
    rule: Rule | None
    confirmation: Confirmation | None
    drift: Drift | None
    against: str | None
    comparison: Comparison | None
    back_test: dict[str, Any] | None

    def __repr__(self) -> str:
        return self._text or printable(
            "\n".join([f"{self.verdict}, with the gain {self.gain}", *self.reasons])
        )

    def save_report(self, path: PathLike) -> None:
        """Writes the report to a new file."""
        path = path_of(path, "path")
        require(not Path(path).exists(), "path", f"{path} exists already. Give another name.")
        Path(path).write_text(self._page, encoding="utf-8")


class Finding(Record):
    severity: str
    message: str
    file: str | None
    line: int | None
    episode: int | None
    row: int | None
    field: str | None


class Column(Record):
    name: str
    min: float | None
    mean: float | None
    max: float | None


class Summary(Result):
    """What a log holds, and what is wrong with it."""

    episodes: int
    steps: int
    obs_dim: int
    action_kind: str
    mean_episode_return: float
    obs_mean: list[float | None]
    warnings: list[str]
    findings: list[Finding]
    files: int
    min_length: int
    max_length: int
    terminated: int
    truncated: int
    incomplete: int
    time_limit: int | None
    block: int | None
    has_probabilities: bool
    chain_breaks: int
    action_space: dict[str, Any]
    labels: dict[str, Any] | None
    obs: list[Column]
    actions: list[Column]
    reward: Column

    def __repr__(self) -> str:
        return printable("\n\n".join([self._text, *self.warnings]))


class Rollout(Result):
    """The returns of episodes in an environment, summed over its agents."""

    episodes: int
    mean_return: float
    returns: list[float]
    policies: dict[str, dict[str, float]]


class Candidate(Record):
    name: str
    algo: str
    params: dict[str, Any]
    chosen: bool
    gain: Interval | None
    note: str | None


class Simulation(Record):
    env: str
    episodes: int
    policy: Interval
    behaviour: Interval | None
    gain: Interval | None


class Trial(Record):
    trial: int
    params: dict[str, Any]
    seed: int
    status: Literal["running", "complete", "stopped", "unjudged", "failed"]
    score: float | None
    estimate: Interval | None
    steps: int
    reason: str | None
    rungs: list[dict[str, Any]]


class Best(Record):
    trial: int
    score: float
    params: dict[str, Any]
