"""Runs that are kept in the browser."""

import json
from pathlib import Path

from browser import before_script
from command import ROOT, act, offbeat
from offers import campaign
from playwright.sync_api import expect

FIXTURES = ROOT / "tests/fixtures/v1"

STORE = """records => new Promise((resolve, reject) => {
    const opening = indexedDB.open("offbeat");
    opening.onsuccess = () => {
        const writing = opening.result.transaction("runs", "readwrite");
        records.forEach(record => writing.objectStore("runs").put(record));
        writing.oncomplete = resolve;
        writing.onerror = reject;
    };
})"""


def test_runs_survive_a_reload_and_can_be_compared_and_deleted(visit, site, cartpole, tmp_path):
    tab = visit(site)
    tab.pick(cartpole)
    tab.train({"Updates": 500, "Other settings": "evaluation.models = 5"})
    tab.go("Data")
    verdict = tab.train({"Updates": 400, "Method": "bc"})
    before = tab.save_run(tmp_path / "before")

    tab.go("Verdict")
    tab.page.reload()
    assert tab.verdict() == verdict
    for name in ["Run 1", "Run 2"]:
        tab.page.get_by_role("checkbox", name=name).check()
    sides = tab.page.locator("table.sides")
    expect(sides.get_by_role("row", name="Method")).to_have_text("MethodMARWILBC")
    expect(sides.get_by_role("row", name="Updates")).to_have_text("Updates500400")
    expect(sides.get_by_role("row").last).to_contain_text("Updates")
    expect(sides.get_by_role("row", name="params")).to_have_count(0)
    after = tab.save_run(tmp_path / "after")
    assert [file.read_bytes() for file in sorted(before.iterdir())] == [
        file.read_bytes() for file in sorted(after.iterdir())
    ]

    tab.field("Run to show").select_option(index=1)
    tab.page.reload()
    expect(tab.field("Run to show").locator("option:checked")).to_contain_text("Run 1")

    tab.go("Verdict")
    tab.page.get_by_role("listitem").filter(has_text="Run 2").get_by_role("button", name="Delete").click()
    expect(tab.page.get_by_role("checkbox")).to_have_count(1)
    tab.page.reload()
    expect(tab.page.get_by_role("checkbox", name="Run 1")).to_be_visible()
    expect(tab.page.get_by_role("checkbox")).to_have_count(1)


def test_stored_runs_of_version_1_open_and_a_newer_one_is_named(visit, site, tmp_path):
    policy = FIXTURES / "policy.safetensors"
    records = json.loads((FIXTURES / "page-runs.json").read_text())
    records[0]["content"]["finished"]["policy"] = records[1]["content"]["policy"] = list(policy.read_bytes())
    tab = visit(site + "#verdict")
    tab.sees("No verdict yet")
    # The page keeps bytes as Uint8Array, which JSON cannot hold.
    as_bytes = """records => {
        const [{content: run}, {content: file}] = records;
        run.finished.policy = file.policy = new Uint8Array(file.policy);
        return records;
    }"""
    tab.page.evaluate(STORE, tab.page.evaluate_handle(as_bytes, [*records, {"id": "later", "version": 2}]))
    tab.page.reload()
    tab.sees("it has format version 2, and this page reads up to version 1")
    assert tab.verdict() == "The policy is better than the logged behaviour"
    tab.sees("Better, +70")
    expect(tab.page.get_by_role("checkbox")).to_have_count(2)
    tab.go("Use")
    assert tab.download("Download the policy", tmp_path).read_bytes() == policy.read_bytes()
    exported = offbeat("export", policy, "--onnx", tmp_path / "native.onnx")["onnx"]
    assert tab.download("Export as ONNX", tmp_path).read_bytes() == Path(exported).read_bytes()
    obs = [float(field.input_value()) for field in tab.page.get_by_role("textbox").all()]
    assert abs(tab.act({})[0] - act(policy, [obs])[0][0]) < 1e-4


def test_without_storage_the_page_says_so_and_still_trains(visit, site, cartpole):
    refuse = "IDBFactory.prototype.open = () => { throw new DOMException('no', 'SecurityError') }"
    tab = visit(site, prepare=lambda page: page.add_init_script(refuse))
    tab.sees("This browser gives no storage")
    tab.pick(cartpole)
    tab.train({"Updates": 20, "Other settings": "evaluation.enabled = false"})
    tab.sees("Run 1 cannot be stored in this browser")


