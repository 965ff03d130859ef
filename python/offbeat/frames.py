"""Takes tables of pandas, polars, pyarrow and numpy in, and gives columns back in the same kind."""

from __future__ import annotations

import importlib.util
import os
from collections.abc import Mapping
from typing import Any

from offbeat import _native
from offbeat.errors import require

Column = tuple[str, str, int | None, bytes | list[str | None]]
#: The types that the library takes, by numpy's kind, each with its letter.
TYPES = {"b": "?", "i": "q", "u": "q", "f": "d", "M": "M8[us]", "m": "m8[ns]"}


def package(data: object) -> str:
    found = {own.__module__.partition(".")[0] for own in type(data).__mro__}
    return next((name for name in ("pandas", "polars", "pyarrow", "numpy") if name in found), "")


def is_path(data: object) -> bool:
    return isinstance(data, (str, os.PathLike))


def is_table(data: Any) -> bool:
    """A frame, or an array with named fields."""
    if package(data) == "numpy":
        return bool(data.dtype.names)
    return hasattr(data, "columns") or (
        package(data) not in ("pandas", "polars") and hasattr(data, "__arrow_c_stream__")
    )


def is_blank(cell: Any) -> bool:
    return cell is None or cell != cell  # noqa: PLR0124


def collected(data: Any) -> Any:
    """One that can be read twice."""
    if type(data).__name__ == "LazyFrame":
        return data.collect()
    if hasattr(data, "read_all"):
        return data.read_all()
    if not package(data) and hasattr(data, "__arrow_c_stream__") and importlib.util.find_spec("pyarrow"):
        return importlib.import_module("pyarrow").table(data)
    return data


def column(name: object, values: Any, keyword: str) -> Column:
    import numpy as np

    if (
        package(values) == "pandas"
        and getattr(values.dtype, "type", object) is not object
        and not isinstance(values.dtype, np.dtype)
    ):
        values = values.astype(object)
    cells = np.asarray(values)
    require(
        cells.ndim > 0 and 0 not in cells.shape[1:],
        keyword,
        f"{name!r} is no column. Give a value for each row.",
    )
    width = int(np.prod(cells.shape[1:])) if cells.ndim > 1 else None
    if cells.dtype.kind not in TYPES:
        blanks = values.isna() if package(values) == "pandas" else [is_blank(cell) for cell in cells.flat]
        texts = cells.astype(str) if cells.dtype.kind == "S" else cells
        return (
            str(name),
            "O",
            width,
            [None if blank else str(cell) for cell, blank in zip(texts.flat, np.ravel(blanks), strict=True)],
        )
    kind = "f" if cells.dtype == np.float32 else "d" if cells.dtype == np.uint64 else TYPES[cells.dtype.kind]
    return str(name), kind[0], width, cells.astype(kind, copy=False).tobytes()


def plain_series(series: Any) -> Any:
    """Without the types that Arrow lacks, or stores as something else."""
    import pandas

    dtype = series.dtype
    if isinstance(dtype, pandas.PeriodDtype):
        return series.dt.to_timestamp()
    if isinstance(dtype, pandas.SparseDtype):
        return series.sparse.to_dense()
    kind = pandas.api.types.infer_dtype(getattr(dtype, "categories", series))
    if dtype == object and kind in ("integer", "mixed-integer-float"):
        return series.astype(float)
    is_nested = kind == "mixed" and all(
        isinstance(cell, dict) or pandas.api.types.is_list_like(cell) for cell in series.dropna()[:100]
    )
    is_text = (
        kind in ("mixed", "mixed-integer", "complex", "interval", "period", "unknown-array") and not is_nested
    )
    return series.astype(object).map(str, na_action="ignore") if is_text else series


def plain_pandas(frame: Any) -> Any:
    """An index with a name, or of times, becomes a column. Any other says nothing."""
    is_time = frame.index.dtype.kind in "Mm" or hasattr(frame.index, "freqstr")
    whole = frame.reset_index(drop=True)
    for level, name in reversed(list(enumerate(frame.index.names))):
        if (name := name or ("time" if is_time else None)) and name not in whole.columns:
            whole.insert(0, name, frame.index.get_level_values(level))
    for name, own in list(whole.items()):
        if (plain := plain_series(own)) is not own:
            whole[name] = plain
    return whole.rename(columns=str)


def to_table(data: Any, keyword: str) -> _native.Table:
    data, kind = collected(data), package(data)
    if kind == "pandas" and is_table(data):
        require(data.columns.is_unique, keyword, "has two columns of one name. Rename one.")
        data = plain_pandas(data)
        if not hasattr(data, "__arrow_c_stream__") or not importlib.util.find_spec("pyarrow"):
            data = dict(data.items())
    elif kind == "numpy" and is_table(data):
        data = {name: data[name] for name in data.dtype.names}
    if is_table(data) and hasattr(data, "__arrow_c_stream__"):
        return _native.Table.of_stream(data)
    remedy = "Give a frame, a path, or a dictionary of arrays such as {'obs': x, 'action': a, 'reward': r}."
    require(
        isinstance(data, Mapping) and data,
        keyword,
        f"is a {type(data).__name__} without named columns. {remedy}",
    )
    columns = [column(name, values, keyword) for name, values in data.items()]
    lengths = {name: len(values) for name, values in data.items()}
    require(
        len(set(lengths.values())) == 1, keyword, f"its columns have the lengths {lengths}. Make them equal."
    )
    return _native.Table.of_columns(columns)


def from_native(cells: bytes | list[str | None], is_whole: bool) -> Any:
    """`is_whole` makes integers of numbers that are."""
    import numpy as np

    if not isinstance(cells, bytes):
        return np.array(cells, object)
    values = np.frombuffer(cells).copy()
    return (
        values.astype(np.int64)
        if is_whole and np.all(np.isfinite(values) & (values == np.rint(values)))
        else values
    )


def to_arrow(values: Any) -> Any:
    import pyarrow

    return pyarrow.array(values, from_pandas=True)


def to_polars(name: str, values: Any) -> Any:
    import polars

    return polars.Series(name, values.tolist() if values.dtype == object else values, nan_to_null=True)


def like(data: Any, columns: dict[str, Any], *, has_its_rows: bool, after_its_own: bool = False) -> Any:
    """Some columns as a table of the kind of `data`, or else as a dictionary."""
    kind = package(data)
    if kind == "pandas":
        import pandas

        added = pandas.DataFrame(columns, index=data.index if has_its_rows else None)
        return data.assign(**{name: added[name].array for name in added}) if after_its_own else added
    if kind == "polars":
        series = [to_polars(*own) for own in columns.items()]
        return data.with_columns(series) if after_its_own else type(data)(series)
    if kind == "pyarrow":
        own = dict(zip(data.schema.names, data.columns, strict=True)) if after_its_own else {}
        return type(data).from_pydict(own | {name: to_arrow(values) for name, values in columns.items()})
    if after_its_own and kind == "numpy":
        return {name: data[name] for name in data.dtype.names} | columns
    return dict(data) | columns if after_its_own and isinstance(data, Mapping) else columns
