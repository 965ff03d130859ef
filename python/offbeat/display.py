"""Shows progress and notes in a terminal or a notebook, and draws results there."""

from __future__ import annotations

import os
import re
import sys
import time
import warnings
from typing import Any

from offbeat.errors import OffbeatWarning

#: Each stage's word, and what it counts.
STAGES = {
    "reading": ("Reading", ""),
    "learning": ("Learning", "updates"),
    "fitting": ("Learning", ""),
    "collecting": ("Learning", "steps"),
    "judging": ("Judging", ""),
    "playing": ("Playing", "episodes"),
    "tuning": ("Tuning", "trials"),
}
#: Work that is done sooner shows no bar. In seconds.
DELAY = 0.3
WIDTH = 30


def printable(text: str) -> str:
    """Names come from users' files, and must not steer the terminal."""
    return re.sub(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]", "\ufffd", text)


def warn(message: str) -> None:
    """At the line that has called the package."""
    frame, level = sys._getframe(), 1
    while frame.f_back and os.path.dirname(frame.f_code.co_filename) == os.path.dirname(__file__):
        frame, level = frame.f_back, level + 1
    warnings.warn(printable(message), OffbeatWarning, stacklevel=level)


def as_html(text: str, page: str | None) -> str:
    """A report has styles of its own, so it gets a frame, in which nothing runs."""
    import html

    if not page:
        return f"<pre>{html.escape(text)}</pre>"
    style = "width: 100%; height: 46em; border: 0; resize: vertical"
    return f'<div><iframe title="Report" sandbox style="{style}" srcdoc="{html.escape(page)}"></iframe></div>'


class Display:
    def __init__(self, verbose: bool) -> None:
        self.verbose = verbose
        shell = getattr(sys.modules.get("IPython"), "get_ipython", lambda: None)()
        self.is_notebook = hasattr(shell, "kernel")
        self.due = time.monotonic() + DELAY
        #: The length of the terminal's line, and the notebook's output.
        self.width = 0
        self.output: Any = None

    def say(self, kind: str, message: str) -> None:
        self.clear_line()
        if kind == "warning":
            warn(message)
        elif self.verbose:
            print(f"{kind}: {printable(message)}", file=sys.stdout if self.is_notebook else sys.stderr)

    def progress(self, stage: str, done: int, total: int) -> None:
        if not self.verbose or time.monotonic() < self.due:
            return
        (word, unit), share = STAGES[stage], min(done / max(total, 1), 1)
        figures = f"{done:,} of {total:,} {unit}" if unit else f"{share:.0%}"
        if self.is_notebook:
            self.draw(f'{word} <progress value="{share:.3f}"></progress> {figures}')
        elif sys.stderr and sys.stderr.isatty():
            line = f"{word:9}{'#' * round(WIDTH * share):-<{WIDTH}} {figures}"
            print(f"\r{line:{self.width}}", end="", file=sys.stderr, flush=True)
            self.width = len(line)

    def draw(self, html: str) -> None:
        content = {"text/html": html, "text/plain": ""}
        if self.output:
            self.output.update(content, raw=True)
        else:
            self.output = sys.modules["IPython"].display.display(content, raw=True, display_id=True)

    def clear_line(self) -> None:
        if self.width:
            print(f"\r{'':{self.width}}\r", end="", file=sys.stderr, flush=True)
            self.width = 0

    def clear(self) -> None:
        self.clear_line()
        if self.output:
            self.draw("")
