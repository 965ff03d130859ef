"""The main flows in a stock Firefox, which Playwright cannot drive."""

import csv
import os

import pytest
from browser import wait_until
from command import offbeat
from marionette_driver.marionette import Marionette
from offers import campaign

# It runs in the browser's own window, and gives the tab what a drag from outside does.
DROP = """const [paths, done] = arguments, browser = gBrowser.selectedBrowser, data = new DataTransfer();
paths.forEach((path, at) => {
    const file = Cc["@mozilla.org/file/local;1"].createInstance(Ci.nsIFile);
    file.initWithPath(path);
    data.mozSetDataAt("application/x-moz-file", file, at);
});
const service = Cc["@mozilla.org/widget/dragservice;1"].getService(Ci.nsIDragService);
service.startDragSessionForTests(window, service.DRAGDROP_ACTION_COPY);
const session = service.getCurrentSession(window), {x, y} = browser.getBoundingClientRect();
session.dataTransfer = data;
(async () => {
    for (const type of ["dragenter", "dragover", "dragover", "drop"]) {
        const event = document.createEvent("DragEvent"), place = [x + 200, y + 200];
        event.initDragEvent(type, true, true, window, 0, ...place, ...place, false, false, false, false, 0, null, data);
        windowUtils.dispatchDOMEventViaPresShellForTesting(browser, event);
        await new Promise(resolve => setTimeout(resolve, 200));
    }
    service.getCurrentSession(window)?.endDragSession(true);
})().then(done, error => done(String(error)));"""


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
        with self.driver.using_context("chrome"):
            assert self.driver.execute_async_script(DROP, [list(map(str, paths))]) is None


@pytest.fixture
def firefox(tmp_path):
    driver = Marionette(
        bin=os.environ["OFFBEAT_FIREFOX"],
        headless=True,
        gecko_log=str(tmp_path / "firefox.log"),
        app_args=["--remote-allow-system-access"],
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
