"""Runs an ONNX file as a policy: one that Offbeat exported, or any whose first output is the action."""

from __future__ import annotations

import json
import os
from typing import Any

import numpy as np

from offbeat_bridge.wire import Refusal

TYPES = {
    "tensor(float)": "float32",
    "tensor(double)": "float64",
    "tensor(int64)": "int64",
    "tensor(string)": "object",
}
BLANK = "(blank)"


def label(cell: Any) -> str:
    """As labels are compared."""
    if cell is None or cell != cell:  # noqa: PLR0124
        return BLANK
    try:
        return repr(float(cell))
    except ValueError:
        return " ".join(cell.split()).casefold()


def numbers(name: str, cells: Any) -> Any:
    if cells.dtype == object:
        raise Refusal(f"it takes numbers, and {name!r} holds labels. Name its own inputs, in its order.")
    return cells


class OnnxPolicy:
    def __init__(self, file: str) -> None:
        if not os.path.isfile(file):
            raise Refusal("there is no such file. Check the path.")
        import onnxruntime

        try:
            self.session = onnxruntime.InferenceSession(file, providers=["CPUExecutionProvider"])
        except Exception as error:  # noqa: BLE001 - its errors share no class.
            raise Refusal(f"ONNX Runtime cannot open it ({error}). Export it again.") from None
        self.inputs = self.session.get_inputs()
        metadata = self.session.get_modelmeta().custom_metadata_map
        is_exported = {"obs_names", "action_labels"} <= metadata.keys()
        self.own = {key: json.loads(value) for key, value in metadata.items()} if is_exported else {}
        if self.own.get("earlier"):
            raise Refusal("it has a history. Judge the run folder that it was exported from.")
        #: The flags of categories, each with its column and its label.
        self.flags = {
            f"{own['name']}={one}": (own["name"], label(one))
            for own in self.own.get("categories", [])
            for one in own["labels"]
        }
        names = [self.flags.get(name, [name])[0] for name in self.own.get("obs_names", [])]
        self.columns = list(dict.fromkeys(names)) or [own.name for own in self.inputs if len(self.inputs) > 1]

    def exported(self, name: str, columns: dict[str, Any]) -> Any:
        if name in self.flags:
            source, wanted = self.flags[name]
            return np.array([label(cell) == wanted for cell in columns[source]])
        if name in self.own["codes"]:
            codes = {label(own): code for code, own in enumerate(self.own["codes"][name])}
            return np.array([codes.get(label(cell), -1) for cell in columns[name]])
        return numbers(name, columns[name])

    def feeds(self, columns: dict[str, Any], previous: dict[str, Any], rows: int) -> list[Any]:
        if self.own:
            before = [own if own.dtype != object else np.full(rows, np.nan) for own in previous.values()]
            return [
                np.stack([self.exported(name, columns) for name in self.own["obs_names"]], 1),
                np.transpose(before),
            ]
        if self.columns:
            return [columns[own.name].reshape([rows] + [1] * (len(own.shape) - 1)) for own in self.inputs]
        width = self.inputs[0].shape[-1]
        if isinstance(width, int) and width != len(columns):
            raise Refusal(f"it takes {width} numbers. Name its own inputs, in its order.")
        return [np.stack([numbers(name, cells) for name, cells in columns.items()], 1)]

    def answer(self, columns: dict[str, Any], previous: dict[str, Any], rows: int) -> Any:
        feeds = {
            own.name: cells.astype(TYPES.get(own.type, "float32"))
            for own, cells in zip(self.inputs, self.feeds(columns, previous, rows))
        }
        found = np.asarray(self.session.run(None, feeds)[0]).reshape(rows, -1).astype(object)
        for at, labels in enumerate(self.own.get("action_labels", [])):
            if labels:
                found[:, at] = [labels[int(code)] for code in found[:, at]]
        return found
