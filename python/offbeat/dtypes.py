"""The library has numbers and labels. This gives them the types that the caller's own columns have."""

from __future__ import annotations

import functools
import importlib.util
from collections.abc import Mapping
from typing import Any

from offbeat import frames


def key(cell: Any) -> Any:
    """As the library compares cells. It keeps single precision."""
    import numpy as np

    try:
        return float(np.float32(float(cell)))
    except (TypeError, ValueError, OverflowError):
        return " ".join(str(cell).split()).casefold()


class Dtypes:
    def __init__(self, data: Any) -> None:
        """`data` is a table in memory."""
        self.data, self.kind = data, frames.package(data)
        self.columns = frames.plain_pandas(data) if self.kind == "pandas" else data
        self.original = functools.cache(self._original)

    def own(self, name: str) -> Any:
        """The caller's column of that name, if there is one."""
        data = self.columns
        names = (
            data.keys() if isinstance(data, Mapping) else getattr(getattr(data, "dtype", None), "names", None)
        )
        found = [
            own for own in names or getattr(data, "column_names", None) or data.columns if str(own) == name
        ]
        return data[found[0]] if found else None

    def _original(self, name: str) -> dict[Any, Any]:
        import numpy as np

        cells = np.asarray(self.own(name)).ravel().tolist()
        return {key(cell): cell for cell in dict.fromkeys(cells)}

    def restore(self, name: str, values: Any) -> Any:
        """An array whose cells are as in the caller's column, where all of them can be."""
        import numpy as np

        own = self.own(name)
        if own is None:
            return values
        is_time = getattr(own.dtype if hasattr(own, "dtype") else None, "kind", "") == "M"
        kind = np.dtype("M8[us]") if is_time else np.asarray(own[:100]).dtype
        if kind.kind == "M" and values.dtype == object:
            return np.array([cell and cell[:19] for cell in values], "M8[us]")
        if kind.kind in "biuf" and values.dtype != object:
            is_exact = kind.kind == "f" or np.all(np.isfinite(values) & (values == np.rint(values)))
            return values.astype(kind) if is_exact else values
        if kind.kind not in "OUS":
            return values
        original = self.original(name)
        return np.array(
            [None if frames.is_blank(cell) else original.get(key(cell), cell) for cell in values],
            object,
        )

    def like(self, columns: dict[str, Any], *, has_its_rows: bool = False, is_utc: bool = False) -> Any:
        """As a table of the caller's kind. Times are by the local clock, unless `is_utc`."""
        found = frames.like(
            self.data,
            {name: self.restore(name, own) for name, own in columns.items()},
            has_its_rows=has_its_rows,
        )
        for name in columns if self.kind in ("pandas", "polars", "pyarrow") else ():
            own = self.own(name)
            dtype = getattr(own, "dtype", None) if self.kind != "pyarrow" else getattr(own, "type", None)
            if zone := getattr(dtype, "tz", None) or getattr(dtype, "time_zone", None):
                found = self.in_zone(found, name, zone, is_utc)
            elif str(dtype) == "category" and found[name].dropna().isin(own.cat.categories).all():
                found[name] = found[name].astype(dtype)
        return found

    def as_frame(self, columns: dict[str, Any]) -> Any:
        """For a function: of pandas or polars as the caller's is, and else of pandas if that is installed."""
        if self.kind in ("pandas", "polars"):
            return self.like(columns)
        restored = {name: self.restore(name, own) for name, own in columns.items()}
        return (
            importlib.import_module("pandas").DataFrame(restored)
            if importlib.util.find_spec("pandas")
            else restored
        )

    def in_zone(self, found: Any, name: str, zone: Any, is_utc: bool) -> Any:
        first = "UTC" if is_utc else zone
        if self.kind == "pandas":
            times = found[name].dt.tz_localize(first, ambiguous=False, nonexistent="shift_forward")
            return found.assign(**{name: times.dt.tz_convert(zone)})
        if self.kind == "polars":
            return found.with_columns(
                found[name].dt.replace_time_zone(first, ambiguous="latest").dt.convert_time_zone(zone)
            )
        import pyarrow.compute

        times = pyarrow.compute.assume_timezone(found[name], first, ambiguous="latest")
        return found.set_column(
            found.schema.get_field_index(name), name, times.cast(pyarrow.timestamp("us", zone))
        )
