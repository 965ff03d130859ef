"""Starts Chromium, `offbeat serve` and a plain file server, and works the page as a user does."""

import contextlib
import functools
import http.server
import json
import os
import shutil
import subprocess
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

from command import BINARY, ROOT
from playwright.sync_api import Browser, Locator, Page, expect, sync_playwright

BUILT_PAGE = ROOT / "native" / "page"
SUB_PATH = "/some/where/"
QUIET = ["--disable-quic", "--disable-background-networking", "--disable-component-update", "--disable-sync"]
NO_GPU = ["--disable-gpu"]
SOFTWARE_GPU = ["--enable-unsafe-webgpu", "--use-webgpu-adapter=swiftshader"]
# In seconds. Only a hang reaches it, and no test depends on how long something takes.
PATIENCE_MS = 1000 * int(os.environ.get("OFFBEAT_PATIENCE", "240"))

expect.set_options(timeout=PATIENCE_MS)


@contextlib.contextmanager
def chromium(*flag_sets: Sequence[str]) -> Iterator[list[Browser]]:
    """One browser for each set of flags."""
    program = os.environ.get("OFFBEAT_CHROMIUM") or shutil.which("chromium")
    with sync_playwright() as playwright:
        yield [
            playwright.chromium.launch(executable_path=program, args=[*QUIET, *flags]) for flags in flag_sets
        ]


@contextlib.contextmanager
def offbeat_serve(folder: Path, port: int = 0) -> Iterator[dict[str, Any]]:
    """What a server in `folder` prints as it starts, and its `pid`."""
    command = [str(BINARY), "serve", "--port", str(port), "--json"]
    with subprocess.Popen(command, cwd=folder, stdout=subprocess.PIPE, text=True) as server:
        try:
            assert server.stdout is not None
            yield json.loads(server.stdout.readline()) | {"pid": server.pid}
        finally:
            server.terminate()


def wait_until(holds: Callable[[], object]) -> None:
    deadline = time.monotonic() + PATIENCE_MS / 1000
    while not holds():
        assert time.monotonic() < deadline, "it never came to hold"
        time.sleep(0.1)


class UnderSubPath(http.server.SimpleHTTPRequestHandler):
    def translate_path(self, path: str) -> str:
        return super().translate_path(path.removeprefix(SUB_PATH) if path.startswith(SUB_PATH) else "missing")

    def log_message(self, format: str, *args: Any) -> None:
        pass


@contextlib.contextmanager
def static_host() -> Iterator[str]:
    """The address of the built page on a server that knows nothing of Offbeat."""
    handler = functools.partial(UnderSubPath, directory=str(BUILT_PAGE))
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}{SUB_PATH}"
        finally:
            server.shutdown()


def before_script(page: Page, name: str, code: str) -> None:
    """Runs `code` at the start of one of the page's scripts, such as a worker's."""
    text = code + (BUILT_PAGE / name).read_text()
    page.context.route(f"**/{name}", lambda route: route.fulfill(content_type="text/javascript", body=text))


class Tab:
    """The page, found by its roles and labels alone."""

    def __init__(self, page: Page, url: str) -> None:
        self.page = page
        page.set_default_timeout(PATIENCE_MS)
        page.goto(url)
        expect(page.get_by_role("navigation")).to_be_visible()

    def button(self, name: str) -> Locator:
        return self.page.get_by_role("button", name=name, exact=True)

    def sees(self, text: str) -> None:
        expect(self.page.get_by_role("main")).to_contain_text(text)

    def go(self, step: str) -> None:
        link = self.page.get_by_role("navigation").get_by_role("link", name=step)
        link.click()
        expect(link).to_have_attribute("aria-current", "step")

    def pick(self, *paths: Path, button: str = "Choose files") -> None:
        with self.page.expect_file_chooser() as chooser:
            self.button(button).click()
        chooser.value.set_files(paths)

    def drop(self, *paths: Path) -> None:
        """A drop from outside the browser, which is the only kind that can carry a folder."""
        session = self.page.context.new_cdp_session(self.page)
        data = {"items": [], "files": [str(path) for path in paths], "dragOperationsMask": 1}
        for kind in ["dragEnter", "dragOver", "drop"]:
            session.send("Input.dispatchDragEvent", {"type": kind, "x": 300, "y": 300, "data": data})

    def field(self, label: str) -> Locator:
        """That of an amount is named as in `feed/Lowest`."""
        group, _, own = label.rpartition("/")
        around = self.page.get_by_role("group", name=group, exact=True) if group else self.page
        return around.get_by_label(own, exact=True)

    def said_at(self, label: str) -> Locator:
        return self.field(label).locator("..").get_by_role("alert")

    def role(self, column: str, role: str) -> None:
        self.field(f"Role of {column}").select_option(label=role)

    def has_read(self) -> None:
        expect(self.page.locator(".onward")).to_contain_text("The log is ready.")

    def unfold(self, summary: str) -> None:
        details = self.page.locator("details", has=self.page.locator("summary", has_text=summary)).first
        if details.get_attribute("open") is None:
            details.locator("summary").first.click()

    def fill(self, values: dict[str, object]) -> None:
        for label, value in values.items():
            field = self.field(label)
            if field.evaluate("field => field.tagName") == "SELECT":
                field.select_option(str(value))
            else:
                field.fill(str(value))
                field.blur()

    def plan(self, settings: dict[str, object]) -> None:
        """Goes on from a checked log, and changes settings. Unless they name a method, it is quick MARWIL."""
        self.page.get_by_role("link", name="Continue to training").click()
        self.unfold("Settings")
        self.fill({"Method": "marwil", **settings})

    def verdict(self) -> str:
        return self.page.locator(".verdict h1").inner_text()

    def train(self, settings: dict[str, object], button: str = "Train in this tab") -> str:
        self.plan(settings)
        self.button(button).click()
        return self.verdict()

    def download(self, button: str, folder: Path) -> Path:
        with self.page.expect_download() as download:
            self.button(button).click()
        path = folder / download.value.suggested_filename
        download.value.save_as(path)
        return path

    def save_run(self, folder: Path) -> Path:
        """Downloads all files of the run that is shown, which makes a run folder."""
        self.go("Use")
        for what in ["policy", "report", "job", "curves"]:
            self.download(f"Download the {what}", folder)
        return folder

    def act(self, obs: dict[str, float]) -> list[float]:
        self.fill(dict(obs))
        return [float(shown.get_attribute("title") or "nan") for shown in self.page.locator("output b").all()]
