"""What Offbeat raises and warns of."""

from __future__ import annotations

from typing import Any


class Error(Exception):
    """Any error of Offbeat's. If it has ended a run that had learned something, `run` holds that."""

    run: Any = None

    def __str__(self) -> str:
        return str(self.args[0])


class InputError(Error, ValueError):
    """The remedy is to change what was given, and the message says how."""


class DataError(InputError):
    """A log, a file or an environment cannot be used. Rows count from 1."""

    def __init__(
        self, message: str, source: str | None = None, row: int | None = None, column: str | None = None
    ) -> None:
        super().__init__(message, source, row, column)
        self.source, self.row, self.column = source, row, column


class SettingError(InputError):
    """A keyword is unknown, or its value is out of range."""

    def __init__(self, message: str, keyword: str) -> None:
        super().__init__(message, keyword)
        self.keyword = keyword


class Failure(Error, RuntimeError):
    """The input was fine, but the work could not be done."""


class Interrupted(KeyboardInterrupt):
    """Ctrl-C has stopped the work. If that was training, `run` holds what was learned, and `run.resume()` goes on."""

    run: Any = None


class OffbeatWarning(UserWarning):
    """Something that may make a result wrong."""


def require(holds: object, keyword: str, message: str) -> None:
    if not holds:
        raise SettingError(f"`{keyword}`: {message}", keyword)
