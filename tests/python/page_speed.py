"""Measures the built page in Chromium. Prints a Markdown table, and fails if a target is missed."""

import gzip
import json
import statistics
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import urlsplit

from browser import BUILT_PAGE, NO_GPU, Tab, chromium, static_host
from campaigns import campaign
from command import offbeat, record_random_play
from playwright.sync_api import Browser

ROUNDS = 3
EXAMPLES = ["Balance a pole", "Swing up a pendulum"]
DEFAULTS: dict[str, object] = {"Updates": "", "Other settings": ""}
LOG_BYTES = 300_000_000

# The browser reports only tasks of 50 ms or more.
WATCH_TASKS = """() => {
    window.longest = {before: 0, training: 0};
    let start = Infinity;
    addEventListener("click", event => {
        if (event.target.textContent == "Train in this tab") start = performance.now();
    }, true);
    new PerformanceObserver(found => {
        for (const task of found.getEntries()) {
            const phase = task.startTime + task.duration < start ? "before" : "training";
            window.longest[phase] = Math.max(window.longest[phase], task.duration);
        }
    }).observe({type: "longtask"});
}"""
STORED_OUTCOME = """() => new Promise(resolve => {
    const opening = indexedDB.open("offbeat");
    opening.onsuccess = () => {
        const reading = opening.result.transaction("runs").objectStore("runs").getAll();
        reading.onsuccess = () => resolve(reading.result[0].content.finished.outcome);
    };
})"""


class Table:
    def __init__(self) -> None:
        self.missed = False
        print("| Measure | Median (range) | Target |\n|---|---|---|")

    def row(self, name: str, values: list[float], below: float | None = None) -> None:
        median = statistics.median(values)
        spread = f" ({min(values):.1f} to {max(values):.1f})" if min(values) < max(values) else ""
        target = "" if below is None else f"under {below:,}" + (": missed" if median >= below else "")
        self.missed |= target.endswith("missed")
        print(f"| {name} | {median:.1f}{spread} | {target} |", flush=True)

    def tasks(self, name: str, rounds: list[dict[str, float]]) -> None:
        """The longest main-thread task of any round. 0 stands for under 50 ms."""
        for phase, label, below in [
            ("training", "from Train to the verdict", 100),
            ("before", "before Train", None),
        ]:
            self.row(f"{name}: longest task {label}, ms", [max(found[phase] for found in rounds)], below)


@contextmanager
def fresh_tab(browser: Browser, url: str) -> Iterator[Tab]:
    """With an empty cache and storage."""
    with browser.new_page() as page:
        yield Tab(page, url)


def first_screen(browser: Browser, url: str, table: Table) -> None:
    with fresh_tab(browser, url) as tab:
        tab.page.wait_for_load_state("networkidle")
        fetched = tab.page.evaluate("performance.getEntriesByType('resource').map(entry => entry.name)")
    names = {"index.html"} | {Path(urlsplit(address).path).name for address in fetched}

    def kilobytes(name: str) -> float:
        return len(gzip.compress((BUILT_PAGE / name).read_bytes(), 6)) / 1000

    table.row("First screen, gzipped, kB", [sum(map(kilobytes, names))], 1000)
    table.row("CPU worker, gzipped, kB", [kilobytes("worker_bg.wasm")])
    table.row("WebGPU worker, gzipped, kB", [kilobytes("worker-webgpu_bg.wasm")])


def example(browser: Browser, url: str, name: str, folder: Path, table: Table) -> None:
    waits: dict[str, list[float]] = {"as offered": [], "with the defaults": []}
    own, ratios, tasks = [], [], []
    for _ in range(ROUNDS):
        for kind, settings in zip(waits, [{}, DEFAULTS], strict=True):
            with fresh_tab(browser, url) as tab:
                tab.page.evaluate(WATCH_TASKS)
                started = time.perf_counter()
                tab.button(name).click()
                tab.train(settings)
                waits[kind].append(time.perf_counter() - started)
                tab.page.wait_for_timeout(200)
                tasks.append(tab.page.evaluate("window.longest"))
                outcome = json.loads(tab.page.evaluate(STORED_OUTCOME))
                tab.go("Data")
                log = tab.download("Download this log", folder)
        # The same split as in the page needs the evaluation, which `train_seconds` leaves out.
        native = offbeat("train", "--data", log, "--algo", "marwil", "--out", folder / "run", "--overwrite")
        assert native["steps"] == outcome["steps"]
        own.append(outcome["train_seconds"])
        ratios.append(own[-1] / native["train_seconds"])
    table.row(f"{name}: first click to verdict, s", waits["as offered"], 20)
    table.row(f"{name}: the same with 10,000 updates and eight models, s", waits["with the defaults"])
    table.row(f"{name}: default training in the page, s", own)
    table.row(f"{name}: times the native training", ratios, 5)
    table.tasks(name, tasks)


def single_decisions(browser: Browser, url: str, folder: Path, table: Table) -> None:
    log, waits = folder / "campaign.csv", []
    campaign(80_000).to_csv(log, index=False)
    for _ in range(ROUNDS):
        with fresh_tab(browser, url) as tab:
            started = time.perf_counter()
            tab.drop(log)
            tab.page.get_by_role("link", name="Continue to training").click()
            tab.button("Train in this tab").click()
            assert "is better" in tab.verdict()
            waits.append(time.perf_counter() - started)
    table.row("80,000 single decisions: drop to verdict, s", waits, 10)


def large_log(browser: Browser, url: str, folder: Path, table: Table) -> None:
    log = record_random_play(folder, "cartpole", 70_000)
    assert log.stat().st_size >= LOG_BYTES, log.stat().st_size
    steps, waits, tasks = offbeat("inspect", log)["steps"], [], []
    for _ in range(ROUNDS):
        with fresh_tab(browser, url) as tab:
            tab.page.evaluate(WATCH_TASKS)
            started = time.perf_counter()
            tab.pick(log)
            tab.page.get_by_role("link", name="Continue to training").wait_for()
            waits.append(time.perf_counter() - started)
            tab.sees(f"Steps{steps:,}")
            if len(waits) == ROUNDS:
                started = time.perf_counter()
                tab.train({})
                judged = time.perf_counter() - started
            tasks.append(tab.page.evaluate("window.longest"))
    name = f"A log of {log.stat().st_size / 1e6:.0f} MB"
    table.row(f"{name}: read and checked, s", waits)
    table.row(f"{name}: trained and judged, once, s", [judged])
    table.tasks(name, tasks)


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch, static_host() as url, chromium(NO_GPU) as [browser]:
        print(f"Chromium {browser.version}\n")
        table = Table()
        first_screen(browser, url, table)
        single_decisions(browser, url, Path(scratch), table)
        for name in EXAMPLES:
            example(browser, url, name, Path(scratch), table)
        large_log(browser, url, Path(scratch), table)
    sys.exit("A target was missed." if table.missed else 0)


if __name__ == "__main__":
    main()
