"""The main flows in a stock Firefox, which Playwright cannot drive."""

import csv
import os
import subprocess
import sys

import pytest
from browser import PATIENCE_MS, wait_until
from command import offbeat
from marionette_driver.marionette import Marionette
from offers import campaign

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="its drops are made through X11")

# Another program's window, from which the files in its arguments can be dragged. The system's Python has GTK.
FILE_MANAGER = """
import gi, sys
gi.require_version("Gtk", "3.0")
from gi.repository import Gdk, Gtk
window, button = Gtk.Window(type=Gtk.WindowType.POPUP), Gtk.Button(label="files")
button.drag_source_set(Gdk.ModifierType.BUTTON1_MASK, [], Gdk.DragAction.COPY)
button.drag_source_add_uri_targets()
button.connect("drag-data-get", lambda _, __, data, *rest: data.set_uris(sys.argv[1:]))
button.connect("drag-end", Gtk.main_quit)
window.connect("map-event", lambda *_: print(flush=True))
window.add(button)
window.move(0, 0)
window.show_all()
Gtk.main()
"""


def mouse(steps):
    subprocess.run(["xdotool", *steps.split()], check=True)


class Firefox:
    def __init__(self, driver):
        self.driver = driver

    def sees(self, text):
        wait_until(lambda: text in self.driver.execute_script("return document.body.innerText"))

    def click(self, label):
        path = f"//*[self::a or self::button or self::summary][contains(., '{label}')]"

        def usable():
            return [
                own
                for own in self.driver.find_elements("xpath", path)
                if own.is_displayed() and own.is_enabled()
            ]

        wait_until(usable)
        usable()[0].click()

    def drop(self, *paths):
        command = ["/usr/bin/python3", "-c", FILE_MANAGER, *(path.as_uri() for path in paths)]
        with subprocess.Popen(command, stdout=subprocess.PIPE) as source:
            try:
                source.stdout.readline()
                mouse("mousemove 15 15 sleep 0.2 mousedown 1 sleep 0.2 mousemove 30 20 sleep 0.2")
                self.wait(".dragging", lambda: mouse("mousemove 400 400 sleep 0.1 mousemove 410 410"))
                mouse("mouseup 1")
                source.wait(PATIENCE_MS / 1000)
            finally:
                source.kill()

    def wait(self, selector, meanwhile):
        wait_until(lambda: meanwhile() or self.driver.find_elements("css selector", selector))


@pytest.fixture
def screen(monkeypatch):
    """A display of its own, since a browser without one takes no drops."""
    with subprocess.Popen(
        ["Xvfb", "-displayfd", "1", "-screen", "0", "1280x1024x24"], stdout=subprocess.PIPE
    ) as server:
        monkeypatch.setenv("DISPLAY", f":{int(server.stdout.readline())}")
        monkeypatch.delenv("WAYLAND_DISPLAY", raising=False)
        yield
        server.terminate()


@pytest.fixture
def firefox(screen, tmp_path):
    driver = Marionette(
        bin=os.environ["OFFBEAT_FIREFOX"],
        gecko_log=str(tmp_path / "firefox.log"),
        prefs={"browser.download.folderList": 2, "browser.download.dir": str(tmp_path / "saved")},
    )
    driver.start_session()
    yield Firefox(driver)
    driver.quit()
    driver.cleanup()


def test_dropped_files_and_folders_become_verdicts_and_advice(firefox, server, tmp_path):
    log = campaign(tmp_path / "logs/offers.csv")
    firefox.driver.navigate(server["url"])
    firefox.sees("Or a path under")
    for number, (given, button) in enumerate([(log, "Train in this tab"), (log.parent, "Train natively")], 1):
        firefox.drop(given)
        firefox.sees(f"{given.name}, ")
        firefox.click("Continue to training")
        firefox.click(button)
        firefox.sees("The policy is better")
        firefox.sees(f"Run {number} {given.name}")

    offbeat("train", "--data", log, "--algo", "tree", "--out", tmp_path / "my-run")
    firefox.drop(tmp_path / "my-run")
    firefox.sees("native, in my-run")
    firefox.driver.refresh()
    firefox.click("Use this policy")
    firefox.sees("Advice for a table")
    (tmp_path / "new.csv").write_text("x1,region\n-2,north\n2,north\n")
    firefox.drop(tmp_path / "new.csv")
    firefox.click("Download the advice")
    advice = tmp_path / "saved/advice.csv"
    wait_until(lambda: advice.exists() and advice.stat().st_size)
    assert [row["recommended_offer"] for row in csv.DictReader(advice.read_text().splitlines())] == [
        "none",
        "mail",
    ]


def test_an_example_that_asks_for_webgpu_trains_on_the_cpu(firefox, site):
    firefox.driver.navigate(site)
    firefox.click("Balance a pole")
    firefox.click("Continue to training")
    firefox.click("Settings")
    firefox.driver.find_element("css selector", "#device option[value=wgpu]").click()
    firefox.sees("trains on the CPU, because")
    firefox.click("Train in this tab")
    firefox.sees("The policy is better")
    firefox.sees("browser, CPU")