def test_a_run_that_ends_out_of_sight_is_announced_and_takes_nothing_away(visit, site, cartpole):
    tab = visit(site)
    tab.pick(cartpole)
    tab.train({"Updates": 20, "Other settings": "evaluation.enabled = false"})
    chooser = tab.page.get_by_label("Run to show").locator("option:checked")
    for number, step, shown in [(2, "Use", 1), (3, "Data", 3)]:
        tab.go("Train")
        tab.unfold("Settings")
        tab.fill({"Updates": 3000})
        # In one go, so that the run cannot end in between.
        tab.button("Train in this tab").evaluate(
            f"button => (button.click(), location.hash = '{step.lower()}')"
        )
        tab.sees(f"Run {number} has finished")
        tab.go("Use")
        expect(chooser).to_contain_text(f"Run {shown}")
        tab.button("Show its verdict").click()
        expect(chooser).to_contain_text(f"Run {number}")


def test_a_policy_outlasts_a_worker_that_fails_while_judging(visit, site, cartpole, tmp_path):
    fail = """const post = postMessage;
        self.postMessage = message => {
            post(message);
            if (message.Learned) reportError(new Error("out of memory"));
        };"""
    tab = visit(site, prepare=lambda page: before_script(page, "worker_loader.js", fail), may_throw=True)
    tab.pick(cartpole)
    assert tab.train({"Updates": 50}) == "The policy has not been judged"
    tab.sees("judging it failed: This tab ran out of memory")
    assert len(act(tab.save_run(tmp_path), [[0, 0, 0, 0]])) == 1


def test_a_tab_takes_in_another_tabs_runs_when_it_is_returned_to(visit, site):
    first = visit(site)
    second = visit(site, beside=first)
    second.pick(FIXTURES / "policy.safetensors")
    second.sees("Run 1: policy.safetensors")
    first.page.evaluate("dispatchEvent(new Event('focus'))")
    first.go("Use")
    first.sees("Run 1: policy.safetensors")


def test_a_page_without_its_webgpu_worker_says_so_and_uses_the_cpu(visit, site, cartpole):
    unbuilt = "addEventListener('DOMContentLoaded', () => delete document.documentElement.dataset.webgpu)"
    tab = visit(site, gpu=True, prepare=lambda page: page.add_init_script(unbuilt))
    tab.pick(cartpole)
    tab.plan({"Compute on": "wgpu"})
    tab.sees("trains on the CPU, because this page was built without WebGPU")


def test_two_tabs_never_give_two_runs_one_number(visit, site, cartpole):
    first = visit(site)
    tabs = [first, visit(site, beside=first)]
    for tab in tabs:
        tab.pick(cartpole)
        tab.plan({"Updates": 100_000_000})
    for tab in tabs:
        tab.button("Train in this tab").evaluate(
            "button => setTimeout(() => button.click(), 1000 - Date.now() % 1000)"
        )
    assert {tab.page.locator(".live").get_attribute("aria-label") for tab in tabs} == {"Run 1", "Run 2"}


def test_a_dropped_run_folder_opens_as_its_run_and_takes_new_rows(visit, site, tmp_path):
    log, run = campaign(tmp_path / "offers.csv"), tmp_path / "my-run"
    offbeat("train", "--data", log, "--algo", "tree", "--out", run)
    tab = visit(site)
    tab.pick(log)
    tab.fill({"Gain by": "region"})
    tab.drop(run)
    assert "is better" in tab.verdict()
    tab.sees("native, in my-run")

    tab.go("Use")
    (tmp_path / "new.csv").write_text("x1\tregion\n1,500\tnorth\n")
    tab.drop(tmp_path / "new.csv")
    tab.fill({"Decimal mark": "comma"})
    tab.sees("Recommended an action for 1 of 1 row")
    (tmp_path / "new.csv").write_text("x1,region\n-1.500,north\n2.5,north\n")
    tab.drop(tmp_path / "new.csv")
    tab.sees("Recommended an action for 2 of 2 rows")
    expect(tab.field("Decimal mark")).to_have_value("")
    tab.go("Data")
    expect(tab.field("Gain by")).to_have_value("region")

    report = run / "report.html"
    report.write_text(report.read_text().replace("<h1>", '<a href="elsewhere">x</a><h1>'))
    tab.drop(run)
    expect(tab.page.get_by_role("alert")).to_contain_text("is not as Offbeat wrote it")


def test_run_folders_of_version_1_open(visit, site):
    tab = visit(site)
    tab.drop(FIXTURES / "study")
    tab.sees("study: this run has no policy")
    tab.drop(FIXTURES / "runs/table")
    tab.sees("Run 1: table")
