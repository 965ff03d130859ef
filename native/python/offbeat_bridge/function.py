"""Asks the user's policy about a table. Requests and replies are JSON."""

from __future__ import annotations

import inspect
import json
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from offbeat_bridge.loading import find, given
from offbeat_bridge.onnx_policy import OnnxPolicy, numbers
from offbeat_bridge.wire import Refusal, Wire


def column(cells: list[Any]) -> Any:
    """Numbers with NaN for a blank, or else labels with None."""
    return np.array(cells, object if any(isinstance(cell, str) for cell in cells) else float)


def as_frame(columns: dict[str, Any], rows: int) -> Any:
    try:
        import pandas
    except ImportError:
        return columns
    return pandas.DataFrame(columns, index=range(rows))


def in_order(answer: Any, rows: int) -> Any:
    """A function may have sorted or grouped the rows of its frame."""
    is_moved = hasattr(answer, "sort_index") and len(answer) == rows and answer.index.isin(range(rows)).all()
    return answer.sort_index() if is_moved and answer.index.is_unique else answer


def by_row(answer: Any, actions: list[str], rows: int) -> list[list[Any]]:
    answer = (
        tuple(in_order(own, rows) for own in answer) if isinstance(answer, tuple) else in_order(answer, rows)
    )
    if hasattr(answer, "keys") and all(name in answer for name in actions):
        answer = tuple(answer[name] for name in actions)
    if isinstance(answer, tuple) and len(answer) == len(actions):
        answer = np.stack([np.broadcast_to(np.asarray(own, object).reshape(-1), rows) for own in answer], 1)
    table = np.asarray(answer, object)
    table = np.full(rows, table) if table.ndim == 0 else table
    if table.shape not in [(rows, len(actions))] + [(rows,)] * (len(actions) == 1):
        raise Refusal(
            f"it gave the shape {table.shape} for {rows} rows. Give each row a value for each of {actions}."
        )
    return [[plain(cell) for cell in row] for row in table.reshape(rows, -1)]


def plain(cell: Any) -> Any:
    cell = cell.item() if isinstance(cell, np.generic) else cell
    if isinstance(cell, float) and not math.isfinite(cell):
        return None
    return cell if cell is None or isinstance(cell, (int, float, str)) else str(cell)


def is_policy(found: Any) -> bool:
    return callable(found) or hasattr(found, "predict")


def for_matrix(model: Any) -> Callable[[Any], Any] | None:
    """Asks a model that takes the inputs as one matrix, and knows nothing of their names."""
    packages = {own.__module__.partition(".")[0] for own in type(model).__mro__}
    if "stable_baselines3" in packages:
        shape = (-1, *model.observation_space.shape)
        return lambda rows: model.predict(rows.reshape(shape), deterministic=True)[0]
    if "d3rlpy" in packages:
        return lambda rows: model.predict(rows.astype("float32"))
    is_unnamed = hasattr(model, "n_features_in_") and not hasattr(model, "feature_names_in_")
    return model.predict if is_unnamed else None


class Function:
    def __init__(self, wire: Wire, spec: dict[str, Any]) -> None:
        self.wire, self.spec = wire, spec
        self.columns: list[str] = []
        self.given: list[str] = []
        self.call: Callable[[dict[str, Any], dict[str, Any], int], Any]

    def open(self) -> list[str]:
        """Gives the columns that it is known to need."""
        if "name" not in self.spec and "key" not in self.spec:
            model = OnnxPolicy(self.spec["file"])
            self.call, self.columns = model.answer, model.columns
            return self.columns
        # The caller also says how to make a frame like its own.
        found, like = (
            given(self.spec)
            if "key" in self.spec
            else (find(self.spec["file"], self.spec["name"], is_policy), None)
        )
        if on_matrix := for_matrix(found):
            self.call = lambda columns, *_: on_matrix(np.stack([numbers(*own) for own in columns.items()], 1))
            return []
        self.columns = [str(name) for name in getattr(found, "feature_names_in_", [])]
        function = getattr(found, "predict", found)
        takes_previous = "previous" in inspect.signature(function).parameters

        def call(columns: dict[str, Any], previous: dict[str, Any], rows: int) -> Any:
            more = {"previous": as_frame(previous, rows)} if takes_previous else {}
            return function(like(columns) if like else as_frame(columns, rows), **more)

        self.call = call
        return self.columns

    def when(self) -> str:
        return f"given the inputs {self.given}, which the setting `obs` names, " if self.given else ""

    def serve(self, request: bytes) -> None:
        frame = json.loads(request)
        columns, actions = (
            {name: column(cells) for name, cells in frame["columns"]},
            [own["name"] for own in frame["actions"]],
        )
        self.given = list(columns)
        if missing := [name for name in self.columns if name not in columns]:
            raise Refusal(f"it lacks {missing}. Add them to the table, and to its inputs.")
        columns = {name: columns[name] for name in self.columns or columns}
        previous = dict(zip(actions, map(column, frame["previous"])))
        self.wire.send_json(by_row(self.call(columns, previous, frame["rows"]), actions, frame["rows"]))

    def close(self) -> None:
        self.given = []
